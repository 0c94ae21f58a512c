"""Merges the places that the arms of a branch rebind; see `places`."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from .. import _core
from .places import Places, has_arrays, is_live, tree_of, widths_of
from .snapshot import MISSING, Change
from .trees import Node, align, equal

# One array that a branch merges, as in array/control/arms.h: its name, its position in each arm,
# the array for the other lanes, and one of its class.
Output = tuple[str, Sequence[int | None], Any, Any]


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
        places.check_generators()
        for change in places.changes():
            after = tree_of(change.after)
            if has_arrays(after) or is_live(tree_of(change.before)) or places.is_refused(change):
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
            before = tree_of(change.before, change.name)
            if by_all and (self._exhaustive or change.before is MISSING) and self._agree(trees):
                like = tree_of(trees[0].rebuild(trees[0].arrays()), change.name)
                fallbacks = [None] * len(like.arrays())
            elif is_live(before):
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
            if len(widths_of([self._condition, *arrays]) - {1}) > 1 or 0 in widths_of(arrays):
                return False
        return True

    def _parts(self, change: Change, arm: int) -> _Given | None:
        """Returns the container that an arm has left in a place, with the parts it replaced."""
        if not self._arms[arm] or _core.is_traced(change.before):
            return None
        positions: dict[int, int] = {}
        for key, given in self._arms[arm].items():
            self._changes[key].set(given.tree.value)
            positions |= {id(node.value): at for node, at in given.positions.items()}
        tree = tree_of(change.before)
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
