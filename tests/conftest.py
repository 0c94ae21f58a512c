"""Shared fixtures. Slow and differential tests run only if `--all` is given or they are named."""

import importlib
from pathlib import Path

import pytest
from gpu.selection import NEED_EXACT_ROUNDING, names_of, selects

DIFFERENTIAL = Path(__file__).parent.resolve() / "differential"


@pytest.fixture
def T(request):
    """The module of differentiable array types under test."""
    backend = request.config.getoption("backend")
    if backend == "cuda" and names_of(request.node) & NEED_EXACT_ROUNDING:
        tj = importlib.import_module("tracejit")
        tj.set_flag(tj.JitFlag.FastMath, False)
        request.addfinalizer(lambda: tj.set_flag(tj.JitFlag.FastMath, True))
    return importlib.import_module(f"tracejit.{backend}.ad")


def _named_paths(config):
    folder = config.invocation_params.dir
    return {(folder / arg.partition("::")[0]).resolve() for arg in config.args}


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run slow and differential tests")
    parser.addoption(
        "--backend",
        choices=["llvm", "cuda"],
        default="llvm",
        help="the backend of the fixture T; cuda runs only what tests/gpu/selection.py selects",
    )
    parser.addoption("--sample", action="store_true", help="with --backend=cuda, run a quick part")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: runs only with --all or -m, or if its file is named")


def pytest_ignore_collect(collection_path, config):
    # Not a deselection: merely importing these tests needs Dr.Jit.
    if collection_path.resolve() != DIFFERENTIAL or config.getoption("all"):
        return None
    named = any(path.is_relative_to(DIFFERENTIAL) for path in _named_paths(config))
    return None if named else True


def pytest_collection_modifyitems(config, items):
    with_slow = config.getoption("all") or "slow" in config.getoption("markexpr")
    named = _named_paths(config)

    def wanted(item: pytest.Item) -> bool:
        if not selects(item):
            return False
        return with_slow or not item.get_closest_marker("slow") or item.path.resolve() in named

    config.hook.pytest_deselected(items=[item for item in items if not wanted(item)])
    items[:] = filter(wanted, items)
