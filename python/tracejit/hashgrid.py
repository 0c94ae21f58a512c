"""Multiresolution hash encodings: trainable features at the vertices of ever finer grids."""

import operator
from collections.abc import Iterable
from typing import Any, ClassVar, NamedTuple

import tracejit as tj

from . import _core
from ._arrays.stateful import TreeNode, type_module
from ._core import ArrayBase
from ._errors import naming

__all__ = ["HashEncoding", "HashGridEncoding", "PermutoEncoding"]


class _Grid(NamedTuple):
    """`HashEncodingOptions` of array/nn/hash_encoding.h."""

    simplices: bool
    dimension: int
    levels: int
    features: int
    table_size: int
    base_resolution: float
    growth: float
    aligns_corners: bool
    smoothing: float


def _option(name: str, doc: str) -> Any:
    return property(lambda self: self._options[name], doc=doc)


class HashEncoding(TreeNode):
    """The base of the hash encodings, which map a position in [0, 1] along each axis to features.

    Each level has a grid, with features at its vertices, and contributes a blend of those around
    the position. A level with more vertices than `hashmap_size` shares entries between them by a
    hash. The result is differentiable by the parameters and by the position. An encoding is a
    PyTree, and pickles.

    Args:
        dtype: An array type, which gives the backend and the precision of the parameters.
        dimension: The number of coordinates of a position.
        n_levels: The number of grids.
        n_features_per_level: The number of features at each vertex.
        hashmap_size: The most vertices that a level stores. A power of two is fastest.
        base_resolution: The vertices along each axis of the first level.
        per_level_scale: The factor from one level's resolution to the next.
        align_corners: Puts vertices at 0 and 1, where by default cells have their middles.
        torchngp_compat: Makes a hash grid ignore `align_corners`, which tiny-cuda-nn lacks.
        smooth_weight_gradients: Adds to the derivative of each blending weight `w` that of
            `(1 - cos(pi w)) / 2`. Values stay the same.
        smooth_weight_lambda: The factor of that addition.
        init_scale: The parameters start uniformly within this distance of zero.
        rng: The generator that draws them.
    """

    DRJIT_STRUCT: ClassVar[dict[str, Any]] = {"data": ArrayBase}
    _children = ("data",)
    _required = ("data", "_options", "_grid")
    _has_simplices: ClassVar[bool] = False

    def __init__(
        self,
        dtype: Any,
        dimension: int,
        *,
        n_levels: int = 16,
        n_features_per_level: int = 2,
        hashmap_size: int = 2**19,
        base_resolution: int = 16,
        per_level_scale: float = 2,
        align_corners: bool = False,
        torchngp_compat: bool = False,
        smooth_weight_gradients: bool = False,
        smooth_weight_lambda: float = 1.0,
        init_scale: float = 1e-4,
        rng: Any = None,
    ) -> None:
        call = f"tracejit.hashgrid.{type(self).__name__}()"
        if not (isinstance(dtype, type) and tj.is_jit_v(dtype) and tj.is_float_v(dtype)):
            raise TypeError(
                f"{call}: `dtype` must be a traced type such as Float16, not {dtype!r}."
            )
        self._options = {
            "dimension": dimension,
            "n_levels": n_levels,
            "n_features_per_level": n_features_per_level,
            "hashmap_size": hashmap_size,
            "base_resolution": base_resolution,
            "per_level_scale": per_level_scale,
            "align_corners": align_corners,
            "torchngp_compat": torchngp_compat,
            "smooth_weight_gradients": smooth_weight_gradients,
            "smooth_weight_lambda": smooth_weight_lambda,
            "init_scale": init_scale,
        }
        counts = map(operator.index, (dimension, n_levels, n_features_per_level, hashmap_size))
        self._grid = _Grid._make(
            (
                self._has_simplices,
                *counts,
                float(base_resolution),
                float(per_level_scale),
                bool(align_corners and (self._has_simplices or not torchngp_compat)),
                float(smooth_weight_lambda) if smooth_weight_gradients else 0.0,
            )
        )
        with naming(call):
            count = self.n_params
        flat = tj.leaf_t(dtype)
        self.data = (tj.rng() if rng is None else rng).uniform(flat, count, -1, 1) * init_scale

    dimension = _option("dimension", "The number of coordinates of a position.")
    n_levels = _option("n_levels", "The number of grids.")
    n_features_per_level = _option("n_features_per_level", "The features at each vertex.")
    hashmap_size = _option("hashmap_size", "The most vertices that a level stores.")
    base_resolution = _option("base_resolution", "The resolution of the first level.")
    per_level_scale = _option("per_level_scale", "The factor between the levels' resolutions.")
    align_corners = _option("align_corners", "As given to the constructor.")
    torchngp_compat = _option("torchngp_compat", "As given to the constructor.")
    smooth_weight_gradients = _option("smooth_weight_gradients", "As given to the constructor.")
    smooth_weight_lambda = _option("smooth_weight_lambda", "As given to the constructor.")
    init_scale = _option("init_scale", "The bound of the first parameters.")

    @property
    def dtype(self) -> Any:
        """The flat array type of the parameters."""
        return type(self.data)

    @property
    def params(self) -> Any:
        """The features of each vertex of each level in turn, as one flat array."""
        return self.data

    @property
    def n_params(self) -> int:
        """The size of `params`."""
        return self.level_offset(self._grid.levels) * self._grid.features

    @property
    def n_output_features(self) -> int:
        """The number of features in a result."""
        return self._grid.levels * self._grid.features

    def level_offset(self, level_i: int) -> int:
        """Returns the number of vertices that the levels before `level_i` store."""
        return _core.grid_offsets(self._grid)[level_i]

    def set_params(self, values: Any) -> None:
        """Assigns `params` in place, with their derivative and in the encoding's precision."""
        values = self.dtype(values.array if tj.is_tensor_v(values) else values)
        if len(values) != self.n_params:
            raise RuntimeError(
                f"tracejit: {type(self).__name__}.set_params(): needs {self.n_params} parameters, "
                f"not {len(values)}."
            )
        _core.assign_array(self.data, values)

    def hash(self, key: Any) -> Any:
        """Returns the UInt32 hash of a vertex's integer coordinates. A subclass may replace it."""
        return _core.grid_hash(self._grid, self._vertex(key))

    def indexing_function(self, key: Any, level_i: int) -> Any:
        """Returns the number of a vertex among all levels'. A subclass may replace it."""
        return _core.grid_index(self._grid, self._vertex(key), level_i, self.hash)

    def _vertex(self, key: Any) -> Any:
        return type_module(self.dtype).ArrayXu(list(key))

    def __call__(self, p: Iterable[Any], active: Any = True) -> Any:
        """Returns the features at `p` as an `ArrayXf` in the parameters' precision.

        They are zero in lanes that are not `active`.
        """
        cls = type(self)
        is_plain = (cls.hash, cls.indexing_function) == (
            HashEncoding.hash,
            HashEncoding.indexing_function,
        )
        coordinates = list(p)
        kinds = [self.dtype, *(type(x) for x in coordinates if isinstance(x, ArrayBase))]
        types = type_module(next(filter(tj.is_diff_v, kinds), self.dtype))
        is_wide = tj.VarType.Float64 in map(tj.type_v, kinds)
        with naming(f"tracejit.hashgrid.{cls.__name__}()"):
            position = (types.ArrayXf64 if is_wide else types.ArrayXf)(coordinates)
            indexer = None if is_plain else self.indexing_function
            return _core.grid_encode(self._grid, self.data, position, active, indexer)

    def __repr__(self) -> str:
        names = ("dimension", "n_levels", "n_features_per_level", "hashmap_size")
        options = "".join(f", {name}={self._options[name]}" for name in names)
        return f"{type(self).__name__}({self.dtype.__name__}{options})"


class HashGridEncoding(HashEncoding):
    """A hash encoding that blends the `2**dimension` corners of a cell, for up to 7 dimensions."""


class PermutoEncoding(HashEncoding):
    """A hash encoding that blends the `dimension + 1` corners of a simplex within the cell."""

    _has_simplices = True
