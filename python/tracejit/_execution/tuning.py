"""Hints that Dr.Jit programs give. They never change a result, and tracejit needs none of them."""

import operator
from typing import Any, TypeVar

import tracejit as tj

__all__ = ["expand_threshold", "reorder_threads", "set_expand_threshold"]

_Tree = TypeVar("_Tree")

_expand_threshold = 1 << 20


def reorder_threads(key: Any, num_bits: int, value: _Tree) -> _Tree:
    """Returns `value`, and does nothing: this is a hint for ray-tracing hardware.

    There it would group the lanes by the low `num_bits` bits, from 1 to 16, of the UInt32 `key`.
    """
    if not tj.is_jit_v(key) or tj.depth_v(key) != 1 or tj.type_v(key) != tj.VarType.UInt32:
        raise RuntimeError(
            f"tracejit.reorder_threads(): `key` must be a UInt32 array, not a {type(key).__name__}."
        )
    if not 1 <= num_bits <= 16:
        raise RuntimeError(f"tracejit.reorder_threads(): `num_bits` is {num_bits}, not 1 to 16.")
    return value


def expand_threshold() -> int:
    """Returns what `set_expand_threshold` stored."""
    return _expand_threshold


def set_expand_threshold(size: int, /) -> None:
    """Stores a hint that has no effect: each scatter picks its own method from its sizes."""
    global _expand_threshold
    if operator.index(size) < 0:
        raise ValueError(f"tracejit.set_expand_threshold(): the size is {size}, which is negative.")
    _expand_threshold = operator.index(size)
