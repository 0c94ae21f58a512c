"""Loops whose lanes each run for their own number of iterations."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .. import _core
from .._arrays.stateful import TreeNode
from .loop_places import LoopPlaces
from .modes import Mode, is_scalar
from .places import Places, holds_lanes
from .snapshot import Snapshot
from .trees import Node, align, rebuild

__all__ = ["while_loop"]

_CALL = "tracejit.while_loop()"

State = tuple[Any, ...]


def while_loop(
    state: State,
    cond: Callable[..., Any],
    body: Callable[..., Any],
    labels: Sequence[str] = (),
    label: str | None = None,
    mode: Mode = None,
    strict: bool = True,
    compress: bool | None = None,
    max_iterations: int | None = None,
) -> State:
    """Runs `state = body(*state)` in each lane for as long as `cond(*state)` holds there.

    The loop is differentiable in both modes and to any order, by its state and by what the two
    functions capture. If they change a captured array or replace one, only the running lanes see
    that. A symbolic loop adds it to its state, and to do so calls the functions once more.

    Args:
        state: A tuple of PyTrees. The body gets copies; an object that it changes in place and
            returns in the same position is updated when the loop ends.
        cond: Gives a Bool array, a Boolean tensor or a Python bool.
        body: Gives the next state, with the same types and structure. Only a width of 1 may change.
        labels: The names of the entries of `state`, for messages.
        label: The name of the loop, which is added to exceptions.
        mode: "symbolic" records the body once and compiles it into a loop. "evaluated" calls it for
            each iteration and stores the state in between. "scalar" is a Python loop, which a
            Python bool gives in any mode. The default follows `JitFlag.SymbolicLoops`.
        strict: Whether it is an error to change a part of the state that is no array.
        compress: Whether evaluated mode drops finished lanes from the state. The default follows
            `JitFlag.CompressLoops`.
        max_iterations: Ignored: derivatives need no bound.

    Returns:
        The final state.
    """
    if not isinstance(state, (tuple, list)):
        raise TypeError(f"{_CALL}: `state` must be a tuple, not {type(state).__name__}.")
    state = tuple(state)
    while is_scalar(_CALL, entry := cond(*state), mode):
        if not entry:
            return state
        state = _step(body, state)
    names = labels if len(labels) == len(state) else [f"state[{i}]" for i in range(len(state))]
    roots = {"cond": cond, "body": body, **dict(zip(names, state, strict=True))}
    places = LoopPlaces(Places(_CALL, Snapshot(roots), strict), entry, body)
    return run_loop(state, entry, cond, body, places, names, label, mode, strict, compress)


def run_loop(
    state: State,
    entry: Any,
    cond: Callable[..., Any],
    body: Callable[..., Any],
    places: LoopPlaces,
    names: Sequence[str],
    label: str | None,
    mode: Mode,
    strict: bool,
    compress: bool | None,
) -> State:
    """Runs a loop whose condition has been called once, and has given the array `entry`."""
    try:
        tree = Node(state, "state", names)
        loop = _Loop(tree, type(entry), cond, body, places, names, strict)
        with places:
            finals = _core.run_while_loop(
                loop, tree.arrays(), tree.names(), entry, places.arrays(), mode, compress
            )
        return tuple(_settle(tree, loop.latest, iter(finals)))
    except Exception as error:
        if label:
            error.add_note(f"In the loop '{label}'.")
        raise


def _step(body: Callable[..., Any], state: State) -> State:
    result = body(*state)
    if not isinstance(result, (tuple, list)) or len(result) != len(state):
        given = type(result).__name__
        if isinstance(result, (tuple, list)):
            given += f" of size {len(result)}"
        raise RuntimeError(
            f"{_CALL}: the body must return the next state, a tuple of size {len(state)}, but "
            f"returned a {given}."
        )
    return tuple(result)


class _Loop:
    """The callbacks of the driver, which sees the state as a list of arrays.

    Attributes:
        latest: The newest state, for the leaves that are no arrays.
    """

    def __init__(
        self,
        state: Node,
        mask_type: type,
        cond: Callable[..., Any],
        body: Callable[..., Any],
        places: LoopPlaces,
        labels: Sequence[str],
        strict: bool,
    ) -> None:
        self.latest = self._state = self._current = state
        self.describe = places.describe
        self._mask_type = mask_type
        self._cond = cond
        self._body = body
        self._places = places
        self._labels = labels
        self._strict = strict

    def test(self, arrays: list[Any] | None) -> tuple[Any, list[Any] | None]:
        given = self._receive(arrays)
        condition = self._cond(*given.value)
        if is_scalar(_CALL, condition, None):
            condition = self._mask_type(bool(condition))
        assignments = self._places.collect(self._state)
        self._places.note_condition(condition)
        if not assignments and given.is_current():
            return condition, None
        return _core.copy_array(condition), self._accept(given, given.value, assignments)

    def step(self, arrays: list[Any] | None) -> list[Any]:
        given = self._receive(arrays)
        state = _step(self._body, given.value)
        return self._accept(given, state, None)

    def restart(self) -> None:
        self.latest = self._state
        self._places.restart()

    def _receive(self, arrays: list[Any] | None) -> Node:
        if arrays is not None:
            self._current = Node(self.latest.rebuild(arrays), "state", self._labels)
        return self._current

    def _accept(
        self, given: Node, state: State, assignments: list[tuple[Any, Any]] | None
    ) -> list[Any]:
        """Checks the state that a callback made from `given`, and returns its arrays."""
        following = Node(state, "state", self._labels)
        if assignments is None:
            assignments = self._places.collect(self._state)
        align(_CALL, "after the loop's body", given, following, self._strict)
        _note_replacements(self._state, given)
        if not self._strict:
            self.latest = Node(_with_leaves(self._state, following), "state", self._labels)
        arrays = following.arrays()
        # The state may have taken an array from a place, which is about to get its next value.
        stand_ins = self._places.arrays()
        is_shared = stand_ins and _core.shares_slots(stand_ins, arrays)
        if is_shared:
            arrays = [
                _core.copy_array(a) if _core.shares_slots(a, stand_ins) else a for a in arrays
            ]
        self._current = following
        if is_shared or not following.is_current():  # Aligning may have reordered a dict's node.
            self._receive(arrays)
        for stand_in, value in assignments:
            _core.assign_array(stand_in, value)
        return arrays


def _child_pairs(a: Node, b: Node) -> Iterator[tuple[Node, Node]]:
    assert a.children is not None and b.children is not None
    return zip(a.children.values(), b.children.values(), strict=True)


def _note_replacements(node: Node, copy: Node) -> None:
    node.in_place = node.in_place and copy.in_place
    for name, value in node.extras().items():
        if copy.extras().get(name, value) is not value and holds_lanes(value):
            raise RuntimeError(
                f"{_CALL}: the body replaces '{node.name}.{name}', which is no field of its "
                f"{type(node.value).__name__} and so no part of the state. Make it one."
            )
    for child, other in _child_pairs(node, copy):
        if child.children is not None:
            _note_replacements(child, other)
        elif not other.in_place:
            child.in_place = False


def _with_leaves(node: Node, source: Node) -> Any:
    """Returns a tree in the order of `node`, with the leaves of the aligned `source`."""
    if node.children is None:
        return source.value
    return rebuild(node.shell, [_with_leaves(*p) for p in _child_pairs(node, source)])


def _settle(node: Node, latest: Node, arrays: Iterator[Any]) -> Any:
    """Returns the final state, after updating the containers that the body changed in place."""
    if node.children is not None:
        children = [_settle(*pair, arrays) for pair in _child_pairs(node, latest)]
        if isinstance(node.value, TreeNode) and any(
            old.in_place and old.is_array and new is not old.value
            for old, new in zip(node.children.values(), children, strict=True)
        ):
            raise RuntimeError(
                f"{_CALL}: '{node.name}' is in the state twice, and the body changes it under both "
                "names. A generator would repeat its numbers. Use one name for it in the loop."
            )
        return node.store(children)
    if not node.is_array:
        return latest.value
    final = next(arrays)
    return node.value if _core.same_array(final, node.value) else final
