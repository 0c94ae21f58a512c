"""Walks rays through the cells of a regular grid.

Positions are in the order (x, y, z), and resolutions and cell indices in the order (z, y, x), like
the shape of a tensor.
"""

import functools
import itertools
import math
import operator
from collections.abc import Callable
from typing import Any, Literal, TypeVar

import tracejit as tj

from ._arrays.stateful import type_module
from ._errors import naming

__all__ = ["dda", "integrate"]

StateT = TypeVar("StateT")
Mode = Literal["scalar", "symbolic", "evaluated"] | None


def _first_extreme(values: Any, start: Any, beats: Callable[[Any, Any], Any]) -> Any:
    """Where several tie, one alone has the derivative, and the same at both sides of a face."""
    return functools.reduce(lambda best, x: tj.select(beats(x, best), x, best), values, start)


class _Ray:
    """The part of a ray within a grid, in units of cells and starting at distance 0.

    The distances to a cell's faces follow from its index alone. So errors do not add up, and the
    walk has no differentiable state of its own for reverse mode to store.
    """

    def __init__(
        self, origin: Any, direction: Any, length: Any, resolution: Any, low: Any, high: Any
    ) -> None:
        self.floats = floats = type(origin)
        self.ints = tj.int32_array_t(floats)
        self.size = self.ints(list(resolution)[::-1])
        extent = floats(self.size)
        scale = extent / (floats(high) - floats(low))
        origin = (origin - floats(low)) * scale
        self.direction = floats(direction) * scale
        self.is_parallel = self.direction == 0
        self.rises = self.direction >= 0
        self.inverse = 1 / tj.select(self.is_parallel, 1, self.direction)

        entries, exits = self._crossings(-origin, extent - origin)
        start = _first_extreme(entries, 0, operator.gt)
        self.end = _first_extreme(exits, length, operator.lt) - start
        self.origin = tj.fma(self.direction, start, origin)
        is_within = (origin >= 0) & (origin <= extent)
        fits = (is_within | ~self.is_parallel) & (self.size > 0) & tj.isfinite(self.origin)
        self.hits = tj.all(fits) & (self.end > 0) & (self.end < math.inf)

    def _crossings(self, to_low: Any, to_high: Any) -> tuple[Any, Any]:
        """Returns the distances at which the ray enters and leaves a box, along each axis."""
        entries = tj.select(self.rises, to_low, to_high) * self.inverse
        exits = tj.select(self.rises, to_high, to_low) * self.inverse
        return (
            tj.select(self.is_parallel, -math.inf, entries),
            tj.select(self.is_parallel, math.inf, exits),
        )

    def _fraction(self, corner: Any, distance: Any) -> Any:
        point = tj.fma(self.direction, distance, self.origin - corner)
        inside = tj.clip(tj.detach(point), 0, 1)
        return tj.replace_grad(inside, point) if tj.grad_enabled(point) else inside

    def walk(
        self,
        visit: Callable[..., tuple[Any, Any]],
        state: Any,
        active: Any,
        mode: Mode,
        max_iterations: int | None = None,
    ) -> Any:
        """Calls `visit(state, cell, entry, exit, distance between them, active)` for each cell."""
        start = tj.select(self.hits, tj.detach(self.origin), 0)
        first = self.ints(tj.select(self.rises, tj.floor(start), tj.ceil(start) - 1))
        step = tj.select(self.rises, self.ints(1), self.ints(-1))

        def advance(running: Any, cell: Any, state: Any) -> tuple[Any, Any, Any]:
            corner = self.floats(cell)
            entries, exits = self._crossings(corner - self.origin, corner + 1 - self.origin)
            near = _first_extreme(entries, 0, operator.gt)
            far = _first_extreme(exits, self.end, operator.lt)
            ends = self._fraction(corner, near), self._fraction(corner, far)
            state, goes_on = visit(state, cell, *ends, far - near, running & (far > near))
            cell = tj.select(exits <= far, cell + step, cell)
            is_inside = tj.all((cell >= 0) & (cell < self.size))
            return running & is_inside & (far < self.end) & (goes_on | (far <= near)), cell, state

        return tj.while_loop(
            (self.hits & active, tj.clip(first, 0, self.size - 1), state),
            lambda running, *_: running,
            advance,
            labels=("active", "cell", "state"),
            mode=mode,
            max_iterations=max_iterations,
        )[2]


def _promoted(origin: Any, *others: Any) -> Any:
    """Returns the origin in a type that keeps the derivatives of the other arguments."""
    for other in others:
        if tj.is_diff_v(other) and not tj.is_diff_v(origin):
            if tj.is_jit_v(origin):
                return tj.diff_array_t(type(origin))(origin)
            if tj.grad_enabled(other):
                return getattr(type_module(type(other)), type(origin).__name__)(origin)
    return origin


def _check_ray(call: str, origin: Any, axes: int, source: str) -> None:
    levels = tj.depth_v(origin) - tj.is_jit_v(origin) if tj.is_array_v(origin) else 0
    if levels != 1 or not tj.is_float_v(origin):
        raise TypeError(
            f"{call}: `ray_o` must be a vector of floats such as Array3f, not a "
            f"{type(origin).__name__}."
        )
    if len(origin) != axes:
        raise RuntimeError(f"{call}: `ray_o` has {len(origin)} axes, but `{source}` has {axes}.")


def dda(
    ray_o: Any,
    ray_d: Any,
    ray_max: Any,
    grid_res: Any,
    grid_min: Any,
    grid_max: Any,
    func: Callable[[StateT, Any, Any, Any, Any], tuple[StateT, Any]],
    state: StateT,
    active: Any,
    mode: Mode = None,
    max_iterations: int | None = None,
) -> StateT:
    """Calls `func` for each cell of a grid that a ray passes, in order, and returns the last state.

    It is one loop, and is differentiable by the ray, the bounds and all that `func` reads.

    Args:
        ray_o: The origin, a vector with any number of axes.
        ray_d: The direction, of any length.
        ray_max: Where the ray ends, in multiples of `ray_d`. It may be infinite.
        grid_res: The number of cells along each axis, in the order (z, y, x).
        grid_min: The grid's lowest corner.
        grid_max: Its highest corner.
        func: Takes the state, the cell's index in the order (z, y, x), the points in [0, 1] where
            the ray enters and leaves the cell, and a mask that is false if it only touches the
            cell. Returns the next state, and a mask of the rays that go on.
        state: The first state, a PyTree.
        active: The rays to trace.
        mode: As for `while_loop`.
        max_iterations: As for `while_loop`. Derivatives do not need it.
    """
    _check_ray("tracejit.dda.dda()", ray_o, len(grid_res), "grid_res")
    ray_o = _promoted(ray_o, ray_d, ray_max, grid_min, grid_max)
    with naming("tracejit.dda.dda()"):
        ray = _Ray(ray_o, ray_d, ray_max, grid_res, grid_min, grid_max)
    index_type = tj.uint32_array_t(type(ray_o))

    def visit(state: Any, cell: Any, entry: Any, exit: Any, _: Any, mask: Any) -> Any:
        return func(state, index_type(list(cell)[::-1]), entry, exit, mask)

    result: StateT = ray.walk(visit, state, active, mode, max_iterations)
    return result


def _interpolate(corners: list[Any], point: Any) -> Any:
    """The first axis changes fastest among `corners`."""
    for fraction in point:
        pairs = zip(corners[::2], corners[1::2], strict=True)
        corners = [tj.fma(b - a, fraction, a) for a, b in pairs]
    return corners[0]


def integrate(
    ray_o: Any,
    ray_d: Any,
    ray_max: Any,
    grid_min: Any,
    grid_max: Any,
    vol: Any,
    active: Any = None,
    mode: Mode = None,
) -> Any:
    """Returns the exact integral along a ray of a bilinear or trilinear interpolant.

    The tensor `vol` has the values at the vertices of a grid from `grid_min` to `grid_max`, with x
    as its last axis. The other arguments are as for `dda`. The integral is by length, and is
    differentiable by the volume, the ray and the bounds.
    """
    call = "tracejit.dda.integrate()"
    if not tj.is_tensor_v(vol) or not 1 <= vol.ndim <= 3 or min(vol.shape) < 2:
        raise RuntimeError(
            f"{call}: `vol` must be a tensor of up to 3 axes with at least 2 values along each, "
            f"not a {type(vol).__name__} of shape {getattr(vol, 'shape', None)}."
        )
    _check_ray(call, ray_o, vol.ndim, "vol")
    ray_o = _promoted(ray_o, vol, ray_d, ray_max, grid_min, grid_max)
    with naming(call):
        ray = _Ray(ray_o, ray_d, ray_max, [size - 1 for size in vol.shape], grid_min, grid_max)
    values, flat = vol.array, tj.value_t(ray_o)
    strides = [math.prod(vol.shape[axis + 1 :]) for axis in range(vol.ndim)]
    offsets = [sum(steps) for steps in itertools.product(*((0, stride) for stride in strides))]
    # Gauss's rule with two points is exact for a cubic.
    nodes = 0.5 - 0.5 / math.sqrt(3), 0.5 + 0.5 / math.sqrt(3)

    def read(index: Any, mask: Any) -> Any:
        if tj.is_jit_v(ray_o):
            return flat(tj.gather(type(values), values, index, mask))
        return values[index]

    def visit(total: Any, cell: Any, entry: Any, exit: Any, length: Any, mask: Any) -> Any:
        first = sum(map(operator.mul, tj.uint32_array_t(type(cell))(cell), strides[::-1]))
        corners = [read(first + offset, mask) for offset in offsets]
        a, b = (_interpolate(corners, tj.lerp(entry, exit, node)) for node in nodes)
        return total + tj.select(mask, length, 0) * (a + b), True

    total = ray.walk(visit, flat(0), True if active is None else active, mode)
    return total * tj.select(ray.hits, 0.5 * tj.norm(type(ray_o)(ray_d)), 0)
