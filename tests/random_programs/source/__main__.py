"""Checks a range of seeds: ./dev python -m tests.random_programs.source 0 20000"""

import argparse
import importlib
import sys

from .check import compare, describe
from .generator import generate
from .shrink import shrink


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("start", type=int)
    parser.add_argument("stop", type=int, nargs="?", help="the first seed that is left out")
    parser.add_argument("--backend", choices=["llvm", "cuda"], default="llvm")
    parser.add_argument("--shrink", action="store_true", help="shorten the programs that fail")
    parser.add_argument("--brief", action="store_true", help="print no source")
    options = parser.parse_args()
    types = importlib.import_module(f"tracejit.{options.backend}.ad")
    seeds, failed = range(options.start, options.stop or options.start + 1), []
    for seed in seeds:
        program = generate(seed)
        try:
            compare(types, program)
        except Exception as error:
            failed.append(seed)
            print(f"Seed {seed}: {type(error).__name__}: {error}", flush=True)
            if not options.brief:
                print(describe(shrink(types, program) if options.shrink else program), flush=True)
        if (seed + 1) % 500 == 0:
            print(f"Up to seed {seed}: {len(failed)} failed", flush=True)
    print(f"{len(seeds) - len(failed)} of {len(seeds)} programs agree. Failed: {failed}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
