"""scan, against the same steps in a Python loop or in NumPy."""

import dataclasses
import gc

import numpy as np
import pytest
from coupled_steps import agree, coupled, inputs, unrolled
from numpy.testing import assert_allclose, assert_array_equal

import tracejit as tj

# All carries fit; two levels; as many levels as there can be.
BUDGETS = [None, 2000, 0]


def test_it_has_the_meaning_of_a_loop_over_rows(T):
    xs = np.arange(12, dtype=np.float32).reshape(4, 3)
    total, sums = tj.scan(lambda c, x: (c + x, c + x), tj.zeros(T.TensorXf, 3), T.TensorXf(xs))
    assert_array_equal(total.numpy(), xs.sum(0))
    assert_array_equal(sums.numpy(), xs.cumsum(0))


def test_reverse_keeps_the_order_of_the_rows(T):
    _, sums = tj.scan(lambda c, x: (c + x, c + x), T.Float(0), T.Float(1, 2, 3), reverse=True)
    assert_array_equal(sums.numpy(), [[6], [5], [3]])


def test_trees_pass_through_and_nested_outputs_become_tensors(T):
    @dataclasses.dataclass
    class Body:
        x: T.Array2f
        name: str

    def step(body, x):
        moved = Body(body.x + x["v"] * x["dt"].array, body.name)
        return moved, {"x": moved.x, "none": None, "one": 1.5}

    xs = {"v": T.Array2f([1, 2, 3], [10, 20, 30]), "dt": T.TensorXf([1, 1, 2])}
    body, ys = tj.scan(step, Body(T.Array2f([0, 100], [0, 0]), "a"), xs)
    assert body.name == "a" and ys["none"] is None
    assert_array_equal(body.x.numpy(), [[9, 109], [90, 90]])
    assert_array_equal(ys["x"].numpy()[1], [[3, 103], [30, 30]])
    assert_array_equal(ys["one"].numpy(), [[1.5]] * 3)


def test_the_function_is_traced_once_and_its_kernels_are_shared(T):
    calls = []

    def step(u, _):
        calls.append(1)
        return u / tj.sum(u) + 1, None

    with tj.scoped_set_flag(tj.JitFlag.KernelHistory):
        tj.kernel_history()
        u, ys = tj.scan(step, T.Float(1, 3), length=50)
        assert_allclose(u.numpy(), 1.5)
        kernels = {entry["hash"] for entry in tj.kernel_history() if "hash" in entry}
    assert calls == [1] and ys is None and len(kernels) <= 3


def test_numbers_and_single_elements_in_the_carry_widen(T):
    def step(carry, _):
        total, count, matrix, fixed = carry
        return (total + T.Float(1, 2), count + 1, matrix + T.TensorXf([[1, 2]]), fixed), None

    (total, count, matrix, fixed), _ = tj.scan(step, (0.0, 0, T.TensorXf(1), 7), length=3)
    assert list(total) == [3, 6] and list(count) == [3] and fixed == 7
    assert_array_equal(matrix.numpy(), [[4, 7]])


def test_no_steps_give_the_first_carry_and_empty_outputs(T):
    u, ys = tj.scan(lambda u, _: (u + 1, u), T.Float(1, 2), length=0)
    assert list(u) == [1, 2] and ys.shape == (0, 2)


def test_the_first_carry_is_not_written(T):
    def step(u, k):
        tj.scatter(u, T.Float(k) + 1, k)
        return u, None

    start = T.Float(0, 0, 0, 9)
    assert list(tj.scan(step, start, tj.arange(T.UInt32, 3))[0]) == [1, 2, 3, 9]
    assert list(start) == [0, 0, 0, 9]


def test_two_carries_that_come_to_share_a_buffer_stay_apart(T):
    def step(carry, k):
        a, b = carry
        tj.scatter_add(a, 1, k)
        return (a, T.Float(a)), b

    (a, b), ys = tj.scan(step, (T.Float(0, 0), T.Float(5, 5)), T.UInt32(0, 1, 1))
    tj.scatter(a, -1, T.UInt32(0))
    assert list(a) == [-1, 2] and list(b) == [1, 2]
    assert_array_equal(ys.numpy(), [[5, 5], [1, 0], [1, 1]])


@pytest.mark.parametrize("make", [lambda T: T.PCG32(4), lambda T: tj.rng(seed=3)])
def test_a_captured_generator_advances_in_each_step(T, make):
    def draw(rng):
        return rng.next_float32() if hasattr(rng, "next_float32") else rng.random(T.Float, 4)

    ours, theirs = make(T), make(T)
    draw(ours), draw(theirs)
    _, ys = tj.scan(lambda c, _: (c, draw(ours)), None, length=5)
    assert_array_equal(ys.numpy(), [draw(theirs).numpy() for _ in range(5)])
    assert_array_equal(draw(ours).numpy(), draw(theirs).numpy())


def test_captured_arrays_and_attributes_pass_from_step_to_step(T):
    class Model:
        def step(self, _, x):
            nonlocal total
            self.state = self.state * w + x
            total = total + self.state
            tj.scatter_add(counts, x * w, T.UInt32(x) % 2)
            return None, None

    w, counts, total, model = T.Float(2), tj.zeros(T.Float, 2), 0, Model()
    model.state = T.Float(1)
    tj.enable_grad(w)
    tj.scan(model.step, None, T.Float(1, 2, 3))
    assert (model.state[0], total[0], list(counts)) == (19, 30, [4, 8])
    tj.backward(model.state + tj.sum(counts))
    assert tj.grad(w)[0] == 3 * 4 + 2 * 2 + 2 + 6


@pytest.mark.parametrize("budget", BUDGETS)
@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("steps", [1, 2, 23])
def test_first_derivatives_are_those_of_the_unrolled_loop(T, steps, reverse, budget):
    primals = inputs(T, steps)
    results = []
    for loop in (tj.scan, unrolled):

        def loss(*args, loop=loop):
            return coupled(T, loop, *args, reverse=reverse, memory_budget=budget)

        value, pullback = tj.vjp(loss, *primals)
        results.append([value, *pullback(T.Float64(1)), tj.jvp(loss, primals, primals)[1]])
    agree(*results)


@pytest.mark.parametrize("budget", BUDGETS)
def test_higher_derivatives_are_those_of_the_unrolled_loop(T, budget):
    primals = inputs(T, 5 if budget == 0 else 19)
    results = []
    for loop in (tj.scan, unrolled):

        def loss(*args, loop=loop):
            return coupled(T, loop, *args, memory_budget=budget)

        def gradient(*args):
            return tj.vjp(loss, *args)[1](T.Float64(1))

        def slope(*args):
            return tj.jvp(loss, args, primals)[1]

        results.append(
            [
                *tj.jvp(gradient, primals, primals)[1],
                *tj.vjp(gradient, *primals)[1](primals),
                *tj.vjp(slope, *primals)[1](T.Float64(1)),
                tj.jvp(slope, primals, primals)[1],
            ]
        )
    agree(*results)


def test_the_third_derivative_of_a_power(T):
    def power(x):
        return tj.scan(lambda p, _: (p * x, None), T.Float64(1), length=6, memory_budget=40)[0]

    def derivative(f):
        return lambda x: tj.vjp(f, x)[1](T.Float64(1))[0]

    assert_allclose(derivative(derivative(derivative(power)))(T.Float64(1.5))[0], 120 * 1.5**3)


def test_traversals_leave_the_body_whole(T):
    w = T.Float(2)
    tj.enable_grad(w)
    y, _ = tj.scan(lambda y, _: (y * tj.square(w), None), T.Float(1), length=3)
    tj.forward(w, flags=tj.ADFlag.ClearVertices)
    assert tj.grad(y)[0] == 6 * 2**5
    tj.clear_grad(y)
    tj.backward(y)
    assert tj.grad(w)[0] == 6 * 2**5


def test_a_detached_carry_has_a_derivative_in_the_first_step_only(T):
    a = T.Float(3)
    tj.enable_grad(a)
    _, ys = tj.scan(lambda a, _: (tj.detach(a), a * a), a, length=4)
    tj.backward(tj.sum(ys.array))
    assert tj.grad(a)[0] == 6


def test_scans_nest_and_hold_matrix_products(T):
    noise = np.random.default_rng(0)
    h, w = (T.TensorXf64(noise.normal(size=(3, 3)) / 2) for _ in range(2))

    def loss(loop, h, w):
        def outer(h, _):
            lead = h[:1]
            return loop(lambda g, _: (tj.tanh(g @ w) + lead, None), h, length=3)[0], None

        return tj.sum(loop(outer, h, length=4, memory_budget=200)[0].array)

    def both(loop):
        value, pullback = tj.vjp(lambda h, w: loss(loop, h, w), h, w)
        return [value, *pullback(T.Float64(1))]

    agree(both(tj.scan), both(unrolled))


def test_a_step_may_take_a_gradient_of_its_own(T):
    def descend(loop, rate):
        def step(x, _):
            return x - rate * tj.vjp(lambda x: tj.sum(tj.cos(x) * x), x)[1](T.Float64(1))[0], None

        return tj.sum(loop(step, T.Float64(0.3, 2), length=6)[0])

    rate = T.Float64(0.1)
    agree(
        *[
            tj.vjp(lambda r, loop=loop: descend(loop, r), rate)[1](T.Float64(1))
            for loop in (tj.scan, unrolled)
        ]
    )


def test_backward_inside_a_step_works_on_its_own_variables_only(T):
    def train(x, _):
        tj.enable_grad(x)
        tj.backward(tj.sum(x * x))
        return tj.detach(x) - 0.25 * tj.grad(x), None

    assert list(tj.scan(train, T.Float(8, 16), length=3)[0]) == [1, 2]
    w = T.Float(1)
    tj.enable_grad(w)
    with pytest.raises(RuntimeError, match="vjp"):
        tj.scan(lambda x, _: (x, tj.backward(x * w)), T.Float(1), length=2)


def test_a_custom_operation_in_a_step(T):
    class Square(tj.CustomOp):
        def eval(self, x):
            self.x = x
            return x * x

        def forward(self):
            self.set_grad_out(2 * self.x * self.grad_in("x"))

        def backward(self):
            self.set_grad_in("x", 2 * self.x * self.grad_out())

    def power(x):
        return tj.scan(lambda x, _: (tj.custom(Square, x), None), x, length=3)[0]

    x = T.Float(1.5)
    assert_allclose(tj.vjp(power, x)[1](T.Float(1))[0][0], 8 * 1.5**7)
    assert_allclose(tj.jvp(power, (x,), (T.Float(1),))[1][0], 8 * 1.5**7)


def test_frozen_functions_hold_scans_and_run_in_them(T):
    inner = tj.freeze(lambda u, c: tj.sin(u) * c + tj.mean(u))

    def run(u, c):
        return tj.scan(lambda u, _: (inner(u, c), None), u, length=9, memory_budget=300)[0]

    frozen = tj.freeze(run)
    for n in (3, 3, 3, 5):
        u, c, _ = inputs(T, frozen.n_recordings + n, n)
        agree(*[[(r := tj.vjp(f, u, c))[0], *r[1](u)] for f in (frozen, run)])
    assert frozen.n_recordings == 2


def test_reverse_mode_stays_within_its_budget(T):
    def held(budget):
        u = tj.linspace(T.Float, 0, 1, 1000)
        tj.enable_grad(u)
        gc.collect()
        before = tj.memory_stats(tj.backend_v(T.Float))["buffer_bytes"]
        last, _ = tj.scan(lambda u, _: (tj.sin(u), None), u, length=400, memory_budget=budget)
        tj.eval(last)
        return tj.memory_stats(tj.backend_v(T.Float))["buffer_bytes"] - before

    assert held(None) >= 400 * 4000
    assert held(200_000) <= 100_000


def test_an_index_out_of_range_in_any_step_raises_when_the_result_is_read(T):
    table = T.Float(1, 2, 3)
    total, _ = tj.scan(
        lambda t, k: (t + tj.gather(T.Float, table, k), None), T.Float(0), T.UInt32(0, 5, 1)
    )
    with pytest.raises(IndexError, match="index 5"):
        (total + 1).numpy()
    assert list(table) == [1, 2, 3]


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda T: tj.scan(lambda c, x: (c, None), T.Float(1)), ValueError, "length"),
        (lambda T: tj.scan(lambda c, x: (c, None), 0, length=-1), ValueError, "number of steps"),
        (lambda T: tj.scan(lambda c, x: (c, x), 0, T.Float(1, 2), 3), ValueError, "2 rows"),
        (lambda T: tj.scan(lambda c, x: (c, x), 0, np.ones(3)), TypeError, "no rows"),
        (lambda T: tj.scan(lambda c, x: (c, x), 0, T.TensorXf(1)), TypeError, "no rows"),
        (lambda T: tj.scan(lambda c, x: c, T.Float(1), length=2), TypeError, "pair"),
        (lambda T: tj.scan(lambda c, x: (c, "y"), T.Float(1), length=2), TypeError, "stacked"),
        (lambda T: tj.scan(lambda c, x: (T.Int(c), x), T.Float(1), length=2), RuntimeError, "type"),
        (
            lambda T: tj.scan(lambda c, x: (c[:2], x), T.Float(1, 2, 3), length=2),
            RuntimeError,
            "width",
        ),
        (
            lambda T: tj.scan(lambda c, x: ([*c, c[0]], x), [T.Float(1)], length=2),
            RuntimeError,
            "size",
        ),
        (
            lambda T: tj.scan(lambda c, x: (c + c[0], x), T.Float(1), length=2),
            RuntimeError,
            "no contents",
        ),
        (
            lambda T: tj.scan(lambda c, x: (c, x), 0, length=1, memory_budget=-1),
            ValueError,
            "bytes",
        ),
        (
            lambda T: tj.iterate(lambda c: c < 3, lambda c: c + 1, T.Float(1, 2)),
            RuntimeError,
            "one traced Bool",
        ),
        (
            lambda T: tj.while_loop(
                (T.Float(1, 2),),
                lambda x: x < 3,
                lambda x: tj.scan(lambda c, _: (c + 1, None), x, length=2)[:1],
            ),
            RuntimeError,
            "whole arrays",
        ),
    ],
)
def test_bad_calls_say_what_is_wrong(T, call, error, text):
    with pytest.raises(error, match=text):
        call(T)


def test_an_exception_in_the_function_leaves_captured_state_as_it_was(T):
    counts, box = T.Float(1, 2), {"x": T.Float(3)}

    def step(c, _):
        tj.scatter_add(counts, c, T.UInt32(0))
        box["x"] = box["x"] + c
        raise KeyError

    with pytest.raises(KeyError):
        tj.scan(step, T.Float(1), length=2)
    assert list(counts) == [1, 2] and list(box["x"]) == [3]


def test_progress_shows_a_bar_for_the_scan_and_for_its_derivative(T, capsys):
    u = T.Float(1, 2)
    tj.enable_grad(u)
    last, _ = tj.scan(lambda u, _: (tj.sin(u), None), u, length=10, progress=True)
    assert "scan: [" + "#" * 30 + "] 100%" in capsys.readouterr().err
    tj.backward(last)
    tj.eval(tj.grad(u))
    assert "derivative of scan" in capsys.readouterr().err


@pytest.mark.parametrize("loop", ["scan", "iterate"])
def test_a_step_may_resume_gradients_that_are_suspended_around_it(T, loop):
    p, first = T.Float(2), T.Float(1)
    tj.enable_grad(p, first)

    def step(c):
        with tj.resume_grad():
            return c * p

    with tj.suspend_grad():
        if loop == "scan":
            y = tj.scan(lambda c, _: (step(c), None), first, length=2)[0]
        else:
            y = tj.iterate(lambda c: c < 3, step, first)
        plain = tj.scan(lambda c, _: (c * p, c), first, length=2)[0]
    assert not tj.grad_enabled(plain)
    tj.backward(y + p)
    assert (p.grad[0], first.grad[0]) == (5, 4)
    with tj.suspend_grad(p), pytest.raises(RuntimeError, match="suspended by name"):
        tj.scan(lambda c, _: (step(c), None), first, length=2)


def test_the_carry_is_not_changed_to_fit(T):
    for first in (T.Float(1, 2, 3), T.TensorXf([1, 2, 3])):
        with pytest.raises(RuntimeError, match="3 elements, but 1"):
            tj.scan(lambda c, _: (tj.sum(c), None), first, length=2)
    with pytest.raises(TypeError, match="cannot hold"):
        tj.scan(lambda c, x: (x, c), 0.5, T.Int32(1, 2))
    assert tj.scan(lambda c, _: (c + 0.1, c), 0.0, T.Float64(1, 2))[1].array[1] == 0.1


def test_effects_that_cannot_repeat_raise_or_warn(T):
    w, state = T.Float(1), {"time": 0.0}
    tj.enable_grad(w)
    with pytest.raises(RuntimeError, match="accum_grad"):
        tj.scan(lambda c, _: (c + 1, tj.accum_grad(w, 1.0)), T.Float(0), length=5)
    assert w.grad[0] == 0

    def tick(c, _):
        state["time"] += 1.0
        return c, None

    with pytest.warns(RuntimeWarning, match="changes once"):
        tj.scan(tick, T.Float(0), length=3)
    with tj.scoped_set_flag(tj.JitFlag.Debug), pytest.warns(RuntimeWarning, match="not checked"):
        last, _ = tj.scan(lambda c, _: (c + 1, tj.assert_true(c < 9)), T.Float(0), length=3)
    assert last[0] == 3


def test_an_optimizer_takes_steps_in_a_scan(T):
    opt = tj.opt.SGD(lr=0.25, params={"x": T.Float(4, 8)})

    def step(c, _):
        tj.set_grad(opt["x"], tj.grad(lambda x: tj.sum(x * x))(opt["x"]))
        opt.step()
        return c, None

    tj.scan(step, T.Float(0), length=2)
    assert_array_equal(opt["x"], [1, 2])
