"""Exchanges with PyTorch's CUDA tensors, which need a real GPU."""

import pytest

import tracejit as tj

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch has no GPU")


@pytest.fixture(params=["default stream", "side stream"])
def stream(request):
    with torch.cuda.stream(torch.cuda.Stream() if request.param == "side stream" else None):
        yield


def test_a_wrapped_function_gives_values_and_gradients_on_the_device(stream):
    x = torch.linspace(-2, 2, 1 << 22, device="cuda").requires_grad_()
    y = tj.wrap(source="torch", target="tracejit")(lambda v: tj.sin(v) * v)(x)
    y.sum().backward()
    torch.testing.assert_close(y, x.sin() * x)
    torch.testing.assert_close(x.grad, x.cos() * x + x.sin())


def test_tracejit_differentiates_through_pytorch_on_the_device(T, stream):
    x = T.TensorXf(tj.linspace(T.Float, -2, 2, 1 << 22))
    tj.enable_grad(x)
    tj.backward(tj.wrap(source="tracejit", target="torch")(torch.sin)(x))
    gradient = tj.grad(x).torch()
    torch.testing.assert_close(gradient, torch.linspace(-2, 2, 1 << 22, device="cuda").cos())
