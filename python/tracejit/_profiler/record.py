"""What the extension measured: see backends/runtime/profile.h. Times are in milliseconds."""

import functools
import os
from typing import Any, NamedTuple

from .. import _core

# These belong to the function around them. `syntax` makes the first kind from statements.
_GENERATED = ("_tj_", "<genexpr>", "<listcomp>", "<dictcomp>", "<setcomp>")
_ROUTINES = {
    "BlockReduce": "axis reduction",
    "BlockPrefixReduce": "prefix reduction",
    "MkPerm": "sort",
    "Compress": "compression",
    "BatchedGemm": "matrix product",
    "LLVMHostFunc": "linear algebra",
}


class Place(NamedTuple):
    """A line of the user's program. All is empty for code that was traced outside the profile."""

    file: str = ""
    function: str = ""  # Its qualified name.
    line: int = 0

    @property
    def short_function(self) -> str:
        """The function's name, without the functions around it unless it is a lambda."""
        *outer, name = self.function.split(".<locals>.")
        return f"{outer[-1]}.{name}" if outer and name.startswith("<") else name

    def __str__(self) -> str:
        return f"{os.path.basename(self.file)}:{self.line}" if self.file else ""


@functools.lru_cache(maxsize=1 << 14)
def place_of(number: int) -> Place:
    """Returns the line that has this number in the extension."""
    found = _core.describe_line(number)
    if found is None:
        return Place()
    file, function, line = found
    parts = [part for part in function.split(".<locals>.") if not part.startswith(_GENERATED)]
    return Place(file, ".<locals>.".join(parts) or "<module>", line)


class Section(NamedTuple):
    """A part of a kernel: see ir/schedule/section.h."""

    kind: str
    line: int
    derivative: bool
    parent: int | None
    function: int
    samples: float
    lanes: int
    active_lanes: int


class Total(NamedTuple):
    """All launches of a kernel or a routine."""

    type: str
    hash: str
    on_cuda: bool
    line: int
    instructions: int
    launches: int
    interpreted: int
    lanes: int
    time: float
    compile_time: float
    samples_outside: int
    sections: list[Section]

    @property
    def name(self) -> str:
        """The start of a kernel's hash, or what a routine does."""
        return self.hash[:8] or _ROUTINES[self.type]


class Event(NamedTuple):
    """A launch, or without a total an evaluation."""

    total: int | None
    line: int
    width: int
    start: float
    duration: float
    compile_time: float


class Record(NamedTuple):
    """A whole profile."""

    elapsed: float
    evaluating: float
    totals: list[Total]
    events: list[Event]
    dropped_events: int


def read_record(fields: tuple[Any, ...]) -> Record:
    """Gives names to what `_core.stop_profile` returns."""
    record = Record(*fields)
    totals = [Total(*total) for total in record.totals]
    return record._replace(
        totals=[t._replace(sections=[Section(*s) for s in t.sections]) for t in totals],
        events=[Event(*event) for event in record.events],
    )
