"""Python loops of many steps: right answers, shared kernels, and memory for the state alone."""

import gc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tracejit as tj

N = 24


def step(T, u, v, c):
    """Spreads values to a grid and reads them back, as a particle method does."""
    i = tj.arange(T.UInt32, tj.width(u))
    weight = tj.sin(u) * tj.cos(v) * c
    grid = tj.zeros(type(u), 5)
    tj.scatter_add(grid, weight, i % 5)
    pull = tj.gather(type(u), tj.tanh(grid), (i + 1) % 5) * weight
    return u + 0.01 * v, v + 0.01 * (pull - u)


def loss(T, steps, u, c, eager=False):
    v, total = 0 * u, 0
    for _ in range(steps):
        u, v = step(T, u, v, c)
        total = total + tj.sum(u * v)
        if eager:
            tj.eval(u, v, total)
    return total + tj.sum(u * u)


def inputs(T):
    return [T.Float64(row) for row in np.random.default_rng(0).uniform(0.5, 1, (2, N))]


def buffer_bytes(T):
    gc.collect()
    return tj.memory_stats(tj.backend_v(T.Float))["buffer_bytes"]


def history(run):
    with tj.scoped_set_flag(tj.JitFlag.KernelHistory):
        tj.kernel_history()
        tj.eval(run())
        return [entry for entry in tj.kernel_history() if "hash" in entry]


def test_derivatives_of_a_long_loop_match_finite_differences(T):
    primals = inputs(T)

    def f(*args):
        return loss(T, 150, *args)

    def along(g):
        ends = [g(*(x * (1 + h) for x in primals)) for h in (1e-6, -1e-6)]
        return (np.array(ends[0]) - np.array(ends[1])) / 2e-6

    def gradient(*args):
        return tj.vjp(f, *args)[1](T.Float64(1))

    assert_allclose(f(*primals).numpy(), loss(T, 150, *primals, eager=True).numpy(), rtol=1e-12)
    assert_allclose(tj.jvp(f, primals, primals)[1].numpy(), along(f), rtol=1e-6)
    assert_allclose(np.vdot(gradient(*primals), primals), along(f), rtol=1e-6)
    assert_allclose(tj.vjp(gradient, *primals)[1](tuple(primals)), along(gradient), rtol=1e-5)


def test_more_steps_launch_the_same_small_kernels(T):
    def kernels(steps):
        return history(lambda: tj.grad(lambda u: loss(T, steps, u, inputs(T)[1]))(inputs(T)[0]))

    short, long = kernels(100), kernels(400)
    assert len(long) <= 4.2 * len(short)
    assert len({entry["hash"] for entry in long}) < 40
    assert max(entry["operation_count"] for entry in long) < 3000
    assert max(entry["input_count"] for entry in long) < 40


def test_a_loop_without_barriers_is_cut_into_equal_kernels(T):
    def swing(q):
        p = 0 * q
        for _ in range(70_000):
            q, p = q + 1e-4 * p, p - 1e-4 * q
        return tj.sum(q)

    results = []
    kernels = history(lambda: results.append(tj.grad(swing)(T.Float64(1, 2))) or results)
    assert_allclose(results[0].numpy(), np.cos(7), rtol=1e-3)
    assert max(entry["operation_count"] for entry in kernels) < 60_000
    assert len({entry["hash"] for entry in kernels}) < len(kernels) / 4


def test_the_tape_keeps_the_state_of_each_step_and_no_more(T):
    u, c = (T.Float(np.linspace(0, 1, 1000)) for _ in range(2))
    tj.enable_grad(u, c)
    before = buffer_bytes(T)
    total = loss(T, 200, u, c)
    tj.eval(total)
    assert buffer_bytes(T) - before < 200 * 3 * 4000


def test_a_sum_from_each_step_does_not_keep_the_steps(T):
    u, i = T.Float(np.linspace(0, 1, 1000)), tj.arange(T.UInt32, 1000)
    before, sums = buffer_bytes(T), []
    for _ in range(1000):
        u = 0.5 * (u + tj.gather(T.Float, u, (i + 1) % 1000))
        sums.append(tj.sum(u))
    assert buffer_bytes(T) - before < 100 * 4000
    assert_allclose(np.array(sums), 500, rtol=1e-4)


@pytest.mark.parametrize("eager", [False, True])
def test_writing_a_row_from_the_one_before_keeps_and_computes_only_rows(T, eager):
    rows, columns = 300, 64
    first = T.TensorXf(np.linspace(0.1, 1, columns))
    tj.enable_grad(first)
    before = buffer_bytes(T)
    table = tj.zeros(T.TensorXf, (rows, columns))
    table[0] = first
    for k in range(1, rows):
        table[k] = tj.sin(table[k - 1])
        if eager:
            tj.eval(table)
    total = tj.sum(table.array)
    tj.eval(total)
    assert buffer_bytes(T) - before < 5 * 4 * rows * columns
    kernels = history(lambda: tj.backward(total) or tj.grad(first))
    assert sum(entry["size"] for entry in kernels) < 20 * rows * columns

    x, slope, expected = np.linspace(0.1, 1, columns), 1, 0
    for _ in range(rows):
        expected, slope, x = expected + slope, slope * np.cos(x), np.sin(x)
    assert_allclose(tj.grad(first).numpy(), expected, rtol=1e-3)


def test_tangents_of_row_writes_are_written_in_place(T):
    rows, columns = 300, 64

    def f(u):
        table = tj.zeros(T.TensorXf, (rows, columns))
        for k in range(rows):
            u = tj.sin(u)
            table[k] = u
        return tj.sum(table.array)

    first = T.TensorXf(np.linspace(0.1, 1, columns))
    tj.enable_grad(first)
    total = f(first)
    tj.eval(total)
    with tj.scoped_set_flag(tj.JitFlag.KernelHistory):
        tj.kernel_history()
        tj.forward(first)
        tangent = total.grad[0]
        assert sum(entry["size"] for entry in tj.kernel_history()) < 20 * rows * columns

    x, slope, expected = np.linspace(0.1, 1, columns), 1, 0
    for _ in range(rows):
        slope, x = slope * np.cos(x), np.sin(x)
        expected += slope.sum()
    assert_allclose(tangent, expected, rtol=1e-3)


def test_a_frozen_function_replays_a_long_loop_and_its_gradient(T):
    def inside(u, c):
        return tj.value_and_grad(lambda u: loss(T, 60, u, c))(u)

    frozen_inside, frozen = tj.freeze(inside), tj.freeze(lambda u, c: loss(T, 60, u, c))
    for scale in (1, 0.5, 2):
        u, c = (scale * x for x in inputs(T))
        value, gradient = inside(u, c)
        for ours in (frozen_inside(u, c), tj.value_and_grad(lambda u, c=c: frozen(u, c))(u)):
            assert_allclose(ours[0].numpy(), value.numpy(), rtol=1e-10)
            assert_allclose(ours[1].numpy(), gradient.numpy(), rtol=1e-10)
    assert frozen.n_recordings == frozen_inside.n_recordings == 1


def chain(x, u, c):
    """So many operations that a sweep replays their derivative, in tracejit or in NumPy."""
    for k in range(12):
        u = u + 0.01 * x.sin(c * u + k)
    return u


def spread_and_read(x, u, index):
    if x is np:
        return np.bincount(index, u, 5)[(index + 1) % 5]
    grid = tj.zeros(type(u), 5)
    tj.scatter_add(grid, u, index)
    return tj.gather(type(u), grid, (index + 1) % 5)


# How step `t` differs from the others.
CHANGES = {
    "not": lambda x, u, w, t: u,
    "in a literal": lambda x, u, w, t: u * (1 + 0.001 * (t % 3)),
    "in a literal, once": lambda x, u, w, t: u * (0.5 if t == 40 else 0.99),
    "in an operation": lambda x, u, w, t: u + 0.01 * (x.sin if t % 7 else x.cos)(u),
    "in an operand": lambda x, u, w, t: u + 0.01 * w[t % 2] * u,
    "in the order of operands": lambda x, u, w, t: u + 0.01 * (u - w[0] if t % 5 else w[0] - u),
    "in sharing": lambda x, u, w, t: u + 0.01 * w[0] * w[0 if t % 4 else 1] * u,
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("scalar", [False, True])
def test_each_step_gets_its_own_derivative_however_alike_they_are(T, change, scalar):
    rng = np.random.default_rng(0)
    primals = list(rng.uniform(0.5, 1, (4, N)))
    primals[1] = primals[1][:1] if scalar else primals[1]
    indices = rng.integers(0, 5, (90, N), np.uint32)

    def run(x, u, c, *w):
        for t, index in enumerate(indices):
            u = CHANGES[change](x, chain(x, u, c), w, t)
            u = u - 0.002 * spread_and_read(x, u, index if x is np else T.UInt32(index))
        return x.sum(u * u)

    gradients = tj.vjp(lambda *args: run(tj, *args), *map(T.Float64, primals))[1](T.Float64(1))
    for i, gradient in enumerate(gradients):
        direction = rng.uniform(0.5, 1, len(primals[i]))
        ends = [
            run(np, *primals[:i], primals[i] + h * direction, *primals[i + 1 :])
            for h in (1e-6, -1e-6)
        ]
        assert_allclose(gradient.numpy() @ direction, (ends[0] - ends[1]) / 2e-6, 1e-6, 1e-7)


def test_replayed_steps_give_the_bits_of_traced_ones(T):
    def gradients(flags):
        u, c = (T.Float(x) for x in inputs(T))
        tj.enable_grad(u, c)
        v = u
        for _ in range(90):
            v = tj.gather(T.Float, chain(tj, v, c), (tj.arange(T.UInt32, N) + 1) % N)
        tj.backward(tj.sum(v * v), flags)
        return tj.grad(u).numpy(), tj.grad(c).numpy()

    # A sweep that keeps the gradients of interior values traces every step.
    np.testing.assert_array_equal(gradients(tj.ADFlag.Default), gradients(tj.ADFlag.ClearNone))


def test_a_replayed_step_reports_its_index_out_of_range(T):
    def gradient(bad_step):
        u, c = inputs(T)
        tj.enable_grad(u)
        v = u
        for t in range(90):
            index = T.UInt32(np.arange(N) + (t == bad_step))
            v = tj.gather(T.Float64, chain(tj, v, c), index)
        tj.backward(tj.sum(v))
        return tj.grad(u).numpy()

    assert np.isfinite(gradient(None)).all()
    with pytest.raises((IndexError, RuntimeError), match="out of range"):
        gradient(20)


def test_equal_products_are_computed_once(T):
    a = np.random.default_rng(0).uniform(size=(8, 8))
    x = T.TensorXf64(a)
    with tj.scoped_set_flag(tj.JitFlag.KernelHistory):
        tj.kernel_history()
        results = [x @ x, x @ x, tj.matmul(x, x, At=True)]
        tj.eval(results)
        assert len(tj.kernel_history([tj.KernelType.BatchedGemm])) == 2
    assert_allclose([r.numpy() for r in results], [a @ a, a @ a, a.T @ a])


def test_a_long_custom_rule_adds_to_the_gradient_that_each_input_has_so_far(T):
    index = T.UInt32(np.random.default_rng(0).integers(0, N, N, np.uint32))

    def linear(u, sources):
        for source in sources:
            for k in range(30):
                u = u * (1 - 0.001 * k) + u * (0.0005 * k)
            u = tj.gather(T.Float64, u, index) * 0.5 + tj.gather(T.Float64, source, index)
        return u

    custom = tj.custom_jvp(linear)
    custom.defjvp(lambda primals, tangents: (linear(*primals), linear(*tangents)))

    def gradients(f):
        u, *sources = (T.Float64(np.ones(N)) for _ in range(121))
        tj.enable_grad(u, sources)
        y = f(u, sources)
        tj.backward(y + sum(t * tj.gather(T.Float64, x, 3) for t, x in enumerate(sources)))
        return [tj.grad(x).numpy() for x in sources]

    assert_allclose(gradients(custom), gradients(linear), rtol=1e-12)
