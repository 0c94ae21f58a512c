"""A tracing JIT compiler with automatic differentiation.

Operations on the arrays of `tracejit.llvm`, `tracejit.cuda` and their differentiable variants in
`.ad` are recorded, fused into kernels and run when a value is needed.
"""

# ruff: noqa: F403
from . import _moved as _moved
from . import auto as auto
from . import cuda as cuda
from . import dda as dda
from . import detail as detail
from . import geometry as geometry
from . import hashgrid as hashgrid
from . import linalg as linalg
from . import llvm as llvm
from . import nn as nn
from . import opt as opt
from . import random as random
from . import scalar as scalar
from ._algebra.color import *
from ._algebra.constants import *
from ._algebra.elementwise import *
from ._algebra.geometry import *
from ._algebra.math import *
from ._arrays import pickling as _pickling  # noqa: F401
from ._arrays import ufuncs as _ufuncs  # noqa: F401
from ._arrays.creation import *
from ._arrays.traits import *
from ._autodiff.check_grads import *
from ._autodiff.custom import *
from ._autodiff.custom_jvp import *
from ._autodiff.gradients import *
from ._autodiff.jacobians import *
from ._autodiff.transforms import *
from ._autodiff.vmap import *
from ._cmake import *
from ._control.branches import *
from ._control.dispatch import *
from ._control.func import *
from ._control.local import *
from ._control.loops import *
from ._control.scan import *
from ._core import ArrayBase as ArrayBase
from ._debug.closeness import *
from ._debug.format import *
from ._debug.inspection import *
from ._debug.printing import *
from ._enums import *
from ._execution.runtime import *
from ._execution.tuning import *
from ._freeze import *
from ._modules import *
from ._profiler.profile import *
from ._sampling.texture import *
from ._syntax import *
from ._tensors import methods as _methods  # noqa: F401
from ._tensors.memory import *
from ._tensors.shapes import *
from ._tensors.statistics import *
from ._tensors.toolbox import *
from .interop import *
from .random import rng as rng

__version__ = "0.1.0"
