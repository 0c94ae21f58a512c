"""The `wrap` decorator."""

import functools
import importlib
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeVar, cast

from ._versions import require

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _library(role: str, library: str | ModuleType) -> str:
    name = library.__name__ if isinstance(library, ModuleType) else library
    if name not in ("tracejit", "drjit", "torch", "jax", "mitsuba"):
        raise ValueError(
            f'tracejit.wrap(): {role} is {library!r}. Pass "tracejit", "torch", "jax" or "mitsuba".'
        )
    return "tracejit" if name == "drjit" else name


def wrap(
    source: str | ModuleType, target: str | ModuleType, *, out_shapes: Any = None
) -> Callable[[_Function], _Function]:
    """Returns a decorator that lets a program in one library call a function in another.

    Tensors in the arguments and results, which may be any PyTrees, are converted, and other leaves
    pass through. Derivatives of any order cross in both modes. They are taken with respect to the
    arguments: to a caller in PyTorch or JAX, an array that the function captures is a constant.

    With Mitsuba, arrays keep their types, and only first derivatives cross.

    ```python
    import torch
    import tracejit

    @tracejit.wrap(source="torch", target="tracejit")
    def shade(x):
        return tracejit.exp(-x * x)

    shade(torch.ones(4, requires_grad=True)).sum().backward()
    ```

    Args:
        source: The caller's library: "tracejit" (or "drjit"), "torch", "jax" or "mitsuba", or its
            module.
        target: The function's library. One of the two must be tracejit.
        out_shapes: For `torch.compile` and `jax.jit`, which need the shapes of the results before
            there is data. Without it, they trace the function on placeholders, and refuse one that
            reads values. It is a PyTree like the results, or a function that gives one from the
            arguments. Each leaf has `shape` and `dtype`, or is a shape, whose elements then have
            the type of the first floating-point argument.
    """
    source, target = _library("source", source), _library("target", target)
    if "tracejit" not in (source, target):
        raise ValueError(
            f'tracejit.wrap(): cannot go from {source} to {target}. One of them must be "tracejit".'
        )
    if out_shapes is not None and source not in ("torch", "jax"):
        raise ValueError("tracejit.wrap(): out_shapes is for a caller in PyTorch or JAX. Omit it.")

    def decorate(function: _Function) -> _Function:
        if not callable(function):
            raise TypeError(f"tracejit.wrap(): {function!r} is not callable.")
        if source == target:
            return function
        require("tracejit.wrap()", target if source == "tracejit" else source)
        if "mitsuba" in (source, target):
            wrapper = importlib.import_module("._mitsuba", __package__).wrap(function, source)
        elif source == "tracejit":
            wrapper = importlib.import_module(f"._to_{target}", __package__).wrap(function)
        else:
            bridge = importlib.import_module(f"._from_{source}", __package__)
            wrapper = bridge.wrap(function, out_shapes)
        # The attributes of a callable object, such as a module, do not describe the wrapper.
        return cast(_Function, functools.update_wrapper(wrapper, function, updated=()))

    return decorate


def wrap_ad(*args: Any, **kwargs: Any) -> Callable[[_Function], _Function]:
    """An old name of `wrap`."""
    warnings.warn(
        "tracejit.wrap_ad() is an old name: use wrap().", DeprecationWarning, stacklevel=2
    )
    return wrap(*args, **kwargs)
