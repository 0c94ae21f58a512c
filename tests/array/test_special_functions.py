"""The functions that are accurate in their tails, against SciPy."""

import math

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import tracejit as tj
from tracejit import scalar

special = pytest.importorskip("scipy.special")
SCIPY = {
    "log1p": np.log1p,
    "expm1": np.expm1,
    "erfc": special.erfc,
    "digamma": special.digamma,
    "sigmoid": special.expit,
    "softplus": special.softplus,
}
SIZES = [0, 1e-30, 1e-7, 0.3, 1, 2.25, 8.75, 25.25, 80.25, 1e30, inf]
POINTS = np.array([*SIZES, *np.negative(SIZES), nan], np.float32)
REDUCTIONS = ["logsumexp", "softmax", "log_softmax"]


@pytest.mark.parametrize("name", SCIPY)
def test_elementwise_functions_match_scipy(T, name):
    with np.errstate(all="ignore"):
        expected = SCIPY[name](POINTS.astype(float))
        single = expected.astype(np.float32)
    function = getattr(tj, name)
    assert_allclose(function(T.Float64(POINTS.astype(float))).numpy(), expected, rtol=1e-13)
    assert_allclose(function(T.Float(POINTS)).numpy(), single, rtol=6e-7)
    assert function(0.3) == pytest.approx(SCIPY[name](0.3), rel=1e-14)
    assert function(scalar.Array2f64(0.3, 2))[1] == pytest.approx(SCIPY[name](2), rel=1e-14)
    tj.check_grads(
        function, (T.Float64(-0.6, 1e-9 if name != "digamma" else 0.5, 1.4, 9),), order=3
    )


def test_logaddexp_matches_numpy(T):
    a, b = (x.ravel() for x in np.meshgrid(*[POINTS.astype(float)] * 2))
    with np.errstate(invalid="ignore"):
        expected = np.logaddexp(a, b)
    assert_allclose(tj.logaddexp(T.Float64(a), T.Float64(b)).numpy(), expected, rtol=1e-14)
    assert tj.logaddexp(0, 0) == pytest.approx(math.log(2))
    tj.check_grads(tj.logaddexp, (T.Float64(0, 1, -700, 3), T.Float64(0, -2, -701, -inf)), order=3)


def test_complex_numbers_get_the_complex_function_or_an_error(T):
    z = np.array([1e-10 + 2e-10j, 0.3 - 0.2j, -3 + 1j, -1 + 1e-9j])
    x = T.Complex2f64(z.real, z.imag)
    assert_allclose(tj.log1p(x).numpy(), special.log1p(z), rtol=1e-14)
    assert_allclose(tj.expm1(x).numpy(), special.expm1(z), rtol=1e-14)
    with pytest.raises(TypeError, match=r"sigmoid\(\): needs real numbers"):
        tj.sigmoid(x)
    with pytest.raises(TypeError, match=r"softmax\(\): a Complex2f64"):
        tj.softmax(x)
    with pytest.raises(RuntimeError, match=r"logaddexp\(\): a Complex2f64"):
        tj.logaddexp(x, x)


@pytest.mark.parametrize("name", REDUCTIONS)
@pytest.mark.parametrize("axis", [None, 0, -1, (0, 2)])
def test_reductions_match_scipy_along_any_axes(T, name, axis):
    x = np.random.default_rng(0).normal(size=(3, 3, 4)) + 1000
    function, expected = getattr(tj, name), getattr(special, name)(x, axis=axis)
    assert_allclose(function(T.TensorXf64(x), axis).numpy(), expected, strict=True)
    assert_allclose(function(T.Array33f64(x), axis).numpy().squeeze(), expected)
    tj.check_grads(lambda x: function(x, axis), (T.TensorXf64(x.round()),), order=2)


def test_reductions_have_the_default_axes_of_sum(T):
    x = np.random.default_rng(0).normal(size=(3, 4))
    assert_allclose(tj.softmax(T.TensorXf64(x)).numpy(), special.softmax(x))
    assert_allclose(tj.softmax(T.Array3f64(x)).numpy(), special.softmax(x, axis=0))
    assert_allclose(tj.log_softmax(T.Float64(x[0])).numpy(), special.log_softmax(x[0]))
    assert_allclose(tj.softmax(scalar.Array4f64(x[0])).numpy(), special.softmax(x[0]))
    assert tj.logsumexp(T.TensorXf(x), 1, keepdims=True).shape == (3, 1)
    assert tj.softmax(T.Int(7, 7)).numpy().tolist() == [0.5, 0.5]
    assert tj.logsumexp(tj.zeros(T.Float16, 100_000))[0] == pytest.approx(math.log(1e5), rel=1e-3)


def test_reductions_keep_their_smallest_terms(T):
    tail = math.exp(-50)
    assert tj.logsumexp(T.Float(0, -50))[0] == pytest.approx(tail, rel=1e-6, abs=0)
    assert_allclose(tj.log_softmax(T.Float(1000, 950)).numpy(), [-tail, -50], rtol=1e-6)
    assert_allclose(tj.softmax(T.Float(1000, 950)).numpy(), [1, tail], rtol=1e-6)


def test_reductions_take_infinities_and_nothing(T):
    x = T.TensorXf([[-inf, -inf], [inf, 1], [nan, 1], [-inf, 3]])
    assert_array_equal(tj.logsumexp(x, 1).numpy(), [-inf, inf, nan, 3])
    assert_array_equal(tj.softmax(x, 1).numpy()[[0, 3]], [[nan, nan], [0, 1]])
    assert_array_equal(tj.log_softmax(x, 1).numpy()[3], [-inf, 0])
    assert tj.logsumexp(T.Float())[0] == -inf
    masked = T.Float(-inf, 1, 1)
    assert list(tj.vjp(tj.logsumexp, masked)[1](1)[0]) == [0, 0.5, 0.5]
