"""The state of all the Python objects that a call can reach."""

from collections.abc import Iterator
from typing import Any

from .. import _core
from .containers import ATOM, FLOAT, TUPLE
from .kinds import Kinds

_PLAIN = (ATOM, FLOAT, TUPLE)


class Inventory:
    """Walks from `roots` through containers, attributes, closures and named globals.

    Attributes:
        key: Equal for two walks if they differ only in their arrays' state.
        arrays: The array objects, each once.
        nodes: These and all other objects that have an identity, in an order that the key fixes.
        opened: For each node that is no array: itself, its kind, its label and its children.
        unique: The objects whose ids are in the key.
        version: That of the usage by which it was taken.
    """

    __slots__ = ("arrays", "key", "nodes", "opened", "unique", "version")

    def __init__(self, kinds: Kinds, roots: tuple[Any, ...]) -> None:
        usage, version = kinds.usage, -1
        # Code that is reached for the first time may name attributes that were passed over.
        while version != usage.version:
            version = usage.version
            walked = _core.walk_objects(kinds, _PLAIN, roots + usage.roots)
        self.version = version
        self.key, self.arrays, self.nodes, self.opened, self.unique = walked

    def places(self, kinds: Kinds, roots: dict[str, Any]) -> Iterator[tuple[str, Any, Any]]:
        """Yields the path and label of each object under the named `roots`, and the object."""
        opened = {id(entry[0]): entry for entry in self.opened}
        queue = list(roots.items())
        for path, node in queue:
            if kinds[type(node)] is TUPLE:
                yield path, len(node), node
                queue += [(f"{path}[{i}]", child) for i, child in enumerate(node)]
            elif entry := opened.pop(id(node), None):
                _, kind, label, children = entry
                yield path, (label, id(node)) if kind.by_identity else label, node
                queue += [(path + kind.step(label, i), child) for i, child in enumerate(children)]
                queue += [(path, members) for members in kind.context]
            else:
                yield path, None, node
