"""A tracing JIT compiler with automatic differentiation.

Operations on the arrays of `tracejit.llvm`, `tracejit.cuda` and their differentiable variants in
`.ad` are recorded, fused into kernels and run when a value is needed.
"""

# ruff: noqa: F403
from ._core import ArrayBase as ArrayBase
from ._memory import *
from ._shapes import *
from ._statistics import *
