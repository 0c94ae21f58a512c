"""Warns when an array that tracks derivatives crosses to or from Dr.Jit without them."""

import sys
import warnings
from typing import Any

from .. import _core

_IMPORT, _EXPORT = "a Dr.Jit array to tracejit", "a tracejit array to Dr.Jit"
_warned: set[str] = set()


def _warn(conversion: str) -> None:
    _warned.add(conversion)
    level, frame = 1, sys._getframe()
    while frame.f_back is not None and str(frame.f_globals.get("__name__")).startswith("tracejit."):
        level, frame = level + 1, frame.f_back
    warnings.warn(
        f"tracejit: converting {conversion} drops the derivatives that it tracks. Call Mitsuba "
        'through tracejit.wrap(source="tracejit", target="mitsuba") or the reverse, or detach() '
        "the array first. This is said only once.",
        RuntimeWarning,
        stacklevel=level,
    )


def note_import(source: Any) -> None:
    """Looks at another library's array, which is being converted."""
    # A program may have put tracejit itself under that name.
    base = getattr(sys.modules.get("drjit"), "ArrayBase", _core.ArrayBase)
    if base is _core.ArrayBase or _IMPORT in _warned or not isinstance(source, base):
        return
    if sys.modules["drjit"].grad_enabled(source):
        _warn(_IMPORT)


def note_export(array: Any) -> None:
    """Looks at an array whose `__dlpack__` is being called."""
    if "drjit" not in sys.modules or _EXPORT in _warned or not _core.grad_enabled(array):
        return
    if "drjit" in _core.native_caller():
        _warn(_EXPORT)
