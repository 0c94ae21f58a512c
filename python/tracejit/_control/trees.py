"""Snapshots of PyTrees, by which control flow sees what a body changed and carries it out again."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from .. import _core
from .._arrays.stateful import TreeNode
from .._core import ArrayBase

_MAX_DEPTH = 200
# Asking for the class of an object's class is several times as fast as isinstance(x, ArrayBase).
_ARRAY_CLASS = type(ArrayBase)
_STEPS = tuple(f"[{i}]" for i in range(64))


def rebuild(like: Any, children: list[Any]) -> Any:
    """Returns a container like `like`, with `children` in the order of a `Node`'s."""
    return tuple(children) if type(like) is tuple else _core.tree_rebuild(like, children)


def _copy(container: Any) -> Any:
    return container.copy() if type(container) in (list, dict) else copy.copy(container)


class Node:
    """An object and, if it is a container, the children that it had when the node was made.

    Attributes:
        name: The path to it, for messages.
        children: By their steps, such as "[0]" or ".x". None for an array or any other leaf.
        shell: A container of the same class and keys, which is the object unless those can change.
        in_place: Whether the code under control flow has kept this object, and at most changed it.
    """

    __slots__ = ("_arrays", "_others", "children", "in_place", "is_array", "name", "shell", "value")

    children: dict[str, "Node"] | None
    shell: Any
    # For a container, the nodes at any depth: its arrays, and the rest but for tuples.
    _arrays: list["Node"]
    _others: list["Node"]

    def __init__(self, value: Any, name: str, labels: Sequence[str] = (), depth: int = 0) -> None:
        self.value = value
        self.name = name
        self.in_place = True
        self.children = None
        kind = type(value)
        self.is_array = isinstance(kind, _ARRAY_CLASS)
        if self.is_array:
            return
        steps: Iterable[str]
        if kind is tuple and len(value) <= len(_STEPS):
            steps, items, self.shell = _STEPS, value, value
        elif (children := _core.tree_children(value)) is not None:
            steps, items = children, children.values()
            self.shell = _copy(value) if isinstance(value, (list, dict)) else value
        else:
            return
        if depth > _MAX_DEPTH:
            raise RecursionError(
                f"tracejit: '{name[:40]}...' contains itself, or is nested more than {_MAX_DEPTH} "
                "deep, and cannot pass through a loop or branch."
            )
        nodes = {}
        if len(labels) == len(items):
            for step, item, label in zip(steps, items, labels):  # noqa: B905
                nodes[step] = Node(item, label, (), depth + 1)
        else:
            for step, item in zip(steps, items):  # noqa: B905
                nodes[step] = Node(item, name + step, (), depth + 1)
        self.set_children(nodes)

    def set_children(self, children: dict[str, "Node"]) -> None:
        """Gives the node of a container other children, or puts them in another order."""
        self.children = children
        arrays = self._arrays = []
        others = self._others = []
        for child in children.values():
            if child.is_array:
                arrays.append(child)
            elif child.children is None:
                others.append(child)
            else:
                arrays += child._arrays
                others += child.others()

    def array_nodes(self) -> list["Node"]:
        """Returns the nodes of the arrays in the tree, in order."""
        if self.children is None:
            return [self] if self.is_array else []
        return self._arrays

    def others(self) -> list["Node"]:
        """Returns the nodes of all else but tuples, children before their containers."""
        if self.children is None:
            return [] if self.is_array else [self]
        return self._others if isinstance(self.value, tuple) else [*self._others, self]

    def containers(self) -> list["Node"]:
        """Returns the nodes of the containers that can be changed in place."""
        return [node for node in self.others() if node.children is not None]

    def extras(self) -> dict[str, Any]:
        """Returns a container's attributes that are no children of it, with its class's arrays."""
        kind = type(self.value)
        if self.children is None or kind in (tuple, list, dict) or issubclass(kind, TreeNode):
            return {}
        attributes = {
            name: item
            for base in kind.__mro__[-2::-1]
            for name, item in vars(base).items()
            if isinstance(type(item), _ARRAY_CLASS)
        }
        attributes |= own_attributes(self.value)
        return {k: v for k, v in attributes.items() if f".{k}" not in self.children}

    def arrays(self) -> list[Any]:
        """Returns the arrays in the tree, in order."""
        return [node.value for node in self.array_nodes()]

    def names(self) -> list[str]:
        """Returns their names."""
        return [node.name for node in self.array_nodes()]

    def rebuild(self, arrays: Iterable[Any]) -> Any:
        """Returns the tree in new containers, with `arrays` in place of its own."""
        return self._rebuild(iter(arrays))

    def _rebuild(self, arrays: Iterator[Any]) -> Any:
        if self.children is None:
            return next(arrays) if self.is_array else self.value
        children = [
            next(arrays) if child.is_array else child._rebuild(arrays)
            for child in self.children.values()
        ]
        return rebuild(self.shell, children)

    def is_current(self) -> bool:
        """Returns whether every container still has the children that it had."""
        return all(map(Node._holds, self.others()))

    def _holds(self) -> bool:
        if self.children is None:
            return True
        children = _core.tree_children(self.value) or {}
        if list(children) != list(self.children):
            return False
        for child, now in zip(self.children.values(), children.values(), strict=True):
            if child.value is not now and not (child.is_array and _identical(child.value, now)):
                return False
        return True

    def restore(self) -> None:
        """Gives every container back the children that it had."""
        for node in self.others():
            if node.children is None or node._holds():
                continue
            if node.shell is not node.value:
                refill(node.value, node.shell)
                continue
            for position, child in enumerate(node.children.values()):
                _core.tree_store(node.value, len(node.children), position, child.value)

    def store(self, children: list[Any]) -> Any:
        """Returns a container with `children`: this one if it is `in_place`, or else a new one."""
        assert self.children is not None
        pairs = enumerate(zip(self.children.values(), children, strict=True))
        changes = [(position, new) for position, (old, new) in pairs if new is not old.value]
        if self.in_place and all(
            _core.tree_store(self.value, len(children), *change) for change in changes
        ):
            return self.value
        return rebuild(self.shell, children)


def own_attributes(value: Any) -> dict[str, Any]:
    """Returns what is in an object's `__dict__` and slots."""
    kind = type(value)
    if not kind.__dictoffset__ and not getattr(kind, "__slots__", None):
        return {}
    state = object.__getstate__(value)
    parts = state if isinstance(state, tuple) else (state,)
    return {name: item for part in parts if isinstance(part, dict) for name, item in part.items()}


def refill(container: Any, contents: Any) -> None:
    """Replaces all that is in a list, deque, dict or set."""
    container.clear()
    (container.extend if hasattr(container, "extend") else container.update)(contents)


def _identical(a: Any, b: Any) -> bool:
    # An extension class makes new objects for its arrays each time that it is asked.
    return a is b or (isinstance(type(a), _ARRAY_CLASS) and _core.same_array(a, b))


def equal(a: Any, b: Any) -> bool:
    """Returns whether two Python values that are no containers of arrays are the same."""
    if type(a) is not type(b):
        return False
    same = a == b
    if isinstance(a, float) and a != a:
        return bool(b != b)
    return bool(same.all() if hasattr(same, "all") else same)


def _type_name(value: object) -> str:
    kind = type(value)
    return f"{kind.__module__}.{kind.__name__}" if isinstance(value, ArrayBase) else kind.__name__


def align(call: str, where: str, first: Node, second: Node, strict: bool) -> None:
    """Checks that two trees have one structure, and puts `second` into the order of `first`.

    Leaves that are no arrays must be equal if `strict`. A node of `first` stays `in_place` only if
    `second` has the same object there. `where` says in a message when `second` arose.
    """
    a, b = first.value, second.value
    first.in_place = first.in_place and _identical(a, b)
    if first.is_array and second.is_array:
        return
    if first.children is None and second.children is None and first.is_array == second.is_array:
        if strict and a is not b and not equal(a, b):
            raise RuntimeError(
                f"{call}: '{first.name}' is {a!r}, but {b!r} {where}, and a Python "
                f"{_type_name(a)} cannot differ between lanes. Make it an array, or pass "
                "strict=False if its value does not matter."
            )
        return
    if type(a) is not type(b) or first.children is None or second.children is None:
        raise RuntimeError(
            f"{call}: '{first.name}' has type {_type_name(a)}, but {_type_name(b)} {where}. Give "
            "it one type in both places."
        )
    if first.children.keys() != second.children.keys():
        odd = ", ".join(sorted(first.children.keys() ^ second.children.keys()))
        raise RuntimeError(
            f"{call}: '{first.name}' has size {len(first.children)}, and {len(second.children)} "
            f"{where}, and only one of them has {odd}. Its structure must stay the same."
        )
    ordered = {}
    for step, child in first.children.items():
        other = ordered[step] = second.children[step]
        if not (child.is_array and other.is_array):
            align(call, where, child, other, strict)
        elif child.in_place and child.value is not other.value:
            child.in_place = _core.same_array(child.value, other.value)
    if second._others or type(b) is not tuple:
        second.set_children(ordered)
