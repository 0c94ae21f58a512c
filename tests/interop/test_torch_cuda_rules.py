"""What PyTorch asks of code on a GPU, with a stand-in for `torch.cuda`."""

import contextlib
import types

import pytest

import tracejit as tj
from tracejit.llvm.ad import Float

torch = pytest.importorskip("torch")
from tracejit.interop import _torch_random  # noqa: E402
from tracejit.interop._torch_exchange import lend_torch  # noqa: E402

to_torch = tj.wrap(source="tracejit", target="torch")


@pytest.fixture
def cuda(monkeypatch):
    """Two devices, each with a generator, and a current one."""
    make = torch.Generator
    generators = [make().manual_seed(seed) for seed in (1, 2)]
    state = types.SimpleNamespace(started=True, capturing=False, current=0, generators=generators)

    @contextlib.contextmanager
    def device(wanted):
        previous, state.current = state.current, wanted.index
        try:
            yield
        finally:
            state.current = previous

    for name, value in {
        "is_initialized": lambda: state.started,
        "is_current_stream_capturing": lambda: state.capturing,
        "device": device,
        "device_count": lambda: 2,
        "default_generators": generators,
        "get_rng_state_all": lambda: [each.get_state() for each in generators],
        "set_rng_state_all": lambda states: [*map(make.set_state, generators, states)],
    }.items():
        monkeypatch.setattr(torch.cuda, name, value)
    on_any_device = types.SimpleNamespace(**{**vars(torch), "Generator": lambda device: make()})
    monkeypatch.setattr(_torch_random, "torch", on_any_device)
    return state


@pytest.mark.parametrize("started", [True, False])
def test_forward_mode_repeats_the_draws_of_every_device_and_leaves_no_trace(cuda, started):
    def noisy(v):
        cuda.started = True
        return v * torch.rand(v.shape, generator=cuda.generators[1])

    cuda.started = started
    x = tj.ones(Float, 8)
    tj.enable_grad(x)
    y = to_torch(noisy)(x)
    torch.rand(3, generator=cuda.generators[1])
    before = cuda.generators[1].get_state()
    tj.forward(x)
    assert list(y.grad.array) == list(y.array)
    assert torch.equal(cuda.generators[1].get_state(), before)


class SecondDeviceTensor:
    """Like PyTorch's own, it exports only while its device is the current one."""

    is_cuda, device = True, torch.device("cuda:1")

    def __init__(self, cuda):
        self.cuda = cuda

    def detach(self):
        return self

    def __dlpack__(self, stream):
        if self.cuda.current != 1:
            raise BufferError
        return "capsule"


@pytest.fixture
def tensor(cuda, monkeypatch):
    monkeypatch.setattr("tracejit.interop._torch_exchange.is_lazy", lambda tensor: False)
    return SecondDeviceTensor(cuda)


def test_a_tensor_is_exported_from_its_own_device(cuda, tensor):
    assert lend_torch(tensor) == "capsule" and cuda.current == 0


def test_both_directions_refuse_a_graph_capture(cuda, tensor):
    cuda.capturing = True
    with pytest.raises(RuntimeError, match="capturing a CUDA graph"):
        lend_torch(tensor)
    with pytest.raises(RuntimeError, match="capturing a CUDA graph"):
        to_torch(torch.sin)(Float(1, 2))
