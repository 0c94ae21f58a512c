"""Repeats what a call did to Python objects: its result, and its changes to those it reached."""

import enum
import types
from collections.abc import Callable, Sequence
from typing import Any

from .containers import ARRAY, ATOM, FLOAT, PLAIN_TYPES, TUPLE, Kind, Scalar, Unrepeatable
from .inventory import Inventory
from .kinds import Kinds
from .namespaces import Instance


class Recipe:
    """Works on a table of objects: the nodes of an inventory, and then constants and new objects.

    Attributes:
        classes: Those of the new arrays that `run` needs.
        changes_key: Whether it leaves the inputs unlike it found them, as a counter does.
    """

    def __init__(self) -> None:
        self.classes: list[type] = []
        self.template: list[Any] = []
        self.array_places: list[int] = []
        self.makers: list[tuple[int, Callable[[], Any]]] = []
        self.tuples: list[tuple[int, type, list[int]]] = []
        self.stores: list[tuple[int, Callable[[Any, list[Any]], None], list[int]]] = []
        self.result = 0
        self.changes_key = False

    def run(self, nodes: list[Any], arrays: list[Any]) -> Any:
        """Changes the `nodes` of an inventory with the same key, and returns the result."""
        table = nodes + self.template
        for place, array in zip(self.array_places, arrays, strict=True):
            table[place] = array
        for place, make in self.makers:
            table[place] = make()
        at = table.__getitem__
        for place, cls, parts in self.tuples:
            table[place] = tuple.__new__(cls, map(at, parts))
        for place, store, parts in self.stores:
            store(table[place], list(map(at, parts)))
        return table[self.result]


class RecipeWriter:
    """Compares the objects of an inventory with their present state. Raises `Unrepeatable`.

    Attributes:
        recipe: What leads from one to the other, and gives `result`.
        arrays: The new arrays.
        copied: The attributes of new objects, which may be copies of the inputs.
    """

    def __init__(self, kinds: Kinds, before: Inventory, result: Any) -> None:
        self.recipe = Recipe()
        self.arrays: list[Any] = []
        self.copied: list[str] = []
        self._kinds = kinds
        self._first = len(before.nodes)
        self._places = {id(node): i for i, node in enumerate(before.nodes)}
        self._alive: list[Any] = []  # So that no id is used twice.
        self._classes = set(map(type, before.nodes))
        for node, kind, old_label, old_children in before.opened:
            label, children = kind.open(node)
            if label != old_label or not all(map(self._is_same, children, old_children)):
                self._store(node, kind, old_label, label, children)
                self.recipe.changes_key |= label != old_label or any(
                    type(new) in PLAIN_TYPES and not self._is_same(new, old)
                    for new, old in zip(children, old_children, strict=True)
                )
        self.recipe.result = self._place(result)

    def _is_same(self, a: Any, b: Any) -> bool:
        if a is b or type(a) is not type(b):
            return a is b
        if type(a) is tuple:
            return len(a) == len(b) and all(map(self._is_same, a, b))
        if type(a) is types.MethodType:
            return a.__func__ is b.__func__ and a.__self__ is b.__self__
        return type(a) in PLAIN_TYPES and repr(a) == repr(b)

    def _store(self, node: Any, kind: Kind, old: Any, label: Any, children: Sequence[Any]) -> None:
        store = kind.storer(node, old, label)
        self.recipe.stores.append((self._places[id(node)], store, list(map(self._place, children))))

    def _reserve(self, node: Any, constant: Any = None) -> int:
        self._alive.append(node)
        self.recipe.template.append(constant)
        place = self._places[id(node)] = self._first + len(self.recipe.template) - 1
        return place

    def _place(self, node: Any) -> int:
        if id(node) in self._places:
            return self._places[id(node)]
        kind = self._kinds[type(node)]
        is_bare_scalar = isinstance(kind, Scalar) and not getattr(node, "__dict__", None)
        if kind in (ATOM, FLOAT) or is_bare_scalar or self._is_constant(node):
            return self._reserve(node, node)
        if kind is TUPLE:
            parts = list(map(self._place, node))
            if getattr(node, "__dict__", None) or not _is_plain_tuple(node):
                raise Unrepeatable(f"hands out a new {type(node).__name__}")
            place = self._reserve(node)
            self.recipe.tuples.append((place, type(node), parts))
            return place

        place = self._reserve(node)
        if kind is not ARRAY:
            self.recipe.makers.append((place, kind.maker(node)))
            label, children = kind.open_all(node)
            self._store(node, kind, None, label, children)
            if isinstance(kind, Instance) and type(node) in self._classes:
                self.copied += label
        elif getattr(node, "__dict__", None):
            raise Unrepeatable(f"hands out a new {type(node).__name__} with attributes of its own")
        else:
            self.arrays.append(node)
            self.recipe.classes.append(type(node))
            self.recipe.array_places.append(place)
        return place

    def _is_constant(self, node: Any) -> bool:
        if isinstance(node, types.FunctionType):
            return not (node.__closure__ or node.__defaults__ or node.__kwdefaults__)
        if isinstance(node, types.BuiltinFunctionType):
            return isinstance(node.__self__, types.ModuleType)
        if type(node) is frozenset:
            return all(self._kinds[type(item)] in (ATOM, FLOAT) for item in node)
        return isinstance(node, type | types.ModuleType | enum.Enum)


def _is_plain_tuple(node: Any) -> bool:
    return type(node) is tuple or hasattr(node, "_fields")
