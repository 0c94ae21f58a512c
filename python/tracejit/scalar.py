"""Array types of plain numbers, which are computed at once and have no derivatives."""

from . import _modules

__getattr__, __dir__ = _modules.type_module(__name__, "scalar", differentiable=False)
