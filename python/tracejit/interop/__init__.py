"""Exchange of arrays and derivatives with PyTorch, JAX and any library that speaks DLPack.

PyTorch and JAX are imported only when they are used.
"""

from ._exchange import from_dlpack
from ._wrap import wrap, wrap_ad

__all__ = ["from_dlpack", "wrap", "wrap_ad"]
