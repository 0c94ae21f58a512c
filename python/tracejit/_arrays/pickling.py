"""Pickles and copies arrays, without derivatives, so that a checkpoint stands alone."""

import copyreg
from copy import deepcopy
from typing import Any

from .. import _core
from .._core import ArrayBase


def _get_state(self: ArrayBase) -> tuple[bytes, dict[str, Any]]:
    """Returns the contents in a versioned format, and a subclass's attributes."""
    return self._serialize(), getattr(self, "__dict__", {})


def _set_state(self: ArrayBase, state: Any) -> None:
    """Restores what `__getstate__` returned."""
    if not isinstance(state, tuple) or tuple(map(type, state)) != (bytes, dict):
        raise ValueError(f"tracejit: this is not the state of a pickled {type(self).__name__}.")
    self._deserialize(state[0])
    if state[1]:
        vars(self).update(state[1])


def _reduce(self: ArrayBase) -> tuple[Any, ...]:
    """Tells `pickle` how to store the array."""
    return copyreg.__newobj__, (type(self),), self.__getstate__()  # type: ignore[attr-defined]


def _copy(self: ArrayBase, memo: dict[int, Any] | None = None) -> ArrayBase:
    """Returns the same values without derivatives. Values never change, so no memory is copied."""
    result = ArrayBase.__new__(type(self))
    ArrayBase.__init__(result, _core.detach(self))
    if hasattr(self, "__dict__"):
        if memo is not None:
            memo[id(self)] = result
        vars(result).update(vars(self) if memo is None else deepcopy(vars(self), memo))
    return result


def _reduce_class(cls: type) -> Any:
    """Stores a class by its name, unless no module lists it, as for `Array33i`."""
    fields = _core.describe_class(cls)
    if fields and _core.array_class(*fields) is cls:
        if _core.listed_class(fields[0], fields[1], cls.__name__) is not cls:
            return _core.array_class, fields
    return cls.__qualname__


for _name, _method in [
    ("__getstate__", _get_state),
    ("__setstate__", _set_state),
    ("__reduce__", _reduce),
    ("__copy__", _copy),
    ("__deepcopy__", _copy),
]:
    setattr(ArrayBase, _name, _method)
copyreg.pickle(type(ArrayBase), _reduce_class)
