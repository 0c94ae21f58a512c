"""Calls from tracejit into JAX."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.experimental
import jax.numpy as jnp
import numpy as np

from .. import _core
from ._from_jax import is_jax_array
from ._outward import Outcall
from ._tree import spread


def _precision(wide: bool) -> Any:
    """Keeps JAX from narrowing 64-bit elements if `wide`."""
    if not wide:
        return contextlib.nullcontext()
    home: Any = jax if hasattr(jax, "enable_x64") else jax.experimental  # Before JAX 0.8.
    return home.enable_x64(True)


def _or_zero(seed: Any, of: Any) -> Any:
    if not jnp.issubdtype(of.dtype, jnp.floating):
        return np.zeros(of.shape, jax.dtypes.float0)
    return jnp.zeros(of.shape, of.dtype) if seed is None else seed.astype(of.dtype)


class _Application:
    """A `Recording`: a pure function from `inputs`, which are floats, to a list of arrays."""

    def __init__(
        self, function: Callable[..., Any], inputs: list[Any], differentiable: bool, wide: bool
    ) -> None:
        self.function = function
        self.inputs = inputs
        self.wide = wide
        if differentiable:
            self.outputs, self.pullback = jax.vjp(function, *inputs)
        else:
            self.outputs = function(*inputs)

    def derive(self, forward: bool, seeds: Sequence[Any], differentiable: bool) -> "_Application":
        count = len(self.inputs)
        seeded = [seed is not None for seed in seeds]

        def derivative(*arrays: Any) -> list[Any]:
            primals, given = arrays[:count], spread(arrays[count:], seeded)
            if forward:
                tangents = jax.jvp(self.function, primals, tuple(map(_or_zero, given, primals)))[1]
                return [None if t is None or t.dtype == jax.dtypes.float0 else t for t in tangents]
            pullback = jax.vjp(self.function, *primals)[1] if differentiable else self.pullback
            pairs = zip(given, self.outputs, strict=True)
            return list(pullback([None if y is None else _or_zero(seed, y) for seed, y in pairs]))

        with _precision(self.wide):
            present = [seed.jax() for seed in seeds if seed is not None]
            return _Application(derivative, self.inputs + present, differentiable, self.wide)


def wrap(function: Callable[..., Any]) -> Callable[..., Any]:
    """Returns `function`, which is written in JAX, as a function of tracejit's arrays."""

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        call = Outcall(function, args, kwargs, is_jax_array)
        invocation, watched = call.invocation, call.watched
        wide = any(_core.describe_tensor(array)[0].endswith("64") for array in call.arrays)

        has_run = False

        def invoke(*variables: Any) -> list[Any]:
            pairs = zip(arrays, spread(variables, watched), strict=True)
            tensors = [array if variable is None else variable for array, variable in pairs]
            if has_run:
                # A Python number that passes through `jit` is an array in some modes only.
                return [jnp.asarray(result) for result in invocation.repeat(tensors)]
            return invocation(tensors)

        with _precision(wide):
            arrays = [array.jax() for array in call.arrays]
            inputs = [x for x, is_watched in zip(arrays, watched, strict=True) if is_watched]
            application = _Application(invoke, inputs, bool(inputs), wide)
            has_run = True
            return call.results(application)

    return wrapper
