"""The context manager."""

import json
import os
import threading
from typing import Self

from .. import _core
from .chrome_trace import chrome_trace
from .record import Record, read_record
from .report import chapters
from .rows import Kernel, Row, by_function, by_line

__all__ = ["profile"]

_MIN_SHARE = 0.01


class profile:
    """Measures where this thread's time goes in a `with` block. Print it once the block has ended.

    The report sets tracing, scheduling and compiling apart from running, and lists the kernels.
    Within a kernel on the CPU it gives the time of each loop, call, Python function and line, and
    the share of lanes that were active there. Times are in milliseconds.

    Args:
        lines: Whether to look inside kernels. They are then compiled anew, with marks, and `func`
            and `freeze` trace once more. If false, all runs just as it does without a profile.
    """

    def __init__(self, *, lines: bool = True) -> None:
        if not isinstance(lines, bool):
            raise TypeError(f"tracejit.profile(): `lines` is {lines!r}, but must be True or False.")
        self._by_line = lines
        self._frame: int | None = None
        self._record: Record | None = None
        self._kernels: list[Kernel] | None = None

    def __enter__(self) -> Self:
        if self._frame is not None:
            raise RuntimeError("tracejit.profile(): this profile is open already. Make another.")
        self._frame = _core.start_profile(self._by_line)
        self._record = self._kernels = None
        self._thread = os.getpid(), threading.get_native_id()
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            fields = _core.stop_profile(self._frame or 0)
        except RuntimeError:
            raise RuntimeError(
                "tracejit.profile(): the block ends on another thread, or after a scope around it. "
                "Do not yield or await inside it."
            ) from None
        self._frame = None
        self._record = read_record(fields)

    def _ended(self) -> Record:
        if self._record is None:
            raise RuntimeError("tracejit.profile(): there are results once its `with` block ends.")
        return self._record

    @property
    def times(self) -> dict[str, float]:
        """The `total`, and its parts: `tracing`, `scheduling`, `compiling` and `running`."""
        record = self._ended()
        compiling = sum((total.compile_time for total in record.totals), 0.0)
        running = sum((total.time for total in record.totals), 0.0)
        evaluating = max(record.evaluating, compiling + running)
        return {
            "total": record.elapsed,
            "tracing": max(record.elapsed - evaluating, 0.0),
            "scheduling": evaluating - (compiling + running),
            "compiling": compiling,
            "running": running,
        }

    @property
    def kernels(self) -> list[Kernel]:
        """The kernels and routines that ran, the slowest first."""
        if self._kernels is None:
            kernels = (Kernel(total) for total in self._ended().totals if total.launches)
            self._kernels = sorted(kernels, key=lambda kernel: -kernel.time)
        return list(self._kernels)

    @property
    def lines(self) -> list[Row]:
        """The Python lines of all kernels, the slowest first."""
        return by_line(self.kernels)

    @property
    def functions(self) -> list[Row]:
        """The Python functions of all kernels, each with its own lines, the slowest first."""
        return by_function(self.kernels)

    def report(self, min_share: float = _MIN_SHARE) -> str:
        """Returns the tables as text, without the rows that have a smaller share of the time."""
        if not 0 <= min_share <= 1:
            raise ValueError(
                f"tracejit.profile.report(): `min_share` is {min_share!r}, but must be from 0 to 1."
            )
        return "\n\n".join(part.as_text() for part in chapters(self.times, self.kernels, min_share))

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes the timeline as a JSON file, which Perfetto and chrome://tracing open."""
        trace = chrome_trace(self._ended(), *self._thread)
        with open(os.fspath(path), "w", encoding="utf-8") as file:
            json.dump(trace, file)

    def __repr__(self) -> str:
        return "<tracejit.profile that has not ended>" if self._record is None else self.report()

    def _repr_html_(self) -> str | None:
        if self._record is None:
            return None
        return "\n".join(part.as_html() for part in chapters(self.times, self.kernels, _MIN_SHARE))
