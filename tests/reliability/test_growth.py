"""Long runs hold a bounded amount, and long chains need no stack."""

import re
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from isolation import isolated
from numpy.testing import assert_allclose, assert_array_equal

import tracejit as tj
from tracejit.llvm.ad import Float, Float64, UInt32


@pytest.mark.parametrize("steps", [12_000, pytest.param(100_000, marks=pytest.mark.slow)])
@isolated
def test_training_through_wrap_stays_flat(steps):
    import soak

    tenths, parameters, mean_loss = soak.train(steps)
    soak.show(tenths)
    assert_allclose(parameters, [3, -1], atol=1e-3)
    assert 0 < mean_loss < 200 / steps
    early = {name: max(tenth[name] for tenth in tenths[:5]) for name in tenths[0]}
    late = {name: max(tenth[name] for tenth in tenths[5:]) for name in tenths[0]}
    assert late["tape_nodes"] == early["tape_nodes"]
    for name in ["variables", "buffers", "buffer_bytes", "plans", "kernels", "resident_bytes"]:
        assert late[name] <= 1.1 * early[name], name
    # A kernel is compiled whenever it turns hot, so code is bounded by the kernels alone.
    assert late["code_bytes"] <= late["kernels"] * (256 << 10)


@isolated
def test_memory_stats_follow_arrays_tape_and_code():
    assert not any(tj.memory_stats().values())
    x = tj.arange(Float, 1 << 16)
    tj.enable_grad(x)
    y = x * x
    with tj.scoped_set_flag(tj.JitFlag.ForceCompiler):
        tj.eval(y)
    stats = tj.memory_stats()
    assert [stats[name] for name in ("tape_nodes", "buffers", "plans", "kernels")] == [2, 1, 1, 1]
    assert stats["buffer_bytes"] == 4 << 16
    assert stats["variables"] >= 2 and stats["code_bytes"] > 0
    del x, y
    assert tj.memory_stats()["cached_bytes"] >= 4 << 16
    tj.flush_kernel_cache()
    tj.flush_malloc_cache()
    assert not any(tj.memory_stats().values())


def add_a_term(x, total, batch):
    total += batch


def add_a_deep_term(x, total, batch):
    for _ in range(13):
        batch = tj.abs(-batch)
    total += batch


def add_by_backward(x, total, batch):
    tj.backward(x * batch)


def add_by_accum_grad(x, total, batch):
    tj.accum_grad(x, batch)


def add_by_backward_in_a_loop(x, total, batch):
    def body(i):
        tj.backward(x * batch)
        return (i + 1,)

    tj.while_loop((UInt32(0, 0),), lambda i: i < 1, body)


def add_by_scatter(x, total, batch):
    tj.scatter_add(total, batch, UInt32(0, 1))


def add_by_scatter_in_a_branch(x, total, batch):
    tj.if_stmt((), batch >= 0, lambda: add_by_scatter(x, total, batch), lambda: None)


def add_by_scatter_in_a_loop(x, total, batch):
    def body(i):
        add_by_scatter(x, total, batch)
        return (i + 1,)

    tj.while_loop((UInt32(0, 0),), lambda i: i < 1, body)


def add_by_backward_in_a_branch(x, total, batch):
    tj.if_stmt((), batch >= 0, lambda: tj.backward(x * batch), lambda: None)


@pytest.mark.parametrize(
    "add",
    [
        "add_a_term",
        "add_a_deep_term",
        "add_by_backward",
        "add_by_accum_grad",
        "add_by_backward_in_a_loop",
        "add_by_backward_in_a_branch",
        "add_by_scatter",
        "add_by_scatter_in_a_branch",
        "add_by_scatter_in_a_loop",
    ],
)
@isolated
def test_a_sum_that_nobody_reads_lets_go_of_its_terms(add):
    x, total, most = Float(1, 1), Float(0, 0), 0
    tj.enable_grad(x)
    for step in range(6000):
        globals()[add](x, total, Float(1, step % 2))
        most = max(most, tj.memory_stats()["buffers"])
    assert_array_equal(total + x.grad, [6000, 3000])
    assert most < 2500


@isolated
def test_a_sum_of_large_terms_lets_go_of_them_after_a_few():
    term = np.ones(16 << 20, np.float32)
    total, most = Float(0), 0
    for _ in range(20):
        total += Float(term)
        most = max(most, tj.memory_stats()["buffer_bytes"])
    assert total[0] == 20
    assert most <= 6 * term.nbytes


@isolated
def test_one_input_above_the_budget_still_fuses():
    y = Float(np.ones(80 << 20, np.float32))
    with tj.scoped_set_flag(tj.JitFlag.KernelHistory):
        for _ in range(40):
            y = y + 1
        assert y[0] == 41
    assert len(tj.kernel_history()) == 1


def long_program(number):
    """Takes 2,000 steps, and has another structure for each `number`."""
    x = Float(0, 1)
    for step in range(2000):
        x = tj.maximum(x, 0) if step == number else x + 1
    return x


@isolated
def test_programs_that_never_come_back_get_a_small_share_of_the_cache():
    for number in range(300):
        assert_array_equal(long_program(number), [1999, 2000])
    assert tj.memory_stats()["plans"] < 100


@isolated
def test_a_long_cycle_of_programs_is_cached_on_its_second_round():
    for number in 2 * list(range(150)):
        tj.eval(long_program(number))
    assert tj.memory_stats()["plans"] == 150


def test_old_arrays_keep_their_values_while_their_neighbours_slots_are_reused(T):
    base = T.UInt32(0, 1)
    kept, identifiers = {}, set()
    for number in range(1, 30000):
        array = base + number
        identifiers.add(array.index)
        if number % 1000 == 0:
            kept[number] = array
    assert len(identifiers) == 29999
    for number, array in kept.items():
        assert_array_equal(array, [number, number + 1])


@pytest.mark.parametrize("mode", ["backward", "forward", "unused"])
@pytest.mark.parametrize("length", [300_000, pytest.param(10_000_000, marks=pytest.mark.slow)])
@isolated
def test_a_long_chain_is_built_differentiated_and_freed_on_a_small_stack(length, mode):
    def run():
        x = y = Float64(1, 2)
        tj.enable_grad(x)
        for _ in range(length // 2):
            y = x - y * -1.0
        if mode == "backward":
            tj.backward(y)
            results.append(x.grad.numpy().tolist())
        elif mode == "forward":
            tj.forward(x)
            results.append(y.grad.numpy().tolist())

    results, start = [], time.process_time()
    threading.stack_size(256 << 10)
    thread = threading.Thread(target=run)
    thread.start()
    thread.join()
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) >> 10
    print(f"{mode}, {length} operations: {time.process_time() - start:.1f} s, {peak} MiB")
    assert results == ([] if mode == "unused" else [[length // 2 + 1] * 2])
    assert tj.memory_stats()["variables"] == tj.memory_stats()["tape_nodes"] == 0


def scatter_and_gather(y):
    y = Float(y)
    tj.scatter_add(y, 1, UInt32(0, 1))
    return tj.gather(Float, y, UInt32(1, 0))


def one_trip(y):
    return tj.while_loop((UInt32(0, 0), y), lambda i, y: i < 1, lambda i, y: (i + 1, y + 1))[1]


def branch(y):
    return tj.if_stmt((y,), y >= 0, lambda y: y + 1, lambda y: y * 2)


def reduction(y):
    return tj.mean(y) + Float(1, 1)


@pytest.mark.parametrize("link", ["scatter_and_gather", "one_trip", "branch", "reduction"])
@isolated
def test_so_is_a_chain_of(link):
    def run():
        x = y = Float(0, 0)
        tj.enable_grad(x)
        for _ in range(4096):
            y = globals()[link](y)
        tj.backward(y)
        results.extend([y.numpy().tolist(), x.grad.numpy().tolist()])

    results = []
    threading.stack_size(256 << 10)
    thread = threading.Thread(target=run)
    thread.start()
    thread.join()
    assert results == [[4096, 4096], [1, 1]]
    assert tj.memory_stats()["variables"] == tj.memory_stats()["tape_nodes"] == 0
