"""The recordings of one frozen function."""

import array
import collections
import itertools
import threading
import weakref
from collections.abc import Callable
from typing import Any

from .containers import Unrepeatable
from .inventory import Inventory
from .recipe import Recipe

NO_LIMIT = -1

# How many refusals are kept, with the recordings that have yet to be replayed.
_MOST_ON_TRIAL = 256
# How many of the dropped ones are remembered by a hash, and kept for good if they come again.
_DROPPED_SLOTS = 4096
_FEW_FAMILIES = 32

_clock = itertools.count()


class Entry:
    """A recording and its recipe, or else the reason why such calls are traced every time."""

    __slots__ = ("first_use", "last_use", "recipe", "recording", "refusal")

    def __init__(self, recording: Any, recipe: Recipe, refusal: str = "") -> None:
        self.recording, self.recipe, self.refusal = recording, recipe, refusal
        self.first_use = self.last_use = next(_clock)

    def touch(self) -> None:
        """Makes this the entry that was used last."""
        self.last_use = next(_clock)


class Family:
    """The calls whose Python objects are alike.

    Attributes:
        key: That of their inventories.
        entries: By the key of the arrays. Those under one key are for different widths.
        opaque: The positions of the constants that have changed between calls.
        constants: The bits at each position in the last recording, or None for no constant.
    """

    def __init__(self, inventory: Inventory) -> None:
        self.key = inventory.key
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
    """Any thread may look up, add and clear at any time.

    Args:
        limit: How many entries to keep. With `NO_LIMIT` all recordings stay, and with None those
            that get replayed.
    """

    def __init__(self, limit: int | None) -> None:
        self._limit = limit
        self._lock = threading.RLock()
        self.clear()

    def clear(self) -> None:
        """Drops everything. Replays that are under way keep what they use."""
        with self._lock:
            self._families: dict[tuple[Any, ...], Family] = {}
            self._count_after_purge = 0
            self._on_trial: collections.deque[tuple[Family, bytes, Entry, int]] = (
                collections.deque()
            )
            self._dropped = array.array("q")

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

    def add(self, family: Family, key: bytes, widths: tuple[int, ...], entry: Entry) -> None:
        """Adds an entry, and drops those that are over the limit or can no longer be used."""
        with self._lock:
            family.entries[key] = (entry, *family.entries.get(key, ()))
            self._purge()
            self._families[family.key] = family
            if self._limit not in (None, NO_LIMIT):
                if len(entries := self._all()) > (self._limit or 0):
                    self._drop(*min(entries, key=lambda item: item[2].last_use))
            elif entry.refusal or self._limit is None:
                self._put_on_trial(family, key, entry, hash((family.key, key, widths)))

    def _purge(self) -> None:
        """Drops the families of dead objects, less often the more families there are."""
        count = len(self._families)
        if count > _FEW_FAMILIES and count < 2 * self._count_after_purge:
            return
        for key, family in list(self._families.items()):
            if not family.is_alive():
                family.entries = {}
                self._families.pop(key, None)
        self._count_after_purge = len(self._families)

    def _put_on_trial(self, family: Family, key: bytes, entry: Entry, digest: int) -> None:
        if not entry.refusal and self._dropped and self._dropped[digest % _DROPPED_SLOTS] == digest:
            return
        self._on_trial.append((family, key, entry, digest))
        if len(self._on_trial) <= _MOST_ON_TRIAL:
            return
        family, key, entry, digest = self._on_trial.popleft()
        if entry.refusal or entry.last_use == entry.first_use:
            self._drop(family, key, entry)
            self._dropped = self._dropped or array.array("q", [0]) * _DROPPED_SLOTS
            self._dropped[digest % _DROPPED_SLOTS] = digest

    def _all(self) -> list[tuple[Family, bytes, Entry]]:
        return [
            (family, key, entry)
            for family in self._families.values()
            for key, entries in family.entries.items()
            for entry in entries
        ]

    def _drop(self, family: Family, key: bytes, entry: Entry) -> None:
        if others := tuple(other for other in family.entries.get(key, ()) if other is not entry):
            family.entries[key] = others
        else:
            family.entries.pop(key, None)
        if not family.entries and self._families.get(family.key) is family:
            del self._families[family.key]
