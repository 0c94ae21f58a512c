"""Neither a frozen function nor a `func` repeats stale state, however the code reaches it."""

import abc
import builtins
import collections
import contextvars
import copy
import cProfile
import ctypes
import dataclasses
import enum
import functools
import importlib
import inspect
import itertools
import json
import logging
import operator
import os
import pickle
import random
import string
import sys
import types
import warnings
import weakref

import numpy as np
import pytest
from control import test_snapshot
from control.test_snapshot import Box, module_from, setter
from numpy.testing import assert_array_equal

import tracejit as dr

pytestmark = pytest.mark.filterwarnings("error:tracejit.freeze")

# Each way gives a function that returns 2, and another after which the first returns 3.
WAYS = test_snapshot.WAYS | test_snapshot.DOUBTFUL_WAYS
ALWAYS_TRACED = {"generator", "globals_in_a_variable", "globals_under_another_name", "stack_frame"}
# No code that a way reaches spells this name out.
NAME = "".join(["hid", "den"])
LOSSES = []
STEP = 0


@pytest.fixture(autouse=True)
def scratch_state(monkeypatch):
    monkeypatch.setitem(
        sys.modules, "snapshot_settings", module_from("value = 2", "snapshot_settings")
    )
    monkeypatch.setattr(builtins, "shared_gain", 2, raising=False)
    monkeypatch.setattr(string, "shared_gain", 2, raising=False)
    monkeypatch.setattr(string, "registry", collections.UserDict(), raising=False)
    monkeypatch.setenv("SHARED_GAIN", "2")


def way(make):
    WAYS[make.__name__] = make


class Plain:
    pass


class Slotted:
    __slots__ = (NAME,)


@dataclasses.dataclass
class Record:
    other: int = 0


OWNERS = {
    "object": Plain,
    "namespace": types.SimpleNamespace,
    "dataclass": Record,
    "class": lambda: type("C", (), {}),
    "module": lambda: module_from(""),
    "function": lambda: lambda: None,
    "slots": Slotted,
    "partial": lambda: functools.partial(len),
    "cached_function": lambda: functools.cache(lambda: None),
    "frozen_function": lambda: dr.freeze(lambda: None),
    "ordered_dict": collections.OrderedDict,
}
READERS = {
    "getattr": lambda owner: getattr(owner, NAME),
    "attrgetter": lambda owner: operator.attrgetter(NAME)(owner),
    "format": lambda owner: int(f"{{0.{NAME}}}".format(owner)),
    "library": lambda owner: int(string.Formatter().format(f"{{0.{NAME}}}", owner)),
    "eval": lambda owner: eval(f"owner.{NAME}"),
    "getmembers": lambda owner: dict(inspect.getmembers(owner))[NAME],
    "vars": lambda owner: vars(owner)[NAME],
}


def computed_name(make_owner, read):
    owner = make_owner()
    setattr(owner, NAME, 2)
    return lambda: read(owner), lambda: setattr(owner, NAME, 3)


for owner_name, reader_name in itertools.product(OWNERS, READERS):
    if (owner_name, reader_name) != ("slots", "vars"):
        WAYS[f"{reader_name}_of_{owner_name}"] = functools.partial(
            computed_name, OWNERS[owner_name], READERS[reader_name]
        )

for reader_name, reader in {
    "copy": lambda owner: getattr(copy.copy(owner), NAME),
    "deepcopy": lambda owner: getattr(copy.deepcopy(owner), NAME),
    "pickle": lambda owner: 2 if b"K\x02" in pickle.dumps(owner) else 3,
    "json": lambda owner: json.loads(json.dumps(owner, default=vars))[NAME],
    "object_getattribute": lambda owner: object.__getattribute__(owner, NAME),
}.items():
    WAYS[f"{reader_name}_of_object"] = functools.partial(computed_name, Plain, reader)

for reader_name, reader in {
    "repr": lambda owner: int(repr(owner)[-2]),
    "equality": lambda owner: 2 if owner == types.SimpleNamespace(**{NAME: 2}) else 3,
}.items():
    WAYS[f"{reader_name}_of_namespace"] = functools.partial(
        computed_name, types.SimpleNamespace, reader
    )


def through(name, hold, read):
    """Adds the way to a Box that `hold` puts away and `read` finds."""

    def make():
        box = Box()
        held = hold(box)
        return lambda: read(held).value, setter(box)

    WAYS[name] = make


def subclass_with(base, *args, **namespace):
    def hold(box):
        holder = type("Sub", (base,), {"__module__": __name__, **namespace})(*args)
        holder.box = box
        return holder

    return hold


def in_context(box):
    variable = contextvars.ContextVar("box")
    variable.set(box)
    return variable


def cached(box):
    boxes = [box]
    get = functools.lru_cache(maxsize=4)(lambda key: boxes.pop())
    get(1)
    return get


through("key_in_a_tuple", lambda box: {(1, box): 0}, lambda held: next(iter(held))[1])
through("dict_view", lambda box: {0: box}.values(), lambda held: next(iter(held)))
through("chain_map", lambda box: collections.ChainMap({0: box}), lambda held: held[0])
through("weak_proxy", weakref.proxy, lambda held: held)
through("weak_values", lambda box: weakref.WeakValueDictionary(a=box), lambda held: held["a"])
through("weak_set", lambda box: weakref.WeakSet([box]), lambda held: next(iter(held)))
through("methodcaller", lambda box: operator.methodcaller("get", 0, box), lambda held: held({}))
through("context_variable", in_context, lambda held: held.get())
through("cached_result", cached, lambda held: held(1))
through("exception", lambda box: subclass_with(Exception)(box), lambda held: held.box)
for base_class, arguments in {int: [1], float: [1], str: ["a"], tuple: [], list: []}.items():
    through(
        f"{base_class.__name__}_subclass", subclass_with(base_class, *arguments), lambda h: h.box
    )
through("slot_of_a_dict", subclass_with(dict, __slots__=("box",)), lambda held: held.box)
through("partial_subclass", subclass_with(functools.partial, len), lambda held: held.box)


def with_methods(name, read, **make_members):
    """Adds the way through members of a class, each of which is made from a getter of a Box."""

    def make():
        box = Box()
        members = {key: wrap(lambda *_: box.value) for key, wrap in make_members.items()}
        instance = type("C", (), members)()
        return lambda: read(instance), setter(box)

    WAYS[name] = make


with_methods("dunder_getattr", lambda c: c.anything, __getattr__=lambda get: get)
with_methods("dunder_str", lambda c: int(str(c)), __str__=lambda get: lambda _: str(get()))
with_methods("computed_property", READERS["getattr"], **{NAME: property})
with_methods("computed_method", lambda c: operator.methodcaller(NAME)(c), **{NAME: classmethod})
with_methods("partialmethod", lambda c: c.get(), get=functools.partialmethod)
with_methods("frozen_call", lambda c: c(), __call__=dr.freeze)
with_methods("descriptor", lambda c: c.a, a=lambda get: type("D", (), {"__get__": get})())


@way
def constructor_through_type():
    box = Box()

    class Model:
        def __init__(self):
            self.gain = box.value

        def read(self):
            return type(self)().gain

    return Model().read, setter(box)


@way
def post_init_through_replace():
    box = Box()

    @dataclasses.dataclass
    class Settings:
        gain: int = 0

        def __post_init__(self):
            self.gain = box.value

    settings = Settings()
    return lambda: dataclasses.replace(settings).gain, setter(box)


@way
def positional_pattern():
    class Point:
        __match_args__ = (NAME,)

    def read(point):
        match point:
            case Point(found):
                return found

    return computed_name(Point, read)


@way
def order_of_a_positional_pattern():
    class Point:
        __match_args__ = ("a",)
        a, b = 2, 3

    def read():
        match point:
            case Point(found):
                return found

    point = Point()
    return read, lambda: setattr(Point, "__match_args__", ("b",))


@way
def special_method_that_appears():
    owner = type("C", (), {})()
    return lambda: 2 if owner else 3, lambda: setattr(type(owner), "__len__", lambda _: 0)


@way
def attribute_that_appears():
    owner = Plain()
    return lambda: getattr(owner, NAME, 2), setter(owner, NAME)


@way
def class_attribute_through_super():
    class Base:
        pass

    class Derived(Base):
        def read(self):
            return getattr(super(), NAME)

    setattr(Base, NAME, 2)
    return Derived().read, lambda: setattr(Base, NAME, 3)


@way
def attribute_of_an_enum_member():
    class Mode(enum.Enum):
        A = 1

    Mode.A.gain = 2
    return lambda: Mode(1).gain, lambda: setattr(Mode.A, "gain", 3)


@way
def value_of_an_enum_member():
    class Mode(enum.Enum):
        A = [2]

    mode = Mode.A
    return lambda: mode.value[0], lambda: mode.value.insert(0, 3)


@way
def metaclass_property():
    box = Box()
    cls = type("Meta", (type,), {"gain": property(lambda _: box.value)})("C", (), {})
    return lambda: cls.gain, setter(box)


@way
def subclass_from_its_base():
    base = type("Base", (), {})
    derived = type("Derived", (base,), {"gain": 2})
    return lambda: base.__subclasses__()[0].gain, lambda: setattr(derived, "gain", 3)


@way
def single_dispatch():
    box = Box()
    read = functools.singledispatch(lambda _: 0)
    read.register(int, lambda _: box.value)
    return lambda: read(1), setter(box)


@way
def function_in_a_librarys_registry():
    box = Box()
    string.registry["read"] = lambda: box.value
    return lambda: string.registry["read"](), setter(box)


@way
def object_in_a_librarys_module():
    string.shared_gain = Box()
    return lambda: string.shared_gain.value, setter(string.shared_gain)


@way
def func_inside():
    read, change = computed_name(Plain, READERS["getattr"])
    scale = dr.func(lambda x: x * read())
    scale(dr.llvm.Float(1, 1))
    return lambda: int(scale(dr.llvm.Float(1, 1))[0]), change


def in_a_module(name, source):
    def make():
        module = module_from(f"import sys\nvalue = 2\ndef other(): pass\n{source}")
        return module.read, setter(module)

    WAYS[name] = make


in_a_module("one_of_the_globals", "def read(): return globals()['value']")
in_a_module("evaluated_global", "def read(): return eval('value')")
in_a_module("globals_of_a_function", "def read(): return other.__globals__['value']")
in_a_module("globals_in_a_variable", "G = globals()\ndef read(): return G['value']")
in_a_module("globals_under_another_name", "get = globals\ndef read(): return get()['value']")
in_a_module("stack_frame", "def read(): return sys._getframe().f_globals['value']")


def of_settings(name, read):
    WAYS[name] = lambda: (read, setter(sys.modules["snapshot_settings"]))


def import_from():
    from snapshot_settings import value

    return value


of_settings("import_from", import_from)
of_settings("sys_modules", lambda: sys.modules["snapshot_settings"].value)
of_settings("import_module", lambda: importlib.import_module("snapshot_settings").value)
WAYS["builtin"] = lambda: (lambda: shared_gain, setter(builtins, "shared_gain"))  # noqa: F821
WAYS["library_constant"] = lambda: (lambda: string.shared_gain, setter(string, "shared_gain"))
WAYS["environment"] = lambda: (
    lambda: int(os.environ["SHARED_GAIN"]),
    lambda: os.environ.update(SHARED_GAIN="3"),
)


@way
def numpy_view():
    data = np.full(1 << 13, 2)
    view = data[::2]
    return lambda: int(view[-1]), lambda: data.fill(3)


@way
def c_value():
    number = ctypes.c_int(2)
    return lambda: number.value, lambda: setattr(number, "value", 3)


@pytest.mark.parametrize("name", WAYS)
def test_a_frozen_function_follows_a_change(T, name):
    read, change = WAYS[name]()
    f = dr.freeze(lambda x: x * read())
    with warnings.catch_warnings(action="ignore" if name in ALWAYS_TRACED else None):
        for expected in (2, 3):
            if expected == 3:
                change()
            for _ in range(4):
                assert_array_equal(f(T.Float(1, 2)), [expected, 2 * expected])
            assert ("(replayed)" in dr.explain(f, T.Float(1, 2))) != (name in ALWAYS_TRACED)


@pytest.mark.parametrize("name", WAYS)
def test_a_func_follows_a_change(T, name):
    read, change = WAYS[name]()
    f = dr.func(lambda x: x * read())
    for _ in range(2):
        assert_array_equal(f(T.Float(1, 2)), [2, 4])
    change()
    assert_array_equal(f(T.Float(1, 2)), [3, 6])


def test_a_step_replays_beside_state_that_it_does_not_read(T):
    global STEP
    log = logging.getLogger(__name__)

    class Trainer(abc.ABC):  # noqa: B024
        epoch = 0

        def __init__(self):
            self.losses, self.w0, self.w1 = [], T.Float(1, 2), T.Float(3, 4)
            self.run_state = types.SimpleNamespace(count=0, gain=2)

        def report(self):
            return STEP, LOSSES, self.losses, self.epoch

        @dr.freeze
        def step(self, x):
            log.warning("traced")
            assert isinstance(self, Trainer) and not hasattr(self, "bias")
            weights = [getattr(self, f"w{i}") for i in range(2)]
            return x * sum(weights) * self.run_state.gain * len(globals()["NAME"])

    trainer = Trainer()
    for STEP in range(12):  # noqa: B007
        loss = trainer.step(T.Float(STEP, 1))
        assert_array_equal(loss, [48 * STEP, 72])
        LOSSES.append(STEP), trainer.losses.append(loss)
        trainer.run_state.count += 1
        Trainer.epoch += 1
    assert trainer.step.n_recordings == 1
    assert "(replayed)" in dr.explain(trainer.step, T.Float(1, 2))


def test_a_new_closure_in_a_librarys_registry_is_guarded_too(T):
    f = dr.freeze(lambda x: x * string.registry["read"]())
    for gain in (2, 4):
        box = Box(gain)
        string.registry["read"] = lambda box=box: box.value
        for box.value in (gain, gain, gain, 7):
            assert_array_equal(f(T.Float(1, 2)), [box.value, 2 * box.value])


def test_stores_under_computed_names_are_repeated(T):
    @dr.freeze
    def reset(owner, x):
        setattr(owner, NAME, 0)
        vars(owner)[NAME.upper()] = x * 2

    owner = Plain()
    for k in range(5):
        setattr(owner, NAME, k // 4)
        reset(owner, T.Float(k, 1))
        assert getattr(owner, NAME) == 0
        assert_array_equal(getattr(owner, NAME.upper()), [2 * k, 2])


def test_a_store_to_an_attribute_of_a_function_is_repeated(T):
    def keep(x):
        keep.last = x * 2

    f = dr.freeze(keep)
    for k in range(4):
        f(T.Float(k, 1))
        assert_array_equal(keep.last, [2 * k, 2])
    assert f.n_recordings == 2


def test_a_frozen_function_reads_and_writes_its_own_attributes(T):
    @dr.freeze
    def f(x):
        f.last = x * f.gain

    for f.calls, f.gain in enumerate([2, 2, 2, 2, 3, 3]):  # noqa: B020
        f(T.Float(f.calls, 1))
        assert_array_equal(f.last, [f.calls * f.gain, f.gain])
    assert f.n_recordings == 3


def test_a_returned_copy_has_the_attributes_of_today(T):
    f = dr.freeze(lambda owner: copy.copy(owner))
    owner = Plain()
    for k in (1, 1, 1, 2):
        setattr(owner, NAME, k)
        assert getattr(f(owner), NAME) == k


def test_results_under_object_keys_belong_to_this_calls_objects(T):
    @dataclasses.dataclass(eq=False)
    class Layer:
        weight: object

    f = dr.freeze(lambda table: {layer: layer.weight * k for layer, k in table.items()})
    for k in range(3):
        layer = Layer(T.Float(k, 1))
        assert_array_equal(f({layer: 2})[layer], [2 * k, 2])
    assert f.n_recordings == 1


def test_what_a_custom_derivative_reads_is_guarded(T):
    read, change = computed_name(Plain, READERS["getattr"])

    class Scale(dr.CustomOp):
        def eval(self, x):
            return x + 0

        def backward(self):
            self.set_grad_in("x", self.grad_out() * read())

    f = dr.freeze(lambda x: dr.custom(Scale, x))
    for expected in (2, 3):
        for _ in range(3):
            x = T.Float(1, 2)
            dr.enable_grad(x)
            dr.backward(f(x))
            assert_array_equal(x.grad, [expected, expected])
        change()


def test_a_cache_may_fill_on_the_first_call(T):
    table = functools.cache(lambda: T.Float(1, 2))
    f = dr.freeze(lambda x: x * table())
    for k in range(3):
        assert_array_equal(f(T.Float(k, 3)), [k, 6])
    assert f.n_recordings == 1


DRAWS = {
    "random": lambda: lambda: random.random(),
    "bound": lambda: random.Random().random,
    "numpy": lambda: lambda: np.random.rand(),
    "numpy_bound": lambda: np.random.rand,
    "numpy_generator": lambda: functools.partial(lambda g: g.random(), np.random.default_rng()),
    "count": lambda: functools.partial(next, itertools.count()),
}


@pytest.mark.parametrize("name", DRAWS)
def test_random_numbers_and_iterators_are_not_built_in(T, name):
    draw = DRAWS[name]()
    f = dr.freeze(lambda x: x + draw())
    with pytest.warns(RuntimeWarning, match="traced on every such call"):
        assert len({f(T.Float64(0, 0))[0] for _ in range(4)}) == 4


def test_a_profiler_sees_a_recording_and_goes_on(T):
    def inside(x):
        return x * 2

    def afterwards():
        pass

    with cProfile.Profile() as profile:
        dr.freeze(inside)(T.Float(1, 2))
        afterwards()
    assert {inside.__code__, afterwards.__code__} <= {entry.code for entry in profile.getstats()}
    assert sys.getprofile() is None
