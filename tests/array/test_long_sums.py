"""Scatter-adds, reductions and gradients of many terms have the error of a blocked sum."""

import numpy as np
import pytest
from gpu.selection import is_simulated
from numpy.testing import assert_allclose, assert_array_equal

import tracejit as tj

# Adding it 2^16 times, one by one, is off by 5e-4.
TERM = float(np.float32(0.3))
BLOCKED = 3e-5


@pytest.fixture
def many(T):
    """A number of terms that a plain sum gets wrong, and that the backend runs quickly."""
    return 1 << 16 if "cuda" in T.__name__ and is_simulated() else 1 << 21


@pytest.fixture(params=["ForceInterpreter", "ForceCompiler"])
def tier(request, T):
    if "cuda" in T.__name__ and request.param == "ForceInterpreter":
        pytest.skip("CUDA has one tier")
    with tj.scoped_set_flag(tj.JitFlag[request.param]):
        yield


@pytest.fixture(params=["one thread", "threads", "deterministic"])
def schedule(request):
    threads = tj.thread_count()
    tj.set_thread_count(1 if request.param == "one thread" else 4)
    with tj.scoped_set_flag(tj.JitFlag.Deterministic, request.param == "deterministic"):
        yield
    tj.set_thread_count(threads)


def tracked(value):
    tj.enable_grad(value)
    return value


def wide(array):
    return np.array(array, np.float64)


def repeat_symbolically(T, lanes, steps, body, *state):
    return tj.while_loop(
        (tj.zeros(T.UInt32, lanes), *state),
        lambda i, *_: i < steps,
        lambda i, *rest: (i + 1, *(body(i, *rest) or ())),
    )[1:]


# The size of the target for each lane, and the index of each lane. They serve arrays of NumPy too.
PATTERNS = {
    "two bins": (0, lambda lane: lane & 1),
    "consecutive bins": (0, lambda lane: lane & 15),
    "runs": (0, lambda lane: lane >> 17),
    "a hot bin of a large target": (4, lambda lane: (lane & 1) * lane),
    "a rare lane's hot bin": (1, lambda lane: ((lane & 15) + 15 >> 4) * lane),
}


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_scatter_add_keeps_the_mean_of_many_terms(T, many, tier, schedule, pattern):
    spread, index_of = PATTERNS[pattern]
    size = max(spread * many, 16)
    index = index_of(np.arange(many, dtype=np.uint32))
    expected = np.bincount(index, minlength=size) * TERM
    for indices in (index_of(tj.arange(T.UInt32, many)), T.UInt32(index)):
        bins = tj.zeros(T.Float, size)
        tj.scatter_add(bins, TERM, indices)
        assert np.all(np.abs(bins.numpy() - expected) <= BLOCKED * expected)


@pytest.mark.slow
@pytest.mark.parametrize("mode", list(tj.ReduceMode))
def test_a_film_of_two_pixels_takes_more_samples_than_a_float_can_count(mode):
    from tracejit.llvm import Float, UInt32

    samples = 1 << 27
    film = tj.zeros(Float, 2)
    tj.scatter_add(film, tj.full(Float, 0.3, samples), tj.arange(UInt32, samples) & 1, mode=mode)
    assert_allclose(wide(film) / (samples / 2), 0.3, rtol=BLOCKED)


@pytest.mark.parametrize("lanes", [1, 40])
@pytest.mark.parametrize("dtype, rtol", [("Float", BLOCKED), ("Float16", 1e-3)])
def test_a_function_that_scatters_in_a_long_loop(T, many, tier, schedule, lanes, dtype, rtol):
    Float, term, steps = getattr(T, dtype), float(np.float16(0.0123)), many // 4 // lanes
    bins = tj.zeros(Float, 3)

    @tj.func
    def splat(i):
        tj.scatter_add(bins, Float(term), i & 1)
        tj.scatter_add(bins, Float(-term), 2)

    repeat_symbolically(T, lanes, steps, splat)
    counts = [(steps + 1) // 2, steps // 2, -steps]
    assert_allclose(wide(bins), np.multiply(counts, lanes * term), rtol=rtol)


def test_double_precision_is_summed_in_blocks_too():
    from tracejit.llvm import Float64, UInt32

    bins = tj.zeros(Float64, 2)
    tj.scatter_add(bins, 0.3, tj.arange(UInt32, 1 << 22) & 1)
    assert_allclose(bins, 0.3 * (1 << 21), rtol=1e-12)


def test_large_sums_keep_their_start_their_mask_and_special_values(T, many, tier):
    lane = tj.arange(T.UInt32, many)
    bins = T.Float(1000, np.inf, np.nan, -0.0)
    tj.scatter_add(bins, TERM, lane & 3, (lane & 3) != 3)
    assert_allclose(bins, [1000 + TERM * many / 4, np.inf, np.nan, 0], rtol=BLOCKED)
    assert np.signbit(bins[3])


def test_a_loop_that_reads_its_target_sees_every_term(T, tier):
    count = tj.zeros(T.Float, 2)

    def body(i, least):
        tj.scatter_add(count, 1, 1)
        return (tj.minimum(least, tj.gather(T.Float, count, 1) - T.Float(i)),)

    assert_array_equal(repeat_symbolically(T, 1, 5000, body, T.Float(9))[0], [1])


@pytest.mark.parametrize("terms", [(0.3, 0.3), (1.1, -0.3)], ids=["one sign", "both signs"])
def test_deterministic_blocks_are_the_same_on_both_tiers(terms):
    from tracejit.llvm import Float, UInt32

    lanes = 1_000_003
    index = np.random.default_rng(0).integers(3, size=lanes, dtype=np.uint32)
    values = np.resize(np.float32(terms), lanes)
    results = []
    for flag in (tj.JitFlag.ForceInterpreter, tj.JitFlag.ForceCompiler):
        with tj.scoped_set_flag(flag), tj.scoped_set_flag(tj.JitFlag.Deterministic):
            bins = tj.zeros(Float, 3), tj.zeros(Float, 3)
            tj.scatter_add(bins[0], Float(values), UInt32(index))
            tj.scatter_add(bins[1], -Float(values), UInt32(index))
            tj.eval(bins)
            results.append(np.array(bins))
    assert_array_equal(*results)
    assert_allclose(results[0], np.outer([1, -1], np.bincount(index, values)), rtol=BLOCKED)


def test_half_precision_terms_are_rounded_once(T, tier):
    bins = T.Float16(2048, 60000, 5)
    tj.scatter_add(bins, T.Float16(1, 1, 1, 1, 60000, -60000), T.UInt32(0, 0, 0, 0, 1, 1))
    assert_array_equal(bins, [2052, 60000, 5])


def test_half_precision_texels_collect_the_gradient_of_every_lookup(T):
    lookups = 20000
    texels = tracked(T.TensorXf16(np.ones((4, 1))))
    texture = T.Texture1f16(texels, filter_mode=tj.FilterMode.Nearest)
    where = (tj.arange(T.Float, lookups) + 0.5) / lookups
    tj.backward(tj.sum(texture.eval(T.Array1f(where))[0]))
    assert_array_equal(texels.grad.array, [lookups / 4] * 4)


@pytest.mark.parametrize(
    "shape, full",
    [
        ((2,), (5000, 2)),
        ((2, 1), (2, 5000)),
        ((1, 3, 1), (50, 3, 100)),
        ((2, 1, 3, 1), (2, 70, 3, 70)),
    ],
)
def test_the_gradient_of_a_broadcast_is_an_axis_sum(T, shape, full):
    weights = np.random.default_rng(0).uniform(0.5, 1.5, full).astype(np.float16)
    bias = tracked(T.TensorXf16(np.zeros(shape)))
    tj.backward(T.TensorXf16(weights) * bias)
    axes = tuple(i for i in range(-len(full), 0) if i < -len(shape) or shape[i] == 1)
    assert_array_equal(bias.grad, wide(weights).sum(axes).astype(np.float16).reshape(shape))


@pytest.mark.parametrize("replicate", [tj.tile, tj.repeat])
def test_the_gradient_of_copies_has_the_bits_of_a_sum(T, many, replicate):
    x = tracked(T.Float(1, 2))
    weights = T.Float(np.random.default_rng(0).uniform(size=many).astype(np.float32))
    tj.backward(replicate(x, many // 2) * weights)
    shape, axis = ((many // 2, 2), 0) if replicate is tj.tile else ((2, many // 2), 1)
    assert_array_equal(x.grad, tj.sum(T.TensorXf(weights, shape=shape), axis=axis).array)


def test_a_broadcast_has_derivatives_of_second_order(T):
    weights = T.TensorXf64(np.arange(24.0).reshape(2, 3, 4) / 24)
    column = T.TensorXf64([[0.1], [0.2], [0.3]])
    tj.check_grads(lambda x: tj.square(tj.sum(tj.sin(weights * x), axis=1)), (column,), order=2)


@pytest.mark.parametrize("width", [1, 2])
@pytest.mark.parametrize("dtype, rtol", [("Float", 2e-6), ("Float16", 1e-3)])
def test_a_variable_collects_the_gradient_of_every_use(T, dtype, rtol, width):
    Float, uses = getattr(T, dtype), 3000
    x = tracked(tj.ones(Float, width))
    weight = Float(0.3, 0.3)
    total = Float(0)
    for _ in range(uses):
        total += x * weight
    tj.backward(total)
    assert_allclose(wide(x.grad), weight[0] * uses * 2 / width, rtol=rtol)


@pytest.mark.parametrize("decay", [1, 0.5], ids=["only sums", "counts down"])
@pytest.mark.parametrize("dtype, rtol", [("Float", 1e-6), ("Float16", 1e-3)])
def test_a_parameter_collects_the_gradient_of_every_iteration(T, dtype, rtol, decay):
    Float, steps = getattr(T, dtype), 10_000
    x, weight = tracked(Float(1)), Float(0.3, 0.3)
    total, other = repeat_symbolically(
        T, 2, steps, lambda i, a, b: (a + x * weight, b * decay), Float(0), Float(x)
    )
    tj.backward(total + other)
    assert_allclose(wide(x.grad), 2 * (weight[0] * steps + decay**steps), rtol=rtol)


@pytest.mark.parametrize("dtype, rtol", [("Float", BLOCKED), ("Float16", 1e-3)])
def test_a_backward_pass_inside_a_long_loop(T, many, dtype, rtol):
    Float, steps = getattr(T, dtype), many // 32
    x, table, weight = tracked(Float(1)), tracked(Float(1, 1)), Float(0.03)

    def body(i):
        tj.backward((x + tj.gather(Float, table, i & 1)) * weight)

    repeat_symbolically(T, 8, steps, body)
    assert_allclose(wide(x.grad), weight[0] * steps * 8, rtol=rtol)
    assert_allclose(wide(table.grad), weight[0] * steps * 4, rtol=rtol)


REDUCTIONS = {
    "sum": lambda x, n: tj.sum(x),
    "mean": lambda x, n: tj.mean(x),
    "dot": lambda x, n: tj.dot(x.array, x.array),
    "rows": lambda x, n: tj.sum(tj.reshape(type(x), x, (2, -1)), axis=1),
    "columns": lambda x, n: tj.sum(tj.reshape(type(x), x, (-1, 32)), axis=0),
    "block_sum": lambda x, n: tj.block_sum(x.array, n // 2),
    "cumsum": lambda x, n: tj.cumsum(x)[-1],
    "matmul": lambda x, n: tj.reshape(type(x), x, (2, -1)) @ tj.reshape(type(x), x, (-1, 2)),
}


@pytest.mark.parametrize("name", REDUCTIONS)
@pytest.mark.parametrize("dtype, rtol", [("TensorXf", BLOCKED), ("TensorXf16", 1e-3)])
def test_reductions_of_many_terms(T, many, name, dtype, rtol):
    # Its square is no normal Float16.
    values = np.full(many, 3e-4, np.float32 if dtype == "TensorXf" else np.float16)
    result = REDUCTIONS[name](getattr(T, dtype)(values), many)
    term = float(values[0])
    counts = {"mean": 1, "dot": many * term, "matmul": many * term / 2, "columns": many / 32}
    count = counts.get(name, many / 2 if name in ("rows", "block_sum") else many)
    assert_allclose(wide(result), count * term, rtol=rtol)


def test_half_precision_components_are_summed_in_single_precision(T):
    v = T.Array4f16(2048, 1, 1, 2)
    assert_array_equal(tj.sum(v), [2052])
    assert_array_equal(tj.dot(v, T.Array4f16(1)), [2052])
    assert_array_equal(tj.cumsum(v).w, [2052])


def test_a_list_of_halves_is_summed_in_single_precision(T):
    items = [T.Float16(2048, 60000), T.Float16(1, 60000), 1, T.Float16(2, -60000)]
    for total in (tj.sum(items), tj.cumsum(items)[-1], tj.dot(items, [1] * 4), tj.mean(items) * 4):
        assert type(total) is T.Float16
        assert_array_equal(total, [2052, 60000])
    assert_array_equal(tj.norm([T.Float16(1)] * 4096), [64])


def test_a_long_list_is_summed_in_blocks(T):
    assert_allclose(wide(tj.sum([T.Float(TERM)] * 70_000)), TERM * 70_000, rtol=BLOCKED)
