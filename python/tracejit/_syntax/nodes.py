"""Questions about syntax trees, and a way to build them, which the passes share."""

import ast
from collections.abc import Iterable, Iterator
from typing import Any

# The names of the flags, functions and modules that the passes introduce begin with this.
PREFIX = "_tj_"
RUNTIME = PREFIX + "runtime"
LANES = PREFIX + "lanes"
# And those of their other variables with this. No exception or closure leads to a use of one.
TEMPORARY = "_tjv_"

# How deeply a chain of `elif` or a run of jumps may nest. Each level takes several Python frames.
MAX_NESTING = 12

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
SCOPES = (*FUNCTIONS, ast.ClassDef, ast.Lambda)
LOOPS = (ast.While, ast.For, ast.AsyncFor)
_EXITS = {ast.Return: "return", ast.Yield: "yield", ast.YieldFrom: "yield", ast.Await: "await"}
_EXITS |= {ast.AsyncFor: "async for", ast.AsyncWith: "async with"}


class _Fields(dict[type, tuple[str, ...]]):
    """For each class of node, the fields that may hold code."""

    def __missing__(self, kind: Any) -> tuple[str, ...]:
        plain = ("ctx", "op", "ops", "id", "attr", "type_comment")
        self[kind] = (
            () if kind is ast.Constant else tuple(f for f in kind._fields if f not in plain)
        )
        return self[kind]


_FIELDS = _Fields()


def children(node: ast.AST) -> list[ast.AST]:
    """Returns the nodes directly inside one, without operators and contexts."""
    found = []
    for field in _FIELDS[type(node)]:
        value = getattr(node, field, None)
        if type(value) is list:
            found += [item for item in value if isinstance(item, ast.AST)]
        elif isinstance(value, ast.AST):
            found.append(value)
    return found


def walk(nodes: Iterable[ast.AST]) -> list[ast.AST]:
    """Returns the nodes and all that are inside them, in no particular order."""
    found = list(nodes)
    for node in found:
        found += children(node)
    return found


def parse(text: str, at: ast.stmt, **parts: ast.expr) -> Any:
    """Returns the statement `text`, with `parts` for those names, placed at the start of `at`."""
    statement = ast.parse(text).body[0]
    nodes = walk([statement])
    place = {"lineno": at.lineno, "end_lineno": at.lineno}
    place |= {"col_offset": at.col_offset, "end_col_offset": at.col_offset}
    for node in nodes:
        vars(node).update(place)

    def fill(value: Any) -> Any:
        if type(value) is list:
            return [fill(item) for item in value]
        return parts.get(value.id, value) if type(value) is ast.Name else value

    for node in nodes if parts else ():
        for field in _FIELDS[type(node)]:
            setattr(node, field, fill(getattr(node, field)))
    return statement


def blocks(statement: ast.AST) -> Iterator[list[ast.stmt]]:
    """Yields the lists of statements directly inside one, unless it has a scope of its own."""
    if isinstance(statement, SCOPES):
        return
    for field in ("body", "orelse", "finalbody"):
        if block := getattr(statement, field, None):
            yield block
    for clause in (*getattr(statement, "handlers", ()), *getattr(statement, "cases", ())):
        yield clause.body


def walk_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Yields the nodes that belong to the function itself, and the roots of inner scopes."""
    stack = list(nodes)[::-1]
    while stack:
        yield (node := stack.pop())
        if isinstance(node, ast.comprehension):
            stack += [node.iter, *node.ifs][::-1]
        elif type(node).__name__ == "TypeAlias":  # The rest of it is a scope.
            stack.append(vars(node)["name"])
        elif not isinstance(node, SCOPES):
            stack += children(node)[::-1]


def stored_names(nodes: Iterable[ast.AST]) -> set[str]:
    """Returns the variables that the code binds or deletes."""
    names: set[object] = set()
    for node in walk_scope(nodes):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.MatchMapping):
            names.add(node.rest)
        else:  # Definitions, exception handlers and captures in patterns.
            names.add(getattr(node, "name", None))
    return {name for name in names if isinstance(name, str)}


def mentioned_names(nodes: Iterable[ast.AST]) -> set[str]:
    """Returns every name in the code, inner scopes included."""
    return {node.id for node in walk(nodes) if isinstance(node, ast.Name)}


def read_names(nodes: Iterable[ast.AST]) -> set[str]:
    """Returns the variables of the function whose values the code uses, inner scopes included."""
    names = set()
    for node in nodes:
        inner = read_names(children(node))
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            inner.add(node.id)
        elif isinstance(node, ast.AugAssign):
            inner |= stored_names([node.target])
        elif isinstance(node, (*FUNCTIONS, ast.Lambda)):
            inner -= {n.arg for n in ast.walk(node.args) if isinstance(n, ast.arg)}
            inner -= stored_names(node.body if isinstance(node.body, list) else [])
            inner |= read_names([node.args])
        elif loops := getattr(node, "generators", None):
            inner -= stored_names(loop.target for loop in loops)
            inner |= read_names([loops[0].iter])
        names |= inner
    return names


def split_hint(test: ast.expr) -> tuple[ast.expr, list[ast.keyword]]:
    """Returns the condition inside a call of `hint`, and that call's options."""
    if isinstance(test, ast.Call) and len(test.args) == 1:
        if getattr(test.func, "attr", getattr(test.func, "id", None)) == "hint":
            return test.args[0], test.keywords
    return test, []


def is_hinted_scalar(statement: ast.If | ast.While) -> bool:
    """Returns whether the user asked for plain Python."""
    return any(
        option.arg == "mode" and getattr(option.value, "value", None) == "scalar"
        for option in split_hint(statement.test)[1]
    )


def exit_keyword(block: Iterable[ast.stmt]) -> str | None:
    """Returns a keyword in the block that would mean something else in another function."""
    return next((_EXITS[type(node)] for node in walk_scope(block) if type(node) in _EXITS), None)


def find_exit(statement: ast.stmt) -> str | None:
    """Returns such a keyword in any block of the statement."""
    return exit_keyword(node for block in blocks(statement) for node in block)


def is_outlined(statement: ast.stmt) -> bool:
    """Returns whether the statement may get an array as its condition."""
    return (
        isinstance(statement, (ast.If, ast.While))
        and not is_hinted_scalar(statement)
        and find_exit(statement) is None
    )
