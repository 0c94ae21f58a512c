"""Compares a random program under vmap with the reference's run of each member."""

import dataclasses
import warnings

import numpy as np

import tracejit as dr

from .generator import generate
from .reference import Reference
from .traced import Traced

MEMBERS = 3


def check_batched(types, seed, wide=False):
    """Returns whether one trace served all members, which an evaluated loop prevents."""
    program, random = generate(seed, wide), np.random.default_rng(seed)
    axes = [0 if (seed % 7 + 1) >> k & 1 else None for k in range(3)]
    batch = [
        np.array(x) + (0 if axis is None else random.uniform(-0.3, 0.3, (MEMBERS, len(x))))
        for x, axis in zip(program.inputs, axes, strict=True)
    ]
    members = [[x if x.ndim == 1 else x[k] for x in batch] for k in range(MEMBERS)]
    runs = [
        Reference(dataclasses.replace(program, inputs=[x.tolist() for x in inputs])).run()
        for inputs in members
    ]
    cuts = np.cumsum(program.widths)

    def by_input(name, summed):
        rows = np.array([np.broadcast_to(getattr(dual, name), cuts[-1]) for _, dual in runs])
        parts = np.split(rows, cuts[:-1], axis=1)
        return [x.sum(0) if summed and a is None else x for x, a in zip(parts, axes, strict=True)]

    def agree(what, tensors, wanted):
        dr.eval(tensors)
        for tensor, expected in zip(tensors, wanted, strict=True):
            tolerance = 1e-9 * (1 + np.abs(expected).max())
            np.testing.assert_allclose(
                tensor.numpy(), expected, rtol=0, atol=tolerance, err_msg=f"{what}, seed {seed}"
            )

    def run(xs):
        return Traced(types, program, [types.Float64(x.array) for x in xs]).run()

    def loss(xs):
        return run(xs)[1]

    def mapped(f):
        return dr.vmap(f, (axes,))

    xs = [types.TensorXf64(x) for x in batch]
    direction = [types.TensorXf64(u) for u in program.direction]
    slope = dr.grad(mapped(loss))
    with warnings.catch_warnings(record=True) as fallbacks:
        warnings.simplefilter("always")
        values = mapped(lambda xs: dr.concat(run(xs)[0]))(xs)
        agree("values", [values], [[np.concatenate(arrays) for arrays, _ in runs]])
        agree("gradient of vmap", slope(xs), by_input("gradient", True))
        curvature = by_input("hessian_vector", True)
        if seed % 3 == 0:
            agree("vmap of gradient", mapped(dr.grad(loss))(xs), by_input("gradient", False))
        elif seed % 3 == 1:
            agree("forward over reverse", dr.jvp(slope, (xs,), (direction,))[1], curvature)
        else:

            def along(xs):
                return dr.jvp(mapped(loss), (xs,), (direction,))[1]

            agree("reverse over forward", dr.grad(along)(xs), curvature)
    return not fallbacks
