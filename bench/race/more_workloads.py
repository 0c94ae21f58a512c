"""Further programs in the form of workloads.py, which check that tuning carries over."""

from collections.abc import Callable
from typing import Any

import numpy as np

Step = Callable[[], list[Any]]


def _uniform(T: Any, n: int, low: float = 0.0, high: float = 1.0, seed: int = 0) -> Any:
    return T.Float(np.random.default_rng(seed).uniform(low, high, n).astype(np.float32))


def stencil_gathers(tj: Any, T: Any) -> Step:
    """20 steps of a five-point heat stencil on 1024x1024 cells, with clamped gathers."""
    side = 1024
    start = _uniform(T, side * side)

    def step() -> list[Any]:
        u = start
        cell = tj.arange(T.Int32, side * side)
        x, y = cell % side, cell // side
        for _ in range(20):
            total = -4 * u
            for dx, dy in ((1, 0), (-1, 0), (0, 1), (0, -1)):
                index = tj.clip(y + dy, 0, side - 1) * side + tj.clip(x + dx, 0, side - 1)
                total += tj.gather(T.Float, u, index)
            u = u + 0.2 * total
            tj.eval(u)
        return [u]

    return step


def stencil_slices(tj: Any, T: Any) -> Step:
    """The same stencil by slices of a tensor, which loses its border at each step."""
    side = 1024
    start = _uniform(T, side * side)

    def step() -> list[Any]:
        u = T.TensorXf(start, (side, side))
        for _ in range(20):
            around = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
            u = 0.2 * (u[1:-1, 1:-1] + around)
            tj.eval(u)
        return [u.array]

    return step


def all_pairs(tj: Any, T: Any) -> Step:
    """Gravity among 8,192 bodies, by a symbolic loop over the others."""
    n = 8192
    position = T.Array3f(*(_uniform(T, n, seed=k) for k in range(3)))

    def add_body(j: Any, force: Any) -> Any:
        d = tj.gather(T.Array3f, position, j) - position
        r = tj.rsqrt(tj.squared_norm(d) + 1e-2)
        return j + 1, force + d * (r * r * r)

    def step() -> list[Any]:
        state = (T.UInt32(0), tj.zeros(T.Array3f, n))
        return list(tj.while_loop(state, lambda j, _: j < n, add_body)[1])

    return step


def monte_carlo_double(tj: Any, T: Any) -> Step:
    """An Asian option in double precision: 100k paths of 64 steps."""
    n = 100_000

    def advance(i: Any, spot: Any, total: Any, rng: Any) -> Any:
        radius = tj.sqrt(-2 * tj.log(1 - rng.next_float64()))
        spot = spot * tj.exp(0.025 * radius * tj.cos(6.283185307179586 * rng.next_float64()))
        return i + 1, spot, total + spot, rng

    def step() -> list[Any]:
        state = (T.UInt32(0), tj.full(T.Float64, 100, n), T.Float64(0), T.PCG32(size=n))
        total = tj.while_loop(state, lambda i, *_: i < 64, advance)[2]
        return [tj.mean(tj.maximum(total / 64 - 100, 0))]

    return step


def clustering(tj: Any, T: Any) -> Step:
    """Five rounds of k-means: 1M points in the plane, 16 centres."""
    n, k = 1 << 20, 16
    points = T.Array2f(_uniform(T, n), _uniform(T, n, seed=1))

    def step() -> list[Any]:
        centres = tj.gather(T.Array2f, points, tj.arange(T.UInt32, k))
        for _ in range(5):
            best, nearest = T.Float(9), T.UInt32(0)
            for c in range(k):
                distance = tj.squared_norm(points - tj.gather(T.Array2f, centres, T.UInt32(c)))
                nearest, best = tj.select(distance < best, c, nearest), tj.minimum(distance, best)
            sums, counts = tj.zeros(T.Array2f, k), tj.zeros(T.Float, k)
            tj.scatter_add(sums, points, nearest)
            tj.scatter_add(counts, 1, nearest)
            centres = sums / counts
            tj.eval(centres)
        return list(centres)

    return step


def row_softmax(tj: Any, T: Any) -> Step:
    """A softmax over the rows of a 4096x1024 tensor, and the gradient of its entropy."""
    start = _uniform(T, 4096 * 1024, -3, 3)

    def step() -> list[Any]:
        x = T.TensorXf(T.Float(start), (4096, 1024))
        tj.enable_grad(x)
        e = tj.exp(x - tj.max(tj.detach(x), axis=1)[:, None])
        p = e / tj.sum(e, axis=1)[:, None]
        tj.backward(tj.sum(p * tj.log(p), axis=None))
        return [tj.grad(x).array]

    return step


def pairwise_tensor(tj: Any, T: Any) -> Step:
    """Row sums of a Gaussian kernel between 4,096 points, by broadcasting."""
    x = T.TensorXf(_uniform(T, 4096))
    return lambda: [tj.sum(tj.exp(-tj.square(x[:, None] - x[None, :])), axis=1).array]


def pairwise_gradient(tj: Any, T: Any) -> Step:
    """The gradient of the energy of 2,048 charges, by broadcasting."""
    start = _uniform(T, 2048)

    def step() -> list[Any]:
        x = T.TensorXf(T.Float(start))
        tj.enable_grad(x)
        tj.backward(tj.sum(tj.rsqrt(tj.square(x[:, None] - x[None, :]) + 0.01), axis=None))
        return [tj.grad(x).array]

    return step
