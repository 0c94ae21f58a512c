"""Questions about array types (`_v`), and the types that are related to one (`_t`).

Each takes a type or an instance of one.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar, cast

from .. import _core
from .._enums import JitBackend, Named

__all__ = [
    "AnyArray", "Dynamic", "VarState", "VarType", "array_t", "backend_v", "depth_v", "detached_t",
    "diff_array_t", "expr_t", "float16_array_t", "float32_array_t", "float64_array_t",
    "float_array_t", "int8_array_t", "int32_array_t", "int64_array_t", "int_array_t",
    "is_arithmetic_v", "is_array_v", "is_complex_v", "is_diff_v", "is_dynamic_v", "is_float_v",
    "is_half_v", "is_integral_v", "is_jit_v", "is_mask_v", "is_matrix_v", "is_quaternion_v",
    "is_signed_v", "is_special_v", "is_struct_v", "is_tensor_v", "is_unsigned_v", "is_vector_v",
    "itemsize_v", "leaf_t", "mask_t", "matrix_t", "reinterpret_array_t", "replace_shape_t",
    "replace_type_t", "scalar_t", "size_v", "tensor_t", "type_v", "uint8_array_t",
    "uint32_array_t", "uint64_array_t", "uint_array_t", "value_t",
]  # fmt: skip

AnyArray = _core.ArrayBase
"""For annotations: an array of any type."""

Dynamic = -1
"""What `size_v` gives for a type whose arrays choose their own size."""


class VarType(Named):
    """The type of an array's elements. `Void` is that of anything but an array."""

    Void = 0
    Bool = 1
    Int8 = 3
    UInt8 = 4
    Int16 = 5
    UInt16 = 6
    Int32 = 7
    UInt32 = 8
    Int64 = 9
    UInt64 = 10
    Pointer = 11
    Float16 = 13
    Float32 = 14
    Float64 = 15


class VarState(Named):
    """How far an array's contents have been computed.

    `Invalid` is for empty and scalar arrays, `Dirty` for those with a pending scatter, and `Mixed`
    for those whose entries differ. No array is ever `Undefined`.
    """

    Invalid = 0
    Undefined = 1
    Literal = 2
    Unevaluated = 3
    Evaluated = 4
    Dirty = 5
    Symbolic = 6
    Mixed = 7


class _Description(NamedTuple):
    backend: str = "scalar"
    differentiable: bool = False
    element: str = "Void"
    kind: str = "number"
    dims: tuple[int, ...] = ()  # The levels above the flat arrays or numbers.

    def changed(self, **changes: Any) -> Any:
        return _core.array_class(*self._replace(**changes))


Trait = TypeVar("Trait", bound=Callable[..., Any])

_MAX_CLASSES = 1024
_NUMBERS = {float: "Float64", int: "Int64", bool: "Bool"}
_SPECIAL_KINDS = ("complex", "quaternion", "matrix")


def _class(arg: object) -> Any:
    return arg if isinstance(arg, type) else type(arg)


@functools.lru_cache(maxsize=_MAX_CLASSES)
def _describe_class(cls: type) -> _Description:
    fields = _core.describe_class(cls)
    return _Description(*fields) if fields else _Description(element=_NUMBERS.get(cls, "Void"))


def _describe(arg: object) -> _Description:
    return _describe_class(arg if isinstance(arg, type) else type(arg))


def _by_class(trait: Trait) -> Trait:
    """Remembers the answers of a trait that depends on its argument's class alone."""
    answers: dict[type, Any] = {}

    @functools.wraps(trait)
    def look_up(arg: Any) -> Any:
        cls = arg if isinstance(arg, type) else type(arg)
        try:
            return answers[cls]
        except KeyError:
            if len(answers) == _MAX_CLASSES:
                answers.clear()
        return answers.setdefault(cls, trait(cls))

    return cast(Trait, look_up)


@_by_class
def is_array_v(arg: object | None) -> bool:
    """Returns whether `arg` is an array or a tensor."""
    return _describe(arg).kind != "number"


def is_struct_v(arg: object, /) -> bool:
    """Returns whether `arg` lists its fields in a `DRJIT_STRUCT` dictionary."""
    return isinstance(getattr(_class(arg), "DRJIT_STRUCT", None), dict)


@_by_class
def is_tensor_v(arg: object, /) -> bool:
    """Returns whether `arg` is a tensor."""
    return _describe(arg).kind == "tensor"


@_by_class
def is_vector_v(arg: object, /) -> bool:
    """Returns whether `arg` is a vector, such as `Array3f` or `ArrayXf`."""
    described = _describe(arg)
    return described.kind == "array" or (described.kind, described.backend) == ("flat", "scalar")


@_by_class
def is_complex_v(arg: object, /) -> bool:
    """Returns whether `arg` is a complex array."""
    return _describe(arg).kind == "complex"


@_by_class
def is_quaternion_v(arg: object, /) -> bool:
    """Returns whether `arg` is a quaternion."""
    return _describe(arg).kind == "quaternion"


@_by_class
def is_matrix_v(arg: object, /) -> bool:
    """Returns whether `arg` is a matrix."""
    return _describe(arg).kind == "matrix"


@_by_class
def is_special_v(arg: object, /) -> bool:
    """Returns whether `arg` has its own product: a complex array, a quaternion or a matrix."""
    return _describe(arg).kind in _SPECIAL_KINDS


@_by_class
def is_jit_v(arg: object, /) -> bool:
    """Returns whether operations on `arg` are traced."""
    return _describe(arg).backend != "scalar"


@_by_class
def is_diff_v(arg: object, /) -> bool:
    """Returns whether the type of `arg` comes from an `ad` module."""
    return _describe(arg).differentiable


@_by_class
def is_dynamic_v(arg: object, /) -> bool:
    """Returns whether `arg` has an axis whose size its type leaves open."""
    described = _describe(arg)
    return is_jit_v(arg) or described.kind in ("flat", "tensor") or Dynamic in described.dims


@_by_class
def is_mask_v(arg: object, /) -> bool:
    """Returns whether `arg` is a `bool` or an array of them."""
    return _describe(arg).element == "Bool"


@_by_class
def is_float_v(arg: object, /) -> bool:
    """Returns whether `arg` is a `float` or an array of floats of any precision."""
    return _describe(arg).element.startswith("Float")


@_by_class
def is_half_v(arg: object, /) -> bool:
    """Returns whether `arg` is an array of 16-bit floats."""
    return _describe(arg).element == "Float16"


@_by_class
def is_integral_v(arg: object, /) -> bool:
    """Returns whether `arg` is an `int` or an array of integers. Masks do not count."""
    return "Int" in _describe(arg).element


@_by_class
def is_arithmetic_v(arg: object, /) -> bool:
    """Returns whether `arg` holds integers or floats."""
    return _describe(arg).element not in ("Void", "Bool")


@_by_class
def is_signed_v(arg: object, /) -> bool:
    """Returns whether `arg` holds signed integers or floats."""
    return _describe(arg).element.startswith(("Int", "Float"))


@_by_class
def is_unsigned_v(arg: object, /) -> bool:
    """Returns whether `arg` holds unsigned integers or is a mask."""
    return _describe(arg).element.startswith(("UInt", "Bool"))


@_by_class
def size_v(arg: object, /) -> int:
    """Returns the type's fixed length or `Dynamic`; 0 for a tensor and 1 for a non-array."""
    described = _describe(arg)
    if described.dims:
        return described.dims[0]
    return {"flat": Dynamic, "tensor": 0, "number": 1}[described.kind]


@_by_class
def depth_v(arg: object, /) -> int:
    """Returns the number of axes that the type fixes, lanes included; 0 for a tensor."""
    described = _describe(arg)
    has_lanes = described.kind == "flat" or (bool(described.dims) and is_jit_v(arg))
    return len(described.dims) + has_lanes


@_by_class
def itemsize_v(arg: object, /) -> int:
    """Returns the bytes that one element of an array takes."""
    if not is_array_v(arg):
        raise TypeError(f"tracejit.itemsize_v(): needs an array, not {_class(arg).__name__}.")
    element = _describe(arg).element
    return 1 if element == "Bool" else int("".join(filter(str.isdigit, element))) // 8


@_by_class
def type_v(arg: object, /) -> VarType:
    """Returns the type of an array's elements."""
    return VarType[_describe(arg).element] if is_array_v(arg) else VarType.Void


@_by_class
def backend_v(arg: object, /) -> JitBackend:
    """Returns the backend that traces `arg`, or `JitBackend.Invalid` if none does."""
    return JitBackend[_describe(arg).backend.upper()] if is_jit_v(arg) else JitBackend.Invalid


@_by_class
def scalar_t(arg: object, /) -> Any:
    """Returns `float`, `int` or `bool` for an array, and the type of anything else."""
    if not is_array_v(arg):
        return _class(arg)
    return _core.array_class("scalar", False, _describe(arg).element, "number", ())


@_by_class
def value_t(arg: object, /) -> Any:
    """Returns the type of an array's entries, and the type of anything else."""
    described = _describe(arg)
    if not described.dims:
        return scalar_t(arg)
    return described.changed(kind="array", dims=described.dims[1:])


@_by_class
def leaf_t(arg: object, /) -> Any:
    """Returns the innermost array type in `arg`, such as `Float` for a traced `Matrix4f`."""
    if is_tensor_v(arg) or is_special_v(arg):
        return leaf_t(array_t(arg))
    return leaf_t(value_t(arg)) if depth_v(arg) > 1 else _class(arg)


@_by_class
def array_t(arg: object, /) -> Any:
    """Returns the type of `arg.array`: a tensor's storage, or a special type's plain form."""
    if is_tensor_v(arg):
        return _describe(arg).changed(kind="flat")
    return _describe(arg).changed(kind="array") if is_special_v(arg) else _class(arg)


@_by_class
def mask_t(arg: object, /) -> Any:
    """Returns the type that comparisons of `arg` give."""
    return _with_element(arg, "Bool", bool)


@_by_class
def tensor_t(arg: object, /) -> Any:
    """Returns the tensor type with the backend and elements of an array, and otherwise None."""
    return _describe(arg).changed(kind="tensor", dims=()) if is_array_v(arg) else None


@_by_class
def matrix_t(arg: object, /) -> Any:
    """Returns the matrix type that has a vector as its diagonal, or that a square array is."""
    dims = _describe(arg).dims
    if _describe(arg).kind not in ("array", "matrix") or not is_float_v(arg) or dims[0] < 2:
        return None
    size = dims[0]
    rest = dims[2:] if dims[1:2] == (size,) else ()
    return _describe(arg).changed(kind="matrix", dims=(size, size, *rest))


@_by_class
def detached_t(arg: object, /) -> Any:
    """Returns the type like that of `arg` which tracks no derivatives."""
    return _describe(arg).changed(differentiable=False) if is_diff_v(arg) else _class(arg)


@_by_class
def diff_array_t(arg: object, /) -> Any:
    """Returns the type like that of `arg` which tracks derivatives, if its backend has one."""
    if is_diff_v(arg) or not is_jit_v(arg):
        return _class(arg)
    return _describe(arg).changed(differentiable=True)


def _with_element(arg: object, element: str, otherwise: Any) -> Any:
    if not is_array_v(arg):
        return otherwise
    described = _describe(arg)
    loses_algebra = is_special_v(arg) and not element.startswith("Float")
    return described.changed(element=element, kind="array" if loses_algebra else described.kind)


def _with_family(arg: object, family: str, otherwise: type) -> Any:
    return (
        _with_element(arg, f"{family}{itemsize_v(arg) * 8}", None) if is_array_v(arg) else otherwise
    )


def replace_type_t(arg0: object, arg1: VarType, /) -> Any:
    """Returns the array type like `arg0` with the elements `arg1`, or the type of a non-array."""
    return _with_element(arg0, arg1.name, _class(arg0))


def reinterpret_array_t(arg0: object, arg1: VarType, /) -> Any:
    """Like `replace_type_t`, but a non-array gives the Python type of the elements `arg1`."""
    return _with_element(
        arg0, arg1.name, _core.array_class("scalar", False, arg1.name, "number", ())
    )


def replace_shape_t(arg0: object, arg1: Sequence[int], arg2: str | None = None) -> Any:
    """Returns the array type like `arg0` with the shape `arg1`, whose lanes are given as -1.

    `arg2` changes its kind to "array", "matrix", "complex" or "quaternion". Non-arrays keep their
    type.
    """
    described = _describe(arg0)
    if described.kind == "number":
        return _class(arg0)
    if not arg1 or arg2 not in (None, "array", *_SPECIAL_KINDS):
        raise RuntimeError(
            f"tracejit.replace_shape_t(): no {arg2 or 'array'} has the shape {arg1}."
        )
    kind = arg2 or (described.kind if is_special_v(arg0) else "array")
    return described.changed(kind=kind, dims=tuple(arg1[:-1] if is_jit_v(arg0) else arg1))


@_by_class
def float_array_t(arg: object, /) -> Any:
    """Returns the type like `arg` with floats of the same size, or `float` for a non-array."""
    return _with_family(arg, "Float", float)


@_by_class
def int_array_t(arg: object, /) -> Any:
    """Returns the type like `arg` with signed integers of the same size, or `int`."""
    return _with_family(arg, "Int", int)


@_by_class
def uint_array_t(arg: object, /) -> Any:
    """Returns the type like `arg` with unsigned integers of the same size, or `int`."""
    return _with_family(arg, "UInt", int)


@_by_class
def float16_array_t(arg: object, /) -> Any:
    """Returns the type like `arg` with Float16 elements, or `float` for a non-array."""
    return _with_element(arg, "Float16", float)


@_by_class
def float32_array_t(arg: object, /) -> Any:
    """Returns the type like `arg` with Float32 elements, or `float` for a non-array."""
    return _with_element(arg, "Float32", float)


@_by_class
def float64_array_t(arg: object, /) -> Any:
    """Returns the type like `arg` with Float64 elements, or `float` for a non-array."""
    return _with_element(arg, "Float64", float)


@_by_class
def int8_array_t(arg: object, /) -> Any:
    """Returns the type like `arg` with Int8 elements, or `int` for a non-array."""
    return _with_element(arg, "Int8", int)


@_by_class
def int32_array_t(arg: object, /) -> Any:
    """Returns the type like `arg` with Int32 elements, or `int` for a non-array."""
    return _with_element(arg, "Int32", int)


@_by_class
def int64_array_t(arg: object, /) -> Any:
    """Returns the type like `arg` with Int64 elements, or `int` for a non-array."""
    return _with_element(arg, "Int64", int)


@_by_class
def uint8_array_t(arg: object, /) -> Any:
    """Returns the type like `arg` with UInt8 elements, or `int` for a non-array."""
    return _with_element(arg, "UInt8", int)


@_by_class
def uint32_array_t(arg: object, /) -> Any:
    """Returns the type like `arg` with UInt32 elements, or `int` for a non-array."""
    return _with_element(arg, "UInt32", int)


@_by_class
def uint64_array_t(arg: object, /) -> Any:
    """Returns the type like `arg` with UInt64 elements, or `int` for a non-array."""
    return _with_element(arg, "UInt64", int)


def expr_t(*args: Any) -> Any:
    """Returns the type of the sum of `args`, each a value or a type."""
    classes = set(map(_class, args))
    if len(classes) <= 1:
        return classes.pop() if classes else None
    values = [_class(arg).__new__(arg) if isinstance(arg, type) else arg for arg in args]
    try:
        return _core.common_class(*values)
    except RuntimeError as error:
        raise TypeError(str(error)) from None
