"""The decorator, and the functions that it makes."""

import functools
import os
import threading
import warnings
import weakref
from collections.abc import Callable
from typing import Any, TypeVar, overload

from .. import _core
from .._control.code import package_of
from .._enums import JitBackend
from .bound_objects import refuse_hidden_arrays
from .causes import Summary
from .containers import Unrepeatable
from .inventory import Inventory
from .kinds import PARTS, Kinds
from .recipe import Recipe, RecipeWriter
from .store import NO_LIMIT, Entry, Family, Store
from .witness import Witness

F = TypeVar("F", bound=Callable[..., Any])

# The thread that records may be waiting for this one, which then goes on without a recording.
_PATIENCE_SECONDS = 2.0
# After so many futile calls in a row, ever fewer calls look for a recording.
_MOST_FUTILE_CALLS = 64
_MISS: Any = object()

_functions: "weakref.WeakSet[FrozenFunction]" = weakref.WeakSet()
_functions_lock = threading.RLock()
# Threads record in turns, since they put stand-ins into arrays that several calls may share.
_recording_lock = threading.Lock()


def _renew_locks() -> None:
    global _functions_lock, _recording_lock
    _functions_lock, _recording_lock = threading.RLock(), threading.Lock()


os.register_at_fork(after_in_child=_renew_locks)


class _Notes(threading.local):
    """Why this thread's frozen calls traced, while `explain` wants to know."""

    lines: list[str] | None = None


notes = _Notes()


class _Call:
    """The arguments of one call, and all that they and the function lead to."""

    __slots__ = ("args", "inputs", "key", "kwargs", "inventory", "state")

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any], state: Any) -> None:
        self.args, self.kwargs, self.state = args, kwargs, state
        self.inventory: Inventory
        self.inputs: Any = None
        self.key = b""

    def open(self, opaque: tuple[int, ...] | None) -> None:
        opened = _core.freeze_inputs(self.inventory.arrays, opaque)
        if opened is None:
            raise Unrepeatable(
                "is given a symbolic value, a local array or a gradient that is differentiable"
            )
        self.inputs, self.key = opened


class FrozenFunction:
    """What `freeze` returns.

    Attributes:
        f: The function itself.
        enabled: If false, calls go straight to `f`.
        n_recordings: How many recordings have been made.
    """

    def __init__(
        self,
        f: Callable[..., Any],
        state_fn: Callable[..., Any] | None,
        limit: int | None,
        warn_after: int,
        auto_opaque: bool,
        enabled: bool,
    ) -> None:
        functools.update_wrapper(self, f, updated=())
        self.f = f
        self.enabled = enabled
        self.n_recordings = 0
        self._name = getattr(f, "__qualname__", type(f).__name__)
        self._state_fn = state_fn
        self._warn_after = warn_after
        self._auto_opaque = auto_opaque
        self._kinds = Kinds(package_of(getattr(f, "__module__", None)))
        self._store = Store(limit)
        self._summary: Summary | None = None
        self._cause = ""
        self._warnings: set[str] = set()
        self._futile_calls = 0
        self._calls_to_skip = 0
        self._key_length = 0
        with _functions_lock:
            _functions.add(self)

    @property
    def n_cached_recordings(self) -> int:
        """How many recordings are kept."""
        return len(self._store)

    @property
    def frozen(self) -> "FrozenFunction":
        """The object that holds the recordings, which a method's instances share."""
        return self

    def clear(self) -> None:
        """Drops the recordings, and sets their count to zero."""
        self._forget()
        self.n_recordings = 0

    def _forget(self) -> None:
        self._store.clear()
        self._summary = None
        self._futile_calls = self._calls_to_skip = 0

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else FrozenMethod(self, instance)

    def __reduce__(self) -> str:
        return self._name

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Returns what `f` would, and has the same effects on all that the call can reach."""
        if not (self.enabled and _core.can_freeze()):
            return self.f(*args, **kwargs)
        if self._calls_to_skip > 0 and notes.lines is None:
            self._calls_to_skip -= 1
            return self.f(*args, **kwargs)
        state = None if self._state_fn is None else self._state_fn(*args, **kwargs)
        call = _Call(args, kwargs, state)
        try:
            result = self._replay(call)
            if result is _MISS:
                result = self._take_turn(call)
        except Unrepeatable as refusal:
            self._note_refusal(str(refusal))
            result = _MISS
        if result is not _MISS:
            return result
        del call  # It would keep the inputs from being overwritten in place.
        return self.f(*args, **kwargs)

    def _replay(self, call: _Call) -> Any:
        roots = (call.args, call.kwargs or None, call.state, self.f)
        call.inventory = inventory = Inventory(self._kinds, roots)
        family = self._store.find(inventory)
        if family is None:
            return _MISS
        call.open(family.opaque if self._auto_opaque else None)
        for entry in family.entries.get(call.key, ()):
            if entry.refusal:
                entry.touch()
                raise Unrepeatable(entry.refusal)
            arrays = entry.recording.replay(call.inputs, entry.recipe.classes)
            if arrays is not None:
                entry.touch()
                self._futile_calls = 0
                return entry.recipe.run(inventory.nodes, arrays)
        return _MISS

    def _take_turn(self, call: _Call) -> Any:
        lock = _recording_lock
        if not lock.acquire(timeout=_PATIENCE_SECONDS):
            return _MISS
        try:
            # Another thread may have made the recording meanwhile.
            while (result := self._replay(call)) is _MISS:
                family = self._store.find(call.inventory) or Family(call.inventory)
                call.open(family.opaque if self._auto_opaque else None)
                if not self._hide_changed_constants(call, family):
                    return self._record(call, family)
            return result
        finally:
            lock.release()

    def _hide_changed_constants(self, call: _Call, family: Family) -> bool:
        constants = [item[0] for item in call.inputs.describe()]
        pairs = enumerate(zip(family.constants, constants, strict=False))
        changed = {i for i, (old, new) in pairs if old != new}.difference(family.opaque)
        family.constants = constants
        family.opaque = tuple(sorted(changed.union(family.opaque)))
        return bool(changed)

    def _record(self, call: _Call, family: Family) -> Any:
        if self._state_fn is None:
            refuse_hidden_arrays(call.inventory)
        self._note_cause(call, call.key in family.entries)
        result, recipe, copied = None, Recipe(), list[str]()
        recording: Any = None

        def trace() -> list[Any]:
            nonlocal result, recipe
            result = self.f(*call.args, **call.kwargs)
            try:
                writer = RecipeWriter(self._kinds, call.inventory, result)
            except Unrepeatable as refusal:
                _core.refuse_freezing(str(refusal))
                return []
            recipe = writer.recipe
            copied.extend(writer.copied)
            return writer.arrays

        def record() -> list[str]:
            nonlocal recording
            recording = call.inputs.record(trace)
            return copied

        witness = Witness(self._kinds, call.inventory)
        witness.watch(record)
        self._kinds.bound(len(call.inventory.opened))
        if not witness.is_complete:
            self._note_unguarded_read()
            return result
        widths = tuple(item[1] for item in call.inputs.describe())
        if refusal := recording if isinstance(recording, str) else witness.refusal:
            self._store.add(family, call.key, widths, Entry(None, Recipe(), refusal))
            self._note_refusal(refusal)
            return result
        self._store.add(family, call.key, widths, Entry(recording, recipe))
        # Inputs that keep growing or counting never come again.
        length, self._key_length = self._key_length, len(call.inventory.key)
        if self._key_length > length or recipe.changes_key:
            self._note_futile_call()
        self.n_recordings += 1
        if self.n_recordings == max(self._warn_after, 1) + 1:
            _warn(
                f"{self._name}() has been recorded {self.n_recordings} times, last because "
                f"{self._cause}. Pass numbers that change as arrays, or raise `warn_after`."
            )
        return result

    def _note_cause(self, call: _Call, has_same_key: bool) -> None:
        roots = {"args": call.args, "kwargs": call.kwargs, "state_fn()": call.state}
        roots |= {self._name: self.f, "indirect inputs": self._kinds.usage.roots}
        summary = Summary(self._kinds, call.inventory, roots)
        earlier, self._summary = self._summary, summary
        self._cause = summary.cause(earlier, has_same_key) if earlier else "it had no recording"
        if notes.lines is not None:
            notes.lines.append(f"{self._name}() traced because {self._cause}.")

    def _note_futile_call(self) -> None:
        self._futile_calls += 1
        # The pauses grow with the count, so looking costs a bounded share of all calls.
        self._calls_to_skip = max(self._futile_calls - _MOST_FUTILE_CALLS, 0) // 4
        self._futile_calls += self._calls_to_skip

    def _note_unguarded_read(self) -> None:
        if self._futile_calls >= _MOST_FUTILE_CALLS:
            self._note_refusal("reads other state each time")
            return
        self._note_futile_call()
        if notes.lines is not None:
            notes.lines.append(f"{self._name}() found further inputs, and will trace once more.")

    def _note_refusal(self, reason: str) -> None:
        self._note_futile_call()
        text = f"{self._name}() is traced on every such call, because it {reason}."
        if notes.lines is not None:
            notes.lines.append(text)
        if reason not in self._warnings:
            self._warnings.add(reason)
            _warn(f"{text} Its results are right, but freezing gains nothing.")

    def history(self) -> str:
        """Returns a sentence on the recordings so far, and on the cause of the last."""
        cause = f" It last traced because {self._cause}." if self._cause else ""
        return f"{self._name}() has made {self.n_recordings} recording(s).{cause}"


def _warn(text: str) -> None:
    warnings.warn(f"tracejit.freeze(): {text}", RuntimeWarning, stacklevel=2)


class FrozenMethod:
    """A frozen function that is bound to `obj`, and otherwise has that function's attributes."""

    __slots__ = ("frozen", "obj")
    frozen: FrozenFunction
    obj: Any

    def __init__(self, function: FrozenFunction, obj: Any) -> None:
        object.__setattr__(self, "frozen", function)
        object.__setattr__(self, "obj", obj)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Calls the function with `obj` as its first argument."""
        return self.frozen(self.obj, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.frozen, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.frozen, name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenMethod, (self.frozen, self.obj)


PARTS[FrozenFunction] = lambda function: (function.f, function._state_fn)
PARTS[FrozenMethod] = lambda method: (method.frozen, method.obj)


@overload
def freeze(
    f: F,
    *,
    state_fn: Callable[..., Any] | None = None,
    limit: int | None = None,
    warn_after: int = 10,
    backend: JitBackend | None = None,
    auto_opaque: bool = True,
    enabled: bool = True,
) -> F: ...
@overload
def freeze(
    f: None = None,
    *,
    state_fn: Callable[..., Any] | None = None,
    limit: int | None = None,
    warn_after: int = 10,
    backend: JitBackend | None = None,
    auto_opaque: bool = True,
    enabled: bool = True,
) -> Callable[[F], F]: ...
def freeze(
    f: Any = None,
    *,
    state_fn: Callable[..., Any] | None = None,
    limit: int | None = None,
    warn_after: int = 10,
    backend: JitBackend | None = None,
    auto_opaque: bool = True,
    enabled: bool = True,
) -> Any:
    """Decorates a function or method so that later calls repeat its launches without tracing.

    A call is replayed if all that it reads of its arguments, closure, globals and `state_fn`
    differs from a recording only in the contents of arrays, and in widths that the trace never used
    as numbers. The replay returns evaluated results, makes the same changes to these inputs, and
    is differentiable. A function that reads values, or prints them, is traced on every call,
    with a warning. The result has the attributes `f`, `enabled`, `n_recordings`,
    `n_cached_recordings` and `clear()`.

    Args:
        f: The function.
        state_fn: Is given the arguments of each call, and returns further inputs.
        limit: How many recordings to keep. The one that was used longest ago goes first.
            With -1 all stay, and with None all but the oldest of over 256 that were never replayed.
        warn_after: One more recording than this causes a warning that says what changed.
        backend: Changes nothing, since a recording follows its arrays to any backend.
        auto_opaque: Whether an array that is a constant is built into kernels until its value
            changes. If false, it never is.
        enabled: If false, calls go straight to `f`.
    """
    if limit is not None and (not isinstance(limit, int) or (limit < 1 and limit != NO_LIMIT)):
        raise ValueError(
            f"tracejit.freeze(): `limit` is {limit!r}, but must be 1 or more, None, or -1 for no "
            "limit."
        )
    if backend is not None and not isinstance(backend, JitBackend):
        raise TypeError(f"tracejit.freeze(): `backend` is {backend!r}, not a JitBackend.")
    for name, value in (("f", f), ("state_fn", state_fn)):
        if value is not None and not callable(value):
            raise TypeError(f"tracejit.freeze(): `{name}` is {value!r}, which cannot be called.")

    def decorate(function: Any) -> Any:
        return FrozenFunction(function, state_fn, limit, warn_after, auto_opaque, enabled)

    return decorate if f is None else decorate(f)


def reset() -> None:
    """Drops all recordings, plans and kernels, and returns the memory that is kept for reuse.

    It is safe at any time and on any thread: arrays stay as they are, and work that is under way
    keeps what it uses. The cache on disk stays.
    """
    with _functions_lock:
        functions = list(_functions)
    for function in functions:
        function._forget()
    _core.flush_kernel_cache()
    _core.flush_malloc_cache()
