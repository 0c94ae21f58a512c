"""Finds out how a call differs from an earlier one, in words."""

import enum
import reprlib
from typing import Any

from .. import _core
from .._arrays.traits import is_tensor_v
from .._enums import JitFlag
from .containers import ARRAY, ATOM, FLOAT
from .inventory import Inventory
from .kinds import Kinds

_MOST_DIFFERENCES = 3
_SIZED = (tuple, list, dict)
_REPORTING = (JitFlag.Default, JitFlag.KernelHistory, JitFlag.LaunchBlocking, JitFlag.PrintIR)

# For each path, something to compare and something to show.
Facts = dict[str, tuple[Any, str]]


class Summary:
    """The inputs of a call by their paths. It keeps none of them alive."""

    def __init__(self, kinds: Kinds, inventory: Inventory, roots: dict[str, Any]) -> None:
        self._objects: Facts = {}
        self._states: Facts = {}
        self._widths: Facts = {}
        self._flags = {flag.name for flag in JitFlag if flag not in _REPORTING and _core.flag(flag)}
        self._is_profiled = _core.notes_origins()
        for path, label, node in inventory.places(kinds, roots):
            kind, name = kinds[type(node)], type(node).__name__
            if kind in (ATOM, FLOAT) or issubclass(type(node), enum.Enum):
                fact: tuple[Any, str] = ((name, repr(node)), reprlib.repr(node))
            else:
                size = f" of length {len(node)}" if issubclass(type(node), _SIZED) else ""
                fact = ((name, hash(label)), f"a {name}{size}")
            # A cell, say, has the path of its contents, which come later.
            while path in self._objects:
                path += " "
            self._objects[path] = fact
            if kind is ARRAY:
                self._add_array(path, node)

    def _add_array(self, path: str, array: Any) -> None:
        opened = _core.freeze_inputs([array], ())
        items = opened[0].describe() if opened else []
        text = "a constant" if any(bits is not None for bits, *_ in items) else "stored"
        if any(on_tape for _, _, on_tape, _ in items):
            has_gradient = any(item[3] for item in items)
            text += " with a gradient" if has_gradient else " with gradients enabled"
        self._states[path] = [(bits, *rest) for bits, _, *rest in items], text
        widths = sorted({item[1] for item in items})
        shape = array.shape if is_tensor_v(array) else None
        shown = f"of width {', '.join(map(str, widths))}" if shape is None else f"of shape {shape}"
        self._widths[path] = (widths, shape), shown

    def cause(self, earlier: "Summary", has_same_key: bool) -> str:
        """Returns why the recording of `earlier` does not serve."""
        widths = _differences(earlier._widths, self._widths)
        if has_same_key:
            return f"{widths}, and the trace depends on the old or the new number"
        if found := _differences(earlier._objects, self._objects):
            return found
        if found := _differences(earlier._states, self._states):
            return found
        if changed := self._flags ^ earlier._flags:
            return f"the flags differ in {', '.join(sorted(changed))}"
        if self._is_profiled != earlier._is_profiled:
            return "a profile needs recordings of its own"
        if widths:
            return f"{widths}; tensor shapes, widths 0 and 1, and which widths are equal all count"
        return "the inputs share objects or derivatives in another way, or it was dropped"


def _differences(old: Facts, new: Facts) -> str:
    found = []
    for path, (value, text) in new.items():
        if path in old and old[path][0] != value:
            change = "changed" if old[path][1] == text else f"was {old[path][1]} and is {text}"
            found.append(f"`{' '.join(path.split())}` {change}")
    return ", ".join(found[:_MOST_DIFFERENCES])
