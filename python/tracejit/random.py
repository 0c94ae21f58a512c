"""Arrays and tensors of random numbers, in the manner of `numpy.random.Generator`."""

import math
import numbers
import operator
from collections.abc import Callable, Iterator
from typing import Any, Self

import tracejit as tj

from . import _core
from ._arrays.stateful import TreeNode, type_module
from ._core import ArrayBase
from ._errors import takes_dtype_first

__all__ = ["ArrayOrFloat", "ArrayOrInt", "Generator", "Philox4x32Generator", "Shape", "rng"]

ArrayOrFloat = float | ArrayBase
ArrayOrInt = int | ArrayBase
Shape = int | tuple[int, ...]


class Generator:
    """The interface of the generators that `tracejit.rng` returns.

    `dtype` is the type of the result, and `shape` its shape, lanes included. Bounds and parameters
    may be arrays, which broadcast against the result.
    """

    def random(self, dtype: Any, shape: Shape) -> Any:
        """Draws floats that are uniform in [0, 1)."""
        raise self._abstract("random")

    @takes_dtype_first
    def uniform(
        self, dtype: Any, shape: Shape, low: ArrayOrFloat = 0.0, high: ArrayOrFloat = 1.0
    ) -> Any:
        """Draws floats that are uniform in [low, high), and differentiable by both."""
        return _entry_by_entry(_between, self.random(dtype, shape), low, high)

    def normal(
        self, dtype: Any, shape: Shape, loc: ArrayOrFloat = 0.0, scale: ArrayOrFloat = 1.0
    ) -> Any:
        """Draws normal floats with mean `loc` and deviation `scale`, differentiable by both."""
        raise self._abstract("normal")

    @takes_dtype_first
    def exponential(self, dtype: Any, shape: Shape, scale: ArrayOrFloat = 1.0) -> Any:
        """Draws exponential floats with mean `scale`, differentiable by it."""
        _check_parameters("exponential", dtype, scale=scale)
        uniform = self.random(dtype, shape)
        return _entry_by_entry(lambda u, scale: -tj.log1p(-u) * scale, uniform, scale)

    @takes_dtype_first
    def gamma(self, dtype: Any, shape: Shape, a: ArrayOrFloat, scale: ArrayOrFloat = 1.0) -> Any:
        """Draws gamma floats with mean `a * scale`, differentiable by both.

        `a` is the distribution's shape. Where an array has a negative one, the result is NaN.
        """
        _check_parameters("gamma", dtype, a=a, scale=scale)
        variates = self._from_seeds("gamma", _core._gamma, dtype, shape, a)
        return _entry_by_entry(operator.mul, variates, scale)

    @takes_dtype_first
    def beta(self, dtype: Any, shape: Shape, a: ArrayOrFloat, b: ArrayOrFloat) -> Any:
        """Draws beta floats with mean `a / (a + b)`, differentiable by both.

        Where an array has a negative parameter, the result is NaN.
        """
        _check_parameters("beta", dtype, a=a, b=b)
        return self._from_seeds("beta", _core._beta, dtype, shape, a, b)

    def _from_seeds(
        self, name: str, draw: Callable[..., Any], dtype: Any, shape: Shape, *parameters: Any
    ) -> Any:
        """Calls `draw` with a uniform double for each element and parameter."""
        if dtype is float:
            return self._from_seeds(name, draw, tj.llvm.Float64, 1, *parameters)[0]
        layout = tj.zeros(dtype, shape).shape
        plain = tj.array_t(dtype) if tj.is_special_v(dtype) else dtype
        if not tj.is_jit_v(dtype):
            plain, shape = tj.replace_type_t(tj.llvm.TensorXf, tj.type_v(dtype)), layout
        seeds = [self.random(tj.float64_array_t(plain), shape) for _ in parameters]
        variates = draw(plain, *seeds, *parameters)
        if variates.shape != layout:
            raise ValueError(
                f"Generator.{name}(): the parameters need draws of shape {variates.shape}, not "
                f"{layout}. Ask for a draw of each."
            )
        return dtype(variates)

    @takes_dtype_first
    def categorical(self, dtype: Any, shape: Shape, p: Any = None, *, logits: Any = None) -> Any:
        """Draws the indices of categories, with probabilities in proportion to `p`.

        Args:
            dtype: A flat array type or a tensor type of integers.
            shape: That of the result.
            p: The weights: a sequence or a flat array for all draws, a vector such as `Array3f` for
                those of each lane, or a tensor whose last axis has the categories and whose others
                broadcast to `shape`. Where an array has a negative weight or no positive one, the
                result is the number of categories, which is no index.
            logits: Their logarithms, in place of `p`.
        """
        call = "Generator.categorical()"
        if (p is None) == (logits is None):
            raise TypeError(f"{call}: give either `p` or `logits`.")
        is_dense = tj.is_tensor_v(dtype) or (tj.depth_v(dtype) == 1 and tj.is_dynamic_v(dtype))
        if not (tj.is_integral_v(dtype) and is_dense):
            raise TypeError(
                f"{call}: `dtype` must be a flat array or a tensor of integers, not {dtype!r}."
            )
        types = type_module(dtype) if tj.is_jit_v(dtype) else tj.llvm
        weights = p if logits is None else logits
        is_at_hand = not tj.is_jit_v(weights)
        weights = types.TensorXf64(weights) if is_at_hand else tj.detach(weights)
        if logits is not None:
            weights = tj.softmax(weights, axis=-1 if tj.is_tensor_v(weights) else 0)
        dense = types.TensorXf64 if tj.is_tensor_v(dtype) else types.Float64
        if is_at_hand and not _are_weights(p if logits is None else logits, logits is not None):
            raise ValueError(
                f"{call}: probabilities must be finite and 0 or more, and not all be zero."
            )
        return dtype(_core._categorical(self.random(dense, shape), weights))

    def integers(
        self,
        dtype: Any,
        shape: Shape,
        low: ArrayOrInt = 0,
        high: ArrayOrInt | None = None,
        endpoint: bool = False,
    ) -> Any:
        """Draws 32-bit integers that are uniform in [low, high), or in [0, low) without `high`.

        With `endpoint`, the upper bound can be drawn too.
        """
        raise self._abstract("integers")

    def permutation(self, x: Any, /, *args: int, **kwargs: int) -> Any:
        """Shuffles indices, an array or a tensor.

        `permutation(dtype, n)` gives 0 to n - 1 as a UInt32 array of the backend of `dtype`.
        `permutation(x, axis=0)` gives the lanes of an array, or a tensor's slices along `axis`.
        """
        if not tj.is_array_v(x):
            raise RuntimeError(
                f"Generator.permutation(): expected an array or an array type, not {x!r}."
            )
        if isinstance(x, type):
            return self._order(x, *args, **kwargs)
        return self._shuffle(x, *args, **kwargs)

    def _order(self, dtype: Any, n: int) -> Any:
        if n < 0:
            raise RuntimeError(f"Generator.permutation(): `n` must be 0 or more, not {n}.")
        keys = tj.array_t(type_module(dtype).TensorXf64)
        return tj.argsort(self._sort_keys(keys, n)) if n else tj.uint32_array_t(keys)()

    def _sort_keys(self, keys: Any, n: int) -> Any:
        """Draws `n` doubles. Single precision would give ties, which a sort leaves in order."""
        return self.random(keys, n)

    def _shuffle(self, x: Any, axis: int = 0) -> Any:
        rank = x.ndim if tj.is_tensor_v(x) else 1
        if not -rank <= axis < rank:
            raise RuntimeError(f"Generator.permutation(): there is no axis {axis} among {rank}.")
        if tj.is_tensor_v(x):
            return tj.take(x, self._order(type(x), x.shape[axis]), axis)
        order = self._order(type(x), x.shape[-1])
        return tj.gather(type(x), x, order) if tj.is_jit_v(x) else type(x)([x[i] for i in order])

    def clone(self) -> "Generator":
        """Returns an independent generator that will draw what this one will."""
        raise self._abstract("clone")

    def _abstract(self, name: str) -> NotImplementedError:
        return NotImplementedError(
            f"{type(self).__name__} does not define {name}(). Get a generator from tracejit.rng()."
        )


class Philox4x32Generator(Generator, TreeNode):
    """A `Generator` whose draws are Philox4x32 blocks of a seed, a counter and the lane's index.

    It is a PyTree, so it can be the state of a loop or a branch.

    Args:
        seed: An integer, or an array with one seed for each lane.
        counter: The number of blocks to skip.
        symbolic: Whether seed and counter may be built into kernels as constants.
    """

    _children = ("_seed", "_counter")
    _required = (*_children, "_symbolic")

    def __init__(
        self, seed: ArrayOrInt = 0, counter: ArrayOrInt = 0, symbolic: bool = False
    ) -> None:
        arrays = [x for x in (seed, counter) if tj.is_jit_v(x)]
        types = type_module(type(arrays[0])) if arrays else tj.llvm
        self._symbolic = symbolic
        self._seed = self._as_state(types.UInt64, seed)
        self._counter = self._as_state(types.UInt32, counter)

    def _as_state(self, dtype: Any, value: Any) -> Any:
        value = dtype(value)
        if self._symbolic or value.state != tj.VarState.Literal:
            return value
        return tj.opaque(dtype, value[0], len(value))

    def clone(self) -> Self:
        """Returns an independent generator that will draw what this one will."""
        return self._tree_rebuild([type(x)(x) for x in self._tree_children()])

    @takes_dtype_first
    def random(self, dtype: Any, shape: Shape) -> Any:
        """Draws floats that are uniform in [0, 1)."""
        return self._floats(dtype, shape, normal=False)

    @takes_dtype_first
    def normal(
        self, dtype: Any, shape: Shape, loc: ArrayOrFloat = 0.0, scale: ArrayOrFloat = 1.0
    ) -> Any:
        """Draws normal floats with mean `loc` and deviation `scale`, differentiable by both."""
        return _entry_by_entry(
            lambda x, loc, scale: x * scale + loc,
            self._floats(dtype, shape, normal=True),
            loc,
            scale,
        )

    def _sort_keys(self, keys: Any, n: int) -> Any:
        # The order is that of single-precision draws, and another stream breaks their ties.
        other = self.clone()
        other._seed = ~other._seed
        return keys(self.random(tj.float32_array_t(keys), n)) + other.random(keys, n) * 2.0**-23

    def _floats(self, dtype: Any, shape: Shape, normal: bool) -> Any:
        if not tj.is_float_v(dtype):
            raise RuntimeError(f"Generator: `dtype` must be a floating-point type, not {dtype!r}.")
        if dtype is float:
            return self._floats(tj.llvm.Float64, 1, normal)[0]
        types = self._types_for(dtype)
        element = tj.type_v(dtype).name
        layout = tj.zeros(dtype, shape).shape

        def block(counter: Any, lanes: Any) -> list[Any]:
            philox = types.Philox4x32(self._seed, counter, lanes)
            return _core.philox_variates(philox, element, normal)[::-1]

        per_block = 2 if element == "Float64" else 4
        if tj.is_jit_v(dtype) or tj.is_tensor_v(dtype):
            leaves, lanes = _split_layout(dtype, layout)
            blocks = -(-leaves // per_block)
            self._fit(lanes)
            index = tj.arange(types.UInt32, lanes)
            variates = [x for k in range(blocks) for x in block(self._counter + k, index)]
            result = _assemble(dtype, layout, iter(variates))
        else:
            # Each entry of a scalar array is a leaf, and the lanes here stand for its blocks.
            size = math.prod(layout)
            blocks = -(-size // per_block)
            self._fit(None)
            variates = block(self._counter + tj.arange(types.UInt32, blocks), 0)
            index = tj.arange(types.UInt32, size)
            source = index % per_block * blocks + index // per_block
            flat = tj.gather(type(variates[0]), tj.concat(variates), source)
            result = dtype(tj.tensor_t(flat)(flat, layout))
        self._move_to(self._counter + blocks)
        return result

    @takes_dtype_first
    def integers(
        self,
        dtype: Any,
        shape: Shape,
        low: ArrayOrInt = 0,
        high: ArrayOrInt | None = None,
        endpoint: bool = False,
    ) -> Any:
        """Draws 32-bit integers that are uniform in [low, high), or in [0, low) without `high`.

        With `endpoint`, the upper bound can be drawn too. Where bounds that are arrays leave no
        integer, the result is `low`.
        """
        if not tj.is_array_v(dtype) or tj.type_v(dtype).name not in ("Int32", "UInt32"):
            raise RuntimeError(
                f"Generator.integers(): `dtype` must have 32-bit integers, which {dtype!r} has not."
            )
        if high is None:
            low, high = 0, low
        types = self._types_for(dtype)
        layout = tj.zeros(dtype, shape).shape
        if not (tj.is_jit_v(dtype) or tj.is_tensor_v(dtype)):
            tensor = types.TensorXi if tj.is_signed_v(dtype) else types.TensorXu
            return dtype(self.integers(tensor, layout, low, high, endpoint))

        _, lanes = _split_layout(dtype, layout)
        if not (tj.is_array_v(low) or tj.is_array_v(high)):
            low, high = operator.index(low), operator.index(high)
            least = -(2**31) if tj.is_signed_v(dtype) else 0
            if not least <= low < high + endpoint <= least + 2**32:
                raise ValueError(
                    f"Generator.integers(): the range from {low} to {high} is empty, or does not "
                    f"fit {dtype.__name__}."
                )
        lows, highs = (_bound_leaves(types, dtype, layout, x) for x in (low, high))
        variates = [
            first + self._below(types, lanes, last - first + int(endpoint))
            for first, last in zip(lows, highs, strict=True)
        ]
        return _assemble(dtype, layout, iter(variates))

    def _below(self, types: Any, lanes: int, count: Any) -> Any:
        """Draws Int64 values in [0, count) by multiplying and rejecting (Lemire, 2019)."""
        count = types.UInt64(tj.clip(count, 1, 2**32))
        surplus = types.UInt32(2**32 % count)
        self._fit(lanes)
        seed, index = self._seed, tj.arange(types.UInt32, lanes)

        def draw(counter: Any, _: Any = None) -> tuple[Any, Any]:
            word = types.Philox4x32(seed, counter, index).next_uint32x4()[3]
            return counter + 1, types.UInt64(word) * count

        counter, product = draw(types.UInt32(self._counter))
        if lanes and not (surplus.state == tj.VarState.Literal and surplus[0] == 0):
            counter, product = tj.while_loop(
                (counter, product), lambda _, product: types.UInt32(product) < surplus, draw
            )
            if len(self._counter) == 1 and not _core.in_region():
                counter = tj.max(counter)
                if not self._symbolic:
                    tj.eval(counter, product)
        self._move_to(counter)
        return types.Int64(product >> 32)

    def _fit(self, lanes: int | None) -> None:
        """Moves on to the furthest of the counters that a loop or branch has left in its lanes.

        They stay apart for a draw with as many lanes, and where each lane has its own seed.
        """
        counter = self._counter
        if not _core.is_traced(counter) or _core.flag(tj.JitFlag.SymbolicScope):
            return
        if tj.width(counter) not in (1, lanes, tj.width(self._seed)):
            self._move_to(tj.max(counter))

    def _move_to(self, counter: Any) -> None:
        # As a growing formula, the counter would make each draw's kernel a new one.
        if not (self._symbolic or _core.flag(tj.JitFlag.SymbolicScope)):
            _core.store(counter)
        _core.assign_array(self._counter, type(self._counter)(counter))

    def _types_for(self, dtype: Any) -> Any:
        """Returns the type module to draw a `dtype` with, and moves the state to its backend."""
        if not tj.is_jit_v(dtype):
            return type_module(type(self._seed))
        types = type_module(dtype)
        if tj.backend_v(dtype) != tj.backend_v(self._seed):
            self._seed, self._counter = types.UInt64(self._seed), types.UInt32(self._counter)
        return types

    def __repr__(self) -> str:
        seed, counter = (x[0] if len(x) == 1 else x for x in self._tree_children())
        return f"Philox4x32Generator[seed={seed}, counter={counter}]"


def rng(seed: ArrayOrInt = 0, method: str = "philox4x32", symbolic: bool = False) -> Generator:
    """Returns a generator of random arrays and tensors. Equal seeds give equal numbers.

    Args:
        seed: An integer, or an array with one seed for each lane.
        method: The algorithm. There is only "philox4x32".
        symbolic: Whether the generator's state may be built into kernels as constants.
    """
    if method != "philox4x32":
        raise RuntimeError(f"tracejit.rng(): the only method is 'philox4x32', not {method!r}.")
    return Philox4x32Generator(seed, symbolic=symbolic)


def _check_parameters(name: str, dtype: Any, **parameters: Any) -> None:
    if not tj.is_float_v(dtype):
        raise RuntimeError(
            f"Generator.{name}(): `dtype` must be a floating-point type, not {dtype!r}."
        )
    for key, value in parameters.items():
        if isinstance(value, numbers.Real) and not float(value) >= 0:
            raise ValueError(f"Generator.{name}(): `{key}` must be 0 or more, not {value}.")


def _are_weights(values: Any, as_logits: bool) -> bool:
    """Returns whether each innermost sequence of `values` is a distribution, up to its sum."""
    items = list(values) if hasattr(values, "__len__") else []
    if items and hasattr(items[0], "__len__") and getattr(items[0], "ndim", None) != 0:
        return all(_are_weights(row, as_logits) for row in items)
    zero = -math.inf if as_logits else 0
    return all(zero <= x < math.inf for x in items) and any(x > zero for x in items)


def _split_layout(dtype: Any, shape: tuple[int, ...]) -> tuple[int, int]:
    """Returns the number of flat arrays in an array of that shape, and their lanes."""
    return (1, math.prod(shape)) if tj.is_tensor_v(dtype) else (math.prod(shape[:-1]), shape[-1])


def _assemble(dtype: Any, shape: tuple[int, ...], leaves: Iterator[Any]) -> Any:
    if tj.is_tensor_v(dtype):
        return dtype(tj.array_t(dtype)(next(leaves)), shape)
    if len(shape) == 1:
        return dtype(next(leaves))
    array = tj.zeros(dtype, shape)
    for i in range(shape[0]):
        array[i] = _assemble(tj.value_t(dtype), shape[1:], leaves)
    return array


def _bound_leaves(types: Any, dtype: Any, shape: tuple[int, ...], bound: Any) -> list[Any]:
    """Returns a bound as one Int64 array for each flat array of the result."""
    if tj.is_tensor_v(dtype) and tj.is_array_v(bound):
        spread = tj.zeros(types.TensorXi64, shape) + types.TensorXi64(bound)
        if spread.shape != shape:
            raise RuntimeError(
                f"Generator.integers(): a bound of shape {bound.shape} does not fit shape {shape}."
            )
        return [spread.array]
    if tj.is_tensor_v(dtype) or len(shape) == 1:
        return [types.Int64(bound)]
    rows = tj.int64_array_t(dtype)(bound)
    return [
        leaf
        for i in range(shape[0])
        for leaf in _bound_leaves(types, tj.value_t(dtype), shape[1:], rows[i % len(rows)])
    ]


def _between(x: Any, low: Any, high: Any) -> Any:
    """Maps [0, 1) to [low, high)."""
    # Half of the distance between two floats always fits.
    span, part = high - low, 1.0
    if tj.is_array_v(span) and tj.is_float_v(span):
        part = tj.select(tj.isinf(span), type(span)(0.5), 1)
    elif isinstance(span, numbers.Real) and abs(float(span)) > tj.largest(x):
        part = 0.5
    value = (x * (high * part - low * part) + low * part) / part
    # Half a step's worth of draws rounds up to `high`, and as much is missing at `low`.
    reached = tj.select(low < high, value >= high, value <= high)
    return tj.select(reached, low, value)


def _entry_by_entry(function: Callable[..., Any], x: Any, *parameters: Any) -> Any:
    """Calls `function` with plain arrays in place of matrices, complex numbers and quaternions."""
    if not tj.is_special_v(x):
        return function(x, *parameters)
    plain: Callable[[Any], Any] = tj.array_t(x)
    return type(x)(function(plain(x), *map(plain, parameters)))
