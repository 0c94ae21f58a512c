"""What is recorded runs in few launches, once, on whichever thread asks for it."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tracejit as dr

LANES = np.array([1.0, 2.0, 3.0])


def gradient_and_launches(x, loss):
    dr.enable_grad(x)
    dr.kernel_history()
    with dr.scoped_set_flag(dr.JitFlag.KernelHistory):
        dr.backward(loss())
        gradient = dr.grad(x)
        dr.eval(gradient)
    return gradient.numpy(), len(dr.kernel_history())


@pytest.mark.parametrize("steps", [25, 100])
def test_an_unrolled_loop_of_gathers_takes_few_launches(T, steps):
    torch = pytest.importorskip("torch")
    values = torch.tensor([[-0.9, 0.7, 0.7, -0.5], [-0.5, -0.9, 0.6, 0.9]], dtype=torch.float64)
    corners = T.Array2f64(values)
    p = T.Array2f64([0.0, 1.0], [0.0, 1.0])

    def loss():
        total = T.Float64(0)
        for step in range(steps):
            for k in range(4):
                total += dr.norm(p + step / steps - dr.gather(T.Array2f64, corners, k))
        return dr.sum(total)

    gradient, launches = gradient_and_launches(corners, loss)
    values.requires_grad_()
    points = (torch.arange(steps).double()[:, None] / steps + torch.tensor([0, 1])).reshape(
        -1, 1, 1
    )
    (points - values).norm(dim=1).sum().backward()
    assert_allclose(gradient, values.grad, rtol=1e-12)
    assert launches <= 4


def test_points_in_rows_are_refused_with_the_advice_to_transpose(T):
    torch = pytest.importorskip("torch")
    with pytest.raises(TypeError, match="(?i)transpose"):
        T.Array2f64(torch.zeros(5, 2, dtype=torch.float64))


@pytest.mark.parametrize("steps", [25, 100])
def test_a_scalar_that_is_broadcast_at_each_step_takes_few_launches(T, steps):
    rate, lanes = T.Float64(np.array([0.99])), T.Float64(LANES)

    def loss():
        factor, total = T.Float64(1), T.Float64(0)
        for _ in range(steps):
            factor = factor * rate
            total += factor * lanes
        return dr.sum(total)

    gradient, launches = gradient_and_launches(rate, loss)
    assert_allclose(gradient, LANES.sum() * sum(k * 0.99 ** (k - 1) for k in range(1, steps + 1)))
    assert launches <= 4


@pytest.mark.parametrize("steps", [25, 100])
def test_gathers_from_an_array_that_is_derived_at_each_step_take_few_launches(T, steps):
    table, lanes = T.Float64(np.ones(5)), T.Float64(LANES)

    def loss():
        derived, total = table, T.Float64(0)
        for step in range(steps):
            derived = derived * 0.99
            total += dr.square(dr.gather(T.Float64, derived, step % 5) * lanes)
        return dr.sum(total)

    gradient, launches = gradient_and_launches(table, loss)
    terms = 2 * (LANES**2).sum() * 0.99 ** (2 * np.arange(1, steps + 1))
    assert_allclose(gradient, terms.reshape(-1, 5).sum(axis=0))
    assert launches <= 4


def test_pending_values_and_scatters_cross_threads(T):
    x = T.Float(LANES)
    doubled = x * 2
    dr.scatter_add(x, doubled, T.UInt32(0))

    def extend():
        dr.scatter(x, -1, T.UInt32(2))
        return x + doubled

    with ThreadPoolExecutor(1) as pool:
        total = pool.submit(extend).result()
        assert_array_equal(pool.submit(doubled.numpy).result(), [2, 4, 6])
    assert_array_equal(total.numpy(), [15, 6, 5])


def test_a_later_scatter_wins_over_an_earlier_one_in_any_lane(T):
    n = 100_000
    target, lane = dr.zeros(T.UInt32, n), dr.arange(T.UInt32, n)
    dr.scatter(target, 7, n - 1 - lane)
    dr.scatter(target, lane, lane)
    assert_array_equal(target.numpy(), np.arange(n))


def test_the_gradient_goes_to_the_lane_whose_value_was_kept(T):
    n = 200_000
    value = dr.arange(T.Float, n)
    dr.enable_grad(value)
    target = dr.zeros(T.Float, 7)
    dr.scatter(target, value, dr.arange(T.UInt32, n) % 7)
    dr.backward(target)
    assert_array_equal(np.flatnonzero(value.grad.numpy()), np.sort(target.numpy()))


def test_a_sum_has_the_same_bits_for_any_thread_count(T):
    x = T.Float(np.random.default_rng(0).normal(size=3_000_001))
    before = dr.thread_count()
    sums = set()
    try:
        for count in (1, 2, 3, 7):
            dr.set_thread_count(count)
            sums.add(dr.sum(dr.sin(x) * x).item())
    finally:
        dr.set_thread_count(before)
    assert len(sums) == 1


def test_a_loop_in_a_branch_may_decide_when_an_outer_loop_ends(T):
    def halve(x, steps):
        return dr.while_loop((x, steps), lambda x, _: x > 3, lambda x, steps: (x / 2, steps + 1))

    def shrink(x):
        return dr.if_stmt((T.Float(x), T.UInt32(0)), x > 8, halve, lambda x, steps: (x, steps))

    def body(x, total):
        return x - 5, total + shrink(x)[1]

    def reference(x, total=0):
        while True:
            y, steps = x, 0
            while x > 8 and y > 3:
                y, steps = y / 2, steps + 1
            if y <= 1:
                return total
            x, total = x - 5, total + steps

    start = [0.0, 7.0, 20.0, 100.0]
    _, total = dr.while_loop((T.Float(start), T.UInt32(0)), lambda x, _: shrink(x)[0] > 1, body)
    assert_array_equal(total.numpy(), [reference(x) for x in start])


def test_steps_that_differ_only_in_a_python_float_share_a_kernel(T):
    x, index = T.Float64(LANES), T.UInt32(1, 2, 0)
    expected = LANES
    for step in range(200):
        x = dr.gather(T.Float64, x, index) * (1 + (step + 1) / 1000)
        expected = np.roll(expected, -1) * (1 + (step + 1) / 1000)
    dr.kernel_history()
    with dr.scoped_set_flag(dr.JitFlag.KernelHistory):
        assert_allclose(x.numpy(), expected)
    assert len({launch["hash"] for launch in dr.kernel_history()}) <= 3
