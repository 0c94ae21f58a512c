"""Tests and times an installed tracejit on a real GPU. It needs no build tools.

    pip install tracejit-*.whl pytest    # And drjit and torch, to compare with them.
    python tools/try_gpu.py [--no-tests] [WORKLOAD...]

Besides this file it reads tests/ and bench/race/workloads.py. Each timing has a process of its own.
"""

import argparse
import ctypes
import importlib
import importlib.util
import json
import runpy
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
LIBRARIES = ("tracejit", "drjit", "torch")
STREAM_SIZE = 1 << 24


def load_workloads() -> dict[str, Any]:
    """Returns the race's workloads by name, but for the one that keeps its tensors on the CPU."""
    names = runpy.run_path(str(ROOT / "bench/race/workloads.py"))
    return {
        name: function
        for name, function in names.items()
        if hasattr(function, "__code__") and not name.startswith(("_", "torch_"))
    }


def torch_step(name: str) -> Callable[[], Any] | None:
    """Returns a workload in eager PyTorch, if it has a direct form there."""
    import torch

    if not torch.cuda.is_available():
        return None
    x, y = torch.rand(2, STREAM_SIZE, device="cuda")
    weights = x[: STREAM_SIZE // 2]
    return {
        "stream": lambda: torch.add(y, x, alpha=2.5),
        "map_reduce": lambda: torch.square(x - y).sum(),
        "histogram": lambda: x.new_zeros(256).index_add_(0, (weights * 255.9).int(), weights),
    }.get(name)


def time_step(run: Callable[[], Any], wait: Callable[[], None]) -> dict[str, float]:
    """Returns the milliseconds of the first run, and the median of later ones."""
    times: list[float] = []
    while len(times) < 4 or (sum(times[1:]) < 1000 and len(times) < 200):
        wait()
        start = time.perf_counter()
        run()
        wait()
        times.append((time.perf_counter() - start) * 1000)
    return {"first": times[0], "steady": statistics.median(times[1:])}


def measure(library: str, name: str) -> dict[str, Any]:
    """Times one workload in this process. The result is empty if the library has no form of it."""
    module = importlib.import_module(library)
    if library == "torch":
        step = torch_step(name)
        return time_step(step, module.cuda.synchronize) if step else {}
    step = load_workloads()[name](module, importlib.import_module(f"{library}.cuda.ad"))
    module.eval()
    times = time_step(lambda: module.eval(step()), module.sync_thread)
    return {**times, "sums": [float(np.abs(x.numpy()).sum(dtype=np.float64)) for x in step()]}


def time_device_copy() -> float:
    """Returns the milliseconds in which the driver copies STREAM_SIZE floats on the device."""
    driver = ctypes.CDLL("libcuda.so.1")

    def call(function: str, *arguments: Any) -> None:
        if status := getattr(driver, function)(*arguments):
            raise RuntimeError(f"{function}() failed with error {status}.")

    context, size = ctypes.c_void_p(), ctypes.c_size_t(4 * STREAM_SIZE)
    source, target = ctypes.c_uint64(), ctypes.c_uint64()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxPushCurrent_v2", context)
    for address in (source, target):
        call("cuMemAlloc_v2", ctypes.byref(address), size)
    return time_step(
        lambda: call("cuMemcpyDtoDAsync_v2", target, source, size, None),
        lambda: call("cuStreamSynchronize", None),
    )["steady"]


def race(name: str, libraries: list[str]) -> bool:
    """Prints a row of the table. Returns whether tracejit ran, and agreed with Dr.Jit."""
    results, cells = {}, []
    for library in libraries:
        command = [sys.executable, __file__, "--measure", library, name]
        run = subprocess.run(command, capture_output=True, text=True)
        if run.returncode != 0:
            print(run.stderr, file=sys.stderr)
            cells.append("failed")
            continue
        result = results[library] = json.loads(run.stdout.splitlines()[-1])
        cells.append(f"{result['steady']:.3f} ({result['first']:.0f})" if result else "")
    good = "tracejit" in results
    if good and "drjit" in results:
        good = np.allclose(results["tracejit"]["sums"], results["drjit"]["sums"], rtol=1e-2)
    print(f"| {name}{'' if good else ' (WRONG)'} | {' | '.join(cells)} |", flush=True)
    return good


def main() -> None:
    """Exits with an error if a test fails or a result differs."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workloads", nargs="*")
    parser.add_argument("--no-tests", action="store_true")
    parser.add_argument("--measure", choices=LIBRARIES, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.measure:
        return print(json.dumps(measure(args.measure, *args.workloads)))

    import tracejit

    available, description = tracejit.list_backends()["cuda"]
    if not available:
        sys.exit(f"No GPU can be used: {description}.")
    print(description, flush=True)
    tests = [sys.executable, "-m", "pytest", "--quiet", "--backend=cuda", "tests"]
    good = args.no_tests or subprocess.run(tests, cwd=ROOT).returncode == 0
    libraries = [library for library in LIBRARIES if importlib.util.find_spec(library)]
    print("\nMilliseconds for a step (for the first one)\n")
    print(f"| Workload | {' | '.join(libraries)} |\n|---|{'---|' * len(libraries)}")
    for name in args.workloads or load_workloads():
        good &= race(name, libraries)
    copy = time_device_copy()
    print(f"\nA device copy takes {copy:.3f} ms. `stream` moves 1.5 times its bytes.")
    sys.exit(0 if good else "A test failed, or a workload is marked WRONG.")


if __name__ == "__main__":
    main()
