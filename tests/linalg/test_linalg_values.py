"""The results of `linalg`, against NumPy, SciPy and PyTorch and against their definitions."""

import itertools

import numpy as np
import pytest
from matrices import (
    FLOATS,
    FORMS,
    assert_orthonormal,
    assert_small,
    awkward,
    given,
    mT,
    read,
    regular,
    size_of,
    tensor,
    with_spectrum,
)
from numpy.testing import assert_allclose, assert_array_equal

import tracejit as tj
from tracejit import linalg, scalar

scipy_linalg = pytest.importorskip("scipy.linalg")
every_form = pytest.mark.parametrize(("form", "size"), FORMS)
both_types = pytest.mark.parametrize("dtype", FLOATS)
SHAPES = [(5, 2), (2, 5), (3, 7, 4), (2, 1, 3, 6), (40, 23), (1, 3), (3, 1)]


@every_form
@both_types
def test_svd_is_accurate_whatever_the_matrix(T, form, size, dtype):
    a = awkward(size, dtype)
    u, s, vh = read(linalg.svd(given(T, form, a)))
    scale = size_of(a)
    # LAPACK's own error reaches 70 times epsilon, so the product is the sharper test.
    assert_small(s / scale[:, 0] - np.linalg.svdvals(a / scale), dtype, 80)
    assert_small((u * (s[:, None] / scale)) @ vh - a / scale, dtype, 6 * size)
    assert_orthonormal(u, dtype, 4 * size)
    assert_orthonormal(vh, dtype, 4 * size)
    assert (s >= 0).all()
    assert (np.diff(s) <= 0).all()
    assert_small((read(linalg.svdvals(given(T, form, a))) - s) / scale[:, 0], dtype, size)


@every_form
@both_types
def test_eigh_is_accurate_whatever_the_matrix(T, form, size, dtype):
    a = awkward(size, dtype, symmetric=True)
    w, v = read(linalg.eigh(given(T, form, a)))
    scale = size_of(a)
    assert_small(w / scale[:, 0] - np.linalg.eigvalsh(a / scale), dtype, 6 * size)
    assert_small((v * (w[:, None] / scale)) @ mT(v) - a / scale, dtype, 6 * size)
    assert_orthonormal(v, dtype, 4 * size)
    assert (np.diff(w) >= 0).all()


@both_types
def test_every_small_matrix_of_signs_and_zeros_converges(T, dtype):
    """These have the ties and the repeated values on which Jacobi's method is slowest."""
    entries = np.array(list(itertools.product([-1, 0, 1], repeat=9)), dtype)
    square = entries.reshape(-1, 3, 3)
    symmetric = np.zeros((len(entries), 4, 4), dtype)
    symmetric[:, *np.tril_indices(4)] = np.insert(entries, 0, 0, axis=1)
    symmetric += mT(np.tril(symmetric, -1))
    for a in (square, symmetric):
        u, s, vh = read(linalg.svd(given(T, "lanes", a)))
        assert_small(u * s[:, None] @ vh - a, dtype, 24)
    w, v = read(linalg.eigh(given(T, "lanes", symmetric)))
    assert_small(v * w[:, None] @ mT(v) - symmetric, dtype, 24)


@every_form
@both_types
def test_qr_is_accurate_whatever_the_matrix(T, form, size, dtype):
    a = awkward(size, dtype)
    q, r = read(linalg.qr(given(T, form, a)))
    assert_small(q @ (r / size_of(a)) - a / size_of(a), dtype, 4 * size)
    assert_orthonormal(q, dtype, 4 * size)
    assert not np.tril(r, -1).any()


@every_form
@both_types
def test_polar_gives_a_rotation_whatever_the_matrix(T, form, size, dtype):
    a = awkward(size, dtype)
    scale = size_of(a)
    r, p = read(linalg.polar(given(T, form, a)))
    assert_small(r @ (p / scale) - a / scale, dtype, 8 * size)
    assert (np.linalg.det(r) > 0).all()
    assert_orthonormal(r, dtype, 6 * size)
    assert_array_equal(p, mT(p))
    # It is the nearest one if only the smallest singular value may have changed its sign.
    values = np.linalg.eigvalsh(p / scale)
    assert_small(np.minimum(values[:, :2].sum(axis=1), 0) * (size > 1), dtype, 16 * size)


@every_form
def test_factors_have_the_signs_and_options_of_numpy_and_scipy(T, form, size):
    a = np.random.default_rng(1).normal(size=(5, size, size))
    x = given(T, form, a)
    for ours, theirs in zip(read(linalg.qr(x)), np.linalg.qr(a), strict=True):
        assert_allclose(ours, theirs, atol=1e-13)
    assert_allclose(read(linalg.qr(x, mode="r")), np.linalg.qr(a, mode="r"), atol=1e-13)
    for uplo in "LU":
        assert_allclose(read(linalg.eigvalsh(x, uplo)), np.linalg.eigvalsh(a, uplo), atol=1e-13)
    for side in ("left", "right"):
        theirs = zip(*(scipy_linalg.polar(each, side) for each in a), strict=True)
        assert_allclose(read(linalg.polar(x, side, proper=False)), list(theirs), atol=1e-12)
    a = regular(size, symmetric=True) + 0.01 * a[:3]
    for upper in (False, True):
        factor = linalg.cholesky(given(T, form, a), upper=upper)
        assert_allclose(read(factor), np.linalg.cholesky(a, upper=upper), atol=1e-14)


@every_form
@both_types
def test_solutions_leave_a_residual_of_rounding_errors(T, form, size, dtype):
    rng = np.random.default_rng(2)
    a = with_spectrum(rng, np.finfo(dtype).eps ** rng.uniform(0, 0.7, (50, size)))
    a = np.concatenate([a, [np.eye(size)[::-1] + 1e-20]]).astype(dtype)
    b = rng.normal(size=a.shape).astype(dtype)
    x = read(linalg.solve(given(T, form, a), given(T, form, b)))
    assert_small((a @ x - b) / (size_of(a) * size_of(x)), dtype, 2 * size)
    inverse = read(linalg.inv(given(T, form, a)))
    assert_small((a @ inverse - np.eye(size)) / (size_of(a) * size_of(inverse)), dtype, 2 * size)


@pytest.mark.parametrize(("form", "size"), FORMS[1:3] + FORMS[-1:])
def test_determinants_are_as_accurate_as_pytorchs(T, form, size):
    torch = pytest.importorskip("torch")
    # Nearly equal rows of whole numbers, whose products cancel.
    rng = np.random.default_rng(3)
    a = (rng.integers(5000, 9000, (300, 1, size)) + rng.integers(-9, 9, (300, size, size))) * 1.0
    exact = np.linalg.det(a)
    a = a.astype(np.float32)
    allowed = 2 * np.abs(torch.linalg.det(torch.from_numpy(a)).numpy() - exact).mean()
    sign, logarithm = read(linalg.slogdet(given(T, form, a)))
    for det in (linalg.det, tj.det):
        assert np.abs(read(det(given(T, form, a))) - exact).mean() <= allowed
    assert np.abs(sign * np.exp(logarithm) - exact).mean() <= allowed


def test_det_of_small_whole_numbers_is_exact(T):
    a = [[8001, 8005, 7998], [7996, 8003, 8002], [8000, 8006, 8001]]
    exact = round(np.linalg.det(a))
    assert tj.det(T.Matrix3f(a))[0] == pytest.approx(exact, rel=1e-3)
    assert tj.det(T.Matrix3f([[2, 7, 6], [9, 5, 1], [4, 3, 8]]))[0] == -360
    assert linalg.det(T.Matrix2f(4097, 4096, 4098, 4097))[0] == 1


def test_a_determinant_survives_pivots_whose_products_overflow(T):
    a = np.diag([1e200, 1e200, -1e-150, 1e-150, 2e-100])
    assert linalg.det(tensor(T, a)).item() == pytest.approx(-2)


@every_form
def test_solve_triangular_reads_only_what_scipy_does(T, form, size):
    rng = np.random.default_rng(4)
    b = rng.normal(size=(2, size, size))
    for trans, lower, unit in itertools.product((0, "T"), (False, True), (False, True)):
        a = rng.uniform(1, 2, (2, size, size))
        is_read = np.tri(size, k=-unit, dtype=bool)
        a[:, ~(is_read if lower else is_read.T)] = np.nan
        x = linalg.solve_triangular(given(T, form, a), given(T, form, b), trans, lower, unit)
        theirs = scipy_linalg.solve_triangular(a, b, trans, lower, unit, check_finite=False)
        assert_allclose(read(x), theirs, atol=1e-13)


@every_form
@both_types
def test_a_singular_or_indefinite_matrix_gives_nan_and_harms_no_other(T, form, size, dtype):
    a = regular(size, symmetric=True).astype(dtype)
    a[1, -1, :] = a[1, :, -1] = 0
    x, b = given(T, form, a), given(T, form, np.ones_like(a))
    a[1, -1, -1] = -1
    results = [linalg.inv(x), linalg.solve(x, b), linalg.solve_triangular(x, b), linalg.cholesky(x)]
    for result in read((*results, linalg.cholesky(given(T, form, a)))):
        assert np.isnan(result[1]).all()
        assert np.isfinite(result[::2]).all()
    det, sign, logarithm = read((linalg.det(x), *linalg.slogdet(x)))
    assert (det[1], sign[1], logarithm[1]) == (0, 0, -np.inf)


@every_form
@pytest.mark.parametrize("entry", [np.nan, np.inf])
def test_an_entry_that_is_not_finite_gives_nan_and_harms_no_other(T, form, size, entry):
    a = regular(size, symmetric=True)
    a[1, -1, 0] = entry
    x = given(T, form, a)
    results = (*linalg.svd(x), *linalg.eigh(x), *linalg.qr(x), *linalg.polar(x), linalg.pinv(x))
    if np.isnan(entry):
        results += (linalg.inv(x), linalg.det(x), *linalg.slogdet(x))
    for result in read((*results, linalg.cholesky(x))):
        assert np.isnan(result[1]).all()
        assert np.isfinite(result[::2]).all()


@pytest.mark.parametrize("shape", SHAPES)
def test_tensors_of_any_shape_factor_as_in_numpy(T, shape):
    a = np.random.default_rng(5).normal(size=shape)
    x, count = tensor(T, a), min(shape[-2:])
    for full in (False, True):
        ours, theirs = read(linalg.svd(x, full)), np.linalg.svd(a, full)
        assert [each.shape for each in ours] == [each.shape for each in theirs]
        u, s, vh = ours
        assert_allclose(u[..., :count] * s[..., None, :] @ vh[..., :count, :], a, atol=1e-13)
        assert_orthonormal(u, np.float64, 50)
        assert_orthonormal(mT(vh), np.float64, 50)
    for mode in ("reduced", "complete"):
        for ours, theirs in zip(read(linalg.qr(x, mode)), np.linalg.qr(a, mode), strict=True):
            assert_allclose(ours, theirs, atol=1e-12, strict=True)
    assert_allclose(read(linalg.pinv(x)), np.linalg.pinv(a), atol=1e-12, strict=True)
    for side in ("left", "right"):
        for ours, theirs in zip(
            read(linalg.polar(x, side)), scipy_linalg.polar(a, side), strict=True
        ):
            assert_allclose(ours, theirs, atol=1e-12, strict=True)


@pytest.mark.parametrize("rank", [0, 1, 30, 70])
def test_large_matrices_with_repeated_singular_values(T, rank):
    values = np.repeat([[2.0, 0.0]], [rank, 70 - rank], axis=1)
    a = with_spectrum(np.random.default_rng(6), values)
    u, s, vh = read(linalg.svd(tensor(T, a)))
    assert_allclose(s, values, atol=1e-13)
    assert_allclose(u * s[:, None] @ vh, a, atol=1e-13)
    assert_orthonormal(u, np.float64, 100)


@pytest.mark.parametrize("size", [3, 6])
@pytest.mark.parametrize(
    ("a_batch", "b_batch", "columns"),
    [((), (), None), ((2,), (), None), ((), (3,), 2), ((2, 1), (3,), 1), ((1,), (2, 2), 7)],
)
def test_batches_broadcast_as_in_numpy(T, size, a_batch, b_batch, columns):
    rng = np.random.default_rng(7)
    a = rng.normal(size=(*a_batch, size, size))
    b = rng.normal(size=(*b_batch, size, *[columns] * (columns is not None)))
    expected = np.linalg.solve(a, b)
    assert_allclose(read(linalg.solve(tensor(T, a), tensor(T, b))), expected, strict=True)
    x, residuals, rank, s = linalg.lstsq(tensor(T, a), tensor(T, b))
    assert_allclose(read(x), expected, strict=True)
    batch = np.broadcast_shapes(a_batch, b_batch)
    assert (residuals.shape, rank.shape, s.shape) == ((*batch, columns or 1), batch, (*batch, size))


@pytest.mark.parametrize(("rows", "columns"), [(9, 4), (3, 7), (3, 3), (6, 6)])
@pytest.mark.parametrize("rank", [0, 2, 3])
def test_lstsq_gives_numpys_shortest_solution(T, rows, columns, rank):
    rng = np.random.default_rng(8)
    a = rng.normal(size=(rows, rank)) @ rng.normal(size=(rank, columns))
    for b in (rng.normal(size=rows), rng.normal(size=(rows, 2))):
        x, residuals, found, s = read(linalg.lstsq(tensor(T, a), tensor(T, b)))
        theirs = np.linalg.lstsq(a, b)
        assert_allclose(x, theirs[0], atol=1e-12, strict=True)
        assert_allclose(residuals, np.square(a @ theirs[0] - b).sum(axis=0), atol=1e-12)
        assert found == theirs[2] == rank
        assert_allclose(s, theirs[3], atol=1e-13)
    cut = linalg.lstsq(tensor(T, a), tensor(T, b), rcond=0.9)[0]
    assert_allclose(read(cut), np.linalg.lstsq(a, b, rcond=0.9)[0], atol=1e-12)


@pytest.mark.parametrize("shape", [(0, 0), (0, 3, 3), (0, 6, 6), (2, 0, 0), (3, 0), (0, 3)])
def test_empty_tensors_give_numpys_results(T, shape):
    a = np.zeros(shape)
    names = ["svd", "qr", "pinv", "svdvals"]
    if shape[-1] == shape[-2]:
        names += ["eigh", "cholesky", "inv", "det", "slogdet"]
    for name in names:
        ours, theirs = getattr(linalg, name)(tensor(T, a)), getattr(np.linalg, name)(a)
        if not isinstance(ours, tuple):
            ours, theirs = (ours,), (theirs,)
        for x, y in zip(read(ours), theirs, strict=True):
            assert_array_equal(x, y, strict=True, err_msg=name)


def test_results_are_arrays_like_the_operands(T):
    a = T.Matrix3f([[4, 1, 0], [1, 3, T.Float(1, 2)], [0, 1, 5]])
    assert [type(x) for x in linalg.svd(a)] == [T.Matrix3f, T.Array3f, T.Matrix3f]
    assert linalg.svd(a)._fields == np.linalg.svd(np.eye(2))._fields
    assert type(linalg.det(a)) is T.Float
    assert type(linalg.inv(T.Array33f(a))) is T.Array33f
    assert type(linalg.inv(T.Matrix3f16(a))) is T.Matrix3f16
    x = linalg.solve(a, T.Array3f64(1, 2, 3))
    assert type(x) is T.Array3f64
    assert_allclose((T.Matrix3f64(a) @ x).numpy(), [[1, 1], [2, 2], [3, 3]])
    assert_allclose(linalg.solve(a, [1, 2, 3]).numpy(), x.numpy(), rtol=1e-5)
    whole = T.TensorXi([[2, 0], [0, 4]])
    assert linalg.solve(whole, [1.5, 1]).numpy().tolist() == [0.75, 0.25]
    assert linalg.solve(whole.numpy(), T.Float(1, 1)).numpy().tolist() == [0.5, 0.25]
    assert type(linalg.lstsq(whole, [1, 1])[2]) is T.TensorXi
    half = T.TensorXf16(np.diag([300.0] * 3 + [0.001] * 3))
    assert type(linalg.det(half)) is T.TensorXf16
    assert linalg.det(half).item() == pytest.approx(0.027, rel=5e-3)


def test_scalar_arrays_work_too():
    a = regular(3, count=1)[0]
    assert_allclose(linalg.svd(scalar.Matrix3f64(a)).S.numpy(), np.linalg.svdvals(a))
    assert linalg.det(scalar.Matrix3f64(a)) == pytest.approx(np.linalg.det(a))
    assert_allclose(linalg.svdvals(scalar.TensorXf64([a, a])).numpy()[1], np.linalg.svdvals(a))
    a = regular(6, count=1)[0]
    assert_allclose(linalg.inv(scalar.TensorXf64(a)).numpy(), np.linalg.inv(a))


def test_det_trace_and_diag_take_tensors(T):
    a = np.random.default_rng(9).normal(size=(2, 5, 5))
    assert_allclose(read(tj.det(tensor(T, a))), np.linalg.det(a), strict=True)
    assert_allclose(read(tj.trace(tensor(T, a))), np.linalg.trace(a), strict=True)
    assert_array_equal(read(tj.diag(tensor(T, a))), np.linalg.diagonal(a), strict=True)
    for x in (a[0], a[0, 0], a[0, :2], a[0, 0, :1], a[0, 0, :0]):
        assert_array_equal(read(tj.diag(tensor(T, x))), np.diag(x), strict=True)
    assert tj.trace(T.TensorXi([[1, 2], [3, 4]])).item() == 5


def test_inverse_of_a_tensor_is_elementwise_and_points_to_inv(T):
    with pytest.warns(DeprecationWarning, match=r"elementwise.*linalg\.inv"):
        assert tj.inverse(T.TensorXf([[1, 2], [4, 8]])).numpy().tolist() == [
            [1, 0.5],
            [0.25, 0.125],
        ]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        ("inv(ones(2, 3))", ValueError, r"linalg.inv\(\): needs a square matrix.*\(2, 3\)"),
        ("svd(ones(3))", ValueError, r"linalg.svd\(\): needs a matrix.*\(3,\)"),
        ("det(T.Array3f(1))", TypeError, r"linalg.det\(\): needs a tensor, or a square.*Array3f"),
        ("det([[1.0]])", TypeError, r"linalg.det\(\)"),
        ("solve(ones(5, 3, 3), ones(5, 3))", ValueError, "needs a last axis of size 1"),
        ("solve(ones(3, 3), ones())", ValueError, "does not suit"),
        ("solve(ones(2, 3, 3), ones(4, 3, 1))", RuntimeError, r"linalg.solve\(\)"),
        ("solve(T.Matrix3f(1), T.Array2f(1))", TypeError, "vector or a matrix of 3 rows"),
        ("solve(T.Matrix3f(1), ones(3))", TypeError, "vector or a matrix of 3 rows"),
        ("solve(ones(3, 3), T.Array3f(1))", TypeError, "a tensor or a flat array"),
        ("qr(ones(2, 2), 'raw')", ValueError, "`mode` must be one of"),
        ("eigh(ones(2, 2), 'X')", ValueError, "`UPLO` must be one of"),
        ("lstsq(ones(2, 2), ones(2), float('nan'))", ValueError, "`rcond` must be a number"),
    ],
)
def test_bad_operands_are_refused(T, call, error, message):
    with pytest.raises(error, match=message):
        eval(call, {**vars(linalg), "T": T, "ones": lambda *shape: tensor(T, np.ones(shape))})
