"""Makes the extension's exceptions name the call that the user made.

A message starts with the call in which it was raised, and that is often an inner one: `var` calls
`sum`, which records a `reduce`. Passing names all the way down would cost every operation, so an
exception is renamed instead as it leaves the extension (`python/ext/call_errors.h`). The name is
that of the outermost public call between the user's code and the failure. A renamed message still
starts with "tracejit", by which an evaluated loop tells it from one of the user's.
"""

import contextlib
import functools
import re
import sys
from collections.abc import Callable, Iterator
from types import FrameType, TracebackType
from typing import ParamSpec, TypeVar

_P = ParamSpec("_P")
_R = TypeVar("_R")

_CALL = re.compile(r"tracejit(?:\.(?P<name>[\w.]+)\(\))?: (?:(?:array\[index\].*?|a \S+ b): )?")

# The ops that the user writes as operators.
_OPERATORS = {
    "add": "a + b", "sub": "a - b", "mul": "a * b", "div": "a / b", "mod": "a % b", "neg": "-a",
    "and": "a & b", "or": "a | b", "xor": "a ^ b", "not": "~a", "shl": "a << b", "shr": "a >> b",
    "eq": "a == b", "ne": "a != b", "lt": "a < b or a > b", "le": "a <= b or a >= b",
}  # fmt: skip

# A message about one of these is about the user's statement, whichever call runs into it.
_STATEMENTS = frozenset({"while_loop", "if_stmt", "switch", "func", "freeze", "custom"})

# The parts of the package whose functions call the extension on their own behalf. The others run
# the user's code, which may be a function of the extension.
_LIBRARY = tuple(
    f"tracejit.{part}"
    for part in (
        "_algebra",
        "_arrays",
        "_debug",
        "_sampling",
        "_tensors",
        "detail",
        "geometry",
        "random",
    )
)


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _public_name(frame: FrameType) -> str | None:
    """Returns the name of the function or method that `frame` runs, if users call it."""
    name = frame.f_code.co_qualname
    if name in frame.f_globals.get("__all__", ()):
        return f"tracejit.{'detail.' * (_module(frame) == 'tracejit.detail')}{name}()"
    if "self" not in frame.f_locals or frame.f_code.co_name.startswith("_"):
        return None
    cls = type(frame.f_locals["self"]).__name__
    # A method that a helper has made does not know its own name.
    method = "" if "<locals>" in name else f".{frame.f_code.co_name}()"
    return f"tracejit: {cls}{method}"


def _outermost_call(call: str, frame: FrameType | None) -> str | None:
    """Returns the public call that led to `call`, which `frame` made."""
    function = re.fullmatch(r"tracejit\.(\w+)\(\)", call)
    is_private = function is not None and function[1] not in vars(sys.modules["tracejit"])
    found = None if is_private or not call else call
    while frame is not None and _module(frame).startswith(_LIBRARY):
        found, frame = _public_name(frame) or found, frame.f_back
    return found


def current_call(name: str) -> str:
    """Returns how a message of the package's function `name` starts: with the user's call."""
    return _outermost_call("", sys._getframe(1)) or f"tracejit.{name}()"


def name_call(error: BaseException, traceback: TracebackType | None, call: str) -> None:
    """Rewords `error`, which is leaving the extension's function `call` after `traceback`."""
    while traceback is not None:
        if not _module(traceback.tb_frame).startswith(_LIBRARY):
            return  # It comes from a callback.
        traceback = traceback.tb_next
    if len(error.args) != 1 or not isinstance(message := error.args[0], str):
        return
    start = _CALL.match(message)
    inner = (start["name"] if start else None) or ""
    # A bad index is found when a value is read, long after the call that it is about.
    if inner in _STATEMENTS or (isinstance(error, IndexError) and "Clip the index" in message):
        return
    outer = _outermost_call(call, sys._getframe().f_back)
    if outer is None and inner in _OPERATORS:
        outer = f"tracejit: {_OPERATORS[inner]}"
    if outer is None or message.startswith((outer, outer.removeprefix("tracejit: "))):
        return
    cause = message[start.end() :] if start else message
    if "." in inner and inner.rpartition(".")[2][0].isupper():
        cause = f"{inner.rpartition('.')[2]}(): {cause}"  # Which conversion it was.
    error.args = (f"{outer}: {cause}",)


def takes_dtype_first(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Makes a call without the type say so, where Python would miss the argument after it."""
    position = function.__code__.co_varnames.index("dtype")

    @functools.wraps(function)
    def checked(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        first = args[position] if len(args) > position else kwargs.get("dtype")
        if first is None or isinstance(first, int | float | tuple | list):
            raise TypeError(
                f"{function.__qualname__}(): the array type is missing. Give one such as Float "
                "first."
            )
        return function(*args, **kwargs)

    return checked


def message_of(error: Exception) -> str:
    """Returns the message of an exception, or nothing if it has other arguments."""
    return error.args[0] if len(error.args) == 1 and isinstance(error.args[0], str) else ""


@contextlib.contextmanager
def naming(call: str) -> Iterator[None]:
    """Makes the messages of tracejit's exceptions start with `call`."""
    try:
        yield
    except (RuntimeError, TypeError, ValueError) as error:
        if start := _CALL.match(message_of(error)):
            error.args = (f"{call}: {message_of(error)[start.end() :]}",)
        raise
