"""Checks a function against a NumPy function that is linear, derivatives included."""

import numpy as np
from numpy.testing import assert_allclose

import tracejit as dr


def host(array):
    return np.array(array.numpy())


def sample(*shape, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, shape).astype(np.float32)


def assert_matches(array, expected, tolerance=1e-5):
    assert array.shape == np.shape(expected)
    assert_allclose(host(array), expected, rtol=tolerance, atol=tolerance)


def assert_linear_map(dtype, data, ours, numpys=None):
    """Compares values, tangents and gradients. NumPy's Jacobian comes from unit inputs."""
    numpys = numpys or ours
    expected = numpys(data)
    tangent = sample(*data.shape, seed=1)
    cotangent = sample(*np.shape(expected), seed=2)
    units = np.eye(data.size, dtype=np.float32).reshape(data.size, *data.shape)
    gradient = np.reshape([np.sum(numpys(unit) * cotangent) for unit in units], data.shape)

    x = dtype(data)
    dr.enable_grad(x)
    y = ours(x)
    assert_matches(y, expected)
    if y.shape and 0 in y.shape:
        return
    dr.set_grad(y, type(y)(cotangent))
    assert_matches(dr.backward_to(x), gradient)

    x = dtype(data)
    dr.enable_grad(x)
    y = ours(x)
    dr.set_grad(x, dtype(tangent))
    assert_matches(dr.forward_to(y), numpys(tangent))


def launches(function):
    """The number of launches that evaluating the result of `function` takes."""
    dr.eval()
    dr.kernel_history()
    with dr.scoped_set_flag(dr.JitFlag.KernelHistory, True):
        dr.eval(function())
    return len(dr.kernel_history())
