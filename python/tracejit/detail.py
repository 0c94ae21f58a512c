"""Low-level calls that programs written for Dr.Jit make."""

import itertools

from ._core import any_symbolic
from ._enums import JitBackend

__all__ = ["any_symbolic", "new_scope"]

_scopes = itertools.count(1)


def new_scope(backend: JitBackend) -> int:
    """Returns a new number, and does nothing else.

    Operations are ordered by their dependencies alone, so arrays cross threads without this call.
    """
    if not isinstance(backend, JitBackend):
        raise TypeError(f"tracejit.detail.new_scope(): expected a JitBackend, not {backend!r}.")
    return next(_scopes)
