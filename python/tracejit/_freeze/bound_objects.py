"""Finds objects of C++ classes among a call's inputs, whose arrays no walk can see."""

import contextlib
from typing import Any

from .. import _core
from .._control.code import package_of
from .._control.dispatch import ObjectArray
from .containers import Unrepeatable
from .inventory import Inventory


def refuse_hidden_arrays(inventory: Inventory) -> None:
    """Raises `Unrepeatable` if a recording could use arrays in C++ objects that then change."""
    for node, *_ in inventory.opened:
        if isinstance(node, ObjectArray):
            hiding = next(filter(_is_bound, node.objects), None)
        else:
            hiding = node if _is_bound(node) and _shows_arrays(node) else None
        if hiding is not None:
            raise Unrepeatable(
                f"can reach a {type(hiding).__name__}, whose C++ members it cannot see without a "
                "`state_fn`"
            )


def _is_bound(node: Any) -> bool:
    return (
        any(type(base).__name__ == "pybind11_type" for base in type(node).__mro__)
        and package_of(type(node).__module__) != "tracejit"
    )


def _shows_arrays(node: Any) -> bool:
    for base in type(node).__mro__:
        for name, member in vars(base).items():
            if not isinstance(member, property):
                continue
            with contextlib.suppress(Exception):  # The call may well not ask for it.
                value = getattr(node, name)
                if _core.is_traced(value) or isinstance(value, ObjectArray):
                    return True
    return False
