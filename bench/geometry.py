"""Times the building and the queries of meshes and grids: `./dev python bench/geometry.py`."""

import runpy
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import tracejit as tj
from tracejit.geometry import Grid, Mesh
from tracejit.llvm.ad import Array3f, Array3u, Float

RAYS = runpy.run_path(str(Path(__file__).parent / "race" / "rays.py"))


def report(name: str, run: Callable[[], Any], runs: int = 5) -> None:
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        result = run()
        tj.eval(result)
        seconds.append(time.perf_counter() - start)
        del result
    print(f"| {name} | {1e3 * min(seconds):,.0f} |", flush=True)


def time_mesh(side: int, with_queries: bool) -> None:
    vertices, faces = RAYS["_terrain"](side)
    vertices, faces = Array3f(vertices), Array3u(faces)
    report(f"Build a mesh of {tj.width(faces):,} triangles", lambda: Mesh(vertices, faces), 3)
    if not with_queries:
        return
    mesh, (origin, direction) = Mesh(vertices, faces), map(Array3f, RAYS["_rays"]())
    surface = origin + direction * (0.99 * tj.minimum(mesh.intersect(origin, direction).t, 0.2))
    tj.eval(surface)
    report("`intersect`, 524,288 rays", lambda: mesh.intersect(origin, direction).t)
    report("`closest_point`, as many points", lambda: mesh.closest_point(surface).distance, 2)
    report("`update`", lambda: mesh.update(vertices))
    report("`intersect` after it", lambda: mesh.intersect(origin, direction).t)


def time_grid(count: int = 1 << 18, neighbours: int = 30) -> None:
    radius = (neighbours / count / (4 / 3 * np.pi)) ** (1 / 3)
    points = Array3f(np.random.default_rng(0).random((3, count), np.float32))
    points = tj.gather(Array3f, points, Grid(points, radius, 1).order)
    tj.eval(points)

    def density(points: Array3f) -> Float:
        grid = Grid(points, radius, 1)
        return grid.sum(Float, lambda _, r: (1 - tj.squared_norm(r) / radius**2) ** 3, points)

    report(f"Build a grid of {count:,} points", lambda: Grid(points, radius, 1)._tables)
    report(f"That, and a sum over {neighbours} neighbours of each", lambda: density(points))
    report("That, and its gradient", lambda: tj.vjp(lambda p: density(p) ** 2, points)[1](1))


if __name__ == "__main__":
    print("| | ms |\n|---|--:|")
    time_mesh(388, with_queries=True)
    time_mesh(1225, with_queries=False)
    time_grid()
