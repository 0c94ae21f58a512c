"""jvp, vjp and what is built on them. Expected values come from calculus."""

import numpy as np
import pytest
from derivatives import close, leaf

import tracejit as tj


def forward(f):
    return lambda x: tj.jvp(f, (x,), (1,))[1]


def backward(f):
    return lambda x: tj.vjp(f, x)[1](1)[0]


def test_jvp_and_vjp_on_pytrees(T):
    def f(p, scale):
        return {"y": p["v"].x * p["v"].y * scale, "n": p["n"] + 1}

    p, scale = {"v": T.Array2f([1, 2], [3, 4]), "n": T.UInt32(5)}, T.Float(10)
    y, dy = tj.jvp(f, (p, scale), ({"v": T.Array2f(1, 0), "n": None}, 2))
    close(y["y"], [30, 80])
    close(dy["y"], [36, 56])
    close(dy["n"], [0])
    y, pullback = tj.vjp(f, p, scale)
    assert not tj.grad_enabled(y, dy, p, scale)
    for weight in (1, 2):
        dp, dscale = pullback({"y": T.Float(weight, 0), "n": None})
        close(dp["v"], weight * np.array([[30, 0], [10, 0]]))
        close(dscale, [3 * weight])


@pytest.mark.parametrize("mode", ["symbolic", "evaluated"])
@pytest.mark.parametrize("outer", [forward, backward])
@pytest.mark.parametrize("middle", [forward, backward])
@pytest.mark.parametrize("inner", [forward, backward])
def test_third_derivatives_through_control_flow(T, mode, outer, middle, inner):
    def f(x):
        def body(i, y):
            return i + 1, tj.if_stmt((y,), i != 2, lambda y: y * x, lambda y: y * 2, mode=mode)

        return tj.while_loop((T.UInt32(0, 1, 3), x), lambda i, _: i < 5, body, mode=mode)[1]

    # 2 x^5, 2 x^4 and x^3.
    close(outer(middle(inner(f)))(T.Float(0.5, 2, 3)), [30, 96, 6])


@pytest.mark.parametrize("outer", [forward, backward])
@pytest.mark.parametrize("inner", [forward, backward])
def test_nested_derivatives_keep_their_tangents_apart(T, outer, inner):
    close(outer(lambda x: x * inner(lambda y: x + y)(x))(T.Float(3)), [1])
    close(outer(lambda x: x * inner(lambda y: x * y)(x))(T.Float(3)), [6])


def test_transforms_leave_stored_gradients_alone_and_can_be_differentiated(T):
    w, x = leaf(T.Float, 2), T.Float(1, 3)
    w.grad = 100
    slope = backward(lambda x: w * w * x * x)(x)
    close(w.grad, [100])
    tj.backward(slope)
    close(w.grad, [100 + 8 * 4])


def test_transforms_work_where_recording_is_suspended(T):
    with tj.suspend_grad():
        close(forward(backward(lambda x: x * x * x))(T.Float(2)), [12])


def test_the_function_may_change_its_argument(T):
    def f(x):
        x *= x
        return x

    x = T.Float(3)
    close(backward(f)(x), [6])
    close(x, [3])


def test_hvp_and_hessian_of_the_rosenbrock_function(T):
    def f(p):
        x, y = (tj.gather(T.Float, p, k) for k in (0, 1))
        return (1 - x) ** 2 + 100 * (y - x * x) ** 2

    expected = np.array([[2 - 400 * 2 + 1200 * 1.5**2, -600], [-600, 200]])
    close(tj.hessian(f, T.Float(1.5, 2)), expected)
    close(tj.hessian(f)(T.Float(1.5, 2)), expected)
    close(tj.hvp(f, T.Float(1.5, 2), T.Float(1, -2)), expected @ [1, -2])


@pytest.mark.parametrize("mode", [None, "forward", "backward"])
def test_jacobian_has_the_shape_of_the_result_and_then_of_the_argument(T, mode):
    x = np.array([[1.0, 2, 3], [4, 5, 6]])
    close(
        tj.jacobian(lambda x: tj.sum(x * x, axis=0), T.TensorXf(x), mode=mode),
        2 * np.einsum("jk,ij->kij", np.eye(3), x),
    )
    blocks = tj.jacobian(
        lambda v, s, n: {"y": v.x * v.y * s}, T.Array2f(2, 3), T.Float(1, 10), T.Int32(1), mode=mode
    )
    close(blocks["y"][0], [[[3], [2]], [[30], [20]]])
    close(blocks["y"][1], 6 * np.eye(2))
    assert blocks["y"][2] is None


@pytest.mark.parametrize("name", ["Float", "Float64"])
def test_check_grads_accepts_right_derivatives(T, name):
    def f(x, p):
        return tj.sum(tj.sin(x) * p["w"]), tj.exp(x * p["w"])

    dtype = getattr(T, name)
    assert tj.check_grads(f, (dtype(0.3, 1, -2), {"w": dtype(0.7), "n": 3}), order=2) is None


@pytest.mark.parametrize("mode", ["forward", "backward"])
def test_check_grads_finds_wrong_ones(T, mode):
    x = T.Float(0.5, 1, 2)
    with pytest.raises(AssertionError, match=f"derivative 1 \\({mode}"):
        tj.check_grads(lambda x: x * tj.detach(x), (x,), modes=[mode])

    def right_once(x):
        return tj.replace_grad(x * x, 2 * tj.detach(x) * x)

    tj.check_grads(right_once, (x,), modes=[mode])
    with pytest.raises(AssertionError, match="derivative 2"):
        tj.check_grads(right_once, (x,), order=2, modes=[mode])


def test_bad_arguments_are_refused(T):
    x = T.Float(1, 2)
    with pytest.raises(TypeError, match="must be tuples"):
        tj.jvp(tj.sin, x, x)
    with pytest.raises(TypeError, match="1 primals but 2 tangents"):
        tj.jvp(tj.sin, (x,), (x, x))
    with pytest.raises(ValueError, match="width 3"):
        tj.jvp(tj.sin, (x,), (T.Float(1, 2, 3),))
    with pytest.raises(ValueError, match=r"shape \(2, 2\)"):
        tj.vjp(tj.sin, T.TensorXf([1, 2]))[1](T.TensorXf([[1, 2], [3, 4]]))
    for constant in (1.0, tj.detach(x, False)):
        with pytest.raises(TypeError, match="cannot be differentiated by"):
            tj.vjp(tj.sin, constant)


@pytest.mark.parametrize("outer", [forward, backward])
@pytest.mark.parametrize("inner", [forward, backward])
def test_higher_derivatives_of_tanh_keep_their_digits_in_the_tails(T, outer, inner):
    x = np.array([-30, -9, -2.1, -0.01, 0, 0.3, 2, 5, 12, 40], np.float32).astype(np.float64)
    tanh, slope = np.tanh(x), np.cosh(x) ** -2
    second = outer(inner(tj.tanh))
    np.testing.assert_allclose(second(T.Float(x)).numpy(), -2 * tanh * slope, rtol=1e-5)
    third = slope * (4 * tanh**2 - 2 * slope)
    np.testing.assert_allclose(outer(second)(T.Float(x)).numpy(), third, rtol=1e-5)
