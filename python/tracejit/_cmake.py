"""Where the package keeps what C++ programs build against."""

import os

__all__ = ["get_cmake_dir"]


def get_cmake_dir() -> str:
    """Returns the folder to give CMake as `tracejit_DIR`, for `find_package(tracejit)`."""
    return os.path.join(os.path.dirname(os.path.abspath(__file__)), "cmake")
