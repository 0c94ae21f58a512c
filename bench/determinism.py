"""Measures what JitFlag.Deterministic costs a backward pass through a gather."""

import time

import tracejit as tj
from tracejit.llvm.ad import PCG32, Float, UInt32

LANES = 1 << 23


def milliseconds(size: int, sines: int) -> float:
    """Returns the best of fifteen passes, with `sines` evaluations of sin() in each lane."""
    index = UInt32(PCG32(LANES).next_uint32() % size)
    table = tj.linspace(Float, 0, 1, size)
    tj.eval(index, table)
    tj.enable_grad(table)
    times = []
    for _ in range(15):
        start = time.perf_counter()
        value = tj.gather(Float, table, index)
        for _ in range(sines):
            value = tj.sin(value)
        tj.backward(value)
        tj.eval(table.grad)
        times.append(time.perf_counter() - start)
        tj.clear_grad(table)
    return 1e3 * min(times)


if __name__ == "__main__":
    print(f"{LANES} lanes, {tj.thread_count()} threads")
    for size in (256, 1 << 22):
        for sines in (0, 10):
            default = milliseconds(size, sines)
            with tj.scoped_set_flag(tj.JitFlag.Deterministic):
                ordered = milliseconds(size, sines)
            print(
                f"table of {size:7}, {sines:2} sines: {default:6.1f} ms, "
                f"deterministic {ordered:6.1f} ms ({ordered / default:.2f}x)"
            )
