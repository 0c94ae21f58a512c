"""`linalg.cg`, against dense solutions, SciPy and finite differences."""

import gc
import weakref

import numpy as np
import pytest
from matrices import read, regular, tensor
from numpy.testing import assert_allclose

import tracejit as tj
from tracejit.linalg import cg

SIZE = 12
MATRIX = regular(SIZE, count=1, symmetric=True)[0]
SIDE = np.sin(np.arange(SIZE) + 1.0)


def diffusion(conductance):
    def apply(u):
        flux = conductance * (tj.roll(u, -1) - u)
        return u - flux + tj.roll(flux, 1)

    return apply


def solved(conductance, b):
    return cg(diffusion(conductance), b, rtol=1e-13)[0]


def dense(conductance):
    difference = np.roll(np.eye(len(conductance)), 1, axis=1) - np.eye(len(conductance))
    return np.eye(len(conductance)) + difference.T * conductance @ difference


@pytest.mark.parametrize("size", [1e-30, 1, 1e30])
def test_it_solves_a_right_side_of_any_size(T, size):
    x, info = cg(T.TensorXf(MATRIX), T.Float(SIDE * size))
    assert_allclose(x.numpy() / size, np.linalg.solve(MATRIX, SIDE), atol=1e-4)
    assert info[0] == 0


@pytest.mark.parametrize(
    "options",
    [
        {"maxiter": 3},
        {"rtol": 0.01},
        {"rtol": 0, "atol": 0.1},
        {"maxiter": 2, "x0": SIDE[::-1].copy()},
        {"maxiter": 2, "M": np.diag(1 / np.diag(MATRIX))},
    ],
)
def test_it_stops_where_scipy_does(T, options):
    sparse = pytest.importorskip("scipy.sparse.linalg")
    expected, status = sparse.cg(MATRIX, SIDE, **options)
    options = {k: tensor(T, v) if isinstance(v, np.ndarray) else v for k, v in options.items()}
    x, info = cg(tensor(T, MATRIX), tensor(T, SIDE), **options)
    assert_allclose(read(x), expected, rtol=1e-10)
    assert info[0] == status


def test_a_pytree_is_one_vector(T):
    def operator(x):
        return {
            "v": 2 * x["v"] + T.Array2f(x["s"].array, 0),
            "s": 3 * x["s"] + T.TensorXf(x["v"].x),
        }

    x, _ = cg(operator, {"s": T.TensorXf([4, 9]), "v": T.Array2f(T.Float(3, 8), 6)})
    assert_allclose(x["s"].numpy(), [1, 2], rtol=1e-4)
    assert_allclose(x["v"].numpy(), [[1, 3], [3, 3]], rtol=1e-4)


def test_degenerate_systems_have_their_documented_outcome(T):
    for diagonal, b in [
        ([1, -2], [1, 1]),
        ([0, 0], [1, 1]),
        ([1, 1], [1, np.nan]),
        ([1, 1], [1, np.inf]),
    ]:
        x, info = cg(T.TensorXf(np.diag(diagonal)), T.Float(b))
        assert np.isnan(x.numpy()).all()
        assert info[0] == -1
    x, info = cg(lambda x: x, T.Float(0, 0), T.Float(1, 2))
    assert (list(x), info[0]) == ([0, 0], 0)
    x, info = cg(lambda x: x * T.Float(2, 0), T.Float(1, 0))
    assert (list(x), info[0]) == ([0.5, 0], 0)
    x, info = cg(T.TensorXf(MATRIX), T.Float(SIDE), rtol=0)
    assert_allclose(x.numpy(), np.linalg.solve(MATRIX, SIDE), atol=1e-6)
    assert len(cg(lambda x: x, T.Float())[0]) == 0


def test_derivatives_by_the_right_side_and_the_captures_match_finite_differences(T):
    conductance, b = T.Float64(1.5 + SIDE[:5]), T.Float64(SIDE[5:10])
    tj.check_grads(solved, (conductance, b), order=2)
    tj.check_grads(lambda k: solved(tj.exp(k), b * k), (T.Float64(0.3),), order=3, modes=["rev"])


def test_derivatives_pass_a_matrix_and_ignore_the_start_and_the_preconditioner(T):
    def function(a, b):
        spd = a @ a.T
        return cg(spd, b, 2 * b, rtol=1e-13, M=lambda r: r / tj.diag(spd))[0]

    tj.check_grads(function, (tensor(T, regular(5)[0]), tensor(T, SIDE[:5])), order=2)


def test_the_gradient_uses_what_the_operator_captured_at_the_time(T):
    k = original = T.Float64(2, 4)
    tj.enable_grad(k)
    x, _ = cg(lambda x: k * x, T.Float64(1, 1))
    k = T.Float64(100)
    tj.backward(x)
    assert_allclose(original.grad.numpy(), [-1 / 4, -1 / 16])


def test_it_works_in_a_scan_and_in_a_frozen_function(T):
    def three_steps(conductance, u):
        return tj.scan(lambda u, _: (solved(conductance, u), None), u, length=3)[0]

    k, u = 1.5 + SIDE[:5], SIDE[5:10]
    expected = np.linalg.matrix_power(dense(k), -3) @ u
    assert_allclose(three_steps(T.Float64(k), T.Float64(u)).numpy(), expected)
    tj.check_grads(three_steps, (T.Float64(k), T.Float64(u)), order=2)

    def gradient(k, u):
        return tj.grad(lambda k: tj.squared_norm(solved(k, u)))(k)

    frozen = tj.freeze(gradient)
    for factor in (1, 2, 30):
        arguments = T.Float64(k * factor), T.Float64(u)
        assert_allclose(frozen(*arguments).numpy(), gradient(*arguments).numpy())
    assert frozen.n_recordings == 1


def test_the_solution_does_not_keep_the_operator_alive(T):
    k = T.Float(2, 4)
    tj.enable_grad(k)
    operator = diffusion(k)
    x, _ = cg(operator, T.Float(1, 2))
    operator = weakref.ref(operator)
    gc.collect()
    assert operator() is None
    tj.backward(tj.squared_norm(x))
    assert k.grad[0] < 0


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        ("cg(lambda x: x, [1.0])", TypeError, "Make it an array"),
        ("cg(lambda x: x, T.Int(1))", TypeError, "traced floats"),
        ("cg(3, b)", TypeError, "a function or a tensor"),
        ("cg(lambda x: (x, x), b)", TypeError, "the result of `operator` must have"),
        ("cg(lambda x: tj.tile(x, 2), b)", RuntimeError, "has width 2, but 4"),
        ("cg(lambda x: x * b, T.Float(1))", RuntimeError, "of the sizes that it gets"),
        (
            "cg(lambda x: tj.scatter(b, x, T.UInt32(0, 1)) or x, b)",
            RuntimeError,
            "change no others",
        ),
        ("cg(lambda x: x, b, T.Float(1, 2, 3))", ValueError, "`x0` has shape"),
        ("cg(lambda x: x, b, rtol=-1)", ValueError, "must be 0 or more"),
    ],
)
def test_bad_arguments_are_refused_and_change_nothing(T, call, error, message):
    b = T.Float(1, 2)
    with pytest.raises(error, match=message):
        eval(call, {"cg": cg, "tj": tj, "T": T, "b": b})
    assert list(b) == [1, 2]


def test_vmap_gives_each_member_its_own_iterations(T):
    k, b = (
        1.5 + np.sin(np.arange(15.0)).reshape(3, 5),
        np.array([SIDE[:5], np.zeros(5), np.ones(5)]),
    )
    expected = [np.linalg.solve(dense(each), side) for each, side in zip(k, b, strict=True)]
    assert_allclose(read(tj.vmap(solved)(tensor(T, k), tensor(T, b))), expected)
    jacobian = tj.jacobian(lambda b: solved(tensor(T, k[0]), b), tensor(T, b[0]))
    assert_allclose(read(jacobian), np.linalg.inv(dense(k[0])))


def test_a_flat_vector_keeps_its_type_beside_a_matrix_of_another(T):
    x, info = cg(T.TensorXi([[2, 0], [0, 2]]), T.Float(1, 2))
    assert (list(x), info[0]) == ([0.5, 1], 0)
