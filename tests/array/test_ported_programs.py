"""What programs written for Dr.Jit rely on without saying so."""

import itertools

import numpy as np
import pytest

import tracejit as tj
from tracejit import scalar

NAN = float("nan")


def tracked(x):
    tj.enable_grad(x)
    return x


def values(x):
    return np.array(x).ravel().tolist()


def test_a_full_swizzle_of_a_quaternion_is_a_quaternion(T):
    for module in (T, scalar):
        q = module.Quaternion4f(1, 2, 3, 4)
        assert values(tj.conj(q.wzyx)) == [-4, -3, -2, 1]
        assert values(q.xyzw * q.xyzw) == values(q * q)
        assert type(q.zyx) is module.Array3f
        q.wzyx = 5
        assert values(q) == [5, 5, 5, 5]


def test_a_ray_in_the_plane_of_a_box_hits_it(T):
    origin, direction = T.Array3f(T.Float(0, 0.5), 0.5, -1), T.Array3f(0, 0, 1)
    t0, t1 = (0 - origin) * tj.rcp(direction), (1 - origin) * tj.rcp(direction)
    assert list(tj.max(tj.minimum(t0, t1)) <= tj.min(tj.maximum(t0, t1))) == [True, True]


@pytest.mark.parametrize(("ours", "numpys"), [(tj.min, np.fmin), (tj.max, np.fmax)])
def test_the_extremes_of_components_skip_nan(T, ours, numpys):
    for items in [*itertools.permutations([NAN, 1.0, 2.0]), (NAN, NAN, NAN)]:
        for cls in (T.Array3f, T.ArrayXf, T.Array3f16, scalar.Array3f, scalar.ArrayXf, list):
            np.testing.assert_array_equal(values(ours(cls(items))), [numpys.reduce(items)])
        assert np.isnan(values(ours(T.Float(items))) + values(ours(T.TensorXf(items)))).all()


def test_the_gradient_of_an_extreme_passes_a_nan_by(T):
    v = tracked(T.Array3f(NAN, 1, 2))
    tj.backward(tj.min(v) + 10 * tj.max(v))
    assert values(v.grad) == [0, 1, 10]


@pytest.mark.parametrize("width", [1, 2, 3])
def test_a_real_numpy_vector_beside_a_complex_array_gives_lanes(T, width):
    z, lanes = T.Complex2f(5, 1), np.arange(1.0, width + 1)
    np.testing.assert_allclose((z * lanes).numpy(), (5 + 1j) * lanes)
    np.testing.assert_allclose((z + lanes).numpy(), 5 + 1j + lanes)
    np.testing.assert_allclose((z / lanes).numpy(), (5 + 1j) / lanes)
    np.testing.assert_allclose(T.Complex2f(lanes).numpy(), lanes)
    assert values((z * [1, 2]).numpy()) == [3 + 11j]


@pytest.mark.parametrize("kind", [list, tuple, np.array])
def test_a_sequence_of_booleans_masks(T, kind):
    mask = kind([True, False, True])
    for cls in (T.Float, T.UInt32, T.Array3f, T.TensorXf, scalar.Array3i):
        x = cls([6, 7, 8])
        assert values(x & mask) == [6, 0, 8]
        x &= mask
        assert values(x) == [6, 0, 8]


def test_a_numpy_float_of_rank_zero_is_a_number(T):
    assert type(T.Float(1) * np.array(2.0)) is T.Float


@pytest.mark.parametrize("kind", [np.ndarray.tolist, np.array])
@pytest.mark.parametrize("rows", [2, 3, 5])
def test_a_table_of_numbers_multiplies_a_vector_as_a_matrix(T, kind, rows):
    table, vector = np.arange(3.0 * rows).reshape(rows, 3), [1, 2, 4]
    for cls in (T.Float, T.Array3f, T.ArrayXf, scalar.Array3f, scalar.ArrayXf):
        assert values(tj.matmul(kind(table), cls(vector))) == values(table @ vector)
        if rows == 3:
            assert values(cls(vector) @ kind(table)) == values(vector @ table)


def test_a_matrix_is_made_from_fewer_levels(T):
    plain, numbers = T.Matrix4f(*range(16)), np.arange(16).reshape(4, 4, 1, 1)
    assert values(T.Matrix2f(T.Array4f(1, 2, 3, 4))) == [1, 2, 3, 4]
    assert values(T.Matrix43f(plain)) == values(numbers.repeat(3, 2))
    assert values(T.Matrix44f(0) + plain) == values(numbers.repeat(4, 2))
    assert values(T.Matrix43f(T.Array3f(1, 2, 3))) == values(np.eye(4)[..., None] * [1, 2, 3])


def test_the_imaginary_part_of_a_real_array_has_its_shape(T):
    for x in (T.Float(1, 2), T.Array2f(T.Float(1, 2, 3)), T.TensorXf([[1, 2]])):
        np.testing.assert_array_equal(x.imag.numpy(), x.numpy().imag, strict=True)
        assert not tj.any(tj.imag(x) != 0, axis=None)
    assert list(tj.imag(T.Complex2f(1, 2))) == [2]
    assert (tj.imag(3.0), tj.imag(1 + 2j)) == (0, 2)


def test_a_grid_of_an_array_and_its_slice_has_the_gradient_of_both(T):
    x, weights = tracked(T.Float(1, 2, 3)), T.Float(1, 2, 3, 4, 5, 6)
    rows, columns = tj.meshgrid(x, x[:2], indexing="ij")
    tj.backward((rows + columns) * weights)
    assert list(x.grad) == [3 + 9, 7 + 12, 11]


def test_copies_made_while_suspended_have_no_derivative(T):
    v, target = tracked(T.Array2f(1, 2)), T.Array2f(0)
    with tj.suspend_grad():
        target.x, target[1] = v
        copies = tj.copy(v), tj.opaque(v), v.yx, tj.cumsum(v), target
    assert tj.grad_enabled(v)
    assert not tj.grad_enabled(copies)


@pytest.mark.parametrize("look", ["tensor", "value", "update_inplace"])
def test_looking_at_a_texture_while_suspended_leaves_it_differentiable(T, look):
    x = tracked(T.Float(3, 4))
    texture = T.Texture1f(T.TensorXf(x, (2, 1)))
    with tj.suspend_grad():
        getattr(texture, look)()
        assert not tj.grad_enabled(texture.tensor() * 2)
    tj.backward(texture.eval([0.5])[0] + tj.sum(texture.value()))
    assert list(x.grad) == [1.5, 1.5]


def test_box_resampling_agrees_with_pillow(T):
    Image = pytest.importorskip("PIL.Image")
    for old, new in itertools.product([7, 13, 30], [3, 6, 12, 14, 20, 26]):
        row = np.arange(old, dtype=np.float32) ** 2
        wanted = np.array(Image.fromarray(row).resize((1, new), Image.BOX)).ravel()
        np.testing.assert_allclose(tj.resample(T.Float(row), (new,), "box").numpy(), wanted, 1e-6)


@pytest.mark.parametrize("op", [op for op in tj.ReduceOp if op is not tj.ReduceOp.Identity])
@pytest.mark.parametrize("name", ["Float16", "Float64", "Int32", "UInt64", "Bool"])
def test_detail_knows_the_reductions_of_each_type(T, op, name):
    cls = getattr(T, name)
    x, index = cls([0, 1, 100]), T.UInt32(0, 1, 2)
    if not tj.detail.can_scatter_reduce(cls, op):
        with pytest.raises(RuntimeError, match="cannot be combined"):
            tj.scatter_reduce(op, x, x, index)
        return
    target = tj.detail.reduce_identity(cls, op, 3)
    tj.scatter_reduce(op, target, x, index)
    assert list(target) == list(x)


@pytest.mark.parametrize("block_size", [1, 4, 10, 11])
def test_block_mkperm_sorts_each_block_stably(T, block_size):
    keys = np.random.default_rng(0).integers(0, 3, 10)
    permutation = tj.detail.block_mkperm(T.UInt32(keys), block_size, 3)
    assert type(permutation) is T.UInt32
    assert list(permutation) == list(np.lexsort((keys, np.arange(10) // block_size)))


def test_the_llvm_version_is_three_numbers():
    with tj.detail.scoped_rtld_deepbind():
        major, _, _ = tj.detail.llvm_version()
    assert major >= 15
