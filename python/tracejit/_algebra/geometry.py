"""Vectors, matrices, rotations and directions."""

import math
from typing import Any

from .. import _core
from .._arrays.traits import (
    expr_t,
    is_array_v,
    is_jit_v,
    is_matrix_v,
    is_quaternion_v,
    is_tensor_v,
    matrix_t,
    replace_shape_t,
    size_v,
    value_t,
)
from .._core import det
from .._tensors.statistics import dot, norm, squared_norm
from .constants import epsilon, pi
from .math import (
    abs,
    acos,
    asin,
    atan2,
    clip,
    copysign,
    fma,
    lerp,
    mulsign,
    rcp,
    rsqrt,
    select,
    sin,
    sincos,
    sqrt,
)

__all__ = [
    "cross", "det", "diag", "euler_to_quat", "frob", "matmul", "matrix_to_quat", "normalize",
    "polar_decomp", "quat_apply", "quat_to_euler", "quat_to_matrix", "rotate", "sh_eval", "slerp",
    "sphdir", "trace", "transform_compose", "transform_decompose", "unit_angle",
]  # fmt: skip

_MAX_HARMONIC_ORDER = 10


def _require(call: str, value: Any, holds: bool, wanted: str) -> None:
    if not holds:
        name = (value if isinstance(value, type) else type(value)).__name__
        raise TypeError(f"tracejit.{call}(): needs {wanted}, not {name}.")


def _require_vector(call: str, value: Any) -> None:
    _require(call, value, is_array_v(value) and size_v(value) == 3, "a 3D vector")


def _require_quaternion(call: str, value: Any) -> None:
    _require(call, value, is_quaternion_v(value), "a quaternion")


def _require_matrix(call: str, value: Any, *sizes: int) -> None:
    wanted = f"a matrix of {' or '.join(map(str, sizes))} rows" if sizes else "a matrix"
    _require(call, value, is_matrix_v(value) and (not sizes or size_v(value) in sizes), wanted)


def _like(value: Any, kind: str, *dims: int) -> Any:
    """Returns the type with the backend and elements of `value`, and another structure."""
    if not is_array_v(value):
        return _core.array_class("scalar", False, "Float32", kind, dims)
    return replace_shape_t(value, (*dims, -1) if is_jit_v(value) else dims, kind)


def cross(arg0: Any, arg1: Any, /) -> Any:
    """Returns the cross product of two 3D vectors."""
    _require_vector("cross", arg0)
    _require_vector("cross", arg1)
    return fma(arg0.yzx, arg1.zxy, -(arg0.zxy * arg1.yzx))


def normalize(arg: Any, /) -> Any:
    """Returns `arg` scaled to length 1."""
    return arg * rsqrt(squared_norm(arg))


def unit_angle(a: Any, b: Any) -> Any:
    """Returns the angle between two unit vectors, accurately also near 0 and pi."""
    return 2 * atan2(norm(a - b), norm(a + b))


def sphdir(theta: Any, phi: Any) -> Any:
    """Returns the unit vector at the angle `theta` from the z axis, and `phi` around it."""
    sin_theta, cos_theta = sincos(theta)
    sin_phi, cos_phi = sincos(phi)
    x, y = sin_theta * cos_phi, sin_theta * sin_phi
    return _like(x, "array", 3)(x, y, cos_theta)


def matmul(A: Any, B: Any, At: bool = False, Bt: bool = False) -> Any:
    """Returns `A @ B`, for matrices, vectors or tensors. `At` and `Bt` transpose them first."""
    if is_tensor_v(A) or is_tensor_v(B):
        return _core._tensor_matmul(A, B, At, Bt)
    return (A.T if At and is_matrix_v(A) else A) @ (B.T if Bt and is_matrix_v(B) else B)


def diag(arg: Any, /) -> Any:
    """Returns the diagonal of a matrix, or the matrix that has a vector as its diagonal."""
    if is_matrix_v(arg):
        return value_t(arg)([row[i] for i, row in enumerate(arg)])
    matrix = matrix_t(arg)
    _require("diag", arg, matrix is not None, "a matrix, or a float vector of a fixed size")
    return matrix(
        [[entry if i == j else 0 for j in range(len(arg))] for i, entry in enumerate(arg)]
    )


def trace(arg: Any, /) -> Any:
    """Returns the sum of the diagonal of a matrix."""
    _require_matrix("trace", arg)
    first, *rest = diag(arg)
    return sum(rest, first)


def frob(a: Any, /) -> Any:
    """Returns the sum of the squares of a matrix's entries: its Frobenius norm, squared."""
    _require_matrix("frob", a)
    first, *rest = (entry * entry for row in a for entry in row)
    return sum(rest, first)


def polar_decomp(arg: Any, it: int = 10) -> tuple[Any, Any]:
    """Returns an orthogonal matrix Q and a symmetric one P with `Q @ P == arg`.

    It takes `it` steps of Higham's scaled Newton iteration.
    """
    _require_matrix("polar_decomp", arg)
    q = type(arg)(arg)
    for _ in range(it):
        dual = rcp(q).T
        balance = sqrt(sqrt(frob(dual) / frob(q)))
        q = q * (0.5 * balance) + dual * (0.5 * rcp(balance))
    return q, q.T @ arg


def transform_decompose(a: Any, it: int = 10) -> tuple[Any, Any, Any]:
    """Splits an affine 4x4 matrix into a symmetric 3x3 scale, a quaternion and a translation.

    The scale comes first, and takes over a reflection. `it` is as in `polar_decomp`.
    """
    _require_matrix("transform_decompose", a, 4)
    rotation, scale = polar_decomp(_like(a, "matrix", 3, 3)(a), it)
    orientation = det(rotation)
    translation = _like(a, "array", 3)(a[0, 3], a[1, 3], a[2, 3])
    return mulsign(scale, orientation), matrix_to_quat(mulsign(rotation, orientation)), translation


def transform_compose(s: Any, q: Any, t: Any, /) -> Any:
    """Returns the 4x4 matrix that scales by `s`, rotates by `q` and then translates by `t`."""
    _require_matrix("transform_compose", s, 3)
    _require_vector("transform_compose", t)
    matrix = _like(expr_t(s[0, 0], q[0], t[0], _like(s, "array", 3)), "matrix", 4, 4)
    result = matrix(quat_to_matrix(_like(matrix, "matrix", 3, 3), q) @ s)
    result[:3, 3] = list(t)
    return result


def rotate(dtype: Any, axis: Any, angle: Any) -> Any:
    """Returns the quaternion of type `dtype` that turns by `angle` about the unit vector `axis`."""
    _require_quaternion("rotate", dtype)
    _require_vector("rotate", axis)
    sine, cosine = sincos(angle * 0.5)
    return dtype(*(axis * sine), cosine)


def quat_apply(arg0: Any, arg1: Any, /) -> Any:
    """Returns the 3D vector `arg1` rotated by the unit quaternion `arg0`."""
    _require_quaternion("quat_apply", arg0)
    _require_vector("quat_apply", arg1)
    u, w = arg0.xyz, arg0.w
    return arg1 * (w * w - dot(u, u)) + u * (2 * dot(u, arg1)) + cross(u, arg1) * (2 * w)


def quat_to_matrix(dtype: Any, q: Any) -> Any:
    """Returns the rotation of a unit quaternion as a 3x3 or 4x4 matrix of type `dtype`."""
    _require_matrix("quat_to_matrix", dtype, 3, 4)
    _require_quaternion("quat_to_matrix", q)
    x, y, z, w = q
    x2, y2, z2 = x + x, y + y, z + z
    rows = [
        [1 - (y2 * y + z2 * z), x2 * y - z2 * w, x2 * z + y2 * w],
        [x2 * y + z2 * w, 1 - (x2 * x + z2 * z), y2 * z - x2 * w],
        [x2 * z - y2 * w, y2 * z + x2 * w, 1 - (x2 * x + y2 * y)],
    ]
    return dtype(_like(dtype, "matrix", 3, 3)(rows))


def matrix_to_quat(arg: Any, /) -> Any:
    """Returns the unit quaternion of a 3x3 rotation matrix, or of the rotation in a 4x4 one."""
    _require_matrix("matrix_to_quat", arg, 3, 4)
    quaternion = _like(arg, "quaternion", 4)
    (a, b, c), (d, e, f), (g, h, i) = _like(arg, "matrix", 3, 3)(arg)
    # The quaternion times each of its own components. The tests find one of at least 1/2.
    by_x = quaternion(1 + a - e - i, b + d, c + g, h - f)
    by_y = quaternion(b + d, 1 - a + e - i, f + h, c - g)
    by_z = quaternion(c + g, f + h, 1 - a - e + i, d - b)
    by_w = quaternion(h - f, c - g, d - b, 1 + a + e + i)
    return normalize(select(i < 0, select(a > e, by_x, by_y), select(a < -e, by_z, by_w)))


def euler_to_quat(arg: Any, /) -> Any:
    """Returns the quaternion that turns about the fixed x, y and z axes, in that order."""
    _require_vector("euler_to_quat", arg)
    (sx, sy, sz), (cx, cy, cz) = sincos(arg * 0.5)
    return _like(arg, "quaternion", 4)(
        sx * cy * cz - cx * sy * sz,
        cx * sy * cz + sx * cy * sz,
        cx * cy * sz - sx * sy * cz,
        cx * cy * cz + sx * sy * sz,
    )


def quat_to_euler(arg: Any, /) -> Any:
    """The inverse of `euler_to_quat`. At a right angle about y, the angle about z is zero."""
    _require_quaternion("quat_to_euler", arg)
    x, y, z, w = arg
    sine = 2 * (w * y - z * x)
    locked = abs(sine) > 1 - 4 * epsilon(arg)
    about_x = atan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y))
    about_z = atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
    return _like(arg, "array", 3)(
        select(locked, 2 * atan2(x, w), about_x),
        select(locked, copysign(pi / 2, sine), asin(clip(sine, -1, 1))),
        select(locked, 0, about_z),
    )


def slerp(a: Any, b: Any, t: Any) -> Any:
    """Interpolates from the unit quaternion `a` to `b` at constant speed, the short way round."""
    _require_quaternion("slerp", a)
    _require_quaternion("slerp", b)
    cosine = dot(a, b)
    b, cosine = mulsign(b, cosine), abs(cosine)
    # For tiny angles the weights are 0 / 0, and a straight line is as good.
    close = cosine > 1 - math.sqrt(epsilon(a))
    angle = acos(select(close, 0.0, cosine))
    arc = (a * sin((1 - t) * angle) + b * sin(t * angle)) / sin(angle)
    return select(close, normalize(lerp(a, b, t)), arc)


def sh_eval(d: Any, order: int) -> list[Any]:
    """Returns the real spherical harmonics up to `order` (at most 10) at the unit vector `d`.

    That of degree l and order m is at index `l * (l + 1) + m`, with the Condon-Shortley phase.
    """
    _require_vector("sh_eval", d)
    if not 0 <= order <= _MAX_HARMONIC_ORDER:
        raise RuntimeError(
            f"tracejit.sh_eval(): the order must be from 0 to {_MAX_HARMONIC_ORDER}, not {order}."
        )
    x, y, z = d
    result: list[Any] = [None] * (order + 1) ** 2
    # Each is a polynomial in z, times the real or the imaginary part of (x + iy)^m.
    real, imaginary = x, y
    diagonal = 1 / math.sqrt(4 * pi)
    for m in range(order + 1):
        if m >= 1:
            diagonal *= -math.sqrt((2 * m + 1) / (2 * m) * (2 if m == 1 else 1))
        if m >= 2:
            real, imaginary = fma(x, real, -(y * imaginary)), fma(x, imaginary, y * real)
        previous, polynomial, factor = 0.0, type(z)(diagonal), 1.0
        for degree in range(m, order + 1):
            if degree > m:
                last, factor = factor, math.sqrt((4 * degree**2 - 1) / (degree**2 - m**2))
                previous, polynomial = (
                    polynomial,
                    fma(z * factor, polynomial, previous * (-factor / last)),
                )
            centre = degree * (degree + 1)
            result[centre + m] = polynomial * real if m else polynomial
            if m:
                result[centre - m] = polynomial * imaginary
    return result
