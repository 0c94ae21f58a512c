"""Makes a failing program shorter, one statement at a time."""

import ast
import re
from dataclasses import replace

from . import plain
from .check import compare, loaded

# Without the statements of its counter, a loop might never end.
COUNTER = re.compile(r"k\d+ (\+=|= k)|if k\d+ >=")


def failure(types, program):
    """Returns what goes wrong under tracejit but not in plain Python, without its numbers."""
    try:
        with loaded(program) as code:
            plain.run(program, code)
    except Exception:
        return None
    try:
        compare(types, program)
    except Exception as error:
        return type(error), re.sub(r"'.*?'|[^A-Za-z]", "", str(error).partition("[")[0])[:40]
    return None


def shorter_sources(source):
    """Yields the source with one statement removed, or replaced by one of its blocks."""
    tree = ast.parse(source)
    for node in list(ast.walk(tree)):
        if isinstance(node, ast.If) and COUNTER.match(ast.unparse(node)):
            continue
        for block in (getattr(node, "body", None), getattr(node, "orelse", None)):
            for k, statement in enumerate(block if isinstance(block, list) else []):
                if isinstance(statement, ast.Pass) or COUNTER.match(ast.unparse(statement)):
                    continue
                replacements = [[] if len(block) > 1 or block is not node.body else [ast.Pass()]]
                if isinstance(statement, (ast.If, ast.While, ast.For)):
                    replacements += filter(None, [statement.body, statement.orelse])
                for replacement in replacements:
                    block[k : k + 1] = replacement
                    yield ast.unparse(tree) + "\n"
                    block[k : k + len(replacement)] = [statement]


def shrink(types, program):
    """Returns a program that fails in the same way, and from which no statement can go."""
    original = failure(types, program)
    while original:
        candidates = [replace(program, flipped=[])] if program.flipped else []
        candidates += [replace(program, source=s) for s in shorter_sources(program.source)]
        candidates.sort(key=lambda candidate: len(candidate.source))
        shorter = next((c for c in candidates if failure(types, c) == original), None)
        if shorter is None:
            break
        program = shorter
    return program
