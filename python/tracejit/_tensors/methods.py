"""The methods and attributes that arrays share with NumPy's."""

from collections.abc import Callable
from typing import Any

import tracejit as tj

from .._core import ArrayBase
from . import shapes, statistics
from .memory import cumsum

_REDUCTIONS = "all any argmax argmin max mean min prod std sum var".split()
_UFUNCS = {
    "all": "logical_and", "any": "logical_or", "max": "maximum", "min": "minimum",
    "prod": "multiply", "sum": "add",
}  # fmt: skip


def _dtype(self: ArrayBase) -> Any:
    """The type of the elements, as the `dtype` of what `numpy()` gives."""
    import numpy

    element = numpy.dtype(tj.type_v(self).name.lower())
    return numpy.result_type(element, numpy.complex64) if tj.is_complex_v(self) else element


def _reshape(self: Any, *shape: Any) -> Any:
    """Returns the elements in row-major order with another shape, in which one size may be -1.

    The sizes may be one tuple. It is a tensor, except that a flat array stays one for one size.
    """
    sizes = shape[0] if len(shape) == 1 and not hasattr(shape[0], "__index__") else shape
    stays_flat = shapes.is_flat(self) and len(sizes) == 1
    is_kept = stays_flat or tj.is_tensor_v(self)
    return shapes.reshape(self if is_kept else tj.tensor_t(self)(self), tuple(sizes))


def _cumsum(value: Any, axis: int | None = None) -> Any:
    return cumsum(_reshape(value, -1)) if axis is None else cumsum(value, axis)


def _method(name: str, function: Callable[..., Any], doc: str) -> Callable[..., Any]:
    def method(self: ArrayBase, axis: Any = ..., **options: Any) -> Any:
        axes = () if axis is ... else (axis,)
        if "out" not in options:
            return function(self, *axes, **options)
        # Such a call comes from `numpy.sum(x)` or its like, which compute on the values.
        import numpy

        if name in _UFUNCS:
            return getattr(numpy, _UFUNCS[name]).reduce(self, *axes, **options)
        return getattr(numpy.asarray(self), name)(*axes, **options)

    method.__name__, method.__qualname__, method.__doc__ = name, f"ArrayBase.{name}", doc
    return method


_reshape.__name__, _reshape.__qualname__ = "reshape", "ArrayBase.reshape"

for _name, _member in [
    ("dtype", property(_dtype)),
    ("reshape", _reshape),
    ("cumsum", _method("cumsum", _cumsum, "The running sum along `axis`, or of all elements.")),
    *[(n, _method(n, getattr(statistics, n), f"See `tracejit.{n}`.")) for n in _REDUCTIONS],
]:
    setattr(ArrayBase, _name, _member)
