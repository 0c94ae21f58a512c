"""Derivatives of functions. They nest to any depth, and leave stored gradients alone."""

import functools
import math
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

import tracejit as tj

from .. import _core
from .._control.trees import Node, rebuild
from .._enums import JitFlag
from .._execution.runtime import scoped_set_flag
from .gradients import resume_grad

__all__ = ["hessian", "hvp", "jacobian", "jvp", "vjp"]


class _Nesting(threading.local):
    depth = 0


_nesting = _Nesting()


def _call_nested(f: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    _nesting.depth += 1
    try:
        if _nesting.depth == 1:
            return f(*arguments)
        # The replay of a frozen function has only first derivatives.
        with scoped_set_flag(JitFlag.KernelFreezing, False):
            return f(*arguments)
    finally:
        _nesting.depth -= 1


class _Trace:
    """One call of a function, through which derivatives can be taken any number of times."""

    def __init__(self, call: str, f: Callable[..., Any], primals: Sequence[Any]) -> None:
        self._call = call
        self.inputs = _core.watch(call, tuple(primals))
        with resume_grad(self.inputs):
            # Copies, because the function and the caller may change theirs in place.
            self.outputs = _copy(_checked(call, _call_nested(f, _copy(self.inputs))))
            self._is_nested = _core.has_outer_derivative(self.inputs, self.outputs)

    def value(self) -> Any:
        with resume_grad(self.outputs):
            return _copy(self.outputs) if self._is_nested else _core.detach(self.outputs)

    def forward(self, tangents: Sequence[Any]) -> Any:
        return _core.pushforward(self._call, self.inputs, self.outputs, tuple(tangents))

    def backward(self, cotangent: Any) -> tuple[Any, ...]:
        return _core.pullback(self._call, self.inputs, self.outputs, cotangent)


def _copy(tree: Any) -> Any:
    node = Node(tree, "value")
    return node.rebuild(map(_core.copy_array, node.arrays()))


def _checked(call: str, result: Any) -> Any:
    """Returns `result`, with a warning if it consists of values that were read out of arrays."""
    node = Node(result, "value")
    if node.arrays():
        return result
    for leaf in node.others():
        if isinstance(leaf.value, float | complex) or hasattr(leaf.value, "dtype"):
            level, frame = 1, sys._getframe()
            while frame.f_back is not None and frame.f_globals is globals():
                level, frame = level + 1, frame.f_back
            warnings.warn(
                f"{call}: the function returns a {type(leaf.value).__name__}, which has no "
                "derivative. NumPy, item() and `x[0]` of a flat array read plain values: use "
                "tracejit's functions, and a slice or a tensor.",
                RuntimeWarning,
                level,
            )
            break
    return result


def jvp(f: Callable[..., Any], primals: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
    """Returns `f(*primals)`, and its derivative in the direction `tangents`.

    `primals` and `tangents` are tuples with one PyTree for each argument. A tangent is converted
    and broadcast to its primal, and None stands for zeros.
    """
    call = "tracejit.jvp()"
    if not isinstance(primals, (tuple, list)) or not isinstance(tangents, (tuple, list)):
        raise TypeError(
            f"{call}: `primals` and `tangents` must be tuples, not {type(primals).__name__} and "
            f"{type(tangents).__name__}. For one argument, write jvp(f, (x,), (dx,))."
        )
    if len(primals) != len(tangents):
        raise TypeError(f"{call}: there are {len(primals)} primals but {len(tangents)} tangents.")
    trace = _Trace(call, f, primals)
    return trace.value(), trace.forward(tangents)


def vjp(f: Callable[..., Any], *primals: Any) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """Returns `f(*primals)` and its pullback.

    The pullback takes a cotangent with the structure of the result, and returns a tuple with the
    gradient of each argument. It may be called any number of times.
    """
    trace = _Trace("tracejit.vjp()", f, primals)
    return trace.value(), trace.backward


def hvp(f: Callable[[Any], Any], x: Any, v: Any) -> Any:
    """Returns the Hessian of `f` at the PyTree `x` times `v`, without forming the Hessian.

    If the result of `f` has several elements, their sum is differentiated.
    """
    call = "tracejit.hvp()"

    def gradient(x: Any) -> Any:
        return _Trace(call, lambda x: FlatTree(_checked(call, f(x))).arrays, (x,)).backward(1)[0]

    return _Trace(call, gradient, (x,)).forward((v,))


class FlatTree:
    """A PyTree whose differentiable arrays are each seen as one flat array, in row-major order.

    Attributes:
        arrays: The flat arrays.
        shapes: The shapes that they stand for.
    """

    def __init__(self, tree: Any) -> None:
        self._node = Node(tree, "value")
        tensors = [tj.tensor_t(a)(a) for a in self._node.arrays() if _has_derivative(a)]
        self.arrays: list[Any] = [tensor.array for tensor in tensors]
        self.shapes: list[tuple[int, ...]] = [tuple(tensor.shape) for tensor in tensors]

    def rebuild(self, arrays: Iterable[Any]) -> Any:
        """Returns the tree with other flat arrays."""
        parts = zip(arrays, self.shapes, strict=True)
        return self._node.rebuild(
            type(a)(tj.tensor_t(a)(*next(parts))) if _has_derivative(a) else _core.copy_array(a)
            for a in self._node.arrays()
        )

    def arrange(self, items: Iterable[Any]) -> Any:
        """Returns the tree with any `items` for the flat arrays, and None for its other leaves."""
        rest = iter(items)

        def arranged(node: Node) -> Any:
            if node.children is not None:
                return rebuild(node.shell, list(map(arranged, node.children.values())))
            return next(rest) if node.is_array and _has_derivative(node.value) else None

        return arranged(self._node)


def _has_derivative(array: Any) -> bool:
    return bool(tj.is_diff_v(array) and tj.is_float_v(array))


def _unit_passes(derive: Callable[[list[Any]], Any], seeded: list[Any], which: int) -> list[Any]:
    """Returns what `derive` gives for a 1 in each element of `seeded[which]`."""
    array = seeded[which]
    index_type = tj.uint32_array_t(array)
    lanes = tj.arange(index_type, len(array))
    seeds: list[Any] = [None] * len(seeded)
    passes = []
    for position in range(len(array)):
        # With an opaque position, all passes run the same kernels.
        seeds[which] = type(array)(lanes == tj.opaque(index_type, position))
        passes.append(derive(seeds))
        if not _core.flag(JitFlag.SymbolicScope):
            _core.eval(passes[-1])
    return passes


def jacobian(
    f: Callable[..., Any], *args: Any, mode: Literal["forward", "backward"] | None = None
) -> Any:
    """Returns the derivative of each element of `f(*args)` by each element of `args`.

    For arrays `y = f(x)` it is a tensor of shape `y.shape + x.shape`. For PyTrees it has the
    structure of the result, with the structure of the argument at each array, or of the tuple of
    arguments if there are several. Whatever has no derivative gives None.

    It takes one pass for each input element (`mode="forward"`) or for each output element
    (`"backward"`); by default, whichever are fewer. Without `args`, it returns a function of them.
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
        results.append(FlatTree(_checked(call, f(*inputs.rebuild(arrays)))))
        return results[0].arrays

    trace = _Trace(call, flat_function, inputs.arrays)
    outputs = results[0]
    if mode is None:
        forward = sum(map(len, inputs.arrays)) < sum(map(len, outputs.arrays))
    else:
        forward = mode == "forward"
    derive = trace.forward if forward else trace.backward
    seeded = inputs.arrays if forward else outputs.arrays
    passes = [_unit_passes(derive, seeded, which) for which in range(len(seeded))]

    def block(row: int, column: int) -> Any:
        i, j = (column, row) if forward else (row, column)
        tensor_type = tj.tensor_t((outputs if forward else inputs).arrays[j])
        shape = outputs.shapes[row] + inputs.shapes[column]
        if math.prod(shape) == 0:
            return tj.zeros(tensor_type, shape)
        lines = [tensor_type(derivatives[j]) for derivatives in passes[i]]
        return tensor_type(tj.stack(lines, axis=1 if forward else 0).array, shape)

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
        if isinstance(y, _core.ArrayBase) and _has_derivative(y):
            (flat,) = FlatTree(y).arrays
            return tj.tensor_t(y)(flat, ()) if len(flat) == 1 else y
        return y

    gradient = functools.partial(_jacobian, call, "backward", squeezed)
    return _jacobian(call, "forward", gradient, *args)
