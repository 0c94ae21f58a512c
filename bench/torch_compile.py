"""Times `torch.compile` with tracejit as its backend, beside Inductor and eager PyTorch.

    ./dev python bench/torch_compile.py [--one-core] [MODEL ...]

Each figure comes from a new process with empty caches, and is for a forward and a backward pass.
Inductor needs a C++ compiler.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

BACKENDS = ["none", "inductor", "tracejit"]

# A model, and its inputs.
Problem = tuple[Callable[..., Any], list[Any]]


def elementwise(torch: Any) -> Problem:
    def model(x: Any) -> Any:
        return (torch.exp(-x * x) * torch.cos(3 * x) + torch.sqrt(x * x + 1)).sum()

    return model, [torch.randn(1 << 20)]


def normalise(torch: Any) -> Problem:
    def model(x: Any, gain: Any) -> Any:
        return torch.nn.functional.layer_norm(x, [1024], gain).softmax(1).square().sum()

    return model, [torch.randn(512, 1024), torch.randn(1024)]


def lookup(torch: Any) -> Problem:
    index = torch.randint(4096, (1 << 20,))
    return lambda table, x: (table[index] * x).sin().sum(), [
        torch.randn(4096),
        torch.randn(1 << 20),
    ]


def perceptron(torch: Any) -> Problem:
    def model(x: Any, first: Any, second: Any, bias: Any) -> Any:
        return (torch.nn.functional.gelu(x @ first + bias) @ second).square().mean()

    return model, [torch.randn(shape) for shape in [(512, 128), (128, 512), (512, 128), 512]]


MODELS = {model.__name__: model for model in (elementwise, normalise, lookup, perceptron)}


def cpu_time() -> float:
    """Includes the compilers that have finished."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def measure(name: str, backend: str, clock: Callable[[], float]) -> None:
    """Prints the seconds of the first call, and the median of later ones."""
    import torch

    model, inputs = MODELS[name](torch)
    inputs = [x.requires_grad_() for x in inputs]

    def step() -> float:
        start = clock()
        torch.autograd.grad(model(*inputs), inputs)
        return clock() - start

    start = clock()
    if backend != "none":
        model = torch.compile(model, backend=backend, fullgraph=True)
    step()
    first = clock() - start
    while clock() < start + first + 1.5:
        step()
    print(first, statistics.median(step() for _ in range(50)))


def cell(name: str, backend: str, one_core: bool) -> str:
    with tempfile.TemporaryDirectory() as folder:
        caches = ("TMPDIR", "XDG_CACHE_HOME", "TORCHINDUCTOR_CACHE_DIR", "TRACEJIT_CACHE_DIR")
        run = subprocess.run(
            [sys.executable, __file__, name, "--only", backend, *["--one-core"] * one_core],
            env=os.environ | dict.fromkeys(caches, folder),
            stdout=subprocess.PIPE,
        )
    if run.returncode:
        return f"{'failed':>22}"
    first, warm = map(float, run.stdout.split())
    return f"{warm * 1e3:10.2f} ms {first:6.1f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help=", ".join(MODELS))
    parser.add_argument("--only", choices=BACKENDS, help="measure one backend, in this process")
    parser.add_argument(
        "--one-core", action="store_true", help="count CPU time on one core, for a busy machine"
    )
    args = parser.parse_args()
    if args.one_core:
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        os.environ["OMP_NUM_THREADS"] = "1"
    if not args.only:
        print(f"{'warm, first':12}" + "".join(f"{backend:>22}" for backend in BACKENDS))
    for name in args.models or MODELS:
        if args.only:
            measure(name, args.only, cpu_time if args.one_core else time.perf_counter)
        else:
            cells = [cell(name, backend, args.one_core) for backend in BACKENDS]
            print(f"{name:12}" + "".join(cells), flush=True)


if __name__ == "__main__":
    main()
