"""A report on the launches of one call."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from .. import _core
from .function import FrozenFunction, FrozenMethod, notes


class _Report(str):
    """Text that an interactive session shows as it is."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def explain(f: Callable[..., Any], /, *args: Any, **kwargs: Any) -> str:
    """Calls `f`, evaluates its result, and returns a report on the launches that this took.

    The report says why each launch is apart from the one before it, and why frozen functions were
    traced again. Repeated launches share an entry. The arguments are evaluated first, and their
    launches are left out.
    """
    if not callable(f):
        raise TypeError(f"tracejit.explain(): the first argument is {f!r}, which cannot be called.")
    _core.eval(args, kwargs)
    lines: list[str] = []
    outer, notes.lines = notes.lines, lines
    try:
        count, launches = _core.describe_launches(lambda: _core.eval(f(*args, **kwargs), args))
    finally:
        notes.lines = outer
    if isinstance(f, FrozenFunction | FrozenMethod) and not lines:
        lines.append(f.history())
    lines = [line if n == 1 else f"{line} ({n} times)" for line, n in Counter(lines).items()]
    name = getattr(f, "__qualname__", type(f).__name__)
    title = f"{name}() made {count} launch{'' if count == 1 else 'es'}{':' if count else '.'}"
    return _Report("\n".join([title, *launches.splitlines(), *lines]))
