"""Takes a function to its syntax tree, and the rewritten tree back to a function."""

import __future__

import ast
import functools
import inspect
import sys
import threading
import types
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# Loaded now, so that the first call of a rewritten function changes nothing that a guard watches.
from . import lanes as lanes
from . import runtime as runtime
from .nodes import FUNCTIONS, PREFIX, children, parse
from .outline import Function, outline

# The most Python frames that a pass, `copy` or `ast` takes for one level of a tree.
_FRAMES_PER_LEVEL = 8
_recursion_limit_lock = threading.RLock()


def rewrite_function(f: Any, recursive: bool, print_ast: bool, print_code: bool) -> Any:
    """Returns the rewritten function. Under other decorators it is rewritten in place."""
    inner = inspect.unwrap(f)
    if not isinstance(inner, types.FunctionType):
        raise TypeError(f"tracejit.syntax: expected a function, not {type(f).__name__}.")
    if inner.__code__.co_name == "<lambda>":
        return f
    if print_ast or print_code:
        _show(inner.__code__, recursive, print_ast, print_code)
    code = _rewrite_code(inner.__code__, inner.__code__.co_filename, recursive)
    if inner is not f:
        inner.__code__ = code
        return f
    result = types.FunctionType(code, f.__globals__, f.__name__, f.__defaults__, f.__closure__)
    result.__kwdefaults__ = f.__kwdefaults__
    functools.update_wrapper(result, f)
    del vars(result)["__wrapped__"]
    return result


def _show(code: types.CodeType, recursive: bool, print_ast: bool, print_code: bool) -> None:
    function = _parse_function(code)
    with _room_to_recurse(function):
        for title in ("Before", "After"):
            if title == "After":
                outline(function, recursive)
            if print_ast:
                print(f"{title} tracejit.syntax:\n{ast.dump(function, indent=2)}")
            if print_code:
                print(f"{title} tracejit.syntax:\n{ast.unparse(function)}")


@contextmanager
def _room_to_recurse(tree: ast.AST) -> Iterator[None]:
    """Raises the recursion limit for a deep tree, such as a sum of a thousand terms.

    Python compiles deeper trees from text than from objects, so no pass could avoid this.
    """
    depth, level = 0, [tree]
    while level := [child for node in level for child in children(node)]:
        depth += 1
    if depth * _FRAMES_PER_LEVEL < sys.getrecursionlimit() // 4:
        yield
        return
    with _recursion_limit_lock:
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + depth * _FRAMES_PER_LEVEL)
        try:
            yield
        finally:
            sys.setrecursionlimit(limit)


def _parse_function(code: types.CodeType) -> Function:
    """Returns the definition at its lines and columns in the file."""
    try:
        lines, first_line = inspect.getsourcelines(code)
    except OSError as error:
        raise RuntimeError(
            f"tracejit.syntax: the source of {code.co_name}() cannot be read. Define it in a file "
            "or a notebook, or call while_loop() and if_stmt() yourself."
        ) from error
    # Removing the indentation would change columns, and strings of several lines.
    indented = lines[0][0].isspace()
    module = ast.parse(
        "\n" * (first_line - 1 - indented) + "if True:\n" * indented + "".join(lines)
    )
    function = next(node for node in ast.walk(module) if isinstance(node, FUNCTIONS))
    return function


def _enclosing_class(code: types.CodeType) -> str | None:
    path = code.co_qualname.split(".")
    pairs = zip(path, path[1:], strict=False)
    return next((a for a, b in reversed(list(pairs)) if "<locals>" not in (a, b)), None)


def _mangle_attributes(function: Function, owner: str | None) -> None:
    """Spells private attributes as their objects store them, since the runtime looks them up."""
    stack: list[tuple[ast.AST, str]] = [(function, owner or "")]
    while stack:
        node, inside = stack.pop()
        if isinstance(node, ast.Attribute) and (prefix := inside.lstrip("_")):
            if node.attr.startswith("__") and not node.attr.endswith("__"):
                node.attr = f"_{prefix}{node.attr}"
        for child in children(node):
            is_member = isinstance(node, ast.ClassDef) and isinstance(child, ast.stmt)
            stack.append((child, vars(node)["name"] if is_member else inside))


@functools.lru_cache(maxsize=1024)
def _rewrite_code(code: types.CodeType, filename: str, recursive: bool) -> types.CodeType:
    """Returns code with the same free variables. Equal code may come from different files."""
    function = _parse_function(code)
    owner = _enclosing_class(code)
    _mangle_attributes(function, owner)
    with _room_to_recurse(function):
        outline(function, recursive)
        return _compile(function, code, filename, owner)


def _compile(
    function: Function, code: types.CodeType, filename: str, owner: str | None
) -> types.CodeType:
    """Returns the code of `function`, to stand in for `code`, which is in the class `owner`."""
    free = ", ".join(code.co_freevars)
    function.body.append(parse(f"if False: [{free}]", function))

    # Type parameters would add a scope. Those that the body uses are among the free variables.
    vars(function)["type_params"] = []

    # The definition is compiled in surroundings like its own, and never run.
    definition: Any = function
    if owner:  # For private names.
        definition = parse(f"class {owner}: pass", function)
        definition.body = [function]
    factory = parse(f"def {PREFIX}factory({free}): global {definition.name}", function)
    factory.body = [*([] if definition.name in code.co_freevars else factory.body), definition]
    flags = code.co_flags & __future__.annotations.compiler_flag
    result = compile(ast.Module([factory], []), filename, "exec", flags, dont_inherit=True)
    for name in (factory.name, *([owner] if owner else []), function.name):
        result = next(c for c in result.co_consts if getattr(c, "co_name", None) == name)
    return result.replace(co_qualname=code.co_qualname)
