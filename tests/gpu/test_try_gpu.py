"""tools/try_gpu.py reports on every workload, whatever an earlier one does, and keeps its time."""

import re
import runpy
import subprocess
import sys
import time
from pathlib import Path

import pytest

from gpu.selection import is_simulated

SCRIPT = Path(__file__).parents[2] / "tools/try_gpu.py"
pytestmark = pytest.mark.skipif(not is_simulated(), reason="on a GPU, the script runs the tests")

SUITE = """
import os

def crashes(tj, m):
    os._exit(3)

def raises(tj, m):
    raise KeyError("its own words")

def chatters(tj, m):
    print("not a result")
    return lambda: [tj.arange(m.Float, 5) * 2]

def overflows(tj, m):
    return lambda: [tj.exp(m.Float(1, 999))]
"""


def test_it_names_what_went_wrong_and_times_the_rest(tmp_path):
    (tmp_path / "mine.py").write_text(SUITE)
    command = [sys.executable, SCRIPT, "--no-tests", "--suite", tmp_path / "mine.py"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 1
    assert "mine.crashes: failed" in run.stderr and "mine.overflows: its results" in run.stderr
    assert "KeyError: 'its own words'" in run.stderr
    assert "| mine.chatters | " in run.stdout and "mine.chatters" not in run.stderr


def test_a_workload_that_hangs_is_stopped(tmp_path):
    suite = tmp_path / "mine.py"
    suite.write_text("import time\ndef hangs(tj, m):\n    time.sleep(1e6)")
    measure_all = runpy.run_path(str(SCRIPT))["measure_all"]
    results = measure_all("tracejit", [(suite, "hangs")], time.monotonic() + 1)
    assert results == {(suite, "hangs"): "no time"}


def test_it_knows_every_suite_and_its_tests_exist():
    script = runpy.run_path(str(SCRIPT))
    assert all((script["ROOT"] / "tests" / name).exists() for name in script["FIRST_TESTS"])
    assert all((script["RACE"] / f"{name}.py").exists() for name in script["SUITES"])
    raced = re.findall(r'against\("(\w+)\.py"', (script["RACE"] / "report.py").read_text())
    assert raced and set(raced) <= set(script["SUITES"])
