"""Picks the way in which a frozen function treats the instances of each class."""

import collections
import enum
import functools
import io
import sys
import types
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from .._control.code import package_of
from .._control.reach import CACHED_FUNCTION, Reach, is_written_in_python
from .._core import ArrayBase, tree_layout
from . import containers, namespaces
from .containers import ARRAY, ATOM, FLOAT, TUPLE, Kind, Opened, Unrepeatable
from .namespaces import Members, is_code, is_special, slots_of
from .usage import Scope, Usage

_CONSTRUCTORS = frozenset({"__init__", "__new__", "__post_init__"})
_SCALARS = (int, float, complex, str, bytes)
_HOLDERS = (containers.Cache, containers.Collection, containers.Memory, containers.Parts)
# The special methods that change what an operator or a statement does by appearing in a class.
_HOOKS = frozenset(
    {
        *filter(is_special, {*dir(int), *dir(set), *dir(dict)}.difference(dir(object))),
        *(f"__{name}__" for name in "eq ne lt le gt ge call next missing copy deepcopy".split()),
        *(f"__i{name}__" for name in "add mul truediv floordiv mod pow matmul".split()),
        *("__matmul__", "__rmatmul__", "__ilshift__", "__irshift__"),
    }
)
# A program may make classes and functions without end.
_MOST_DESCRIPTIONS = 1024


class Kinds(dict[type, Kind]):
    """The kind of each class that one function has reached."""

    def __init__(self, package: str) -> None:
        self.usage = Usage(package)
        self._members: dict[tuple[type, bool], tuple[Members, ...]] = {}
        self._slots: dict[type, list[str]] = {}
        self._functions = namespaces.Function(self.usage)
        self._fixed: dict[type, Kind] = {
            types.FunctionType: self._functions,
            Members: namespaces.MembersKind(self.usage),
            Scope: namespaces.ScopeKind(self.usage),
            namespaces.Attached: namespaces.AttachedKind(self.usage),
            namespaces.Slots: namespaces.SlotsKind(self.usage),
        }

    def bound(self, live_count: int) -> None:
        """Forgets all descriptions if there are far more than a call with so many objects needs."""
        count = len(self) + len(self._members) + len(self._functions.plans)
        if count > _MOST_DESCRIPTIONS + 4 * live_count:
            for table in (self, self._members, self._slots, self._functions.plans):
                table.clear()

    def members(self, cls: type, constructs: bool = True) -> tuple[Members, ...]:
        """Returns what the user's classes among the bases of `cls` define."""
        members = self._members.get((cls, constructs))
        if members is not None:
            return members
        own = [base for base in cls.__mro__ if self.usage.owns_class(base)]
        # Python calls special methods without naming them, and tracejit's base classes call others.
        is_enum = issubclass(cls, enum.Enum)
        has_callers = _is_ours(cls) and not issubclass(cls, ArrayBase)
        found = []
        for base in own:
            extra = {
                name
                for name, value in vars(base).items()
                if (has_callers or is_special(name))
                and (is_code(value) or callable(value))
                and not isinstance(value, types.GetSetDescriptorType | types.MemberDescriptorType)
            }
            extra -= {"__repr__", "__str__", *(_CONSTRUCTORS if is_enum or not constructs else ())}
            if is_enum and constructs:
                extra.add("_member_map_")
            found.append(Members(base, _HOOKS.union(extra, _fields(cls))))
        return self._members.setdefault((cls, constructs), tuple(found))

    def additions(self, node: Any) -> tuple[Any, ...]:
        """Returns what a subclass adds to an array, a tuple, a collection or a number."""
        cls = type(node)
        if self[cls].is_sparing:
            return (namespaces.Attached(node),)
        slots = self._slots.get(cls)
        if slots is None:
            has_factory = issubclass(cls, collections.defaultdict)
            slots = self._slots[cls] = slots_of(cls) + ["default_factory"] * has_factory
        additions = (getattr(node, "__dict__", None), *self.members(cls, constructs=False))
        return (namespaces.Slots(node, slots), *additions) if slots else additions

    def __missing__(self, cls: type) -> Kind:
        is_own = self.usage.owns_class(cls)
        kind = self._fixed.get(cls) or self._of_builtin(cls, is_own)
        kind = kind or self._of_holder(cls, is_own) or self._of_instance(cls, is_own)
        if isinstance(kind, _HOLDERS) and cls.__dictoffset__ and not kind.has_attributes:
            kind.has_attributes = kind.is_sparing = True
        if kind not in (ATOM, FLOAT, ARRAY, TUPLE):
            kind.context = self.members(cls, constructs=False)
        return self.setdefault(cls, kind)

    def _of_builtin(self, cls: type, is_own: bool) -> Kind | None:
        if issubclass(cls, ArrayBase):
            return ARRAY
        if issubclass(cls, tuple):
            return TUPLE
        if issubclass(cls, enum.Enum) and is_own:
            kind: Kind = namespaces.Instance(self.usage, cls, frozenset({"_value_"}))
            kind.by_identity = True
            return kind
        if issubclass(cls, _SCALARS) and is_own:
            return containers.Scalar(next(base for base in _SCALARS if issubclass(cls, base)))
        if issubclass(cls, float | complex):
            return FLOAT
        if issubclass(cls, (*_SCALARS, enum.Enum, types.NoneType)):
            return ATOM
        if issubclass(cls, type):
            return _Class(self)
        if cls is types.CellType:
            return containers.Cell()
        if issubclass(cls, types.ModuleType):
            return namespaces.Module(self.usage)
        for base, make in _COLLECTIONS.items():
            if issubclass(cls, base):
                kind = make()
                kind.has_attributes = is_own or issubclass(cls, collections.defaultdict)
                return kind
        return None

    def _of_holder(self, cls: type, is_own: bool) -> Kind | None:
        """Returns the kind of a class in C that holds other objects or memory."""
        if cls is CACHED_FUNCTION:
            return containers.Cache()
        base_names = {base.__name__ for base in cls.__mro__}
        has_memory = not base_names.isdisjoint(("ndarray", "bytearray", "mmap", "_CData"))
        is_extension = not all(map(is_written_in_python, cls.__mro__[:-1]))
        parts = next(filter(None, map(PARTS.get, cls.__mro__)), None)
        lister = next(filter(None, map(Reach().lister_of, cls.__mro__)), None)
        if parts:
            kind: Kind = containers.Parts(parts)
        elif has_memory or (not is_own and hasattr(cls, "tobytes")):
            kind = containers.Memory()
        elif not is_own and hasattr(cls, "__dlpack__"):
            return containers.Foreign()
        elif is_extension and hasattr(cls, "__next__") and not issubclass(cls, io.IOBase):
            return containers.Foreign()
        elif lister:
            kind = containers.Parts(lambda node: tuple(lister(node)))
        else:
            return None
        kind.has_attributes = is_own or "MaskedArray" in base_names
        return kind

    def _of_instance(self, cls: type, is_own: bool) -> Kind:
        has_value = cls.__hash__ not in (None, object.__hash__)
        is_ours = _is_ours(cls)
        fields = _fields(cls)
        if has_value and not (is_own or is_ours or fields):
            return ATOM
        # A library's containers and wrappers use most of their attributes.
        is_container = not is_own and not {"__getitem__", "__call__"}.isdisjoint(dir(cls))
        counted = None if is_ours or has_value or is_container else fields
        if getters := [] if is_ours else _getters(cls):
            kind: Kind = namespaces.Extension(self.usage, cls, counted, getters)
        else:
            kind = namespaces.Instance(self.usage, cls, counted)
        kind.by_identity = not (is_ours or has_value or fields)
        return kind


class _Class(Kind):
    def __init__(self, table: Kinds) -> None:
        self._table = table

    def open(self, node: Any) -> Opened:
        return node, self._table.members(node)


def _is_ours(cls: type) -> bool:
    return any(package_of(base.__module__) == "tracejit" for base in cls.__mro__)


def _fields(cls: type) -> frozenset[str]:
    return frozenset(tree_layout(cls)[1])


def _getters(cls: type) -> list[str]:
    """Returns the public attributes that the bases of a class compute in C."""
    if all(map(is_written_in_python, cls.__mro__[:-1])):
        return []
    return [
        name
        for base in cls.__mro__
        for name, member in vars(base).items()
        if hasattr(type(member), "__set__") and name[:1] != "_"
        if not isinstance(getattr(member, "fget", None), types.FunctionType)
        if "__slots__" not in vars(base)
    ]


def _bound_builtin(method: Any) -> Sequence[Any]:
    if method is globals:
        raise Unrepeatable("can reach globals() under another name")
    owner = method.__self__
    if owner is None or isinstance(owner, types.ModuleType):
        return method.__name__, getattr(owner, "__name__", None), method.__qualname__
    return method.__name__, owner


def _referent(proxy: Any) -> Sequence[Any]:
    try:
        return (proxy.__init__.__self__,)
    except ReferenceError:
        return ()
    except AttributeError:
        raise Unrepeatable("can reach a weak proxy, whose object it cannot find") from None


_COLLECTIONS: dict[type, Callable[[], Kind]] = {
    dict: containers.Dict,
    collections.deque: containers.Deque,
    **dict.fromkeys((list, set, frozenset), containers.Collection),
}

# Immutable objects that stand for some others.
PARTS: dict[type, Callable[[Any], Sequence[Any]]] = {
    types.MethodType: lambda method: (method.__func__, method.__self__),
    types.BuiltinMethodType: _bound_builtin,
    types.MethodWrapperType: lambda method: (method.__name__, method.__self__),
    types.MappingProxyType: lambda proxy: (tuple(proxy.items()),),
    functools.partial: lambda partial: (partial.func, partial.args, partial.keywords),
    functools.cached_property: lambda cached: (cached.func,),
    property: lambda member: (member.fget, member.fset),
    staticmethod: lambda member: (member.__func__,),
    classmethod: lambda member: (member.__func__,),
    weakref.ReferenceType: lambda reference: (reference(),),
    weakref.ProxyType: _referent,
    weakref.CallableProxyType: _referent,
    slice: lambda part: (part.start, part.stop, part.step),
    namespaces.Import: lambda module: (sys.modules.get(module.name),),
}
