"""Chooses the array types of a mesh, a grid and their queries."""

import importlib
from types import ModuleType
from typing import Any

import tracejit as tj

from .._arrays.stateful import type_module
from .._core import ArrayBase
from .._modules import chosen_backend


def _is_traced(value: Any) -> bool:
    return isinstance(value, ArrayBase) and tj.is_jit_v(value)


def home_module(data: Any) -> ModuleType:
    """Returns the type module of `data`, or for other data that of the automatic backend."""
    if _is_traced(data):
        return type_module(type(data))
    backend = "cuda" if chosen_backend() == "cuda" else "llvm"
    return importlib.import_module(f"tracejit.{backend}.ad")


def query_module(call: str, own: Any, *arguments: Any) -> ModuleType:
    """Returns the module for a query of the array `own`: a differentiable one if any input is."""
    module = type_module(type(own))
    for argument in filter(_is_traced, arguments):
        if tj.backend_v(argument) != tj.backend_v(own):
            raise TypeError(
                f"tracejit.geometry.{call}(): an argument is from "
                f"{type_module(type(argument)).__name__}, and the geometry from {module.__name__}. "
                "Build it from arrays of the same backend."
            )
        if tj.is_diff_v(argument):
            module = type_module(type(argument))
    return module


def is_vector(value: Any) -> bool:
    """Returns whether `value` has an array for each coordinate, and not a row for each point."""
    return _is_traced(value) and tj.depth_v(value) == 2 and not tj.is_tensor_v(value)
