"""Finds a step that meets the strong Wolfe conditions, by bracketing and cubic interpolation."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

_DECREASE = 1e-4
_CURVATURE = 0.9


class Trial(NamedTuple):
    """A step along a line, with the value and the slope there, and whatever else was computed."""

    step: float
    value: float
    slope: float
    point: Any


def _cubic_minimum(a: Trial, b: Trial) -> float:
    """Returns the step at which the cubic through two trials is least, or NaN."""
    bend = a.slope + b.slope - 3 * (a.value - b.value) / (a.step - b.step)
    discriminant = bend * bend - a.slope * b.slope
    if not discriminant >= 0:
        return math.nan
    root = math.copysign(math.sqrt(discriminant), b.step - a.step)
    divisor = b.slope - a.slope + 2 * root
    return b.step - (b.step - a.step) * (b.slope + root - bend) / divisor if divisor else math.nan


def _between(step: float, a: float, b: float, otherwise: float) -> float:
    return min(max(step, min(a, b)), max(a, b)) if math.isfinite(step) else otherwise


def search(
    evaluate: Callable[[float], Trial], start: Trial, step: float, noise: float, most_trials: int
) -> Trial:
    """Returns an acceptable trial, or else the lowest, which may be `start`.

    Args:
        evaluate: Gives the trial for a step. One that is not finite counts as too long.
        start: The trial for the step 0, whose slope is negative.
        step: The first to try.
        noise: How far rounding may move a value. Within that, the slope alone decides.
        most_trials: A limit on the calls of `evaluate`.
    """
    low: Trial = start
    high: Trial | None = None
    for _ in range(most_trials):
        trial = evaluate(step)
        is_finite = math.isfinite(trial.value) and math.isfinite(trial.slope)
        ceiling = min(start.value + _DECREASE * step * start.slope, low.value) + noise
        previous = low
        if not is_finite or trial.value > ceiling:
            high = trial
        elif abs(trial.slope) <= -_CURVATURE * start.slope:
            return trial
        else:
            if trial.slope * (trial.step - low.step) > 0:
                high = low
            low = trial

        if high is None:
            guess = _cubic_minimum(previous, low)
            step = _between(guess if guess > step else math.nan, 2 * step, 10 * step, 10 * step)
            continue
        margin = (high.step - low.step) / 10
        middle = low.step + (5 * margin if is_finite else margin)
        step = _between(_cubic_minimum(low, high), low.step + margin, high.step - margin, middle)
        if step in (low.step, high.step):
            break
    return low if low.value < start.value else start
