"""Kernels that run while Python goes on give the same results, whatever comes next."""

import contextlib
import itertools
import os
import pickle

import numpy as np
import pytest
from isolation import finish, headroom, isolated, start_call
from numpy.testing import assert_allclose, assert_array_equal
from random_programs.check import check

import tracejit as tj
from tracejit.llvm import ad as types
from tracejit.llvm.ad import Float, TensorXf
from tracejit.opt import SGD

SIDE = 512
RATE = 0.01


def descend(steps, optimizer=None):
    """Returns an optimizer whose parameter shrinks by RATE in each step."""
    optimizer = optimizer or SGD(lr=RATE, params={"x": TensorXf(np.ones((SIDE, SIDE)))})
    for _ in range(steps):
        tj.backward(tj.sum(tj.square(optimizer["x"]).array) / 2)
        optimizer.step()
    return optimizer


def assert_shrunk(values, steps):
    assert_allclose(values, (1 - RATE) ** steps, rtol=1e-4)


READERS = {
    "numpy": lambda x: x.numpy(),
    "view": np.from_dlpack,
    "element": lambda x: x.array[7],
    "pickle": lambda x: pickle.loads(pickle.dumps(x)).numpy(),
    "kernel": lambda x: tj.max(x.array)[0],
    "frozen": lambda x: tj.freeze(lambda x: x * 1.5 / 1.5)(x).numpy(),
    "scan": lambda x: tj.scan(lambda x, _: (-x, None), x, length=2)[0].numpy(),
}


@pytest.mark.parametrize("reader", READERS)
def test_whatever_reads_a_parameter_sees_the_last_step(reader):
    assert_shrunk(READERS[reader](tj.detach(descend(40)["x"])), 40)


def test_a_lender_may_overwrite_its_memory_after_a_step():
    optimizer = SGD(lr=1, params={"x": tj.zeros(Float, SIDE**2)})
    batch = np.zeros(SIDE**2, np.float32)
    for step in range(1, 41):
        batch[:] = step
        tj.backward(tj.sum(optimizer["x"] * tj.from_dlpack(batch).array))
        optimizer.step()
    batch[:] = 0
    assert_array_equal(optimizer["x"], -40 * 41 / 2)


@isolated
def test_a_child_forked_after_a_step_goes_on_training():
    optimizer = descend(30)
    if (child := os.fork()) == 0:
        assert_shrunk(descend(30, optimizer)["x"], 60)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    assert_shrunk(optimizer["x"], 30)


@isolated
def test_a_process_may_end_right_after_a_step():
    assert len(descend(30)) == 1


def run_out_of_memory():
    tj.set_flag(tj.JitFlag.ForceInterpreter, True)
    start = tj.arange(Float, 1 << 21)
    tj.eval(start + 1)
    for is_kept in (True, False):
        tj.flush_malloc_cache()
        values = [start]
        with headroom(40 << 20), pytest.raises(MemoryError):
            for _ in itertools.count():
                values.append(values[-1] + 1)
                tj.eval(values[-1])
        if is_kept:
            assert_array_equal(values[-1], np.arange(1 << 21) + len(values) - 1)
            continue
        # What cannot run holds up nothing once nobody wants it.
        with headroom(1 << 20):
            with contextlib.suppress(MemoryError):
                tj.sync_thread()
            del values[2:]
            assert (Float(1, 2) * 2)[1] == 4


def test_a_step_that_runs_out_of_memory_is_tried_again_or_dropped():
    finish(start_call(run_out_of_memory, {}, TRACEJIT_BACKLOG="all"))


def check_random_programs():
    for seed in range(60):
        check(types, seed, wide=seed < 3)


def test_random_programs_agree_with_the_reference_if_all_goes_to_the_backlog():
    finish(start_call(check_random_programs, {}, TRACEJIT_BACKLOG="all"))
