"""Hash encodings, against the functions that they must reproduce and finite differences."""

import numpy as np
import pytest
from derivatives import leaf
from numpy.testing import assert_allclose, assert_array_equal

import tracejit as tj
from tracejit.hashgrid import HashGridEncoding, PermutoEncoding

BOTH = pytest.mark.parametrize("cls", [HashGridEncoding, PermutoEncoding])
POINTS = np.random.default_rng(0).uniform(0.01, 0.99, (3, 23))


@BOTH
def test_a_dense_level_reproduces_a_linear_function(T, cls):
    encoding = cls(T.Float, 3, n_levels=1, base_resolution=6, align_corners=True)
    z, y, x = np.mgrid[:6, :6, :6] / 5
    encoding.set_params(T.Float(np.stack([x + 2 * y - 3 * z, 1 + z], axis=-1).ravel()))
    x, y, z = POINTS
    assert_allclose(encoding(T.Array3f(POINTS)).numpy(), [x + 2 * y - 3 * z, 1 + z], atol=1e-5)


@BOTH
def test_weights_sum_to_one_outside_the_domain_too_and_inactive_lanes_are_zero(T, cls):
    encoding = cls(T.Float16, 2, n_levels=3, hashmap_size=300, per_level_scale=1.5)
    encoding.set_params(tj.ones(T.Float, encoding.n_params))
    features = encoding([T.Float(-3.3, 0.5, 7.7, np.nan), -0.2], T.Bool(True, True, True, False))
    assert type(features) is T.ArrayXf16
    assert_array_equal(features.numpy(), [[1, 1, 1, 0]] * 6)


@BOTH
def test_two_orders_of_derivatives_in_a_loop(T, cls):
    encoding = cls(T.Float64, 3, n_levels=2, base_resolution=3, hashmap_size=64, init_scale=1)
    inputs = [T.Float64(encoding.params), T.Array3f64(POINTS[:, :5])]

    def f(table, position):
        encoding.set_params(table)
        return tj.while_loop(
            (T.UInt32(0), T.Float64(0)),
            lambda i, _: i < 2,
            lambda i, total: (i + 1, total + sum(tj.sin(encoding(position * (1 - 0.3 * i))))),
        )[1]

    tj.check_grads(f, inputs, order=2)


def test_smoothing_changes_only_the_derivative_by_the_position(T):
    options = {
        "n_levels": 1,
        "n_features_per_level": 1,
        "base_resolution": 2,
        "align_corners": True,
    }
    encoding = HashGridEncoding(
        T.Float, 1, smooth_weight_gradients=True, smooth_weight_lambda=0.5, **options
    )
    encoding.set_params(T.Float(0, 1))
    x = leaf(T.Float, POINTS[0])
    (y,) = encoding([x])
    tj.backward(y)
    assert_allclose(y.numpy(), POINTS[0], rtol=1e-6)
    assert_allclose(tj.grad(x).numpy(), 1 + np.pi / 4 * np.sin(np.pi * POINTS[0]), rtol=1e-5)


def test_a_subclass_chooses_the_hash_and_its_indices_are_checked(T):
    class Constant(HashGridEncoding):
        def hash(self, key):
            return T.UInt32(13)

    class Astray(HashGridEncoding):
        def indexing_function(self, key, level_i):
            return key[0] + 2**31

    encoding = Constant(T.Float, 2, n_levels=1, hashmap_size=8)
    encoding.set_params(tj.arange(T.Float, 16))
    assert_allclose(encoding(T.Array2f(0.3, 0.6)).numpy(), [[10], [11]], rtol=1e-6)
    with pytest.raises(IndexError):
        Astray(T.Float, 2, n_levels=1)(T.Array2f([0.1, 0.2], 0.3)).numpy()


def test_bad_arguments_are_refused(T):
    encoding = HashGridEncoding(T.Float, 2, n_levels=1)
    for error, message, call in [
        (ValueError, "`dimension` must be between 1 and 7", lambda: HashGridEncoding(T.Float, 8)),
        (ValueError, "`n_levels`", lambda: PermutoEncoding(T.Float, 2, n_levels=0)),
        (ValueError, "use fewer levels", lambda: HashGridEncoding(T.Float, 2, n_levels=40)),
        (TypeError, "`dtype`", lambda: HashGridEncoding(T.UInt32, 2)),
        (RuntimeError, "takes 2 coordinates, not 3", lambda: encoding(T.Array3f(0))),
        (RuntimeError, "needs 512 parameters, not 2", lambda: encoding.set_params(T.Float(1, 2))),
    ]:
        with pytest.raises(error, match=message):
            call()
