"""Moves the bodies of `while` and `if` statements into functions, and calls the runtime with them.

The functions share the variables of the one around them through `nonlocal`, so that with a scalar
condition calling them is just what Python would do. The runtime reaches the same variables through
the cells of a lambda that names them.
"""

import ast
from collections.abc import Iterable

from .chains import flatten_chains
from .jumps import lower_jumps
from .liveness import Liveness
from .nodes import (
    FUNCTIONS,
    LANES,
    PREFIX,
    RUNTIME,
    SCOPES,
    blocks,
    children,
    find_exit,
    is_hinted_scalar,
    mentioned_names,
    parse,
    split_hint,
    stored_names,
    walk_scope,
)

Function = ast.FunctionDef | ast.AsyncFunctionDef


def outline(function: Function, recursive: bool) -> None:
    """Rewrites the function in place, and if `recursive` those defined inside it."""
    if recursive:
        _outline_inner(function.body)
    _Outliner(function).run()


def _outline_inner(body: list[ast.stmt]) -> None:
    for node in list(walk_scope(body)):
        if isinstance(node, FUNCTIONS):
            outline(node, recursive=True)
        elif isinstance(node, ast.ClassDef):
            _outline_inner(node.body)


def _changeable_names(node: ast.AST, is_operand: bool = False) -> set[str]:
    """Returns the names in `node`, but for those that are mere operands of arithmetic."""
    if isinstance(node, ast.Name):
        return set() if is_operand else {node.id}
    if isinstance(node, ast.AugAssign):
        return _changeable_names(node.target) | _changeable_names(node.value, True)
    if not isinstance(node, (ast.Attribute, ast.Subscript)):
        is_operand = isinstance(node, (ast.BinOp, ast.UnaryOp, ast.Compare))
    return set().union(*(_changeable_names(child, is_operand) for child in children(node)))


def _indexed_names(code: list[ast.AST]) -> set[str]:
    """Returns the names to whose elements the code assigns."""
    targets = (n for n in walk_scope(code) if isinstance(n, ast.Subscript))
    owners = (target.value for target in targets if isinstance(target.ctx, ast.Store))
    return {owner.id for owner in owners if isinstance(owner, ast.Name)}


class _Outliner:
    def __init__(self, function: Function) -> None:
        self._function = function
        flatten_chains(function.body)
        lower_jumps(function.body)
        nodes = list(walk_scope(function.body))
        self._globals = {name for n in nodes if isinstance(n, ast.Global) for name in n.names}
        self._outer = {name for n in nodes if isinstance(n, ast.Nonlocal) for name in n.names}
        self._parameters = [n.arg for n in ast.walk(function.args) if isinstance(n, ast.arg)]
        self._variables = (stored_names(function.body) | set(self._parameters)) - self._globals
        self._live = Liveness(function.body, self._outer).after
        # Calling a local function may change whatever it names.
        self._helpers: dict[str, set[str]] = {}
        for node in nodes:
            definition = node.value if isinstance(node, ast.Assign) else node
            if isinstance(definition, SCOPES):
                for name in stored_names([node]):
                    self._helpers.setdefault(name, set()).update(_changeable_names(definition))
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "super":
                self._bind_super(node)

    def _bind_super(self, call: ast.Call) -> None:
        """Spells out the arguments of `super()`, which looks at the first one of its caller."""
        if self._parameters and not call.args:
            names = ("__class__", self._parameters[0])
            call.args = [ast.copy_location(ast.Name(name, ast.Load()), call) for name in names]

    def run(self) -> None:
        function = self._function
        start = 0 if ast.get_docstring(function) is None else 1
        head = self._declare("global", self._globals, function)
        head += self._declare("nonlocal", self._outer, function)
        head.append(parse(f"import {__package__}.runtime as {RUNTIME}", function))
        head.append(parse(f"import {__package__}.lanes as {LANES}", function))
        # An annotation makes a name local without binding it.
        unbound = self._variables - self._outer - set(self._parameters)
        head += [parse(f"{name}: object", function) for name in sorted(unbound)]
        function.body[start:] = head + self._block(function.body[start:])

    @staticmethod
    def _declare(keyword: str, names: set[str], at: ast.stmt) -> list[ast.stmt]:
        return [parse(f"{keyword} {', '.join(sorted(names))}", at)] if names else []

    def _block(self, block: list[ast.stmt]) -> list[ast.stmt]:
        return [new for statement in block for new in self._statement(statement)]

    def _statement(self, statement: ast.stmt) -> list[ast.stmt]:
        if isinstance(statement, (ast.Global, ast.Nonlocal)):
            return [parse("pass", statement)]
        if isinstance(statement, ast.AnnAssign):  # A nonlocal name cannot be annotated.
            if statement.value is None:
                return [parse("pass", statement)]
            return [ast.copy_location(ast.Assign([statement.target], statement.value), statement)]
        if isinstance(statement, (ast.If, ast.While)):
            test, options = split_hint(statement.test)
            if is_hinted_scalar(statement):
                statement.test = test
            elif keyword := find_exit(statement):
                check = f"{RUNTIME}.scalar(TEST, {keyword!r})"
                statement.test = parse(check, statement, TEST=test).value
            else:
                return self._outline(statement, test, options)
        for block in blocks(statement):
            block[:] = self._block(block)
        return [statement]

    def _outline(
        self, statement: ast.If | ast.While, test: ast.expr, options: list[ast.keyword]
    ) -> list[ast.stmt]:
        is_loop = isinstance(statement, ast.While)
        code: list[ast.AST] = [*statement.body, *statement.orelse, *([test] if is_loop else [])]
        stored = stored_names(code) & self._variables
        used = stored.union(*map(_changeable_names, code))
        while more := set().union(*(self._helpers.get(name, ()) for name in used)) - used:
            used |= more
        used |= mentioned_names(o.value for o in options if o.arg == "include")
        excluded = mentioned_names(o.value for o in options if o.arg == "exclude")
        used -= excluded
        used &= self._variables
        # Flags that the statement only tests keep their type.
        used -= {name for name in used - stored if name.startswith(PREFIX)}
        cells = f"{_cells(used)}, {_cells((stored & used) - self._live[statement])}"
        cells += f", {tuple(sorted(stored))!r}, {_cells(excluded)}"

        if is_loop:
            parts = {"test": [parse("return TEST", statement, TEST=test)], "body": statement.body}
            operands = (mentioned_names(code) & self._variables) - used - excluded
            cells += f", {_cells(name for name in operands if not name.startswith(PREFIX))}"
            cells += f", {_cells(_indexed_names(code) - self._variables - excluded)}"
            call = f"{RUNTIME}.loop({PREFIX}test, {PREFIX}body, {cells})"
        else:
            parts = {"then": statement.body, "else": statement.orelse}
            call = f"{RUNTIME}.branch(TEST, {PREFIX}then, {PREFIX}else, {cells})"
        functions = [self._define(name, block, statement) for name, block in parts.items()]
        run = parse(call, statement, TEST=test)
        run.value.keywords = [o for o in options if o.arg not in ("include", "exclude")]
        return [*functions, run]

    def _define(self, name: str, block: list[ast.stmt], at: ast.stmt) -> ast.stmt:
        stored = stored_names(block)
        function = parse(f"def {PREFIX}{name}(): pass", at)
        head = self._declare("global", self._globals, at)
        head += self._declare("nonlocal", stored & self._variables, at)
        function.body = head + (self._block(block) or function.body)
        return function


def _cells(names: Iterable[str]) -> str:
    return f"lambda: [{', '.join(sorted(names))}]"
