"""Whole matrices of derivatives."""

import contextlib
import functools
import math
from collections.abc import Callable
from typing import Any, Literal

import tracejit as tj

from .. import _core
from .._enums import JitFlag
from .._execution.runtime import scoped_set_flag
from .members import MemberFunction, Untraceable
from .transforms import FlatTree, Trace, checked, has_derivative

__all__ = ["hessian", "jacobian"]

# So many lanes at most run at once, which bounds the memory.
_MOST_LANES = 1 << 24
# One direction of this width fills the machine. Alone it also needs no stored primal values.
_WIDE = 1 << 16


def _lines(derive: Callable[[list[Any]], Any], seeded: list[Any], which: int) -> list[Any]:
    """Returns each result of `derive` as a matrix: a row for a 1 in each of `seeded[which]`."""
    array = seeded[which]
    count = len(array)
    Index = tj.uint32_array_t(array)

    def line(position: list[Any]) -> list[Any]:
        seeds: list[Any] = [None] * len(seeded)
        seeds[which] = type(array)(tj.arange(Index, count) == position[0])
        return [tj.tensor_t(derivative)(derivative) for derivative in derive(seeds)]

    member, step = None, 1
    if count > 1:
        with contextlib.suppress(Untraceable):
            member = MemberFunction(line, count, [Index(0)])
            widest = max(member.widest(member.results), 1, *map(len, member.results))
            step = 1 if widest >= _WIDE else _MOST_LANES // widest

    def run(positions: Any) -> list[Any]:
        if member is None:
            return [tj.expand_dims(row, 0) for row in line([positions])]
        return member(member.results, len(positions), [positions])

    if 0 < count <= step:
        return run(tj.arange(Index, count))

    parts = []
    for start in range(0, count, step):
        # With an opaque start, all parts run the same kernels.
        parts.append(run(tj.arange(Index, min(step, count - start)) + tj.opaque(Index, start)))
        if not _core.flag(JitFlag.SymbolicScope):
            _core.eval(parts[-1])
    return [tj.concat(rows) for rows in zip(*parts, strict=True)]


def jacobian(
    f: Callable[..., Any], *args: Any, mode: Literal["forward", "backward"] | None = None
) -> Any:
    """Returns the derivative of each element of `f(*args)` by each element of `args`.

    For arrays `y = f(x)` it is a tensor of shape `y.shape + x.shape`. For PyTrees it has the
    structure of the result, with the structure of the argument at each array, or of the tuple of
    arguments if there are several. Whatever has no derivative gives None.

    `f` is traced once, and so is its derivative, which `vmap` maps over the input elements
    (`mode="forward"`) or the output elements (`"backward"`); by default, whichever are fewer.
    Without `args`, it returns a function of them.
    """
    if not args:
        return functools.partial(jacobian, f, mode=mode)
    return _jacobian("tracejit.jacobian()", mode, f, *args)


def _jacobian(call: str, mode: str | None, f: Callable[..., Any], *args: Any) -> Any:
    if mode not in (None, "forward", "backward"):
        raise ValueError(f"{call}: the mode is {mode!r}, but must be 'forward' or 'backward'.")
    _core.watch(call, args)  # Refuses what cannot be differentiated by.
    inputs = FlatTree(args)
    results: list[FlatTree] = []

    def flat_function(*arrays: Any) -> list[Any]:
        # The derivative of a replay would need the contents of each direction.
        with scoped_set_flag(JitFlag.KernelFreezing, False):
            results.append(FlatTree(checked(call, f(*inputs.rebuild(arrays)))))
        return results[0].arrays

    trace = Trace(call, flat_function, inputs.arrays)
    outputs = results[0]
    if mode is None:
        forward = sum(map(len, inputs.arrays)) < sum(map(len, outputs.arrays))
    else:
        forward = mode == "forward"
    derive = trace.forward if forward else trace.backward
    seeded = inputs.arrays if forward else outputs.arrays
    lines = [_lines(derive, seeded, which) for which in range(len(seeded))]

    def block(row: int, column: int) -> Any:
        i, j = (column, row) if forward else (row, column)
        tensor_type = tj.tensor_t((outputs if forward else inputs).arrays[j])
        shape = outputs.shapes[row] + inputs.shapes[column]
        if math.prod(shape) == 0:
            return tj.zeros(tensor_type, shape)
        return tensor_type((lines[i][j].T if forward else lines[i][j]).array, shape)

    columns = range(len(inputs.arrays))
    rows = (inputs.arrange(block(r, c) for c in columns) for r in range(len(outputs.arrays)))
    return outputs.arrange(row[0] if len(args) == 1 else row for row in rows)


def hessian(f: Callable[..., Any], *args: Any) -> Any:
    """Returns the second derivatives of `f(*args)`: the `jacobian` of its `jacobian`.

    For an array `x` and a result with one element, it is a tensor of shape `x.shape + x.shape`.
    Any other result adds its own shape in front. Without `args`, it returns a function of them.
    """
    if not args:
        return functools.partial(hessian, f)
    call = "tracejit.hessian()"

    def squeezed(*args: Any) -> Any:
        y = f(*args)
        if isinstance(y, _core.ArrayBase) and has_derivative(y):
            (flat,) = FlatTree(y).arrays
            return tj.tensor_t(y)(flat, ()) if len(flat) == 1 else y
        return y

    gradient = functools.partial(_jacobian, call, "backward", squeezed)
    return _jacobian(call, "forward", gradient, *args)
