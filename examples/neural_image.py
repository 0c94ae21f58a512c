"""Fits a hash grid and a small network to a photograph. Each step's gradient is one kernel."""

from __future__ import annotations

import argparse
import math
import sys
import time

import numpy as np
from matplotlib import cbook
from PIL import Image, ImageOps
from tqdm import trange

import tracejit as tj
from tracejit import nn
from tracejit.auto import ad as T

LEVELS = 8
COARSEST = 16


class Picture:
    """Maps the number of a pixel to its colour."""

    def __init__(self, width: int, height: int, table_size: int) -> None:
        self.width, self.side = width, max(width, height)
        growth = max(self.side / COARSEST, 1) ** (1 / (LEVELS - 1))
        self.grid = nn.HashGridEncoding(
            T.Float, 2, n_levels=LEVELS, hashmap_size=table_size, per_level_scale=growth
        )
        hidden = nn.Linear(-1, 32), nn.ReLU(), nn.Linear(), nn.ReLU()
        net = nn.Sequential(nn.HashEncodingLayer(self.grid), *hidden, nn.Linear(-1, 3))
        self.net = nn.pack(net.alloc(T.TensorXf, 2), layout="training")

    def load(self, optimizer: tj.opt.Adam) -> None:
        self.net.update(optimizer)
        self.grid.set_params(optimizer["grid"])

    def __call__(self, pixel: T.UInt32) -> T.Array3f:
        position = (T.Array2f(pixel % self.width, pixel // self.width) + 0.5) / self.side
        return T.Array3f(self.net(nn.CoopVec(position)))


def fit(picture: Picture, photo: np.ndarray, steps: int, batch: int) -> None:
    optimizer = tj.opt.Adam(lr=0.01, beta_2=0.99, epsilon=1e-15)
    optimizer.update(picture.net, grid=picture.grid.params)
    colours, rng = T.Float(photo.ravel()), tj.rng(seed=0)
    for step in (progress := trange(steps, desc="fitting")):
        picture.load(optimizer)
        pixel = rng.integers(T.UInt32, batch, 0, len(colours) // 3)
        error = picture(pixel) - tj.gather(T.Array3f, colours, pixel)
        loss = tj.mean(tj.squared_norm(error)) / 3
        tj.backward(loss)
        optimizer.set_learning_rate(0.01 * (1 + math.cos(math.pi * step / steps)) / 2)
        optimizer.step()
        progress.set_postfix_str(f"{-10 * math.log10(loss.item() + 1e-12):.1f} dB", refresh=False)
    picture.load(optimizer)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", nargs="?", help="a PNG or JPEG (default: matplotlib's sample)")
    parser.add_argument("--backend", choices=["llvm", "cuda"], default="llvm")
    parser.add_argument("--size", type=int, default=600, help="most pixels along a side")
    parser.add_argument("--table", type=int, default=1 << 15, help="most vertices of a level")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--batch", type=int, default=1 << 15, help="pixels for each step")
    parser.add_argument("--output", default="neural_image.png")
    args = parser.parse_args(arguments)
    tj.set_backend(args.backend)
    try:
        image = Image.open(args.photo or cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))
        image = ImageOps.exif_transpose(image).convert("RGB")
    except (OSError, Image.DecompressionBombError) as error:
        sys.exit(f"cannot read {args.photo}: {error}")
    image.thumbnail((args.size, args.size))
    photo = np.asarray(image, np.float32) / 255

    start = time.perf_counter()
    picture = Picture(image.width, image.height, args.table)
    fit(picture, photo, args.steps, args.batch)
    colours = picture(tj.arange(T.UInt32, image.width * image.height)).numpy()
    fitted = colours.T.reshape(photo.shape).clip(0, 1)
    seconds = time.perf_counter() - start

    panels = np.hstack([photo, fitted, np.minimum(8 * abs(fitted - photo), 1)])
    Image.fromarray((panels * 255).round().astype(np.uint8)).save(args.output)
    count = picture.grid.n_params + len(picture.net["weights"])
    psnr = -10 * math.log10(np.mean((fitted - photo) ** 2) + 1e-12)
    print(f"The PSNR is {psnr:.1f} dB after {seconds:.1f} s, with {count:,} parameters.")
    print(f"Wrote {args.output}: the photograph, the fit, and eight times their difference.")


if __name__ == "__main__":
    main()
