"""Low-level calls that programs written for Dr.Jit make."""

import itertools
import operator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import tracejit as tj

from . import _core
from ._core import any_symbolic
from ._enums import JitBackend, ReduceOp

__all__ = [
    "any_symbolic", "block_mkperm", "can_scatter_reduce", "llvm_version", "new_scope",
    "reduce_identity", "scoped_rtld_deepbind",
]  # fmt: skip

_scopes = itertools.count(1)


def new_scope(backend: JitBackend) -> int:
    """Returns a new number, and does nothing else.

    Operations are ordered by their dependencies alone, so arrays cross threads without this call.
    """
    if not isinstance(backend, JitBackend):
        raise TypeError(f"tracejit.detail.new_scope(): expected a JitBackend, not {backend!r}.")
    return next(_scopes)


def _check_reduction(call: str, dtype: Any, op: ReduceOp) -> None:
    if not (isinstance(dtype, type) and tj.is_array_v(dtype) and isinstance(op, ReduceOp)):
        raise TypeError(
            f"tracejit.detail.{call}(): expected an array type and a ReduceOp, not {dtype!r} and "
            f"{op!r}."
        )


def reduce_identity(dtype: Any, op: ReduceOp, size: int = 1, /) -> Any:
    """Returns `size` lanes of the value that leaves any other unchanged when `op` combines them."""
    _check_reduction("reduce_identity", dtype, op)
    if tj.is_mask_v(dtype) and op is not ReduceOp.Identity:
        return tj.full(dtype, op in (ReduceOp.Mul, ReduceOp.Min, ReduceOp.And), size)
    no_lanes = tj.replace_type_t(tj.scalar.ArrayXf, tj.type_v(dtype))()
    identity = tj.full(
        tj.array_t(dtype) if tj.is_special_v(dtype) else dtype, tj.reduce(op, no_lanes), size
    )
    return dtype(identity)


def can_scatter_reduce(dtype: Any, op: ReduceOp, /) -> bool:
    """Returns whether `scatter_reduce` can combine the elements of `dtype` by `op`."""
    _check_reduction("can_scatter_reduce", dtype, op)
    if op in (ReduceOp.And, ReduceOp.Or):
        return not tj.is_float_v(dtype)
    return op is ReduceOp.Identity or not tj.is_mask_v(dtype)


def block_mkperm(values: Any, block_size: int, bucket_count: int) -> Any:
    """Returns the positions that sort each run of `block_size` lanes of `values`, stably.

    `values` is a UInt32 array of numbers below `bucket_count`. The last run may be shorter.
    """
    call = "tracejit.detail.block_mkperm()"
    cls = type(values)
    if not tj.is_jit_v(cls) or cls is not tj.leaf_t(cls) or tj.type_v(cls) != tj.VarType.UInt32:
        raise TypeError(f"{call}: `values` must be a flat UInt32 array, not a {cls.__name__}.")
    if min(operator.index(block_size), operator.index(bucket_count)) < 1:
        raise ValueError(
            f"{call}: `block_size` is {block_size} and `bucket_count` is {bucket_count}. Both "
            "must be at least 1."
        )
    if block_size >= len(values):
        return tj.argsort(values)
    wide = tj.uint64_array_t(cls)
    block = tj.arange(cls, len(values)) // block_size
    return tj.argsort(wide(block) << 32 | wide(values))


def llvm_version() -> tuple[int, ...]:
    """Returns the major, minor and patch numbers of the LLVM that compiles kernels."""
    return tuple(map(int, _core.describe_backend(False).rpartition("LLVM ")[2].split(".")))


def scoped_rtld_deepbind() -> AbstractContextManager[None]:
    """Returns a context for importing extensions, which does nothing.

    tracejit exports none of its libraries' symbols, so no extension needs shielding from them.
    """
    return nullcontext()
