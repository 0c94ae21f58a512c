"""Functions with NumPy's names, against NumPy and SciPy."""

import numpy as np
import pytest
from derivatives import close
from numpy.testing import assert_allclose, assert_array_equal

import tracejit as tj


def sample(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def same(actual, expected):
    assert actual.shape == np.shape(expected)
    assert_array_equal(actual.numpy(), expected)


@pytest.mark.parametrize(
    ("shape", "shift", "axis"),
    [
        ((5,), 2, None),
        ((5,), -12, 0),
        ((5,), 2**62, 0),
        ((3, 4), 5, None),
        ((3, 4), (1, 2), None),
        ((3, 4), 1, (0, 1)),
        ((2, 3, 4), (1, -1, 7), (2, 1, -3)),
        ((3, 4), (1, 2), (1, 1)),
        ((3, 4), np.array([3, 4]), (0, 1)),
        ((1, 4), 3, 0),
        ((0, 4), 1, (0, 1)),
        ((), 1, None),
    ],
)
def test_roll(T, shape, shift, axis):
    x = sample(*shape)
    same(tj.roll(T.TensorXf64(x), shift, axis), np.roll(x, shift, axis))


def test_roll_takes_flat_arrays_vectors_and_traced_shifts(T):
    x = np.arange(12).reshape(3, 4)
    assert type(tj.roll(T.Int32(x[0]), 1)) is T.Int32
    same(tj.roll(T.Array3i(x), 1, -1), np.roll(x, 1, -1))
    same(tj.roll(T.TensorXi(x), tj.opaque(T.Int32, -5), 1), np.roll(x, -5, 1))
    same(tj.roll(T.TensorXi(x), (T.UInt32(2**32 - 1), 1), (1, 0)), np.roll(x, (3, 1), (1, 0)))


@pytest.mark.parametrize("mode", ["constant", "edge", "wrap", "reflect", "symmetric"])
@pytest.mark.parametrize(
    ("shape", "width"),
    [
        ((4,), 2),
        ((3,), (11, 7)),
        ((1, 2), 3),
        ((3, 4), ((0, 2), (1, 0))),
        ((2, 3, 2), [[1], [0], [2]]),
        ((0, 3), ((0, 0), (1, 2))),
        ((2, 2), 0),
    ],
)
def test_pad(T, mode, shape, width):
    x = sample(*shape)
    same(tj.pad(T.TensorXf64(x), width, mode), np.pad(x, width, mode))


@pytest.mark.parametrize("shape", [(2, 3), (0, 2)])
@pytest.mark.parametrize("constants", [-0.0, np.nan, (1, 2), ((1, 2), (3, 4))])
def test_pad_with_constants(T, shape, constants):
    x = sample(*shape)
    expected = np.pad(x, (1, 2), constant_values=constants)
    actual = tj.pad(T.TensorXf64(x), (1, 2), constant_values=constants)
    same(actual, expected)
    assert_array_equal(np.signbit(actual.numpy()), np.signbit(expected))


def test_pad_keeps_the_type(T):
    same(tj.pad(T.Bool(True, False), 1, constant_values=True), [True, True, False, True])
    assert type(tj.pad(T.Int32(1, 2), 1, "edge")) is T.Int32


def test_where(T):
    x, y = sample(3, 1), sample(4)
    a, b = T.TensorXf64(x), T.TensorXf64(y)
    same(tj.where(a > 0, a, b), np.where(x > 0, x, y))
    same(tj.where(T.TensorXi([0, 2, -1, 0]), b, 7), np.where([0, 2, -1, 0], y, 7))
    same(tj.where(y > 0, b, 0), np.where(y > 0, y, 0))
    same(tj.where(b > 0, 1.0, -1.0), np.where(y > 0, 1.0, -1.0))
    for values in (sample(3, 2, 4) > 0, np.zeros((2, 2), bool), np.zeros((2, 0), bool)):
        for actual, expected in zip(tj.where(T.TensorXb(values)), np.where(values), strict=True):
            same(actual, expected)
    same(tj.where(T.Float(0, 3, np.nan))[0], [1, 2])


@pytest.mark.parametrize(
    ("shape", "to"), [((3,), (2, 3)), ((2, 1), (3, 2, 4)), ((), (2,)), ((1,), (0,)), ((), ())]
)
def test_broadcast_to(T, shape, to):
    x = sample(*shape)
    same(tj.broadcast_to(T.TensorXf64(x), to), np.broadcast_to(x, to))


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("length", range(10))
def test_searchsorted(T, side, length):
    table = np.array([-np.inf, 0, 1, 1, 1, 2, np.inf, np.nan, np.nan])[:length]
    keys = np.array([[-np.inf, -1, -0.0, 0.5, 1], [1.5, 2, 3, np.inf, np.nan]])
    actual = tj.searchsorted(T.TensorXf(table), T.TensorXf(keys), side)
    same(actual, np.searchsorted(table, keys, side))


def test_searchsorted_promotes_sorts_and_runs_in_loops(T):
    table = T.Int32(1, 3, 5)
    same(tj.searchsorted(table, T.Float(2.5, 3, 3.5)), [1, 1, 2])
    same(tj.searchsorted(table, 3.5), [2])
    same(tj.searchsorted(table, [0, 9]), [0, 3])
    same(tj.searchsorted(T.Int32(5, 1, 3), T.Int32(3, 4), sorter=[1, 2, 0]), [1, 2])
    _, total = tj.while_loop(
        (T.Int32(0, 4), T.UInt32(0)),
        lambda i, _: i < 6,
        lambda i, total: (i + 1, total + tj.searchsorted(table, i)),
    )
    same(total, [6, 4])


@pytest.mark.parametrize(
    "args", [(3,), (0,), (2, 4), (4, 2, -1), (3, 4, 2), (3, 3, 3), (2, 3, -(2**40)), (2, 0)]
)
def test_eye(T, args):
    same(tj.eye(T.TensorXf, *args), np.eye(*args))
    same(tj.eye(*args, dtype=T.TensorXb), np.eye(*args, dtype=bool))


def test_outer(T):
    x, y = sample(2, 2), sample(3, seed=1)
    same(tj.outer(T.TensorXf64(x), T.Float64(y)), np.outer(x, y))
    same(tj.outer(T.Int32(1, 2), y), np.outer([1, 2], y))
    same(tj.outer(T.Float(), T.Float(1, 2)), np.zeros((0, 2)))
    u, v = sample(3, 5), sample(3, 5, seed=1)
    matrix = tj.outer(T.Array3f64(u), T.Array3f64(v))
    assert type(matrix) is T.Matrix3f64
    same(matrix, np.einsum("in,jn->ijn", u, v))
    same(tj.outer(T.Array2f64(u[:2]), T.Array3f64(v)), np.einsum("in,jn->ijn", u[:2], v))


EQUATIONS = [
    ("ij,jk->ik", (2, 3), (3, 4)),
    ("ji,kj", (3, 2), (4, 3)),
    ("ij,jk->ki", (2, 3), (3, 4)),
    ("Ba,ac", (2, 3), (3, 4)),
    ("ii", (3, 3)),
    ("iji->ji", (3, 2, 3)),
    ("ijk->", (2, 3, 4)),
    ("i,i", (3,), (3,)),
    ("i,j->ji", (3,), (2,)),
    ("bi,bi->b", (2, 3), (2, 3)),
    ("bij,bj->bi", (2, 3, 4), (2, 4)),
    ("bqhd,bkhd->bhqk", (2, 3, 2, 4), (2, 5, 2, 4)),
    ("...ij,...jk", (2, 1, 2, 3), (4, 3, 2)),
    ("i...,...i->...", (2, 3, 4), (4, 2)),
    ("ij,jk->ik", (2, 1), (3, 4)),
    ("ij, jk, kl, l -> i", (2, 3), (3, 4), (4, 5), (5,)),
    ("i,i,i->", (3,), (3,), (3,)),
    ("ij,k->i", (2, 3), (4,)),
    (",ij->ji", (), (2, 3)),
    ("ij,jk->ik", (2, 0), (0, 3)),
    ("ij,jk->ik", (0, 2), (2, 3)),
    ("i,i", (0,), (0,)),
    ("ij,ij->ji", (1, 1), (1, 1)),
]


@pytest.mark.parametrize("case", EQUATIONS, ids=lambda case: case[0])
def test_einsum(T, case):
    equation, *shapes = case
    arrays = [sample(*shape, seed=k) for k, shape in enumerate(shapes)]
    expected = np.einsum(equation, *arrays)
    actual = tj.einsum(equation, *map(T.TensorXf64, arrays))
    assert actual.shape == expected.shape
    close(actual, expected, 1e-12)


def test_einsum_takes_lists_of_numbers_and_any_elements(T):
    a, b = np.arange(6).reshape(2, 3), np.arange(12).reshape(3, 4)
    same(tj.einsum(T.TensorXi(a), [0, 30], T.TensorXi(b), [30, 2], [2, 0]), (a @ b).T)
    same(tj.einsum(T.TensorXi(a), [..., 1], b, [1, 2]), a @ b)
    same(tj.einsum("ij,jk", T.TensorXb(a > 2), T.TensorXb(b > 9)), (a > 2) @ (b > 9))
    same(tj.einsum("ij,jk", T.TensorXf16(a), T.TensorXf16(b)), a @ b)


@pytest.mark.parametrize("name", ["Float16", "Float32", "Float64"])
def test_mod_of_floats_has_the_bits_of_numpy(T, name):
    dtype = np.dtype(name.lower())
    limits, random = np.finfo(dtype), np.random.default_rng(0)
    special = [0, 1, 3, 0.1, 7.5, np.inf, np.nan, limits.max, limits.smallest_subnormal]
    scaled = np.ldexp(random.random(40), random.integers(limits.minexp, limits.maxexp, 40))
    values = np.concatenate([special, scaled, random.random(10) * 9]).astype(dtype)
    a, b = (x.ravel() for x in np.meshgrid(*[np.concatenate([values, -values])] * 2))
    with np.errstate(all="ignore"):
        expected = np.mod(a, b)
    actual = tj.mod(getattr(T, name)(a), getattr(T, name)(b)).numpy()
    assert_array_equal(actual, expected)
    assert_array_equal(np.signbit(actual)[expected == 0], np.signbit(expected)[expected == 0])


def test_mod_of_integers_numbers_and_vectors(T):
    a, b = (x.ravel() for x in np.meshgrid(*[np.int32([-(2**31), -7, -1, 0, 2, 7])] * 2))
    with np.errstate(all="ignore"):
        same(tj.mod(T.Int32(a), T.Int32(b)), np.mod(a, b))
    same(tj.mod(T.UInt32(2**32 - 1), 10), [5])
    same(tj.mod(T.Array2f([-1, 4], 0.5), T.Float(3, -3)), [[2, -2], [0.5, -2.5]])
    same(tj.mod(T.TensorXf([[-1], [5]]), T.TensorXf([2, 3])), [[1, 2], [1, 2]])
    assert (tj.mod(-7, 3), tj.mod(-7.5, 2)) == (2, 0.5)
    for divisor, expected in [(0, [np.nan] * 2), (np.inf, [np.inf, 1]), (2, [1, 1])]:
        same(tj.mod(T.Float(-1, 1), divisor), expected)


def test_mod_in_a_loop_with_its_gradient(T):
    def f(x, period):
        def body(i, y):
            return (i + 1, tj.mod(y * 2.3, period))

        return tj.while_loop((T.UInt32(0), x), lambda i, _: i < 3, body)[1]

    x = np.array([0.31, -1.7])
    close(f(T.Float64(x), T.Float64(0.9)), (((x * 2.3) % 0.9 * 2.3) % 0.9 * 2.3) % 0.9)
    tj.check_grads(f, (T.Float64(x), T.Float64(0.9)), order=2)


@pytest.mark.parametrize("boundary", ["zero", "nearest", "wrap", "reflect", "mirror"])
@pytest.mark.parametrize(
    ("shape", "size"),
    [
        ((5, 6), (3, 3)),
        ((4, 5), (2, 4)),
        ((2, 3), (5, 7)),
        ((1, 4), (3, 1)),
        ((3, 4, 3), (3, 2, 3)),
    ],
)
def test_convolution_with_a_kernel(T, boundary, shape, size):
    signal = pytest.importorskip("scipy.signal")
    x, kernel = sample(*shape), sample(*size, seed=1)
    modes = {"zero": "constant", "nearest": "edge", "reflect": "symmetric", "mirror": "reflect"}
    padded = np.pad(x, [(n // 2, (n - 1) // 2) for n in size], modes.get(boundary, boundary))
    actual = tj.convolve(T.TensorXf64(x), T.TensorXf64(kernel), boundary=boundary)
    close(actual, signal.convolve(padded, kernel, "valid", "direct"), 1e-12)
    if boundary == "zero":
        close(actual, signal.convolve(x, kernel, "same", "direct"), 1e-12)


def test_a_kernel_applies_along_the_named_axes(T):
    ndimage = pytest.importorskip("scipy.ndimage")
    x, kernel = sample(4, 2, 5), sample(3, 5, seed=1)
    actual = tj.convolve(T.TensorXf64(x), kernel.tolist(), axis=(2, 0), boundary="wrap")
    close(actual, ndimage.convolve(x, kernel.T[:, None], mode="wrap"), 1e-12)
    ones = tj.ones(T.TensorXf, (3, 3))
    close(tj.convolve(ones * 2, abs(kernel), normalize=True), np.full((3, 3), 2))
    assert tj.convolve(tj.zeros(T.TensorXf, (0, 3)), kernel).shape == (0, 3)


DIFFERENTIABLE = {
    "roll": lambda x, y: tj.roll(x, (1, -1), (0, 1)),
    "pad": lambda x, y: tj.pad(x, (1, 2), constant_values=(y[0, 0], y[1, 1])),
    "pad by reflection": lambda x, y: tj.pad(x, 4, "reflect"),
    "where": lambda x, y: tj.where(x > 0, x, y[0]),
    "broadcast_to": lambda x, y: tj.broadcast_to(x[:, None], (3, 2, 3)),
    "outer": tj.outer,
    "einsum": lambda x, y: tj.einsum("ii,ji,ik->kj", x, y, x),
    "mod": lambda x, y: tj.mod(x * 3, y[0]),
    "convolve": lambda x, y: tj.convolve(x, y, boundary="reflect"),
    "methods": lambda x, y: x.reshape(-1).cumsum().reshape(3, 3).std(0) * y.max() * y.prod(0),
}


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_derivatives_to_second_order(T, name):
    args = T.TensorXf64(sample(3, 3)), T.TensorXf64(sample(2, 3, seed=1))
    tj.check_grads(lambda x, y: tj.sin(DIFFERENTIABLE[name](x, y)), args, order=2)


@pytest.mark.parametrize("name", "sum prod min max mean var std argmin argmax all any".split())
def test_reductions_are_methods_and_numpy_still_computes_on_the_values(T, name):
    x = sample(3, 4) > 0 if name in ("all", "any") else sample(3, 4)
    tensor = (T.TensorXb if x.dtype == bool else T.TensorXf64)(x)
    close(getattr(tensor, name)(), getattr(x, name)())
    close(getattr(tensor.array, name)(), getattr(x, name)())
    kept = getattr(tensor, name)(axis=1, keepdims=True)
    assert kept.shape == (3, 1)
    close(kept, getattr(x, name)(axis=1, keepdims=True))
    by_numpy = getattr(np, name)(tensor, axis=0)
    assert type(by_numpy) is np.ndarray
    assert_allclose(by_numpy, getattr(x, name)(0))


def test_dtype_and_reshape(T):
    for dtype in (T.TensorXf, T.TensorXb, T.UInt64, T.Array3f16, T.Complex2f, T.Complex2f64):
        array = tj.zeros(dtype, 2)
        assert array.dtype == array.numpy().dtype
    x = sample(3, 4)
    same(T.TensorXf64(x).reshape(2, -1), x.reshape(2, -1))
    same(T.Array3f64(x).reshape((6, 2)), x.reshape(6, 2))
    same(T.Float64(x[0]).reshape([2, 2]), x[0].reshape(2, 2))
    same(T.TensorXf64([5]).reshape(()), np.float64(5))
    assert type(np.reshape(T.TensorXf64(x), -1)) is np.ndarray


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (TypeError, "must be an integer", lambda t: tj.roll(t, 1.5)),
        (ValueError, "3 shifts do not go with 2 axes", lambda t: tj.roll(t, (1, 2, 3), (0, 1))),
        (RuntimeError, "no axis 2", lambda t: tj.roll(t, 1, 2)),
        (RuntimeError, "no axis", lambda t: tj.roll(t, 1, 2**70)),
        (TypeError, "must be an integer", lambda t: tj.roll(t, b"a")),
        (TypeError, "must hold integers", lambda t: tj.pad(t, b"a")),
        (ValueError, "cannot be padded by -1", lambda t: tj.pad(t, -1)),
        (TypeError, "must hold integers", lambda t: tj.pad(t, 1.0)),
        (ValueError, "one pair", lambda t: tj.pad(t, (1, 2, 3))),
        (ValueError, "no mode 'mean'", lambda t: tj.pad(t, 1, "mean")),
        (ValueError, "is empty", lambda t: tj.pad(t[:0], 1, "wrap")),
        (ValueError, "takes no", lambda t: tj.pad(t, 1, "edge", constant_values=1)),
        (ValueError, "both", lambda t: tj.where(t > 0, t)),
        (RuntimeError, "does not broadcast", lambda t: tj.broadcast_to(t, (3, 3))),
        (ValueError, "more axes", lambda t: tj.broadcast_to(t[:1], 3)),
        (ValueError, "one axis", lambda t: tj.searchsorted(t, 1)),
        (ValueError, "'left' or 'right'", lambda t: tj.searchsorted(t[0], 1, "up")),
        (TypeError, "tensor type", lambda t: tj.eye(type(t.array), 3)),
        (ValueError, "has size 2", lambda t: tj.einsum("ij,jk", t, t)),
        (ValueError, "has size 3", lambda t: tj.einsum("ii", t)),
        (ValueError, "does not name the axes", lambda t: tj.einsum("i", t)),
        (ValueError, "for 2 operands", lambda t: tj.einsum("ij,jk", t)),
        (ValueError, "no subscript", lambda t: tj.einsum("i.j", t)),
        (ValueError, "must come once", lambda t: tj.einsum("ij->k", t)),
        (ValueError, "needs it too", lambda t: tj.einsum("...j->j", t)),
        (TypeError, "no remainder", lambda t: tj.mod(t > 0, t > 0)),
        (RuntimeError, "Name 2 different", lambda t: tj.convolve(t[None], t)),
        (RuntimeError, "Name 2 different", lambda t: tj.convolve(t, t, axis=(0, 0))),
    ],
)
def test_bad_arguments_are_refused(T, error, words, call):
    with pytest.raises(error, match=words):
        call(tj.ones(T.TensorXf, (2, 3)))


def test_signed_and_unsigned_integers_keep_their_values(T):
    assert_array_equal(tj.searchsorted(T.Int(-5, -2, 0, 3), T.UInt32(0, 1, 2)), [2, 3, 3])
    assert_array_equal(tj.searchsorted(T.UInt32(1, 2, 3), T.Int(-1)), [0])
    assert_array_equal(tj.mod(T.Int(-1), T.UInt32(10)), [9])
    with pytest.raises(TypeError, match="no type holds both"):
        tj.mod(T.Int(-1), T.UInt64(10))
