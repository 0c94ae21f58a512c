"""Every public call gives a result or a Python exception, whatever its arguments."""

import pytest
from isolation import FOLDER, finish, start


def check(seed, calls):
    summary = finish(start(FOLDER / "bad_input.py", seed, calls), seconds=1800).split()
    assert summary[0] == summary[2] and int(summary[0]) > 700


def test_no_call_crashes_hangs_or_reports_an_internal_error():
    check(seed=1, calls=25)


@pytest.mark.slow
def test_nor_does_any_of_many_more():
    check(seed=2, calls=500)
