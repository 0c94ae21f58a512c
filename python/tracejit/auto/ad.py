"""The differentiable array types of the backend that `set_backend` chose."""

from .. import _modules

__getattr__, __dir__ = _modules.auto_module(__name__, differentiable=True)
