"""Gathers by index arithmetic, and their transposes, against NumPy on wide grids."""

import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tracejit as tj

TIERS = [tj.JitFlag.ForceInterpreter, tj.JitFlag.ForceCompiler]

# Each gives an index, or an index and a mask, from the lanes of a grid with rows of `w`.
STENCILS = {
    "east": lambda x, i, w, n: i // w * w + (i % w + 1) % w,
    "north": lambda x, i, w, n: (i // w + n // w - 1) % (n // w) * w + i % w,
    "diagonal": lambda x, i, w, n: (i // w + 1) % (n // w) * w + (i + w - 3) % w,
    "ring": lambda x, i, w, n: (i + w + 1) % n,
    "ring of a grid": lambda x, i, w, n: (i // w * w + i % w + w + 1) % n,
    "clamped": lambda x, i, w, n: i - i % w + x.minimum(i % w + 2, w - 1),
    "clamped below": lambda x, i, w, n: x.maximum(i // w, 1) * w - w + i % w,
    "chosen": lambda x, i, w, n: x.where(i % w == 0, i, i - 1),
    "masked": lambda x, i, w, n: (i - 1, i % w > 0),
    "masked twice": lambda x, i, w, n: (i + w + 1, (i % w != w - 1) & ~(i >= n - w)),
    "flipped": lambda x, i, w, n: i // w * w + (w - 1 - i % w),
    "transposed": lambda x, i, w, n: i % w * (n // w) + i // w,
    "halved": lambda x, i, w, n: i >> 1,
}


def check(T, stencil, w, n):
    noise = np.random.default_rng(0)
    data, weights = noise.integers(-9, 9, (2, n)).astype(np.float32)
    ours, theirs = (
        stencil(tj, tj.arange(T.UInt32, n), w, n),
        stencil(np, np.arange(n, dtype=np.uint32), w, n),
    )
    ours = ours if isinstance(ours, tuple) else (ours, True)
    index, mask = theirs if isinstance(theirs, tuple) else (theirs, np.ones(n, bool))

    def pull(u):
        return tj.vjp(lambda u: tj.gather(T.Float, u, *ours), T.Float(data))[1](u)[0]

    gathered = np.where(mask, data[np.where(mask, index, 0)], 0)
    assert_array_equal(tj.gather(T.Float, T.Float(data), *ours).numpy(), gathered)
    transposed, pullback = tj.vjp(pull, T.Float(weights))
    assert_array_equal(transposed.numpy(), np.bincount(index[mask], weights[mask], n))
    assert_array_equal(pullback(T.Float(data))[0].numpy(), gathered)


@pytest.mark.parametrize("tier", TIERS)
@pytest.mark.parametrize(("rows", "w"), [(17, 64), (31, 37)])
@pytest.mark.parametrize("name", STENCILS)
def test_a_stencil_and_its_transposes_are_exact(T, name, rows, w, tier):
    with tj.scoped_set_flag(tier):
        check(T, STENCILS[name], w, rows * w)


@pytest.mark.parametrize("seed", range(4))
def test_random_index_arithmetic_is_exact(T, seed):
    rng = random.Random(seed)
    for _ in range(40):
        shape = [rng.choice([2, 3, 5]), rng.choice([16, 19, 24]), rng.choice([32, 35])]
        rng.shuffle(shape)
        moves = [
            (rng.choice(["wrap", "clamp", "mask", "flip", "mirror"]), rng.randrange(-2, 3))
            for _ in shape
        ]

        def stencil(x, i, _, n, shape=shape, moves=moves):
            index, mask, step = 0 * i, i < n, n
            for size, (kind, by) in zip(shape, moves, strict=True):
                step //= size
                c = i // step % size
                moved = c + by if by >= 0 else c - -by
                if kind == "wrap":
                    moved = (c + (size + by)) % size
                elif kind == "clamp":
                    moved = x.minimum(x.maximum(c + (2 + by), 2) - 2, size - 1)
                elif kind == "flip":
                    moved = size - 1 - c
                elif kind == "mirror":
                    moved = x.where(moved < size, moved, size - 1 - c)
                else:
                    mask = mask & (moved < size)
                index = index + moved * step
            return index, mask

        with tj.scoped_set_flag(TIERS[rng.random() < 0.15]):
            check(T, stencil, 0, int(np.prod(shape)))


@pytest.mark.parametrize("tier", TIERS)
@pytest.mark.parametrize(
    "key",
    [np.s_[1:-1, 2:], np.s_[::-1, 1:-1], np.s_[:, ::-1], np.s_[3:], np.s_[::2, 1:], np.s_[:, :9]],
)
def test_slices_are_read_and_written_with_exact_gradients(T, key, tier):
    data, weights = np.random.default_rng(0).integers(-9, 9, (2, 130, 21)).astype(np.float64)

    def f(u):
        v = 3 * u
        v[key] = u[key] * T.TensorXf64(weights[key])
        return v

    scale = np.full(data.shape, 3.0)
    scale[key] = weights[key]
    with tj.scoped_set_flag(tier):
        value, pullback = tj.vjp(f, T.TensorXf64(data))
        assert_array_equal(value.numpy(), scale * data)
        assert_array_equal(pullback(T.TensorXf64(weights))[0].numpy(), scale * weights)


@pytest.mark.parametrize("name", ["east", "diagonal", "clamped", "masked"])
def test_the_transpose_of_a_stencil_scatters_and_checks_nothing(T, name):
    index = STENCILS[name](tj, tj.arange(T.UInt32, 2048), 32, 2048)
    index = index if isinstance(index, tuple) else (index,)
    u = T.Float(np.arange(2048))
    gradient = tj.grad(lambda u: tj.sum(tj.sin(tj.gather(T.Float, u, *index))))(u)
    assert gradient.state == tj.VarState.Unevaluated
    graph = tj.graphviz(as_string=True)
    assert "gather" in graph and "scatter" not in graph and "check" not in graph


@pytest.mark.parametrize("mode", ["edge", "wrap", "reflect", "symmetric", "constant"])
@pytest.mark.parametrize("margin", [1, 2])
@pytest.mark.parametrize("tier", TIERS)
def test_slices_of_a_padded_field_are_exact_at_every_step(T, mode, margin, tier):
    # Each element's number counts how often it is read.
    numbers = np.arange(1, 1 + 40 * 48).reshape(40, 48)
    padded = np.pad(numbers, margin, mode=mode)
    keys = [np.s_[1:-1, 2:], np.s_[:-2, :-2], np.s_[2:-2, 2:-2], np.s_[::-1, 1:], np.s_[:, ::2]]
    field = T.TensorXf(numbers)
    tj.enable_grad(field)
    with tj.scoped_set_flag(tier):
        parts = [(key, tj.pad(field, margin, mode=mode)[key]) for key in keys * 2]
        for key, part in parts:
            assert_array_equal(part.numpy(), padded[key])
        tj.backward(sum(tj.sum(part.array) for _, part in parts))
        reads = sum(np.bincount(padded[key].ravel(), minlength=numbers.size + 1) for key in keys)
        assert_array_equal(tj.grad(field).numpy().ravel(), 2 * reads[1:])


def test_the_transpose_of_repeated_edges_scatters_nothing(T):
    field = T.TensorXf(np.ones((40, 48)))
    gradient = tj.grad(lambda u: tj.sum(tj.sin(tj.pad(u, 1, mode="edge")).array))(field)
    assert "scatter" not in tj.graphviz(as_string=True)
    reads = np.outer([2, *[1] * 38, 2], [2, *[1] * 46, 2])
    np.testing.assert_allclose(gradient.numpy(), reads * np.cos(1), rtol=1e-5)


def test_an_index_formula_that_leaves_the_array_still_raises(T):
    i = tj.arange(T.UInt32, 2048)
    for index in (i + 1, i - 1, i // 32 * 32 + (i + 1) % 33):
        with pytest.raises(IndexError):
            tj.gather(T.Float, T.Float(np.arange(2048)), index).numpy()
