"""One recording serves all widths exactly when the trace derived nothing from them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tracejit as dr

pytestmark = pytest.mark.filterwarnings("error:tracejit.freeze")


def gradient(f):
    def run(T, x):
        x = T.Float(x)
        dr.enable_grad(x)
        dr.backward(f(T, x))
        return dr.grad(x)

    return run


def bias_gradient(reduce):
    def run(T, x):
        bias = T.Float(0.5)
        dr.enable_grad(bias)
        dr.backward(reduce(x + bias))
        return dr.grad(bias)

    return run


def scattered(T, x, size):
    bins = dr.zeros(T.Float, size)
    dr.scatter_add(bins, x, T.UInt32(x) % size)
    return bins


def cubed(T, x):
    return dr.while_loop((T.Int(0), T.Float(1)), lambda i, _: i < 3, lambda i, y: (i + 1, y * x))[1]


def first_two(T, x):
    return dr.gather(T.Float, x, T.UInt32(x > 2))


class Holder:
    def raise_value(self):
        self.value = self.value + 1


def through_attribute(T, x):
    holder = Holder()
    holder.value = x
    dr.if_stmt((), x > 2, holder.raise_value, lambda: None)
    return holder.value


FREE = {
    "arithmetic": (lambda T, x: dr.sqrt(x) * x, lambda x: x**1.5),
    "constant": (lambda T, x: x * 0 + 3, lambda x: np.full_like(x, 3)),
    "mean": (lambda T, x: x - dr.mean(x), lambda x: x - x.mean()),
    "sum of a constant": (lambda T, x: dr.sum(x * 0 + 2), lambda x: [2 * len(x)]),
    "count of all": (lambda T, x: dr.count((x > 0) | True), lambda x: [len(x)]),
    "vectors": (lambda T, x: dr.norm(T.Array3f(x, 0, x)), lambda x: x * 2**0.5),
    "gather": (first_two, lambda x: x[(x > 2).astype(int)]),
    "histogram": (
        lambda T, x: scattered(T, x, 20),
        lambda x: np.bincount(x.astype(int), x, minlength=20),
    ),
    "loop": (cubed, lambda x: x**3),
    "branch": (
        lambda T, x: dr.if_stmt((x,), x > 2, lambda v: v * v, lambda v: -v),
        lambda x: np.where(x > 2, x * x, -x),
    ),
    "uneven loop": (
        lambda T, x: dr.while_loop((T.Float(x),), lambda y: y < 30, lambda y: (y + 1,))[0],
        lambda x: np.full_like(x, 30),
    ),
    "attribute in a branch": (through_attribute, lambda x: np.where(x > 2, x + 1, x)),
    "ones_like": (lambda T, x: dr.ones_like(x), np.ones_like),
    "opaque_width": (lambda T, x: x * dr.opaque_width(x), lambda x: x * len(x)),
    "d sum": (gradient(lambda T, x: dr.sum(x * x)), lambda x: 2 * x),
    "d mean": (gradient(lambda T, x: dr.mean(x)), lambda x: np.full_like(x, 1 / len(x))),
    "d max": (gradient(lambda T, x: dr.max(x)), lambda x: x == x.max()),
    "d loop": (gradient(cubed), lambda x: 3 * x * x),
    "d gather": (
        gradient(first_two),
        lambda x: np.bincount(x > 2, minlength=len(x)),
    ),
    "d bias of a sum": (bias_gradient(dr.sum), lambda x: [len(x)]),
    "d bias of a mean": (bias_gradient(dr.mean), lambda x: [1]),
}

PINNED = {
    "len": (lambda T, x: x / len(x), lambda x: x / len(x)),
    "width": (lambda T, x: x + dr.arange(T.Float, dr.width(x)), lambda x: x + np.arange(len(x))),
    "shape": (lambda T, x: x * x.shape[0], lambda x: x * len(x)),
    "slice": (lambda T, x: x[1:], lambda x: x[1:]),
    "reverse": (lambda T, x: dr.reverse(x), lambda x: x[::-1]),
    "scan": (lambda T, x: dr.cumsum(x), np.cumsum),
    "sort": (lambda T, x: dr.sort(-x), lambda x: np.sort(-x)),
    "tile": (lambda T, x: dr.tile(x, 2), lambda x: np.tile(x, 2)),
    "concat": (lambda T, x: dr.concat([x, x * 2]), lambda x: np.concatenate([x, x * 2])),
    "tensor": (lambda T, x: T.TensorXf(x) * 2, lambda x: x * 2),
    "mean of a vector": (lambda T, x: dr.mean(T.Array2f(x, x), axis=None), lambda x: [x.mean()]),
    "d prod": (gradient(lambda T, x: dr.prod(x)), lambda x: x.prod() / x),
    "an equal size": (
        lambda T, x: scattered(T, x, 4),
        lambda x: np.bincount(x.astype(int) % 4, x, minlength=4),
    ),
    "an equal range": (
        lambda T, x: dr.sum(x) + dr.arange(T.Float, 4),
        lambda x: x.sum() + range(4),
    ),
    "an equal constant": (lambda T, x: dr.sum(x) * dr.ones(T.Float, 4), lambda x: [x.sum()] * 4),
}


def check(T, f, expected, widths):
    for width in widths:
        data = np.arange(1, width + 1, dtype=np.float32)
        result, wanted = f(T, T.Float(data)).numpy(), np.asarray(expected(data), np.float32)
        assert result.shape == wanted.shape
        assert_allclose(result, wanted, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("name", FREE)
def test_one_recording_serves_all_widths(T, name):
    function, expected = FREE[name]
    f = dr.freeze(function)
    check(T, f, expected, (4, 7, 3, 2, 19, 4))
    assert f.n_recordings == 1
    check(T, f, expected, (1, 5))
    assert f.n_recordings == 2


@pytest.mark.parametrize("name", PINNED)
def test_a_width_that_was_used_is_guarded(T, name):
    function, expected = PINNED[name]
    f = dr.freeze(function)
    check(T, f, expected, (4, 7, 3, 4, 7))
    assert f.n_recordings <= 3


def test_empty_inputs_have_a_recording_of_their_own(T):
    f = dr.freeze(lambda T, x: x + dr.sum(x))
    check(T, f, lambda x: x + x.sum(), (0, 3, 0, 5))
    assert f.n_recordings == 2


def test_widths_that_were_equal_may_part(T):
    f = dr.freeze(lambda a, b: (a * 2, b + dr.sum(a)))
    for m, n in [(3, 3), (3, 5), (6, 2), (4, 4)]:
        a, b = f(dr.arange(T.Float, m), dr.arange(T.Float, n))
        assert_allclose(a, 2 * np.arange(m))
        assert_allclose(b, np.arange(n) + m * (m - 1) / 2)
    assert f.n_recordings == 2


def test_a_constant_index_is_checked_against_each_width(T):
    f = dr.freeze(lambda x: dr.gather(T.Float, x, T.UInt32(4)))
    assert f(dr.arange(T.Float, 6))[0] == 4
    with pytest.raises(IndexError):
        f(dr.arange(T.Float, 3)).numpy()


def test_tensor_shapes_are_guarded(T):
    f = dr.freeze(lambda t: dr.sum(t, axis=0))
    for shape in [(2, 3), (3, 2), (2, 3)]:
        data = np.random.default_rng(0).random(shape, np.float32)
        assert_allclose(f(T.TensorXf(data)).numpy(), data.sum(0), rtol=1e-6)
    assert f.n_recordings == 2


def test_the_number_of_targets_of_a_switch_is_not_a_width(T):
    f = dr.freeze(lambda T, x: dr.switch(T.UInt32(x > 1), [lambda v: v, lambda v: v * 2], x))
    check(T, f, lambda x: np.where(x > 1, x * 2, x), (2, 4, 7, 3))
    assert f.n_recordings == 2
