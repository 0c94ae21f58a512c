"""Functions that are traced once, and compiled once however often they are called.

The extension turns a trace into a function of the IR, and knows what the trace took from its array
arguments. A `Guard` knows all else that the Python code could read. While both hold, a call is
recorded without running that code.
"""

import enum
import functools
import types
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar, overload

from .. import _core
from .._core import ArrayBase
from .._enums import JitBackend
from .guard import Guard, key_of
from .trees import Node, own_attributes

__all__ = ["func"]

F = TypeVar("F", bound=Callable[..., Any])

# A trace keeps what it captured alive, so a function keeps only its newest few.
_MOST_TRACES = 32
_IMMUTABLE = (int, float, complex, str, bytes, types.NoneType, enum.Enum, type)


class _Trace(NamedTuple):
    guard: Guard
    traced: _core.TracedFunc
    result: Node  # With arrays that only have the right classes.
    like: list[Any]


@overload
def func(f: F, *, backend: JitBackend | None = None) -> F: ...
@overload
def func(f: None = None, *, backend: JitBackend | None = None) -> Callable[[F], F]: ...
def func(f: Any = None, *, backend: JitBackend | None = None) -> Any:
    """Decorates a function so that its code is in a kernel once, however often it is called.

    It is traced again only if its arguments have other types or sizes, or if something that it can
    reach has changed. Its derivatives are shared in the same way. It takes its arguments by value,
    as a target of `switch` does: what it scatters to them stays, and other changes do not.

    A function that does not work lane by lane is traced into its caller each time. `backend` is
    not needed.
    """
    if f is None:
        return functools.partial(func, backend=backend)
    traces: dict[Hashable, _Trace | int | None] = {}

    @functools.wraps(f)
    def call(*args: Any, **kwargs: Any) -> Any:
        arrays, others = _split(args, kwargs)
        if not any(map(_core.is_traced, arrays)):
            return f(*args, **kwargs)
        # A frozen function has to see the code run once for each of its recordings.
        key = _core.func_signature(arrays), key_of(others), _core.observation_number()
        trace = traces.get(key)
        if isinstance(trace, _Trace) and trace.guard.holds():
            if (results := trace.traced.call(arrays, trace.like)) is not None:
                return trace.result.rebuild(results)
        return _trace(f, args, kwargs, others, traces, key)

    return call


def _split(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[list[Any], list[Any]]:
    """Returns the arrays among the arguments, and all else that tells one call from another."""
    arrays: list[Any] = []
    others: list[Any] = [len(kwargs), *kwargs]
    for value in (*args, *kwargs.values()):
        if isinstance(value, ArrayBase) and not type(value).__dictoffset__:
            arrays.append(value)
            others.append(type(value))
        else:
            node = Node(value, "an argument")
            arrays += node.arrays()
            _describe(node, others)
    return arrays, others


def _describe(node: Node, others: list[Any]) -> None:
    """Appends the structure of a PyTree, and all that it holds besides its arrays."""
    value, children = node.value, node.children or {}
    if node.children is None and not node.is_array:
        others.append(value)
        return
    others += type(value), len(children), *(value if isinstance(value, dict) else ())
    others.append(getattr(value, "default_factory", None) if isinstance(value, dict) else None)
    for child in children.values():
        _describe(child, others)
    held = {id(child.value) for child in children.values()}
    for name, attribute in own_attributes(value).items():
        others += (name,) if id(attribute) in held else (name, attribute)


def _drop_stale(traces: dict[Hashable, _Trace | int | None]) -> None:
    """Frees the old captures of traces whose keys may never come again, such as a step's number.

    What outdates one trace mostly outdates all, so the others are checked only if the newest fails.
    """
    kept = [(key, note) for key, note in traces.copy().items() if isinstance(note, _Trace)]
    if kept and not kept[-1][1].guard.holds():
        for key, trace in kept:
            if not trace.guard.holds():
                traces.pop(key, None)


def _trace(
    f: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    others: list[Any],
    traces: dict[Hashable, _Trace | int | None],
    key: Hashable,
) -> Any:
    """Calls `f`, and notes under `key` how that went.

    The note is a `_Trace`, or the number of calls that could not be kept as one, or None if the
    code is no function of one lane.
    """
    arguments = Node((args, tuple(kwargs.values())), "", ["args", "kwargs"])
    returned: list[Node] = []

    def run() -> list[Any]:
        try:
            returned.append(Node(f(*args, **kwargs), "result"))
        finally:
            arguments.restore()
        return returned[0].arrays()

    note = traces.pop(key, 0)
    _drop_stale(traces)
    if note is None:
        traces[key] = None
        results = _core.run_by_value(run, arguments.arrays())
        return returned[0].rebuild(results)

    # A guard costs more than a short trace, so it is tried less and less often.
    failures = note if isinstance(note, int) else 0
    is_tried = failures & (failures - 1) == 0
    guard = Guard(f, others, lambda _: traces.pop(key, None)) if is_tried else None
    captures = guard.arrays() if guard else []
    results, is_function, traced = _core.trace_func(run, arguments.arrays(), captures)
    contents: list[Any] = []
    _describe(returned[0], contents)
    traces[key] = failures + 1 if is_function else None
    if guard and traced and all(isinstance(item, _IMMUTABLE) for item in contents) and guard.seal():
        like = traced.layouts(results)
        traces[key] = _Trace(guard, traced, Node(returned[0].rebuild(like), "result"), like)
    for old in list(traces)[:-_MOST_TRACES]:
        traces.pop(old, None)
    return returned[0].rebuild(results)
