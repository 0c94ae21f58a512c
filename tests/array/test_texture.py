"""Textures, against a NumPy model of padding and of the filters' kernels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tracejit as tj
from tracejit import scalar

PADDING = {tj.WrapMode.Repeat: "wrap", tj.WrapMode.Clamp: "edge", tj.WrapMode.Mirror: "symmetric"}
KERNELS = {
    "nearest": lambda d: 1.0 * (d < 0.5),
    "linear": lambda d: np.maximum(1 - d, 0),
    "cubic": lambda d: (np.maximum(2 - d, 0) ** 3 - 4 * np.maximum(1 - d, 0) ** 3) / 6,
}


def model(texels, positions, kernel, wrap=tj.WrapMode.Clamp):
    """Returns (channels, lanes) for positions of shape (axes, lanes), in [-2, 3]."""
    sizes, margin = texels.shape[:-1], 14
    padded = np.pad(texels, [(margin, margin)] * len(sizes) + [(0, 0)], PADDING[wrap])
    lanes = []
    for position in positions.T:
        value = padded
        for size, x in zip(sizes, position[::-1], strict=True):
            centers = np.arange(-margin, size + margin) + 0.5
            value = np.tensordot(KERNELS[kernel](np.abs(centers - x * size)), value, 1)
        lanes.append(value)
    return np.transpose(lanes)


def inputs(axes, channels=2):
    rng = np.random.default_rng(axes)
    return rng.random((3, 4, 5)[:axes] + (channels,)), rng.uniform(-1.5, 2.5, (axes, 40))


def look_up(T, texels, position, kernel, wrap=tj.WrapMode.Clamp):
    mode = tj.FilterMode.Nearest if kernel == "nearest" else tj.FilterMode.Linear
    texture = getattr(T, f"Texture{len(position)}f64")(texels, filter_mode=mode, wrap_mode=wrap)
    return texture.eval_cubic(position) if kernel == "cubic" else texture.eval(position)


def difference(function, x, axis, step=1e-6):
    shift = step * np.eye(len(x))[axis][:, None]
    return (function(x + shift) - function(x - shift)) / (2 * step)


@pytest.mark.parametrize("axes", [1, 2, 3])
@pytest.mark.parametrize("wrap", PADDING)
@pytest.mark.parametrize("kernel", KERNELS)
def test_lookup_and_both_gradients_follow_the_model(T, axes, wrap, kernel):
    texels, positions = inputs(axes)
    tensor, position = T.TensorXf64(texels), getattr(T, f"Array{axes}f64")(positions)
    tj.enable_grad(tensor, position)
    result = look_up(T, tensor, position, kernel, wrap)
    assert_allclose(result.numpy(), model(texels, positions, kernel, wrap), atol=1e-12)

    tj.backward(tj.sum(result))
    direction = np.random.default_rng(9).random(texels.shape)
    assert_allclose(
        np.sum(tensor.grad.numpy() * direction), model(direction, positions, kernel, wrap).sum()
    )
    for axis in range(axes):
        slope = difference(lambda x: model(texels, x, kernel, wrap).sum(0), positions, axis)
        assert_allclose(position.grad[axis].numpy(), slope, atol=1e-6)


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_spline_gradient_and_hessian_are_its_derivatives(T, axes):
    texels, positions = inputs(axes, channels=1)
    texture = getattr(T, f"Texture{axes}f64")(texels, wrap_mode=tj.WrapMode.Repeat)
    vector = getattr(T, f"Array{axes}f64")
    _, (gradient,), (hessian,) = texture.eval_cubic_hessian(vector(positions))
    for axis in range(axes):
        slope = difference(lambda x: model(texels, x, "cubic", tj.WrapMode.Repeat), positions, axis)
        assert_allclose(gradient[axis].numpy(), slope[0], atol=1e-6)
        row = difference(
            lambda x: texture.eval_cubic_grad(vector(x))[1][0].numpy(), positions, axis
        )
        assert_allclose(hessian.numpy().reshape(axes, axes, -1)[axis], row, atol=1e-5)


def test_gradient_flows_through_lookups_in_a_symbolic_loop(T):
    texels, positions = inputs(2, channels=1)
    tensor = T.TensorXf64(texels)
    tj.enable_grad(tensor)
    texture = T.Texture2f64(tensor)
    _, _, total = tj.while_loop(
        (T.UInt32(0), T.Array2f64(positions), T.Float64(0)),
        lambda i, *_: i < 3,
        lambda i, p, total: (i + 1, p + 0.1, total + texture.eval(p)[0]),
        mode="symbolic",
    )
    expected = sum(model(texels, positions + 0.1 * k, "linear")[0] for k in range(3))
    assert_allclose(total.numpy(), expected)
    tj.backward(total)
    assert_allclose(np.sum(tensor.grad.numpy() * texels), expected.sum())


def test_inactive_lanes_give_zero_whatever_their_position(T):
    tensor, position = T.TensorXf([[1], [3]]), T.Float(0.5, np.nan)
    tj.enable_grad(tensor, position)
    value = T.Texture1f(tensor).eval(position, T.Bool(True, False))[0]
    tj.backward(value)
    assert [list(value), list(position.grad), list(tensor.grad.array)] == [
        [2, 0],
        [4, 0],
        [0.5] * 2,
    ]


def test_far_positions_clamp_to_the_edge(T):
    texture = T.Texture1f(T.TensorXf([[1], [3]]))
    assert_allclose(texture.eval_cubic(T.Float(-1e20, 1e20))[0].numpy(), [1, 3], rtol=1e-6)


def test_fetch_lists_the_corners_with_x_fastest(T):
    texture = T.Texture2f(np.arange(6).reshape(2, 3, 1))
    assert [corner[0][0] for corner in texture.eval_fetch([0.6, 0.5])] == [1, 2, 4, 5]


def test_srgb_bytes_decode_except_for_alpha(T):
    texture = T.Texture1f8u(np.array([[0, 188, 255, 51, 10]], np.uint8), srgb=True)
    assert_allclose(texture.eval(0.5).numpy()[:, 0], [0, 0.502886, 1, 0.2, 0.003035], atol=1e-6)


def test_changes_to_the_tensor_wait_for_update_inplace(T):
    texture = T.Texture1f(T.TensorXf([[1]]))
    texture.tensor()[0, 0] = 5
    assert texture.eval(0.5)[0][0] == 1
    texture.update_inplace()
    assert texture.eval(0.5)[0][0] == 5


def test_writes_in_a_loop_reach_their_texels(T):
    texture = T.Texture2f((2, 3), 2, writable=True)

    def body(x, y):
        texture.write(T.Array2u(x, y), [T.Float(x), T.Float(y) + 10])
        return x + 1, y

    tj.while_loop((T.UInt32(0), T.UInt32(0, 1)), lambda x, _: x < 3, body)
    expected = [[[x, y + 10] for x in range(3)] for y in range(2)]
    assert_array_equal(texture.tensor().numpy(), expected)


def test_a_write_past_the_end_of_a_row_is_an_error(T):
    texture = T.Texture2f((2, 3), 1, writable=True)
    with pytest.raises(IndexError, match="index 3"):
        texture.write(T.Array2u([0, 3], 0), [T.Float(1)])
        texture.value().numpy()


def test_scalar_textures_give_numbers():
    texels, positions = inputs(2, channels=5)
    value = scalar.Texture2f(texels).eval_cubic(positions[:, 0].tolist())
    assert_allclose(list(value), model(texels, positions[:, :1], "cubic")[:, 0], rtol=1e-4)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda T: T.Texture2f((2,), 1),
        lambda T: T.Texture2f((2, 0), 1),
        lambda T: T.Texture2f((2, 2), 1, srgb=True),
        lambda T: T.Texture2f(np.ones((2, 2))),
        lambda T: T.Texture1f((2,), 1).set_value(T.Float(1, 2, 3)),
        lambda T: T.Texture1f((2,), 1).write([0], [1]),
        lambda T: T.Texture1f((2,), 1, writable=True).write([0], [1, 2]),
    ],
)
def test_misuse_is_refused(T, misuse):
    with pytest.raises(RuntimeError, match="Texture"):
        misuse(T)
