"""Reshaping, joining, repeating and selecting, against NumPy."""

import numpy as np
import pytest
from linear_maps import assert_linear_map, assert_matches, launches, sample

import tracejit as dr
from tracejit import scalar

# Each runs on both libraries, with a tensor of shape (2, 3, 2).
REARRANGEMENTS = {
    "reshape": lambda lib, t: lib.reshape(t, (4, -1)),
    "reshape_columns": lambda lib, t: lib.reshape(t, (3, 4), order="F"),
    "ravel": lambda lib, t: lib.ravel(t, order="F"),
    "transpose": lambda lib, t: lib.transpose(t),
    "permute": lambda lib, t: lib.transpose(t, (1, -1, 0)),
    "T": lambda lib, t: t[0].T,
    "mT": lambda lib, t: t.mT,
    "T_twice": lambda lib, t: t.mT + 2 * t.mT,
    "swapaxes": lambda lib, t: lib.swapaxes(t, 0, -2),
    "moveaxis": lambda lib, t: lib.moveaxis(t, (0, 1), (-1, 0)),
    "expand_dims": lambda lib, t: lib.expand_dims(t, (0, -2)),
    "squeeze": lambda lib, t: lib.squeeze(t[:1, :, :1]),
    "squeeze_one": lambda lib, t: lib.squeeze(t[:1, :, :1], -1),
    "concat": lambda lib, t: lib.concat([t, t[:, :0], t[:, 1:] * 2], axis=1),
    "concat_flat": lambda lib, t: lib.concat([t, t[0]], axis=None),
    "concat_constant": lambda lib, t: lib.concat([t * 0, t], axis=-1),
    "stack": lambda lib, t: lib.stack([t, -t, t], axis=-2),
    "stack_numbers": lambda lib, t: lib.stack([t[0, 0, 0], t[1, 1, 1]]),
    "hstack": lambda lib, t: lib.hstack([t, t]),
    "hstack_vectors": lambda lib, t: lib.hstack([t[0, 0], t[1, :, 1]]),
    "vstack": lambda lib, t: lib.vstack([t[0, 0], t[1]]),
    "dstack": lambda lib, t: lib.dstack([t[:, :, 0], t]),
    "column_stack": lambda lib, t: lib.column_stack([t[0, :, 0], t[1]]),
    "split": lambda lib, t: lib.split(t, 3, axis=1)[2],
    "split_at": lambda lib, t: lib.split(t, [1, 9], axis=1)[1],
    "array_split": lambda lib, t: lib.array_split(t, 2, axis=1)[0],
    "tile": lambda lib, t: lib.tile(t, 2),
    "tile_axes": lambda lib, t: lib.tile(t, (2, 1, 3, 1)),
    "tile_never": lambda lib, t: lib.tile(t, 0),
    "repeat": lambda lib, t: lib.repeat(t, 2),
    "repeat_axis": lambda lib, t: lib.repeat(t, 3, axis=1),
    "repeat_counts": lambda lib, t: lib.repeat(t, [2, 0, 3], axis=1),
    "repeat_single": lambda lib, t: lib.repeat(t[:1], [3], axis=0),
    "take": lambda lib, t: lib.take(t, -1, axis=1),
    "take_many": lambda lib, t: lib.take(t, [2, 2, 0], axis=1),
}


@pytest.mark.parametrize("name", REARRANGEMENTS)
def test_rearrangements_follow_numpy(T, name):
    f = REARRANGEMENTS[name]
    assert_linear_map(T.TensorXf, sample(2, 3, 2), lambda t: f(dr, t), lambda t: f(np, t))


@pytest.mark.parametrize("order", "CF")
def test_nested_arrays_ravel_and_unravel(T, order):
    assert_linear_map(
        T.Matrix2f, sample(2, 2, 3), lambda m: dr.ravel(m, order), lambda m: m.ravel(order)
    )
    assert_linear_map(
        T.Float,
        sample(12),
        lambda x: dr.unravel(T.Matrix2f, x, order),
        lambda x: x.reshape((2, 2, 3), order=order),
    )
    assert_linear_map(
        T.Array2f,
        sample(2, 3),
        lambda v: dr.reshape(T.Array3f, v, (3, -1), order),
        lambda v: v.reshape((3, 2), order=order),
    )


def test_ravel_broadcasts_narrow_components_and_sums_their_gradient(T):
    v = T.Array2f([1, 2, 3], 7)
    dr.enable_grad(v)
    flat = dr.ravel(v)
    assert_matches(flat, [1, 7, 2, 7, 3, 7])
    dr.backward(flat * dr.arange(T.Float, 6))
    assert_matches(v.x.grad, [0, 2, 4])
    assert_matches(v.y.grad, [9])


def test_ravel_writes_all_components_in_one_launch(T):
    v = T.Array4f(sample(4, 100))
    dr.eval(v)
    assert launches(lambda: dr.ravel(v * 2)) == 1


def test_scalar_arrays_ravel_and_unravel():
    flat = dr.ravel(scalar.Matrix2f(1, 2, 3, 4))
    assert list(flat) == [1, 3, 2, 4]
    assert list(dr.unravel(scalar.Array4f, flat)) == [1, 3, 2, 4]


def test_shrinking_keeps_the_first_lanes_of_a_tree(T):
    tree = {"x": T.Float(1, 2, 3), "v": T.Array2f([4, 5, 6], 7), "name": "kept"}
    result = dr.reshape(tree, shape=2, shrink=True)
    assert_matches(result["x"], [1, 2])
    assert_matches(result["v"], [[4, 5], [7, 7]])
    assert result["name"] == "kept"


@pytest.mark.parametrize("shape", [(4, 2), (-1, -1), (4, -1), (0, -1), (-2, -3), (1 << 40,) * 2])
def test_a_shape_that_does_not_fit_is_refused(T, shape):
    with pytest.raises((RuntimeError, ValueError), match="shape"):
        dr.reshape(dr.arange(T.TensorXf, 6), shape)


def test_parts_that_do_not_fit_are_refused(T):
    t = dr.zeros(T.TensorXf, (2, 3))
    for parts in ([t, t.T], [t, t[0]], [t, T.TensorXi(t)], t):
        with pytest.raises(TypeError):
            dr.concat(parts)
    with pytest.raises(RuntimeError, match="once"):
        dr.transpose(t, (0, 0))
    with pytest.raises(RuntimeError, match="array_split"):
        dr.split(t, 2, axis=1)


def test_reverse_takes_any_axis(T):
    data = sample(3, 4)
    for dtype in (T.TensorXf, T.Array3f):
        assert_matches(dr.reverse(dtype(data)), data[::-1])
        assert_matches(dr.reverse(dtype(data), axis=1), data[:, ::-1])
    assert dr.reverse((1, 2)) == (2, 1)


def test_tile_and_repeat_reach_into_trees(T):
    tree = [T.Array2f([1, 2], 3), "kept"]
    assert_matches(dr.tile(tree, 2)[0], [[1, 2, 1, 2], [3, 3, 3, 3]])
    assert_matches(dr.repeat(tree, T.UInt32(1, 2))[0], [[1, 2, 2], [3, 3, 3]])
    with pytest.raises(ValueError, match="-1"):
        dr.repeat(tree, [2, -1])


@pytest.mark.parametrize("indexing", ["xy", "ij"])
def test_meshgrid_is_numpys_raveled(T, indexing):
    axes = [sample(n, seed=n) for n in (2, 3, 4)]
    grids = dr.meshgrid(*map(T.Float, axes), indexing=indexing)
    for ours, expected in zip(grids, np.meshgrid(*axes, indexing=indexing), strict=True):
        assert_matches(ours, expected.ravel())


def test_meshgrid_sums_the_gradients_of_all_coordinates(T):
    def stacked(lib, x):
        return lib.concat([lib.ravel(grid) for grid in lib.meshgrid(x, x[:2], x[1:4])])

    assert_linear_map(T.Float, sample(6), lambda x: stacked(dr, x), lambda x: stacked(np, x))


@pytest.mark.parametrize("size", [1, 2, 7, 8, 100])
def test_binary_search_finds_insertion_points(T, size):
    table, queries = np.sort(sample(size)), sample(50, seed=1) * 1.2
    found = dr.binary_search(
        0, size, lambda k: dr.gather(T.Float, T.Float(table), k) < T.Float(queries)
    )
    assert_matches(found, np.searchsorted(table, queries))


def test_take_interp_is_differentiable_by_position(T):
    t = T.TensorXf([[0, 10, 30], [1, 2, 7]])
    assert_matches(dr.take_interp(t, 1.5, axis=1), [20, 4.5])
    position = T.Float(-0.5, 1.25, 3)
    dr.enable_grad(position)
    result = dr.take_interp(t, position, axis=1)
    assert_matches(result, [[-5, 15, 50], [0.5, 3.25, 12]])
    dr.backward(result)
    assert_matches(position.grad, [11, 25, 25])


def test_upsample_repeats_elements_and_filters_textures(T):
    data = sample(2, 3, 2)
    expected = data.repeat(2, 0).repeat(3, 1)
    assert_matches(dr.upsample(T.TensorXf(data), shape=[4, 9]), expected)
    assert_matches(dr.upsample(T.TensorXf(data), scale_factor=[2, 3]), expected)
    texture = T.Texture2f(T.TensorXf([[[0], [4]]]))
    assert_matches(dr.upsample(texture, shape=[2, 4]).tensor(), [[[0], [1], [3], [4]]] * 2)


def test_slice_picks_lanes_of_a_tree(T):
    tree = {"v": T.Array2f([1, 2, 3], 9), "x": T.Int32(4, 5, 6), "n": None}
    lane = dr.slice(tree, -1)
    assert type(lane["v"]) is scalar.Array2f
    assert (list(lane["v"]), lane["x"], lane["n"]) == ([3, 9], 6, None)
    assert_matches(dr.slice(tree, T.UInt32(2, 0))["v"], [[3, 1], [9, 9]])
