"""Python loops over steps on a grid, as fluid solvers are written, against NumPy."""

import gc
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tracejit as tj

INSIDE = (slice(1, -1), slice(1, -1))


def assigned(a, key, value):
    a = a.copy() if isinstance(a, np.ndarray) else type(a)(a)
    a[key] = value
    return a


def random_term(noise):
    """Returns a function of a module, two fields and a matrix, which mixes their cells."""
    shift = noise.choice([-2, -1, 1, 3]), noise.choice([-1, 0, 1])
    mode = noise.choice(["constant", "edge", "wrap", "reflect"])
    factor = noise.choice([-0.5, 0.3, -1, 1])
    terms = [
        lambda x, a, b, w: factor * x.roll(a, shift, (1, 0)),
        lambda x, a, b, w: x.roll(a * b, shift[0], 0) - x.roll(a, -1, 1) * factor,
        lambda x, a, b, w: x.roll(x.roll(a, shift[0], 1), 1, 0),
        lambda x, a, b, w: (x.pad(a, 1, mode)[2:, 1:-1] - x.pad(a, 1, mode)[1:-1, :-2]) * factor,
        lambda x, a, b, w: assigned(b, INSIDE, -(a[1:-1, 2:] + a[:-2, 1:-1]) / 3),
        lambda x, a, b, w: assigned(assigned(a, 0, b[1]), (slice(None), -1), a[:, -2]),
        lambda x, a, b, w: x.tanh(a @ w),
        lambda x, a, b, w: b - x.mean(a, axis=0),
    ]
    return noise.choice(terms)


@pytest.mark.parametrize("seed", range(12))
def test_random_steps_have_the_values_and_slopes_of_numpy(T, seed):
    noise, values = random.Random(seed), np.random.default_rng(seed)
    shape = noise.choice([(33, 32), (31, 37), (64, 17), (21, 50)])
    terms = [random_term(noise) for _ in range(4)]
    primals = [*values.uniform(-1, 1, (2, *shape)), values.uniform(-0.1, 0.1, shape[1:] * 2)]
    directions = [values.uniform(-1, 1, p.shape) for p in primals]

    def loss(x, a, b, w):
        for _ in range(70):
            a = 0.9 * a + 0.1 * terms[0](x, a, b, w) + 0.05 * terms[1](x, b, a, w)
            a, b = x.sin(b) - 0.1 * terms[2](x, a, b, w), terms[3](x, a, a, w) * 0.1 + a
        return x.sum(a * b, axis=None)

    ends = [
        loss(np, *(p + h * d for p, d in zip(primals, directions, strict=True)))
        for h in (1e-6, -1e-6)
    ]
    value, gradients = tj.value_and_grad(lambda *args: loss(tj, *args), (0, 1, 2))(
        *map(T.TensorXf64, primals)
    )
    assert_allclose(value.numpy(), loss(np, *primals), rtol=1e-9, atol=1e-11)
    slope = sum(np.sum(g.numpy() * d) for g, d in zip(gradients, directions, strict=True))
    assert_allclose(slope, (ends[0] - ends[1]) / 2e-6, rtol=1e-5, atol=1e-7)


def launches(run):
    with tj.scoped_set_flag(tj.JitFlag.KernelHistory):
        tj.kernel_history()
        tj.eval(run())
        return tj.kernel_history()


def test_a_step_that_shifts_many_fields_is_one_launch_each_way(T):
    first = T.TensorXf(np.random.default_rng(0).uniform(1, 2, (32, 32)))

    def loss(start, steps):
        fields = [start * k for k in range(1, 10)]
        for _ in range(steps):
            mean = sum(fields) / 9
            fields = [
                tj.roll(f + 0.1 * tj.sin(mean - f), (k // 3 + 1, k % 3 - 1), (0, 1))
                for k, f in enumerate(fields)
            ]
        return tj.sum(tj.square(sum(fields)).array)

    few, many = (len(launches(lambda n=n: tj.grad(loss)(first, n))) for n in (60, 80))
    assert many - few == 2 * 20


def test_an_index_that_many_kernels_need_is_not_stored(T):
    data = np.random.default_rng(0).integers(-9, 9, (33, 35))

    def smooth(x, u):
        for _ in range(5):
            u = u + x.roll(u, (1, 1), (0, 1)) + x.pad(u, 1, "wrap")[2:, :-2]
        return u

    u = T.TensorXf(data)
    assert {(k["input_count"], k["output_count"]) for k in launches(lambda: smooth(tj, u))} == {
        (1, 1)
    }
    assert_array_equal(smooth(tj, u).numpy(), smooth(np, data))


def test_the_multiples_of_a_stencils_gradient_are_not_stored(T):
    u, seed = map(T.TensorXf, np.random.default_rng(0).integers(-9, 9, (2, 32, 32)))
    tj.eval(u, seed)
    pullback = tj.vjp(lambda u: 2 * tj.roll(u, 1, 0) - 0.5 * tj.roll(u, -1, 1), u)[1]
    assert len(launches(lambda: pullback(seed))) == 1
    expected = 2 * np.roll(seed.numpy(), -1, 0) - 0.5 * np.roll(seed.numpy(), 1, 1)
    assert_array_equal(pullback(seed)[0].numpy(), expected)


def test_an_infinite_factor_does_not_reach_beyond_its_slice(T):
    u, seed = T.TensorXf(np.ones((40, 40))), T.TensorXf(np.ones((38, 38)))
    gradient = tj.vjp(lambda u: u[INSIDE] * np.inf, u)[1](seed)[0]
    assert_array_equal(gradient.numpy(), np.pad(np.full((38, 38), np.inf), 1))


def test_a_negative_factor_gives_no_sign_to_the_zeros_beyond_its_slice(T):
    gradient = tj.grad(lambda x: tj.sum((2 - x[1:]) ** 2, axis=None))(T.TensorXf(np.ones(4096)))
    assert_array_equal(np.signbit(gradient.numpy()), np.arange(4096) > 0)


def test_an_evaluated_range_is_neither_kept_nor_read_by_later_shifts(T):
    data = np.arange(4096, dtype=np.float32).reshape(64, 64)
    u = T.TensorXf(data)
    (before,) = launches(lambda: tj.roll(u, 1, 1))
    tj.roll(u, 1, 1)
    lanes = tj.arange(T.UInt32, 4096)
    tj.eval(lanes)
    (after,) = launches(lambda: tj.roll(u, 1, 1))
    assert after["input_count"] == before["input_count"] == 1
    assert_array_equal(tj.roll(u, 1, 1).numpy(), np.roll(data, 1, 1))
    gc.collect()
    held = tj.memory_stats(tj.backend_v(u))["buffers"]
    del lanes
    assert tj.memory_stats(tj.backend_v(u))["buffers"] == held - 1


def test_a_dropped_tensor_leaves_its_storage_to_whoever_holds_it(T):
    a = T.TensorXf(np.ones((2, 3)))
    storage = (a + 1).array
    others = [T.TensorXi(np.ones(5, np.int32)) * k for k in range(80)]
    del others
    masks = [a < k for k in range(80)]
    assert_array_equal(storage.numpy(), np.full(6, 2))
    assert all(type(mask) is T.TensorXb and mask.shape == (2, 3) for mask in masks)
    assert [bool(tj.all(mask, axis=None)) for mask in masks[:3]] == [False, False, True]


@pytest.mark.parametrize("dtype", ["TensorXf16", "TensorXf", "TensorXi"])
@pytest.mark.parametrize(("m", "k", "n"), [(300, 20, 20), (20, 700, 20), (500, 2, 9), (90, 40, 1)])
def test_like_products_that_run_together_are_each_exact(T, dtype, m, k, n):
    values = np.random.default_rng(0)
    lefts, rights = values.integers(-1, 2, (11, m, k)), values.integers(-1, 2, (2, k, n))
    make = getattr(T, dtype)
    shared = list(map(make, rights))
    products = [make(left) @ shared[i // 3 % 2] for i, left in enumerate(lefts)]
    tj.eval(products)
    for i, product in enumerate(products):
        assert_array_equal(product.numpy(), lefts[i] @ rights[i // 3 % 2])


def test_a_chain_of_like_products_runs_in_order(T):
    matrix = np.random.default_rng(0).integers(-1, 2, (12, 12))
    a = T.TensorXf(matrix)
    assert_array_equal((a @ a @ a @ a).numpy(), np.linalg.matrix_power(matrix, 4))
