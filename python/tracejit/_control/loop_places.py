"""Carries the places that a loop rebinds; see `places`."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from .. import _core
from .._enums import JitFlag
from .places import Places, has_arrays, is_live, tree_of
from .snapshot import Change
from .trees import Node


class _Nest(threading.local):
    # The places that each body has changed, for as long as a symbolic loop is open. Without them
    # each level of a nest would double the number of recordings.
    known: dict[int, dict[Hashable, Change]] | None = None


_nest = _Nest()


def _has_one_lane(condition: Any) -> bool:
    return not _core.is_traced(condition) or _core.unpinned_width(condition) == 1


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
        # While all lanes of an evaluated loop go the same way, a place just keeps what it gets.
        self._is_uniform = _has_one_lane(condition)
        self._kept: dict[Hashable, Any] = {}
        self._outer = _nest.known
        self._nest = self._outer if self._outer is not None and _core.in_symbolic_loop() else {}
        self._known = self._nest.setdefault(id(getattr(body, "__code__", type(body))), {})

    def __enter__(self) -> "LoopPlaces":
        for change in self._known.values():
            if is_live(tree := tree_of(change.get())):
                self._carry(change, tree, _core.copy_array)
        _nest.known = self._nest
        return self

    def __exit__(self, _: object, error: BaseException | None, traceback: object) -> None:
        _nest.known = self._outer
        for key, (change, original, stand_in) in self._carried.items():
            if error is None and key not in self._replaced:
                for old, new in zip(tree_of(original).arrays(), stand_in.arrays(), strict=True):
                    if not _core.same_values(old, new):
                        _core.assign_array(old, new)
            if error is not None or key not in self._replaced:
                change.set(original)
        if error is not None:
            self._places.undo()

    def note_condition(self, condition: Any) -> None:
        """Takes the condition of the next iteration."""
        if self._is_uniform and not _core.in_symbolic_loop():
            self._is_uniform = _has_one_lane(condition)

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
        keeps = self._is_uniform and not places.refuses and not _core.in_symbolic_loop()
        if not keeps:
            places.check_sizes()
        if _core.in_symbolic_loop():
            places.check_generators()
        afters = {
            key: tree_of(change.get())
            for key, (change, _, stand_in) in self._carried.items()
            if change.get() is not stand_in.value or not stand_in.is_current()
        }
        new = []
        for change in places.changes():
            if change.key in self._carried:
                continue
            if keeps:
                self._kept[change.key] = change.after
                continue
            change.before = self._kept.get(change.key, change.before)
            if change.before is change.after:
                continue
            after = tree_of(change.after)
            if is_live(tree_of(change.before)):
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
        for change, before in [(change, tree_of(change.before)) for change in new]:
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
        """Takes from the places what an abandoned attempt has left there."""
        for key in self._kept:
            self._carried.pop(key, None)
        for _, original, stand_in in self._carried.values():
            for old, new in zip(tree_of(original).arrays(), stand_in.arrays(), strict=True):
                _core.assign_array(new, old)
        for change in self._places.changes():
            after = tree_of(change.after)
            if change.key in self._carried or not has_arrays(after):
                continue
            if change.key in self._kept or not is_live(after):
                change.set(change.before)
        self._kept.clear()
        self._is_uniform = _has_one_lane(self._condition)
