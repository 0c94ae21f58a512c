"""checkpoint, against the plain function."""

import gc

import pytest
from coupled_steps import agree, coupled, inputs, unrolled
from numpy.testing import assert_array_equal

import tracejit as tj


def test_checkpoint_changes_no_value_or_derivative(T):
    u, c, xs = inputs(T, 3)

    def run(wrap):
        def loss(u, c):
            block = wrap(
                lambda u, *, power: {"u": u * coupled(T, unrolled, u, c, xs) ** power, "n": 3}
            )
            return tj.sum(block(block(u, power=0.5)["u"] / 9, power=1)["u"])

        def gradient(*args):
            return tj.vjp(loss, *args)[1](T.Float64(1))

        first, second = tj.jvp(gradient, (u, c), (c, u))
        return [loss(u, c), *first, *second]

    agree(run(tj.checkpoint), run(lambda f: f))


def test_checkpoint_keeps_only_the_arguments(T):
    def held(wrap):
        def block(x):
            for _ in range(10):
                x = tj.sin(tj.cumsum(x))
            return x

        x = tj.linspace(T.Float, 0, 1, 1000)
        tj.enable_grad(x)
        gc.collect()
        before = tj.memory_stats(tj.backend_v(T.Float))["buffer_bytes"]
        y = wrap(block)(x)
        tj.eval(y)
        return tj.memory_stats(tj.backend_v(T.Float))["buffer_bytes"] - before

    assert held(tj.checkpoint) < 10_000 < 40_000 < held(lambda f: f)


def test_checkpoint_has_the_effects_of_the_function(T):
    log, outside = [], T.Float(0, 0)

    @tj.checkpoint
    def f(x, target):
        target += x
        tj.scatter_add(outside, x * x, T.UInt32(1))
        log.append(2 * x)
        return x

    x, target = T.Float(1, 2), T.Float(10, 20)
    tj.enable_grad(x)
    assert f(x, target) is x
    assert (list(target), list(outside), list(log[0]), len(log)) == ([11, 22], [0, 5], [2, 4], 1)
    tj.backward(tj.sum(target + log[0]) + tj.sum(outside))
    assert list(tj.grad(x)) == [5, 7]


def test_checkpoint_of_a_function_that_reads_warns_and_is_right(T):
    x = T.Float(3, 4)
    tj.enable_grad(x)
    with pytest.warns(RuntimeWarning, match="saves no memory"):
        y = tj.checkpoint(lambda x: x * x if x[0] > 0 else x)(x)
    tj.backward(y)
    assert list(tj.grad(x)) == [6, 8]


def test_checkpoint_keeps_gradients_that_the_function_enables_or_adds_to(T):
    w = T.Float(1)
    tj.enable_grad(w)

    def enable(a):
        b = a * 2
        tj.enable_grad(b)
        return b, b * b

    with pytest.warns(RuntimeWarning, match="saves no memory"):
        b, y = tj.checkpoint(enable)(T.Float(1, 2))
    tj.backward(y)
    assert_array_equal(b.grad, [4, 8])
    with pytest.warns(RuntimeWarning, match="saves no memory"):
        tj.checkpoint(lambda a: tj.accum_grad(w, a))(T.Float(1, 2))
    assert w.grad[0] == 3
