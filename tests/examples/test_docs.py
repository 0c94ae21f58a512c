"""The manual's snippets run and print what they say, its links resolve, and api.md is current."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import tracejit as tj

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])
SNIPPET = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
# A comment after a call of `print` is its output.
PROMISE = re.compile(r"^ *print\(.*\)  # (.*)$", re.MULTILINE)


def script(page):
    """The page with all but its snippets blanked, so that a traceback has the page's lines."""
    text, code = page.read_text(), ""
    for snippet in SNIPPET.finditer(text):
        code += "\n" * (text.count("\n", 0, snippet.start(1)) - code.count("\n")) + snippet[1]
    return code


def named(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@named([page for page in PAGES if script(page)])
def test_the_snippets_of_a_page_run_in_order(page, tmp_path):
    code = script(page)
    if "tracejit.cuda" in code and not tj.has_backend(tj.JitBackend.CUDA):
        pytest.skip("the page needs a GPU")
    for library in re.findall(r"^import (torch|jax)", code, re.MULTILINE):
        pytest.importorskip(library)
    (tmp_path / "snippets.py").write_text(code)
    # In a process of its own, since snippets set flags. It needs a file, as @syntax reads source.
    run = subprocess.run(
        [sys.executable, tmp_path / "snippets.py"], capture_output=True, text=True, timeout=600
    )
    assert run.returncode == 0, run.stderr
    printed = iter(run.stdout.splitlines())
    for promise in PROMISE.findall(code):
        assert promise in printed, run.stdout


@named(PAGES)
def test_the_links_of_a_page_lead_to_files(page):
    text = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    links = re.findall(r"\]\((?!https?:)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.fixture(scope="module")
def reference():
    return runpy.run_path(str(ROOT / "tools" / "generate_reference.py"))


def test_the_reference_is_current(reference):
    is_current = reference["PAGE"].read_text() == reference["page"]()
    assert is_current, "run ./dev python tools/generate_reference.py"


def test_everything_public_has_a_docstring(reference):
    things = [item for section in reference["sections"]().values() for item in section.items()]
    assert [name for name, thing in things if callable(thing) and not thing.__doc__] == []
