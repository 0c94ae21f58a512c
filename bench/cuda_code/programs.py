"""Small programs whose GPU code is counted, in the form of the race's workloads."""

from collections.abc import Callable
from typing import Any

import numpy as np

Step = Callable[[], list[Any]]
LANES = 1 << 16


def _floats(T: Any, n: int = LANES) -> Any:
    return T.Float(np.random.default_rng(0).random(n, np.float32))


def _indices(T: Any) -> Any:
    return T.UInt32(np.zeros(LANES, np.uint32))


def _loop(tj: Any, T: Any, force: Callable[[Any, Any], Any]) -> Step:
    x, count = _floats(T), _indices(T)

    def body(i: Any, q: Any, p: Any) -> Any:
        return i + 1, q + 0.01 * p, p - 0.01 * force(q, p)

    def step() -> list[Any]:
        state = (T.UInt32(0), T.Float(x), T.Float(x))
        return [tj.while_loop(state, lambda i, q, p: i < count, body)[1]]

    return step


def loop_sin(tj: Any, T: Any) -> Step:
    """A pendulum."""
    return _loop(tj, T, lambda q, p: tj.sin(q))


def loop_exp(tj: Any, T: Any) -> Step:
    """A force with an exponential and a division."""
    return _loop(tj, T, lambda q, p: tj.exp(q) / (q + 2))


def loop_rsqrt(tj: Any, T: Any) -> Step:
    """Softened gravity."""

    def force(q: Any, p: Any) -> Any:
        r = tj.rsqrt(q * q + p * p + 0.01)
        return q * r * r * r

    return _loop(tj, T, force)


def switch_64(tj: Any, T: Any) -> Step:
    """64 small targets."""
    x, i = _floats(T), _indices(T)
    targets = [lambda v, k=k: tj.exp(v * (k + 1.5)) * tj.log(v + k) for k in range(64)]
    return lambda: [tj.switch(i, targets, x)]


def wide_gather(tj: Any, T: Any) -> Step:
    """A gather of an Array4f."""
    table, i = _floats(T), _indices(T)
    return lambda: [tj.gather(T.Array4f, table, i)]


def wide_scatter_add(tj: Any, T: Any) -> Step:
    """A scatter-add of an Array4f."""
    table, x, i = _floats(T), _floats(T), _indices(T)

    def step() -> list[Any]:
        tj.scatter_add(table, T.Array4f(x, x + 1, x + 2, x + 3), i)
        return [table]

    return step


def rgba_lookup(tj: Any, T: Any) -> Step:
    """A bilinear lookup of four channels, which is one hardware fetch in Dr.Jit."""
    texture = T.Texture2f(T.TensorXf(_floats(T, 64 * 64 * 4), (64, 64, 4)))
    p = T.Array2f(_floats(T), _floats(T))
    return lambda: list(texture.eval(p))
