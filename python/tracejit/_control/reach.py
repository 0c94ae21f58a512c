"""What a walk over Python objects enters. The walk itself is `_core.ObjectGraph`.

It enters all that belongs to the user's program, and tracejit's own objects. Of a library it enters
only what can hold the user's objects: containers, wrappers and closures. It asks here once for each
class, code object and module.
"""

import collections
import contextvars
import functools
import gc
import sys
import threading
import types
import weakref
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from .._core import ArrayBase, Attributes
from .code import imported_modules, is_library, names_in, package_of

Lister = Callable[[Any], Iterable[Any]]

_IMMUTABLE_TYPE, _HEAP_TYPE = 1 << 8, 1 << 9
_ALL_GLOBALS = frozenset({"globals", "eval", "exec"})

# Extension classes whose whole state the walk records.
TRANSPARENT_CLASSES = frozenset(
    {
        *(object, tuple, list, dict, set, frozenset, slice, property, staticmethod, classmethod),
        *(collections.deque, collections.defaultdict, collections.OrderedDict, functools.partial),
        *(types.CellType, types.FunctionType, types.MethodType),
        *(types.MappingProxyType, types.SimpleNamespace),
    }
)
CACHED_FUNCTION = type(functools.cache(len))


class ClassDescription(NamedTuple):
    """How to enter the instances of a class. Tuples, lists, dicts and cells need no description.

    Attributes:
        is_users: Whether the class itself is entered.
        members: The descriptors of its slots.
        lister: Gives whatever else an instance refers to.
        is_transparent: Whether an instance has no other state than all that.
    """

    is_users: bool
    attributes: Attributes
    members: list[Any]
    lister: Lister | None
    is_transparent: bool


class FunctionDescription(NamedTuple):
    """How to enter the functions that have one code object.

    Attributes:
        cells: The names of the closure's cells, or none if it is not entered.
        names: The attributes that it may look up in a module.
        reflects: Whether it may look up any other.
        tallies: The variables that are left out while they hold plain data.
    """

    cells: tuple[str, ...] = ()
    globals: tuple[str, ...] = ()
    reads_all_globals: bool = False
    imports: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    reflects: bool = False
    tallies: frozenset[str] = frozenset()


def is_written_in_python(cls: type) -> bool:
    """Returns whether a class adds nothing to its instances but a dict or slots."""
    has_own_allocator = isinstance(vars(cls).get("__new__"), types.BuiltinFunctionType)
    return cls.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) == _HEAP_TYPE and not has_own_allocator


def is_users_class(cls: type) -> bool:
    """Returns whether a class is part of the user's program."""
    module = getattr(cls, "__module__", None)
    # A class may bear the name of the module whose function made it, or "builtins" under `exec`.
    is_made = module in ("abc", "builtins", "types") and not hasattr(
        sys.modules[module], cls.__name__
    )
    return is_written_in_python(cls) and (is_made or not is_library(package_of(module)))


def is_users_scope(scope: dict[str, Any]) -> bool:
    """Returns whether these globals are part of the user's program."""
    return not is_library(package_of(scope.get("__name__")))


def _bound_object(method: Any) -> Iterable[Any]:
    return (method.__self__,) if method.__module__ is None else ()


def cached_results(function: Any) -> Iterable[Any]:
    """Lists the cache's values and not its dict, so that a new entry is no change of a place."""
    for referent in gc.get_referents(function):
        if type(referent) is not dict:
            yield referent
        elif referent is not vars(function):
            yield from referent.values()


def _instances(holder: Any) -> Iterable[Any]:
    return [item for item in gc.get_referents(holder) if not isinstance(item, type)]


def _numpy_objects(array: Any) -> Iterable[Any]:
    return array.flat if array.dtype.kind == "O" else ()


_LISTERS: dict[type, Lister] = {
    set: set.__iter__,
    frozenset: frozenset.__iter__,
    collections.deque: collections.deque.__iter__,
    collections.OrderedDict: collections.OrderedDict.__iter__,  # Its order is not its dict's.
    contextvars.ContextVar: lambda variable: (variable.get(None),),
    threading.local: lambda local: (threading.local.__getattribute__(local, "__dict__"),),
    types.BuiltinFunctionType: _bound_object,
    weakref.ReferenceType: lambda reference: (weakref.ReferenceType.__call__(reference),),
    CACHED_FUNCTION: cached_results,
    **dict.fromkeys(
        (
            *(types.MappingProxyType, types.MethodWrapperType),
            *(type({}.keys()), type({}.values()), type({}.items())),
        ),
        _instances,
    ),
}


def _is_standard_holder(cls: type) -> bool:
    """Returns whether it is one of Python's iterators, generators or getters."""
    package = package_of(cls.__module__)
    is_iterator = "__next__" in vars(cls) and package in ("builtins", "collections", "itertools")
    return is_iterator or package == "operator"


def _can_hold_users_objects(cls: type) -> bool:
    """Returns whether a library's class is a container, a wrapper or a record."""
    marks = ("__getitem__", "__call__", "__get__", "__contains__", "__dataclass_fields__")
    has_mark = any(mark in vars(base) for base in cls.__mro__ for mark in marks)
    is_namespace = cls.__name__ == "Namespace"
    return has_mark or is_namespace or not TRANSPARENT_CLASSES.isdisjoint(cls.__mro__[:-1])


def attributes_of(cls: type) -> Attributes:
    """Returns which attributes of an instance are recorded, if it has any."""
    is_ours = package_of(cls.__module__) == "tracejit"
    if is_ours and "__call__" in dir(cls):
        # What wraps a user's function keeps its caches under private names.
        return Attributes.PUBLIC
    if is_ours or is_users_class(cls) or _can_hold_users_objects(cls):
        return Attributes.ALL
    return Attributes.SHALLOW


class Reach:
    """The source of `_core.ObjectRules` for a walk that looks for rebound places."""

    watches_contents = False
    # Python's own records in classes and modules, some of which it fills in on first use.
    ignored = (
        *("__annotations__", "__annotations_cache__", "__annotate_func__", "__slotnames__"),
        *("__dataclass_fields__", "__dataclass_params__", "__orig_bases__", "__parameters__"),
        *("__dict__", "__weakref__", "_abc_impl", "_value2member_map_"),
        *("__builtins__", "__loader__", "__spec__", "__warningregistry__"),
    )

    def describe_class(self, cls: type) -> ClassDescription:
        """Returns how to enter a class and its instances."""
        is_users = is_users_class(cls)
        if issubclass(cls, type | types.ModuleType):
            return ClassDescription(is_users, Attributes.NONE, [], None, False)
        if cls is types.FunctionType:
            return ClassDescription(False, Attributes.ALL, [], None, True)

        attributes = attributes_of(cls)
        is_transparent = attributes == Attributes.ALL and all(
            base in TRANSPARENT_CLASSES or is_written_in_python(base) or issubclass(base, ArrayBase)
            for base in cls.__mro__
        )
        members = [
            member
            for base in cls.__mro__
            if base in TRANSPARENT_CLASSES or is_written_in_python(base)
            for name, member in vars(base).items()
            if isinstance(member, types.MemberDescriptorType) and name != "__dict__"
        ]
        if not cls.__dictoffset__ or issubclass(cls, threading.local):
            attributes = Attributes.NONE
        lister = next(filter(None, map(self.lister_of, cls.__mro__)), None)
        return ClassDescription(is_users, attributes, members, lister, is_transparent)

    def lister_of(self, cls: type) -> Lister | None:
        """Returns the lister that this very class gives its instances."""
        if cls is getattr(sys.modules.get("numpy"), "ndarray", None):
            return _numpy_objects
        return _LISTERS.get(cls, _instances if _is_standard_holder(cls) else None)

    def describe_function(self, function: types.FunctionType) -> FunctionDescription:
        """Returns how to enter a function."""
        code, scope = function.__code__, function.__globals__
        if not is_users_scope(scope):
            # The closures of tracejit's decorators hold caches besides the wrapped function.
            is_ours = package_of(scope.get("__name__")) == "tracejit"
            is_wrapper = is_ours and "__wrapped__" in vars(function)
            return FunctionDescription(() if is_wrapper else code.co_freevars)
        names = names_in(code)
        return FunctionDescription(
            cells=code.co_freevars,
            globals=names.globals,
            reads_all_globals="__globals__" in names.attributes
            or not _ALL_GLOBALS.isdisjoint(names.globals),
            imports=imported_modules(function),
            names=("__getattr__", *sorted(names.attributes | names.strings)),
            reflects=names.reflects,
        )

    def describe_module(self, module: types.ModuleType) -> bool:
        """Returns whether to enter a module."""
        return is_users_scope(vars(module))
