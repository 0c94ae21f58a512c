"""Finds the variables whose values may still be read, so that temporaries need not be state.

It may call a dead variable live, but never the reverse.
"""

import ast

from .nodes import LOOPS, SCOPES, TEMPORARY, blocks, mentioned_names, read_names, walk_scope


class Liveness:
    """For the statements of one function.

    Attributes:
        after: The variables that are live after each `if` and each jump, and at the head of each
            loop.
    """

    def __init__(self, body: list[ast.stmt], shared: set[str], direct: bool = False) -> None:
        """`shared` are variables that outlive the function.

        If `direct`, only plain reads count, and not those that a call of a closure or an exception
        might lead to. A variable that is called dead may then be live.
        """
        self._direct = direct
        self._reads = read_names if direct else mentioned_names
        self.after: dict[ast.stmt, set[str]] = {}
        self._exits: list[tuple[set[str], set[str]]] = []  # Where `break` and `continue` lead.
        closures = (n for n in walk_scope(body) if isinstance(n, (*SCOPES, ast.GeneratorExp)))
        self._always = shared if direct else shared | mentioned_names(closures)
        self._block(body, set())

    def _block(self, block: list[ast.stmt], live: set[str]) -> set[str]:
        for statement in reversed(block):
            live = self._statement(statement, live | self._always)
        return live

    def _statement(self, statement: ast.stmt, live: set[str]) -> set[str]:
        if isinstance(statement, ast.If):
            self.after[statement] = live
            arms = self._block(statement.body, live) | self._block(statement.orelse, live)
            return arms | self._reads([statement.test])
        if isinstance(statement, LOOPS):
            return self._loop(statement, live)
        if isinstance(statement, (ast.Break, ast.Continue)):
            at_exit, at_head = self._exits[-1]
            live = at_exit if isinstance(statement, ast.Break) else at_head
            self.after[statement] = live | self._always
            return live
        if isinstance(statement, ast.Assign):
            return _assign(statement.targets, live) | self._reads([statement.value])
        if isinstance(statement, ast.AnnAssign) and statement.value is not None:
            return _assign([statement.target], live) | self._reads([statement.value])
        if isinstance(statement, ast.With):
            return self._block(statement.body, live) | self._reads(statement.items)
        if not any(blocks(statement)):
            return live | self._reads([statement])
        # An exception may lead from anywhere in the statement to anywhere else.
        always = self._always
        if not self._direct:
            names = {n for n in mentioned_names([statement]) if not n.startswith(TEMPORARY)}
            live = self._always = live | names
        for block in reversed(list(blocks(statement))):
            live = live | self._block(block, live)
        self._always = always
        return live

    def _loop(self, loop: ast.While | ast.For | ast.AsyncFor, live: set[str]) -> set[str]:
        if isinstance(loop, ast.While):
            once, targets, head = set(), [], self._reads([loop.test])
        else:
            once, targets, head = self._reads([loop.iter]), [loop.target], set()
        head |= self._block(loop.orelse, live) | live
        while True:
            self._exits.append((live, head))
            grown = head | _assign(targets, self._block(loop.body, head))
            self._exits.pop()
            if grown == head:
                break
            head = grown
        self.after[loop] = head
        return head | once


def _assign(targets: list[ast.expr], live: set[str]) -> set[str]:
    for target in reversed(targets):
        if isinstance(target, ast.Name):
            live = live - {target.id}
        elif isinstance(target, (ast.Tuple, ast.List)):
            live = _assign(target.elts, live)
        else:
            live = live | mentioned_names([target])
    return live
