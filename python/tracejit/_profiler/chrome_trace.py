"""A profile in the Trace Event Format, which Perfetto and chrome://tracing read."""

from collections.abc import Iterator
from typing import Any

from .record import Event, Record, place_of
from .rows import Kernel

# Of the lines that each kernel's first launch lists.
_MOST_LINES = 10


def chrome_trace(record: Record, process: int, thread: int) -> dict[str, Any]:
    """Returns the trace as data for JSON."""
    track = {"pid": process, "tid": thread}
    events: list[dict[str, Any]] = [
        {"ph": "M", "name": "process_name", **track, "args": {"name": "tracejit"}}
    ]
    # A viewer nests spans that start together in the order in which they come.
    for name, category, start, end, details in sorted(_spans(record), key=lambda s: (s[2], -s[3])):
        # In whole nanoseconds, so that rounding makes no span overlap its neighbour.
        first, last = round(start * 1e6), round(end * 1e6)
        times = {"ts": first / 1e3, "dur": (last - first) / 1e3}
        events.append({"ph": "X", "name": name, "cat": category, **times, **track, "args": details})
    other = {"dropped_events": record.dropped_events}
    return {"traceEvents": events, "displayTimeUnit": "ms", "otherData": other}


def _spans(record: Record) -> Iterator[tuple[str, str, float, float, dict[str, Any]]]:
    yield "profile", "profile", 0.0, record.elapsed, {}
    resumed = 0.0
    seen: set[int] = set()
    for event in record.events:
        end = event.start + event.duration
        if event.total is None:
            yield "tracing", "tracing", resumed, event.start, {}
            yield f"evaluation {place_of(event.line)}".strip(), "scheduling", event.start, end, {}
            resumed = end
            continue
        total = record.totals[event.total]
        compiled = event.start + event.compile_time
        if event.compile_time:
            yield f"compiling {total.name}", "compiling", event.start, compiled, {}
        name = f"kernel {total.name}" if total.hash else total.name
        yield name, "running", compiled, end, _details(record, event, event.total not in seen)
        seen.add(event.total)
    if not record.dropped_events:
        yield "tracing", "tracing", resumed, record.elapsed, {}


def _details(record: Record, launch: Event, with_lines: bool) -> dict[str, Any]:
    total = record.totals[launch.total or 0]
    details: dict[str, Any] = {"lanes": launch.width}
    if total.hash:
        details |= {"hash": total.hash, "instructions": total.instructions}
    if with_lines and total.sections:
        details["slowest lines of all launches"] = [
            f"{row.time:.3f} ms: {row.where} {row.name}{', derivative' * row.derivative}"
            for row in Kernel(total).lines[:_MOST_LINES]
            if row.time
        ]
    return details
