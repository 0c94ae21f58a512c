"""How code uses its variables and attributes, as far as short runs of bytecode tell.

A run that is not recognised counts as a read of the whole object, so another version of Python can
at worst cause more tracing.
"""

import functools
from collections.abc import Sequence
from types import CodeType
from typing import Any, NamedTuple

from .code import instructions_of, names_global, nested_code

CONSTRUCTORS = frozenset({"__init__", "__post_init__"})

_CONSTANTS = ("LOAD_CONST", "LOAD_SMALL_INT")
_KEYS = (*_CONSTANTS, "LOAD_FAST", "LOAD_FAST_BORROW", "LOAD_DEREF", "LOAD_GLOBAL")
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")

# What follows the load of `x` in these statements, up to the store.
_ADD = ("1", "+=")  # x += 1
_ADD_TO_ATTRIBUTE = (*_ADD, "SWAP")  # y.x += 1
_ADD_TO_ITEM = ("COPY", "COPY", "[]", *_ADD, "SWAP", "SWAP", "STORE_SUBSCR")  # x[k] += 1, after k


class Uses(NamedTuple):
    """The uses in a code object and in those nested in it.

    To tally in `x` is `x.append(...)`, `x += 1` or `x[k] += 1`, none of which lets the code learn
    what `x` holds. Any other step, as in `time += 0.1`, is no count but the program's state.

    Attributes:
        chains: Each load of a global or captured variable, with the attributes loaded straight from
            it: ("np", "random", "rand").
        tallied_variables: Those that it only tallies in.
        tallied_attributes: Those that it tallies in.
        other_attributes: Those that it uses in any other way, but for a constructor's stores.
    """

    chains: frozenset[tuple[str, ...]]
    tallied_variables: frozenset[str]
    tallied_attributes: frozenset[str]
    other_attributes: frozenset[str]


@functools.lru_cache(maxsize=4096)
def uses_in(code: CodeType) -> Uses:
    """Returns how `code` uses names."""
    chains: set[tuple[str, ...]] = set()
    tallied: dict[str, set[str]] = {"variable": set(), "attribute": set()}
    other: dict[str, set[str]] = {"variable": set(), "attribute": set()}
    for part in nested_code(code):
        instructions = instructions_of(part)
        tally_ends = -1
        for i, instruction in enumerate(instructions):
            kind, name = _kind_of_name(instruction), instruction.argval
            is_load = instruction.opname.startswith("LOAD")
            if kind is None or (i == tally_ends and not is_load):
                continue
            if is_load and (length := _tally_length(instruction, instructions[i + 1 : i + 10])):
                tallied[kind].add(name)
                tally_ends = i + length
            elif instruction.opname != "STORE_ATTR" or part.co_name not in CONSTRUCTORS:
                other[kind].add(name)
            if is_load and kind == "variable":
                end = i + 1
                while instructions[end].opname in _ATTRIBUTE_LOADS:
                    end += 1
                chains.add(tuple(link.argval for link in instructions[i:end]))
    return Uses(
        frozenset(chains),
        frozenset(tallied["variable"] - other["variable"]),
        frozenset(tallied["attribute"]),
        frozenset(other["attribute"]),
    )


def _kind_of_name(instruction: Any) -> str | None:
    if names_global(instruction) or instruction.opname.endswith("DEREF"):
        return "variable"
    is_attribute = instruction.opname.endswith(("_ATTR", "LOAD_METHOD", "IMPORT_FROM"))
    return "attribute" if is_attribute else None


def _tally_length(load: Any, rest: Sequence[Any]) -> int:
    """Returns how many of the instructions after a load make a tally of it, or zero."""
    first = rest[0]
    # Since Python 3.12 it is a LOAD_ATTR that shows as "append + NULL|self".
    is_method = first.opname == "LOAD_METHOD" or "self" in first.argrepr
    if first.opname in _ATTRIBUTE_LOADS and first.argval == "append" and is_method:
        return 1
    words = tuple(map(_word, rest))
    if first.opname in _KEYS and words[1:] == _ADD_TO_ITEM:
        return len(words)
    add = _ADD_TO_ATTRIBUTE if load.opname == "LOAD_ATTR" else _ADD
    store = load.opname.replace("LOAD", "STORE")
    if words[: len(add) + 1] == (*add, store) and rest[len(add)].argval == load.argval:
        return len(add) + 1
    return 0


def _word(instruction: Any) -> str:
    if instruction.is_jump_target:
        return "label"
    if instruction.opname in _CONSTANTS:
        return "1" if type(instruction.argval) is int and instruction.argval == 1 else "constant"
    if instruction.opname == "BINARY_SUBSCR":
        return "[]"
    return str(instruction.argrepr if instruction.opname == "BINARY_OP" else instruction.opname)
