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


def test_forward_mode_sees_the_same_dropout(T):
    x = tj.ones(T.Float, 256)
    tj.enable_grad(x)
    y = tj.wrap(source="tracejit", target="torch")(torch.nn.functional.dropout)(x)
    tj.forward(x)
    assert (y.grad.numpy() == y.numpy()).all()


def test_results_and_copies_last_while_the_stream_is_far_behind(T, stream):
    double = tj.wrap(source="torch", target="tracejit")(lambda v: v * 2)
    x, totals, copies = torch.zeros(1 << 20, device="cuda"), [], []
    for _ in range(20):
        y = double(x)
        torch.cuda._sleep(1_000_000)
        totals.append(y.max())
        del y
        copies.append(T.Float(x))
        x += 1
    assert [total.item() for total in totals] == [2 * k for k in range(20)]
    assert [tj.max(copy)[0] for copy in copies] == [*range(20)]


def test_a_graph_capture_is_refused():
    wrapped, x = tj.wrap(source="torch", target="tracejit")(tj.sin), torch.ones(4, device="cuda")
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        x.cos()
        with pytest.raises(RuntimeError, match="capturing a CUDA graph"):
            wrapped(x)
    torch.testing.assert_close(wrapped(x), x.sin())


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="there is one device")
def test_tracejit_s_device_need_not_be_pytorch_s_current_one():
    x = torch.ones(4, device=f"cuda:{tj.current_device()}")
    with torch.cuda.device(1 if tj.current_device() == 0 else 0):
        y = tj.wrap(source="torch", target="tracejit")(lambda v: v * 2)(x)
        assert y.to("cuda", torch.float64).tolist() == [2] * 4
