"""The backend of `torch.compile(model, backend="tracejit")`.

Elementwise operations, reductions, views and indexing are grouped into segments, each of which is
one tracejit evaluation. Everything else stays with PyTorch.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from .._torch_private import compile_both_passes
from .._versions import require
from ._partition import fuse

__all__ = ["backend"]

# Operations that PyTorch can express in those that are fused.
_DECOMPOSED = """
    _log_softmax _log_softmax_backward_data _softmax _softmax_backward_data
    _unsafe_masked_index _unsafe_masked_index_put_accumulate addcdiv addcmul
    binary_cross_entropy_with_logits elu elu_backward embedding_dense_backward gelu gelu_backward
    hardsigmoid hardsigmoid_backward hardswish hardswish_backward hardtanh hardtanh_backward
    huber_loss huber_loss_backward leaky_relu leaky_relu_backward lerp linalg_vector_norm
    logsumexp masked_fill mish mish_backward mse_loss mse_loss_backward native_dropout_backward
    native_layer_norm native_layer_norm_backward nll_loss_backward nll_loss_forward
    select_backward silu silu_backward slice_backward smooth_l1_loss smooth_l1_loss_backward
    softplus softplus_backward stack std var var_mean
""".split()


def backend(module: torch.fx.GraphModule, example_inputs: Sequence[Any]) -> Callable[..., Any]:
    """Compiles the forward and backward graphs of what TorchDynamo captured."""
    require('torch.compile(backend="tracejit")', "torch")
    return compile_both_passes(module, example_inputs, lambda g: fuse(g).forward, _DECOMPOSED)
