"""Counts the instructions, registers and spills of GPU code for sm_90, beside Dr.Jit's.

    ./dev bench --cuda-code [--keep FOLDER] [WORKLOAD...]

It needs no GPU. Each library emits its PTX to a driver that runs no kernel, ptxas assembles that,
and nvdisasm lists the result. A row describes the largest kernel of a workload's step. The exit
status is 1 if a count is over its limit.
"""

import argparse
import importlib
import os
import re
import resource
import runpy
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[2]
OUTPUTS = ROOT / "bazel-out/k8-opt/bin"
SUITES = ("bench/cuda_code/programs.py", "bench/race/workloads.py", "bench/race/rendering.py")
LIBRARIES = ("tracejit", "drjit")
# One launches nothing, and the other keeps its tensors on the CPU.
LEFT_OUT = {"trace_only", "torch_training"}
# Their sizes depend on what kernels compute, so the stand-in runs them, with these arguments.
RUN_SMALL = {"gaussian_splatting": {"n": 64, "side": 32}}
# Of these, one iteration is counted.
LOOPS = {"loop_sin", "loop_exp", "loop_rsqrt"}
# Which count may be at most so many times Dr.Jit's, and which at most so high.
MOST_RATIO = 1.25
RELATIVE_LIMITS = dict.fromkeys([*LOOPS, "path_tracer", "large_graph"], "instructions") | {
    "switch_64": "registers"
}
MOST_INSTRUCTIONS = {"rgba_lookup": 100}


class Module(NamedTuple):
    """What ptxas has made, and said."""

    size: int
    cubin: Path
    log: str
    seconds: float


class Counts(NamedTuple):
    """The machine code of one kernel, with the functions that it calls."""

    instructions: int
    registers: int
    spilled_bytes: int
    seconds: float  # Of ptxas, on the processor.


def load_workloads() -> dict[str, Any]:
    """Returns the workloads of all suites by name."""
    return {
        name: function
        for suite in SUITES
        for name, function in runpy.run_path(str(ROOT / suite)).items()
        if hasattr(function, "__code__") and not name.startswith("_") and name not in LEFT_OUT
    }


def emit(library: str, workload: str, folder: Path) -> None:
    """Writes the PTX of one step, and not that of its preparation, into `folder`."""
    tj = importlib.import_module(library)
    types = importlib.import_module(f"{library}.cuda.ad")
    step = load_workloads()[workload](tj, types, **RUN_SMALL.get(workload, {}))
    tj.eval()
    os.environ["TRACEJIT_DUMP_PTX"] = str(folder)
    with tj.scoped_set_flag(tj.JitFlag.KernelHistory, library == "drjit"):
        tj.eval(step())
    for launch in tj.kernel_history():
        if "ir" in launch:
            (folder / f"{launch['hash']}.ptx").write_text(launch["ir"].getvalue())


def loop_length(code: list[str]) -> int:
    """Returns the number of instructions in the shortest loop of a listing's lines."""
    labels: dict[str, int] = {}
    lengths = []
    position = 0
    for line in code:
        if line.endswith(":"):
            labels[line[:-1]] = position
            continue
        position += 1
        if (jump := re.search(r"BRA `\((\S+)\)", line)) and jump[1] in labels:
            lengths.append(position - labels[jump[1]])
    return min(lengths)


def assemble(file: Path, only_loop: bool) -> Module:
    """Runs ptxas on a file of PTX."""
    if only_loop:
        text = re.sub(r"(\.address_size 64\n)", r'\1.pragma "nounroll";\n', file.read_text())
        file.write_text(text)
    cubin = file.with_suffix(".cubin")
    ptxas = [f"{os.environ['TRACEJIT_SDK']}/bin/ptxas", "--verbose", "--gpu-name=sm_90"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    log = subprocess.check_output([*ptxas, "-o", cubin, file], stderr=subprocess.STDOUT, text=True)
    seconds = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before
    return Module(cubin.stat().st_size, cubin, log, seconds)


def count(module: Module, only_loop: bool) -> Counts:
    """Counts the longest entry point of a module."""
    _, cubin, log, seconds = module
    nvdisasm = next(tool for path in sys.path for tool in Path(path).glob("nvidia/*/bin/nvdisasm"))
    listing = subprocess.check_output(
        [nvdisasm, "--print-code", cubin], stderr=subprocess.DEVNULL, text=True
    )
    cubin.with_suffix(".sass").write_text(listing)

    # Each entry point ends with a jump to itself, and padding.
    listing = re.sub(r"(\.L_x_\d+):\n.*BRA `\(\1\);\n|.* NOP;\n", "", listing)
    entries = [
        re.findall(r"^\.L_x_\d+:|(?<=\*/) +[@A-Z].*;", section, re.MULTILINE)
        for section in listing.split("\t.section\t.text.")[1:]
    ]
    code = max(entries, key=len)
    instructions = loop_length(code) if only_loop else sum(line.endswith(";") for line in code)
    registers, spilled = (
        max(map(int, re.findall(pattern, log)))
        for pattern in (r"Used (\d+) registers", r"(\d+) bytes spill stores")
    )
    return Counts(instructions, registers, spilled, seconds)


def measure(library: str, workload: str, folder: Path) -> Counts:
    """Returns the counts of the largest kernel that a new process emits for a workload."""
    folder = folder / workload / library
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as home:
        variables = {
            "HOME": home,
            "TRACEJIT_CACHE_DIR": home,
            "LD_LIBRARY_PATH": str(OUTPUTS / "tests/cuda_driver"),
            "CUDA_STAND_IN_CAPABILITY": "90",
            "CUDA_STAND_IN_SKIP_KERNELS": "0" if workload in RUN_SMALL else "1",
            "DRJIT_LIBCUDA_PATH": str(OUTPUTS / "bench/cuda_code/libidle_driver.so"),
        }
        command = [sys.executable, __file__, "--emit", library, "--keep", str(folder), workload]
        subprocess.run(command, env=os.environ | variables, check=True)
    only_loop = workload in LOOPS
    return count(max(assemble(file, only_loop) for file in folder.glob("*.ptx")), only_loop)


def is_over_limit(workload: str, ours: Counts, theirs: Counts) -> bool:
    """Whether tracejit's code misses what it is held to."""
    if field := RELATIVE_LIMITS.get(workload):
        return bool(getattr(ours, field) > MOST_RATIO * getattr(theirs, field))
    return ours.instructions > MOST_INSTRUCTIONS.get(workload, ours.instructions)


def report(workloads: list[str], folder: Path) -> list[str]:
    """Prints a table in Markdown, and returns the workloads that are over their limits."""
    print("Each cell has tracejit's figure, then Dr.Jit's.\n")
    print("| Workload | Instructions | Registers | Bytes spilled | Seconds of `ptxas` |")
    print("|---|---|---|---|---|")
    over = []
    for workload in workloads:
        ours, theirs = (measure(library, workload, folder) for library in LIBRARIES)
        cells = [f"{a:,} / {b:,}" for a, b in zip(ours[:-1], theirs[:-1], strict=True)]
        cells.append(f"{ours.seconds:.1f} / {theirs.seconds:.1f}")
        print(f"| `{workload}` | {' | '.join(cells)} |", flush=True)
        if is_over_limit(workload, ours, theirs):
            over.append(workload)
    return over


def main() -> None:
    """Runs the command."""
    names = list(load_workloads())
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(names))
    parser.add_argument("--keep", type=Path, help="a folder for the PTX and the listings")
    parser.add_argument("--emit", choices=LIBRARIES, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(names):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    if options.emit:
        return emit(options.emit, options.workloads[0], options.keep)
    with tempfile.TemporaryDirectory() as folder:
        over = report(options.workloads or names, options.keep or Path(folder))
    if over:
        sys.exit(f"Over the limit: {', '.join(over)}.")


if __name__ == "__main__":
    main()
