"""Every use of PyTorch's private names, so that a new release has one file to break.

Each is looked up when it is used: exchanging tensors needs few of them, and works with releases
that are too old for the rest.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.autograd import forward_ad

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Autograd


def is_zero_tensor(tensor: Tensor) -> bool:
    """Returns whether `tensor` stands for zeros, and has no memory."""
    return tensor._is_zerotensor()


def in_dual_level() -> bool:
    """Returns whether forward mode is on."""
    return forward_ad._current_level >= 0


def enable_tangents() -> AbstractContextManager[None]:
    """Lets tangents propagate, which they do not within a custom function."""
    return forward_ad._set_fwd_grad_enabled(True)


def is_graph_retained() -> bool:
    """Returns the `retain_graph` of the running backward pass."""
    return torch._C._autograd._get_current_graph_task_keep_graph()


# torch.func


def in_transform() -> bool:
    """Returns whether a transform of `torch.func` is running."""
    return torch._C._are_functorch_transforms_active()


def without_batching(tensor: Tensor) -> Tensor | None:
    """Returns the whole batch if `tensor` stands for a member of one under `vmap`."""
    functorch = torch._C._functorch
    return functorch.get_unwrapped(tensor) if functorch.is_batchedtensor(tensor) else None


def is_tracked_by_transform(tensor: Tensor) -> bool:
    """Returns whether `torch.func` differentiates with respect to `tensor`."""
    return torch._C._functorch.is_gradtrackingtensor(tensor)


# The older batching of `is_grads_batched` and `vectorize`


def is_legacy_batch(tensor: Tensor) -> bool:
    """Returns whether `tensor` has a hidden batch axis."""
    return torch._C._functorch.is_legacy_batchedtensor(tensor)


def _legacy_level() -> int:
    level = torch._C._vmapmode_increment_nesting() - 1
    torch._C._vmapmode_decrement_nesting()
    return level


def show_legacy_batch(tensor: Tensor) -> Tensor:
    """Returns `tensor` with its hidden axis as the first."""
    return torch._remove_batch_dim(tensor, _legacy_level(), 0, 0)


def hide_legacy_batch(tensor: Tensor) -> Tensor:
    """Returns `tensor` with its first axis hidden."""
    return torch._add_batch_dim(tensor, 0, _legacy_level())


# Compilation


def is_tracing() -> bool:
    """Returns whether PyTorch is recording a graph of its own operations, or inferring shapes."""
    keys = torch._C._TorchDispatchModeKey
    return torch._C._len_torch_dispatch_stack() > 0 and any(
        torch._C._get_dispatch_mode(key) is not None for key in (keys.PROXY, keys.FAKE)
    )


def never_compile(function: _Function) -> _Function:
    """Keeps Dynamo from compiling `function`, and all that it calls, after a graph break."""
    frames = torch._C._dynamo.eval_frame
    if not hasattr(frames, "set_code_exec_strategy"):  # Before PyTorch 2.7.
        return torch.compiler.disable(function)
    # That does the same, but takes a second to import.
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
    return function


def is_operator(target: Any) -> bool:
    """Returns whether the target of a graph's node is one overload of an operator."""
    return isinstance(target, torch._ops.OpOverload)


def size_hint(size: Any) -> int | None:
    """Returns a typical value of a symbolic size, without a guard; None if there is none."""
    return size if isinstance(size, int) else size.node.hint


def compile_both_passes(
    module: torch.fx.GraphModule,
    example_inputs: Sequence[Any],
    compiler: Callable[[torch.fx.GraphModule], Callable[..., Any]],
    decomposed: Iterable[str],
) -> Callable[..., Any]:
    """Applies `compiler` to the forward and backward graphs of `module`.

    Those have no mutation, and none of the operators named in `decomposed`.
    """
    from functorch.compile import make_boxed_func, min_cut_rematerialization_partition
    from torch._decomp import get_decompositions
    from torch._dynamo.backends.common import aot_autograd

    return aot_autograd(
        fw_compiler=lambda graph, inputs: make_boxed_func(compiler(graph)),
        partition_fn=min_cut_rematerialization_partition,
        decompositions=get_decompositions([getattr(torch.ops.aten, name) for name in decomposed]),
    )(module, example_inputs)
