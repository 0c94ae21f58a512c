"""Snapshots and guards see state however the code reaches it."""

import argparse
import collections
import copy
import dataclasses
import enum
import functools
import gc
import logging
import operator
import sys
import threading
import types
import weakref

import numpy as np
import pytest

import tracejit as tj
from tracejit._control.code import is_library
from tracejit._control.guard import Guard
from tracejit._control.snapshot import MISSING, Snapshot
from tracejit.llvm.ad import PCG32, Float, TensorXf, Texture1f

GAIN = 2


class Box:
    def __init__(self, value=2):
        self.value = value


class Slotted:
    __slots__ = ("__hidden", "value")

    def __init__(self):
        self.value = self.__hidden = 2

    def hidden(self):
        return self.__hidden


@dataclasses.dataclass(frozen=True)
class Frozen:
    value: int = 2
    other: int = 0


def module_from(source, name="scratch_module"):
    module = types.ModuleType(name)
    exec(source, vars(module))
    return module


def setter(owner, name="value"):
    return lambda: object.__setattr__(owner, name, 3)


# Each way gives a function that returns 2, and another after which the first returns 3.
WAYS = {}


def way(make):
    WAYS[make.__name__] = make


def through(name, hold, read):
    """Adds the way to a Box that `hold` puts away and `read` finds."""

    def make():
        box = Box()
        held = hold(box)
        return lambda: read(held).value, setter(box)

    WAYS[name] = make


through("list", lambda box: [0, (box,)], lambda held: held[1][0])
through("dict_key", lambda box: {box: 1}, lambda held: next(iter(held)))
through("set_member", lambda box: {box}, lambda held: next(iter(held)))
through("frozenset_member", lambda box: frozenset([box]), lambda held: next(iter(held)))
through("deque", lambda box: collections.deque([box]), lambda held: held[0])
through("ordered_dict", lambda box: collections.OrderedDict(a=box), lambda held: held["a"])
through(
    "default_factory",
    lambda box: collections.defaultdict(lambda: box),
    lambda held: held.default_factory(),
)
through("user_dict", lambda box: collections.UserDict(a=box), lambda held: held["a"])
through("mapping_proxy", lambda box: types.MappingProxyType({"a": box}), lambda held: held["a"])
through("namespace", lambda box: types.SimpleNamespace(a=box), lambda held: held.a)
through("parsed_arguments", lambda box: argparse.Namespace(a=box), lambda held: held.a)
through("named_tuple", collections.namedtuple("Pair", "a"), lambda held: held.a)
through("default", lambda box: lambda b=box: b, lambda held: held())
through("keyword_default", lambda box: lambda *, b=box: b, lambda held: held())
through("partial", lambda box: functools.partial(lambda b: b, b=box), lambda held: held())
through("bound_method", lambda box: types.MethodType(lambda b: b, box), lambda held: held())
through("builtin_method", lambda box: {0: box}.get, lambda held: held(0))
through("slot_wrapper", lambda box: (box,).__getitem__, lambda held: held(0))
through("weak_reference", weakref.ref, lambda held: held())
through("cache", lambda box: functools.cache(lambda: box), lambda held: held.__wrapped__())
through("func", lambda box: tj.func(lambda: box), lambda held: held())
through("freeze", lambda box: tj.freeze(lambda: box, enabled=False), lambda held: held())
through("copy", lambda box: box, copy.copy)
through("property", lambda box: type("C", (), {"a": property(lambda _: box)})(), lambda c: c.a)
through("static", lambda box: type("C", (), {"a": staticmethod(lambda: box)}), lambda c: c.a())


@way
def cell():
    value = 2

    def change():
        nonlocal value
        value = 3

    return lambda: value, change


@way
def global_of_nested_code():
    module = module_from("value = 2\ndef read(): return [(lambda: value)() for _ in 'a'][0]")
    return module.read, setter(module)


@way
def all_globals():
    module = module_from("value = 2\ndef read(): return globals()['VALUE'.lower()]")
    return module.read, setter(module)


@way
def module_attribute():
    outer = module_from("")
    outer.inner = module_from("value = 2")
    return lambda: outer.inner.value, setter(outer.inner)


@way
def function_attribute():
    def read():
        return read.value

    read.value = 2
    return read, setter(read)


@way
def attribute_of_a_decorated_function():
    read = tj.func(lambda: read.value)
    read.value = 2
    return read, setter(read)


@way
def replaced_defaults():
    def read(value=2):
        return value

    return read, lambda: setattr(read, "__defaults__", (3,))


@way
def enum_method():
    box = Box()

    class Mode(enum.IntEnum):
        A = 1

        def gain(self):
            return box.value

    mode = Mode.A
    return lambda: mode.gain(), setter(box)


@way
def match_pattern():
    box = Box()

    def read():
        match box:
            case Box(value=found):
                return found

    return read, setter(box)


@way
def class_of_self():
    class Base:
        value = 2

    class Derived(Base):
        def read(self):
            return type(self).value

    return Derived().read, lambda: setattr(Base, "value", 3)


@way
def shadowed_class_attribute():
    instance = type("C", (), {"value": 2})()
    return lambda: instance.value, setter(instance)


@way
def replaced_class():
    instance = type("C", (), {"value": 2})()
    return lambda: instance.value, setter_of_class(instance, type("D", (), {"value": 3}))


def setter_of_class(instance, cls):
    return lambda: setattr(instance, "__class__", cls)


@way
def dataclass_replace():
    frozen = Frozen()
    return lambda: dataclasses.astuple(dataclasses.replace(frozen, other=1))[0], setter(frozen)


@way
def attrgetter():
    box, get = Box(), operator.attrgetter("value")
    return lambda: get(box), setter(box)


@way
def private_slot():
    slotted = Slotted()
    return slotted.hidden, setter(slotted, "_Slotted__hidden")


@way
def attribute_of_an_array():
    class Tagged(Float):
        pass

    array = Tagged(1)
    array.value = 2
    return lambda: array.value, lambda: setattr(array, "value", 3)


@way
def syntax():
    box = Box()

    @tj.syntax
    def read():
        if box.value > 0:
            return box.value

    return read, setter(box)


@way
def list_item():
    items = [1, 2]
    return lambda: items[1], lambda: items.__setitem__(1, 3)


@way
def deque_item():
    items = collections.deque([1, 2])
    return lambda: items[1], lambda: items.__setitem__(1, 3)


@way
def new_key():
    table = collections.OrderedDict()
    return lambda: table.get("a", 2), lambda: table.update(a=3)


@way
def deleted_key():
    table = {"a": 2, "b": 0}
    return lambda: table.get("a", 3), lambda: table.pop("a")


# A guard does not try to watch these.
DOUBTFUL_WAYS = {}


def doubtful_way(make):
    DOUBTFUL_WAYS[make.__name__] = make


@doubtful_way
def local_import():
    def read():
        import snapshot_settings

        return snapshot_settings.value

    return read, setter(sys.modules["snapshot_settings"])


@doubtful_way
def getattr_on_a_module():
    module = module_from("value = 2")
    return lambda: getattr(module, "VALUE".lower()), setter(module)


@doubtful_way
def thread_local():
    local = threading.local()
    local.value = 2
    return lambda: local.value, lambda: setattr(local, "value", 3)


@doubtful_way
def generator():
    def values(box):
        while True:
            yield box.value

    box = Box()
    stream = values(box)
    return lambda: next(stream), setter(box)


@doubtful_way
def array_of_objects():
    items = np.array([None, 2])
    return lambda: items[1], lambda: items.__setitem__(1, 3)


@pytest.fixture(autouse=True)
def settings_module(monkeypatch):
    monkeypatch.setitem(sys.modules, "snapshot_settings", module_from("value = 2"))


@pytest.mark.parametrize("name", WAYS | DOUBTFUL_WAYS)
def test_a_change_is_found_and_can_be_undone(name):
    read, change = (WAYS | DOUBTFUL_WAYS)[name]()
    snapshot = Snapshot([read])
    assert read() == 2 and snapshot.changes() == []
    change()
    (found,) = snapshot.changes()
    assert read() == 3 and found.get() is found.after and found.name
    found.set(found.before)
    assert read() == 2 and snapshot.changes() == []
    found.set(found.after)
    assert read() == 3


@pytest.mark.parametrize("name", WAYS)
def test_a_guard_holds_until_the_change(name):
    read, change = WAYS[name]()
    guard = Guard(read, [])
    read()
    assert guard.seal(), guard.doubt
    gc.collect()
    assert guard.holds()
    change()
    assert not guard.holds()


@pytest.mark.parametrize("name", DOUBTFUL_WAYS)
def test_a_guard_doubts_what_it_cannot_watch(name):
    guard = Guard(DOUBTFUL_WAYS[name]()[0], [])
    assert not guard.seal() and not guard.holds()


def test_changes_are_named_as_the_code_spells_them(monkeypatch):
    p, items, table, count = Box(), [0, 0, 0], {"k": Box()}, 0
    snapshot = Snapshot([lambda: (p, items, table, count, GAIN)])
    p.position = items[2] = table["k"].value = count = 5
    monkeypatch.setitem(globals(), "GAIN", 5)
    monkeypatch.setattr(Box, "shared", 5, raising=False)
    found = {c.name: (c.before, c.is_attribute, c.is_global) for c in snapshot.changes()}
    assert found == {
        "p.position": (MISSING, True, False),
        "items[2]": (0, False, False),
        "table['k'].value": (2, True, False),
        "count": (0, False, False),
        "GAIN": (2, False, True),
        "Box.shared": (MISSING, True, False),
    }


def test_roots_may_have_names():
    box = Box()
    named, plain = Snapshot({"state": [box]}), Snapshot([box])
    box.value = 3
    assert named.changes()[0].name == "state[0].value"
    assert plain.changes()[0].name == "<Box>.value"
    assert named.changes()[0].key == plain.changes()[0].key


def test_a_place_with_two_ways_to_it_is_one_change():
    module = module_from("value = 2\ndef a(): return value\ndef b(): return value")
    box = Box()
    snapshot = Snapshot([lambda: (module.a, module.b, module.value), box, vars(box)])
    module.value = box.value = 3
    assert len(snapshot.changes()) == 2


def test_an_equal_number_is_no_change_but_another_zero_or_type_is():
    items = [float("1.5"), int("1000"), float("nan"), 0.0, 1]
    snapshot = Snapshot([items])
    items[:] = [float("1.5"), int("1000"), float("nan"), -0.0, True]
    assert [change.label for change in snapshot.changes()] == [3, 4]


def test_stores_pass_by_the_hooks_of_a_class():
    class Sealed(list):
        def __setitem__(self, *_):
            raise AssertionError

        __setattr__ = __getitem__ = __setitem__

    sealed = Sealed([1])
    snapshot = Snapshot([sealed])
    list.__setitem__(sealed, 0, 2)
    vars(sealed)["new"] = 2
    for change in snapshot.changes():
        assert change.get() == 2
        change.set(change.before)
    assert sealed == [1] and vars(sealed) == {}


def test_resized_containers_come_with_their_old_contents():
    items, queue, members, swapped, same = [1], collections.deque([1, 2]), {1}, {1, 2}, {1, 9}
    snapshot = Snapshot([lambda: (items, queue, members, swapped, same)])
    items.append(2)
    queue.pop()
    members.clear()
    swapped ^= {2, 3}
    same.clear()
    same.update([9, 1])
    found = {resized.name: sorted(resized.before) for resized in snapshot.resized()}
    assert found == {"items": [1], "queue": [1, 2], "members": [1], "swapped": [1, 2]}
    assert snapshot.changes() == []


def test_skipped_objects_are_not_entered():
    inner = Box()
    outer = Box(inner)
    snapshot = Snapshot([lambda: outer], skip=[outer])
    outer.value = inner.value = 3
    assert snapshot.changes() == [] and snapshot.reaches(outer) and not snapshot.reaches(inner)


def test_the_arrays_of_tracejits_own_objects_are_reached():
    rng, optimizer = PCG32(2), tj.opt.Adam(lr=0.1, params={"x": Float(1)})
    texture, local = Texture1f(TensorXf([[1.0], [2.0]])), tj.alloc_local(Float, 2)
    assert Snapshot([rng]).reaches(rng.state)
    assert Snapshot([optimizer]).reaches(optimizer["x"])
    assert Snapshot([texture]).arrays() and Snapshot([local]).arrays()


def test_libraries_are_not_entered():
    logger = logging.getLogger("snapshot")
    snapshot = Snapshot(
        [lambda: (np.sum, logger.debug, logging.getLogger), np.testing.assert_equal]
    )
    logger.debug("This fills a cache.")
    assert snapshot.changes() == []
    assert not snapshot.reaches(logging.root) and not snapshot.reaches(np.sum)


@pytest.mark.parametrize("source", ["", "import tracejit as dr", "from tracejit import sin"])
def test_an_installed_package_is_the_users_if_it_imports_tracejit(source, monkeypatch):
    name = f"installed_{len(source)}"
    for module in (module_from("", name), module_from(source, f"{name}.part")):
        module.__file__ = f"/lib/site-packages/{name}/file.py"
        monkeypatch.setitem(sys.modules, module.__name__, module)
    assert is_library(name) == (not source)


def test_depth_costs_no_stack():
    first = last = Box()
    for _ in range(100_000):
        first = [first]
    snapshot = Snapshot([first])
    last.value = first
    assert [change.owner for change in snapshot.changes()] == [last]


def test_a_snapshot_in_a_cycle_is_collected_and_keeps_no_class():
    cls = type("Temporary", (), {})
    instance = cls()
    instance.snapshot = Snapshot([instance])
    reference = weakref.ref(cls)
    del cls, instance
    gc.collect()
    assert reference() is None
