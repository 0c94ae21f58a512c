"""PyTorch's tensors to and from DLPack capsules."""

import torch
from torch import Tensor

from ._exchange import LEGACY_STREAM
from ._torch_private import is_zero_tensor


def is_lazy(tensor: Tensor) -> bool:
    """Returns whether `tensor` has other values than its memory holds."""
    return tensor.is_neg() or tensor.is_conj() or is_zero_tensor(tensor)


def refuse_capture() -> None:
    """Raises if PyTorch is capturing a CUDA graph, which tracejit's work would be missing from."""
    if torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
        raise RuntimeError(
            "tracejit: PyTorch is capturing a CUDA graph, and tracejit's work cannot be part of "
            "it. Move the call out of the capture; tracejit.freeze() makes graphs of its own."
        )


def lend_torch(tensor: Tensor) -> object:
    """Returns a capsule that shows the elements of a PyTorch tensor, without their history."""
    tensor = tensor.detach()
    if is_lazy(tensor):
        tensor = tensor.clone()
    if not tensor.is_cuda:
        return torch.to_dlpack(tensor)
    # PyTorch exports only from its current device.
    with torch.cuda.device(tensor.device):
        refuse_capture()
        return tensor.__dlpack__(stream=LEGACY_STREAM)


def follow_tracejit(tensor: Tensor) -> None:
    """Makes PyTorch's current stream for `tensor` wait for all that tracejit has launched."""
    if not tensor.is_cuda:
        return
    with torch.cuda.device(tensor.device):
        refuse_capture()
        current = torch.cuda.current_stream()
        if current.cuda_stream != 0:
            current.wait_stream(torch.cuda.default_stream())


def adopt_in_torch(capsule: object) -> Tensor:
    """Returns one of tracejit's capsules as a PyTorch tensor that the current stream may use."""
    tensor = torch.from_dlpack(capsule)
    follow_tracejit(tensor)
    return tensor
