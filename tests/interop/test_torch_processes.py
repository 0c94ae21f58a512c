"""Wrapped functions in PyTorch's worker processes."""

import os

import pytest

import tracejit as dr

torch = pytest.importorskip("torch")


@dr.wrap(source="torch", target="tracejit")
def shade(x):
    return dr.sin(x) * x


class Shaded(torch.utils.data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        return shade(torch.full((200_000,), float(index)))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("start", ["fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_data_loader_workers_call_a_wrapped_function(start):
    expected = torch.stack([Shaded()[i] for i in range(4)])  # Also starts the parent's threads.
    loader = torch.utils.data.DataLoader(
        Shaded(), batch_size=None, num_workers=2, multiprocessing_context=start, timeout=120
    )
    torch.testing.assert_close(torch.stack(list(loader)), expected)
    torch.testing.assert_close(expected[:, 0], torch.arange(4.0).sin() * torch.arange(4.0))


class Model(torch.nn.Module):
    def __init__(self, activation):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.second = torch.nn.Linear(3, 4), torch.nn.Linear(4, 1)
        self.activation = activation

    def forward(self, x):
        return self.second(self.activation(self.first(x)))


def train(model, rows):
    data = torch.linspace(-2, 2, 24).view(8, 3)[rows]
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(10):
        optimizer.zero_grad()
        (model(data)[:, 0] - data[:, 0]).square().mean().backward()
        optimizer.step()
    return [parameter.detach() for parameter in model.parameters()]


def train_half(rank, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    model = torch.nn.parallel.DistributedDataParallel(Model(shade))
    torch.save(train(model, slice(rank, None, 2)), folder / f"{rank}.pt")
    torch.distributed.destroy_process_group()


@pytest.mark.skipif(not torch.distributed.is_available(), reason="PyTorch lacks torch.distributed")
def test_two_processes_train_to_the_weights_of_one(tmp_path):
    torch.multiprocessing.spawn(train_half, (tmp_path,), nprocs=2)
    expected = train(Model(lambda x: x.sin() * x), slice(None))
    torch.testing.assert_close(train(Model(shade), slice(None)), expected)
    for rank in range(2):
        torch.testing.assert_close(torch.load(tmp_path / f"{rank}.pt"), expected)
