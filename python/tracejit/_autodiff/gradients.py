"""Stored gradients, their traversals, and the scopes that limit them."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from .. import _core
from .._core import (
    accum_grad,
    backward,
    backward_from,
    backward_to,
    clear_grad,
    detach,
    disable_grad,
    enable_grad,
    enqueue,
    forward,
    forward_from,
    forward_to,
    grad_enabled,
    replace_grad,
    set_grad,
    set_grad_enabled,
    traverse,
)

__all__ = [
    "accum_grad",
    "backward",
    "backward_from",
    "backward_to",
    "clear_grad",
    "detach",
    "disable_grad",
    "enable_grad",
    "enqueue",
    "forward",
    "forward_from",
    "forward_to",
    "grad_enabled",
    "isolate_grad",
    "relative_grad",
    "replace_grad",
    "resume_grad",
    "set_grad",
    "set_grad_enabled",
    "suspend_grad",
    "traverse",
]


@contextmanager
def _recording_scope(resume: bool, args: tuple[object, ...], when: bool) -> Iterator[None]:
    frame = _core.open_recording_scope(resume, *args) if when else None
    try:
        yield
    finally:
        if frame is not None:
            _core.close_frame(frame)


def suspend_grad(*args: object, when: bool = True) -> AbstractContextManager[None]:
    """Stops tracking derivatives in a `with` block: of the PyTrees `args`, or else of everything.

    It does nothing unless `when` is true.
    """
    return _recording_scope(False, args, when)


def resume_grad(*args: object, when: bool = True) -> AbstractContextManager[None]:
    """Undoes `suspend_grad` in a `with` block: for the PyTrees `args`, or else for everything.

    What the block computes from `args` is tracked too. It does nothing unless `when` is true.
    """
    return _recording_scope(True, args, when)


@contextmanager
def isolate_grad(when: bool = True) -> Iterator[None]:
    """Stops backward traversals in a `with` block at the variables from before it.

    The gradients that reach those go on in one traversal when the block ends, and are dropped if it
    raises. It does nothing unless `when` is true.
    """
    if not when:
        yield
        return
    frame = _core.open_isolation()
    try:
        yield
        _core.finish_isolation(frame)
    finally:
        _core.close_frame(frame)


def relative_grad(x: Any) -> Any:
    """Returns ones with the derivative `dx / x`, which is zero where `x` is."""
    from .. import select

    value = detach(x)
    nonzero = value != 0
    return replace_grad(1, select(nonzero, x / select(nonzero, value, 1), 0))
