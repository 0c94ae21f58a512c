"""Checks that the inventory of a recording has all that the call read.

The problem: a replay must notice any change to what the function reads, but not the list of losses
in the same object. The names in the code are a good guess at what it reads, and only a guess:
getattr(), a pattern, a copy or any library reaches more.

The method: the recording runs under `_core.observe_call`, which lists the code that ran and the
attributes that were looked up. All of that joins the function's usage. If the inventory would have
been another with this knowledge, the recording is dropped, and the next call makes a new one.
Guarding whole objects instead would record again whenever an unrelated attribute changed.
"""

import contextlib
import gc
import pickle
import sys
import types
import weakref
from collections.abc import Callable, Iterable
from typing import Any

from .. import _core
from .._control.code import nested_code, package_of
from .containers import Cache
from .inventory import Inventory
from .kinds import Kinds
from .namespaces import (
    Attached,
    Function,
    Import,
    Instance,
    Members,
    Namespace,
    is_code,
    is_special,
)
from .usage import globals_used_by

Ran = list[tuple[types.CodeType, dict[str, Any]]]

_OWN_PACKAGE = __name__.rpartition(".")[0]
_ALL_ATTRIBUTES = frozenset({"__dict__", "__dir__", "__getstate__", "__reduce__", "__reduce_ex__"})
# These look into whole classes and objects only to keep records of their own.
_BOOKKEEPERS = frozenset(
    "abc collections copyreg dataclasses enum functools importlib tracejit typing".split()
)
_FINDERS = frozenset({"modules", "import_module", "__import__"})
_GENERATORS = frozenset({"Random", "RandomState", "Generator", "BitGenerator"})


class Witness:
    """Watches one recording.

    Attributes:
        is_complete: Whether the inventory had all that the call read or changed.
        refusal: Why no inventory can have that, or "".
    """

    def __init__(self, kinds: Kinds, inventory: Inventory) -> None:
        self.is_complete = True
        self.refusal = ""
        self._usage = kinds.usage
        self._inventory = inventory
        self._namespaces = [
            (node, kind)
            for node, kind, *_ in inventory.opened
            # A logger's state is output, as that of print() is.
            if isinstance(kind, Namespace | Function)
            and package_of(type(node).__module__) != "logging"
        ]
        self._instances = [
            (node, kind, dict(kind.attributes(node)))
            for node, kind in self._namespaces
            if isinstance(kind, Instance) and kind.fields is not None
        ]
        self._members = [node for node, _ in self._namespaces if type(node) is Members]
        self._modules = [node for node, _ in self._namespaces if _is_module(node)]
        owners = [node.owner if type(node) is Attached else node for node, *_ in self._instances]
        self._classes = {id(type(owner)): type(owner) for owner in owners}
        self._classes |= {id(members.cls): members.cls for members in self._members}

    def watch(self, record: Callable[[], list[str]]) -> None:
        """Calls `record`, which returns the attributes of the objects that the call has made."""
        classes = [type, types.ModuleType, types.FunctionType, super, *self._classes.values()]
        classes += [type(owner) for owner in (*self._classes.values(), *self._modules)]
        generators = self._random_generators()
        states, copied = list(map(_state_of, generators)), list[str]()
        ran, reads = _core.observe_call(lambda: copied.extend(record()), classes)
        if states != list(map(_state_of, generators)):
            self.refusal = "draws random numbers from another library"
        own = [(code, scope) for code, scope in ran if self._usage.is_own(scope.get("__name__"))]
        if any(not {"f_globals", "f_locals"}.isdisjoint(code.co_names) for code, _ in own):
            self.refusal = "looks into stack frames"
        # NumPy imports its generator on first use.
        has_warmed_up = self._has_warmed_up(own) or len(self._random_generators()) > len(generators)
        if has_warmed_up or self._usage.version != self._inventory.version:
            self.is_complete = False
            return

        before, unknown = self._outline(), self._unknown_code(own)
        self._learn_attributes(ran, reads, copied)
        self._learn_methods(unknown)
        # If these have opened a way, the next recording may need no further roots.
        if self._is_as_before(before):
            self._learn_roots(own, unknown, reads)
        self.is_complete = self._is_as_before(before)

    def _is_as_before(self, outline: tuple[Any, ...]) -> bool:
        is_same = self._usage.version == self._inventory.version or self._outline() == outline
        return self.is_complete and is_same

    def _outline(self) -> tuple[Any, ...]:
        labels = [kind.open(node)[0] for node, kind in self._namespaces]
        return self._usage.roots, labels

    def _has_warmed_up(self, own: Ran) -> bool:
        """Returns whether the call did what only a first one does: import, or fill a cache."""
        return any(
            code.co_name == "<module>" and code.co_filename == scope.get("__file__")
            for code, scope in own
        ) or any(
            isinstance(kind, Cache) and kind.open(node)[0] != label
            for node, kind, label, _ in self._inventory.opened
        )

    def _random_generators(self) -> list[Any]:
        found = [node for node, *_ in self._instances if _is_random_generator(node)]
        for name in ("random", "numpy.random"):
            module = sys.modules.get(name)
            if module and (module in self._modules or "random" in self._usage.named):
                found.append(getattr(module.random, "__self__", None))
        return found

    def _learn_attributes(self, ran: Ran, reads: list[Any], copied: list[str]) -> None:
        usage, names = self._usage, set(copied)
        for owner, name, scope in reads:
            reader = str(scope and scope.get("__name__"))
            if reader.startswith(_OWN_PACKAGE):
                continue
            is_users = usage.is_own(reader)
            if not (is_users or self._is_watched(owner)):
                continue
            if not is_special(name) or name == "__match_args__":
                if name[:1] != "_" or name[-1:] != "_" or package_of(reader) != "enum":
                    names.add(name)
            elif type(owner) is types.FunctionType:
                if is_users and name == "__globals__":
                    usage.add_globals(owner.__globals__, None)
                elif is_users and name == "__dict__":
                    usage.add_whole(types.FunctionType)
            elif name in _ALL_ATTRIBUTES and package_of(reader) not in _BOOKKEEPERS:
                for base in owner.__mro__ if isinstance(owner, type) else (owner,):
                    usage.add_whole(base)

        # The interpreter may answer from a cache when a library reads a module of the user's.
        for module in filter(self._is_watched, self._modules):
            for code, scope in ran:
                if package_of(scope.get("__name__")) not in _BOOKKEEPERS:
                    names.update(n for n in code.co_names if n in vars(module) and n[:2] != "__")

        for node, kind, before in self._instances:
            after = kind.attributes(node)
            changed = {
                n for n in (*before, *after) if before.get(n, node) is not after.get(n, node)
            }
            # One that is gone does not show in a label.
            self.is_complete &= (changed - after.keys()) <= usage.named
            names |= changed
        usage.add_names(names)

    def _is_watched(self, owner: Any) -> bool:
        if type(owner) is types.FunctionType:
            return self._usage.is_own(owner.__globals__.get("__name__"))
        if _is_module(owner):
            return self._usage.is_own(vars(owner).get("__name__"))
        return id(owner) in self._classes

    def _unknown_code(self, own: Ran) -> Ran:
        """Returns the outermost code that ran, although no input leads to it."""
        functions = [node for node, kind in self._namespaces if isinstance(kind, Function)]
        known = {id(code) for function in functions for code in nested_code(function.__code__)}
        # The collector runs finalizers whenever it likes.
        rest = [item for item in own if id(item[0]) not in known and item[0].co_name != "__del__"]
        inner = {id(part) for code, _ in rest for part in nested_code(code) if part is not code}
        return [(code, scope) for code, scope in rest if id(code) not in inner]

    def _learn_methods(self, unknown: Ran) -> None:
        for code, _ in unknown:
            for members in self._members:
                method = vars(members.cls).get(code.co_name)
                if code.co_name not in members.extra and _may_run(method, code):
                    members.extra |= {code.co_name}
                    self._usage.version += 1

    def _learn_roots(self, own: Ran, unknown: Ran, reads: list[Any]) -> None:
        """Adds the code, modules and classes of the user's that the call got from a library."""
        usage = self._usage
        for code, scope in unknown:
            usage.add_code(code)
            if self._outlives_the_call(scope):
                names = globals_used_by(code)
                if names is None or not scope.keys().isdisjoint(names):
                    usage.add_globals(scope, names)
            # Code from a string, and a function that did not outlive a call, are made by the call.
            origin = code.co_filename, code.co_firstlineno, code.co_qualname
            if code.co_filename != "<string>" and usage.origins.get(origin) != ():
                usage.set_roots(origin, map(weakref.ref, _functions_with(code)))

        for owner, name, scope in reads:
            if scope and usage.is_own(scope.get("__name__")):
                self._learn_owner(owner, name)
        for code, _ in own:
            if not _FINDERS.isdisjoint(code.co_names):  # A lookup in a module may be cached.
                for module in filter(_is_module, list(sys.modules.values())):
                    for name in vars(module).keys() & code.co_names:
                        self._learn_owner(module, name)

    def _learn_owner(self, owner: Any, name: str) -> None:
        if _is_module(owner):
            if owner not in self._modules and self._is_watched(owner):
                if name in _ALL_ATTRIBUTES or not is_special(name):
                    self._usage.add_root(owner.__name__, Import(owner.__name__))
        elif isinstance(owner, type) and id(owner) not in self._classes and not is_special(name):
            values = [vars(base)[name] for base in owner.__mro__ if name in vars(base)]
            if values and not is_code(values[0]) and self._usage.owns_class(owner):
                self._usage.add_root((owner.__module__, owner.__qualname__), weakref.ref(owner))

    def _outlives_the_call(self, scope: dict[str, Any]) -> bool:
        module = sys.modules.get(str(scope.get("__name__")))
        return getattr(module, "__dict__", None) is scope or any(
            isinstance(kind, Function) and node.__globals__ is scope
            for node, kind in self._namespaces
        )


def _is_module(node: Any) -> bool:
    return issubclass(type(node), types.ModuleType)


def _may_run(method: Any, code: types.CodeType) -> bool:
    if type(method) is types.FunctionType:
        return method.__code__ is code or "__wrapped__" in vars(method)
    return method is not None


def _functions_with(code: types.CodeType) -> Iterable[types.FunctionType]:
    holders = gc.get_referrers(code)
    return [f for f in holders if type(f) is types.FunctionType and f.__code__ is code]


def _is_random_generator(node: Any) -> bool:
    return any(
        base.__name__ in _GENERATORS and package_of(base.__module__) in ("random", "numpy")
        for base in type(node).__mro__
    )


def _state_of(generator: Any) -> object:
    with contextlib.suppress(Exception):
        return pickle.dumps(generator)
    return object()  # It has no state that could stay the same.
