"""Maps a function over a batch."""

import functools
import operator
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import tracejit as tj

from .. import _core
from .._control.trees import Node, align, equal, rebuild
from .._enums import JitFlag
from .._execution.runtime import scoped_set_flag
from .members import MemberFunction, Untraceable

__all__ = ["vmap"]

_CALL = "tracejit.vmap()"


def vmap(
    f: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0, axis_size: int | None = None
) -> Callable[..., Any]:
    """Returns a function that applies `f` to each member of a batch, and stacks the results.

    `f` is traced once and all members run in the same kernels, whatever loops, sums, gathers and
    derivatives it holds. If it reads a member's values or changes an array from outside, it is
    called once for each member instead, with a `RuntimeWarning`.

    The members of a tensor are its slices along an axis, and those of any other array are its
    lanes. A result of one lane likewise gets a lane for each member, and any other is stacked as a
    tensor.

    Args:
        f: A function of PyTrees that returns a PyTree.
        in_axes: The axis of the members, or None for what they all share. One stands for all
            arguments; a tuple has one, or a PyTree of them, for each. Keywords are mapped along 0.
        out_axes: Where the results get that axis, in the same form. None is for a result that is
            the same for all members.
        axis_size: The number of members, if no argument tells it.
    """
    if not callable(f):
        raise TypeError(f"{_CALL}: expected a function, but got {type(f).__name__}.")

    @functools.wraps(f, updated=())
    def mapped(*args: Any, **kwargs: Any) -> Any:
        batch = _Batch(f, args, kwargs, in_axes, axis_size)
        try:
            return batch.trace(out_axes)
        except Untraceable as error:
            reason = f"{_CALL}: the function {error}, so it"
        if batch.size == 0:
            raise RuntimeError(f"{reason} cannot be mapped over an empty batch.")
        results = batch.loop(out_axes)
        warnings.warn(
            f"{reason} was called once for each member, which is slow.",
            RuntimeWarning,
            stacklevel=2,
        )
        return results

    return mapped


def _leaves(name: str, node: Node, axes: Any) -> Iterator[tuple[Node, int | None]]:
    """Yields each leaf of a tree with its axis. `axes` may end at any branch, for all below."""
    children = None if axes is None else _core.tree_children(axes)
    if children is None and not (axes is None or hasattr(axes, "__index__")):
        raise TypeError(f"{_CALL}: `{name}` must hold integers or None, but has {axes!r}.")
    if children is not None and children.keys() != (node.children or {}).keys():
        raise ValueError(
            f"{_CALL}: `{name}` has {axes!r} for '{node.name}', which is a "
            f"{type(node.value).__name__} with the parts {list(node.children or ())}."
        )
    if node.children is None:
        yield node, None if axes is None or children is not None else operator.index(axes)
        return
    for step, child in node.children.items():
        yield from _leaves(name, child, axes if children is None else children[step])


def _check_axis(node: Node, axis: int, rank: int) -> None:
    if not -rank <= axis < rank:
        raise ValueError(f"{_CALL}: '{node.name}' has no axis {axis} among {rank}.")


def _check_lanes(node: Node, axis: int) -> None:
    if axis not in (0, -1, node.value.ndim - 1):
        raise ValueError(
            f"{_CALL}: the members of '{node.name}', a {type(node.value).__name__}, are its lanes "
            f"and not its axis {axis}. Convert it to a tensor."
        )


def _members_first(node: Node, axis: int) -> Any:
    array = node.value
    if tj.is_tensor_v(array):
        _check_axis(node, axis, array.ndim)
        return tj.moveaxis(array, axis, 0)
    if not tj.is_jit_v(array):
        raise TypeError(
            f"{_CALL}: '{node.name}' is a {type(array).__module__}.{type(array).__name__}, which "
            "cannot be mapped over. Convert it to a tensor, or give it None in `in_axes`."
        )
    _check_lanes(node, axis)
    return array


def _stackable(array: Any) -> Any:
    """Returns one member's result with one lane, or else as a tensor."""
    is_kept = tj.is_tensor_v(array) or (tj.is_jit_v(array) and tj.width(array) == 1)
    return array if is_kept else tj.tensor_t(array)(array)


def _members_at(node: Node, stacked: Any, axis: int) -> Any:
    if not tj.is_tensor_v(stacked):
        _check_lanes(node, axis)
        return stacked
    _check_axis(node, axis, stacked.ndim)
    return tj.moveaxis(stacked, 0, axis)


def _member(batch: Any, position: int) -> Any:
    if tj.is_tensor_v(batch):
        return batch[position]
    return tj.gather(type(batch), batch, tj.uint32_array_t(tj.leaf_t(batch))(position))


def _stack(members: list[Any]) -> Any:
    stacked = tj.stack(members, 0 if tj.is_tensor_v(members[0]) else -1)
    if tj.is_tensor_v(members[0]):
        return stacked
    return type(members[0])(tj.squeeze(stacked, -2))


class _Batch:
    """One call of a mapped function."""

    def __init__(
        self, f: Callable[..., Any], args: Any, kwargs: Any, in_axes: Any, size: int | None
    ) -> None:
        self._f = f
        self._trees = Node(args, "args"), Node(kwargs, "kwargs")
        leaves = [
            *_leaves("in_axes", self._trees[0], in_axes),
            *_leaves("in_axes", self._trees[1], 0),
        ]
        # Whatever else has no axes, such as a number, is passed on.
        mapped = [(n, a) for n, a in leaves if a is not None and (n.is_array or _has_axes(n.value))]
        self._nodes = [node for node, _ in mapped]
        self._arrays = [_members_first(node, axis) for node, axis in mapped]
        sizes = {
            f"'{node.name}'": array.shape[0] if tj.is_tensor_v(array) else tj.width(array)
            for node, array in zip(self._nodes, self._arrays, strict=True)
        }
        if size is not None:
            sizes["`axis_size`"] = operator.index(size)
        if not sizes:
            raise ValueError(f"{_CALL}: no array is mapped over. Map one, or give `axis_size`.")
        if len(set(sizes.values())) > 1 or min(sizes.values()) < 0:
            listed = ", ".join(f"{name} has {count}" for name, count in sizes.items())
            raise ValueError(f"{_CALL}: there must be one number of members, but {listed}.")
        self.size = min(sizes.values())

    def _call(self, members: list[Any]) -> Node:
        chosen = {id(node): member for node, member in zip(self._nodes, members, strict=True)}

        def filled(node: Node) -> Any:
            if not any(id(leaf) in chosen for leaf in node.array_nodes()):
                return node.value
            if node.children is None:
                return chosen[id(node)]
            return rebuild(node.shell, list(map(filled, node.children.values())))

        return Node(self._f(*filled(self._trees[0]), **filled(self._trees[1])), "result")

    def trace(self, out_axes: Any) -> Any:
        """Returns the results from one trace."""
        trees: list[Node] = []

        def flat_function(members: list[Any]) -> list[Any]:
            # A replay would need the contents of its arguments.
            with scoped_set_flag(JitFlag.KernelFreezing, False):
                trees.append(self._call(members))
            return [_stackable(array) for array in trees[0].arrays()]

        roots = self._f, *(tree.value for tree in self._trees)
        function = MemberFunction(flat_function, self.size, self._arrays, roots)
        outputs = _array_axes(trees[0], out_axes)
        wanted = []
        for (node, axis), result in zip(outputs, function.results, strict=True):
            if axis is not None:
                wanted.append(result)
            elif function.widest([result]):
                raise _varying(node)
        stacked = iter(function(wanted, self.size, self._arrays))
        return trees[0].rebuild(
            node.value if axis is None else _members_at(node, next(stacked), axis)
            for node, axis in outputs
        )

    def loop(self, out_axes: Any) -> Any:
        """Returns the results from a call for each member."""
        trees = []
        for position in range(self.size):
            tree = self._call([_member(array, position) for array in self._arrays])
            # The function may return an array that its next call changes.
            trees.append(Node(tree.rebuild(map(_core.copy_array, tree.arrays())), "result"))
            align(_CALL, f"for member {position}", trees[0], trees[-1], strict=False)
            for first, other in zip(trees[0].others(), trees[-1].others(), strict=True):
                if first.children is None and not equal(first.value, other.value):
                    raise TypeError(
                        f"{_CALL}: '{first.name}' differs between members, but is a "
                        f"{type(first.value).__name__}. Return an array or a tensor."
                    )
        results = []
        columns = zip(*(tree.arrays() for tree in trees), strict=True)
        for (node, axis), members in zip(_array_axes(trees[0], out_axes), columns, strict=True):
            if len(shapes := {member.shape for member in members}) > 1:
                raise ValueError(
                    f"{_CALL}: '{node.name}' has different shapes by member: {sorted(shapes)}."
                )
            if axis is not None:
                results.append(_members_at(node, _stack(list(map(_stackable, members))), axis))
            elif all(tj.allclose(member, members[0], 0, 0, equal_nan=True) for member in members):
                results.append(members[0])
            else:
                raise _varying(node)
        return trees[0].rebuild(results)


def _has_axes(value: Any) -> bool:
    return bool(getattr(value, "ndim", 0)) and not isinstance(value, type)


def _array_axes(tree: Node, out_axes: Any) -> list[tuple[Node, int | None]]:
    return [(node, axis) for node, axis in _leaves("out_axes", tree, out_axes) if node.is_array]


def _varying(node: Node) -> ValueError:
    return ValueError(
        f"{_CALL}: '{node.name}' depends on the member, so `out_axes` must give it an axis."
    )
