"""The recordings of one frozen function."""

import itertools
import threading
import weakref
from collections.abc import Callable
from typing import Any

from .inventory import Inventory
from .kinds import Unrepeatable
from .recipe import Recipe

_clock = itertools.count()


class Entry:
    """A recording and its recipe, or else the reason why such calls are traced every time."""

    __slots__ = ("last_use", "recipe", "recording", "refusal")

    def __init__(self, recording: Any, recipe: Recipe, refusal: str = "") -> None:
        self.recording, self.recipe, self.refusal = recording, recipe, refusal
        self.touch()

    def touch(self) -> None:
        """Makes this the entry that was used last."""
        self.last_use = next(_clock)


class Family:
    """The calls whose Python objects are alike.

    Attributes:
        entries: By the key of the arrays. Those under one key are for different widths.
        opaque: The positions of the constants that have changed between calls.
        constants: The bits at each position in the last recording, or None for no constant.
    """

    def __init__(self, inventory: Inventory) -> None:
        self.entries: dict[bytes, tuple[Entry, ...]] = {}
        self.opaque: tuple[int, ...] = ()
        self.constants: list[int | None] = []
        self._unique = [_reference(node) for node in inventory.unique]

    def is_alive(self) -> bool:
        """Returns whether the ids in its key still belong to the same objects."""
        for reference in self._unique:
            if reference() is None:
                return False
        return True


def _reference(node: Any) -> Callable[[], Any]:
    try:
        return weakref.ref(node)
    except TypeError:
        return lambda: node


class Store:
    """Any thread may look up, add and clear at any time."""

    def __init__(self, limit: int | None) -> None:
        self._limit = limit
        self._families: dict[tuple[Any, ...], Family] = {}
        self._lock = threading.RLock()

    def __len__(self) -> int:
        with self._lock:
            return sum(not entry.refusal for *_, entry in self._all())

    def find(self, inventory: Inventory) -> Family | None:
        """Returns the family of a call, if it has one."""
        try:
            family = self._families.get(inventory.key)
        except TypeError as error:
            raise Unrepeatable(f"can reach a value that cannot be compared ({error})") from None
        return family if family is not None and family.is_alive() else None

    def add(self, inventory: Inventory, family: Family, key: bytes, entry: Entry) -> None:
        """Adds an entry, and drops those that are over the limit or can no longer be used."""
        with self._lock:
            family.entries[key] = (entry, *family.entries.get(key, ()))
            if inventory.unique:
                self._families = {k: f for k, f in self._families.items() if f.is_alive()}
            self._families[inventory.key] = family
            if self._limit is not None and len(entries := self._all()) > self._limit:
                self._drop(*min(entries, key=lambda item: item[2].last_use))

    def clear(self) -> None:
        """Drops everything. Replays that are under way keep what they use."""
        with self._lock:
            self._families = {}

    def _all(self) -> list[tuple[Family, bytes, Entry]]:
        return [
            (family, key, entry)
            for family in self._families.values()
            for key, entries in family.entries.items()
            for entry in entries
        ]

    def _drop(self, family: Family, key: bytes, entry: Entry) -> None:
        family.entries[key] = tuple(other for other in family.entries[key] if other is not entry)
        if not family.entries[key]:
            del family.entries[key]
        self._families = {k: f for k, f in self._families.items() if f.entries}
