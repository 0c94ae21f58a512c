"""Neighbouring elements take one access, and atomics are the hardware's."""

import os
import subprocess
import sys

import numpy as np
import pytest

import tracejit as tj
from gpu.selection import is_simulated


@pytest.fixture
def modules(tmp_path, monkeypatch):
    """Gives the PTX that has been loaded since the test began."""
    tj.flush_kernel_cache()
    monkeypatch.setenv("TRACEJIT_DUMP_PTX", str(tmp_path))
    return lambda: "".join(file.read_text() for file in tmp_path.glob("*.ptx"))


def indices(size, count):
    return np.random.default_rng(0).integers(0, size, count).astype(np.uint32)


@pytest.mark.parametrize(
    "name", ["Array2f", "Array3f", "Array4f", "Array4f64", "Array4f16", "Array4u"]
)
def test_vectors_are_gathered_and_scattered_under_a_mask(T, name):
    Vector = getattr(T, name)
    Leaf, size = tj.value_t(Vector), tj.size_v(Vector)
    table = np.arange(50 * size).reshape(50, size)
    index = np.random.default_rng(0).permutation(50).astype(np.uint32)
    active = index % 3 != 0
    found = tj.gather(Vector, Leaf(table.ravel()), T.UInt32(index), T.Bool(active))
    np.testing.assert_array_equal(found.numpy().T, table[index] * active[:, None])
    target = tj.ones(Leaf, table.size)
    tj.scatter(target, found, T.UInt32(index), T.Bool(active))
    written = (np.arange(50) % 3 != 0)[:, None]
    np.testing.assert_array_equal(target.numpy(), np.where(written, table, 1).ravel())


def test_a_gather_of_four_is_one_load_in_a_function_too(T, modules):
    table = T.Float(np.arange(400, dtype=np.float32))

    def lookup(i):
        return tj.gather(T.Array4f, table, i)

    index = indices(100, 64)
    found = tj.switch(T.UInt32(index % 3), [lookup] * 3, T.UInt32(index))
    np.testing.assert_array_equal(found.numpy().T, np.arange(400).reshape(100, 4)[index])
    assert modules().count("ld.global.nc.v4") == 1


def test_neighbours_at_any_offset_are_right(T):
    table = np.arange(100, dtype=np.float32) ** 2
    index = indices(20, 64) + 1
    source, base = T.Float(table), T.UInt32(index) * 4
    offsets = (2, -1, 0, 1, 5, 3, 4, 7, 6, 8, 9, 12)
    found = [tj.gather(T.Float, source, base + k % 2**32) for k in offsets]
    tj.eval(found)
    for k, values in zip(offsets, found, strict=True):
        np.testing.assert_array_equal(values.numpy(), table[index.astype(int) * 4 + k])


def test_a_lane_reads_what_it_has_just_scattered(T):
    target = tj.zeros(T.Float, 64)
    lane = tj.arange(T.UInt32, 16)

    def body(i, seen):
        tj.scatter(target, seen + 1, lane * 4)
        seen = seen + tj.gather(T.Float, target, lane * 4)
        tj.scatter(target, seen, lane * 4 + 1)
        return i + 1, seen

    _, seen = tj.while_loop((T.UInt32(0), tj.zeros(T.Float, 16)), lambda i, _: i < 3, body)
    assert list(seen) == [7] * 16 and list(target) == [4, 7, 0, 0] * 16


@pytest.mark.parametrize("count", [100, 20_000])
@pytest.mark.parametrize("deterministic", [False, True])
def test_scatter_adds_of_four_lose_no_term(T, count, deterministic):
    index = indices(30, count)
    terms = np.random.default_rng(1).integers(-3, 4, (count, 4)).astype(np.float32)
    target = T.Float(np.arange(120, dtype=np.float32))
    with tj.scoped_set_flag(tj.JitFlag.Deterministic, deterministic):
        tj.scatter_add(target, T.Array4f(terms.T), T.UInt32(index))
    expected = np.arange(120.0).reshape(30, 4)
    np.add.at(expected, index, terms)
    np.testing.assert_array_equal(target.numpy(), expected.ravel())


def test_a_long_sum_of_vectors_stays_accurate(T):
    """Added one by one in Float32, these terms miss this bound tenfold."""
    target = tj.zeros(T.Float, 4)
    term = tj.opaque(T.Float, 0.1)

    def body(i):
        tj.scatter_add(target, T.Array4f(term, -term, 3 * term, term), i // 1_000_000)
        return (i + 1,)

    tj.while_loop((T.UInt32([0, 40_000]),), lambda i: i < 40_000, body)
    np.testing.assert_allclose(target.numpy(), [4e3, -4e3, 12e3, 4e3], rtol=3e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("op", ["Min", "Max"])
def test_extrema_of_floats_have_the_cpus_bits(T, dtype, op):
    special = np.array([0.0, -0.0, 1, -1, 2, -2, 1e-40, np.inf, -np.inf, np.nan, -np.nan], dtype)
    old, new = (each.ravel() for each in np.meshgrid(special, special))
    Float = T.Float if dtype == np.float32 else T.Float64
    target = Float(old)
    tj.scatter_reduce(getattr(tj.ReduceOp, op), target, Float(new), tj.arange(T.UInt32, old.size))
    expected = np.where((old < new if op == "Min" else old > new) | np.isnan(old), old, new)
    np.testing.assert_array_equal(target.numpy(), expected)
    numbers = ~np.isnan(expected)
    assert np.array_equal(np.signbit(target.numpy())[numbers], np.signbit(expected)[numbers])


def test_adding_halves_needs_no_loop(T, modules):
    target = tj.zeros(T.Float16, 3)
    tj.scatter_add(target, T.Float16([1, 0, 2, 0.5]), T.UInt32([0, 1, 2, 2]))
    assert list(target) == [1, 0, 2.5]
    assert ".cas" not in modules()


@pytest.mark.skipif(not is_simulated(), reason="it chooses the device's compute capability")
def test_newer_devices_add_a_vector_at_once(T, tmp_path):
    script = """if True:
        import tracejit as tj
        from tracejit.cuda import Array4f, Float, UInt32

        lane = tj.arange(UInt32, 9000)
        x = tj.maximum(Float(lane % 3), 0.5)
        target = tj.zeros(Float, 8)
        tj.scatter_add(target, Array4f(x, -x, 1, tj.minimum(x, 1) - 0.5), lane % 2)
        assert list(target) == [5250, -5250, 4500, 1500] * 2, target
        tj.scatter_add(target, Array4f(1, 2, 3, 4), UInt32(0, 1, 1))
        assert list(target) == [5251, -5248, 4503, 1504, 5252, -5246, 4506, 1508], target
    """
    variables = {"CUDA_STAND_IN_CAPABILITY": "90", "TRACEJIT_DUMP_PTX": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=os.environ | variables, check=True)
    modules = [file.read_text() for file in tmp_path.glob("*.ptx")]
    assert sum(ptx.count("red.global.add.v4.f32") for ptx in modules) == 2
