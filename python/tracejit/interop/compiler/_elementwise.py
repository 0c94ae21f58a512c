"""PyTorch's elementwise operations as formulas, by name. Parameters are named as in its schemas."""

import operator
from collections.abc import Callable
from typing import Any

import tracejit as dr

Formulas = dict[str, Callable[..., Any]]


def _same(names: str, module: Any = dr) -> Formulas:
    return {name: getattr(module, name) for name in names.split()}


def _clamp(x: Any, low: Any = None, high: Any = None) -> Any:
    x = x if low is None else dr.maximum(x, low)
    return x if high is None else dr.minimum(x, high)


def _sign(x: Any) -> Any:
    return type(x)(x > 0) - type(x)(x < 0)


# Operands are cast to the type of the result, which is a float.
FLOATING: Formulas = {
    **_same("acos acosh asin asinh atan atan2 atanh ceil cos cosh erf erfinv exp exp2 floor"),
    **_same("expm1 lgamma log log1p log2 round rsqrt sigmoid sin sinh sqrt tan tanh trunc"),
    "div": operator.truediv,
    "log10": lambda x: dr.log(x) * 0.4342944819032518,
    "pow": dr.power,
    "reciprocal": lambda x: 1 / x,
    "sigmoid_backward": lambda grad, y: grad * (1 - y) * y,
    "tanh_backward": lambda grad, y: grad * (1 - y * y),
}

# The same, for any result but a Boolean.
NUMERIC: Formulas = {
    **_same("maximum minimum"),
    **_same("abs mul neg", operator),
    "add": lambda a, b, alpha=1: a + b if alpha == 1 else a + b * alpha,
    "clamp": _clamp,
    "clamp_max": dr.minimum,
    "clamp_min": dr.maximum,
    "relu": lambda x: dr.maximum(x, 0),
    "rsub": lambda a, b, alpha=1: b - a if alpha == 1 else b - a * alpha,
    "sgn": _sign,
    "sign": _sign,
    "sub": lambda a, b, alpha=1: a - b if alpha == 1 else a - b * alpha,
    "threshold_backward": lambda grad, x, threshold: dr.select(x <= threshold, 0, grad),
}

# The same, for any result.
GENERAL: Formulas = {
    "bitwise_and": operator.and_,
    "bitwise_not": operator.invert,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "logical_and": operator.and_,
    "logical_not": operator.invert,
    "logical_or": operator.or_,
    "logical_xor": operator.xor,
}

# Operands are cast to their common type.
COMPARISONS: Formulas = {
    **_same("eq ge gt le lt ne", operator),
    "isinf": lambda x: abs(x) == dr.inf,
    "isnan": lambda x: x != x,
}

# Powers that need no logarithm, by their exponent.
POWERS: dict[float, Callable[[Any], Any]] = {
    -2: lambda x: 1 / (x * x),
    -1: lambda x: 1 / x,
    -0.5: dr.rsqrt,
    0.5: dr.sqrt,
    1: lambda x: x,
    2: lambda x: x * x,
    3: lambda x: x * x * x,
    4: lambda x: dr.square(x * x),
}
