"""Makes a dataclass with other fields, without the effects of a second `__post_init__`.

That method may check, count or convert what it is given, so an instance that has only its fields
is never constructed again. It may also derive further attributes, which must follow the new fields,
and their derivatives. Only the method can compute those, so it runs, and its work is kept if it
left the fields as they were.
"""

from typing import Any

from .. import _core
from .traits import depth_v, is_jit_v, is_tensor_v


def attributes_of(instance: Any) -> dict[str, Any]:
    """Returns what `instance` holds in its `__dict__` and its slots."""
    state: Any = object.__getstate__(instance)
    return (state[0] or {}) | state[1] if isinstance(state, tuple) else state or {}


def _contents(tree: Any) -> list[Any]:
    """Returns what identifies the present values of the leaves of `tree`."""
    if isinstance(tree, _core.ArrayBase):
        if is_tensor_v(tree):
            return [tree.shape, *_contents(tree.array)]
        if is_jit_v(tree) and depth_v(tree) == 1:
            return [tree.index, tree.index_ad]
        return [part for entry in tree for part in _contents(entry)]
    children = _core.tree_children(tree)
    if children is None:
        return [tree if isinstance(tree, (int, float, str)) else id(tree)]
    return [part for child in children.values() for part in _contents(child)]


def rebuild_dataclass(like: Any, fields: dict[str, Any]) -> Any:
    """Returns an object of the class of `like`, or None if its derived arrays must be carried."""
    cls = type(like)
    if cls.__new__ is object.__new__ and attributes_of(like).keys() <= fields.keys():
        result = object.__new__(cls)
    else:
        # An InitVar is a parameter of the method, and its value is gone.
        method = getattr(getattr(cls, "__post_init__", None), "__code__", None)
        if method is not None and method.co_argcount > 1:
            return None
        # Copies, since the method may work in place.
        given = {name: _core.copy(fields[name]) for name in _core.tree_layout(cls)[2]}
        before = _contents(given)
        result = cls(**given)
        if _contents([getattr(result, name) for name in given]) != before:
            return None
        fields = fields | given
    for name, value in fields.items():
        object.__setattr__(result, name, value)
    return result
