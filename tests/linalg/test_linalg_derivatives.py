"""The derivatives of `linalg`: against finite differences and PyTorch, and in control flow."""

import numpy as np
import pytest
from matrices import given, mT, read, regular, rotations, tensor, with_spectrum
from numpy.testing import assert_allclose

import tracejit as tj
from tracejit import linalg

FORMS = [("lanes", 2), ("lanes", 3), ("tensor", 3), ("tensor", 5)]
every_form = pytest.mark.parametrize(("form", "size"), FORMS)
FUNCTIONS = {
    "svd": linalg.svd,
    "svdvals": linalg.svdvals,
    "eigh": linalg.eigh,
    "eigvalsh": lambda a: linalg.eigvalsh(a, "U"),
    "qr": linalg.qr,
    "cholesky": linalg.cholesky,
    "polar": linalg.polar,
    "inv": linalg.inv,
    "pinv": linalg.pinv,
    "det": linalg.det,
    "slogdet": linalg.slogdet,
}
SYSTEMS = {
    "solve": linalg.solve,
    "upper": linalg.solve_triangular,
    "lower, transposed": lambda a, b: linalg.solve_triangular(a, b, "T", lower=True),
    "unit": lambda a, b: linalg.solve_triangular(a, b, lower=True, unit_diagonal=True),
    "lstsq": linalg.lstsq,
}


def total(x):
    """The sum of all entries, as a flat array."""
    return tj.sum(tj.ravel(x))


def gradient(f, x):
    return read(tj.vjp(lambda a: total(f(a)), x)[1](1)[0])


@every_form
@pytest.mark.parametrize("name", FUNCTIONS)
def test_two_orders_match_finite_differences(T, form, size, name):
    a = regular(size, symmetric=name in ("eigh", "eigvalsh", "cholesky"))
    tj.check_grads(FUNCTIONS[name], (given(T, form, a),), order=2)


@every_form
@pytest.mark.parametrize("name", SYSTEMS)
def test_two_orders_of_systems_match_finite_differences(T, form, size, name):
    a = regular(size, symmetric=True) + 0.2 * regular(size, seed=1)
    b = regular(size, seed=2)
    b = b[..., 0] if form == "lanes" else b[..., :2]
    tj.check_grads(SYSTEMS[name], (given(T, form, a), given(T, form, b)), order=2)


@pytest.mark.parametrize("name", ["svd", "polar", "det", "inv", "qr"])
@pytest.mark.parametrize(("form", "size"), [("lanes", 2), ("tensor", 5)])
def test_third_derivatives_match_finite_differences(T, form, size, name):
    tj.check_grads(FUNCTIONS[name], (given(T, form, regular(size)),), order=3, modes=["rev"])


@pytest.mark.parametrize("shape", [(5, 3), (2, 3, 5)])
@pytest.mark.parametrize(
    "function",
    [
        lambda a: linalg.svd(a, full_matrices=False),
        linalg.qr,
        linalg.polar,
        linalg.pinv,
        lambda a: linalg.lstsq(a, tj.sin(a[..., :2])),
    ],
    ids=["svd", "qr", "polar", "pinv", "lstsq"],
)
def test_rectangles_match_finite_differences(T, shape, function):
    tj.check_grads(function, (tensor(T, np.random.default_rng(0).normal(size=shape)),), order=2)


@pytest.mark.parametrize("factor", [linalg.svd, lambda a: linalg.qr(a, "complete")])
def test_the_columns_that_complete_a_basis_follow_its_space(T, factor):
    def projections(a):
        basis = factor(a)[0]
        return basis[:, :2], basis[:, 2:] @ basis[:, 2:].T

    tj.check_grads(projections, (tensor(T, np.random.default_rng(0).normal(size=(5, 2))),), order=2)


@pytest.mark.parametrize("size", [3, 5])
def test_lstsq_has_derivatives_among_matrices_of_one_rank(T, size):
    rng = np.random.default_rng(0)
    left, right, b = (tensor(T, rng.normal(size=s)) for s in [(size, 2), (2, size), (size,)])
    tj.check_grads(lambda x, y, b: linalg.lstsq(x @ y, b, 1e-9)[:2], (left, right, b), order=2)


@pytest.mark.parametrize("size", [3, 5])
def test_a_shared_operand_gets_the_sum_of_its_gradients(T, size):
    a, b = regular(size), regular(size, seed=1)
    tj.check_grads(linalg.solve, (tensor(T, a[0]), tensor(T, b)), order=2)
    tj.check_grads(linalg.solve, (tensor(T, a), tensor(T, b[0, 0])), order=2)


@pytest.mark.parametrize("name", ["det", "cholesky", "svd", "inv"])
def test_an_entry_that_all_lanes_share_gets_the_sum_of_its_gradients(T, name):
    def function(shared, own):
        return FUNCTIONS[name](T.Matrix3f64(shared, 0.3, 0.1, 0.2, 2, 0.4, 0.1, 0.5, own))

    tj.check_grads(function, (T.Float64(3), T.Float64(1, 1.5, 5)), order=2)


def test_det_trace_and_diag_of_tensors_match_finite_differences(T):
    def function(a):
        return tj.det(a), tj.trace(a), tj.diag(a), tj.diag(a[0, 0])

    tj.check_grads(function, (tensor(T, regular(5)),), order=2)


def repeated(size):
    """The identity, a rotation, and matrices whose singular values are partly equal."""
    rng = np.random.default_rng(0)
    values = np.ones((2, size))
    values[:, 0] = [3, 0.25]
    return np.concatenate([[np.eye(size)], rotations(rng, 1, size), with_spectrum(rng, values)])


@every_form
def test_polar_has_every_derivative_at_repeated_singular_values(T, form, size):
    tj.check_grads(linalg.polar, (given(T, form, repeated(size)),), order=2)
    inverted_or_flat = np.ones((2, size))
    inverted_or_flat[:, -1] = [-0.5, 0]
    a = with_spectrum(np.random.default_rng(0), inverted_or_flat)
    tj.check_grads(linalg.polar, (given(T, form, a),), order=2)


@every_form
def test_what_is_smooth_at_repeated_values_has_its_derivative(T, form, size):
    def function(a):
        u, s, vh = linalg.svd(a)
        w = linalg.eigvalsh(a @ (a.mT if form == "tensor" else a.T))
        return u @ vh, total(s**3), total(tj.log(w))

    tj.check_grads(function, (given(T, form, repeated(size)),))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_clipped_singular_values_have_their_derivative_at_rest(T, dtype):
    def clipped(a):
        u, s, vh = linalg.svd(a)
        return a + u @ tj.diag(tj.clip(s, 0.9, 1.1) - s) @ vh

    a = repeated(3)[:2].astype(dtype)
    assert_allclose(gradient(clipped, given(T, "lanes", a)), np.ones_like(a))


@every_form
@pytest.mark.parametrize("name", ["svd", "eigh", "polar", "pinv"])
def test_derivatives_stay_finite_at_repeated_values_and_zeros(T, form, size, name):
    a = np.concatenate([repeated(size), np.ones((1, size, size)), np.zeros((1, size, size))])

    def loss(a):
        results = FUNCTIONS[name](a)
        return sum(total(x) for x in (results if isinstance(results, tuple) else [results]))

    x = given(T, form, a.astype(np.float32))
    assert np.abs(gradient(loss, x)).max() < 100
    assert np.isfinite(read(tj.hvp(loss, x, x @ x))).all()


@pytest.mark.parametrize(("form", "size"), [*FORMS, ("lanes", 4)])
def test_det_has_two_derivatives_at_singular_matrices(T, form, size):
    values = np.tri(size, k=-1)[-3:] * 1.5
    a = with_spectrum(np.random.default_rng(0), values)
    a = np.concatenate([a, [np.eye(size, k=1), np.diag(values[-1]), np.zeros((size, size))]])
    tj.check_grads(linalg.det, (given(T, form, a),), order=2)


@pytest.mark.parametrize(("form", "size"), [("lanes", 4), ("tensor", 20)])
def test_single_precision_gradients_are_pytorchs(T, form, size):
    torch = pytest.importorskip("torch")
    a, weights = regular(size) / (size / 4), regular(size, seed=1)

    def loss(library, a, weights, total):
        u, s, vh = library.svd(a)
        spd = a @ (a.mT if hasattr(a, "requires_grad") or form == "tensor" else a.T)
        w, v = library.eigh(spd)
        matrices = [u @ vh, library.inv(a), library.cholesky(spd), *library.qr(a)]
        numbers = [s, w, library.slogdet(a)[1], library.det(a)]
        return sum(map(total, [m @ weights for m in matrices] + numbers)) + total(abs(v))

    theirs = torch.tensor(a, requires_grad=True)
    loss(torch.linalg, theirs, torch.tensor(weights), torch.sum).backward()
    x, weights = (given(T, form, each.astype(np.float32)) for each in (a, weights))
    ours = gradient(lambda x: loss(linalg, x, weights, total), x)
    assert_allclose(ours, theirs.grad, atol=1e-4 * np.abs(ours).max())


@pytest.mark.parametrize(("form", "size"), [("lanes", 3), ("tensor", 5)])
@pytest.mark.parametrize("name", ["inv", "cholesky", "qr", "slogdet"])
def test_a_singular_matrix_that_is_not_used_spoils_no_gradient(T, form, size, name):
    a = regular(size, symmetric=True)
    a[1] = 0

    def loss(a):
        result = FUNCTIONS[name](a)
        result = result[1] if isinstance(result, tuple) else result
        is_used = T.Bool(True, False, True)
        if form == "tensor":
            return result[::2]
        return tj.select(is_used, result, type(result)(0))

    slopes = gradient(loss, given(T, form, a))
    assert not slopes[1].any()
    assert np.isfinite(slopes).all()


def relax(a):
    u, s, vh = linalg.svd(a)
    turned = 0.8 * linalg.polar(a)[0] + 0.1 * (u @ tj.diag(s * s) @ vh)
    return turned + linalg.inv(a).T * (0.1 * linalg.det(a))


@pytest.mark.parametrize("size", [2, 3])
def test_small_matrices_work_in_loops_branches_and_functions(T, size):
    x = given(T, "lanes", regular(size, count=4))
    trips = T.UInt32(0, 1, 2, 3)

    def unrolled(a):
        for i in range(3):
            a = tj.select(i < trips, relax(a), a)
        return a

    def looped(a, step=relax):
        return tj.while_loop(
            (T.UInt32(0), a), lambda i, _: i < trips, lambda i, a: (i + 1, step(a))
        )[1]

    def branched(a):
        for i in range(3):
            a = tj.if_stmt((a,), i < trips, relax, lambda a: a)
        return a

    def curvature(f):
        return read(tj.hvp(lambda a: total(f(a)), x, x.T))

    shared = tj.func(relax)
    for f in (looped, branched, lambda a: looped(a, shared)):
        assert_allclose(read(f(x)), read(unrolled(x)))
        assert_allclose(gradient(f, x), gradient(unrolled, x))
        assert_allclose(curvature(f), curvature(unrolled))


def test_an_svd_and_its_gradient_are_one_kernel(T):
    x = given(T, "lanes", regular(3, count=100))
    tj.enable_grad(x)
    tj.kernel_history()
    with tj.scoped_set_flag(tj.JitFlag.KernelHistory):
        tj.backward(tj.sum(linalg.svd(x).S))
        tj.eval(x.grad)
    assert len(tj.kernel_history()) == 1
    u, _, vh = np.linalg.svd(read(x))
    assert_allclose(read(x.grad), u @ vh, atol=1e-14)


@pytest.mark.parametrize(("form", "size"), [("lanes", 3), ("tensor", 3), ("tensor", 5)])
def test_frozen_functions_replay_values_and_gradients(T, form, size):
    def step(a):
        return tj.vjp(lambda a: total(linalg.slogdet(a)[1]), a)[1](1)[0], linalg.svdvals(a)

    frozen = tj.freeze(step)
    for seed, count in enumerate([3, 3, 7]):
        a = regular(size, count, seed)
        slopes, values = read(frozen(given(T, form, a)))
        assert_allclose(slopes, mT(np.linalg.inv(a)))
        assert_allclose(values, np.linalg.svdvals(a))
    assert frozen.n_recordings == (1 if form == "lanes" else 2)


@pytest.mark.parametrize("size", [3, 5])
def test_vmap_and_jacobians_batch_the_factorisations(T, size):
    a, b = regular(size, count=4), regular(size, count=4, seed=1)

    def function(a, b):
        return linalg.solve(a, b), linalg.polar(a)[0], linalg.svdvals(a), linalg.det(a)

    for b_axis, sides in [(0, b), (None, b[0])]:
        batched = tj.vmap(function, in_axes=(0, b_axis))(tensor(T, a), tensor(T, sides))
        whole = function(tensor(T, a), tensor(T, sides))
        for ours, theirs in zip(read(batched), read(whole), strict=True):
            assert_allclose(ours, theirs, atol=1e-13)
    inverse = np.linalg.inv(a[0])
    hessian = tj.hessian(lambda x: linalg.slogdet(x)[1], tensor(T, a[0]))
    assert_allclose(read(hessian).ravel(), -np.einsum("jk,li->ijkl", inverse, inverse).ravel())


def test_a_small_determinant_does_not_overflow_between_pivots(T):
    for tensor_type, big in ((T.TensorXf, 1e20), (T.TensorXf64, 1e200)):
        for diagonal, expected in (([big, big, 0], 0), ([big, big, 1 / big, 1 / big], 1)):
            found = tj.linalg.det(tensor_type(np.diag(diagonal))).item()
            assert found == pytest.approx(expected, rel=1e-5)
