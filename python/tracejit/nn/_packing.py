"""Moves matrices and vectors into one buffer."""

from collections.abc import Callable
from typing import Any, Literal

from .. import _core
from .._errors import naming
from ._module import Leaf, check_untied, leaves, rebuilt
from ._view import ROW_MAJOR, MatrixView, view


def _repack(call: str, args: tuple[Any, ...], layout: str, takes: Callable[[Leaf], bool]) -> Any:
    tree = args[0] if len(args) == 1 else args
    found = list(leaves(tree))
    check_untied(found)
    values = [leaf.value for leaf in found]
    views: dict[int, MatrixView] = {}
    for i, leaf in enumerate(found):
        if not takes(leaf):
            continue
        with naming(f"{call}: {leaf.path}" if leaf.path else call):
            views[i] = leaf.value if isinstance(leaf.value, MatrixView) else view(leaf.value)
        first = next(iter(views))
        if views[i].dtype != views[first].dtype:
            raise TypeError(
                f"{call}: {leaf.path} holds {views[i].dtype.name} and {found[first].path} "
                f"{views[first].dtype.name}. Convert them to one type, or pack them apart."
            )
    if views:
        with naming(call):
            buffer = _core.view_pack(views.values())
        offset = 0
        for i, old in views.items():
            columns = old.shape[1]
            values[i] = old._with(
                buffer=buffer,
                offset=offset,
                stride=columns,
                layout=layout if columns > 1 else ROW_MAJOR,
            )
            offset += values[i].size
    return rebuilt(tree, iter(values))


def pack(*args: Any, layout: Literal["inference", "training"] = "inference") -> Any:
    """Copies matrices and vectors into one buffer, and returns views of it in their places.

    The arguments are tensors, flat arrays, views, modules and PyTrees of them. Several arguments
    give a tuple. The copy is differentiable. Both layouts store rows one after another, and both
    support all derivatives.
    """
    if layout not in ("inference", "training"):
        raise RuntimeError(
            f'tracejit.nn.pack(): `layout` must be "inference" or "training", not {layout!r}.'
        )
    return _repack("tracejit.nn.pack()", args, layout, lambda leaf: leaf.is_weights)


def unpack(*args: Any) -> Any:
    """Like `pack`, but copies only views, and gives row-major ones, which `TensorXf()` accepts."""
    return _repack(
        "tracejit.nn.unpack()", args, ROW_MAJOR, lambda leaf: isinstance(leaf.value, MatrixView)
    )
