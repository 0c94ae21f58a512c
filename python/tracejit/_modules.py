"""Fills the type modules, such as `tracejit.llvm.ad`. A class is made when it is first named."""

import importlib
import sys
from collections.abc import Callable
from typing import Any

from . import _core
from ._enums import JitBackend
from ._execution.runtime import has_backend

__all__ = ["set_backend"]

# The classes of a type module that are not arrays: name -> (module, factory, class for the stubs).
# `factory(type_module, name)` is called once for each type module, and returns the class.
EXTRA_CLASSES: dict[str, tuple[str, str, str]] = {
    "Event": ("_execution.event", "make_class", "Event"),
    "PCG32": ("_sampling.pcg32", "make_class", "PCG32"),
    "Philox4x32": ("_sampling.philox", "make_class", "Philox4x32"),
    **{
        f"Texture{axes}{suffix}": ("_sampling.texture", "make_class", "Texture")
        for axes in (1, 2, 3)
        for suffix in ("f", "f16", "f64", "f8u")
    },
}

_Hooks = tuple[Callable[[str], Any], Callable[[], list[str]]]
_BACKEND_NAMES = {JitBackend.Invalid: "scalar", JitBackend.LLVM: "llvm", JitBackend.CUDA: "cuda"}
_auto_backend: str | None = None


def class_names(backend: str) -> list[str]:
    """Returns the names of all classes in a backend's type modules."""
    extras = [name for name in EXTRA_CLASSES if name != "Event" or backend != "scalar"]
    return sorted(_core.listed_names(backend) + extras)


def _hooks(module_name: str, backend: Callable[[], str], make: Callable[[str], Any]) -> _Hooks:
    contents = vars(sys.modules[module_name])

    def find(name: str) -> Any:
        if name == "__all__":
            return class_names(backend())
        found = None if name.startswith("_") else make(name)
        if found is None:
            raise AttributeError(f"module {module_name!r} has no attribute {name!r}")
        # If two threads made a class at once, both return the first.
        return contents.setdefault(name, found)

    return find, lambda: sorted({*contents, *class_names(backend())})


def type_module(module_name: str, backend: str, differentiable: bool) -> _Hooks:
    """Returns `__getattr__` and `__dir__` for the module with a backend's types."""

    def make(name: str) -> Any:
        if name not in EXTRA_CLASSES or name not in class_names(backend):
            return _core.listed_class(backend, differentiable, name)
        source, factory, _ = EXTRA_CLASSES[name]
        module = importlib.import_module(f"{__package__}.{source}")
        return getattr(module, factory)(sys.modules[module_name], name)

    return _hooks(module_name, lambda: backend, make)


def chosen_backend() -> str:
    """Returns the name of the backend that `tracejit.auto` stands for."""
    return _auto_backend or ("cuda" if has_backend(JitBackend.CUDA) else "llvm")


def auto_module(module_name: str, differentiable: bool) -> _Hooks:
    """Returns `__getattr__` and `__dir__` for a module that follows `set_backend`."""

    def make(name: str) -> Any:
        backend = chosen_backend()
        if name not in class_names(backend):
            return None
        suffix = ".ad" if differentiable and backend != "scalar" else ""
        return getattr(importlib.import_module(f"{__package__}.{backend}{suffix}"), name)

    return _hooks(module_name, chosen_backend, make)


def set_backend(arg: str | JitBackend, /) -> None:
    """Chooses the types of `tracejit.auto` and `tracejit.auto.ad`: "llvm", "cuda" or "scalar".

    Until it is called, they are CUDA's if a GPU can be used, and otherwise LLVM's. Types that were
    imported before stay as they are.
    """
    global _auto_backend
    backend = _BACKEND_NAMES.get(arg) if isinstance(arg, JitBackend) else arg
    if backend not in _BACKEND_NAMES.values():
        raise RuntimeError(f"tracejit.set_backend(): {arg!r} is not 'llvm', 'cuda' or 'scalar'.")
    _auto_backend = backend
    for module in ("auto", "auto.ad"):
        contents = vars(sys.modules[f"{__package__}.{module}"])
        for name in [name for name, value in contents.items() if isinstance(value, type)]:
            del contents[name]
