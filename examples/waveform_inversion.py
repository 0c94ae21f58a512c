"""Recovers the speed of sound inside a body from waves that have crossed it, through `scan`."""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from matplotlib.figure import Figure
from tqdm import trange

import tracejit as tj
from tracejit.auto import ad as T

COURANT = 0.45  # The cells that a wave of speed 1 crosses in a step.
WAVELENGTH = 8  # In cells, of the highest band.
RECEIVERS = 64
BLOBS = [  # Centre, radii and added speed.
    ((0, 0), (0.27, 0.22), 0.06),
    ((-0.09, 0.03), (0.07, 0.11), 0.08),
    ((0.11, -0.05), (0.06, 0.06), -0.12),
    ((0.08, 0.11), (0.03, 0.03), 0.1),
]

Fields: TypeAlias = "tuple[T.TensorXf, T.TensorXf]"  # Of two steps in a row.
Loss: TypeAlias = "Callable[[T.TensorXf], T.Float]"


class Survey:
    """Sources and receivers on a ring. All shots are simulated at once, as a stack of grids."""

    def __init__(self, size: int, shots: int) -> None:
        self.shape, self.steps = (shots, size, size), int(1.1 * size / COURANT)
        self.points = np.moveaxis(np.mgrid[:size, :size][::-1] + 0.5, 0, -1) / size - 0.5
        edge = np.clip((np.abs(self.points).max(-1) - 0.39) / 0.11, 0, 1)
        self.damping = T.TensorXf(1 - 0.25 * edge**2)
        self.inside = T.TensorXf(np.linalg.norm(self.points, axis=-1) < 0.33)

        def ring(count: int) -> np.ndarray:
            angle = 2 * np.pi * np.arange(count) / count
            x, y = (np.int32(size * (0.5 + 0.37 * f(angle))) for f in (np.cos, np.sin))
            return y * size + x

        first = size * size * np.arange(shots)
        self.sources = T.UInt32(first + ring(shots))
        self.receivers = T.UInt32((first[:, None] + ring(RECEIVERS)).ravel())

    def body(self) -> T.TensorXf:
        parts = (add * ((((self.points - at) / r) ** 2).sum(-1) < 1) for at, r, add in BLOBS)
        return T.TensorXf(1 + sum(parts))

    def record(self, speed: T.TensorXf, wavelength: float) -> tuple[T.TensorXf, T.TensorXf]:
        """Returns what the receivers hear in each step, and the last field."""
        stiffness = tj.square(COURANT * speed)

        def step(fields: Fields, pulse: T.Float) -> tuple[Fields, T.Float]:
            before, u = fields
            around = sum(tj.roll(u, shift, axis) for axis in (1, 2) for shift in (-1, 1))
            after = self.damping * (2 * u - self.damping * before + stiffness * (around - 4 * u))
            tj.scatter_add(after.array, pulse, self.sources)
            return (u, after), tj.gather(T.Float, u.array, self.receivers)

        phase = tj.square(np.pi * (tj.arange(T.Float, self.steps) * (COURANT / wavelength) - 1))
        still = tj.zeros(T.TensorXf, self.shape)
        (_, last), traces = tj.scan(step, (still, still), (1 - 2 * phase) * tj.exp(-phase))
        return traces, last

    def misfit(self, truth: T.TensorXf, wavelength: float) -> Loss:
        """Returns the loss of a change to a uniform speed."""
        heard, _ = self.record(truth, wavelength)
        energy = tj.sum(tj.square(heard).array)

        def loss(change: T.TensorXf) -> T.Float:
            traces, _ = self.record(1 + self.inside * change, wavelength)
            return tj.sum(tj.square(traces - heard).array) / energy

        return loss


def check_gradient(loss: Loss, change: T.TensorXf) -> None:
    gradient = tj.grad(loss)(change)
    slope = np.linalg.norm(gradient.numpy())
    step = gradient * (0.01 / slope)
    difference = (loss(change + step) - loss(change - step)).item() / 0.02
    print(f"the gradient and finite differences are {abs(difference / slope - 1):.1e} apart")


def invert(survey: Survey, truth: T.TensorXf, iterations: int) -> tuple[T.TensorXf, list[float]]:
    """Fits long waves first, since short ones would match a wrong crest."""
    change = tj.zeros_like(truth)
    losses: list[float] = []
    for wavelength in (2 * WAVELENGTH, WAVELENGTH):
        loss = survey.misfit(truth, wavelength)
        if not losses:
            check_gradient(loss, change)
        optimizer = tj.opt.Adam(lr=0.01, epsilon=1e-12, uniform=True, params={"change": change})
        for _ in trange(iterations, desc=f"wavelength {wavelength}"):
            tj.backward(value := loss(optimizer["change"]))
            optimizer.step()
            losses.append(value.item())
        change = tj.detach(optimizer["change"])
    return 1 + survey.inside * change, losses


def save_picture(
    path: str, survey: Survey, truth: T.TensorXf, found: T.TensorXf, losses: list[float]
) -> None:
    figure = Figure(figsize=(12, 3), dpi=80, layout="tight")
    *panels, plot = figure.subplots(1, 4)
    field = survey.record(truth, WAVELENGTH)[1][0].numpy()
    limit = np.abs(field).max()
    panels[0].imshow(field, cmap="RdBu", vmin=-limit, vmax=limit)
    for axes, speed in zip(panels[1:], (truth, found), strict=True):
        axes.imshow(speed.numpy(), cmap="magma", vmin=0.92, vmax=1.17)
    for axes, title in zip(panels, ("one shot's last field", "truth", "found"), strict=True):
        axes.set(title=title, xticks=[], yticks=[])
    plot.semilogy(losses)
    plot.set(xlabel="iteration", ylabel="misfit")
    figure.savefig(path)
    print(f"wrote {path}")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["llvm", "cuda"], default="llvm")
    parser.add_argument("--size", type=int, default=128, help="cells along a side")
    parser.add_argument("--shots", type=int, default=8)
    parser.add_argument("--iterations", type=int, default=40, help="for each of two wavelengths")
    parser.add_argument("--output", default="waveform_inversion.png")
    args = parser.parse_args(arguments)
    tj.set_backend(args.backend)

    start, survey = time.perf_counter(), Survey(args.size, args.shots)
    truth = survey.body()
    found, losses = invert(survey, truth, args.iterations)
    share = np.linalg.norm((found - truth).numpy()) / np.linalg.norm((truth - 1).numpy())
    print(
        f"after {time.perf_counter() - start:.0f} s the error is {share:.1%} of the first guess's"
    )
    save_picture(args.output, survey, truth, found, losses)


if __name__ == "__main__":
    main()
