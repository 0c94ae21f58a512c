"""What generators, textures and optimizers share: checkpoints, and a place in PyTrees."""

import operator
import sys
from collections.abc import Sequence
from typing import Any, ClassVar, Self

from .. import _core
from .._core import ArrayBase

_FORMAT_VERSION = 1


class Checkpointed:
    """Pickles and copies as a format version and the object's attributes."""

    # The attributes without which a checkpoint is incomplete.
    _required: ClassVar[tuple[str, ...]] = ()

    def __getstate__(self) -> tuple[int, dict[str, Any]]:
        return _FORMAT_VERSION, dict(vars(self))

    def __setstate__(self, state: tuple[int, dict[str, Any]]) -> None:
        problem = f"tracejit: cannot restore this {type(self).__name__}:"
        version = state[0] if isinstance(state, tuple) and state else None
        if isinstance(version, int) and version > _FORMAT_VERSION:
            raise ValueError(
                f"{problem} its state has format version {version}, which is newer than "
                f"{_FORMAT_VERSION}. Upgrade tracejit to read it."
            )
        if version != _FORMAT_VERSION or len(state) != 2 or not isinstance(state[1], dict):
            raise ValueError(f"{problem} its state is truncated or damaged.")
        if missing := [name for name in self._required if name not in state[1]]:
            raise ValueError(f"{problem} its state is truncated, and lacks {', '.join(missing)}.")
        # Arrays change in place, so even a shallow copy needs its own.
        for name, value in state[1].items():
            vars(self)[name] = type(value)(value) if isinstance(value, ArrayBase) else value


class TreeNode(Checkpointed):
    """A PyTree node whose children are some of its attributes. Rebuilding it keeps the others."""

    _children: ClassVar[tuple[str, ...]] = ()

    def _tree_children(self) -> list[Any]:
        return [getattr(self, name) for name in self._children]

    def _tree_rebuild(self, children: Sequence[Any]) -> Self:
        node = object.__new__(type(self))
        vars(node).update(vars(self))
        vars(node).update(zip(self._children, children, strict=True))
        return node


_core.register_tree_class(TreeNode)


def field(attribute: str, dtype: str, doc: str) -> Any:
    """Returns a property for an array with the named type, which assignment changes in place."""

    def assign(self: Any, value: Any) -> None:
        value = getattr(self._types, dtype)(value)
        if isinstance(value, ArrayBase):
            _core.assign_array(getattr(self, attribute), value)
        else:
            setattr(self, attribute, value)

    return property(operator.attrgetter(attribute), assign, doc=doc)


def specialize(base: type, module: Any, name: str, **attributes: Any) -> type:
    """Returns the subclass of `base` that the type module `module` lists as `name`."""
    attributes.update(__module__=module.__name__, __doc__=base.__doc__, _types=module)
    return type(name, (base,), attributes)


def type_module(dtype: type) -> Any:
    """Returns the module, such as `tracejit.llvm.ad`, that an array class or its base is from."""
    return sys.modules[_core.type_module_name(dtype)]
