"""Each documented limit can be reached, and going past it is refused."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tracejit as tj

LANES = 2**32 - 2**16
REFUSALS = (RuntimeError, ValueError, OverflowError)


def test_the_widest_array_works(T):
    lanes = tj.arange(T.UInt32, LANES)
    assert len(lanes) == LANES
    assert_array_equal(tj.gather(T.UInt32, lanes + 1, T.UInt32(0, LANES - 1)), [1, LANES])


TOO_WIDE = {
    "zeros": lambda T: tj.zeros(T.Float, LANES + 1),
    "zeros that wrap to 2": lambda T: tj.zeros(T.Float, 2**32 + 2),
    "empty": lambda T: tj.empty(T.Float, 2**32 + 2),
    "arange": lambda T: tj.arange(T.Int64, -(2**63), 2**63 - 1),
    "linspace": lambda T: tj.linspace(T.Float, 0, 1, 2**32 + 2),
    "a shape that wraps 32 bits": lambda T: tj.zeros(T.TensorXf, (2**16, 2**16)),
    "a shape that wraps 64 bits": lambda T: tj.zeros(T.TensorXf, (2**16,) * 4),
    "broadcasting": lambda T: tj.ones(T.TensorXf, (2**16, 1)) + tj.ones(T.TensorXf, (2**16 + 1,)),
    "tile": lambda T: tj.tile(T.Float(1, 2), 2**31 + 1),
    "repeat": lambda T: tj.repeat(T.Float(1, 2), 2**63 - 1),
    "concat": lambda T: tj.concat([tj.arange(T.Float, 2**31 + 1)] * 2),
    "stack": lambda T: tj.stack([tj.ones(T.TensorXf, (2**31 + 1,))] * 2),
    "ravel": lambda T: tj.ravel(tj.zeros(T.Array2f, 2**31 + 1)),
    "meshgrid": lambda T: tj.meshgrid(*[tj.arange(T.Float, 2**16 + 1)] * 2),
    "matmul": lambda T: tj.ones(T.TensorXf, (2**16, 1)) @ tj.ones(T.TensorXf, (1, 2**16 + 1)),
    "take": lambda T: tj.ones(T.TensorXf, (2, 2**16))[tj.zeros(T.UInt32, 2**16 + 1)],
    "resample": lambda T: tj.resample(tj.ones(T.TensorXf, (2, 2)), (2**16, 2**16 + 1)),
    "texture": lambda T: T.Texture2f((2**16, 2**16), 1),
    "generator": lambda T: T.PCG32(2**32 + 2),
    "random": lambda T: tj.rng(1).random(T.TensorXf, (2**16, 2**16 + 1)),
    "NumPy": lambda T: T.TensorXf(np.broadcast_to(np.float32(1), (2**20, 2**20))),
    "DLPack": lambda T: tj.from_dlpack(np.broadcast_to(np.float32(1), (2**20, 2**20))),
}


@pytest.mark.parametrize("name", TOO_WIDE)
def test_too_many_lanes_are_refused(T, name):
    with pytest.raises(REFUSALS, match="tracejit"):
        TOO_WIDE[name](T)


def test_rank(T):
    tensor = tj.ones(T.TensorXf, (1,) * 31 + (2,))
    assert_array_equal(tj.sum(tensor + tensor, axis=-1), np.full((1,) * 31, 4))
    for call in [
        lambda: tj.ones(T.TensorXf, (1,) * 33),
        lambda: tensor[None],
        lambda: tj.expand_dims(tensor, 0),
        lambda: tj.stack([tensor]),
        lambda: tj.reshape(tensor, (1,) * 32 + (2,)),
        lambda: T.TensorXf(np.ones((1,) * 33)),
    ]:
        with pytest.raises((*REFUSALS, IndexError), match="32"):
            call()


def test_pytree_depth(T):
    x = tree = T.Float(1, 2)
    for _ in range(200):
        tree = [tree]
    tj.enable_grad(tree)
    assert tj.grad_enabled(x)
    for call in (tj.eval, tj.detach, tj.grad, tj.width, tj.copy, tj.format):
        call(tree)
        with pytest.raises(RecursionError, match="tracejit"):
            call([tree])


@pytest.mark.parametrize("region", ["branch", "loop"])
def test_region_nesting(T, region):
    def nest(x, depth):
        if depth == 0:
            return x * 2
        if region == "branch":
            return tj.if_stmt((x,), x > -depth, lambda x: nest(x, depth - 1), lambda x: x)
        state = (tj.zeros(T.UInt32, 2), x)
        return tj.while_loop(state, lambda i, x: i < 1, lambda i, x: (i + 1, nest(x, depth - 1)))[1]

    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(5000)
    try:
        assert_array_equal(nest(T.Float(1, 2), 256), [2, 4])
        with pytest.raises(RuntimeError, match="more than 256 deep"):
            nest(T.Float(1, 2), 257)
    finally:
        sys.setrecursionlimit(limit)
    assert not tj.flag(tj.JitFlag.SymbolicScope)


def test_local_array_size(T):
    local = tj.alloc_local(T.Float, 65536, T.Float(0))
    local.write(T.Float(1, 2), T.UInt32(65535, 0))
    assert_array_equal(local.read(T.UInt32(65535)), [1, 0])
    with pytest.raises(REFUSALS, match="65536"):
        tj.alloc_local(T.Float, 65537)


def test_the_number_of_parts_of_a_split(T):
    with pytest.raises(ValueError, match="too many"):
        tj.array_split(tj.ones(T.TensorXf, (3,)), 2**32)
