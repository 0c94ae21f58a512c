"""What `python -m tracejit` says about an installation."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np

import tracejit as tj


def report(cache):
    environment = os.environ | {"TRACEJIT_CACHE_DIR": cache}
    text = subprocess.check_output([sys.executable, "-m", "tracejit"], env=environment, text=True)
    return {line[:14].strip(): line[14:] for line in text.splitlines()}


def test_the_version_is_that_of_the_package():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert tj.__version__ == project["version"]


def test_the_report_names_versions_backends_and_the_cache(tmp_path):
    lines = report(str(tmp_path))
    assert lines["tracejit"].startswith(tj.__version__)
    assert lines["numpy"] == np.__version__
    assert any(name in lines["llvm backend"] for name in ("SSE2", "AVX2", "AVX-512"))
    assert lines["cuda backend"].startswith("unavailable") != tj.has_backend(tj.JitBackend.CUDA)
    assert lines["kernel cache"] == str(tmp_path)


def test_the_report_says_that_the_cache_is_off():
    assert report("")["kernel cache"] == "off"
