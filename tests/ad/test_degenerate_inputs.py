"""Singular matrices, far texture positions, saturated formulas and lengths inside control flow."""

import numpy as np
import pytest
from derivatives import close, leaf
from numpy.testing import assert_allclose, assert_array_equal

import tracejit as tj
from tracejit import scalar

SUFFIXES = ["16", "", "64"]


def epsilon(array):
    return 2 * tj.epsilon(array)


def degenerate_matrices(size, count=60):
    """Of every rank, mirrored or not, with equal and with widely different singular values."""
    rng = np.random.default_rng(size)
    left, right = np.linalg.qr(rng.normal(size=(2, count, size, size)))[0]
    values = rng.choice([0, 1, 1, -1, 0.5, 1e-3, 1e-7], (count, 1, size))
    return np.concatenate([left * values @ right, rng.integers(-1, 2, (count, size, size))])


@pytest.mark.parametrize("size", [2, 3, 4])
@pytest.mark.parametrize(
    ("suffix", "scale"), [("16", 300), ("", 1), ("", 1e30), ("", 1e-25), ("64", 1e-200)]
)
def test_any_matrix_has_polar_factors(T, size, suffix, scale):
    x = getattr(T, f"Matrix{size}f{suffix}")((degenerate_matrices(size) * scale).transpose(1, 2, 0))
    a, q, p = (m.numpy().astype(float).transpose(2, 0, 1) for m in (x, *tj.polar_decomp(x)))
    a, p, atol = a / scale, p / scale, 24 * epsilon(x)
    assert_allclose(q @ p, a, atol=atol)
    assert_allclose(q.swapaxes(1, 2) @ q - np.eye(size), 0, atol=atol)
    assert_allclose(p, p.swapaxes(1, 2), atol=atol)
    assert np.linalg.eigvalsh(p).min() > -atol


@pytest.mark.parametrize("scales", [(2, 3, 0), (0, 1, 0), (0, 0, 0), (1, 1, 1e-9)])
def test_a_flattened_transform_has_a_rotation_and_no_negative_scale(T, scales):
    for types in (T, scalar):
        turn = tj.euler_to_quat(types.Array3f(0.3, -2, 1))
        matrix = tj.transform_compose(tj.diag(types.Array3f(scales)), turn, types.Array3f(1, 2, 3))
        parts = tj.transform_decompose(matrix)
        assert_allclose(parts[0].numpy().reshape(3, 3), np.diag(scales), atol=1e-5)
        assert_allclose(tj.transform_compose(*parts).numpy(), matrix.numpy(), atol=1e-5)


def test_the_rotation_of_a_flattened_matrix_has_its_derivative(T):
    # A turn between two axes is their asymmetry over the sum of their singular values.
    x = leaf(T.Matrix3f, np.diag([2.0, 3.0, 0.0]))
    q, _ = tj.polar_decomp(x)
    tj.backward(q[0, 1] + q[0, 2])
    assert_allclose(x.grad.numpy()[..., 0], [[0, 0.2, 0.5], [-0.2, 0, 0], [-0.5, 0, 0]], atol=1e-6)


@pytest.mark.parametrize("name", ["Quaternion4f16", "Complex2f", "Complex2f64"])
def test_zero_to_a_power_is_zero_or_one(T, name):
    cls = getattr(T, name)
    zero, exponents = tj.opaque(cls, 0), tj.value_t(cls)(0, 0.5, 1, 2.5)
    for power in (zero**exponents, tj.power(zero, cls(exponents)), 0 ** cls(exponents)):
        assert_array_equal(power.numpy(), cls(tj.value_t(cls)(1, 0, 0, 0)).numpy())
    assert not (zero**2.5).numpy().any()


def test_complex_numbers_whose_magnitude_overflows_have_roots_logarithms_and_quotients(T):
    z = np.array([3e38 + 3e38j, -3e38 + 2e38j])
    x = T.Complex2f(z.astype(np.complex64))
    assert_allclose(tj.sqrt(x).numpy(), np.sqrt(z), rtol=1e-6)
    assert_allclose(tj.log(x).numpy(), np.log(z), rtol=1e-6)
    assert_allclose((tj.conj(x) / x).numpy(), z.conj() / z, rtol=1e-6)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("steepness", [200, 3000])
def test_a_logistic_has_its_slope_all_the_way_into_saturation(T, suffix, steepness):
    x = getattr(T, f"Float{suffix}")(np.linspace(-800, 800, 6401) / steepness)
    expected = (
        steepness / 4 / np.cosh((steepness * x).numpy().astype(float) / 2).clip(max=1e99) ** 2
    )

    def logistic(x):
        return 1 / (1 + tj.exp(-steepness * x))

    for slope in (tj.jvp(logistic, (x,), (1,))[1], tj.vjp(logistic, x)[1](1)[0]):
        assert_allclose(slope.numpy(), expected, atol=4 * steepness * epsilon(x))
    assert suffix == "16" or np.isfinite(tj.hvp(logistic, x, 1).numpy()).all()


def test_a_quotient_by_a_small_half_has_a_gradient_that_fits(T):
    for divisor in (T.Float16(1e-5), tj.opaque(T.Float16, 1e-5)):
        x = leaf(T.Float16, 2e-5)
        tj.backward(x / divisor * 1e-3)
        close(x.grad, 100, rtol=0.01)


@pytest.mark.parametrize(("suffix", "size"), [("16", 200), ("", 1e30), ("", 1e-30), ("64", 1e200)])
def test_lengths_along_lanes_do_not_overflow(T, suffix, size):
    for name in (f"Float{suffix}", f"TensorXf{suffix}"):
        x = leaf(getattr(T, name), np.tile([size, -size], 5000))
        close(tj.norm(x) / size, 100, rtol=2e-3)
        close(tj.std(x) / size, 1, rtol=2e-3)
        close(tj.normalize(x), np.tile([0.01, -0.01], 5000), rtol=2e-3)
        tj.backward(tj.norm(x))
        close(x.grad, np.tile([0.01, -0.01], 5000), rtol=2e-3)


def test_lengths_of_scalar_arrays_and_python_numbers_do_not_overflow():
    for vector in (scalar.Array2f(3e30, 4e30), scalar.ArrayXf(3e30, 4e30), [3e30, 4e30]):
        assert tj.norm(vector) == pytest.approx(5e30)
    assert tj.norm([3e-200, 4e-200]) == tj.hypot(3e-200, 4e-200) == pytest.approx(5e-200, abs=0)
    assert_allclose(tj.normalize(scalar.Array2f16(300, 400)).numpy(), [0.6, 0.8], rtol=1e-3)


def in_a_loop(f):
    # The state has no derivative until the second iteration.
    def looped(v):
        def body(i, state, total):
            return i + 1, type(v)(v), total + tj.select(i == 1, f(state), 0)

        start = (tj.uint32_array_t(v.x)(0), type(v)(1, 2), type(v.x)(0))
        return tj.while_loop(start, lambda i, *_: i < 2, body)[2]

    return looped


def in_a_branch(f):
    return lambda v: tj.if_stmt((v,), v.x >= 0, f, lambda v: v.x * 0)


@pytest.mark.parametrize("wrap", [in_a_loop, in_a_branch, tj.func, tj.freeze])
@pytest.mark.parametrize(
    "f",
    [
        lambda v: tj.norm(v),
        lambda v: tj.normalize(v + 1).y,
        lambda v: tj.clip(v.x, 0, 3) * tj.safe_sqrt(v.y) + tj.tanh(v.y),
        lambda v: tj.polar_decomp(tj.matrix_t(v)(v.x + 1, v.y, 0, 0))[0][0, 1],
    ],
    ids=["norm", "normalize", "clip", "polar_decomp"],
)
def test_control_flow_keeps_the_derivatives_at_special_points(T, wrap, f):
    wrapped = wrap(f)
    for size in (1, 1e25):
        points = np.array([[0, 3, 0, 3 * size], [0, 4, 2, 4 * size]])
        gradients = []
        for function in (f, wrapped):
            v = leaf(T.Array2f, points)
            tj.backward(function(v))
            gradients.append(v.grad.numpy())
        assert np.isfinite(gradients).all()
        assert_allclose(*gradients, rtol=1e-5)
    v = T.Array2f([0, 3, 0], [0, 4, 2])
    assert_allclose(tj.hvp(wrapped, v, 1).numpy(), tj.hvp(f, v, 1).numpy(), rtol=1e-4, atol=1e-6)


def lookups(T, wrap_mode, positions):
    texels = T.TensorXf([[1], [2], [7]])
    linear = T.Texture1f(texels, wrap_mode=wrap_mode)
    nearest = T.Texture1f(texels, wrap_mode=wrap_mode, filter_mode=tj.FilterMode.Nearest)
    return [f(positions).x for f in (nearest.eval, linear.eval, linear.eval_cubic)]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_clamped_texture_has_its_edge_at_any_distance(T, suffix):
    cls = getattr(T, f"Array1f{suffix}")
    far = tj.largest(cls)
    for k in range(3):
        positions = leaf(cls, np.array([[-np.inf, -far, -9, 9, far, np.inf]]))
        values = lookups(T, tj.WrapMode.Clamp, positions)[k]
        close(values, [1, 1, 1, 7, 7, 7])
        if k:
            tj.backward(values)
            close(positions.grad, 0)


@pytest.mark.parametrize("mode", [tj.WrapMode.Repeat, tj.WrapMode.Mirror])
@pytest.mark.parametrize(("suffix", "periods"), [("", 2.0**20), ("64", 2.0**45)])
def test_a_periodic_texture_is_the_same_at_any_distance(T, mode, suffix, periods):
    cls = getattr(T, f"Array1f{suffix}")
    near = np.array([[0, 0.25, 0.75, 1.5, 0.25, 0, 0]])
    far = near + [periods, periods, periods, periods, -periods, 1e38, -1e38]
    for a, b in zip(lookups(T, mode, cls(far)), lookups(T, mode, cls(near)), strict=True):
        close(a, b.numpy())


@pytest.mark.parametrize("mode", list(tj.WrapMode))
def test_a_nan_position_reads_inside_the_texture_and_blends_to_nan(T, mode):
    nearest, linear, cubic = lookups(T, mode, T.Array1f(T.Float(np.nan, 0.5)))
    close(nearest, [1, 2])
    close(linear, [np.nan, 2])
    close(cubic, [np.nan, 16 / 6])
