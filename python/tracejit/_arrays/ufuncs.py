"""What NumPy's ufuncs do with arrays, and so its operators, which call them.

NumPy computes on the values, and gives an ndarray. The exception is an operator whose left operand
is NumPy's: it is traced if that is a scalar, or if reading the right one would lose a derivative.
"""

import sys
import warnings
import weakref
from typing import Any

import tracejit as tj

from .. import _core
from .._core import ArrayBase
from .._enums import JitFlag

# For each ufunc that is an operator, the method that applies it with the operands swapped.
_DIFFERENTIABLE = {
    "add": "__radd__", "subtract": "__rsub__", "multiply": "__rmul__", "divide": "__rtruediv__",
    "power": "__rpow__", "matmul": "__rmatmul__", "remainder": "__rmod__",
}  # fmt: skip
_COMPARISONS = {
    "equal": "__eq__", "not_equal": "__ne__", "less": "__gt__", "less_equal": "__ge__",
    "greater": "__lt__", "greater_equal": "__le__",
}  # fmt: skip
_OPERATORS = {
    **_DIFFERENTIABLE, **_COMPARISONS, "floor_divide": "__rfloordiv__",
    "left_shift": "__rlshift__", "right_shift": "__rrshift__",
    "bitwise_and": "__rand__", "bitwise_or": "__ror__", "bitwise_xor": "__rxor__",
}  # fmt: skip

# These give floats, but their derivative is zero.
_STEP_FUNCTIONS = frozenset({"ceil", "floor", "floor_divide", "rint", "sign", "trunc"})

# The arrays that have been warned about, by their id and the ufunc's name.
_warned: weakref.WeakValueDictionary[tuple[int, str], Any] = weakref.WeakValueDictionary()


def _is_symbolic(array: Any) -> bool:
    if array.state is tj.VarState.Mixed:
        return any(map(_is_symbolic, array))
    return array.state is tj.VarState.Symbolic


def _is_traced(name: str, left: Any, right: Any) -> bool:
    """Returns whether the operator `name` is ours to apply to NumPy's `left` and the array."""
    numpy = sys.modules["numpy"]
    if isinstance(left, numpy.generic):
        return True
    if not isinstance(left, numpy.ndarray):
        return False
    if name in _COMPARISONS and left.ndim == 0:
        return True  # That is how a scalar arrives from a comparison.
    if name in _DIFFERENTIABLE and _core.grad_enabled(right):
        return True
    return _core.flag(JitFlag.SymbolicScope) and _is_symbolic(right)


def _apply(name: str, left: Any, right: Any) -> Any:
    if name == "remainder" and tj.is_float_v(right):
        return tj.mod(left, right)
    if tj.is_vector_v(right) and name != "matmul" and left.ndim and len(left) != len(right):
        # It has no item for each component, so NumPy's rules decide what it goes with.
        right = tj.tensor_t(right)(right)
    return getattr(right, _OPERATORS[name])(left)


def _update(target: Any, result: Any) -> None:
    """Gives the other holders of `target` the values of `target += x`, where it can hold them."""
    numpy = sys.modules["numpy"]
    is_recorded = _core.flag(JitFlag.SymbolicScope) or _core.flag(JitFlag.FreezingScope)
    if not is_recorded and numpy.shape(result) == target.shape:
        numpy.copyto(target, numpy.asarray(result))


def _warn(name: str, array: Any) -> None:
    if (id(array), name) in _warned:
        return
    _warned[id(array), name] = array
    level, frame = 3, sys._getframe(2)
    between = ("numpy.", "tracejit._tensors.methods")
    while frame.f_back is not None and frame.f_globals.get("__name__", "").startswith(between):
        level, frame = level + 1, frame.f_back
    warnings.warn(
        f"tracejit: the ufunc '{name}' gives an ndarray, which drops the derivative of this "
        f"{type(array).__name__}. Use tracejit's own function, or detach() the array first.",
        RuntimeWarning,
        level,
    )


def _array_ufunc(self: Any, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
    name, outputs = ufunc.__name__, kwargs.get("out", ())
    if method == "__call__" and name in _OPERATORS and inputs[1] is self:
        left = inputs[0]
        in_place = bool(outputs) and outputs[0] is left and kwargs.keys() <= {"out", "axes"}
        if (in_place or not kwargs) and _is_traced(name, left, self):
            result = _apply(name, left, self)
            if result is not NotImplemented:
                if in_place:
                    _update(left, result)
                return result

    if any(isinstance(x, ArrayBase) for x in (inputs[:1] if method == "at" else outputs)):
        return NotImplemented
    numpy = sys.modules["numpy"]
    if isinstance(kwargs.get("where"), ArrayBase):
        kwargs["where"] = numpy.asarray(kwargs["where"])
    values = [numpy.asarray(x) if isinstance(x, ArrayBase) else x for x in inputs]
    result = getattr(ufunc, method)(*values, **kwargs)
    tracked = [x for x in inputs if isinstance(x, ArrayBase) and _core.grad_enabled(x)]
    if tracked and name not in _STEP_FUNCTIONS:
        first = inputs[0] if method == "at" else result[0] if type(result) is tuple else result
        if numpy.asarray(first).dtype.kind in "fc":
            _warn(name, tracked[0])
    return result


ArrayBase.__array_ufunc__ = _array_ufunc  # type: ignore[attr-defined]
