"""Reductions along an axis of a large expression, which is never stored."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tracejit as dr


@pytest.mark.parametrize("op", ["sum", "max"])
@pytest.mark.parametrize(
    ("shape", "axis"),
    [((1024, 512), 1), ((331, 1601), 1), ((1601, 331), 0), ((40, 13_200), 0), ((9, 3001, 20), 1)],
)
def test_a_broadcast_expression_is_reduced_as_numpy_does(T, op, shape, axis):
    random = np.random.default_rng(0)
    a = random.uniform(size=(shape[0],) + (1,) * (len(shape) - 1))
    b, c = random.uniform(size=shape[1:]), random.uniform(size=shape)
    expression = dr.square(T.TensorXf64(a) - T.TensorXf64(b)) * T.TensorXf64(c)
    dr.kernel_history()
    with dr.scoped_set_flag(dr.JitFlag.KernelHistory):
        result = getattr(dr, op)(expression, axis=axis).numpy()
    assert_allclose(result, getattr(np, op)((a - b) ** 2 * c, axis=axis), rtol=1e-12)
    assert max(launch["size"] for launch in dr.kernel_history()) <= c.size // 8


def test_the_gradient_of_a_large_layers_bias_sums_the_array_that_its_product_stores(T):
    random = np.random.default_rng(0)
    x, bias, weights = (random.normal(size=shape) for shape in [(4096, 128), (1, 128), (128, 2)])
    variable = T.TensorXf64(bias)
    dr.enable_grad(variable)
    dr.backward(dr.sum((dr.sin(T.TensorXf64(x) + variable) @ T.TensorXf64(weights)).array))
    dr.kernel_history()
    with dr.scoped_set_flag(dr.JitFlag.KernelHistory):
        gradient = variable.grad.numpy()
    assert_allclose(gradient[0], np.cos(x + bias).sum(0) * weights.sum(1))
    sums = [each for each in dr.kernel_history() if each["type"] == dr.KernelType.BlockReduce]
    assert [each["size"] for each in sums] == [x.size]


def test_a_fused_reduction_has_its_gradient(T):
    values = np.random.default_rng(0).uniform(size=800)
    x = T.TensorXf64(values)
    dr.enable_grad(x)
    dr.backward(dr.square(dr.sum(x[:, None] * x[None, :], axis=1)))
    total = values.sum()
    assert_allclose(
        x.grad.numpy(), 2 * values * total**2 + 2 * total * (values**2).sum(), rtol=1e-12
    )


def test_a_bad_index_inside_a_fused_reduction_is_reported(T):
    index = dr.arange(T.UInt32, 1 << 20) // 1000
    tensor = T.TensorXf(dr.gather(T.Float, T.Float(np.ones(1000)), index), (1024, 1024))
    with pytest.raises(IndexError, match="size 1000"):
        dr.sum(tensor, axis=1).numpy()
