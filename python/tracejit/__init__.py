"""A tracing JIT compiler with automatic differentiation.

Operations on the arrays of `tracejit.llvm`, `tracejit.cuda` and their differentiable variants in
`.ad` are recorded, fused into kernels and run when a value is needed.
"""

# ruff: noqa: F403
from . import _pickling as _pickling
from . import auto as auto
from . import cuda as cuda
from . import detail as detail
from . import llvm as llvm
from . import opt as opt
from . import random as random
from . import scalar as scalar
from ._branches import *
from ._check_grads import *
from ._closeness import *
from ._color import *
from ._constants import *
from ._core import ArrayBase as ArrayBase
from ._creation import *
from ._custom import *
from ._enums import *
from ._format import *
from ._freeze import *
from ._geometry import *
from ._gradients import *
from ._inspection import *
from ._local import *
from ._loops import *
from ._math import *
from ._memory import *
from ._modules import *
from ._printing import *
from ._runtime import *
from ._shapes import *
from ._statistics import *
from ._syntax import *
from ._texture import *
from ._traits import *
from ._transforms import *
from ._tuning import *
from .interop import *
from .random import rng as rng

__version__ = "0.1.0"
