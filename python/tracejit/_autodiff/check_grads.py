"""Compares derivatives with finite differences."""

from collections.abc import Callable, Sequence
from typing import Any

import tracejit as tj

from .. import _core
from .transforms import FlatTree, jvp, vjp

__all__ = ["check_grads"]

_CALL = "tracejit.check_grads()"
_MODES = {"forward": True, "fwd": True, "backward": False, "rev": False}
# By the size of the least precise element: the step, and the tolerance.
_DEFAULTS = {2: (6e-2, 1e-1), 4: (4e-3, 1e-2), 8: (1e-5, 1e-5)}

FlatFunction = Callable[..., list[Any]]


def check_grads(
    f: Callable[..., Any],
    args: Sequence[Any],
    order: int = 1,
    modes: Sequence[str] = ("forward", "backward"),
    atol: float | None = None,
    rtol: float | None = None,
    eps: float | None = None,
) -> None:
    """Raises `AssertionError` unless the derivatives of `f(*args)` match central differences.

    The comparison is along fixed pseudo-random directions, so `f` must be smooth near `args`.

    Args:
        f: A function of PyTrees that returns a PyTree.
        args: Its arguments. The floating-point arrays of the `.ad` modules in them are varied.
        order: The highest derivative to check, in every combination of `modes`.
        modes: Of "forward" (or "fwd") and "backward" (or "rev").
        atol: The absolute tolerance: by default 1e-2 for Float32, and 1e-5 for Float64.
        rtol: The relative tolerance, with the same default.
        eps: The step: by default 4e-3 for Float32, and 1e-5 for Float64.
    """
    if not isinstance(args, (tuple, list)):
        raise TypeError(f"{_CALL}: `args` must be a tuple, not {type(args).__name__}.")
    if order < 1:
        raise ValueError(f"{_CALL}: the order is {order}, but must be 1 or more.")
    if not modes or not set(modes) <= _MODES.keys():
        raise ValueError(f"{_CALL}: `modes` is {modes!r}, but must list 'forward' or 'backward'.")
    inputs = FlatTree(_core.detach(tuple(args)))

    def flat_function(*arrays: Any) -> list[Any]:
        return FlatTree(f(*inputs.rebuild(arrays))).arrays

    outputs = flat_function(*inputs.arrays)
    if not inputs.arrays or not outputs:
        raise TypeError(
            f"{_CALL}: the {'result holds' if inputs.arrays else 'arguments hold'} no "
            "floating-point array of an `.ad` module, so there is nothing to check."
        )
    step, tolerance = _DEFAULTS[min(tj.itemsize_v(a) for a in inputs.arrays + outputs)]
    checker = _Checker(
        [_MODES[mode] for mode in modes],
        step if eps is None else eps,
        tolerance if atol is None else atol,
        tolerance if rtol is None else rtol,
    )
    checker.check(flat_function, inputs.arrays, order, [])


class _Checker:
    def __init__(self, modes: list[bool], step: float, atol: float, rtol: float) -> None:
        import numpy

        self._numpy = numpy
        self._random = numpy.random.default_rng(0)
        self._modes = modes
        self._step = step
        self._atol = atol
        self._rtol = rtol

    def check(self, f: FlatFunction, x: list[Any], order: int, path: list[str]) -> None:
        """Checks `f`, which `path` has derived from the user's function, and its derivatives."""
        v = self._directions(x)
        above, below = (
            f(*(a + step * d for a, d in zip(x, v, strict=True)))
            for step in (self._step, -self._step)
        )
        slopes = [
            (self._host(a) - self._host(b)) / (2 * self._step)
            for a, b in zip(above, below, strict=True)
        ]
        for forward in self._modes:
            here = [*path, "forward" if forward else "backward"]
            if forward:
                derived = self._check_forward(f, x, v, slopes, here)
            else:
                derived = self._check_backward(f, x, v, slopes, here)
            if order > 1:
                self.check(derived, x, order - 1, here)

    def _check_forward(
        self, f: FlatFunction, x: list[Any], v: list[Any], slopes: list[Any], path: list[str]
    ) -> FlatFunction:
        def derived(*x: Any) -> list[Any]:
            return list(jvp(f, x, v)[1])

        for tangent, slope in zip(derived(*x), slopes, strict=True):
            self._compare(self._host(tangent), slope, abs(slope), path)
        return derived

    def _check_backward(
        self, f: FlatFunction, x: list[Any], v: list[Any], slopes: list[Any], path: list[str]
    ) -> FlatFunction:
        w = self._directions(f(*x))

        def derived(*x: Any) -> list[Any]:
            return list(vjp(f, *x)[1](w))

        # Both sides are w·(J v). Its terms have random signs, so their norm is the scale of errors.
        numpy = self._numpy
        products = zip(derived(*x), v, strict=True)
        actual = sum(self._host(gradient) @ self._host(d) for gradient, d in products)
        terms = numpy.concatenate([self._host(a) * s for a, s in zip(w, slopes, strict=True)])
        self._compare(actual, terms.sum(), numpy.linalg.norm(terms), path)
        return derived

    def _directions(self, arrays: list[Any]) -> list[Any]:
        # No entry is near zero, where it would hide a wrong derivative.
        def draw(count: int) -> Any:
            return self._random.uniform(0.5, 1, count) * self._random.choice([-1, 1], count)

        return [type(array)(draw(len(array))) for array in arrays]

    def _host(self, array: Any) -> Any:
        return self._numpy.array(array.numpy(), dtype=float)

    def _compare(self, actual: Any, expected: Any, scale: Any, path: list[str]) -> None:
        actual, expected = self._numpy.atleast_1d(actual, expected)
        wrong = ~(abs(actual - expected) <= self._atol + self._rtol * scale)
        if wrong.any():
            i = int(wrong.argmax())
            raise AssertionError(
                f"{_CALL}: derivative {len(path)} ({' over '.join(reversed(path))} mode) is "
                f"{actual[i]:.6g} along a test direction, but finite differences give "
                f"{expected[i]:.6g} ({wrong.sum()} of {wrong.size} values differ, first at {i}). "
                "If the function is smooth there, try Float64 or another `eps`."
            )
