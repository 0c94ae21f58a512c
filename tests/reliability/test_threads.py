"""Threads share arrays, while others clear caches, resize the pool, log and collect garbage."""

import contextlib
import gc
import io
import itertools
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from isolation import isolated
from numpy.testing import assert_array_equal

import tracejit as tj
from tracejit.llvm.ad import PCG32, Array3f, Float, TensorXf, UInt32

THREADS = 8


def run_disturbed(work, rounds):
    """Calls `work(thread, round)` on eight threads."""
    done = threading.Event()

    def disturb(action):
        for count in itertools.count():
            action(count)
            if done.wait(0.005):
                return

    actions = [
        lambda i: [tj.flush_kernel_cache, tj.flush_malloc_cache, tj.reset][i % 3](),
        lambda i: tj.set_thread_count(1 + i % 4),
        lambda i: tj.set_log_level([tj.LogLevel.Info, tj.LogLevel.Warn][i % 2]),
        lambda i: (gc.collect(), tj.whos(as_string=True), tj.whos_ad(as_string=True)),
    ]
    gc.freeze()  # Keeps each collection short.
    sys.setswitchinterval(1e-5)
    with contextlib.redirect_stdout(io.StringIO()), ThreadPoolExecutor(THREADS + 4) as pool:
        disturbers = [pool.submit(disturb, action) for action in actions]
        try:
            list(pool.map(lambda t: [work(t, i) for i in range(rounds)], range(THREADS)))
        finally:
            done.set()
        for disturber in disturbers:
            disturber.result()


def cube(x):
    return tj.while_loop((UInt32(0), x), lambda i, y: i < 2, lambda i, y: (i + 1, y * x))[1]


@pytest.mark.parametrize("rounds", [25, pytest.param(1000, marks=pytest.mark.slow)])
@isolated
def test_threads_get_right_values_and_leave_nothing_behind(rounds):
    weight = Float(1, 2, 3)
    tj.enable_grad(weight)
    mailbox = [Float(2, 1)]
    frozen = tj.freeze(lambda x, y: tj.sum(x * y) + x, warn_after=10**9)

    def work(thread, step):
        values = np.arange(20000 if step % 8 == 0 else 2 + step % 50, dtype=np.float32) % 4
        x = Float(values)
        tj.enable_grad(x)
        tj.backward(tj.sum(cube(x) * thread))
        assert_array_equal(x.grad, 3 * values**2 * thread)
        assert_array_equal(frozen(Float(values), Float(thread)), values.sum() * thread + values)

        tj.backward(tj.gather(Float, weight, UInt32(0, 2, 2)) * 2)
        assert weight.grad[1] == 0

        counts = tj.zeros(Float, 2)
        tj.scatter_add(counts, 1, UInt32(0, 1, 0))
        mailbox[0], theirs = counts, mailbox[0]
        assert_array_equal(theirs * thread, [2 * thread, thread])
        garbage = [Array3f(x), TensorXf(values), PCG32(3).next_float32()]
        garbage.append(garbage)

    run_disturbed(work, rounds)
    assert_array_equal(weight.grad, np.array([2, 0, 4]) * THREADS * rounds)
    weight = frozen = mailbox = None
    gc.collect()
    assert tj.memory_stats()["variables"] == tj.memory_stats()["tape_nodes"] == 0


@isolated
def test_one_array_is_changed_and_read_by_all_threads():
    counts, nested = tj.zeros(UInt32, 5000), Array3f(Float(1, 2), 2, 3)
    image = tj.zeros(TensorXf, (4, 4))

    def work(thread, step):
        tj.scatter_add(counts, 1, tj.arange(UInt32, 5000))
        seen = counts.numpy()
        assert seen.min() == seen.max() > step
        nested.x = Float(1, 2) * 1.5 - Float(0.5, 1)
        assert_array_equal(nested, [[1, 2], [2, 2], [3, 3]])
        image[thread // 4, thread % 4] = step
        assert image[thread // 4, thread % 4].item() == step

    run_disturbed(work, 60)
    assert_array_equal(counts, np.full(5000, 60 * THREADS))


@pytest.mark.parametrize("work", ["compile", "run"])
@isolated
def test_python_runs_while_another_thread_is_in_a_kernel(work):
    x = tj.arange(Float, 4)
    if work == "compile":
        for k in range(60):
            x = tj.sin(x + time.time() % 1 + k)  # New to the disk cache.
    else:
        x = tj.while_loop(
            (UInt32(0), x), lambda i, x: i < 5_000_000, lambda i, x: (i + 1, tj.sin(x))
        )[1]

    # With this, only a thread that releases the GIL lets the other one run.
    sys.setswitchinterval(1000)
    events = []

    def evaluate():
        tj.set_flag(tj.JitFlag.ForceCompiler, work == "compile")
        tj.eval(x)
        events.append("evaluated")

    thread = threading.Thread(target=evaluate)
    thread.start()
    events.append("ran")
    thread.join()
    assert events == ["ran", "evaluated"]
