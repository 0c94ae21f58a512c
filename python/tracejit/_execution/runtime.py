"""Evaluation, flags, threads, caches and the launch history."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from .. import _core
from .._core import (
    current_device,
    device_count,
    eval,
    flag,
    flush_kernel_cache,
    flush_malloc_cache,
    kernel_history_clear,
    make_opaque,
    schedule,
    set_device,
    set_flag,
    set_thread_count,
    sync_thread,
    thread_count,
)
from .._enums import JitBackend, JitFlag, KernelRecordingMode, KernelType
from .listing import Listing

__all__ = [
    "current_device",
    "device_count",
    "eval",
    "flag",
    "flush_kernel_cache",
    "flush_malloc_cache",
    "flush_thread",
    "has_backend",
    "kernel_history",
    "kernel_history_clear",
    "list_backends",
    "make_opaque",
    "memory_stats",
    "schedule",
    "scoped_set_flag",
    "set_device",
    "set_flag",
    "set_thread_count",
    "sync_thread",
    "thread_count",
]


class scoped_set_flag:
    """Sets or clears a flag of this thread for the length of a `with` block."""

    def __init__(self, flag: JitFlag, value: bool = True) -> None:
        self._flag = flag
        self._value = value
        self._saved: list[int] = []

    def __enter__(self) -> None:
        saved = _core.thread_flags()
        set_flag(self._flag, self._value)
        self._saved.append(saved)

    def __exit__(self, *exception: object) -> None:
        set_flag(self._flag, False)
        set_flag(self._saved.pop() & self._flag, True)


def has_backend(backend: JitBackend, /) -> bool:
    """Returns whether arrays of `backend` can be used on this machine."""
    if not isinstance(backend, JitBackend):
        raise TypeError(f"tracejit.has_backend(): expected a JitBackend, not {backend!r}.")
    return _core.backend_is_available(backend.name.lower())


def list_backends() -> dict[str, tuple[bool, str]]:
    """Returns, for each backend's name, whether it can be used, and on what or else why not."""
    return {
        name: (_core.backend_is_available(name), _core.describe_backend(name == "cuda"))
        for name in ("llvm", "cuda")
    }


def memory_stats(backend: JitBackend = JitBackend.LLVM) -> dict[str, int]:
    """Returns counts of what the library holds. In a loop that does not leak, they stay bounded.

    For the whole process: `variables` (traced operations and arrays), `tape_nodes`, and the cached
    `plans` and `kernels`. For the device of `backend`: `buffers` and their `buffer_bytes`,
    `cached_bytes` that are kept for reuse, and `code_bytes` of compiled kernels.
    """
    if backend is not JitBackend.LLVM and backend is not JitBackend.CUDA:
        raise TypeError(
            f"tracejit.memory_stats(): expected JitBackend.LLVM or CUDA, not {backend!r}."
        )
    return _core.memory_stats(backend is JitBackend.CUDA)


def flush_thread() -> None:
    """Does nothing: every launch is handed to its device at once, so none waits to be submitted."""


def kernel_history(types: Sequence[KernelType] = ()) -> list[dict[str, Any]]:
    """Returns and forgets the launches that ran with `JitFlag.KernelHistory`, on any thread.

    Each is a dict with `backend`, `type`, `recording_mode`, `size`, `input_count`, `output_count`
    and `execution_time`. Those of `KernelType.JIT` also have `hash`, `ir` (a `StringIO`),
    `operation_count`, `cache_hit`, `cache_disk`, `codegen_time`, `backend_time`, `uses_optix` and
    `interpreted`. Times are in milliseconds. If `types` is given, other launches are left out.
    A kernel's listing is made when an `ir` is first read.
    """
    wanted = [KernelType(kind) for kind in types]
    history = _core.take_history()
    sources: dict[Callable[[], str], Callable[[], str]] = {}
    for launch in history:
        launch["backend"] = JitBackend[launch["backend"]]
        launch["type"] = KernelType[launch["type"]]
        launch["recording_mode"] = KernelRecordingMode[launch["recording_mode"]]
        if "ir" in launch:
            if (source := launch["ir"]) not in sources:
                sources[source] = functools.cache(source)
            launch["ir"] = Listing(sources[source])
    return [launch for launch in history if not wanted or launch["type"] in wanted]
