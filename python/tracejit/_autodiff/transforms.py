"""Derivatives of functions. They nest to any depth, and leave stored gradients alone."""

import functools
import math
import operator
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import tracejit as tj

from .. import _core
from .._control.trees import Node, rebuild
from .._enums import JitFlag
from .._execution.runtime import scoped_set_flag
from .gradients import resume_grad

__all__ = ["grad", "hvp", "jvp", "value_and_grad", "vjp"]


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


class Trace:
    """One call of a function, through which derivatives can be taken any number of times."""

    def __init__(self, call: str, f: Callable[..., Any], primals: Sequence[Any]) -> None:
        self._call = call
        self.inputs = _core.watch(call, tuple(primals))
        with resume_grad(self.inputs):
            # Copies, because the function and the caller may change theirs in place.
            self.outputs = _copy(checked(call, _call_nested(f, _copy(self.inputs))))
            self._is_nested = _core.has_outer_derivative(self.inputs, self.outputs)

    def value(self) -> Any:
        with resume_grad(self.outputs):
            return _copy(self.outputs) if self._is_nested else _core.detach(self.outputs)

    def forward(self, tangents: Sequence[Any]) -> Any:
        return _core.pushforward(self._call, self.inputs, self.outputs, tuple(tangents))

    def backward(self, cotangent: Any) -> tuple[Any, ...]:
        return _core.pullback(self._call, self.inputs, self.outputs, cotangent)


def _copy(tree: Any) -> Any:
    if isinstance(tree, _core.ArrayBase):
        return _core.copy_array(tree)
    if type(tree) is tuple:
        return tuple(map(_copy, tree))
    node = Node(tree, "value")
    return node.rebuild(map(_core.copy_array, node.arrays()))


def checked(call: str, result: Any) -> Any:
    """Returns `result`, with a warning if it consists of values that were read out of arrays."""
    if isinstance(result, _core.ArrayBase):
        return result
    node = Node(result, "value")
    if node.arrays():
        return result
    for leaf in node.others():
        if isinstance(leaf.value, float | complex) or hasattr(leaf.value, "dtype"):
            level, frame = 1, sys._getframe()
            while frame.f_back is not None and frame.f_globals.get("__package__") == __package__:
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
    trace = Trace(call, f, primals)
    return trace.value(), trace.forward(tangents)


def vjp(f: Callable[..., Any], *primals: Any) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """Returns `f(*primals)` and its pullback.

    The pullback takes a cotangent with the structure of the result, and returns a tuple with the
    gradient of each argument. It may be called any number of times.
    """
    trace = Trace("tracejit.vjp()", f, primals)
    return trace.value(), trace.backward


def value_and_grad(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """Returns a function that gives both `f(*args)` and its gradient, in one pass.

    Args:
        f: It returns a tensor of one element, or a flat array whose lanes are then summed.
        argnums: The position of the PyTree to differentiate by. For several, the gradient is a
            tuple.
        has_aux: Whether `f` returns a pair, whose second part is only passed on.
    """
    return _value_and_grad("tracejit.value_and_grad()", f, argnums, has_aux)


def _value_and_grad(
    call: str, f: Callable[..., Any], argnums: Any, has_aux: bool
) -> Callable[..., tuple[Any, Any]]:
    if not callable(f):
        raise TypeError(f"{call}: expected a function, but got {type(f).__name__}.")
    is_single = not isinstance(argnums, (tuple, list))
    numbers = [operator.index(k) for k in ([argnums] if is_single else argnums)]

    @functools.wraps(f, updated=())
    def derived(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        positions = [k % len(args) for k in numbers if -len(args) <= k < len(args)]
        if not numbers or len(set(positions)) != len(numbers):
            raise TypeError(
                f"{call}: `argnums` is {argnums}, and must name different ones of the {len(args)} "
                "positional arguments."
            )

        def partial(*varied: Any) -> Any:
            chosen = dict(zip(positions, varied, strict=True))
            result = f(*(chosen.get(k, arg) for k, arg in enumerate(args)), **kwargs)
            if has_aux and not (isinstance(result, (tuple, list)) and len(result) == 2):
                raise TypeError(f"{call}: with `has_aux`, the function must return a pair.")
            _require_objective(call, result[0] if has_aux else result)
            return tuple(result) if has_aux else result

        trace = Trace(call, partial, [args[k] for k in positions])
        if not _core.differentiable_leaves(trace.inputs):
            raise TypeError(f"{call}: the arguments {argnums} hold no floats to differentiate by.")
        gradients = trace.backward((1, None) if has_aux else 1)
        return trace.value(), gradients[0] if is_single else gradients

    return derived


def _require_objective(call: str, y: Any) -> None:
    if not (isinstance(y, _core.ArrayBase) and has_derivative(y)):
        raise TypeError(
            f"{call}: the function returns a {type(y).__name__}, which has no derivative. Return "
            "one floating-point array of an `.ad` module, and anything else by `has_aux`."
        )
    if math.prod(y.shape) != 1 if tj.is_tensor_v(y) else tj.depth_v(y) != 1:
        raise TypeError(
            f"{call}: the function returns a {type(y).__name__} of shape {y.shape}, and not one "
            "number. Sum it, or use jacobian() or vjp()."
        )


def grad(arg: Any, preserve_type: Any = True, *, argnums: Any = 0, has_aux: bool = False) -> Any:
    """Returns the gradients stored for a PyTree, or for a function one that gives its gradient.

    Stored gradients are zeros where there are none. Unless `preserve_type`, they have the types
    from outside the `.ad` modules.

    For a function see `value_and_grad`; `argnums` may be the second argument. With `has_aux` it
    gives the gradient and the second part of the result.
    """
    # A network can be called, but is a PyTree.
    if not callable(arg) or _core.tree_children(arg) is not None:
        if has_aux or argnums != 0:
            raise TypeError("tracejit.grad(): `argnums` and `has_aux` are for a function.")
        return _core.stored_grad(arg, preserve_type)
    if not isinstance(preserve_type, bool):
        argnums = preserve_type
    both = _value_and_grad("tracejit.grad()", arg, argnums, has_aux)

    @functools.wraps(arg, updated=())
    def gradient(*args: Any, **kwargs: Any) -> Any:
        value, gradients = both(*args, **kwargs)
        return (gradients, value[1]) if has_aux else gradients

    return gradient


vars(_core)["grad"] = grad  # Where pickles of version 0.1.0 look for it.


def hvp(f: Callable[[Any], Any], x: Any, v: Any) -> Any:
    """Returns the Hessian of `f` at the PyTree `x` times `v`, without forming the Hessian.

    If the result of `f` has several elements, their sum is differentiated.
    """
    call = "tracejit.hvp()"

    def gradient(x: Any) -> Any:
        return Trace(call, lambda x: FlatTree(checked(call, f(x))).arrays, (x,)).backward(1)[0]

    return Trace(call, gradient, (x,)).forward((v,))


class FlatTree:
    """A PyTree whose differentiable arrays are each seen as one flat array, in row-major order.

    Attributes:
        arrays: The flat arrays.
        shapes: The shapes that they stand for.
    """

    def __init__(self, tree: Any) -> None:
        self._node = Node(tree, "value")
        tensors = [tj.tensor_t(a)(a) for a in self._node.arrays() if has_derivative(a)]
        self.arrays: list[Any] = [tensor.array for tensor in tensors]
        self.shapes: list[tuple[int, ...]] = [tuple(tensor.shape) for tensor in tensors]

    def rebuild(self, arrays: Iterable[Any]) -> Any:
        """Returns the tree with other flat arrays."""
        parts = zip(arrays, self.shapes, strict=True)
        return self._node.rebuild(
            type(a)(tj.tensor_t(a)(*next(parts))) if has_derivative(a) else _core.copy_array(a)
            for a in self._node.arrays()
        )

    def arrange(self, items: Iterable[Any]) -> Any:
        """Returns the tree with any `items` for the flat arrays, and None for its other leaves."""
        rest = iter(items)

        def arranged(node: Node) -> Any:
            if node.children is not None:
                return rebuild(node.shell, list(map(arranged, node.children.values())))
            return next(rest) if node.is_array and has_derivative(node.value) else None

        return arranged(self._node)


def has_derivative(array: Any) -> bool:
    """Returns whether arrays of this type can have a derivative."""
    return bool(tj.is_diff_v(array) and tj.is_float_v(array))
