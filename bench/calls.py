"""Times an empty call through pybind11 and through the extension's own paths, beside real ones.

./dev bazel build //python/ext:call_styles.so && ./dev python bench/calls.py
"""

import importlib
import sys
import timeit
from pathlib import Path

import tracejit as dr
from tracejit.llvm import Float

CALLS = 100_000
RUNS = 15

# For each kind of call: an empty one in both ways, and a real one that takes the fast way.
STATEMENTS = {
    "function": ("bound(x, y, x)", "fast(x, y, x)", "dr.fma(x, y, x)"),
    "keyword": ("bound(x, y, c=x)", "fast(x, y, c=x)", "dr.select(mask, x, arg2=y)"),
    "operator": ("instance + instance", "slotted + slotted", "x + y"),
}


def main() -> None:
    sys.path.append(str(Path(__file__).parents[1] / "bazel-bin/python/ext"))
    styles = importlib.import_module("call_styles")
    x, y = Float(1, 2), Float(3, 4)
    names = {**vars(styles), "dr": dr, "x": x, "y": y, "mask": x < y}
    names.update(instance=styles.Bound(), slotted=styles.Slotted())
    print("| Nanoseconds | Empty, pybind11 | Empty, fast | A traced operation, fast |")
    print("|---|---|---|---|")
    for kind, statements in STATEMENTS.items():
        best = (min(timeit.repeat(s, globals=names, number=CALLS, repeat=RUNS)) for s in statements)
        print(f"| {kind} |", " | ".join(f"{seconds / CALLS * 1e9:.0f}" for seconds in best), "|")


if __name__ == "__main__":
    main()
