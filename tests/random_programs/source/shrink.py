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
    if failure(types, unflipped := replace(program, flipped=[])) == original:
        program = unflipped
    before = None
    while original and program != before:
        before, position = program, 0
        sources = list(shorter_sources(program.source))
        while position < len(sources):
            candidate = replace(program, source=sources[position])
            if failure(types, candidate) == original:
                program, sources = candidate, list(shorter_sources(candidate.source))
            else:
                position += 1
    return program
