"""How a frozen function looks into, changes and makes objects of which only some names count.

Which ones is up to the function's `Usage`.
"""

import contextlib
import functools
import os
import sys
import types
from collections.abc import Callable, Sequence
from typing import Any

from .._control.code import imported_modules, names_in, package_of
from .._control.reach import is_users_class, is_users_scope
from .containers import PLAIN_TYPES, Kind, Opened, Storer, Unrepeatable
from .usage import Usage, globals_used_by

_HEAP_TYPE = 1 << 9
# That of super() would lead to the constructors, and singledispatch() has its registry besides.
_IDLE_CELLS = ("__class__", "dispatch_cache")
_DATA_TYPES = PLAIN_TYPES | {list, dict, types.SimpleNamespace}


def is_special(name: object) -> bool:
    """Returns whether a name is one of Python's own."""
    return isinstance(name, str) and name[:2] == name[-2:] == "__"


def is_code(value: Any) -> bool:
    """Returns whether a class attribute is a method or a descriptor, and not data."""
    return hasattr(type(value), "__get__")


def slots_of(cls: type) -> list[str]:
    """Returns the names of the slots that the instances of a class have."""
    return [
        name
        for base in cls.__mro__
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if isinstance(member, types.MemberDescriptorType)
    ]


class Namespace(Kind):
    """Objects whose label is a tuple of their children's names."""

    def __init__(self, usage: Usage) -> None:
        self._usage = usage

    def step(self, label: Any, position: int) -> str:
        return f".{label[position]}"

    def storer(self, node: Any, old: Any, new: Any) -> Storer:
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


class Instance(Namespace):
    """`fields` always count, and all attributes if it is None."""

    def __init__(self, usage: Usage, cls: type, fields: frozenset[str] | None) -> None:
        super().__init__(usage)
        self.fields = fields
        self._slots = slots_of(cls)
        self._is_indirect = bool(self._slots)  # Whether `attributes` is more than the dict.
        self._class_id = id(cls)

    def attributes(self, node: Any) -> dict[str, Any]:
        """Returns all of them. The dict may be the object's own."""
        attributes = getattr(node, "__dict__", {})
        if not self._slots:
            return attributes
        return attributes | {n: getattr(node, n) for n in self._slots if hasattr(node, n)}

    def open(self, node: Any) -> Opened:
        fields, usage = self.fields, self._usage
        attributes = self.attributes(node) if self._is_indirect else getattr(node, "__dict__", {})
        if fields is None or usage.is_unlimited or self._class_id in usage.whole:
            return tuple(attributes), list(attributes.values())
        named = usage.named
        names = tuple([name for name in attributes if name in named or name in fields])
        return names, [*map(attributes.get, names)]

    def open_all(self, node: Any) -> Opened:
        attributes = self.attributes(node)
        return tuple(attributes), list(attributes.values())

    def maker(self, node: Any) -> Callable[[], Any]:
        cls = type(node)
        if cls is types.SimpleNamespace:
            return cls
        is_foreign = self.by_identity and not self._usage.owns_class(cls)
        if is_foreign or not all(base.__flags__ & _HEAP_TYPE for base in cls.__mro__[:-1]):
            return super().maker(node)
        return functools.partial(object.__new__, cls)


class Extension(Instance):
    """An instance of a class in C, which shows its numbers and strings only through `getters`."""

    def __init__(
        self, usage: Usage, cls: type, fields: frozenset[str] | None, getters: list[str]
    ) -> None:
        super().__init__(usage, cls, fields)
        self._getters = getters
        self._is_indirect = True

    def attributes(self, node: Any) -> dict[str, Any]:
        attributes = dict(super().attributes(node))
        for name in filter(self._usage.named.__contains__, self._getters):
            with contextlib.suppress(Exception):  # The call may well not ask for it.
                if type(value := getattr(node, name)) in PLAIN_TYPES:
                    attributes[name] = value
        return attributes

    def storer(self, node: Any, old: Any, new: Any) -> Storer:
        if set(new).isdisjoint(self._getters):
            return super().storer(node, old, new)
        return Kind.storer(self, node, old, new)


class Attached:
    """What the user has attached to a library's function wrapper or collection."""

    def __init__(self, owner: Any) -> None:
        self.owner = owner


class AttachedKind(Instance):
    """That of `Attached`."""

    def __init__(self, usage: Usage) -> None:
        super().__init__(usage, Attached, frozenset())
        self._is_indirect = True

    def attributes(self, node: Any) -> dict[str, Any]:
        # What wraps a user's function in tracejit keeps its caches under private names.
        hidden = "_" if package_of(type(node.owner).__module__) == "tracejit" else "__"
        return {
            name: value
            for name, value in vars(node.owner).items()
            if not name.startswith(hidden) and name != "n_recordings"
        }

    def open(self, node: Any) -> Opened:
        is_whole = id(type(node.owner)) in self._usage.whole
        return self.open_all(node) if is_whole else super().open(node)

    def assign(self, node: Any, name: str, value: Any) -> None:
        super().assign(node.owner, name, value)


class Slots:
    """Some slots of an array or a collection, whose own kind does not show them."""

    def __init__(self, owner: Any, names: Sequence[str]) -> None:
        self.owner, self.names = owner, names


class SlotsKind(Namespace):
    """That of `Slots`."""

    def open(self, node: Any) -> Opened:
        names = tuple([name for name in node.names if hasattr(node.owner, name)])
        return names, [getattr(node.owner, name) for name in names]

    def assign(self, node: Any, name: str, value: Any) -> None:
        super().assign(node.owner, name, value)


class Module(Namespace):
    """Of a library's module, only plain data and the user's objects count."""

    by_identity = True

    def __init__(self, usage: Usage) -> None:
        super().__init__(usage)
        # By a module's name: the version of the usage, and the data if it is a library's.
        self._plans: dict[object, tuple[int, tuple[str, ...] | None]] = {}

    def open(self, node: Any) -> Opened:
        attributes, usage = vars(node), self._usage
        plan = self._plans.get(attributes.get("__name__"))
        if plan is None or plan[0] != usage.version:
            plan = self._plans[attributes.get("__name__")] = usage.version, self._data(attributes)
        names = plan[1]
        if names is None:
            named, is_whole = usage.named, usage.is_unlimited or id(node) in usage.whole
            names = tuple([n for n in attributes if n in named or (is_whole and not is_special(n))])
        return names, names and [*map(attributes.get, names)]

    def _data(self, attributes: dict[str, Any]) -> tuple[str, ...] | None:
        if self._usage.is_own(attributes.get("__name__")):
            return None
        return tuple(
            name
            for name in sorted(self._usage.named.intersection(attributes))
            if not is_special(name) and self._is_data(attributes[name])
        )

    def _is_data(self, value: Any) -> bool:
        if type(value) is types.FunctionType:
            return is_users_scope(value.__globals__)
        is_plain = type(value) in _DATA_TYPES and value is not sys.modules
        return is_plain or is_users_class(type(value))


class Import:
    """The module that is imported under a name."""

    def __init__(self, name: str) -> None:
        self.name = name


class ScopeKind(Namespace):
    """That of a `Scope`."""

    def open(self, node: Any) -> Opened:
        variables, used = node.variables, node.names
        names = tuple([n for n in variables if (not is_special(n) if used is None else n in used)])
        return names, [variables[name] for name in names]

    def assign(self, node: Any, name: str, value: Any) -> None:
        node.variables[name] = value


class Members:
    """The attributes that one class defines. Those in `extra` count without being named."""

    def __init__(self, cls: type, extra: frozenset[str]) -> None:
        self.cls, self.extra = cls, extra


class MembersKind(Namespace):
    """That of `Members`. A method counts once it is named or has run."""

    def open(self, node: Any) -> Opened:
        attributes, usage, extra = vars(node.cls), self._usage, node.extra
        named = usage.named
        if usage.is_unlimited or id(node.cls) in usage.whole:
            extra = extra.union(n for n, v in attributes.items() if _is_class_data(n, v))
        names = tuple([name for name in attributes if name in named or name in extra])
        return names, names and [*map(attributes.get, names)]

    def assign(self, node: Any, name: str, value: Any) -> None:
        if vars(node.cls).get(name, node) is not value:
            setattr(node.cls, name, value)


def _is_class_data(name: str, value: Any) -> bool:
    is_record = name == "_abc_impl" or name[:1] == name[-1:] == "_"
    return not is_record and not is_code(value)


class _Plan:
    """What the functions with one code object can reach, apart from their attributes."""

    def __init__(self, usage: Usage, function: Any) -> None:
        self.code = code = function.__code__
        scope = function.__globals__
        self.cells = tuple(i for i, name in enumerate(code.co_freevars) if name not in _IDLE_CELLS)
        self.globals: tuple[str, ...] = ()
        # Further values, each as a dict and a key.
        self.lookups: list[tuple[dict[str, Any], str]] = []
        if not usage.is_own(scope.get("__name__")):
            # The closures of tracejit's decorators hold caches besides the wrapped function.
            if package_of(scope.get("__name__")) == "tracejit" and "__wrapped__" in vars(function):
                self.cells = ()
            return
        usage.add_code(code)
        if (variables := globals_used_by(code)) is None:
            usage.add_globals(scope, None)
        self.globals = variables or names_in(code).globals
        builtins = function.__builtins__
        for name in self.globals:
            if name not in scope and getattr(builtins.get(name), "__name__", None) != name:
                self.lookups.append((builtins, name))
        self.lookups += [(sys.modules, name) for name in imported_modules(function)]
        if not names_in(code).attributes.isdisjoint(("environ", "getenv")):
            self.lookups.append((vars(os), "environ"))


class Function(Kind):
    """Its label is its plan, and the names of its first children: globals, and then attributes."""

    def __init__(self, usage: Usage) -> None:
        self._usage = usage
        self.plans: dict[int, _Plan] = {}

    def open(self, node: Any) -> Opened:
        # Code objects are slow to hash. The plan keeps this one alive, and so its id unique.
        plan, scope = self.plans.get(id(node.__code__)), node.__globals__
        if plan is None:
            plan = self.plans.setdefault(id(node.__code__), _Plan(self._usage, node))
        names, children = [], []
        for name in plan.globals:
            if name in scope:
                names.append(name)
                children.append(scope[name])
        counted: tuple[str, ...] = ()
        if attributes := node.__dict__:
            counted = self._counted(attributes)
            children += map(attributes.get, counted)
        for i in plan.cells:
            children.append(node.__closure__[i])
        for table, name in plan.lookups:
            children.append(table.get(name))
        children += node.__defaults__, node.__kwdefaults__
        return (plan, tuple(names), counted), children

    def _counted(self, attributes: dict[str, Any]) -> tuple[str, ...]:
        usage = self._usage
        if usage.is_unlimited or id(types.FunctionType) in usage.whole:
            return tuple(attributes)
        return tuple([name for name in attributes if name in usage.named or name == "__wrapped__"])

    def step(self, label: Any, position: int) -> str:
        plan, variables, attributes = label
        cells = (plan.code.co_freevars[i] for i in plan.cells)
        others = (*(name for _, name in plan.lookups), "defaults", "defaults")
        return f" > {(*variables, *attributes, *cells, *others)[position]}"

    def storer(self, node: Any, old: Any, new: Any) -> Storer:
        plan, variables, attributes = new
        if old[0] is not plan or set(old[1]) - set(variables) or set(old[2]) - set(attributes):
            return super().storer(node, old, new)

        def store(target: Any, children: list[Any]) -> None:
            target.__globals__.update(zip(variables, children, strict=False))
            if attributes:
                target.__dict__.update(zip(attributes, children[len(variables) :], strict=False))
            target.__defaults__, target.__kwdefaults__ = children[-2:]

        return store
