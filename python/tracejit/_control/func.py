"""Functions that take their arguments by value."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, overload

from .. import _core
from .._enums import JitBackend
from .trees import Node

__all__ = ["func"]

F = TypeVar("F", bound=Callable[..., Any])


@overload
def func(f: F, *, backend: JitBackend | None = None) -> F: ...
@overload
def func(f: None = None, *, backend: JitBackend | None = None) -> Callable[[F], F]: ...
def func(f: Any = None, *, backend: JitBackend | None = None) -> Any:
    """Decorates a function so that it takes its arguments by value, as a target of `switch` does.

    What it scatters to them stays, and other changes do not. Each call is traced into the caller's
    kernel, so the decorator saves no code, and `backend` is not needed.
    """
    if f is None:
        return functools.partial(func, backend=backend)

    @functools.wraps(f)
    def call(*args: Any, **kwargs: Any) -> Any:
        arguments = Node((args, kwargs), "", ["args", "kwargs"])
        if not any(map(_core.is_traced, arguments.arrays())):
            return f(*args, **kwargs)
        results = []

        def run() -> list[Any]:
            try:
                results.append(Node(f(*args, **kwargs), "result"))
            finally:
                arguments.restore()
            return results[0].arrays()

        arrays = _core.run_by_value(run, arguments.arrays())
        return results[0].rebuild(arrays)

    return call
