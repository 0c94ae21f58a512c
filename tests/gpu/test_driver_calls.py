"""What a step costs in calls to the driver, and the graphs of scans and frozen functions."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tracejit as tj
from gpu.driver import counted_calls
from gpu.selection import is_simulated
from tracejit import llvm

needs_stand_in = pytest.mark.skipif(not is_simulated(), reason="only the stand-in counts calls")
WAITS = {"cuStreamSynchronize", "cuEventSynchronize", "cuCtxSynchronize"}


def calls_when_warm(step):
    for _ in range(12):
        step()
    with counted_calls() as calls:
        step()
    return calls


@needs_stand_in
def test_a_trivial_step_makes_three_calls(T):
    x = T.Float([1, 2, 3])

    def step():
        nonlocal x
        x = x * 2 + 1
        tj.eval(x)

    assert calls_when_warm(step) == {
        "cuCtxPushCurrent": 1,
        "cuLaunchKernel": 1,
        "cuCtxPopCurrent": 1,
    }
    assert list(x) == [2**13 * (k + 1) - 1 for k in (1, 2, 3)]


@needs_stand_in
def test_a_large_upload_does_not_wait(T):
    tj.sync_thread()
    source = np.arange(2_500_000, dtype=np.float32)
    tj.eval(T.Float([1, 2]) * 3)
    with counted_calls() as calls:
        x = T.Float(source)
    assert not WAITS & set(calls)
    assert (x.numpy() == source).all()


@needs_stand_in
def test_uploads_that_outrun_the_device_take_bounded_pinned_memory(T):
    source = np.arange(1 << 20, dtype=np.float32)
    with counted_calls() as calls:
        arrays = [T.Float(source + k) for k in range(40)]
    assert calls["cuMemHostAlloc"] <= 18
    assert [x[5] for x in arrays] == [5 + k for k in range(40)]


def normalize(x):
    for _ in range(3):
        x = tj.cumsum(x) / tj.sum(x) + 1
    return x


def diffuse(x, steps=20):
    def step(u, _):
        return u + 0.25 * (tj.roll(u, 1) - u) - 0.01 * tj.mean(u), tj.max(u)

    last, peaks = tj.scan(step, x, length=steps)
    return last + tj.sum(peaks, axis=None).array


@needs_stand_in
@pytest.mark.parametrize(
    ("function", "freezes"), [(normalize, True), (diffuse, False), (diffuse, True)]
)
def test_a_frozen_replay_or_a_scan_is_one_graph(T, function, freezes):
    x, run = T.Float([1, 5, 2, 7]), tj.freeze(function) if freezes else function
    calls = calls_when_warm(lambda: tj.eval(run(x)))
    assert calls["cuGraphLaunch"] == 1
    # Without freezing, a few launches come before and after the scan.
    assert calls.total() <= (3 if freezes else 15), calls
    assert_allclose(run(x).numpy(), function(llvm.Float(x)).numpy(), rtol=1e-5)


@needs_stand_in
def test_replays_give_back_what_their_range_checks_took(T):
    frozen = tj.freeze(lambda x, i: tj.gather(T.Float, x / tj.sum(x), i))
    x, indices = T.Float([1, 3]), T.UInt32([1, 0])
    calls_when_warm(lambda: frozen(x, indices))
    with counted_calls() as calls:
        for _ in range(400):
            frozen(x, indices)
    assert not (WAITS | {"cuEventCreate"}) & set(calls)
    assert calls["cuGraphLaunch"] == 400


def test_replays_follow_their_inputs_and_widths(T):
    frozen, results = tj.freeze(lambda x: x / tj.sum(x) + tj.max(x * x)), []
    inputs = [np.arange(1, 5 + 150 * (k % 3), dtype=np.float32) + k for k in range(20)]
    for values in inputs:
        results.append(frozen(T.Float(values)))
    for values, result in zip(inputs, results, strict=True):
        assert_allclose(result.numpy(), values / values.sum() + (values**2).max(), rtol=1e-5)


def test_a_range_fault_in_a_graph_marks_only_its_own_replay(T):
    frozen = tj.freeze(lambda x, i: tj.gather(T.Float, x / tj.sum(x), i))
    x = T.Float([1, 3])
    results = [frozen(x, T.UInt32([1, 9 * (k == 6)])) for k in range(9)]
    with pytest.raises(IndexError, match="9"):
        results.pop(6).numpy()
    assert [list(y) for y in results] == [[0.75, 0.25]] * 8


def test_a_scan_longer_than_a_graph_checks_every_step(T):
    def run(last):
        table = T.Float([1, 2, 3])
        indices = T.TensorXu([k % 3 for k in range(1199)] + [last])
        step = lambda total, i: (total + tj.gather(T.Float, table, i.array), None)  # noqa: E731
        return tj.scan(step, T.Float(0), indices)[0][0]

    assert [run(2) for _ in range(3)] == [2400] * 3
    with pytest.raises(IndexError, match="7"):
        run(7)


def test_threads_replay_at_once(T):
    frozen = tj.freeze(normalize)

    def work(k):
        values = [1.0 + k, 2, 3]
        expected = normalize(llvm.Float(values)).numpy()
        for _ in range(25):
            assert_allclose(frozen(T.Float(values)).numpy(), expected, rtol=1e-5)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_a_profile_sees_each_launch_of_a_graph(T):
    x, frozen = T.Float([1, 5, 2, 7]), tj.freeze(diffuse)
    expected = [list(frozen(x)) for _ in range(4)][-1]
    with tj.profile() as profile:
        results = [list(frozen(x)) for _ in range(3)]
    assert results == [expected] * 3
    assert {kernel.backend for kernel in profile.kernels} == {"cuda"}
    assert max(kernel.launches for kernel in profile.kernels) == 3 * 20
