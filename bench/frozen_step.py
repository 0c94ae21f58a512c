"""Times a frozen optimizer step beside Dr.Jit's: `./dev peer bench/frozen_step.py`."""

import importlib
import time
from collections.abc import Callable
from typing import Any

import numpy as np

# The number of parameter arrays, and the lanes of each.
CASES = ((1, 16), (4, 1024), (32, 1024), (4, 1 << 18))
WARM_UP_SECONDS = 1.0
ROUNDS = 7
ROUND_SECONDS = 0.15


def make_step(name: str, count: int, width: int, frozen: bool) -> tuple[Callable[[], Any], Any]:
    """Returns one Adam step of a least-squares fit, and its optimizer."""
    dr = importlib.import_module(name)
    types = importlib.import_module(f"{name}.llvm.ad")
    data = np.random.default_rng(0).random((count + 1, width), np.float32)
    parameters = {f"p{i}": types.Float(row) for i, row in enumerate(data[1:])}
    optimizer = importlib.import_module(f"{name}.opt").Adam(lr=1e-4, params=parameters)
    samples = types.Float(data[0])

    @dr.freeze(enabled=frozen)
    def step(opt: Any, x: Any) -> Any:
        y = x
        for key in opt.keys():
            y = y + dr.sin(opt[key] * x)
        loss = dr.sum(dr.square(y - 1))
        dr.backward(loss)
        opt.step()
        return loss

    def run() -> Any:
        loss = step(optimizer, samples)
        dr.eval(loss)
        dr.sync_thread()
        return loss

    return run, optimizer


def seconds_per_call(run: Callable[[], Any], duration: float) -> float:
    """Returns the median time of the calls that fit into `duration`."""
    times = [time.perf_counter()]
    while times[-1] - times[0] < duration:
        run()
        times.append(time.perf_counter())
    return float(np.median(np.diff(times)))


def compare(count: int, width: int) -> str:
    """Returns one row of the table."""
    steps = [
        make_step(name, count, width, frozen)
        for name in ("tracejit", "drjit")
        for frozen in (False, True)
    ]
    for run, optimizer in steps:
        for _ in range(10):
            run()
        np.testing.assert_allclose(optimizer["p0"].numpy(), steps[0][1]["p0"].numpy(), atol=1e-3)
    for run, _ in steps:
        seconds_per_call(run, WARM_UP_SECONDS)
    rounds = [[seconds_per_call(run, ROUND_SECONDS) for run, _ in steps] for _ in range(ROUNDS)]
    times = " | ".join(f"{1e6 * best:.0f}" for best in np.min(rounds, axis=0))
    return f"| {count} | {width} | {times} |"


if __name__ == "__main__":
    print("| Arrays | Lanes | Traced, µs | Frozen, µs | Dr.Jit traced, µs | Dr.Jit frozen, µs |")
    print("|---|---|---|---|---|---|")
    for case in CASES:
        print(compare(*case), flush=True)
