"""Loss scaling for training in half precision."""

from typing import Any

import tracejit as tj

from .._arrays.stateful import TreeNode, type_module
from .._core import start_eval
from ._optimizer import Optimizer, require


class GradScaler(TreeNode):
    """Scales a loss so that small half-precision gradients do not round to zero.

    Call `tracejit.backward(scaler.scale(loss))`, and then `scaler.step(opt)` instead of
    `opt.step()`. A step whose gradients overflow is skipped, as the first few often are.

    Args:
        init_scale: The first scale factor.
        growth_factor: Multiplies it at each step, after `growth_interval` without an overflow.
        backoff_factor: Multiplies it at an overflow.
        growth_interval: A number of steps.
        debug: Prints each change of the factor, which makes every step wait for its result.

    Attributes:
        scale_factor: The current factor. From the first step on it is an array.
    """

    _children = ("scale_factor", "it")
    _required = (*_children, "growth_factor", "backoff_factor", "growth_interval", "debug")

    def __init__(
        self,
        init_scale: float = 65536.0,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        debug: bool = False,
    ) -> None:
        require(init_scale > 0, "init_scale", init_scale, "positive")
        require(growth_factor >= 1, "growth_factor", growth_factor, "1 or more")
        require(0 < backoff_factor < 1, "backoff_factor", backoff_factor, "between 0 and 1")
        self.scale_factor: Any = init_scale
        self.it: Any = 0  # Steps since the last overflow.
        self.growth_factor = growth_factor
        self.backoff_factor = backoff_factor
        self.growth_interval = growth_interval
        self.debug = debug

    def scale(self, arg: Any, /) -> Any:
        """Returns `arg` times the scale factor."""
        return _multiply(arg, self.scale_factor)

    def unscale(self, arg: Any, /) -> Any:
        """Returns `arg` divided by the scale factor. `step` does this to the gradients itself."""
        return _multiply(arg, 1 / self.scale_factor)

    def step(self, opt: Optimizer[Any], **kwargs: Any) -> None:
        """Steps `opt` unless a gradient overflowed, and adapts the factor.

        Keyword arguments go to `opt.step`.
        """
        grads = [tj.grad(value) for value, _, _, _ in opt.state.values()]
        if not grads:
            return
        types = type_module(type(grads[0]))
        finite = types.Bool(True)
        for grad in grads:
            finite &= tj.all(tj.isfinite(grad.array if tj.is_tensor_v(grad) else grad), axis=None)

        factor = types.Float(self.scale_factor)
        streak = tj.select(finite, types.UInt32(self.it) + 1, 0)
        grown = factor * self.growth_factor
        grown = tj.select((streak > self.growth_interval) & tj.isfinite(grown), grown, factor)
        # After a long run of bad gradients, the factor must still have a finite inverse.
        shrunk = tj.maximum(factor * self.backoff_factor, tj.smallest(factor))
        next_factor = tj.select(finite, grown, shrunk)

        evaluate = kwargs.pop("eval", True)
        active, grad_scale = kwargs.pop("active", None), kwargs.pop("grad_scale", None)
        opt.step(
            eval=False,
            grad_scale=(1 if grad_scale is None else grad_scale) / factor,
            active=finite if active is None else finite & active,
            **kwargs,
        )
        self.scale_factor, self.it = next_factor, streak
        if evaluate:
            start_eval(opt, self)
        if self.debug and next_factor[0] != factor[0]:
            print(f"GradScaler: the scale factor went from {factor[0]:g} to {next_factor[0]:g}.")


def _multiply(arg: Any, factor: Any) -> Any:
    if not tj.is_jit_v(arg):
        return arg * (factor[0] if tj.is_array_v(factor) else factor)
    if tj.is_tensor_v(arg):
        return type(arg)(_multiply(arg.array, factor), arg.shape)
    # The factor itself may not fit into half precision.
    wide = tj.float32_array_t(arg)(arg) if tj.is_half_v(arg) else arg
    return type(arg)(wide * tj.leaf_t(wide)(factor))
