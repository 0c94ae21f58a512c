"""What the tests of derivatives and of control flow share."""

import numpy as np
from numpy.testing import assert_allclose

import tracejit as tj


def leaf(dtype, *values):
    """An array that is being differentiated by."""
    x = dtype(*values)
    tj.enable_grad(x)
    return x


def close(actual, expected, rtol=1e-5):
    assert_allclose(np.array(actual.numpy()), expected, rtol=rtol, atol=1e-7)
