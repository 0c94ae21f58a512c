"""Chooses what a report shows."""

import linecache

from .rows import Kernel, Row, by_function, by_line
from .tables import Chapter, Table

# A kernel has a chapter if it takes this many times the least share that is shown.
_CHAPTER_FACTOR = 5
_LONGEST_SOURCE = 60
_PHASES = {
    "tracing": "tracing, and all other Python",
    "scheduling": "scheduling",
    "compiling": "compiling",
    "running": "running kernels",
}


def chapters(times: dict[str, float], kernels: list[Kernel], min_share: float) -> list[Chapter]:
    """Returns the report. A row is left out if it has less than `min_share` of its chapter."""
    total, running = times["total"], times["running"]
    phases = [[_ms(times[key]), _share(times[key], total), name] for key, name in _PHASES.items()]
    tables = [Table(["ms", "share"], ["phase"], phases)]
    if not kernels:
        title = f"{_ms(total)} ms, and no launch. Arrays are lazy: evaluate them in the profile."
        return [Chapter(title, tables)]

    launches = _count(sum(kernel.launches for kernel in kernels), "launch", "launches")
    title = f"{_ms(total)} ms, with {launches} of {_count(len(kernels), 'kernel', 'kernels')}"
    found = [Chapter(title, [*tables, _kernels(kernels, running, min_share)])]
    sampled = [kernel for kernel in kernels if kernel.samples]
    large = [kernel for kernel in sampled if kernel.time >= _CHAPTER_FACTOR * min_share * running]
    if sum(kernel.time for kernel in large) < (1 - _CHAPTER_FACTOR * min_share) * running:
        tables = _places(by_function(kernels), by_line(kernels), running, min_share)
        found += [Chapter("All kernels", tables)] if sampled else []
    for kernel in large:
        tables = _places(kernel.functions, kernel.lines, kernel.time, min_share)
        if blocks := kernel.blocks(min_share):
            tables.insert(0, _blocks(blocks, kernel.time))
        samples = _count(kernel.samples, "sample", "samples")
        found.append(Chapter(f"Kernel {kernel.name}: {_ms(kernel.time)} ms, {samples}", tables))
    return found


def _ms(time: float) -> str:
    return f"{time:,.2f}"


def _share(part: float, whole: float) -> str:
    return f"{part / whole:.1%}" if whole else ""


def _active(share: float | None) -> str:
    return "" if share is None else f"{share:.0%}"


def _count(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"


def _name(row: Row) -> str:
    return f"{row.name}, derivative" if row.derivative else row.name


def _source(row: Row) -> str:
    text = linecache.getline(row.file, row.line).strip()
    return text if len(text) <= _LONGEST_SOURCE else text[: _LONGEST_SOURCE - 3] + "..."


def _kernels(kernels: list[Kernel], running: float, min_share: float) -> Table:
    compiling = sum(kernel.compile_time for kernel in kernels)
    rows, rest = [], []
    for k in kernels:
        if (
            k.time < min_share * running
            and k.compile_time <= _CHAPTER_FACTOR * min_share * compiling
        ):
            rest.append(k)
            continue
        name = k.name + (" on CUDA" if k.backend == "cuda" else "")
        if k.interpreted_launches:
            some = "" if k.interpreted_launches == k.launches else f"{k.interpreted_launches:,} "
            name += f" ({some}interpreted)"
        sizes = (
            f"{k.launches:,}",
            f"{k.lanes // k.launches:,}",
            f"{k.instructions:,}" * bool(k.hash),
        )
        times = _ms(k.time), _share(k.time, running), _active(k.active), _ms(k.compile_time)
        rows.append([*times, *sizes, name, k.evaluated_at])
    if rest:
        time, compiling = sum(k.time for k in rest), sum(k.compile_time for k in rest)
        times = _ms(time), _share(time, running), "", _ms(compiling)
        sizes = f"{sum(k.launches for k in rest):,}", "", ""
        rows.append([*times, *sizes, _count(len(rest), "other", "others"), ""])
    numbers = ["ms", "share", "active", "compiling", "launches", "lanes", "instructions"]
    return Table(numbers, ["kernel", "evaluated at"], rows)


def _cells(row: Row, whole: float) -> list[str]:
    return [_ms(row.time), _share(row.time, whole), _active(row.active)]


def _blocks(blocks: list[Row], whole: float) -> Table:
    rows = []
    for row in blocks:
        name = f"{'  ' * row.depth}{row.kind} {'of' if row.kind == 'call' else 'in'} {_name(row)}"
        rows.append([*_cells(row, whole), _ms(row.self_time), name, row.where])
    return Table(["ms", "share", "active", "self ms"], ["block", "at"], rows)


def _places(functions: list[Row], lines: list[Row], whole: float, min_share: float) -> list[Table]:
    def table(rows: list[Row], texts: list[str]) -> Table:
        shown = [row for row in rows if row.time >= min_share * whole]
        cells = [[*_cells(r, whole), _name(r), r.where, _source(r)] for r in shown]
        if rest := sum(row.time for row in rows[len(shown) :]):
            others = _count(len(rows) - len(shown), "other", "others")
            cells.append([_ms(rest), _share(rest, whole), "", others, "", ""])
        return Table(["ms", "share", "active"], texts, [row[: 3 + len(texts)] for row in cells])

    return [table(functions, ["function", "from"]), table(lines, ["line in", "at", "source"])]
