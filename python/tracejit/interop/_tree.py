"""Splits PyTrees into the tensors of one library and the rest. torch.compile can trace this."""

import dataclasses
from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Any

# None for a tensor, `(value,)` for anything without one, and `(form, children)` for a branch.
Structure = tuple[Any, ...] | None

# How to make a branch: its kind, its class, its keys, and which of them its constructor takes.
_Form = tuple[str, Any, tuple[Any, ...], tuple[str, ...]]


def _open(tree: Any) -> tuple[_Form, Any] | None:
    """Returns the form and the children of a branch, or None for a leaf."""
    cls = type(tree)
    if cls is tuple or cls is list:
        return ("sequence", cls, (), ()), tree
    if isinstance(tree, (tuple, list)):
        return ("named" if hasattr(cls, "_fields") else "sequence", cls, (), ()), tree
    if isinstance(tree, dict):
        kind = "ordered" if isinstance(tree, OrderedDict) else "dict"
        return (kind, None, tuple(tree), ()), tree.values()
    parameters: tuple[str, ...] = ()
    if hasattr(cls, "DRJIT_STRUCT"):
        names = tuple(cls.DRJIT_STRUCT)
    elif hasattr(cls, "__dataclass_fields__"):
        names = tuple(field.name for field in dataclasses.fields(tree))
        parameters = tuple(field.name for field in dataclasses.fields(tree) if field.init)
    else:
        return None
    return ("struct", cls, names, parameters), [getattr(tree, name) for name in names]


def flatten(
    tree: Any,
    is_tensor: Callable[[Any], bool],
    tensors: list[Any],
    freeze: Callable[[Any], Any] | None = None,
) -> Structure:
    """Appends the tensors in `tree` to `tensors`, and returns what `unflatten` needs.

    A branch without tensors stays the object that it is. If `freeze` is given, such a branch is
    taken apart too, and the structure holds `freeze(leaf)` for each other leaf.
    """
    if is_tensor(tree):
        tensors.append(tree)
        return None
    branch = _open(tree)
    if branch is None:
        return (tree if freeze is None else freeze(tree),)
    count = len(tensors)
    children = tuple([flatten(child, is_tensor, tensors, freeze) for child in branch[1]])
    if freeze is None and len(tensors) == count:
        return (tree,)
    return branch[0], children


def unflatten(structure: Structure, tensors: Iterator[Any]) -> Any:
    """Returns the tree that `flatten` took apart, with other tensors."""
    if structure is None:
        return next(tensors)
    if len(structure) == 1:
        return structure[0]
    (kind, cls, keys, parameters), parts = structure
    children = [unflatten(part, tensors) for part in parts]
    if kind == "sequence":
        return cls(children)
    if kind == "named":
        return cls(*children)
    fields = dict(zip(keys, children, strict=True))
    if kind == "dict":
        return fields
    if kind == "ordered":
        return OrderedDict(fields)
    result = cls(**{name: fields.pop(name) for name in parameters})
    for name, child in fields.items():
        object.__setattr__(result, name, child)
    return result


def spread(values: Any, present: Any) -> list[Any]:
    """Returns the next of `values` for each true entry of `present`, and None for the others."""
    remaining = iter(values)
    return [next(remaining) if is_present else None for is_present in present]
