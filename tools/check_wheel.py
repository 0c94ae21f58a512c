"""Checks that a wheel stands alone: `./dev wheel --check`, or `check_wheel.py WHEEL`.

The wheel must be for the running interpreter, and $TRACEJIT_SDK must name the SDK, for binutils.
"""

import os
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

GLIBC_LIBRARIES = {
    "ld-linux-x86-64.so.2",
    "libc.so.6",
    "libdl.so.2",
    "libm.so.6",
    "libpthread.so.0",
    "librt.so.1",
}

# Runs in an environment that holds only the wheel and what it requires.
PROGRAM = """
import importlib.metadata
import sys

import numpy as np
import tracejit as dr
from tracejit.llvm.ad import Float

assert dr.__file__.startswith(sys.prefix), dr.__file__
assert importlib.metadata.requires("tracejit") == ["numpy"]
values = np.linspace(0, 1, 1 << 22, dtype=np.float32)
x = Float(values)
dr.enable_grad(x)
dr.backward(dr.sum(dr.sin(x)))
np.testing.assert_allclose(dr.grad(x).numpy(), np.cos(values), rtol=1e-5)
"""


def _inspect(tool: str, *args: str | Path) -> str:
    path = f"{os.environ['TRACEJIT_SDK']}/bin/x86_64-conda-linux-gnu-{tool}"
    return subprocess.check_output([path, *args], text=True)


def extension_faults(extension: Path, glibc: tuple[int, ...]) -> list[str]:
    """Lists what would tie the extension to this machine, or clash with other modules."""
    dynamic = _inspect("readelf", "--dynamic", extension)
    needed = set(re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic))
    faults = [f"needs {name}" for name in sorted(needed - GLIBC_LIBRARIES)]
    faults += [f"searches {path}" for path in re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", dynamic)]
    if "STATIC_TLS" in dynamic:
        faults.append("uses static thread-local storage, which dlopen may run out of")

    symbols = _inspect("nm", "--dynamic", "--defined-only", "--format=just-symbols", extension)
    exports = symbols.split()
    if exports != ["PyInit__core"]:
        faults.append(f"exports {len(exports)} symbols, not PyInit__core alone: {exports[:5]}")

    versions = re.findall(r"GLIBC_(\d+)\.(\d+)", _inspect("readelf", "--version-info", extension))
    newest = max(((int(major), int(minor)) for major, minor in versions), default=glibc)
    if newest > glibc:
        faults.append(f"needs glibc {newest}, but the wheel's tag promises {glibc}")
    return faults


def run_in_clean_environment(wheel: Path, folder: Path) -> None:
    """Installs the wheel into a new virtual environment, and takes a gradient there."""
    python = folder / "venv/bin/python"
    subprocess.run([sys.executable, "-I", "-m", "venv", folder / "venv"], check=True)
    install = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", wheel]
    subprocess.run([python, "-I", *install], check=True)
    env = {"HOME": str(folder), "PATH": os.defpath}
    subprocess.run([python, "-I", "-c", PROGRAM], cwd=folder, env=env, check=True)


def main(wheel: Path) -> None:
    """Exits with a message unless the wheel passes every check."""
    glibc = tuple(map(int, re.findall(r"manylinux_(\d+)_(\d+)", wheel.name)[0]))
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        (extension,) = (name for name in names if name.endswith(".so"))
        faults = extension_faults(Path(archive.extract(extension, f"{folder}/unpacked")), glibc)
        for required in ("tracejit/py.typed", "licenses/LICENSE", "licenses/THIRD_PARTY_NOTICES"):
            if not any(name.endswith(required) for name in names):
                faults.append(f"lacks {required}")
        if faults:
            raise SystemExit("\n".join(f"{wheel.name} {fault}" for fault in faults))
        run_in_clean_environment(wheel, Path(folder))
    print(f"{wheel.name} ({wheel.stat().st_size / 1e6:.1f} MB) passed its checks")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
