"""Writes docs/api.md from the docstrings.

Run `./dev python tools/generate_reference.py` after changing one; a test checks the result.
"""

import enum
import importlib
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import tracejit
from tracejit import _modules

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
INTRODUCTION = """\
# API reference

`tools/generate_reference.py` writes this page from the docstrings, which `help()` shows too. Names
are in `tracejit` unless they say otherwise. [arrays.md](arrays.md) lists the array types.
"""

# Each section has the public names of these modules. Those of any other go in the last.
SECTIONS = {
    "Creating arrays": ["_arrays.creation", "_modules"],
    "Mathematics": [
        "_algebra.elementwise",
        "_algebra.math",
        "_algebra.geometry",
        "_algebra.color",
        "_algebra.constants",
    ],
    "Reductions": ["_tensors.statistics"],
    "Moving elements": ["_tensors.memory", "_tensors.shapes"],
    "As in NumPy": ["_tensors.toolbox"],
    "Control flow": [
        "_control.loops",
        "_control.branches",
        "_control.dispatch",
        "_control.func",
        "_syntax",
        "_control.local",
    ],
    "Derivatives": [
        "_autodiff.gradients",
        "_autodiff.transforms",
        "_autodiff.jacobians",
        "_autodiff.vmap",
        "_autodiff.check_grads",
        "_autodiff.custom_jvp",
        "_autodiff.custom",
    ],
    "Other libraries": ["interop"],
    "Debugging": ["_debug.printing", "_debug.format", "_debug.closeness", "_debug.inspection"],
    "Profiling": ["_profiler.profile"],
    "Type traits": ["_arrays.traits"],
    "Enumerations": ["_enums", "_sampling.texture"],
    "Runtime": [],
}
SUBMODULES = ["linalg", "random", "opt", "nn", "hashgrid", "dda", "geometry", "detail"]


class Verbatim(str):
    """A default value that a signature shows without quotes."""

    def __repr__(self) -> str:
        return str(self)


def default_text(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return Verbatim(f"{type(value).__name__}.{value.name}")
    if value is ... or " at 0x" in repr(value):
        return Verbatim("...")
    return value


def signature(function: Any) -> str:
    """Returns the parameters without `self` and annotations, or nothing if they are unknown."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return ""
    plain = [p.replace(annotation=p.empty, default=default_text(p.default)) for p in parameters]
    return str(inspect.Signature([p for p in plain if p.name != "self"]))


def prose(thing: Any) -> str:
    """Returns a docstring as Markdown: `Args:` and its like become lists, and examples code."""
    paragraphs = []
    for paragraph in (inspect.getdoc(thing) or "").split("\n\n"):
        if re.match(r"\w+:\n {4}\S+:", paragraph):
            paragraph = re.sub(r"(?m)^ {4}(\S[^:\n]*):", r"- `\1`:", paragraph)
            paragraph = re.sub(r"(?m)^ {5,}", "  ", paragraph).replace("\n", "\n\n", 1)
        paragraphs.append(paragraph)
    return "\n\n".join(paragraphs)


def members(cls: type, listed: list[Any]) -> Iterator[str]:
    """Yields a bullet for each public member that is not from a base with an entry of its own."""
    own = [base for base in cls.__mro__ if base is cls or base not in (*listed, object)]
    names = {name for base in own if base.__module__.startswith("tracejit") for name in vars(base)}
    for name in sorted(name for name in names if not name.startswith("_")):
        member = getattr(cls, name)
        if inspect.isroutine(member) or inspect.isdatadescriptor(member):
            text = re.sub(r"\n(?=.)", "\n  ", prose(member))
            yield f"- `{name}{signature(member)}`" + (f": {text}" if text else "")


def entry(name: str, thing: Any, listed: list[Any]) -> str:
    if isinstance(thing, enum.EnumType):
        values = ", ".join(f"`{value}`" for value in thing.__members__)
        return f"### {name}\n\n{prose(thing)}\n\nValues: {values}."
    call = signature(thing.__init__ if isinstance(thing, type) else thing)
    parts = [f"### {name}", f"`{name}{call}`" if call else "", prose(thing)]
    if isinstance(thing, type):
        parts.append("\n".join(members(thing, listed)))
    return "\n\n".join(filter(None, parts))


def section(title: str, things: dict[str, Any]) -> Iterator[str]:
    yield f"## {title}"
    constants = {name: value for name, value in things.items() if not callable(value)}
    if constants:
        rows = (f"| `{name}` | `{value!r}` |" for name, value in sorted(constants.items()))
        yield "\n".join(["| Constant | Value |", "|---|---|", *rows])
    for name in sorted(things.keys() - constants.keys(), key=lambda name: (name.lower(), name)):
        yield entry(name, things[name], list(things.values()))


def submodule(name: str) -> ModuleType:
    return importlib.import_module(f"tracejit.{name}")


def sections() -> dict[str, dict[str, Any]]:
    """Returns everything public, by section and name."""
    public = {name: getattr(tracejit, name) for name in dir(tracejit) if name[0] != "_"}
    rest = {name: thing for name, thing in public.items() if not isinstance(thing, ModuleType)}
    classes = {"ArrayBase": rest.pop("ArrayBase")}
    for source, _, base in _modules.EXTRA_CLASSES.values():
        classes[base] = getattr(submodule(source), base)
    found = {"Classes of the type modules": classes}
    for title, modules in SECTIONS.items():
        names = [name for module in modules for name in submodule(module).__all__]
        found[title] = {name: rest.pop(name) for name in names or list(rest) if name in rest}
    for name in SUBMODULES:
        module = getattr(tracejit, name)
        found[f"Module {name}"] = {f"{name}.{n}": getattr(module, n) for n in module.__all__}
    return found


def page() -> str:
    """Returns the text of the reference."""
    found = sections()
    contents = "\n".join(f"- [{title}](#{title.lower().replace(' ', '-')})" for title in found)
    parts = (part for title, things in found.items() for part in section(title, things))
    return "\n\n".join([INTRODUCTION.rstrip(), contents, *parts]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
