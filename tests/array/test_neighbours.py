"""Vectors, texels and other neighbouring elements, which compiled code reads and writes at once."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tracejit as tj

LANES = 300


@pytest.fixture(autouse=True)
def compiled():
    with tj.scoped_set_flag(tj.JitFlag.ForceCompiler):
        yield


def indices(size):
    """Runs of equal ones, of consecutive ones, and of any."""
    anywhere = np.random.default_rng(0).integers(size, size=LANES // 3)
    return np.r_[np.arange(100) // 40, np.arange(100) % size, anywhere].astype(np.uint32)


@pytest.mark.parametrize("count", [2, 3, 4])
@pytest.mark.parametrize("suffix", ["f", "f64", "f16"])
def test_a_gathered_vector_has_derivatives_of_second_order(T, count, suffix):
    Vector = getattr(T, f"Array{count}{suffix}")
    Float = tj.leaf_t(Vector)
    rows, index = np.arange(50.0 * count).reshape(50, count) % 3, indices(50)
    active = np.arange(LANES) % 7 != 0
    table = Float(rows.ravel())
    tj.enable_grad(table)
    v = tj.gather(Vector, table, T.UInt32(index), T.Bool(active))
    assert_array_equal(v, (rows[index] * active[:, None]).T)

    tj.backward(tj.sum(v * v * v), flags=tj.ADFlag.Default | tj.ADFlag.CreateGraph)
    uses = np.bincount(index[active], minlength=50)[:, None]
    slope = tj.grad(table)
    assert_array_equal(slope, (3 * rows**2 * uses).ravel())
    tj.clear_grad(table)
    tj.backward(slope)
    assert_array_equal(table.grad, (6 * rows * uses).ravel())


def test_a_vector_that_ends_outside_is_neither_read_nor_written(T):
    table, index = tj.arange(T.Float, 11), T.UInt32(0, 3)
    with pytest.raises(IndexError, match="index 11 is out of range for an array of size 11"):
        tj.gather(T.Array3f, table, index).x.numpy()
    with tj.scoped_set_flag(tj.JitFlag.RangeChecks, False):
        tj.scatter(table, T.Array3f(-1), index)
    assert_array_equal(table, [-1, -1, -1, *range(3, 11)])


def test_a_neighbour_that_is_outside_spoils_only_its_own_result(T):
    table, index = T.Float(np.arange(50.0)), T.UInt32(indices(50))
    here, beyond = tj.gather(T.Float, table, index), tj.gather(T.Float, table, index + 1)
    here, beyond = here * 2, beyond * 2
    tj.eval(here, beyond)
    assert_array_equal(here, indices(50) * 2)
    with pytest.raises(IndexError, match="index 50"):
        beyond.numpy()


def test_vectors_in_a_frozen_function_with_a_divergent_loop_and_a_switch(T):
    """The loop and the targets are heavy enough for their lanes to regroup."""

    def wobble(x, k, sin):
        for i in range(4 + k):
            x = sin(x + 0.3 * i)
        return x

    @tj.freeze
    def walk(table, start):
        def body(i, total):
            v = tj.gather(T.Array3f, table, i)
            targets = [lambda x, k=k: wobble(x, k, tj.sin) for k in range(3)]
            return i + 3, total + tj.switch(i // 2 % 3, targets, v.x + v.y * v.z)

        return tj.while_loop((T.UInt32(start), T.Float(0)), lambda i, _: i < 50, body)[1]

    for seed in range(2):
        rows = np.random.default_rng(seed).random((50, 3))
        terms = [wobble(x + y * z, i // 2 % 3, np.sin) for i, (x, y, z) in enumerate(rows)]
        expected = [sum(terms[start::3]) for start in indices(50)]
        assert_allclose(walk(T.Float(rows.ravel()), T.UInt32(indices(50))), expected, rtol=1e-5)
