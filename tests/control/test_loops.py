"""while_loop in all its modes. Expected values come from plain Python and calculus."""

import collections
import dataclasses
import functools

import numpy as np
import pytest
from derivatives import close, leaf

import tracejit as tj

MODES = {
    "symbolic": {"mode": "symbolic"},
    "evaluated": {"mode": "evaluated"},
    "compressed": {"mode": "evaluated", "compress": True},
}


@pytest.fixture(params=MODES)
def loop(request):
    return functools.partial(tj.while_loop, **MODES[request.param])


def below(limit):
    return lambda i, *_: i < limit


def test_each_lane_runs_its_own_number_of_iterations(T, loop):
    def collatz(n):
        return 0 if n == 1 else 1 + collatz(3 * n + 1 if n % 2 else n // 2)

    _, steps = loop(
        (tj.arange(T.UInt32, 1, 12), T.UInt32(0)),
        lambda n, _: n != 1,
        lambda n, k: (tj.select(n % 2 == 1, 3 * n + 1, n // 2), k + 1),
    )
    close(steps, [collatz(n) for n in range(1, 12)])


def test_a_python_condition_gives_a_python_loop_until_it_becomes_an_array(T):
    assert tj.while_loop((0, 1), below(5), lambda i, x: (i + 1, x * 2)) == (5, 32)
    _, x = tj.while_loop((True, T.Float(1, 3)), lambda go, _: go, lambda _, x: (x < 4, x * 2))
    close(x, [8, 12])


def test_state_may_be_any_pytree(T, loop):
    @dataclasses.dataclass
    class Data:
        v: object

    class Struct:
        DRJIT_STRUCT = {"x": T.Float}

    Named = collections.namedtuple("Named", "a text")
    struct = Struct()
    struct.x = T.Float(1)

    def body(i, tree):
        tree["struct"].x *= 2
        parts = [Data(tree["parts"][0].v + 1), Named(tree["parts"][1].a - 1, "same")]
        return i + 1, {"struct": tree["struct"], "parts": parts}

    tree = {"parts": [Data(T.Array2f(0, 10)), Named(T.Int32(0), "same")], "struct": struct}
    _, tree = loop((T.UInt32(0, 2, 5), tree), below(3), body)
    close(tree["parts"][0].v, [[3, 1, 0], [13, 11, 10]])
    close(tree["parts"][1].a, [-3, -1, 0])
    assert tree["struct"] is struct
    close(struct.x, [8, 2, 1])


def test_a_generator_advances_in_running_lanes_only(T, loop):
    rng, reference = T.PCG32(size=3), T.PCG32(size=3)
    draws = np.array([reference.next_float32().numpy() for _ in range(4)])
    _, total, _ = loop(
        (T.UInt32(0, 2, 3), T.Float(0), rng),
        below(3),
        lambda i, total, rng: (i + 1, total + rng.next_float32(), rng),
    )
    close(total, [draws[:3, 0].sum(), draws[0, 1], 0])
    close(rng.next_float32(), [draws[3, 0], draws[1, 1], draws[0, 2]])


def test_a_condition_with_effects_runs_once_more_than_the_body(T, loop):
    calls = tj.zeros(T.UInt32, 1)

    def cond(i):
        tj.scatter_add(calls, 1, i * 0)
        i += 1
        return i < 4

    (i,) = loop((T.UInt32(0, 2, 7),), cond, lambda i: (i,))
    close(i, [4, 4, 8])
    close(calls, [4 + 2 + 1])


def test_only_what_is_changed_in_place_and_returned_is_updated(T, loop):
    i, x, y = T.UInt32(0, 1), T.Float(1, 1), T.Float(1, 1)

    def body(i, x, y):
        i += 1
        y += 1
        return i, x * 2, y * 2

    result = loop((i, x, y), below(3), body)
    assert result[0] is i
    close(i, [3, 3])
    close(result[2], [22, 10])
    close(x + y, [2, 2])


def test_an_initial_value_keeps_its_meaning_in_a_closure(T):
    x = T.Float(4, 9)
    for mode in ("symbolic", "evaluated"):
        newton = lambda i, y: (i + 1, (y + x / y) / 2)  # noqa: E731
        close(tj.while_loop((T.UInt32(0), x), below(8), newton, mode=mode)[1], [2, 3])


def test_one_array_may_start_two_variables(T, loop):
    zero = T.UInt32(0, 1)
    i, j = loop((zero, zero), below(3), lambda i, j: (i + 1, j + 10))
    close(i, [3, 3])
    close(j, [30, 21])


def test_tensors_keep_their_shape(T, loop):
    x, count = loop(
        (T.TensorXf([[1, 2], [3, 9]]), T.TensorXu(0)), below(4), lambda x, k: (x * 2, k + 1)
    )
    close(x, [[4, 4], [6, 9]])
    close(count, [[2, 1], [1, 0]])


@pytest.mark.parametrize("size", [3, 5])
def test_tables_in_the_state_are_gathered_from_and_scattered_to(T, loop, size):
    table, counts = tj.arange(T.Float, size) + 10, tj.zeros(T.UInt32, size)

    def body(i, total, table, counts):
        tj.scatter_add(counts, 1, i)
        return i + 1, total + tj.gather(T.Float, table, i), table, counts

    _, total, *_ = loop((T.UInt32(2, 1, 0), T.Float(0), table, counts), below(3), body)
    close(total, [12, 23, 33])
    close(counts, [1, 2, 3, 0, 0][:size])


def test_compression_drops_finished_lanes_but_not_from_a_table(T):
    widths = []

    def body(i, total):
        widths.append(tj.width(i))
        return i + 1, total + i

    tj.while_loop((T.UInt32(2, 1, 0), T.UInt32(0)), below(3), body, **MODES["compressed"])
    assert widths == [3, 2, 1]
    _, total, _ = tj.while_loop(
        (T.UInt32(2, 1, 0), T.Float(0), T.Float(10, 11, 12)),
        below(3),
        lambda i, total, table: (i + 1, total + tj.gather(T.Float, table, 2 - i), table),
        **MODES["compressed"],
    )
    close(total, [10, 21, 33])


def test_atomics_in_a_body(T, loop):
    counter, queue = T.UInt32(0), tj.zeros(T.UInt32, 6)
    lock, last = tj.zeros(T.UInt32, 1), tj.zeros(T.UInt32, 3)

    def body(i, lane, wins, olds):
        tj.scatter(queue, lane * 10 + i, tj.scatter_inc(counter, i * 0))
        _, won = tj.scatter_cas(lock, T.UInt32(0), lane + 1, i * 0)
        return i + 1, lane, wins + T.UInt32(won), olds + tj.scatter_exch(last, i + 1, lane)

    lanes = T.UInt32(0, 1, 2)
    _, _, wins, olds = loop((lanes, lanes, T.UInt32(0), T.UInt32(0)), below(3), body)
    assert sorted(queue.numpy()) == [0, 1, 2, 11, 12, 22]
    assert sum(wins.numpy()) == 1
    close(olds, [3, 2, 0])
    close(last, [3, 3, 3])


@pytest.mark.parametrize("inner", MODES)
def test_loops_nest(T, loop, inner):
    bins = tj.zeros(T.UInt32, 3)

    def step(j, n, total):
        tj.scatter_add(bins, 1, j)
        return j + 1, n, total + 1

    def body(i, total, bins_again):
        state = (T.UInt32(0), i + 1, total)
        return i + 1, tj.while_loop(state, lambda j, n, _: j < n, step, **MODES[inner])[2], None

    state = (T.UInt32(0, 1, 2), T.UInt32(0), None)
    if loop.keywords["mode"] == "symbolic" and inner != "symbolic":
        with pytest.raises(RuntimeError, match="evaluated mode cannot run inside a symbolic"):
            loop(state, below(3), body)
        return
    close(loop(state, below(3), body)[1], [6, 5, 3])
    close(bins, [6, 5, 3])


def test_writes_to_the_state_survive_an_evaluation_in_the_body(T):
    def body(i, counts):
        tj.scatter_add(counts, 1, 2 - i)
        tj.eval(counts)
        return i + 1, counts

    state = (T.UInt32(2, 1, 0), tj.zeros(T.UInt32, 3))
    close(tj.while_loop(state, below(3), body, mode="evaluated")[1], [3, 2, 1])


@pytest.mark.parametrize("hint", [None, 1, -1])
def test_both_modes_of_differentiation_need_no_hint(T, loop, hint):
    rate, start = np.array([0.5, 1.5, -2.0]), np.array([1.0, 2.0, 3.0])
    steps = np.array([4, 0, 2])

    def f(r, x):
        state = (4 - T.UInt32(steps), x, r)
        return loop(state, below(4), lambda i, x, r: (i + 1, x * r, r), max_iterations=hint)[1]

    r, x = leaf(T.Float, rate), leaf(T.Float, start)
    tj.backward(f(r, x))
    close(r.grad, start * steps * rate ** (steps - 1))
    close(x.grad, rate**steps)
    y = f(r, x)
    tj.clear_grad(x)
    tj.forward(r)
    close(y.grad, start * steps * rate ** (steps - 1))


def test_captured_scalars_and_tables_get_gradients(T, loop):
    scale, table = leaf(T.Float, 2), leaf(T.Float, 1, 2, 3, 4)
    _, total = loop(
        (T.UInt32(0, 1, 2), T.Float(0)),
        below(3),
        lambda i, total: (i + 1, total + scale * tj.gather(T.Float, table, i) ** 2),
    )
    tj.backward(total)
    close(scale.grad, [14 + 13 + 9])
    close(table.grad, [4, 16, 36, 0])


def test_gradients_pass_through_scatters_in_a_body(T, loop):
    x, sums, last = leaf(T.Float, 2, 3), tj.zeros(T.Float, 3), tj.zeros(T.Float, 2)

    def body(i, lane, y):
        tj.scatter_add(sums, y, i)
        tj.scatter(last, y, lane)
        return i + 1, lane, y * y

    loop((T.UInt32(0, 1), T.UInt32(0, 1), x), below(3), body)
    tj.backward(tj.sum(sums) + 10 * tj.sum(last))
    close(x.grad, [1 + 4 + 32 + 320, 1 + 6 + 60])


def test_effects_of_nested_loops_run_once_when_they_are_differentiated(T):
    w, hits = leaf(T.Float, 2), tj.zeros(T.UInt32, 1)

    def inner(j, x):
        tj.scatter_add(hits, 1, 0)
        return j + 1, x * w

    def outer(i, x):
        tj.scatter_add(hits, 100, 0)
        return i + 1, tj.while_loop((T.UInt32(0), x), below(2), inner)[1]

    _, y = tj.while_loop((T.UInt32(0, 1), T.Float(1)), below(2), outer)
    tj.backward(y)
    close(w.grad, [32 + 4])
    close(hits, [306])


def test_a_loop_that_cannot_be_replayed_keeps_its_width(T):
    x, counter = leaf(T.Float, 1, 1, 1), T.UInt32(0)

    def body(i, total):
        return i + 1, total + x * T.Float(tj.scatter_inc(counter, 0))

    _, total = tj.while_loop((T.UInt32(0), T.Float(0)), below(2), body)
    tj.backward(total)
    close(counter, [6])
    close(x.grad, total.numpy())
    close(tj.sum(total), [sum(range(6))])


@pytest.mark.parametrize("as_state", [False, True])
def test_backward_inside_a_body(T, loop, as_state):
    p = leaf(T.Float, 1, 2, 3)
    q = p * p

    def body(i, table):
        tj.backward(2 * tj.gather(T.Float, table if as_state else q, i))
        return i + 1, table

    loop((T.UInt32(0, 1, 2), q if as_state else None), below(3), body)
    close(p.grad, [4, 16, 36])


@pytest.mark.parametrize("as_state", [False, True])
def test_path_replay_under_suspended_recording(T, loop, as_state):
    p = leaf(T.Float, 1, 2, 3)

    def body(i, table):
        with tj.resume_grad():
            tj.backward(tj.gather(T.Float, table if as_state else p, i) ** 2)
        return i + 1, table

    with tj.suspend_grad():
        loop((T.UInt32(0, 1, 2), p if as_state else None), below(3), body)
    close(p.grad, [2, 8, 18])


BAD_BODIES = {
    "type": (lambda T, x: T.UInt32(x), "'x' has type .*Float, but .*UInt"),
    "number": (lambda T, x: 1.0, "'x' has type .*Float, but float"),
    "width": (lambda T, x: T.Float(1, 2, 3), "'x'"),
    "empty": (lambda T, x: T.Float(), "'x' has width 2, but 0"),
}


@pytest.mark.parametrize("case", BAD_BODIES)
def test_inconsistent_state_is_named_and_leaves_no_region_open(T, loop, case):
    change, message = BAD_BODIES[case]
    x = T.Float(1, 2)
    with pytest.raises(RuntimeError, match=message):
        loop((T.UInt32(0, 1), x), below(3), lambda i, x: (i + 1, change(T, x)), ["i", "x"])
    assert not tj.flag(tj.JitFlag.SymbolicScope)
    close(tj.gather(T.Float, x, T.UInt32(1, 0, 1)), [2, 1, 2])


def test_python_values_may_change_only_without_strict(T, loop):
    arguments = ((T.UInt32(0, 1), {"n": 1}), below(3), lambda i, d: (i + 1, {"n": 2}))
    with pytest.raises(RuntimeError, match=r"state\[1\]\['n'\]' is 1, but 2"):
        loop(*arguments)
    assert loop(*arguments, strict=False)[1] == {"n": 2}


def test_malformed_loops_are_refused(T, loop):
    i = T.UInt32(0, 1)
    with pytest.raises(RuntimeError, match="tuple of size 1"):
        loop((i,), below(3), lambda i: i + 1)
    with pytest.raises(RuntimeError, match="condition is a .*UInt"):
        loop((i,), lambda i: i, lambda i: (i,))
    with pytest.raises(RuntimeError, match="condition is None"):
        loop((i,), lambda i: None, lambda i: (i,))
    with pytest.raises(RuntimeError, match="'fast'"):
        loop((i,), below(3), lambda i: (i,), mode="fast")
    cycle = []
    cycle.append(cycle)
    with pytest.raises(RecursionError, match="contains itself"):
        loop((i, cycle), below(3), lambda *state: state)


def test_an_exception_in_a_body_keeps_its_type_and_the_state(T, loop):
    i = T.UInt32(0, 1)

    def body(i):
        i += 1
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine") as raised:
        loop((i,), below(3), body, label="outer")
    assert raised.value.__notes__ == ["In the loop 'outer'."]
    assert not tj.flag(tj.JitFlag.SymbolicScope)
    close(i, [0, 1])


def test_a_symbolic_value_cannot_be_read_or_escape(T):
    escaped = []

    def body(i):
        escaped.append(i * 2)
        with pytest.raises(RuntimeError, match="symbolic"):
            i.numpy()
        return (i + 1,)

    close(tj.while_loop((T.UInt32(0, 1),), below(3), body)[0], [3, 3])
    with pytest.raises(RuntimeError, match="outside"):
        escaped[0] + 1


def test_flags_choose_the_default_mode(T):
    seen = []

    def body(i):
        seen.append(tj.flag(tj.JitFlag.SymbolicScope))
        return (i + 1,)

    tj.while_loop((T.UInt32(0, 1),), below(2), body)
    with tj.scoped_set_flag(tj.JitFlag.SymbolicLoops, False):
        tj.while_loop((T.UInt32(0, 1),), below(2), body)
    assert seen == [True, False, False]


def test_a_written_array_that_only_the_derivative_reads_is_not_replayed(T):
    x, seen = T.Float(1, 2), T.Float(0, 1)
    tj.enable_grad(x)
    lane = T.UInt32(0, 1)

    def body(i, y):
        count = tj.gather(T.Float, seen, lane)
        tj.scatter(seen, count + 1, lane)
        return i + 1, 2 * tj.select(count < 2, y, y)

    tj.backward(tj.while_loop((T.UInt32(0), T.Float(x)), lambda i, _: i < 3, body)[1])
    assert x.grad.numpy().tolist() == [8, 8]
    assert seen.numpy().tolist() == [3, 4]
