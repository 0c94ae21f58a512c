"""Arrays with an object in each lane, and calls on them."""

import collections
import contextlib
import functools
import itertools
import operator
import threading
import weakref
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any, ClassVar

import tracejit as tj

from .. import _core
from .._arrays.stateful import TreeNode, type_module
from .branches import active_of, run_switch
from .modes import is_scalar
from .trees import Node, rebuild

__all__ = ["ObjectArray", "dispatch"]

_NUMBERS = (bool, int, float)

# By the type of the index and the ids of the objects, which each class keeps alive.
_classes: "weakref.WeakValueDictionary[tuple[Any, ...], type[ObjectArray]]" = (
    weakref.WeakValueDictionary()
)
_serial = itertools.count(1)
_lock = threading.RLock()


class ObjectArray:
    """An array with a Python object, or None, in each lane. `dispatch` calls code on them.

    It is a PyTree, so it can be gathered, scattered, selected and kept in a loop's state. The
    distinct objects that it was made from are a part of its type: `type(array)` is a `dtype` for
    `gather` and `zeros`, and `type(array)(objects)` makes another array of that type.

    `array.name(...)` calls that method of each lane's object, and `array.name` reads that
    attribute, which must hold arrays or numbers. `array == x` is a mask, by identity.

    Args:
        objects: Any objects. One that comes several times is traced once by a call.
        index: A traced array of integers. Lane i then has `objects[index[i]]`, and the array has
            the index's backend. Without it, there is a lane for each of `objects`, on the backend
            of `tracejit.auto`.

    Attributes:
        objects: The distinct objects of its type, without None.
    """

    objects: tuple[Any, ...] = ()
    DRJIT_STRUCT: ClassVar[dict[str, type]]
    _numbers: ClassVar[dict[int, int]]  # What `_index` holds for an object, by its id.
    _index: Any  # One more than the place among `objects`, or 0 for None.

    def __new__(cls, objects: Iterable[Any] = (), index: Any = None) -> "ObjectArray":
        if index is not None and not (
            _core.is_traced(index) and tj.is_integral_v(index) and _is_flat(index)
        ):
            raise TypeError(
                f"tracejit.ObjectArray(): `index` must be a flat traced array of integers, not a "
                f"{type(index).__name__}."
            )
        if isinstance(objects, ObjectArray):
            kind, lanes = type(objects), type(objects._index)(objects._index)
        else:
            kind, given = cls, list(objects)
            if cls is ObjectArray:
                types = tj.auto.ad if index is None else type_module(type(index))
                distinct = {id(each): each for each in given if each is not None}
                kind = _class_for(tuple(distinct.values()), types.UInt32)
            lanes = kind.DRJIT_STRUCT["_index"]([kind._number_of(each) for each in given])
        if index is not None:
            lanes = tj.gather(type(lanes), lanes, index)
        self = object.__new__(kind)
        # The walks of frozen functions and of `func` look at instances, and not at our classes.
        self.objects, self._index = kind.objects, lanes
        return self

    @staticmethod
    def _from_table(objects: tuple[Any, ...], index: Any) -> "ObjectArray":
        """For pickles, and for <tracejit/pybind11.h>."""
        array = _class_for(objects, type(index))()
        array._index = index
        return array

    @classmethod
    def _number_of(cls, member: Any) -> int:
        number = cls._numbers.get(id(member))
        if number is None:
            raise ValueError(
                f"tracejit.ObjectArray(): this {type(member).__name__} is not among the objects of "
                "the type. Make one array from all objects, and derive the others from that."
            )
        return number

    def __copy__(self) -> "ObjectArray":
        return type(self)(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return ObjectArray._from_table, (self.objects, self._index)

    def __len__(self) -> int:
        return len(self._index)

    def __getitem__(self, key: Any) -> Any:
        """Returns the object of one lane, or for a slice or an array of indices those lanes."""
        number = self._index[key]
        if isinstance(number, int):
            return self.objects[number - 1] if number else None
        return self._from_table(self.objects, type(self._index)(number))

    def __eq__(self, other: object) -> Any:
        if type(other) is type(self):
            return self._index == other._index
        if isinstance(other, ObjectArray):
            numbers = [0, *map(self._number_or_absent, other.objects)]
            dtype = type(self._index)
            return self._index == tj.gather(dtype, dtype(numbers), other._index)
        return self._index == self._number_or_absent(other)

    def __ne__(self, other: object) -> Any:
        return ~(self == other)

    __hash__ = object.__hash__

    def _number_or_absent(self, member: Any) -> int:
        return self._numbers.get(id(member), len(self.objects) + 1)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not self.objects:
            raise AttributeError(f"'ObjectArray' object has no attribute {name!r}")
        if all([callable(getattr(each, name)) for each in self.objects]):
            return functools.partial(_call_method, self, name)
        return dispatch(self, operator.attrgetter(name))

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in ("objects", "_index"):
            raise AttributeError(
                f"tracejit.ObjectArray: {name!r} cannot be assigned, since that would not reach "
                "the objects. Assign to those, or do it in a function that dispatch() calls."
            )
        object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        kinds = ", ".join(type(each).__name__ for each in self.objects)
        return f"ObjectArray[lanes={len(self)}, objects=({kinds})]"


def _is_flat(array: Any) -> bool:
    return tj.depth_v(array) == 1 and not tj.is_tensor_v(array)


def _class_for(objects: tuple[Any, ...], index_type: type) -> type[ObjectArray]:
    if not tj.is_jit_v(index_type):
        raise TypeError(
            "tracejit.ObjectArray(): the scalar backend has no lanes. Give a traced `index`."
        )
    key = (index_type, *map(id, objects))
    with _lock:
        cls = _classes.get(key)
        if cls is None:
            numbers = {id(each): number for number, each in enumerate((None, *objects))}
            members = {
                "objects": objects,
                "_numbers": numbers,
                "DRJIT_STRUCT": {"_index": index_type},
            }
            # A message about two types must tell them apart.
            name = f"ObjectArray[set of objects {next(_serial)}]"
            cls = _classes[key] = type(name, (ObjectArray,), members | {"__module__": __name__})
        return cls


def _call_method(array: ObjectArray, name: str, /, *args: Any, **kwargs: Any) -> Any:
    return dispatch(
        array, lambda member, /, *a, **k: getattr(member, name)(*a, **k), *args, **kwargs
    )


class _Retyped(BaseException):
    """Numbers were given a type that another result may not have, so the switch starts again."""


class _Column:
    """Gives the numbers in one place of the results the type of its arrays, or else the widest."""

    def __init__(self, types: ModuleType) -> None:
        self._defaults = [types.Bool, types.Int32, types.Float]
        self._array_type: type | None = None
        self._widest = 0
        self.used: set[type] = set()  # The types that numbers got in this run of the switch.

    def lift(self, result: Any) -> Any:
        is_number = type(result) in _NUMBERS
        if is_number:
            self._widest = max(self._widest, _NUMBERS.index(type(result)))
        elif self._array_type is None:
            self._array_type = type(result)
        dtype = self._defaults[self._widest]
        # A fraction must not become an integer, nor an integer a mask.
        if self._array_type is not None and self._widest <= _rank(self._array_type):
            dtype = self._array_type
        if is_number or self.used:
            self.used.add(dtype)
        return dtype(result) if is_number else result


class _Results:
    """Calls the target, and makes arrays of the numbers in what it returns.

    A switch neither watches nor undoes the private attributes of a callable of ours.

    Args:
        types: The module of the results' types.
        target: What to call with each object.
        optional: The objects that the switch passes over if they have no lane.
    """

    def __init__(
        self, types: ModuleType, target: Callable[..., Any], optional: Iterable[Any]
    ) -> None:
        self._columns = collections.defaultdict[str, _Column](lambda: _Column(types))
        self.target = target
        self._unasked = {id(each): each for each in optional}

    def __call__(self, member: Any, /, *args: Any, **kwargs: Any) -> Any:
        self._unasked.pop(id(member), None)
        result = self._lift(Node(self.target(member, *args, **kwargs), ""))
        most_types = max((len(column.used) for column in self._columns.values()), default=0)
        if most_types > (0 if self._unasked else 1):
            for column in self._columns.values():
                column.used.clear()
            raise _Retyped
        return result

    def unasked(self) -> list[Any]:
        """Returns the optional objects that have not been called yet."""
        return list(self._unasked.values())

    def ask(self, member: Any, /, *args: Any, **kwargs: Any) -> None:
        """Notes the types of a call, and has the switch undo it."""
        self(member, *args, **kwargs)
        raise _Retyped

    def _lift(self, node: Node) -> Any:
        value = node.value
        if node.children is None:
            is_numpys = type(value).__module__ == "numpy" and getattr(value, "ndim", None) == 0
            leaf = value.item() if is_numpys else value
            is_lanes = type(leaf) in _NUMBERS or _core.is_traced(leaf)
            return self._columns[node.name].lift(leaf) if is_lanes else value
        if isinstance(value, TreeNode):
            return value
        before = node.children.values()
        after = [self._lift(child) for child in before]
        is_same = all(new is old.value for new, old in zip(after, before, strict=True))
        return value if is_same else rebuild(node.shell, after)


def _rank(dtype: type) -> int:
    return _NUMBERS.index(bool if tj.is_mask_v(dtype) else float if tj.is_float_v(dtype) else int)


def dispatch(inst: Any, target: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Returns `target(inst[i], *args, **kwargs)` in each lane i, and zeros where that is None.

    `inst` is an `ObjectArray`, as C++ arrays of pointers are in Python, or one object for all
    lanes. It is a `switch` with a target for each distinct object, and treats masks, `mode` and
    `label` as that does. The result is differentiable by the arguments and by the arrays that the
    objects hold. A Python or NumPy number anywhere in a result becomes an array, with the type that
    the other objects give there. To find that, evaluated mode also calls those without a lane.

    Of changes to the arguments only scatters stay, so a generator among them does not advance, as
    it does in C++. Return it, or let `target` capture it.
    """
    call = "tracejit.dispatch()"
    if not callable(target):
        raise TypeError(f"{call}: `target` must be a function, not a {type(target).__name__}.")
    if isinstance(inst, _core.ArrayBase | list):
        raise TypeError(
            f"{call}: `inst` must be an ObjectArray, not a {type(inst).__name__}. Make one with "
            "ObjectArray(objects, index), or use switch()."
        )
    mode, label = kwargs.pop("mode", None), kwargs.pop("label", None)
    is_scalar(call, True, mode)
    active = active_of(args, kwargs)
    if not isinstance(inst, ObjectArray):
        if inst is None or active is False:
            return None
        if not _core.is_traced(active):
            return target(inst, *args, **kwargs)
        inst = ObjectArray([inst], type_module(type(active)).UInt32(0))
    if mode == "scalar":
        raise TypeError(f'{call}: the mode "scalar" takes one object, and not an ObjectArray.')
    if not inst.objects:
        raise ValueError(f"{call}: the array has no object to call. Make it from at least one.")

    calls_all = mode == "symbolic" if mode else tj.flag(tj.JitFlag.SymbolicCalls)
    results = _Results(type_module(type(inst._index)), target, () if calls_all else inst.objects)
    targets = [functools.partial(results, each) for each in inst.objects]
    index, active = inst._index - 1, (inst._index != 0) & active
    while True:
        with contextlib.suppress(_Retyped):
            return run_switch(call, index, active, targets, args, kwargs, mode, label)
        # The type of the numbers must not depend on which objects have lanes.
        for member in results.unasked():
            ask = functools.partial(results.ask, member)
            with contextlib.suppress(_Retyped):
                run_switch(call, index, active & False, [ask], args, kwargs, mode, label)
