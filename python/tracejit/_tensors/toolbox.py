"""Functions with the names and conventions of NumPy's: shifts, searches and products."""

import operator
import string
from collections.abc import Sequence
from typing import Any

import tracejit as tj

from .. import _core
from .shapes import Axes, as_dense, is_flat, reshape

__all__ = ["broadcast_to", "einsum", "eye", "mod", "outer", "pad", "roll", "searchsorted", "where"]

_LETTERS = string.ascii_uppercase + string.ascii_lowercase


def _is_array(value: Any) -> bool:
    return isinstance(value, _core.ArrayBase)


def _is_nested(value: Any) -> bool:
    return _is_array(value) and not (is_flat(value) or tj.is_tensor_v(value))


def _require_array(name: str, value: Any) -> Any:
    if not _is_array(value):
        raise TypeError(
            f"tracejit.{name}(): expected an array or a tensor, but got {type(value).__name__}."
        )
    return value


def _as_list(value: Any) -> list[Any] | None:
    """Returns the items of a sequence or of a NumPy array, and None for a single value."""
    if not _is_array(value) and hasattr(value, "tolist"):
        value = value.tolist()
    return list(value) if isinstance(value, (list, tuple)) else None


def roll(a: Any, shift: Any, axis: Axes | None = None) -> Any:
    """Returns `a` with its elements moved on by `shift` along `axis`; those at the end come first.

    Both may be tuples, and a shift may be an integer array of one element. Without an axis the
    elements roll in row-major order. The lanes of a vector are its last axis.
    """
    return _core._roll(a, shift, axis)


def pad(array: Any, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Any:
    """Returns a tensor or a flat array with further elements before and after each axis.

    `pad_width` and `constant_values` are one value, one `(before, after)`, or one such pair for
    each axis. A constant may be an array of one element, and be differentiable. `mode` says what
    comes before `a b c d`: 'constant', 'edge' (a a a), 'wrap' (b c d), 'reflect' (d c b) or
    'symmetric' (c b a).
    """
    return _core._pad(array, pad_width, str(mode), constant_values)


def where(condition: Any, x: Any = None, y: Any = None, /) -> Any:
    """Returns `x` where `condition` is true or not zero, and `y` elsewhere, as `select` does.

    Without the two, it evaluates a tensor or a flat array, and returns a tuple with the UInt32
    positions of those elements along each axis.
    """
    if (x is None) != (y is None):
        raise ValueError("tracejit.where(): give both `x` and `y`, or neither.")
    is_mask = tj.is_mask_v(condition) or not (_is_array(condition) or hasattr(condition, "dtype"))
    mask = condition if is_mask else condition != 0
    if x is not None:
        return tj.select(mask, x, y)
    tensor = as_dense("where", mask)
    rest = tj.compress(tensor.array)
    positions = []
    for size in reversed(tensor.shape[1:]):
        positions.append(rest % size)
        rest = rest // size
    wrap = tj.tensor_t(rest) if tj.is_tensor_v(mask) else type(rest)
    return tuple(map(wrap, [rest, *reversed(positions)]))


def broadcast_to(array: Any, shape: Axes) -> Any:
    """Returns `array` repeated to `shape`, by NumPy's rules and without a copy.

    It is a tensor, except that a flat array stays one if `shape` has one axis.
    """
    if _is_nested(_require_array("broadcast_to", array)):
        array = tj.tensor_t(array)(array)
    return _core._broadcast_to(array, shape)


def searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> Any:
    """Returns the UInt32 position at which each element of `v` would keep `a` sorted.

    `a` has one axis and ascends, with NaN last; or `sorter` holds the positions that sort it. Among
    equal elements, `side` chooses the first position ('left') or the last ('right').
    """
    if side not in ("left", "right"):
        raise ValueError(f"tracejit.searchsorted(): `side` is {side!r}, not 'left' or 'right'.")
    if sorter is not None:
        tensor = as_dense("searchsorted", a)
        order = tj.uint32_array_t(tensor)(sorter)
        if order.shape != tensor.shape or tensor.ndim != 1:
            raise ValueError(
                f"tracejit.searchsorted(): `a` and `sorter` need one axis of one size, but their "
                f"shapes are {tensor.shape} and {order.shape}."
            )
        a = tensor[order] if tj.is_tensor_v(a) else tensor[order].array
    return _core._searchsorted(a, v, side == "right")


def _eye(dtype: Any, N: int, M: int | None = None, k: int = 0) -> Any:
    return _core._eye(dtype, *map(operator.index, (N, N if M is None else M, k)))


def _numpy_eye(N: int, M: int | None = None, k: int = 0, dtype: Any = None) -> Any:
    if dtype is None:
        from ..auto import ad

        dtype = ad.TensorXf
    return _eye(dtype, N, M, k)


_eye.__qualname__ = _numpy_eye.__qualname__ = "tracejit.eye"  # For Python's messages.


def eye(*args: Any, **kwargs: Any) -> Any:
    """`eye([dtype,] N, M=None, k=0)`: an `N` x `M` tensor with ones on a diagonal.

    `k` counts diagonals from the main one towards the upper right. The tensor type may also come
    last, as in NumPy; by default it is `tracejit.auto.ad.TensorXf`.
    """
    return (_eye if args and isinstance(args[0], type) else _numpy_eye)(*args, **kwargs)


def outer(a: Any, b: Any) -> Any:
    """Returns the product of each element of `a` with each of `b`, which are raveled, as a tensor.

    Of two vectors such as `Array3f` it is taken in each lane, and is a matrix if it is square.
    """
    if _is_nested(a) and _is_nested(b):
        rows = [b * entry for entry in a]
        kind = _core.describe_class(type(rows[0])) if rows else None
        if kind is None or kind[3] != "array" or len(kind[4]) != 1 or kind[4][0] < 0:
            raise TypeError(
                f"tracejit.outer(): expected two vectors of a fixed size, but got "
                f"{type(a).__name__} and {type(b).__name__}."
            )
        is_matrix = len(a) == len(b) and 2 <= len(a) <= 4 and tj.is_float_v(rows[0])
        return _core.array_class(*kind[:3], "matrix" if is_matrix else "array", (len(a), len(b)))(
            rows
        )
    tensor = tj.tensor_t(_require_array("outer", a if _is_array(a) else b))
    tensor = tj.tensor_t(tj.expr_t(tensor, a, b))
    return _core._einsum("tracejit.outer()", "i,j", [reshape(tensor(x), -1) for x in (a, b)])


def _subscript(labels: Any) -> str:
    """Returns the letters for a list of numbers."""
    items = _as_list(labels)
    if items is None or not all(k is ... or k in range(len(_LETTERS)) for k in items):
        raise ValueError(
            f"tracejit.einsum(): expected a string first, or after each operand a list of numbers "
            f"below {len(_LETTERS)}, but got {type(labels).__name__}."
        )
    return "".join("..." if k is ... else _LETTERS[int(k)] for k in items)


def einsum(subscripts: Any, /, *operands: Any, optimize: Any = True) -> Any:
    """Returns a sum of products of tensors in Einstein's notation, as `einsum("ij,jk->ik", a, b)`.

    All of NumPy's forms work: an implicit result, `...`, diagonals, axes of size 1, and lists of
    numbers after each operand. Operands are multiplied in pairs, by matrix products, in an order
    that keeps the intermediate results small. `optimize` changes nothing.
    """
    tensors: Sequence[Any] = operands
    if not isinstance(subscripts, str):
        items = (subscripts, *operands)
        tensors, lists = items[:-1:2], items[1::2]
        subscripts = ",".join(map(_subscript, lists))
        subscripts += f"->{_subscript(items[-1])}" if len(items) % 2 else ""
    if not any(map(_is_array, tensors)):
        raise TypeError("tracejit.einsum(): at least one operand must be an array or a tensor.")
    return _core._einsum("tracejit.einsum()", subscripts, tensors)


def mod(x1: Any, x2: Any, /) -> Any:
    """Returns the remainder of floored division, which has the sign of `x2`, as Python's `%` does.

    It takes floats and integers. A divisor of zero gives NaN or 0. The operator `%` of traced
    arrays is C's instead: it takes only integers, and has the sign of `x1`.
    """
    return _core._mod(x1, x2)
