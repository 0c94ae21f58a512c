"""How a frozen function looks into, changes and makes each kind of Python object."""

import collections
import copy
import enum
import functools
import sys
import threading
import types
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .._control.code import imported_modules, is_library, names_in, package_of
from .._core import ArrayBase, tree_layout

Opened = tuple[Any, Sequence[Any]]

_HEAP_TYPE = 1 << 9
_CONSTRUCTORS = frozenset({"__init__", "__new__", "__post_init__"})
_METHODS = (types.FunctionType, property, staticmethod, classmethod)


class Unrepeatable(Exception):
    """A call cannot be replayed. The message completes "The function ..."."""


class Kind:
    """Objects that are compared by their label and children, and cannot be changed or made."""

    # Whether only this very object will do, since it may have more state than `open` shows.
    by_identity = False
    # Objects that all instances depend on.
    context: tuple[Any, ...] = ()
    # Whether an instance's `__dict__` counts besides its children.
    has_attributes = False

    def open(self, node: Any) -> Opened:
        """Returns a hashable label, and the children."""
        return None, ()

    def open_all(self, node: Any) -> Opened:
        """Does the same for a new object, of which nothing may be left out."""
        return self.open(node)

    def step(self, label: Any, position: int) -> str:
        """Returns the way to a child, for messages."""
        return f"[{position}]"

    def storer(self, node: Any, old: Any, new: Any) -> Callable[[Any, list[Any]], None]:
        """Returns a function that gives children to an object, whose label goes to `new`."""
        raise Unrepeatable(f"changes a {type(node).__name__}")

    def maker(self, node: Any) -> Callable[[], Any]:
        """Returns a function that makes an empty object like `node`, for a storer to fill."""
        raise Unrepeatable(f"hands out a new {type(node).__name__}")


# The walk handles these four itself.
ATOM, FLOAT, TUPLE, ARRAY = Kind(), Kind(), Kind(), Kind()


class _Parts(Kind):
    def __init__(self, parts: Callable[[Any], Sequence[Any]]) -> None:
        self._parts = parts

    def open(self, node: Any) -> Opened:
        return None, self._parts(node)

    def step(self, label: Any, position: int) -> str:
        return ""


class _Memory(Kind):
    """NumPy's arrays and the like, which change in place."""

    def open(self, node: Any) -> Opened:
        if getattr(getattr(node, "dtype", None), "hasobject", False):
            return node.shape, list(node.flat)
        contents = node.tobytes() if hasattr(node, "tobytes") else bytes(node)
        layout = [getattr(node, name, None) for name in ("shape", "dtype", "format", "typecode")]
        return (contents, *layout), ()


class _Foreign(Kind):
    def open(self, node: Any) -> Opened:
        raise Unrepeatable(f"can reach a {type(node).__name__}, whose contents it cannot watch")


class _Collection(Kind):
    def open(self, node: Any) -> Opened:
        return len(node), list(node)

    def storer(self, node: Any, old: Any, new: Any) -> Callable[[Any, list[Any]], None]:
        def store(target: Any, children: list[Any]) -> None:
            target.clear()
            (target.update if isinstance(target, set) else target.extend)(children)

        return store

    def maker(self, node: Any) -> Callable[[], Any]:
        if type(node) in (list, dict, set):
            return type(node)
        if getattr(node, "__dict__", None):
            return super().maker(node)
        empty = copy.copy(node)
        empty.clear()
        return functools.partial(copy.copy, empty)


class _Dict(_Collection):
    def open(self, node: Any) -> Opened:
        return (tuple(node), tuple(map(type, node))), list(node.values())

    def step(self, label: Any, position: int) -> str:
        return f"[{label[0][position]!r}]"

    def storer(self, node: Any, old: Any, new: Any) -> Callable[[Any, list[Any]], None]:
        def store(target: Any, children: list[Any]) -> None:
            if keys_change:
                target.clear()
            for key, child in zip(new[0], children, strict=True):
                target[key] = child

        keys_change = old != new
        return store


class _Cell(Kind):
    def open(self, node: Any) -> Opened:
        try:
            return True, (node.cell_contents,)
        except ValueError:
            return False, ()

    def step(self, label: Any, position: int) -> str:
        return ""

    def storer(self, node: Any, old: Any, new: Any) -> Callable[[Any, list[Any]], None]:
        if not new:
            return super().storer(node, old, new)
        return lambda target, children: setattr(target, "cell_contents", children[0])


class _Namespace(Kind):
    """Objects whose label is a tuple of their children's names."""

    def step(self, label: Any, position: int) -> str:
        return f".{label[position]}"

    def storer(self, node: Any, old: Any, new: Any) -> Callable[[Any, list[Any]], None]:
        if not set(old or ()) <= set(new):
            raise Unrepeatable("deletes an attribute")

        def store(target: Any, children: list[Any]) -> None:
            for name, child in zip(new, children, strict=True):
                self.assign(target, name, child)

        return store

    def assign(self, node: Any, name: str, value: Any) -> None:
        """Sets one child, past any hooks of the class, which ran when the call was traced."""
        attributes = getattr(node, "__dict__", None)
        if attributes is None or isinstance(
            getattr(type(node), name, None), types.MemberDescriptorType
        ):
            object.__setattr__(node, name, value)
        else:
            attributes[name] = value


class _Instance(_Namespace):
    """`fields` always count, all attributes if it is None, and others if some code names them."""

    def __init__(self, table: "Kinds", cls: type, fields: frozenset[str] | None) -> None:
        self._table, self._fields = table, fields
        self._slots = [
            name
            for base in cls.__mro__
            if "__slots__" in vars(base)
            for name, member in vars(base).items()
            if isinstance(member, types.MemberDescriptorType)
        ]

    def _attributes(self, node: Any) -> dict[str, Any]:
        attributes = getattr(node, "__dict__", {})
        if not self._slots:
            return attributes
        return attributes | {n: getattr(node, n) for n in self._slots if hasattr(node, n)}

    def open(self, node: Any) -> Opened:
        fields, named = self._fields, self._table.named
        if fields is None or self._table.reflects:
            return self.open_all(node)
        attributes = self._attributes(node)
        names = tuple([name for name in attributes if name in named or name in fields])
        return names, [attributes[name] for name in names]

    def open_all(self, node: Any) -> Opened:
        attributes = self._attributes(node)
        return tuple(attributes), list(attributes.values())

    def maker(self, node: Any) -> Callable[[], Any]:
        cls = type(node)
        if cls is types.SimpleNamespace:
            return cls
        is_foreign = self.by_identity and not self._table.is_own(cls.__module__)
        if is_foreign or not all(base.__flags__ & _HEAP_TYPE for base in cls.__mro__[:-1]):
            return super().maker(node)
        return functools.partial(object.__new__, cls)


class _Module(_Namespace):
    by_identity = True

    def __init__(self, table: "Kinds") -> None:
        self._table = table

    def open(self, node: Any) -> Opened:
        attributes = vars(node)
        if not self._table.is_own(attributes.get("__name__")):
            return (), ()
        named, reflects = self._table.named, self._table.reflects
        names = tuple([n for n in attributes if n in named or (reflects and n[:2] != "__")])
        return names, [attributes[name] for name in names]


class _Members:
    """The attributes that one class defines, as its instances or those who name it see them."""

    def __init__(self, cls: type, extra: frozenset[str]) -> None:
        self.cls, self.extra = cls, extra


class _MembersKind(_Namespace):
    def __init__(self, table: "Kinds") -> None:
        self._table = table

    def open(self, node: Any) -> Opened:
        attributes, named, extra = vars(node.cls), self._table.named, node.extra
        reflects = self._table.reflects
        names = tuple(
            [n for n in attributes if n in named or n in extra or (reflects and n[:1] != "_")]
        )
        return names, [attributes[name] for name in names]

    def assign(self, node: Any, name: str, value: Any) -> None:
        if vars(node.cls).get(name, node) is not value:
            setattr(node.cls, name, value)


class _Function(Kind):
    """Its children are the globals that it names, then its cells, imports and defaults."""

    def __init__(self, table: "Kinds") -> None:
        self._table = table
        self._plans: dict[int, tuple[Any, ...]] = {}

    def _plan(self, node: Any) -> tuple[Any, ...]:
        code = node.__code__
        # The cell of super() would lead to the constructor, which names every attribute.
        cells = tuple(i for i, name in enumerate(code.co_freevars) if name != "__class__")
        if not self._table.is_own(node.__globals__.get("__name__")):
            return code, (), cells, ()
        names = names_in(code)
        self._table.learn(names.attributes, names.reflects)
        return code, names.globals, cells, tuple(filter(self._table.is_own, imported_modules(node)))

    def open(self, node: Any) -> Opened:
        # Code objects are slow to hash. The plan keeps this one alive, and so its id unique.
        number = id(node.__code__)
        plan = self._plans.get(number) or self._plans.setdefault(number, self._plan(node))
        _, variables, cells, imports = plan
        scope, closure = node.__globals__, node.__closure__
        names = tuple([name for name in variables if name in scope])
        children = [scope[name] for name in names]
        for i in cells:
            children.append(closure[i])
        if imports:
            children += map(sys.modules.get, imports)
        children += node.__defaults__, node.__kwdefaults__
        return (number, names), children

    def step(self, label: Any, position: int) -> str:
        code, _, cells, imports = self._plans[label[0]]
        names = (*label[1], *(code.co_freevars[i] for i in cells), *imports, "defaults", "defaults")
        return f" > {names[position]}"

    def storer(self, node: Any, old: Any, new: Any) -> Callable[[Any, list[Any]], None]:
        if old[0] != new[0] or not set(old[1]) <= set(new[1]):
            return super().storer(node, old, new)
        return lambda target, children: target.__globals__.update(
            zip(new[1], children, strict=False)
        )


class Kinds(dict[type, Kind]):
    """The kind of each class, and the attribute names in the code that one function has reached."""

    def __init__(self, package: str) -> None:
        super().__init__({float: FLOAT, tuple: TUPLE, _Members: _MembersKind(self)})
        self.named: frozenset[str] = frozenset()
        self.reflects = False
        # The function's own package counts even if it is installed.
        self._package = None if package in ("tracejit", *sys.stdlib_module_names) else package
        self._lock = threading.Lock()
        self._owners: dict[object, bool] = {}
        self._members: dict[tuple[type, bool], tuple[_Members, ...]] = {}

    def is_own(self, module_name: object) -> bool:
        """Returns whether a module is part of the user's program, and not of a library."""
        is_own = self._owners.get(module_name)
        if is_own is None:
            package = package_of(module_name)
            is_own = self._owners[module_name] = package == self._package or not is_library(package)
        return is_own

    def learn(self, names: Iterable[str], reflects: bool) -> None:
        """Adds to the names, which makes `named` a new object."""
        with self._lock:
            self.reflects |= reflects
            self.named = frozenset([*self.named, *names])

    def members(self, cls: type, constructs: bool = True) -> tuple[_Members, ...]:
        """Returns what the user's classes among the bases of `cls` define."""
        members = self._members.get((cls, constructs))
        if members is not None:
            return members
        own = [base for base in cls.__mro__ if self.is_own(base.__module__)]
        # Python calls special methods without naming them, and a library's base class may call any.
        has_callers = len(own) < len(cls.__mro__) - 1
        found = []
        for base in own:
            methods = {name for name, value in vars(base).items() if isinstance(value, _METHODS)}
            extra = {name for name in methods if has_callers or name.startswith("__")}
            extra -= {"__repr__", "__str__", *(() if constructs else _CONSTRUCTORS)}
            found.append(_Members(base, frozenset(extra) | _fields(cls)))
        return self._members.setdefault((cls, constructs), tuple(found))

    def additions(self, node: Any) -> tuple[Any, ...]:
        """Returns what a subclass adds to an array, a tuple or a collection."""
        return getattr(node, "__dict__", None), *self.members(type(node), constructs=False)

    def __missing__(self, cls: type) -> Kind:
        kind = self._classify(cls)
        if kind not in (ATOM, FLOAT, ARRAY, TUPLE):
            kind.context = self.members(cls, constructs=False)
        return self.setdefault(cls, kind)

    def _classify(self, cls: type) -> Kind:
        is_own = self.is_own(cls.__module__)
        if issubclass(cls, ArrayBase):
            return ARRAY
        if issubclass(cls, tuple):
            return TUPLE
        if issubclass(cls, float | complex):
            return FLOAT
        if issubclass(cls, int | str | bytes | enum.Enum | types.NoneType):
            return ATOM
        if issubclass(cls, type):
            return _Class(self)
        if cls is types.FunctionType:
            return _Function(self)
        if cls is types.CellType:
            return _Cell()
        if issubclass(cls, types.ModuleType):
            return _Module(self)
        if issubclass(cls, dict | list | set | collections.deque):
            kind: Kind = _Dict() if issubclass(cls, dict) else _Collection()
            kind.has_attributes = is_own and cls.__dictoffset__ != 0
            return kind
        for base in cls.__mro__:
            if parts := PARTS.get(base):
                return _Parts(parts)
        if not is_own and (hasattr(cls, "tobytes") or cls is bytearray):
            return _Memory()
        if not is_own and hasattr(cls, "__dlpack__"):
            return _Foreign()

        has_value = cls.__hash__ not in (None, object.__hash__)
        is_ours = any(package_of(base.__module__) == "tracejit" for base in cls.__mro__)
        fields = _fields(cls)
        if has_value and not (is_own or is_ours or fields):
            return ATOM
        # A library's containers and wrappers use attributes that no code of the user's names.
        is_container = not is_own and not {"__getitem__", "__call__"}.isdisjoint(dir(cls))
        kind = _Instance(self, cls, None if is_ours or has_value or is_container else fields)
        kind.by_identity = not (is_ours or has_value or fields)
        return kind


class _Class(Kind):
    def __init__(self, table: Kinds) -> None:
        self._table = table

    def open(self, node: Any) -> Opened:
        return node, self._table.members(node)

    def step(self, label: Any, position: int) -> str:
        return ""


def _fields(cls: type) -> frozenset[str]:
    return frozenset(tree_layout(cls)[1])


def _bound_builtin(method: Any) -> Sequence[Any]:
    owner = method.__self__
    if owner is None or isinstance(owner, types.ModuleType):
        return method.__name__, getattr(owner, "__name__", None), method.__qualname__
    return method.__name__, owner


# Immutable objects that stand for some others.
PARTS: dict[type, Callable[[Any], Sequence[Any]]] = {
    types.MethodType: lambda method: (method.__func__, method.__self__),
    types.BuiltinMethodType: _bound_builtin,
    types.MappingProxyType: lambda proxy: (tuple(proxy.items()),),
    functools.partial: lambda partial: (partial.func, partial.args, partial.keywords),
    functools.cached_property: lambda cached: (cached.func,),
    property: lambda member: (member.fget, member.fset),
    staticmethod: lambda member: (member.__func__,),
    classmethod: lambda member: (member.__func__,),
    weakref.ReferenceType: lambda reference: (reference(),),
    slice: lambda part: (part.start, part.stop, part.step),
}
