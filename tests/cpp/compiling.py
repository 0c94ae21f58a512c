"""Compiles a user's C++ against the package, with the SDK's compiler and pybind11."""

import os
import subprocess
import sysconfig
from pathlib import Path

import pytest

import tracejit as tj

PACKAGE = Path(tj.get_cmake_dir()).parent


def compile_cpp(source, output, *options, headers=PACKAGE / "include"):
    sdk = os.environ.get("TRACEJIT_SDK")
    if sdk is None or not headers.exists():
        pytest.skip("it needs ./dev")
    command = [f"{sdk}/bin/x86_64-conda-linux-gnu-g++", "-std=c++20", "-Wall", "-Wextra", "-Werror"]
    command += [
        f"-I{headers}",
        "-isystem",
        sysconfig.get_path("include"),
        "-isystem",
        f"{sdk}/include",
    ]
    command += [
        source,
        "-o",
        output,
        *options,
        f"-L{PACKAGE}",
        "-ltracejit",
        f"-Wl,-rpath,{PACKAGE}",
    ]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def compile_module(source, folder):
    output = folder / f"{source.stem}{sysconfig.get_config_var('EXT_SUFFIX')}"
    compile_cpp(source, output, "-shared", "-fPIC", "-fvisibility=hidden")
