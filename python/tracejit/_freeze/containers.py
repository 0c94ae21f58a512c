"""How a frozen function looks into, changes and makes objects of which everything counts."""

import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any

from .._control.reach import cached_results

Opened = tuple[Any, Sequence[Any]]
Storer = Callable[[Any, list[Any]], None]

# Equal values of these types cannot be told apart.
_EXACT_TYPES = frozenset({str, int, type(None)})
PLAIN_TYPES = _EXACT_TYPES | {bool, bytes, float, complex}


class Unrepeatable(Exception):
    """A call cannot be replayed. The message completes "The function ..."."""


class Kind:
    """Objects that are compared by their label and children, and cannot be changed or made."""

    # Whether only this very object will do, since it may have more state than `open` shows.
    by_identity = False
    # Objects that all instances depend on.
    context: tuple[Any, ...] = ()
    # Whether what `Kinds.additions` gives counts besides the children.
    has_attributes = False
    # Whether that is only the attributes in use, since the class is a library's.
    is_sparing = False

    def open(self, node: Any) -> Opened:
        """Returns a hashable label, and the children."""
        return None, ()

    def open_all(self, node: Any) -> Opened:
        """Does the same for a new object, of which nothing may be left out."""
        return self.open(node)

    def step(self, label: Any, position: int) -> str:
        """Returns the way to a child, for messages."""
        return ""

    def storer(self, node: Any, old: Any, new: Any) -> Storer:
        """Returns a function that gives children to an object, whose label goes to `new`."""
        raise Unrepeatable(f"changes a {type(node).__name__}")

    def maker(self, node: Any) -> Callable[[], Any]:
        """Returns a function that makes an empty object like `node`, for a storer to fill."""
        raise Unrepeatable(f"hands out a new {type(node).__name__}")


# The walk handles these four itself.
ATOM, FLOAT, TUPLE, ARRAY = Kind(), Kind(), Kind(), Kind()


class Parts(Kind):
    """Objects that stand for some others."""

    def __init__(self, parts: Callable[[Any], Sequence[Any]]) -> None:
        self._parts = parts

    def open(self, node: Any) -> Opened:
        return None, self._parts(node)


class Scalar(Kind):
    """A user's subclass of a number or a string."""

    has_attributes = True

    def __init__(self, base: type) -> None:
        self._base: Any = base

    def open(self, node: Any) -> Opened:
        return self._base.__repr__(node), ()


class Cache(Kind):
    """A function under `functools.cache`. Of its results, those count that can change."""

    def open(self, node: Any) -> Opened:
        results = sorted(filter(_can_change, cached_results(node)), key=id)
        return tuple(map(id, results)), results


def _can_change(value: Any) -> bool:
    if type(value) is tuple:
        return any(map(_can_change, value))
    is_internal = isinstance(value, type) or type(value).__name__ == "_lru_list_elem"
    return not is_internal and type(value) not in PLAIN_TYPES


class Memory(Kind):
    """NumPy's arrays and the like, which change in place."""

    def open(self, node: Any) -> Opened:
        if getattr(getattr(node, "dtype", None), "hasobject", False):
            return node.shape, list(node.flat)
        contents = node.tobytes() if hasattr(node, "tobytes") else bytes(node)
        layout = [getattr(node, name, None) for name in ("shape", "dtype", "format", "typecode")]
        return (contents, *layout), ()

    def step(self, label: Any, position: int) -> str:
        return f".flat[{position}]"


class Foreign(Kind):
    """Another library's tensors, and iterators."""

    def open(self, node: Any) -> Opened:
        raise Unrepeatable(f"can reach a {type(node).__name__}, whose contents it cannot watch")


class Collection(Kind):
    """Lists and sets."""

    def open(self, node: Any) -> Opened:
        return len(node), list(node)

    def step(self, label: Any, position: int) -> str:
        return f"[{position}]"

    def storer(self, node: Any, old: Any, new: Any) -> Storer:
        def store(target: Any, children: list[Any]) -> None:
            target.clear()
            (target.update if isinstance(target, set) else target.extend)(children)

        return store

    def maker(self, node: Any) -> Callable[[], Any]:
        if type(node) in (list, dict, set):
            return type(node)
        if getattr(node, "__dict__", None) or isinstance(node, frozenset):
            return super().maker(node)
        empty = copy.copy(node)
        empty.clear()
        return functools.partial(copy.copy, empty)


class Deque(Collection):
    """Its bound counts too."""

    def open(self, node: Any) -> Opened:
        return (len(node), node.maxlen), list(node)


class Dict(Collection):
    """Its label has the keys, or their number if they may have state and follow the values."""

    def open(self, node: Any) -> Opened:
        if _EXACT_TYPES.issuperset(map(type, node)):
            return tuple(node), [*node.values()]
        return len(node), [*node.values(), *node]

    def step(self, label: Any, position: int) -> str:
        if isinstance(label, tuple):
            return f"[{label[position]!r}]"
        return f".{'values' if position < label else 'keys'}()[{position % label}]"

    def storer(self, node: Any, old: Any, new: Any) -> Storer:
        def store(target: Any, children: list[Any]) -> None:
            if keys_change:
                target.clear()
            for key, child in zip(new if has_keys else children[new:], children, strict=False):
                target[key] = child

        has_keys = isinstance(new, tuple)
        keys_change = old != new or not has_keys
        return store


class Cell(Kind):
    """A variable of a closure."""

    def open(self, node: Any) -> Opened:
        try:
            return True, (node.cell_contents,)
        except ValueError:
            return False, ()

    def storer(self, node: Any, old: Any, new: Any) -> Storer:
        if not new:
            return super().storer(node, old, new)
        return lambda target, children: setattr(target, "cell_contents", children[0])
