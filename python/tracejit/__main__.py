"""`python -m tracejit` prints what a bug report needs to say about this installation."""

import importlib.metadata
import os
import platform

import tracejit as tj

from . import _core


def _version(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return "not installed"


def report() -> dict[str, str]:
    """Returns the lines of the report, by their labels."""
    cuda = "" if tj.has_backend(tj.JitBackend.CUDA) else "unavailable: "
    return {
        "tracejit": f"{tj.__version__}, in {os.path.dirname(__file__)}",
        "Python": f"{platform.python_version()} on {platform.platform()}",
        "llvm backend": f"{_core.describe_backend(False)}, {tj.thread_count()} threads",
        "cuda backend": cuda + _core.describe_backend(True),
        "kernel cache": _core.cache_directory() or "off",
        **{package: _version(package) for package in ("numpy", "torch", "jax")},
    }


if __name__ == "__main__":
    for label, text in report().items():
        print(f"{label:<14}{text}")
