"""Array types that are traced and run on an NVIDIA GPU. Those in `ad` track derivatives too."""

from .. import _modules
from . import ad as ad

__getattr__, __dir__ = _modules.type_module(__name__, "cuda", differentiable=False)
