"""Branches in which each lane takes its own way."""

import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar, overload

from .. import _core
from .._enums import JitBackend, JitFlag
from .modes import Mode, is_scalar, is_symbolic
from .trees import Node, align, rebuild, refill

__all__ = ["func", "if_stmt", "switch"]

Arm = tuple[Any, Callable[[], Any]]
F = TypeVar("F", bound=Callable[..., Any])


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

    Gathers, scatters and other effects of each function happen in its own lanes only. The result is
    differentiable by the arguments and by what the functions capture.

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
    functions = (lambda: true_fn(*args), lambda: false_fn(*args))
    return run_if(arguments, cond, *functions, rv_labels, label=label, mode=mode, strict=strict)


def run_if(
    arguments: Node,
    cond: Any,
    true_fn: Callable[[], Any],
    false_fn: Callable[[], Any],
    labels: Sequence[str] | None,
    reconcile: Callable[[Node, Node], None] | None = None,
    *,
    label: str | None = None,
    mode: Mode = None,
    strict: bool = True,
) -> Any:
    """Runs an if statement whose condition is an array.

    Without `labels`, the results are dicts whose keys name their entries. `reconcile` may edit the
    two results before they are merged. A node that it takes from one into the other is zero in
    that other's lanes.
    """
    call = "tracejit.if_stmt()"
    _core.check_condition(call, cond)
    arms = [(_core.copy_array(cond), true_fn), (~cond, false_fn)]
    with _Branches(call, arguments, is_symbolic(mode, JitFlag.SymbolicConditionals), label) as run:
        results = [run.arm(*arm, labels) for arm in arms]
        if reconcile is not None:
            reconcile(*results)
        merged = run.merge(results, strict, exhaustive=True)
    return _settle(results[0], _nodes_by_object(arguments), iter(merged))


class _Branches:
    """The arms of one statement, as a context manager that leaves no region open."""

    def __init__(self, call: str, arguments: Node, symbolic: bool, label: str | None) -> None:
        self._call = call
        self._arguments = arguments
        self._label = label
        self._values: list[dict[Node, Any]] = []  # For each arm, its arrays as it left them.
        self._frame = _core.open_branches(call, arguments.arrays(), symbolic)

    def __enter__(self) -> "_Branches":
        return self

    def __exit__(self, _: object, error: BaseException | None, traceback: object) -> None:
        _core.close_frame(self._frame)
        if error is not None and self._label:
            error.add_note(f"In the branch '{self._label}'.")

    def arm(
        self, condition: Any, function: Callable[[], Any], labels: Sequence[str] | None = ()
    ) -> Node:
        """Returns the result of `function` in the lanes of `condition`."""
        _core.begin_arm(self._frame, condition)
        try:
            value = function()
            result = Node(value, "result", list(value) if labels is None else labels)
            copies = _core.end_arm(self._frame, result.arrays())
        finally:
            self._arguments.restore()
        self._values.append(dict(zip(result.array_nodes(), copies, strict=True)))
        return result

    def merge(self, results: list[Node], strict: bool, exhaustive: bool) -> list[Any]:
        """Returns the arrays that belong in the first of the arms' results."""
        first = results[0]
        for result in results[1:]:
            align(self._call, "in another branch", first, result, strict)
            _adopt_leaves(first, result)
        arrays = [
            [values.get(node) for node in result.array_nodes()]
            for result, values in zip(results, self._values, strict=True)
        ]
        return _core.finish_branches(self._frame, arrays, first.names(), exhaustive, first.arrays())


def _adopt_leaves(node: Node, other: Node) -> None:
    if node.children is not None and other.children is not None:
        for step, child in node.children.items():
            _adopt_leaves(child, other.children[step])
    elif not node.is_array:
        node.value = other.value


def _nodes_by_object(node: Node) -> dict[int, Node]:
    nodes = {id(node.value): node}
    for child in (node.children or {}).values():
        nodes.update(_nodes_by_object(child))
    return nodes


def _settle(node: Node, arguments: dict[int, Node], merged: Iterator[Any]) -> Any:
    """Returns the merged result, in the arguments' own objects where both arms returned those."""
    argument = arguments.get(id(node.value)) if node.in_place else None
    if node.is_array:
        array = next(merged)
        if argument is None:
            return array
        _core.assign_array(node.value, array)
        return node.value
    if node.children is None:
        return node.value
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
    active: Any = True
    if "active" in kwargs:
        active = kwargs["active"]
    elif args and _is_mask(args[-1]):
        active = args[-1]

    if not _core.is_traced(index) or mode == "scalar":
        if not 0 <= operator.index(index) < len(targets) and active is not False:
            raise IndexError(f"{call}: index {index} is out of range for {len(targets)} targets.")
        return None if active is False else targets[index](*args, **kwargs)
    if not targets:
        raise IndexError(f"{call}: there are no targets.")

    lanes = _core.switch_lanes(index, len(targets), active, Node((args, kwargs), "").arrays())
    if "active" in kwargs:
        kwargs["active"] = type(active)(True)
    elif active is not True:
        args = (*args[:-1], type(active)(True))

    # A target that is listed several times is traced once.
    selectors: dict[int, Any] = {}
    for position, target in enumerate(targets):
        selectors[id(target)] = (index == position) | selectors.get(id(target), False)
    arms: list[Arm] = [
        (lanes & selectors.pop(id(target)), functools.partial(target, *args, **kwargs))
        for target in targets
        if id(target) in selectors
    ]
    symbolic = is_symbolic(mode, JitFlag.SymbolicCalls)
    if not symbolic:
        arms = _arms_with_lanes(call, arms)
    arguments = Node((args, kwargs), "", ["args", "kwargs"])
    with _Branches(call, arguments, symbolic, label) as run:
        results = [run.arm(*arm) for arm in arms]
        merged = run.merge(results, strict=True, exhaustive=False)
    return results[0].rebuild(merged)


def _is_mask(value: object) -> bool:
    from .. import depth_v, is_mask_v

    return isinstance(value, bool) or (
        _core.is_traced(value) and is_mask_v(value) and depth_v(value) == 1
    )


def _arms_with_lanes(call: str, arms: list[Arm]) -> list[Arm]:
    """Returns the arms that some lane takes, or else the first, which gives the result's types."""
    from .. import any as any_lane

    if _core.in_symbolic_loop():
        raise RuntimeError(
            f"{call}: a switch in evaluated mode cannot run inside a symbolic loop, whose values "
            "are not known yet. Give both the same mode."
        )
    if _core.flag(JitFlag.SymbolicScope):
        return arms
    taken = [any_lane(condition) for condition, _ in arms]
    _core.eval(taken)
    return [arm for arm, is_taken in zip(arms, taken, strict=True) if is_taken] or arms[:1]


@overload
def func(f: F, *, backend: JitBackend | None = None) -> F: ...
@overload
def func(f: None = None, *, backend: JitBackend | None = None) -> Callable[[F], F]: ...
def func(f: Any = None, *, backend: JitBackend | None = None) -> Any:
    """Decorates a function so that it takes its arguments by value, as a target of `switch` does.

    What it scatters to them stays, and other changes do not. Each call is traced into the caller's
    kernel, so the decorator saves no code, and `backend` is not needed.
    """
    if f is None:
        return functools.partial(func, backend=backend)

    @functools.wraps(f)
    def call(*args: Any, **kwargs: Any) -> Any:
        arguments = Node((args, kwargs), "", ["args", "kwargs"])
        traced = next(filter(_core.is_traced, arguments.arrays()), None)
        if traced is None:
            return f(*args, **kwargs)
        with _Branches("tracejit.func()", arguments, symbolic=False, label=None) as run:
            result = run.arm(_core.all_lanes(traced), lambda: f(*args, **kwargs))
            return result.rebuild(run.merge([result], strict=True, exhaustive=True))

    return call
