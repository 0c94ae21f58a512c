"""What one frozen function is known to use of the objects that it can reach."""

import itertools
import sys
import weakref
from collections.abc import Iterable
from types import CodeType
from typing import Any

from .._control.code import instructions_of, is_library, names_in, nested_code, package_of
from .._control.reach import Reach, is_users_class
from .._control.uses import CONSTRUCTORS, uses_in

# Python's own records, and the constructors, which count for each class once they have run.
_NEVER_NAMED = frozenset({*Reach.ignored, *CONSTRUCTORS, "__new__", "DRJIT_STRUCT"})
# These work on a new object, or on the attribute that their caller names.
_ACCESSORS = CONSTRUCTORS | {"__setattr__", "__delattr__"}
# Other code that calls one of these gets at attributes in ways that a witness cannot see.
_UNSEEN_ACCESS = _ACCESSORS | {"setattr", "delattr", "__getattribute__", "getattr_static"}


class Scope:
    """The globals of a module, as code sees them that does not spell out their names.

    Attributes:
        names: Those that it uses, or None for all.
    """

    def __init__(self, variables: dict[str, Any]) -> None:
        self.variables = variables
        self.names: frozenset[str] | None = frozenset()


class Usage:
    """It starts from the names in the code, and a `Witness` adds to it.

    Attributes:
        named: The attributes that count, in any object.
        is_unlimited: Whether all attributes count.
        whole: By their ids, the classes and modules of which all attributes count, those of the
            instances included.
        roots: Further inputs, to which only a library leads.
        origins: The same, by what they stand for.
        version: Grows with each addition.
    """

    def __init__(self, package: str) -> None:
        self.named = {"__getattr__"}
        self.is_unlimited = False
        self.whole: dict[int, weakref.ref[Any]] = {}
        self.roots: tuple[Any, ...] = ()
        self.origins: dict[object, tuple[Any, ...]] = {}
        self.version = 0
        # The function's own package counts even if it is installed.
        self._package = None if package in ("tracejit", *sys.stdlib_module_names) else package
        self._owners: dict[object, bool] = {}
        self._scopes: dict[int, Scope] = {}

    def is_own(self, module_name: object) -> bool:
        """Returns whether a module is part of the user's program, and not of a library."""
        is_own = self._owners.get(module_name)
        if is_own is None:
            package = package_of(module_name)
            is_own = self._owners[module_name] = package == self._package or not is_library(package)
        return is_own

    def owns_class(self, cls: type) -> bool:
        """Returns whether a class is part of the user's program."""
        return self.is_own(cls.__module__) or is_users_class(cls)

    def add_names(self, names: Iterable[str]) -> None:
        """Makes these attributes count."""
        if new := set(names) - self.named - _NEVER_NAMED:
            self.named |= new
            self.version += 1

    def add_code(self, code: CodeType) -> None:
        """Makes the attributes count that `code` spells out."""
        uses, names = uses_in(code), names_in(code)
        self.add_names(uses.other_attributes | uses.tallied_attributes)
        if names.reflects:
            self.add_names(names.strings)
        is_unseen = not _UNSEEN_ACCESS.isdisjoint((*uses.other_attributes, *names.globals))
        if is_unseen and code.co_name not in _ACCESSORS and not self.is_unlimited:
            self.is_unlimited = True
            self.version += 1

    def add_whole(self, owner: Any) -> None:
        """Makes all attributes of a class or module count."""
        whole, number = self.whole, id(owner)
        if number not in whole:
            whole[number] = weakref.ref(owner, lambda _: whole.pop(number, None))
            self.version += 1

    def set_roots(self, origin: object, roots: Iterable[Any]) -> None:
        """Adds inputs, in place of those that came from the same `origin`."""
        self.origins[origin] = tuple(roots)
        self.roots = tuple(itertools.chain.from_iterable(self.origins.values()))
        self.version += 1

    def add_root(self, origin: object, root: Any) -> None:
        """Adds an input, unless one has come from the same `origin`."""
        if origin not in self.origins:
            self.set_roots(origin, [root])

    def add_globals(self, variables: dict[str, Any], names: Iterable[str] | None) -> None:
        """Makes some globals of a module inputs, or all for None."""
        scope = self._scopes.setdefault(id(variables), Scope(variables))
        self.add_root(scope, scope)
        if scope.names is not None and (names is None or not scope.names.issuperset(names)):
            scope.names = None if names is None else scope.names.union(names)
            self.version += 1


def globals_used_by(code: CodeType) -> tuple[str, ...] | None:
    """Returns the globals that `code` names, also as `globals()["name"]`, or None for any."""
    names = dict.fromkeys(names_in(code).globals)
    for part in nested_code(code) if "globals" in names else ():
        instructions = instructions_of(part)
        for i, load in enumerate(instructions):
            if load.argval != "globals" or load.opname == "LOAD_CONST":
                continue
            match instructions[i + 1 : i + 4]:
                case [call, key, use] if (call.opname, key.opname) == ("CALL", "LOAD_CONST") and (
                    use.opname.endswith("_SUBSCR") or use.argrepr == "[]"
                ):
                    names[key.argval] = None
                case _:
                    return None
    return tuple(names)
