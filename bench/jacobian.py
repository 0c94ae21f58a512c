"""Times whole Jacobians beside JAX's: `./dev python bench/jacobian.py [SIZE]`.

JAX's are under `jit`, in the faster of its two modes. Ours are traced anew on each call, or frozen.
"""

import functools
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import tracejit as tj
from tracejit.llvm.ad import TensorXf

SECONDS = 0.4


def layer(xp: Any, x: Any, weights: Any) -> Any:
    """One dense layer."""
    return xp.tanh(weights @ x)


def network(xp: Any, x: Any, weights: Any) -> Any:
    """Three of them, with skip connections."""
    for _ in range(3):
        x = x + xp.tanh(weights @ x)
    return x


def coupled(xp: Any, x: Any, _: Any) -> Any:
    """Each result depends on its own input and on a sum of all."""
    return xp.sin(x) * xp.sum(x * x)


def running_sum(xp: Any, x: Any, _: Any) -> Any:
    """A triangular Jacobian."""
    return xp.tanh(xp.cumsum(x * x) / 100)


def banded(xp: Any, x: Any, _: Any) -> Any:
    """The residual of a nonlinear boundary value problem."""
    return xp.pad(x[2:] - 2 * x[1:-1] + x[:-2], 1) + xp.exp(x)


def stencil(xp: Any, x: Any, _: Any) -> Any:
    """Five steps of Burgers' equation on a ring."""
    for _ in range(5):
        left, right = xp.roll(x, 1), xp.roll(x, -1)
        x = x + 0.1 * (left - 2 * x + right) - 0.05 * x * (right - left)
    return x


def energy(xp: Any, x: Any, weights: Any) -> Any:
    """The squared norm of a layer."""
    return xp.sum(layer(xp, x, weights) ** 2)


def warm_milliseconds(run: Callable[[], object]) -> float:
    """Returns the median time of a call, after as long again for compiling."""
    for _ in range(2):
        timings, end = [], time.perf_counter() + SECONDS
        while (start := time.perf_counter()) < end or len(timings) < 3:
            run()
            timings.append(time.perf_counter() - start)
    return 1e3 * statistics.median(timings)


def row(name: str, f: Callable[..., Any], size: int, ours: Any, *theirs: Any) -> str:
    """Checks that the transforms of `f` agree, and returns one row of the table."""
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, size).astype(np.float32)
    weights = (random.normal(size=(size, size)) / size**0.5).astype(np.float32)
    point, matrix = TensorXf(x), TensorXf(weights)
    derivative = ours(lambda x: f(tj, x, matrix))
    jitted = [jax.jit(transform(functools.partial(f, jnp))) for transform in theirs]
    first, second = jnp.asarray(x), jnp.asarray(weights)

    expected = np.asarray(jitted[0](first, second))
    np.testing.assert_allclose(derivative(point), expected, atol=1e-4 * np.abs(expected).max())
    own = warm_milliseconds(lambda: (tj.eval(derivative(point)), tj.sync_thread()))
    frozen = tj.freeze(lambda x, w: ours(lambda x: f(tj, x, w))(x))
    replay = warm_milliseconds(lambda: (tj.eval(frozen(point, matrix)), tj.sync_thread()))
    other = min(warm_milliseconds(lambda g=g: g(first, second).block_until_ready()) for g in jitted)
    return f"| {name} | {own:.2f} | {replay:.2f} | {other:.2f} | {other / own:.2f}x |"


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    print("| Function | tracejit ms | Frozen | JAX ms | Speed-up |\n|---|--:|--:|--:|--:|")
    for function in (layer, network, coupled, running_sum, banded, stencil):
        print(row(f"`{function.__name__}`", function, count, tj.jacobian, jax.jacfwd, jax.jacrev))
    print(row("The Hessian of `energy`", energy, count, tj.hessian, jax.hessian))
