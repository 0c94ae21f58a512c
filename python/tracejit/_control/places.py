"""Carries the Python places that a statement's code points to other arrays.

`x += 1` changes an array's slot, which the drivers see for themselves. `self.x = self.x + 1`
changes no slot, only what an attribute refers to, and so does an assignment to a global, a
closure's variable or an element. A snapshot finds such places after each callback. A branch then
puts the old object back, and merges the new ones as further results. A loop stores arrays of its
own in the place, and assigns to those, which turns the change into one of slots.

A place that held no array has nothing to go on with, so it is scratch space and keeps what it gets.
"""

import threading
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from .. import _core
from .._enums import JitFlag
from .snapshot import MISSING, Change, Snapshot
from .trees import Node, align, equal, refill

_NUMBERS = (bool, int, float, complex)


# One array that a branch merges, as in array/control/arms.h: its name, its position in each arm,
# the array for the other lanes, and one of its class.
Output = tuple[str, Sequence[int | None], Any, Any]


def _tree(value: object, name: str = "") -> Node:
    """Returns the node of a value, or of a leaf in its stead if it is no proper PyTree."""
    try:
        return Node(value, name)
    except (RecursionError, AttributeError):
        return Node(MISSING, name)


def _has_arrays(tree: Node) -> bool:
    return any(map(_core.is_traced, tree.arrays()))


def _is_live(tree: Node) -> bool:
    return any(map(_core.is_live, tree.arrays()))


def _widths(arrays: Iterable[Any]) -> set[int]:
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
        self._refuses = plain and strict
        self._excluded = excluded

    def changes(self) -> list[Change]:
        """Returns the places that hold something else than before the statement."""
        changes = self.snapshot.changes()
        return [c for c in changes if not (c.is_global and c.label in self._excluded)]

    def is_refused(self, change: Change) -> bool:
        """Returns whether it held a Python value that is the program's state, and no tally."""
        if not self._refuses:
            return False
        if isinstance(change.before, (*_NUMBERS, str)):
            return change.is_attribute or change.is_global
        is_object = _tree(change.before).children is None and not callable(change.before)
        return is_object and any(map(_core.is_live, Snapshot([change.before]).arrays()))

    def check_scratch(self, change: Change, after: Node, condition: Any, once: bool) -> None:
        """Raises unless a place without live arrays may simply keep `after`.

        `once` is whether the code is traced once, and not run for each iteration.
        """
        before = change.before
        if self.is_refused(change) or (
            isinstance(before, _NUMBERS) and (once or self._refuses) and _has_arrays(after)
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
        if before is None and self._refuses and arrays:
            lanes = _widths([condition]) - {1}
            if by_lane or (lanes & _widths(arrays) and not _core.flag(JitFlag.SymbolicScope)):
                raise RuntimeError(
                    f"{self.call}: '{name}' is None, and only some lanes give it a value. Give it "
                    "one, such as zeros, before the statement."
                )

    def check_sizes(self) -> None:
        """Raises if a list of arrays has grown or shrunk where that is refused."""
        for owner, name, before in self.snapshot.resized() if self._refuses else ():
            if any(_has_arrays(_tree(item)) for item in (*before, *owner)):
                size = len(owner)
                refill(owner, before)
                raise RuntimeError(
                    f"{self.call}: the size of '{name}' is changed from {len(before)} to {size}, "
                    "but must be the same for all lanes. Use alloc_local(), or list it in "
                    "hint(exclude=...) if it is only a log."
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
            trees = _tree(change.before), _tree(change.after)
            if any(map(_has_arrays, trees)) or self.is_refused(change):
                change.set(change.before)


def _describe(value: object) -> str:
    if value is MISSING:
        return "nothing"
    return repr(value) if isinstance(value, (*_NUMBERS, str)) else f"a {type(value).__name__}"


class _Given(NamedTuple):
    """What one arm has left in a place, with the position of each array among its results."""

    tree: Node
    positions: dict[Node, int]


class BranchPlaces:
    """Merges what the arms of a branch leave in places."""

    def __init__(self, places: Places, condition: Any, exhaustive: bool) -> None:
        self._places = places
        self._condition = condition
        self._exhaustive = exhaustive
        self._changes: dict[Hashable, Change] = {}
        self._arms: list[dict[Hashable, _Given]] = []
        self._merged: list[tuple[Change, Node]] = []
        self._kept: list[tuple[Change, Any]] = []

    def end_arm(self, results: list[Any]) -> None:
        """Appends to `results` the arrays that the arm has put in places, and restores those."""
        places = self._places
        given: dict[Hashable, _Given] = {}
        self._arms.append(given)
        if not places.snapshot.differs():
            return
        places.check_sizes()
        for change in places.changes():
            after = _tree(change.after)
            if _has_arrays(after) or _is_live(_tree(change.before)) or places.is_refused(change):
                self._changes.setdefault(change.key, change)
                given[change.key] = _Given(after, {})
        for key, (after, positions) in given.items():
            self._changes[key].set(self._changes[key].before)
            for node in after.array_nodes():
                positions[node] = len(results)
                results.append(node.value)

    def outputs(self) -> list[Output]:
        """Returns the arrays to merge, once all arms have run."""
        outputs: list[Output] = []
        for key, change in self._changes.items():
            arms = [arm.get(key) for arm in self._arms]
            trees = [given.tree for given in arms if given]
            by_all = len(trees) == len(arms)
            before = _tree(change.before, change.name)
            if by_all and (self._exhaustive or change.before is MISSING) and self._agree(trees):
                like = _tree(trees[0].rebuild(trees[0].arrays()), change.name)
                fallbacks = [None] * len(like.arrays())
            elif _is_live(before):
                like, fallbacks = before, before.arrays()
                arms = [given or self._parts(change, k) for k, given in enumerate(arms)]
            else:
                self._places.check_scratch(change, trees[-1], self._condition, once=True)
                self._kept.append((change, trees[-1].value))
                continue
            columns = []
            for given in arms:
                if given:
                    self._places.check_same(like, given.tree, "in a branch")
                    columns.append([given.positions.get(n) for n in given.tree.array_nodes()])
                else:
                    columns.append([None] * len(fallbacks))
            nodes = like.array_nodes()
            for node, fallback, *positions in zip(nodes, fallbacks, *columns, strict=True):
                outputs.append((node.name, positions, fallback, node.value))
            self._merged.append((change, like))
        return outputs

    def _agree(self, trees: list[Node]) -> bool:
        """Returns whether all arms have left the same Python value, or lane values of one type."""
        first = trees[0]
        if not first.arrays():
            return all(t.value is first.value or equal(t.value, first.value) for t in trees)
        try:
            for tree in trees[1:]:
                align("", "", first, tree, self._places.strict)
        except RuntimeError:
            return False
        for arrays in zip(*(tree.arrays() for tree in trees), strict=True):
            if len(set(map(type, arrays))) > 1 or not all(map(_core.is_traced, arrays)):
                return False
            if len(_widths([self._condition, *arrays]) - {1}) > 1 or 0 in _widths(arrays):
                return False
        return True

    def _parts(self, change: Change, arm: int) -> _Given | None:
        """Returns the container that an arm has left in a place, with the parts it replaced."""
        if not self._arms[arm] or _core.is_traced(change.before):
            return None
        positions = {}
        for key, given in self._arms[arm].items():
            self._changes[key].set(given.tree.value)
            positions |= {id(node.value): at for node, at in given.positions.items()}
        tree = _tree(change.before)
        for key in self._arms[arm]:
            self._changes[key].set(self._changes[key].before)
        nodes = (node for node in tree.array_nodes() if id(node.value) in positions)
        return _Given(tree, {node: positions[id(node.value)] for node in nodes})

    def store(self, merged: Iterator[Any]) -> None:
        """Puts the merged `outputs` in their places."""
        for change, tree in self._merged:
            change.set(tree.rebuild(merged))
        for change, value in self._kept:
            change.set(value)


class _Nest(threading.local):
    # The places that each body has changed, for as long as a symbolic loop is open. Without them
    # each level of a nest would double the number of recordings.
    known: dict[int, dict[Hashable, Change]] | None = None


_nest = _Nest()


class _Carried(NamedTuple):
    change: Change
    original: Any
    stand_in: Node


class LoopPlaces:
    """Gives each place that a loop rebinds arrays that stay there, as a context manager."""

    def __init__(self, places: Places, condition: Any, body: Callable[..., Any]) -> None:
        self._places = places
        self._condition = condition
        self._carried: dict[Hashable, _Carried] = {}
        self._replaced: set[Hashable] = set()
        self._outer = _nest.known
        self._nest = self._outer if self._outer is not None and _core.in_symbolic_loop() else {}
        self._known = self._nest.setdefault(id(getattr(body, "__code__", type(body))), {})

    def __enter__(self) -> "LoopPlaces":
        for change in self._known.values():
            if _is_live(tree := _tree(change.get())):
                self._carry(change, tree, _core.copy_array)
        _nest.known = self._nest
        return self

    def __exit__(self, _: object, error: BaseException | None, traceback: object) -> None:
        _nest.known = self._outer
        for key, (change, original, stand_in) in self._carried.items():
            if error is None and key not in self._replaced:
                for old, new in zip(_tree(original).arrays(), stand_in.arrays(), strict=True):
                    if not _core.same_values(old, new):
                        _core.assign_array(old, new)
            if error is not None or key not in self._replaced:
                change.set(original)
        if error is not None:
            self._places.undo()

    def arrays(self) -> list[Any]:
        """Returns the arrays that stand in places."""
        return [array for carried in self._carried.values() for array in carried.stand_in.arrays()]

    def describe(self, array: Any) -> str:
        """Returns the name of a captured array, or nothing."""
        nodes = (n for carried in self._carried.values() for n in carried.stand_in.array_nodes())
        name = next((node.name for node in nodes if _core.shares_slots(node.value, array)), None)
        return name or self._places.describe(array)

    def _carry(self, change: Change, tree: Node, copy: Callable[[Any], Any]) -> None:
        stand_in = Node(tree.rebuild(map(copy, tree.arrays())), change.name)
        self._carried[change.key] = _Carried(change, tree.value, stand_in)
        change.set(stand_in.value)

    def collect(self, state: Node) -> list[tuple[Any, Any]]:
        """Puts the stand-ins back after a callback, and returns each with its next value."""
        places = self._places
        if not self._carried and not places.snapshot.differs():
            return []
        places.check_sizes()
        afters = {
            key: _tree(change.get())
            for key, (change, _, stand_in) in self._carried.items()
            if change.get() is not stand_in.value or not stand_in.is_current()
        }
        new = []
        for change in places.changes():
            if change.key in self._carried:
                continue
            after = _tree(change.after)
            if _is_live(_tree(change.before)):
                afters[change.key] = after
                new.append(change)
            else:
                once = _core.flag(JitFlag.SymbolicScope)
                places.check_scratch(change, after, self._condition, once)
        for key in afters.keys() & self._carried.keys():
            self._carried[key].stand_in.restore()
            self._carried[key].change.set(self._carried[key].stand_in.value)
        for change in new:
            change.set(change.before)
        for change, before in [(change, _tree(change.before)) for change in new]:
            self._check_one_name(change, state)
            self._known[change.key] = change
            self._carry(change, before, _core.stand_in)

        pairs = []
        for key, after in afters.items():
            self._replaced.add(key)
            stand_in = self._carried[key].stand_in
            places.check_same(stand_in, after, "after the loop's body")
            for node, array in zip(stand_in.array_nodes(), after.arrays(), strict=True):
                _core.check_assignable(places.call, node.name, node.value, array)
                pairs.append((node.value, _core.copy_array(array)))
        return pairs

    def _check_one_name(self, change: Change, state: Node) -> None:
        for node in state.containers():
            if node.value is change.owner:
                raise RuntimeError(
                    f"{self._places.call}: the body gets a copy of '{node.name}', and changes the "
                    f"original as '{change.name}'. Use one name for it in the loop."
                )

    def restart(self) -> None:
        """Empties the scratch places of what an abandoned recording has left there."""
        for change in self._places.changes():
            after = _tree(change.after)
            if change.key not in self._carried and _has_arrays(after) and not _is_live(after):
                change.set(change.before)
