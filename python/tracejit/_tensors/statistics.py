"""Reductions that are made of others: spreads, ranks and positions of extremes."""

import math
from collections.abc import Callable
from typing import Any

import tracejit as tj

from .._core import (
    abs_dot,
    all,
    any,
    argsort,
    count,
    dot,
    log_softmax,
    logsumexp,
    max,
    mean,
    min,
    none,
    norm,
    prod,
    reduce,
    softmax,
    sort,
    squared_norm,
    sum,
)
from . import iterables as _iterables
from .shapes import Axes, as_dense, normalize_axes, reshape, transpose

__all__ = [
    "abs_dot",
    "all",
    "all_nested",
    "any",
    "any_nested",
    "argmax",
    "argmin",
    "argsort",
    "count",
    "dot",
    "log_softmax",
    "logsumexp",
    "max",
    "max_nested",
    "mean",
    "median",
    "min",
    "min_nested",
    "none",
    "none_nested",
    "norm",
    "prod",
    "prod_nested",
    "reduce",
    "softmax",
    "sort",
    "squared_norm",
    "std",
    "sum",
    "sum_nested",
    "var",
]


def _deviations(value: Any, axis: Any) -> tuple[Any, int]:
    """Returns `value` minus its mean, and the number of elements behind each mean."""
    if not tj.is_array_v(value):
        items = _iterables.leaves("var", value) if axis is None else None
        if items is None:
            items = list(value) if hasattr(value, "__iter__") else [value]
        centre = mean(items, axis)
        sizes = [math.prod(getattr(item, "shape", ())) if axis is None else 1 for item in items]
        return [item - centre for item in items], sum(sizes)

    shape = value.shape
    if axis is ...:
        axis = None if tj.is_tensor_v(value) else 0
    axes = range(len(shape)) if axis is None else set(normalize_axes("var", axis, len(shape)))
    samples = math.prod(shape[k] for k in axes)
    if tj.is_tensor_v(value):
        return value - mean(value, axis, keepdims=True), samples
    plain = tj.array_t(type(value))
    if len(shape) <= 1 + tj.is_jit_v(value):
        return plain(value) - mean(plain(value), axis), samples
    # A mean over an inner level would not line up with the levels that remain.
    return plain(_deviations(tj.tensor_t(plain)(value), axis)[0]), samples


def _in_single_precision(function: Callable[..., Any], half: Any, *args: Any) -> Any:
    wide = function(tj.float32_array_t(type(half))(half), *args)
    return tj.float16_array_t(type(wide))(wide) if tj.is_array_v(wide) else wide


def var(
    value: Any, axis: Any = ..., mode: str | None = None, keepdims: bool = False, ddof: int = 0
) -> Any:
    """Returns the variance: the summed squares of the deviations from the mean, over `n - ddof`.

    See `sum` for `axis`, `mode` and `keepdims`.
    """
    if tj.is_array_v(value) and tj.is_half_v(value):
        return _in_single_precision(var, value, axis, mode, keepdims, ddof)
    deviations, samples = _deviations(value, axis)
    total = squared_norm(deviations, axis, mode, keepdims)
    return total / (samples - ddof) if samples > ddof else total * math.inf


def std(
    value: Any, axis: Any = ..., mode: str | None = None, keepdims: bool = False, ddof: int = 0
) -> Any:
    """Returns the standard deviation, which is the square root of `var`.

    It is right also where the variance overflows, and where it is zero so is its derivative.
    """
    if tj.is_array_v(value) and tj.is_half_v(value):
        return _in_single_precision(std, value, axis, mode, keepdims, ddof)
    deviations, samples = _deviations(value, axis)
    length = norm(deviations, axis, mode, keepdims)
    return length / math.sqrt(samples - ddof) if samples > ddof else length * math.inf


def _position_of_extreme(name: str, value: Any, axis: int | None, keepdims: bool) -> Any:
    tensor = as_dense(name, value)
    if axis is None:
        tensor = reshape(tensor, -1)
    (along,) = normalize_axes(name, axis or 0, tensor.ndim)
    length = tensor.shape[along]
    if length == 0:
        raise RuntimeError(f"tracejit.{name}(): the axis is empty, so no element can be chosen.")
    Index = tj.uint32_array_t(type(tensor))
    keys = Index(tensor) if tj.is_mask_v(tensor) else tj.detach(tensor)
    extreme = (min if name == "argmin" else max)(keys, along, keepdims=True)
    positions = reshape(tj.arange(Index, length), (length,) + (1,) * (tensor.ndim - along - 1))
    candidates = tj.select((keys == extreme) | (keys != keys), positions, length)
    first = min(candidates, along, keepdims=keepdims)
    return first if tj.is_tensor_v(value) and axis is not None else first.array


def argmin(value: Any, /, axis: int | None = None, keepdims: bool = False) -> Any:
    """Returns the position of the first smallest element, or of the first NaN, along `axis`.

    Without an axis it is a position among all elements, as a flat UInt32 array of width 1.
    """
    return _position_of_extreme("argmin", value, axis, keepdims)


def argmax(value: Any, /, axis: int | None = None, keepdims: bool = False) -> Any:
    """Returns the position of the first largest element, or of the first NaN; see `argmin`."""
    return _position_of_extreme("argmax", value, axis, keepdims)


def median(
    value: Any, /, axis: Axes | None = -1, keepdims: bool = False, return_index: bool = False
) -> Any:
    """Returns the middle element in sorted order; of two middle elements, the lower.

    With `return_index` the result is a pair, whose second part is that element's position along
    the reduced axes, counted as if they were one.
    """
    tensor = as_dense("median", value)
    shape, every = tensor.shape, range(tensor.ndim)
    reduced = sorted(every if axis is None else set(normalize_axes("median", axis, len(shape))))
    kept = [k for k in every if k not in reduced]
    length = math.prod(shape[k] for k in reduced)
    if length == 0:
        raise RuntimeError("tracejit.median(): the axis is empty, so no element can be chosen.")
    lines = math.prod(shape[k] for k in kept)
    rows = reshape(transpose(tensor, (*kept, *reduced)), (lines, length))
    index = argsort(rows)[:, (length - 1) // 2]
    result = rows[tj.arange(type(index), lines), index]
    if tj.is_tensor_v(value):
        outline = [shape[k] if k in kept else 1 for k in every if keepdims or k in kept]
        result, index = reshape(result, outline), reshape(index, outline)
    else:
        result, index = result.array, index.array
    return (result, index) if return_index else result


def sum_nested(arg: Any, /) -> Any:
    """Returns `sum(arg, axis=None)`."""
    return sum(arg, axis=None)


def prod_nested(arg: Any, /) -> Any:
    """Returns `prod(arg, axis=None)`."""
    return prod(arg, axis=None)


def min_nested(arg: Any, /) -> Any:
    """Returns `min(arg, axis=None)`."""
    return min(arg, axis=None)


def max_nested(arg: Any, /) -> Any:
    """Returns `max(arg, axis=None)`."""
    return max(arg, axis=None)


def all_nested(arg: Any, /) -> Any:
    """Returns `all(arg, axis=None)`."""
    return all(arg, axis=None)


def any_nested(arg: Any, /) -> Any:
    """Returns `any(arg, axis=None)`."""
    return any(arg, axis=None)


def none_nested(arg: Any, /) -> Any:
    """Returns `none(arg, axis=None)`."""
    return none(arg, axis=None)
