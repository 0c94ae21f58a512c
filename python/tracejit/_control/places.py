"""Finds the Python places that a statement's code points to other arrays.

`x += 1` changes an array's slot, which the drivers see for themselves. `self.x = self.x + 1`
changes no slot, only what an attribute refers to, and so does an assignment to a global, a
closure's variable or an element. A snapshot finds such places after each callback. A branch then
puts the old object back, and merges the new ones as further results. A loop stores arrays of its
own in the place, and assigns to those, which turns the change into one of slots.

A place that held no array has nothing to go on with, so it is scratch space and keeps what it gets.
"""

import enum
import functools
import gc
import types
from collections.abc import Collection, Iterable
from typing import Any

from .. import _core
from .._enums import JitFlag
from .snapshot import MISSING, Change, Snapshot
from .trees import Node, align, refill

_NUMBERS = (bool, int, float, complex)
_CONSTANTS = (*_NUMBERS, str, enum.Enum)


def tree_of(value: object, name: str = "") -> Node:
    """Returns the node of a value, or of a leaf in its stead if it is no proper PyTree."""
    try:
        return Node(value, name)
    except (RecursionError, AttributeError):
        return Node(MISSING, name)


def has_arrays(tree: Node) -> bool:
    """Returns whether it has a traced array."""
    return any(map(_core.is_traced, tree.arrays()))


def _are_live(arrays: list[Any]) -> bool:
    """Returns whether there are any with contents, and none of those is from an ended region."""
    others = [array for array in arrays if not _core.is_live(array)]
    ended = any(_core.is_traced(array) and _core.unpinned_width(array) for array in others)
    return len(others) < len(arrays) and not ended


def is_live(tree: Node) -> bool:
    """Returns whether it has arrays that a lane could go on with."""
    return _are_live(tree.arrays())


def holds_lanes(value: object) -> bool:
    """Returns whether it is or leads to an array that a lane could go on with."""
    if isinstance(value, types.FunctionType):  # Its globals lead to almost anything.
        bound = [*gc.get_referents(*value.__closure__ or ()), *(value.__defaults__ or ())]
        return any(is_live(tree_of(item)) for item in bound)
    if isinstance(value, functools.partial):
        return is_live(tree_of((value.args, value.keywords)))
    return not callable(value) and _are_live(Snapshot([value]).arrays())


def widths_of(arrays: Iterable[Any]) -> set[int]:
    """Returns the widths of the traced ones."""
    return {_core.width(array) for array in arrays if _core.is_traced(array)}


class Places:
    """What the callbacks of one statement can reach.

    Args:
        call: The statement, for messages.
        snapshot: Taken before the first callback.
        strict: Whether Python values inside a carried PyTree must stay the same.
        plain: Whether the code reads as plain Python, as under `syntax`. A change that would then
            seem to follow the lanes, and cannot, is an error if `strict`.
        excluded: The names of globals to leave alone.
    """

    def __init__(
        self,
        call: str,
        snapshot: Snapshot,
        strict: bool,
        plain: bool = False,
        excluded: Collection[str] = (),
    ) -> None:
        self.call = call
        self.snapshot = snapshot
        self.strict = strict
        self.refuses = plain and strict
        self._excluded = excluded

    def changes(self) -> list[Change]:
        """Returns the places that hold something else than before the statement."""
        changes = self.snapshot.changes()
        return [c for c in changes if not (c.is_global and c.label in self._excluded)]

    def is_refused(self, change: Change) -> bool:
        """Returns whether it held a Python value that is the program's state, and no tally."""
        if isinstance(change.before, _CONSTANTS):
            return self.refuses and (change.is_attribute or change.is_global)
        before = tree_of(change.before)
        is_object = before.children is None and not before.is_array
        return self.strict and is_object and holds_lanes(change.before)

    def check_scratch(self, change: Change, after: Node, condition: Any, once: bool) -> None:
        """Raises unless a place without live arrays may simply keep `after`.

        `once` is whether the code is traced once, and not run for each iteration.
        """
        before = change.before
        if self.is_refused(change) and not isinstance(before, _CONSTANTS):
            raise RuntimeError(
                f"{self.call}: '{change.name}' is replaced, but a {type(before).__name__} is no "
                "PyTree and cannot differ between lanes. Change its attributes instead, or make "
                "it a dataclass."
            )
        if self.is_refused(change) or (
            isinstance(before, _NUMBERS) and (once or self.refuses) and has_arrays(after)
        ):
            raise RuntimeError(
                f"{self.call}: '{change.name}' is changed from {_describe(before)} to "
                f"{_describe(after.value)}, but a Python {type(before).__name__} cannot differ "
                "between lanes. Make it an array before the statement, or pass strict=False if "
                "its value does not matter."
            )
        arrays = after.arrays()
        name = change.name if arrays else ""
        by_lane = any([_core.note_escape(array, name) for array in arrays])
        if before is None and self.refuses and arrays:
            lanes = widths_of([condition]) - {1}
            if by_lane or (lanes & widths_of(arrays) and not _core.flag(JitFlag.SymbolicScope)):
                raise RuntimeError(
                    f"{self.call}: '{name}' is None, and only some lanes give it a value. Give it "
                    "one, such as zeros, before the statement."
                )

    def check_sizes(self) -> None:
        """Raises if a list has grown or shrunk, and its arrays cannot be kept apart by lane."""
        for owner, name, before in self.snapshot.resized() if self.strict else ():
            if self.refuses:
                is_lost = any(has_arrays(tree_of(item)) for item in (*before, *owner))
            else:
                pairs = zip(before, owner, strict=False) if isinstance(owner, list) else ()
                is_lost = any(old is not new and is_live(tree_of(old)) for old, new in pairs)
            if is_lost:
                size = len(owner)
                refill(owner, before)
                raise RuntimeError(
                    f"{self.call}: the size of '{name}' is changed from {len(before)} to {size}, "
                    "but must be the same for all lanes. Use alloc_local(), or list it in "
                    "hint(exclude=...) if it is only a log."
                )

    def check_generators(self) -> None:
        """Raises if code that is traced once has advanced a Python generator that has arrays."""
        for generator in self.snapshot.advanced() if self.refuses else ():
            if any(has_arrays(tree_of(v)) for v in generator.gi_frame.f_locals.values()):
                raise RuntimeError(
                    f"{self.call}: the Python generator '{self.snapshot.name_of(generator)}' is "
                    "advanced, but cannot differ between lanes. Keep its arrays in an object "
                    "instead, or pass strict=False if it may advance for all lanes."
                )

    def check_same(self, before: Node, after: Node, where: str) -> None:
        """Raises unless the two trees can be merged, and gives `after` the order of `before`."""
        if after.value is MISSING:
            raise RuntimeError(
                f"{self.call}: '{before.name}' has no value {where}. Give it one for all lanes."
            )
        align(self.call, where, before, after, self.strict)

    def describe(self, array: Any) -> str:
        """Returns a path to an array from before the statement, or nothing."""
        holders = (a for a in self.snapshot.arrays() if _core.shares_slots(a, array))
        return next(map(self.snapshot.name_of, holders), "")

    def undo(self) -> None:
        """Gives back what they held to the places that have to do with arrays."""
        for change in self.changes():
            trees = tree_of(change.before), tree_of(change.after)
            if any(map(has_arrays, trees)) or self.is_refused(change):
                change.set(change.before)


def _describe(value: object) -> str:
    if value is MISSING:
        return "nothing"
    return repr(value) if isinstance(value, _CONSTANTS) else f"a {type(value).__name__}"
