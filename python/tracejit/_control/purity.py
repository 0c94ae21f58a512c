"""Whether a call can depend on, or change, anything that a walk over its objects does not record.

The walk enters the user's objects and stops at a library's. Each of those must be known to be pure:
a function of its arguments alone, or a value that never changes. Anything else is a doubt.
"""

import contextlib
import functools
import operator
import re
import sys
import types
import weakref
from collections.abc import Iterable, Iterator, MutableMapping, MutableSequence, MutableSet
from typing import Any

from .._core import ArrayBase, Attributes, ObjectGraph, Part
from .code import imported_modules, names_in, package_of
from .reach import (
    CACHED_FUNCTION,
    TRANSPARENT_CLASSES,
    attributes_of,
    is_users_class,
    is_users_scope,
    is_written_in_python,
)
from .uses import uses_in

# A NumPy array up to this size is compared by its contents.
MAX_COMPARED_BYTES = 1 << 14


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# The pure packages, and the exceptions in each.
IMPURE_NAMES = {
    **dict.fromkeys(
        _words(
            "__future__ abc bisect cmath collections collections_abc colorsys copy dataclasses "
            "enum fractions functools heapq itertools math numbers operator re reprlib string "
            "struct types weakref weakrefset"
        ),
        frozenset[str](),
    ),
    "builtins": _words(
        "__import__ breakpoint compile dir eval exec exit help id input locals open print quit"
    ),
    "contextlib": _words("chdir redirect_stderr redirect_stdout"),
    "typing": _words("get_type_hints"),
    "numpy": _words(
        "fromfile fromregex genfromtxt get_printoptions getbufsize geterr geterrcall info load "
        "loadtxt memmap save savetxt savez savez_compressed set_printoptions setbufsize seterr "
        "seterrcall show_config show_runtime"
    ),
    "tracejit": _words(
        "Event assert_equal assert_false assert_true current_device eval expand_threshold explain "
        "flag flush_kernel_cache flush_malloc_cache flush_thread graphviz graphviz_ad "
        "kernel_history kernel_history_clear log_level make_opaque memory_stats print profile "
        "profile_enable profile_mark profile_range reset schedule scoped_set_flag seed set_backend "
        "set_device set_expand_threshold set_flag set_label set_log_level set_thread_count "
        "sync_thread thread_count whos whos_ad"
    ),
}
_PURE_IN_NUMPY = _words("_core core dtypes fft lib linalg polynomial")
# Methods and attributes of pure objects that lead out of what is recorded.
_IMPURE_ATTRIBUTES = _words(
    "__builtins__ __globals__ __subclasses__ __traceback__ cache_clear cache_info cell_contents "
    "ctypes dump gi_frame tofile"
)
# Their objects are constants even where the walk does not enter them.
_PACKAGES_OF_CONSTANTS = _words("dataclasses enum fractions typing")
_GETTERS = (operator.attrgetter, operator.methodcaller)
# A format string can name any attribute.
_FORMATTERS = _words("format format_map get_field vformat")
_REFLECTORS = frozenset(map(id, (getattr, setattr, hasattr, delattr, vars, *_GETTERS)))

# Extension classes whose instances never change, or change only in what the walk lists.
_WATCHED_CLASSES = TRANSPARENT_CLASSES | {
    *(int, float, complex, str, bytes, range, re.Pattern, weakref.ReferenceType, CACHED_FUNCTION),
    *(types.EllipsisType, types.NotImplementedType, types.GenericAlias, types.UnionType),
    *(types.MemberDescriptorType, types.GetSetDescriptorType, types.MethodWrapperType),
    *(operator.itemgetter, *_GETTERS),
}
_WATCHED_CLASS_NAMES = _words("_tuplegetter _lru_list_elem Generic TypeVar")
_UNBOUND_METHODS = (
    types.MethodDescriptorType | types.WrapperDescriptorType | types.ClassMethodDescriptorType
)


def is_pure_module(name: object) -> bool:
    """Returns whether all in a module is pure, but for its package's `IMPURE_NAMES`."""
    package, *inner = str(name).split(".")
    if package == "numpy" and inner:
        return inner[0] in _PURE_IN_NUMPY
    return package.lstrip("_") in IMPURE_NAMES


def _is_pure_name(module: object, name: object) -> bool:
    return is_pure_module(module) and name not in IMPURE_NAMES[package_of(module).lstrip("_")]


def _is_pure_numpy_object(obj: Any) -> bool:
    numpy = sys.modules["numpy"]
    if type(obj) is numpy.ndarray:
        return bool(obj.nbytes <= MAX_COMPARED_BYTES and not obj.dtype.hasobject)
    if isinstance(obj, numpy.ufunc):  # Others come from SciPy, or wrap a Python function.
        return vars(numpy).get(obj.__name__) is obj
    if isinstance(obj, type(numpy.sum)):
        return _is_pure_name(obj.__module__, obj.__name__)
    return isinstance(obj, numpy.dtype | numpy.number | numpy.bool_)


def _is_watched_instance(obj: Any) -> bool:
    cls = type(obj)
    if package_of(cls.__module__) == "numpy":
        return _is_pure_numpy_object(obj)
    if cls.__module__ == "argparse" and cls.__name__ == "Namespace":
        return True
    if is_written_in_python(cls) and attributes_of(cls) == Attributes.SHALLOW:
        return package_of(cls.__module__) in _PACKAGES_OF_CONSTANTS
    return all(
        is_users_class(base)
        or base in _WATCHED_CLASSES
        or (
            _is_pure_name(base.__module__, base.__name__)
            and (
                is_written_in_python(base)
                or issubclass(base, ArrayBase)
                or base.__name__ in _WATCHED_CLASS_NAMES
            )
        )
        for base in cls.__mro__
    )


def _is_pure(obj: Any) -> bool:
    """Judges anything but a module or a user's function."""
    cls = type(obj)
    if cls is types.FunctionType:
        return _is_pure_name(obj.__globals__.get("__name__"), obj.__name__)
    if issubclass(cls, types.BuiltinFunctionType) and obj.__module__ is not None:
        return _is_pure_name(obj.__module__, obj.__name__)
    if issubclass(cls, types.BuiltinFunctionType | _UNBOUND_METHODS):
        # The walk lists the object of a bound method.
        owner = getattr(obj, "__objclass__", object)
        return obj.__name__ not in _IMPURE_ATTRIBUTES and _is_pure(owner)
    if issubclass(cls, type):
        return is_users_class(obj) or _is_pure_name(obj.__module__, obj.__name__)
    return obj is None or cls is bool or _is_watched_instance(obj)


def _has_state(value: Any) -> bool:
    """Judges an attribute of a library's module, which the walk does not enter."""
    is_container = isinstance(value, MutableMapping | MutableSequence | MutableSet)
    return is_container or is_users_class(type(value))


def _describe(obj: Any) -> str:
    if issubclass(type(obj), type | types.FunctionType | types.BuiltinFunctionType):
        return f"{obj.__qualname__}()"
    return f"a {type(obj).__name__}"


class Review:
    """Goes through the objects of a graph for a reason to doubt that it shows all that matters.

    Attributes:
        functions: The user's functions in the graph.
        names: The attributes that they can name.
        reflects: Whether they can reach others too.
        module_attributes: The attributes of libraries that they use, with their modules.
    """

    def __init__(self, graph: ObjectGraph) -> None:
        self._graph = graph
        self._modules: list[types.ModuleType] = []
        self._others: list[Any] = []
        self.functions: list[types.FunctionType] = []
        self.names: set[str] = set()
        self.reflects = False
        self.module_attributes: dict[tuple[types.ModuleType, str], Any] = {}
        for obj in graph.objects():
            cls = type(obj)
            if cls is types.FunctionType and is_users_scope(obj.__globals__):
                self.functions.append(obj)
                names = names_in(obj.__code__)
                self.names |= names.attributes | names.strings
                self.reflects |= names.reflects
            elif issubclass(cls, types.ModuleType):
                self._modules.append(obj)
            elif cls not in (types.CellType, tuple, list, dict):
                self._others.append(obj)
                self.reflects |= id(obj) in _REFLECTORS or cls in _GETTERS

    def doubts(self) -> Iterator[str]:
        """Yields what the code can reach that is not watched, in words."""
        yield from (f".{name}" for name in self.names & _IMPURE_ATTRIBUTES)
        yield from (_describe(obj) for obj in self._others if not self._is_harmless(obj))
        if not all(_names_globals(holder) for _, holder in self._graph.holders(globals)):
            yield "globals() under another name"
        # A module that is only ever followed by a dot is judged by what follows.
        passed_on = [module for module in self._modules if not self._is_only_in_variables(module)]
        for function in self.functions:
            imports = imported_modules(function)
            yield from (f"an import of {name}" for name in imports if not is_pure_module(name))
            for variable, *attributes in uses_in(function.__code__).chains:
                for module in _modules_named(function, variable):
                    yield from self._follow(module, attributes, passed_on)
        seen = set()
        for module in passed_on:  # The list grows.
            if module not in seen:
                seen.add(module)
                yield from self._doubts_of_any_use(module, passed_on)

    def _is_harmless(self, obj: Any) -> bool:
        # Before Python 3.12, a cached_property has a lock.
        return _is_pure(obj) or (
            type(obj).__name__ == "RLock"
            and all(
                type(owner) is functools.cached_property for _, owner in self._graph.holders(obj)
            )
        )

    def _is_only_in_variables(self, module: types.ModuleType) -> bool:
        return all(
            part == Part.CELL or (part == Part.GLOBALS and type(owner) is types.FunctionType)
            for part, owner in self._graph.holders(module)
        )

    def _follow(self, value: Any, attributes: Iterable[str], passed_on: list[Any]) -> Iterator[str]:
        """Judges a chain of attributes that starts at a module, as far as modules go."""
        for name in attributes:
            module, module_name = value, value.__name__
            if is_users_scope(vars(module)):
                if name in ("__dict__", "__getattribute__"):
                    yield f"{module_name}.{name}"
                return
            if not _is_pure_name(module_name, name):
                yield f"{module_name}.{name}"
                return
            if not hasattr(module, name):
                return
            value = self.module_attributes[module, name] = getattr(module, name)
            if not isinstance(value, types.ModuleType):
                if _has_state(value) or value is globals or not _is_pure(value):
                    yield f"{module_name}.{name}"
                self.reflects |= id(value) in _REFLECTORS
                return
        passed_on.append(value)

    def _doubts_of_any_use(self, module: types.ModuleType, passed_on: list[Any]) -> Iterator[str]:
        if self.reflects or not self.names.isdisjoint(_FORMATTERS):
            yield f"any attribute of {module.__name__}"
        elif not is_users_scope(vars(module)):
            if not is_pure_module(module.__name__):
                yield module.__name__
            for name in self.names.intersection(dir(module)):
                yield from self._follow(module, [name], passed_on)


def _names_globals(holder: Any) -> bool:
    return type(holder) is types.FunctionType and "globals" in names_in(holder.__code__).globals


def _modules_named(function: types.FunctionType, variable: str) -> list[types.ModuleType]:
    values: list[Any] = [function.__globals__.get(variable)]
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        if name == variable:
            with contextlib.suppress(ValueError):  # It is not bound yet.
                values.append(cell.cell_contents)
    return [value for value in values if issubclass(type(value), types.ModuleType)]
