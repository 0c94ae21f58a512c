"""Test matrices, and the two ways to give them to `linalg`."""

import numpy as np

import tracejit as tj

SUFFIXES = {np.float16: "16", np.float32: "", np.float64: "64"}
FLOATS = [np.float32, np.float64]
# How matrices are given, and their size. Tensors of more than four rows go to Eigen.
FORMS = [("lanes", 2), ("lanes", 3), ("lanes", 4), ("tensor", 1), ("tensor", 3), ("tensor", 6)]


def tensor(T, x):
    x = np.asarray(x)
    return getattr(T, f"TensorXf{SUFFIXES[x.dtype.type]}")(x)


def given(T, form, x):
    """A batch of matrices or vectors, whose first axis is the batch."""
    if form == "tensor":
        return tensor(T, x)
    name = f"{'Matrix' if x.ndim == 3 else 'Array'}{x.shape[1]}f{SUFFIXES[x.dtype.type]}"
    return getattr(T, name)(np.ascontiguousarray(np.moveaxis(x, 0, -1)))


def read(x):
    """The reverse, in double precision, of an array or a tuple of them."""
    tj.eval(x)
    if isinstance(x, tuple):
        return [read(each) for each in x]
    values = np.array(x.numpy(), float)
    return values if tj.is_tensor_v(x) else np.moveaxis(values, -1, 0)


def mT(x):
    return np.swapaxes(x, -1, -2)


def rotations(rng, count, size):
    q = np.linalg.qr(rng.normal(size=(count, size, size)))[0]
    q[..., 0] *= np.linalg.det(q)[:, None]
    return q


def with_spectrum(rng, values, symmetric=False):
    u, v = (rotations(rng, *values.shape) for _ in range(2))
    return u * values[:, None] @ mT(u if symmetric else v)


def awkward(size, dtype, symmetric=False, count=24):
    """Random, graded, clustered, singular and sparse matrices, and huge and tiny ones."""
    rng = np.random.default_rng(size)
    info, shape = np.finfo(dtype), (count, size)
    spectra = [
        rng.normal(size=shape),
        float(info.eps) ** rng.uniform(0, 1.2, shape),
        1 + rng.normal(size=shape) * float(info.eps) ** rng.uniform(0.2, 1, (count, 1)),
        rng.integers(-1, 3, shape).astype(float),
        rng.normal(size=shape) * (float(info.max) / 64),
        rng.normal(size=shape) * (float(info.tiny) / float(info.eps) * 64),
    ]
    sparse = rng.integers(-2, 3, (count, size, size)) * (rng.random((count, size, size)) < 0.5)
    eye = np.eye(size)
    plain = np.concatenate(
        [sparse, [0 * eye, eye, -eye, eye[::-1], 1 + 0 * eye, np.eye(size, k=1)]]
    )
    a = np.concatenate([*(with_spectrum(rng, s, symmetric) for s in spectra), plain])
    return (a / 2 + mT(a) / 2 if symmetric else a).astype(dtype)


def regular(size, count=3, seed=0, symmetric=False):
    """Matrices with well separated positive singular values or eigenvalues."""
    rng = np.random.default_rng(seed)
    values = 1 + 0.5 * np.arange(size) + rng.uniform(0, 0.2, (count, size))
    return with_spectrum(rng, values, symmetric)


def size_of(a):
    """The largest entry of each matrix, or 1 for zeros, in a shape that broadcasts with it."""
    largest = np.abs(a).max(axis=(1, 2), keepdims=True).astype(float)
    return np.where(largest > 0, largest, 1)


def assert_small(error, dtype, units):
    worst = np.abs(error).max(initial=0) / np.finfo(dtype).eps
    assert worst <= units, f"off by {worst:.3g} times epsilon"


def assert_orthonormal(q, dtype, units):
    assert_small(mT(q) @ q - np.eye(q.shape[-1]), dtype, units)
