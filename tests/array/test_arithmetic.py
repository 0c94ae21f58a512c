"""Operators and mathematical functions give NumPy's values, for every kind of array."""

import operator

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tracejit as tj
from tracejit import scalar

RNG = np.random.default_rng(0)
NUMPY_NAMES = {name: name for name in "sqrt exp exp2 log log2 sin cos tan sinh cosh tanh".split()}
NUMPY_NAMES |= {f"a{name}": f"arc{name}" for name in "sin cos tan sinh cosh tanh".split()}
NUMPY_NAMES |= {"rcp": "reciprocal", "abs": "abs", "square": "square"}
OPERATORS = "add sub mul truediv pow lt le gt ge eq ne".split()


@pytest.mark.parametrize("name", OPERATORS)
def test_operators_are_numpys(T, name):
    function = getattr(operator, name)
    families = [(T.Float64, (5,)), (T.Array3f64, (3, 5)), (T.ArrayXf64, (5, 2))]
    families += [(T.TensorXf64, (2, 3)), (scalar.Array3f64, (3,)), (scalar.ArrayXf64, (5,))]
    for cls, shape in families:
        a, b = RNG.integers(1, 4, (2, *shape)) / 2
        assert_allclose(function(cls(a), cls(b)).numpy(), function(a, b))
        assert_allclose(function(cls(a), b.tolist()).numpy(), function(a, b))
        assert_allclose(function(1.5, cls(b)).numpy(), function(1.5, b))


def test_operands_are_promoted(T):
    for result, expected in [
        (T.Int32(1) + 1.5, T.Float),
        (T.Float16(1) * 1.5, T.Float16),
        (T.UInt8(1) + 1, T.UInt8),
        (T.Bool(True) + 1, T.Int32),
        (T.Int32(1) + T.UInt32(1), T.UInt32),
        (tj.detached_t(T.Float64)(1) * T.Array2f(1), T.Array2f64),
        (scalar.Array3i(1) * T.Float(1), T.Array3f),
        (T.TensorXi([1]) + T.Float(1), T.TensorXf),
        (np.float32(2) * T.Float(1), T.Float),
        (T.Int32(1) * np.float32(1.5), T.Float),
    ]:
        assert type(result) is expected


def test_tensors_broadcast_and_sum_their_gradients(T):
    a, b = RNG.normal(size=(2, 1, 3)), RNG.normal(size=(4, 1))
    x, y = T.TensorXf64(a), T.TensorXf64(b)
    tj.enable_grad(y)
    assert_allclose((x * y).numpy(), a * b)
    tj.backward(x * y)
    assert_allclose(y.grad.numpy(), np.full((4, 1), a.sum()))


def test_a_value_that_a_vector_holds_twice_gets_both_gradients(T):
    x = T.Float(1)
    tj.enable_grad(x)
    tj.set_grad(T.Array2f(x, x), T.Array2f(2, 3))
    assert x.grad[0] == 5


def test_mismatches_name_their_cause(T):
    for compute, error, cause in [
        (lambda: T.Float(1, 2) + T.Float(1, 2, 3), RuntimeError, "2 and 3"),
        (lambda: T.Array2f(1) + T.Array3f(1), RuntimeError, "Array2f and .*Array3f"),
        (lambda: T.TensorXf([1, 2]) + T.TensorXf([1, 2, 3]), RuntimeError, r"\(3,\)"),
        (lambda: T.UInt32(1) + -1, RuntimeError, "-1"),
        (lambda: T.Int32(1) / 2, TypeError, "//"),
        (lambda: T.Float(1) // 2, TypeError, "floor"),
        (lambda: tj.sqrt(T.Int32(1)), RuntimeError, "Int"),
        (lambda: T.Complex2f(1) < 1, RuntimeError, "order"),
    ]:
        with pytest.raises(error, match=cause):
            compute()


def test_another_class_gets_its_turn_as_the_right_operand(T):
    class Unit:
        def __rmul__(self, other):
            return len(other)

    assert T.Float(1, 2) * Unit() == 2


def test_traced_quotients_truncate_and_scalar_ones_are_pythons(T):
    a, b = [7, -7, 7, -7], [2, 2, -2, -2]
    assert list(T.Int32(a) // b) == [3, -3, -3, 3]
    assert list(T.Int32(a) % b) == [1, -1, 1, -1]
    assert list(scalar.Array4i(a) // b) == list(map(operator.floordiv, a, b))
    assert list(scalar.Array4i(a) % b) == list(map(operator.mod, a, b))


@pytest.mark.parametrize("exponent", [0, 1, 2, 5, -3, 2.0, 101, -101, 2**24 + 1])
def test_whole_powers_keep_the_sign(T, exponent):
    base = np.array([-1.0, -1.25, 0.75])
    with np.errstate(over="ignore"):
        assert_allclose((T.Float(base) ** exponent).numpy(), base**exponent, rtol=1e-6)


@pytest.mark.parametrize("name", NUMPY_NAMES)
def test_functions_of_real_and_complex_numbers_are_numpys(T, name):
    ours, theirs = getattr(tj, name), getattr(np, NUMPY_NAMES[name])
    x = RNG.uniform(0.1, 0.9, (3, 4)) + (name == "acosh")
    assert_allclose(ours(T.Array3f64(x)).numpy(), theirs(x), rtol=1e-13)
    assert_allclose(ours(scalar.Array3f64(x[:, 0])).numpy(), theirs(x[:, 0]), rtol=1e-13)
    assert ours(float(x[0, 0])) == pytest.approx(theirs(x[0, 0]), rel=1e-14)
    z = RNG.normal(size=40) * 2 + RNG.normal(size=40) * 2j
    assert_allclose(ours(T.Complex2f64(z)).numpy(), theirs(z), rtol=1e-12)


@pytest.mark.parametrize("name", ["sqrt", "rcp", "log", "tan", "asin", "acosh", "atanh"])
def test_complex_derivatives_are_those_of_finite_differences(T, name):
    z = np.array([0.3 + 0.4j, -2 - 0.1j, 0.7j])
    x = T.Complex2f64(z)
    tj.enable_grad(x)
    x.grad = T.Complex2f64(1)
    function = getattr(np, NUMPY_NAMES[name])
    expected = (function(z + 1e-6) - function(z - 1e-6)) / 2e-6
    assert_allclose(tj.forward_to(getattr(tj, name)(x)).numpy(), expected, rtol=1e-6)


def test_extreme_magnitudes_do_not_overflow(T):
    z = np.array([3e30 + 4e30j, 3e-30 - 4e-30j, 0], np.complex64)
    assert_allclose(abs(T.Complex2f(z)).numpy(), abs(z), rtol=1e-6)
    assert_allclose(tj.sqrt(T.Complex2f(z)).numpy(), np.sqrt(z), rtol=1e-6)
    a, b = np.float32([3e30, 3e-30, 0, np.inf, np.nan]), np.float32([4e30, 4e-30, 0, np.nan, 1])
    assert_allclose(tj.hypot(T.Float(a), T.Float(b)).numpy(), np.hypot(a, b), rtol=1e-6)


@pytest.mark.parametrize("name", ["sqrt", "log", "exp", "sin", "acos", "acosh", "atanh"])
@pytest.mark.parametrize(("suffix", "rtol"), [("f16", 2e-3), ("f", 1e-5), ("f64", 1e-13)])
def test_a_real_quaternion_acts_as_a_complex_number(T, name, suffix, rtol):
    cls = getattr(T, f"Quaternion4{suffix}")
    w = np.array([0, 1e-20, 0.5, 2, -0.25, -4]).astype(cls(0).numpy().dtype)
    result = getattr(tj, name)(cls(0, 0, 0, tj.value_t(cls)(w))).numpy()
    with np.errstate(divide="ignore"):
        expected = getattr(np, name.replace("a", "arc", name[0] == "a"))(w.astype(complex))
    atol = rtol if name == "atanh" else 0
    np.testing.assert_allclose(result[3], expected.real, rtol=rtol, atol=atol)
    np.testing.assert_allclose(result[0], expected.imag, rtol=rtol)
    assert not result[1:3].any()


def test_a_real_quaternion_has_first_and_second_derivatives_across_the_axis(T):
    def of(function, w):
        return lambda x: function(T.Quaternion4f64(x, 0, 0, w))

    zero, one = T.Float64(0), T.Float64(1)
    _, slope = tj.jvp(of(tj.sqrt, 1e-20), (zero,), (one,))
    np.testing.assert_allclose(slope.x, 0.5 / 1e-10, rtol=1e-12)
    # The real part is e^w cos(x).
    curvature = tj.hvp(lambda x: of(tj.exp, 1)(x).w, zero, one)
    np.testing.assert_allclose(curvature, -np.e, rtol=1e-12)


def test_quaternions_follow_hamiltons_rules():
    i, j, k, one = map(scalar.Quaternion4f64, np.eye(4))
    assert list(i * j) == list(k) == list(-(j * i))
    assert list(i * j * k) == list(-one)
    for q in (scalar.Quaternion4f64(1, -2, 0.5, 3), one * 4, one * -4):
        for same in (tj.exp(tj.log(q)), tj.square(tj.sqrt(q)), q * q / q, (q**0.5) ** 2):
            assert_allclose(same.numpy(), q.numpy(), atol=1e-10)


@pytest.mark.parametrize("size", [2, 3, 4])
def test_matrix_algebra_is_numpys(T, size):
    a, b = RNG.normal(size=(2, 5, size, size))
    cls = getattr(T, f"Matrix{size}f64")
    x, y = cls(a.transpose(1, 2, 0)), cls(b.transpose(1, 2, 0))
    for result, expected in [
        (x * y, a @ b),
        (tj.matmul(x, y, At=True), a.transpose(0, 2, 1) @ b),
        (x / y, a @ np.linalg.inv(b)),
        (x**3, a @ a @ a),
        (x**-1, np.linalg.inv(a)),
        (x * 2 + 1, a * 2 + np.eye(size)),
        (x @ y[0], np.einsum("nij,nj->ni", a, b[:, 0])),
        (y[0] @ x, np.einsum("nij,ni->nj", a, b[:, 0])),
        (tj.det(x), np.linalg.det(a)),
        (tj.trace(x), np.einsum("nii", a)),
        (tj.frob(x), (a * a).sum((1, 2))),
    ]:
        assert_allclose(np.moveaxis(result.numpy(), -1, 0), expected, rtol=1e-9)


def test_select_takes_numbers_vectors_and_pytrees(T):
    mask = T.Bool(True, False)
    assert list(tj.select(mask, 1, 2.5)) == [1, 2.5]
    assert tj.select(mask, T.Array2f(1, 2), 0).numpy().tolist() == [[1, 0], [2, 0]]
    tree = tj.select(mask, {"a": (T.Int32(1), None)}, {"a": (T.Int32(2), None)})
    assert (list(tree["a"][0]), tree["a"][1]) == ([1, 2], None)
    assert list(T.Float(3, 4) & mask) == [3, 0]


def test_safe_functions_have_finite_values_and_derivatives(T):
    for function, values, slopes in [
        (tj.safe_sqrt, [0, 0, 0.5, 1, 2], [0, 0, 1, 0.5, 0.25]),
        (tj.safe_asin, np.arcsin([-1, 0, 0.25, 1, 1]), [0, 1, 4 / 15**0.5, 0, 0]),
    ]:
        x = T.Float(-1, 0, 0.25, 1, 4)
        tj.enable_grad(x)
        assert_allclose(function(x).numpy(), values, rtol=1e-6)
        tj.backward(function(x))
        assert_allclose(x.grad.numpy(), slopes, rtol=1e-6)


def test_bit_functions_are_pythons(T):
    values = [1, 6, 2**31 + 4]
    x = T.UInt32(values)
    assert list(tj.popcnt(x)) == [tj.popcnt(v) for v in values] == [v.bit_count() for v in values]
    assert list(tj.log2i(x)) == [v.bit_length() - 1 for v in values]
    assert list(tj.mul_wide(x, x)) == [v * v for v in values]
    assert (
        list(tj.mul_hi(x, x)) == [tj.mul_hi(v, v) for v in values] == [v * v >> 32 for v in values]
    )
    assert_array_equal(tj.reinterpret_array(T.Float, x).numpy(), np.uint32(values).view("f4"))
