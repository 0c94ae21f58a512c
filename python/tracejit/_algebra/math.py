"""Elementwise formulas. Functions take arrays of any type, and Python numbers."""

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
    is_tensor_v,
    itemsize_v,
    uint64_array_t,
)
from .._core import (
    clip,
    fma,
    hypot,
    lerp,
    mulsign,
    power,
    safe_acos,
    safe_asin,
    safe_sqrt,
    select,
    sign,
    sincos,
    sincosh,
    square,
)
from .constants import inf, pi
from .elementwise import abs, atan2, lzcnt, rcp

__all__ = [
    "arg", "clamp", "clip", "conj", "deg2rad", "fma", "hypot", "imag", "inverse", "isfinite",
    "isinf", "isnan", "lerp", "log2i", "mul_wide", "mulsign", "power", "rad2deg", "real",
    "safe_acos", "safe_asin", "safe_sqrt", "select", "sign", "sincos", "sincosh", "sqr", "square",
    "step",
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


def step(arg0: Any, arg1: Any, /) -> Any:
    """Returns 0 where `arg0 < arg1`, and 1 elsewhere: integers, except in a cooperative vector."""
    for arg in (arg0, arg1):
        if adapt := getattr(arg, "_cooperative_operand", None):
            return type(arg)(_core.step(adapt(arg0), adapt(arg1)))
    return _core.step(arg0, arg1)


def deg2rad(arg: Any, /) -> Any:
    """Converts degrees to radians."""
    return arg * (pi / 180)


def rad2deg(arg: Any, /) -> Any:
    """Converts radians to degrees."""
    return arg * (180 / pi)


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
    if is_quaternion_v(arg):
        return arg.xyz
    return type(arg)(0) if is_array_v(arg) and not is_complex_v(arg) else arg.imag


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


def _renamed(old: str, new: str, note: str = "") -> None:
    warnings.warn(
        f"tracejit.{old}() is an old name: use {new}().{note}", DeprecationWarning, stacklevel=3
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
    """An old name of `rcp`. A tensor is inverted element by element: see `linalg.inv`."""
    note = " Of a tensor it is elementwise. For a matrix inverse, use tracejit.linalg.inv()."
    _renamed("inverse", "rcp", note if is_tensor_v(arg) else "")
    return rcp(arg)
