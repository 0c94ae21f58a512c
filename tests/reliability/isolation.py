"""Runs test code in a process of its own, which must end in time, with status 0 and in silence."""

import contextlib
import functools
import os
import resource
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent


def start(*arguments, **variables):
    """Starts Python with `arguments`, and `variables` in its environment."""
    path = os.pathsep.join([str(FOLDER), *map(os.path.abspath, sys.path)])
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env=dict(os.environ, PYTHONPATH=path, OPENBLAS_NUM_THREADS="1", **variables),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process, seconds=240):
    """Returns what the process printed."""
    try:
        output, errors = process.communicate(timeout=seconds)
    finally:
        process.kill()
    assert process.returncode == 0 and not errors, f"status {process.returncode}\n{output}{errors}"
    return output


def start_call(function, arguments, **variables):
    """Starts a function of a test module with a dict of literal arguments."""
    module = function.__module__
    call = f"inspect.unwrap({module}.{function.__name__})(**{arguments!r})"
    return start("-X", "faulthandler", "-c", f"import inspect, {module}; {call}", **variables)


def isolated(test):
    """Decorates a test that could crash, or that changes its process. It takes no fixtures."""

    @functools.wraps(test)
    def run(**arguments):
        print(finish(start_call(test, arguments)), end="")

    return run


def memory_of_process():
    """Returns the bytes of address space, and the resident bytes."""
    pages = Path("/proc/self/statm").read_text().split()[:2]
    return [int(count) * os.sysconf("SC_PAGE_SIZE") for count in pages]


@contextlib.contextmanager
def headroom(size):
    """Limits the address space to `size` bytes more than are in use."""
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (memory_of_process()[0] + size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)
