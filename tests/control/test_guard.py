"""A guard lets a call be replayed only if tracing it again would give the same.

test_snapshot.py tries the ways of reaching state.
"""

import collections
import copy
import enum
import functools
import io
import itertools
import math
import os
import random
import time
import types
import weakref

import numpy as np
import pytest

import tracejit as tj
from tracejit._control.guard import Guard, key_of
from tracejit.llvm import ad as m
from tracejit.llvm.ad import Array3f, Float, TensorXf

TRACES = 0


def sealed(f, *others):
    """Traces one call, and returns its guard, or None if it cannot be replayed."""
    guard = Guard(f, others)
    f(*others)
    return guard if guard.seal() else None


def closing_over(value):
    return lambda: value


def imports_math():
    from math import sin

    return sin(1)


def imports_time():
    import time

    return time.time()


class Material:
    @functools.cached_property
    def gain(self):
        return 2

    def eval(self):
        return tj.sin(Float(1))


PURE = {
    "math": lambda: math.sin(math.pi) + sum(itertools.chain(range(3))) + len(str(abs(-1))),
    "numpy": lambda: np.linalg.norm(np.sqrt(np.array([np.pi], dtype=np.float32)) + np.zeros(1)),
    "tracejit": lambda: tj.select(m.Bool(True), tj.norm(m.Array3f(1)), tj.pi),
    "own_generator": lambda: m.PCG32(2).next_float32() + tj.random.rng(1).random(Float, 2),
    "method_named_like_a_stateful_call": lambda: tj.cos(Material().eval()),
    "getattr_on_an_object": lambda: tj.cos(getattr(Material(), "EVAL".lower())()),
    "local_import": imports_math,
    "constants": closing_over((np.float32(1), np.dtype("f4"), range(2), ..., tj.ReduceOp.Add, m)),
}
IMPURE = {
    "random": lambda: random.random(),
    "bound_random": closing_over(random.random),
    "own_random": closing_over(random.Random(1)),
    "time": lambda: time.time(),
    "imported_time": closing_over(time.time),
    "local_import": imports_time,
    "environment": lambda: os.environ.get("HOME"),
    "numpy_random": lambda: np.random.rand(),
    "numpy_generator": closing_over(np.random.default_rng(0)),
    "numpy_file": lambda: np.load,
    "module_passed_on": lambda: (lambda module: module.random.rand())(np),
    "module_in_a_default": lambda module=np: module.random.rand(),
    "getattr_on_a_module": lambda: getattr(np, "PI".lower()),
    "large_array": closing_over(np.zeros(100_000)),
    "file": closing_over(io.StringIO()),
    "open": lambda: open,
    "print": lambda: print(end=""),
    "eval": lambda: eval("1"),
    "other_name_for_globals": closing_over(globals),
    "iterator": closing_over(iter([1])),
    "counter": closing_over(itertools.count()),
    "unknown_extension": closing_over(memoryview(bytearray(1))),
    "tracejit_eval": lambda: tj.eval(),
    "tracejit_print": closing_over(tj.print),
    "tracejit_flag": lambda: tj.flag(tj.JitFlag.Debug),
}


@pytest.mark.parametrize("name", PURE)
def test_pure_code_is_replayed(name):
    guard = Guard(PURE[name], [])
    PURE[name]()
    assert guard.seal(), guard.doubt
    assert guard.holds()


@pytest.mark.parametrize("name", IMPURE)
def test_unwatched_state_is_a_doubt(name):
    assert sealed(IMPURE[name]) is None


def test_a_patched_library_function_is_noticed(monkeypatch):
    guard = sealed(lambda: math.sin(1))
    monkeypatch.setattr(math, "sin", math.cos)
    assert not guard.holds()


def test_a_builtin_that_gets_shadowed_is_noticed(monkeypatch):
    guard = sealed(lambda: divmod(1, 1))
    monkeypatch.setitem(globals(), "divmod", max)
    assert not guard.holds()


ARRAY_CHANGES = {
    "in_place": (lambda: Float(1, 2), lambda x: x.__iadd__(1)),
    "scatter": (lambda: Float(1, 2), lambda x: tj.scatter(x, 5, m.UInt32(0))),
    "entry": (lambda: Array3f(1), lambda x: setattr(x, "y", 2)),
    "gradient_enabled": (lambda: Float(1, 2), tj.enable_grad),
    "tensor": (lambda: TensorXf([[1, 2]]), lambda x: x.__setitem__((0, 0), 5)),
    "generator": (lambda: m.PCG32(2), lambda rng: rng.next_float32()),
    "numpy": (lambda: np.zeros(4), lambda x: x.fill(1)),
    "numpy_type": (lambda: [np.zeros(4)], lambda x: x.__setitem__(0, x[0].view("i8"))),
    "dict_order": (lambda: collections.OrderedDict(a=1, b=1), lambda x: x.move_to_end("a")),
    "set": (lambda: {1}, lambda x: x.add(2)),
}


@pytest.mark.parametrize("name", ARRAY_CHANGES)
def test_a_change_of_contents_is_noticed(name):
    make, change = ARRAY_CHANGES[name]
    value = make()
    guard = sealed(lambda: value)
    assert guard.holds()
    change(value)
    assert not guard.holds()


@pytest.mark.parametrize("name", ARRAY_CHANGES)
def test_a_call_that_changes_something_is_not_replayed(name):
    make, change = ARRAY_CHANGES[name]
    assert sealed(change, make()) is None


def test_evaluation_and_an_equal_number_are_no_change():
    x, scale = tj.arange(Float, 4) * 2, float("1.5")
    guard = sealed(lambda: x * scale)
    tj.eval(x)
    scale = float("1.5")
    assert guard.holds()


def test_a_cached_array_is_watched():
    table = functools.cache(lambda: Float(1, 2))
    array = table()
    guard = sealed(lambda: table())
    assert guard.holds()
    array += 1
    assert not guard.holds()


def test_a_sealed_guard_keeps_no_array_alive():
    state = {"x": types.SimpleNamespace(parts=[Float(1, 2)])}
    reference = weakref.ref(state["x"].parts[0])
    guard = sealed(lambda: state)
    state.clear()
    assert reference() is None and not guard.holds()


def test_another_object_at_the_same_address_is_noticed():
    class Other:
        __slots__ = ("a",)

    makers = [lambda k: [k], lambda k: (k,), lambda k: {0: k}, Float, closing_over]
    makers += [lambda k: Other(), lambda k: type("Meters", (float,), {})(k)]
    for first, second in itertools.product(makers, repeat=2):
        holder = [first(1)]
        guard = sealed(closing_over(holder))
        holder[0] = None
        holder[0] = second(2)
        assert first is second is makers[5] or not guard.holds()


class Counted:
    total = 0

    def __init__(self):
        self.n, self.log, self.scale = 0, [], 2

    def run(self):
        self.n += 1
        self.log.append("run")
        Counted.total += 1
        return self.scale


def test_tallies_in_variables_are_not_guarded():
    calls, counts, by_name, n = [], [0], collections.Counter(), 0

    def f(key="f"):
        global TRACES
        nonlocal n
        calls.append((1, "a", Float))
        counts[0] += 1
        by_name[key] += 1
        n += 1
        TRACES += 1

    guard = sealed(f)
    calls.clear()
    counts, n = [7], 0
    assert guard.holds()
    counts[0] = Float(0)
    assert not guard.holds()


def test_tallies_in_attributes_are_not_guarded():
    counted = Counted()
    guard = sealed(counted.run)
    counted.n, counted.log = 0, []
    assert guard.holds()
    counted.scale = 3
    assert not guard.holds()


def test_a_tally_in_an_attribute_of_the_function():
    def f():
        f.calls += 1

    f.calls = 0
    assert sealed(f).holds()


def test_a_tally_that_is_read_is_state():
    calls, counted, n = [], Counted(), 0
    alias = calls

    def count():
        nonlocal n
        n += 1

    assert sealed(lambda: (calls.append(1), len(calls))) is None
    assert sealed(lambda: (calls.append(1), len(alias))) is None
    assert sealed(lambda: (count(), n)) is None
    assert sealed(lambda: (counted.run(), counted.n)) is None
    assert sealed(lambda: (counted.run(), vars(counted))) is None
    assert sealed(lambda: (counted.run(), copy.copy(counted))) is None
    assert sealed(lambda: (counted.run(), counted.__init__())) is None


def test_arrays_and_hooks_are_no_tallies():
    results, totals, total, wrapped = [], [Float(0)], Float(0), collections.UserList()

    def add_to_item():
        totals[0] += 1

    def add():
        nonlocal total
        total += 1

    assert sealed(lambda: results.append((1, Float(1)))) is None
    assert sealed(add_to_item) is None
    assert sealed(add) is None
    assert sealed(lambda: (wrapped.data.append(1), len(wrapped))) is None


def test_keys_tell_apart_what_traces_differently():
    color = enum.IntEnum("Color", "RED")
    material = Material()

    def values():
        numbers = [
            1,
            1.0,
            True,
            0.0,
            -0.0,
            float("nan"),
            1j,
            int("1000"),
            np.float32(1),
            np.int32(1),
        ]
        return [*numbers, "".join("ab"), b"ab", None, color.RED, material, material.eval, Material]

    first, second = values(), values()
    assert key_of(first) == key_of(second) and hash(key_of(first)) == hash(key_of(second))
    assert len({key_of([value]) for value in first}) == len(first)
    assert key_of([material]) != key_of([Material()])
