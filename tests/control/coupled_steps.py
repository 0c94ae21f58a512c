"""A loss through steps that couple their lanes, and the Python loop that a scan stands for."""

import numpy as np
from numpy.testing import assert_allclose

import tracejit as tj


def unrolled(f, init, xs=None, length=None, reverse=False, memory_budget=None):
    """Returns what scan does for a tensor or None as `xs`, and for one flat array as `y`."""
    steps = range(length if xs is None else xs.shape[0])
    carry, ys = init, {}
    for i in reversed(steps) if reverse else steps:
        carry, ys[i] = f(carry, None if xs is None else xs[i])
    return carry, None if ys[0] is None else tj.concat([ys[i] for i in steps])


def coupled(T, loop, u, c, xs, **options):
    """A loss through steps that gather, sum, scatter, branch, and hold a loop of their own."""
    n = tj.width(u)
    i = tj.arange(T.UInt32, n)
    scale = tj.exp(-c[:1])

    def step(carry, x):
        before, u, k = carry
        pull = tj.gather(type(u), u, (i + 1) % n) - tj.mean(u)
        bins = tj.zeros(type(u), 3)
        tj.scatter_add(bins, tj.sin(u) * c, (i + k) % 3)
        inner = tj.while_loop(
            (T.UInt32(0), u), lambda j, v: j < 2, lambda j, v: (j + 1, tj.sin(v) * c)
        )[1]
        bent = tj.if_stmt((u,), i % 2 == 0, lambda v: v * v, lambda v: -v)
        after = (
            0.5 * before
            + scale * pull * x.array
            + 0.1 * (inner + bent + tj.gather(type(u), bins, i % 3))
        )
        return (u, after, k + 1), after * before

    (before, u, _), ys = loop(step, (0.5 * u, u, T.UInt32(0)), xs, **options)
    return tj.sum(before * u) + tj.sum(tj.square(tj.ravel(ys)))


def inputs(T, steps, n=7):
    noise = np.random.default_rng(steps)
    u, c = (T.Float64(noise.uniform(0.2, 1, n)) for _ in range(2))
    return u, c, T.TensorXf64(noise.uniform(-1, 1, (steps, n)))


def agree(ours, theirs):
    for a, b in zip(ours, theirs, strict=True):
        assert_allclose(np.array(a), np.array(b), rtol=1e-9, atol=1e-12)
