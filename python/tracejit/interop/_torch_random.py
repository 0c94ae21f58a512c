"""The state of PyTorch's default generators, so that a function can draw the same numbers again."""

import contextlib
from collections.abc import Iterator

import torch
from torch import Tensor


def _gpu_states() -> list[Tensor]:
    """Returns none before PyTorch has started CUDA, which asking for a state would do."""
    return torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []


def _unused_state(device: int) -> Tensor:
    seed = torch.cuda.default_generators[device].initial_seed()
    return torch.Generator(f"cuda:{device}").manual_seed(seed).get_state()


class RandomState:
    """The generators of the CPU and of every GPU, as they are when it is made."""

    def __init__(self) -> None:
        self.cpu = torch.get_rng_state()
        self.gpus = _gpu_states()

    def note_new_devices(self) -> None:
        """Adds the GPUs if CUDA has started since. Their generators had drawn nothing by then."""
        if not self.gpus and torch.cuda.is_initialized():
            self.gpus = [_unused_state(device) for device in range(torch.cuda.device_count())]

    def _restore(self) -> None:
        torch.set_rng_state(self.cpu)
        torch.cuda.set_rng_state_all(self.gpus)

    @contextlib.contextmanager
    def replayed(self) -> Iterator[None]:
        """Puts the generators back to this state for a while."""
        present = RandomState()
        self._restore()
        try:
            yield
        finally:
            present._restore()
