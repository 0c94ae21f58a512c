"""What rewritten functions call in place of their `while` and `if` statements."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CellType
from typing import Any

from .. import _core
from .._control.branches import run_if
from .._control.loops import run_loop
from .._control.modes import Mode, is_scalar, is_symbolic
from .._control.trees import Node
from .._enums import JitFlag
from .attributes import Attribute, Paths, find_attributes, has_arrays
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
        names = cells.__code__.co_freevars
        self._cells: dict[str, CellType | Attribute] = dict(
            zip(names, cells.__closure__ or (), strict=True)
        )
        self._mask_type = type(condition)

    def add_attributes(self, others: dict[str, Any], paths: Paths) -> None:
        """Makes variables of attributes of the plain objects in these variables and `others`."""
        if paths:
            self._cells.update(find_attributes(others | self.read(), paths))

    def read(self) -> dict[str, Any]:
        """Returns the bound ones. The flags of `break` and `continue` are made arrays."""
        values = {}
        for name, cell in self._cells.items():
            try:
                value = cell.cell_contents
            except ValueError:
                continue
            values[name] = self._mask_type(value) if name.startswith(PREFIX) else value
        return values

    def write(self, values: dict[str, Any]) -> None:
        """Binds those in `values`, and unbinds the others."""
        for name, cell in self._cells.items():
            if name in values:
                cell.cell_contents = values[name]
            else:
                del cell.cell_contents


def _outside_objects(outside: Cells) -> dict[str, Any]:
    """Returns the values of the globals and captured variables that the lambda names."""
    scope = outside.__globals__
    objects = {name: scope[name] for name in outside.__code__.co_names if name in scope}
    return objects | _Variables(outside, None).read()


@contextmanager
def _keeping_parts(objects: dict[str, Any], symbolic: bool) -> Iterator[None]:
    """Refuses to replace an array in a global or captured PyTree, which no lane would obey."""
    trees = [Node(v, name) for name, v in objects.items() if symbolic and has_arrays(v)]
    yield
    for tree in trees:
        now = {node.name: node.value for node in Node(tree.value, tree.name).array_nodes()}
        for node in tree.array_nodes():
            if node.name in now and not _core.same_array(node.value, now[node.name]):
                tree.restore()
                raise RuntimeError(
                    f"tracejit.syntax: a symbolic loop replaces '{node.name}', which belongs to no "
                    "local variable and so cannot be its state. Pass the object as an argument."
                )


def loop(
    test: Callable[[], Any],
    body: Callable[[], None],
    used: Cells,
    dead: Cells,
    outside: Cells,
    paths: Callable[[], Paths],
    *,
    mode: Mode = None,
    label: str | None = None,
    strict: bool = True,
    compress: bool | None = None,
    max_iterations: int | None = None,
) -> None:
    """Runs a `while` statement. No iteration reads what an earlier one left in `dead`."""
    while not _core.is_traced(entry := test()) or is_scalar("tracejit.while_loop()", entry, mode):
        if not entry:
            return
        body()
    _core.check_condition("tracejit.while_loop()", entry)
    variables, objects = _Variables(used, entry), _outside_objects(outside)
    variables.add_attributes(objects, paths())
    values = variables.read()
    names = [name for name in values if name not in dead.__code__.co_freevars]

    def cond(*state: Any) -> Any:
        variables.write(dict(zip(names, state, strict=True)))
        return test()

    def step(*state: Any) -> tuple[Any, ...]:
        variables.write(dict(zip(names, state, strict=True)))
        body()
        following = variables.read()
        if missing := [name for name in names if name not in following]:
            raise RuntimeError(
                f"tracejit.while_loop(): '{missing[0]}' has no value at the end of the loop's body."
            )
        return tuple(following[name] for name in names)

    try:
        state = tuple(values[name] for name in names)
        with _keeping_parts(objects, is_symbolic(mode, JitFlag.SymbolicLoops)):
            final = run_loop(state, entry, cond, step, names, label, mode, strict, compress)
        values = dict(zip(names, final, strict=True))
    finally:
        variables.write(values)


def branch(
    condition: Any,
    then: Callable[[], None],
    otherwise: Callable[[], None],
    used: Cells,
    dead: Cells,
    outside: Cells,
    paths: Callable[[], Paths],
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
    variables, objects = _Variables(used, condition), _outside_objects(outside)
    variables.add_attributes(objects, paths())
    # An arm changes these in place, so the merged values reach them without an assignment.
    trees = {name: value for name, value in objects.items() if has_arrays(value)}
    values = variables.read() | trees

    def run(arm: Callable[[], None]) -> dict[str, Any]:
        variables.write(values)
        arm()
        return variables.read() | trees

    def reconcile(first: Node, second: Node) -> None:
        _reconcile(first, second, dead.__code__.co_freevars, jumps)

    try:
        arguments = Node(tuple(values.values()), "", list(values))
        arms = (lambda: run(then), lambda: run(otherwise))
        values = run_if(
            arguments, condition, *arms, None, reconcile, label=label, mode=mode, strict=strict
        )
    finally:
        variables.write(values)


def _reconcile(first: Node, second: Node, dead: tuple[str, ...], jumps: bool) -> None:
    """Gives the two dicts of variables that the arms left behind the same keys."""
    a, b = (
        dict(zip(node.shell, (node.children or {}).values(), strict=True))
        for node in (first, second)
    )
    kept = {}
    for name in {**a, **b}:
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
        node.children = {name: pair[side] for name, pair in kept.items()}


def _mark_replaced(node: Node) -> None:
    node.in_place = False
    for child in (node.children or {}).values():
        _mark_replaced(child)
