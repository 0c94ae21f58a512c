"""The race's throughput workloads in JAX, Numba and torch.compile, where they can express them.

    other_libraries.py LIBRARY WORKLOAD OUT

Each function returns the step to time, which gives the same arrays as the one in workloads.py.
Numba has no derivatives, and torch.compile no loop whose length differs by lane.
"""

import pickle
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Step = Callable[[], Any]

SIDE = 512
LIBRARIES = {
    "JAX": [
        "stream",
        "map_reduce",
        "option_greeks",
        "mandelbrot",
        "histogram",
        "texture_gradient",
        "shared_parameters",
        "loop_gradient",
    ],
    "Numba": ["stream", "map_reduce", "mandelbrot", "histogram"],
    "torch.compile": [
        "stream",
        "map_reduce",
        "option_greeks",
        "histogram",
        "texture_gradient",
        "shared_parameters",
    ],
}


def uniform(n: int, low: float = 0.0, high: float = 1.0, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).uniform(low, high, n).astype(np.float32)


def inputs(workload: str) -> list[np.ndarray]:
    n = 1 << 21
    match workload:
        case "stream" | "map_reduce":
            return [uniform(1 << 24), uniform(1 << 24, seed=1)]
        case "option_greeks":
            return [
                uniform(n, 50, 150),
                uniform(n, 0.1, 0.5, 3),
                uniform(n, 50, 150, 1),
                uniform(n, 0.2, 2, 2),
            ]
        case "mandelbrot":
            axes = np.linspace(-2, 1, 1024), np.linspace(-1.5, 1.5, 1024)
            return [grid.ravel().astype(np.float32) for grid in np.meshgrid(*axes)]
        case "histogram":
            return [uniform(1 << 23)]
        case "texture_gradient":
            u, v = uniform(n, 0, SIDE - 1.01), uniform(n, 0, SIDE - 1.01, 1)
            return [uniform(SIDE * SIDE, seed=2), u, v, uniform(n, seed=3)]
        case "shared_parameters":
            return [np.arange(1, 17, dtype=np.float32) * 0.1, uniform(n), uniform(n, seed=1)]
    return [uniform(1 << 15, 0.1, 1.5)]


def formulas(xp: Any, erf: Any, to_int: Any) -> dict[str, Any]:
    """What JAX and PyTorch spell alike."""

    def option_price(spot: Any, vol: Any, strike: Any, years: Any) -> Any:
        def cdf(z: Any) -> Any:
            return 0.5 + 0.5 * erf(z * 0.7071067811865476)

        spread = vol * xp.sqrt(years)
        d = (xp.log(spot / strike) + (0.03 + 0.5 * vol * vol) * years) / spread
        return spot * cdf(d) - strike * xp.exp(-0.03 * years) * cdf(d - spread)

    def texture_loss(image: Any, u: Any, v: Any, target: Any) -> Any:
        i, j = to_int(u), to_int(v)
        a, b, c, d = (image[j * SIDE + i + k] for k in (0, 1, SIDE, SIDE + 1))
        top, bottom = a + (b - a) * (u - i), c + (d - c) * (u - i)
        return ((top + (bottom - top) * (v - j) - target) ** 2).sum()

    def fit_loss(weights: Any, x: Any, target: Any) -> Any:
        y = sum(weights[k] * xp.sin(weights[k + 1] * x) for k in range(0, 16, 2))
        return ((y - target) ** 2).mean()

    return {
        "stream": lambda x, y: x * 2.5 + y,
        "map_reduce": lambda x, y: ((x - y) ** 2).sum(),
        "option_greeks": option_price,
        "texture_gradient": texture_loss,
        "shared_parameters": fit_loss,
    }


def jax_step(workload: str) -> Step:
    import jax
    import jax.numpy as jnp

    formula = formulas(jnp, jax.scipy.special.erf, lambda x: x.astype(jnp.int32)).get(workload)

    def escape_time(cx: Any, cy: Any) -> Any:
        return jax.lax.while_loop(
            lambda s: (s[0] * s[0] + s[1] * s[1] < 4) & (s[2] < 256),
            lambda s: (s[0] * s[0] - s[1] * s[1] + cx, 2 * s[0] * s[1] + cy, s[2] + 1),
            (cx, cy, 0),
        )[2]

    def swing(angle: Any) -> Any:
        def advance(_: Any, state: Any) -> Any:
            q, p = state
            return q + 0.01 * p, p - 0.01 * jnp.sin(q) - 0.001 * p

        return jax.lax.fori_loop(0, 256, advance, (angle, jnp.zeros_like(angle)))[0].sum()

    @jax.jit
    def run(*x: Any) -> list[Any]:
        match workload:
            case "option_greeks":
                price, pullback = jax.vjp(lambda spot, vol: formula(spot, vol, *x[2:]), *x[:2])
                return [price, *pullback(jnp.ones_like(price))]
            case "mandelbrot":
                return [jax.vmap(escape_time)(*x).mean()]
            case "histogram":
                return [jnp.zeros(256).at[(x[0] * 255.9).astype(jnp.int32)].add(x[0])]
            case "texture_gradient":
                return list(jax.value_and_grad(formula)(*x))
            case "shared_parameters":
                return [jax.grad(formula)(*x)]
            case "loop_gradient":
                return [jax.grad(swing)(*x)]
        return [formula(*x)]

    arrays = jax.block_until_ready([jnp.asarray(x) for x in inputs(workload)])
    return lambda: jax.block_until_ready(run(*arrays))


def torch_step(workload: str) -> Step:
    import torch

    known = formulas(torch, torch.erf, lambda x: x.long())
    known["histogram"] = lambda x: torch.zeros(256).index_add(0, (x * 255.9).long(), x)
    formula = torch.compile(known[workload])
    x = [torch.from_numpy(array) for array in inputs(workload)]
    count = {"option_greeks": 2, "texture_gradient": 1, "shared_parameters": 1}.get(workload, 0)
    leaves = [leaf.requires_grad_() for leaf in x[:count]]

    def step() -> list[Any]:
        y = formula(*x)
        gradients = torch.autograd.grad(y, leaves, torch.ones_like(y)) if leaves else ()
        return list(gradients) if workload == "shared_parameters" else [y.detach(), *gradients]

    return step


def numba_step(workload: str) -> Step:
    import numba

    def stream(x: Any, y: Any) -> Any:
        return x * np.float32(2.5) + y

    def map_reduce(x: Any, y: Any) -> Any:
        total = 0.0
        for i in numba.prange(len(x)):
            total += (x[i] - y[i]) ** 2
        return total

    def mandelbrot(cx: Any, cy: Any) -> Any:
        total = 0
        for k in numba.prange(len(cx)):
            x, y, i = cx[k], cy[k], 0
            while x * x + y * y < 4 and i < 256:
                x, y, i = x * x - y * y + cx[k], (x + x) * y + cy[k], i + 1
            total += i
        return total / len(cx)

    def histogram(x: Any) -> Any:
        parts = np.zeros((16, 256), np.float32)
        for part in numba.prange(16):
            for value in x[part * len(x) // 16 : (part + 1) * len(x) // 16]:
                parts[part, int(value * np.float32(255.9))] += value
        return parts.sum(axis=0)

    functions = {f.__name__: f for f in (stream, map_reduce, mandelbrot, histogram)}
    run, arrays = numba.njit(parallel=True, fastmath=True)(functions[workload]), inputs(workload)
    return lambda: [run(*arrays)]


def main(library: str, workload: str, out: str) -> None:
    step = {"JAX": jax_step, "Numba": numba_step, "torch.compile": torch_step}[library](workload)
    times: list[float] = []
    while len(times) < 5 or sum(times[1:]) < 1:
        start = time.perf_counter()
        result = step()
        times.append(time.perf_counter() - start)
    record = {"cold": times[0], "warm": statistics.median(times[len(times) // 2 :])}
    Path(out).write_bytes(pickle.dumps((record, np.concatenate([np.ravel(r) for r in result]))))


if __name__ == "__main__":
    main(*sys.argv[1:])
