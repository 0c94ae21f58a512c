"""NumPy's operators, ufuncs and arrays never lose a derivative silently."""

import operator
import warnings

import numpy as np
import pytest

import tracejit as tj

pytestmark = pytest.mark.filterwarnings("error")

A, X = np.array([2.5, 3.5, 7.25], np.float32), np.array([1, 2, 3], np.float32)
# Each operator, and its derivative by the right operand.
SLOPES = {
    "add": np.ones(3),
    "sub": -np.ones(3),
    "mul": A,
    "truediv": -A / X**2,
    "pow": A**X * np.log(A),
    "mod": -(A // X),
}


def tracked(x):
    tj.enable_grad(x)
    return x


def assert_close(actual, expected):
    np.testing.assert_allclose(np.array(actual).ravel(), np.ravel(expected), 1e-5)


@pytest.mark.parametrize("name", SLOPES)
@pytest.mark.parametrize("prefix", ["", "i"])
@pytest.mark.parametrize("cls", ["Float", "TensorXf", "Array3f"])
def test_an_ndarray_on_the_left_keeps_the_derivative(T, name, prefix, cls):
    x = tracked(getattr(T, cls)(X))
    y = getattr(operator, prefix + name)(A.copy(), x)
    assert type(y) is type(x)
    assert_close(y, getattr(operator, name)(A, X))
    tj.backward(y)
    assert_close(x.grad, SLOPES[name])


@pytest.mark.parametrize("shape", [(3,), (2, 3), (3, 3)])
@pytest.mark.parametrize("cls", ["Float", "TensorXf", "Array3f"])
def test_a_matrix_product_keeps_the_derivative(T, shape, cls):
    a, x = np.arange(np.prod(shape), dtype=np.float32).reshape(shape), tracked(getattr(T, cls)(X))
    y = a @ x
    assert_close(y, a @ X)
    tj.backward(y)
    assert_close(x.grad, a.reshape(-1, 3).sum(0))


def test_an_ndarray_with_an_item_for_each_lane_scales_the_lanes(T):
    v = tracked(T.Array2f(T.Float(X), T.Float(2 * X)))
    tj.backward(A * v)
    assert_close(v.grad, [A, A])


def test_other_holders_of_an_ndarray_see_an_update_in_place(T):
    total = alias = A.copy()
    total += tracked(T.Float(X))
    assert tj.grad_enabled(total)
    assert_close(alias, A + X)


def test_without_a_derivative_the_result_is_numpys(T):
    x = tracked(T.Float(X))
    for result in (A * T.Float(X), np.sin(T.Float(X)), A < x, np.isnan(x), np.floor(x), A // x):
        assert type(result) is np.ndarray
    with tj.suspend_grad():
        assert type(A * x) is type(np.sin(x)) is np.ndarray


def test_a_numpy_scalar_on_the_left_is_a_number(T):
    x = T.Float(X)
    assert type(np.float64(2) * x) is type(np.int32(2) ** x) is T.Float
    assert type(np.float32(2) < x) is T.Bool
    assert list(np.float32(2) < x) == [False, False, True]


def test_an_ndarray_on_the_left_works_in_traced_code_to_second_order(T):
    def looped(x):
        return tj.while_loop(
            (T.UInt32(0), x + 0), lambda i, y: i < 2, lambda i, y: (i + 1, A * y * x)
        )[1]

    def cubic(x):
        return A * (A * x) * x * x

    def branched(x):
        return tj.if_stmt((x,), x > 0, cubic, lambda x: x)

    for f in (looped, branched, tj.func(cubic), tj.freeze(cubic)):
        assert_close(tj.hvp(f, T.Float(X), 1), 6 * A * A * X)


@pytest.mark.parametrize(
    "call",
    [
        np.sin,
        np.sum,
        lambda x: np.maximum(A, x),
        lambda x: np.multiply(x, 2),
        lambda x: np.add(A, x, out=np.zeros(3)),
        lambda x: np.add.outer(A, x),
        lambda x: np.add.at(np.zeros(3), [0, 0, 1], x),
        lambda x: divmod(A, x),
    ],
)
def test_any_other_ufunc_warns_once(T, call):
    x = tracked(T.Float(X))
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        for _ in range(3):
            np.testing.assert_equal(call(x), call(X))
    assert [w.filename for w in seen] == [__file__]
    assert "drops the derivative" in str(seen[0].message)


def test_a_ufunc_cannot_write_to_an_array(T):
    x = T.Float(X)
    for write in (lambda: np.sin(A, out=x), lambda: np.add.at(x, [0], 1)):
        with pytest.raises(TypeError):
            write()
    assert_close(x, X)


@pytest.mark.parametrize("x", [np.ones(3), np.arange(3), np.float32(1), {"a": np.ones(3)}])
def test_the_transforms_refuse_what_is_numpys(x):
    for name, args in {
        "jvp": ((x,), (x,)),
        "vjp": (x,),
        "hvp": (x, x),
        "jacobian": (x,),
        "hessian": (x,),
    }.items():
        with pytest.raises(TypeError, match=rf"tracejit.{name}\(\): a numpy.*Convert it"):
            getattr(tj, name)(lambda x: x, *args)


@pytest.mark.parametrize("f", [lambda x: x[0] * x[1], np.array, lambda x: {"y": np.dot(x, x)}])
@pytest.mark.parametrize("name", ["jvp", "vjp", "hvp", "jacobian", "hessian"])
def test_the_transforms_warn_of_a_result_that_was_read_out(T, name, f):
    x = T.Float(X)
    args = {"jvp": ((x,), (x,)), "hvp": (x, x)}.get(name, (x,))
    with pytest.warns(RuntimeWarning, match=rf"tracejit.{name}\(\).*no derivative") as seen:
        result = getattr(tj, name)(f, *args)
    assert [w.filename for w in seen] == [__file__]
    if name in ("jacobian", "hessian"):
        assert result in (None, {"y": None})


def test_a_jacobian_holds_no_value_in_place_of_a_derivative(T):
    blocks, *others = tj.jacobian(
        lambda x, n, i: (x[i] * n, 2.5, A), T.Float(X), 3, np.array([2, 0])
    )
    assert_close(blocks[0], [[0, 0, 3], [3, 0, 0]])
    assert [*blocks[1:], *others] == [None] * 4


def test_numpy_gives_directions_and_indices(T):
    assert_close(tj.jvp(lambda x: x * x, (T.Float(X),), (A,))[1], 2 * X * A)
    _, pullback = tj.vjp(lambda x, i: x[i], T.Float(X), np.array([2, 2, 0]))
    assert_close(pullback(A)[0], [A[2], 0, A[0] + A[1]])
