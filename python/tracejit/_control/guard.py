"""Decides whether a function that was traced once would trace the same again.

A guard records all that the function and its arguments lead to, and holds while none of it has
changed. It never guesses: if the code can reach something whose state is not recorded (`purity.py`)
or the call has changed something, the guard cannot be sealed, and the function is traced each time.

The one exception lets people count traces. A variable or attribute that the code only tallies in
(`uses.py`) is never read, so it is left out for as long as it holds plain data.
"""

import abc
import struct
import sys
import types
import weakref
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Generic

from .._core import ArrayBase, ObjectGraph, ObjectRules
from .code import names_in
from .purity import MAX_COMPARED_BYTES, Review
from .reach import FunctionDescription, Lister, Reach, is_users_class
from .uses import CONSTRUCTORS, uses_in

# Bases that never read an attribute of their instances.
_INERT_BASES = (object, abc.ABC, Generic, types.SimpleNamespace)
# Class attributes that list the fields which libraries read.
_FIELD_LISTS = ("DRJIT_STRUCT", "__dataclass_fields__", "__match_args__")


def _numpy_contents(array: Any) -> Iterable[Any]:
    is_small = array.nbytes <= MAX_COMPARED_BYTES and type(array) is sys.modules["numpy"].ndarray
    return (array.tobytes(), array.dtype, *array.shape) if is_small else ()


class _GuardReach(Reach):
    watches_contents = True

    def lister_of(self, cls: type) -> Lister | None:
        if cls is getattr(sys.modules.get("numpy"), "ndarray", None):
            return _numpy_contents
        return super().lister_of(cls)

    def describe_function(self, function: types.FunctionType) -> FunctionDescription:
        description = super().describe_function(function)
        if not description.names:  # It is a library's.
            return description
        return description._replace(tallies=uses_in(function.__code__).tallied_variables)


_RULES = ObjectRules(_GuardReach())


class Guard:
    """Watches what a call can read. Make it before tracing, and seal it afterwards.

    Args:
        f: The function.
        others: The leaves of the arguments that are no arrays, and the classes of their containers.
        on_death: Called when one of those that is an object of the user's, such as `self`, dies.
            The guard does not keep it alive, and never holds again.

    Attributes:
        doubt: Why the call cannot be replayed, in words, or None.
    """

    __slots__ = ("_graph", "_module_attributes", "_roots", "doubt")

    def __init__(
        self, f: Any, others: Iterable[Any], on_death: Callable[[Any], object] | None = None
    ) -> None:
        self._roots = (f, *(weakref.ref(o, on_death) if _can_be_weak(o) else o for o in others))
        graph = ObjectGraph(_RULES, self._roots, (), frozenset())
        review = Review(graph)
        unwatched = next(review.doubts(), None)
        self.doubt = unwatched and f"can reach {unwatched}"
        if not unwatched and (tallies := _tallied_attributes(review, graph)):
            graph = ObjectGraph(_RULES, self._roots, (), tallies)
        self._graph = None if unwatched else graph
        self._module_attributes = [(*key, value) for key, value in review.module_attributes.items()]

    def arrays(self) -> list[Any]:
        """Returns the arrays that the function can reach, until the guard is sealed."""
        objects = self._graph.objects() if self._graph is not None else ()
        return [obj for obj in objects if issubclass(type(obj), ArrayBase)]

    def seal(self) -> bool:
        """Returns whether the call can be replayed. From now on the guard keeps no array alive."""
        if self._graph is not None and not self.holds():
            self._graph, self.doubt = None, "changes something that it can reach"
        if self._graph is not None:
            self._graph.weaken()
        return self._graph is not None

    def holds(self) -> bool:
        """Returns whether everything is as it was before the call was traced."""
        for module, name, value in self._module_attributes:
            if getattr(module, name, self) is not value:
                return False
        return self._graph is not None and self._graph.holds(self._roots)


def _can_be_weak(obj: Any) -> bool:
    return bool(type(obj).__weakrefoffset__) and is_users_class(type(obj))


def _tallied_attributes(review: Review, graph: ObjectGraph) -> frozenset[str]:
    """Returns the names of the attributes that nothing reads, and some code tallies in."""
    names: set[str] = set()
    for function in review.functions:
        names |= uses_in(function.__code__).tallied_attributes
    if not names or review.reflects or not review.names.isdisjoint(("copy", "deepcopy")):
        return frozenset()
    for function in review.functions:
        code = function.__code__
        others = uses_in(code).other_attributes
        if code.co_name not in CONSTRUCTORS and not others.isdisjoint(CONSTRUCTORS):
            return frozenset()  # It may run a constructor on an object that exists.
        names -= others | names_in(code).strings
    for obj in graph.objects():
        names -= _attributes_that_libraries_read(obj)
    return frozenset(names)


def _attributes_that_libraries_read(obj: Any) -> set[str]:
    if issubclass(type(obj), type):
        return {name for fields in _FIELD_LISTS for name in vars(obj).get(fields, ())}
    bases = type(obj).__mro__
    if all(base in _INERT_BASES or is_users_class(base) for base in bases):
        return set()
    attributes = getattr(obj, "__dict__", {})
    if isinstance(obj, types.FunctionType | types.ModuleType) or "__wrapped__" in attributes:
        return set()
    return set(attributes).union(*map(vars, bases))


def key_of(others: Iterable[Any]) -> Hashable:
    """Returns a key that is equal for equal numbers and strings, and otherwise the same objects.

    It is valid while those objects live, which they do if a guard that was made with them holds.
    """
    return tuple(map(_key, others))


def _key(value: Any) -> Hashable:
    cls = type(value)
    if cls is float:  # Equality confuses the two zeros, and denies that NaN is NaN.
        return cls, struct.pack("d", value)
    if cls in (int, bool, str, bytes, range):
        return cls, value if cls is not range else (value.start, value.stop, value.step)
    if cls is complex:
        return cls, struct.pack("dd", value.real, value.imag)
    if cls is types.MethodType:  # Each mention of a method makes a new one.
        return cls, id(value.__func__), id(value.__self__)
    if cls.__module__ == "numpy":
        numpy = sys.modules["numpy"]
        if isinstance(value, numpy.number | numpy.bool_):
            return value.dtype, value.tobytes()
    return id(value)
