"""What rewritten functions call in place of their `while` and `if` statements."""

import sys
from collections import Counter
from collections.abc import Callable, Container
from typing import Any

from .. import _core
from .._control.branches import Arms
from .._control.loop_places import LoopPlaces
from .._control.loops import run_loop
from .._control.modes import Mode, is_scalar, is_symbolic
from .._control.places import Places
from .._control.snapshot import Snapshot
from .._control.trees import Node
from .._enums import JitFlag
from .nodes import PREFIX

# A lambda that is never called, and whose closure holds variables of the rewritten function.
Cells = Callable[[], object]

truth = bool


def flag(condition: Any) -> Any:
    """Returns the condition as it is now, whatever happens to the object later."""
    return _core.copy_array(condition) if _core.is_traced(condition) else bool(condition)


def scalar(condition: Any, keyword: str) -> Any:
    """Returns the condition of a statement that had to stay plain Python."""
    if _core.is_traced(condition):
        caller = sys._getframe(1)
        raise SyntaxError(
            f"tracejit.syntax: '{keyword}' cannot be used under a condition that is an array. "
            "Assign the result to a variable instead, or pass hint(condition, mode='scalar') if "
            "the array has one element.",
            (caller.f_code.co_filename, caller.f_lineno, 1, None),
        )
    return condition


class _Variables:
    """Reads and writes variables, of which some may be unbound."""

    def __init__(self, cells: Cells, condition: Any) -> None:
        self.cells = dict(zip(cells.__code__.co_freevars, cells.__closure__ or (), strict=True))
        self._mask_type = type(condition)

    def read(self) -> dict[str, Any]:
        """Returns the bound ones. The flags of `break` and `continue` are made arrays."""
        values = {}
        for name, cell in self.cells.items():
            try:
                value = cell.cell_contents
            except ValueError:
                continue
            values[name] = self._mask_type(value) if name.startswith(PREFIX) else value
        return values

    def write(self, values: dict[str, Any]) -> None:
        """Binds those in `values`, and unbinds the others."""
        for name, cell in self.cells.items():
            if name in values:
                cell.cell_contents = values[name]
            else:
                del cell.cell_contents


def _values(cells: Cells) -> dict[str, Any]:
    """Returns the values of the globals and variables that the lambda names."""
    scope = cells.__globals__
    values = {name: scope[name] for name in cells.__code__.co_names if name in scope}
    return values | _Variables(cells, None).read() if cells.__closure__ else values


def _snapshot(
    functions: dict[str, Any], variables: _Variables, excluded: Cells, roots: dict[str, Any]
) -> Snapshot:
    """Returns a snapshot of what a statement reaches other than through its own variables."""
    skipped = [
        *variables.cells.values(),
        *(excluded.__closure__ or ()),
        *_values(excluded).values(),
    ]
    return Snapshot(functions | roots, skipped)


def _trees(values: dict[str, Any]) -> dict[str, Node]:
    """Returns the nodes of the variables that are no arrays."""
    return {name: Node(v, name) for name, v in values.items() if not _core.is_traced(v)}


def _aliased(trees: dict[str, Node], snapshot: Snapshot) -> set[str]:
    """Returns the variables with a container that has another name too, or more than its fields."""
    containers = [(name, node) for name, tree in trees.items() for node in tree.containers()]
    ids = [id(node.value) for _, node in containers]
    repeated = {i for i, count in Counter(ids).items() if count > 1} if len(ids) > 1 else ()
    return {
        name
        for name, node in containers
        if id(node.value) in repeated or snapshot.reaches(node.value) or node.extras()
    }


def _wide_operands(operands: Cells, entry: Any) -> dict[str, Any]:
    """Returns the cells of the variables that compression must shrink along with the state."""
    variables = _Variables(operands, None)
    return {
        name: variables.cells[name]
        for name, value in variables.read().items()
        if _core.is_traced(value)
        and _core.is_live(value)
        and _core.width(value) == _core.width(entry)
    }


def _check_entries(dicts: dict[str, tuple[dict[Any, Any], dict[Any, Any]]]) -> None:
    """Raises if an array in one of these global or captured dicts is no longer the one it was."""
    for name, (now, before) in dicts.items():
        for key, value in before.items():
            if _core.is_traced(value) and now.get(key) is not value:
                raise RuntimeError(
                    f"tracejit.syntax: a symbolic loop replaces '{name}[{key!r}]', which belongs "
                    "to no local variable. Pass the dict as an argument."
                )


def loop(
    test: Callable[[], Any],
    body: Callable[[], None],
    used: Cells,
    dead: Cells,
    stored: tuple[str, ...],
    excluded: Cells,
    operands: Cells,
    indexed: Cells,
    *,
    mode: Mode = None,
    label: str | None = None,
    strict: bool = True,
    compress: bool | None = None,
    max_iterations: int | None = None,
) -> None:
    """Runs a `while` statement.

    It may change the variables `used`, and assigns to those named in `stored`. No iteration reads
    what an earlier one left in `dead`. It only computes with `operands`, and assigns to elements of
    `indexed`, which are no variables of its function.
    """
    while not _core.is_traced(entry := test()) or is_scalar("tracejit.while_loop()", entry, mode):
        if not entry:
            return
        body()
    _core.check_condition("tracejit.while_loop()", entry)
    variables = _Variables(used, entry)
    if compress is None:
        compress = _core.flag(JitFlag.CompressLoops)
    symbolic = is_symbolic(mode, JitFlag.SymbolicLoops)
    dicts = {k: (v, dict(v)) for k, v in _values(indexed).items() if isinstance(v, dict)}
    if compress and not symbolic:
        variables.cells |= _wide_operands(operands, entry)
    values = variables.read()
    trees = _trees({k: v for k, v in values.items() if k not in dead.__code__.co_freevars})
    functions = {"the condition": test, "the body": body}
    roots = {
        node.name: node.value
        for tree in trees.values()
        for node in tree.others()
        if node.children is None
    }
    for name in trees.keys() & stored:
        for node in trees[name].containers():
            roots |= {f"{node.name}.{key}": value for key, value in node.extras().items()}
    snapshot = _snapshot(functions, variables, excluded, roots)
    captured: set[str] = set()
    # The body gets copies of the state, which would not see the changes under another name.
    while trees and (aliased := _aliased(trees, snapshot).difference(stored, captured)):
        captured |= aliased
        for name in aliased:
            roots[name] = values.pop(name)
            del variables.cells[name]
        snapshot = _snapshot(functions, variables, excluded, roots)
    places = Places("tracejit.while_loop()", snapshot, strict, True, excluded.__code__.co_names)
    names = [name for name in values if name not in dead.__code__.co_freevars]

    def cond(*state: Any) -> Any:
        variables.write(dict(zip(names, state, strict=True)))
        return test()

    def step(*state: Any) -> tuple[Any, ...]:
        variables.write(dict(zip(names, state, strict=True)))
        body()
        if symbolic:
            _check_entries(dicts)
        following = variables.read()
        if missing := [name for name in names if name not in following]:
            raise RuntimeError(
                f"tracejit.while_loop(): '{missing[0]}' has no value at the end of the loop's body."
            )
        return tuple(following[name] for name in names)

    try:
        state = tuple(values[name] for name in names)
        changed = LoopPlaces(places, entry, body)
        final = run_loop(state, entry, cond, step, changed, names, label, mode, strict, compress)
        values = dict(zip(names, final, strict=True))
    finally:
        variables.write(values)


def branch(
    condition: Any,
    then: Callable[[], None],
    otherwise: Callable[[], None],
    used: Cells,
    dead: Cells,
    stored: tuple[str, ...],
    excluded: Cells,
    *,
    jumps: bool = False,
    mode: Mode = None,
    label: str | None = None,
    strict: bool = True,
    compress: bool | None = None,
    max_iterations: int | None = None,
) -> None:
    """Runs an `if` statement, after which nothing reads `dead`.

    A variable that only one arm binds ends up unbound, unless the statement `jumps`: then the lanes
    of the other arm may be skipping its uses.
    """
    if not _core.is_traced(condition) or is_scalar("tracejit.if_stmt()", condition, mode):
        return then() if condition else otherwise()
    _core.check_condition("tracejit.if_stmt()", condition)
    variables = _Variables(used, condition)
    values = variables.read()
    trees = _trees(values)
    # An arm may change one of these objects and then point the variable elsewhere. The change must
    # stay, so they are captured, and not passed by value.
    shared = {
        name: tree
        for name, tree in trees.items()
        if name in stored and tree.children is not None and not isinstance(tree.value, list | tuple)
    }
    passed = {name: value for name, value in values.items() if name not in shared}
    roots = {name: tree.value for name, tree in trees.items()}
    snapshot = _snapshot({"one arm": then, "the other": otherwise}, variables, excluded, roots)
    places = Places("tracejit.if_stmt()", snapshot, strict, True, excluded.__code__.co_names)
    unmoved: dict[str, Any] = {}

    def run(arm: Callable[[], None]) -> dict[str, Any]:
        variables.write(values)
        arm()
        return variables.read()

    def reconcile(first: Node, second: Node) -> None:
        for name, tree in shared.items():
            if first.value.get(name) is second.value.get(name) is tree.value:
                unmoved[name] = tree.value
        _reconcile(first, second, dead.__code__.co_freevars, unmoved, jumps)

    try:
        arguments = Node(tuple(passed.values()), "", list(passed))
        references = [array for tree in shared.values() for array in tree.arrays()]
        arms = Arms(places, arguments, (), {}, None, label, reconcile)
        merged = arms.run_if(condition, lambda: run(then), lambda: run(otherwise), mode, references)
        values = merged | unmoved
    finally:
        variables.write(values)


def _reconcile(
    first: Node, second: Node, dead: tuple[str, ...], skipped: Container[str], jumps: bool
) -> None:
    """Gives the two dicts of variables that the arms left behind the same keys."""
    a, b = (
        dict(zip(node.shell, (node.children or {}).values(), strict=True))
        for node in (first, second)
    )
    kept = {}
    for name in {**a, **b}:
        if name in skipped:
            continue
        if name in a and name in b:
            # A dead variable still matters if the caller's object was changed in place.
            if name not in dead or a[name].value is b[name].value:
                kept[name] = a[name], b[name]
        elif jumps and name not in dead:
            node = a[name] if name in a else b[name]
            _mark_replaced(node)
            kept[name] = node, node
    for side, node in enumerate((first, second)):
        node.shell = dict.fromkeys(kept)
        node.set_children({name: pair[side] for name, pair in kept.items()})


def _mark_replaced(node: Node) -> None:
    node.in_place = False
    for child in (node.children or {}).values():
        _mark_replaced(child)
