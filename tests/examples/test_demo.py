"""The demo reads any photograph, and its Gaussians approach it."""

import runpy
from pathlib import Path

import numpy as np
import pytest

torch = pytest.importorskip("torch")
Image = pytest.importorskip("PIL.Image")


@pytest.fixture(scope="module")
def demo():
    return runpy.run_path(str(Path(__file__).parents[2] / "examples" / "fit_gaussians.py"))


def test_grey_palette_alpha_deep_and_rotated_files_load_alike(demo, tmp_path):
    grey = np.array([[0, 51, 255], [102, 153, 204]], np.uint8)
    alpha = np.zeros((2, 3, 4), np.uint8)
    alpha[..., 3] = 255 - grey
    turned = Image.Exif()
    turned[0x0112] = 6  # The viewer turns it clockwise.
    files = [
        (Image.fromarray(grey), {}),
        (Image.fromarray(grey).convert("P"), {}),
        (Image.fromarray(alpha), {}),
        (Image.fromarray(grey.astype(np.uint16) * 257), {}),
        (Image.fromarray(np.rot90(grey)), {"exif": turned}),
    ]
    for image, options in files:
        image.save(tmp_path / "photo.png", **options)
        np.testing.assert_array_equal(demo["load"](tmp_path / "photo.png"), np.dstack([grey] * 3))


def test_fitting_explains_most_of_a_picture(demo):
    wave = torch.linspace(0, 9, 256).sin()
    target = (0.5 + 0.4 * wave).expand(3, 24, 256).permute(1, 2, 0)
    picture = demo["fit"](target, 60, 80)(256, 24)
    assert (picture - target).square().mean() < 0.05 * target.var()
