"""Marks in a backend's work, for timing it."""

import time
from typing import Any

from .. import _core


class Event:
    """A point in the work that this thread has launched. Recording waits for that work."""

    def __init__(self, enable_timing: bool = True) -> None:
        self._enable_timing = enable_timing
        self._seconds: float | None = None

    @property
    def handle(self) -> int:
        """A number that identifies the event."""
        return id(self)

    def record(self) -> None:
        """Sets the event to the end of all that was launched so far."""
        _core.sync_thread()
        self._seconds = time.perf_counter()

    def query(self) -> bool:
        """Returns whether the work before the event is done, which `record` has seen to."""
        return True

    def wait(self) -> None:
        """Returns at once, since `record` has waited already."""

    def elapsed_time(self, end_event: "Event") -> float:
        """Returns the milliseconds from this event to `end_event`."""
        if not (self._enable_timing and end_event._enable_timing):
            raise RuntimeError("Event.elapsed_time(): both events need enable_timing=True.")
        if self._seconds is None or end_event._seconds is None:
            raise RuntimeError("Event.elapsed_time(): call record() on both events first.")
        return (end_event._seconds - self._seconds) * 1000


def make_class(module: Any, name: str) -> type:
    """Returns the event class of a type module."""
    return type(name, (Event,), {"__module__": module.__name__, "__doc__": Event.__doc__})
