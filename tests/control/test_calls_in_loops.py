"""Functions and large arms in and around symbolic loops. Expected values come from NumPy."""

import numpy as np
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
