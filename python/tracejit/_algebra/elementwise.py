"""The functions that are rows of the op table. tools/generate_stubs.py lists them in the stub."""

from .. import _core

__all__ = list(_core.ELEMENTWISE)
globals().update({name: getattr(_core, name) for name in __all__})
