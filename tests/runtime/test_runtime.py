"""Evaluation, flags, threads and the launch history."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tracejit as tj


def launches(action):
    tj.eval()
    tj.kernel_history_clear()
    with tj.scoped_set_flag(tj.JitFlag.KernelHistory):
        action()
    return tj.kernel_history()


def test_eval_reports_whether_there_was_work(T):
    tree = {"a": [tj.arange(T.Float, 4) * 2], "b": "text"}
    assert tj.eval(tree) is True
    assert tj.eval(tree) is False
    assert tj.eval(T.Float(3)) is False


def test_scheduled_arrays_share_the_next_kernel(T):
    x = T.Float(1, 2, 3)
    a, b = x + 1, x * 3

    def run():
        assert tj.schedule(a) is True
        tj.eval(b)

    (launch,) = launches(run)
    assert launch["output_count"] == 2
    assert tj.schedule(a) is False


def test_a_bare_eval_runs_pending_scatters(T):
    x = T.Float(1, 2, 3)
    tj.scatter(x, 9, T.UInt32(0, 2))
    assert tj.eval() is True
    assert tj.eval(x) is False
    assert_array_equal(x, [9, 2, 9])


def test_opaque_constants_share_a_kernel_and_keep_their_derivative(T):
    x, hashes = T.Float(1, 2, 3), set()
    for value in (0.0, 1.0, 2.5):
        scale = T.Float(value)
        tj.enable_grad(scale)
        tj.make_opaque(scale)
        y = x * scale
        hashes.add(launches(lambda y=y: tj.eval(y))[0]["hash"])
        tj.backward(y)
        assert_array_equal(scale.grad, [6])
    assert len(hashes) == 1


def test_history_describes_a_kernel_and_is_emptied(T):
    x = T.Float(np.arange(10))
    (launch,) = launches(lambda: tj.eval(x * x + 7))
    assert launch["type"] == tj.KernelType.JIT
    assert launch["backend"] == tj.backend_v(x)
    assert launch["recording_mode"] == tj.KernelRecordingMode.Inactive
    assert (launch["size"], launch["output_count"]) == (10, 1)
    assert launch["ir"].getvalue()
    assert tj.kernel_history() == []
    assert launches(lambda: tj.eval(x * x + 7))[0]["cache_hit"]
    tj.flush_kernel_cache()
    tj.flush_malloc_cache()
    assert not launches(lambda: tj.eval(x * x + 7))[0]["cache_hit"]


def test_history_filters_by_type(T):
    with tj.scoped_set_flag(tj.JitFlag.KernelHistory):
        tj.eval(tj.compress(tj.arange(T.UInt32, 9) > 3))
    assert [h["type"].name for h in tj.kernel_history([tj.KernelType.Compress])] == ["Compress"]


def test_a_scoped_flag_is_restored_after_an_exception_and_stays_on_its_thread():
    flag = tj.JitFlag.FastMath
    with pytest.raises(KeyError), tj.scoped_set_flag(flag, False), ThreadPoolExecutor(1) as pool:
        assert not tj.flag(flag)
        assert pool.submit(tj.flag, flag).result()
        raise KeyError
    assert tj.flag(flag)


def test_thread_count_can_be_changed():
    before = tj.thread_count()
    try:
        tj.set_thread_count(3)
        assert tj.thread_count() == 3
        tj.set_thread_count(0)
        assert tj.thread_count() == 1
        with pytest.raises(ValueError, match="-1"):
            tj.set_thread_count(-1)
    finally:
        tj.set_thread_count(before)


def test_backends_and_scopes():
    assert tj.has_backend(tj.JitBackend.LLVM)
    assert not tj.has_backend(tj.JitBackend.Metal)
    assert tj.detail.new_scope(tj.JitBackend.LLVM) < tj.detail.new_scope(tj.JitBackend.LLVM)


def test_ctrl_c_ends_an_endless_kernel_and_other_threads_run_meanwhile():
    program = f"""
import os, signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
import tracejit as tj
from tracejit.llvm import UInt32
(i,) = tj.while_loop((UInt32(1, 3),), lambda i: i != 0, lambda i: (i + 2,))
threading.Timer(0.5, os.kill, (os.getpid(), {int(signal.SIGINT)})).start()
try:
    tj.eval(i)
except KeyboardInterrupt:
    print((UInt32(1, 2) + 1)[1])
"""
    env = dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path))
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60, env=env)
    assert (run.stdout, run.returncode) == (b"3\n", 0), run.stderr
