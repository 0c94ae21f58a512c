"""Reshaping, transposing, joining and splitting. Only joins copy; the rest is index arithmetic."""

import itertools
import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

import tracejit as tj

from .. import _core
from .._core import ravel, unravel
from .._errors import current_call

__all__ = [
    "array_split",
    "column_stack",
    "concat",
    "dstack",
    "expand_dims",
    "hstack",
    "moveaxis",
    "ravel",
    "reshape",
    "reverse",
    "row_stack",
    "split",
    "squeeze",
    "stack",
    "swapaxes",
    "transpose",
    "unravel",
    "vstack",
]

Axes: TypeAlias = int | Sequence[int]


def normalize_axes(name: str, axes: Axes, rank: int) -> list[int]:
    """Returns `axes` counted from the front. `name` is that of the calling function."""
    numbers = [operator.index(k) for k in (axes if isinstance(axes, Sequence) else [axes])]
    for axis in numbers:
        if not -rank <= axis < rank:
            raise RuntimeError(
                f"{current_call(name)}: there is no axis {axis} among {rank}. "
                "Axes count from 0, or back from -1."
            )
    return [axis % rank for axis in numbers]


def _distinct_axes(name: str, axes: Axes, rank: int) -> list[int]:
    result = normalize_axes(name, axes, rank)
    if len(set(result)) != len(result):
        raise RuntimeError(f"{current_call(name)}: {axes} names an axis twice.")
    return result


def _wrong_type(name: str, wanted: str, value: object) -> TypeError:
    return TypeError(f"{current_call(name)}: expected {wanted}, but got {type(value).__name__}.")


def require_tensor(name: str, value: Any) -> Any:
    """Returns `value`, which must be a tensor."""
    if not (isinstance(value, _core.ArrayBase) and tj.is_tensor_v(value)):
        raise _wrong_type(name, "a tensor", value)
    return value


def is_flat(value: Any) -> bool:
    """Returns whether `value` is a dynamically sized array of rank 1, other than a tensor."""
    return (
        isinstance(value, _core.ArrayBase)
        and tj.depth_v(value) == 1
        and tj.is_dynamic_v(value)
        and not tj.is_tensor_v(value)
    )


def _as_tensor(name: str, value: Any) -> Any:
    if not isinstance(value, _core.ArrayBase):
        raise _wrong_type(name, "an array or a tensor", value)
    return value if tj.is_tensor_v(value) else tj.tensor_t(type(value))(value)


def as_dense(name: str, value: Any) -> Any:
    """Returns `value`, which must be a tensor or a flat array, as a tensor."""
    if not (is_flat(value) or tj.is_tensor_v(value)):
        raise _wrong_type(name, "a tensor or a flat array", value)
    return _as_tensor(name, value)


def along(axis: int, index: Any) -> tuple[Any, ...]:
    """Returns the key that applies `index` to `axis`."""
    return (slice(None),) * axis + (index,)


def _reshape(dtype: Any, value: Any, shape: Axes, order: str = "A", shrink: bool = False) -> Any:
    return _core._reshape(dtype, value, shape, order, shrink)


_reshape.__qualname__ = "tracejit.reshape"  # For Python's message about a missing argument.


def reshape(*args: Any, **kwargs: Any) -> Any:
    """`reshape([dtype,] value, shape, order='A', shrink=False)`: the elements in another shape.

    `value` is an array or a PyTree. It is laid out flat as by `ravel` with `order`, and read back
    as a `dtype`, by default its own type. One size in `shape` may be -1. With `shrink`, elements
    may be dropped at the end; for a nested array, `shape` may then give just the new width.
    """
    if "dtype" in kwargs or (args and isinstance(args[0], type)):
        return _reshape(*args, **kwargs)
    return _reshape(None, *args, **kwargs)


def reverse(value: Any, axis: int = 0) -> Any:
    """Returns an array or a Python sequence with the order along `axis` reversed."""
    if not isinstance(value, _core.ArrayBase):
        if axis != 0:
            raise RuntimeError("tracejit.reverse(): a Python sequence has the axis 0 only.")
        return value[::-1]
    array: Any = value
    (axis,) = normalize_axes("reverse", axis, array.ndim)
    if tj.is_tensor_v(array):
        return array[along(axis, slice(None, None, -1))]
    if is_flat(array):
        return array[::-1]
    entries = list(array)
    return type(array)([reverse(x, axis - 1) for x in entries] if axis else entries[::-1])


def transpose(value: Any, /, axes: Sequence[int] | None = None) -> Any:
    """Returns a tensor whose axis `k` is axis `axes[k]` of `value`. None reverses them."""
    every = range(require_tensor("transpose", value).ndim)
    return _core._permute(
        "tracejit.transpose()", value, tuple(every[::-1] if axes is None else axes)
    )


def swapaxes(value: Any, /, axis1: int, axis2: int) -> Any:
    """Returns a tensor with two axes exchanged."""
    order = list(range(require_tensor("swapaxes", value).ndim))
    a, b = normalize_axes("swapaxes", (axis1, axis2), len(order))
    order[a], order[b] = b, a
    return transpose(value, order)


def moveaxis(arg: Any, /, source: Axes, destination: Axes) -> Any:
    """Returns a tensor with the axes `source` at `destination`, and the others in their order."""
    rank = require_tensor("moveaxis", arg).ndim
    sources = _distinct_axes("moveaxis", source, rank)
    destinations = _distinct_axes("moveaxis", destination, rank)
    if len(sources) != len(destinations):
        raise ValueError(
            f"tracejit.moveaxis(): {len(sources)} axes cannot go to {len(destinations)} places."
        )
    moved = dict(zip(destinations, sources, strict=True))
    others = (k for k in range(rank) if k not in sources)
    return transpose(arg, [moved[k] if k in moved else next(others) for k in range(rank)])


def squeeze(value: Any, /, axis: Axes | None = None) -> Any:
    """Returns a tensor without the given axes, which must have size 1; by default, all such."""
    shape = require_tensor("squeeze", value).shape
    if axis is None:
        return reshape(value, [size for size in shape if size != 1])
    axes = _distinct_axes("squeeze", axis, len(shape))
    for k in axes:
        if shape[k] != 1:
            raise RuntimeError(f"tracejit.squeeze(): axis {k} of {shape} does not have size 1.")
    return reshape(value, [size for k, size in enumerate(shape) if k not in axes])


def expand_dims(value: Any, /, axis: Axes) -> Any:
    """Returns a tensor with new axes of size 1, at the places `axis` of the result."""
    sizes = iter(require_tensor("expand_dims", value).shape)
    rank = value.ndim + (len(axis) if isinstance(axis, Sequence) else 1)
    axes = _distinct_axes("expand_dims", axis, rank)
    return reshape(value, [1 if k in axes else next(sizes) for k in range(rank)])


def _parts(name: str, arrays: Any) -> list[Any]:
    if not isinstance(arrays, Sequence):
        raise _wrong_type(name, "a list or a tuple of arrays", arrays)
    if not arrays:
        raise RuntimeError(f"{current_call(name)}: give at least one array.")
    return list(arrays)


def _tensors(name: str, arrays: Any) -> list[Any]:
    return [_as_tensor(name, part) for part in _parts(name, arrays)]


def _join(name: str, parts: list[Any], axis: int) -> Any:
    return _core._concatenate(f"tracejit.{name}()", parts, axis)


def concat(arr: Sequence[Any], /, axis: int | None = 0) -> Any:
    """Joins tensors or flat arrays of one type along `axis`. With None, they are raveled first."""
    parts = _parts("concat", arr)
    return _join("concat", [ravel(part) for part in parts] if axis is None else parts, axis or 0)


def stack(arrays: Sequence[Any], /, axis: int = 0) -> Any:
    """Joins arrays or tensors of one shape along a new axis, into a tensor."""
    parts = _tensors("stack", arrays)
    for part in parts:
        if part.shape != parts[0].shape:
            raise TypeError(
                f"tracejit.stack(): the shapes {parts[0].shape} and {part.shape} must be equal."
            )
    (axis,) = normalize_axes("stack", axis, parts[0].ndim + 1)
    return _join("stack", [expand_dims(part, axis) for part in parts], axis)


def _join_padded(name: str, arrays: Any, axis: int, new_axes: list[Axes]) -> Any:
    """Joins tensors, after one of a low rank `r` has got the axes `new_axes[r]`."""
    parts = _tensors(name, arrays)
    padded = [expand_dims(x, new_axes[x.ndim]) if x.ndim < len(new_axes) else x for x in parts]
    return _join(name, padded, axis)


def hstack(arrays: Sequence[Any], /) -> Any:
    """Joins tensors along their second axis, or along the only one."""
    return _join_padded("hstack", arrays, int(_tensors("hstack", arrays)[0].ndim > 1), [0])


def vstack(arrays: Sequence[Any], /) -> Any:
    """Joins tensors along their first axis; one of rank 1 counts as a row."""
    return _join_padded("vstack", arrays, 0, [(0, 1), 0])


row_stack = vstack


def column_stack(arrays: Sequence[Any], /) -> Any:
    """Joins tensors along their second axis; one of rank 1 counts as a column."""
    return _join_padded("column_stack", arrays, 1, [(0, 1), 1])


def dstack(arrays: Sequence[Any], /) -> Any:
    """Joins tensors along their third axis; (n,) counts as (1, n, 1), (m, n) as (m, n, 1)."""
    return _join_padded("dstack", arrays, 2, [(0, 1, 2), (0, 2), 2])


def _split(name: str, value: Any, cuts: Axes, axis: int) -> list[Any]:
    (axis,) = normalize_axes(name, axis, require_tensor(name, value).ndim)
    length = value.shape[axis]
    if hasattr(cuts, "__iter__"):
        ends = [0, *cuts, length]
    else:
        count = operator.index(cuts)
        if count < 1:
            raise ValueError(f"{current_call(name)}: there must be at least one part, not {count}.")
        if count > max(length, 1 << 16):
            raise ValueError(
                f"{current_call(name)}: {count} parts are too many for {length} elements."
            )
        size, longer = divmod(length, count)
        if longer and name == "split":
            raise RuntimeError(
                f"tracejit.split(): {length} elements do not make {count} equal parts. "
                "Use array_split()."
            )
        ends = [k * size + min(k, longer) for k in range(count + 1)]
    return [value[along(axis, slice(a, b))] for a, b in itertools.pairwise(ends)]


def split(value: Any, indices_or_sections: Axes, /, axis: int = 0) -> list[Any]:
    """Cuts a tensor along `axis`, into a number of equal parts or before each given position."""
    return _split("split", value, indices_or_sections, axis)


def array_split(value: Any, sections: Axes, /, axis: int = 0) -> list[Any]:
    """Like `split`, but the first parts are longer by one if the size does not divide."""
    return _split("array_split", value, sections, axis)
