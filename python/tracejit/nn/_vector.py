"""Cooperative vectors.

Each is an instance of a subclass of a dynamic vector type such as `ArrayXf`. Results keep the
subclass of their operands, so all elementwise functions, control flow and derivatives apply.
"""

import functools
import numbers
import types
from collections.abc import Callable, Iterator
from typing import Any

import tracejit as tj

from .. import _core
from .._arrays.stateful import type_module
from .._core import ArrayBase


def _components(value: Any) -> Iterator[Any]:
    """Yields the flat arrays and the numbers of a PyTree."""
    if isinstance(value, ArrayBase):
        if tj.is_tensor_v(value):
            if value.ndim == 0:
                yield value.array
            for row in range(len(value) if value.ndim else 0):
                yield from _components(value[row].array if value.ndim == 2 else value[row])
        elif tj.is_jit_v(value) and tj.depth_v(value) == 1:
            yield value
        else:
            for entry in value:
                yield from _components(entry)
    elif isinstance(value, numbers.Real):
        yield value
    elif (children := _core.tree_children(value)) is not None:
        for child in children.values():
            yield from _components(child)
    else:
        raise TypeError(
            f"tracejit.nn.CoopVec(): cannot hold a {type(value).__name__}. Give arrays, numbers or "
            "PyTrees of them."
        )


def _operator(name: str) -> Callable[..., Any]:
    plain = getattr(ArrayBase, name)

    def apply(self: Any, other: Any, /) -> Any:
        if not isinstance(other, ArrayBase | numbers.Real):
            return NotImplemented
        return as_vector(plain(self, self._cooperative_operand(other)))

    return apply


class CoopVec:
    """A vector that each lane has to itself, and that `matvec` multiplies by a shared matrix.

    The arguments are arrays, numbers and PyTrees of them, whose components it takes in order. The
    first traced array gives the type. Iterating gives the components back, as does `Array3f(v)` or
    `ArrayXf(v)`. Arithmetic and elementwise functions work on each component, with a vector of the
    same length and precision, a flat array or a number.
    """

    __slots__ = ()
    __class_getitem__ = classmethod(types.GenericAlias)  # type: ignore[var-annotated]

    def __new__(cls, *args: Any) -> Any:
        if cls is not CoopVec:
            return ArrayBase.__new__(cls)
        arrays = [x for x in _components(args) if isinstance(x, ArrayBase)]
        if not arrays:
            raise (TypeError if args else RuntimeError)(
                "tracejit.nn.CoopVec(): needs at least one traced array, such as a "
                "tracejit.llvm.ad.Float, which gives the type."
            )
        flat = type(arrays[0])
        return ArrayBase.__new__(
            vector_class(tj.diff_array_t(flat) if any(map(tj.is_diff_v, arrays)) else flat)
        )

    def __init__(self, *args: Any) -> None:
        components = list(_components(args))
        ArrayBase.__init__(self, components)  # type: ignore[arg-type]
        widths = {len(x) for x in components if isinstance(x, ArrayBase)} - {1}
        if len(widths) > 1:
            raise RuntimeError(
                f"tracejit.nn.CoopVec(): the components have the sizes {sorted(widths)}. All must "
                "have one size, or 1."
            )

    @property
    def type(self) -> Any:
        """The flat array type of the components."""
        return tj.value_t(self)

    @property
    def index(self) -> int:
        """The number of the first component in the traced graph."""
        return int(next(iter(self)).index)

    def __len__(self) -> int:
        return ArrayBase.__len__(self)  # type: ignore[arg-type]

    def __iter__(self) -> Iterator[Any]:
        # Copies, so that `x += 1` on a component leaves the vector as it is.
        return map(self.type, ArrayBase.__iter__(self))  # type: ignore[arg-type]

    def _cooperative_operand(self, other: Any) -> Any:
        """Checks an operand of an elementwise operation, and gives it the vector's precision."""
        if isinstance(other, CoopVec):
            if len(other) != len(self) or tj.type_v(other) != tj.type_v(self):
                raise RuntimeError(
                    f"tracejit.nn: cannot combine {self!r} with {other!r}. Cooperative vectors "
                    "must have one length and precision."
                )
        elif isinstance(other, ArrayBase):
            if tj.is_tensor_v(other) or tj.depth_v(other) != 1 or not tj.is_jit_v(other):
                raise TypeError(
                    "tracejit.nn: cannot combine a cooperative vector with a "
                    f"{type(other).__name__}. Make that a CoopVec first."
                )
            return tj.replace_type_t(type(other), tj.type_v(self))(other)
        return other

    __add__ = __iadd__ = _operator("__add__")
    __sub__ = __isub__ = _operator("__sub__")
    __mul__ = __imul__ = _operator("__mul__")
    __truediv__ = __itruediv__ = _operator("__truediv__")
    __radd__ = _operator("__radd__")
    __rsub__ = _operator("__rsub__")
    __rmul__ = _operator("__rmul__")
    __rtruediv__ = _operator("__rtruediv__")

    def __reduce__(self) -> tuple[Any, ...]:
        return CoopVec, tuple(self)

    def __repr__(self) -> str:
        flat = self.type
        return f"CoopVec[{flat.__module__}.{flat.__name__}, shape=({len(self)}, {tj.width(self)})]"

    __str__ = __repr__


@functools.cache
def _subclass(base: Any) -> Any:
    return type(base)("CoopVec", (CoopVec, base), {"__module__": __package__, "__slots__": ()})


def vector_class(like: Any) -> Any:
    """Returns the class of cooperative vectors with the elements of an array or its type."""
    kind = like if isinstance(like, type) else type(like)
    return _subclass(tj.replace_type_t(type_module(kind).ArrayXf, tj.type_v(kind)))


def as_vector(array: Any) -> Any:
    """Returns a dynamic vector as a cooperative one, with the same slots."""
    return array if isinstance(array, CoopVec) else _core.as_subclass(vector_class(array), array)


def cast(arg0: CoopVec, arg1: type, /) -> Any:
    """Converts a cooperative vector to the element type of the array type `arg1`."""
    if not isinstance(arg0, CoopVec) or not (isinstance(arg1, type) and tj.is_array_v(arg1)):
        raise TypeError(
            "tracejit.nn.cast(): needs a CoopVec and an array type such as Float16, not a "
            f"{type(arg0).__name__} and {arg1!r}."
        )
    plain = tj.replace_type_t(type_module(arg0.type).ArrayXf, tj.type_v(arg1))
    return as_vector(plain(arg0))
