"""Printing and assertions, which also work inside symbolic loops and branches.

A symbolic statement appends the values of its active lanes to small buffers, at positions that an
atomic counter hands out. The buffers wait in a queue, which evaluations and reads empty.
"""

import atexit
import io
import sys
import threading
import warnings
from typing import Any

import tracejit as tj

from .. import _core
from .._arrays.stateful import type_module
from .._enums import JitFlag
from .format import NO_FORMAT, Message, as_mask, map_arrays, select_lanes

__all__ = ["assert_equal", "assert_false", "assert_true", "print"]

_CALL = "tracejit.print()"
_MAX_CAPTURE = 1 << 24


class _LaneIndex:
    """Stands for the field `{thread_id}` until the width is known."""


class _Capture:
    """A symbolic print statement that has been traced, and whose text is not written yet."""

    def __init__(self, message: Message, active: Any, limit: int, end: str, file: Any) -> None:
        self.thread = threading.current_thread()
        self._message, self._end, self._file = message, end, file
        self._limit = limit = _MAX_CAPTURE if limit < 0 else min(max(limit, 1), _MAX_CAPTURE)

        self._types = types = type_module(type(active))
        self._count = _core.outer_zeros(types.UInt32, 1)
        position = tj.scatter_inc(self._count, types.UInt32(0), active)
        kept = active & (position < limit)

        def record(array: Any) -> Any:
            buffer = _core.outer_zeros(type(array), limit)
            tj.scatter(buffer, tj.detach(array), position, kept)
            self._buffers.append(buffer)
            return tj.zeros(type(array), 1)  # Holds the buffer's place in the tree.

        self._buffers: list[Any] = []
        record(tj.arange(types.UInt32, len(position)))
        message.values = map_arrays(record, message.values)

    def arrays(self) -> list[Any]:
        """Returns what `write` will read."""
        return [self._count, *self._buffers]

    def write(self) -> None:
        """Writes what the lanes recorded, lane by lane, unless none did."""
        count = self._count[0]
        if count == 0:
            return
        lanes = list(self._buffers[0][: min(count, self._limit)])
        order = self._types.UInt32(sorted(range(len(lanes)), key=lanes.__getitem__))
        columns = (tj.gather(type(buffer), buffer, order) for buffer in self._buffers)
        index = next(columns)
        values = map_arrays(lambda _: next(columns), self._message.values)
        _write(self._message, values, index, self._limit, self._end, self._file)
        if count > self._limit:
            warnings.warn(
                f"{_CALL}: only {self._limit} of {count} values were captured. Raise `limit`, "
                "choose lanes with `active`, or add the field {thread_id} to see which they are.",
                RuntimeWarning,
                stacklevel=3,
            )


_queue: list[_Capture] = []
_queue_lock = threading.Lock()


def _flush() -> None:
    """Writes the queued statements of this thread, and of threads that have ended."""
    if _core.flag(JitFlag.SymbolicScope):
        return
    me = threading.current_thread()
    with _queue_lock:
        due = dict.fromkeys(c for c in _queue if c.thread is me or not c.thread.is_alive())
        _queue[:] = [capture for capture in _queue if capture not in due]
        if not _queue:
            _core.set_output_hook(None)
    if not due:
        return
    tj.eval([capture.arrays() for capture in due])
    errors = []
    for capture in due:
        try:
            _core.call_unmasked(capture.write)
        except Exception as error:  # The other statements must not be lost.
            errors.append(error)
    if errors:
        raise errors[0]


atexit.register(_flush)


def _write(
    message: Message, values: list[Any], index: Any, limit: int, end: str, file: Any
) -> None:
    values = [index if value is _LaneIndex else value for value in values]
    (sys.stdout if file is None else file).write(message.render(values, limit) + end)


def _parse(call: str, fmt: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Message:
    return Message(call, fmt, args, {"thread_id": _LaneIndex, **kwargs}.__getitem__)


def _running(message: Message, active: Any, spread: bool) -> Any:
    """Returns `active` without the lanes that the loops and branches around have turned off."""
    arrays: list[Any] = []

    def collect(array: Any) -> Any:
        arrays.append(array)
        return array

    map_arrays(collect, [active, message.values])
    mask = _core.running_lanes(active, arrays[0] if arrays else None)
    if spread and tj.is_jit_v(mask):
        widths = [len(array) for array in (mask, *arrays)]
        mask &= tj.ones(type(mask), max(*widths, _core.loop_width()) if min(widths) else 0)
    return mask


def _emit(message: Message, active: Any, limit: int, end: str, file: Any, symbolic: bool) -> None:
    _core.refuse_freezing("prints, or checks an assertion")
    wants_index = any(value is _LaneIndex for value in message.values)
    # Which lanes reach a statement in symbolic code is not known yet.
    if symbolic or not _core.flag(JitFlag.SymbolicScope):
        active = _running(message, active, spread=symbolic or wants_index)
    if tj.is_jit_v(active) and len(active) == 0:
        return
    if symbolic and tj.is_jit_v(active):
        capture = _Capture(message, active, limit, end, file)
        with _queue_lock:
            _queue.append(capture)
            _core.set_output_hook(_flush)
        return
    if _queue:
        _flush()
    values = select_lanes(message.values, active)
    if values is not None:
        index = tj.compress(active) if wants_index and tj.is_jit_v(active) else 0
        _write(message, values, index, limit, end, file)


def print(
    fmt: Any = NO_FORMAT,
    *args: Any,
    active: Any = True,
    end: str = "\n",
    file: Any = None,
    limit: int = 20,
    mode: str = "auto",
    **kwargs: Any,
) -> None:
    """Writes what `format` gives, also from inside a symbolic loop or branch.

    There the text appears at the next `eval`, `sync_thread` or read of an array, or at exit. One
    statement gives one message, which lists the values of all its lanes and iterations, lane by
    lane. The field `{thread_id}` shows the lane of each.

    Args:
        fmt: A format string, or one value to show.
        *args: Values for the numbered fields.
        active: The lanes to show. If there are none, nothing is written.
        end: Follows the text.
        file: Anything with a method `write`. The default is `sys.stdout`.
        limit: A longer axis is shown by its ends. A symbolic statement captures this many values,
            and warns if there were more.
        mode: "symbolic" delays the output, "evaluated" writes it now, and "auto" delays it only
            inside a symbolic loop or branch.
        **kwargs: Values for the named fields.
    """
    if mode not in ("auto", "evaluated", "evaluate", "symbolic"):
        raise RuntimeError(f"{_CALL}: `mode` is {mode!r}, not 'auto', 'evaluated' or 'symbolic'.")
    symbolic = mode == "symbolic" or (mode == "auto" and _core.flag(JitFlag.SymbolicScope))
    _emit(_parse(_CALL, fmt, args, kwargs), as_mask(active), limit, end, file, symbolic)


class _StandardError:
    """Whatever `sys.stderr` is when a delayed message is written."""

    def write(self, text: str) -> None:
        sys.stderr.write(text)


def _check(
    failed: Any, fmt: str | None, args: tuple[Any, ...], depth: int, skip: int, kwargs: Any
) -> None:
    limit = kwargs.pop("limit", 20)
    text = f"Assertion failure: {fmt}" if fmt else "Assertion failure!"
    message = _parse("tracejit.assert_true()", text, args, kwargs)
    failed = as_mask(failed)
    if _core.in_scan_step() and tj.is_jit_v(failed):
        warnings.warn(
            "tracejit.assert_true(): an assertion in a scan's step is not checked. Return the "
            "condition as a `y`, and check it after the scan.",
            RuntimeWarning,
            stacklevel=3,
        )
        return
    if _core.flag(JitFlag.SymbolicScope):
        import traceback  # Slow to import, and seldom needed.

        frames = traceback.extract_stack()[: -2 - skip][-depth:] if depth > 0 else []
        end = "\n" + "".join(traceback.format_list(frames))
        _emit(message, failed, limit, end, _StandardError(), symbolic=True)
        return
    report = io.StringIO()
    _emit(message, failed, limit, "", report, symbolic=False)
    if report.getvalue():
        raise AssertionError(report.getvalue())


def _negate(cond: Any) -> Any:
    return ~tj.mask_t(cond)(cond) if tj.is_array_v(cond) else not cond


def assert_true(
    cond: Any,
    fmt: str | None = None,
    *args: Any,
    tb_depth: int = 3,
    tb_skip: int = 0,
    **kwargs: Any,
) -> None:
    """With `JitFlag.Debug`, raises AssertionError unless `cond` holds in every running lane.

    The message is `fmt` as `print` shows it, for the lanes that fail. Inside a symbolic loop or
    branch nothing is raised: the message goes to `sys.stderr` when `print` would write it.

    Args:
        cond: A bool, or a Boolean array or tensor.
        fmt: A format string.
        *args: Values for its numbered fields.
        tb_depth: The number of stack frames that follow a delayed message.
        tb_skip: The number of innermost frames to leave out of them.
        **kwargs: Values for its named fields.
    """
    if _core.flag(JitFlag.Debug):
        _check(_negate(cond), fmt, args, tb_depth, tb_skip, kwargs)


def assert_false(
    cond: Any,
    fmt: str | None = None,
    *args: Any,
    tb_depth: int = 3,
    tb_skip: int = 0,
    **kwargs: Any,
) -> None:
    """Does what `assert_true` does, for the opposite of `cond`."""
    if _core.flag(JitFlag.Debug):
        _check(cond, fmt, args, tb_depth, tb_skip, kwargs)


def assert_equal(
    arg0: Any,
    arg1: Any,
    fmt: str | None = None,
    *args: Any,
    limit: int = 3,
    tb_skip: int = 0,
    **kwargs: Any,
) -> None:
    """Does what `assert_true` does, for `arg0 == arg1`. `limit` is its `tb_depth`."""
    if _core.flag(JitFlag.Debug):
        _check(_negate(arg0 == arg1), fmt, args, kwargs.pop("tb_depth", limit), tb_skip, kwargs)
