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

A `for` loop stays a Python loop, whose body is under `if go`. A variable of its target that may be
read afterwards is assigned there too, so that each lane keeps the item at which it left.
"""

import ast
import copy
import itertools
from collections.abc import Iterator

from .liveness import Liveness
from .nodes import (
    LANES,
    LOOPS,
    MAX_NESTING,
    PREFIX,
    RUNTIME,
    TEMPORARY,
    blocks,
    is_hinted_scalar,
    is_outlined,
    parse,
    split_hint,
    stored_names,
    walk_scope,
)

# The variables that are live after each jump.
Live = dict[ast.stmt, set[str]]


def lower_jumps(body: list[ast.stmt]) -> None:
    """Rewrites the loops of a function in place. No `while` keeps an `else`."""
    nodes = list(walk_scope(body))
    live: Live = {}
    read: Live = {}
    if any(isinstance(node, (ast.Break, ast.Continue)) for node in nodes):
        shared = {x for n in nodes if isinstance(n, (ast.Global, ast.Nonlocal)) for x in n.names}
        live, read = Liveness(body, shared).after, Liveness(body, shared, direct=True).after
    _lower_block(body, itertools.count(), live, read)


def _lower_block(block: list[ast.stmt], numbers: Iterator[int], live: Live, read: Live) -> None:
    lowered: list[ast.stmt] = []
    for statement in block:
        for inner in blocks(statement):
            _lower_block(inner, numbers, live, read)
        if isinstance(statement, LOOPS) and _needs_flags(statement):
            lowered += _Loop(statement, next(numbers), live, read).lower()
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


def _unbind(names: set[str], at: ast.stmt) -> list[ast.stmt]:
    """Returns code that leaves the user's variables among `names` unbound."""
    own = sorted(name for name in names if not name.startswith((PREFIX, TEMPORARY)))
    texts = [" = ".join([*own, "None"]), f"del {', '.join(own)}"]
    return [parse(text, at) for text in texts if own]


class _Loop:
    def __init__(
        self, loop: ast.While | ast.For | ast.AsyncFor, number: int, live: Live, read: Live
    ) -> None:
        self._loop = loop
        self._number = number
        jumps = [jump for jump, _ in _jumps(loop.body)]
        breaks = [jump for jump in jumps if isinstance(jump, ast.Break)]
        self._live_after_jump = set().union(*(live[jump] for jump in jumps))
        self._live_after_break = set().union(*(live[jump] for jump in breaks))
        self._read_after_break = set().union(*(read[jump] for jump in breaks))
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
            # Only a closure or an exception can lead to a read of these, and most likely none does.
            doubtful = stored_names([loop.target]) & self._live_after_break - self._read_after_break
            assignments: list[ast.stmt] = []
            loop.target = self._defer(loop.target, assignments)
            guard = self._guard(self._go, assignments + loop.body)
            loop.body = [*self._unbind_python_values(doubtful), guard, stop]
            after += self._unbind_python_values(doubtful)
        return [*before, loop, *after]

    def _defer(self, target: ast.expr, assignments: list[ast.stmt]) -> ast.expr:
        """Returns the target with temporaries for the parts that outlive a `break`."""
        if isinstance(target, (ast.Tuple, ast.List)):
            target.elts = [self._defer(part, assignments) for part in target.elts]
        elif isinstance(target, ast.Starred):
            target.value = self._defer(target.value, assignments)
        elif not isinstance(target, ast.Name) or target.id in self._live_after_break:
            item = f"{TEMPORARY}item{self._number}_{len(assignments)}"
            assignments.append(parse(f"TARGET = {item}", self._loop, TARGET=target))
            return ast.copy_location(ast.Name(item, ast.Store()), target)
        return target

    def _unbind_python_values(self, names: set[str]) -> list[ast.stmt]:
        """Returns code that unbinds those variables that would be wrong in lanes that have left."""
        test = f"{LANES}.have_diverged({self._go}) and {LANES}.cannot_carry({{0}})"
        text = f"if hint({test}, mode='scalar'): del {{0}}"
        return [parse(text.format(name), self._loop) for name in sorted(names)]

    def _rotate(self, loop: ast.While) -> ast.stmt:
        """Moves the test to the end of the body, and returns a copy to put before the loop."""
        test, options = split_hint(loop.test)
        convert = "truth" if is_hinted_scalar(loop) else "flag"
        first = parse(f"{self._go} = {RUNTIME}.{convert}(TEST)", loop, TEST=test)
        loop.body.append(self._guard(self._go, [copy.deepcopy(first)]))
        loop.test = parse(f"hint({self._go})", loop).value
        vars(loop.test)["keywords"] = options
        return first

    def _guard(self, flag: str, block: list[ast.stmt]) -> ast.If:
        guard = parse(f"if hint({flag}, jumps=True): pass", block[0])
        guard.body = block
        # What the user allowed for the loop holds for its parts.
        options = split_hint(self._loop.test)[1] if isinstance(self._loop, ast.While) else []
        guard.test.keywords += copy.deepcopy([o for o in options if o.arg in ("strict", "mode")])
        if is_hinted_scalar(guard):
            del guard.test.keywords[1:]
        return guard

    def _replace_jumps(self, block: list[ast.stmt]) -> list[ast.stmt]:
        """Returns the block with flags for its jumps, and what follows one under a guard."""
        first, *rest = self._split_after_jumps(block) or [[]]
        for start in range(0, len(rest), MAX_NESTING):
            nest: list[ast.stmt] = []
            stored: set[str] = set()
            for part in reversed(rest[start : start + MAX_NESTING]):
                guard = self._guard(self._live, part + nest)
                if start + MAX_NESTING < len(rest):
                    # The next nest may read these, but not in the lanes that skip this one.
                    stored |= stored_names(part) - self._live_after_jump
                    guard.orelse = _unbind(stored, guard)
                nest = [guard]
            first += nest
        return first

    def _split_after_jumps(self, block: list[ast.stmt]) -> list[list[ast.stmt]]:
        """Replaces the jumps, and ends a part with each statement that had one."""
        parts: list[list[ast.stmt]] = [[]]
        for statement in block:
            if isinstance(statement, (ast.Break, ast.Continue)):
                flags = [self._live]
                if isinstance(statement, ast.Break):
                    flags += [self._go, self._unbroken] if self._has_else else [self._go]
                parts[-1].append(parse(" = ".join([*flags, "False"]), statement))
                break
            parts[-1].append(statement)
            if any(_jumps([statement])):
                self._replace_inside(statement)
                parts.append([])
        return [part for part in parts if part]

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
