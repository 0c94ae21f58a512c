"""Traces a function once, for a member that stands for all of a batch."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from .. import _core
from .._control.snapshot import Snapshot
from .._enums import JitFlag

_T = TypeVar("_T")


class Untraceable(Exception):
    """One trace cannot stand for all members. The message says what the function does."""


class Traced(NamedTuple, Generic[_T]):
    """What a function returned, and its part of the tape."""

    value: _T
    span: tuple[int, int]


def trace_once(function: Callable[[], _T], size: int, roots: Sequence[Any] = ()) -> Traced[_T]:
    """Calls a function of abstract arrays, which stand for `size` members.

    `roots` lead to the user's objects, in which it might replace arrays. If it raises
    `Untraceable`, no array has changed or has been replaced.
    """
    snapshot = Snapshot(roots)
    frame = _core.open_member_scope(size)
    try:
        try:
            value = function()
        except Exception:
            if not _core.member_has_read(frame):
                raise
            raise Untraceable("reads the contents of an array that depends on the member") from None
        if objection := _core.member_objection(frame):
            raise Untraceable(objection)
        for change in snapshot.changes():
            if Snapshot([change.before]).arrays():
                raise Untraceable(f"changes an array from outside, '{change.name}'")
        return Traced(value, _core.member_span(frame))
    except Untraceable:
        for change in snapshot.changes():
            change.set(change.before)
        raise
    finally:
        _core.close_frame(frame)


class MemberFunction:
    """A function from a list of arrays to another, which serves batches of any size.

    In a batch, a tensor has the members along a further first axis, and any other array has one
    lane for each.

    Attributes:
        results: Those of the member that was traced.
    """

    def __init__(
        self,
        function: Callable[[list[Any]], list[Any]],
        size: int,
        batch: list[Any],
        roots: Sequence[Any] = (),
    ) -> None:
        if _core.flag(JitFlag.SymbolicScope):
            raise Untraceable("is called inside a symbolic loop or branch")
        self._parameters = _core.member_parameters(batch)
        # Copies, because the function may change its own in place.
        self.results, self._span = trace_once(
            lambda: function([_core.copy_array(x) for x in self._parameters]), size, roots
        )

    def widest(self, results: list[Any]) -> int:
        """Returns the most lanes that one member needs for `results`: 0 if they do not vary."""
        return _core.widest_member(self._parameters, results)

    def __call__(self, results: list[Any], size: int, batch: list[Any]) -> list[Any]:
        """Returns some of the results for a batch like the first, which has `size` members."""
        return _core.map_members(self._parameters, results, self._span, size, batch)
