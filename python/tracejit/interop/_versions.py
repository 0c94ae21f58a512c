"""The oldest libraries that the bridges work with. pyproject.toml declares the same."""

import importlib
import re

FLOORS = {"numpy": "1.26.4", "torch": "2.6", "jax": "0.6.2", "mitsuba": "3.9.1"}


def release_of(version: str) -> tuple[int, ...]:
    """Returns (2, 9, 0) for "2.9" and for "2.9.0a0+cpu"."""
    numbers = re.split(r"[^\d.]", version)[0].strip(".").split(".")
    return (*[int(number or 0) for number in numbers], 0, 0)[:3]


def require(call: str, library: str) -> None:
    """Imports a library of FLOORS. Raises ImportError if it or NumPy is missing or too old."""
    cure = f"Install one with: pip install 'tracejit[{library}]'"
    for name in ("numpy", library):
        need = f"{call}: this needs {name} {FLOORS[name]} or later"
        try:
            version = str(importlib.import_module(name).__version__)
        except ModuleNotFoundError as error:
            if error.name != name:
                raise
            raise ModuleNotFoundError(f"{need}, and there is none. {cure}", name=name) from None
        if release_of(version) < release_of(FLOORS[name]):
            raise ImportError(f"{need}, and found {version}. {cure}", name=name)
