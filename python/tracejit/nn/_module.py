"""The base of layers and networks: a PyTree, and a mapping from names to parameters."""

import copy
from collections.abc import Iterator, MutableMapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import tracejit as tj

from .. import _core
from .._arrays.stateful import TreeNode
from .._core import ArrayBase
from ..hashgrid import HashEncoding
from ..opt import Optimizer
from ._messages import layer_name
from ._vector import CoopVec
from ._view import MatrixView

# Keeps the weights apart from what a generator with the default seed draws.
_DEFAULT_SEED = 1 << 32


_LEAVES = (ArrayBase, MatrixView, HashEncoding)


class Leaf(NamedTuple):
    """An array, a view or a hash encoding, and where it is."""

    path: str
    parent: Any
    value: Any

    @property
    def is_weights(self) -> bool:
        """Whether `pack` takes it."""
        is_constant = getattr(self.parent, "_has_constants", False)
        return not is_constant and not isinstance(self.value, HashEncoding)


def _fields(node: Any) -> dict[Any, Any]:
    if isinstance(node, Module):
        return {name: getattr(node, name, None) for name in node.DRJIT_STRUCT}
    if isinstance(node, dict):
        return node
    return {step.strip(".[]"): x for step, x in (_core.tree_children(node) or {}).items()}


def leaves(node: Any, path: str = "", parent: Any = None) -> Iterator[Leaf]:
    """Yields the leaves of a PyTree that may hold modules, with dotted paths."""
    if isinstance(node, _LEAVES):
        yield Leaf(path, parent, node)
        return
    for key, child in _fields(node).items():
        yield from leaves(child, f"{path}.{key}" if path else str(key), node)


def check_untied(found: Sequence[Leaf]) -> None:
    """Raises if a layer's weights are at two paths, where they would be trained as two."""
    paths: dict[tuple[int, str], str] = {}
    for leaf in found:
        if not isinstance(leaf.parent, Module) or not leaf.is_weights:
            continue
        first = paths.setdefault((id(leaf.parent), leaf.path.rpartition(".")[2]), leaf.path)
        if first != leaf.path:
            raise RuntimeError(
                f"tracejit.nn: {first} and {leaf.path} are the weights of one layer. To share "
                "them, hold the layer once in a module of your own, and call it twice."
            )


def rebuilt(node: Any, values: Iterator[Any]) -> Any:
    """Returns a copy of `node` with `values` in place of its `leaves`."""
    if isinstance(node, _LEAVES):
        return next(values)
    children = {key: rebuilt(child, values) for key, child in _fields(node).items()}
    if isinstance(node, Module):
        return node._with(**children)
    return _core.tree_rebuild(node, list(children.values())) if children else node


class Module(TreeNode, MutableMapping[str, Any]):
    """The base of layers and networks, which map a cooperative vector or a tensor to another.

    A subclass defines `__call__`, and lists the attributes that hold its parameters and its
    submodules in `DRJIT_STRUCT`. One with weights of its own also defines `_alloc`. A tensor has
    the shape (features, samples).

    A module is a PyTree, and pickles. It is also a mapping from dotted paths, such as
    "layers.0.weights", to its parameters: `optimizer.update(net)` takes them, and
    `net.update(optimizer)` puts the current ones back. After `pack` the one key is "weights", for
    the buffer that all layers view.
    """

    DRJIT_STRUCT: ClassVar[dict[str, Any]] = {}
    # Whether its arrays are no weights, so that `pack` leaves them as they are.
    _has_constants: ClassVar[bool] = False

    def __call__(self, arg: Any, /) -> Any:
        """Evaluates the module."""
        raise NotImplementedError(f"tracejit.nn: {type(self).__name__} must define __call__().")

    def alloc(self, dtype: Any, size: int = -1, rng: Any = None) -> Self:
        """Returns a copy with random weights.

        Args:
            dtype: The tensor type of the weights, such as `TensorXf16`.
            size: The number of inputs, for the layers that do not state it.
            rng: A generator from `tracejit.rng`. By default the weights are the same each time.
        """
        return self._alloc(dtype, size, tj.rng(seed=_DEFAULT_SEED) if rng is None else rng)[0]

    def _alloc(self, dtype: Any, size: int, rng: Any, /) -> tuple[Self, int]:
        """Returns the module with weights for `size` inputs, and the number of its outputs."""

        def allocated(node: Any) -> Any:
            if isinstance(node, Module):
                return node._alloc(dtype, size, rng)[0]
            return type(node)(map(allocated, node)) if type(node) in (list, tuple) else node

        return self._with(**{key: allocated(x) for key, x in _fields(self).items()}), size

    def __copy__(self) -> Self:
        return self._tree_rebuild([copy.copy(child) for child in self._tree_children()])

    def _with(self, **changes: Any) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self), **changes)
        return other

    def _check_input(self, arg: Any) -> None:
        if not isinstance(arg, CoopVec) and not tj.is_tensor_v(arg):
            raise TypeError(
                f"{layer_name(self)}: takes a CoopVec or a tensor, not a {type(arg).__name__}. "
                "Wrap it as nn.CoopVec(x)."
            )

    def _distinct_leaves(self) -> list[Leaf]:
        """Returns the leaves, with only the first view of each buffer."""
        found: dict[int | str, Leaf] = {}
        for leaf in leaves(self):
            is_view = isinstance(leaf.value, MatrixView)
            found.setdefault(id(leaf.value.buffer) if is_view else leaf.path, leaf)
        return list(found.values())

    def _tree_children(self) -> list[Any]:
        return [_contents(leaf.value) for leaf in self._distinct_leaves()]

    def _tree_rebuild(self, children: Sequence[Any]) -> Self:
        remaining = iter(children)
        buffers: dict[int, Any] = {}

        def replacement(value: Any) -> Any:
            if not isinstance(value, MatrixView):
                return next(remaining)
            if id(value.buffer) not in buffers:
                buffers[id(value.buffer)] = next(remaining)
            return value._tree_rebuild([buffers[id(value.buffer)]])

        result: Self = rebuilt(self, (replacement(leaf.value) for leaf in leaves(self)))
        return result

    def _parameters(self) -> dict[str, Leaf]:
        prefix = getattr(self, "prefix", "")
        prefix += "." if prefix else ""
        found = [x for x in self._distinct_leaves() if not isinstance(x.value, HashEncoding)]
        check_untied(found)
        weights = [leaf for leaf in found if leaf.is_weights]
        if len(weights) == 1 and isinstance(weights[0].value, MatrixView):
            return {f"{prefix}weights": weights[0]}
        return {prefix + leaf.path: leaf for leaf in found}

    def __getitem__(self, key: str) -> Any:
        return _contents(self._parameters()[key].value)

    def __setitem__(self, key: str, value: Any) -> None:
        leaf = self._parameters()[key]
        old = _contents(leaf.value)
        new = value if type(value) is type(old) else type(old)(value)
        if new.shape != old.shape:
            raise RuntimeError(
                f"tracejit.nn: parameter {key!r} has the shape {old.shape}, and cannot take one of "
                f"shape {new.shape}."
            )
        if old is leaf.value and isinstance(leaf.parent, Module):
            setattr(leaf.parent, leaf.path.rpartition(".")[2], new)
        else:
            _core.assign_array(old, new)

    def __delitem__(self, key: str) -> None:
        raise TypeError(
            f"tracejit.nn: a module needs its parameter {key!r}, so it cannot be deleted."
        )

    def __iter__(self) -> Iterator[str]:
        return iter(self._parameters())

    def __len__(self) -> int:
        return len(self._parameters())

    def update(self, other: Any = (), /, **kwargs: Any) -> None:
        """Assigns parameters from a mapping. An optimizer may hold those of other modules too."""
        if isinstance(other, Optimizer) and len(other):
            shared = [key for key in self if key in other]
            if not shared:
                raise KeyError(
                    f"tracejit.nn: the optimizer has {list(other)}, and none of the module's "
                    f"parameters {list(self)}. Call optimizer.update(module) first."
                )
            other = {key: other[key] for key in shared}
        super().update(other, **kwargs)

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


def _contents(value: Any) -> Any:
    return value.buffer if isinstance(value, MatrixView) else value
