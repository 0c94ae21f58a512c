"""How a loop or branch chooses between its scalar, symbolic and evaluated modes."""

from typing import Any, Literal

from .. import _core
from .._enums import JitFlag

Mode = Literal["scalar", "symbolic", "evaluated"] | None


def is_scalar(call: str, condition: Any, mode: Mode) -> bool:
    """Returns whether `condition` is the same for all lanes, and Python can branch on it."""
    if mode not in (None, "scalar", "symbolic", "evaluated"):
        raise RuntimeError(
            f"{call}: the mode is {mode!r}, but must be 'scalar', 'symbolic', 'evaluated' or None."
        )
    if condition is True or condition is False or mode == "scalar":
        return True
    if _core.is_traced(condition):
        return False
    if not hasattr(condition, "__index__") and not hasattr(condition, "shape"):
        raise RuntimeError(
            f"{call}: the condition is {condition!r}, but must be a bool, a flat Bool array or a "
            "Boolean tensor."
        )
    return True


def is_symbolic(mode: Mode, flag: JitFlag) -> bool:
    """Returns whether to record, for a condition that is an array. `flag` gives the default."""
    if mode is not None:
        return mode == "symbolic"
    return _core.flag(flag) or _core.flag(JitFlag.SymbolicScope)
