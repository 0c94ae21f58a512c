"""Functions that create arrays, and that measure them."""

from collections.abc import Sequence
from typing import Any

from .. import _core
from .._core import (
    arange,
    copy,
    empty,
    full,
    linspace,
    ones,
    opaque,
    reinterpret_array,
    width,
    zeros,
)
from .._enums import JitFlag
from .traits import array_t, is_array_v, is_jit_v, is_matrix_v, leaf_t, mask_t, uint32_array_t

__all__ = [
    "arange", "copy", "empty", "empty_like", "full", "identity", "linspace", "ones", "ones_like",
    "opaque", "opaque_width", "reinterpret_array", "shape", "width", "zeros", "zeros_like",
]  # fmt: skip

_MAX_RANK = 32


def _shape(arg: Any, depth: int) -> tuple[int, ...]:
    if hasattr(arg, "shape") and not isinstance(arg, type):
        return tuple(arg.shape)
    if not isinstance(arg, Sequence) or isinstance(arg, str):
        return ()
    if depth == _MAX_RANK:
        raise RecursionError(
            f"tracejit.shape(): the input is nested more than {_MAX_RANK} levels deep, or contains "
            "itself."
        )
    shapes = {_shape(item, depth + 1) for item in arg} - {()}
    sizes = [set(axis) - {1} or {1} for axis in zip(*shapes, strict=False)]
    if len(set(map(len, shapes))) > 1 or any(len(size) > 1 for size in sizes):
        raise RuntimeError(
            f"tracejit.shape(): the input is ragged: its items have the shapes {sorted(shapes)}."
        )
    return (len(arg), *(size.pop() for size in sizes))


def shape(arg: object) -> tuple[int, ...]:
    """Returns the size of each axis of an array or a nested sequence. Sizes of 1 broadcast."""
    return _shape(arg, 0)


def opaque_width(arg: Any, /) -> Any:
    """Returns the width of a traced array as a UInt32 that stays out of the code of kernels."""
    if not is_jit_v(arg):
        raise RuntimeError(f"tracejit.opaque_width(): needs a traced array, not {arg!r}.")
    if _follows_width(arg):
        return _core.free_width(arg)
    return opaque(uint32_array_t(leaf_t(arg)), width(arg))


def _follows_width(arg: Any) -> bool:
    """Returns whether `arg` is flat, and reading its width would tie a recording to it."""
    return _core.flag(JitFlag.FreezingScope) and is_jit_v(arg) and type(arg) is leaf_t(arg)


def _filled_like(arg: Any, value: int) -> Any:
    if _follows_width(arg):
        return _core.select(mask_t(arg)(True), full(type(arg), value), _core.detach(arg))
    return full(type(arg), value, arg.shape if is_array_v(arg) else width(arg))


def zeros_like(arg: Any, /) -> Any:
    """Returns zeros with the type and shape of `arg`."""
    return _filled_like(arg, 0)


def ones_like(arg: Any, /) -> Any:
    """Returns ones with the type and shape of `arg`."""
    return _filled_like(arg, 1)


def empty_like(arg: Any, /) -> Any:
    """Returns an array with the type and shape of `arg`; do not rely on its contents."""
    return _filled_like(arg, 0)


def identity(dtype: Any, size: int = 1) -> Any:
    """Returns the unit of multiplication in `dtype`, with `size` lanes."""
    if not is_matrix_v(dtype):
        return ones(dtype, size)
    return dtype(zeros(array_t(dtype), size) + dtype(1).array)
