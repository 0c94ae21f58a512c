"""What the surrounding program does to signals, cores and the cache folder."""

import contextlib
import ctypes
import os
import signal
import sys
import threading
import time
import warnings
from pathlib import Path

import pytest
from isolation import finish, isolated, start_call

import tracejit as tj
from tracejit.llvm import Float, UInt32

LIBGOMP = ("/usr/lib/x86_64-linux-gnu/libgomp.so.1", "/usr/lib64/libgomp.so.1")


def count_to(end):
    """Never ends if `end` is odd."""
    return tj.while_loop((UInt32(0, 2),), lambda i: i != end, lambda i: (i + 2,))[0]


def next_cell():
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.default_int_handler)


def press_ctrl_c_soon():
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()


@isolated
def test_ctrl_c_ends_a_loop_that_an_earlier_cell_traced():
    signal.alarm(60)
    frozen, function = tj.freeze(count_to), tj.func(count_to)
    for _ in range(2):
        tj.eval(frozen(UInt32(4, 6)), function(UInt32(4, 6)))
    pending = count_to(UInt32(1, 3))
    for cell in (lambda: pending, lambda: frozen(UInt32(1, 3)), lambda: function(UInt32(1, 3))):
        next_cell()
        press_ctrl_c_soon()
        with pytest.raises(KeyboardInterrupt):
            tj.eval(cell())
    assert list(frozen(UInt32(4, 6))) == [4, 6] and frozen.n_recordings == 1


@isolated
def test_a_handler_of_the_programs_own_cuts_no_loop_short():
    next_cell()
    tj.eval(count_to(UInt32(4, 6)))
    received = []
    signal.signal(signal.SIGINT, lambda *_: received.append(True))
    press_ctrl_c_soon()
    while not received:
        assert list(count_to(UInt32(2_000_000, 6))) == [2_000_000, 6]


def cores_of_workers():
    tj.eval(tj.sin(tj.arange(Float, 1 << 22)))
    tasks = Path("/proc/self/task").iterdir()
    workers = []
    for task in tasks:
        with contextlib.suppress(OSError):  # The compiler's thread may end.
            if (task / "comm").read_text() == "tracejit\n":
                workers.append(os.sched_getaffinity(int(task.name)))
    return workers


def run_beside_openmp(library, cores):
    os.sched_setaffinity(0, cores)  # As taskset does.
    ctypes.CDLL(library)
    assert len(os.sched_getaffinity(0)) == 1
    print(tj.thread_count())
    tj.set_thread_count(2)
    deadline = time.time() + 30
    while not (workers := cores_of_workers()):
        assert time.time() < deadline
    assert workers == [cores] and len(os.sched_getaffinity(0)) == 1


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("binding", [{"OMP_PROC_BIND": "true"}, {"OMP_PLACES": "threads"}], ids=str)
def test_openmps_binding_takes_no_core_and_a_real_limit_holds(binding, count):
    # The path, since conda's environments have another runtime under this name.
    library = next((path for path in map(Path, LIBGOMP) if path.exists()), None)
    if library is None or tj.thread_count() < 2:
        pytest.skip("needs GCC's OpenMP runtime and two cores")
    cores = set(sorted(os.sched_getaffinity(0))[-count:])
    process = start_call(run_beside_openmp, {"library": str(library), "cores": cores}, **binding)
    assert finish(process) == f"{count}\n"


def print_warnings_of_two_kernels():
    tj.set_flag(tj.JitFlag.ForceCompiler, True)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert list(Float(1, 2) * 3) == [3, 6] and list(Float(1, 2) + 3) == [4, 5]
    sys.stdout.writelines(f"{each.message}\n" for each in caught)


@pytest.mark.parametrize("mode", [0o775, 0o755], ids=oct)
def test_a_cache_folder_that_is_refused_says_so_once(tmp_path, mode):
    tmp_path.chmod(mode)
    process = start_call(print_warnings_of_two_kernels, {}, TRACEJIT_CACHE_DIR=str(tmp_path))
    messages = finish(process).splitlines()
    if mode == 0o775:
        (message,) = messages
        assert str(tmp_path) in message and "mode 775" in message and "chmod go-w" in message
    else:
        assert not messages
    assert any(tmp_path.iterdir()) == (mode == 0o755)
