"""Times examples/inverse_rendering.py beside Dr.Jit: `./dev peer bench/path_tracer.py`.

Each library runs the example's own source, in a process of its own with an empty kernel cache.
Dr.Jit's copy gets Mitsuba's ray tracing for its mesh, and the bound on the path loop that its
reverse mode requires.
"""

import argparse
import importlib
import json
import os
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

EXAMPLE = Path(__file__).parents[1] / "examples" / "inverse_rendering.py"
LIBRARIES = {"tracejit": "tracejit", "drjit": "Dr.Jit"}
DRJIT_CHANGES = {
    "while bounce < BOUNCES:": "while tj.hint(bounce < BOUNCES, max_iterations=BOUNCES):",
    "from tracejit.geometry import Mesh": "from __main__ import MitsubaMesh as Mesh",
}


class MitsubaMesh:
    """What the example needs of `tracejit.geometry.Mesh`, for Dr.Jit's arrays."""

    def __init__(self, vertices: np.ndarray, faces: np.ndarray) -> None:
        self.mi = mi = importlib.import_module("mitsuba")
        mi.set_variant(f"{sys.modules['tracejit.auto.ad'].Float.__module__.split('.')[1]}_ad_rgb")
        mesh = mi.Mesh("scene", len(vertices), len(faces))
        buffers = mi.traverse(mesh)
        buffers["vertex_positions"] = mi.Float(vertices.ravel())
        buffers["faces"] = mi.UInt32(faces.ravel().astype(np.uint32))
        buffers.update()
        self.scene = mi.load_dict({"type": "scene", "mesh": mesh})

    def intersect(self, origin: Any, direction: Any) -> SimpleNamespace:
        detach = sys.modules["drjit"].detach
        hit = self.scene.ray_intersect_preliminary(self.mi.Ray3f(detach(origin), detach(direction)))
        u, v = hit.prim_uv
        return SimpleNamespace(valid=hit.is_valid(), t=hit.t, face=hit.prim_index, u=u, v=v)


def measure(args: argparse.Namespace, folder: Path) -> dict[str, dict[str, float]]:
    """Returns one library's times in seconds, and results by which to check that it agrees."""
    for module in ("", ".auto", ".auto.ad"):
        sys.modules[f"tracejit{module}"] = importlib.import_module(args.library + module)
    dr, types = sys.modules["tracejit"], sys.modules["tracejit.auto.ad"]
    dr.set_backend(args.backend)
    if args.threads:
        dr.set_thread_count(args.threads)
    source = EXAMPLE.read_text()
    if args.library == "drjit":
        for old, new in DRJIT_CHANGES.items():
            source = source.replace(old, new)
    copy = folder / EXAMPLE.name
    copy.write_text(source)
    scene = runpy.run_path(str(copy))["Scene"]()
    texels = types.TensorXf(np.random.default_rng(0).random((128, 128, 3), np.float32))
    target = dr.zeros(types.TensorXf, (args.size, args.size, 3))

    def render(seed: int) -> np.ndarray:
        return scene.render(texels, seed, args.size, args.samples, seed).numpy()

    def gradient(seed: int) -> np.ndarray:
        leaf = types.TensorXf(texels)
        dr.enable_grad(leaf)
        dr.backward(scene.loss(leaf, target, seed, args.samples, seed))
        return leaf.grad.numpy()

    clock = time.process_time if args.cpu_time else time.perf_counter
    times, results = {}, {}
    for name, run in (("image", render), ("gradient", gradient)):
        seconds = []
        for seed in range(args.runs + 1):
            start = clock()
            result = run(seed)
            seconds.append(clock() - start)
        times |= {f"First {name}": seconds[0], f"Later {name}, best": min(seconds[1:])}
        results[name] = float(np.linalg.norm(result))
    return {"times": times, "results": results}


def measure_apart(library: str) -> dict[str, dict[str, float]]:
    """Runs `measure` in a new process, whose home holds no cache."""
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"HOME": home, "TRACEJIT_CACHE_DIR": f"{home}/kernels"}
        command = [sys.executable, __file__, *sys.argv[1:], "--library", library]
        return json.loads(subprocess.check_output(command, env=environment))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["llvm", "cuda"], default="llvm")
    parser.add_argument("--size", type=int, default=256, help="pixels along a side of the image")
    parser.add_argument("--samples", type=int, default=8, help="paths for each pixel")
    parser.add_argument("--runs", type=int, default=8)
    parser.add_argument("--threads", type=int, help="default: each library's own")
    parser.add_argument("--cpu-time", action="store_true", help="steadier on a busy machine")
    parser.add_argument("--library", choices=LIBRARIES, help="run only this one, and print JSON")
    args = parser.parse_args()
    if args.library:
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps(measure(args, Path(folder))))
        return

    ours, theirs = map(measure_apart, LIBRARIES)
    for name, norm in ours["results"].items():
        np.testing.assert_allclose(norm, theirs["results"][name], rtol=1e-3, err_msg=name)
    print("| | {} (ms) | {} (ms) | Speed-up |\n|---|---|---|---|".format(*LIBRARIES.values()))
    for name, seconds in ours["times"].items():
        other = theirs["times"][name]
        print(f"| {name} | {1e3 * seconds:.0f} | {1e3 * other:.0f} | {other / seconds:.2f} |")


if __name__ == "__main__":
    main()
