"""Rewrites a long chain of `elif`, which Python nests as deeply as it is long.

A row of guards would be flat, but would merge each arm with the state before the chain, and so
refuse a variable to which all arms give a new type. Instead a row of guards only runs the tests,
each for the lanes that reach it, and a balanced tree of `if` statements then runs the arms:

if a:                       chain = Chain(3)
    A                       fails = False
elif b:                     if chain.pending:
    B                           fails = chain.fails(a)
else:                       chain.advance(fails)
    C                       ...the same for b
                            if chain.takes_first(0, 1, 3):
                                A
                            elif chain.takes_first(1, 2, 3):
                                B
                            else:
                                C
"""

import ast
import copy
import itertools
from collections.abc import Iterator

from .nodes import (
    LANES,
    MAX_NESTING,
    PREFIX,
    RUNTIME,
    TEMPORARY,
    blocks,
    exit_keyword,
    is_hinted_scalar,
    parse,
    split_hint,
)


def flatten_chains(body: list[ast.stmt]) -> None:
    """Rewrites the long chains of a function in place."""
    _flatten_block(body, itertools.count())


def _flatten_block(block: list[ast.stmt], numbers: Iterator[int]) -> None:
    flat: list[ast.stmt] = []
    for statement in block:
        links = _links(statement)
        is_long = len(links) > MAX_NESTING
        for inner in _arms(links) if is_long else blocks(statement):
            _flatten_block(inner, numbers)
        flat += _Chain(links, next(numbers)).lower() if is_long else [statement]
    block[:] = flat


def _links(statement: ast.stmt) -> list[ast.If]:
    """Returns an `if` statement and its `elif` statements."""
    links, rest = [], [statement]
    while len(rest) == 1 and isinstance(rest[0], ast.If):
        links.append(rest[0])
        rest = rest[0].orelse
    return links


def _arms(links: list[ast.If]) -> list[list[ast.stmt]]:
    return [*(link.body for link in links), links[-1].orelse]


class _Chain:
    def __init__(self, links: list[ast.If], number: int) -> None:
        self._links = links
        self._arms = _arms(links)
        self._chain = f"{TEMPORARY}chain{number}"
        self._fails = f"{PREFIX}fails{number}"
        # What the user allowed for one link holds for all.
        hinted = (link for link in reversed(links) if not is_hinted_scalar(link))
        self._options = {o.arg: o for link in hinted for o in split_hint(link.test)[1]}
        # Up to the last arm with a `return` or the like, the tests must be no arrays.
        exits = [(k + 1, word) for k, arm in enumerate(self._arms) if (word := exit_keyword(arm))]
        self._plain_arms, self._keyword = exits[-1] if exits else (0, "")

    def lower(self) -> list[ast.stmt]:
        start = parse(f"{self._chain} = {LANES}.Chain({len(self._arms)})", self._links[0])
        tests = [statement for k in range(len(self._links)) for statement in self._test(k)]
        return [start, *tests, *self._tree(0, len(self._arms))]

    def _test(self, k: int) -> list[ast.stmt]:
        link, value = self._links[k], "TEST"
        if is_hinted_scalar(link):
            value = f"{RUNTIME}.truth(TEST)"
        elif k < self._plain_arms:
            value = f"{RUNTIME}.scalar(TEST, {self._keyword!r})"
        guard = self._branch(f"{self._chain}.pending, jumps=True", link)
        test = split_hint(link.test)[0]
        guard.body = [parse(f"{self._fails} = {self._chain}.fails({value})", link, TEST=test)]
        advance = parse(f"{self._chain}.advance({self._fails})", link)
        return [parse(f"{self._fails} = False", link), guard, advance]

    def _tree(self, start: int, end: int) -> list[ast.stmt]:
        """Returns code that runs one of the arms from `start` up to `end`."""
        if end - start == 1:
            return self._arms[start]
        middle = self._plain_arms if start < self._plain_arms < end else (start + end) // 2
        condition = f"{self._chain}.takes_first({start}, {middle}, {end})"
        node = self._branch(condition, self._links[start])
        node.body, node.orelse = self._tree(start, middle), self._tree(middle, end)
        return [node]

    def _branch(self, arguments: str, at: ast.stmt) -> ast.If:
        branch = parse(f"if hint({arguments}): pass", at)
        branch.test.keywords += copy.deepcopy(list(self._options.values()))
        return branch
