"""Loops whose lanes each run for their own number of iterations."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .. import _core
from .._arrays.stateful import TreeNode
from .._enums import JitFlag
from .modes import Mode, is_scalar, is_symbolic
from .trees import Node, align, rebuild

__all__ = ["while_loop"]

_CALL = "tracejit.while_loop()"

State = tuple[Any, ...]


class _Recording(threading.local):
    # The conditions of the open symbolic loops, whose masks have no width of their own.
    entries: tuple[Any, ...] = ()

    @property
    def width(self) -> int:
        return max([1, *(math.prod(entry.shape) for entry in self.entries)])


recording = _Recording()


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
    functions capture. A symbolic loop adds to its state the captured arrays that it changes in
    place, such as a generator's, and to do so calls the functions once more.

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
    return run_loop(state, entry, cond, body, labels, label, mode, strict, compress)


def run_loop(
    state: State,
    entry: Any,
    cond: Callable[..., Any],
    body: Callable[..., Any],
    labels: Sequence[str],
    label: str | None = None,
    mode: Mode = None,
    strict: bool = True,
    compress: bool | None = None,
) -> State:
    """Runs a loop whose condition has been called once, and has given the array `entry`."""
    names = labels if len(labels) == len(state) else [f"state[{i}]" for i in range(len(state))]
    try:
        if is_symbolic(mode, JitFlag.SymbolicLoops):
            loop = _Loop(state, entry, cond, body, names, strict)
            if (final := loop.record()) is not None:
                return final
            if loop.captured:
                return _run_with_captured(loop.captured, state, entry, cond, body, names, strict)
            # Compression would break what the body captures, which symbolic mode allows.
            entry, compress = loop.entry, False
        if compress is None:
            compress = _core.flag(JitFlag.CompressLoops)
        return _Loop(state, entry, cond, body, names, strict).evaluate(compress)
    except Exception as error:
        if label:
            error.add_note(f"In the loop '{label}'.")
        raise


def _run_with_captured(
    captured: list[Any],
    state: State,
    entry: Any,
    cond: Callable[..., Any],
    body: Callable[..., Any],
    labels: Sequence[str],
    strict: bool,
) -> State:
    """Runs a symbolic loop whose functions change the flat arrays `captured` in place."""
    count = len(state)
    # The body must get these themselves, since a copy would miss changes under the other name.
    shared = {k: Node(x, labels[k]) for k, x in enumerate(state) if _core.shares_slots(x, captured)}

    def with_shared(values: State) -> State:
        return tuple(state[k] if k in shared else values[k] for k in range(count))

    def without_shared(values: State) -> State:
        for k, node in shared.items():
            if values[k] is not node.value or not node.is_current():
                node.restore()
                raise RuntimeError(
                    f"{_CALL}: the body replaces '{node.name}', and changes it in place under "
                    "another name too. Use one name for it in the loop."
                )
        return tuple(None if k in shared else value for k, value in enumerate(values))

    def swap(values: State) -> None:
        for array, value in zip(captured, values, strict=True):
            former = _core.copy_array(array)
            _core.assign_array(array, value)
            _core.assign_array(value, former)

    def lend(function: Callable[[], Any], values: State) -> Any:
        swap(values)
        try:
            # The result may be one of the captured arrays, which is about to change back.
            result = Node(function(), "state")
            arrays = result.arrays()
            aliases = [_core.shares_slots(array, captured) for array in arrays]
            copies = (
                _core.copy_array(a) if is_alias else a
                for a, is_alias in zip(arrays, aliases, strict=True)
            )
            return result.rebuild(copies) if any(aliases) else result.value
        finally:
            swap(values)

    def wide_cond(*state: Any) -> Any:
        return lend(lambda: cond(*with_shared(state)), state[count:])

    def wide_body(*state: Any) -> State:
        following = lend(lambda: without_shared(_step(body, with_shared(state))), state[count:])
        return *following, *state[count:]

    labels = [*labels, *["a captured array"] * len(captured)]
    wide = (*without_shared(state), *captured)
    return with_shared(
        run_loop(wide, entry, wide_cond, wide_body, labels, None, "symbolic", strict)
    )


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
    """One attempt at a loop whose condition is an array.

    Attributes:
        entry: The condition before the loop. Recording gives it the loop's width.
        captured: The flat arrays from outside the state that recording found changed in place.
    """

    def __init__(
        self,
        state: State,
        entry: Any,
        cond: Callable[..., Any],
        body: Callable[..., Any],
        labels: Sequence[str],
        strict: bool,
    ) -> None:
        self.entry = entry
        self.captured: list[Any] = []
        self._cond = cond
        self._body = body
        self._labels = labels
        self._strict = strict
        self._state = Node(state, "state", labels)
        self._initial = [_core.copy_array(array) for array in self._state.arrays()]
        # The newest state, for the leaves that are no arrays.
        self._latest = self._state

    def record(self) -> State | None:
        """Returns the final state.

        It is None if the loop has `captured` arrays, or only evaluated mode can differentiate it.
        """
        arrays = [_core.copy_array(array) for array in self._initial]
        frame = _core.open_symbolic_loop(arrays, self._state.names(), self.entry)
        outer_entries = recording.entries
        try:
            recording.entries = (*outer_entries, self.entry)
            symbolic = [_core.copy_array(array) for array in arrays]
            given = Node(self._state.rebuild(arrays), "state", self._labels)
            condition = self._watch(arrays, self._condition, given.value)
            if self.captured:
                return None
            is_pure = not _core.symbolic_loop_touched(frame) and given.is_current()
            if is_pure:
                condition = _core.copy_array(condition)
                state = self._watch(arrays, _step, self._body, given.value)
                if self.captured:
                    return None
                following = self._accept(given, state)
                finals = _core.finish_symbolic_loop(frame, condition, following)
                self.entry = _core.symbolic_loop_entry(frame)
        finally:
            recording.entries = outer_entries
            _core.close_frame(frame)
        if not is_pure:
            return self._record_rotated()
        if finals is None:
            return None
        # The body may have kept its arguments, and using one that varied must be an error.
        for array, value, final in zip(arrays, symbolic, finals, strict=True):
            if not _core.same_values(array, final):
                _core.assign_array(array, value)
        return self._settle(finals)

    def _watch(self, state: list[Any], function: Callable[..., Any], *args: Any) -> Any:
        """Calls `function`, and notes and undoes its changes to arrays that are not in `state`."""
        log = _core.open_rebind_log()
        try:
            return function(*args)
        finally:
            self.captured = _core.undo_captured_changes(log, state)
            _core.close_frame(log)

    def _record_rotated(self) -> State | None:
        """Records a loop whose condition has effects, as a part of the iteration before."""

        def body(_: Any, *state: Any) -> State:
            state = _step(self._body, state)
            return type(self.entry)(self._condition(state)), *state

        state = (_core.copy_array(self.entry), *self._state.value)
        labels = ["the condition", *self._labels]
        loop = _Loop(state, self.entry, lambda go, *_: go, body, labels, self._strict)
        final = loop.record()
        self.entry, self.captured = loop.entry, loop.captured
        return None if final is None else final[1:]

    def evaluate(self, compress: bool) -> State:
        """Runs the loop one iteration at a time, and returns the final state."""
        like = self._initial
        frame = _core.open_evaluated_loop(like, self._state.names(), self.entry, compress)
        try:
            while (arrays := _core.begin_iteration(frame, like)) is not None:
                given = Node(self._latest.rebuild(arrays), "state", self._labels)
                state = _step(self._body, given.value)
                condition = self._condition(state)
                _core.end_iteration(frame, condition, self._accept(given, state))
            finals = _core.finish_evaluated_loop(frame, like)
        finally:
            _core.close_frame(frame)
        return self._settle(finals)

    def _condition(self, state: State) -> Any:
        condition = self._cond(*state)
        if is_scalar(_CALL, condition, None):
            return type(self.entry)(bool(condition))
        return condition

    def _accept(self, given: Node, state: State) -> list[Any]:
        """Checks the state that the body made from `given`, and returns its arrays."""
        following = Node(state, "state", self._labels)
        align(_CALL, "after the loop's body", given, following, self._strict)
        _note_replacements(self._state, given)
        if not self._strict:
            self._latest = Node(_with_leaves(self._state, following), "state", self._labels)
        return following.arrays()

    def _settle(self, finals: list[Any]) -> State:
        """Returns the final state, after updating the objects that the body changed in place."""
        arrays = zip(self._initial, finals, strict=True)
        return tuple(_settle(self._state, self._latest, arrays))


def _child_pairs(a: Node, b: Node) -> Iterator[tuple[Node, Node]]:
    if a.children is not None and b.children is not None:
        yield from zip(a.children.values(), b.children.values(), strict=True)


def _note_replacements(node: Node, copy: Node) -> None:
    node.in_place = node.in_place and copy.in_place
    for pair in _child_pairs(node, copy):
        _note_replacements(*pair)


def _with_leaves(node: Node, source: Node) -> Any:
    """Returns a tree in the order of `node`, with the leaves of the aligned `source`."""
    if node.children is None:
        return source.value
    return rebuild(node.shell, [_with_leaves(*p) for p in _child_pairs(node, source)])


def _settle(node: Node, latest: Node, arrays: Iterator[tuple[Any, Any]]) -> Any:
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
    initial, final = next(arrays)
    if not node.in_place:
        return final
    if _core.same_values(initial, final):
        return node.value
    if _core.same_values(initial, node.value):
        _core.assign_array(node.value, final)
        return node.value
    if _core.was_scattered_to(final):
        raise RuntimeError(
            f"{_CALL}: the body scatters to '{node.name}', and changes the same array under "
            "another name too. Use one name for it in the loop."
        )
    return final
