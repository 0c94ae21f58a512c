"""FastMath approximates and contracts, and yet every value agrees with itself."""

import numpy as np
import pytest

import tracejit as tj
from tracejit.llvm import ad as cpu

ULP = 2.0**-23


def uniform(low, high, seed=0, count=512):
    return np.random.default_rng(seed).uniform(low, high, count).astype(np.float32)


def exactly():
    return tj.scoped_set_flag(tj.JitFlag.FastMath, False)


def ptx_of(*arrays):
    tj.kernel_history()
    with tj.scoped_set_flag(tj.JitFlag.KernelHistory, True):
        tj.eval(*arrays)
    return "".join(launch["ir"].getvalue() for launch in tj.kernel_history() if "ir" in launch)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def in_ulp(count):
    return lambda x, y: count * ULP * np.abs(y)


def of_exp(more):
    return lambda x, y: (more + 1.2 * np.abs(x)) * ULP * y


def of_log(x, y):
    return np.maximum(2**-21, 3 * ULP * np.abs(y))


def of_sine(x, y):
    return 2**-20 + 2 * ULP * np.abs(x)


MAGNITUDES = np.exp2(uniform(-120, 120))
# The bounds of docs/accuracy.md.
APPROXIMATIONS = {
    "rcp": (lambda x: 1 / x, MAGNITUDES, in_ulp(1)),
    "sqrt": (np.sqrt, MAGNITUDES, in_ulp(2)),
    "rsqrt": (lambda x: x**-0.5, MAGNITUDES, in_ulp(2)),
    "exp2": (np.exp2, uniform(-120, 120), in_ulp(2)),
    "exp": (np.exp, uniform(-80, 80), of_exp(2)),
    "sigmoid": (sigmoid, uniform(-80, 80), of_exp(4)),
    "log2": (np.log2, np.concatenate([MAGNITUDES, uniform(0.5, 2)]), of_log),
    "log": (np.log, np.concatenate([MAGNITUDES, uniform(0.5, 2)]), of_log),
    "sin": (np.sin, np.concatenate([uniform(-4, 4), uniform(-300, 300)]), of_sine),
    "cos": (np.cos, np.concatenate([uniform(-4, 4), uniform(-300, 300)]), of_sine),
}


@pytest.mark.parametrize("name", APPROXIMATIONS)
def test_approximations_stay_within_their_bounds(T, name):
    reference, x, bound = APPROXIMATIONS[name]
    y = getattr(tj, name)(T.Float(x))
    assert ".approx" in ptx_of(y)
    expected = reference(x.astype(float))
    assert np.all(np.abs(y.numpy() - expected) <= bound(x, expected))


@pytest.mark.parametrize("name", APPROXIMATIONS)
def test_approximations_keep_zeros_infinities_and_nan(T, name):
    x = np.array([0.0, -0.0, np.inf, -np.inf, np.nan], np.float32)
    with np.errstate(all="ignore"):
        expected = 1 / np.sqrt(x) if name == "rsqrt" else APPROXIMATIONS[name][0](x)
    np.testing.assert_allclose(getattr(tj, name)(T.Float(x)).numpy(), expected, rtol=2**-20)


def test_a_quotient_is_within_two_ulp(T):
    a, b = uniform(-9, 9), uniform(-9, 9, 1)
    for actual, expected in (
        (T.Float(a) / T.Float(b), a.astype(float) / b),
        (T.Float(a) / 3, a.astype(float) / 3),
        (1 / T.Float(b), 1 / b.astype(float)),
        (T.Float(a) * 1e30 / 2.0**127, a.astype(float) * 1e30 / 2.0**127),
    ):
        np.testing.assert_allclose(actual.numpy(), expected, rtol=2 * ULP)


def formula(x, y):
    z = tj.sin(x) * tj.cos(y) + tj.exp(x) / (tj.sqrt(y) + 2) - tj.log(y) * tj.rsqrt(y)
    return tj.maximum(z / 3, tj.sigmoid(x) * y + x)


def test_without_the_flag_the_bits_are_the_cpus_wherever_they_are_evaluated(T):
    x, y = uniform(-3, 3), uniform(0.1, 5, 1)
    expected = formula(cpu.Float(x), cpu.Float(y)).numpy()
    fast = formula(T.Float(x), T.Float(y))
    with exactly():
        exact = formula(T.Float(x), T.Float(y))
    tj.eval(exact, fast)
    np.testing.assert_array_equal(exact.numpy(), expected)
    np.testing.assert_allclose(fast.numpy(), expected, rtol=1e-5, atol=1e-5)
    assert not np.array_equal(fast.numpy(), expected)


@pytest.mark.parametrize("wrap", [tj.func, tj.freeze, tj.vmap])
def test_code_that_is_reused_keeps_the_rounding_that_it_was_traced_with(T, wrap):
    def partly_exact(x):
        with exactly():
            y = tj.sin(x) * x + tj.sqrt(x) / 3
        return tj.exp(y) * x + y

    x = T.Float(uniform(0.1, 2))
    wrapped = wrap(partly_exact)
    for _ in range(3):
        np.testing.assert_array_equal(wrapped(x).numpy(), partly_exact(x).numpy())


def test_a_sum_fuses_with_its_product(T):
    a, b, c = (uniform(1, 2, seed) for seed in range(3))
    x, y, z = map(T.Float, (a, b, c))
    product = a.astype(float) * b
    for actual, expected in (
        (x * y + z, product + c),
        (z + x * y, product + c),
        (x * y - z, product - c),
        (z - x * y, c - product),
        (2 - x * 3, 2 - a.astype(float) * 3),
    ):
        np.testing.assert_array_equal(actual.numpy(), expected.astype(np.float32))


def test_what_should_cancel_is_not_fused(T):
    a, b = uniform(1, 1e4), uniform(1, 1e4, 1)
    x, y = T.Float(a), T.Float(b)
    v = T.Array3f(x, y, x + y)
    assert tj.all(x * y - y * x == 0) and tj.all(x * y + -(x * y) == 0)
    assert tj.all(v.x * v.y - v.y * v.x == 0)
    np.testing.assert_array_equal((x * y - tj.floor(x * y)).numpy(), a * b - np.floor(a * b))
    assert tj.max(x * y - tj.max(x * y))[0] == 0
    p = x * y
    for same in (tj.clip(p, -1, 1e9), tj.maximum(p, -1), tj.select(x > 0, p, y), abs(p * -2) / 2):
        assert tj.all(p - same == 0) and tj.all(same - p == 0)


def test_a_quotient_by_a_literal_is_exact(T):
    whole = T.Float(np.arange(1, 2001, dtype=np.float32))
    for divisor in (3, 7, 41, 255):
        assert tj.all(whole * divisor / divisor == whole)


def test_quaternions_have_their_slope_and_curvature_at_zero(T):
    def parts(x):
        q = tj.exp(T.Quaternion4f(x, 0, 0, 0))
        return tj.sum(q.x + q.w)

    x = T.Float(0, 1e-6)
    assert "sin.approx" not in ptx_of(parts(x))
    slope, curvature = tj.jvp(tj.grad(parts), (x,), (tj.ones_like(x),))
    np.testing.assert_allclose(slope.numpy(), [1, 1], rtol=1e-5)
    np.testing.assert_allclose(curvature[0], -1, rtol=1e-5)


def test_the_slope_of_the_cosine_is_accurate_near_zero(T):
    x = np.geomspace(1e-20, 1, 200, dtype=np.float32)
    slope = tj.grad(lambda x: tj.sum(tj.cos(x)))(T.Float(x))
    np.testing.assert_allclose(slope.numpy(), -np.sin(x.astype(float)), rtol=1e-5)


def test_a_value_is_the_same_whatever_has_been_stored_meanwhile(T):
    x = T.Float(uniform(1, 2))
    product = x * 1.1
    value = product + x
    first = value * 2
    tj.eval(first)
    tj.eval(product)
    np.testing.assert_array_equal(first.numpy(), (value * 2).numpy())


def test_a_replay_takes_the_trips_of_a_chaotic_loop(T):
    """One bit of difference in `z` would change the trip count, which the gradient is made of."""
    start = T.Float(uniform(0.1, 0.9, count=64))
    push = start * 0.37
    w = T.Float(np.ones(64, np.float32))
    tj.enable_grad(w)

    def body(trips, z, y):
        z = tj.sin(push + z * 7) / (z * z + 1)
        return trips + 1, push + z, y * w

    trips, _, y = tj.while_loop(
        (T.UInt32(0), T.Float(start), tj.ones(T.Float, 64)),
        lambda trips, z, y: (trips < 40) | (z > 0) & (trips < 80),
        body,
        max_iterations=80,
    )
    tj.eval(trips, y)
    tj.eval(push)
    with exactly():
        tj.backward(y)
    assert len(set(trips)) > 2
    np.testing.assert_array_equal(tj.grad(w).numpy(), trips.numpy())


def test_two_orders_of_derivatives_are_close(T):
    a = uniform(0.2, 2).astype(float)

    def f(x):
        return tj.sum(tj.sin(x) * x + tj.log(x) / (x + 1))

    slope = np.cos(a) * a + np.sin(a) + 1 / (a * (a + 1)) - np.log(a) / (a + 1) ** 2
    curvature = 2 * np.cos(a) - np.sin(a) * a - (2 * a + 1) / (a * (a + 1)) ** 2
    curvature += 2 * np.log(a) / (a + 1) ** 3 - 1 / (a * (a + 1) ** 2)
    x = T.Float(a)
    first, second = tj.jvp(lambda x: tj.vjp(f, x)[1](T.Float(1))[0], (x,), (tj.ones_like(x),))
    np.testing.assert_allclose(first.numpy(), slope, rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(second.numpy(), curvature, rtol=1e-5, atol=1e-5)


def test_library_functions_that_need_exact_rounding_have_it(T):
    whole = np.arange(1, 200, dtype=np.float32)
    assert tj.all(tj.mod(T.Float(whole * 41), T.Float(whole)) == 0)
    assert tj.mean(T.Float(np.ones(41, np.float32)))[0] == 1
    weights = tj.softmax(T.Float(uniform(1, 2)) * 1e30).numpy()
    assert weights.max() == 1 and weights.sum() == 1
