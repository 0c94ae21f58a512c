"""The update rules that work entry by entry."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import tracejit as tj

from ._optimizer import LearningRate, Optimizer, Scalars, require, zeros_for

# The number of steps, the two moments, and the largest second moment so far or None. The number is
# an int until a kernel has to count, in a frozen function or for a step that may be skipped. From
# then on it is a UInt32.
AdamState = tuple[Any, Any, Any, Any]


class SGD(Optimizer[Any]):
    """Gradient descent, as `torch.optim.SGD` does it. See `Optimizer` for the other arguments.

    Args:
        momentum: With the velocity `v = momentum * v + grad`, the step is `-lr * v`.
        nesterov: Makes the step `-lr * (grad + momentum * v)`.
    """

    _options = ("momentum", "nesterov")

    def __init__(
        self,
        lr: LearningRate,
        params: Mapping[str, Any] | None = None,
        *,
        momentum: float = 0.0,
        nesterov: bool = False,
        mask_updates: bool = False,
        promote_fp16: bool = True,
    ) -> None:
        require(momentum >= 0, "momentum", momentum, "0 or more")
        require(momentum > 0 or not nesterov, "momentum", momentum, "positive for `nesterov`")
        self.momentum = momentum
        self.nesterov = nesterov
        super().__init__(lr, params, mask_updates=mask_updates, promote_fp16=promote_fp16)

    def _initial_state(self, key: str, value: Any) -> Any:
        return zeros_for(value) if self.momentum else None

    def _step(
        self, scalars: Scalars, value: Any, grad: Any, lr: LearningRate, velocity: Any, /
    ) -> tuple[Any, Any]:
        if self.momentum:
            velocity = grad if velocity is None else self.momentum * velocity + grad
            grad = self.momentum * velocity + grad if self.nesterov else velocity
        return value - scalars.product(value, lr) * grad, velocity


class RMSProp(Optimizer[Any]):
    """Divides each gradient by its recent magnitude. See `Optimizer` for the other arguments.

    Args:
        alpha: The decay in `m = alpha * m + (1 - alpha) * grad**2`.
        epsilon: The step is `-lr * grad / (sqrt(m) + epsilon)`.
    """

    _options = ("alpha", "epsilon")

    def __init__(
        self,
        lr: LearningRate,
        params: Mapping[str, Any] | None = None,
        *,
        alpha: float = 0.99,
        epsilon: float = 1e-8,
        mask_updates: bool = False,
        promote_fp16: bool = True,
    ) -> None:
        require(0 <= alpha < 1, "alpha", alpha, "in [0, 1)")
        require(epsilon >= 0, "epsilon", epsilon, "0 or more")
        self.alpha = alpha
        self.epsilon = epsilon
        super().__init__(lr, params, mask_updates=mask_updates, promote_fp16=promote_fp16)

    def _initial_state(self, key: str, value: Any) -> Any:
        return zeros_for(value)

    def _step(
        self, scalars: Scalars, value: Any, grad: Any, lr: LearningRate, squares: Any, /
    ) -> tuple[Any, Any]:
        squares = _average(squares, grad * grad, self.alpha)
        direction = _normalize(grad, squares, self.epsilon)
        return value - scalars.product(value, lr) * direction, squares


class Adam(Optimizer[AdamState]):
    """Adam (Kingma and Ba, 2015). See `Optimizer` for the other arguments.

    Step t is `-lr * sqrt(1 - beta_2**t) / (1 - beta_1**t) * m / (sqrt(v) + epsilon)`.

    Args:
        beta_1: The decay of m, the running average of the gradient.
        beta_2: The decay of v, that of its square.
        epsilon: Keeps the denominator from zero.
        uniform: Uses a parameter's largest entry of v for all its entries (Nicolet et al., 2021).
        amsgrad: Uses each entry's largest v so far (Reddi et al., 2018). Overrides `uniform`.
    """

    _options: ClassVar[tuple[str, ...]] = ("beta_1", "beta_2", "epsilon", "uniform", "amsgrad")

    def __init__(
        self,
        lr: LearningRate,
        params: Mapping[str, Any] | None = None,
        *,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        mask_updates: bool = False,
        promote_fp16: bool = True,
        uniform: bool = False,
        amsgrad: bool = False,
    ) -> None:
        require(0 <= beta_1 < 1, "beta_1", beta_1, "in [0, 1)")
        require(0 <= beta_2 < 1, "beta_2", beta_2, "in [0, 1)")
        require(epsilon >= 0, "epsilon", epsilon, "0 or more")
        self.beta_1 = beta_1
        self.beta_2 = beta_2
        self.epsilon = epsilon
        self.uniform = uniform
        self.amsgrad = amsgrad
        super().__init__(lr, params, mask_updates=mask_updates, promote_fp16=promote_fp16)

    def _initial_state(self, key: str, value: Any) -> AdamState:
        return 0, zeros_for(value), zeros_for(value), zeros_for(value) if self.amsgrad else None

    def _step(
        self, scalars: Scalars, value: Any, grad: Any, lr: LearningRate, extra: AdamState, /
    ) -> tuple[Any, AdamState]:
        count, mean, squares, peak = extra
        if scalars.is_freezing and isinstance(count, int):
            count = _as_argument(count, value)
        count = count + 1
        mean = _average(mean, grad, self.beta_1)
        spread = squares = _average(squares, grad * grad, self.beta_2)
        if self.amsgrad:
            spread = peak = squares if peak is None else tj.maximum(peak, squares)
        elif self.uniform:
            spread = tj.max(squares, axis=None)
        step = self._rate(scalars, value, lr, count) * _normalize(mean, spread, self.epsilon)
        return value - step, (count, mean, squares, peak)

    def _rate(self, scalars: Scalars, value: Any, lr: LearningRate, count: Any) -> Any:
        """Returns the learning rate with the bias correction of step `count`."""
        if isinstance(count, int):
            key = type(value), count, float(self.beta_1), float(self.beta_2), scalars.key(lr)
            if key not in scalars.known:
                correction = math.sqrt(1 - self.beta_2**count) / (1 - self.beta_1**count)
                scalars.known[key] = scalars.product(value, lr, correction)
            return scalars.known[key]
        steps = tj.float64_array_t(count)(count)
        correction = tj.sqrt(1 - self.beta_2**steps) / (1 - self.beta_1**steps)
        leaf = tj.leaf_t(value)
        if tj.is_array_v(lr):
            return leaf(correction) * scalars.product(value, lr)
        return leaf(correction * float(lr))

    def _select(self, mask: Any, extra: Any, new_extra: Any, /) -> Any:
        # One count serves all entries, so a step that masks some of them counts like any other.
        moments = zip(extra[1:], new_extra[1:], strict=True)
        return new_extra[0], *(Optimizer._select(self, mask, *pair) for pair in moments)

    def _uncount(self, active: Any, extra: Any, new_extra: Any, /) -> Any:
        count = extra[0]
        if not tj.is_jit_v(active):
            return new_extra if tj.any(active, axis=None) else (count, *new_extra[1:])
        if isinstance(count, int):
            count = _as_argument(count, extra[1])
        taken = active if active.shape == (1,) else tj.any(active, axis=None)
        return count + type(count)(taken), *new_extra[1:]


class AdamW(Adam):
    """`Adam` with decoupled weight decay (Loshchilov and Hutter, 2019).

    Args:
        weight_decay: Each step also takes `lr * weight_decay * value` off the value.
    """

    _options = (*Adam._options, "weight_decay")

    def __init__(
        self,
        lr: LearningRate,
        params: Mapping[str, Any] | None = None,
        *,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        weight_decay: float = 0.01,
        mask_updates: bool = False,
        promote_fp16: bool = True,
        uniform: bool = False,
        amsgrad: bool = False,
    ) -> None:
        require(weight_decay >= 0, "weight_decay", weight_decay, "0 or more")
        self.weight_decay = weight_decay
        super().__init__(
            lr,
            params,
            beta_1=beta_1,
            beta_2=beta_2,
            epsilon=epsilon,
            mask_updates=mask_updates,
            promote_fp16=promote_fp16,
            uniform=uniform,
            amsgrad=amsgrad,
        )

    def _step(
        self, scalars: Scalars, value: Any, grad: Any, lr: LearningRate, extra: AdamState, /
    ) -> tuple[Any, AdamState]:
        decayed = value - scalars.product(value, lr, self.weight_decay) * value
        return super()._step(scalars, decayed, grad, lr, extra)


def _as_argument(count: int, like: Any) -> Any:
    """Returns `count` as a UInt32 that kernels take as an argument, on the backend of `like`."""
    return tj.opaque(tj.uint32_array_t(tj.detached_t(tj.leaf_t(like))), count)


def _average(old: Any, new: Any, decay: float) -> Any:
    return decay * old + (1 - decay) * new


def _normalize(direction: Any, squares: Any, epsilon: float) -> Any:
    # The usual epsilon is zero in half precision, and an entry without a gradient would be 0 / 0.
    return direction / (tj.sqrt(squares) + max(epsilon, 2**-24 if tj.is_half_v(squares) else 0))
