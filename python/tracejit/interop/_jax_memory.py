"""The memory of a call from JAX: its inputs as DLPack capsules, and its outputs as JAX's arrays.

Arrays on a GPU stay there. Eager calls share JAX's arrays, and compiled ones get XLA's buffers from
`buffer_callback`. Code for several devices passes through the host, since tracejit uses one.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .. import _core
from .._enums import JitBackend
from .._execution.runtime import has_backend
from .._tensors.shapes import concat
from ._exchange import CUDA_DEVICE, capsule_of, from_dlpack


@dataclasses.dataclass(slots=True)
class Output:
    """A dense tensor in a capsule, which NumPy or JAX can take once."""

    capsule: object
    dtype: Any
    shape: tuple[int, ...]
    cuda: bool

    @classmethod
    def of(cls, capsule: object) -> "Output":
        """Returns the tensor in `capsule`."""
        dtype, shape, cuda = _core.describe_capsule(capsule)
        return cls(capsule, np.dtype(dtype), shape, cuda)

    def __dlpack_device__(self) -> tuple[int, int]:
        return (CUDA_DEVICE, _core.current_device()) if self.cuda else (1, 0)

    def __dlpack__(self, stream: int | None = None, **options: Any) -> Any:
        if self.cuda:
            _core.hand_over(stream)
        return self.capsule

    def tensor(self) -> Any:
        """Returns the same memory as one of tracejit's tensors."""
        return _core.import_dlpack(self.capsule, None)

    def numpy(self) -> Any:
        """Returns the elements on the host."""
        return self.tensor().numpy() if self.cuda else np.from_dlpack(self)

    def jax(self, on_gpu: bool) -> Any:
        """Returns the elements for a call whose inputs were on the GPU, or were not."""
        return jax.dlpack.from_dlpack(self) if on_gpu and self.cuda else jnp.asarray(self.numpy())


def stack(members: Sequence[Output], batch: tuple[int, ...]) -> Output:
    """Returns the outputs of all members of a batch as one."""
    shape = (*batch, *members[0].shape)
    if not members[0].cuda:
        return Output.of(np.stack([x.numpy() for x in members]).reshape(shape).__dlpack__())
    tensors = [member.tensor() for member in members]
    joined = type(tensors[0])(concat([x.array for x in tensors]), shape)
    return Output.of(_core.export_dlpack(joined, False, True))


def indexable(array: Any) -> Any:
    """Returns an input in a form that can be cut into members. XLA's buffers cannot."""
    return array if hasattr(array, "__getitem__") else from_dlpack(array, copy=True)


class Upload:
    """A NumPy array that reaches tracejit's GPU when it is exported."""

    def __init__(self, array: Any) -> None:
        self.array, self.dtype, self.shape = array, array.dtype, array.shape

    def __getitem__(self, index: Any) -> "Upload":
        return Upload(self.array[index])

    def __dlpack_device__(self) -> tuple[int, int]:
        return CUDA_DEVICE, _core.current_device()

    def __dlpack__(self, **options: Any) -> Any:
        return from_dlpack(self.array, device="cuda").__dlpack__(**options)


def can_use_gpu() -> bool:
    """Returns whether tracejit has a GPU. If not, JAX's arrays pass through the host."""
    return has_backend(JitBackend.CUDA)


def _is_nvidia(device: Any) -> bool:
    return bool(device.platform == "gpu" and "cuda" in device.client.platform_version.lower())


def prefers_gpu() -> bool:
    """Returns whether JAX's new arrays go to a GPU that tracejit can use."""
    device = jax.config.jax_default_device
    if device is None or isinstance(device, str):
        device = jax.local_devices(backend=device)[0]
    return _is_nvidia(device) and can_use_gpu()


def eager_inputs(arrays: Sequence[Any]) -> tuple[list[Any], bool]:
    """Returns the inputs of an eager call in one memory, and whether that is a GPU's."""
    devices = [x.devices() if isinstance(x, jax.Array) else set() for x in arrays]
    gpus = [device for each in devices for device in each if _is_nvidia(device)]
    if not gpus or not can_use_gpu():
        return [np.asarray(array) for array in arrays], False
    # If none is on tracejit's GPU, the import says what to do.
    home = next((x for x in gpus if x.local_hardware_id == _core.current_device()), gpus[0])
    pairs = zip(arrays, devices, strict=True)
    return [x if where == {home} else jax.device_put(x, home) for x, where in pairs], True


def fill_buffers(
    run: Callable[[list[Any]], list[Output]], stream: int, targets: Sequence[Any], *inputs: Any
) -> None:
    """Runs a call on XLA's buffers, as if its launches were on XLA's `stream`."""
    stream = stream or 1  # DLPack's number for the default stream.
    _core.take_over(stream)
    try:
        for output, target in zip(run(list(inputs)), targets, strict=True):
            _core.copy_into(capsule_of(target), output.tensor())
    finally:
        # XLA may use the inputs' memory for something else as soon as its stream gets here.
        _core.hand_over(stream)
