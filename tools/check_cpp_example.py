"""Builds and tests a copy of examples/cpp against an installed package, for check_wheel.py."""

import os
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def _tool(name: str, fallback: str) -> str:
    """Returns the system's program `name`, or else `fallback` from tools/env/examples.yml."""
    if path := shutil.which(name, path="/usr/bin"):
        return path
    prefix = subprocess.check_output([ROOT / "tools/provision", "examples"], text=True).strip()
    return f"{prefix}/bin/{fallback}"


def check_cpp_example(python: Path, folder: Path) -> None:
    """Does so with GCC 12 and with Clang. `python` has tracejit, pybind11 and PyTorch."""
    env = {"HOME": str(folder), "PATH": os.defpath}

    def run(*command: str | Path) -> None:
        subprocess.run(command, cwd=folder, env=env, check=True)

    locate = [str(python), "-I", "-c", "import tracejit; print(tracejit.get_cmake_dir())"]
    package = subprocess.check_output(locate, cwd=folder, env=env, text=True).strip()
    source = shutil.copytree(ROOT / "examples/cpp", folder / "example")
    cmake = Path(_tool("cmake", "cmake"))
    generator = []
    if not shutil.which("make", path=os.defpath):
        generator = ["-GNinja", f"-DCMAKE_MAKE_PROGRAM={_tool('ninja', 'ninja')}"]
    for compiler in (_tool("g++-12", "g++"), _tool("clang++", "clang++")):
        build = folder / f"build-{Path(compiler).name}"
        options = {
            "tracejit_DIR": package,
            "Python_EXECUTABLE": python,
            "CMAKE_CXX_COMPILER": compiler,
            "CMAKE_CXX_FLAGS": "-Wall -Wextra -Werror",
        }
        run(
            cmake,
            "-S",
            source,
            "-B",
            build,
            *generator,
            *(f"-D{k}={v}" for k, v in options.items()),
        )
        run(cmake, "--build", build, "--parallel", "2")
        run(
            cmake.with_name("ctest"), "--test-dir", build, "--output-on-failure", "--no-tests=error"
        )
