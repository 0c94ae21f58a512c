"""Reconstructs a volume from noisy X-rays by Newton-CG on Hessian-vector products, and by Adam."""

from __future__ import annotations

import argparse
import math
import time
from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np
from matplotlib.figure import Figure
from tqdm import tqdm

import tracejit as tj
from tracejit.auto import ad as T

PHOTONS = 100_000  # Sent along each ray.
SMOOTHING, EDGE = 2e-4, 0.2  # The weight of total variation, and where it stops being quadratic.
ELLIPSOIDS = [  # Centre, radii and added density.
    ((0, 0, 0), (0.36, 0.44, 0.42), 10),
    ((0, 0, 0), (0.32, 0.40, 0.38), -6),
    ((0.12, 0, 0), (0.07, 0.18, 0.15), -3),
    ((-0.13, 0.02, 0), (0.08, 0.2, 0.12), -3),
    ((0, 0.25, 0.03), (0.09, 0.08, 0.2), 3),
    ((0.04, -0.28, 0), (0.04, 0.04, 0.04), 4),
]

Objective: TypeAlias = "Callable[[T.TensorXf], T.Float]"
Iterates: TypeAlias = "Iterator[tuple[T.TensorXf, float]]"
Result: TypeAlias = "tuple[T.TensorXf, list[tuple[float, float]]]"


def phantom(size: int) -> T.TensorXf:
    points = np.moveaxis(np.mgrid[:size, :size, :size][::-1] + 0.5, 0, -1) / size - 0.5
    parts = (add * ((((points - at) / radii) ** 2).sum(-1) < 1) for at, radii, add in ELLIPSOIDS)
    return T.TensorXf(sum(parts))


@tj.syntax
def project(volume: T.TensorXf, views: int) -> T.Float:
    """Integrates the density along parallel rays, within the cylinder that fits in the volume."""
    size = volume.shape[0]
    ray = tj.arange(T.UInt32, views * size * size)
    offset, height = ((T.Float(i % size) + 0.5) / size for i in (ray, ray // size))
    sin, cos = tj.sincos(T.Float(ray // size**2) * (math.pi / views))
    middle = T.Array3f(0.5 + (offset - 0.5) * cos, 0.5 + (offset - 0.5) * sin, height)
    reach = tj.sqrt(offset * (1 - offset))
    texture = T.Texture3f(volume[..., None])
    t, depth = 0.5 / size - reach, T.Float(0)
    while t < reach:
        depth += texture.eval(middle + t * T.Array3f(-sin, cos, 0))[0] / size
        t += 1 / size
    return depth


def make_objective(truth: T.TensorXf, views: int) -> Objective:
    """Scans `truth`. Returns the Poisson deviance of a volume plus its total variation."""
    expected = PHOTONS * tj.exp(-project(truth, views)).numpy()
    seen = T.Float(np.random.default_rng(0).poisson(expected).clip(min=1) / PHOTONS)

    def objective(volume: T.TensorXf) -> T.Float:
        excess = project(volume, views) + tj.log(seen)
        deviance = tj.mean(seen * (tj.exp(-excess) + excess - 1))
        corner = volume[:-1, :-1, :-1]
        neighbours = volume[1:, :-1, :-1], volume[:-1, 1:, :-1], volume[:-1, :-1, 1:]
        slope = tj.sqrt(sum(tj.square(other - corner) for other in neighbours) + EDGE**2)
        return deviance + SMOOTHING * tj.mean(slope.array - EDGE)

    return objective


def dot(a: T.TensorXf, b: T.TensorXf) -> float:
    return tj.dot(a.array, b.array).item()


def newton_cg(objective: Objective, volume: T.TensorXf) -> Iterates:
    """Yields each iterate, and its loss."""
    loss = objective(volume).item()
    while True:
        yield volume, loss
        # The gradient's own pullback multiplies by the Hessian, and reuses the projections.
        gradient, hessian_times = tj.vjp(lambda x: tj.vjp(objective, x)[1](1)[0], volume)
        step, residual, direction = tj.zeros_like(volume), -gradient, -gradient
        error = first_error = dot(residual, residual)
        for _ in range(25):
            (curved,) = hessian_times(direction)
            length = error / dot(direction, curved)
            step, residual = step + length * direction, residual - length * curved
            previous, error = error, dot(residual, residual)
            if error < 0.02 * first_error:
                break
            direction = residual + error / previous * direction
        while (trial := objective(volume + step).item()) > loss:
            step = step / 2
        volume, loss = volume + step, trial


def adam(objective: Objective, volume: T.TensorXf, rate: float) -> Iterates:
    """Yields each iterate, and its loss."""
    optimizer = tj.opt.Adam(lr=rate, epsilon=1e-12, params={"volume": volume})
    while True:
        volume = optimizer["volume"]
        tj.backward(loss := objective(volume))
        optimizer.step()
        yield tj.detach(volume), loss.item()


def run(name: str, iterates: Iterates, seconds: float) -> Result:
    """Returns the iterate that is reached in that time, and the times and losses on the way."""
    start = time.perf_counter()
    history: list[tuple[float, float]] = []
    with tqdm(total=seconds, desc=name, bar_format="{l_bar}{bar}| {elapsed}{postfix}") as progress:
        for volume, loss in iterates:
            elapsed = time.perf_counter() - start
            if history and elapsed > seconds:
                break
            reached = volume
            history.append((elapsed, loss))
            progress.n = min(elapsed, seconds)
            progress.set_postfix_str(f"loss {loss:.3e}")
    return reached, history


def save_picture(path: str, truth: T.TensorXf, results: dict[str, Result]) -> None:
    figure = Figure(figsize=(12, 2.6), dpi=80, layout="tight")
    *panels, plot = figure.subplots(
        1, len(results) + 2, width_ratios=[1] * (len(results) + 1) + [2]
    )
    volumes = {"truth": truth} | {name: volume for name, (volume, _) in results.items()}
    for axes, (name, volume) in zip(panels, volumes.items(), strict=True):
        axes.imshow(volume[len(volume) // 2].numpy(), cmap="bone", vmin=0, vmax=10)
        axes.set(title=name, xticks=[], yticks=[])
    for name, (volume, history) in results.items():
        plot.semilogy(*np.transpose(history), label=name)
        error = math.sqrt(dot(volume - truth, volume - truth) / dot(truth, truth))
        print(f"{name}: {len(history)} steps, loss {history[-1][1]:.3e}, error {error:.1%}")
    plot.set(xlabel="seconds", ylabel="loss")
    plot.legend()
    figure.savefig(path)
    print(f"wrote {path}")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["llvm", "cuda"], default="llvm")
    parser.add_argument("--size", type=int, default=64, help="voxels along a side")
    parser.add_argument("--views", type=int, default=24)
    parser.add_argument("--seconds", type=float, default=20, help="the time that each method gets")
    parser.add_argument("--output", default="tomography.png")
    args = parser.parse_args(arguments)
    tj.set_backend(args.backend)

    truth = phantom(args.size)
    objective, empty = make_objective(truth, args.views), tj.zeros_like(truth)
    methods = {"Newton-CG": newton_cg(objective, empty)}
    methods |= {f"Adam, rate {rate}": adam(objective, empty, rate) for rate in (1, 3)}
    results = {name: run(name, method, args.seconds) for name, method in methods.items()}
    save_picture(args.output, truth, results)


if __name__ == "__main__":
    main()
