"""A frozen function's memory and work stay bounded, however long it fails to replay."""

import gc
import sys

import pytest

import tracejit as dr

pytestmark = pytest.mark.filterwarnings("ignore:tracejit.freeze")


def python_calls(run):
    """Counts the calls that `run` makes, which measures its work without a clock."""
    count = 0

    def profile(*_):
        nonlocal count
        count += 1

    sys.setprofile(profile)
    try:
        run()
    finally:
        sys.setprofile(None)
    return count


def changing_number(T):
    f = dr.freeze(lambda x, k: x * k)
    return lambda k: f(T.Float(1, 2), k + 2)[0] - 2


def changing_number_and_a_read(T):
    f = dr.freeze(lambda x, k: x * k * x[0])
    return lambda k: f(T.Float(1, 2), k)[0]


def new_objects(T):
    class Settings:
        def __init__(self, gain):
            self.gain = gain

    f, kept = dr.freeze(lambda x, settings: x * settings.gain), []
    return lambda k: kept.append(Settings(k)) or f(T.Float(1, 2), kept[-1])[0]


def growing_list(T):
    calls = []

    @dr.freeze
    def f(x):
        calls.append([])
        return x * (len(calls) - 1)

    return lambda k: f(T.Float(1, 2))[0]


@pytest.mark.parametrize(
    "make", [changing_number, changing_number_and_a_read, new_objects, growing_list]
)
def test_calls_that_never_replay_do_not_slow_down(T, make):
    call = make(T)

    def run(start, stop):
        assert [call(k) for k in range(start, stop)] == list(range(start, stop))

    run(0, 10)
    early = python_calls(lambda: run(10, 50)) / 40
    run(50, 300)
    assert python_calls(lambda: run(300, 400)) / 100 < 1.3 * early


@pytest.mark.parametrize("make", [changing_number, changing_number_and_a_read])
def test_calls_that_never_replay_do_not_leak(T, make):
    call, counts = make(T), []
    for start in (0, 300):
        for k in range(start, start + 300):
            call(k)
        gc.collect()
        counts.append(len(gc.get_objects()))
    assert counts[1] - counts[0] < 300


def test_a_function_replays_again_after_many_futile_calls(T):
    f = dr.freeze(lambda x, reads: x * (x[0] if reads else 2))
    for k in range(200):
        f(T.Float(1, 2), k < 150)
    assert f.n_recordings == 1


def test_a_long_cycle_of_calls_ends_up_replaying(T):
    f, counts = dr.freeze(lambda x, k: x + k), []
    for _ in range(4):
        for k in range(280):
            f(T.Int(0, 1), k)
        counts.append(f.n_recordings)
    assert counts[3] == counts[2] < 2 * 280


def test_a_limit_of_minus_one_keeps_all_recordings(T):
    f = dr.freeze(lambda x, k: x + k, limit=-1)
    for k in [*range(300)] * 2:
        assert f(T.Int(0, 1), k)[1] == k + 1
    assert f.n_recordings == f.n_cached_recordings == 300
    with pytest.raises(ValueError, match="-1 for no limit"):
        dr.freeze(limit=-2)
