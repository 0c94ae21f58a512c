"""Vectors, matrices, rotations and directions."""

from typing import Any

from .. import _core
from .._arrays.traits import is_matrix_v, is_tensor_v
from .._core import (
    cross,
    det,
    diag,
    euler_to_quat,
    frob,
    matrix_to_quat,
    normalize,
    polar_decomp,
    quat_apply,
    quat_to_euler,
    quat_to_matrix,
    rotate,
    sh_eval,
    slerp,
    sphdir,
    trace,
    transform_compose,
    transform_decompose,
    unit_angle,
)

__all__ = [
    "cross", "det", "diag", "euler_to_quat", "frob", "matmul", "matrix_to_quat", "normalize",
    "polar_decomp", "quat_apply", "quat_to_euler", "quat_to_matrix", "rotate", "sh_eval", "slerp",
    "sphdir", "trace", "transform_compose", "transform_decompose", "unit_angle",
]  # fmt: skip


def matmul(A: Any, B: Any, At: bool = False, Bt: bool = False) -> Any:
    """Returns `A @ B`, for matrices, vectors or tensors. `At` and `Bt` transpose them first."""
    if is_tensor_v(A) or is_tensor_v(B):
        return _core._tensor_matmul(A, B, At, Bt)
    return (A.T if At and is_matrix_v(A) else A) @ (B.T if Bt and is_matrix_v(B) else B)
