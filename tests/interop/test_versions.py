"""The oldest libraries that the bridges accept."""

import re
import sys
import tomllib
import types
from pathlib import Path

import numpy as np
import pytest

import tracejit as dr
from tracejit.interop._versions import FLOORS, release_of

ROOT = Path(__file__).parents[2]


def test_the_package_declares_the_floors_that_it_checks():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = sum(project["optional-dependencies"].values(), project["dependencies"])
    assert dict(requirement.split(">=") for requirement in declared) == FLOORS


def test_versions_compare_by_their_numbers():
    assert release_of("2.10.0+cpu") > release_of("2.9.1") > release_of("2.9")
    assert release_of("2.9.0a0+git1") == release_of("2.9.0.dev20250101") == (2, 9, 0)


@pytest.mark.parametrize("library", ["torch", "jax"])
def test_an_old_or_missing_library_is_named_with_the_cure(library, monkeypatch):
    need = f"needs {library} {FLOORS[library]} or later"
    for direction in ((library, "tracejit"), ("tracejit", library)):
        monkeypatch.setitem(sys.modules, library, types.SimpleNamespace(__version__="0.4.1"))
        with pytest.raises(ImportError, match=rf"{need}, and found 0.4.1.*tracejit\[{library}\]"):
            dr.wrap(*direction)(abs)
        monkeypatch.setitem(sys.modules, library, None)
        with pytest.raises(ModuleNotFoundError, match=f"{need}, and there is none"):
            dr.wrap(*direction)(abs)
    monkeypatch.setattr(np, "__version__", "1.24.0")
    with pytest.raises(ImportError, match="needs numpy .* found 1.24.0"):
        dr.wrap(library, "tracejit")(abs)


def test_one_file_has_the_private_names_of_pytorch():
    private = re.compile(r"\b(torch|forward_ad)\._(?!_)|\bfunctorch\b|\btensor\._(?!_)")
    files = Path(dr.__file__).parent.rglob("*.py")
    assert [f.name for f in files if private.search(f.read_text())] == ["_torch_private.py"]
