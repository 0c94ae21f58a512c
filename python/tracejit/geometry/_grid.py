"""Loops over the points that are near a place."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import tracejit as tj

from .. import _core
from .._arrays.stateful import Checkpointed, type_module
from ._arguments import as_places, columns, home_module, is_double, is_vector, query_module

_State = TypeVar("_State")


def _vector_name(coordinates: Any) -> str:
    has_doubles = any(tj.is_jit_v(x) and is_double(x) for x in coordinates)
    return f"Array{len(coordinates)}f{'64' if has_doubles else ''}"


def _as_points(points: Any) -> Any:
    types = home_module("Grid", points)
    if not is_vector(points):
        rows = points if tj.is_tensor_v(points) else types.TensorXf(points)
        if rows.ndim != 2 or not 1 <= rows.shape[1] <= 3:
            raise ValueError(
                f"tracejit.geometry.Grid(): the points have the shape {rows.shape}. Give an "
                "Array2f or an Array3f, or an array with a row of coordinates for each point."
            )
        points = columns(rows)
    if not 1 <= len(points) <= 3:
        raise ValueError(
            f"tracejit.geometry.Grid(): points have one to three coordinates, not {len(points)}."
        )
    return getattr(types, _vector_name(points))(points)


class Grid(Checkpointed):
    """A cell list, for finding the points within a radius of a place.

    Building one records a sort and reads nothing back, so a simulation can make a new one in each
    step, also in a frozen function or a scan. Points that are not finite are nobody's neighbours.

    Args:
        points: A vector of one to three coordinates, such as an `Array3f` or an `Array2f64`, or any
            array with a row for each point.
        radius: A number.
        period: The size of a periodic box: a number, or one for each axis, with `inf` where space
            does not repeat. It is at least twice the radius. Points may lie outside the box.
    """

    _required = ("_points", "_settings")

    def __init__(self, points: Any, radius: float, period: Any = None) -> None:
        import numpy as np

        self._points = _as_points(points)
        if np.size(radius) != 1 or tj.grad_enabled(period):
            raise ValueError(
                "tracejit.geometry.Grid(): the radius must be one number, and the period can have "
                "no derivative. To differentiate by a box's size, scale the offsets."
            )
        periods = np.ravel(math.inf if period is None else period).astype(float).tolist()
        repeats = len(self._points) if len(periods) == 1 else 1
        self._settings = np.asarray(radius, float).item(), tuple(periods * repeats)
        self._tables = _core.grid_build(self._points, self._settings)

    def fold(
        self,
        body: Callable[[_State, Any, Any], _State],
        state: _State,
        p: Any,
        skip: Any = None,
        active: Any = True,
    ) -> _State:
        """Runs `state = body(state, index, offset)` for each point within the radius of `p`.

        It is a `while_loop`, and differentiable like one: by the state, by what `body` captures,
        and through `offset` by `p` and by the points. The order is the same on every run.

        Args:
            body: Gets a neighbour's index, and the vector from `p` to it or to its nearest image.
            state: Any PyTree.
            p: A place for each lane, in either form of the points, such as those themselves.
            skip: For each lane, the index of a point to leave out, such as the lane's own.
            active: The other lanes have no neighbours.

        Returns:
            The last state.
        """

        def visit(state: _State, is_near: Any, index: Any, offset: Any) -> Any:
            return tj.if_stmt((state,), is_near, lambda s: body(s, index, offset), lambda s: s)

        return self._loop("Grid.fold", visit, state, p, skip, active)

    def sum(
        self,
        dtype: type,
        term: Callable[[Any, Any], Any],
        p: Any,
        skip: Any = None,
        active: Any = True,
    ) -> Any:
        """Returns the sum of `term(index, offset)` over the neighbours that `fold` visits.

        The result has the array type `dtype`. Its reverse-mode derivative is one more such loop,
        and stores nothing.
        """

        def visit(total: Any, is_near: Any, index: Any, offset: Any) -> Any:
            return total + tj.if_stmt(
                (), is_near, lambda: dtype(term(index, offset)), lambda: tj.zeros(dtype)
            )

        if not tj.is_jit_v(dtype):
            raise TypeError(
                "tracejit.geometry.Grid.sum(): the array type is missing. Give one such as Float "
                "first."
            )
        return self._loop("Grid.sum", visit, tj.zeros(dtype), p, skip, active)

    def _loop(
        self, call: str, visit: Callable[..., Any], state: Any, p: Any, skip: Any, active: Any
    ) -> Any:
        """Runs `state = visit(state, is_near, index, offset)` over the cells around `p`."""
        types = query_module(call, self._points, p, skip, active)
        vector = getattr(types, _vector_name(self._points))
        p, active = as_places(call, vector, p), types.Bool(active)
        if any(len(part) == 0 for part in (*p, active)):
            return tj.select(types.Bool(), state, state)
        query = self._points, self._settings, self._tables, p
        row_count = 3 ** (len(p) - 1)

        def visit_row(number: Any, state: Any) -> Any:
            row = _core.grid_row(*query, number, active)

            def visit_point(k: Any, state: Any) -> Any:
                is_near, index, *offset = _core.grid_candidate(*query, row, k)
                if skip is not None:
                    is_near &= index != skip
                return k + 1, visit(state, is_near, index, vector(offset))

            start = types.UInt32(0), state
            last = tj.while_loop(start, lambda k, _: k < row[1], visit_point, ("k", "state"))
            return number + 1, last[1]

        start = types.UInt32(0), state
        return tj.while_loop(start, lambda n, _: n < row_count, visit_row, ("row", "state"))[1]

    @property
    def order(self) -> Any:
        """The indices of the points, cell by cell. Queries in this order are faster."""
        return type_module(type(self._points)).UInt32(
            self._tables[0] if tj.width(self._points) else []
        )

    def __getstate__(self) -> tuple[int, dict[str, Any]]:
        version, state = super().__getstate__()
        del state["_tables"]
        return version, state

    def __setstate__(self, state: tuple[int, dict[str, Any]]) -> None:
        super().__setstate__(state)
        Grid.__init__(self, self._points, *self._settings)

    def __repr__(self) -> str:
        radius, period = self._settings
        return f"Grid[points={tj.width(self._points)}, radius={radius}, period={period}]"
