"""The time loops of simulation.py, written with `scan`."""

from typing import Any

import simulation


def mpm2d(tj: Any, m: Any) -> Any:
    return simulation.mpm2d(tj, m, scan=True)


def mpm3d(tj: Any, m: Any) -> Any:
    return simulation.mpm3d(tj, m, scan=True)


def wave(tj: Any, m: Any) -> Any:
    return simulation.wave(tj, m, scan=True)


def wave_slices(tj: Any, m: Any) -> Any:
    return simulation.wave_slices(tj, m, scan=True)


def fluid(tj: Any, m: Any) -> Any:
    return simulation.fluid(tj, m, scan=True)
