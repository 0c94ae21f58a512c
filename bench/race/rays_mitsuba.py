"""The programs of rays.py in Mitsuba 3.9, which traces with Embree."""

import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import drjit as dr
import mitsuba as mi

mi.set_variant("llvm_ad_rgb")
_inputs = runpy.run_path(str(Path(__file__).with_name("rays.py")))

Step = Callable[[], list[Any]]


def _scene() -> tuple[mi.Scene, mi.Point3f, mi.Vector3f]:
    vertices, faces = _inputs["_terrain"]()
    mesh = mi.Mesh("terrain", vertices.shape[1], faces.shape[1])
    buffers = mi.traverse(mesh)
    buffers["vertex_positions"], buffers["faces"] = (
        mi.Float(vertices.T.ravel()),
        mi.UInt32(faces.T.ravel()),
    )
    buffers.update()
    origin, direction = _inputs["_rays"]()
    return (
        mi.load_dict({"type": "scene", "terrain": mesh}),
        mi.Point3f(origin),
        mi.Vector3f(direction),
    )


def nearest_hits() -> Step:
    scene, origin, direction = _scene()

    def step() -> list[Any]:
        hit = scene.ray_intersect_preliminary(mi.Ray3f(origin, direction))
        return [dr.mean(dr.select(hit.is_valid(), hit.t, 0)).numpy()]

    return step


def shadows_in_loop() -> Step:
    scene, origin, direction = _scene()

    def body(i: mi.UInt32, blocked: mi.Float) -> tuple[mi.UInt32, mi.Float]:
        ray = mi.Ray3f(origin + mi.Float(i) * 0.02, direction)
        ray.maxt = 0.3
        return i + 1, blocked + dr.select(scene.ray_test(ray), 1.0, 0.0)

    def step() -> list[Any]:
        state = dr.zeros(mi.UInt32, dr.width(origin)), mi.Float(0)
        return [dr.mean(dr.while_loop(state, lambda i, _: i < 4, body)[1]).numpy()]

    return step
