"""Differentiable array types that are traced and run on an NVIDIA GPU."""

from .. import _modules

__getattr__, __dir__ = _modules.type_module(__name__, "cuda", differentiable=True)
