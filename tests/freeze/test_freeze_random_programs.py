"""Replays of random programs agree with the lane-by-lane reference, in values and derivatives."""

import warnings

import numpy as np
import pytest
from random_programs.generator import generate
from random_programs.reference import Reference
from random_programs.traced import Traced

import tracejit as dr


def replay_agrees(T, seed):
    """Returns whether the program could be frozen. Those with evaluated loops cannot."""
    program = generate(seed)
    _, expected = Reference(program).run()
    gradient = np.broadcast_to(expected.gradient, sum(program.widths))
    tolerance = {"rtol": 1e-8, "atol": 1e-8 * (1 + np.abs(gradient).max())}

    def loss(xs):
        return Traced(T, program, xs).run()[1]

    def inputs(scale):
        xs = [T.Float64(np.asarray(x) * scale) for x in program.inputs]
        dr.make_opaque(xs)
        dr.enable_grad(xs)
        return xs

    through, inside = dr.freeze(loss), dr.freeze(lambda xs: dr.backward(loss(xs)))
    through(inputs(0.5)), inside(inputs(0.5))

    xs = inputs(1)
    y = through(xs)
    dr.set_grad(xs, [T.Float64(u) for u in program.direction])
    tangent = dr.forward_to(y, flags=dr.ADFlag.ClearVertices)
    np.testing.assert_allclose([y[0], tangent[0]], [expected.value, expected.tangent], **tolerance)
    dr.clear_grad([xs, y])
    dr.backward(y)
    np.testing.assert_allclose(np.concatenate(dr.grad(xs)), gradient, **tolerance)

    xs = inputs(1)
    inside(xs)
    np.testing.assert_allclose(np.concatenate(dr.grad(xs)), gradient, **tolerance)
    return through.n_recordings == inside.n_recordings == 1


@pytest.mark.parametrize("batch", range(2))
def test_replays_of_random_programs_agree_with_the_reference(T, batch):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "tracejit.freeze.*reads the contents")
        frozen = [replay_agrees(T, seed) for seed in range(25 * batch, 25 * (batch + 1))]
    assert any(frozen)
