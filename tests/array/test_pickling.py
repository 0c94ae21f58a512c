"""Arrays pickle and copy bit for bit, and stored files stay readable."""

import copy
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tracejit as tj
from tracejit import llvm, scalar

FIXTURES = Path(__file__).parents[1] / "fixtures"


class Tagged(llvm.Array2f):
    pass


def samples(T):
    return [
        T.Float(np.float32([1.5, -0.0, np.nan, 1e-45])),
        tj.full(T.UInt64, 2**64 - 1, 3),
        T.Bool(True, False),
        T.Float(),
        T.Array3f16([1, 2], 3, [4, 5]),
        T.ArrayXi8([1, -2], [3, 4], [5, 6]),
        T.Matrix2f64(1, 2, 3, 4) * T.Float64(1, 2),
        T.Complex2f(1, 2),
        T.TensorXu(np.arange(6).reshape(2, 1, 3)),
        T.TensorXf(2),
        scalar.Quaternion4f(1, 2, 3, 4),
        scalar.TensorXf64([[0.1, 0.2]]),
        tj.int32_array_t(T.Array22f)(1, 2),
    ]


def assert_same(restored, originals):
    for actual, expected in zip(restored, originals, strict=True):
        assert (type(actual), actual.shape) == (type(expected), expected.shape)
        assert actual.numpy().tobytes() == expected.numpy().tobytes()


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_every_kind_of_array_pickles(T, protocol):
    assert_same(pickle.loads(pickle.dumps(samples(T), protocol)), samples(T))


def test_a_file_of_version_1_is_read():
    assert_same(pickle.loads((FIXTURES / "arrays_v1.pickle").read_bytes()), samples(llvm.ad))


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_copies_have_their_own_slots_and_no_derivatives(T, clone):
    assert_same(map(clone, samples(T)), samples(T))
    v = T.Array2f(1, 2)
    tj.enable_grad(v)
    other = clone(v)
    v.x += 1
    assert other.x[0] == 1 and not tj.grad_enabled(other)
    tagged = Tagged(1, 2)
    tagged.unit = "m"
    assert (type(clone(tagged)), clone(tagged).unit) == (Tagged, "m")


def test_truncated_newer_and_foreign_state_is_refused(T):
    x = T.Array2f([1, 2], 3)
    state, attributes = x.__getstate__()
    for length in range(len(state)):
        with pytest.raises(ValueError, match="truncated"):
            x.__setstate__((state[:length], attributes))
    with pytest.raises(ValueError, match="version 2"):
        x.__setstate__((state[:4] + b"\x02" + state[5:], attributes))
    for other in (T.Array3f(1).__getstate__(), T.Array2i(1).__getstate__(), "text"):
        with pytest.raises(ValueError, match="tracejit"):
            x.__setstate__(other)
    assert x.numpy().tolist() == [[1, 2], [3, 3]]


def test_functions_classes_and_enumerations_pickled_by_version_1_are_found():
    # In a new process, where unpickling is what imports tracejit.
    program = f"""
import operator, pickle
with open({str(FIXTURES / "names_v1.pickle")!r}, "rb") as file:
    things = pickle.load(file)
import tracejit
assert {{"lerp", "while_loop", "VarType.Bool", "opt.Adam"}} <= things.keys()
for name, thing in things.items():
    assert thing is operator.attrgetter(name)(tracejit), name
    assert pickle.loads(pickle.dumps(thing)) is thing, name
"""
    subprocess.run([sys.executable, "-c", program], check=True)
