"""How each fused operation makes a `LazyTensor` from others."""

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

import tracejit as dr
from tracejit.llvm.ad import UInt32

from . import _elementwise as formulas
from ._call_list import CallList, Coordinate, Index, Register, combine, dense_strides, whole
from ._lazy_tensor import ARRAY_TYPES, LazyTensor, UnsupportedError, apply, constant, from_memory


class Result(NamedTuple):
    """Where an operation is lowered, and the type that PyTorch gives its result."""

    calls: CallList
    dtype: torch.dtype

    def cast(self, operand: Any, dtype: torch.dtype | None = None) -> Any:
        """Returns a tensor, a number or None as a `LazyTensor` of the result's type, or None."""
        if operand is None:
            return None
        if isinstance(operand, LazyTensor):
            return operand.to(dtype or self.dtype)
        return constant(self.calls, operand, dtype or self.dtype)


Lowering = Callable[..., LazyTensor]

# By an operation's name, as in "aten.sum", or that of one overload, as in "aten.max.default". A
# lowering takes a `Result` and then the operation's arguments.
LOWERINGS: dict[str, Lowering] = {}
# Those whose result shares the memory of their first argument.
VIEWS: set[str] = set()


def lowers(names: str, view: bool = False) -> Callable[[Lowering], Lowering]:
    """Returns a decorator that registers a lowering. Names leave out "aten"."""

    def register(lowering: Lowering) -> Lowering:
        for name in names.split():
            name = name if name.startswith("prims.") else f"aten.{name}"
            LOWERINGS[name] = lowering
            if view:
                VIEWS.add(name)
        return lowering

    return register


def _axis(x: LazyTensor, dim: int) -> int:
    if not x.shape:
        raise UnsupportedError
    return dim % len(x.shape)


def _replace(items: Sequence[Any], axis: int, *new: Any) -> tuple[Any, ...]:
    return *items[:axis], *new, *items[axis + 1 :]


# Elementwise operations


def _elementwise(formula: Callable[..., Any]) -> Lowering:
    def lowering(out: Result, *operands: Any, alpha: Any = 1) -> LazyTensor:
        operands = operands if alpha == 1 else (*operands, alpha)
        return apply(formula, [out.cast(operand) for operand in operands], out.dtype)

    return lowering


def _comparison(formula: Callable[..., Any]) -> Lowering:
    def lowering(out: Result, *operands: Any) -> LazyTensor:
        samples = [
            torch.empty([0] * len(x.shape), dtype=x.dtype) if isinstance(x, LazyTensor) else x
            for x in operands
        ]
        dtype = torch.result_type(samples[0], samples[-1])
        if dtype not in ARRAY_TYPES or (dtype == torch.bool and formula is not operator.eq):
            dtype = torch.float64
        return apply(formula, [out.cast(operand, dtype) for operand in operands], torch.bool)

    return lowering


for _name, _formula in (formulas.FLOATING | formulas.NUMERIC | formulas.GENERAL).items():
    lowers(_name)(_elementwise(_formula))
for _name, _formula in formulas.COMPARISONS.items():
    lowers(_name)(_comparison(_formula))
lowers("prims.div")(LOWERINGS["aten.div"])


@lowers("pow.Tensor_Scalar")
def _power(out: Result, x: LazyTensor, exponent: float) -> LazyTensor:
    if exponent in formulas.POWERS:
        return apply(formulas.POWERS[exponent], [out.cast(x)], out.dtype)
    return apply(dr.power, [out.cast(x), out.cast(exponent)], out.dtype)


@lowers("where.self")
def _where(out: Result, condition: LazyTensor, a: LazyTensor, b: LazyTensor) -> LazyTensor:
    return apply(dr.select, [condition.to(torch.bool), out.cast(a), out.cast(b)], out.dtype)


@lowers("_to_copy clone prims.convert_element_type")
def _convert(out: Result, x: LazyTensor, *_: Any, **layout: Any) -> LazyTensor:
    return out.cast(x)


@lowers("copy.default")
def _copy(out: Result, x: LazyTensor, source: LazyTensor, non_blocking: bool = False) -> LazyTensor:
    return out.cast(source).expand(x.shape)


@lowers("full.default")
def _full(out: Result, shape: Sequence[int], number: Any, **layout: Any) -> LazyTensor:
    return constant(out.calls, number, out.dtype, shape)


def _filled(number: int) -> dict[str, Lowering]:
    return {
        "{}.default": lambda out, shape, **layout: _full(out, shape, number),
        "{}_like": lambda out, x, **layout: _full(out, x.shape, number),
        "new_{}": lambda out, x, shape, **layout: _full(out, shape, number),
    }


for _word, _number in {"zeros": 0, "ones": 1}.items():
    for _name, _lowering in _filled(_number).items():
        lowers(_name.format(_word))(_lowering)
lowers("full_like fill.Scalar")(lambda out, x, number, **layout: _full(out, x.shape, number))
lowers("scalar_tensor")(lambda out, number, **layout: _full(out, (), number))


# Views


@lowers("alias detach prims.view_of", view=True)
def _alias(out: Result, x: LazyTensor) -> LazyTensor:
    return x


@lowers("view.default _unsafe_view", view=True)
def _reshape(out: Result, x: LazyTensor, sizes: Sequence[int]) -> LazyTensor:
    shape = [x.count // -math.prod(sizes) if size == -1 else size for size in sizes]
    # Runs of axes with equal products are mapped one by one, which keeps their arithmetic apart.
    before, after = ([1, *itertools.accumulate(s, operator.mul)] for s in (x.shape, shape))
    cuts = sorted(set(before) & set(after))

    def source(at: Index) -> list[Coordinate]:
        index = [Coordinate()] * len(x.shape)
        for low, high in itertools.pairwise(cuts):
            old, new = (slice(ends.index(low), ends.index(high)) for ends in (before, after))
            position = combine(at[new], dense_strides(shape[new]))
            index[old] = out.calls.split(position, x.shape[old])
        return index

    return x.view(shape, source)


@lowers("unsqueeze", view=True)
def _unsqueeze(out: Result, x: LazyTensor, dim: int) -> LazyTensor:
    axis = dim % (len(x.shape) + 1)
    return _reshape(out, x, (*x.shape[:axis], 1, *x.shape[axis:]))


def _axes(x: LazyTensor, dims: Any) -> list[int]:
    """None and an empty list stand for all axes."""
    if dims is None or dims == [] or not x.shape:
        return list(range(len(x.shape)))
    return sorted(_axis(x, dim) for dim in ([dims] if isinstance(dims, int) else dims))


@lowers("squeeze", view=True)
def _squeeze(out: Result, x: LazyTensor, dims: Any = None) -> LazyTensor:
    axes = [] if dims == [] else _axes(x, dims)
    return _reshape(out, x, [n for i, n in enumerate(x.shape) if n > 1 or i not in axes])


@lowers("expand", view=True)
def _expand(out: Result, x: LazyTensor, sizes: Sequence[int], implicit: bool = False) -> LazyTensor:
    return x.expand([x.shape[i - len(sizes)] if n == -1 else n for i, n in enumerate(sizes)])


@lowers("prims.broadcast_in_dim", view=True)
def _broadcast(out: Result, x: LazyTensor, shape: Sequence[int], axes: Sequence[int]) -> LazyTensor:
    sizes = dict(zip(axes, x.shape, strict=True))
    return _reshape(out, x, [sizes.get(i, 1) for i in range(len(shape))]).expand(shape)


def permute(x: LazyTensor, axes: Sequence[int]) -> LazyTensor:
    """Returns `x` with its axes in another order."""
    return x.view(
        [x.shape[axis] for axis in axes], lambda at: [at[axes.index(i)] for i in range(len(axes))]
    )


lowers("permute", view=True)(lambda out, x, dims: permute(x, [_axis(x, dim) for dim in dims]))
lowers("t", view=True)(lambda out, x: permute(x, range(len(x.shape))[::-1]))


@lowers("transpose.int", view=True)
def _transpose(out: Result, x: LazyTensor, first: int, second: int) -> LazyTensor:
    if not x.shape:
        return x
    axes = list(range(len(x.shape)))
    axes[_axis(x, first)], axes[second] = axes[second], axes[first]
    return permute(x, axes)


def _take(x: LazyTensor, axis: int, positions: range) -> LazyTensor:
    return x.view(
        _replace(x.shape, axis, len(positions)),
        lambda at: _replace(at, axis, combine([at[axis]], [positions.step], positions.start)),
    )


@lowers("slice.Tensor", view=True)
def _slice(
    out: Result, x: LazyTensor, dim: int = 0, start: Any = None, end: Any = None, step: int = 1
) -> LazyTensor:
    return _take(x, _axis(x, dim), range(x.shape[dim])[start:end:step])


@lowers("select.int", view=True)
def _select(out: Result, x: LazyTensor, dim: int, index: int) -> LazyTensor:
    start = index % x.shape[dim]
    return _squeeze(out, _slice(out, x, dim, start, start + 1), dim)


@lowers("flip")
def _flip(out: Result, x: LazyTensor, dims: Sequence[int]) -> LazyTensor:
    for dim in dims:
        x = _take(x, _axis(x, dim), range(x.shape[dim])[::-1])
    return x


# Joining


def _paste(background: LazyTensor, part: LazyTensor, axis: int, positions: range) -> LazyTensor:
    """Returns `background` with `part` at the ascending `positions` along `axis`."""
    calls, count = part.calls, len(positions)

    def element(at: Index) -> Register:
        offset = calls.compute(combine([at[axis]], [1], -positions.start))
        inside = calls.call(operator.lt, offset, count * positions.step)
        if positions.step > 1:
            hit = calls.call(operator.eq, calls.call(operator.mod, offset, positions.step), 0)
            inside = calls.call(operator.and_, inside, hit)
            offset = calls.call(operator.floordiv, offset, positions.step)
        clipped = whole(calls.call(dr.minimum, offset, count - 1), count)
        chosen = part.at(_replace(at, axis, clipped if count > 1 else Coordinate()))
        return calls.call(dr.select, inside, chosen, background.at(at))

    return LazyTensor(calls, background.shape, background.dtype, element, costly=True)


@lowers("slice_scatter")
def _slice_scatter(
    out: Result,
    x: LazyTensor,
    part: LazyTensor,
    dim: int = 0,
    start: Any = None,
    end: Any = None,
    step: int = 1,
) -> LazyTensor:
    return _paste(x, out.cast(part), _axis(x, dim), range(x.shape[dim])[start:end:step])


@lowers("select_scatter")
def _select_scatter(
    out: Result, x: LazyTensor, part: LazyTensor, dim: int, index: int
) -> LazyTensor:
    start = index % x.shape[dim]
    return _slice_scatter(out, x, _unsqueeze(out, part, dim), dim, start, start + 1)


@lowers("cat.default")
def _cat(out: Result, parts: Sequence[LazyTensor], dim: int = 0) -> LazyTensor:
    axis = _axis(parts[0], dim)
    ends = [0, *itertools.accumulate(part.shape[axis] for part in parts)]
    result = _full(out, _replace(parts[0].shape, axis, ends[-1]), 0)
    for part, (start, end) in zip(parts, itertools.pairwise(ends), strict=True):
        result = _paste(result, out.cast(part), axis, range(start, end))
    return result


# Reductions


def _reduced(reduce: Callable[..., Any], tensor: Any, axes: tuple[int, ...]) -> Any:
    return reduce(tensor, axis=axes).array


def _reduce(reduce: Callable[..., Any], x: LazyTensor, dims: Any, keepdim: bool) -> LazyTensor:
    axes = _axes(x, dims)
    if not axes:
        return x
    array = x.calls.call(_reduced, reduce, x.tensor(), tuple(axes))
    shape = [1 if i in axes else n for i, n in enumerate(x.shape) if keepdim or i not in axes]
    return from_memory(x.calls, array, shape, x.dtype)


def _reduction(reduce: Callable[..., Any], logical: Callable[..., Any]) -> Lowering:
    def lowering(
        out: Result, x: LazyTensor, dim: Any = None, keepdim: bool = False, **_: Any
    ) -> LazyTensor:
        return _reduce(logical if out.dtype == torch.bool else reduce, out.cast(x), dim, keepdim)

    return lowering


lowers("sum prims.sum")(_reduction(dr.sum, dr.any))
lowers("prod")(_reduction(dr.prod, dr.all))
lowers("amax max.default")(_reduction(dr.max, dr.any))
lowers("amin min.default")(_reduction(dr.min, dr.all))


def _average(
    out: Result, x: LazyTensor, dims: Any, keepdim: bool, correction: float = 0
) -> LazyTensor:
    total = _reduce(dr.sum, x, dims, keepdim)
    count = max(x.count // total.count - correction, 0)
    return apply(operator.truediv, [total, out.cast(count)], out.dtype)


@lowers("mean")
def _mean(
    out: Result, x: LazyTensor, dim: Any = None, keepdim: bool = False, **_: Any
) -> LazyTensor:
    return _average(out, out.cast(x), dim, keepdim)


@lowers("prims.var")
def _variance(out: Result, x: LazyTensor, dims: Any, correction: Any = 1, **_: Any) -> LazyTensor:
    deviation = apply(operator.sub, [out.cast(x), _mean(out, x, dims, True)], out.dtype)
    squares = apply(dr.square, [deviation], out.dtype)
    return _average(out, squares, dims, False, 1 if correction is None else correction)


# Indexing


def _checked(index: Any, size: int, wraps: bool) -> Any:
    """Returns `index` as a UInt32. What depends on one that is out of range raises IndexError."""
    if wraps:
        index = dr.select(index < 0, index + size, index)
    if size == 1:  # An array of one element would broadcast.
        index, size = dr.select(index == 0, 0, dr.maximum(abs(index), 2)), 2
    position = UInt32(dr.clip(index, -1, 2**31 - 1))
    return dr.gather(UInt32, dr.arange(UInt32, size), position)


def _lookup(
    index: LazyTensor, at: Sequence[Coordinate], size: int, wraps: bool = False
) -> Coordinate:
    if index.dtype not in (torch.int32, torch.int64):
        raise UnsupportedError
    return whole(index.calls.call(_checked, index.at(at), size, wraps), size)


# The shape that an indexing operation selects, and where in its target each element is.
_Selection = tuple[Sequence[int], Callable[[Index], Sequence[Coordinate]]]


def _along(x: LazyTensor, dim: int, index: LazyTensor) -> _Selection:
    axis = _axis(x, dim)
    if len(index.shape) != len(x.shape):
        raise UnsupportedError
    return index.shape, lambda at: _replace(at, axis, _lookup(index, at, x.shape[axis]))


def _advanced(
    x: LazyTensor, indices: Sequence[LazyTensor | None], wraps: bool = True
) -> _Selection:
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    block = tuple(torch.broadcast_shapes(*[index.shape for index in given.values()]))
    given = {axis: index.expand(block) for axis, index in given.items()}
    others = [axis for axis in range(len(x.shape)) if axis not in given]
    # As in NumPy, the indexed axes stay in place if they are adjacent, and otherwise go first.
    start = min(given) if max(given) - min(given) < len(given) else 0
    end = start + len(block)

    def source(at: Index) -> list[Coordinate]:
        rest = iter(at[:start] + at[end:])
        return [
            _lookup(given[axis], at[start:end], size, wraps) if axis in given else next(rest)
            for axis, size in enumerate(x.shape)
        ]

    sizes = [x.shape[axis] for axis in others]
    return (*sizes[:start], *block, *sizes[start:]), source


def _rows(x: LazyTensor, dim: int, index: LazyTensor) -> _Selection:
    return _advanced(x, [*[None] * _axis(x, dim), index], wraps=False)


lowers("gather.default")(lambda out, x, dim, index, **_: x.view(*_along(x, dim, index)))
lowers("index.Tensor _unsafe_index.Tensor")(lambda out, x, at: x.view(*_advanced(x, at)))
lowers("embedding")(lambda out, x, index, *_: x.view(*_rows(x, 0, index)))


@lowers("index_select.default")
def _index_select(out: Result, x: LazyTensor, dim: int, index: LazyTensor) -> LazyTensor:
    return x.view(*_rows(x, dim, _reshape(out, index, [-1])))


def _scattered(scatter: Callable[..., Any], target: Any, values: Any, positions: Any) -> Any:
    result = type(target)(target)
    scatter(result, values, positions)
    return result


def _write(
    x: LazyTensor, selection: _Selection, values: LazyTensor, accumulate: bool
) -> LazyTensor:
    shape, source = selection
    calls = x.calls
    if accumulate and x.dtype in (torch.bool, torch.uint8):
        raise UnsupportedError
    positions = LazyTensor(
        calls,
        shape,
        torch.int32,
        lambda at: calls.compute(combine(source(at), dense_strides(x.shape))),
    )
    scatter = dr.scatter_add if accumulate else dr.scatter
    array = calls.call(_scattered, scatter, x.flat(), values.expand(shape).flat(), positions.flat())
    return from_memory(calls, array, x.shape, x.dtype)


def _corner(out: Result, values: Any, index: LazyTensor) -> LazyTensor:
    """Returns the part of `values` that a scatter by `index` uses."""
    values = out.cast(values)
    return values.view(index.shape, lambda at: at) if values.shape else values


@lowers("scatter.src scatter.value")
def _scatter(out: Result, x: LazyTensor, dim: int, index: LazyTensor, values: Any) -> LazyTensor:
    return _write(x, _along(x, dim, index), _corner(out, values, index), accumulate=False)


@lowers("scatter_add.default")
def _scatter_add(
    out: Result, x: LazyTensor, dim: int, index: LazyTensor, values: LazyTensor
) -> LazyTensor:
    return _write(x, _along(x, dim, index), _corner(out, values, index), accumulate=True)


@lowers("index_put.default _unsafe_index_put")
def _index_put(
    out: Result, x: LazyTensor, at: Any, values: LazyTensor, accumulate: bool = False
) -> LazyTensor:
    selection = _advanced(x, at)
    if len(values.shape) > len(selection[0]):
        raise UnsupportedError
    return _write(x, selection, out.cast(values), accumulate)


@lowers("index_add.default")
def _index_add(
    out: Result, x: LazyTensor, dim: int, index: LazyTensor, values: LazyTensor
) -> LazyTensor:
    return _write(x, _rows(x, dim, _reshape(out, index, [-1])), values, accumulate=True)
