"""Gradients of programs that run a network several times. Expected values come from PyTorch."""

import itertools

import numpy as np
import pytest

import tracejit as tj

torch = pytest.importorskip("torch")

SHAPES = [(5, 3), (3, 3), (3,), (3, 3)]
VALUES = [np.random.default_rng(k).normal(size=shape) for k, shape in enumerate(SHAPES)]

# Each gives the value of x @ w + b, or at least repeats its product, with another derivative.
LAYERS = {
    "plain": lambda stop, x, w, b: x @ w + b,
    "no_input": lambda stop, x, w, b: stop(x) @ w + b,
    "no_weights": lambda stop, x, w, b: x @ stop(w) + b,
    "no_bias": lambda stop, x, w, b: x @ w + stop(b),
    "minus_bias": lambda stop, x, w, b: x @ w - b,
    "transposed": lambda stop, x, w, b: x @ w.T + b,
}


def tensors(T):
    arrays = [T.TensorXf64(value) for value in VALUES]
    tj.enable_grad(arrays)
    return arrays


def torch_tensors():
    return [torch.tensor(value, requires_grad=True) for value in VALUES]


def two_runs(lib, stop, first, second, x, w, b, v):
    one, other = (lib.tanh(LAYERS[name](stop, x, w, b)) @ v for name in (first, second))
    return lib.sin(one) + one * other * other


def check(gradients, expected):
    for gradient, tensor in zip(gradients, expected, strict=True):
        wanted = np.zeros(tensor.shape) if tensor.grad is None else tensor.grad
        np.testing.assert_allclose(gradient.numpy(), wanted, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize(
    "names", [*itertools.combinations_with_replacement(LAYERS, 2)], ids="-".join
)
def test_each_run_has_its_own_derivative(T, names):
    expected = torch_tensors()
    two_runs(torch, torch.detach, *names, *expected).sum().backward()
    arrays = tensors(T)
    tj.backward(two_runs(tj, tj.detach, *names, *arrays))
    check(tj.grad(arrays), expected)
    check(tj.vjp(lambda *p: two_runs(tj, tj.detach, *names, *p), *arrays)[1](1), expected)


def test_equal_variables_get_their_own_gradients(T):
    x, w, _, _ = tensors(T)
    other = tj.detach(w)
    tj.enable_grad(other)
    tj.backward(x @ w + 3 * (x @ other))
    column_sums = np.tile(VALUES[0].sum(0)[:, None], 3)
    np.testing.assert_allclose(tj.grad(w).numpy(), column_sums)
    np.testing.assert_allclose(tj.grad(other).numpy(), 3 * column_sums)


def test_kept_gradients_stay_with_their_run(T):
    x, w, _, v = tensors(T)
    hidden = [x @ w, x @ w]
    tj.backward(hidden[0] @ v + 3 * (hidden[1] @ v), flags=tj.ADFlag.ClearEdges)
    for weight, each in zip((1, 3), hidden, strict=True):
        np.testing.assert_allclose(
            tj.grad(each).numpy(), np.tile(weight * VALUES[3].sum(1), (5, 1))
        )


def test_a_variable_without_a_name_still_gets_its_gradient(T):
    x, w = T.TensorXf(np.ones((2, 2))), T.TensorXf(np.eye(2))
    tj.enable_grad(x, w)
    scaled = 1.5 * w
    loss = x @ tj.detach(w) + 2 * (x @ w)
    del w
    tj.backward(loss, flags=tj.ADFlag.ClearVertices)
    np.testing.assert_allclose(tj.forward_to(scaled).numpy(), 6)


def test_large_half_precision_adjoints_do_not_overflow(T):
    x, w = T.TensorXf16([[1 / 128]]), T.TensorXf16([[1 / 128]])
    tj.enable_grad(x, w)
    tj.backward((x @ w) * 40960 + (x @ w) * 32768)
    assert tj.grad(w).numpy() == 576


def residual(lib, jvp, direction, x, w, b, v):
    def u(x):
        return lib.tanh(lib.tanh(x @ w + b) @ v) @ w

    slope, curvature = jvp(lambda x: jvp(u, (x,), (direction,))[1], (x,), (direction,))
    return u(x) * slope - curvature


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("by_points", [False, True])
def test_a_loss_of_a_networks_derivatives(T, by_points, frozen):
    def gradients(x, *parameters):
        loss = residual(tj, tj.jvp, T.TensorXf64(np.ones((5, 3))), x, *parameters)
        tj.backward(loss)
        return tj.grad([x, *parameters])

    gradients = tj.freeze(gradients) if frozen else gradients
    for scale in (1, 0.5):
        expected = torch_tensors()
        arrays = tensors(T)
        expected[0] = (expected[0] * scale).detach().requires_grad_(by_points)
        arrays[0] = T.TensorXf64(VALUES[0] * scale)
        tj.set_grad_enabled(arrays[0], by_points)
        ones = torch.ones(5, 3, dtype=torch.float64)
        residual(torch, torch.func.jvp, ones, *expected).sum().backward()
        check(gradients(*arrays), expected)


def test_the_gradient_of_two_runs_has_a_gradient(T):
    x, *parameters = expected = torch_tensors()
    loss = two_runs(torch, torch.detach, "plain", "no_weights", *expected).sum()
    torch.autograd.grad(loss, x, create_graph=True)[0].square().sum().backward()

    x, *parameters = arrays = tensors(T)
    _, pullback = tj.vjp(
        lambda x: two_runs(tj, tj.detach, "plain", "no_weights", x, *parameters), x
    )
    tj.backward(tj.square(pullback(1)[0]))
    check(tj.grad(arrays), expected)


def test_a_repeated_product_is_differentiated_once(T):
    def launches(runs):
        x, w, b, v = tensors(T)
        loss = sum((k + 2) * (tj.tanh(x @ w + b) @ v) for k in range(runs))
        with tj.scoped_set_flag(tj.JitFlag.KernelHistory):
            tj.backward(loss)
            tj.eval(tj.grad([x, w, b, v]))
        return len(tj.kernel_history([tj.KernelType.BatchedGemm]))

    assert launches(4) == launches(1) > 0
