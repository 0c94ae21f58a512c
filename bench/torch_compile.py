"""Times `torch.compile` with tracejit as its backend, beside Inductor and eager PyTorch.

    ./dev python bench/torch_compile.py [MODEL ...]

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

BACKENDS = ["none", "inductor", "tracejit"]


def elementwise(torch):
    def model(x):
        return (torch.exp(-x * x) * torch.cos(3 * x) + torch.sqrt(x * x + 1)).sum()

    return model, [torch.randn(1 << 20)]


def normalise(torch):
    def model(x, gain):
        return torch.nn.functional.layer_norm(x, [1024], gain).softmax(1).square().sum()

    return model, [torch.randn(512, 1024), torch.randn(1024)]


def lookup(torch):
    index = torch.randint(4096, (1 << 20,))
    return lambda table, x: (table[index] * x).sin().sum(), [
        torch.randn(4096),
        torch.randn(1 << 20),
    ]


def perceptron(torch):
    def model(x, first, second, bias):
        return (torch.nn.functional.gelu(x @ first + bias) @ second).square().mean()

    return model, [torch.randn(shape) for shape in [(512, 128), (128, 512), (512, 128), 512]]


MODELS = {model.__name__: model for model in (elementwise, normalise, lookup, perceptron)}


def measure(name, backend):
    """Prints the seconds of the first call, and the median of later ones."""
    import torch

    model, inputs = MODELS[name](torch)
    inputs = [x.requires_grad_() for x in inputs]

    def step():
        start = time.perf_counter()
        torch.autograd.grad(model(*inputs), inputs)
        return time.perf_counter() - start

    start = time.perf_counter()
    if backend != "none":
        model = torch.compile(model, backend=backend, fullgraph=True)
    step()
    first = time.perf_counter() - start
    while time.perf_counter() < start + first + 1.5:
        step()
    print(first, statistics.median(step() for _ in range(50)))


def cell(name, backend):
    with tempfile.TemporaryDirectory() as folder:
        caches = ("TMPDIR", "XDG_CACHE_HOME", "TORCHINDUCTOR_CACHE_DIR", "TRACEJIT_CACHE_DIR")
        run = subprocess.run(
            [sys.executable, __file__, name, "--only", backend],
            env=os.environ | dict.fromkeys(caches, folder),
            stdout=subprocess.PIPE,
        )
    if run.returncode:
        return f"{'failed':>22}"
    first, warm = map(float, run.stdout.split())
    return f"{warm * 1e3:10.2f} ms {first:6.1f} s"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help=", ".join(MODELS))
    parser.add_argument("--only", choices=BACKENDS, help="measure one backend, in this process")
    args = parser.parse_args()
    if not args.only:
        print(f"{'warm, first':12}" + "".join(f"{backend:>22}" for backend in BACKENDS))
    for name in args.models or MODELS:
        if args.only:
            measure(name, args.only)
        else:
            print(f"{name:12}" + "".join(cell(name, backend) for backend in BACKENDS), flush=True)


if __name__ == "__main__":
    main()
