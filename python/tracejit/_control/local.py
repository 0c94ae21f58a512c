"""Small arrays of which each lane has its own."""

from typing import Any, Generic, TypeVar

from .. import _core
from .._core import ArrayBase
from .._errors import takes_dtype_first
from .trees import Node

__all__ = ["Local", "alloc_local"]

T = TypeVar("T")


class Local(Generic[T]):
    """A scratch array that is private to each lane, from `alloc_local`.

    Loops and branches mask and carry its writes whether or not it is a part of their state.
    Derivatives pass through it. An index out of range raises `IndexError`, as in `gather`.
    """

    _storage: Node
    _size: int

    def __init__(self, other: "Local[T]", /) -> None:
        """Makes an independent copy of `other`."""
        if not isinstance(other, Local):
            raise TypeError("tracejit.Local(): only copies a Local. Make one with alloc_local().")
        arrays = map(_core.copy_array, other._storage.arrays())
        self._storage = Node(other._storage.rebuild(arrays), "value")
        self._size = other._size

    def read(self, index: Any, active: Any = True) -> T:
        """Returns element `index` of each lane, or zero where `active` is false."""
        arrays = [_core.local_read(array, index, active) for array in self._storage.arrays()]
        return self._storage.rebuild(arrays)

    def write(self, value: T, index: Any, active: Any = True) -> None:
        """Replaces element `index` of each lane in which `active` is true."""
        for array, part in _pairs(self._storage, value):
            _core.local_write(array, part, index, active)

    def __getitem__(self, index: Any) -> T:
        return self.read(index)

    def __setitem__(self, index: Any, value: T) -> None:
        self.write(value, index)

    def __len__(self) -> int:
        return self._size

    def __copy__(self) -> "Local[T]":
        return Local(self)

    def __repr__(self) -> str:
        kind = type(self._storage.value)
        return f"Local[{kind.__module__}.{kind.__name__}, {self._size}]"


def _pairs(storage: Node, value: Any) -> list[tuple[Any, Any]]:
    """Returns each array of `storage` with its part of `value`."""
    if storage.children is None:
        return [(storage.value, value)] if storage.is_array else []
    children = _core.tree_children(value)
    if children is None or children.keys() != storage.children.keys():
        raise RuntimeError(
            f"tracejit.Local.write(): '{storage.name}' must be a {type(storage.value).__name__} "
            f"with {', '.join(storage.children)}, which this {type(value).__name__} is not."
        )
    return [
        pair for step, child in storage.children.items() for pair in _pairs(child, children[step])
    ]


@takes_dtype_first
def alloc_local(dtype: type[T], size: int, value: T | None = None) -> Local[T]:
    """Returns a `Local` of `size` elements for each lane, which all start as `value` or zero.

    `dtype` is a flat or nested array type, or the class of a PyTree. A dynamic size, and the
    structure of a tuple, list or dict, come from `value`.
    """
    from .. import zeros

    if value is None:
        value = zeros(dtype)
    elif isinstance(dtype, type) and issubclass(dtype, ArrayBase):
        value = dtype(value)
    elif not isinstance(value, dtype):
        raise RuntimeError(
            f"tracejit.alloc_local(): the value is a {type(value).__name__}, not a "
            f"{dtype.__name__}."
        )
    initial = Node(value, "value")
    arrays = [_core.local_fill(array, size) for array in initial.arrays()]
    if not arrays:
        raise RuntimeError(f"tracejit.alloc_local(): a {type(value).__name__} holds no arrays.")
    local: Local[T] = Local.__new__(Local)
    local._storage = Node(initial.rebuild(arrays), "value")
    local._size = size
    return local
