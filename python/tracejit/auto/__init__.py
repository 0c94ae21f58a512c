"""The array types of the backend that `set_backend` chose: by default a GPU, if there is one."""

from .. import _modules
from . import ad as ad

__getattr__, __dir__ = _modules.auto_module(__name__, differentiable=False)
