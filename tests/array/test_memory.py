"""Gathers, scatters and atomics of flat arrays, nested arrays and PyTrees."""

import dataclasses
from typing import Any

import numpy as np
import pytest
from linear_maps import assert_linear_map, assert_matches, host, launches, sample

import tracejit as dr


@dataclasses.dataclass
class Particle:
    position: Any
    tag: Any


def test_an_index_may_be_anything_that_holds_integers(T):
    x = T.Float(10, 11, 12)
    for index in (T.UInt32(2, 0), T.Int64(2, 0), T.UInt8(2, 0), [2, 0], np.array([2, 0])):
        assert_matches(dr.gather(T.Float, x, index), [12, 10])
    assert_matches(dr.gather(T.Float, x, 1), [11])
    assert_matches(dr.gather(T.Float, x, [1, 99], active=[True, False]), [11, 0])


def test_nested_arrays_are_gathered_by_component_or_from_packed_storage(T):
    index = [2, 0, 2]
    assert_linear_map(
        T.Array3f, sample(3, 4), lambda v: dr.gather(T.Array3f, v, index), lambda v: v[:, index]
    )
    assert_linear_map(
        T.Float,
        sample(12),
        lambda x: dr.gather(T.Matrix2f, x, index),
        lambda x: x.reshape(3, 2, 2)[index].transpose(1, 2, 0),
    )
    packed = dr.gather(T.ArrayXf, dr.arange(T.Float, 10), T.UInt32(1), shape=(5, 1))
    assert_matches(packed, [[5], [6], [7], [8], [9]])


def test_trees_are_gathered_and_scattered(T):
    particles = Particle(T.Array2f([1, 2, 3], [4, 5, 6]), T.Int32(7, 8, 9))
    picked = dr.gather(Particle, particles, T.UInt32(2))
    dr.scatter(particles, picked, T.UInt32(0))
    assert_matches(particles.position, [[3, 2, 3], [6, 5, 6]])
    assert_matches(particles.tag, [9, 8, 9])


def test_packed_scatters_have_derivatives_and_share_a_launch(T):
    def scatter(v):
        target = dr.zeros(T.Float, 9)
        dr.scatter(target, v, T.UInt32(2, 0))
        return target

    assert_linear_map(
        T.Array3f, sample(3, 2), scatter, lambda v: np.concatenate([v[:, 1], [0, 0, 0], v[:, 0]])
    )
    v = T.Array3f(sample(3, 2))
    dr.eval(v)
    assert launches(lambda: scatter(v)) == 1


def test_a_scatter_reads_its_values_before_it_writes(T):
    a, b = T.Float(1, 2), T.Float(3, 4)
    dr.scatter([a, b], [b, a], T.UInt32(1, 0))
    assert_matches(a, [4, 3])
    assert_matches(b, [2, 1])


@pytest.mark.parametrize(
    ("op", "ufunc"),
    [
        ("Add", np.add),
        ("Min", np.minimum),
        ("Max", np.maximum),
        ("And", np.bitwise_and),
        ("Or", np.bitwise_or),
    ],
)
def test_scatter_reduce_follows_numpy(T, op, ufunc):
    rng = np.random.default_rng(0)
    expected, values = (rng.integers(-999, 999, n, np.int32) for n in (40, 100))
    index, active = rng.integers(0, 40, 100), rng.random(100) < 0.7
    target = T.Int32(expected)
    dr.scatter_reduce(getattr(dr.ReduceOp, op), target, T.Int32(values), index, T.Bool(active))
    ufunc.at(expected, index[active], values[active])
    assert_matches(target, expected)


def test_scatter_inc_hands_out_distinct_numbers(T):
    counter = T.UInt32(5)
    active = dr.arange(T.UInt32, 1000) % 2 == 0
    slots = dr.scatter_inc(counter, 0, active)
    assert sorted(host(slots)[::2]) == list(range(5, 505))
    assert_matches(counter, [505])


def test_exchanges_return_the_old_elements(T):
    x = T.Int32(1, 2, 3)
    assert_matches(dr.scatter_exch(x, T.Int32(8, 9), T.UInt32(2, 0)), [3, 1])
    old, swapped = dr.scatter_cas(x, 2, -1, T.UInt32(0, 1))
    assert_matches(old, [9, 2])
    assert_matches(swapped, [False, True])
    assert_matches(x, [9, -1, 8])


def test_indices_do_not_wrap_into_range(T):
    x = dr.arange(T.Float, 6)
    for dtype, index in [
        (T.Array3f, T.UInt32(0, 0x55555556)),  # Times 3, this is 2**32 + 2.
        (T.Float, np.array([0, 2**32 + 1])),
        (T.Float, T.Float(0, -3)),
    ]:
        with pytest.raises(IndexError):
            host(dr.gather(dtype, x, index))


def test_a_refused_scatter_writes_no_component(T):
    a, b = T.Float(1, 2), T.Float(3, 4)
    with pytest.raises(RuntimeError):
        dr.scatter([a, b], [T.Float(0, 0), T.Float(0, 0, 0)], T.UInt32(0, 1))
    assert_matches(a, [1, 2])


def test_mismatched_types_are_refused(T):
    x, v = T.Float(1, 2, 3), T.Array3f(1)
    for call in (
        lambda: dr.gather(T.Int32, x, 0),
        lambda: dr.gather(T.Float, v, 0),
        lambda: dr.gather(T.Float, x, T.Array3u(0)),
        lambda: dr.gather(list, x, 0),
        lambda: dr.scatter(x, T.Int32(1), 0),
        lambda: dr.scatter(v, x, 0),
        lambda: dr.scatter_reduce("add", x, 1, 0),
    ):
        with pytest.raises(TypeError):
            call()
    with pytest.raises(RuntimeError, match=r"\.array"):
        dr.scatter(T.TensorXf(x), 1, 0)
