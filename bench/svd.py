"""Times a million 3x3 SVDs with their gradient beside Warp's `svd3`: `./dev bench --svd`.

Each matrix gives the corotated energy of MPM, from all three factors. Errors are the largest of the
singular values, and the median of the gradients, against NumPy in double precision.
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import warp as wp

import tracejit as tj
from tracejit.llvm.ad import Matrix3f

RUNS = 5
Step = Callable[[], tuple[Any, Any]]


def with_tracejit(matrices: Any) -> Step:
    """Returns a function that computes the singular values and the gradients."""
    data = Matrix3f(np.ascontiguousarray(matrices.transpose(1, 2, 0)))

    def step() -> tuple[Any, Any]:
        f = Matrix3f(data)
        tj.enable_grad(f)
        u, s, vh = tj.linalg.svd(f)
        energy = tj.frob(f - u @ vh) + tj.square(tj.prod(s) - 1)
        tj.backward(energy)
        values, gradient = tj.detach(s), f.grad
        tj.eval(energy, values, gradient)
        return values.numpy, gradient.numpy

    return step


@wp.kernel
def warp_energy(
    f: wp.array(dtype=wp.mat33), values: wp.array(dtype=wp.vec3), energy: wp.array(dtype=float)
) -> None:
    """The same energy. Warp's U and V are rotations, as ours are for a positive determinant."""
    i = wp.tid()
    u, s, v = wp.svd3(f[i])
    strain = f[i] - u @ wp.transpose(v)
    change = s[0] * s[1] * s[2] - 1.0
    values[i] = s
    energy[i] = wp.ddot(strain, strain) + change * change


def with_warp(matrices: Any) -> Step:
    """The same on Warp's CPU device, which has one thread."""
    count = len(matrices)
    f = wp.array(matrices, dtype=wp.mat33, device="cpu", requires_grad=True)
    values = wp.zeros(count, dtype=wp.vec3, device="cpu")
    energy = wp.zeros(count, dtype=float, device="cpu", requires_grad=True)

    def step() -> tuple[Any, Any]:
        f.grad.zero_()
        energy.grad.fill_(1.0)
        with wp.Tape() as tape:
            wp.launch(warp_energy, count, [f], [values, energy], device="cpu")
        tape.backward()
        return lambda: values.numpy().T, lambda: f.grad.numpy().transpose(1, 2, 0)

    return step


def row(name: str, step: Step, matrices: Any) -> str:
    """Returns a row of the table."""
    timings = []
    for _ in range(RUNS + 1):
        start = time.perf_counter()
        values, gradient = step()
        timings.append(time.perf_counter() - start)

    sample = matrices[:20_000].astype(float)
    u, s, vh = np.linalg.svd(sample)
    volume = s.prod(axis=1)[:, None, None]
    exact = 2 * (sample - u @ vh) + 2 * (volume - 1) * volume * np.linalg.inv(sample).mT
    value_error = np.abs(values().T[: len(s)] - s).max()
    errors = np.abs(gradient().transpose(2, 0, 1)[: len(s)] - exact).max(axis=(1, 2))
    return f"| {name} | {1000 * min(timings):.0f} | {value_error:.0e} | {np.median(errors):.0e} |"


if __name__ == "__main__":
    wp.config.log_level = wp.LOG_ERROR
    count = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    data = (np.eye(3) + np.random.default_rng(0).uniform(-0.3, 0.3, (count, 3, 3))).astype("f")
    print("| Library | Warm ms | Error of the values | Error of the gradient |\n|---|--:|--:|--:|")
    print(row(f"tracejit, {tj.thread_count()} threads", with_tracejit(data), data))
    tj.set_thread_count(1)
    print(row("tracejit, 1 thread", with_tracejit(data), data))
    print(row(f"Warp {wp.config.version}", with_warp(data), data))
