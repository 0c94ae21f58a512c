"""Debug mode finds lanes of a symbolic loop that depend on one another."""

import numpy as np
import pytest

import tracejit as tj

N = 4096


@pytest.fixture(autouse=True)
def debug():
    with tj.scoped_set_flag(tj.JitFlag.Debug):
        yield


def smooth(T, shift, tracked=False, nested=False):
    a, b, i = tj.linspace(T.Float, 0, 1, N), tj.zeros(T.Float, N), tj.arange(T.UInt32, N)
    tj.set_grad_enabled(a, tracked)

    def body(k):
        tj.scatter(b, tj.gather(T.Float, a, (i + shift) % N) + 1, i)
        tj.scatter(a, tj.gather(T.Float, b, (i + shift) % N) + 1, i)
        return (k + 2,)

    def loop():
        tj.while_loop((T.UInt32(0),), lambda k: k < 20, body)

    if nested:
        tj.while_loop((T.UInt32(0),), lambda j: j < 1, lambda j: (loop() or j + 1,))
    else:
        loop()
    return a


@pytest.mark.parametrize("options", [{}, {"tracked": True}, {"nested": True}])
def test_a_lane_that_reads_what_another_writes_is_found(T, options):
    with pytest.raises(RuntimeError, match=r"reads element 0.*scan\(\)"):
        smooth(T, 1, **options)


@pytest.mark.parametrize("options", [{}, {"tracked": True}, {"nested": True}])
def test_lanes_may_read_what_they_wrote_themselves(T, options):
    np.testing.assert_allclose(smooth(T, 0, **options).numpy(), np.linspace(20, 21, N), rtol=1e-6)


def test_lanes_may_share_elements_that_are_only_read_or_only_added_to(T):
    a, i = T.Float(1, 0), tj.arange(T.UInt32, 8)

    def body(k):
        tj.scatter_add(a, tj.gather(T.Float, a, 0 * i), 0 * i + 1)
        return (k + 1,)

    tj.while_loop((0 * i,), lambda k: k < 3, body)
    assert list(a) == [1, 24]


@pytest.mark.parametrize(
    "couple",
    [lambda x: x - tj.mean(x), lambda x: tj.gather(type(x), x, tj.uint32_array_t(x)(1, 0))],
)
def test_a_sum_or_a_gather_of_the_state_points_to_scan(T, couple):
    with pytest.raises(RuntimeError, match=r"scan\(\)"):
        tj.while_loop(
            (T.UInt32(0), T.Float(1, 2)), lambda k, x: k < 2, lambda k, x: (k + 1, couple(x))
        )
