"""Reductions, memory operations and tensor functions give what Dr.Jit's do.

Each case is an expression of the library `dr`, its type module `m` and an input `x`. It runs on
each type of a family; types, shapes, values and gradients are compared. The cases avoid what
docs/migrating.md lists as different, which the ordinary tests check against NumPy.
"""

import importlib
from operator import setitem

import numpy as np
import pytest

# Each input: the module, the type and the shape.
FLAT = [("llvm.ad", "Float", (6,)), ("llvm.ad", "Float64", (6,)), ("llvm", "Float16", (6,))]
NESTED = [("llvm.ad", name, (3, 6)) for name in ("Array3f", "ArrayXf")]
SPECIAL = [("llvm.ad", "Matrix2f", (2, 2, 6)), ("llvm.ad", "Array33f", (3, 3, 6))]
TENSORS = [("llvm.ad", "TensorXf", (2, 3, 4)), ("llvm", "TensorXf64", (2, 3, 4))]
FLAT_INTEGERS = [("llvm.ad", "Int32", (6,)), ("llvm", "UInt64", (6,))]
INTEGER_TENSORS = [("llvm.ad", "TensorXi", (2, 3, 4))]
SCALAR = [("scalar", "Array3f", (3,)), ("scalar", "ArrayXf", (6,)), ("scalar", "Matrix2f", (2, 2))]
SCALAR_TENSORS = [("scalar", "TensorXf", (2, 3, 4))]

LANES = FLAT + FLAT_INTEGERS + NESTED + SPECIAL
FLOATS = FLAT + NESTED + SPECIAL + TENSORS + SCALAR + SCALAR_TENSORS
EVERYTHING = FLOATS + FLAT_INTEGERS + INTEGER_TENSORS

CASES = [
    (
        EVERYTHING,
        """
        dr.sum(x)
        dr.sum(x, axis=None)
        dr.sum(x, axis=-1)
        dr.prod(dr.detach(x), axis=0)
        dr.min(x)
        dr.max(x, axis=-1)
        dr.reduce(dr.ReduceOp.Max, x, axis=None)
        dr.dot(x, x + 1)
        dr.abs_dot(x, x)
        dr.squared_norm(x)
        dr.ravel(x)
        dr.ravel(x, order='C')
        dr.sum_nested(x), dr.min_nested(x), dr.max_nested(x), dr.prod_nested(x * 0)
        """,
    ),
    (
        [source for source in EVERYTHING if source[1] != "Matrix2f"],
        """
        dr.all(x > 1), dr.any(x > 2, axis=None), dr.none(x > 2), dr.count(x > 2, axis=None)
        dr.all_nested(x > 1), dr.any_nested(x > 1), dr.none_nested(x > 1)
        """,
    ),
    (FLOATS, "dr.mean(x) \n dr.mean(x, axis=None) \n dr.norm(x)"),
    (FLAT + NESTED + TENSORS, "dr.norm(x, axis=-1)"),
    (FLAT + FLAT_INTEGERS + TENSORS, "dr.prefix_sum(x, reverse=True)"),
    (
        FLAT + FLAT_INTEGERS + NESTED + TENSORS + INTEGER_TENSORS + SCALAR[:2],
        """
        dr.cumsum(x)
        dr.prefix_sum(x)
        """,
    ),
    (
        LANES,
        """
        dr.gather(type(x), x, m.UInt32(4, 0, 4), m.Bool(True, False, True))
        dr.scatter(y := x + 1, dr.gather(type(x), x, m.UInt32(0, 1)), m.UInt32(5, 2)), y
        dr.scatter_add(y := x + 1, x, m.UInt32(1, 1, 0, 3, 3, 1)), y
        dr.block_sum(x, 2)
        dr.block_prefix_sum(x, 3)
        dr.block_prefix_reduce(dr.ReduceOp.Add, x, 2, exclusive=False, reverse=True)
        dr.tile(x, 2)
        dr.repeat(x, 3)
        dr.repeat(x, m.UInt32(0, 2, 1, 0, 3, 1))
        dr.slice(x, 2)
        dr.slice([x], m.UInt32(3, 1))
        dr.reverse(x)
        dr.reshape(dr.detach(x), 4, shrink=True)
        """,
    ),
    (
        FLAT + FLAT_INTEGERS,
        """
        x[1:5:2], x[m.UInt32(4, 1)]
        dr.gather(dr.replace_shape_t(type(x), (3, -1), 'array'), x, m.UInt32(1, 0))
        dr.unravel(dr.replace_shape_t(type(x), (2, -1), 'array'), x)
        dr.unravel(dr.replace_shape_t(type(x), (2, -1), 'array'), x, order='C')
        dr.reshape(dr.tensor_t(type(x)), x, (-1, 2))
        dr.meshgrid(y := dr.detach(x), y[:2], y[1:4])
        dr.meshgrid(x, dr.detach(x)[:2], indexing='ij')
        dr.concat([x, x[:2]])
        dr.stack([x, x + 1], axis=1)
        dr.column_stack([x, x]), dr.vstack([x, x]), dr.hstack([x, x]), dr.dstack([x, x])
        dr.tile(x, (2, 2))
        dr.compress(x > 2)
        dr.argmin(x), dr.argmax(x)
        dr.block_reduce(dr.ReduceOp.Max, dr.detach(x), 4)
        dr.prefix_reduce(dr.ReduceOp.Mul, dr.detach(x))
        """,
    ),
    (
        FLAT[:2] + FLAT_INTEGERS,
        """
        dr.sort(dr.detach(x), descending=True), dr.argsort(x), dr.median(x, return_index=True)
        dr.scatter_reduce(dr.ReduceOp.Max, y := dr.detach(x) + 0, dr.detach(x), m.UInt32(1)), y
        dr.scatter_exch(y := dr.detach(x) + 1, 7, m.UInt32(2, 4)), y
        dr.binary_search(0, 5, lambda k: dr.gather(type(x), dr.sort(x), k) < x)
        """,
    ),
    (
        FLAT_INTEGERS[:1],
        """
        dr.scatter_inc(y := m.UInt32(x), m.UInt32(2, 4)), y
        dr.scatter_cas(y := x + 0, x[2], 9, m.UInt32(2, 4))[0], y
        dr.slice_index(m.UInt32, (4, 9), (slice(None, None, -2), None, x))
        """,
    ),
    (
        TENSORS + INTEGER_TENSORS + SCALAR_TENSORS,
        """
        x[1], x[:, -1], x[..., None, 1::2], x[0, 1, 2], x[::-1]
        x + x[0], x * x[:, :1, :1]
        dr.sum(x, axis=(0, 2), keepdims=True)
        dr.cumsum(x, axis=(1, 2))
        dr.reshape(x, (4, -1))
        dr.transpose(x)
        dr.swapaxes(x, 0, 1)
        dr.moveaxis(x, (0, 1), (2, 0))
        dr.squeeze(x[:1]), dr.expand_dims(x, (0, -1))
        dr.split(x, 2, axis=2), dr.split(x, [1], axis=1), dr.array_split(x, 3, axis=-1)
        dr.take(x, 1, axis=1)
        """,
    ),
    (
        TENSORS + INTEGER_TENSORS,
        """
        x[m.UInt32(1, 0, 1)], x[:, m.Int32(-1, 0), m.UInt32(3, 1)]
        x[m.UInt32(1), :, m.UInt32(0, 2)]
        setitem(y := x + 1, (0, slice(1, None)), x[1, :2].array), y
        x[0].T
        x.mT
        dr.concat([x, x[:, :1]], axis=1), dr.concat([x, x], axis=None)
        dr.stack([x, x + 1], axis=-1), dr.row_stack([x, x])
        dr.tile(x, (2, 1)), dr.repeat(x, 2, axis=1), dr.repeat(x, 2)
        dr.take(x, m.UInt32(2, 0), axis=1), dr.take(x, m.UInt32(1))
        dr.sort(dr.detach(x)), dr.argsort(x, axis=0, descending=True)
        dr.argmin(x), dr.argmax(x, axis=1), dr.argmin(x, axis=-1, keepdims=True)
        dr.median(x, axis=(0, 2), keepdims=True, return_index=True)
        dr.upsample(x, scale_factor=[2, 3])
        """,
    ),
    (
        TENSORS,
        """
        dr.var(x), dr.std(x, axis=1, ddof=1, keepdims=True)
        dr.take_interp(x, 1.25, axis=1), dr.take_interp(x, -0.5)
        x @ x[0].T, x @ x[0, 0], dr.matmul(x, x, At=True), dr.matmul(x, x, Bt=True)
        dr.convolve(x, [1, -2, 4, 8], axis=(1, 2))
        dr.convolve(x, lambda p: 3 + p, 2, axis=-1, boundary='wrap', normalize=True)
        [dr.convolve(x, [1, 2, 4], boundary=b) for b in ('nearest', 'reflect', 'mirror')]
        [dr.convolve(x, f, 2) for f in ('box', 'linear', 'hamming', 'cubic', 'lanczos', 'gaussian')]
        [dr.resample(x, (2, 7, 3), f) for f in ('box', 'linear', 'hamming', 'lanczos', 'gaussian')]
        [dr.resample(x, (2, 2, 9), boundary=b) for b in ('nearest', 'wrap', 'reflect', 'mirror')]
        dr.resample(x, (2, 3, 7), lambda p: max(0, 1 - abs(p)) * (2 + p), 1)
        """,
    ),
]


def flatten(result):
    if isinstance(result, list | tuple):
        return [leaf for item in result for leaf in flatten(item)]
    return [result]


def observe(library, expression, module, name, shape):
    """Returns the type name and the values of each result, and then the input's gradient."""
    dr, m = importlib.import_module(library), importlib.import_module(f"{library}.{module}")
    dtype = getattr(m, name)
    # Distinct values, so that no gradient depends on how ties are broken.
    data = np.random.default_rng(0).permutation(np.prod(shape)).reshape(shape) + 1
    x = dtype((data / 4 + 0.5 if dr.is_float_v(dtype) else data).tolist())
    differentiable = dr.is_diff_v(x) and dr.is_float_v(x)
    if differentiable:
        dr.enable_grad(x)
    results = flatten(eval(expression, {"dr": dr, "m": m, "x": x, "setitem": setitem}))
    seen = []
    for result in results:
        kind = f"{type(result).__module__.removeprefix(library)}.{type(result).__name__}"
        seen.append((kind, np.array(result.numpy() if dr.is_array_v(result) else result or 0)))
    outputs = [dr.ravel(result) for result in results if dr.grad_enabled(result)]
    if differentiable and outputs:
        dr.backward(sum(dr.sum(y * dr.cos(dr.arange(type(y), len(y)))) for y in outputs))
        seen.append(("gradient", np.array(dr.grad(x).numpy())))
    return seen


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("expression", "module", "name", "shape"),
    [
        pytest.param(line.strip(), *source, id=f"{source[0]}.{source[1]}: {line.strip()}")
        for family, lines in CASES
        for line in lines.strip().splitlines()
        for source in family
    ],
)
def test_results_match(expression, module, name, shape):
    expected = observe("drjit", expression, module, name, shape)
    ours = observe("tracejit", expression, module, name, shape)
    assert [(kind, x.shape) for kind, x in ours] == [(kind, x.shape) for kind, x in expected]
    for (_, a), (_, b) in zip(ours, expected, strict=True):
        tolerance = 5e-3 if name == "Float16" else 1e-4
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance)
