"""A tracing JIT compiler with automatic differentiation.

Operations on the arrays of `tracejit.llvm`, `tracejit.cuda` and their differentiable variants in
`.ad` are recorded, fused into kernels and run when a value is needed.
"""

# ruff: noqa: F403
from . import _pickling as _pickling
from . import auto as auto
from . import cuda as cuda
from . import llvm as llvm
from . import scalar as scalar
from ._color import *
from ._constants import *
from ._core import ArrayBase as ArrayBase
from ._creation import *
from ._geometry import *
from ._math import *
from ._memory import *
from ._modules import *
from ._shapes import *
from ._statistics import *
from ._traits import *
from .interop import *
