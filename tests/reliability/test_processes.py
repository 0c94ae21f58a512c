"""Exhausted memory, Ctrl-C, fork, exit, and a disk cache that processes share."""

import contextlib
import itertools
import os
import resource
import signal
import sys
import threading
import time

import numpy as np
import pytest
from isolation import finish, headroom, isolated, start_call
from numpy.testing import assert_array_equal

import tracejit as tj
from tracejit.llvm.ad import Float, TensorXf, UInt32


def check_gradient(width=50000, scale=2):
    x = tj.arange(Float, width)
    tj.enable_grad(x)
    tj.backward(tj.sum(x * x * scale))
    assert_array_equal(x.grad, 2 * scale * np.arange(width))


def endless(*state):
    return tj.while_loop((UInt32(1, 3), *state), lambda i, *_: i != 0, lambda i, *s: (i + 2, *s))[0]


def in_background(function):
    def repeat():
        for count in itertools.count():
            function(count)

    threading.Thread(target=repeat, daemon=True).start()


def compile_kernel(length):
    with tj.scoped_set_flag(tj.JitFlag.ForceCompiler):
        x = tj.arange(UInt32, 8)
        for _ in range(length):
            x = x * 3 + 1
        expected = [(3**length * i + 3**length // 2) % 2**32 for i in range(8)]
        assert_array_equal(x, expected)


@isolated
def test_an_ordered_scatter_whose_logs_do_not_fit_takes_effect_once():
    tj.set_flag(tj.JitFlag.Deterministic, True)
    tj.set_flag(tj.JitFlag.ForceInterpreter, True)
    tj.set_thread_count(64)
    counts = tj.arange(Float, 1 << 20)
    tj.eval(counts)

    def body(step, index):
        tj.scatter_add(counts, 1, index)
        return step + 1, index

    lanes = tj.arange(UInt32, 1 << 20)
    tj.while_loop((lanes & 1, lanes), lambda step, _: step < 3, body)
    with headroom(16 << 20), pytest.raises(MemoryError):
        tj.eval(counts)
    assert_array_equal(counts, np.arange(1 << 20) + np.tile([3, 2], 1 << 19))


@isolated
def test_an_array_that_does_not_fit_harms_no_other():
    counts = Float(1, 2, 3)
    tj.scatter_add(counts, 10, UInt32(0, 0))
    large = tj.arange(Float, 1 << 26) * tj.sum(counts)
    with headroom(64 << 20):
        with pytest.raises(MemoryError, match="67108864 Float32"):
            tj.eval(counts, large)
        assert_array_equal(counts, [21, 2, 3])
    assert large[2] == 52


@pytest.mark.parametrize("work", ["trace", "sort", "matmul", "compile", "thread"])
@isolated
def test_work_fails_cleanly_at_any_limit_on_the_address_space(work):
    def trace():
        x = y = Float(1, 2)
        tj.enable_grad(x)
        for _ in range(20000):
            y = y + x
        tj.backward(y)
        return x.grad[1] == 20001

    def sort():
        return tj.sort(tj.arange(Float, 1 << 20) * -1)[0] == 1 - (1 << 20)

    def matmul():
        a = tj.ones(TensorXf, (600, 600))
        return (a @ a).array[7] == 600

    def compile():
        return compile_kernel(int.from_bytes(os.urandom(1)) + 2000) is None

    def thread():
        tj.set_thread_count(16)
        bits = tj.arange(UInt32, 1 << 21) & 1
        tj.eval(bits)
        return tj.sum(bits)[0] == 1 << 20

    function, kept = locals()[work], Float(1, 2, 3) * 2
    assert_array_equal(Float(1, 2), [1, 2])
    for size in itertools.count(0, 1 << 19):
        with contextlib.suppress(MemoryError):
            with headroom(size):
                is_right = function()
            break
    assert size > 0 and is_right
    assert_array_equal(kept, [2, 4, 6])
    check_gradient()


@isolated
def test_the_first_compile_of_a_process_may_run_out_of_memory():
    x = tj.arange(UInt32, 8) * int.from_bytes(os.urandom(3))  # New to the disk cache.

    def compile_with(size):
        tj.set_flag(tj.JitFlag.ForceCompiler, True)
        with contextlib.suppress(MemoryError), headroom(size):
            tj.eval(x)

    for size in range(1 << 20, 5 << 20, 128 << 10):
        if (child := os.fork()) == 0:
            with headroom(12 << 20):  # Too little for the thread to get a heap of its own.
                thread = threading.Thread(target=compile_with, args=(size,))
                thread.start()
                thread.join()
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0


@isolated
def test_each_allocation_of_a_python_object_may_fail():
    testcapi = pytest.importorskip("_testcapi")

    def program():
        x = TensorXf([[1, 2], [3, 4]])
        tj.enable_grad(x)
        state = UInt32(0), x[:, ::-1].array
        _, y = tj.while_loop(state, lambda i, y: i < 2, lambda i, y: (i + 1, y * 2))
        tj.backward(tj.if_stmt((y,), y > 6, lambda y: y * y, lambda y: y))
        return tj.grad({"x": x})["x"].shape, repr(x.grad.array)

    expected = program()
    assert expected == ((2, 2), "[4, 64, 96, 128]")
    sys.unraisablehook = lambda failure: None
    for number in itertools.count():
        testcapi.set_nomemory(number, number + 1)
        try:
            result = program()
        except Exception as error:
            result = error
        finally:
            testcapi.remove_mem_hooks()
        if result == expected and number > 1000:
            break
        # Python itself loses a few exceptions, and then reports a SystemError.
        causes = [result, getattr(result, "__cause__", None)]
        assert result == expected or any(isinstance(c, MemoryError | SystemError) for c in causes)
        assert not tj.flag(tj.JitFlag.SymbolicScope)
    assert program() == expected


@pytest.mark.parametrize("tier", ["Default", "ForceInterpreter", "ForceCompiler"])
@isolated
def test_ctrl_c_ends_a_runaway_loop_and_keeps_other_arrays(tier):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # As a notebook does for each cell.
    tj.set_flag(tj.JitFlag[tier], True)
    counts = Float(1, 2, 3)
    tj.scatter_add(counts, 10, UInt32(0, 0))
    odd = tj.arange(UInt32, 100000) * 2 + 1 + UInt32(tj.sum(counts)) * 2
    (never,) = tj.while_loop((odd,), lambda i: i != 0, lambda i: (i + 2,))
    sent = []
    threading.Timer(
        0.3, lambda: (sent.append(time.time()), os.kill(os.getpid(), signal.SIGINT))
    ).start()
    with pytest.raises(KeyboardInterrupt):
        tj.eval(never)
    print(f"{tier}: stopped after {1e3 * (time.time() - sent[0]):.1f} ms")
    assert_array_equal(counts, [21, 2, 3])
    assert odd[1] == 55
    check_gradient()


@isolated
def test_ctrl_c_ends_the_wait_for_another_threads_runaway_loop():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    never = endless()
    in_background(lambda _: tj.eval(never))
    time.sleep(0.2)
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        tj.eval(never + 1)
    check_gradient()


@isolated
def test_a_child_forked_while_threads_work_can_do_everything():
    tj.set_thread_count(3)
    counts = tj.zeros(UInt32, 1 << 18)

    def count(_):
        tj.scatter_add(counts, 1, tj.arange(UInt32, len(counts)))
        tj.eval(counts)

    in_background(count)
    in_background(lambda i: check_gradient(scale=i % 7))
    in_background(lambda i: (compile_kernel(i % 90), tj.flush_kernel_cache()))
    sys.setswitchinterval(1e-4)
    for attempt in range(10):
        time.sleep(0.005)
        if (child := os.fork()) == 0:
            signal.alarm(60)
            check_gradient()
            compile_kernel(100 + attempt)
            try:
                assert np.ptp(counts.numpy()) == 0
            except RuntimeError as error:
                assert "another thread forked" in str(error)
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0


def leave_with(state):
    x = tj.arange(Float, 1000)
    tj.enable_grad(x)
    tj.kept = [x, tj.sin(x), x.numpy(), TensorXf(x), tj.rng(1), tj.opt.Adam(1, {"x": x})]
    tj.kept.append(tj.kept)
    tj.scatter(x, 1, UInt32(0))
    tj.schedule(tj.kept[1])
    tj.enqueue(tj.ADMode.Backward, tj.kept[1])
    if state == "busy threads":
        for _ in range(4):
            in_background(lambda i: check_gradient(width=2 + i % 2 * 50000))
    elif state == "an endless kernel":
        in_background(lambda _: tj.eval(endless()))
    elif state == "a compile":
        in_background(lambda i: compile_kernel(5000 + i))
    elif state == "threads in callbacks":
        nap = lambda x: (time.sleep(0.001), x + 1)[1:]  # noqa: E731
        in_background(lambda _: tj.while_loop((Float(1, 2),), lambda x: x < 9, nap))
        in_background(lambda _: tj.jvp(lambda x: nap(x)[0], (Float(1, 2),), (Float(1, 1),)))
        in_background(lambda _: tj.if_stmt((Float(1, 2),), Float(1, 2) > 1, nap, nap))
        in_background(lambda _: Float(nap(1)[0] for _ in range(3)))
    time.sleep(0.1)


@pytest.mark.parametrize(
    "state", ["arrays", "busy threads", "an endless kernel", "a compile", "threads in callbacks"]
)
def test_exit_is_quiet_with(state):
    assert finish(start_call(leave_with, {"state": state}, TRACEJIT_CACHE_DIR="")) == ""


def use_cache(is_doomed=False):
    if is_doomed:
        # The system kills the process in its first write to a file.
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
    tj.set_flag(tj.JitFlag.KernelHistory, True)
    for length in range(1, 13):
        compile_kernel(length)
    print(sum(launch["cache_disk"] for launch in tj.kernel_history([tj.KernelType.JIT])))


def test_processes_share_a_disk_cache_and_one_killed_mid_write_harms_none(tmp_path):
    def run(**arguments):
        return start_call(use_cache, arguments, TRACEJIT_CACHE_DIR=str(tmp_path / "kernels"))

    with run(is_doomed=True) as victim:
        assert victim.wait(240) == -signal.SIGXFSZ
    assert [file.stat().st_size for file in (tmp_path / "kernels").iterdir()] == [0]
    for process in [run() for _ in range(3)]:
        finish(process)
    assert finish(run()) == "12\n"
