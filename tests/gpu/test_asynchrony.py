"""Launches return before they have run, and nothing that a program reads shows it."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tracejit as tj
from tracejit import auto, llvm


def test_auto_is_the_gpu(T):
    assert auto.ad.Float is T.Float
    assert tj.list_backends()["cuda"][0] and tj.device_count() >= 1


def test_a_range_fault_follows_its_value_through_later_launches(T):
    x = T.Float([1, 2, 3])
    bad = tj.gather(T.Float, x, T.UInt32([0, 12]))
    good = tj.gather(T.Float, x, T.UInt32([2, 1]))
    for _ in range(600):
        bad, good = bad + 1, good + 1
        tj.eval(bad, good)
    assert list(good) == [603, 602]
    for _ in range(2):
        with pytest.raises(IndexError, match="12"):
            tj.cumsum(bad).numpy()


def test_a_range_fault_survives_a_scatter_in_place(T):
    target = T.Float([0, 0, 0])
    for index in (5, 1):
        tj.scatter_add(target, 1.0, T.UInt32([index, 0]))
        tj.eval(target)
    with pytest.raises(IndexError, match="5"):
        target.numpy()


def test_each_thread_gets_its_own_faults_and_values(T):
    def work(offset):
        x = T.Float(np.arange(8.0) + offset)
        for index in range(16):
            y = tj.gather(T.Float, x, T.UInt32([index, 0]))
            if index < 8:
                assert list(y) == [index + offset, offset]
            else:
                with pytest.raises(IndexError, match=f"index {index} "):
                    y.numpy()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_a_thread_keeps_the_context_that_it_had(T):
    def work():
        assert tj.sum(T.Float([1, 2]))[0] == 3
        context = ctypes.c_void_p(1)
        assert ctypes.CDLL("libcuda.so.1").cuCtxGetCurrent(ctypes.byref(context)) == 0
        assert context.value is None

    with ThreadPoolExecutor(1) as pool:
        pool.submit(work).result()


@pytest.mark.parametrize("size", [5, 100_000])
def test_an_upload_does_not_read_its_source_later(T, size):
    source = np.ones(size, np.float32)
    x = T.Float(source)
    source[:] = 2
    assert (x.numpy() == 1).all()


def test_arrays_cross_dlpack_on_the_device_and_to_the_host(T):
    x = tj.arange(T.Float, 5) + 1
    shared = tj.from_dlpack(x)
    assert type(shared) is T.TensorXf and list((shared * 2).array) == [2, 4, 6, 8, 10]
    assert list(tj.from_dlpack(x, device="cpu").array) == list(llvm.Float(x)) == [1, 2, 3, 4, 5]


def test_dropped_arrays_return_their_memory(T):
    def buffers():
        tj.flush_malloc_cache()
        return tj.memory_stats(tj.JitBackend.CUDA)["buffers"]

    before = buffers()
    tj.eval(tj.sum(tj.gather(T.Float, tj.arange(T.Float, 999) * 2, T.UInt32([1, 2]))))
    assert buffers() <= before


def test_a_generator_seeded_on_the_device_draws_in_a_loop_what_the_cpu_does(T):
    _, total, _ = tj.while_loop(
        (tj.zeros(T.UInt32, 4), T.Float(0), tj.rng(T.UInt64(7))),
        lambda i, *_: i < 3,
        lambda i, total, rng: (i + 1, total + rng.random(T.Float, 4), rng),
    )
    rng = tj.rng(7)
    assert list(total) == list(sum(rng.random(llvm.Float, 4) for _ in range(3)))
