"""iterate, against the square roots that Newton's method converges to."""

import signal
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tracejit as tj


def root(a, **options):
    return tj.iterate(
        lambda x: tj.max(abs(x * x - a)) > 1e-13, lambda x: (x + a / x) / 2, a, **options
    )


def test_iterate_runs_until_one_condition_fails(T):
    a = T.Float64(2, 9, 100)
    assert_allclose(root(a).numpy(), np.sqrt([2, 9, 100]))
    assert list(root(a, max_iterations=1)) == [1.5, 5, 50.5]
    assert list(root(T.Float64(1, 1))) == [1, 1]


@pytest.mark.parametrize("place", ["alone", "in a scan", "frozen"])
def test_iterate_has_derivatives_of_any_order(T, place):
    def gradient(a):
        if place == "in a scan":
            return tj.vjp(
                lambda a: tj.scan(lambda _, x: (None, root(a)), None, length=1)[1].array, a
            )[1](1 + 0 * a)[0]
        return tj.vjp(root, a)[1](T.Float64(1))[0]

    def both(a):
        return tj.jvp(gradient, (a,), (T.Float64(1),))

    run = tj.freeze(both) if place == "frozen" else both
    for values in (np.array([2.0, 9.0]), np.array([1e4, 3.0])):
        first, second = run(T.Float64(values))
        assert_allclose(first.numpy(), 0.5 * values**-0.5, rtol=1e-6)
        assert_allclose(second.numpy(), -0.25 * values**-1.5, rtol=1e-4)


def test_ctrl_c_stops_an_endless_iteration(T):
    x = tj.iterate(lambda x: tj.all(x < 2), tj.sin, T.Float(1, 0.5))
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            x.numpy()
    finally:
        signal.signal(signal.SIGINT, handler)
    assert list(T.Float(1, 2) + 1) == [2, 3]
