"""Derivatives inside frozen functions, and through them."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tracejit as dr

pytestmark = pytest.mark.filterwarnings("error:tracejit.freeze")

SAMPLES = [np.linspace(0.5, 2, n, dtype=np.float32) for n in (3, 5, 4)]


def variable(T, data):
    x = T.Float(data)
    dr.enable_grad(x)
    return x


def test_gradients_flow_through_in_both_modes(T):
    @dr.freeze
    def f(x, scale):
        y = dr.sin(x)
        dr.eval(y)
        return y * y * scale

    for data in SAMPLES:
        x, scale = variable(T, data), variable(T, [3.0])
        dr.make_opaque(scale)
        dr.backward(f(x * 2, scale) * 5)
        assert_allclose(x.grad, 30 * np.sin(4 * data), atol=1e-4)
        assert_allclose(scale.grad, [5 * np.sum(np.sin(2 * data) ** 2)], rtol=1e-5)

        x = variable(T, data)
        y = f(x * 2, scale)
        dr.forward(x)
        assert_allclose(y.grad, 6 * np.sin(4 * data), atol=1e-5)
    assert f.n_recordings <= 2  # `scale` has a stored gradient the second time.


def test_independent_results_can_be_differentiated_in_turn(T):
    f = dr.freeze(lambda a, b: (a * a, b * b, dr.detach(a)))
    for data in SAMPLES:
        x = variable(T, data)
        first, second, detached = f(x * 2, x * 3)
        dr.backward(first)
        dr.backward(second)
        assert_allclose(x.grad, 26 * data, rtol=1e-6)
        assert not dr.grad_enabled(detached)
    assert f.n_recordings == 1


def test_a_replay_can_be_traversed_twice(T):
    @dr.freeze
    def f(x):
        y = x * x
        dr.scatter_add(y, x, T.UInt32(0))
        return dr.square(y)

    for data in SAMPLES:
        x = variable(T, data)
        y = f(x)
        for _ in range(2):
            dr.backward(y, flags=dr.ADFlag.ClearVertices)
        inner = data**2 + data.sum() * (np.arange(len(data)) == 0)
        assert_allclose(x.grad, 2 * (4 * inner * data + 2 * inner[0]), rtol=1e-5)
    assert f.n_recordings == 1


def test_a_scatter_into_an_input_is_differentiable(T):
    f = dr.freeze(lambda target, x: dr.scatter(target, dr.sum(x * x), T.UInt32(1)))
    for data in SAMPLES:
        x, target = variable(T, data), T.Float(5, 6)
        f(target, x)
        dr.backward(target * T.Float(1, 3))
        assert_allclose(x.grad, 6 * data, rtol=1e-6)


def test_backward_inside_adds_to_stored_gradients(T):
    @dr.freeze
    def f(x):
        loss = dr.sum(x * x)
        dr.backward(loss)
        return loss

    for data in SAMPLES:
        x = variable(T, data)
        for times in (1, 2, 3):
            assert_allclose(f(x), [np.sum(data**2)], rtol=1e-6)
            assert_allclose(x.grad, 2 * times * data, rtol=1e-6)
    assert f.n_recordings == 2


def test_forward_inside_stores_the_gradients_of_results(T):
    @dr.freeze
    def f(x):
        y = x * x
        dr.forward_to(y)
        return y

    for data in SAMPLES:
        x = variable(T, data)
        x.grad = T.Float(data)
        assert_allclose(f(x).grad, 2 * data * data, rtol=1e-6)
        assert_array_equal(x.grad, 0 * data)
    assert f.n_recordings == 1


def test_enabling_gradients_inside_changes_the_input(T):
    @dr.freeze
    def f(x):
        dr.enable_grad(x)
        return x * x

    for data in SAMPLES:
        x = T.Float(data)
        dr.backward(f(x))
        assert_allclose(x.grad, 2 * data)
    assert f.n_recordings == 1


def test_backward_past_the_inputs_is_traced_each_time(T):
    f = dr.freeze(lambda y: dr.backward(y * y))
    with pytest.warns(RuntimeWarning, match="before the call"):
        for data in SAMPLES:
            x = variable(T, data)
            f(x * 3)
            assert_allclose(x.grad, 18 * data, rtol=1e-6)


def test_suspended_gradients_stay_suspended(T):
    f = dr.freeze(lambda x: x * x)
    for data in SAMPLES:
        x = variable(T, data)
        assert dr.grad_enabled(f(x))
        with dr.suspend_grad():
            y = f(x)
        assert not dr.grad_enabled(y)
    assert f.n_recordings == 2


def test_a_custom_operation_needs_only_the_mode_that_is_used(T):
    class Triple(dr.CustomOp):
        def eval(self, x):
            return x + 0

        def backward(self):
            self.set_grad_in("x", self.grad_out() * 3)

    f = dr.freeze(lambda x: dr.custom(Triple, x))
    for data in SAMPLES:
        x = variable(T, data)
        dr.backward(f(x))
        assert_array_equal(x.grad, np.full_like(data, 3))


def test_a_replay_has_higher_derivatives_at_any_width(T):
    def tangle(x):
        total = dr.zeros_like(x)
        dr.scatter_add(total, dr.sin(x), T.UInt32(1))
        y = dr.if_stmt((x,), x > 1, lambda v: v * total, lambda v: v * dr.detach(v))
        _, y = dr.while_loop(
            (T.UInt32(0), y), lambda i, y: i < 2, lambda i, y: (i + 1, dr.sin(y) * x)
        )
        first = y * dr.sum(x * x)
        return first, first * dr.gather(T.Float64, first, T.UInt32(0))

    def derivatives(f, data):
        x = T.Float64(data)
        dr.enable_grad(x)
        y, results = sum(f(x)), []
        for _ in range(3):
            dr.backward(dr.sum(dr.square(y)), flags=dr.ADFlag.Default | dr.ADFlag.CreateGraph)
            results.append(y := dr.grad(x))
            dr.clear_grad(x)
        return [result.numpy() for result in results]

    frozen = dr.freeze(tangle)
    for data in ([0.5, 1.2, 0.1], [0.7, 1.3, 1.1], [0.2, 1.4, 0.3, 0.9, 1.05]):
        np.testing.assert_allclose(derivatives(frozen, data), derivatives(tangle, data), rtol=1e-9)
    assert frozen.n_recordings == 1


def test_a_differentiable_traversal_of_a_replayed_scan_is_refused(T):
    f = dr.freeze(lambda x: dr.scan(lambda y, _: (y * x, None), x, length=2)[0])
    f(variable(T, SAMPLES[0]))
    x = variable(T, SAMPLES[0])
    with pytest.raises(RuntimeError, match="only first derivatives"):
        dr.backward(f(x), flags=dr.ADFlag.Default | dr.ADFlag.CreateGraph)


OPTIMIZERS = {
    "SGD": lambda: dr.opt.SGD(0.05, momentum=0.9),
    "RMSProp": lambda: dr.opt.RMSProp(0.05),
    "Adam": lambda: dr.opt.Adam(0.05),
    "masked Adam": lambda: dr.opt.Adam(0.05, mask_updates=True, amsgrad=True),
    "AdamW": lambda: dr.opt.AdamW(0.05, uniform=True),
}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_frozen_optimizer_step_follows_the_traced_one(T, name):
    def step(opt, x):
        loss = dr.mean(dr.square(opt["v"].x * x + opt["v"].y - x * x)) + dr.sum(opt["t"] ** 2).array
        dr.backward(loss)
        opt.step()
        return loss

    frozen = dr.freeze(step)
    ours, theirs = OPTIMIZERS[name](), OPTIMIZERS[name]()
    for opt in (ours, theirs):
        opt.update(v=T.Array2f(1, 2), t=T.TensorXf(np.arange(12.0).reshape(3, 4)))
    for k in range(12):
        x = T.Float(SAMPLES[k % 3])
        if k == 6:  # Traced steps and replays take turns.
            assert_allclose(step(ours, x), step(theirs, x), rtol=1e-5)
        assert_allclose(frozen(ours, x), step(theirs, x), rtol=1e-5)
    for key in ours:
        assert_allclose(ours[key].numpy(), theirs[key].numpy(), rtol=1e-5, atol=1e-6)
    assert frozen.n_recordings <= 3


def test_nested_transforms_trace_a_frozen_function(T):
    f = dr.freeze(lambda x: x * x * x)
    for data in SAMPLES:
        assert_allclose(dr.jvp(f, [T.Float(data)], [1])[1], 3 * data**2, rtol=1e-6)
        assert_allclose(dr.hvp(f, T.Float(data), 1), 6 * data, rtol=1e-6)


def test_forward_inside_reaches_what_the_caller_computed(T):
    f = dr.freeze(lambda x: dr.forward(x))
    f(variable(T, [1, 2]))
    x = variable(T, [3, 4])
    y = x * 3
    with pytest.warns(RuntimeWarning, match="before the call"):
        f(x)
    assert_array_equal(y.grad, [3, 3])


def test_a_traversal_may_be_prepared_inside_and_run_outside(T):
    @dr.freeze
    def f(x):
        y = x * x
        y.grad = 1
        dr.enqueue(dr.ADMode.Backward, y)

    with pytest.warns(RuntimeWarning, match="enqueues"):
        for data in SAMPLES:
            x = variable(T, data)
            f(x)
            dr.traverse(dr.ADMode.Backward)
            assert_allclose(x.grad, 2 * data)


def test_an_optimizers_own_step_can_be_frozen(T):
    opt = dr.opt.SGD(T.Float(0.5), {"x": T.Float(8, 16)})
    step = dr.freeze(opt.step)
    for _ in range(3):
        dr.backward(opt["x"] ** 2 / 2)
        step()
    assert_array_equal(opt["x"], [1, 2])
    assert step.n_recordings == 1


def chain(x, state):
    """Returns results that depend on one another, and on arrays that it changes."""
    hidden = dr.sin(x) * state["w"]
    state["w"] = hidden * hidden + x
    x *= hidden
    return hidden, dr.sum(state["w"] * x) + hidden * 3


@pytest.mark.parametrize("mode", ["backward", "forward"])
@pytest.mark.parametrize(("first", "last"), list(itertools.combinations(range(5), 2)))
def test_a_replay_keeps_the_derivatives_among_its_results(T, mode, first, last):
    def derivative(f, data):
        start = variable(T, data)
        x, state = T.Float(start), {"w": variable(T, data + 1)}
        hidden, out = f(x, state)
        arrays = [start, hidden, state["w"], x, out]
        seeded, read = (last, first) if mode == "backward" else (first, last)
        dr.set_grad(arrays[seeded], T.Float(data))
        return getattr(dr, f"{mode}_to")(arrays[read]).numpy()

    frozen = dr.freeze(chain)
    for data in SAMPLES:
        assert_allclose(derivative(frozen, data), derivative(chain, data), rtol=1e-5)
    assert frozen.n_recordings == 1


def test_the_derivative_of_one_result_by_another(T):
    @dr.freeze
    def f(x):
        hidden = x * 2
        return hidden, hidden * 3

    for _ in range(2):
        hidden, out = f(variable(T, [1, 2]))
        dr.set_grad(out, 1)
        assert_array_equal(dr.backward_to(hidden), [3, 3])
