"""Frozen functions give the values that Dr.Jit's do, and record no more often."""

import inspect

import drjit
import drjit.llvm.ad
import drjit.opt
import numpy as np
import pytest

import tracejit
import tracejit.llvm.ad


def widths(dr, T):
    f = dr.freeze(lambda x, v: {"y": dr.sin(x) * v.x, "s": dr.sum(x)})
    results = [f(dr.arange(T.Float, n), T.Array2f(dr.arange(T.Float, n), 1)) for n in (3, 8, 1, 5)]
    return f, [result[key] for result in results for key in "ys"]


def python_values(dr, T):
    f = dr.freeze(lambda x, k: x * k, limit=2)
    return f, [f(T.Float(1, 2), k) for k in (1, 2, 1, 3, 2)]


def changing_constants(dr, T):
    f = dr.freeze(lambda x, c: x + c)
    return f, [f(T.Float(1, 2), T.Float(k)) for k in range(5)]


def scatters(dr, T):
    f = dr.freeze(lambda bins, i: dr.scatter_add(bins, 1, i))
    bins = T.Float(0, 0, 0, 1)
    for k in range(4):
        f(bins, T.UInt32(k, 0))
    return f, [bins]


def methods(dr, T):
    class Scale:
        DRJIT_STRUCT = {"gain": T.Float}

        @dr.freeze
        def apply(self, x):
            return x * self.gain

    scale, results = Scale(), []
    for k in range(3):
        scale.gain = T.Float(k, 1)
        results.append(scale.apply(T.Float(2, 3)))
    return scale.apply, results


def training(dr, T):
    @dr.freeze
    def step(opt, target):
        dr.backward(dr.sum(dr.square(opt["x"] - target)))
        opt.step()

    opt = dr.opt.Adam(lr=0.1, params={"x": T.Float(1, 2, 3)})
    for k in range(8):
        step(opt, T.Float(k, 0, 5))
    return step, [opt["x"]]


@pytest.mark.parametrize(
    "program", [widths, python_values, changing_constants, scatters, methods, training]
)
def test_frozen_programs_agree(program):
    ours, results = program(tracejit, tracejit.llvm.ad)
    theirs, expected = program(drjit, drjit.llvm.ad)
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(result.numpy(), wanted.numpy(), rtol=1e-5, strict=True)
    assert ours.n_recordings <= theirs.n_recordings
    assert ours.n_cached_recordings <= theirs.n_cached_recordings


def test_signature_and_attributes_agree():
    def describe(dr):
        return [
            (p.name, p.kind, p.default) for p in inspect.signature(dr.freeze).parameters.values()
        ]

    assert describe(tracejit) == describe(drjit)
    public = {name for name in dir(drjit.freeze(lambda: None)) if not name.startswith("_")}
    assert public <= set(dir(tracejit.freeze(lambda: None)))
