"""What a function's code can name, and whose code it is."""

import functools
import os
import sys
from types import CodeType
from typing import NamedTuple

# With these, code reaches attributes that it does not spell out.
_REFLECTION = frozenset({"getattr", "setattr", "hasattr", "vars", "__dict__", "attrgetter"})


class Names(NamedTuple):
    """The names in a code object and in those nested in it."""

    globals: tuple[str, ...]
    imports: tuple[str, ...]
    attributes: frozenset[str]
    reflects: bool


@functools.lru_cache(maxsize=4096)
def names_in(code: CodeType) -> Names:
    """Returns the names that `code` uses."""
    import dis  # Slow to import.

    variables: dict[str, None] = {}
    imports: dict[str, None] = {}
    attributes: set[str] = set()
    pending = [code]
    while pending:
        code = pending.pop()
        attributes.update(code.co_names)
        pending += [item for item in code.co_consts if isinstance(item, CodeType)]
        for instruction in dis.get_instructions(code):
            if instruction.opname.endswith("_GLOBAL") or instruction.opname == "LOAD_NAME":
                variables[instruction.argval] = None
            elif instruction.opname == "IMPORT_NAME":
                imports[instruction.argval] = None
    reflects = not attributes.isdisjoint(_REFLECTION)
    return Names(tuple(variables), tuple(imports), frozenset(attributes), reflects)


@functools.cache
def is_library(package: str) -> bool:
    """Returns whether a top-level package is tracejit, part of Python, or installed."""
    if package == "tracejit":
        return True
    module = sys.modules.get(package)
    if package == "__main__" or module is None:
        return False
    path = getattr(module, "__file__", None) or ""
    if not {"site-packages", "dist-packages"}.isdisjoint(path.split(os.sep)):
        return True
    return package in sys.stdlib_module_names and (
        not path or path.startswith(os.path.dirname(os.__file__))
    )


def package_of(module_name: object) -> str:
    """Returns the top-level package of a module's name."""
    return str(module_name).partition(".")[0]
