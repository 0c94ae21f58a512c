"""Differentiable array types that are traced and run on the CPU."""

from .. import _modules

__getattr__, __dir__ = _modules.type_module(__name__, "llvm", differentiable=True)
