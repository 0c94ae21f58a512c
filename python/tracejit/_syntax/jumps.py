"""Replaces `break` and `continue` with flags, which may differ between lanes.

while test:                 go = test
    if a:                   while go:
        break                   live = True
    rest                        if a:
                                    go = live = False
                                if live:
                                    rest
                                if go:
                                    go = test
"""

import ast
import copy
import itertools
from collections.abc import Iterator

from .nodes import LOOPS, PREFIX, RUNTIME, blocks, is_hinted_scalar, is_outlined, parse, split_hint


def lower_jumps(body: list[ast.stmt]) -> None:
    """Rewrites the loops of a function in place. No `while` keeps an `else`."""
    _lower_block(body, itertools.count())


def _lower_block(block: list[ast.stmt], numbers: Iterator[int]) -> None:
    lowered: list[ast.stmt] = []
    for statement in block:
        for inner in blocks(statement):
            _lower_block(inner, numbers)
        if isinstance(statement, LOOPS) and _needs_flags(statement):
            lowered += _Loop(statement, next(numbers)).lower()
        else:
            lowered.append(statement)
    block[:] = lowered


def _own_blocks(statement: ast.stmt) -> list[list[ast.stmt]]:
    """Returns the blocks in which a jump belongs to the loop around the statement."""
    return [statement.orelse] if isinstance(statement, LOOPS) else list(blocks(statement))


def _jumps(block: list[ast.stmt]) -> Iterator[tuple[ast.stmt, bool]]:
    """Yields each jump out of the block, and whether it would be moved to another function."""
    for statement in block:
        if isinstance(statement, (ast.Break, ast.Continue)):
            yield statement, False
        for inner in _own_blocks(statement):
            for jump, moved in _jumps(inner):
                yield jump, moved or is_outlined(statement)


def _assigns_in_test(loop: ast.stmt) -> bool:
    return isinstance(loop, ast.While) and any(
        isinstance(node, ast.NamedExpr) for node in ast.walk(loop.test)
    )


def _needs_flags(loop: ast.While | ast.For | ast.AsyncFor) -> bool:
    return is_outlined(loop) or any(moved for _, moved in _jumps(loop.body))


class _Loop:
    def __init__(self, loop: ast.While | ast.For | ast.AsyncFor, number: int) -> None:
        self._loop = loop
        self._go = f"{PREFIX}go{number}"  # The lane will start another iteration.
        self._live = f"{PREFIX}live{number}"  # It has not left this one.
        self._unbroken = f"{PREFIX}unbroken{number}"  # It will run the `else` block.
        self._has_else = bool(loop.orelse)

    def lower(self) -> list[ast.stmt]:
        loop = self._loop
        kinds = {type(jump) for jump, _ in _jumps(loop.body)}
        before: list[ast.stmt] = []
        after, loop.orelse = loop.orelse, []
        if kinds:
            loop.body = [parse(f"{self._live} = True", loop), *self._replace_jumps(loop.body)]
        if ast.Break in kinds and after:
            before.append(parse(f"{self._unbroken} = True", loop))
            after = [self._guard(self._unbroken, after)]
        if isinstance(loop, ast.While):
            if ast.Break in kinds or _assigns_in_test(loop):
                before.append(self._rotate(loop))
        elif ast.Break in kinds:
            before.append(parse(f"{self._go} = True", loop))
            stop = parse(f"if hint({self._go} is False, mode='scalar'): break", loop)
            loop.body = [self._guard(self._go, loop.body), stop]
        return [*before, loop, *after]

    def _rotate(self, loop: ast.While) -> ast.stmt:
        """Moves the test to the end of the body, and returns a copy to put before the loop."""
        test, options = split_hint(loop.test)
        convert = "truth" if is_hinted_scalar(loop) else "flag"
        first = parse(f"{self._go} = {RUNTIME}.{convert}(TEST)", loop, TEST=test)
        loop.body.append(self._guard(self._go, [copy.deepcopy(first)]))
        loop.test = parse(f"hint({self._go})", loop).value
        vars(loop.test)["keywords"] = options
        return first

    def _guard(self, flag: str, block: list[ast.stmt]) -> ast.stmt:
        guard = parse(f"if hint({flag}, jumps=True): pass", block[0])
        guard.body = block
        # What the user allowed for the loop holds for its parts.
        options = split_hint(self._loop.test)[1] if isinstance(self._loop, ast.While) else []
        guard.test.keywords += copy.deepcopy([o for o in options if o.arg in ("strict", "mode")])
        if is_hinted_scalar(guard):
            del guard.test.keywords[1:]
        return guard

    def _replace_jumps(self, block: list[ast.stmt]) -> list[ast.stmt]:
        for position, statement in enumerate(block):
            if isinstance(statement, (ast.Break, ast.Continue)):
                flags = [self._live]
                if isinstance(statement, ast.Break):
                    flags += [self._go, self._unbroken] if self._has_else else [self._go]
                return [*block[:position], parse(" = ".join([*flags, "False"]), statement)]
            if any(_jumps([statement])):
                self._replace_inside(statement)
                rest = self._replace_jumps(block[position + 1 :])
                return block[: position + 1] + ([self._guard(self._live, rest)] if rest else [])
        return block

    def _replace_inside(self, statement: ast.stmt) -> None:
        skips_else = isinstance(statement, ast.Try) and any(_jumps(statement.body))
        for inner in _own_blocks(statement):
            inner[:] = self._replace_jumps(inner)
        if isinstance(statement, ast.Try) and skips_else and statement.orelse:
            statement.orelse = [self._guard(self._live, statement.orelse)]
        if isinstance(statement, ast.If):
            test, options = split_hint(statement.test)
            statement.test = parse("hint(TEST, jumps=True)", statement, TEST=test).value
            vars(statement.test)["keywords"] += [o for o in options if o.arg != "jumps"]
