"""Splits the time of each kernel over its lines, Python functions and blocks.

Samples give each section its own time. A function of the IR is in a kernel once, so its time is
shared among its calls by the lanes that each passed to it, as gprof does by the number of calls.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from .record import Place, Section, Total, place_of

_UNKNOWN = "(traced before the profile)"
_OUTSIDE = "(preparing and merging arrays)"
_BETWEEN = "(between packets)"
_UNSAMPLED = "(too short to sample)"


@dataclasses.dataclass(frozen=True)
class Row:
    """A line, a Python function or a block. `docs/profiling.md` explains the fields."""

    kind: str
    name: str
    file: str
    line: int
    derivative: bool
    time: float
    active: float | None
    self_time: float = 0.0
    lanes: int = 0
    active_lanes: int = 0
    depth: int = 0

    @property
    def where(self) -> str:
        """The file's name and the line."""
        return str(Place(self.file, "", self.line))


class _Share(NamedTuple):
    """The time of one section, and the lanes of its block."""

    place: Place
    derivative: bool
    time: float
    lanes: int = 0
    active_lanes: int = 0


def _active(shares: list[_Share]) -> float | None:
    """Returns the share of active lanes, weighted by time, or by lanes if none was sampled."""
    counted = [share for share in shares if share.lanes]
    if time := sum(share.time for share in counted):
        return sum(s.time * s.active_lanes / s.lanes for s in counted) / time
    lanes = sum(share.lanes for share in counted)
    return sum(share.active_lanes for share in counted) / lanes if lanes else None


def _add_up(shares: Iterable[_Share], kind: str) -> list[Row]:
    """Returns a row for each "line" or "function", the slowest first."""
    groups: dict[tuple[Place, bool], list[_Share]] = defaultdict(list)
    for share in shares:
        place = share.place if kind == "line" else share.place._replace(line=0)
        groups[place, share.derivative].append(share)
    rows = []
    for (place, derivative), group in groups.items():
        time = sum(share.time for share in group)
        line = min(share.place.line for share in group)
        name = place.short_function or _UNKNOWN
        rows.append(Row(kind, name, place.file, line, derivative, time, _active(group), time))
    return sorted(rows, key=lambda row: (-row.time, row.file, row.line))


class Kernel:
    """All launches of a kernel or a routine. `docs/profiling.md` explains the attributes."""

    def __init__(self, total: Total) -> None:
        self.name = total.name
        self.hash = total.hash
        self.backend = "cuda" if total.on_cuda else "llvm"
        self.evaluated_at = str(place_of(total.line))
        self.launches = total.launches
        self.interpreted_launches = total.interpreted
        self.lanes = total.lanes
        self.instructions = total.instructions
        self.time = total.time
        self.compile_time = total.compile_time
        self.samples = round(sum(s.samples for s in total.sections) + total.samples_outside)

        sections = list(total.sections)
        if sections:
            sections[0] = sections[0]._replace(lanes=total.lanes, active_lanes=total.lanes)
        self._sections = sections
        self._sample_time = total.time / self.samples if self.samples else 0.0
        self._shares = [self._share(section) for section in sections]
        if sections and not self.samples:
            self._shares.append(_Share(Place(function=_UNSAMPLED), False, total.time))
        if total.samples_outside:
            time = total.samples_outside * self._sample_time
            self._shares.append(_Share(Place(function=_OUTSIDE), False, time))
        self.active = _active(self._shares)

    def _share(self, section: Section) -> _Share:
        is_line = section.kind == "line" and section.parent is not None
        block = self._sections[section.parent or 0] if is_line else section
        place = Place(function=_BETWEEN) if section.kind == "kernel" else place_of(section.line)
        time = section.samples * self._sample_time
        return _Share(place, section.derivative, time, block.lanes, block.active_lanes)

    @property
    def lines(self) -> list[Row]:
        """A row for each Python line, the slowest first."""
        return by_line([self])

    @property
    def functions(self) -> list[Row]:
        """A row for each Python function, with the time of its own lines, the slowest first."""
        return by_function([self])

    def blocks(self, min_share: float = 0.0) -> list[Row]:
        """Returns the loops, branches and calls that take this share, each before its parts."""
        return _Tree(self._sections, self._shares).rows(min_share * self.time)

    def __repr__(self) -> str:
        return f"<kernel {self.name}: {self.time:.3f} ms in {self.launches} launch(es)>"


def by_line(kernels: Iterable[Kernel]) -> list[Row]:
    """Returns the lines of these kernels."""
    return _add_up((share for kernel in kernels for share in kernel._shares), "line")


def by_function(kernels: Iterable[Kernel]) -> list[Row]:
    """Returns the Python functions of these kernels."""
    return _add_up((share for kernel in kernels for share in kernel._shares), "function")


# Sections, each with the part of its time and lanes that counts here.
_Parts = dict[int, float]


class _Tree:
    """The blocks of a kernel, with each function under its calls."""

    def __init__(self, sections: list[Section], shares: list[_Share]) -> None:
        self._sections, self._shares = sections, shares
        self._own = [share.time for share in shares[: len(sections)]]
        self._children: list[list[int]] = [[] for _ in sections]
        self._bodies = {s.function: i for i, s in enumerate(sections) if s.kind == "function"}
        self._called_lanes: dict[int, int] = defaultdict(int)
        for i, section in enumerate(sections):
            if section.kind == "call":
                self._called_lanes[section.function] += section.lanes
            if section.parent is not None and section.kind == "line":
                self._own[section.parent] += self._own[i]
            elif section.parent is not None:
                self._children[section.parent].append(i)

        # Callees come before their callers, and blocks before their parts.
        self._inclusive = list(self._own)
        for root in [*(self._bodies[f] for f in sorted(self._bodies)), *range(len(sections))[:1]]:
            order = [root]
            for i in order:
                order += self._children[i]
            for i in reversed(order):
                inner = {**dict.fromkeys(self._children[i], 1.0), **self._callee(i)}
                self._inclusive[i] += sum(self._inclusive[k] * part for k, part in inner.items())

    def _callee(self, i: int) -> _Parts:
        call = self._sections[i]
        if call.kind != "call" or not call.lanes:
            return {}
        return {self._bodies[call.function]: call.lanes / self._called_lanes[call.function]}

    def _with_callees(self, parts: _Parts) -> _Parts:
        whole = defaultdict(float, parts)
        for i, part in parts.items():
            for body, share in self._callee(i).items():
                whole[body] += part * share
        return whole

    def _inner(self, parts: _Parts) -> list[_Parts]:
        """Returns the blocks directly inside that ran, merged by line, the slowest last."""
        groups: dict[tuple[str, int, bool, int], _Parts] = defaultdict(lambda: defaultdict(float))
        pending = list(self._with_callees(parts).items())
        for i, part in pending:
            for child in self._children[i]:
                section = self._sections[child]
                if self._only_guards_calls(child):
                    pending.append((child, part))
                elif section.lanes:
                    is_call = section.kind == "call"
                    named = self._sections[self._bodies[section.function]] if is_call else section
                    key = section.kind, named.line, named.derivative, section.line
                    groups[key][child] += part
        return sorted(groups.values(), key=self._time)

    def _only_guards_calls(self, i: int) -> bool:
        """Whether it is a branch whose lanes a call in it shows as well."""
        section, inner = self._sections[i], (self._sections[k] for k in self._children[i])
        counts = section.lanes, section.active_lanes
        return section.kind == "branch" and any(
            s.kind == "call" and (s.lanes, s.active_lanes) == counts for s in inner
        )

    def _time(self, parts: _Parts) -> float:
        return sum(self._inclusive[i] * part for i, part in parts.items())

    def _row(self, parts: _Parts, inner: list[_Parts], depth: int) -> Row:
        first = next(iter(parts))
        section, place = self._sections[first], self._shares[first].place
        name = place.short_function or _UNKNOWN
        if section.kind == "call":
            numbers = sorted({self._sections[i].function for i in parts})
            callee = self._shares[self._bodies[section.function]].place.short_function
            listed = f"f{numbers[0]}" + (f" and {len(numbers) - 1} more" if numbers[1:] else "")
            name = f"{callee or _UNKNOWN} ({listed})"
        lanes = round(sum(self._sections[i].lanes * part for i, part in parts.items()))
        active = round(sum(self._sections[i].active_lanes * part for i, part in parts.items()))
        time = self._time(parts)
        own = max(time - sum(map(self._time, inner)), 0.0)
        share = active / lanes if lanes else None
        where = place.file, place.line
        return Row(
            section.kind, name, *where, section.derivative, time, share, own, lanes, active, depth
        )

    def rows(self, least_time: float) -> list[Row]:
        rows = []
        pending = [(parts, 0) for parts in self._inner({0: 1.0})] if self._sections else []
        while pending:
            parts, depth = pending.pop()
            if self._time(parts) >= least_time:
                inner = self._inner(parts)
                rows.append(self._row(parts, inner, depth))
                pending += ((each, depth + 1) for each in inner)
        return rows
