"""Assembles every PTX file in a folder with NVIDIA's ptxas, for sm_75 and sm_90.

Usage: check_ptx.py FOLDER. ptxas comes from $TRACEJIT_SDK, or else from the PATH.
"""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ARCHITECTURES = ("sm_75", "sm_90")


class Usage(NamedTuple):
    """The most that one thread of any kernel needs."""

    registers: int
    spilled_bytes: int


def assemble(file: Path, architecture: str) -> Usage:
    """Returns what ptxas reports. Raises RuntimeError if it has an error or a warning."""
    sdk = os.environ.get("TRACEJIT_SDK")
    command = [f"{sdk}/bin/ptxas" if sdk else "ptxas", "--verbose", "--warning-as-error"]
    command += [f"--gpu-name={architecture}", f"--output-file={os.devnull}", str(file)]
    run = subprocess.run(command, capture_output=True, text=True)
    if run.returncode != 0:
        raise RuntimeError(f"ptxas rejected {file} for {architecture}:\n{run.stderr}")
    patterns = (r"Used (\d+) registers", r"(\d+) bytes spill stores")
    return Usage(*(max(map(int, re.findall(each, run.stdout + run.stderr))) for each in patterns))


def assemble_folder(folder: Path, architecture: str) -> tuple[int, Usage]:
    """Returns the number of files, and the largest usage among them."""
    files = sorted(folder.glob("*.ptx"))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        usages = list(pool.map(lambda file: assemble(file, architecture), files))
    return len(files), Usage(*map(max, zip(Usage(0, 0), *usages, strict=True)))


def main(folder: Path) -> None:
    """Exits with an error if a file is rejected, or if there is none."""
    for architecture in ARCHITECTURES:
        count, usage = assemble_folder(folder, architecture)
        if count == 0:
            sys.exit(f"{folder} has no PTX files.")
        print(
            f"ptxas assembled {count} modules for {architecture}, with at most "
            f"{usage.registers} registers and {usage.spilled_bytes} bytes of spills."
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
