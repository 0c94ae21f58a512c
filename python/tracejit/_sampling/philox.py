"""The class `Philox4x32` of the type modules."""

import operator
from collections.abc import Callable
from typing import Any, ClassVar

from .. import _core
from .._arrays.stateful import TreeNode, field, specialize

_MAX_ROUNDS = 64


def _draw(element: str, vector: str, normal: bool = False) -> Callable[..., Any]:
    def method(self: "Philox4x32", mask: Any = True) -> Any:
        step = self._types.UInt32(self._types.Bool(mask))
        variates = _core.philox_variates(self, element, normal)
        last = self.counter[3] + step
        self.counter[3] = last % 2**32 if isinstance(last, int) else last
        return getattr(self._types, vector)(*variates)

    kind = "standard normal" if normal else "uniform"
    interval = " in [0, 1)" if "Float" in element and not normal else ""
    method.__doc__ = (
        f"Draws an {vector} of {kind} variates{interval}. Lanes outside `mask` keep their counter."
    )
    return method


class Philox4x32(TreeNode):
    """A counter-based random number generator (Salmon et al., 2011), and a PyTree.

    Each draw is a function of the seed and of four 32-bit counters. The last counts the draws, and
    any change to the others gives an independent stream.

    Args:
        seed: A UInt64, or a generator to copy.
        counter_0: The first counter, for example the lane's index.
        counter_1: The second.
        counter_2: The third.
        iterations: The number of rounds. Seven are the fewest that pass the usual tests.
    """

    _children = ("_seed", "_counter")
    _required = (*_children, "_iterations")
    _types: ClassVar[Any]

    def __init__(
        self,
        seed: Any,
        counter_0: Any = 0,
        counter_1: Any = 0,
        counter_2: Any = 0,
        iterations: int = 7,
    ) -> None:
        types = self._types
        if isinstance(seed, Philox4x32):
            key, counter, iterations = seed.seed, seed.counter, seed.iterations
        else:
            seed = types.UInt64(seed)
            key = [types.UInt32(seed >> 32), types.UInt32(seed & 0xFFFFFFFF)]
            counter = [types.UInt32(word) for word in (counter_0, counter_1, counter_2, 0)]
        self._seed: Any = types.Array2u(*key)
        self._counter: Any = types.Array4u(*counter)
        self.iterations = iterations

    seed = field("_seed", "Array2u", "An Array2u with the upper and the lower half of the seed.")
    counter = field("_counter", "Array4u", "The Array4u of counters.")

    @property
    def iterations(self) -> int:
        """The number of rounds."""
        return self._iterations

    @iterations.setter
    def iterations(self, rounds: int) -> None:
        if not 0 <= operator.index(rounds) <= _MAX_ROUNDS:
            raise ValueError(
                f"Philox4x32: `iterations` must be from 0 to {_MAX_ROUNDS}, not {rounds}."
            )
        self._iterations = operator.index(rounds)

    next_uint32x4 = _draw("UInt32", "Array4u")
    next_uint64x2 = _draw("UInt64", "Array2u64")
    next_float16x4 = _draw("Float16", "Array4f16")
    next_float32x4 = _draw("Float32", "Array4f")
    next_float64x2 = _draw("Float64", "Array2f64")
    next_float16x4_normal = _draw("Float16", "Array4f16", normal=True)
    next_float32x4_normal = _draw("Float32", "Array4f", normal=True)
    next_float64x2_normal = _draw("Float64", "Array2f64", normal=True)

    def __repr__(self) -> str:
        return f"Philox4x32[seed={self.seed}, counter={self.counter}]"


def make_class(module: Any, name: str) -> type:
    """Returns the Philox4x32 class of a type module."""
    return specialize(Philox4x32, module, name, _family=module.TensorXu64)
