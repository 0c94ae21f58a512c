"""Attributes of plain objects, such as `self.position`, which a statement treats as variables."""

import types
from collections.abc import Iterator
from typing import Any

from .. import _core
from .._control.trees import Node
from .._core import ArrayBase

# A name and attributes, as in ("self", "ray", "o"), and whether the statement assigns to the last.
Paths = dict[tuple[str, ...], bool]


class Attribute:
    """An attribute, with the interface of the cell of a variable."""

    def __init__(self, owner: object, name: str) -> None:
        self._owner, self._name = owner, name

    @property
    def cell_contents(self) -> Any:
        try:
            return object.__getattribute__(self._owner, self._name)
        except AttributeError:
            raise ValueError(f"'{self._name}' is not set") from None

    @cell_contents.setter
    def cell_contents(self, value: Any) -> None:
        object.__setattr__(self._owner, self._name, value)

    @cell_contents.deleter
    def cell_contents(self) -> None:
        if hasattr(self._owner, self._name):
            object.__delattr__(self._owner, self._name)


def _is_plain(value: object) -> bool:
    """Returns whether it is an object with attributes of its own, and no PyTree."""
    return (
        (hasattr(value, "__dict__") or hasattr(value, "__slots__"))
        and not isinstance(value, (ArrayBase, type, types.ModuleType))
        and _core.tree_children(value) is None
    )


def _is_stored_in(owner: object, name: str) -> bool:
    """Returns whether the attribute is, or would be, data in the object itself."""
    if not hasattr(type(owner), name):
        return hasattr(owner, "__dict__") and (name in vars(owner) or not hasattr(owner, name))
    shared = getattr(type(owner), name)
    if hasattr(shared, "__set__"):
        return isinstance(shared, types.MemberDescriptorType)
    return name in getattr(owner, "__dict__", ())


def has_arrays(value: object) -> bool:
    """Returns whether it is a PyTree with a traced array."""
    try:
        return any(map(_core.is_traced, Node(value, "").arrays()))
    except RecursionError:  # An object that refers to itself is no PyTree.
        return False


def find_attributes(roots: dict[str, Any], paths: Paths) -> Iterator[tuple[str, Attribute]]:
    """Yields, once each and by name, the attributes along `paths` that can differ between lanes."""
    seen = set()
    for path, is_assigned in paths.items():
        owner = roots.get(path[0])
        for length, name in enumerate(path[1:], 2):
            if not _is_plain(owner) or not _is_stored_in(owner, name):
                break
            value = getattr(owner, name, None)
            if (is_assigned and length == len(path)) or has_arrays(value):
                if (id(owner), name) not in seen:
                    seen.add((id(owner), name))
                    yield ".".join(path[:length]), Attribute(owner, name)
                break
            owner = value
