"""Learns to fling a hanging cloth flat onto a table, through a thousand steps of simulation."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from tqdm import trange

import tracejit as tj
from tracejit.auto import ad as T

STEPS, DT = 1000, 0.002
KNOTS = 12  # Points on the path of the hands, which move together.
STIFFNESS, DAMPING, DRAG = 15000.0, 25.0, 0.6
TABLE_STIFFNESS, FRICTION = 20000.0, 1.0
GRAVITY = (0, 0, -9.81)


class Cloth:
    """A square metre of particles and springs, held at its two upper corners."""

    def __init__(self, side: int) -> None:
        grid = np.arange(side * side).reshape(side, side)
        pairs = [
            (grid[:, :-1], grid[:, 1:]),
            (grid[:-1], grid[1:]),
            (grid[:-1, :-1], grid[1:, 1:]),
            (grid[:-1, 1:], grid[1:, :-1]),
        ]
        self.side = side
        self.ends = [T.UInt32(np.concatenate(end, axis=None)) for end in zip(*pairs, strict=True)]
        across, down = tj.meshgrid(*[tj.linspace(T.Float, 0, 1, side)] * 2)
        self.start = T.Array3f(0, across - 0.5, 1.1 - down)
        self.goal = T.Array3f(0.4 + down, across - 0.5, 0)
        self.rest_length = tj.norm(self.along_springs(self.start))
        particle = tj.arange(T.UInt32, side * side)
        self.held = (particle == 0) | (particle == side - 1)

    def along_springs(self, field: T.Array3f) -> T.Array3f:
        first, second = (tj.gather(T.Array3f, field, end) for end in self.ends)
        return second - first

    def acceleration(self, position: T.Array3f, velocity: T.Array3f) -> T.Array3f:
        span = self.along_springs(position)
        length = tj.norm(span)
        tension = STIFFNESS * tj.maximum(length - self.rest_length, 0)  # Threads cannot push.
        pull = span * (tension / length) + DAMPING * self.along_springs(velocity)

        support = TABLE_STIFFNESS * tj.maximum(-position.z, 0)
        friction = FRICTION * support * tj.rsqrt(tj.squared_norm(velocity) + 1)
        total = T.Array3f(GRAVITY) + T.Array3f(0, 0, support) - (DRAG + friction) * velocity
        tj.scatter_add(total, pull, self.ends[0])
        tj.scatter_add(total, -pull, self.ends[1])
        return total

    def simulate(self, controls: T.Array3f) -> Iterator[T.Array3f]:
        """Yields the positions after each step. `controls` has the hands' velocity at each knot."""
        position, velocity = self.start, tj.zeros(T.Array3f, self.side**2)
        for step in range(STEPS):
            knot, fraction = divmod(step * (KNOTS - 1) / STEPS, 1)
            a, b = (tj.gather(T.Array3f, controls, T.UInt32(int(knot) + i)) for i in (0, 1))
            velocity = velocity + DT * self.acceleration(position, velocity)
            velocity = tj.select(self.held, tj.lerp(a, b, fraction), velocity)
            position = position + DT * velocity
            yield position

    def loss(self, controls: T.Array3f) -> T.Float:
        """The mean squared distance from the goal at the end."""
        *_, position = self.simulate(controls)
        return tj.mean(tj.squared_norm(position - self.goal))


def learn(cloth: Cloth, iterations: int) -> tuple[T.Array3f, list[float]]:
    """Returns the controls, and the loss at each iteration."""
    # From rest, the search often ends in a crumpled heap. So it starts from a plain swing.
    swing = T.Array3f(tj.linspace(T.Float, 1.5, -1.1, KNOTS), 0, -0.4)
    optimizer = tj.opt.Adam(lr=0.2, params={"controls": swing + tj.zeros(T.Array3f, KNOTS)})
    losses = []
    for iteration in (progress := trange(iterations, desc="learning")):
        loss = cloth.loss(optimizer["controls"])
        tj.backward(loss)
        optimizer.set_learning_rate(0.2 * 0.1 ** (iteration / iterations))
        optimizer.step()
        losses.append(loss.item())
        progress.set_postfix_str(f"{100 * losses[-1] ** 0.5:.1f} cm off", refresh=False)
    return tj.detach(optimizer["controls"]), losses


def save_picture(path: str, cloth: Cloth, controls: T.Array3f, losses: list[float]) -> None:
    def surface(axes: Any, position: T.Array3f, **style: Any) -> None:
        axes.plot_surface(*position.numpy().reshape(3, cloth.side, cloth.side), **style)

    figure = Figure(figsize=(12, 2.2), dpi=80, layout="constrained")
    positions = [cloth.start, *cloth.simulate(controls)]
    for panel, step in enumerate(range(0, STEPS + 1, STEPS // 4), start=1):
        axes = figure.add_subplot(1, 6, panel, projection="3d", computed_zorder=False)
        surface(axes, cloth.goal, color="lightgrey", shade=False, antialiased=False)
        surface(axes, positions[step], color="tomato", edgecolor="darkred", linewidth=0.2)
        axes.set(title=f"step {step}", xlim=(-0.3, 1.5), ylim=(-0.9, 0.9), zlim=(0, 1.3))
        axes.set(xticks=[], yticks=[], zticks=[])
    axes = figure.add_subplot(1, 6, 6, xlabel="iteration", title="metres off")
    axes.semilogy(np.sqrt(losses))
    figure.savefig(path)
    print(f"wrote {path}; the cloth lands {100 * losses[-1] ** 0.5:.1f} cm from its goal")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["llvm", "cuda"], default="llvm")
    parser.add_argument("--side", type=int, default=16, help="particles along a side of the cloth")
    parser.add_argument("--iterations", type=int, default=150)
    parser.add_argument("--output", default="cloth_control.png")
    args = parser.parse_args(arguments)
    tj.set_backend(args.backend)

    cloth = Cloth(args.side)
    save_picture(args.output, cloth, *learn(cloth, args.iterations))


if __name__ == "__main__":
    main()
