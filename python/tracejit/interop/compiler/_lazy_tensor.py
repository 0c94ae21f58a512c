"""Tensors as functions from an index to an element, so that views and broadcasts fuse."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

import tracejit as dr
from tracejit.llvm import ad as types

from ._call_list import CallList, Coordinate, Index, Register, Shape, combine, dense_strides

ARRAY_TYPES = {
    torch.bool: types.Bool,
    torch.uint8: types.UInt8,
    torch.int32: types.Int32,
    torch.int64: types.Int64,
    torch.float32: types.Float32,
    torch.float64: types.Float64,
}

# A formula is stored, and not computed again, once it has been used at this many indices...
_MAX_INDICES = 4
# ... or is broadcast so far that this many more elements would be computed.
_MAX_REPEATS = 1 << 16


class UnsupportedError(Exception):
    """These shapes or arguments are left to PyTorch, which also has the message for bad ones."""


def _widen(array: Any, width: int) -> Any:
    if len(array) == width:
        return array
    return dr.gather(type(array), array, dr.zeros(types.UInt32, width))


class LazyTensor:
    """A tensor whose elements a call list computes.

    Attributes:
        costly: Whether an element takes arithmetic, and not just a load.
    """

    def __init__(
        self,
        calls: CallList,
        shape: Sequence[int],
        dtype: torch.dtype,
        element: Callable[[Index], Register],
        costly: bool = False,
    ) -> None:
        self.calls = calls
        self.shape: Shape = tuple(shape)
        self.count = math.prod(shape)
        if not 0 < self.count < 2**31:
            raise UnsupportedError
        self.dtype = dtype
        self.costly = costly
        self._element = element
        self._elements: dict[Index, Register] = {}

    def at(self, index: Sequence[Coordinate]) -> Register:
        """Returns the elements at `index`, which is in range."""
        index = tuple(index)
        if index not in self._elements:
            if self.costly and len(self._elements) >= _MAX_INDICES:
                self.costly = False
                self._element = self.stored().at
            self._elements[index] = self._element(index)
        return self._elements[index]

    def flat(self) -> Register:
        """Returns all elements in row-major order."""
        index = self.calls.split(self.calls.lanes(self.count), self.shape)
        return self.calls.call(_widen, self.at(index), self.count)

    def tensor(self) -> Register:
        """Returns the value as one of tracejit's tensors."""
        return self.calls.call(dr.tensor_t(ARRAY_TYPES[self.dtype]), self.flat(), self.shape)

    def stored(self) -> "LazyTensor":
        """Returns the same tensor, computed once for each element."""
        return from_memory(self.calls, self.flat(), self.shape, self.dtype)

    def view(
        self, shape: Sequence[int], source: Callable[[Index], Sequence[Coordinate]]
    ) -> "LazyTensor":
        """Returns the tensor that has, at each index, the element at `source(index)`."""
        repeats = math.prod(shape) - self.count
        base = self.stored() if self.costly and repeats > _MAX_REPEATS else self
        return LazyTensor(
            self.calls, shape, self.dtype, lambda at: base.at(source(at)), base.costly
        )

    def expand(self, shape: Sequence[int]) -> "LazyTensor":
        """Returns the tensor broadcast to `shape`."""
        if tuple(shape) == self.shape:
            return self
        added = len(shape) - len(self.shape)
        return self.view(
            shape,
            lambda at: [at[added + i] if n > 1 else Coordinate() for i, n in enumerate(self.shape)],
        )

    def to(self, dtype: torch.dtype) -> "LazyTensor":
        """Returns the tensor with its elements cast."""
        return self if dtype == self.dtype else apply(ARRAY_TYPES[dtype], [self], dtype)


def span_of(shape: Sequence[int], strides: Sequence[int]) -> int:
    """Returns the number of elements from the first of a strided tensor to the last."""
    return 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))


def from_memory(
    calls: CallList,
    array: Register,
    shape: Sequence[int],
    dtype: torch.dtype,
    strides: Sequence[int] | None = None,
) -> LazyTensor:
    """Returns the tensor whose elements are in the flat `array`."""
    steps = dense_strides(shape) if strides is None else strides
    span = span_of(shape, steps)
    if not 0 < span < 2**31:
        raise UnsupportedError

    def element(index: Index) -> Register:
        position = combine(index, steps)
        if position == calls.lanes(span):
            return array
        return calls.call(dr.gather, ARRAY_TYPES[dtype], array, calls.compute(position))

    return LazyTensor(calls, shape, dtype, element)


def constant(
    calls: CallList, number: Any, dtype: torch.dtype, shape: Sequence[int] = ()
) -> LazyTensor:
    """Returns a tensor that is `number` everywhere."""
    try:
        number = torch.tensor(number, dtype=dtype, device="cpu").item()
    except (RuntimeError, OverflowError) as error:
        raise UnsupportedError from error
    return LazyTensor(calls, shape, dtype, lambda _: calls.call(ARRAY_TYPES[dtype], number))


def apply(formula: Callable[..., Any], operands: Sequence[Any], dtype: torch.dtype) -> LazyTensor:
    """Returns `formula` of each element. Operands are broadcast, unless they are None."""
    tensors = [operand for operand in operands if operand is not None]
    calls = tensors[0].calls
    shape = tuple(torch.broadcast_shapes(*[tensor.shape for tensor in tensors]))
    operands = [operand and operand.expand(shape) for operand in operands]

    def element(index: Index) -> Register:
        return calls.call(formula, *[operand and operand.at(index) for operand in operands])

    return LazyTensor(calls, shape, dtype, element, costly=True)
