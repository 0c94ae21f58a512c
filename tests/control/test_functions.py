"""Calls: `func`, large arms and the targets of a switch. The reference is that code in place."""

import dataclasses
import weakref

import numpy as np
import pytest
from derivatives import close, leaf

import tracejit as tj


def long_formula(x, shift=0.1):
    """Enough operations to be worth a call. It works on NumPy's arrays too."""
    sin = np.sin if isinstance(x, np.ndarray) else tj.sin
    for _ in range(6):
        x = sin(x * 0.9 + shift)
    return x


def instructions(*values):
    tj.kernel_history()
    with tj.scoped_set_flag(tj.JitFlag.KernelHistory, True):
        tj.eval(*values)
    return sum(entry.get("operation_count", 0) for entry in tj.kernel_history())


def repeat(f, x, times):
    y = x
    for _ in range(times):
        y = f(y + x)
    return y


X = np.array([0.1, 0.5, 0.9], np.float32)


def test_a_function_is_traced_once_and_is_in_the_kernel_once(T):
    traces = []

    @tj.func
    def f(x):
        traces.append(1)
        return long_formula(x)

    few, many = repeat(f, T.Float(X), 2), repeat(f, T.Float(X), 102)
    assert len(traces) == 1
    assert instructions(many) - instructions(few) <= 100 * 6
    close(many, repeat(long_formula, X, 102))


def test_its_derivative_is_in_the_kernel_once(T):
    def gradient(f, times):
        x = leaf(T.Float, X)
        tj.backward(repeat(f, x, times))
        return x.grad

    f = tj.func(long_formula)
    few, many = gradient(f, 3), gradient(f, 103)
    assert instructions(many) - instructions(few) <= 100 * 16
    close(many, gradient(long_formula, 103).numpy())


def test_it_is_traced_again_when_what_it_reads_has_changed(T):
    class Settings:
        shift = 0.1

    settings, weight, table = Settings(), T.Float(1, 2, 3), {"scale": T.Float(2)}

    @tj.func
    def f(x):
        return long_formula(x, settings.shift) * weight * table["scale"]

    def check(shift, factor):
        for _ in range(2):
            close(f(T.Float(X)), long_formula(X, shift) * factor)

    check(0.1, [2, 4, 6])
    Settings.shift = 0.2
    check(0.2, [2, 4, 6])
    settings.shift = 0.3
    check(0.3, [2, 4, 6])
    weight += 1
    check(0.3, [4, 6, 8])
    tj.scatter(weight, 0, T.UInt32(1))
    check(0.3, [4, 0, 8])
    table["scale"] = T.Float(1)
    check(0.3, [2, 0, 4])


def test_a_clock_that_a_function_advances_is_no_count_of_traces(T):
    class Simulation:
        time, offset = 0.0, 0

        @tj.func
        def step(self, x):
            self.time += 0.25
            return long_formula(x)

        @tj.func
        def read(self, x):
            self.offset += 4
            return long_formula(x)

    simulation = Simulation()
    repeat(simulation.step, T.Float(X), 8)
    repeat(simulation.read, T.Float(X), 8)
    assert (simulation.time, simulation.offset) == (2, 32)


def test_a_keyword_is_not_confused_with_a_string(T):
    f = tj.func(lambda *args, **kwargs: long_formula(args[1] if args else -kwargs["x"]))
    close(f("x", T.Float(X)), long_formula(X))
    close(f(x=T.Float(X)), long_formula(-X))


def test_a_method_does_not_keep_its_object_or_its_arrays(T):
    class Scene:
        @tj.func
        def shade(self, x):
            return long_formula(x * self.weight)

    before = tj.memory_stats(tj.backend_v(T.Float))["buffers"]
    scene = Scene()
    scene.weight = T.Float(X)
    close(repeat(scene.shade, T.Float(X), 2), repeat(lambda x: long_formula(x * X), X, 2))
    reference = weakref.ref(scene)
    del scene
    assert reference() is None
    assert tj.memory_stats(tj.backend_v(T.Float))["buffers"] <= before


def test_traces_for_earlier_steps_do_not_keep_old_parameters(T):
    f = tj.func(lambda x, step: long_formula(x * weight + step))
    buffers = []
    for step in range(12):
        weight = T.Float(X * step)
        close(f(T.Float(X), step), long_formula(X * X * step + step))
        buffers.append(tj.memory_stats(tj.backend_v(T.Float))["buffers"])
    assert buffers[-1] <= buffers[1]


def test_a_function_that_changes_what_it_reads_runs_each_time(T):
    count, rng, reference = [0], T.PCG32(3), T.PCG32(3)

    @tj.func
    def counts(x):
        count[0] += 1
        return long_formula(x) * count[0]

    @tj.func
    def draws(x):
        return long_formula(x) + rng.next_float32()

    for k in (1, 2, 3):
        close(counts(T.Float(X)), long_formula(X) * k)
        close(draws(T.Float(X)), long_formula(X) + reference.next_float32().numpy())


@pytest.mark.parametrize(
    "body",
    [
        lambda x: long_formula(x) / tj.sum(x),
        lambda x: long_formula(x) * x[0],
        lambda x: long_formula(x) * (x * 2)[1],
        lambda x: long_formula(x + tj.gather(type(x), x, tj.uint32_array_t(x)(2, 0, 1))),
        lambda x: long_formula(x) * len(x),
        lambda x: long_formula(x) + tj.grad(x),
    ],
)
def test_a_function_may_use_whole_arguments(T, body):
    f = tj.func(body)
    for values in (X, X * 2, X * 3):
        x = leaf(T.Float, values)
        tj.set_grad(x, T.Float(values))
        close(f(x), body(x).numpy())


def test_an_argument_is_not_confused_with_an_equal_capture(T):
    w = leaf(T.Float, X)
    f = tj.func(lambda x: long_formula(x) * w)
    tj.eval(f(w), f(T.Float(w)))
    x = leaf(T.Float, X * 2)
    tj.backward(f(x))
    close(w.grad, long_formula(X * 2))


def test_results_keep_their_own_sizes_and_arguments_their_other_attributes(T):
    @dataclasses.dataclass
    class Point:
        x: T.Float

    @tj.func
    def f(point, a):
        return long_formula(point.x) * point.factor, a * 2, a

    for factor in (2, 3, 2):
        point = Point(T.Float(X))
        point.factor = factor
        wide, doubled, same = f(point, T.Float(factor))
        close(wide, long_formula(X) * factor)
        assert doubled.numpy().tolist() == [2 * factor] and same.numpy().tolist() == [factor]


def test_a_number_that_changes_in_each_call_makes_no_new_code(T):
    f = tj.func(long_formula)

    def chain(count):
        y = T.Float(X)
        for k in range(count):
            y = f(y, 0.01 * (k + 1))
        return y

    few, many = chain(10), chain(60)
    assert instructions(many) - instructions(few) <= 50 * 8
    expected = X
    for k in range(60):
        expected = long_formula(expected, np.float32(0.01 * (k + 1)))
    close(many, expected)


def test_a_fault_in_one_call_spares_the_others(T):
    table = T.Float(1, 2, 3)
    f = tj.func(lambda i: long_formula(tj.gather(T.Float, table, i)))
    good, bad = f(T.UInt32(0, 2)), f(T.UInt32(1, 7))
    tj.eval(good, bad)
    close(good, long_formula(np.array([1.0, 3.0])))
    with pytest.raises(IndexError, match="index 7 is out of range for an array of size 3"):
        bad.numpy()


def scatters(T, x, table, decorate):
    total = tj.zeros(T.Float, 2)

    @decorate
    def f(x):
        y = long_formula(x * tj.gather(T.Float, table, T.UInt32(1, 0, 1)))
        tj.scatter_add(total, y * y, T.UInt32(0, 1, 1))
        return y

    return f(f(x)) + tj.sum(total * total)


def loops(T, x, table, decorate):
    @decorate
    def f(x, trips):
        def step(i, y):
            return i + 1, long_formula(y * tj.gather(T.Float, table, i % 2)) + x

        return tj.while_loop((T.UInt32(0), T.Float(x)), lambda i, _: i < trips, step)[1]

    return f(f(x, T.UInt32(3, 0, 2)), T.UInt32(1, 2, 3))


def in_a_loop_and_a_branch(T, x, table, decorate):
    f = decorate(lambda y, i: long_formula(y * tj.gather(T.Float, table, i)))

    def step(i, y):
        return i + 1, tj.if_stmt((y,), i < 2, lambda y: f(y, i) + f(x, i), lambda y: y * y)

    return tj.while_loop((T.UInt32(0, 1, 2), x * 1), lambda i, _: i < 3, step)[1]


def local_arrays(T, x, table, decorate):
    @decorate
    def f(x):
        local = tj.alloc_local(T.Float, 2, T.Float(1))
        local[T.UInt32(0, 1, 0)] = long_formula(x) * tj.sum(table)
        return local[0] * local[1] * x

    return f(f(x))


def partly_detached(T, x, table, decorate):
    f = decorate(lambda x: long_formula(x) * tj.detach(x) + tj.replace_grad(x * 3, x * x))
    return f(f(x)) * tj.sum(table)


@pytest.mark.parametrize(
    "program", [scatters, loops, in_a_loop_and_a_branch, local_arrays, partly_detached]
)
def test_calls_have_the_derivatives_of_the_code_in_place(T, program):
    def derivatives(decorate):
        def f(x, table):
            return tj.sum(program(T, x, table, decorate))

        def gradient(x, table):
            return tj.vjp(f, x, table)[1](1)

        point, direction = (T.Float(X), T.Float(0.7, 1.3)), (T.Float(1, -2, 3), T.Float(2, 1))
        return [
            *tj.jvp(f, point, direction),
            *gradient(*point),
            *tj.jvp(gradient, point, direction)[1],
            *tj.vjp(gradient, *point)[1](direction),
        ]

    for actual, expected in zip(derivatives(tj.func), derivatives(lambda f: f), strict=True):
        close(actual, expected.numpy(), rtol=2e-4)


@pytest.mark.parametrize("size, value", [(5, 0.7), (100_000, 0.0), (1, 0.7)])
def test_a_call_in_a_called_loop_that_reads_a_constant_table_has_its_derivative(T, size, value):
    index, choice = T.UInt32(0, size - 1, size // 2), T.UInt32(0, 1, 1)

    def slope(mode):
        table = tj.full(T.Float, value, size)
        tj.enable_grad(table)

        def arm(x):
            return repeat(long_formula, x + tj.gather(T.Float, table, index), 3)

        def body(i, x):
            return i + 1, tj.if_stmt((T.Float(x),), choice == 1, arm, lambda x: x, mode=mode)

        def target(x):
            return tj.while_loop((T.UInt32(0), T.Float(x)), lambda i, _: i < 2, body, mode=mode)[1]

        tj.backward(tj.switch(choice, [target, target], T.Float(X), mode=mode))
        return table.grad

    close(slope("symbolic"), slope("evaluated").numpy(), rtol=1e-3)


@pytest.mark.parametrize("call", ["func", "switch"])
def test_an_inner_call_whose_argument_folds_to_a_literal_has_second_derivatives(T, call):
    def longer(x):
        return repeat(long_formula, x, 3)

    def in_place(x, inner=longer):
        return longer(inner(x * 0) * x)

    def called(x):
        outer = lambda x: in_place(x, tj.func(longer))  # noqa: E731
        if call == "func":
            return tj.func(outer)(x)
        return tj.switch(T.UInt32(0, 1, 0), [outer, lambda x: outer(x)], x)

    def curvature(f):
        x = leaf(T.Float, X)
        tj.backward(tj.square(f(x)), flags=tj.ADFlag.Default | tj.ADFlag.CreateGraph)
        slope = x.grad
        tj.set_grad(x, 1)
        return tj.forward_to(slope)

    close(curvature(called), curvature(in_place).numpy(), rtol=1e-3)


def test_the_derivative_of_a_loop_in_a_function_is_shared(T):
    @tj.func
    def f(x):
        step = lambda i, y: (i + 1, long_formula(y))  # noqa: E731
        return tj.while_loop((T.UInt32(0), x * 1), lambda i, _: i < 3, step)[1]

    def size(times):
        x = leaf(T.Float, X)
        tj.backward(repeat(f, x, times))
        return instructions(x.grad)

    assert size(43) - size(3) <= 40 * 20


def test_a_custom_derivative_and_a_traversal_work_in_a_function(T):
    class Triple(tj.CustomOp):
        def eval(self, x):
            self.x = x
            return x

        def backward(self):
            self.set_grad_in("x", self.grad_out() * 3 * self.x)

    f = tj.func(lambda x: long_formula(tj.detach(x)) + tj.custom(Triple, x))
    g = tj.func(lambda x: tj.backward(x * long_formula(tj.detach(x))))
    for values in (X, 2 * X):
        x = leaf(T.Float, values)
        tj.backward(f(x))
        g(x)
        close(x.grad, 3 * values + long_formula(values))


def test_a_function_obeys_suspended_gradients(T):
    w = leaf(T.Float, 2)
    f = tj.func(lambda x: long_formula(x) * w)
    x = leaf(T.Float, X)
    assert tj.grad_enabled(f(x))
    with tj.suspend_grad():
        y = f(x)
    assert not tj.grad_enabled(y)
    with tj.suspend_grad(w):
        y = f(x)
    tj.backward(y + f(x))
    close(w.grad, [long_formula(X).sum()])


def test_a_frozen_function_replays_calls_at_other_sizes(T):
    f = tj.func(long_formula)
    targets = [lambda x, k=k: f(x) * k for k in (2, 3, 4)]
    frozen = tj.freeze(lambda x, i: tj.switch(i, targets, f(x)))
    for size in (5, 5, 9):
        x, i = np.linspace(0, 1, size, dtype=np.float32), np.arange(size, dtype=np.uint32) % 3
        close(frozen(T.Float(x), T.UInt32(i)), long_formula(long_formula(x)) * (i + 2))


class Material:
    def __init__(self, T, k, own_table=False):
        self.shift = 0.01 * (k + 1)
        self.weight = leaf(T.Float, [k + 2.0])
        tj.make_opaque(self.weight)
        self.table = leaf(T.Float, k, 1) if own_table else None

    def __call__(self, x):
        y = long_formula(x, self.shift) * self.weight
        if self.table is not None:
            y *= tj.gather(type(x), self.table, tj.uint32_array_t(x)(x > 0.5))
        return y


def shade(T, targets, lanes=64):
    x = np.linspace(0, 1, lanes, dtype=np.float32)
    index = np.arange(lanes, dtype=np.uint32) * 7 % len(targets)
    return x, index, tj.switch(T.UInt32(index), targets, T.Float(x))


def test_targets_that_differ_in_literals_are_one_call(T):
    def size(count):
        targets = [lambda x, k=k: long_formula(x, 0.01 * (k + 1)) for k in range(count)]
        x, index, y = shade(T, targets)
        found = instructions(y)
        close(y, long_formula(x, np.float32(0.01) * (index + 1)))
        return found

    assert size(40) == size(4)


@pytest.mark.parametrize("own_table", [False, True])
def test_targets_with_their_own_parameters_share_code_and_get_their_own_gradients(T, own_table):
    def size(count):
        materials = [Material(T, k, own_table) for k in range(count)]
        x, index, y = shade(T, materials)
        tj.backward(y)
        found = instructions(y)
        base = long_formula(x, np.float32(0.01) * (index + 1))
        texel = np.where(x > 0.5, 1, index) if own_table else 1
        close(y, base * texel * (index + 2))
        for k, material in enumerate(materials):
            close(material.weight.grad, [(base * texel)[index == k].sum()])
            if own_table:
                shares = [base[(index == k) & side].sum() for side in (x <= 0.5, x > 0.5)]
                close(material.table.grad, np.multiply(shares, k + 2))
        return found

    assert size(24) - size(4) <= 20 * 50


def test_shared_targets_may_capture_lanes_and_give_zeros_to_inactive_ones(T):
    weights = [leaf(T.Float, k, k + 1, k + 2) for k in (1, 4, 7)]
    targets = [lambda x, active, w=w: x * w for w in weights]
    y = tj.switch(T.UInt32(2, 9, 0), targets, T.Float(1, 2, 3), T.Bool(True, False, True))
    close(y, [7, 0, 9])
    tj.backward(y)
    close(tj.concat([w.grad for w in weights]), [0, 0, 3, 0, 0, 0, 1, 0, 0])


def test_a_large_arm_that_recurs_is_in_the_kernel_once(T):
    def arm(x):
        return long_formula(long_formula(long_formula(x)))

    def step(y):
        return tj.if_stmt((y,), y > 0.7, arm, lambda y: y)

    few, many = repeat(step, T.Float(X), 2), repeat(step, T.Float(X), 22)
    assert instructions(many) - instructions(few) <= 20 * 30
    close(many, repeat(lambda y: np.where(y > 0.7, arm(y), y), X, 22))


def test_consecutive_loops_share_their_code(T):
    def gradient(count):
        y = x = leaf(T.Float, X)
        for _ in range(count):
            step = lambda i, y: (i + 1, y + 0.001 * tj.sin(y))  # noqa: E731
            y = tj.while_loop((T.UInt32(0), y), lambda i, _: i < 3, step)[1]
        tj.backward(y)
        return x.grad

    few = instructions(gradient(20))
    many = gradient(220)
    assert instructions(many) - few <= 200 * 16
    y, expected = X.astype(float), 1
    for _ in range(660):
        y, expected = y + 0.001 * np.sin(y), expected * (1 + 0.001 * np.cos(y))
    close(many, expected, rtol=1e-4)
