"""Tensor indexing and broadcasting, against NumPy."""

import random

import numpy as np
import pytest
from linear_maps import assert_linear_map, assert_matches, host, launches, sample
from numpy import s_

import tracejit as dr

KEYS = [
    s_[1],
    s_[-1, 2, 0],
    s_[()],
    s_[...],
    s_[:, 1:],
    s_[::-1, ::2, 3:0:-2],
    s_[..., None, -2],
    s_[None, 1, ..., None],
    s_[5:, :],
    s_[-100:100, :: 10**30],
    s_[np.int64(1), np.uint8(2) :],
    s_[[1, 0, -1]],
    s_[:, [2, 0], [1, -1]],
    s_[[1, 0], :, [3, 2]],
    s_[0, :, [3, 2]],
    s_[:, [0], None, [3, 2]],
    s_[:, [0, 1], ..., [3, 2]],
    s_[:, np.array([[0], [2]]), np.array([1, 3, 0])],
    s_[[]],
    s_[:, [True, 2]],
    s_[:, [True, False, True]],
    s_[:, np.arange(12).reshape(3, 4) % 5 == 0],
    s_[np.array(1)],
]


@pytest.mark.parametrize("key", KEYS, ids=str)
def test_reading_follows_numpy(T, key):
    assert_linear_map(T.TensorXf, sample(2, 3, 4), lambda t: t[key])


@pytest.mark.parametrize("key", [key for key in KEYS if str(key) != "[1, 0, -1]"], ids=str)
def test_assignment_follows_numpy(T, key):
    def assign(both):
        target, source = both[0] * 1, both[1] * 2
        target[key] = source[key]
        return target

    assert_linear_map(T.TensorXf, sample(2, 2, 3, 4), assign)


def test_random_slices_of_slices_follow_numpy(T):
    rng = random.Random(0)

    def subscript(size):
        ends = [None, *range(-size - 1, size + 2)]
        return slice(rng.choice(ends), rng.choice(ends), rng.choice([None, 1, 2, 3, -1, -2]))

    data = sample(4, 1, 5, 6)
    for _ in range(100):
        ours, expected = T.TensorXf(data), data
        for _ in range(2):
            key = tuple(subscript(n) if rng.random() < 0.4 else s_[:] for n in expected.shape)
            order = rng.sample(range(4), 4)
            ours, expected = dr.transpose(ours[key], order), expected[key].transpose(order)
        assert_matches(ours, expected)


def test_arrays_of_any_integer_type_index(T):
    data = sample(3, 200)
    t = T.TensorXf(data)
    assert_matches(t[T.UInt32(2, 0)], data[[2, 0]])
    assert_matches(t[T.Int64(-1), T.Int8(-1, 5)], data[[-1], [-1, 5]])
    assert_matches(t[T.TensorXi([[0], [-2]]), :2], data[[[0], [-2]], :2])


def test_assigned_values_broadcast_or_list_the_selection(T):
    t = dr.zeros(T.TensorXf, (3, 3))
    storage = t.array
    t[:, :2] = T.Float(1, 2, 3, 4, 5, 6)
    t[1:, 1:] = T.TensorXi([[7], [8]])
    t[0, -1] = 9
    assert_matches(t, [[1, 2, 9], [3, 7, 7], [5, 8, 8]])
    assert_matches(storage, host(t).ravel())


def test_overlapping_assignment_reads_the_old_elements(T):
    t = dr.arange(T.TensorXf, 5000)
    dr.eval(t)
    copy = T.TensorXf(t)
    t[1:] = t[:-1]
    assert_matches(t, [0, *range(4999)])
    assert_matches(copy, range(5000))


def test_flat_arrays_take_slices_and_index_arrays(T):
    x = T.Float(1, 2, 3, 4)
    assert type(x[::-2]) is T.Float
    assert_matches(x[::-2], [4, 2])
    x[T.UInt32(3, 0)] = x[1:3]
    assert_matches(x, [3, 2, 3, 2])


@pytest.mark.parametrize("key", [2, -3, (0, 0, 0), (..., ...), 10**30, [True], [0, 0.5]], ids=str)
def test_a_bad_index_is_refused(T, key):
    with pytest.raises(IndexError):
        dr.zeros(T.TensorXf, (2, 3))[key]


@pytest.mark.parametrize("column", [3, -4, 2**32, 2**32 + 1])
def test_an_index_array_cannot_reach_into_the_next_row(T, column):
    t = T.TensorXf(sample(2, 3))
    with pytest.raises(IndexError):
        host(t[0, T.Int64(0, column)])


def test_a_failed_assignment_changes_nothing(T):
    t = dr.ones(T.TensorXf, (2, 3))
    with pytest.raises(RuntimeError, match=r"\(2,\).*\(2, 3\)"):
        t[:] = T.TensorXf([1, 2])
    assert_matches(t, np.ones((2, 3)))


def test_slice_index_gives_positions_in_the_storage(T):
    shape, positions = dr.slice_index(T.UInt32, (3, 4), (T.Int32(-1, 0), s_[1::2]))
    assert shape == (2, 2)
    assert_matches(positions, [9, 11, 1, 3])


@pytest.mark.parametrize(
    "shape", [(), (4,), (3, 1), (2, 1, 4), (5, 1, 1, 1), (0, 1, 1, 1)], ids=str
)
def test_operands_broadcast_as_in_numpy(T, shape):
    other = sample(2, 3, 4, seed=3)
    assert_linear_map(
        T.TensorXf, sample(*shape), lambda t: t * T.TensorXf(other), lambda t: t * other
    )


def test_shapes_that_do_not_broadcast_are_named(T):
    with pytest.raises(RuntimeError, match=r"\(2, 3\).*\(2,\)"):
        dr.zeros(T.TensorXf, (2, 3)) + dr.zeros(T.TensorXf, (2,))


def test_views_fuse_into_one_launch(T):
    t = T.TensorXf(sample(6, 8))
    assert launches(lambda: t.T[1:, ::-1][:3] * t[0, :6] + t[:3, None, 2]) == 1


def test_oversized_results_are_refused(T):
    column = dr.zeros(T.TensorXf, (1 << 20, 1))
    with pytest.raises((RuntimeError, ValueError), match="1048576"):
        column + column.T
    with pytest.raises((RuntimeError, ValueError), match="32"):
        column[(None,) * 31]


def test_a_tensor_whose_storage_was_resized_is_refused(T):
    t = dr.zeros(T.TensorXf, (1, 1))
    storage = t.array
    storage += T.Float(1, 2)
    for call in (lambda: t[0], lambda: t.T, lambda: dr.sum(t), lambda: dr.sort(t)):
        with pytest.raises(RuntimeError, match="resized"):
            call()


def test_a_loop_reads_a_tensor_with_its_running_lanes(T):
    table = T.TensorXf([1, 10, 100])
    _, total = dr.while_loop(
        (T.UInt32(0, 2, 3), dr.zeros(T.Float, 3)),
        lambda i, total: i < 3,
        lambda i, total: (i + 1, total + table[i].array),
    )
    assert_matches(total, [111, 100, 0])
