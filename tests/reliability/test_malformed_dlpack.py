"""A DLPack tensor with random fields is imported faithfully or refused, and released once."""

import ctypes
import random
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p

import numpy as np
from isolation import isolated
from numpy.testing import assert_array_equal

import tracejit as tj

Deleter = ctypes.CFUNCTYPE(None, c_void_p)
new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
NAME = b"dltensor_versioned"
MEMORY = np.arange(4096, dtype=np.uint8) % 2


class Tensor(ctypes.Structure):
    """DLManagedTensorVersioned."""

    _fields_ = [
        *[("major", c_uint32), ("minor", c_uint32), ("context", c_void_p), ("deleter", Deleter)],
        *[("flags", c_uint64), ("data", c_void_p), ("device", c_int32), ("device_id", c_int32)],
        *[("ndim", c_int32), ("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16)],
        *[("shape", POINTER(c_int64)), ("strides", POINTER(c_int64)), ("offset", c_uint64)],
    ]


def sizes(*values):
    return (c_int64 * 64)(*values, *[1] * (64 - len(values)))


# No consumer can tell how much memory lies behind a pointer, so a description that could be true
# stays within MEMORY.
CHANGES = {
    "major": [0, 2, 2**32 - 1],
    "flags": [1, 2, 2**64 - 1],
    "data": [None, MEMORY.ctypes.data + 2049],
    "device": [0, -1, 4, 99],
    "ndim": [0, 1, 3, 32, 33, 64, -1, -(2**31)],
    "code": [0, 1, 3, 4, 5, 6, 9, 255],
    "bits": [0, 1, 7, 8, 16, 64, 128, 255],
    "lanes": [0, 4, 65535],
    "shape": [None, sizes(0, 3), sizes(-1, 3), sizes(-2, -3), sizes(2**62, 4), sizes(2**33, 2**31)],
    "strides": [
        None,
        sizes(0, 0),
        sizes(-3, -1),
        sizes(1, 2),
        sizes(-(2**63), 1),
        sizes(2**62, 2**62),
    ],
    "offset": [1, 8, 2**64 - 8],
}


@isolated
def test_random_descriptions():
    rng, released, accepted = random.Random(0), [], 0
    deleter = Deleter(released.append)
    for _ in range(5000):
        fields = dict(major=1, data=MEMORY.ctypes.data + 2048, device=1, ndim=2, code=2, bits=32)
        fields.update(lanes=1, shape=sizes(2, 3), strides=sizes(3, 1), deleter=deleter)
        changes = {
            key: rng.choice(CHANGES[key]) for key in rng.sample(list(CHANGES), rng.randint(1, 3))
        }
        tensor = Tensor(**fields | changes)
        capsule = new_capsule(ctypes.addressof(tensor), NAME, None)
        try:
            result = tj.from_dlpack(capsule).numpy()
        except (TypeError, ValueError, RuntimeError, BufferError) as error:
            assert "internal error" not in str(error), changes
        else:
            accepted += 1
            assert result.shape == tuple(tensor.shape[i] for i in range(tensor.ndim)), changes
            if result.size and changes.keys() <= {"strides", "offset", "flags"} and tensor.strides:
                strides = [4 * tensor.strides[i] for i in range(2)]
                start = (2048 + tensor.offset) % 2**64
                assert_array_equal(result, np.ndarray((2, 3), np.float32, MEMORY, start, strides))
            del result
        was_taken = '"used_' in repr(capsule)
        assert released == [ctypes.addressof(tensor)] * was_taken, changes
        released.clear()
    assert 500 < accepted < 4500
