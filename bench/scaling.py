"""Measures how time and memory grow: `./dev python bench/scaling.py`.

Each case runs in a process of its own with an empty kernel cache, and includes its first launch.
The table has the fastest of several such runs.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tracejit as dr
from tracejit.llvm.ad import PCG32, Array2f64, Float, Float64, TensorXf, UInt32


def operations(count: int) -> None:
    """The gradient of an irregular formula on 1,024 lanes."""
    x = dr.linspace(Float, 0, 1, 1024)
    dr.enable_grad(x)
    values = [x + k for k in range(7)]
    for i in range(count // 4):
        values[i % 7] = dr.sqrt(values[i * i % 7] * values[(i + 3) % 7] * 0.5 + x)
    dr.backward(sum(values))
    dr.eval(x.grad)


def lanes(count: int) -> None:
    """A stored array, and a sum over a function of it."""
    x = dr.sin(dr.linspace(Float, 0, 100, count))
    dr.eval(x)
    dr.eval(dr.sum(dr.exp(x) * x))


def gather_loop(iterations: int) -> None:
    """The race's workload of that name, with four gathers in each iteration."""
    p, rng = Array2f64([0.0, 1.0], [0.0, 1.0]), PCG32(size=2)
    corners = Array2f64([-0.9, 0.7, 0.7, -0.5], [-0.5, -0.9, 0.6, 0.9])
    dr.enable_grad(corners)
    total = Float64(0)
    for k in range(4 * iterations):
        total += dr.norm(p + rng.next_float64() - dr.gather(Array2f64, corners, k % 4))
    dr.backward(dr.sum(total))
    dr.eval(corners.grad)


def pendulums(steps: int, gradient: bool = False) -> None:
    """A symbolic loop on 4,096 lanes."""
    angle = dr.linspace(Float, 0.1, 1, 4096)
    dr.set_grad_enabled(angle, gradient)
    _, final, _ = dr.while_loop(
        (UInt32(0), Float(angle), Float(0)),
        lambda i, q, p: i < steps,
        lambda i, q, p: (i + 1, q + 1e-3 * p, p - 1e-3 * dr.sin(q)),
    )
    if gradient:
        dr.backward(final)
    dr.eval(angle.grad if gradient else final)


def consecutive_loops(count: int) -> None:
    """The gradient through short loops, each of which continues from the one before."""
    x = dr.linspace(Float, 0, 1, 1024)
    dr.enable_grad(x)
    y = Float(x)
    for _ in range(count):
        _, y = dr.while_loop(
            (UInt32(0), y), lambda i, y: i < 3, lambda i, y: (i + 1, dr.sin(y) + 0.5)
        )
    dr.backward(y)
    dr.eval(x.grad)


def calls(count: int) -> None:
    """The gradient through calls of one function of 300 operations."""

    @dr.func
    def stir(y: Float) -> Float:
        for k in range(75):
            y = dr.sqrt(y * y * 0.5 + k)
        return y

    x = dr.linspace(Float, 0, 1, 1024)
    dr.enable_grad(x)
    y = x
    for _ in range(count):
        y = stir(y) + x
    dr.backward(y)
    dr.eval(x.grad)


def wave(steps: int, scan: bool) -> None:
    """The gradient of a wave on 256x256 cells by its speeds."""
    x = dr.linspace(Float, 0, 1, 256 * 256)
    speed, start = (TensorXf(a, shape=(256, 256)) for a in (0.1 + 0.1 * x, dr.sin(3000 * x)))
    dr.eval(speed, start)
    dr.enable_grad(speed)

    def step(state: tuple[TensorXf, TensorXf], _: None = None) -> tuple[Any, None]:
        before, u = state
        around = sum(dr.roll(u, shift, axis) for shift in (1, -1) for axis in (0, 1))
        return (u, 2 * u - before + speed * (around - 4 * u)), None

    state = start, start
    if scan:
        state, _ = dr.scan(step, state, length=steps)
    else:
        for _ in range(steps):
            state, _ = step(state)
    dr.backward(dr.sum(dr.square(state[1].array)))
    dr.eval(speed.grad)


ROUNDS = 7
CASES: dict[str, tuple[Callable[[int], None], list[int]]] = {
    "operations": (operations, [10_000, 100_000]),
    "consecutive_loops": (consecutive_loops, [100, 1_600]),
    "calls": (calls, [100, 1_600]),
    "wave_loop": (lambda steps: wave(steps, scan=False), [1_000, 10_000]),
    "wave_scan": (lambda steps: wave(steps, scan=True), [10_000, 100_000]),
    "lanes": (lanes, [16_000_000, 160_000_000]),
    "gather_loop": (gather_loop, [100]),
    "pendulums": (pendulums, [1_000_000]),
    "pendulums_gradient": (lambda steps: pendulums(steps, gradient=True), [1_000_000]),
}


def peak_megabytes() -> float:
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def measure(name: str, size: int) -> None:
    before, start = peak_megabytes(), time.perf_counter()
    CASES[name][0](size)
    elapsed = (time.perf_counter() - start) * 1e3
    print(f"{elapsed:.1f} {peak_megabytes() - before:.1f}")


def in_new_process(name: str, size: int) -> tuple[float, ...]:
    command = [sys.executable, __file__, name, str(size)]
    output = subprocess.check_output(command, env=dict(os.environ, TRACEJIT_CACHE_DIR=""))
    return tuple(map(float, output.split()))


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(sys.argv[1], int(sys.argv[2]))
    else:
        print("| Case | Size | ms | Peak MB added |\n|---|--:|--:|--:|", flush=True)
        for case, (_, sizes) in CASES.items():
            rounds = [[in_new_process(case, n) for n in sizes] for _ in range(ROUNDS)]
            for n, runs in zip(sizes, zip(*rounds, strict=True), strict=True):
                ms, megabytes = min(runs)
                print(f"| `{case}` | {n:,} | {ms:,.1f} | {megabytes:,.0f} |", flush=True)
