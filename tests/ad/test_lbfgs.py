"""L-BFGS, against known minima and SciPy."""

import copy
import pickle

import numpy as np
import pytest
from derivatives import close

import tracejit as tj
from tracejit.opt import LBFGS


def rosenbrock(x):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def test_rosenbrock_takes_about_as_many_evaluations_as_in_scipy(T):
    optimize = pytest.importorskip("scipy.optimize")
    start, calls = np.tile([-1.2, 1], 5), []
    options = {"gtol": 1e-7, "ftol": 0}
    reference = optimize.minimize(
        optimize.rosen, start, jac=optimize.rosen_der, method="L-BFGS-B", options=options
    )
    opt = LBFGS(params={"x": T.TensorXf64(start)}, max_iter=200)
    loss = opt.step(lambda: calls.append(None) or rosenbrock(opt["x"]))
    assert opt.converged and len(calls) < 1.5 * reference.nfev
    close(opt["x"], reference.x)
    assert loss.item() < 1e-12


@pytest.mark.parametrize("calls_backward", [False, True])
def test_parameters_of_several_types_in_single_precision(T, calls_backward):
    random = np.random.default_rng(0)
    a, b = random.normal(size=(20, 6)) * np.logspace(0, 1.5, 6), random.normal(size=20)
    params = {"w": tj.zeros(T.TensorXf, (2, 3)), "m": T.Matrix2f(1), "unused": T.Float16(3)}
    opt = LBFGS(params=params, max_iter=100)

    def closure():
        fit = tj.square(T.TensorXf(a) @ opt["w"].reshape(-1) - T.TensorXf(b)).sum().array
        loss = fit + tj.sum(tj.square(opt["m"].array - [[1, 2], [3, 4]]), axis=None)
        if calls_backward:
            tj.backward(loss)
        return loss

    opt.step(closure)
    assert opt.converged
    close(opt["w"].array, np.linalg.lstsq(a, b)[0], 1e-3)
    close(opt["m"], [[[1], [2]], [[3], [4]]], 1e-4)
    close(opt["unused"], [3])


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_the_scale_of_the_loss_does_not_matter(T, scale):
    opt = LBFGS(params={"x": T.Float64(-1.2, 1)}, max_iter=100, tolerance_grad=0)
    opt.step(lambda: scale * rosenbrock(opt["x"]))
    close(opt["x"], [1, 1])


def test_the_line_search_backs_off_from_where_the_loss_is_undefined(T):
    opt = LBFGS(lr=100, params={"x": T.Float64(0.5, 0.02)}, max_iter=50)
    opt.step(lambda: 100 * opt["x"] - tj.log(opt["x"]))
    close(opt["x"], [0.01, 0.01])


def test_a_minimum_stays_and_a_kink_ends_the_search(T):
    opt = LBFGS(params={"x": T.Float(0, 0)})
    close(opt.step(lambda: tj.square(opt["x"])), [0])
    assert opt.converged
    opt["x"] = T.Float(0.3, -2)
    assert opt.step(lambda: abs(opt["x"]))[0] < 1e-3


def test_a_checkpoint_continues_with_its_history(T):
    def advance(opt):
        opt.step(lambda: rosenbrock(opt["x"]))
        return opt["x"].numpy()

    opt = LBFGS(params={"x": T.Float64(-1.2, 1)}, max_iter=5)
    advance(opt)
    assert not opt.converged
    restored, forgetful = pickle.loads(pickle.dumps(opt)), copy.deepcopy(opt)
    forgetful.reset()
    expected = advance(opt)
    assert (advance(restored) == expected).all() and (advance(forgetful) != expected).any()
    opt["x"] = T.Float64(0, 0, 0)
    assert advance(opt).shape == (3,)


def test_a_failure_leaves_the_last_accepted_parameters(T):
    opt = LBFGS(params={"x": T.Float(3)})

    def closure():
        if opt["x"][0] != 3:
            raise KeyError
        return tj.square(opt["x"])

    with pytest.raises(KeyError):
        opt.step(closure)
    close(opt["x"], [3])
    with pytest.raises(RuntimeError, match="not finite at the start"):
        opt.step(lambda: tj.log(-opt["x"]))
    with pytest.raises(TypeError, match="returns a float"):
        opt.step(lambda: 1.0)
    with pytest.raises(RuntimeError, match="history_size"):
        LBFGS(history_size=0)


def test_a_function_of_the_parameters_from_before_the_step_is_refused(T):
    opt = LBFGS(params={"x": T.Float(0)})
    x = opt["x"]
    with pytest.raises(RuntimeError, match="does not depend on the parameters"):
        opt.step(lambda: tj.square(x - 1))
