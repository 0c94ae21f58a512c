"""Fits the material of a snowball to five snapshots of its fall, by the material point method."""

from __future__ import annotations

import argparse
import itertools
from typing import TypeAlias

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from tqdm import trange

import tracejit as tj
from tracejit.auto import ad as T

DURATION, FRAMES = 0.2, 5
GRAVITY, THROW = (0, -9.81), (0.3, -3)
ROCK, ROCK_RADIUS = (0.5, 0.12), 0.12
POISSON, CRITICAL_STRETCH = 0.2, 0.0075
# Young's modulus over density, the strain at which snow packs, and how fast packed snow stiffens.
NAMES = ["stiffness", "critical compression", "hardening"]
TRUTH, GUESS = (300, 0.025, 8), (60, 0.1, 3)
MOST_HARDENING = 4  # The time step is stable up to it.
LONGEST_STEP = 0.6  # Of the fit, in the logarithms of the parameters.

# Of the particles: position, velocity, its gradient, elastic deformation and plastic volume ratio.
State: TypeAlias = "tuple[T.Array2f, T.Array2f, T.Matrix2f, T.Matrix2f, T.Float]"


class Snowball:
    """Particles that carry the snow, and a square grid on which they meet (Stomakhin, 2013)."""

    def __init__(self, side: int) -> None:
        self.side = side
        self.steps = 4 * side  # For each frame.
        self.dt = DURATION / FRAMES / self.steps
        lattice = np.mgrid[: 2 * side, : 2 * side].reshape(2, -1)
        points = (lattice + np.random.default_rng(0).random(lattice.shape)) / (2 * side)
        self.start = T.Array2f(points[:, np.hypot(points[0] - 0.47, points[1] - 0.45) < 0.16])

        node = tj.arange(T.UInt32, side * side)
        self.node = T.Array2f(node // side, node % side) / side

    def deform(
        self, f: T.Matrix2f, packing: T.Float, material: T.Array3f
    ) -> tuple[T.Matrix2f, T.Float, T.Matrix2f]:
        """Returns the elastic part of a deformation, the plastic volume ratio, and the stress."""
        stiffness, compression, hardening = material
        u, s, vh = tj.linalg.svd(f)
        elastic = tj.clip(s, 1 - compression, 1 + CRITICAL_STRETCH)
        # As a correction, this has the right derivative at rest, where singular values are equal.
        f = f + u @ tj.diag(elastic - s) @ vh
        volume = tj.prod(elastic)
        packing = tj.clip(packing * tj.prod(s) / volume, 0.5, 2)

        modulus = stiffness * tj.minimum(tj.exp(hardening * (1 - packing)), MOST_HARDENING)
        shear = (f - u @ vh) @ f.T * (modulus / (1 + POISSON))
        pressure = modulus * POISSON / ((1 + POISSON) * (1 - 2 * POISSON)) * (volume - 1) * volume
        return f, packing, shear + T.Matrix2f(pressure)

    def collide(self, velocity: T.Array2f) -> T.Array2f:
        """Snow slides on the rock and sticks to the walls."""
        outward = self.node - T.Array2f(ROCK)
        normal = outward / (tj.norm(outward) + 1e-6)
        slid = velocity - normal * tj.minimum(tj.dot(velocity, normal), 0)
        velocity = tj.select(tj.norm(outward) < ROCK_RADIUS, slid, velocity)
        return tj.select(tj.max(abs(self.node - 0.5)) > 0.5 - 3.5 / self.side, 0, velocity)

    def step(self, state: State, material: T.Array3f) -> State:
        """Moves momentum from the particles to the grid, and velocities back."""
        x, v, gradient, f, packing = state
        f, packing, stress = self.deform(f + gradient @ f * self.dt, packing, material)
        affine = gradient - stress * (4 * self.dt * self.side**2)

        corner = tj.floor(x * self.side - 0.5)
        at = x * self.side - corner
        spline = [0.5 * (1.5 - at) ** 2, 0.75 - (at - 1) ** 2, 0.5 * (at - 0.5) ** 2]
        first = T.UInt32(corner.x * self.side + corner.y)
        taps = [
            (
                first + (i * self.side + j),
                spline[i].x * spline[j].y,
                (T.Array2f(i, j) - at) / self.side,
            )
            for i, j in itertools.product(range(3), repeat=2)
        ]
        momentum, mass = tj.zeros(T.Array2f, self.side**2), tj.zeros(T.Float, self.side**2)
        for node, weight, offset in taps:
            tj.scatter_add(momentum, weight * (v + affine @ offset), node)
            tj.scatter_add(mass, weight, node)
        grid = self.collide(momentum / (mass + 1e-6) + T.Array2f(GRAVITY) * self.dt)

        v, gradient = T.Array2f(0), T.Matrix2f(0)
        for node, weight, offset in taps:
            share = weight * tj.gather(T.Array2f, grid, node)
            v = v + share
            gradient = gradient + T.Matrix2f(share.x * offset, share.y * offset)
        return x + v * self.dt, v, gradient * (4 * self.side**2), f, packing

    def simulate(self, material: T.Array3f) -> T.TensorXf:
        """Returns the positions in each frame, as a tensor of shape (frames, 2, particles)."""

        def frame(state: State, _: None) -> tuple[State, T.Array2f]:
            state, _ = tj.scan(
                lambda s, _: (self.step(s, material), None), state, length=self.steps
            )
            return state, state[0]

        state = self.start, T.Array2f(THROW), T.Matrix2f(0), T.Matrix2f(1), T.Float(1)
        return tj.scan(frame, state, length=FRAMES)[1]


def fit(ball: Snowball, observed: T.TensorXf, iterations: int) -> tuple[T.Array3f, list[float]]:
    """Returns the material, and the particles' distance from `observed` before each iteration."""

    def misses(logarithms: T.Array3f) -> T.Float:
        return tj.ravel(ball.simulate(tj.exp(logarithms)) - observed)

    logarithms, errors = tj.log(T.Array3f(GUESS)), []
    for _ in (progress := trange(iterations, desc="fitting")):
        # A Gauss-Newton step. Three parameters are few enough for forward mode.
        passes = [tj.jvp(misses, (logarithms,), (T.Array3f(unit),)) for unit in np.eye(3).tolist()]
        miss, jacobian = passes[0][0], tj.stack([T.TensorXf(slope) for _, slope in passes], axis=1)
        step = tj.unravel(T.Array3f, tj.linalg.lstsq(jacobian, -miss)[0].array)
        logarithms = logarithms + step * tj.minimum(1, LONGEST_STEP / tj.norm(step))
        tj.eval(logarithms, miss)
        errors.append(tj.sqrt(2 * tj.mean(tj.square(miss))).item())
        progress.set_postfix_str(f"{1000 * errors[-1]:.2f} mm off", refresh=False)
    return tj.exp(logarithms), errors


def save_picture(path: str, ball: Snowball, material: T.Array3f) -> None:
    figure = Figure(figsize=(12, 4.3), dpi=80, layout="constrained")
    rows = {"first guess": T.Array3f(GUESS), "fitted": material, "observed": T.Array3f(TRUTH)}
    for panels, (name, each) in zip(figure.subplots(3, FRAMES), rows.items(), strict=True):
        for axes, positions in zip(panels, ball.simulate(each).numpy(), strict=True):
            axes.add_patch(Circle(ROCK, ROCK_RADIUS, color="dimgrey"))
            axes.scatter(*positions, s=2, color="white", linewidths=0)
            axes.set(xlim=(0.04, 0.96), ylim=(0.03, 0.58), xticks=[], yticks=[], aspect="equal")
            axes.set_facecolor("#1d3049")
        panels[0].set_ylabel(name)
    figure.savefig(path)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["llvm", "cuda"], default="llvm")
    parser.add_argument("--side", type=int, default=64, help="nodes along a side of the grid")
    parser.add_argument("--iterations", type=int, default=8)
    parser.add_argument("--output", default="snow.png")
    args = parser.parse_args(arguments)
    tj.set_backend(args.backend)

    ball = Snowball(args.side)
    material, errors = fit(ball, ball.simulate(T.Array3f(TRUTH)), args.iterations)
    save_picture(args.output, ball, material)
    for name, found, truth in zip(NAMES, material, TRUTH, strict=True):
        print(f"{name}: {found[0]:.4g}, and truly {truth}")
    first, last = 1000 * errors[0], 1000 * errors[-1]
    print(f"wrote {args.output}; the particles were {first:.1f} mm off, and end {last:.2f} mm off")


if __name__ == "__main__":
    main()
