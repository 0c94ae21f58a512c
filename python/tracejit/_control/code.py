"""What a function's code can name, and whose code it is."""

import functools
import os
import sys
from collections.abc import Iterator
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

# With these, code reaches attributes that it does not spell out.
_REFLECTION = frozenset(
    {"getattr", "setattr", "hasattr", "delattr", "vars", "__dict__", "attrgetter", "methodcaller"}
)
# These are too large to search for a use of tracejit, and have none.
_LARGE_LIBRARIES = frozenset({"jax", "jaxlib", "numpy", "scipy", "torch"})


class Names(NamedTuple):
    """The names in a code object and in those nested in it.

    Attributes:
        imports: As written, with the dots of a relative import.
        attributes: All names but those of local variables.
        strings: The constants that could be names, as in a `match` pattern or a call of `getattr`.
    """

    globals: tuple[str, ...]
    imports: tuple[str, ...]
    attributes: frozenset[str]
    strings: frozenset[str]
    reflects: bool


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """Yields `code` and all the code that is defined inside it."""
    pending = [code]
    while pending:
        code = pending.pop()
        pending += [item for item in code.co_consts if isinstance(item, CodeType)]
        yield code


def instructions_of(code: CodeType) -> list[Any]:
    """Returns the `dis.Instruction`s of `code` itself that do something."""
    import dis  # Slow to import.

    padding = ("EXTENDED_ARG", "NOP", "PRECALL", "NOT_TAKEN")
    return [item for item in dis.get_instructions(code) if item.opname not in padding]


def names_global(instruction: Any) -> bool:
    """Returns whether an instruction may load, store or delete a global variable."""
    return "_GLOBAL" in instruction.opname or instruction.opname == "LOAD_NAME"


@functools.lru_cache(maxsize=4096)
def names_in(code: CodeType) -> Names:
    """Returns the names that `code` uses."""
    variables: dict[str, None] = {}
    imports: dict[str, None] = {}
    attributes: set[str] = set()
    strings: set[str] = set()
    for part in nested_code(code):
        attributes.update(part.co_names)
        for constant in part.co_consts:
            items = constant if isinstance(constant, tuple) else (constant,)
            strings.update(item for item in items if isinstance(item, str) and item.isidentifier())
        instructions = instructions_of(part) if part.co_names else []
        for i, instruction in enumerate(instructions):
            if names_global(instruction):
                variables[instruction.argval] = None
            elif instruction.opname == "IMPORT_NAME":
                level, members = instructions[i - 2].argval, instructions[i - 1].argval
                imports["." * level + instruction.argval] = None
                if members is None and instructions[i + 1].opname != "IMPORT_FROM":
                    imports[package_of(instruction.argval)] = None  # `import a.b` binds `a`.
    reflects = not attributes.isdisjoint(_REFLECTION)
    return Names(
        tuple(variables), tuple(imports), frozenset(attributes), frozenset(strings), reflects
    )


def imported_modules(function: FunctionType) -> tuple[str, ...]:
    """Returns the full names of the modules that a function's own import statements can give it."""
    modules = []
    for written in names_in(function.__code__).imports:
        name = written.lstrip(".")
        if level := len(written) - len(name):
            base = str(function.__globals__.get("__package__")).rsplit(".", level - 1)[0]
            name = f"{base}.{name}" if name else base
        modules.append(name)
    return tuple(modules)


def package_of(module_name: object) -> str:
    """Returns the top-level package of a module's name."""
    return str(module_name).partition(".")[0]


def is_library(package: str) -> bool:
    """Returns whether a top-level package is no part of the user's program.

    Those are tracejit, Python's own packages, and the installed ones that do not import tracejit.
    """
    if package == "tracejit":
        return True
    module = sys.modules.get(package)
    if package == "__main__" or module is None:
        return False
    # A namespace package has folders, and no file.
    attributes = getattr(module, "__dict__", {})
    path = attributes.get("__file__") or next(iter(attributes.get("__path__", ())), "")
    if not {"site-packages", "dist-packages"}.isdisjoint(path.split(os.sep)):
        return package in _LARGE_LIBRARIES or not _imports_tracejit(package, len(sys.modules))
    return package in sys.stdlib_module_names and (
        not path or path.startswith(os.path.dirname(os.__file__))
    )


@functools.lru_cache(maxsize=256)
def _imports_tracejit(package: str, module_count: int) -> bool:
    """Searches the package's loaded modules. The count renews the answer when there are more."""
    return any(
        _is_from_tracejit(value)
        for name, module in list(sys.modules.items())
        if package_of(name) == package and type(module) is ModuleType
        for value in list(vars(module).values())
    )


def _is_from_tracejit(value: Any) -> bool:
    # Unlike isinstance(), this wakes no lazy proxy.
    if type(value) is ModuleType:
        return package_of(vars(value).get("__name__")) == "tracejit"
    has_module = issubclass(type(value), type | FunctionType | BuiltinFunctionType)
    return has_module and package_of(getattr(value, "__module__", None)) == "tracejit"
