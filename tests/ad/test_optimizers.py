"""The optimizers, against PyTorch's and against their formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tracejit as tj
from tracejit.opt import SGD, Adam, AdamW, GradScaler, Muon, RMSProp

START = np.array([[1.0, -2.0, 0.5], [3.0, 0.25, -1.0]])


def descend(opt, grad, **kwargs):
    tj.backward(tj.sum(opt["x"] * grad, axis=None))
    opt.step(**kwargs)
    return opt["x"].numpy()


@pytest.mark.parametrize(
    ("rule", "options", "name", "theirs"),
    [
        (SGD, {}, "SGD", {}),
        (SGD, {"momentum": 0.9}, "SGD", {"momentum": 0.9}),
        (SGD, {"momentum": 0.9, "nesterov": True}, "SGD", {"momentum": 0.9, "nesterov": True}),
        (RMSProp, {"alpha": 0.9, "epsilon": 0.1}, "RMSprop", {"alpha": 0.9, "eps": 0.1}),
        (Adam, {"beta_1": 0.8}, "Adam", {"betas": (0.8, 0.999)}),
        (Adam, {"beta_2": 0.5, "amsgrad": True}, "Adam", {"betas": (0.9, 0.5), "amsgrad": True}),
        (AdamW, {"weight_decay": 0.3}, "AdamW", {"weight_decay": 0.3}),
    ],
)
def test_steps_follow_pytorch(T, rule, options, name, theirs):
    torch = pytest.importorskip("torch")
    x = torch.tensor(START, requires_grad=True)
    reference = getattr(torch.optim, name)([x], lr=0.1, **theirs)
    opt = rule(0.1, {"x": T.TensorXf64(START)}, **options)
    for _ in range(6):
        tj.backward(tj.sum(opt["x"] ** 4, axis=None))
        opt.step()
        reference.zero_grad()
        (x**4).sum().backward()
        reference.step()
    assert_allclose(opt["x"].numpy(), x.detach().numpy(), rtol=1e-4)


def test_uniform_adam_divides_by_the_largest_moment(T):
    opt = Adam(1.0, {"x": T.Array2f([0, 0], [0, 0])}, uniform=True)
    assert_allclose(descend(opt, T.Array2f([1, 2], [-4, 0])), [[-0.25, -0.5], [1, 0]], rtol=1e-5)


@pytest.mark.parametrize("grad", [START, START.T])
def test_muon_maps_the_singular_values_by_its_polynomial(T, grad):
    u, s, v = np.linalg.svd(grad, full_matrices=False)
    s /= np.linalg.norm(s)
    for _ in range(5):
        s = 3.4445 * s - 4.775 * s**3 + 2.0315 * s**5
    opt = Muon(0.1, {"x": T.TensorXf64(np.ones_like(grad)), "bias": T.Float(1)}, weight_decay=0.5)
    scale = max(1, grad.shape[0] / grad.shape[1]) ** 0.5
    assert list(opt) == ["x"]
    assert_allclose(descend(opt, T.TensorXf64(grad)), 0.95 - 0.1 * scale * (u * s) @ v, rtol=1e-5)


@pytest.mark.parametrize("name", ["Complex2f", "Quaternion4f", "Matrix2f"])
def test_special_types_are_optimized_entry_by_entry(T, name):
    dtype = getattr(T, name)
    opt = RMSProp(0.5, {"x": tj.zeros(dtype, 3)}, alpha=0)
    tj.backward(tj.sum(tj.array_t(dtype)(opt["x"]), axis=None))
    opt.step()
    assert type(opt["x"]) is dtype
    assert_allclose(tj.array_t(dtype)(opt["x"]).numpy(), -0.5)


def test_masked_updates_leave_unseen_entries_and_their_momentum(T):
    opt = SGD(1.0, {"x": T.Float(0, 0)}, momentum=0.5, mask_updates=True)
    descend(opt, T.Float(1, 1))
    assert_allclose(descend(opt, T.Float(1, 0)), [-2.5, -1])
    assert_allclose(descend(opt, T.Float(0, 1)), [-2.5, -2.5])


def test_learning_rates_of_parameters_take_precedence_and_survive_a_reset(T):
    opt = SGD(1.0, {"x": T.Float(0)})
    opt.set_learning_rate(x=T.Float(0.25))
    opt.reset()
    assert descend(opt, 1) == -0.25
    opt.set_learning_rate(2.0, x=None)
    assert descend(opt, 1, grad_scale=0.5) == -1.25


def test_assignment_keeps_momentum_unless_the_shape_changes(T):
    opt = SGD(1.0, {"x": T.Float(0)}, momentum=0.5)
    descend(opt, 1)
    opt["x"] = T.Float(10)
    assert descend(opt, 1) == 8.5
    opt["x"] = T.Float(10, 20)
    assert_allclose(descend(opt, 1), [9, 19])


def test_half_precision_parameters_accumulate_small_steps(T):
    opt = SGD(1e-4, {"x": T.Float16(1)})
    for _ in range(20):
        descend(opt, 1)
    assert type(opt["x"]) is T.Float16
    assert_allclose(opt["x"][0], 0.998, atol=3e-4)


@pytest.mark.parametrize("rule", [SGD, RMSProp, Adam, AdamW])
def test_a_step_is_one_launch_of_one_kernel_whatever_the_rate(T, rule):
    opt = rule(0.1, {"x": T.Float(1, 2, 3), "y": T.Array2f([1, 2, 3], [4, 5, 6])})
    steps = []
    for i in range(5):
        opt.set_learning_rate(0.5**i)
        tj.backward(tj.sum(opt["x"] * opt["y"]))
        with tj.scoped_set_flag(tj.JitFlag.KernelHistory):
            opt.step()
        steps.append([launch["hash"] for launch in tj.kernel_history()])
    assert len(steps[1]) == 1
    assert steps[2:] == [steps[1]] * 3


def test_scaler_skips_an_overflow_backs_off_and_grows_again(T):
    opt, scaler = SGD(1.0, {"x": T.Float(0)}), GradScaler(4, growth_interval=1)
    log = []
    for grad in [1, np.inf, 1, 1, 1]:
        tj.backward(scaler.scale(opt["x"] * grad))
        scaler.step(opt)
        log.append((opt["x"][0], scaler.scale_factor[0]))
    assert log == [(-1, 4), (-1, 2), (-2, 2), (-3, 4), (-4, 8)]


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize(
    ("rule", "options"),
    [
        (SGD, {"momentum": 0.9}),
        (RMSProp, {}),
        (Adam, {"amsgrad": True, "mask_updates": True}),
        (Adam, {"uniform": True}),
        (AdamW, {}),
        (Muon, {"weight_decay": 0.1}),
    ],
)
def test_a_skipped_step_is_as_if_it_had_not_been_tried(T, rule, options, frozen):
    def step(opt, scaler, slope):
        tj.backward(scaler.scale(tj.sum(opt["x"] ** 2) * slope))
        scaler.step(opt)

    step = tj.freeze(step) if frozen else step
    ours, plain = (rule(0.1, {"x": T.TensorXf(START)}, **options) for _ in range(2))
    scaler = GradScaler(1024)
    for slope in [np.inf, np.nan, 2, np.inf, -1, 3]:
        step(ours, scaler, T.TensorXf(tj.opaque(T.Float, slope), ()))
        if np.isfinite(slope):
            descend(plain, tj.detach(plain["x"]) * (2 * slope))
        assert_allclose(ours["x"].numpy(), plain["x"].numpy(), rtol=1e-5)


def test_a_step_that_python_skips_does_not_count(T):
    opt = Adam(0.1, {"x": T.Float(1)})
    assert descend(opt, 5, active=False) == 1
    assert_allclose(descend(opt, 2, active=True), 0.9, rtol=1e-6)


def test_scaler_survives_any_number_of_overflows(T):
    opt, scaler = SGD(1.0, {"x": T.Float(0)}), GradScaler(backoff_factor=2**-40)
    for grad in [np.inf] * 5 + [2]:
        tj.backward(scaler.scale(opt["x"] * grad))
        scaler.step(opt)
    assert opt["x"][0] == -2


def test_bad_input_is_refused_and_loses_nothing(T):
    opt = SGD(T.Float(1, 2, 3), {"x": T.Float(5)})
    with pytest.raises(TypeError, match="'x'"):
        opt["x"] = T.UInt32(1)
    with pytest.raises(RuntimeError, match="shape"):
        descend(opt, 1)
    with pytest.raises(RuntimeError, match="beta_1"):
        Adam(1.0, beta_1=1)
    opt.set_learning_rate(1.0)
    opt.step()
    assert opt["x"][0] == 4


def test_adam_takes_its_decay_rates_as_numpy_scalars(T):
    optimizer = Adam(0.5, {"x": T.Float(1, 2)}, beta_1=np.array(0.9), beta_2=np.array(0.99))
    tj.backward(optimizer["x"] * 3)
    optimizer.step()
    assert_allclose(optimizer["x"], [0.5, 1.5], rtol=1e-5)
