"""Cooperative vectors, views and products, against NumPy and PyTorch."""

import copy
import operator
import pickle

import numpy as np
import pytest
import torch
from derivatives import leaf
from numpy.testing import assert_allclose, assert_array_equal

import tracejit as tj
from tracejit import nn

TIERS = [tj.JitFlag.ForceInterpreter, tj.JitFlag.ForceCompiler]


def noise(*shapes, dtype=np.float32):
    generator = np.random.default_rng(0)
    return [generator.uniform(-1, 1, shape).astype(dtype) for shape in shapes]


def near(actual, expected, tolerance=2e-5):
    expected = expected.detach().numpy() if torch.is_tensor(expected) else expected
    assert_allclose(actual.numpy(), expected, atol=tolerance * np.abs(expected).max())


def references(*arrays):
    return [torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in arrays]


@pytest.fixture(params=TIERS, ids=["interpreted", "compiled"])
def tier(request):
    with tj.scoped_set_flag(request.param, True):
        yield


def test_a_vector_takes_the_components_of_trees_and_gives_copies_back(T):
    v = nn.CoopVec(T.Array2f([1, 2], 3), {"a": 0.5}, [nn.CoopVec(T.Float16(7))])
    assert (len(v), v.type, isinstance(v, nn.CoopVec)) == (4, T.Float, True)
    first, *_ = v
    first += 1
    assert_array_equal(T.Array4f(v).numpy(), [[1, 2], [3, 3], [0.5, 0.5], [7, 7]])
    assert_array_equal(T.TensorXf(nn.CoopVec(T.TensorXf(np.eye(2, 3)))).numpy(), np.eye(2, 3))
    for clone in (pickle.loads(pickle.dumps(v)), copy.deepcopy(v), copy.copy(v)):
        assert type(clone) is type(v)
        assert_array_equal(clone.numpy(), v.numpy())


def test_arithmetic_keeps_the_class_and_the_precision(T):
    a, b = noise((3, 5), 5, dtype=np.float16)
    v = alias = nn.CoopVec(T.Array3f16(a))
    v += tj.fma(tj.maximum(T.Float(0), v), T.Float(2), 1 - v) * T.Float(b) - tj.step(v, 0.25)
    assert (type(v), v.type) == (type(alias), T.Float16)
    near(v, a + (np.maximum(a, 0) * 2 + 1 - a) * b - (a >= 0.25), 3e-3)
    assert_array_equal(alias.numpy(), a)
    assert nn.cast(v, T.Array2f).type is T.Float


def test_vectors_that_do_not_match_are_refused(T):
    v = nn.CoopVec(T.Float(1, 2), 3)
    for other in (nn.CoopVec(T.Float(1)), nn.cast(v, T.Float16)):
        for combine in (operator.add, tj.minimum, tj.step, lambda a, b: tj.fma(2, a, b)):
            with pytest.raises(RuntimeError, match="one length and precision"):
                combine(v, other)
    with pytest.raises(TypeError, match="at least one traced array"):
        nn.CoopVec(1, 2)
    with pytest.raises(TypeError, match="cannot hold a str"):
        nn.CoopVec(v, "a")
    with pytest.raises(RuntimeError, match=r"sizes \[2, 3\]"):
        nn.CoopVec(v, T.Float(1, 2, 3))


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize(("rows", "columns", "lanes"), [(1, 1, 5), (3, 2, 1), (17, 35, 41)])
def test_a_product_and_its_gradients(T, tier, rows, columns, lanes, transpose):
    arrays = noise((columns, rows) if transpose else (rows, columns), (columns, lanes), rows)
    w, x, b = (leaf(t, a) for t, a in zip([T.TensorXf, T.ArrayXf, T.Float], arrays, strict=True))
    matrix, bias = nn.pack(w, b)
    y = nn.matvec(matrix, nn.CoopVec(x), bias, transpose=transpose)
    tj.backward(sum(tj.sin(y)))

    rw, rx, rb = references(*arrays)
    expected = (rw.T if transpose else rw) @ rx + rb[:, None]
    expected.sin().sum().backward()
    near(y, expected)
    for ours, theirs in ((w, rw), (x, rx), (b, rb)):
        near(tj.grad(ours), theirs.grad)


@pytest.mark.parametrize("transpose", [False, True])
def test_float16_is_summed_in_float32_and_rounded_once(T, transpose):
    w, x = noise((27, 150), (150, 20), dtype=np.float16)
    matrix = nn.view(T.TensorXf16(w.T.copy())).T if transpose else nn.view(T.TensorXf16(w))
    y = matrix @ nn.CoopVec(T.ArrayXf16(x))
    assert_allclose(y.numpy(), w.astype(float) @ x, rtol=2**-11, atol=1e-5)


def test_a_float16_gradient_grows_past_the_precision_of_float16(T):
    w = leaf(T.TensorXf16, np.ones((1, 2)))
    (y,) = nn.view(w) @ nn.CoopVec(tj.full(T.Float16, 2**-5, 40_000), 1)
    tj.backward(y)
    assert_array_equal(tj.grad(w).numpy(), [[1250, 40_000]])


def test_the_gradient_of_millions_of_lanes_is_as_accurate_as_a_blocked_sum():
    types = tj.llvm.ad
    w, lanes = leaf(types.TensorXf, np.ones((2, 16))), 1 << 22
    y = nn.view(w) @ nn.CoopVec([tj.full(types.Float, 0.1, lanes)] * 16)
    tj.backward(sum(y))
    assert_allclose(tj.grad(w).numpy(), np.full((2, 16), 0.1 * lanes), rtol=2e-5)


def test_tiers_threads_and_widths_give_the_same_bits():
    types, (weights, points) = tj.llvm.ad, noise((20, 33), (33, 9000))

    def run(flag, threads, lanes=9000):
        before = tj.thread_count()
        tj.set_thread_count(threads)
        try:
            with tj.scoped_set_flag(flag, True), tj.scoped_set_flag(tj.JitFlag.Deterministic, True):
                w = leaf(types.TensorXf, weights)
                y = nn.view(w) @ nn.CoopVec(types.ArrayXf(points[:, :lanes]))
                tj.backward(sum(y * y))
                return y.numpy(), tj.grad(w).numpy()
        finally:
            tj.set_thread_count(before)

    first = run(TIERS[0], 1)
    for other in (run(TIERS[1], 1), run(TIERS[0], 3), run(TIERS[1], 4)):
        assert_array_equal(other[0], first[0])
        assert_array_equal(other[1], first[1])
    assert_array_equal(run(TIERS[0], 1, lanes=1)[0], first[0][:, :1])


def test_a_product_is_a_chain_of_fused_products_on_every_backend(T, tier):
    w, x = noise((7, 9), (9, 20))
    expected = tj.zeros(T.ArrayXf, (7, 20))
    for column, element in zip(w.T, x, strict=True):
        expected = tj.fma(T.ArrayXf(column.tolist()), T.Float(element), expected)
    product = nn.view(T.TensorXf(w)) @ nn.CoopVec(T.ArrayXf(x))
    assert_array_equal(product.numpy(), expected.numpy())


def test_a_discarded_lane_that_is_not_finite_leaves_the_gradient_alone(T, tier):
    w, x = leaf(T.TensorXf, [[1, 2], [3, 4]]), T.Float(1, np.nan, np.inf, 2)
    y = sum(nn.view(w) @ nn.CoopVec(x, 1))
    tj.backward(tj.select(tj.isfinite(x), y, 0))
    assert_array_equal(tj.grad(w).numpy(), [[3, 2], [3, 2]])


def loop_of(layer, x, trips, mode):
    state = (type(trips)(0), x)
    return tj.while_loop(state, lambda i, _: i < trips, lambda i, v: (i + 1, layer(v)), mode=mode)[
        1
    ]


def controls(T, lanes):
    """Each gives what `layers[k]` do to a vector, and the k that each lane applies in turn."""
    lane = tj.arange(T.UInt32, lanes)
    return {
        "plain": (lambda f, x: f[0](f[1](x)), lambda _: [1, 0]),
        "loop": (lambda f, x: loop_of(f[0], x, lane % 4, "symbolic"), lambda j: [0] * (j % 4)),
        "evaluated": (
            lambda f, x: loop_of(f[0], x, lane % 3, "evaluated"),
            lambda j: [0] * (j % 3),
        ),
        "branch": (lambda f, x: tj.if_stmt((x,), lane % 3 == 0, *f[:2]), lambda j: [min(j % 3, 1)]),
        "switch": (lambda f, x: tj.switch(lane % 3, f, x), lambda j: [j % 3]),
        "func": (lambda f, x: (g := tj.func(f[2]))(g(g(x))), lambda _: [2, 2, 2]),
        "switch in loop": (
            lambda f, x: loop_of(lambda v: tj.switch(lane % 3, f, v), x, lane % 2 + 1, "symbolic"),
            lambda j: [j % 3] * (j % 2 + 1),
        ),
    }


@pytest.mark.parametrize(
    ("name", "tier"),
    [
        pytest.param(
            name,
            flag,
            id=f"{name}-{flag.name}",
            marks=[pytest.mark.slow] if flag == TIERS[1] and name != "switch in loop" else [],
        )
        for name in controls(tj.llvm.ad, 1)
        for flag in TIERS
    ],
    indirect=["tier"],
)
def test_two_orders_of_derivatives_through_control_flow(T, tier, name):
    size, lanes = 5, 21
    run, order = controls(T, lanes)[name]
    arrays = noise((3 * size, size), 3 * size, (size, lanes))
    directions = [x[::-1].copy() for x in arrays]
    kinds = (T.TensorXf, T.Float, T.ArrayXf)

    def loss(inputs):
        w, b, x = inputs
        w, b = nn.view(w), nn.view(b)

        def layer(rows):
            return lambda v: tj.sin(nn.matvec(w[rows], v, b[rows]))

        layers = [layer(slice(k * size, (k + 1) * size)) for k in range(3)]
        return tj.sum(sum(tj.square(run(layers, nn.CoopVec(x)))))

    def reference(w, b, x):
        total = 0
        for j, v in enumerate(x.T):
            for k in order(j):
                v = torch.sin(w.view(3, size, size)[k] @ v + b.view(3, size)[k])
            total = total + v.square().sum()
        return total

    point, tangent = ([t(a) for t, a in zip(kinds, xs, strict=True)] for xs in (arrays, directions))
    inputs = references(*arrays)
    value = reference(*inputs)
    gradients = torch.autograd.grad(value, inputs, create_graph=True)
    slope = sum((g * torch.tensor(d)).sum() for g, d in zip(gradients, directions, strict=True))
    curvatures = torch.autograd.grad(slope, inputs)

    def gradient(inputs):
        return tj.vjp(loss, inputs)[1](1)[0]

    ours, our_slope = tj.jvp(loss, (point,), (tangent,))
    near(ours, value[None])
    near(our_slope, slope[None], 1e-4)
    first, forward_over_reverse = tj.jvp(gradient, (point,), (tangent,))
    (reverse_over_reverse,) = tj.vjp(gradient, point)[1](tangent)
    for results, expected in (
        (first, gradients),
        (forward_over_reverse, curvatures),
        (reverse_over_reverse, curvatures),
    ):
        for pair in zip(results, expected, strict=True):
            near(*pair, 1e-4)


def test_weights_that_are_one_constant_have_a_gradient_in_a_function(T):
    w, x = tj.full(T.TensorXf, 0.5, (40, 2)), leaf(T.Array2f, [1, 2, 3], 4)
    tj.enable_grad(w)
    tj.backward(tj.func(lambda v: sum(tj.square(nn.view(w) @ v)))(nn.CoopVec(x)))
    near(tj.grad(w), np.tile([5 + 12 + 21, 4 * (5 + 6 + 7)], (40, 1)))
    near(tj.grad(x).x, 20 * np.array([5, 6, 7]))


def test_a_third_derivative_with_a_component_of_width_one(T):
    w, (x,) = T.TensorXf([[0.5, -0.75]]), noise(6)

    def derivative(f):
        return lambda s: tj.vjp(f, s)[1](1)[0]

    def f(s):
        (y,) = nn.view(w * tj.reshape(T.TensorXf(s), (1, 1))) @ nn.CoopVec(T.Float(x), s)
        return tj.sum(tj.sin(y))

    (s,) = references(0.7)
    expected = torch.sin(s * (0.5 * torch.tensor(x) - 0.75 * s)).sum()
    for _ in range(3):
        f, (expected,) = derivative(f), torch.autograd.grad(expected, s, create_graph=True)
        near(f(T.Float(0.7)), expected[None], 1e-4)


def test_views_slice_transpose_pack_and_unpack(T):
    (w,) = noise((5, 4))
    whole = nn.view(T.TensorXf(w))
    for ours, expected in [
        (whole[1:5:2, 1:3], w[1:5:2, 1:3]),
        (whole[-1], w[-1:]),
        (whole.T[1:3, 2:], w.T[1:3, 2:]),
        (whole.T.T, w),
    ]:
        assert_array_equal(T.TensorXf(ours).numpy(), expected)
        assert_array_equal(T.TensorXf(nn.unpack(nn.pack({"w": ours}))["w"]).numpy(), expected)
        x = np.arange(expected.shape[1] * 3.0).reshape(-1, 3)
        near(ours @ nn.CoopVec(T.ArrayXf(x)), expected @ x)


def test_bad_views_are_refused(T):
    w, x = nn.view(T.TensorXf(np.ones((2, 3)))), nn.CoopVec(T.Array3f(1))
    beyond = w[:]
    beyond.offset = 1
    for error, message, call in [
        (
            RuntimeError,
            r"matvec\(\): a matrix of 3 x 2 needs .* 2 elements, not 3",
            lambda: w.T @ x,
        ),
        (RuntimeError, "holds .*Float and the vector .*Float16", lambda: w @ nn.cast(x, T.Float16)),
        (RuntimeError, "bias must be a column of 2", lambda: nn.matvec(w, x, w)),
        (RuntimeError, "does not fit into its buffer of 6", lambda: beyond @ x),
        (RuntimeError, "has no matrix", lambda: nn.MatrixView() @ x),
        (RuntimeError, "limits are 4096", lambda: nn.view(tj.ones(T.TensorXf, (4097, 3))) @ x),
        (TypeError, "needs a MatrixView", lambda: nn.matvec(T.TensorXf([[1]]), x)),
        (RuntimeError, "is no matrix", lambda: nn.view(T.Array3f(1))),
        (RuntimeError, "selects no block", lambda: w[:, ::2]),
        (IndexError, "out of range", lambda: w[2]),
        (RuntimeError, "cannot be sliced", lambda: nn.pack(w)[0]),
        (TypeError, "cannot be converted", lambda: T.TensorXf(nn.pack(w))),
        (TypeError, "1 holds Float16 and 0 Float32", lambda: nn.pack(w, T.Float16(1))),
        (RuntimeError, "`layout` must be", lambda: nn.pack(w, layout="fast")),
    ]:
        with pytest.raises(error, match=message):
            call()
