"""Walks through grids, against chords, quadrature and finite differences."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tracejit as tj
from tracejit import scalar
from tracejit.dda import dda, integrate

NOISE = np.random.default_rng(0)
ORIGINS, AIMS = NOISE.uniform(-0.5, 1.5, (3, 20)), NOISE.uniform(0, 1, (3, 20))
VOLUME = NOISE.uniform(0, 1, (3, 4, 5))


def cells(origin, direction, length=math.inf, limit=math.inf):
    def visit(found, index, entry, exit, active):
        return [*found, tuple(index)] if active else found, len(found) + 1 < limit

    vector = scalar.Array2f
    ray = vector(origin), vector(direction), length
    return dda(*ray, scalar.Array2u(2, 4), vector(0), vector(4, 2), visit, [], True)


def test_the_cells_of_a_ray_come_in_order_as_y_and_x():
    assert cells((-1, 0.2), (1, 0.3)) == [(0, 0), (0, 1), (1, 1), (1, 2), (1, 3)]
    assert cells((-1, 0.2), (1, 0.3), limit=2) == [(0, 0), (0, 1)]
    assert cells((3.5, 1.5), (-2, 0), length=1) == [(1, 3), (1, 2), (1, 1)]
    assert cells((0, 0), (1, 1)) == [(0, 0), (1, 1)]
    assert cells((0.5, 1), (0, -1)) == [(0, 0)]
    assert cells((3, 2), (1, 0)) == [(1, 3)]


@pytest.mark.parametrize(
    "ray",
    [
        ((5, 1), (1, 0)),
        ((1, 3), (1, 0)),
        ((1, 1), (0, 0)),
        ((1, 1), (1, 0), 0),
        ((1, math.nan), (1, 1)),
    ],
)
def test_a_ray_that_misses_visits_nothing(ray):
    assert cells(*ray) == []


def quadrature(origin, direction, length, samples=10_000):
    t = (np.arange(samples) + 0.5) / samples * length
    points = origin[:, None] + direction[:, None] * t
    z, y, x = (
        np.maximum(1 - abs(p * (size - 1) - np.arange(size)[:, None]), 0) * (abs(p - 0.5) <= 0.5)
        for p, size in zip(points[::-1], VOLUME.shape, strict=True)
    )
    return (
        np.einsum("kji,ks,js,is->", VOLUME, z, y, x) * length / samples * np.linalg.norm(direction)
    )


@pytest.mark.parametrize("mode", ["symbolic", "evaluated"])
def test_an_integral_is_that_of_the_interpolant(T, mode):
    directions = AIMS - ORIGINS
    directions[0, :3] = 0
    active = np.arange(20) != 7
    ray = T.Array3f(ORIGINS), T.Array3f(directions), T.Float(1.3)
    result = integrate(*ray, T.Array3f(0), T.Array3f(1), T.TensorXf(VOLUME), T.Bool(active), mode)
    expected = [quadrature(o, d, 1.3) for o, d in zip(ORIGINS.T, directions.T, strict=True)]
    assert_allclose(result.numpy(), expected * active, atol=2e-4)


def test_an_integral_on_scalar_types():
    vector = scalar.Array2f
    ramp = scalar.TensorXf([[0, 1, 2], [0, 1, 2]])
    total = integrate(vector(-1, 0.3), vector(2, 0), math.inf, vector(0), vector(4, 1), ramp)
    assert total == pytest.approx(4)


def test_an_integral_has_two_orders_of_derivatives_by_everything(T):
    vector = T.Array3f64
    ray = vector(ORIGINS[:, :4]), vector((AIMS - ORIGINS)[:, :4]), T.Float64(1.1)
    tj.check_grads(integrate, [*ray, vector(0), vector(1), T.TensorXf64(VOLUME)], order=2)


def test_a_ray_through_vertices_has_the_derivative_of_its_chord(T):
    origin = T.Array2f(0.25, 0.25)
    tj.enable_grad(origin)
    ones = tj.ones(T.TensorXf, (5, 5))
    tj.backward(integrate(origin, T.Array2f(1, 1), math.inf, T.Array2f(0), T.Array2f(1), ones))
    assert_allclose(tj.grad(origin).numpy().sum(), -math.sqrt(2), rtol=1e-6)


def test_a_volume_that_does_not_suit_the_ray_is_refused(T):
    ray = T.Array2f(0), T.Array2f(1), 1, T.Array2f(0), T.Array2f(1)
    with pytest.raises(RuntimeError, match="`ray_o` has 2 axes, but `vol` has 3"):
        integrate(*ray, T.TensorXf(VOLUME))
    with pytest.raises(RuntimeError, match="at least 2 values"):
        integrate(*ray, T.TensorXf([[1, 2]]))


def test_an_origin_without_derivatives_does_not_drop_those_of_the_volume(T):
    for vector in (tj.detached_t(T.Array2f), scalar.Array2f):
        volume = tj.ones(T.TensorXf, (2, 2))
        tj.enable_grad(volume)
        tj.backward(integrate(vector(-1, 0.5), vector(1, 0), tj.inf, vector(0), vector(1), volume))
        assert_allclose(tj.grad(volume).numpy(), 0.25, rtol=1e-5)
