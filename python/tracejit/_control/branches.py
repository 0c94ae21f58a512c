"""Branches in which each lane takes its own way."""

import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .. import _core
from .._errors import message_of
from .branch_places import BranchPlaces, Output
from .modes import Mode, is_scalar
from .places import Places
from .snapshot import Snapshot
from .trees import Node, align, rebuild, refill

__all__ = ["if_stmt", "switch"]


def if_stmt(
    args: tuple[Any, ...],
    cond: Any,
    true_fn: Callable[..., Any],
    false_fn: Callable[..., Any],
    arg_labels: Sequence[str] = (),
    rv_labels: Sequence[str] = (),
    label: str | None = None,
    mode: Mode = None,
    strict: bool = True,
) -> Any:
    """Returns `true_fn(*args)` in the lanes where `cond` holds, and `false_fn(*args)` in the rest.

    Gathers, scatters and other effects of each function happen in its own lanes only, and so do
    its changes to what it captures. The result is differentiable by the arguments and by what the
    functions capture.

    Args:
        args: A tuple of PyTrees. What a function scatters to them stays. Any other change in place
            stays only if both functions return that object in the same position.
        cond: A Bool array, a Boolean tensor or a Python bool.
        true_fn: Gives any PyTree.
        false_fn: Gives a PyTree with the same types and structure.
        arg_labels: The names of the arguments, for messages.
        rv_labels: The names of the entries of the result, for messages.
        label: The name of the statement, which is added to exceptions.
        mode: In "symbolic" mode the functions are recorded and cannot read values; in "evaluated"
            mode they can. "scalar" is a Python `if`, which a Python bool gives in any mode. The
            default follows `JitFlag.SymbolicConditionals`.
        strict: Whether it is an error if a part of the result that is no array differs.
    """
    call = "tracejit.if_stmt()"
    if not isinstance(args, (tuple, list)):
        raise TypeError(f"{call}: `args` must be a tuple, not {type(args).__name__}.")
    if is_scalar(call, cond, mode):
        return true_fn(*args) if cond else false_fn(*args)
    arguments = Node(tuple(args), "args", arg_labels)
    roots = {"true_fn": true_fn, "false_fn": false_fn, **_objects(arguments)}
    arms = Arms(Places(call, Snapshot(roots), strict), arguments, args, {}, rv_labels, label)
    return arms.run_if(cond, true_fn, false_fn, mode)


def _objects(arguments: Node) -> dict[str, Any]:
    """Returns by name what is among the arguments and may have attributes besides its children."""
    return {node.name: node.value for node in arguments.others()}


class Arms:
    """One statement, with the callbacks by which the driver sees its arms as lists of arrays.

    Args:
        places: What the arms can reach.
        arguments: What they take by value.
        args: The positional arguments of each arm's function.
        kwargs: Its keywords.
        labels: The names of a result's entries. Without them it is a dict, whose keys name them.
        label: The name of the statement.
        reconcile: May edit the results before they are merged. A node that it takes from one into
            another is zero in that other's lanes.
    """

    def __init__(
        self,
        places: Places,
        arguments: Node,
        args: Sequence[Any],
        kwargs: dict[str, Any],
        labels: Sequence[str] | None,
        label: str | None,
        reconcile: Callable[..., None] | None = None,
    ) -> None:
        self.describe = places.describe
        self._places = places
        self._arguments = arguments
        self._args, self._kwargs = args, kwargs
        self._labels, self._label = labels, label
        self._reconcile = reconcile
        self._results: list[Node] = []
        self._positions: list[dict[Node, int]] = []

    def run_if(
        self,
        cond: Any,
        true_fn: Callable[..., Any],
        false_fn: Callable[..., Any],
        mode: Mode,
        references: Sequence[Any] = (),
    ) -> Any:
        """Runs an if statement. The arms use the arrays `references` besides their arguments."""
        self._changed = BranchPlaces(self._places, cond, exhaustive=True)
        merged = self._drive(_core.run_if_stmt, references, cond, true_fn, false_fn, mode)
        containers = {id(node.value): node for node in self._arguments.others()}
        result = _settle(self._results[0], containers, merged)
        self._changed.store(merged)
        return result

    def run_switch(
        self, index: Any, active: Any, targets: Sequence[Callable[..., Any]], mode: Mode
    ) -> Any:
        """Runs a switch."""
        self._changed = BranchPlaces(self._places, index, exhaustive=False)
        merged = self._drive(_core.run_switch, index, active, targets, mode)
        result = self._results[0].rebuild(merged)
        self._changed.store(merged)
        return result

    def _drive(self, driver: Callable[..., list[Any]], *args: Any) -> Iterator[Any]:
        try:
            return iter(driver(self, self._arguments.arrays(), *args))
        except BaseException as error:
            self._places.undo()
            # The driver knows a dispatch as a switch.
            is_drivers = error.__traceback__ is not None and error.__traceback__.tb_next is None
            if is_drivers and isinstance(error, Exception) and (message := message_of(error)):
                error.args = (message.replace("tracejit.switch()", self._places.call, 1),)
            if self._label:
                error.add_note(f"In the branch '{self._label}'.")
            raise

    def run(self, function: Callable[..., Any]) -> list[Any]:
        """Calls one arm, and returns the arrays that it gives or leaves in places."""
        try:
            value = function(*self._args, **self._kwargs)
            result = Node(value, "result", list(value) if self._labels is None else self._labels)
        finally:
            self._arguments.restore()
        nodes = result.array_nodes()
        self._results.append(result)
        self._positions.append(dict(zip(nodes, itertools.count())))
        arrays = [node.value for node in nodes]
        self._changed.end_arm(arrays)
        return arrays

    def match(self) -> list[Output]:
        """Returns the arrays to merge: the first arm's result, and then those of places."""
        if self._reconcile is not None:
            self._reconcile(*self._results)
        first = self._results[0]
        for result in self._results[1:]:
            align(self._places.call, "in another branch", first, result, self._places.strict)
            if not self._places.strict:
                _adopt_leaves(first, result)
        columns = [
            map(positions.get, result.array_nodes())
            for result, positions in zip(self._results, self._positions, strict=True)
        ]
        rows = zip(first.array_nodes(), *columns, strict=True)
        outputs: list[Output] = [(row[0].name, row[1:], None, row[0].value) for row in rows]
        return outputs + self._changed.outputs()


def _adopt_leaves(node: Node, other: Node) -> None:
    if node.children is not None and other.children is not None:
        for step, child in node.children.items():
            _adopt_leaves(child, other.children[step])
    elif not node.is_array:
        node.value = other.value


def _settle(node: Node, arguments: dict[int, Node], merged: Iterator[Any]) -> Any:
    """Returns the merged result, in the arguments' own objects where both arms returned those."""
    if node.is_array:
        array = next(merged)
        return node.value if _core.same_array(array, node.value) else array
    if node.children is None:
        return node.value
    argument = arguments.get(id(node.value)) if node.in_place else None
    children = [_settle(child, arguments, merged) for child in node.children.values()]
    if argument is not None and list(argument.children or ()) == list(node.children):
        return argument.store(children)
    container = rebuild(node.shell, children)
    if argument is None:
        return container
    refill(argument.value, container)
    return argument.value


def switch(index: Any, targets: Sequence[Callable[..., Any]], *args: Any, **kwargs: Any) -> Any:
    """Returns `targets[index](*args, **kwargs)`, where each lane may have its own index.

    The targets must give PyTrees with the same types and structure. What they scatter to their
    arguments stays, and other changes to those do not. The result is differentiable by the
    arguments and by what the targets capture. An index out of range raises `IndexError`.

    A mask that is the last positional argument, or is named `active`, turns lanes off: they call
    nothing and get zeros, and the targets receive a mask that is true.

    Two keywords are not passed on. `mode` is "symbolic" or "evaluated", in which the targets can
    read values and those without a lane are not called; the default follows
    `JitFlag.SymbolicCalls`. `label` is a name that is added to exceptions.
    """
    call = "tracejit.switch()"
    mode, label = kwargs.pop("mode", None), kwargs.pop("label", None)
    is_scalar(call, True, mode)
    if not _core.is_traced(index) or mode == "scalar":
        active = active_of(args, kwargs)
        if not 0 <= operator.index(index) < len(targets) and active is not False:
            raise IndexError(f"{call}: index {index} is out of range for {len(targets)} targets.")
        return None if active is False else targets[index](*args, **kwargs)

    return run_switch(
        call, index, active_of(args, kwargs), list(targets), args, kwargs, mode, label
    )


def active_of(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Returns the mask among a switch's arguments, or True."""
    return kwargs.get("active", args[-1] if args and _is_mask(args[-1]) else True)


def run_switch(
    call: str,
    index: Any,
    active: Any,
    targets: Sequence[Callable[..., Any]],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    mode: Mode,
    label: str | None,
) -> Any:
    """Runs a switch on a traced index. The targets get a true mask for that of `active_of`."""
    if "active" in kwargs:
        kwargs["active"] = type(kwargs["active"])(True)
    elif args and _is_mask(args[-1]):
        args = (*args[:-1], type(args[-1])(True))
    arguments = Node((args, kwargs), "", ["args", "kwargs"])
    places = Places(call, Snapshot({"targets": targets, **_objects(arguments)}), strict=True)
    return Arms(places, arguments, args, kwargs, (), label).run_switch(index, active, targets, mode)


def _is_mask(value: object) -> bool:
    from .. import depth_v, is_mask_v

    return isinstance(value, bool) or (
        _core.is_traced(value) and is_mask_v(value) and depth_v(value) == 1
    )
