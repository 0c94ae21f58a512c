"""Straight-line tracejit programs, and the index arithmetic in them."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tracejit as dr
from tracejit.llvm.ad import UInt32

Shape = tuple[int, ...]


class Register(NamedTuple):
    """The result of a step."""

    number: int


class Digit(NamedTuple):
    """`source // divisor % size`, where `source` is below `extent`."""

    source: Register
    extent: int
    divisor: int
    size: int


class Coordinate(NamedTuple):
    """A position along an axis, for each lane: `offset` plus multiples of digits.

    In this form views compose, and cancel, before any arithmetic is traced.
    """

    terms: tuple[tuple[Digit, int], ...] = ()
    offset: int = 0


Index = tuple[Coordinate, ...]


def whole(source: Register, extent: int) -> Coordinate:
    """Returns the coordinate that is in `source`, a UInt32 below `extent`."""
    return Coordinate(((Digit(source, extent, 1, extent), 1),))


def dense_strides(shape: Sequence[int]) -> list[int]:
    """Returns the strides of row-major order."""
    return [math.prod(shape[i + 1 :]) for i in range(len(shape))]


def combine(index: Sequence[Coordinate], strides: Sequence[int], offset: int = 0) -> Coordinate:
    """Returns `offset` plus the dot product of `index` and `strides`."""
    factors: dict[Digit, int] = {}
    for coordinate, stride in zip(index, strides, strict=True):
        offset += coordinate.offset * stride
        for digit, factor in coordinate.terms:
            factors[digit] = factors.get(digit, 0) + factor * stride
    terms: list[tuple[Digit, int]] = []
    for digit, factor in sorted(factors.items()):
        if factor == 0:
            continue
        if terms:
            low, low_factor = terms[-1]
            adjacent = digit.source == low.source and digit.divisor == low.divisor * low.size
            if adjacent and factor == low_factor * low.size:
                terms[-1] = low._replace(size=low.size * digit.size), low_factor
                continue
        terms.append((digit, factor))
    return Coordinate(tuple(terms), offset)


class CallList:
    """Calls to tracejit that are worked out once for given shapes, and made again for each run."""

    def __init__(self, input_count: int) -> None:
        self.inputs = [Register(i) for i in range(input_count)]
        self._initial: list[Any] = [None] * input_count
        self._steps: list[tuple[int, Callable[..., Any], list[int]]] = []
        self._known: dict[Any, Register] = {}

    def _allocate(self, value: Any) -> int:
        self._initial.append(value)
        return len(self._initial) - 1

    def call(self, function: Callable[..., Any], *arguments: Any) -> Register:
        """Adds a step, unless it is there. Arguments are registers or constants."""
        key = function, repr(arguments)  # Unlike ==, this tells 0.0 from -0.0 and from 0.
        if key not in self._known:
            numbers = [
                x.number if isinstance(x, Register) else self._allocate(x) for x in arguments
            ]
            self._known[key] = Register(self._allocate(None))
            self._steps.append((self._known[key].number, function, numbers))
        return self._known[key]

    def run(self, outputs: Sequence[Register], inputs: list[Any]) -> list[Any]:
        """Traces the steps, and returns the arrays in `outputs`."""
        values = inputs + self._initial[len(inputs) :]
        for target, function, numbers in self._steps:
            values[target] = function(*[values[number] for number in numbers])
        return [values[output.number] for output in outputs]

    def lanes(self, count: int) -> Coordinate:
        """Returns the number of each of `count` lanes."""
        return Coordinate() if count == 1 else whole(self.call(dr.arange, UInt32, count), count)

    def compute(self, coordinate: Coordinate) -> Register:
        """Returns `coordinate` as a UInt32. Negative numbers wrap around."""
        total = None
        if coordinate.offset != 0 or not coordinate.terms:
            total = self.call(UInt32, coordinate.offset % 2**32)
        for (term, extent, divisor, size), factor in coordinate.terms:
            if divisor > 1:
                term = self.call(operator.floordiv, term, divisor)
            if divisor * size < extent:
                term = self.call(operator.mod, term, size)
            if factor != 1:
                term = self.call(operator.mul, term, factor % 2**32)
            total = term if total is None else self.call(operator.add, total, term)
        assert total is not None
        return total

    def split(self, position: Coordinate, shape: Sequence[int]) -> Index:
        """Returns the index of the element that is at `position` in row-major order."""
        count = math.prod(shape)
        if count in shape:
            return tuple(position if size > 1 else Coordinate() for size in shape)
        if not position.terms:
            pairs = zip(shape, dense_strides(shape), strict=True)
            return tuple(Coordinate((), position.offset // stride % size) for size, stride in pairs)
        digit = position.terms[0][0]
        if position != Coordinate(((digit, 1),)) or digit.size != count:
            digit = Digit(self.compute(position), count, 1, count)
        return tuple(
            Coordinate(((digit._replace(divisor=digit.divisor * stride, size=size), 1),))
            if size > 1
            else Coordinate()
            for size, stride in zip(shape, dense_strides(shape), strict=True)
        )
