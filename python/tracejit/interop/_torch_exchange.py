"""PyTorch's tensors to and from DLPack capsules."""

import torch
from torch import Tensor

from ._exchange import LEGACY_STREAM
from ._torch_private import is_zero_tensor


def is_lazy(tensor: Tensor) -> bool:
    """Returns whether `tensor` has other values than its memory holds."""
    return tensor.is_neg() or tensor.is_conj() or is_zero_tensor(tensor)


def lend_torch(tensor: Tensor) -> object:
    """Returns a capsule that shows the elements of a PyTorch tensor, without their history."""
    tensor = tensor.detach()
    if is_lazy(tensor):
        tensor = tensor.clone()
    if tensor.is_cuda:
        return tensor.__dlpack__(stream=LEGACY_STREAM)
    return torch.to_dlpack(tensor)


def adopt_in_torch(capsule: object) -> Tensor:
    """Returns one of tracejit's capsules as a PyTorch tensor that the current stream may use."""
    tensor = torch.from_dlpack(capsule)
    if tensor.is_cuda:
        current = torch.cuda.current_stream(tensor.device)
        if current.cuda_stream != 0:
            current.wait_stream(torch.cuda.default_stream(tensor.device))
    return tensor
