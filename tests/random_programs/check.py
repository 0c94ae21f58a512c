"""Compares the values and the first and second derivatives of a random program."""

import numpy as np

import tracejit as dr

from .generator import generate
from .reference import Reference
from .traced import Traced


def host(arrays):
    dr.eval(arrays)
    return np.concatenate([np.array(x) for x in arrays])


def check(types, seed, wide=False):
    program = generate(seed, wide)
    values, expected = Reference(program).run()
    size = sum(program.widths)
    gradient = np.broadcast_to(expected.gradient, size)
    hessian_vector = np.broadcast_to(expected.hessian_vector, size)
    direction = [types.Float64(u) for u in program.direction]

    def agree(what, arrays, wanted):
        tolerance = 1e-9 * (1 + np.abs(wanted).max())
        np.testing.assert_allclose(
            host(arrays), wanted, rtol=0, atol=tolerance, err_msg=f"{what}, seed {seed}"
        )

    def inputs(enabled=False):
        xs = [types.Float64(x) for x in program.inputs]
        if enabled:
            dr.enable_grad(xs)
        return xs

    def loss(xs):
        return Traced(types, program, xs).run()[1]

    def along(xs):
        return dr.jvp(loss, (xs,), (direction,))[1]

    def slope(f):
        return lambda xs: dr.vjp(f, xs)[1](types.Float64(1))[0]

    def dot(arrays):
        return sum(dr.dot(x, u) for x, u in zip(arrays, direction, strict=True))

    agree("values", Traced(types, program, inputs()).run()[0], np.concatenate(values))

    xs = inputs(enabled=True)
    y = loss(xs)
    dr.set_grad(xs, direction)
    agree("forward", [dr.forward_to(y, flags=dr.ADFlag.ClearVertices)], [expected.tangent])
    dr.clear_grad(xs)
    dr.clear_grad(y)
    dr.backward(y)
    agree("backward", [y, *dr.grad(xs)], np.append(expected.value, gradient))

    # Each program gets one second derivative in each outer mode.
    if seed % 2:
        agree(
            "forward over reverse",
            dr.jvp(slope(loss), (inputs(),), (direction,))[1],
            hessian_vector,
        )
    else:
        curvature = hessian_vector @ np.concatenate(program.direction)
        agree("forward over forward", [dr.jvp(along, (inputs(),), (direction,))[1]], [curvature])
    if seed % 3 == 0:
        agree("reverse over forward", slope(along)(inputs()), hessian_vector)
    elif seed % 3 == 1:
        agree(
            "reverse over reverse", slope(lambda xs: dot(slope(loss)(xs)))(inputs()), hessian_vector
        )
    else:
        xs = inputs(enabled=True)
        dr.backward(loss(xs), dr.ADFlag.Default | dr.ADFlag.CreateGraph)
        first = dot(dr.grad(xs))
        dr.clear_grad(xs)
        dr.backward(first, dr.ADFlag.Default | dr.ADFlag.AllowNoGrad)
        agree("CreateGraph", dr.grad(xs), hessian_vector)
