"""Labels, listings of live values, log levels and marks for profilers."""

import functools
from typing import Any

from .. import _core
from .._enums import NamedInt

__all__ = [
    "LogLevel",
    "graphviz",
    "graphviz_ad",
    "log_level",
    "profile_enable",
    "profile_mark",
    "profile_range",
    "set_label",
    "set_log_level",
    "whos",
    "whos_ad",
]


class LogLevel(NamedInt):
    """How much tracejit reports. Each level includes those before it."""

    Disable = 0
    Error = 1
    Warn = 2
    Info = 3
    InfoSym = 4
    Debug = 5
    Trace = 6


def log_level() -> LogLevel:
    """Returns the log level of the process, which starts as `LogLevel.Warn`."""
    return LogLevel(_core.log_level())


def set_log_level(level: LogLevel | int, /) -> None:
    """Sets the log level of the process. `LogLevel.Info` reports each launch."""
    _core.set_log_level(LogLevel(level))


def set_label(*args: Any, **kwargs: Any) -> None:
    """Names arrays for `whos` and `graphviz`: `set_label(x, "name")` or `set_label(name=x)`.

    The parts of a nested array or a PyTree get their index, key or field after an underscore.
    """
    if args and (len(args) != 2 or not isinstance(args[1], str)):
        raise TypeError("tracejit.set_label(): expected a value and a string, or keywords.")
    for label, tree in [*([args[::-1]] if args else []), *kwargs.items()]:
        _core.set_label(tree, label)


def _show(text: str, as_string: bool) -> str | None:
    if as_string:
        return text
    print(text, end="")
    return None


def whos(as_string: bool = False) -> str | None:
    """Prints, or returns, a table of the live variables and the memory that they hold."""
    return _show(_core.list_variables(), as_string)


def whos_ad(as_string: bool = False) -> str | None:
    """Prints, or returns, a table of the live nodes of the derivative tape."""
    return _show(_core.list_tape(), as_string)


def _diagram(source: str, as_string: bool) -> Any:
    if as_string:
        return source
    try:
        from graphviz import Source  # type: ignore[import-not-found]
    except ImportError as error:
        raise ImportError(
            "tracejit: drawing a graph needs the package `graphviz`. Install it, or pass "
            "as_string=True for the DOT source."
        ) from error
    return Source(source)


def graphviz(as_string: bool = False) -> Any:
    """Returns the graph of live variables as a `graphviz.Source`, or as DOT text."""
    return _diagram(_core.draw_variables(), as_string)


def graphviz_ad(as_string: bool = False) -> Any:
    """Returns the derivative tape as a `graphviz.Source`, or as DOT text."""
    return _diagram(_core.draw_tape(), as_string)


@functools.cache
def _nvtx() -> Any:
    try:
        import nvtx  # type: ignore[import-not-found]
    except ImportError:
        return None
    return nvtx


def profile_mark(message: str, /) -> None:
    """Marks a moment on a profiler's timeline. Without the package `nvtx` it does nothing."""
    if _nvtx():
        _nvtx().mark(message)


class profile_range:
    """Marks a `with` block on a profiler's timeline. Without the package `nvtx` it does nothing."""

    def __init__(self, message: str, /) -> None:
        self._message = message

    def __enter__(self) -> None:
        if _nvtx():
            _nvtx().push_range(self._message)

    def __exit__(self, *exception: object) -> None:
        if _nvtx():
            _nvtx().pop_range()


class profile_enable(profile_range):
    """Marks a `with` block as the one to profile, if `active`: the NVTX range "tracejit.profile".

    Nsight Systems can then record that range alone, by its option `--nvtx-capture`.
    """

    def __init__(self, active: bool = True) -> None:
        super().__init__("tracejit.profile" if active else "tracejit.unprofiled")
