"""Ray queries, in the form of workloads.py. rays_mitsuba.py has them for `race.py --peer`."""

from collections.abc import Callable
from typing import Any

import numpy as np

Step = Callable[[], list[Any]]


def _terrain(side: int = 400) -> tuple[np.ndarray, np.ndarray]:
    """A bumpy sheet of 318k triangles: vertices and faces, each of shape (3, n)."""
    y, x = np.mgrid[:side, :side] / (side - 1)
    z = 0.1 * np.sin(19 * x) * np.cos(23 * y) + 0.02 * np.sin(140 * x * y)
    a = (np.arange(side - 1)[:, None] * side + np.arange(side - 1)).ravel()
    faces = np.c_[[a, a + 1, a + side], [a + 1, a + side + 1, a + side]]
    return np.stack([x, y, z]).reshape(3, -1).astype(np.float32), faces.astype(np.uint32)


def _rays(n: int = 1 << 19) -> tuple[np.ndarray, np.ndarray]:
    noise = np.random.default_rng(0)
    origin = noise.uniform([0.2, 0.2, 0.15], [0.8, 0.8, 0.3], (n, 3)).T
    direction = noise.normal(size=(3, n)) - [[0], [0], [1.5]]
    return np.ascontiguousarray(origin, np.float32), (
        direction / np.linalg.norm(direction, axis=0)
    ).astype(np.float32)


def _scene(tj: Any, m: Any) -> tuple[Any, ...]:
    vertices, faces = _terrain()
    mesh = tj.geometry.Mesh(m.Array3f(vertices), m.Array3u(faces))
    return mesh, *map(m.Array3f, _rays())


def nearest_hits(tj: Any, m: Any) -> Step:
    """The mean distance of 512k incoherent rays."""
    mesh, origin, direction = _scene(tj, m)

    def step() -> list[Any]:
        hit = mesh.intersect(origin, direction)
        return [tj.mean(tj.select(hit.valid, hit.t, 0))]

    return step


def shadows_in_loop(tj: Any, m: Any) -> Step:
    """Four shadow rays for each of 512k lanes, from a symbolic loop."""
    mesh, origin, direction = _scene(tj, m)

    def body(i: Any, blocked: Any) -> tuple[Any, Any]:
        return i + 1, blocked + m.Float(
            mesh.occluded(origin + m.Float(i) * 0.02, direction, t_max=0.3)
        )

    def step() -> list[Any]:
        state = tj.zeros(m.UInt32, tj.width(origin)), m.Float(0)
        return [tj.mean(tj.while_loop(state, lambda i, _: i < 4, body)[1])]

    return step
