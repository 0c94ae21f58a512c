"""Ray and closest-point queries of a triangle mesh."""

import dataclasses
import math
from types import ModuleType
from typing import Any

import tracejit as tj

from .. import _core
from .._arrays.stateful import Checkpointed, type_module
from ._arguments import as_places, home_module, is_vector, query_module


@dataclasses.dataclass
class Hit:
    """Where rays meet a mesh. It is a PyTree. A miss has an infinite `t`, and zeros for the rest.

    Attributes:
        valid: Whether the ray hit a face.
        t: The point is `origin + t * direction`.
        face: The index of the face.
        u: With the face's corners a, b and c, the point is also `a + u * (b - a) + v * (c - a)`.
        v: See `u`.
    """

    valid: Any
    t: Any
    face: Any
    u: Any
    v: Any


@dataclasses.dataclass
class ClosestPoint:
    """The nearest points of a mesh. It is a PyTree. A miss has an infinite `distance`, and zeros.

    Attributes:
        valid: Whether any face is near enough.
        distance: From the given point to `point`.
        point: On the surface.
        face: The index of a face that has `point`.
        side: 1 in front of the surface, from where corners run anticlockwise, and -1 behind it. For
            a closed mesh whose faces share vertices, `side * distance` is the signed distance.
    """

    valid: Any
    distance: Any
    point: Any
    face: Any
    side: Any


def _as_vertices(types: ModuleType, vertices: Any) -> Any:
    """Returns a copy in the layout that it has, so that no operation lies between the two."""
    return types.Array3f(vertices) if is_vector(vertices) else types.TensorXf(_with_rows(vertices))


def _as_faces(faces: Any) -> Any:
    import numpy as np

    if isinstance(faces, _core.ArrayBase):
        return faces
    if is_vector(faces):
        faces = np.stack(np.broadcast_arrays(*faces), axis=-1)
    return tj.from_dlpack(_with_rows(faces), device="cpu", copy=True)


def _with_rows(data: Any) -> Any:
    import numpy as np

    if isinstance(data, _core.ArrayBase):
        return data
    if isinstance(data, np.ndarray) or not hasattr(data, "__dlpack__"):
        data = np.asarray(data)
        data = data.astype(data.dtype.newbyteorder("="), copy=False)
    return np.empty((0, 3), int) if tuple(data.shape) == (0,) else data


class Mesh(Checkpointed):
    """Triangles that kernels can query, in loops, branches and frozen functions too.

    Results are differentiable by the query and by the vertices, to any order. Which face is found
    is not, so silhouettes and shadows have no gradient. Queries are in single precision, and find
    both sides of a face. A face whose corners are on one line is never found, and a ray or a point
    that is not finite finds nothing. Rays and points are vectors, or arrays of shape (N, 3).

    Args:
        vertices: An `Array3f`, any array of shape (N, 3), or, without `faces`, an object with the
            attributes `vertices` and `faces`, such as a `trimesh.Trimesh`. The mesh has the backend
            of a tracejit array, and otherwise that of `tracejit.auto`.
        faces: The indices of each triangle's vertices: an `Array3u`, or integers of shape (M, 3).

    Raises:
        IndexError: A face names a vertex that does not exist.
        ValueError: A vertex is not finite, or a shape is wrong.
    """

    _required = ("_vertices", "_faces")

    def __init__(self, vertices: Any, faces: Any = None) -> None:
        if faces is None:
            if not (hasattr(vertices, "vertices") and hasattr(vertices, "faces")):
                raise TypeError(
                    f"tracejit.geometry.Mesh(): a {type(vertices).__name__} has no `vertices` and "
                    "`faces`. Give both as arrays, or one mesh: trimesh.load(path, force='mesh')."
                )
            vertices, faces = vertices.vertices, vertices.faces
        types = home_module("Mesh", vertices)
        self._vertices = _as_vertices(types, vertices)
        self._tables = _core.mesh_build(self._vertices, _as_faces(faces))

    def update(self, vertices: Any) -> None:
        """Moves the vertices, and refits the tree. Queries that were made before are unaffected.

        It reads the vertices, so it cannot be frozen, nor be part of a symbolic loop or a scan. The
        tree keeps its structure: after a large deformation a new `Mesh` answers faster.
        """
        vertices = _as_vertices(query_module("Mesh.update", self._vertices, vertices), vertices)
        _core.mesh_refit(vertices, self._tables)
        self._vertices = vertices

    def intersect(
        self, origin: Any, direction: Any, t_max: Any = math.inf, active: Any = True
    ) -> Hit:
        """Returns each ray's nearest hit with 0 <= t <= `t_max`. `direction` has any length."""
        arguments = self._ray("Mesh.intersect", origin, direction, t_max, active)
        return Hit(*_core.mesh_intersect(*arguments))

    def occluded(
        self, origin: Any, direction: Any, t_max: Any = math.inf, active: Any = True
    ) -> Any:
        """Returns `intersect(...).valid`, sooner, since any hit will do."""
        return _core.mesh_occluded(*self._ray("Mesh.occluded", origin, direction, t_max, active))

    def closest_point(
        self, p: Any, max_distance: Any = math.inf, active: Any = True
    ) -> ClosestPoint:
        """Returns the point of the surface that is nearest to `p`, within `max_distance`."""
        call = "Mesh.closest_point"
        types = query_module(call, self._vertices, p, max_distance, active)
        query = as_places(call, types.Array3f, p), types.Float(max_distance), types.Bool(active)
        valid, distance, *point, face, side = _core.mesh_closest_point(
            self._vertices, self._tables, *query
        )
        return ClosestPoint(valid, distance, types.Array3f(point), face, side)

    def corners(self, face: Any, active: Any = True) -> tuple[Any, Any, Any]:
        """Returns the positions of the three corners of each `face`, with their derivatives."""
        types = query_module("Mesh.corners", self._vertices, face, active)
        indices = tj.gather(
            type_module(type(self._tables[0])).Array3u, self._tables[0], face, active
        )
        source = self._vertices if is_vector(self._vertices) else self._vertices.array
        own = type_module(type(source)).Array3f
        a, b, c = (types.Array3f(tj.gather(own, source, index, active)) for index in indices)
        return a, b, c

    def _ray(self, call: str, origin: Any, direction: Any, t_max: Any, active: Any) -> Any:
        types = query_module(call, self._vertices, origin, direction, t_max, active)
        ray = (as_places(call, types.Array3f, part) for part in (origin, direction))
        return self._vertices, self._tables, *ray, types.Float(t_max), types.Bool(active)

    @property
    def vertices(self) -> Any:
        """The vertices as an `Array3f`, with their derivatives. Only `update` changes them."""
        vector = type_module(type(self._vertices)).Array3f
        if is_vector(self._vertices):
            return vector(self._vertices)
        return tj.unravel(vector, self._vertices.array)

    @property
    def faces(self) -> Any:
        """The indices of each face's vertices, as an `Array3u`."""
        types = type_module(type(self._vertices))
        return tj.unravel(types.Array3u, types.UInt32(self._tables[0]))

    def __getstate__(self) -> tuple[int, dict[str, Any]]:
        version, state = super().__getstate__()
        del state["_tables"]
        return version, state | {"_faces": self.faces}

    def __setstate__(self, state: tuple[int, dict[str, Any]]) -> None:
        super().__setstate__(state)
        Mesh.__init__(self, self._vertices, vars(self).pop("_faces"))

    def __repr__(self) -> str:
        return f"Mesh[vertices={len(self._tables[1]) - 1}, faces={len(self._tables[0]) // 3}]"
