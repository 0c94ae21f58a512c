"""The memory that reverse mode through a long loop takes, measured in a process of its own."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import numpy as np
import tracejit as tj
from tracejit.llvm.ad import Float64, UInt32

def peak_mb():
    with open("/proc/self/status") as status:
        return int(status.read().split("VmHWM:")[1].split()[0]) / 1024

def gradient(steps):
    x = Float64(np.linspace(0.5, 1, 4096))
    tj.enable_grad(x)
    state = (UInt32(0), {start})
    tj.backward(tj.while_loop(state, lambda i, y: i < steps, lambda i, y: (i + 1, {step}))[1])
    return x.numpy(), x.grad.numpy()

with tj.scoped_set_flag(tj.JitFlag.ForceCompiler):
    gradient(1000)  # The compiler's own pages are not the loop's.
before = peak_mb()
x, slope = gradient({steps})
print(peak_mb() - before)
np.testing.assert_allclose(slope, {expected}, rtol=1e-4)
"""


def growth_in_mb(**parts):
    env = dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path), TRACEJIT_CACHE_DIR="")
    command = [sys.executable, "-c", PROGRAM.format(**parts)]
    run = subprocess.run(command, capture_output=True, text=True, timeout=600, env=env)
    assert run.returncode == 0, run.stderr
    return float(run.stdout)


@pytest.mark.parametrize("steps", [50_000, pytest.param(1_000_000, marks=pytest.mark.slow)])
def test_a_long_loop_is_differentiated_from_checkpoints(steps):
    # Euler steps of y' = -y^2 up to t = 1, whose solution is x / (1 + x).
    step = "y - y * y / steps"
    assert growth_in_mb(steps=steps, start="x", step=step, expected="1 / (1 + x) ** 2") < 64


def test_a_loop_that_only_sums_takes_no_memory_for_its_steps():
    parts = {"start": "Float64(0)", "step": "y + x * x", "expected": "2 * x * 50_000"}
    assert growth_in_mb(steps=50_000, **parts) < 6
