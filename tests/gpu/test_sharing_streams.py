"""Memory that another library uses on streams of its own."""

import ctypes

import numpy as np
import pytest

import tracejit as tj
from gpu import driver

GLOBAL_CAPTURE, RELAXED_CAPTURE = 0, 2


def test_a_consumer_on_its_own_stream_sees_an_exported_result(T):
    with driver.side_stream() as stream:
        capsule = (tj.arange(T.Float, 4) * 3).__dlpack__(stream=stream.value)
        result = driver.start_download(driver.address_in(capsule), 4, np.float32, stream)
        driver.call("cuStreamSynchronize", stream)
    assert list(result) == [0, 3, 6, 9]


def reuse_the_memory(T):
    for _ in range(3):
        tj.eval([tj.arange(T.Float, 4) - k for k in range(8)])
        tj.sync_thread()


def export_many(T, count=600):
    for _ in range(count):
        T.Float([1, 2, 3, 4]).__dlpack__()


@pytest.mark.parametrize("then", [reuse_the_memory, export_many, lambda T: tj.flush_malloc_cache()])
@pytest.mark.parametrize("names_its_stream", [True, False])
def test_a_released_export_lasts_until_its_consumer_has_read_it(T, names_its_stream, then):
    with driver.side_stream() as stream, driver.side_stream() as other:
        named = stream if names_its_stream else other  # JAX names one, and computes on another.
        capsule = (tj.arange(T.Float, 4) * 3).__dlpack__(stream=named.value)
        driver.call("cuStreamSynchronize", named)
        result = driver.start_download(driver.address_in(capsule), 4, np.float32, stream)
        del capsule
        then(T)
        driver.call("cuStreamSynchronize", stream)
    assert list(result) == [0, 3, 6, 9]


def test_an_array_is_not_written_in_place_while_a_consumer_may_read_it(T):
    x = T.Float([1, 2, 3])
    with driver.side_stream() as stream:
        capsule = x.__dlpack__(stream=stream.value, max_version=(1, 0), copy=False)
        result = driver.start_download(driver.address_in(capsule), 3, np.float32, stream)
        del capsule
        tj.scatter(x, 9, T.UInt32(0))
        assert list(x) == [9, 2, 3]
        driver.call("cuStreamSynchronize", stream)
    assert list(result) == [1, 2, 3]


def test_released_exports_do_not_pile_up_though_their_stream_is_gone(T):
    def buffers():
        return tj.memory_stats(tj.JitBackend.CUDA)["buffers"]

    tj.flush_malloc_cache()
    before, x = buffers(), T.Float([1, 2])
    for _ in range(1500):
        with driver.side_stream() as stream:
            x.__dlpack__(stream=stream.value)
    assert buffers() < before + 1100
    tj.flush_malloc_cache()
    assert buffers() <= before + 1


def test_an_export_to_a_stream_under_capture_is_refused_and_the_capture_survives(T):
    x = T.Float([1, 2, 3])
    with driver.side_stream() as stream:
        garbage = [x.__dlpack__(stream=stream.value), T.Float([4, 5])]
        driver.call("cuStreamBeginCapture_v2", stream, GLOBAL_CAPTURE)
        try:
            with pytest.raises(RuntimeError, match="CUDA graph is being captured"):
                (x * 2).__dlpack__(stream=stream.value)
            garbage.clear()
        finally:
            graph = ctypes.c_void_p()
            driver.call("cuStreamEndCapture", stream, ctypes.byref(graph))
        driver.call("cuGraphDestroy", graph)
    assert list(x * 2) == [2, 4, 6]


@pytest.mark.parametrize("exports", [5, 300])
def test_work_goes_on_beside_a_capture_which_few_released_exports_leave_intact(T, exports):
    """XLA captures graphs of its own accord, in a mode that lets others call the driver."""
    tj.flush_malloc_cache()
    with driver.side_stream() as stream:
        driver.call("cuStreamBeginCapture_v2", stream, RELAXED_CAPTURE)
        try:
            export_many(T, exports)
            assert tj.sum(tj.arange(T.Float, 1977) * T.Float([2]))[0] == 1977 * 1976
        finally:
            graph = ctypes.c_void_p()
            status = ctypes.CDLL("libcuda.so.1").cuStreamEndCapture(stream, ctypes.byref(graph))
    assert status == 0 or exports == 300
    tj.flush_malloc_cache()
    assert list(T.Float([1, 2]) * 2) == [2, 4]


COPY_ONE_WORD = b"""
.version 6.3
.target sm_70
.address_size 64
.visible .entry copy(.param .u64 to, .param .u64 from) {
  .reg .b64 %d<2>;
  .reg .b32 %r<1>;
  ld.param.u64 %d0, [to];
  ld.param.u64 %d1, [from];
  ld.global.b32 %r0, [%d1];
  st.global.b32 [%d0], %r0;
  ret;
}
"""


def read_from_a_peer(array):
    """Returns the first element, as a kernel on another device finds it."""
    capsule, peer = array.__dlpack__(), 1 if tj.current_device() == 0 else 0
    tj.sync_thread()
    with driver.context() as owner, driver.context(peer):
        if ctypes.CDLL("libcuda.so.1").cuCtxEnablePeerAccess(owner, 0) not in (0, 704):
            pytest.skip("the devices cannot reach each other")
        module = driver.create("cuModuleLoadData", COPY_ONE_WORD)
        kernel = driver.create("cuModuleGetFunction", module, b"copy")
        target, source = driver.Buffer([1], np.float32, None), driver.address_in(capsule)
        arguments = (ctypes.c_void_p * 2)(*map(ctypes.addressof, (target.address, source)))
        driver.call("cuLaunchKernel", kernel, *[1] * 6, 0, None, arguments, None)
        result = target.start_download()
        driver.call("cuCtxSynchronize")
    return result[0]


@pytest.mark.skipif(tj.device_count() < 2, reason="there is one device")
def test_a_peer_can_read_an_export(T):
    assert read_from_a_peer(T.Float([7, 8])) == 7
