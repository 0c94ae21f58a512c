"""Fits coloured Gaussians to a photograph. tracejit renders them, and PyTorch optimises them."""

import argparse
import math
import sys
from collections.abc import Callable

import numpy as np
import torch
from matplotlib import cbook
from PIL import Image, ImageOps
from tqdm import trange

import tracejit as dr
from tracejit.llvm.ad import Array2f, Array2i, Array3f, Float, Int32, TensorXf, UInt32

FIT_SIZE = 256  # Pixels along the longer side while fitting,
SHOW_SIZE = 512  # and in the picture that is written.
REACH = 0.1  # How far a Gaussian extends. Lengths are fractions of the longer side.


@dr.wrap(source="torch", target="tracejit")
def render(
    center: TensorXf, radius: TensorXf, angle: TensorXf, colour: TensorXf, width: int, height: int
) -> TensorXf:
    """Adds up Gaussians, with one lane for each pixel in the window around each of them."""
    scale = max(width, height)
    side = 2 * math.ceil(REACH * scale)
    lane = dr.arange(UInt32, len(angle) * side * side)
    which = lane // (side * side)

    center = dr.gather(Array2f, center.array, which) * scale
    radius = dr.gather(Array2f, radius.array, which) * scale
    sin = dr.gather(Float, dr.sin(angle.array), which)
    cos = dr.gather(Float, dr.cos(angle.array), which)
    colour = dr.gather(Array3f, colour.array, which)

    window = Array2i(Int32(lane % side), Int32(lane // side % side)) - side // 2
    pixel = Array2i(dr.round(center)) + window
    d = Array2f(pixel) + 0.5 - center
    local = Array2f(cos * d.x + sin * d.y, cos * d.y - sin * d.x) / radius
    weight = dr.exp(-0.5 * dr.squared_norm(local))

    inside = (pixel.x >= 0) & (pixel.x < width) & (pixel.y >= 0) & (pixel.y < height)
    image = dr.zeros(Float, height * width * 3)
    dr.scatter_add(image, colour * weight, UInt32(pixel.y * width + pixel.x), inside)
    return TensorXf(image, (height, width, 3))


def load(path: str) -> Image.Image:
    """Returns any PNG or JPEG upright, as 8-bit RGB on white."""
    image = ImageOps.exif_transpose(Image.open(path))
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    white = Image.new("RGBA", image.size, "white")
    return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")


def resize(image: Image.Image, longer_side: int) -> torch.Tensor:
    size = [max(1, round(n * longer_side / max(image.size))) for n in image.size]
    return torch.from_numpy(np.array(image.resize(size, Image.Resampling.LANCZOS))) / 255


def fit(target: torch.Tensor, count: int, steps: int) -> Callable[[int, int], torch.Tensor]:
    """Returns a function that draws the fitted Gaussians at any resolution."""
    height, width, _ = target.shape
    # Most start at an edge, where they are needed.
    edges = (target - target.roll((1, 1), (0, 1))).abs().mean(2)
    pixel = torch.multinomial(edges.flatten() + 0.02, count, replacement=True)
    center = (torch.stack([pixel % width, pixel // width], 1) + torch.rand(count, 2)) / FIT_SIZE
    size, angle, colour = -torch.ones(count, 2), torch.rand(count) * math.pi, torch.zeros(count, 3)
    background = target.mean((0, 1))

    def draw(width: int, height: int) -> torch.Tensor:
        radius = REACH * (0.015 + 0.33 * torch.sigmoid(size))
        return background + render(center, radius, angle, colour, width, height)

    rates = [(center, 0.004), (size, 0.1), (angle, 0.1), (colour, 0.03), (background, 0.01)]
    optimizer = torch.optim.Adam([{"params": p.requires_grad_(), "lr": lr} for p, lr in rates])
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for _ in (progress := trange(steps, desc="fitting")):
        optimizer.zero_grad()
        loss = torch.nn.functional.mse_loss(draw(width, height), target)
        loss.backward()
        optimizer.step()
        schedule.step()
        progress.set_postfix_str(f"PSNR {-10 * loss.log10().item():.1f} dB", refresh=False)
    return draw


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", nargs="?", help="a PNG or JPEG (default: matplotlib's sample)")
    parser.add_argument("--gaussians", type=int, default=700)
    parser.add_argument("--steps", type=int, default=800)
    parser.add_argument("--output", default="gaussians.png")
    args = parser.parse_args()
    if min(args.gaussians, args.steps) < 1:
        parser.error("--gaussians and --steps must be at least 1")
    try:
        photo = load(args.photo or cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))
    except (OSError, Image.DecompressionBombError) as error:
        sys.exit(f"cannot read {args.photo}: {error}")

    torch.manual_seed(0)
    torch.set_num_threads(1)  # Its tensors are small, and its idle threads would spin.
    draw = fit(resize(photo, FIT_SIZE), args.gaussians, args.steps)

    target = resize(photo, SHOW_SIZE)
    with torch.no_grad():
        picture = torch.cat([target, draw(target.shape[1], target.shape[0])], dim=1)
    Image.fromarray((picture.clamp(0, 1) * 255).round().byte().numpy()).save(args.output)
    print(f"wrote {args.output}: the photograph, and {args.gaussians} Gaussians")


if __name__ == "__main__":
    main()
