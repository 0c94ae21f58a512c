"""What the code from `chains` and `jumps` asks about lanes while it runs."""

from typing import Any

import tracejit as tj

from .. import _core

_UNTESTED, _ARRAY, _FALSE, _TRUE = range(4)


class Chain:
    """Finds the arm that each lane takes in one run of a chain of `elif`.

    As in the nested statement, an arm is not traced if Python values alone rule it out.

    Attributes:
        pending: The lanes that have failed all tests so far.
    """

    __slots__ = ("_index", "_outcomes", "_possible", "_tested", "pending")

    def __init__(self, arms: int) -> None:
        self.pending: Any = True
        self._index: Any = 0  # The arm of each lane. Pending ones have the next.
        self._tested = 0
        # Written under a condition, but the same for all lanes, so kept where it is not state.
        self._outcomes = bytearray(arms)
        self._possible = bytearray(arms)
        self._possible[0] = True

    def fails(self, test: Any) -> Any:
        """Returns the opposite of the next test. It is called in the pending lanes."""
        if not _core.is_traced(test):
            self._outcomes[self._tested] = _TRUE if test else _FALSE
            return self._outcomes[self._tested] == _FALSE
        _core.check_condition("tracejit.if_stmt()", test)
        self._outcomes[self._tested] = _ARRAY
        return ~test

    def advance(self, fails: Any) -> None:
        """Moves on to the next test. `fails` is false in the lanes that were not pending."""
        outcome = self._outcomes[self._tested]
        if outcome == _FALSE:
            self._possible[self._tested] = False
        else:
            self.pending = fails if outcome == _ARRAY else False
        self._tested += 1
        if self.pending is not False:
            self._possible[self._tested] = True
        if _core.is_traced(self.pending):
            index_type = tj.uint32_array_t(type(self.pending))
            self._index = tj.select(self.pending, index_type(self._tested), self._index)
        elif self.pending:
            self._index = self._tested

    def takes_first(self, start: int, middle: int, end: int) -> Any:
        """Returns which of the lanes with an arm in [start, end) have one in [start, middle)."""
        first, second = 1 in self._possible[start:middle], 1 in self._possible[middle:end]
        return self._index < middle if first and second else first


def cannot_carry(value: Any) -> bool:
    """Returns whether a part of it is no array, and so cannot differ between lanes."""
    if _core.is_traced(value):
        return False
    children = _core.tree_children(value)
    return not children or any(map(cannot_carry, children.values()))


def have_diverged(flag: Any) -> bool:
    """Returns whether the flag of a jump may differ between lanes."""
    return not isinstance(flag, bool)
