"""tracejit programs call PyTorch, and calls nest in both directions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tracejit as dr

torch = pytest.importorskip("torch")

to_torch = dr.wrap(source="tracejit", target="torch")
from_torch = dr.wrap(source="torch", target="tracejit")
VALUES = np.array([0.5, -1.0, 2.0])


def leaf(T):
    x = T.Float64(VALUES)
    dr.enable_grad(x)
    return x


def test_reverse_and_forward_mode_cross(T):
    function = to_torch(lambda v, *, power: {"y": v.sin() ** power})
    expected = 4 * np.sin(2 * VALUES) * np.cos(2 * VALUES)
    x = leaf(T)
    dr.backward(function(2 * x, power=2)["y"])
    assert_allclose(x.grad.numpy(), expected)
    x = leaf(T)
    y = function(2 * x, power=2)["y"]
    dr.forward(x)
    assert isinstance(y, T.TensorXf64)
    assert_allclose(y.grad.numpy(), expected)


def test_every_kind_of_array_arrives_as_a_tensor(T):
    shapes = to_torch(lambda *a: [(tuple(x.shape), x.dtype, x.requires_grad) for x in a])
    arrays = leaf(T), T.Array2f([1, 2, 3], 4), T.TensorXb([[True]]), T.Complex2f(1, 2)
    assert shapes(*arrays) == [
        ((3,), torch.float64, True),
        ((2, 3), torch.float32, False),
        ((1, 1), torch.bool, False),
        ((2, 1), torch.float32, False),
    ]


def test_a_broadcast_entry_of_a_vector_gets_the_sum(T):
    v = T.Array2f([1, 2, 3], 4)
    dr.enable_grad(v)
    dr.backward(to_torch(lambda t: t[0] * t[1])(v))
    assert list(v.x.grad) == [4, 4, 4] and list(v.y.grad) == [6]


def test_unused_and_integer_values_get_no_derivative(T):
    x, unused = leaf(T), leaf(T)
    y, index, _ = to_torch(lambda a, b: (a, a.argmax(), a * 5))(x, unused)
    assert index.array[0] == 2 and not dr.grad_enabled(index)
    dr.backward(y)
    assert list(x.grad) == [1, 1, 1] and list(unused.grad) == [0, 0, 0]


def test_backward_repeats_if_the_edges_are_kept(T):
    x = leaf(T)
    y = to_torch(torch.square)(x)
    for _ in range(2):
        dr.backward(y, flags=dr.ADFlag.ClearVertices)
    assert_allclose(x.grad.numpy(), 4 * VALUES)


def test_parameters_of_a_module_get_their_gradients(T):
    layer = torch.nn.Linear(3, 1, dtype=torch.float64)
    x = leaf(T)
    dr.backward(to_torch(layer)(x))
    assert_allclose(layer.weight.grad[0], VALUES)
    assert_allclose(x.grad.numpy(), layer.weight.detach()[0])


@pytest.mark.parametrize("grad", [False, True])
def test_writes_on_the_pytorch_side_reach_no_array(T, grad):
    kept = []

    @to_torch
    def function(v):
        kept.append(v.mul_(2))
        return v

    x = leaf(T) if grad else T.Float64(VALUES)
    y = function(x)
    kept[0].data.zero_()
    assert_allclose(x.numpy(), VALUES)
    assert_allclose(y.numpy(), 2 * VALUES)


def test_forward_mode_sees_the_same_dropout(T):
    x = dr.ones(T.Float, 64)
    dr.enable_grad(x)
    y = to_torch(lambda v: torch.nn.functional.dropout(v))(x)
    dr.forward(x)
    assert_allclose(y.grad.numpy(), y.numpy())


def test_an_exception_in_backward_keeps_its_type(T):
    def fail(_):
        raise KeyError("hook")

    @to_torch
    def function(v):
        v.register_hook(fail)
        return v * 2

    with pytest.raises(KeyError, match="hook"):
        dr.backward(function(leaf(T)))


def test_pytorch_inside_tracejit_inside_pytorch_has_all_derivatives():
    inner = to_torch(lambda v: v.cumsum(0).sin())
    function = from_torch(lambda v: dr.exp(inner(v * v)) * v)
    x = torch.tensor(VALUES, requires_grad=True)
    assert torch.autograd.gradcheck(function, x, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(function, x, check_fwd_over_rev=True)
    torch.testing.assert_close(
        torch.func.hessian(function)(x),
        torch.func.hessian(lambda v: (v * v).cumsum(0).sin().exp() * v)(x),
    )


def test_a_module_inside_a_wrapped_function_is_trained(T):
    layer = torch.nn.Linear(3, 1, dtype=torch.float64)
    scale = T.Float64(2)
    dr.enable_grad(scale)
    x = torch.tensor(VALUES, requires_grad=True)
    from_torch(lambda v: to_torch(layer)(v).array * scale)(x).sum().backward()
    assert_allclose(layer.weight.grad[0], 2 * VALUES)


def test_tracejit_inside_pytorch_inside_tracejit_has_both_modes(T):
    function = to_torch(lambda v: from_torch(dr.sin)(v * v) * 3)
    expected = 6 * VALUES * np.cos(VALUES**2)
    x = leaf(T)
    dr.backward(function(x))
    assert_allclose(x.grad.numpy(), expected)
    x = leaf(T)
    y = function(x)
    dr.forward(x)
    assert_allclose(y.grad.numpy(), expected)
