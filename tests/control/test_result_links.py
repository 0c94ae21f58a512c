"""One result of a `func` has derivatives by another. The reference is the undecorated function."""

import itertools

import numpy as np
import pytest
from derivatives import close, leaf

import tracejit as tj

X = [0.1, 0.5, 0.9]


def wave(x):
    """Enough operations to be worth a call."""
    for _ in range(6):
        x = tj.sin(x * 0.9 + 0.1)
    return x


def chain(x):
    shared = wave(x)
    a = shared * 2
    b = wave(a) * shared
    return wave(b) + a * x, a, b, x * 5, b


def plain(f):
    return f


def nested(decorate):
    inner = decorate(chain)

    def outer(x):
        c, a, b, *_ = inner(x)
        return c * wave(b), a, inner(b)[0] + c, b

    return decorate(outer)


def flat(decorate):
    return decorate(chain)


def compare(T, make, observe):
    wanted = observe(make(plain), leaf(T.Float64, X))
    function = make(tj.func)
    for _ in range(2):  # Traced, and then repeated.
        for got, expected in zip(observe(function, leaf(T.Float64, X)), wanted, strict=True):
            close(got, expected.numpy())


shapes = pytest.mark.parametrize("make", [flat, nested])


@shapes
@pytest.mark.parametrize("seeded", [(1,), (2,), (0, 2), (1, 2, 4)])
def test_tangents_go_from_one_result_to_the_next(T, make, seeded):
    def observe(f, x):
        values = [*f(x)[:4], x]
        for i in seeded:
            tj.set_grad(values[i], i + 1)
        tj.enqueue(tj.ADMode.Forward, *(values[i] for i in seeded))
        tj.traverse(tj.ADMode.Forward, tj.ADFlag.ClearNone)
        return tj.grad(values)

    compare(T, make, observe)


@shapes
@pytest.mark.parametrize("targets", [(1,), (2,), (1, 4), (2, 4), (4,)])
def test_gradients_go_from_one_result_to_an_earlier_one(T, make, targets):
    def observe(f, x):
        values = [*f(x)[:4], x]
        loss = values[0] * values[0] + values[2]
        tj.set_grad(loss, 1)
        tj.backward_to(*(values[i] for i in targets))
        return [tj.grad(values[i]) for i in targets]

    compare(T, make, observe)


@shapes
def test_interior_gradients_that_are_kept_are_whole(T, make):
    def observe(f, x):
        values = f(x)
        tj.backward(values[0], tj.ADFlag.ClearNone)
        return tj.grad([*values, x])

    compare(T, make, observe)


@shapes
def test_a_gradient_by_a_result_is_differentiable(T, make):
    def observe(f, x):
        c, a, *_ = f(x)
        tj.set_grad(c, 1)
        slope = tj.backward_to(a, flags=tj.ADFlag.Default | tj.ADFlag.CreateGraph)
        tj.clear_grad([a, c])
        tj.backward(slope * slope)
        return [x.grad]

    compare(T, make, observe)


@shapes
@pytest.mark.parametrize("modes", list(itertools.product([tj.jvp, tj.vjp], repeat=2)))
def test_second_derivatives_in_a_loop_are_those_of_plain_code(T, make, modes):
    def derivative(mode, f):
        if mode is tj.jvp:
            return lambda x: tj.jvp(f, (x,), (tj.ones(T.Float64, 3),))[1]
        return lambda x: tj.vjp(f, x)[1](tj.ones(T.Float64, 3))[0]

    def observe(f, x):
        def step(n, y):
            c, a, b, *_ = f(y)
            return n - 1, 0.1 * (c + a * b)

        def looped(x):
            return tj.while_loop((T.UInt32(0, 1, 3), x), lambda n, _: n > 0, step)[1]

        return [derivative(modes[0], derivative(modes[1], looped))(tj.detach(x))]

    compare(T, make, observe)


def test_links_add_no_code_to_a_derivative_that_looks_at_no_result(T):
    def instructions(f):
        x = leaf(T.Float64, X)
        tj.backward(f(x))
        tj.kernel_history()
        with tj.scoped_set_flag(tj.JitFlag.KernelHistory, True):
            tj.eval(x.grad)
        return sum(entry.get("operation_count", 0) for entry in tj.kernel_history())

    linked = tj.func(lambda x: chain(x)[:3])
    summed = tj.func(lambda x: sum(chain(x)[:3]))
    assert instructions(lambda x: sum(linked(x))) < 1.1 * instructions(summed)


def test_a_value_that_is_left_in_a_list_leads_to_the_result(T):
    log = []

    @tj.func
    def f(x):
        log.append(wave(x))
        return log[-1] * 3

    y = f(leaf(T.Float64, X))
    tj.set_grad(y, 1)
    close(tj.backward_to(log[0]), [3, 3, 3])


def test_a_result_leads_to_the_array_that_it_is_scattered_to(T):
    bins = tj.zeros(T.Float64, 2)

    @tj.func
    def f(x):
        y = wave(x)
        tj.scatter_add(bins, y * 3, T.UInt32(0, 0, 1))
        return y

    tj.forward(f(leaf(T.Float64, X)))
    close(bins.grad, np.array([6, 3]))
