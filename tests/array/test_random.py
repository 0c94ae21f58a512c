"""PCG32, Philox4x32 and rng(), against the published test vectors and probability theory."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tracejit as tj
from tracejit import scalar

# The output of the PCG reference implementation's demo for the seeds (42, 54).
PCG_DEMO = [0xA15C02B7, 0x7B47F409, 0xBA1D3330, 0x83D2F293, 0xBFA4784B, 0xCBED606E]
DRAWS = [f"float{bits}{kind}" for bits in (16, 32, 64) for kind in ("", "_normal")]


def test_pcg32_gives_the_reference_sequence(T):
    traced, eager = T.PCG32(1, 42, 54), scalar.PCG32(1, 42, 54)
    assert [traced.next_uint32()[0] for _ in PCG_DEMO] == PCG_DEMO
    assert [eager.next_uint32() for _ in PCG_DEMO] == PCG_DEMO


def test_pcg32_lanes_add_their_index_to_both_seeds(T):
    assert T.PCG32(3, 40, 52).next_uint64()[2] == PCG_DEMO[1] << 32 | PCG_DEMO[0]


@pytest.mark.parametrize("name", ["uint32", "uint64", *DRAWS])
def test_pcg32_steps_back_over_a_draw(T, name):
    rng = T.PCG32(5)
    drawn = getattr(rng, f"next_{name}")()
    assert_array_equal(getattr(rng, f"prev_{name}")().numpy(), drawn.numpy())
    assert list(rng.state) == list(T.PCG32(5).state)


def test_pcg32_masked_lanes_keep_their_state(T):
    rng = T.PCG32(3)
    rng.next_uint64(T.Bool(True, False, True))
    assert list(rng - T.PCG32(3)) == [2, 0, 2]


def test_a_mask_does_not_change_the_distribution(T):
    masked = T.PCG32(3).next_float32_normal(T.Bool(True, True, False))
    assert list(masked)[:2] == list(T.PCG32(2).next_float32_normal())


def test_pcg32_jumps_and_measures_distances(T):
    start = T.PCG32(1, 42, 54)
    assert list((start + T.Int64(0, 2, 5)).next_uint32()) == [PCG_DEMO[i] for i in (0, 2, 5)]
    assert (start + 10**15 - (10**15 - 3)).next_uint32()[0] == PCG_DEMO[3]
    assert list(start + T.Int64(-7, 2**62) - start) == [-7, 2**62]


@pytest.mark.parametrize("mode", ["symbolic", "evaluated"])
def test_pcg32_as_loop_state_advances_only_in_running_lanes(T, mode):
    rng = T.PCG32(4)
    _, _, last = tj.while_loop(
        (tj.arange(T.UInt32, 4), rng, T.UInt32(0)),
        lambda i, *_: i > 0,
        lambda i, rng, _: (i - 1, rng, rng.next_uint32()),
        mode=mode,
    )
    assert list(rng - T.PCG32(4)) == [0, 1, 2, 3]
    assert list(last)[1:] == list(rng.prev_uint32())[1:]


def test_pcg32_drawn_in_a_loop_condition_counts_the_last_draw(T):
    count, rng = tj.while_loop(
        (T.UInt32(0), T.PCG32(50)),
        lambda _, rng: rng.next_float32() < 0.5,
        lambda i, rng: (i + 1, rng),
    )
    assert list(rng - T.PCG32(50)) == [i + 1 for i in count]


def test_pcg32_does_not_share_an_assigned_state(T):
    a, b = T.PCG32(1, 42, 54), T.PCG32(1, 0, 54)
    b.state = a.state
    assert [a.next_uint32()[0], b.next_uint32()[0]] == [PCG_DEMO[0]] * 2


@pytest.mark.parametrize("bits", [32, 64])
def test_bounded_draws_have_no_modulo_bias(T, bits):
    bound = 3 * 2 ** (bits - 2)
    values = getattr(T.PCG32(20_000), f"next_uint{bits}_bounded")(bound).numpy()
    assert values.max() < bound
    assert abs(np.mean(values < bound // 3) - 1 / 3) < 0.02


def test_a_bound_of_zero_is_refused(T):
    with pytest.raises(ValueError, match="bound"):
        T.PCG32().next_uint32_bounded(0)


def test_extreme_bits_give_finite_normals_and_uniforms_below_one(T):
    rng = T.PCG32()
    rng.state = 0
    assert np.isfinite(T.PCG32(rng).next_float32_normal()[0])
    assert np.isfinite(rng.next_float64_normal()[0])
    assert T.PCG32(100_000).next_float16().numpy().max() < 1


def test_philox_gives_the_random123_vector(T):
    rng = T.Philox4x32(0xA4093822_299F31D0, 0x243F6A88, 0x85A308D3, 0x13198A2E, iterations=10)
    rng.counter[3] = 0x03707344
    assert [x[0] for x in rng.next_uint32x4()] == [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1]
    assert rng.counter[3][0] == 0x03707345


def test_philox_keeps_its_rounds_through_a_loop(T):
    def make():
        return T.Philox4x32(5, tj.arange(T.UInt32, 3), iterations=10)

    _, _, second = tj.while_loop(
        (tj.zeros(T.UInt32, 3), make(), T.Array4u(0)),
        lambda i, *_: i < 2,
        lambda i, rng, _: (i + 1, rng, rng.next_uint32x4()),
    )
    rng = make()
    rng.next_uint32x4()
    assert_array_equal(second.numpy(), rng.next_uint32x4().numpy())


@pytest.mark.parametrize("name", ["Float16", "Float", "Float64"])
def test_generator_has_the_moments_of_its_distributions(T, name):
    rng, dtype = tj.rng(3), getattr(T, name)
    uniform = rng.uniform(dtype, 40_000, 2, 4).numpy().astype(float)
    normal = rng.normal(dtype, 40_000, 1, 2).numpy().astype(float)
    assert_allclose([uniform.mean(), uniform.var()], [3, 1 / 3], atol=0.02)
    assert_allclose([normal.mean(), normal.std()], [1, 2], atol=0.04)


def test_generator_fills_every_entry_of_nested_arrays_independently(T):
    values = tj.rng().random(T.Matrix3f, (3, 3, 5000)).numpy().reshape(9, -1)
    assert_allclose(np.corrcoef(values), np.eye(9), atol=0.06)


def test_normal_draws_are_differentiable_by_their_parameters(T):
    scale = T.Float(2)
    tj.enable_grad(scale)
    x = tj.rng().normal(T.Float, 10, 0, scale)
    tj.backward(x)
    assert_allclose(scale.grad[0], x.numpy().sum() / 2, rtol=1e-5)


def test_integers_cover_their_range_exactly(T):
    rng = tj.rng(1)
    assert set(rng.integers(T.Int32, 500, -2, 2)) == {-2, -1, 0, 1}
    assert set(rng.integers(T.UInt32, 500, 2, endpoint=True)) == {0, 1, 2}
    assert max(rng.integers(T.UInt32, 500, 0, 2**32 - 1, endpoint=True)) > 2**31
    rows = rng.integers(T.Array2i, (2, 300), T.Array2i(0, 10), T.Array2i(2, 13)).numpy()
    assert [set(row) for row in rows] == [{0, 1}, {10, 11, 12}]
    columns = rng.integers(T.TensorXi, (300, 2), T.TensorXi([2, 3])).numpy().T
    assert [set(column) for column in columns] == [{0, 1}, {0, 1, 2}]


@pytest.mark.parametrize("bounds", [(5, 5), (5, 2), (-1, 3), (0, 2**32 + 1)])
def test_integers_refuse_an_impossible_range(T, bounds):
    with pytest.raises(ValueError, match="range"):
        tj.rng().integers(T.UInt32, 4, *bounds)


def test_permutation_keeps_slices_together(T):
    rows = np.arange(40, dtype=np.float32).reshape(20, 2)
    shuffled = tj.rng().permutation(T.TensorXf(rows)).numpy()
    assert not np.array_equal(shuffled, rows)
    assert_array_equal(shuffled[np.argsort(shuffled[:, 0])], rows)


def test_generator_in_a_loop_draws_what_it_would_outside(T):
    _, total, _ = tj.while_loop(
        (tj.zeros(T.UInt32, 4), T.Float(0), tj.rng(7)),
        lambda i, *_: i < 3,
        lambda i, total, rng: (i + 1, total + rng.random(T.Float, 4), rng),
    )
    rng = tj.rng(7)
    assert_allclose(total.numpy(), sum(rng.random(T.Float, 4).numpy() for _ in range(3)), rtol=1e-6)


def test_a_clone_is_independent(T):
    rng = tj.rng(2)
    clone = rng.clone()
    assert list(rng.random(T.Float, 3)) == list(clone.random(T.Float, 3))


def test_further_draws_and_other_seeds_need_no_new_kernels(T):
    def kernels(seed, draws):
        rng = tj.rng(seed)
        with tj.scoped_set_flag(tj.JitFlag.KernelHistory):
            for _ in range(draws):
                tj.eval(rng.random(T.Float, 100))
        return {launch["hash"] for launch in tj.kernel_history([tj.KernelType.JIT])}

    assert kernels(2, 60) <= kernels(1, 12)


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        ("Float16", 1, 2),
        ("Float16", -60000, 60000),
        ("TensorXf16", 1000, 1001),
        ("Float", 2**23, 2**23 + 4),
        ("Float", -3e38, 3e38),
        ("Float64", 2**52, 2**52 + 2),
        ("Float64", -1e308, 1e308),
    ],
)
def test_uniform_draws_stay_below_high_and_fill_both_halves(T, name, low, high):
    dtype = getattr(T, name)
    for bounds in [(low, high), (dtype(float(low)), dtype(float(high)))]:
        x = tj.rng(1).uniform(dtype, 20_000, *bounds)
        assert type(x) is dtype
        assert low <= x.numpy().min() <= x.numpy().max() < high
        assert np.mean(x.numpy() < low / 2 + high / 2) == pytest.approx(0.5, abs=0.02)


def test_uniform_draws_take_equal_and_reversed_bounds(T):
    assert set(tj.rng().uniform(T.Float, 100, 3, 3)) == {3}
    assert set(tj.rng().uniform(T.Float16, 100, 1001, 1000)) == {1001, 1000.5}


def test_a_permutation_breaks_ties_of_single_precision_keys_at_random(T):
    order = tj.rng(3).permutation(T.UInt32, 1 << 16).numpy().astype(int)
    steps = np.diff(tj.rng(3).random(T.Float, 1 << 16).numpy()[order])
    rises = np.diff(order)[steps == 0] > 0
    assert steps.min() == 0
    assert rises.size > 200
    assert rises.mean() == pytest.approx(0.5, abs=0.1)


def test_scalar_arrays_and_tensors_are_shuffled_too():
    for cls in (tj.scalar.ArrayXf, tj.scalar.TensorXf):
        shuffled = tj.rng().permutation(cls(np.arange(20.0))).numpy()
        assert list(shuffled) != sorted(shuffled) == list(range(20))
