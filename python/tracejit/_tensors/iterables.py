"""Reductions and scans of Python numbers and iterables, which the extension hands over."""

import functools
import itertools
import math
import numbers
import operator
from collections.abc import Callable, Iterable
from typing import Any

import tracejit as tj

# For each reduction: how two items combine, and what no items give.
_FOLDS: dict[str, tuple[Callable[[Any, Any], Any], Any]] = {
    "sum": (operator.add, 0),
    "prod": (operator.mul, 1),
    "min": (lambda a, b: tj.minimum(a, b), math.inf),
    "max": (lambda a, b: tj.maximum(a, b), -math.inf),
    "all": (operator.and_, True),
    "any": (operator.or_, False),
}

# A longer sum is made in blocks of so many items.
_BLOCK = 256


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Number) or getattr(value, "shape", None) == ()


def _items(name: str, value: Any) -> list[Any]:
    if isinstance(value, str) or not isinstance(value, Iterable):
        raise TypeError(
            f"tracejit.{name}(): expected an array, a number or an iterable of those, "
            f"but got {type(value).__name__}."
        )
    return list(value)


def leaves(name: str, value: Any) -> list[Any]:
    """Returns the arrays and numbers in nested iterables."""
    if isinstance(value, tj.ArrayBase) or _is_number(value):
        return [value]
    return [leaf for item in _items(name, value) for leaf in leaves(name, item)]


def _fold(name: str, items: list[Any], everything: bool) -> Any:
    if everything:
        items = [getattr(tj, name)(x, axis=None) if tj.is_array_v(x) else x for x in items]
    combine, result = _FOLDS[name]
    # The items count as the components of a vector, whose extremes skip NaN.
    combine = {"min": tj.fmin, "max": tj.fmax}.get(name, combine)
    while name == "sum" and len(items) > _BLOCK:
        starts = range(0, len(items), _BLOCK)
        items = [functools.reduce(combine, items[i : i + _BLOCK]) for i in starts]
    return functools.reduce(combine, items) if items else result


def _are_halves(items: list[Any]) -> bool:
    """Returns whether their sum is a Float16 array, and so has to be made in a wider type."""
    others = [item for item in items if not isinstance(item, int | float)]
    return bool(others) and all(tj.is_array_v(item) and tj.is_half_v(item) for item in others)


def _widened(items: list[Any]) -> list[Any]:
    return [tj.float32_array_t(x)(x) if tj.is_array_v(x) else x for x in items]


def _narrowed(value: Any) -> Any:
    return tj.float16_array_t(value)(value) if tj.is_array_v(value) else value


def _as_count(item: Any) -> Any:
    return tj.uint32_array_t(type(item))(item) if tj.is_array_v(item) else item * 1


def _norm(items: list[Any], everything: bool) -> Any:
    """As for an array, no square overflows, and the derivative at zero is zero."""
    if all(isinstance(item, numbers.Real) for item in items):
        return math.hypot(*items)
    if not all(tj.is_float_v(item) and not tj.is_special_v(item) for item in items):
        return tj.sqrt(reduce("squared_norm", items, None if everything else 0, keepdims=False))
    largest = _fold("max", [abs(tj.detach(item)) for item in items], everything)
    # Tangents are divided by the scale too.
    scale = tj.select(largest < math.inf, tj.maximum(largest, 4 * tj.smallest(largest)), 1.0)
    total = _fold("sum", [tj.square(item / scale) for item in items], everything)
    return tj.select(total == 0, 0.0, tj.sqrt(total)) * scale


def reduce(name: str, value: Any, axis: Any, keepdims: bool) -> Any:
    """Does the reduction `name` over the items of `value`; with `axis=None`, over all in them."""
    if _is_number(value):
        value, axis, keepdims = [value], 0, False
    if keepdims or axis not in (..., None, 0, (0,)):
        raise RuntimeError(
            f"tracejit.{name}(): a {type(value).__name__} can be reduced with axis=0 or axis=None "
            "only, and without keepdims. Convert it to a tensor first."
        )
    everything = axis is None
    items = leaves(name, value) if everything else _items(name, value)
    if name in ("sum", "mean", "squared_norm", "norm") and _are_halves(items):
        return _narrowed(reduce(name, _widened(items), axis, keepdims))
    if name == "none":
        found = _fold("any", items, everything)
        return not found if _is_number(found) and not tj.is_array_v(found) else ~found
    if name == "count":
        return _fold("sum", [_as_count(item) for item in items], everything)
    if name == "mean":
        sizes = (math.prod(getattr(item, "shape", ())) if everything else 1 for item in items)
        return _fold("sum", items, everything) / sum(sizes)
    if name == "squared_norm":
        return _fold("sum", [item * item for item in items], everything)
    if name == "norm":
        return _norm(items, everything)
    return _fold(name, items, everything)


def dot(a: Any, b: Any) -> Any:
    """Returns the sum of the products of corresponding items."""
    if _is_number(a) or _is_number(b):
        raise RuntimeError("tracejit.dot(): a number has no entries. Multiply with `*` instead.")
    left, right = _items("dot", a), _items("dot", b)
    if len(left) != len(right):
        raise RuntimeError(
            f"tracejit.dot(): the operands have {len(left)} and {len(right)} entries. "
            "Their lengths must be equal."
        )
    if _are_halves(left + right):
        return _narrowed(dot(_widened(left), _widened(right)))
    return _fold("sum", list(map(operator.mul, left, right)), everything=False)


def scan(name: str, value: Any, axes: tuple[int, ...], exclusive: bool, reverse: bool) -> Any:
    """Returns the running reduction `name` of the items of `value`."""
    if axes != (0,):
        raise RuntimeError(
            f"tracejit.prefix_reduce(): a {type(value).__name__} can be scanned along axis 0 only. "
            "Convert it to a tensor first."
        )
    step = -1 if reverse else 1
    combine, identity = _FOLDS[name]
    items = _items("prefix_reduce", value)[::step]
    if name == "sum" and _are_halves(items):
        totals = list(map(_narrowed, itertools.accumulate(_widened(items))))
    else:
        totals = list(itertools.accumulate(items, combine))
    if exclusive and totals:
        first = totals[0]
        if tj.is_array_v(first):
            nothing = getattr(tj, name)(type(tj.ravel(first))(), axis=None)
            identity = type(first)(nothing)
        elif name in ("all", "any") and not isinstance(first, bool):
            identity = -identity  # All bits or none.
        totals = [identity, *totals[:-1]]
    return tuple(totals[::step]) if isinstance(value, tuple) else totals[::step]
