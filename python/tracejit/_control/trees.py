"""Snapshots of PyTrees, by which control flow sees what a body changed and carries it out again."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from .. import _core
from .._core import ArrayBase

_MAX_DEPTH = 200


def rebuild(like: Any, children: list[Any]) -> Any:
    """Returns a container like `like`, with `children` in the order of a `Node`'s."""
    return _core.tree_rebuild(like, children)


class Node:
    """An object and, if it is a container, the children that it had when the node was made.

    Attributes:
        name: The path to it, for messages.
        children: By their steps, such as "[0]" or ".x". None for an array or any other leaf.
        shell: A container of the same class and keys, which is the object unless those can change.
        in_place: Whether the code under control flow has kept this object, and at most changed it.
    """

    __slots__ = ("children", "in_place", "is_array", "name", "shell", "value")

    def __init__(self, value: Any, name: str, labels: Sequence[str] = (), depth: int = 0) -> None:
        self.value = value
        self.name = name
        self.in_place = True
        self.is_array = isinstance(value, ArrayBase)
        self.children: dict[str, Node] | None = None
        children = None if self.is_array else _core.tree_children(value)
        if children is None:
            return
        if depth > _MAX_DEPTH:
            raise RecursionError(
                f"tracejit: '{name[:40]}...' contains itself, or is nested more than {_MAX_DEPTH} "
                "deep, and cannot pass through a loop or branch."
            )
        self.shell: Any = copy.copy(value) if isinstance(value, (list, dict)) else value
        names = labels if len(labels) == len(children) else [name + step for step in children]
        self.children = {
            step: Node(child, child_name, (), depth + 1)
            for (step, child), child_name in zip(children.items(), names, strict=True)
        }

    def array_nodes(self) -> list["Node"]:
        """Returns the nodes of the arrays in the tree, in order."""
        if self.children is None:
            return [self] if self.is_array else []
        return [node for child in self.children.values() for node in child.array_nodes()]

    def containers(self) -> Iterator["Node"]:
        """Yields the nodes of the containers in the tree that can be changed in place."""
        if self.children is not None:
            if not isinstance(self.value, tuple):
                yield self
            for child in self.children.values():
                yield from child.containers()

    def objects(self) -> Iterator["Node"]:
        """Yields the leaves that are no arrays."""
        if self.children is not None:
            for child in self.children.values():
                yield from child.objects()
        elif not self.is_array:
            yield self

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
        children = [child._rebuild(arrays) for child in self.children.values()]
        return rebuild(self.shell, children)

    def is_current(self) -> bool:
        """Returns whether every container still has the children that it had."""
        return self.children is None or (
            self._holds(_core.tree_children(self.value))
            and all(child.is_current() for child in self.children.values())
        )

    def _holds(self, children: dict[str, Any] | None) -> bool:
        assert self.children is not None and children is not None
        return list(children) == list(self.children) and all(
            _identical(child.value, children[step]) for step, child in self.children.items()
        )

    def restore(self) -> None:
        """Gives every container back the children that it had."""
        if self.children is None:
            return
        for child in self.children.values():
            child.restore()
        if self._holds(_core.tree_children(self.value)):
            return
        if self.shell is not self.value:
            refill(self.value, self.shell)
            return
        for position, child in enumerate(self.children.values()):
            _core.tree_store(self.value, len(self.children), position, child.value)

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


def refill(container: Any, contents: Any) -> None:
    """Replaces all that is in a list, deque, dict or set."""
    container.clear()
    (container.extend if hasattr(container, "extend") else container.update)(contents)


def _identical(a: Any, b: Any) -> bool:
    # An extension class makes new objects for its arrays each time that it is asked.
    return a is b or (isinstance(a, ArrayBase) and _core.same_array(a, b))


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
    second.children = {step: second.children[step] for step in first.children}
    for step, child in first.children.items():
        align(call, where, child, second.children[step], strict)
