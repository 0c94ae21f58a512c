"""A quasi-Newton method for smooth, deterministic losses."""

import math
import operator
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import tracejit as tj

from .. import _core
from ._line_search import Trial, search
from ._optimizer import LearningRate, Optimizer, parameter_like, plain, require

_MOST_TRIALS = 25


class _Point(NamedTuple):
    """All parameters as one flat array, with the loss and its gradient there."""

    position: Any
    loss: Any
    value: float
    gradient: Any


def _dot(a: Any, b: Any) -> Any:
    """In Float64, where products of small gradients do not underflow."""
    wide = tj.float64_array_t(a)
    return tj.sum(wide(a) * wide(b))


class LBFGS(Optimizer[None]):
    """Limited-memory BFGS, with a line search for the strong Wolfe conditions.

    It needs no learning rate, but the loss must be smooth and the same on each call. `step` takes a
    function that computes it:

        opt = LBFGS(params={"x": Float(0, 0)})
        opt.step(lambda: loss(opt["x"]))

    See `Optimizer` for the other arguments.

    Args:
        lr: The step that the line search tries first, as a multiple of the quasi-Newton step.
        max_iter: The most iterations in one `step`.
        history_size: From how many of the last iterations the curvature is estimated.
        tolerance_grad: It has converged once no entry of the gradient is larger.
        tolerance_change: It has also converged once no parameter moves further in an iteration.

    Attributes:
        converged: Whether the last `step` met a tolerance, or could not lower the loss any more.
    """

    _options = ("max_iter", "history_size", "tolerance_grad", "tolerance_change")

    def __init__(
        self,
        lr: LearningRate = 1.0,
        params: Mapping[str, Any] | None = None,
        *,
        max_iter: int = 20,
        history_size: int = 10,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        promote_fp16: bool = True,
    ) -> None:
        require(operator.index(max_iter) >= 1, "max_iter", max_iter, "1 or more")
        require(operator.index(history_size) >= 1, "history_size", history_size, "1 or more")
        require(tolerance_grad >= 0, "tolerance_grad", tolerance_grad, "0 or more")
        require(tolerance_change >= 0, "tolerance_change", tolerance_change, "0 or more")
        self.max_iter = max_iter
        self.history_size = history_size
        self.tolerance_grad = tolerance_grad
        self.tolerance_change = tolerance_change
        self.converged = False
        # For each iteration: the move, the change of the gradient, and one over their product.
        self._history: tuple[tuple[Any, Any, Any], ...] = ()
        super().__init__(lr, params, promote_fp16=promote_fp16)

    def __delitem__(self, key: str, /) -> None:
        super().__delitem__(key)
        self._history = ()

    def _initial_state(self, key: str, value: Any) -> None:
        self._history = ()

    def step(self, closure: Callable[[], Any]) -> Any:  # type: ignore[override]
        """Runs up to `max_iter` iterations, and returns the loss at the parameters that it leaves.

        `closure()` computes the loss from the optimizer's parameters, and returns it; its elements
        are summed. It may call `backward` itself. If it raises, the last iteration is undone.
        """
        if not callable(closure):
            raise TypeError("tracejit.opt.LBFGS.step(): give a function that returns the loss.")
        rate = self.lr.item() if isinstance(self.lr, _core.ArrayBase) else float(self.lr)
        require(0 < rate < math.inf, "lr", rate, "above 0")
        require(len(self) > 0, "params", {}, "at least one array")
        for key in self:
            own = self.learning_rate(key)
            require(own is None, f"learning_rate({key!r})", own, "None for LBFGS")

        position = self._joined([entry[0] for entry in self.state.values()])
        self.converged = False
        try:
            point = self._evaluate(closure, position)
            if not math.isfinite(point.value + _dot(point.gradient, point.gradient)[0]):
                raise RuntimeError(
                    f"tracejit.opt.LBFGS.step(): the loss ({point.value}) or its gradient is not "
                    "finite at the start. Choose other parameters."
                )
            for _ in range(self.max_iter):
                point = self._iterate(closure, point, rate)
                position = point.position
                if self.converged:
                    break
        finally:
            self._assign(position)
        return point.loss

    def _joined(self, arrays: list[Any]) -> Any:
        parts = [tj.tensor_t(entries)(entries).array for entries in map(plain, arrays)]
        is_double = any(tj.type_v(part) == tj.VarType.Float64 for part in parts)
        flat = (tj.float64_array_t if is_double else tj.float32_array_t)(parts[0])
        return tj.concat([flat(part) for part in parts])

    def _assign(self, position: Any) -> None:
        """Replaces the parameters by new ones, which have no gradient yet."""
        start = 0
        for key, (parameter, *rest) in list(self.state.items()):
            like = plain(parameter)
            count = math.prod(like.shape)
            part = tj.tensor_t(position)(position[start : start + count], like.shape)
            self.state[key] = (parameter_like(key, parameter, type(like)(part)), *rest)
            start += count
        tj.eval(self.state)

    def _evaluate(self, closure: Callable[[], Any], position: Any) -> _Point:
        tj.eval(position)
        self._assign(position)
        parameters = [entry[0] for entry in self.state.values()]
        with tj.resume_grad():
            result = closure()
            if not (isinstance(result, _core.ArrayBase) and tj.is_float_v(result)):
                raise TypeError(
                    f"tracejit.opt.LBFGS.step(): the function returns a {type(result).__name__}. "
                    "Return the loss as an array or a tensor."
                )
            if not _core.has_grad(parameters):
                tj.backward(result)
        if not _core.has_grad(parameters):
            raise RuntimeError(
                "tracejit.opt.LBFGS.step(): the loss does not depend on the parameters, which are "
                "new for each call. Read opt[key], or call net.update(opt), inside the function."
            )
        loss = tj.sum(tj.detach(result), axis=None)
        gradient = self._joined(tj.grad(parameters))
        tj.make_opaque(loss, gradient)
        return _Point(position, loss, loss.item(), gradient)

    def _direction(self, gradient: Any) -> Any:
        """Returns the estimated inverse of the Hessian times minus `gradient`."""
        flat = type(gradient)
        direction = -gradient
        weights = []
        # Each of these is evaluated, so that the same few kernels serve any length of history.
        for move, change, scale in reversed(self._history):
            weights.append(scale * _dot(move, direction))
            direction = tj.fma(flat(-weights[-1]), change, direction)
            tj.eval(direction, weights[-1])
        if self._history:
            _, change, scale = self._history[-1]
            direction = direction * flat(1 / (scale * _dot(change, change)))
        for (move, change, scale), weight in zip(self._history, reversed(weights), strict=True):
            direction = tj.fma(flat(weight - scale * _dot(change, direction)), move, direction)
            tj.eval(direction)
        return direction

    def _iterate(self, closure: Callable[[], Any], point: _Point, rate: float) -> _Point:
        largest = tj.max(abs(point.gradient))[0]
        if largest <= self.tolerance_grad:
            self.converged = True
            return point
        direction = self._direction(point.gradient)
        if not self._history:
            direction = direction / tj.opaque(type(direction), largest)

        def evaluate(step: float) -> Trial:
            position = tj.fma(tj.opaque(type(direction), step), direction, point.position)
            there = self._evaluate(closure, position)
            return Trial(step, there.value, _dot(there.gradient, direction)[0], there)

        start = Trial(0, point.value, _dot(point.gradient, direction)[0], point)
        noise = 4 * tj.epsilon(point.loss) * abs(point.value)
        trial = search(evaluate, start, rate, noise, _MOST_TRIALS) if start.slope < 0 else start
        if trial is start:
            # The next iteration goes down the gradient, unless this one did.
            self.converged = not self._history
            self._history = ()
            return point

        reached: _Point = trial.point
        move, change = reached.position - point.position, reached.gradient - point.gradient
        scale, furthest = 1 / _dot(move, change), tj.max(abs(move))
        tj.make_opaque(move, change, scale, furthest)
        if 0 < scale[0] < math.inf:
            self._history = (*self._history, (move, change, scale))[-self.history_size :]
        self.converged = furthest[0] <= self.tolerance_change
        return reached
