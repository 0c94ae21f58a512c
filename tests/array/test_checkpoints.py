"""Generators, textures and optimizers continue bit for bit after pickling or copying."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tracejit as tj
from tracejit import opt

# The pickle of `advanced(name)` for every name, in format version 1. It must stay readable.
FIXTURE = Path(__file__).parents[1] / "fixtures" / "stateful_v1.pickle"
WEIGHTS = np.arange(6.0).reshape(2, 3) / 4 - 0.6


def train(T, optimizer):
    tj.backward(tj.sum(optimizer["w"] ** 3, axis=None))
    optimizer.step()
    return optimizer["w"]


def rescale(T, scaler):
    optimizer = opt.SGD(1.0, {"w": T.Float(1)})
    tj.backward(scaler.scale(optimizer["w"]))
    scaler.step(optimizer)
    return scaler.scale_factor


def paint(T, texture):
    value = texture.eval([0.7, 1.2])
    texture.write([1, 0], [value[0] + 1])
    return value


def rule(cls, **options):
    return lambda T: cls(0.1, {"w": T.TensorXf(WEIGHTS)}, **options), train


# For each kind of object, how to make it and how to take one step.
RUNS = {
    "PCG32": (lambda T: T.PCG32(3), lambda T, rng: rng.next_uint64()),
    "Philox4x32": (
        lambda T: T.Philox4x32(9, T.UInt32(1, 2), iterations=10),
        lambda T, rng: rng.next_uint32x4(),
    ),
    "Generator": (lambda T: tj.rng(4), lambda T, rng: rng.random(T.Float, 3)),
    "Texture": (
        lambda T: T.Texture2f((2, 3), 1, wrap_mode=tj.WrapMode.Repeat, writable=True),
        paint,
    ),
    "SGD": rule(opt.SGD, momentum=0.9),
    "RMSProp": rule(opt.RMSProp),
    "Adam": rule(opt.Adam, amsgrad=True),
    "AdamW": rule(opt.AdamW),
    "Muon": rule(opt.Muon),
    "GradScaler": (lambda T: opt.GradScaler(4, growth_interval=3), rescale),
}


def continuation(T, name, subject, steps=3):
    return [RUNS[name][1](T, subject).numpy() for _ in range(steps)]


def advanced(T, name):
    subject = RUNS[name][0](T)
    continuation(T, name, subject, steps=2)
    return subject


@pytest.mark.parametrize("name", RUNS)
@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_copy_continues_independently_with_the_same_bits(T, name, clone):
    original = advanced(T, name)
    duplicate = clone(original)
    assert type(duplicate) is type(original)
    assert_array_equal(continuation(T, name, original), continuation(T, name, duplicate))


@pytest.mark.parametrize("name", RUNS)
def test_version_1_files_stay_readable(T, name):
    restored = pickle.loads(FIXTURE.read_bytes())[name]
    expected = np.array(continuation(T, name, advanced(T, name)))
    # Another processor may round a matrix product differently.
    tolerance = 1e-4 if name == "Muon" else 0
    np.testing.assert_allclose(continuation(T, name, restored), expected, rtol=tolerance)


@pytest.mark.parametrize("name", RUNS)
def test_newer_and_truncated_state_is_refused(T, name):
    subject = advanced(T, name)
    version, fields = subject.__getstate__()
    with pytest.raises(ValueError, match="newer"):
        subject.__setstate__((version + 1, fields))
    for damaged in [(), (version,), *((version, fields.keys() - {key}) for key in fields)]:
        if len(damaged) == 2:
            damaged = (version, {key: fields[key] for key in damaged[1]})
        with pytest.raises(ValueError, match="truncated"):
            subject.__setstate__(damaged)
