"""Drivers and devices of every kind, each simulated in a process of its own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from gpu.selection import is_simulated

pytestmark = pytest.mark.skipif(not is_simulated(), reason="it configures the stand-in driver")

PRELUDE = """
import os
import pytest
import tracejit as tj
from tracejit.cuda import Float, UInt32

def compute():
    x = Float([1, 2, 3])
    assert list(tj.gather(Float, x * x, UInt32([2, 0]))) == [9, 1]
"""


def run(code, **settings):
    variables = {f"CUDA_STAND_IN_{name.upper()}": str(value) for name, value in settings.items()}
    # These modules are for other architectures than the ones that ptxas is asked about.
    environment = {**os.environ, **variables, "TRACEJIT_DUMP_PTX": ""}
    environment["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(code)]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"devices": 0}, "no device|NO_DEVICE"),
        ({"capability": 61}, "6.1.*too old"),
        ({"compute_mode": 2}, "prohibited"),
        ({"driver_version": 11000}, "older than CUDA 11.2"),
        ({"fail": "cuInit:999"}, "did not start"),
    ],
)
def test_without_a_usable_device_auto_is_the_cpu_and_use_gives_the_reason(settings, reason):
    code = f"""
        import re
        from tracejit import auto, llvm
        assert auto.Float is llvm.Float and not tj.has_backend(tj.JitBackend.CUDA)
        available, why = tj.list_backends()["cuda"]
        assert not available and re.search({reason!r}, why), why
        with pytest.raises(RuntimeError, match={reason!r}):
            Float(1)
    """
    run(code, **settings)


@pytest.mark.parametrize(
    ("capability", "driver", "target"),
    [(70, 11020, 70), (87, 11040, 86), (90, 11070, 86), (90, 12000, 90), (121, 12090, 120)],
)
def test_code_is_for_the_newest_target_that_device_and_driver_accept(capability, driver, target):
    code = f"""
        with tj.scoped_set_flag(tj.JitFlag.KernelHistory):
            compute()
        assert ".target sm_{target}" in tj.kernel_history()[-1]["ir"].read()
    """
    run(code, capability=capability, driver_version=driver)


def test_the_device_changes_only_while_it_holds_no_array():
    code = """
        assert tj.device_count() == 2 and tj.current_device() == 0
        compute()
        x = Float([1, 2])
        with pytest.raises(RuntimeError, match="still holds 1 array"):
            tj.set_device(1)
        with pytest.raises(ValueError, match="no device 2"):
            tj.set_device(2)
        assert list(x) == [1, 2]
        del x
        for device in (1, 0):
            tj.set_device(device)
            compute()
            assert Float([1, 2]).__dlpack_device__() == (2, device)
    """
    run(code, devices=2)


@pytest.mark.parametrize("pools", [0, 1])
def test_running_out_of_memory_raises_and_loses_nothing(pools):
    code = """
        x = Float([1, 2, 3])
        with pytest.raises(MemoryError, match="no room"):
            tj.eval(tj.arange(Float, 1 << 26))
        assert list(x + 1) == [2, 3, 4]
        compute()
    """
    run(code, memory=1 << 27, pools=pools)


@pytest.mark.parametrize(
    "call",
    ["cuMemAllocFromPoolAsync", "cuModuleLoadDataEx", "cuModuleGetFunction", "cuLaunchKernel"],
)
def test_a_call_that_runs_out_of_memory_once_is_tried_again(call):
    run("compute()", fail=f"{call}:2:1:1")


@pytest.mark.parametrize("fail", ["cuMemPoolCreate:2", "cuMemPoolCreate:801", "cuEventCreate:2"])
def test_work_goes_on_without_a_pool_or_without_events(fail):
    code = """
        arrays = [Float([k, k + 1]) for k in range(4)]
        assert [list(x * 2) for x in arrays] == [[2 * k, 2 * k + 2] for k in range(4)]
        arrays[0].__dlpack__(stream=2, max_version=(1, 0))
        with pytest.raises(IndexError):
            tj.gather(Float, arrays[0], UInt32([7, 0]))[0]
        compute()
    """
    run(code, fail=fail)


def test_a_failing_call_raises_with_its_name():
    code = """
        for call in ("cuModuleLoadDataEx", "cuLaunchKernel", "cuEventRecord", "cuMemcpyDtoHAsync"):
            os.environ["CUDA_STAND_IN_FAIL"] = call + ":999"
            with pytest.raises(RuntimeError, match=call):
                compute()
        del os.environ["CUDA_STAND_IN_FAIL"]
        compute()
    """
    run(code)


def test_evaluation_and_export_never_wait_for_the_stream():
    code = """
        x = Float([1, 2, 3])
        os.environ["CUDA_STAND_IN_FAIL"] = "cuStreamSynchronize:999"
        y = tj.sum(x * x)
        y.__dlpack__(stream=2, max_version=(1, 0))
        os.environ["CUDA_STAND_IN_FAIL"] = "cuEventSynchronize:999"
        z = tj.gather(Float, x, UInt32([7, 0]))
        tj.eval(z)
        del os.environ["CUDA_STAND_IN_FAIL"]
        assert y[0] == 14
        with pytest.raises(IndexError):
            z[0]
    """
    run(code)


def test_an_upload_needs_no_pinned_memory():
    run("assert list(Float([1, 2, 3]) * 2) == [2, 4, 6]", fail="cuMemHostAlloc:2")


@pytest.mark.parametrize("device", [0, 1])
def test_a_peer_can_read_an_export(device):
    code = f"""
        from gpu.test_sharing_streams import read_from_a_peer
        tj.set_device({device})
        assert read_from_a_peer(Float([7, 8])) == 7
    """
    run(code, devices=2)


@pytest.mark.parametrize("settings", [{"peers": 0}, {"fail": "cuMemPoolSetAccess:101"}])
def test_an_export_needs_no_peer_access(settings):
    run("assert list(tj.from_dlpack(Float([1, 2])).array) == [1, 2]", devices=2, **settings)


@pytest.mark.parametrize("settings", [{"driver_version": 12040}, {"pools": 0}])
def test_released_exports_are_safe_with_older_drivers(settings):
    code = """
        from gpu import test_sharing_streams as tests
        for then in (tests.reuse_the_memory, lambda T: tj.flush_malloc_cache()):
            tests.test_a_released_export_lasts_until_its_consumer_has_read_it(tj.cuda, False, then)
        tests.test_released_exports_do_not_pile_up_though_their_stream_is_gone(tj.cuda)
    """
    run(code, **settings)


REPLAYS = """
frozen = tj.freeze(lambda x: x / tj.sum(x) + tj.max(x))

def replay(count):
    results = [frozen(Float([1, 3])) for _ in range(count)]
    assert [list(y) for y in results] == [[3.25, 3.75]] * count
"""


@pytest.mark.parametrize(
    "settings",
    [
        {"driver_version": 11080},
        {"fail": "cuGraphInstantiateWithFlags:2"},
        {"fail": "cuGraphExecKernelNodeSetParams:1"},
        {"fail": "cuGraphLaunch:2"},
    ],
)
def test_replays_go_on_without_graphs(settings):
    run(REPLAYS + "replay(12)", **settings)


def test_a_replay_whose_launches_fail_late_raises_and_loses_nothing():
    code = """
        replay(3)
        os.environ["CUDA_STAND_IN_FAIL"] = "cuLaunchKernel:999"
        with pytest.raises(RuntimeError, match="cuLaunchKernel"):
            frozen(Float([1, 3]))
        del os.environ["CUDA_STAND_IN_FAIL"]
        replay(3)
    """
    run(REPLAYS + textwrap.dedent(code), driver_version=11080)


def test_graphs_go_with_their_kernels():
    code = """
        for _ in range(3):
            replay(6)
            frozen.clear()
            tj.flush_kernel_cache()
            tj.sync_thread()
    """
    run(REPLAYS + textwrap.dedent(code))


def test_reading_a_value_during_a_capture_says_what_to_do():
    code = """
        from gpu import driver
        x = Float([1, 2]) * 2
        with driver.side_stream() as stream:
            driver.call("cuStreamBeginCapture_v2", stream, 0)
            with pytest.raises(RuntimeError, match="Move the call out of the capture"):
                x[0]
    """
    run(code)


def test_a_forked_child_is_told_to_spawn():
    code = """
        compute()
        if os.fork() == 0:
            with pytest.raises(RuntimeError, match="spawn"):
                compute()
            os._exit(0)
        assert os.wait()[1] == 0
        compute()
    """
    run(code)
