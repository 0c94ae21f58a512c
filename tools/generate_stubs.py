"""Writes the type stubs of the type modules and the elementwise functions from their tables.

Run `./dev python tools/generate_stubs.py` after changing one; a test checks the result.
"""

import importlib
import inspect
from pathlib import Path

import tracejit
from tracejit import _modules
from tracejit._algebra import elementwise

PACKAGE = Path(tracejit.__file__).parent
HEADER = "# Written by tools/generate_stubs.py. Do not edit.\n# fmt: off\n# ruff: noqa\n\n"


def type_module_stub(name: str) -> str:
    module = importlib.import_module(f"tracejit.{name}")
    imports = {"from tracejit import ArrayBase"}
    if name in ("llvm", "cuda"):
        imports.add("from . import ad as ad")
    lines = []
    for attribute in module.__all__:
        if attribute in _modules.EXTRA_CLASSES:
            source, _, base = _modules.EXTRA_CLASSES[attribute]
            imports.add(f"from tracejit.{source} import {base} as _{base}")
            lines.append(f"class {attribute}(_{base}): ...")
        elif (cls := getattr(module, attribute)).__name__ != attribute:
            lines.append(f"{attribute} = {cls.__name__}")
        else:
            lines.append(f'class {attribute}(ArrayBase): """{cls.__doc__}"""')
    return "\n".join([*sorted(imports), "", *lines, ""])


def elementwise_stub() -> str:
    names = sorted(elementwise.__all__)
    lines = [
        "from typing import Any",
        "",
        "__all__ = [",
        *(f'    "{name}",' for name in names),
        "]",
        "",
    ]
    for name in names:
        function = getattr(elementwise, name)
        parameters = "".join(f"{p}: Any, " for p in inspect.signature(function).parameters)
        lines.append(f'def {name}({parameters}/) -> Any: """{function.__doc__}"""')
    return "\n".join([*lines, ""])


def stubs() -> dict[Path, str]:
    """Returns the text of each stub file."""
    texts = {
        "_algebra/elementwise.pyi": elementwise_stub(),
        "scalar.pyi": type_module_stub("scalar"),
        "auto/__init__.pyi": "from tracejit.llvm import *\n",
        "auto/ad.pyi": "from tracejit.llvm.ad import *\n",
    }
    for backend in ("llvm", "cuda"):
        texts[f"{backend}/__init__.pyi"] = type_module_stub(backend)
        texts[f"{backend}/ad.pyi"] = type_module_stub(f"{backend}.ad")
    return {PACKAGE / name: HEADER + text for name, text in texts.items()}


if __name__ == "__main__":
    for path, text in stubs().items():
        path.write_text(text)
