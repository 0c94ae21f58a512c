"""An update rule for weight matrices."""

import math
from collections.abc import Mapping
from typing import Any

import tracejit as tj

from ._optimizer import LearningRate, Optimizer, Scalars, require, zeros_for

# The velocity, and the shape of the matrix.
MuonState = tuple[Any, tuple[int, int]]


class Muon(Optimizer[MuonState]):
    """Gradient descent with momentum, whose steps are nearly orthogonal matrices (Jordan, 2024).

    Parameters are tensors with two axes. Assigning another is an error, but `update` and `params`
    skip it, so that a second optimizer can take it. See `Optimizer` for the other arguments.

    Args:
        lr: Roughly the spectral norm of a step, times sqrt(rows / columns) for a tall matrix.
        momentum: The decay in the velocity `v = momentum * v + grad`.
        nesterov: Orthogonalizes `grad + momentum * v` instead of `v`.
        ns_steps: The number of Newton-Schulz iterations.
        weight_decay: Each step also takes `lr * weight_decay * value` off the value.
    """

    _options = ("momentum", "nesterov", "ns_steps", "weight_decay")

    def __init__(
        self,
        lr: LearningRate,
        params: Mapping[str, Any] | None = None,
        *,
        momentum: float = 0.95,
        nesterov: bool = True,
        ns_steps: int = 5,
        weight_decay: float = 0.0,
        mask_updates: bool = False,
        promote_fp16: bool = True,
    ) -> None:
        require(0 <= momentum < 1, "momentum", momentum, "in [0, 1)")
        require(ns_steps >= 0, "ns_steps", ns_steps, "0 or more")
        require(weight_decay >= 0, "weight_decay", weight_decay, "0 or more")
        self.momentum = momentum
        self.nesterov = nesterov
        self.ns_steps = ns_steps
        self.weight_decay = weight_decay
        super().__init__(lr, params, mask_updates=mask_updates, promote_fp16=promote_fp16)

    def _filter(self, params: Mapping[str, Any], /) -> Mapping[str, Any]:
        return {key: x for key, x in params.items() if not tj.is_array_v(x) or _is_matrix(x)}

    def _initial_state(self, key: str, value: Any) -> MuonState:
        if not _is_matrix(value):
            raise RuntimeError(
                f"tracejit.opt.Muon: parameter {key!r} is a {type(value).__name__} of shape "
                f"{value.shape}, not a tensor with two axes. Give it to AdamW, say."
            )
        return zeros_for(value), value.shape

    def _step(
        self, scalars: Scalars, value: Any, grad: Any, lr: LearningRate, extra: MuonState, /
    ) -> tuple[Any, MuonState]:
        velocity, shape = extra
        velocity = self.momentum * velocity + grad
        direction = self.momentum * velocity + grad if self.nesterov else velocity
        direction = _orthogonalize(direction, shape, self.ns_steps)
        if self.weight_decay:
            value = value - scalars.product(value, lr, self.weight_decay) * value
        rate = scalars.product(value, lr, math.sqrt(max(1, shape[0] / shape[1])))
        return value - rate * direction, (velocity, shape)


def _is_matrix(value: Any) -> bool:
    return bool(tj.is_tensor_v(value) and value.ndim == 2)


def _orthogonalize(entries: Any, shape: tuple[int, int], steps: int) -> Any:
    """Moves the singular values of a flattened matrix towards 1, by an odd quintic polynomial."""
    wide = tj.float32_array_t(entries)(entries) if tj.is_half_v(entries) else entries
    x = tj.tensor_t(wide)(wide / (tj.sqrt(tj.sum(wide * wide)) + 1e-7), shape)
    is_tall = shape[0] > shape[1]
    for _ in range(steps):
        # The smaller of the two Gram matrices serves.
        gram = tj.matmul(x, x, At=is_tall, Bt=not is_tall)
        factor = 2.0315 * (gram @ gram) - 4.775 * gram
        x = 3.4445 * x + (x @ factor if is_tall else factor @ x)
    return type(entries)(x.array)
