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
