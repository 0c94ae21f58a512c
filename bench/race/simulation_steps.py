"""Time steps that read the same in tracejit and in JAX, given the library's `roll` or `pad`."""

from typing import Any

VELOCITIES = [(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1)]
WEIGHTS = [4 / 9] + [1 / 9] * 4 + [1 / 36] * 4


def lattice_boltzmann(roll: Any, populations: Any) -> Any:
    """Collides and streams nine populations on a periodic grid."""
    density = sum(populations)
    u, v = (
        sum(c[axis] * f for c, f in zip(VELOCITIES, populations, strict=True) if c[axis]) / density
        for axis in (0, 1)
    )
    streamed = []
    for c, weight, f in zip(VELOCITIES, WEIGHTS, populations, strict=True):
        along = c[0] * u + c[1] * v
        balance = weight * density * (1 + 3 * along + 4.5 * along * along - 1.5 * (u * u + v * v))
        streamed.append(roll(f + 1.2 * (balance - f), c, (0, 1)))
    return streamed


def shallow_water(pad: Any, state: Any) -> Any:
    """A Lax-Friedrichs step of the height and both momenta, with open edges."""
    h, u, v = (pad(field, 1, mode="edge") for field in state)

    def advance(f: Any, x_flux: Any, y_flux: Any) -> Any:
        mean = 0.25 * (f[1:-1, 2:] + f[1:-1, :-2] + f[2:, 1:-1] + f[:-2, 1:-1])
        across = (x_flux[1:-1, 2:] - x_flux[1:-1, :-2]) * 0.05
        return mean - across - (y_flux[2:, 1:-1] - y_flux[:-2, 1:-1]) * 0.05

    return (
        advance(h, u, v),
        advance(u, u * u / h + 0.5 * h * h, u * v / h),
        advance(v, u * v / h, v * v / h + 0.5 * h * h),
    )
