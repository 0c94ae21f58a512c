"""Sees every Python rebinding that a loop body or a branch makes, however it is spelled.

A snapshot records what each reachable place holds (`reach.py` says what is reachable), and later
compares. A change inside an array rebinds no Python place, and is not seen here.
"""

import collections
import types
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

from .._core import ArrayBase, Attributes, ObjectGraph, ObjectRules, Part
from .reach import Reach, attributes_of


class _Missing:
    def __repr__(self) -> str:
        return "MISSING"


# The value of an unbound variable, or of an attribute or key that does not exist.
MISSING: Any = _Missing()

_RULES = ObjectRules(Reach())
_NO_TALLIES: frozenset[str] = frozenset()

_GLOBALS = frozenset({Part.GLOBALS, Part.ALL_GLOBALS})
_ATTRIBUTES = frozenset(
    {Part.ATTRIBUTES, Part.MEMBERS, Part.CLASS_ATTRIBUTES, Part.CLASS, Part.DEFINITION}
)
_STORED_IN_DICT = frozenset({*_GLOBALS, Part.DICT, Part.ATTRIBUTES})


class Change:
    """A place that holds another object than it did. An equal number or string is no other.

    Attributes:
        owner: The cell, container, instance or class that has the place. For a global variable,
            which is also an attribute of its module, it is the dict of globals.
        label: The attribute's or global's name, the key or the index. None for a cell.
        key: Identifies the place, also between snapshots, for as long as `owner` lives.
        before: What it held, or `MISSING`. A new attribute held what it inherited, and a new entry
            of a `defaultdict` its default, if that or the new value has arrays.
        after: What it held when the change was found, or `MISSING`.
    """

    def __init__(self, snapshot: "Snapshot", difference: tuple[Any, ...]) -> None:
        self._snapshot = snapshot
        self._part, self._found_in, self._storage, label, self.before, self.after = difference
        self.label: Any = None if self._part == Part.CELL else label
        self.owner = self._storage if self._part in _GLOBALS else self._found_in
        self.key: Hashable = (id(self._storage), self.label)
        self._inherited = MISSING
        if self.before is MISSING and self._part in (Part.ATTRIBUTES, Part.CLASS_ATTRIBUTES):
            self.before = self._inherited = self._find_inherited()
        elif self.before is MISSING and isinstance(self.owner, collections.defaultdict):
            self.before = self._inherited = self._find_default()

    def _find_inherited(self) -> Any:
        is_class = self._part == Part.CLASS_ATTRIBUTES
        bases = self.owner.__mro__[1:] if is_class else type(self.owner).__mro__
        value = next((vars(b)[self.label] for b in bases if self.label in vars(b)), MISSING)
        if value is MISSING or callable(value) or hasattr(type(value), "__get__"):
            return MISSING
        return value if Snapshot([value, self.after]).arrays() else MISSING

    def _find_default(self) -> Any:
        factory = self.owner.default_factory
        if factory is None or not Snapshot([self.after]).arrays():
            return MISSING
        return factory()

    @property
    def is_attribute(self) -> bool:
        """Whether it is an attribute of an instance, a class or a function."""
        return self._part in _ATTRIBUTES

    @property
    def is_global(self) -> bool:
        """Whether it is a global variable."""
        return self._part in _GLOBALS

    @property
    def name(self) -> str:
        """A path to the place for messages, such as "p.position" or "items[2]"."""
        path = self._snapshot.name_of(self._found_in)
        return _extend(path, self._part, self._found_in, self.label)

    def get(self) -> Any:
        """Returns what the place holds now, or `MISSING`."""
        value = self._get_own()
        return self._inherited if value is MISSING else value

    def _get_own(self) -> Any:
        part, storage, label = self._part, self._storage, self.label
        if part in _STORED_IN_DICT:
            return dict.get(storage, label, MISSING)
        if part == Part.CLASS_ATTRIBUTES:
            return vars(storage).get(label, MISSING)
        try:
            if part == Part.CELL:
                return storage.cell_contents
            if part in _ATTRIBUTES:
                return self._descriptor().__get__(storage)
            return self._sequence().__getitem__(label)
        except (AttributeError, IndexError, ValueError):
            return MISSING

    def set(self, value: Any) -> None:
        """Stores `value`, past any hooks of the owner's class. `MISSING` empties the place."""
        part, storage, label = self._part, self._storage, self.label
        if value is MISSING or value is self._inherited:
            if self._get_own() is not MISSING:
                self._delete()
        elif part in _STORED_IN_DICT:
            _dict_class(storage).__setitem__(storage, label, value)
        elif part == Part.CLASS_ATTRIBUTES:
            type.__setattr__(storage, label, value)
        elif part == Part.CELL:
            storage.cell_contents = value
        elif part in _ATTRIBUTES:
            self._descriptor().__set__(storage, value)
        else:
            self._sequence().__setitem__(label, value)

    def _delete(self) -> None:
        part, storage, label = self._part, self._storage, self.label
        if part in _STORED_IN_DICT:
            _dict_class(storage).__delitem__(storage, label)
        elif part == Part.CLASS_ATTRIBUTES:
            type.__delattr__(storage, label)
        elif part == Part.CELL:
            del storage.cell_contents
        elif part == Part.MEMBERS:
            self._descriptor().__delete__(storage)
        else:
            self.set(None)  # A function has no defaults.

    def _descriptor(self) -> Any:
        """Returns the most basic one of this name, since a subclass may hide it by a property."""
        bases = reversed(type(self._storage).__mro__)
        members = [vars(base).get(self.label) for base in bases]
        return next(member for member in members if hasattr(member, "__objclass__"))

    def _sequence(self) -> Any:
        """Returns a view of a list, a deque or a NumPy array of objects, without its overrides."""
        bases = type(self._storage).__mro__
        for base in (list, collections.deque):
            if base in bases[1:]:
                return super(bases[bases.index(base) - 1], self._storage)
        return getattr(self._storage, "flat", self._storage)

    def __repr__(self) -> str:
        return f"<Change of {self.name}>"


class Resized(NamedTuple):
    """A list or deque with another length, or a set with other members, and what it held."""

    owner: Any
    name: str
    before: list[Any]


class Snapshot:
    """What every place that `roots` lead to holds at one moment. It keeps all of that alive.

    Args:
        roots: Callbacks and arguments. A dict gives them names for messages.
        skip: Objects that are not entered, such as the cells of variables that the caller handles.
    """

    __slots__ = ("_graph", "_names")

    def __init__(self, roots: Iterable[Any] | Mapping[str, Any], skip: Iterable[Any] = ()) -> None:
        self._names = tuple(roots) if isinstance(roots, dict) else ()
        values = roots.values() if isinstance(roots, dict) else roots
        self._graph = ObjectGraph(_RULES, [*values], tuple(skip), _NO_TALLIES)

    def differs(self) -> bool:
        """Returns whether there may be any changes, which is quicker to tell than which."""
        return bool(self._graph.differences(MISSING))

    def changes(self) -> list[Change]:
        """Returns the places that hold something else now, but for those in what was resized."""
        changes: dict[Hashable, Change] = {}
        for difference in self._graph.differences(MISSING):
            if _is_place(*difference):
                change = Change(self, difference)
                if change.before is not change.after:
                    changes.setdefault(change.key, change)
        return list(changes.values())

    def resized(self) -> list[Resized]:
        """Returns the lists and deques whose length has changed, and the sets that differ."""
        resized: dict[int, Resized] = {}
        sets: dict[int, tuple[Any, list[Any]]] = {}
        for part, owner, _, index, before, _ in self._graph.differences(MISSING):
            if part not in (Part.LIST, Part.LISTED):
                continue
            if index is MISSING and isinstance(owner, list | set | collections.deque):
                resized[id(owner)] = Resized(owner, self.name_of(owner), before)
            elif isinstance(owner, set):
                if id(owner) not in sets:
                    sets[id(owner)] = owner, list(set.__iter__(owner))
                sets[id(owner)][1][index] = before
        for owner, members in sets.values():
            if not set.issuperset(owner, members):  # Otherwise only its order is new.
                resized[id(owner)] = Resized(owner, self.name_of(owner), members)
        return list(resized.values())

    def advanced(self) -> list[Any]:
        """Returns the Python generators that have other variables now, and can go on."""
        owners = {id(d[1]): d[1] for d in self._graph.differences(MISSING) if d[0] == Part.LISTED}
        return [o for o in owners.values() if isinstance(o, types.GeneratorType) and o.gi_suspended]

    def reaches(self, obj: object) -> bool:
        """Returns whether the roots led to this very object, which is no number or string."""
        return self._graph.reaches(obj)

    def arrays(self) -> list[Any]:
        """Returns the tracejit arrays that the roots led to."""
        return [obj for obj in self._graph.objects() if issubclass(type(obj), ArrayBase)]

    def name_of(self, obj: object) -> str:
        """Returns a path for messages to an object that the snapshot reaches."""
        steps = self._graph.path_to(obj, MISSING)
        root = steps[1][1] if len(steps) > 1 else obj
        path = self._names[steps[0][2]] if self._names else _name_of_root(root)
        for step in steps[1:]:
            path = _extend(path, *step)
        return path


def _is_place(part: Part, owner: Any, storage: Any, label: Any, before: Any, after: Any) -> bool:
    if label is MISSING:
        return False
    if part == Part.LISTED:
        return isinstance(owner, collections.deque) or hasattr(type(owner), "flat")
    if part in (Part.ATTRIBUTES, Part.MEMBERS):
        # A library's object, such as a logger, has its own affairs.
        has_array = isinstance(before, ArrayBase) or isinstance(after, ArrayBase)
        return has_array or attributes_of(type(owner)) != Attributes.SHALLOW
    return True


def _dict_class(storage: Any) -> Any:
    return collections.OrderedDict if isinstance(storage, collections.OrderedDict) else dict


def _name_of_root(root: Any) -> str:
    name = getattr(root, "__name__", None) if callable(root) else None
    return name if isinstance(name, str) else f"<{type(root).__name__}>"


def _extend(path: str, part: Part, owner: Any, label: Any) -> str:
    """Returns a path with one more step. A variable or a class starts it afresh."""
    if part == Part.CELL:
        return path
    if part in (Part.CLOSURE, Part.IMPORTS) or (part in _GLOBALS and callable(owner)):
        return str(label)
    if part == Part.CLASS_ATTRIBUTES:
        return f"{owner.__name__}.{label}"
    if part == Part.MEMBERS and label == "__self__":
        return "self"
    if part in _ATTRIBUTES or part in _GLOBALS:
        return f"{path}.{label}"
    if part == Part.TUPLE and hasattr(type(owner), "_fields"):
        return f"{path}.{owner._fields[label]}"
    if label is MISSING or (part == Part.LISTED and not hasattr(type(owner), "__setitem__")):
        return f"{path}[...]"
    return f"{path}[{label!r}]"
