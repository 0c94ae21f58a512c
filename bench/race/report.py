"""Races tracejit against Dr.Jit and other libraries, and writes tables and a chart.

    report.py FOLDER [ROUNDS]

Parts whose JSON file is in FOLDER already are not measured again.
"""

import json
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import race
from other_libraries import LIBRARIES

HERE = Path(__file__).parent
# A suite, the same workloads for another library, its name, and the workloads if not all.
OTHER_RACES = [
    ("simulation", "simulation_jax.py", "JAX"),
    ("simulation_scan", "simulation_jax.py", "JAX"),
    ("simulation_scan", "simulation_warp.py", "Warp", "mpm2d"),
]


def against(
    suite: str, rounds: str, path: Path, peer: str | Path = "drjit", *names: str
) -> dict[str, Any]:
    if not path.exists():
        command = [HERE / "race.py", "--suite", HERE / suite, "--rounds", rounds, "--json", path]
        subprocess.run([sys.executable, *command, "--peer", peer, *names], check=True)
    return json.loads(path.read_text())


def measure_other(library: str, workload: str, expected: np.ndarray) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as home:
        env = dict(os.environ, XDG_CACHE_HOME=home, TORCHINDUCTOR_CACHE_DIR=home)
        command = [sys.executable, HERE / "other_libraries.py", library, workload, home + "/out"]
        subprocess.run(command, env=env, check=True)
        record, result = pickle.loads(Path(home, "out").read_bytes())
    if not race.agree([result], [expected]):
        raise RuntimeError(f"{library} disagrees on {workload}")
    print(f"{workload:20}{library:15}{record['warm'] * 1e3:10.2f} ms", flush=True)
    return record


def against_others(path: Path) -> dict[str, Any]:
    if not path.exists():
        rows = {}
        for workload in LIBRARIES["JAX"]:
            ours, result = race.measure("tracejit", str(HERE / "workloads.py"), workload)
            expected = np.concatenate([np.ravel(x) for x in result])
            able = [library for library, workloads in LIBRARIES.items() if workload in workloads]
            rows[workload] = {"tracejit": ours} | {
                k: measure_other(k, workload, expected) for k in able
            }
        path.write_text(json.dumps(rows, indent=1))
    return json.loads(path.read_text())


def table(header: list[str], rows: list[list[str]]) -> str:
    rule = ["---"] + ["--:"] * (len(header) - 1)
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.{0 if seconds >= 0.1 else 1}f}"


def race_table(results: dict[str, Any], peer: str = "Dr.Jit") -> str:
    rows = []
    for name, (ours, theirs) in results.items():
        row = [f"`{name}`"]
        for k in ("warm", "cold"):
            row += [milliseconds(ours[k]), milliseconds(theirs[k]), f"{theirs[k] / ours[k]:.2f}x"]
        rows.append(row + [f"{ours[k]} / {theirs[k]}" for k in ("launches", "peak")])
    for title, average in (
        ("Geometric mean", statistics.geometric_mean),
        ("Median", statistics.median),
    ):
        row = [title]
        for k in ("warm", "cold"):
            ratio = average([theirs[k] / ours[k] for ours, theirs in results.values()])
            row += ["", "", f"**{ratio:.2f}x**"]
        rows.append([*row, "", ""])
    header = ["Workload", "Warm ms", peer, "Speed-up", "Cold ms", peer, "Speed-up"]
    return table([*header, "Launches", "Peak MB"], rows)


def others_table(results: dict[str, Any]) -> str:
    def cell(record: dict[str, float] | None) -> str:
        return f"{milliseconds(record['warm'])} ({milliseconds(record['cold'])})" if record else ""

    libraries = ["tracejit", *LIBRARIES]
    rows = [[f"`{name}`", *(cell(row.get(k)) for k in libraries)] for name, row in results.items()]
    return table(["Workload", *libraries], rows)


def chart(results: dict[str, Any], path: Path) -> None:
    figure, axes = plt.subplots(figsize=(7, 0.3 * len(results) + 1), layout="constrained")
    places = np.arange(len(results))
    for k, offset in (("warm", -0.2), ("cold", 0.2)):
        ratios = np.array([theirs[k] / ours[k] for ours, theirs in results.values()])
        axes.barh(places + offset, ratios - 1, 0.4, left=1, label=k)
    axes.set(xscale="log", yticks=places, yticklabels=list(results), xlabel="Speed-up over Dr.Jit")
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.invert_yaxis()
    axes.legend()
    figure.savefig(path, dpi=90)


def main(folder: str, rounds: str = "3") -> None:
    out = Path(folder)
    out.mkdir(parents=True, exist_ok=True)
    first = against("workloads.py", rounds, out / "workloads.json")
    more = against("more_workloads.py", "1", out / "more_workloads.json")
    rendering = against("rendering.py", rounds, out / "rendering.json")
    neural = against("neural.py", rounds, out / "neural.json")
    chart(rendering | first | more, out / "race.png")
    others = against_others(out / "other_libraries.json")
    tables = [*map(race_table, (rendering, first, more, neural)), others_table(others)]
    for suite, peer, title, *names in OTHER_RACES:
        path = out / f"{suite}_{title}.json"
        tables.append(race_table(against(f"{suite}.py", rounds, path, HERE / peer, *names), title))
    text = "\n".join(tables)
    (out / "race.md").write_text(text)
    print(text)


if __name__ == "__main__":
    main(*sys.argv[1:])
