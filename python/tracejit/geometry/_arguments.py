"""Chooses the array types of a mesh, a grid and their queries."""

import importlib
import sys
from types import ModuleType
from typing import Any

import tracejit as tj

from .._arrays.stateful import type_module
from .._core import ArrayBase
from .._modules import chosen_backend


def _is_traced(value: Any) -> bool:
    return isinstance(value, ArrayBase) and tj.is_jit_v(value)


def _traced_parts(value: Any) -> list[Any]:
    """Returns `value` if it is a traced array, or those among a sequence of coordinates."""
    parts = value if isinstance(value, list | tuple) and len(value) <= 3 else [value]
    return list(filter(_is_traced, parts))


def home_module(call: str, data: Any) -> ModuleType:
    """Returns the type module of `data`, or for other data that of the automatic backend."""
    if parts := _traced_parts(data):
        return query_module(call, *parts)
    backend = "cuda" if chosen_backend() == "cuda" else "llvm"
    return importlib.import_module(f"tracejit.{backend}.ad")


def query_module(call: str, own: Any, *arguments: Any) -> ModuleType:
    """Returns the module for a query of the array `own`: a differentiable one if any input is."""
    module = type_module(type(own))
    for argument in (part for each in arguments for part in _traced_parts(each)):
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
    for library in (tj, sys.modules.get("drjit", tj)):
        if isinstance(value, library.ArrayBase):
            is_nested = library.depth_v(value) == 2 and not library.is_tensor_v(value)
            return is_nested and bool(library.is_jit_v(value))
    return any(part.ndim == 1 for part in _traced_parts(value))


def columns(rows: Any) -> list[Any]:
    """Returns the columns of a tensor with two axes."""
    return [rows[:, axis].array for axis in range(rows.shape[1])]


def as_places(call: str, vector: Any, value: Any) -> Any:
    """Returns the argument of a query as a `vector`. A table has a row for each lane."""
    if isinstance(value, list | tuple):
        has_rows = bool(value) and all(isinstance(row, list | tuple) for row in value)
    else:
        has_rows = getattr(value, "ndim", 1) == 2 and not is_vector(value)
    if not has_rows:
        return vector(value)
    types = type_module(vector)
    rows = (types.TensorXf64 if is_double(vector) else types.TensorXf)(value)
    if rows.shape[1:] != (tj.size_v(vector),):
        raise ValueError(
            f"tracejit.geometry.{call}(): an argument has the shape {rows.shape}. Give an "
            f"{vector.__name__}, or an array of shape (N, {tj.size_v(vector)})."
        )
    return vector(columns(rows))


def is_double(value: Any) -> bool:
    """Returns whether an array or its type has double precision."""
    return bool(tj.type_v(value) == tj.VarType.Float64)
