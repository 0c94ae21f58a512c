"""if_stmt, switch, func and local arrays. Expected values come from NumPy and calculus."""

import numpy as np
import pytest
from derivatives import close, leaf

import tracejit as tj


@pytest.fixture(params=["symbolic", "evaluated"])
def mode(request):
    return request.param


def test_each_lane_takes_its_own_arm(T, mode):
    x = T.Float(-1, 2, 0)
    result = tj.if_stmt(
        (x,),
        x > 0,
        lambda x: {"v": T.Array2f(x, 1), "same": "text"},
        lambda x: {"same": "text", "v": T.Array2f(0, x - 1)},
        mode=mode,
    )
    close(result["v"], [[0, 2, 0], [-2, 1, -1]])
    assert result["same"] == "text"


def test_a_python_condition_calls_one_arm():
    assert tj.if_stmt((3,), False, lambda x: 1 / 0, lambda x: x + 1) == 4


def test_tensors_as_conditions(T, mode):
    x = T.TensorXf([[1, 2], [3, 4]])
    close(tj.if_stmt((x,), x > 2, lambda x: x * 2, lambda x: x * 0, mode=mode), [[0, 0], [6, 8]])


def test_changes_in_place_stay_only_in_returned_arguments(T, mode):
    x, y, items = T.Float(1, 2), T.Float(5, 5), [T.Float(1)]

    def change(x, y, items):
        x += 10
        y += 1
        items[0] = T.Float(9)
        return x, items

    result = tj.if_stmt((x, y, items), x > 1, change, lambda x, y, items: (x, items), mode=mode)
    assert result[0] is x and result[1] is items
    close(x, [1, 12])
    close(y, [5, 5])
    close(items[0], [1, 9])


@pytest.mark.parametrize("size", [3, 4])
def test_effects_happen_in_the_lanes_of_their_arm(T, mode, size):
    passed, captured = tj.zeros(T.Float, size), tj.zeros(T.Float, size)
    index = T.UInt32(2, 0, 1)

    def arm(value):
        def run(target):
            tj.scatter_add(target, value, index)
            tj.scatter_add(captured, value, index)
            return target

        return run

    result = tj.if_stmt((passed,), T.Bool(True, False, False), arm(1), arm(10), mode=mode)
    for array in (result, passed, captured):
        close(array, [10, 10, 1, 0][:size])


def test_an_arm_guards_a_gather_and_an_infinite_derivative(T, mode):
    table, index = leaf(T.Float, 4, 0), T.UInt32(0, 7, 1)
    y = tj.if_stmt(
        (index,),
        index == 0,
        lambda i: tj.sqrt(tj.gather(T.Float, table, i)),
        lambda i: T.Float(-1),
        mode=mode,
    )
    close(y, [2, -1, -1])
    tj.backward(y)
    close(table.grad, [0.25, 0])


def test_derivatives_by_arguments_and_captures(T, mode):
    def f(x, w):
        return tj.if_stmt((x,), x > 0, lambda x: x * x * w, lambda x: -x + w, mode=mode)

    x, w = leaf(T.Float, -1, 2, 3), leaf(T.Float, 5)
    tj.backward(f(x, w))
    close(x.grad, [-1, 20, 30])
    close(w.grad, [1 + 4 + 9])
    close(tj.jvp(f, (x, w), (None, 1))[1], [1, 4, 9])


def test_backward_inside_an_arm(T, mode):
    p = leaf(T.Float, 1, 2, 3)
    q = p * p
    tj.if_stmt((q,), p > 1, lambda q: tj.backward(q * 2), lambda q: tj.backward(q * 5), mode=mode)
    close(p.grad, [10, 8, 12])


@pytest.mark.parametrize("loop_mode", ["symbolic", "evaluated"])
def test_a_loop_in_an_arm_ignores_the_other_lanes(T, mode, loop_mode):
    def halvings(x):
        step = lambda x, n: (x / 2, n + 1)  # noqa: E731
        return tj.while_loop((x, T.Float(0)), lambda x, _: x != 1, step, mode=loop_mode)[1]

    x = T.Float(8, -1, 2)
    close(tj.if_stmt((x,), x > 0, halvings, lambda x: x, mode=mode), [3, -1, 1])


def test_inconsistent_results_are_named_and_undo_the_arms(T, mode):
    x = T.Float(1, 2)

    def run(first, second):
        def change(x):
            x += 1
            return (first,)

        tj.if_stmt((x,), x > 1, change, lambda x: (second,), rv_labels=["y"], mode=mode)

    with pytest.raises(RuntimeError, match="'y' has type .*Float, but .*UInt"):
        run(T.Float(1), T.UInt32(1))
    with pytest.raises(RuntimeError, match="'y' is 1, but 2"):
        run(1, 2)
    with pytest.raises(RuntimeError, match="'y' has width 3"):
        run(T.Float(1, 2, 3), T.Float(1))
    with pytest.raises(RuntimeError, match="'y' has size 1, and 2"):
        run([1], [1, 2])
    with pytest.raises(ZeroDivisionError):
        tj.if_stmt((x,), x > 1, lambda x: x, lambda x: 1 / 0, mode=mode)
    assert not tj.flag(tj.JitFlag.SymbolicScope)
    close(x, [1, 2])


def test_a_value_cannot_escape_a_symbolic_arm(T):
    x, escaped = T.Float(1, 2), []
    tj.if_stmt((x,), x > 1, lambda x: escaped.append(x * 2), lambda x: None)
    with pytest.raises(RuntimeError, match="outside"):
        escaped[0] + 1


def test_switch_calls_each_lanes_target(T, mode):
    x, w = leaf(T.Float, 1, 2, 3, 4), leaf(T.Float, 10)

    def scale(x, offset):
        x *= w
        return x + offset, "same"

    targets = [scale, lambda x, offset: (x * x, "same"), scale]
    y, text = tj.switch(T.UInt32(0, 1, 2, 1), targets, x, offset=1, mode=mode)
    assert text == "same"
    close(y, [11, 4, 31, 16])
    close(x, [1, 2, 3, 4])
    tj.backward(y)
    close(x.grad, [10, 4, 10, 8])
    close(w.grad, [4])


def test_inactive_lanes_of_a_switch_do_nothing_and_get_zeros(T, mode):
    hits = tj.zeros(T.UInt32, 2)

    def target(position):
        def run(x, hits, active):
            tj.scatter_add(hits, 1, position, active)
            return x

        return run

    index, active = T.UInt32(0, 99, 1, 1), T.Bool(True, False, True, True)
    targets, x = [target(0), target(1)], T.Float(1, 2, 3, 4)
    close(tj.switch(index, targets, x, hits, active, mode=mode), [1, 0, 3, 4])
    close(tj.switch(index, targets, x, hits, active=active, mode=mode), [1, 0, 3, 4])
    close(hits, [2, 4])


def test_a_switch_index_out_of_range_is_an_error(T, mode):
    targets = [lambda x: x, lambda x: x * 2]
    with pytest.raises(IndexError, match="5"):
        tj.switch(T.UInt32(0, 5), targets, T.Float(1, 2), mode=mode).numpy()
    with pytest.raises(IndexError, match="-1"):
        tj.switch(-1, targets, 3)
    assert tj.switch(1, targets, 3) == 6


def test_an_evaluated_switch_skips_targets_without_lanes(T):
    targets = [lambda x: x + 1, lambda x: 1 / 0]
    close(tj.switch(T.UInt32(0, 0), targets, T.Float(1, 2), mode="evaluated"), [2, 3])


def test_func_takes_its_arguments_by_value(T):
    @tj.func
    def f(x, log):
        x += 1
        tj.scatter(log, x, T.UInt32(1, 0))
        return x * x

    x, log = leaf(T.Float, 1, 2), tj.zeros(T.Float, 2)
    tj.backward(f(x, log))
    close(x, [1, 2])
    close(log, [3, 2])
    close(x.grad, [4, 6])


def test_local_arrays_hold_pytrees_and_obey_masks(T):
    local = tj.alloc_local(dict, 3, {"v": T.Array2f(1, 2), "on": T.Bool(True)})
    slot = T.UInt32(2, 0, 1)
    local.write({"v": T.Array2f(5, 6), "on": False}, slot, active=T.Bool(True, False, True))
    saved = tj.Local(local)
    local[2] = {"v": 0, "on": True}
    assert len(local) == 3
    close(saved[slot]["v"], [[5, 1, 5], [6, 2, 6]])
    close(saved[slot]["on"], [False, True, False])
    close(local.read(slot, T.Bool(True, True, False))["v"], [[0, 1, 0], [0, 2, 0]])


@pytest.mark.parametrize("compress", [False, True])
def test_a_local_array_is_carried_and_differentiated_through_control_flow(T, mode, compress):
    def f(x):
        powers = tj.alloc_local(T.Float, 4, T.Float(1))

        def body(i, n, x):
            def write():
                powers[i] = powers[i - 1] * x

            tj.if_stmt((), x > 0, write, lambda: None, mode=mode)
            return i + 1, n, x

        state = (T.UInt32(1), T.UInt32(4, 3, 4), x)
        tj.while_loop(state, lambda i, n, _: i < n, body, mode=mode, compress=compress)
        return powers[2] + powers[3]

    x = T.Float(2, 3, -1)
    y, pullback = tj.vjp(f, x)
    close(y, [12, 10, 2])
    close(pullback(1)[0], [16, 6, 0])
    close(tj.jvp(f, (x,), (1,))[1], [16, 6, 0])
    close(tj.hvp(f, x, 1), [14, 2, 0])


def test_bad_uses_of_local_arrays(T):
    local = tj.alloc_local(T.Float, 3)
    for index in (3, -1, T.UInt32(0, 3)):
        with pytest.raises(IndexError):
            np.array(local[index].numpy())
    with pytest.raises(TypeError, match="index"):
        local[T.Float(1)]
    with pytest.raises(ValueError, match="size is 0"):
        tj.alloc_local(T.Float, 0)
    with pytest.raises(RuntimeError, match="TensorXf"):
        tj.alloc_local(T.TensorXf, 2, T.TensorXf([1, 2]))
