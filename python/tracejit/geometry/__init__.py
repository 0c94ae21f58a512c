"""Queries that run inside kernels: rays and closest points on a mesh, and neighbours of points."""

from ._grid import Grid
from ._mesh import ClosestPoint, Hit, Mesh

__all__ = ["ClosestPoint", "Grid", "Hit", "Mesh"]
