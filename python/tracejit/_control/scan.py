"""Loops and checkpoints over whole arrays."""

import functools
import operator
import warnings
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from .. import _core
from .._arrays.stateful import type_module
from .._arrays.traits import VarType, is_float_v, is_mask_v, is_tensor_v, type_v
from .places import Places, has_arrays, is_live, tree_of
from .snapshot import Change, Snapshot
from .trees import Node, align, equal, rebuild

__all__ = ["checkpoint", "iterate", "scan"]

P = ParamSpec("P")
R = TypeVar("R")

_NUMBER_TYPES = {bool: "Bool", int: "Int32", float: "Float"}
_MOST_TRACES = 32


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
    *,
    memory_budget: int | None = None,
    progress: bool = False,
) -> tuple[Any, Any]:
    """Runs `carry, y = f(carry, x)` for each row `x` of `xs`, and stacks the `y`s.

    A step works on whole arrays, so it may sum, slice, gather from the carry, multiply matrices
    and hold loops of its own. It cannot read a value into Python. The scan is differentiable in
    both modes and to any order, by `init`, by `xs` and by what `f` captures.

    `f` is traced once. It is traced again if it changes a captured array or generator, which then
    passes from step to step, or if it turns a number or an array of width 1 into a wider array.

    Args:
        f: Gives the next carry, with the same structure and types, and a PyTree `y` or None.
        init: The first carry, a PyTree.
        xs: A PyTree, or None. A tensor's rows lie along its first axis. Those of any other array
            are its lanes.
        length: The number of steps. It is needed if there are no `xs`.
        reverse: Whether to go from the last row to the first. The `y`s keep the order of the rows.
        memory_budget: The bytes that reverse mode may fill with carries, by default 256 MiB. If
            they do not all fit, it stores some and runs the steps between them again.
        progress: Whether to run at once, and to show a bar on standard error.

    Returns:
        The last carry, and the `y`s with a tensor for each array, whose first axis is the step.
    """
    call = "tracejit.scan()"
    rows = Node(xs, "xs")
    for node in rows.others():
        if node.children is None and node.value is not None:
            raise TypeError(
                f"{call}: '{node.name}' is a {type(node.value).__name__}, which has no rows. "
                "Convert it to an array or a tensor."
            )

    def step(carry: Any, arrays: list[Any]) -> tuple[Any, Any]:
        result = f(carry, rows.rebuild(arrays))
        if not isinstance(result, (tuple, list)) or len(result) != 2:
            raise TypeError(
                f"{call}: the function must return a pair (carry, y), but returned a "
                f"{type(result).__name__}. If there is no y, use None."
            )
        return result[0], result[1]

    options = _count(length), bool(reverse), _budget(call, memory_budget), bool(progress)

    def run(loop: _Loop, carry: Node) -> tuple[list[Any], list[Any]]:
        names = carry.names() + rows.names()
        return _core.run_scan(loop.step, carry.arrays(), rows.arrays(), names, *options)

    return _Loop(call, step, {"f": f}, Node(init, "carry"), rows.arrays()).run(run)


def iterate(
    cond: Callable[[Any], Any],
    body: Callable[[Any], Any],
    state: Any,
    *,
    max_iterations: int | None = None,
    memory_budget: int | None = None,
    progress: bool = False,
) -> Any:
    """Runs `state = body(state)` for as long as `cond(state)` holds.

    It is a `scan` with one condition for the whole state, as a solver has. Derivatives follow the
    steps that were taken.

    Args:
        cond: Gives one Bool, such as `sum(r * r) > 1e-8`.
        body: Gives the next state, with the same structure and types.
        state: A PyTree.
        max_iterations: It stops after so many, whatever the condition.
        memory_budget: As for `scan`.
        progress: Whether to run at once, and to count the iterations on standard error.

    Returns:
        The last state.
    """
    call = "tracejit.iterate()"
    options = _count(max_iterations), _budget(call, memory_budget), bool(progress)

    def test(state: Any) -> Any:
        condition = cond(state)
        if _core.is_traced(condition):
            _core.check_condition(call, condition)
            return condition.array if is_tensor_v(condition) else condition
        return _number_as_array(call, bool(condition), Node(state, "state").arrays())

    def step(pair: tuple[Any, Any], _: list[Any]) -> tuple[Any, None]:
        following = body(pair[0])
        return (following, test(following)), None

    def run(loop: _Loop, carry: Node) -> tuple[list[Any], list[Any]]:
        return _core.run_iterate(loop.step, carry.arrays(), carry.names(), *options), []

    first = Node((state, test(state)), "", ("state", "the condition"))
    return _Loop(call, step, {"cond": cond, "body": body}, first, []).run(run)[0][0]


def checkpoint(f: Callable[P, R]) -> Callable[P, R]:
    """Returns a function like `f` that saves memory in reverse mode, and spends time instead.

    Its derivative keeps only the arrays among the arguments, and computes all that `f` made from
    them again. A function that reads such a value into Python, or returns one for which it has
    enabled gradients, is called as it is, with a warning.
    """
    if not callable(f):
        raise TypeError(f"tracejit.checkpoint(): expected a function, not a {type(f).__name__}.")

    @functools.wraps(f)
    def checkpointed(*args: P.args, **kwargs: P.kwargs) -> R:
        roots = {"f": f, "args": args, "kwargs": kwargs}
        places = Places("tracejit.checkpoint()", Snapshot(roots), strict=False)
        results: list[R] = []

        def call() -> list[Any]:
            results.append(f(*args, **kwargs))
            changed = [change.after for change in places.changes()]
            grown = [owner for owner, _, _ in places.snapshot.resized()]
            return Snapshot([results, changed, grown]).arrays()

        refused = _core.refused_evaluations()
        try:
            _core.run_checkpoint(call, Node((args, kwargs), "arguments").arrays())
        except BaseException as error:
            places.undo()
            if _core.refused_evaluations() == refused or not isinstance(error, Exception):
                raise
        else:
            return results[0]
        warnings.warn(
            "tracejit.checkpoint(): the function reads a value that depends on its arguments, or "
            "changes gradients that outlive it, so it is called as it is, and saves no memory.",
            RuntimeWarning,
            stacklevel=2,
        )
        return f(*args, **kwargs)

    return checkpointed


def _count(value: int | None) -> int | None:
    return None if value is None else min(max(operator.index(value), -(2**63)), 2**63 - 1)


def _budget(call: str, value: int | None) -> int | None:
    if value is not None and not value >= 0:
        raise ValueError(f"{call}: `memory_budget` must be a number of bytes, not {value}.")
    return None if value is None else int(min(value, 2**62))


def _number_as_array(call: str, number: Any, others: list[Any]) -> Any:
    """Returns a number as an array from the type module of `others`."""
    traced = [array for array in others if _core.is_traced(array)]
    if not traced:
        raise TypeError(
            f"{call}: no array tells which backend the number {number!r} belongs to. Make it one."
        )
    modules = [type_module(type(array)) for array in traced]
    module = max(modules, key=lambda module: module.__name__.endswith(".ad"))
    if type(number) is float and any(type_v(array) == VarType.Float64 for array in traced):
        return module.Float64(number)
    return getattr(module, _NUMBER_TYPES[type(number)])(number)


def _is_number(node: Node) -> bool:
    return type(node.value) in _NUMBER_TYPES


class _Retrace(BaseException):
    """Ends a trace that has found more to carry."""


class _Loop:
    """Turns a step on PyTrees into one on the driver's lists of arrays.

    The places that the step points to other arrays (see `places`) are carried before its own carry.
    """

    def __init__(
        self,
        call: str,
        step: Callable[[Any, list[Any]], tuple[Any, Any]],
        functions: dict[str, Any],
        init: Node,
        xs: list[Any],
    ) -> None:
        self._call = call
        self._step = step
        self._xs = xs
        self._places = Places(call, Snapshot(functions), strict=True)
        self._carried: list[Change] = []
        self._trees = [init]
        self._outputs = Node(None, "y")

    def run(
        self, driver: Callable[["_Loop", Node], tuple[list[Any], list[Any]]]
    ) -> tuple[Any, Any]:
        for _ in range(_MOST_TRACES):
            try:
                carry, outputs = driver(self, self._whole())
            except _Retrace:
                self._places.undo()
                continue
            except BaseException:
                self._places.undo()
                raise
            return self._distribute(carry), self._outputs.rebuild(outputs)
        raise RuntimeError(
            f"{self._call}: the function was called {_MOST_TRACES} times, and changed other "
            "variables each time. Make them a part of the carry."
        )

    def step(self, carry: list[Any], x: list[Any]) -> tuple[list[Any], list[Any]]:
        following, y = self._step(self._distribute(carry), x)
        if self._find_places():
            raise _Retrace
        values = [*(change.get() for change in self._carried), following]
        others = [*carry, *self._xs, *Node((values, y), "").arrays()]
        settled = [self._settle(i, value, others) for i, value in enumerate(values)]
        if any(arrays is None for arrays in settled):
            raise _Retrace
        self._outputs = Node(self._with_arrays(Node(y, "y"), others), "y")
        return [array for arrays in settled for array in arrays or ()], self._outputs.arrays()

    def _whole(self) -> Node:
        whole = Node((), "")
        whole.set_children({str(i): tree for i, tree in enumerate(self._trees)})
        return whole

    def _distribute(self, arrays: list[Any]) -> Any:
        """Stores the arrays of the places in them, and returns the carry."""
        remaining = iter(arrays)
        *values, carry = [tree.rebuild(remaining) for tree in self._trees]
        for change, value in zip(self._carried, values, strict=True):
            change.set(value)
        return carry

    def _find_places(self) -> bool:
        known = {change.key for change in self._carried}
        for change in self._places.changes():
            before = tree_of(change.before, change.name)
            gets_arrays = _is_number(before) and has_arrays(tree_of(change.after))
            if change.key not in known and (is_live(before) or gets_arrays):
                self._carried.insert(0, change)
                self._trees.insert(0, before)
            elif change.key not in known and type(change.before) is type(change.after) is float:
                warnings.warn(
                    f"{self._call}: '{change.name}' is a Python float, so it changes once and not "
                    "in each step. Make it an array, or a part of the carry.",
                    RuntimeWarning,
                    stacklevel=1,
                )
            elif change.key not in known and self._places.is_refused(change):
                raise RuntimeError(
                    f"{self._call}: '{change.name}' is replaced, but a "
                    f"{type(change.before).__name__} is no PyTree and cannot pass from step to "
                    "step. Change its attributes instead, or make it a dataclass."
                )
        return len(self._carried) != len(known)

    def _settle(self, i: int, value: Any, others: list[Any]) -> list[Any] | None:
        """Returns the arrays of tree `i` after a step, or None if it must start with more."""
        tree = self._trees[i]
        first, following = self._match(tree, Node(value, tree.name), others)
        self._trees[i] = Node(first, tree.name) if first is not tree.value else tree
        if first is not tree.value:
            return None
        after = Node(following, tree.name)
        align(self._call, "after a step", tree, after, strict=False)
        return after.arrays()

    def _match(self, first: Node, second: Node, others: list[Any]) -> tuple[Any, Any]:
        """Returns both values, with arrays for the numbers that change."""
        a, b = first.value, second.value
        if first.children is not None and second.children is not None:
            if first.children.keys() != second.children.keys():
                return a, b
            pairs = {
                k: self._match(c, second.children[k], others) for k, c in first.children.items()
            }
            return (
                _with_children(first, [pairs[k][0] for k in first.children]),
                _with_children(second, [pairs[k][1] for k in second.children]),
            )
        if _is_number(first) and second.is_array:
            return self._converted(first, b), b
        if first.is_array and _is_number(second):
            return a, self._converted(second, a)
        if first.is_array or second.is_array or first.children or second.children:
            return a, b
        if a is b or equal(a, b):
            return a, b
        if _is_number(first) and _is_number(second):
            return _number_as_array(
                self._call, type(a + b)(a) if type(a) is not type(b) else a, others
            ), b
        raise RuntimeError(
            f"{self._call}: '{first.name}' is {a!r}, but {b!r} after a step, and a Python "
            f"{type(a).__name__} cannot pass from step to step. Make it an array."
        )

    def _converted(self, node: Node, like: Any) -> Any:
        number = node.value
        if not is_float_v(like) and (number % 1 != 0 or (is_mask_v(like) and number not in (0, 1))):
            raise TypeError(
                f"{self._call}: '{node.name}' is {number!r} at one end of a step and a "
                f"{type(like).__name__} at the other, which cannot hold that."
            )
        return type(like)(number)

    def _with_arrays(self, node: Node, others: list[Any]) -> Any:
        if node.children is not None:
            return _with_children(
                node, [self._with_arrays(c, others) for c in node.children.values()]
            )
        if _is_number(node):
            return _number_as_array(self._call, node.value, others)
        if node.is_array or node.value is None:
            return node.value
        raise TypeError(
            f"{self._call}: '{node.name}' is a {type(node.value).__name__}, which cannot be "
            "stacked. Return arrays, tensors or None."
        )


def _with_children(node: Node, children: list[Any]) -> Any:
    assert node.children is not None
    if all(new is old.value for new, old in zip(children, node.children.values(), strict=True)):
        return node.value
    return rebuild(node.shell, children)
