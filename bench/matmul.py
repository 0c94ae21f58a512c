"""Times large matrix products beside NumPy's: `./dev python bench/matmul.py [SIZE ...]`."""

import sys
import time
from collections.abc import Callable

import numpy as np

import tracejit as dr
from tracejit.llvm import TensorXf, TensorXf64

RUNS = 7


def best_seconds(run: Callable[[], object]) -> float:
    """Returns the shortest of several timings."""
    time.sleep(0.3)  # The other library's idle workers spin for a while.
    timings = []
    for _ in range(RUNS):
        start = time.perf_counter()
        run()
        timings.append(time.perf_counter() - start)
    return min(timings)


def compare(size: int, dtype: type, tensor: type) -> str:
    """Returns one row of the table."""
    a, b = np.random.default_rng(0).uniform(-1, 1, (2, size, size)).astype(dtype)
    x, y = tensor(a), tensor(b)
    np.testing.assert_allclose((x @ y).numpy(), a @ b, atol=size * 4 * np.finfo(dtype).eps)
    ours = best_seconds(lambda: (dr.eval(x @ y), dr.sync_thread()))
    numpys = best_seconds(lambda: a @ b)
    work = 2 * size**3 / 1e9
    return f"| {size} | {dtype.__name__} | {work / ours:.0f} | {work / numpys:.0f} |"


if __name__ == "__main__":
    print("| Size | Type | tracejit GFLOP/s | NumPy GFLOP/s |\n|---|---|---|---|")
    for size in map(int, sys.argv[1:] or (512, 1024, 2048)):
        print(compare(size, np.float32, TensorXf))
        print(compare(size, np.float64, TensorXf64))
