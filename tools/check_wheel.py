"""Checks that the package stands alone: `./dev wheel --check`, or `check_wheel.py PACKAGE`.

PACKAGE is a wheel for the running interpreter, an sdist or a git+ URL. For a wheel, $TRACEJIT_SDK
must name the SDK, for binutils.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from check_cpp_example import check_cpp_example

GLIBC_LIBRARIES = {
    "ld-linux-x86-64.so.2",
    "libc.so.6",
    "libdl.so.2",
    "libm.so.6",
    "libpthread.so.0",
    "librt.so.1",
}

# All that libtracejit.so may export.
ENTRY_POINTS = {
    f"tracejit_{name}"
    for name in ("call", "find", "move", "release_array", "release_value", "start_bindings")
}

DEMO = Path(__file__).resolve().parents[1] / "examples/fit_gaussians.py"

# Runs in an environment that holds only the package and what it requires.
ALONE = """
import importlib.metadata
import sys

import numpy as np
import tracejit as dr
from tracejit.llvm.ad import Float

assert dr.__file__.startswith(sys.prefix), dr.__file__
(required,) = (each for each in importlib.metadata.requires("tracejit") if "extra" not in each)
assert required.startswith("numpy"), required
values = np.linspace(0, 1, 1 << 22, dtype=np.float32)
x = Float(values)
dr.enable_grad(x)
dr.backward(dr.sum(dr.sin(x)))
np.testing.assert_allclose(dr.grad(x).numpy(), np.cos(values), rtol=1e-5)
dr.set_backend("llvm")
assert dr.geometry.Mesh(np.eye(3), [[0, 1, 2]]).occluded(0, 1)[0]
"""

# These bring copies of LLVM, of Embree and of the C++ library, which must not meet ours.
FRAMEWORKS = ["torch", "jax", "mitsuba", "matplotlib", "pillow", "tqdm"]
BESIDE_FRAMEWORKS = """
import runpy

import numpy as np

tracejit.set_flag(tracejit.JitFlag.ForceCompiler, True)
sine = tracejit.wrap(source="jax", target="tracejit")(lambda x: tracejit.sin(x))
values = np.linspace(0, 1, 100, dtype=np.float32)
gradient = jax.jit(jax.grad(lambda x: sine(x).sum()))(values)
np.testing.assert_allclose(gradient, np.cos(values), rtol=1e-5)

mitsuba.set_variant("scalar_rgb")
tracejit.set_backend("llvm")
scene = mitsuba.load_dict({"type": "scene", "box": {"type": "cube"}})
mesh = tracejit.geometry.Mesh(torch.eye(3), torch.tensor([[0, 1, 2]]))
theirs = scene.ray_intersect(mitsuba.Ray3f([0, 0, 3], [0, 0, -1])).t
np.testing.assert_allclose([theirs, mesh.intersect(0, 1).t[0]], [2, 1 / 3], rtol=1e-5)
runpy.run_path("demo.py", run_name="__main__")
"""


def _inspect(tool: str, *args: str | Path) -> str:
    path = f"{os.environ['TRACEJIT_SDK']}/bin/x86_64-conda-linux-gnu-{tool}"
    return subprocess.check_output([path, *args], text=True)


def glibc_faults(binary: Path, glibc: tuple[int, ...]) -> list[str]:
    versions = re.findall(r"GLIBC_(\d+)\.(\d+)", _inspect("readelf", "--version-info", binary))
    newest = max(((int(major), int(minor)) for major, minor in versions), default=glibc)
    return [f"needs glibc {newest}, but the wheel's tag promises {glibc}"] * (newest > glibc)


def binary_faults(
    binary: Path, glibc: tuple[int, ...], exports: set[str], siblings: set[str]
) -> list[str]:
    """Lists what would tie a binary to this machine, or clash with other code.

    It must export just `exports`, and may need `siblings` from its own folder.
    """
    dynamic = _inspect("readelf", "--dynamic", binary)
    needed = set(re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic))
    faults = [f"needs {name}" for name in sorted(needed - GLIBC_LIBRARIES - siblings)]
    paths = re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", dynamic)
    faults += [f"searches {path}" for path in paths if path != "$ORIGIN" or not siblings]
    if "STATIC_TLS" in dynamic:
        faults.append("uses static thread-local storage, which dlopen may run out of")

    symbols = _inspect("nm", "--dynamic", "--defined-only", "--format=just-symbols", binary).split()
    if set(symbols) != exports:
        faults.append(f"exports {len(symbols)} symbols, not {sorted(exports)}: {symbols[:10]}")
    return [f"has a {binary.name} that {fault}" for fault in faults + glibc_faults(binary, glibc)]


def private_library_faults(library: Path, glibc: tuple[int, ...], bundled: set[str]) -> list[str]:
    """The same for one of the `bundled` copies of Embree and what it needs."""
    dynamic = _inspect("readelf", "--dynamic", library)
    needed = set(re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic))
    # A process must have only one unwinder.
    faults = [f"needs {name}" for name in needed - GLIBC_LIBRARIES - bundled - {"libgcc_s.so.1"}]
    if re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", dynamic) != ["$ORIGIN"]:
        faults.append("does not search its own folder alone")
    symbols = _inspect("nm", "--dynamic", "--defined-only", library)
    if shared := re.findall(r" [^A] (?!tracejit_)(\S+)", symbols):
        faults.append(f"exports {len(shared)} symbols under their public names: {shared[:5]}")
    return [f"has a {library.name} that {fault}" for fault in faults + glibc_faults(library, glibc)]


def inspect_wheel(wheel: Path, folder: Path) -> None:
    """Exits with a message unless the wheel's contents are right."""
    glibc = tuple(map(int, re.findall(r"manylinux_(\d+)_(\d+)", wheel.name)[0]))
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        archive.extractall(folder / "unpacked")
    (extension,) = (folder / "unpacked/tracejit").glob("_core*.so")
    faults = binary_faults(extension, glibc, {"PyInit__core"}, {"libtracejit.so"})
    faults += binary_faults(extension.with_name("libtracejit.so"), glibc, ENTRY_POINTS, set())
    libraries = sorted((folder / "unpacked/tracejit/_embree").glob("*.so"))
    for library in libraries:
        faults += private_library_faults(library, glibc, {each.name for each in libraries})
    notices = "licenses/LICENSE", "licenses/THIRD_PARTY_NOTICES", "_embree/third-party-programs.txt"
    for required in ("tracejit/py.typed", *notices):
        if not any(name.endswith(required) for name in names):
            faults.append(f"lacks {required}")
    if faults:
        raise SystemExit("\n".join(f"{wheel.name} {fault}" for fault in faults))


def run_in_clean_environment(package: str, folder: Path) -> None:
    """Takes a gradient in a new virtual environment, then runs the demo and the C++ example."""
    python = folder / "venv/bin/python"

    def install(*requirements: str) -> None:
        options = ["--quiet", "--disable-pip-version-check", "--no-compile"]
        env = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}
        subprocess.run(
            [python, "-m", "pip", "install", *options, *requirements], env=env, check=True
        )

    def run(program: str, *arguments: str) -> None:
        env = {"HOME": str(folder), "PATH": os.defpath, "TQDM_DISABLE": "1"}
        subprocess.run([python, "-I", "-c", program, *arguments], cwd=folder, env=env, check=True)

    subprocess.run([sys.executable, "-I", "-m", "venv", folder / "venv"], check=True)
    install(package)
    run(ALONE)
    install(*FRAMEWORKS, "pybind11")
    shutil.copy(DEMO, folder / "demo.py")
    for order in ("tracejit, torch, jax, mitsuba", "mitsuba, jax, torch, tracejit"):
        run(f"import {order}\n{BESIDE_FRAMEWORKS}", "--steps=50")
        (folder / "gaussians.png").unlink()
    check_cpp_example(python, folder)


def main(package: str) -> None:
    """Fails unless the package passes every check."""
    with tempfile.TemporaryDirectory() as folder:
        if package.endswith(".whl"):
            inspect_wheel(Path(package), Path(folder))
        run_in_clean_environment(package, Path(folder))
    print(f"{package} passed its checks")


if __name__ == "__main__":
    main(sys.argv[1])
