"""The inputs that simulation.py and its peers share."""

import itertools
from typing import Any

import numpy as np


def mpm(dim: int, per_axis: int, side: int) -> Any:
    """A jittered block with two particles per cell and axis, thrown at the floor."""
    rng = np.random.default_rng(0)
    lattice = np.stack(np.meshgrid(*[np.arange(per_axis)] * dim, indexing="ij")).reshape(dim, -1)
    x = (lattice + rng.uniform(0.2, 0.8, lattice.shape)) * (0.5 / side) + 0.25
    x[1] += 3.25 / side - 0.25
    v = 0.05 * rng.standard_normal(x.shape)
    v[0] += 0.5
    v[1] -= 1.0
    return x.astype(np.float32), v.astype(np.float32)


def bump(side: int, cx: Any, cy: Any, width: int) -> Any:
    y, x = np.mgrid[:side, :side] / side
    return np.exp(-((x - cx) ** 2 + (y - cy) ** 2) / width**2).astype(np.float32)


def md(cells: int) -> Any:
    """An fcc crystal in a periodic box, with each atom's 42 nearest neighbours as (42, n)."""
    rng = np.random.default_rng(0)
    basis = np.array([[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]])
    corners = 2 * np.stack(np.meshgrid(*[np.arange(cells)] * 3, indexing="ij"), -1).reshape(
        -1, 1, 3
    )
    sites = (corners + basis).reshape(-1, 3)
    number = np.zeros([2 * cells] * 3, np.uint32)
    number[tuple(sites.T)] = np.arange(len(sites))
    shells = [o for o in itertools.product(range(-2, 3), repeat=3) if np.dot(o, o) in (2, 4, 6)]
    neighbours = np.stack([number[tuple(((sites + o) % (2 * cells)).T)] for o in shells])
    x = 0.8 * sites.T + 0.02 * rng.standard_normal(sites.T.shape)
    v = 0.3 * rng.standard_normal(x.shape)
    return x.astype(np.float32, order="C"), v.astype(np.float32, order="C"), neighbours, 1.6 * cells


def layers(sizes: Any) -> Any:
    rng = np.random.default_rng(0)
    params = {}
    for k, (a, b) in enumerate(itertools.pairwise(sizes)):
        params[f"w{k}"] = (rng.standard_normal((a, b)) / np.sqrt(a)).astype(np.float32)
        params[f"b{k}"] = (0.1 * rng.standard_normal((1, b))).astype(np.float32)
    return params


def samples(n: int, dim: int) -> Any:
    x = np.random.default_rng(1).uniform(-1, 1, (n, dim)).astype(np.float32)
    return x, np.sin(3 * x[:, :1]) * np.cos(2 * x[:, 1:2])
