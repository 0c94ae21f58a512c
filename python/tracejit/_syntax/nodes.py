"""Questions about syntax trees, and a way to build them, which the passes share."""

import ast
from collections.abc import Iterable, Iterator
from typing import Any

# Every name that the passes introduce begins with this.
PREFIX = "_tj_"
RUNTIME = PREFIX + "runtime"

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
SCOPES = (*FUNCTIONS, ast.ClassDef, ast.Lambda)
LOOPS = (ast.While, ast.For, ast.AsyncFor)
_EXITS = {ast.Return: "return", ast.Yield: "yield", ast.YieldFrom: "yield", ast.Await: "await"}
_EXITS |= {ast.AsyncFor: "async for", ast.AsyncWith: "async with"}


def parse(text: str, at: ast.stmt, **parts: ast.expr) -> Any:
    """Returns the statement `text`, with `parts` for those names, placed at the start of `at`."""

    class Fill(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return parts.get(node.id, node)

    statement = ast.parse(text).body[0]
    for node in ast.walk(statement):
        if hasattr(node, "lineno"):
            vars(node).update(lineno=at.lineno, end_lineno=at.lineno)
            vars(node).update(col_offset=at.col_offset, end_col_offset=at.col_offset)
    return Fill().visit(statement)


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
    for node in nodes:
        yield node
        if isinstance(node, ast.comprehension):
            yield from walk_scope([node.iter, *node.ifs])
        elif not isinstance(node, SCOPES):
            yield from walk_scope(ast.iter_child_nodes(node))


def stored_names(nodes: Iterable[ast.AST]) -> set[str]:
    """Returns the variables that the code binds or deletes."""
    names: set[str | None] = set()
    for node in walk_scope(nodes):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.MatchMapping):
            names.add(node.rest)
        else:  # Definitions, exception handlers and captures in patterns.
            names.add(getattr(node, "name", None))
    return {name for name in names if name is not None}


def mentioned_names(nodes: Iterable[ast.AST]) -> set[str]:
    """Returns every name in the code, inner scopes included."""
    return {n.id for node in nodes for n in ast.walk(node) if isinstance(n, ast.Name)}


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


def find_exit(statement: ast.stmt) -> str | None:
    """Returns a keyword in the statement that would mean something else in another function."""
    nodes = walk_scope(node for block in blocks(statement) for node in block)
    return next((_EXITS[type(node)] for node in nodes if type(node) in _EXITS), None)


def is_outlined(statement: ast.stmt) -> bool:
    """Returns whether the statement may get an array as its condition."""
    return (
        isinstance(statement, (ast.If, ast.While))
        and not is_hinted_scalar(statement)
        and find_exit(statement) is None
    )
