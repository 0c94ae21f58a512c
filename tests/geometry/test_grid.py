"""A grid's neighbours against testing every pair."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tracejit as tj
from tracejit.geometry import Grid

INF = np.inf


def cloud(count, size, seed=0):
    size = np.asarray(size, float)
    return np.random.default_rng(seed).uniform(-size / 2, size / 2, (count, len(size)))


def vector(T, rows):
    return getattr(T, f"Array{rows.shape[1]}f64")(rows.T)


def pairs(points, p, radius, period=None):
    """Returns the offset from each place to each point, and whether it is near."""
    offset = points - p[:, None]
    if period is not None:
        period = np.where(np.isfinite(period), period, 1e300)
        offset -= period * np.round(offset / period)
    return offset, np.linalg.norm(offset, axis=-1) <= radius


CASES = {
    "cube": (cloud(200, [1, 1, 1]), 0.2, None),
    "one cell": (cloud(20, [1, 1, 1]), 3, None),
    "two cells": (cloud(40, [1, 1, 1]), 0.6, None),
    "sheet": (cloud(200, [3, 0, 3]), 0.2, None),
    "sparse": (np.repeat(cloud(50, [1e4] * 3), 3, 0) + cloud(150, [0.2] * 3), 0.15, None),
    "outliers": (
        np.r_[cloud(100, [1, 1, 1]), [[1e30, 0, 0], [np.nan, 0, 0], [0, -INF, 0]]],
        0.3,
        None,
    ),
    "plane": (cloud(200, [2, 1]), 0.15, None),
    "line": (cloud(100, [5]), 0.1, None),
    "one point": (np.zeros((1, 3)), 0.5, None),
    "periodic": (cloud(200, [3, 3, 3]), 0.21, 1),
    "small box": (cloud(40, [1, 1, 1]), 0.5, [1, 1.2, 1.6]),
    "large box": (np.repeat(cloud(10, [99] * 3), 5, 0) + cloud(50, [0.2] * 3), 0.15, 100),
    "channel": (cloud(200, [4, 1]), 0.2, [1.5, INF]),
}


@pytest.mark.parametrize("points, radius, period", CASES.values(), ids=CASES)
@pytest.mark.filterwarnings("ignore:invalid value")
def test_each_neighbour_is_visited_once(T, points, radius, period):
    p = np.r_[points[:60], points[:30] + cloud(len(points[:30]), [3 * radius] * points.shape[1], 1)]
    offset, near = pairs(points, p, radius, period)
    grid = Grid(vector(T, points), radius, period)

    def body(state, index, offset):
        return state[0] + 1, state[1] + (index + 1) ** 2, state[2] + offset

    start = T.UInt32(0), T.UInt32(0), type(vector(T, p))(0)
    count, indices, offsets = grid.fold(body, start, vector(T, p))
    assert_array_equal(count, near.sum(1))
    assert_array_equal(indices, near @ np.arange(1, len(points) + 1) ** 2)
    assert_allclose(offsets.numpy().T, np.where(near[..., None], offset, 0).sum(1), atol=1e-9)
    assert sorted(grid.order) == list(range(len(points)))


def test_a_lattice_has_its_neighbours_at_exactly_the_radius(T):
    points = np.mgrid[:6, :6, :6].reshape(3, -1) * 0.25 + 1000
    grid = Grid(T.TensorXf(points.T), 0.25, period=1.5)
    for p in (T.Array3f(points), T.TensorXf(points.T), points.T):
        assert_array_equal(grid.sum(T.UInt32, lambda j, offset: 1, p), [7] * 216)


def test_lanes_may_skip_a_point_or_be_inactive_and_effects_follow(T):
    points = cloud(50, [1, 1, 1])
    lane, seen = tj.arange(T.UInt32, 50), tj.zeros(T.UInt32, 50)
    near = pairs(points, points, 0.3)[1] & ~np.eye(50, dtype=bool) & (np.arange(50)[:, None] < 30)
    largest = T.UInt32(0)

    def body(state, index, offset):
        nonlocal largest
        largest = tj.maximum(largest, index)
        tj.scatter_add(seen, 1, index)

    grid = pickle.loads(pickle.dumps(Grid(vector(T, points), 0.3)))
    grid.fold(body, None, vector(T, points), skip=lane, active=lane < 30)
    assert_array_equal(seen, near.sum(0))
    assert_array_equal(largest, (near * np.arange(50)).max(1))


def test_no_points_are_no_neighbours(T):
    grid = Grid(T.Array3f(), 1)
    assert_array_equal(grid.sum(T.Float, lambda j, offset: 1, T.Array3f([0, 1], 0, 0)), [0, 0])
    assert len(grid.order) == 0


def test_no_places_give_empty_results(T):
    grid = Grid(T.Array3f([0, 1], 0, 0), 1)
    assert grid.sum(T.Array2f, lambda j, offset: 1, T.Array3f()).shape == (2, 0)
    state = grid.fold(lambda state, j, offset: state, {"n": T.UInt32(0)}, np.zeros((0, 3)))
    assert len(state["n"]) == 0
    assert grid.fold(lambda state, j, offset: None, None, T.Array3f()) is None


def test_coordinates_in_a_tuple_keep_their_order_and_their_derivatives(T):
    z = T.Float(0.1)
    tj.enable_grad(z)
    tracked = Grid((T.Float(0, 0.1, 5), 0.0, z), 0.5)
    plain = Grid(tj.detach(T.Array3f([0, 0.1, 5], 0, 0), preserve_type=False), 0.5)
    above = tracked.sum(T.Float, lambda j, offset: offset.z, (0, 0, 0))
    tj.backward(above + 10 * plain.sum(T.Float, lambda j, offset: offset.z, (0, 0, z)))
    assert z.grad[0] == 2 - 20


def test_places_from_numpy_have_the_precision_of_the_points(T):
    points = cloud(30, [1, 1, 1]) + 1e7
    counts = Grid(vector(T, points), 0.3).sum(T.UInt32, lambda j, offset: 1, points)
    assert_array_equal(counts, pairs(points, points, 0.3)[1].sum(1))


def test_a_symbolic_loop_cannot_build_a_grid_of_its_state(T):
    def step(i, points):
        return i + 1, points + Grid(points, 1).sum(T.Array2f, lambda j, offset: offset, points)

    with pytest.raises(RuntimeError, match=r"Grid\(\): it needs all the points"):
        tj.while_loop((T.UInt32(0), T.Array2f([0, 1], 0)), lambda i, _: i < 2, step)


@pytest.mark.parametrize("period", [None, 1])
@pytest.mark.parametrize("method", ["sum", "fold"])
def test_two_orders_of_derivatives_match_finite_differences(T, period, method):
    inputs = cloud(30, [1, 1, 1]), np.linspace(1, 2, 30)
    steps = cloud(30, [1, 1, 1], 1), np.cos(np.arange(30))

    def expected(points, mass):
        offset, near = pairs(points, points, 0.4, period)
        terms = (
            mass * (0.4 - np.linalg.norm(offset, axis=-1)) ** 3 * (near & ~np.eye(30, dtype=bool))
        )
        return np.sum((terms.sum(1) if method == "sum" else (1 + terms).prod(1)) ** 2)

    def energy(xs):
        points, mass = xs
        grid, own = Grid(points, 0.4, period), tj.arange(T.UInt32, 30)

        def term(j, offset):
            return tj.gather(T.Float64, mass, j) * (0.4 - tj.norm(offset)) ** 3

        if method == "sum":
            return tj.sum(grid.sum(T.Float64, term, points, own) ** 2)
        return tj.sum(grid.fold(lambda x, *at: x * (1 + term(*at)), T.Float64(1), points, own) ** 2)

    def arrays(points, mass):
        return [vector(T, points), T.Float64(mass)]

    def along(gradients):
        return (gradients[0].numpy().T * steps[0]).sum() + gradients[1].numpy() @ steps[1]

    h = 1e-4
    before, now, after = (
        expected(inputs[0] + k * h * steps[0], inputs[1] + k * h * steps[1]) for k in (-1, 0, 1)
    )
    slope, curvature = (after - before) / (2 * h), (after - 2 * now + before) / h**2
    at = (arrays(*inputs),), (arrays(*steps),)
    assert [x[0] for x in tj.jvp(energy, *at)] == pytest.approx([now, slope], rel=1e-5)
    first, second = tj.jvp(lambda xs: tj.vjp(energy, xs)[1](T.Float64(1))[0], *at)
    assert (along(first), along(second)) == pytest.approx((slope, curvature), rel=1e-4)


@pytest.mark.filterwarnings("error")
def test_a_frozen_step_builds_its_own_grid(T):
    @tj.freeze
    def crowding(points):
        return Grid(points, 0.3).sum(T.UInt32, lambda j, offset: 1, points)

    for size in ([1, 1, 1], [9, 0.1, 0.1], [0.1, 2, 2]):
        points = cloud(60, size)
        assert_array_equal(crowding(vector(T, points)), pairs(points, points, 0.3)[1].sum(1))
    assert crowding.n_recordings == 1


def test_each_step_of_a_scan_builds_its_own_grid(T):
    start, direction = cloud(30, [1, 1]), cloud(30, [1, 1], 1)

    def expected(points):
        for _ in range(5):
            offset, near = pairs(points, points, 0.3, 1)
            push = offset * (near * (0.09 - (offset**2).sum(-1)) ** 2)[..., None]
            points = points - 20 * push.sum(1)
        return np.sum(points**3)

    def step(points, _):
        def push(j, offset):
            return offset * (0.09 - tj.squared_norm(offset)) ** 2

        return points - 20 * Grid(points, 0.3, 1).sum(T.Array2f64, push, points), None

    points = vector(T, start)
    tj.enable_grad(points)
    loss = tj.sum(tj.scan(step, points, length=5)[0] ** 3, axis=None)
    tj.backward(loss)
    slope = (expected(start + 1e-6 * direction) - expected(start - 1e-6 * direction)) / 2e-6
    assert loss[0] == pytest.approx(expected(start))
    assert (points.grad.numpy().T * direction).sum() == pytest.approx(slope, rel=1e-5)


def test_a_period_with_a_derivative_is_refused(T):
    period = T.Float(3)
    tj.enable_grad(period)
    with pytest.raises(ValueError, match="period can have no derivative"):
        Grid(T.Array3f(0), 1, period)


@pytest.mark.parametrize(
    "shape, radius, period, message",
    [
        ((5, 3), 0, None, "radius must be positive"),
        ((5, 3), np.nan, None, "radius must be positive"),
        ((5, 3), INF, None, "radius must be positive and finite"),
        ((5, 3), 1e20, None, "square of the radius 1e\\+20 is out of the range"),
        ((5, 3), 1e-30, None, "square of the radius 1e-30 is out of the range"),
        ((5, 3), [1, 2], None, "radius must be one number"),
        ((5, 3), 1, 1.9, "less than twice the radius"),
        ((5, 3), 1, np.nan, "less than twice the radius"),
        ((5, 3), 1, [4, 4], "3 coordinates, and the period 2"),
        ((5, 4), 1, None, r"shape \(5, 4\)"),
    ],
)
def test_a_bad_grid_is_refused(T, shape, radius, period, message):
    with pytest.raises(ValueError, match=message):
        Grid(tj.zeros(T.TensorXf, shape), radius, period)
