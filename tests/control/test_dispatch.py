"""Arrays of Python objects, and calls on them."""

import copy
import gc
import pickle
import weakref

import numpy as np
import pytest

import tracejit as tj

MODES = pytest.mark.parametrize("mode", ["symbolic", "evaluated"])


class Line:
    degree = 1

    def __init__(self, slope):
        self.slope = slope

    def at(self, x, active=True):
        return self.slope * x


class Parabola(Line):
    degree = 2

    def at(self, x, active=True):
        return tj.square(self.slope * x)


def at(curve, x):
    return curve.at(x)


@pytest.fixture
def members(T):
    return Line(T.Float(2)), Parabola(T.Float(3)), None, Line(T.Float(10))


@pytest.fixture
def curves(T, members):
    return tj.ObjectArray(members, T.UInt32(0, 1, 2, 3, 0))


@pytest.fixture
def x(T):
    return T.Float(1, 2, 3, 4, 5)


@MODES
def test_each_lane_calls_its_own_object_and_none_gives_zero(curves, x, mode):
    assert list(tj.dispatch(curves, at, x, mode=mode)) == [2, 36, 0, 40, 10]
    both = tj.dispatch(curves, lambda c, *, v: {"y": c.at(v), "z": (-v,)}, v=x, mode=mode)
    assert list(both["z"][0]) == [-1, -2, 0, -4, -5]


def test_an_object_that_comes_several_times_is_traced_once(T, members):
    calls = []
    tj.dispatch(tj.ObjectArray(members * 3, tj.arange(T.UInt32, 12)), calls.append)
    assert calls == [members[0], members[1], members[3]]


def test_methods_and_attributes_go_by_name(curves, x):
    assert list(curves.at(x)) == [2, 36, 0, 40, 10]
    assert list(curves.slope) == [2, 3, 0, 10, 2]
    assert list(curves.degree) == [1, 2, 0, 1, 1]
    with pytest.raises(AttributeError, match="missing"):
        _ = curves.missing


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_numbers_take_the_type_of_the_other_results(T, order):
    calls = tj.zeros(T.UInt32, 1)

    def read(line):
        tj.scatter_add(calls, 1, 0)
        return line.slope

    def results(*slopes):
        lines = [Line(slope) for slope in slopes]
        index = T.UInt32([order.index(k) for k in range(3)])
        return tj.dispatch(tj.ObjectArray([lines[k] for k in order], index), read)

    assert list(results(True, 2, 0.5)) == [1, 2, 0.5]
    assert list(results(0, 0.1, T.Float64(3))) == [0, 0.1, 3]
    assert calls[0] == 6
    with pytest.raises(RuntimeError, match=r"^tracejit.dispatch\(\): 'result' has type"):
        results(0, 0.5, T.UInt32(3))


@MODES
def test_numbers_anywhere_in_a_result_get_lanes(T, curves, mode):
    def describe(curve):
        return curve.slope, 5, {"half": np.float32(curve.degree / 2), "on": np.True_}, "text"

    _, five, rest, text = tj.dispatch(curves, describe, mode=mode)
    assert list(five) == [5, 5, 0, 5, 5]
    assert list(rest["half"]) == [0.5, 1, 0, 0.5, 0.5]
    assert (type(rest["on"]), text) == (T.Bool, "text")


@MODES
@pytest.mark.parametrize("lanes", [(0, 0), (0, 1), (2, 2)])
def test_the_type_of_numbers_does_not_depend_on_the_lanes(T, mode, lanes):
    calls = tj.zeros(T.UInt32, 1)

    def read(line):
        tj.scatter_add(calls, 1, 0)
        return line.slope

    lines = [Line((1, 1)), Line((0.5, T.Float64(2))), Line((True, 3))]
    results = tj.dispatch(tj.ObjectArray(lines, T.UInt32(lanes)), read, mode=mode)
    assert [type(result) for result in results] == [T.Float, T.Float64]
    assert list(results[0]) == [lines[k].slope[0] for k in lanes]
    assert calls[0] == 2


@MODES
def test_a_mask_turns_lanes_off(T, curves, x, mode):
    assert list(curves.at(x, x > 1, mode=mode)) == [0, 36, 0, 40, 10]
    assert list(curves.at(x, active=x < 3, mode=mode)) == [2, 36, 0, 0, 0]
    counts = tj.zeros(T.UInt32, 3)
    count = lambda curve, active: tj.scatter_add(counts, 1, T.UInt32(curve.degree), active)  # noqa: E731
    tj.dispatch(curves, count, x != 4, mode=mode)
    assert list(counts) == [0, 2, 1]


def test_one_object_serves_all_lanes(members, x):
    assert list(tj.dispatch(members[0], at, x)) == [2, 4, 6, 8, 10]
    assert list(tj.dispatch(members[0], Line.at, x, x > 4)) == [0, 0, 0, 0, 10]
    assert tj.dispatch(None, at, x) is None
    assert tj.dispatch(members[0], Line.at, x, False) is None


@MODES
def test_it_is_differentiable_by_members_and_arguments(T, members, curves, x, mode):
    slopes = [members[i].slope for i in (0, 1, 3)]
    tj.enable_grad(x, slopes)
    tj.backward(curves.at(x, mode=mode))
    assert list(x.grad) == [2, 36, 0, 10, 2]
    assert [slope.grad[0] for slope in slopes] == [6, 24, 4]
    second = tj.grad(tj.grad(lambda v: curves.at(v, mode=mode)))(x)
    assert list(second) == [0, 18, 0, 0, 0]


def test_a_change_to_an_object_reaches_the_lanes_that_call(T, members, curves, x):
    def bend(curve, by):
        curve.slope = curve.slope + by

    tj.dispatch(curves, bend, x)
    assert list(members[0].slope) == [3, 2, 2, 2, 7]


def test_it_is_a_pytree_of_its_own_type(T, members, curves):
    kind = type(curves)
    assert list(tj.gather(kind, curves, T.UInt32(3, 2))) == [members[3], None]
    chosen = tj.zeros(kind, 3)
    tj.scatter(chosen, kind([members[1]]), 1)
    assert list(chosen) == [None, members[1], None]
    assert list(tj.select(chosen == None, kind([members[0]]), chosen).degree) == [1, 2, 1]  # noqa: E711
    assert list(curves != members[0]) == [False, True, True, True, False]
    assert list(curves[1:3]) == [members[1], None]
    assert tj.width(curves) == len(curves) == 5
    assert type(tj.ObjectArray(members, T.UInt32(0))) is kind
    assert list(curves == tj.ObjectArray([members[3]], T.UInt32(0))) == [0, 0, 0, 1, 0]


@MODES
def test_it_is_the_state_of_a_loop(T, members, curves, mode):
    tj.enable_grad(members[0].slope)

    def step(i, _, y):
        current = tj.gather(type(curves), curves, i)
        return i + 1, current, current.at(y)

    start = T.UInt32(0), tj.zeros(type(curves)), T.Float(1)
    _, last, y = tj.while_loop(start, lambda i, *_: i < T.UInt32(0, 1, 2), step, mode=mode)
    assert list(y) == [1, 2, 36]
    assert list(last) == [None, members[0], members[1]]
    tj.backward(y)
    assert members[0].slope.grad[0] == 37  # Of s + 9 s^2.


@pytest.mark.parametrize("captured", [False, True])
@pytest.mark.parametrize("decorator", [tj.freeze, tj.func])
def test_a_recording_follows_the_members(T, members, curves, x, decorator, captured):
    if captured:
        function, arguments = decorator(lambda v: curves.at(v)), (x,)
    else:
        function, arguments = decorator(lambda c, v: c.at(v)), (curves, x)
    for slope in (2, 5, 6, 7):
        members[0].slope = tj.opaque(T.Float, slope)
        assert list(function(*arguments)) == [slope, 36, 0, 40, 5 * slope]


def test_a_frozen_function_is_replayed_and_returns_objects(T, members, curves, x):
    frozen = tj.freeze(lambda c, i, v: (c.at(v), tj.gather(type(c), c, i)))
    for lane in (0, 1, 3):
        y, chosen = frozen(curves, T.UInt32(lane, 2), x + lane)
        assert y[0] == 2 * (1 + lane)
        assert list(chosen) == [members[lane], None]
    assert frozen.n_recordings == 1


def test_many_objects_of_one_class_share_their_code(T):
    def operations(count):
        slopes = [tj.opaque(T.Float, k) for k in range(count)]
        lines = tj.ObjectArray(map(Line, slopes), tj.arange(T.UInt32, 256) % count)
        y = tj.dispatch(lines, lambda line, v: tj.sin(line.at(v)), tj.linspace(T.Float, 0, 1, 256))
        with tj.scoped_set_flag(tj.JitFlag.KernelHistory, True):
            tj.kernel_history_clear()
            values = y.numpy()
        expected = np.sin(np.arange(256) % count * np.linspace(0, 1, 256))
        np.testing.assert_allclose(values, expected, atol=1e-4)
        return max(entry.get("operation_count", 0) for entry in tj.kernel_history())

    assert operations(32) < 4 * operations(4)


def test_it_is_copied_and_pickled(curves, members, x):
    assert list(copy.copy(curves)) == list(curves)
    for other in (copy.deepcopy(curves), pickle.loads(pickle.dumps(curves))):
        assert other[0] is other[4] is not members[0]
        assert list(other.at(x)) == [2, 36, 0, 40, 10]


def test_a_shallow_copy_has_lanes_of_its_own(T, curves, members):
    tj.scatter(copy.copy(curves), type(curves)([None]), 0)
    assert curves[0] is members[0]


def test_the_objects_go_with_the_last_array(T, x):
    line = Line(T.Float(2))
    observer = weakref.ref(line)
    lines = tj.ObjectArray([line], T.UInt32(0))
    del line
    gc.collect()
    assert list(lines.at(x)) == [2, 4, 6, 8, 10]
    del lines
    gc.collect()
    assert observer() is None


def test_bad_input_is_refused(T, members, curves, x):
    other = tj.ObjectArray([Line(T.Float(1))], T.UInt32(0))
    with pytest.raises(TypeError, match="ObjectArray"):
        tj.dispatch(T.UInt32(0, 1), at, x)
    with pytest.raises(AttributeError, match="'slope' cannot be assigned"):
        curves.slope = x
    with pytest.raises(TypeError, match="`target`"):
        tj.dispatch(curves, "at", x)
    with pytest.raises(TypeError, match="`index`"):
        tj.ObjectArray(members, x)
    with pytest.raises(ValueError, match="no object"):
        tj.dispatch(tj.ObjectArray([None], T.UInt32(0)), at, x)
    with pytest.raises(ValueError, match="not among"):
        type(curves)(other.objects)
    with pytest.raises(IndexError, match="index 4"):
        tj.ObjectArray(members, T.UInt32(0, 4)).at(1).numpy()
    with pytest.raises(RuntimeError, match="ObjectArray"):
        tj.select(x > 2, curves, other)
    with pytest.raises(RuntimeError, match="ObjectArray"):
        tj.scatter(curves, other, 0)
    with pytest.raises(RuntimeError, match="ObjectArray"):
        tj.if_stmt((), x > 2, lambda: curves, lambda: other)
    with pytest.raises(RuntimeError, match="ObjectArray"):
        tj.while_loop((x, curves), lambda v, _: v < 3, lambda v, _: (v + 1, other))
