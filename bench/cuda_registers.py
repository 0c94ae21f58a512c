"""Prints the registers and spills that ptxas reports for the kernels of the race's workloads.

It needs no GPU: ./dev bazel build //tests/cuda_driver:libcuda.so.1, then
./dev python bench/cuda_registers.py [WORKLOAD...]
"""

import os
import runpy
import sys
import tempfile
from pathlib import Path

import tracejit as tj
from tracejit.cuda import ad

ROOT = Path(__file__).resolve().parents[1]
ptxas = runpy.run_path(str(ROOT / "tools/check_ptx.py"))
workloads = runpy.run_path(str(ROOT / "tools/try_gpu.py"))["load_workloads"]()


def main() -> None:
    """Prints a table in Markdown."""
    driver = str(ROOT / "bazel-out/k8-opt/bin/tests/cuda_driver")
    if os.environ.get("LD_LIBRARY_PATH") != driver:
        variables = {"LD_LIBRARY_PATH": driver, "CUDA_STAND_IN_SKIP_KERNELS": "1"}
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | variables)
    print("| Workload | Modules | sm_75 | sm_90 |\n|---|---|---|---|")
    for name in sys.argv[1:] or workloads:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["TRACEJIT_DUMP_PTX"] = folder
            tj.flush_kernel_cache()
            tj.eval(workloads[name](tj, ad)())
            results = [ptxas["assemble_folder"](Path(folder), sm) for sm in ptxas["ARCHITECTURES"]]
        if results[0][0] != 0:
            cells = [f"{usage.registers} / {usage.spilled_bytes}" for _, usage in results]
            print(f"| `{name}` | {results[0][0]} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
