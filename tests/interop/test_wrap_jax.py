"""Calls between JAX and tracejit, in both directions."""

import types

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tracejit as dr

jax = pytest.importorskip("jax")
jnp = jax.numpy

from_jax = dr.wrap(source="jax", target="tracejit")
to_jax = dr.wrap(source="tracejit", target="jax")
VALUES = np.array([0.5, -1.0, 2.0], np.float32)


@from_jax
def shade(x, y):
    return dr.sin(x * y) + dr.sum(x * x, axis=None)


def reference(x, y):
    return jnp.sin(x * y) + jnp.sum(x * x)


def assert_trees_close(actual, expected):
    jax.tree.map(lambda a, b: assert_allclose(a, b, rtol=1e-5, atol=1e-5), actual, expected)


def summed(f):
    return lambda *args: f(*args).sum()


TRANSFORMS = {
    "call": lambda f: f,
    "grad": lambda f: jax.grad(summed(f), (0, 1)),
    "grad of one": lambda f: jax.grad(summed(f), 1),
    "jvp": lambda f: lambda *args: jax.jvp(f, args, args),
    "vmap": lambda f: jax.vmap(f, (1, None), 1),
    "vmap of grad": lambda f: jax.vmap(jax.grad(summed(f)), (0, None)),
    "grad of vmap": lambda f: jax.grad(summed(jax.vmap(f, (0, None))), 1),
    "hessian": lambda f: jax.hessian(summed(f), (0, 1)),
    "mixed": lambda f: jax.grad(summed(jax.grad(summed(f), 0)), 1),
    "scan": lambda f: jax.grad(
        lambda x, y: jax.lax.scan(lambda c, row: (f(c, row) / 4, c), y, x)[0].sum()
    ),
}


@pytest.mark.parametrize("outer", [lambda f: f, jax.jit], ids=["eager", "jit"])
@pytest.mark.parametrize("name", TRANSFORMS)
def test_transforms_agree_with_jax(name, outer):
    inputs = jnp.array([[0.1, 0.7], [-0.4, 0.3]]), jnp.array([0.5, -1.5])
    expected = jax.jit(TRANSFORMS[name](reference))(*inputs)
    assert_trees_close(outer(TRANSFORMS[name](shade))(*inputs), expected)


def test_vmap_traces_once_unless_the_function_reads_values():
    traces = []
    double = from_jax(lambda x: traces.append(None) or 2 * x)
    batch = jnp.arange(24.0).reshape(4, 3, 2) - 10
    assert_allclose(jax.vmap(jax.vmap(double))(batch), 2 * batch)
    assert len(traces) == 1
    by_first = from_jax(lambda x: x if x.array[0] > 0 else -x)
    assert_allclose(jax.vmap(by_first)(batch), jnp.where(batch[:, :1, :1] > 0, batch, -batch))


def test_trees_and_integers_cross_under_jit_and_grad(T):
    @from_jax
    def pick(table, *, index, gain):
        values = dr.gather(T.Float, table["values"].array, index.array)
        return {"square": values * values * gain, "positive": values > 0, "name": "picked"}

    def loss(values, index):
        result = pick({"values": values}, index=index, gain=2.0)
        assert result["name"] == "picked"
        return jnp.sum(result["square"] * result["positive"])

    assert_allclose(jax.jit(jax.grad(loss))(VALUES, jnp.array([2, 2, 1, 0])), [2, 0, 16])


def test_a_symbolic_loop_is_differentiated_under_jit(T):
    @from_jax
    def fifth_power(x):
        state = T.UInt32(0), T.Float(1)
        return dr.while_loop(state, lambda i, y: i < 5, lambda i, y: (i + 1, y * x.array))[1]

    assert_allclose(jax.jit(jax.grad(summed(fifth_power)))(VALUES), 5 * VALUES**4)


def test_a_function_that_reads_values_needs_out_shapes_only_under_jit():
    def flip(x):
        return x if x.array[0] > 0 else -x

    x = -jnp.asarray(VALUES)
    assert_allclose(jax.grad(summed(from_jax(flip)))(x), [-1, -1, -1])
    with pytest.raises(RuntimeError, match="flip reads.*out_shapes"):
        jax.jit(from_jax(flip))(x)
    for declaration in (lambda x: x, (3,), jax.ShapeDtypeStruct((3,), jnp.float32)):
        assert_allclose(jax.jit(dr.wrap("jax", dr, out_shapes=declaration)(flip))(x), VALUES)
    with pytest.raises(RuntimeError, match="Correct out_shapes"):
        dr.wrap("jax", dr, out_shapes=(4,))(flip)(x)


def test_numpy_arguments_become_tensors_as_they_would_under_jit():
    assert_allclose(shade(VALUES, VALUES), reference(VALUES, VALUES), rtol=1e-6)


def test_no_element_is_narrowed(T):
    assert from_jax(lambda x: x)(jnp.array([1.5], jnp.bfloat16)).tolist() == [1.5]
    with pytest.raises(TypeError, match="complex64"):
        from_jax(lambda x: x)(jnp.array([1j]))
    with pytest.raises(TypeError, match="float64"):
        from_jax(T.TensorXf64)(jnp.ones(2))
    assert to_jax(lambda x: x + 1e-12)(T.Float64(1)).array[0] == 1 + 1e-12


@pytest.mark.parametrize("outer", [lambda f: f, jax.jit], ids=["eager", "jit"])
def test_tracejit_differentiates_through_jax(T, outer):
    function = to_jax(outer(lambda x, n: {"y": jax.vmap(jnp.sin)(x) * n, "top": x.argmax()}))
    for forward in (False, True):
        x = T.Float(VALUES)
        dr.enable_grad(x)
        result = function(2 * x, T.Int32(1, 2, 3))
        assert result["top"].array[0] == 2
        if forward:
            dr.forward(x)
        else:
            dr.backward(result["y"])
        derivative = result["y"].grad if forward else x.grad
        assert_allclose(derivative.numpy(), np.cos(2 * VALUES) * [2, 4, 6], rtol=1e-5)


def test_jax_inside_tracejit_inside_jax_has_second_derivatives():
    inner = to_jax(lambda v: jnp.sin(v.cumsum()))
    function = dr.wrap("jax", dr, out_shapes=lambda x: x)(lambda x: dr.exp(inner(x * x)))
    expected = jax.jit(jax.hessian(lambda x: jnp.exp(jnp.sin((x * x).cumsum())).sum()))
    x = jnp.asarray(VALUES) / 2
    assert_trees_close(jax.hessian(summed(function))(x), expected(x))
    assert_trees_close(jax.jit(jax.jacrev(jax.grad(summed(function))))(x), expected(x))


def test_arrays_convert_both_ways(T):
    assert_allclose(T.Array2f(jnp.ones((2, 3))).jax(), np.ones((2, 3)))
    assert list(T.Float(jnp.array([1.5], jnp.bfloat16))) == [1.5]
    assert list(dr.from_dlpack(jnp.arange(3)).array) == [0, 1, 2]
    assert jnp.from_dlpack(T.Bool(True, False)).tolist() == [True, False]


@pytest.mark.parametrize("forward", [False, True])
@pytest.mark.parametrize("outer", [lambda f: f, jax.jit], ids=["eager", "jit"])
def test_a_function_in_jax_may_return_its_python_numbers(T, outer, forward):
    @to_jax
    @outer
    def function(x, gain, count, flag, table):
        return gain, {"y": x * gain, "count": count, "more": count + 1}, flag, table, x * x

    x = T.Float(VALUES)
    dr.enable_grad(x)
    gain, middle, flag, table, square = function(x, 2.5, 3, True, np.ones(2, np.float32))
    plain = gain, middle["count"], middle["more"], flag, table
    assert [np.asarray(each).tolist() for each in plain] == [2.5, 3, 4, True, [1, 1]]
    total = middle["y"] + square
    if forward:
        dr.forward(x)
    else:
        dr.backward(total)
    assert_allclose((total if forward else x).grad.numpy(), 2.5 + 2 * VALUES)


def test_python_numbers_in_results_leave_second_derivatives_right(T):
    function = to_jax(jax.jit(lambda x, gain: (gain, x**3 * gain)))
    product = dr.hvp(lambda x: dr.sum(function(x, 2.0)[1].array), T.Float(VALUES), T.Float(1, 1, 1))
    assert_allclose(product.numpy(), 12 * VALUES)


def test_a_function_that_changes_its_structure_for_forward_mode_is_refused(T):
    calls = []
    function = to_jax(lambda x: calls.append(x) or [x] * len(calls))
    x = T.Float(VALUES)
    dr.enable_grad(x)
    (y,) = function(x)
    with pytest.raises(RuntimeError, match="another structure"):
        dr.forward(x)


def test_a_view_kept_from_a_call_from_jax_keeps_its_contents():
    kept = []

    @dr.wrap("jax", dr, out_shapes=lambda x: x)
    def keep(x):
        kept.append(np.asarray(x))
        return x

    step = jax.jit(lambda x: keep(x + 1) * 0 + x + 1)
    x = jnp.zeros(1000)
    for _ in range(4):
        x = step(x).block_until_ready()
    assert [np.unique(view).tolist() for view in kept] == [[1], [2], [3], [4]]


def test_xla_s_own_buffers_serve_as_inputs_and_targets(monkeypatch):
    """Code for a GPU gets such buffers, and a stream."""
    from tracejit.interop import _from_jax

    def without_a_stream(callback, shapes, real=_from_jax.buffer_callback):
        context = types.SimpleNamespace(stream=0)
        return real(lambda _, *buffers: callback(context, *buffers), shapes)

    monkeypatch.setattr(_from_jax, "buffer_callback", without_a_stream)
    monkeypatch.setattr(_from_jax._call, "impl", _from_jax._gpu_callback)
    for name in ("take_over", "hand_over"):
        monkeypatch.setattr(dr._core, name, lambda stream: None)
    inputs = jnp.array([[0.1, 0.7], [-0.4, 0.3]]), jnp.array([0.5, -1.5])
    for name in ("grad", "vmap"):
        expected = TRANSFORMS[name](reference)(*inputs)
        assert_trees_close(TRANSFORMS[name](shade)(*inputs), expected)
