"""Tests and times an installed tracejit on a real GPU, within a time limit.

    pip install tracejit-*.whl pytest torch    # And drjit and jax, to compare and test with them.
    python tools/try_gpu.py [--minutes M] [--no-tests] [--suite FILE] [WORKLOAD...]

It needs no build tools, and reads the checkout that it lies in. The tests that matter most come
first, then every suite of the race, and then other tests while there is time.
"""

import argparse
import contextlib
import ctypes
import importlib
import importlib.util
import json
import os
import queue
import re
import runpy
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
RACE = ROOT / "bench/race"
SUITES = (
    "workloads",
    "rendering",
    "more_workloads",
    "neural",
    "simulation",
    "simulation_scan",
    "rays",
)
# They use what Dr.Jit lacks.
UNMATCHED_SUITES = ("simulation_scan", "rays")
# After tests/gpu: what a simulated driver says least about, and what everything else builds on.
FIRST_TESTS = (
    "array/test_memory.py",
    "array/test_reductions.py",
    "array/test_arithmetic.py",
    "array/test_long_sums.py",
    "array/test_tensor_linear.py",
    "ad/test_gradients.py",
    "control/test_loops.py",
    "control/test_functions.py",
    "control/test_scan.py",
    "control/test_iterate.py",
    "freeze/test_freeze.py",
    "nn/test_matvec.py",
    "geometry/test_mesh.py",
)
# The share of the time by which each stage ends.
END_OF_FIRST_TESTS, END_OF_OWN_TIMES, END_OF_PEER_TIMES = 0.35, 0.75, 0.95
STREAM_SIZE = 1 << 24
NO_TIME = "no time"

Workload = tuple[Path, str]
# Its times and sums, or why there are none.
Result = dict[str, Any] | str


def load_workloads(suite: Path = RACE / "workloads.py") -> dict[str, Any]:
    """Returns a suite's workloads by name, but for those that keep their tensors on the CPU."""
    if str(suite.parent) not in sys.path:
        sys.path.append(str(suite.parent))
    return {
        name: function
        for name, function in runpy.run_path(str(suite)).items()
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
    while len(times) < 2 or (sum(times[1:]) < 400 and len(times) < 200):
        wait()
        start = time.perf_counter()
        run()
        wait()
        times.append((time.perf_counter() - start) * 1000)
    return {"first": times[0], "steady": statistics.median(times[1:])}


def measure(library: str, suite: Path, name: str) -> Result:
    """Times one workload in this process."""
    module = importlib.import_module(library)
    if library == "torch":
        step = torch_step(name)
        return time_step(step, module.cuda.synchronize) if step else ""
    step = load_workloads(suite)[name](module, importlib.import_module(f"{library}.cuda.ad"))
    module.eval()
    results: list[Any] = []

    def run() -> None:
        outputs = step()
        module.eval(outputs)
        if not results:  # A step may change its state, and the libraries take different numbers.
            results.extend(outputs)

    times = time_step(run, module.sync_thread)
    return {**times, "sums": [float(np.abs(np.array(x)).sum(dtype=np.float64)) for x in results]}


@contextlib.contextmanager
def child(command: Sequence[Any], **options: Any) -> Iterator[subprocess.Popen[str]]:
    """Starts Python, and at the end stops it with all that it has started."""
    # JAX would take most of the GPU's memory.
    environment = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", **os.environ}
    with subprocess.Popen(
        [sys.executable, *command], env=environment, text=True, start_new_session=True, **options
    ) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def measure_some(library: str, workloads: list[Workload], deadline: float) -> Iterator[Result]:
    """Gives the results of one process, up to the first workload that fails or takes too long."""
    tasks = json.dumps([(str(suite), name) for suite, name in workloads])
    lines: queue.SimpleQueue[str] = queue.SimpleQueue()
    with child([__file__, "--measure", library, tasks], stdout=subprocess.PIPE) as process:

        def read() -> None:
            with contextlib.suppress(ValueError):  # The pipe is closed.
                for line in process.stdout or ():
                    lines.put(line)
            lines.put("")

        threading.Thread(target=read, daemon=True).start()
        for left in range(len(workloads), 0, -1):
            # Most take a small part of their share, and a few compile for long.
            limit = max(deadline - time.monotonic(), 0) * min(6 / left, 0.5 if left > 1 else 1)
            try:
                line = lines.get(timeout=limit)
            except queue.Empty:
                yield NO_TIME
                return
            if not line:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(timeout=2)  # For its traceback.
                yield "failed"
                return
            yield json.loads(line)


def measure_all(library: str, workloads: list[Workload], deadline: float) -> dict[Workload, Result]:
    """Returns a result for each. A fault spoils its CUDA context, so a new process takes over."""
    results: list[Result] = []
    while len(results) < len(workloads) and time.monotonic() < deadline:
        results += [*measure_some(library, workloads[len(results) :], deadline)]
    return dict(zip(workloads, results + [NO_TIME] * len(workloads), strict=False))


def serve(library: str, tasks: str) -> None:
    """Writes a line for each workload. Whatever else is printed goes to standard error."""
    with os.fdopen(os.dup(1), "w") as results:
        os.dup2(2, 1)
        for suite, name in json.loads(tasks):
            print(json.dumps(measure(library, Path(suite), name)), file=results, flush=True)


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


def run_test_file(file: Path, deadline: float) -> str:
    """Returns "passed", "failed", "skipped" for want of a package, or NO_TIME. Prints failures."""
    if time.monotonic() >= deadline:
        return NO_TIME
    options = ["--quiet", "--maxfail=3", "--tb=short", "-p", "no:cacheprovider", "-m", "not slow"]
    with tempfile.TemporaryFile("w+") as log:
        command = ["-m", "pytest", "--backend=cuda", *options, file]
        with child(command, cwd=ROOT, stdout=log, stderr=log) as process:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(deadline - time.monotonic())
            status = process.poll()
        log.seek(0)
        text = log.read()
    if status in (0, 5):  # With 5, none of its tests is for the GPU.
        return "passed"
    if status == 2 and re.search(r"No module named '(torch|jax|PIL|trimesh)'", text):
        return "skipped"
    if status is None and not set(text.split("\n")[0]) & set("FE"):
        return NO_TIME
    print(f"\n{file.relative_to(ROOT)}:\n{text}", flush=True)
    return "failed"


def run_tests(title: str, files: Sequence[Path], deadline: float) -> dict[Path, str]:
    """Runs several files at once, since most of their time goes to compiling."""
    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), 8)) as pool:
        outcomes = [*pool.map(lambda file: run_test_file(file, deadline), files)]
    counts = [f"{outcomes.count(each)} {each}" for each in ("passed", "failed", "skipped")]
    print(f"\n{title}: of {len(files)} files, {', '.join(counts)}.", flush=True)
    for outcome, reason in (NO_TIME, "There was no time"), ("skipped", "A package is missing"):
        if names := [x.name for x, each in zip(files, outcomes, strict=True) if each == outcome]:
            print(f"{reason} for: {', '.join(names)}", flush=True)
    return dict(zip(files, outcomes, strict=True))


def race(workloads: list[Workload], own_deadline: float, deadline: float) -> list[str]:
    """Prints the table, and returns what is wrong with it."""
    columns = {"tracejit": measure_all("tracejit", workloads, own_deadline)}
    if importlib.util.find_spec("torch"):
        direct = [each for each in workloads if each[1] in ("stream", "map_reduce", "histogram")]
        columns["torch"] = measure_all("torch", direct, deadline)
    if importlib.util.find_spec("drjit"):
        matched = [each for each in workloads if each[0].stem not in UNMATCHED_SUITES]
        columns["drjit"] = measure_all("drjit", matched, deadline)

    print("\nMilliseconds for a step (for the first one)\n")
    print(f"| Workload | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    problems = []
    for workload in workloads:
        name = f"{workload[0].stem}.{workload[1]}"
        row = {library: results.get(workload, "") for library, results in columns.items()}
        cells = [
            x if isinstance(x, str) else f"{x['steady']:.3f} ({x['first']:.0f})"
            for x in row.values()
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
        ours, theirs = row["tracejit"], row.get("drjit", "")
        if isinstance(ours, str):
            problems.append(f"{name}: {ours}")
        elif not np.isfinite(ours["sums"]).all():
            problems.append(f"{name}: its results are not finite")
        elif not isinstance(theirs, str) and not np.allclose(ours["sums"], theirs["sums"], 1e-2):
            problems.append(f"{name}: its results differ from Dr.Jit's")
    print(f"\nA device copy takes {time_device_copy():.3f} ms. `stream` moves 1.5 times its bytes.")
    return problems


def main() -> None:
    """Exits with an error unless the first tests pass, all workloads run, and nothing is wrong."""
    start = time.monotonic()
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workloads", nargs="*")
    parser.add_argument("--minutes", type=float, default=9.5, help="the time limit")
    parser.add_argument("--suite", action="append", type=Path, help="in place of the race's")
    parser.add_argument("--no-tests", action="store_true")
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.measure:
        return serve(args.measure, *args.workloads)

    import tracejit

    available, description = tracejit.list_backends()["cuda"]
    if not available:
        sys.exit(f"No GPU can be used: {description}.")
    if not args.no_tests and not importlib.util.find_spec("pytest"):
        sys.exit("The tests need pytest. Install it, or pass --no-tests.")
    suites = [suite.resolve() for suite in args.suite or [RACE / f"{x}.py" for x in SUITES]]
    workloads = [(suite, name) for suite in suites for name in load_workloads(suite)]
    if unknown := set(args.workloads) - {name for _, name in workloads}:
        sys.exit(f"No suite has the workloads {sorted(unknown)}.")
    workloads = [each for each in workloads if each[1] in args.workloads or not args.workloads]
    print(f"{description}\ntracejit {tracejit.__version__} in {tracejit.__path__[0]}", flush=True)

    def at(share: float) -> float:
        return start + share * 60 * args.minutes

    tests = ROOT / "tests"
    first = sorted(tests.glob("gpu/test_*.py")) + [tests / name for name in FIRST_TESTS]
    outcomes = {} if args.no_tests else run_tests("First tests", first, at(END_OF_FIRST_TESTS))
    problems = race(workloads, at(END_OF_OWN_TIMES), at(END_OF_PEER_TIMES))
    if not args.no_tests:
        late = [file for file, outcome in outcomes.items() if outcome == NO_TIME]
        files = sorted(tests.glob("*/test_*.py"))
        others = [x for x in files if x not in first and x.parent.name != "differential"]
        outcomes |= run_tests("Other tests", late + others, at(1))
    for file, outcome in outcomes.items():
        if outcome == "failed" or (outcome == NO_TIME and file in first):
            problems.append(f"{file.relative_to(ROOT)}: {outcome}")
    print(f"\nIt took {(time.monotonic() - start) / 60:.1f} minutes.", flush=True)
    sys.exit("\n".join(problems) or 0)


if __name__ == "__main__":
    main()
