"""custom_jvp, and the gradients of functions. Expected values come from calculus."""

import gc
import weakref

import numpy as np
import pytest
from derivatives import close, leaf

import tracejit as tj


@tj.custom_jvp
def sine(x):
    return tj.sin(x)


@tj.custom_jvp
def cosine(x):
    return tj.cos(x)


sine.defjvps(lambda dx, y, x: cosine(x) * dx)
cosine.defjvp(lambda x, dx: (cosine(*x), -sine(*x) * dx[0]))


def forward(f):
    return lambda x: tj.jvp(f, (x,), (1,))[1]


@pytest.mark.parametrize("outer", [forward, tj.grad])
@pytest.mark.parametrize("middle", [forward, tj.grad])
@pytest.mark.parametrize("inner", [forward, tj.grad])
def test_one_rule_gives_every_order_in_both_modes(T, outer, middle, inner):
    x = np.array([0.3, 2])
    close(outer(middle(inner(sine)))(T.Float(x)), -np.cos(x))


def test_the_rule_is_used_and_not_the_body(T):
    @tj.custom_jvp
    def softplus(x):
        return T.Float(np.logaddexp(0, x.numpy()))

    softplus.defjvps(lambda dx, y, x: dx * (1 - tj.exp(-y)))
    x = leaf(T.Float, -200, 0, 200)
    tj.backward(softplus(x))
    close(x.grad, [0, 0.5, 1])
    close(tj.grad(tj.grad(softplus))(x), [0, 0.25, 0])


def test_pytrees_keywords_and_arguments_without_a_tangent(T):
    def scaled(p, power, index, scale=2):
        return {"y": scale * p["v"].x ** power * p["v"].y, "n": index + 1}

    scaled = tj.custom_jvp(scaled, nondiff_argnums=(1,))

    @scaled.defjvp
    def _(power, primals, tangents):
        (p, index, scale), v, dv = primals, primals[0]["v"], tangents[0]["v"]
        assert index[0] == 7
        dy = scale * (power * v.x ** (power - 1) * v.y * dv.x + v.x**power * dv.y)
        return scaled(p, power, index, scale), {"y": dy, "n": None}

    def f(v):
        return scaled({"v": v}, 3, index=T.UInt32(7))["y"]

    v = T.Array2f64([1, 2], 5)
    close(tj.grad(f)(v).x, [30, 120])
    close(tj.grad(f)(v).y, [18])
    tj.check_grads(f, (v,), order=2)


def test_a_rule_may_sum_gather_and_multiply_matrices(T):
    @tj.custom_jvp
    def f(a, x):
        return tj.roll(a @ x, 1) * tj.sum(x)

    f.defjvps(
        lambda da, y, a, x: tj.roll(da @ x, 1) * tj.sum(x),
        lambda dx, y, a, x: tj.roll(a @ dx, 1) * tj.sum(x) + y / tj.sum(x) * tj.sum(dx),
    )
    tj.check_grads(f, (T.TensorXf64([[1, 2], [3, -4], [0, 1]]), T.TensorXf64([1, 0.5])), order=2)


@pytest.mark.parametrize("mode", ["symbolic", "evaluated"])
def test_rules_work_in_loops_branches_and_functions(T, mode):
    @tj.custom_jvp
    def lookup(table, index, x):
        return tj.gather(T.Float64, table, index) * x

    lookup.defjvps(
        lambda d, y, t, i, x: lookup(d, i, x), None, lambda d, y, t, i, x: lookup(t, i, d)
    )
    wave = tj.func(lambda y, scale: sine(y * scale))

    def f(x, table, scale):
        def body(i, y):
            # The other lanes have an index that is out of range.
            y = tj.if_stmt((y,), i < 3, lambda y: lookup(table, i, y), lambda y: y, mode=mode)
            return i + 1, wave(y, scale)

        return tj.while_loop((T.UInt32(0, 2), x), lambda i, _: i < 4, body, mode=mode)[1]

    tj.check_grads(f, (T.Float64(0.4, 1), T.Float64(1, -2, 3), T.Float64(0.7)), order=2)


def test_a_shared_function_sees_a_new_rule_and_what_a_rule_captures(T):
    gain = T.Float(2)
    identity = tj.custom_jvp(lambda x: x)
    identity.defjvps(lambda dx, y, x: dx * gain)
    shared = tj.func(lambda x: tj.sin(identity(x)))
    for _ in range(3):
        close(tj.grad(shared)(T.Float(0, 0)), [2, 2])
    identity.defjvps(lambda dx, y, x: dx * 5)
    close(tj.grad(shared)(T.Float(0, 0)), [5, 5])


def test_a_frozen_function_sees_what_a_custom_function_captures(T):
    gain = T.Float(2)
    scaled = tj.custom_jvp(lambda x: x * gain)
    scaled.defjvps(lambda dx, y, x: dx * gain)
    frozen = tj.freeze(lambda x: tj.value_and_grad(scaled)(x), state_fn=lambda x: gain)
    for expected in (2, 4, 8, 16):
        value, slope = frozen(T.Float(1, 3))
        close(value, [expected, 3 * expected])
        close(slope, [expected] * 2)
        gain *= 2


def test_a_frozen_function_replays_the_rule(T):
    @tj.freeze
    def slope(x):
        return tj.grad(sine)(x)

    for x in ([0.0, 1], [2.0, 3]):
        close(slope(T.Float(x)), np.cos(x))


def test_a_rule_that_holds_its_result_is_collected(T):
    class Model:
        def __init__(self):
            self.double = tj.custom_jvp(lambda x: 2 * x)
            self.double.defjvp(lambda x, dx: (self, 2 * dx[0]))
            self.y = self.double(leaf(T.Float, 1))

    model = weakref.ref(Model())
    gc.collect()
    assert model() is None


def test_what_a_rule_cannot_give_is_an_error(T):
    x, w = T.Float(1, 2), leaf(T.Float, 3)
    f = tj.custom_jvp(lambda x: x * 2)
    close(f(x), [2, 4])
    with pytest.raises(RuntimeError, match="has no rule"):
        tj.grad(f)(x)
    f.defjvp(lambda x, dx: dx[0])
    with pytest.raises(TypeError, match="must return a pair"):
        tj.grad(f)(x)
    f.defjvp(lambda x, dx: (x, T.Float(1, 2, 3)))
    with pytest.raises(ValueError, match="width 3"):
        forward(f)(x)
    opaque = tj.custom_jvp(lambda x: T.Float(x.numpy()))
    opaque.defjvps(lambda dx, y, x: opaque(dx))
    close(forward(opaque)(x), [1, 1])
    with pytest.raises(RuntimeError, match="body to be differentiable"):
        tj.grad(opaque)(x)
    captures = tj.custom_jvp(lambda x: x * w)
    captures.defjvps(lambda dx, y, x: dx * w)
    close(tj.grad(captures)(x), [3, 3])
    with pytest.raises(RuntimeError, match="captures an array"):
        tj.backward(captures(x))


def test_grad_and_value_and_grad_of_a_function(T):
    def f(p, x, *, shift=0):
        return tj.sum(p["w"] * x * x) + shift

    p, x = {"w": T.TensorXf([1, 2]), "name": "w"}, T.TensorXf([3, 4])
    close(tj.grad(f)(p, x)["w"], [9, 16])
    close(tj.grad(f, 1)(p, x), [6, 16])
    value, (dx, dp) = tj.value_and_grad(f, argnums=(-1, 0))(p, x, shift=1)
    close(value, 42)
    close(dx, [6, 16])
    close(dp["w"], [9, 16])
    assert not tj.grad_enabled(value, dx, dp, p, x)
    tj.check_grads(lambda p, x: tj.value_and_grad(f, 1)(p, x), (p, x), order=2)


def test_auxiliary_results_pass_through(T):
    def f(x):
        return (x * x, {"cube": x * x * x, "note": "n"})

    gradient, aux = tj.grad(f, has_aux=True)(T.Float(3))
    close(gradient, [6])
    close(aux["cube"], [27])
    (value, aux), gradient = tj.value_and_grad(f, has_aux=True)(T.Float(3))
    close(value, [9])
    assert aux["note"] == "n" and not tj.grad_enabled(aux)


def test_grad_of_a_pytree_that_can_be_called_is_its_stored_gradient(T):
    class Layer:
        DRJIT_STRUCT = {"w": T.Float}

        def __call__(self, x):
            return self.w * x

    layer = Layer()
    layer.w = leaf(T.Float, 2)
    tj.backward(layer(5))
    close(tj.grad(layer).w, [5])


def test_grad_refuses_what_is_no_objective(T):
    x = T.TensorXf([1, 2])
    with pytest.raises(TypeError, match="not one number"):
        tj.grad(tj.sin)(x)
    with pytest.raises(TypeError, match="returns a float"):
        tj.grad(lambda x: x.array[0])(x)
    with pytest.raises(TypeError, match="must return a pair"):
        tj.grad(tj.sum, has_aux=True)(x)
    with pytest.raises(TypeError, match="of the 1 positional"):
        tj.grad(tj.sum, 1)(x)
    with pytest.raises(TypeError, match="no floats"):
        tj.grad(T.Float)(T.Int32(1))


def test_a_rule_sees_what_it_captures_as_it_was_at_the_call(T):
    factor, x = T.Float(2), leaf(T.Float, [1])
    y = x
    for k in (2.0, 3.0):
        f = tj.custom_jvp(lambda x: x * k * factor)  # noqa: B023
        f.defjvp(lambda p, t: (None, t[0] * k * factor))  # noqa: B023
        y = f(y)
    factor *= 5
    tj.backward(y)
    assert (y[0], x.grad[0], factor[0], k) == (24, 24, 10, 3)


def test_reverse_mode_refuses_a_rule_that_is_not_linear(T):
    def slope(rule):
        f = tj.custom_jvp(lambda x: x * 1)
        f.defjvp(lambda p, t: (p[0], rule(p[0], t[0])))
        return tj.grad(f)(T.Float(1))[0]

    assert slope(lambda p, t: tj.select(t != 0, 3 * t, 0)) == 3
    for rule in (
        lambda p, t: 2 * p,
        lambda p, t: T.Float(2 * t.numpy()),
        lambda p, t: tj.clip(t, -0.1, 0.1),
        lambda p, t: t * t,
    ):
        with pytest.raises(RuntimeError, match="linear in the tangents"):
            slope(rule)
