"""Gamma, beta, exponential and categorical variates, against SciPy's distributions."""

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import tracejit as tj
from tracejit import scalar

stats = pytest.importorskip("scipy.stats")
special = pytest.importorskip("scipy.special")
COUNT = 4000


def assert_follows(draws, distribution):
    assert stats.kstest(np.ravel(draws.numpy()).astype(float), distribution.cdf).pvalue > 1e-3


def assert_frequencies(draws, weights):
    counts, weights = np.bincount(draws, minlength=len(weights)), np.array(weights, float)
    assert not counts[weights == 0].any()
    expected = weights[weights > 0] / weights.sum() * len(draws)
    assert stats.chisquare(counts[weights > 0], expected).pvalue > 1e-3


@pytest.mark.parametrize("name", ["Float", "Float64"])
def test_variates_follow_their_distributions(T, name):
    rng, dtype = tj.rng(1), getattr(T, name)
    assert_follows(rng.exponential(dtype, COUNT, 3), stats.expon(scale=3))
    for a in (0.1, 0.999, 1, 2.5, 1e7):
        assert_follows(rng.gamma(dtype, COUNT, a, 2), stats.gamma(a, scale=2))
    for a, b in [(0.5, 0.5), (1, 1), (0.1, 4), (300, 20)]:
        assert_follows(rng.beta(dtype, COUNT, a, b), stats.beta(a, b))


def test_tiny_parameters_give_the_ends_and_bad_ones_nan(T):
    rng = tj.rng(2)
    ends = rng.beta(T.Float, COUNT, 1e-5, 3e-5).numpy()
    assert ends.mean() == pytest.approx(0.25, abs=0.03)
    assert_array_equal(rng.gamma(T.Float, 4, T.Float(0, -1, nan, inf)).numpy(), [0, nan, nan, inf])
    with pytest.raises(ValueError, match="`a` must be 0 or more, not -1"):
        rng.gamma(T.Float, 4, -1)
    with pytest.raises(ValueError, match="`scale` must be 0 or more"):
        rng.exponential(T.Float, 4, nan)
    with pytest.raises(ValueError, match="Ask for a draw of each"):
        rng.beta(T.Float, 1, T.Float(1, 2), 1)
    with pytest.raises(RuntimeError, match="floating-point type"):
        rng.gamma(T.Int, 4, 1)


def test_parameters_broadcast_against_any_type(T):
    rng = tj.rng(3)
    draws = rng.gamma(T.TensorXf, (COUNT, 2), T.TensorXf([0.5, 8]))
    assert_follows(draws[:, 0], stats.gamma(0.5))
    assert_follows(draws[:, 1], stats.gamma(8))
    draws = rng.beta(T.Array2f, COUNT, T.Array2f(2, 5), 3)
    assert_follows(draws.y, stats.beta(5, 3))
    assert abs(np.corrcoef(draws.numpy())[0, 1]) < 0.06
    assert rng.gamma(T.Matrix2f16, 5, 2).numpy().min() > 0
    assert type(rng.gamma(scalar.Array3f, 3, 2)) is scalar.Array3f
    assert 0 < rng.beta(float, 1, 2, 2) < 1


def test_the_gamma_derivative_keeps_the_quantile_to_second_order(T):
    a = np.repeat([1, 1.3, 4, 50, 3000], 40)

    def draw(a):
        return tj.rng(4).gamma(type(a), len(a), a)

    def slope(a):
        return tj.vjp(draw, a)[1](1)[0]

    for dtype, tolerance in [(T.Float64, 1e-7), (T.Float, 1e-5)]:
        quantile, step = special.gammainc(a, draw(dtype(a)).numpy().astype(float)), 1e-4 * a
        below, at, above = (special.gammaincinv(a + h, quantile) for h in (-step, 0, step))
        assert_allclose(slope(dtype(a)).numpy(), (above - below) / (2 * step), rtol=tolerance)
        curvature = tj.jvp(slope, (dtype(a),), (1,))[1].numpy()
        assert_allclose(curvature * a, (above - 2 * at + below) / step**2 * a, atol=1e-4)


def test_derivatives_of_means_are_unbiased(T):
    def means(a, b):
        rng = tj.rng(5)
        gamma, beta = rng.gamma(T.Float, COUNT, a, b), rng.beta(T.Float, COUNT, a, b)
        return tj.mean(gamma), tj.mean(beta), tj.mean(rng.exponential(T.Float, COUNT, a))

    for a, b in [(0.3, 2), (3, 0.5)]:
        slopes = tj.jvp(means, (T.Float(a), T.Float(b)), (1, -1))[1]
        assert_allclose([x[0] for x in slopes], [b - a, 1 / (a + b), 1], rtol=0.08)


def test_draws_work_in_loops_and_frozen_functions(T):
    def body(i, total, rng):
        return i + 1, total + rng.gamma(T.Float, COUNT, 0.75), rng

    state = (tj.zeros(T.UInt32, COUNT), tj.zeros(T.Float, COUNT), tj.rng(T.UInt64(6)))
    assert_follows(tj.while_loop(state, lambda i, *_: i < 4, body)[1], stats.gamma(3))

    frozen, rng = tj.freeze(lambda rng, a: rng.beta(T.Float, COUNT, a, 2)), tj.rng(T.UInt64(7))
    for a in (1, 2, 3):
        assert_follows(frozen(rng, tj.opaque(T.Float, a)), stats.beta(a, 2))


@pytest.mark.parametrize("weights", [[1, 1], [0, 3, 1], [2, 0, 0, 1, 5, 1, 1, 1, 0]])
def test_categories_are_drawn_in_proportion_to_their_weights(T, weights):
    rng = tj.rng(8)
    for p in (
        weights,
        np.array(weights),
        T.Float(weights),
        T.TensorXi(weights),
        T.ArrayXf(weights),
    ):
        assert_frequencies(rng.categorical(T.UInt32, COUNT, p).numpy(), weights)
    logits = tj.log(T.Float(weights)) + 500
    assert_frequencies(rng.categorical(T.Int, COUNT, logits=logits).numpy(), weights)


def test_each_row_or_lane_may_have_its_own_categories(T):
    rng, rows = tj.rng(9), [[1, 0, 3], [2, 2, 0]]
    for given in ({"p": rows}, {"logits": tj.log(T.TensorXf(rows))}):
        draws = rng.categorical(T.TensorXu, (COUNT, 2), **given).numpy()
        assert_frequencies(draws[:, 0], rows[0])
        assert_frequencies(draws[:, 1], rows[1])
    assert list(rng.categorical(T.UInt32, 3, T.Array3f(np.eye(3)))) == [0, 1, 2]
    assert list(rng.categorical(T.UInt32, 2, [5])) == [0, 0]


def test_weights_that_are_no_distribution_give_no_index(T):
    rng = tj.rng(10)
    rows = T.TensorXf([[0, 0], [-1, 3], [nan, 1], [inf, 1]])
    assert list(rng.categorical(T.UInt32, 4, rows)) == [2] * 4
    assert list(rng.categorical(T.UInt32, 4, T.Array2f(rows.T))) == [2] * 4
    for weights in ([0, 0], [-1, 3], [nan, 1], [], [[1, 1], [0, 0]]):
        with pytest.raises(ValueError, match="probabilities must be"):
            rng.categorical(T.UInt32, 2, weights)
    with pytest.raises(ValueError, match="Ask for a draw of each"):
        rng.categorical(T.UInt32, 1, rows)
    with pytest.raises(TypeError, match="either `p` or `logits`"):
        rng.categorical(T.UInt32, 1)
    with pytest.raises(TypeError, match="of integers"):
        rng.categorical(T.Float, 1, [1])
