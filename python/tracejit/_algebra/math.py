"""Elementwise mathematics. Functions take arrays of any type, and Python numbers."""

import functools
import operator
import warnings
from typing import Any

from .. import _core
from .._arrays.traits import (
    expr_t,
    int64_array_t,
    is_array_v,
    is_complex_v,
    is_float_v,
    is_integral_v,
    is_quaternion_v,
    is_signed_v,
    is_special_v,
    itemsize_v,
    uint64_array_t,
)
from .._core import (
    abs,
    acos,
    acosh,
    asin,
    asinh,
    atan,
    atan2,
    atanh,
    brev,
    cbrt,
    ceil,
    copysign,
    cos,
    cosh,
    erf,
    erfinv,
    exp,
    exp2,
    floor,
    fma,
    fmax,
    fmin,
    lgamma,
    log,
    log2,
    lzcnt,
    maximum,
    minimum,
    mul_hi,
    popcnt,
    power,
    rcp,
    round,
    rsqrt,
    select,
    sin,
    sincos,
    sincosh,
    sinh,
    sqrt,
    square,
    tan,
    tanh,
    trunc,
    tzcnt,
)
from .constants import epsilon, inf, one_minus_epsilon, pi

__all__ = [
    "abs", "acos", "acosh", "arg", "asin", "asinh", "atan", "atan2", "atanh", "brev", "cbrt",
    "ceil", "clamp", "clip", "conj", "copysign", "cos", "cosh", "deg2rad", "erf", "erfinv", "exp",
    "exp2", "floor", "fma", "fmax", "fmin", "hypot", "imag", "inverse", "isfinite", "isinf",
    "isnan", "lerp", "lgamma", "log", "log2", "log2i", "lzcnt", "maximum", "minimum", "mul_hi",
    "mul_wide", "mulsign", "popcnt", "power", "rad2deg", "rcp", "real", "round", "rsqrt",
    "safe_acos", "safe_asin", "safe_sqrt", "select", "sign", "sin", "sincos", "sincosh", "sinh",
    "sqr", "sqrt", "square", "step", "tan", "tanh", "trunc", "tzcnt",
]  # fmt: skip


def _components(value: Any) -> Any:
    return value.array if is_special_v(value) else value


def isnan(arg: Any, /) -> Any:
    """Returns a mask of the elements that are NaN."""
    return arg != arg


def _over_parts(arg: Any, mask: Any, combine: Any) -> Any:
    return functools.reduce(combine, mask) if is_complex_v(arg) or is_quaternion_v(arg) else mask


def isinf(arg: Any, /) -> Any:
    """Returns a mask of the elements that are infinite, of either sign.

    A complex number or a quaternion is one element, which is infinite if any part of it is.
    """
    return _over_parts(arg, abs(_components(arg)) == inf, operator.or_)


def isfinite(arg: Any, /) -> Any:
    """Returns a mask of the elements that are neither infinite nor NaN."""
    return _over_parts(arg, abs(_components(arg)) < inf, operator.and_)


def sign(arg: Any, /) -> Any:
    """Returns 1 where `arg >= 0` and -1 elsewhere, in the type of `arg`."""
    value = _components(arg)
    return type(arg)(select(value >= 0, type(value)(1), type(value)(-1)))


def mulsign(arg0: Any, arg1: Any, /) -> Any:
    """Returns `arg0` where `arg1 >= 0`, and `-arg0` elsewhere."""
    return select(arg1 >= 0, arg0, -arg0)


def step(arg0: Any, arg1: Any, /) -> Any:
    """Returns the integer 0 where `arg0 < arg1`, and 1 elsewhere."""
    return select(arg0 < arg1, 0, 1)


def clip(value: Any, min: Any, max: Any) -> Any:
    """Returns `value` limited to the interval from `min` to `max`. A NaN stays one."""
    return minimum(maximum(value, min), max)


def lerp(a: Any, b: Any, t: Any) -> Any:
    """Returns `(1 - t) * a + t * b`, which is exactly `a` at 0 and exactly `b` at 1."""
    return fma(b, t, fma(a, -t, a))


def hypot(a: Any, b: Any) -> Any:
    """Returns `sqrt(a * a + b * b)`, also where the squares would overflow or underflow."""
    a, b = abs(a), abs(b)
    large = maximum(a, b)
    # The function is the same for any scale, so the scale needs no derivative.
    scale = _core.detach(select((large > 0) & (large < inf), large, 1.0))
    x, y = a / scale, b / scale
    length = sqrt(fma(x, x, y * y)) * scale
    return select((a == inf) | (b == inf), inf, select(large == 0, 0.0, length))


def deg2rad(arg: Any, /) -> Any:
    """Converts degrees to radians."""
    return arg * (pi / 180)


def rad2deg(arg: Any, /) -> Any:
    """Converts radians to degrees."""
    return arg * (180 / pi)


def safe_sqrt(arg: Any, /) -> Any:
    """Like `sqrt`, but gives 0 for negative input, and the derivative 0 near and below zero."""
    result = sqrt(maximum(arg, 0))
    if not _core.grad_enabled(arg):
        return result
    return _core.replace_grad(result, sqrt(maximum(arg, epsilon(arg))))


def _on_unit_interval(function: Any, value: Any) -> Any:
    result = function(clip(value, -1, 1))
    if not _core.grad_enabled(value):
        return result
    limit = one_minus_epsilon(value)
    return _core.replace_grad(result, function(clip(value, -limit, limit)))


def safe_asin(arg: Any, /) -> Any:
    """Like `asin` of the input clipped to [-1, 1], with a finite derivative at the ends."""
    return _on_unit_interval(asin, arg)


def safe_acos(arg: Any, /) -> Any:
    """Like `acos` of the input clipped to [-1, 1], with a finite derivative at the ends."""
    return _on_unit_interval(acos, arg)


def log2i(arg: Any, /) -> Any:
    """Returns the position of the highest set bit. A Python integer counts as a UInt32."""
    return (itemsize_v(arg) * 8 if is_array_v(arg) else 32) - 1 - lzcnt(arg)


def mul_wide(arg0: Any, arg1: Any, /) -> Any:
    """Returns the 64-bit product of two 32-bit integers."""
    narrow = expr_t(arg0, arg1)
    if narrow is int:
        return arg0 * arg1
    if not is_integral_v(narrow) or itemsize_v(narrow) != 4:
        raise RuntimeError(f"tracejit.mul_wide(): needs 32-bit integers, not {narrow.__name__}.")
    wide = int64_array_t(narrow) if is_signed_v(narrow) else uint64_array_t(narrow)
    return wide(narrow(arg0)) * wide(narrow(arg1))


def real(arg: Any, /) -> Any:
    """Returns the real part of a complex number or a quaternion, and anything else as it is."""
    return arg[3] if is_quaternion_v(arg) else getattr(arg, "real", arg)


def imag(arg: Any, /) -> Any:
    """Returns the imaginary part: a 3D vector for a quaternion, and zero for a real number."""
    return arg.xyz if is_quaternion_v(arg) else arg.imag


def conj(arg: Any, /) -> Any:
    """Negates the imaginary part of a complex number or a quaternion."""
    if is_quaternion_v(arg):
        return type(arg)(-arg[0], -arg[1], -arg[2], arg[3])
    if is_complex_v(arg):
        return type(arg)(arg[0], -arg[1])
    return arg.conjugate() if isinstance(arg, complex) else arg


def arg(z: Any, /) -> Any:
    """Returns the angle of a complex number, which is 0 or pi for a real one."""
    if is_complex_v(z) or isinstance(z, complex):
        return atan2(z.imag, z.real)
    return select(z >= 0, type(z)(0) if is_float_v(z) else 0.0, pi)


def _renamed(old: str, new: str) -> None:
    warnings.warn(
        f"tracejit.{old}() is an old name: use {new}().", DeprecationWarning, stacklevel=3
    )


def sqr(arg: Any, /) -> Any:
    """An old name of `square`."""
    _renamed("sqr", "square")
    return square(arg)


def clamp(value: Any, min: Any, max: Any, /) -> Any:
    """An old name of `clip`."""
    _renamed("clamp", "clip")
    return clip(value, min, max)


def inverse(arg: Any, /) -> Any:
    """An old name of `rcp`."""
    _renamed("inverse", "rcp")
    return rcp(arg)
