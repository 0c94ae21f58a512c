"""Calls from tracejit into PyTorch."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .. import _core
from . import _torch_private as private
from ._from_torch import is_tensor
from ._outward import Outcall
from ._torch_exchange import adopt_in_torch, refuse_capture
from ._torch_random import RandomState
from ._tree import spread
from ._versions import release_of

# Only a capsule of DLPack 1.0 can be read-only.
_HAS_DLPACK_1 = release_of(torch.__version__) >= (2, 9)

# Runs the user's function on dual numbers: from the tangents of its inputs to those of its outputs.
_Pushforward = Callable[[Sequence[Tensor | None]], list[Tensor | None]]


@contextlib.contextmanager
def _recording() -> Iterator[None]:
    """Turns PyTorch's autograd on, which is off within a call that came from there."""
    with torch.inference_mode(False), torch.enable_grad():
        yield


def _share(array: Any) -> Tensor:
    """Returns the memory of `array` as a tensor, which must not be written, or else a copy."""
    return adopt_in_torch(_core.export_dlpack(array, _HAS_DLPACK_1, not _HAS_DLPACK_1))


def _seeded(outputs: Sequence[Any], seeds: Sequence[Any]) -> tuple[list[Tensor], list[Tensor]]:
    """Returns the outputs that have a seed and a history, and their seeds."""
    pairs = zip(outputs, seeds, strict=True)
    kept = [
        (y, seed) for y, seed in pairs if seed is not None and y is not None and y.requires_grad
    ]
    return [y for y, _ in kept], [seed for _, seed in kept]


def _pullback(
    outputs: Sequence[Any], leaves: Sequence[Tensor], seeds: Sequence[Any], differentiable: bool
) -> Sequence[Tensor | None]:
    outputs, seeds = _seeded(outputs, seeds)
    if not outputs:
        return [None] * len(leaves)
    return torch.autograd.grad(
        outputs, leaves, seeds, retain_graph=True, create_graph=differentiable, allow_unused=True
    )


class _Graph:
    """A `Recording`: a piece of PyTorch's autograd graph, from `leaves` to `outputs`."""

    def __init__(
        self,
        leaves: list[Tensor],
        outputs: Sequence[Any],
        lock: Any,
        pushforward: _Pushforward | None = None,
    ) -> None:
        self.leaves = leaves
        self.outputs = outputs
        self.lock = lock  # Guards the `grad` of the leaves, which derivatives share.
        self.pushforward = pushforward or self._transposed_pullback

    def derive(self, forward: bool, seeds: Sequence[Any], differentiable: bool) -> "_Graph":
        with _recording():
            present = [x.torch().requires_grad_(differentiable) for x in seeds if x is not None]
            seeds = spread(present, [seed is not None for seed in seeds])
            outputs: Sequence[Any]
            if forward:
                outputs = self.pushforward(seeds)
            elif differentiable:
                outputs = _pullback(self.outputs, self.leaves, seeds, True)
            else:
                outputs = self._backward(seeds)
        return _Graph(self.leaves + present, outputs, self.lock)

    def _backward(self, seeds: Sequence[Any]) -> list[Tensor | None]:
        """Also adds to the `grad` of the parameters that the function captured."""
        outputs, seeds = _seeded(self.outputs, seeds)
        with self.lock:
            try:
                torch.autograd.backward(outputs, seeds, retain_graph=True)
                return [leaf.grad for leaf in self.leaves]
            finally:
                for leaf in self.leaves:
                    leaf.grad = None

    def _transposed_pullback(self, tangents: Sequence[Any]) -> list[Tensor | None]:
        """Forward mode cannot be nested in PyTorch, but a pullback is linear in its seeds."""
        live = [y is not None and y.requires_grad for y in self.outputs]
        pairs = zip(self.outputs, live, strict=True)
        seeds = [torch.zeros_like(y, requires_grad=True) for y, is_live in pairs if is_live]
        cotangents = _pullback(self.outputs, self.leaves, spread(seeds, live), True)
        return spread(_pullback(cotangents, seeds, tangents, True), live)


def wrap(function: Callable[..., Any]) -> Callable[..., Any]:
    """Returns `function`, which is written in PyTorch, as a function of tracejit's arrays."""

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        refuse_capture()
        call = Outcall(function, args, kwargs, is_tensor)
        invocation, watched = call.invocation, call.watched

        def invoke(tensors: Sequence[Tensor]) -> list[Tensor]:
            # Copies, since the function may write to its arguments.
            return invocation([tensor.clone() for tensor in tensors])

        if not any(watched):
            return call.results(_Graph([], invoke([_share(x) for x in call.arrays]), None))

        def pushforward(tangents: Sequence[Any]) -> list[Tensor | None]:
            nested = private.in_dual_level()
            level = contextlib.nullcontext() if nested else forward_ad.dual_level()
            with level, private.enable_tangents(), random_state.replayed():
                pairs = zip(inputs, spread(tangents, watched), strict=True)
                duals = [x if t is None else forward_ad.make_dual(x, t) for x, t in pairs]
                return [forward_ad.unpack_dual(y).tangent for y in invoke(duals)]

        random_state = RandomState()
        with _recording():
            inputs = [
                _share(x).requires_grad_(w) for x, w in zip(call.arrays, watched, strict=True)
            ]
            leaves = [x for x in inputs if x.requires_grad]
            graph = _Graph(leaves, invoke(inputs), threading.RLock(), pushforward)
        random_state.note_new_devices()
        return call.results(graph)

    return wrapper
