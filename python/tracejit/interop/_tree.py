"""Splits PyTrees into the tensors of one library and the rest.

The extension says what a PyTree is. The walk is in Python so that torch.compile can trace it.
"""

import dataclasses
import inspect
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator
from types import FunctionType, MemberDescriptorType
from typing import Any

from .._control.code import names_in
from .._control.trees import own_attributes
from .._core import tree_layout

# None for a tensor, `(value,)` for anything without one, and `(form, children)` for a branch.
Structure = tuple[Any, ...] | None

# How to make a branch: its kind, its class, its keys, and which of them its constructor takes. A
# defaultdict has its factory in the last place.
_Form = tuple[str, Any, tuple[Any, ...], tuple[Any, ...]]


def layout_of(cls: type) -> tuple[str, tuple[str, ...], tuple[str, ...]]:
    """Returns the kind of a class's instances, their fields, and the constructor's parameters."""
    form, fields, parameters = tree_layout(cls)
    if form in ("tuple", "list"):
        return "named" if hasattr(cls, "_fields") else "sequence", (), ()
    if form == "dict":
        # A subclass with a constructor of its own becomes its base.
        constructor = next(base for base in cls.__mro__ if "__init__" in vars(base))
        if constructor in (dict, OrderedDict, defaultdict) and cls is not OrderedDict:
            return "mapping", (), ()
        return "ordered" if issubclass(cls, OrderedDict) else "dict", (), ()
    if form == "struct" and dataclasses.is_dataclass(cls) and hasattr(cls, "__post_init__"):
        # That must not run again, so instances are made without the constructor. They keep what
        # it derived.
        return "initialized", fields, tuple(sorted(_likely_attributes(cls).difference(fields)))
    # Generators and optimizers can hold only tracejit's arrays, but for the fields they declare.
    return "struct" if form == "struct" or fields else "leaf", fields, parameters


def _likely_attributes(cls: type) -> set[str]:
    """Returns the slots of a class, and the other names that its methods may give an instance."""
    members = {name: member for base in cls.__mro__[::-1] for name, member in vars(base).items()}
    names = {name for name, member in members.items() if isinstance(member, MemberDescriptorType)}
    for base in cls.__mro__:
        for member in vars(base).values():
            method = inspect.unwrap(member) if isinstance(member, FunctionType) else None
            if isinstance(method, FunctionType):
                used = names_in(method.__code__)
                names |= used.attributes | used.strings
    return {
        name
        for name in names
        if isinstance(member := members.get(name), MemberDescriptorType)
        or not (name.startswith("__") or hasattr(member, "__get__"))
    }


def _open(tree: Any, is_compiling: bool) -> tuple[_Form, Any] | None:
    """Returns the form and the children of a branch, or None for a leaf."""
    cls = type(tree)
    if cls is tuple or cls is list:
        return ("tuple" if cls is tuple else "list", None, (), ()), tree
    kind, names, parameters = ("dict", (), ()) if cls is dict else layout_of(cls)
    if kind == "leaf":
        return None
    if kind == "struct":
        return (kind, cls, names, parameters), [getattr(tree, name) for name in names]
    if kind == "initialized":
        if is_compiling:  # Dynamo cannot list an object's attributes in PyTorch 2.10.
            others = [name for name in parameters if hasattr(tree, name)]
        else:
            others = [name for name in own_attributes(tree) if name not in names]
        names = (*names, *others)
        return (kind, cls, names, ()), [getattr(tree, name) for name in names]
    if kind in ("sequence", "named"):
        return (kind, cls, (), ()), tree
    factory: tuple[Any, ...] = ()
    if isinstance(tree, defaultdict):  # Dynamo cannot make a constant of its factory.
        factory = (None if is_compiling else tree.default_factory,)
    return (kind, cls, tuple(tree), factory), tree.values()


def flatten(
    tree: Any,
    is_tensor: Callable[[Any], bool],
    tensors: list[Any],
    freeze: Callable[[Any], Any] | None = None,
    outer: tuple[Any, ...] = (),
) -> Structure:
    """Appends the tensors in `tree` to `tensors`, and returns what `unflatten` needs.

    A branch without tensors stays the object that it is. If `freeze` is given, such a branch is
    taken apart too, and the structure holds `freeze(leaf)` for each other leaf.
    """
    if is_tensor(tree):
        tensors.append(tree)
        return None
    branch = _open(tree, freeze is not None)
    if branch is not None and branch[0][0] == "initialized":
        # What such an object derives may lead back to it, as a child's link to its parent does.
        branch = None if any([tree is each for each in outer]) else branch
        outer = (*outer, tree)
    if branch is None:
        return (tree if freeze is None else freeze(tree),)
    count = len(tensors)
    children = tuple([flatten(child, is_tensor, tensors, freeze, outer) for child in branch[1]])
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
    # Dynamo cannot call a built-in class that it finds in a structure.
    if kind in ("tuple", "list"):
        return tuple(children) if kind == "tuple" else children
    if kind == "sequence":
        return cls(children)
    if kind == "named":
        return cls(*children)
    fields = dict(zip(keys, children, strict=True))
    if kind == "dict":
        return fields
    if kind == "ordered":
        return OrderedDict(fields)
    if kind == "mapping":
        return cls(*parameters, fields)
    if kind == "initialized":
        result = object.__new__(cls)
    else:
        result = cls(**{name: fields[name] for name in parameters})
    for name, child in fields.items():
        # A constructor may have changed what it was given.
        if name not in parameters or getattr(result, name) is not child:
            object.__setattr__(result, name, child)
    return result


def leaves_like(structure: Structure, tree: Any) -> list[Any]:
    """Returns what `tree` has where `structure` has tensors. Raises LookupError if it differs."""
    if structure is None:
        return [tree]
    if len(structure) == 1:
        return []
    (_, _, keys, _), parts = structure
    branch = _open(tree, False)
    if branch is None or len(branch[1]) != len(parts):
        raise LookupError
    children = list(branch[1])
    if keys:
        children = [*map(dict(zip(branch[0][2], children, strict=False)).__getitem__, keys)]
    return [leaf for pair in zip(parts, children, strict=True) for leaf in leaves_like(*pair)]


def spread(values: Any, present: Any) -> list[Any]:
    """Returns the next of `values` for each true entry of `present`, and None for the others."""
    remaining = iter(values)
    return [next(remaining) if is_present else None for is_present in present]
