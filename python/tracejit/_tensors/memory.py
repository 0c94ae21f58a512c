"""Operations that select, repeat or move elements."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import tracejit as tj

from .. import _core
from .._core import (
    block_prefix_reduce,
    block_prefix_sum,
    block_reduce,
    block_sum,
    compress,
    convolve,
    cumsum,
    gather,
    prefix_reduce,
    prefix_sum,
    resample,
    scatter,
    scatter_add,
    scatter_cas,
    scatter_exch,
    scatter_inc,
    scatter_reduce,
    slice_index,
)
from .shapes import along, as_dense, is_flat, normalize_axes, require_tensor, reshape

__all__ = [
    "binary_search",
    "block_prefix_reduce",
    "block_prefix_sum",
    "block_reduce",
    "block_sum",
    "compress",
    "convolve",
    "cumsum",
    "gather",
    "meshgrid",
    "prefix_reduce",
    "prefix_sum",
    "repeat",
    "resample",
    "scatter",
    "scatter_add",
    "scatter_cas",
    "scatter_exch",
    "scatter_inc",
    "scatter_reduce",
    "slice",
    "slice_index",
    "take",
    "take_interp",
    "tile",
    "upsample",
]


def _has_lanes(array: Any) -> bool:
    return tj.is_dynamic_v(array) and not tj.is_tensor_v(array)


def _map_dense(name: str, tree: Any, function: Callable[[Any], Any]) -> Any:
    """Applies `function` to the tensors and flat arrays in `tree`, those in nested arrays too."""

    def visit(array: Any, width: int) -> Any:
        if tj.is_tensor_v(array):
            return function(array)
        if is_flat(array):
            narrow = len(array) == 1 and width != 1
            return function(_core._replicate(name, array, 0, width, 1) if narrow else array)
        return type(array)([visit(x, width) for x in array]) if _has_lanes(array) else array

    return _core._map_arrays(name, tree, lambda array: visit(array, tj.width(array)))


def _lane(array: Any, index: int) -> Any:
    if not _has_lanes(array):
        return array
    if is_flat(array):
        return array[0 if len(array) == 1 else index]
    name = next(c.__name__ for c in type(array).__mro__ if c.__module__.startswith("tracejit."))
    return getattr(tj.scalar, name)([_lane(entry, index) for entry in array])


def slice(value: Any, index: Any = 0) -> Any:
    """Picks lanes from each array in the PyTree `value`.

    An integer reads one lane, and gives Python numbers and `tracejit.scalar` arrays. An array of
    indices gathers, and keeps the types. Tensors are left as they are.
    """

    def pick(array: Any) -> Any:
        if not hasattr(index, "__len__"):
            return _lane(array, operator.index(index))
        return gather(type(array), array, index) if _has_lanes(array) else array

    return _core._map_arrays("tracejit.slice()", value, pick)


def _count(name: str, value: Any) -> int:
    if operator.index(value) < 0:
        raise ValueError(f"tracejit.{name}(): cannot make {value} copies. Give 0 or more.")
    return operator.index(value)


def tile(value: Any, reps: int | Sequence[int]) -> Any:
    """Lays copies of each array in the PyTree `value` end to end: [a, b] gives [a, b, a, b].

    An integer counts copies along the last axis. A sequence has a count for each of the last axes;
    if it is longer than the shape, the result is a tensor with more axes.
    """
    call = "tracejit.tile()"
    counts = [_count("tile", n) for n in (reps if hasattr(reps, "__iter__") else [reps])]

    def tile_one(array: Any) -> Any:
        if array.ndim < len(counts):
            array = as_dense("tile", array)[(None,) * (len(counts) - array.ndim)]
        for axis, count in enumerate(counts, -len(counts)):
            array = _core._replicate(call, array, axis, count, 1)
        return array

    return _map_dense(call, value, tile_one)


def _repeated_positions(array: Any, length: int, repeats: Any) -> Any:
    """Returns each of the positions below `length` as often as `repeats` says."""
    Int64 = tj.int64_array_t(type(tj.ravel(array)))
    counts = Int64(repeats)
    if len(counts) != length:
        raise RuntimeError(
            f"tracejit.repeat(): {len(counts)} counts do not suit {length} elements. "
            "Give one for each, or a single integer."
        )
    if length == 0:
        return counts
    _count("repeat", tj.min(counts)[0])
    ends = cumsum(counts)
    outputs = tj.arange(Int64, ends[-1])
    if length == 1:
        return tj.zeros(Int64, len(outputs))
    return binary_search(0, length - 1, lambda k: gather(Int64, ends, k) <= outputs)


def repeat(value: Any, repeats: Any, axis: int | None = None) -> Any:
    """Repeats each element of each array in the PyTree `value`: [a, b] gives [a, a, b, b].

    `repeats` is one count, or an array with a count for each element, which is evaluated. A tensor
    is repeated along `axis`, or else flattened first.
    """
    call = "tracejit.repeat()"

    def repeat_one(array: Any) -> Any:
        if axis is None:
            array = reshape(array, -1)
        (k,) = normalize_axes("repeat", axis or 0, array.ndim)
        if not hasattr(repeats, "__len__"):
            return _core._replicate(call, array, k, 1, _count("repeat", repeats))
        positions = _repeated_positions(array, array.shape[k], repeats)
        return array[along(k, positions) if tj.is_tensor_v(array) else positions]

    return _map_dense(call, value, repeat_one)


def meshgrid(*args: Any, indexing: str = "xy") -> Any:
    """Returns the coordinates of the grid that flat arrays of one type span, as flat arrays.

    They are NumPy's, raveled. With 'ij' the last coordinate runs fastest; 'xy' swaps the roles of
    the first two. A single array is returned itself.
    """
    if indexing not in ("xy", "ij"):
        raise ValueError(f"tracejit.meshgrid(): `indexing` must be 'xy' or 'ij', not {indexing!r}.")
    if not all(is_flat(array) and type(array) is type(args[0]) for array in args):
        names = ", ".join(type(array).__name__ for array in args)
        raise TypeError(f"tracejit.meshgrid(): expected flat arrays of one type, but got {names}.")
    if len(args) < 2:
        return args[0] if args else ()
    places = list(range(len(args)))
    if indexing == "xy":
        places[:2] = 1, 0
    sizes = [len(args[k]) for k in places]
    return tuple(
        _core._replicate(
            "tracejit.meshgrid()", x, 0, math.prod(sizes[:k]), math.prod(sizes[k + 1 :])
        )
        for x, k in zip(args, places, strict=True)
    )


def binary_search(start: int, end: int, pred: Callable[[Any], Any]) -> Any:
    """Returns the first index from `start` on for which `pred` is false, and at most `end`.

    `pred` maps an index to a mask, and must stay false once it is. It is called about
    `log2(end - start)` times, with an integer at first and then with what the masks select.
    """
    found: Any = operator.index(start)
    end = operator.index(end)
    for bit in reversed(range(max(end - found, 0).bit_length())):
        # Capping the step keeps every probe below `end`.
        beyond = found + tj.minimum(end - found, 1 << bit)
        found = tj.select(pred(beyond - 1), beyond, found)
    return found


def take(value: Any, index: Any, axis: int = 0) -> Any:
    """Returns the slices of a tensor at `index` along `axis`. A single index removes the axis."""
    (axis,) = normalize_axes("take", axis, require_tensor("take", value).ndim)
    if is_flat(index) and len(index) == 1:
        index = reshape(as_dense("take", index), ())
    return value[along(axis, index)]


def take_interp(value: Any, pos: Any, axis: int = 0) -> Any:
    """Like `take`, but interpolates linearly between slices, and extrapolates past the ends."""
    (axis,) = normalize_axes("take_interp", axis, require_tensor("take_interp", value).ndim)
    length = value.shape[axis]
    if length < 2:
        raise RuntimeError(
            f"tracejit.take_interp(): axis {axis} has size {length}, and must have at least 2."
        )
    if not tj.is_array_v(pos):
        lower: Any = min(max(math.floor(pos), 0), length - 2)
        weight = float(pos) - lower
    else:
        lower = tj.minimum(tj.uint32_array_t(type(pos))(tj.maximum(pos, 0)), length - 2)
        weight = type(value)(pos - type(pos)(lower))
        single = is_flat(pos) and len(pos) == 1
        weight = reshape(weight, () if single else pos.shape + (1,) * (value.ndim - axis - 1))
    return tj.lerp(take(value, lower, axis), take(value, lower + 1, axis), weight)


def _upsampled_shape(old: tuple[int, ...], shape: Any, scale_factor: Any) -> tuple[int, ...]:
    sizes = shape if scale_factor is None else scale_factor
    if (shape is None) == (scale_factor is None) or not isinstance(sizes, Sequence):
        raise TypeError("tracejit.upsample(): give either `shape` or `scale_factor`, as a list.")
    if len(sizes) > len(old) or not all(isinstance(n, int) and n > 0 for n in sizes):
        raise TypeError(
            f"tracejit.upsample(): expected at most {len(old)} positive integers, not {sizes}."
        )
    leading = sizes if scale_factor is None else map(operator.mul, sizes, old)
    return (*leading, *old[len(sizes) :])


def _upsample_texture(texture: Any, shape: Any, scale_factor: Any) -> Any:
    texels = texture.tensor()
    *sizes, channels = _upsampled_shape(texels.shape, shape, scale_factor)
    if channels != texels.shape[-1]:
        raise TypeError("tracejit.upsample(): a texture keeps its number of channels.")
    Float = tj.float32_array_t(type(texels.array))
    centres = [(tj.arange(Float, size) + 0.5) / size for size in sizes]
    grid = meshgrid(*centres, indexing="ij")[::-1] if len(sizes) > 1 else centres
    samples = type(texels)(tj.stack(list(texture.eval(list(grid))), axis=1))
    return type(texture)(
        reshape(samples, (*sizes, channels)),
        filter_mode=texture.filter_mode(),
        wrap_mode=texture.wrap_mode(),
    )


def upsample(t: Any, shape: Any = None, scale_factor: Any = None) -> Any:
    """Enlarges the leading axes of a tensor or a texture to `shape`, or by `scale_factor`.

    A tensor's elements are repeated, so its sizes must divide the new ones. A texture is sampled
    with its own filter. `resample` is more general.
    """
    if hasattr(t, "filter_mode"):
        return _upsample_texture(t, shape, scale_factor)
    old = require_tensor("upsample", t).shape
    new = _upsampled_shape(old, shape, scale_factor)
    for axis, (size, wanted) in enumerate(zip(old, new, strict=True)):
        factor, rest = divmod(wanted, size) if size else (1, wanted)
        if rest:
            raise TypeError(
                f"tracejit.upsample(): the shape {new} is no multiple of {old}. Use resample()."
            )
        t = _core._replicate("tracejit.upsample()", t, axis, 1, factor)
    return t
