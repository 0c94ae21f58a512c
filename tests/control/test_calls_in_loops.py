"""Functions and large arms in and around symbolic loops. Expected values come from NumPy."""

import numpy as np
import pytest
from derivatives import close, leaf

import tracejit as tj


def long_formula(x):
    """Enough operations to make a call even of the arm of an `if`."""
    sin = np.sin if isinstance(x, np.ndarray) else tj.sin
    for _ in range(30):
        x = sin(x * 0.9 + 0.1)
    return x


X = np.array([0.1, 0.5, 0.9], np.float32)


def test_a_call_in_a_loop_adds_into_an_array(T):
    bins, lane = tj.zeros(T.Float, 3), tj.arange(T.UInt32, 3)

    @tj.func
    def deposit(x):
        tj.scatter_add(bins, long_formula(x), lane)

    @tj.syntax
    def f(x, n):
        while n > 0:
            deposit(x)
            if n > 1:
                tj.scatter_add(bins, 10 * long_formula(x), lane)
            n -= 1

    f(T.Float(X), T.UInt32(0, 1, 3))
    close(bins, long_formula(X) * [0, 1, 23])


def test_a_loop_in_a_large_arm_passes_gradients_to_a_table(T):
    @tj.syntax
    def f(x, table, n):
        y = T.Float(0)
        if n > 0:
            while n > 0:
                y = y + tj.gather(T.Float, table, n)
                n -= 1
            y = y + long_formula(x)
        return y

    table = leaf(T.Float, 1, 2, 3, 4)
    tj.backward(f(T.Float(X), table, T.UInt32(0, 1, 3)))
    close(table.grad, [0, 2, 1, 1])


@pytest.mark.parametrize("inner", ["loop", "call"])
def test_a_function_whose_nested_code_adds_into_an_array_has_all_derivatives(T, inner):
    def total(x):
        bins, lane = tj.zeros(T.Float, 3), tj.arange(T.UInt32, 3)

        @tj.func
        def double(x):
            tj.scatter_add(bins, x * x, lane)
            return x * 2 + 0 * long_formula(x)

        @tj.func
        @tj.syntax
        def f(x, n):
            while n > 0:
                if inner == "call":
                    x = double(x)
                else:
                    k = T.UInt32(0)
                    while k < 1:
                        tj.scatter_add(bins, x * x, lane)
                        x, k = x * 2, k + 1
                n -= 1
            return x

        return tj.sum(f(x, T.UInt32(0, 1, 2))) + tj.sum(bins)

    linear, quadratic = np.array([1, 2, 4]), np.array([0, 1, 5])
    slope = linear + 2 * quadratic * X
    close(tj.jvp(total, (T.Float(X),), (T.Float(1, 1, 1),))[1], [slope.sum()])
    close(tj.vjp(total, T.Float(X))[1](T.Float(1))[0], slope)
    close(tj.hvp(total, T.Float(X), 1), 2 * quadratic)


def test_a_large_target_may_evaluate_a_loop_under_a_condition(T):
    bins, lane = tj.zeros(T.Float, 3), tj.arange(T.UInt32, 3)
    local = tj.alloc_local(T.Float, 3, T.Float(X))

    @tj.syntax
    def target(x, n):
        if n > 0:
            k = T.UInt32(0)
            while tj.hint(k < n, mode="evaluated"):
                x, k = local[k] * 2, k + 1
                tj.scatter_add(bins, x, lane)
        return long_formula(x)

    y = tj.switch(T.UInt32(0, 0, 0), [target], T.Float(X), T.UInt32(0, 1, 2))
    close(y, long_formula(X * [1, 2, 2]))
    close(bins, X * [0, 2, 4])


def test_a_loop_has_second_derivatives_through_a_call_that_adds_into_an_array(T):
    def total(x):
        bins, lane = tj.zeros(T.Float, 3), tj.arange(T.UInt32, 3)

        @tj.func
        @tj.syntax
        def square(x):
            k = T.UInt32(0)
            while k < 1:
                tj.scatter_add(bins, x, lane)
                x, k = x * x, k + 1
            return x

        state = (T.UInt32(0, 1, 2), x)
        _, x = tj.while_loop(state, lambda n, _: n > 0, lambda n, x: (n - 1, square(x)))
        return tj.sum(x) + tj.sum(bins)

    def slope(x):
        return tj.vjp(total, x)[1](T.Float(1))[0]

    close(tj.vjp(slope, T.Float(X))[1](T.Float(1, 1, 1))[0], [0, 2, 12 * X[2] ** 2 + 2])


def test_a_function_under_a_condition_may_assign_its_argument_to_where_it_came_from(T):
    v = T.Array2f(T.Float(1, 2), T.Float(3, 4))

    @tj.func
    def keep(x):
        v.y = x

    @tj.syntax
    def f(wanted, v):
        if wanted:
            keep(T.Float(v.y))
            keep(v.y * 10)

    f(T.Bool(False, True), v)
    close(v.y, [3, 40])


@pytest.mark.parametrize("call", ["func", "switch"])
def test_a_called_loop_that_assigns_one_state_to_another_has_its_derivative(T, call):
    def target(a, b, n):
        body = lambda i, a, _: (i + 1, a, T.Float(a))  # noqa: E731
        return tj.while_loop((T.UInt32(0), a, b), lambda i, *_: i < n, body)[2]

    def f(a, b):
        n = T.UInt32(0, 1, 3)
        return tj.func(target)(a, b, n) if call == "func" else tj.switch(n % 1, [target], a, b, n)

    close(tj.jvp(f, (T.Float(1, 2, 3), T.Float(4, 5, 6)), (1, 10))[1], [10, 1, 1])
