"""The class `PCG32` of the type modules."""

import operator
from collections.abc import Callable
from typing import Any, ClassVar, Self

import tracejit as tj

from .. import _core
from .._arrays.stateful import TreeNode, field, specialize

_DEFAULT_STATE = 0x853C49E6748FEA9B
_DEFAULT_SEQUENCE = 0xDA3E39CB94B95BDB


def _draw(element: str, normal: bool = False, backward: bool = False) -> Callable[..., Any]:
    def method(self: "PCG32", mask: Any = True) -> Any:
        return _core.pcg32_draw(self, element, normal, backward, mask)

    if normal:
        variate = f"a standard normal {element}"
    else:
        variate = f"a uniform {element}{' in [0, 1)' if 'Float' in element else ''}"
    action = f"Undoes the draw of {variate}, and returns it" if backward else f"Draws {variate}"
    method.__doc__ = f"{action}. Lanes outside `mask` keep their state."
    return method


def _draw_float(normal: bool = False, backward: bool = False) -> Callable[..., Any]:
    def method(self: "PCG32", dtype: type, mask: Any = True) -> Any:
        if not tj.is_float_v(dtype) or tj.is_jit_v(dtype) != tj.is_jit_v(self._family):
            raise TypeError(
                f"PCG32: `dtype` must be a floating-point type like those of "
                f"{self._types.__name__}, not {dtype!r}."
            )
        element = "Float64" if dtype is float else tj.type_v(dtype).name
        return _core.pcg32_draw(self, element, normal, backward, mask)

    name = f"{'prev' if backward else 'next'}_float32{'_normal' if normal else ''}"
    method.__doc__ = f"Does what `{name}` does, in the precision of `dtype`."
    return method


class PCG32(TreeNode):
    """A fast random number generator with 128 bits of state in each lane (O'Neill, 2014).

    It is a PyTree, so it can be part of the state of a loop. `a + n` is `a` after `n` more 32-bit
    draws, and `a - b` counts the draws by which `a` is ahead of `b` in one sequence.

    Args:
        size: The number of lanes, or a generator to copy.
        initstate: The first seed, to which each lane adds its index.
        initseq: The seed that picks the sequence, to which each lane adds its index too.
    """

    _children = _required = ("_state", "_inc")
    _types: ClassVar[Any]
    _family: ClassVar[Any]

    def __init__(
        self,
        size: "int | PCG32" = 1,
        initstate: Any = _DEFAULT_STATE,
        initseq: Any = _DEFAULT_SEQUENCE,
    ) -> None:
        word = self._types.UInt64
        if isinstance(size, PCG32):
            self._state, self._inc = word(size.state), word(size.inc)
            return
        if operator.index(size) < 0:
            raise TypeError(f"PCG32(): `size` must be 0 or more, not {size}.")
        if size != 1 and word is not int:
            lanes = tj.arange(word, size)
            initstate, initseq = word(initstate) + lanes, word(initseq) + lanes
        self._state, self._inc = _core.pcg32_seed(self, initstate, initseq)

    def seed(self, initstate: Any = _DEFAULT_STATE, initseq: Any = _DEFAULT_SEQUENCE) -> None:
        """Starts again, with as many lanes as the seeds have. No lane index is added to them."""
        self.state, self.inc = _core.pcg32_seed(self, initstate, initseq)

    state = field("_state", "UInt64", "The UInt64 state, which each draw changes in place.")
    inc = field("_inc", "UInt64", "The odd UInt64 increment, which stands for the sequence.")

    next_uint32 = _draw("UInt32")
    next_uint64 = _draw("UInt64")
    next_float = _draw_float()
    next_float16 = _draw("Float16")
    next_float32 = _draw("Float32")
    next_float64 = _draw("Float64")
    next_float_normal = _draw_float(normal=True)
    next_float16_normal = _draw("Float16", normal=True)
    next_float32_normal = _draw("Float32", normal=True)
    next_float64_normal = _draw("Float64", normal=True)

    prev_uint32 = _draw("UInt32", backward=True)
    prev_uint64 = _draw("UInt64", backward=True)
    prev_float = _draw_float(backward=True)
    prev_float16 = _draw("Float16", backward=True)
    prev_float32 = _draw("Float32", backward=True)
    prev_float64 = _draw("Float64", backward=True)
    prev_float_normal = _draw_float(normal=True, backward=True)
    prev_float16_normal = _draw("Float16", normal=True, backward=True)
    prev_float32_normal = _draw("Float32", normal=True, backward=True)
    prev_float64_normal = _draw("Float64", normal=True, backward=True)

    def next_uint32_bounded(self, bound: int, mask: Any = True) -> Any:
        """Draws a UInt32 in [0, bound) without bias. Lanes outside `mask` only give 0."""
        return self._bounded(32, operator.index(bound), mask)

    def next_uint64_bounded(self, bound: int, mask: Any = True) -> Any:
        """Draws a UInt64 in [0, bound) without bias. Lanes outside `mask` only give 0."""
        return self._bounded(64, operator.index(bound), mask)

    def _bounded(self, bits: int, bound: int, mask: Any) -> Any:
        if not 0 < bound < 2**bits:
            raise ValueError(f"PCG32: `bound` must be from 1 to 2**{bits} - 1, not {bound}.")
        # Without the lowest `surplus` values, each remainder is equally likely.
        surplus = 2**bits % bound

        def draw(generator: PCG32, mask: Any = True) -> Any:
            return _core.pcg32_draw(generator, f"UInt{bits}", False, False, mask)

        mask = self._types.Bool(mask)
        value = draw(self, mask)
        if surplus:
            _, value = tj.while_loop(
                (self, value),
                lambda _, value: mask & (value < surplus),
                lambda generator, _: (generator, draw(generator)),
            )
        return value % bound * mask if isinstance(mask, bool) else tj.select(mask, value % bound, 0)

    def __iadd__(self, steps: Any) -> Self:
        _core.pcg32_advance(self, steps)
        return self

    def __isub__(self, steps: Any) -> Self:
        return self.__iadd__(-self._types.Int64(steps))

    def __add__(self, steps: Any) -> Self:
        return type(self)(self).__iadd__(steps)

    def __sub__(self, other: Any) -> Any:
        if isinstance(other, PCG32):
            return _core.pcg32_distance(self, other.state)
        return type(self)(self).__isub__(other)

    def __repr__(self) -> str:
        return f"PCG32[state={self._state}, inc={self._inc}]"


def make_class(module: Any, name: str) -> type:
    """Returns the PCG32 class of a type module."""
    fields = {"state": module.UInt64, "inc": module.UInt64}
    return specialize(PCG32, module, name, _family=module.TensorXu64, DRJIT_STRUCT=fields)
