"""Reductions, scans, sorting and order statistics, against NumPy."""

import itertools

import numpy as np
import pytest
from linear_maps import assert_linear_map, assert_matches, host, launches, sample

import tracejit as dr
from tracejit import scalar

AXES = [None, (), 0, 1, -1, (0, 1), (0, 3), (3, 1, 0)]
NAMES = ["sum", "prod", "min", "max", "mean", "var", "std"]


@pytest.mark.parametrize("axis", AXES, ids=str)
@pytest.mark.parametrize("keepdims", [False, True])
def test_tensor_reductions_follow_numpy(T, axis, keepdims):
    data = sample(2, 3, 1, 5)
    t, options = T.TensorXf(data), {"axis": axis, "keepdims": keepdims}
    for name in NAMES:
        assert_matches(getattr(dr, name)(t, **options), getattr(np, name)(data, **options))
    assert_matches(dr.norm(t, **options), np.sqrt(np.sum(data**2, **options)))
    assert_matches(dr.all(t > -0.5, **options), np.all(data > -0.5, **options))
    assert_matches(dr.any(t > 0.5, **options), np.any(data > 0.5, **options))
    assert_matches(dr.none(t > 0.5, **options), ~np.any(data > 0.5, **options))
    assert_matches(dr.count(t > 0, **options), np.sum(data > 0, **options))


@pytest.mark.parametrize("axis", AXES, ids=str)
def test_means_have_derivatives(T, axis):
    assert_linear_map(
        T.TensorXf, sample(2, 3, 2, 2), lambda t: dr.mean(t, axis), lambda t: t.mean(axis)
    )


def test_products_along_an_axis_have_gradients_at_zeros(T):
    t = T.TensorXf([[2, 0, 3], [0, 0, 5], [1, 2, 4]])
    dr.enable_grad(t)
    dr.backward(dr.prod(t, axis=1))
    assert_matches(t.grad, [[0, 6, 0], [0, 0, 0], [8, 4, 2]])


@pytest.mark.parametrize("axis", [0, 1, 2, (0, 1), (0, 2), (1, 2), None], ids=str)
def test_nested_arrays_lose_reduced_levels_and_keep_lanes(T, axis):
    data = sample(3, 3, 4)
    reduced = range(3) if axis is None else np.atleast_1d(axis)
    for name in NAMES:
        expected = getattr(np, name)(data, axis)
        expected = expected[..., None] if 2 in reduced else expected
        assert_matches(getattr(dr, name)(T.Matrix3f(data), axis), expected)


def test_a_component_of_width_one_counts_in_each_lane(T):
    v = T.Array2f([1, 2, 6], 5)
    assert_matches(dr.sum(v, axis=1), [[9], [15]])
    assert_matches(dr.mean(v, axis=1), [[3], [5]])
    assert_matches(dr.cumsum(v, axis=1), [[1, 3, 9], [5, 10, 15]])


def test_reductions_of_nothing_give_identities(T):
    assert_matches(dr.sum(T.Float()), [0])
    assert_matches(dr.min(T.Float()), [np.inf])
    assert_matches(dr.all(T.Bool()), [True])
    assert_matches(dr.prod(dr.zeros(T.TensorXf, (2, 0)), axis=1), [1, 1])
    assert dr.sum(dr.zeros(T.TensorXf, (2, 0)), axis=0).shape == (0,)
    assert dr.max([]) == -np.inf


def test_half_precision_statistics_do_not_overflow(T):
    x = T.Float16(np.tile(np.float16([90, 110]), 50_000))
    assert_matches(dr.mean(x), [100])
    assert_matches(dr.var(x), [100])


def test_scalar_arrays_and_iterables_reduce_to_numbers():
    for values in ([1, 2, 6], scalar.Array3f(1, 2, 6), scalar.ArrayXf(1, 2, 6)):
        assert [f(values) for f in (dr.sum, dr.prod, dr.min, dr.mean)] == [9, 12, 1, 3]
        assert dr.dot(values, values) == dr.squared_norm(values) == 41
        assert dr.var(values, ddof=1) == 7
        assert list(dr.prefix_sum(values, reverse=True)) == [8, 6, 0]
    assert dr.sum(k for k in range(4)) == 6
    assert dr.sum([[1, 2], [3, [4]]], axis=None) == 10
    assert (dr.count([True, False, True]), dr.none([False]), dr.all(True)) == (2, True, True)


def test_lists_of_arrays_reduce_item_by_item(T):
    items = [T.Float(1, 5), T.Float(3, 2)]
    assert_matches(dr.max(items), [3, 5])
    assert_matches(dr.mean(items, axis=None), [2.75])
    assert_matches(dr.prefix_reduce(dr.ReduceOp.Min, items)[0], [np.inf])


def test_dot_pairs_up_the_first_axes(T):
    v = T.Array3f([1, 2], [3, 4], [5, 6])
    for other in ([1, 0, -2], scalar.Array3i(1, 0, -2), T.Float(1, 0, -2)):
        assert_matches(dr.dot(v, other), [-9, -10])
        assert_matches(dr.abs_dot(other, v), [9, 10])
    assert_matches(dr.dot(T.Int32(1, 2), T.Float(0.5, 2)), [4.5])
    assert_matches(dr.dot(scalar.ArrayXf(1, 2), T.Float(3, 4)), [11])
    assert_matches(dr.dot(T.Matrix2f(1, 2, 3, 4), T.Array2f(1, 10)), [[31], [42]])
    with pytest.raises(RuntimeError, match="3 and 2"):
        dr.dot(v, T.Array2f(1, 2))


def test_a_sum_fuses_with_its_input(T):
    x = T.Float(sample(1000))
    assert launches(lambda: dr.sum(x * x + 1)) == 1


def test_unsuitable_arguments_are_named(T):
    x = T.Float(1, 2)
    for call, cause in [
        (lambda: dr.sum(x, axis=1), "no axis 1"),
        (lambda: dr.sum(x > 0), "numbers"),
        (lambda: dr.all(x), "mask"),
        (lambda: dr.sum(x, mode="fast"), "fast"),
        (lambda: dr.sum(T.Array2f(x, x), keepdims=True), "keepdims"),
        (lambda: dr.reduce(dr.ReduceOp.Identity, x), "Identity"),
        (lambda: dr.block_sum(x, 0), "block_size"),
        (lambda: dr.argmin(T.Float()), "empty"),
    ]:
        with pytest.raises(RuntimeError, match=cause):
            call()


def numpy_scan(ufunc, identity, data, axis, exclusive, reverse):
    lines = np.moveaxis(data, axis, 0)[:: -1 if reverse else 1]
    totals = ufunc.accumulate(lines)
    if exclusive:
        totals = np.concatenate([np.full_like(totals[:1], identity), totals[:-1]])
    return np.moveaxis(totals[:: -1 if reverse else 1], 0, axis)


@pytest.mark.parametrize(
    ("op", "ufunc", "identity"),
    [("Add", np.add, 0), ("Mul", np.multiply, 1), ("Max", np.maximum, -np.inf)],
)
def test_scans_follow_numpy(T, op, ufunc, identity):
    data = sample(3, 3, 4)
    for dtype, *options in itertools.product(
        [T.TensorXf, T.Array33f], range(3), [False, True], [False, True]
    ):
        assert_matches(
            dr.prefix_reduce(getattr(dr.ReduceOp, op), dtype(data), *options),
            numpy_scan(ufunc, identity, data, *options),
        )


def test_scans_have_derivatives(T):
    assert_linear_map(
        T.TensorXf, sample(3, 4), lambda t: dr.cumsum(t, (0, 1)), lambda t: t.cumsum(0).cumsum(1)
    )


@pytest.mark.parametrize("size", [1, 2, 4, 6, 100])
def test_the_last_block_may_be_short(T, size):
    def blocks(x):
        return np.split(x, range(size, 6, size))

    assert_linear_map(
        T.Float, sample(6), lambda x: dr.block_sum(x, size), lambda x: [b.sum() for b in blocks(x)]
    )
    assert_linear_map(
        T.Float,
        sample(6),
        lambda x: dr.block_prefix_sum(x, size, reverse=True),
        lambda x: np.concatenate([numpy_scan(np.add, 0, b, 0, True, True) for b in blocks(x)]),
    )
    tree = dr.block_reduce(dr.ReduceOp.Max, {"x": T.Float(sample(6) - 2), "n": 3}, size)
    assert_matches(tree["x"], [b.max() for b in blocks(sample(6) - 2)])
    assert tree["n"] == 3


@pytest.mark.parametrize("size", [0, 1, 1000])
@pytest.mark.parametrize("threshold", [-2, 0, 2])
def test_compress_lists_the_true_lanes(T, size, threshold):
    mask = sample(size) > threshold
    assert_matches(dr.compress(T.Bool(mask)), np.flatnonzero(mask))


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_sorting_is_stable_in_both_directions(T, axis):
    data = np.round(sample(4, 5, 6) * 2) + 3
    t = T.TensorXf(data)
    assert_matches(dr.sort(t, axis), np.sort(data, axis))
    assert_matches(dr.argsort(t, axis), np.argsort(data, axis, kind="stable"))
    assert_matches(dr.argsort(t, axis, descending=True), np.argsort(-data, axis, kind="stable"))


def test_gradients_follow_sorted_elements_back(T):
    x = T.Float(3, 1, 4, 2)
    dr.enable_grad(x)
    dr.backward(dr.dot(dr.sort(x), T.Float(1, 2, 3, 4)) + 10 * dr.median(x))
    assert_matches(x.grad, [3, 1, 4, 12])


@pytest.mark.parametrize("name", ["argmin", "argmax"])
def test_the_first_extreme_or_nan_is_found(T, name):
    data = np.round(sample(4, 5, 3) * 2)
    data[1, 2, 1] = np.nan
    ours, numpys = getattr(dr, name), getattr(np, name)
    for axis, keepdims in itertools.product(range(3), [False, True]):
        assert_matches(
            ours(T.TensorXf(data), axis, keepdims), numpys(data, axis, keepdims=keepdims)
        )
    assert_matches(ours(T.TensorXf(data)), [numpys(data)])
    assert_matches(ours(T.Int32(4, -7, 9, -7, 9)), [numpys([4, -7, 9])])


@pytest.mark.parametrize("axis", [-1, 0, (2, 0), None], ids=str)
def test_the_median_is_the_lower_middle_element(T, axis):
    data = sample(4, 3, 2)
    for keepdims in (False, True):
        expected = np.quantile(data, 0.5, axis, method="lower", keepdims=keepdims)
        assert_matches(dr.median(T.TensorXf(data), axis, keepdims), expected)
    value, index = dr.median(T.Float(data.ravel()), return_index=True)
    assert data.ravel()[host(index)] == host(value)
