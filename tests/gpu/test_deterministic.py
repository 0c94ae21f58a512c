"""JitFlag.Deterministic keeps the order of lanes, and all threads."""

import numpy as np
import pytest

import tracejit as tj
from gpu.driver import counted_calls
from gpu.selection import is_simulated

NOISE = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def deterministic():
    with tj.scoped_set_flag(tj.JitFlag.Deterministic):
        yield


@pytest.fixture
def no_long_threads(monkeypatch):
    """The stand-in ends a block whose warps loop more often than this, as one thread would."""
    tj.sync_thread()
    monkeypatch.setenv("CUDA_STAND_IN_LOOP_LIMIT", "1500")


def ravel(T, x):
    return tj.ravel(T.Array3f(x.array, x.array * 2, -x.array)), lambda v: np.stack(
        [v.ravel(), 2 * v.ravel(), -v.ravel()], 1
    ).ravel()


def concat(T, x):
    return tj.concat([x, x * 2], axis=1), lambda v: np.concatenate([v, v * 2], 1)


def assign(T, x):
    def write(target, v):
        target[1::2, ::-1, 2:12] = v
        return target

    return write(tj.zeros(T.TensorXf, (40, 15, 13)), x), lambda v: write(np.zeros((40, 15, 13)), v)


def slice_gradient(T, x):
    tj.enable_grad(x)
    tj.backward(x[:, ::-1, 1:9] ** 2 / 2)
    return x.grad, lambda v: v * (np.arange(10) % 9 != 0)


@pytest.mark.parametrize("program", [ravel, concat, assign, slice_gradient])
def test_scatters_without_conflicts_need_neither_one_thread_nor_a_sort(T, program, no_long_threads):
    values = NOISE.normal(size=(20, 15, 10)).astype(np.float32)
    result, reference = program(T, T.TensorXf(values))
    if is_simulated():
        with counted_calls() as calls:
            tj.eval(result)
        assert calls["cuLaunchKernel"] <= 3
    assert (result.numpy() == reference(values)).all()


def test_conflicting_sums_are_those_of_one_lane_after_another(T, no_long_threads):
    values = NOISE.normal(size=3000).astype(np.float32)
    indices = NOISE.integers(0, 200, 3000)
    target, expected = tj.ones(T.Float, 200), np.ones(200, np.float32)
    tj.scatter_add(target, T.Float(values), T.UInt32(indices))
    np.add.at(expected, indices, values)
    assert (target.numpy() == expected).all()


def test_the_highest_lane_wins(T, no_long_threads):
    indices = NOISE.integers(0, 900, 3000)
    target, expected = tj.full(T.Int32, -1, 900), np.full(900, -1)
    tj.scatter(target, tj.arange(T.Int32, 3000), T.UInt32(indices))
    np.maximum.at(expected, indices, np.arange(3000))
    assert (target.numpy() == expected).all()


def test_a_loop_s_gradient_is_the_same_in_any_order_of_threads(T, monkeypatch):
    weights, starts = NOISE.normal(size=7), NOISE.integers(0, 50, 300)

    def gradient(ascending):
        monkeypatch.setenv("CUDA_STAND_IN_ASCENDING", ascending)
        table = T.Float64(weights)
        tj.enable_grad(table)
        _, total = tj.while_loop(
            (T.UInt32(starts), T.Float64(0)),
            lambda i, _: i % 4 != 0,
            lambda i, total: (i + 1, total + tj.gather(T.Float64, table, i % 7) / T.Float64(i)),
            max_iterations=4,
        )
        tj.backward(total)
        return table.grad.numpy()

    expected = np.zeros(7)
    for start in starts:
        for i in range(start, start + -start % 4):
            expected[i % 7] += 1 / i
    first = gradient("0")
    np.testing.assert_allclose(first, expected, rtol=1e-12)
    assert (gradient("1") == first).all()


def test_a_bad_index_still_raises(T):
    target = tj.zeros(T.Float, 5)
    tj.scatter_add(target, 1.5, T.UInt32([1] * 99 + [77]))
    with pytest.raises(IndexError, match="77"):
        target.numpy()


def test_a_frozen_sum_follows_its_width(T):
    @tj.freeze
    def histogram(values, indices):
        target = tj.zeros(T.Float, 3)
        tj.scatter_add(target, values, indices)
        return target

    for width in (100, 100, 100, 100, 170, 20):
        values, indices = NOISE.normal(size=width).astype(np.float32), np.arange(width) % 3
        expected = np.zeros(3, np.float32)
        np.add.at(expected, indices, values)
        assert (histogram(T.Float(values), T.UInt32(indices)).numpy() == expected).all()
