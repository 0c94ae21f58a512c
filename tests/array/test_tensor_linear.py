"""Matrix products, convolution and resampling, against NumPy and Pillow."""

import numpy as np
import pytest
from linear_maps import assert_linear_map, assert_matches, sample
from PIL import Image

import tracejit as dr

PADDING = {
    "zero": "constant",
    "nearest": "edge",
    "wrap": "wrap",
    "reflect": "symmetric",
    "mirror": "reflect",
}


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((2, 3), (3, 4)),
        ((3,), (3,)),
        ((3,), (2, 3, 2)),
        ((2, 2, 3), (3,)),
        ((2, 2, 3), (1, 3, 2)),
        ((2, 1, 2, 3), (3, 3, 1)),
        ((0, 3), (3, 2)),
    ],
    ids=str,
)
def test_matmul_follows_numpy(T, left, right):
    a, b = sample(*left), sample(*right, seed=4)
    assert_linear_map(T.TensorXf, a, lambda x: x @ T.TensorXf(b), lambda x: x @ b)
    assert_linear_map(T.TensorXf, b, lambda x: T.TensorXf(a) @ x, lambda x: a @ x)


@pytest.mark.parametrize("At", [False, True])
@pytest.mark.parametrize("Bt", [False, True])
def test_matmul_transposes_on_request(T, At, Bt):
    a, b = sample(2, 3, 4), sample(4, 5, seed=4)
    stored = T.TensorXf(b.T if Bt else b)
    assert_linear_map(
        T.TensorXf,
        a.mT if At else a,
        lambda x: dr.matmul(x, stored, At=At, Bt=Bt),
        lambda x: (x.mT if At else x) @ b,
    )


def test_matmul_over_an_empty_axis_gives_zeros(T):
    assert_matches(dr.zeros(T.TensorXf, (2, 0)) @ dr.zeros(T.TensorXf, (0, 3)), np.zeros((2, 3)))


def test_matmul_names_shapes_that_do_not_fit(T):
    t = dr.zeros(T.TensorXf, (2, 3))
    with pytest.raises(ValueError, match=r"\(2, 3\) and \(2, 3\)"):
        t @ t


def numpy_convolve(data, taps, axis, boundary):
    def line(x):
        padded = np.pad(x, (len(taps) // 2, (len(taps) - 1) // 2), PADDING[boundary])
        return np.convolve(padded, taps, "valid")

    return np.apply_along_axis(line, axis, data)


@pytest.mark.parametrize("boundary", PADDING)
@pytest.mark.parametrize("size", [1, 4, 11])
def test_convolve_follows_numpy(T, boundary, size):
    taps = sample(size, seed=5)
    assert_linear_map(
        T.TensorXf,
        sample(3, 1, 5),
        lambda t: dr.convolve(t, list(taps), boundary=boundary),
        lambda t: numpy_convolve(
            numpy_convolve(numpy_convolve(t, taps, 0, boundary), taps, 1, boundary),
            taps,
            2,
            boundary,
        ),
    )


def test_convolve_is_differentiable_by_its_coefficients(T):
    data = sample(4, 6)
    assert_linear_map(
        T.Float,
        sample(3),
        lambda taps: dr.convolve(T.TensorXf(data), taps, axis=-1),
        lambda taps: numpy_convolve(data, taps, 1, "zero"),
    )


def test_functions_and_presets_are_sampled_at_integers(T):
    impulse = T.Float(0, 0, 1, 0, 0)
    assert_matches(dr.convolve(impulse, lambda x: x + 2, 1.5), [0, 1, 2, 3, 0])
    assert_matches(dr.convolve(impulse, "linear", 2), [0, 0.5, 1, 0.5, 0])


def test_a_normalized_blur_keeps_a_constant(T):
    blurred = dr.convolve(dr.full(T.TensorXf, 3, (4, 5)), "gaussian", 2, normalize=True)
    assert_matches(blurred, np.full((4, 5), 3))


@pytest.mark.parametrize(
    ("name", "pillows"),
    [
        ("box", "BOX"),
        ("linear", "BILINEAR"),
        ("hamming", "HAMMING"),
        ("cubic", "BICUBIC"),
        ("lanczos", "LANCZOS"),
    ],
)
@pytest.mark.parametrize("shape", [(3, 11), (8, 2)], ids=str)
def test_resample_follows_pillow(T, name, pillows, shape):
    assert_linear_map(
        T.TensorXf,
        sample(5, 7),
        lambda t: dr.resample(t, shape, name),
        lambda t: np.asarray(Image.fromarray(t).resize(shape[::-1], Image.Resampling[pillows])),
    )


@pytest.mark.parametrize("boundary", list(PADDING)[1:])
def test_resample_extends_the_boundary(T, boundary):
    data = sample(4)
    padded = np.pad(data, 1, PADDING[boundary])
    expected = np.interp((np.arange(8) + 0.5) / 2, np.arange(6) - 0.5, padded)
    assert_matches(dr.resample(T.Float(data), (8,), lambda x: 1 - abs(x), 1, boundary), expected)


def test_unsuitable_filters_are_named(T):
    x = T.Float(1, 2, 3)
    for call, cause in [
        (lambda: dr.convolve(x, "sharp"), "sharp"),
        (lambda: dr.convolve(x, []), "no coefficients"),
        (lambda: dr.convolve(x, abs), "filter_radius"),
        (lambda: dr.convolve(x, "box", float("nan")), "filter_radius"),
        (lambda: dr.convolve(x, [1], boundary="open"), "open"),
        (lambda: dr.resample(x, (0,)), "at least 1"),
        (lambda: dr.resample(x, (7,), lambda _: 1, 0.01), "wider"),
    ]:
        with pytest.raises(RuntimeError, match=cause):
            call()
