"""Plays another library on the same GPU, through the driver's own functions."""

import collections
import contextlib
import ctypes
from ctypes import byref, c_int, c_int64, c_size_t, c_uint8, c_uint16, c_uint64, c_void_p

import numpy as np

import tracejit as tj

NON_BLOCKING = 1


def call(function, *arguments):
    status = getattr(ctypes.CDLL("libcuda.so.1"), function)(*arguments)
    assert status == 0, f"{function}() gave {status}"


def create(function, *arguments):
    """Calls a function whose first parameter receives a handle."""
    handle = c_void_p()
    call(function, byref(handle), *arguments)
    return handle


@contextlib.contextmanager
def context(device=None):
    handle = create("cuDevicePrimaryCtxRetain", tj.current_device() if device is None else device)
    call("cuCtxPushCurrent_v2", handle)
    try:
        yield handle
    finally:
        create("cuCtxPopCurrent_v2")


@contextlib.contextmanager
def side_stream():
    """A stream that is not ordered with tracejit's."""
    with context():
        stream = create("cuStreamCreate", NON_BLOCKING)
        try:
            yield stream
        finally:
            call("cuStreamDestroy_v2", stream)


@contextlib.contextmanager
def counted_calls():
    """Counts the calls of each function of the stand-in."""
    counts, text = collections.Counter(), ctypes.create_string_buffer(1 << 13)
    call("cuStandInTakeCallCounts", text, c_size_t(len(text)))
    yield counts
    call("cuStandInTakeCallCounts", text, c_size_t(len(text)))
    for name, count in map(str.split, text.value.decode().splitlines()):
        counts[name] = int(count)


def address_in(capsule):
    name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    unwrap = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)
    kind = name(("PyCapsule_GetName", ctypes.pythonapi))(capsule)
    tensor = unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, kind)
    return c_uint64(c_uint64.from_address(tensor + 32 * kind.endswith(b"versioned")).value)


def start_download(address, shape, dtype, stream):
    """Returns an array that has the contents once the stream has been waited for."""
    result = np.zeros(shape, dtype)
    call(
        "cuMemcpyDtoHAsync_v2",
        c_void_p(result.ctypes.data),
        address,
        c_size_t(result.nbytes),
        stream,
    )
    return result


class _ManagedTensor(ctypes.Structure):
    _fields_ = [
        ("data", c_void_p),
        ("device", c_int * 2),
        ("ndim", c_int),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", ctypes.POINTER(c_int64)),
        ("unused", c_void_p * 4),  # Strides, offset, owner and deleter.
    ]


class Buffer:
    """Device memory that, like a buffer of XLA's, ignores its consumer's stream."""

    # tracejit may look at a tensor for as long as it keeps it.
    tensors = []

    def __init__(self, shape, dtype, stream, contents=None):
        self.shape, self.dtype, self.stream = tuple(shape), np.dtype(dtype), stream
        size = c_size_t(max(np.zeros(shape, dtype).nbytes, 1))
        self.address = create("cuMemAllocAsync", size, stream)
        if contents is not None and contents.size:
            contents = np.ascontiguousarray(contents)
            call("cuMemcpyHtoDAsync_v2", self.address, c_void_p(contents.ctypes.data), size, stream)

    def __dlpack_device__(self):
        return 2, tj.current_device()

    def __dlpack__(self, **options):
        code = {"i": 0, "u": 1, "f": 2, "b": 6}[self.dtype.kind]
        sizes = (c_int64 * len(self.shape))(*self.shape)
        bits = 8 * self.dtype.itemsize
        tensor = _ManagedTensor(
            self.address, self.__dlpack_device__(), len(sizes), code, bits, 1, sizes
        )
        self.tensors.append(tensor)
        new = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)
        return new(("PyCapsule_New", ctypes.pythonapi))(ctypes.addressof(tensor), b"dltensor", None)

    def start_download(self):
        return start_download(self.address, self.shape, self.dtype, self.stream)

    def free(self):
        call("cuMemFreeAsync", self.address, self.stream)
