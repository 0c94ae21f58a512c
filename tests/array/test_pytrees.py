"""Every part of the library takes the same objects for PyTrees, with the same arrays in them."""

import collections
import dataclasses
import typing

import pytest

import tracejit as tj
from tracejit.interop._tree import flatten, unflatten
from tracejit.llvm.ad import Bool, Float, UInt32

Pair = collections.namedtuple("Pair", "a b")


class Items(list):
    pass


class Table(dict):
    pass


class Struct:
    DRJIT_STRUCT: typing.ClassVar = {"a": Float, "b": Float}

    def __init__(self, a=None, b=None):
        self.a, self.b = a, b


@dataclasses.dataclass(frozen=True, slots=True)
class Record:
    kind: typing.ClassVar[str] = "no field"
    a: Float
    b: Float = dataclasses.field(kw_only=True)


@dataclasses.dataclass
class Late:
    a: Float
    b: Float = dataclasses.field(init=False, default=None)


@dataclasses.dataclass
class Both:
    DRJIT_STRUCT: typing.ClassVar = {"a": Float, "b": Float}
    a: Float
    b: Float


@dataclasses.dataclass
class Halved:
    a: Float
    b: Float

    def __post_init__(self):
        self.a = self.a / 2


def with_b(tree, b):
    tree.b = b
    return tree


TREES = {
    "tuple": lambda a, b: (a, [b]),
    "named_tuple": Pair,
    "list_subclass": lambda a, b: Items([a, b]),
    "dict": lambda a, b: {"z": a, 0: b},
    "dict_subclass": lambda a, b: Table(a=a, b=b),
    "ordered_dict": lambda a, b: collections.OrderedDict(b=a, a=b),
    "default_dict": lambda a, b: collections.defaultdict(list, a=a, b=b),
    "struct": Struct,
    "dataclass": lambda a, b: Record(a, b=b),
    "field_outside_the_constructor": lambda a, b: with_b(Late(a), b),
    "dataclass_with_struct": Both,
    "post_init_changes_a_field": lambda a, b: Halved(a * 2, b),
}


def is_array(value):
    return isinstance(value, tj.ArrayBase)


def through_interop(tree):
    arrays = []
    return unflatten(flatten(tree, is_array, arrays), map(Float, arrays))


def through_a_loop(tree):
    return tj.while_loop((UInt32(0), tree), lambda i, _: i < 1, lambda i, t: (i + 1, tj.copy(t)))[1]


def through_a_replay(tree):
    frozen = tj.freeze(tj.copy)
    frozen(tree)
    result = frozen(tree)
    assert frozen.n_recordings == 1
    return result


WALKS = {
    "copy": tj.copy,
    "select": lambda tree: tj.select(Bool(True), tree, tree),
    "interop": through_interop,
    "loop": through_a_loop,
    "freeze": through_a_replay,
}


@pytest.mark.parametrize("walk", WALKS)
@pytest.mark.parametrize("name", TREES)
def test_a_tree_keeps_its_class_and_its_arrays_in_order(name, walk):
    a, b = Float(1, 2), Float(3, 4)
    tree = TREES[name](a, b)
    result = WALKS[walk](tree)
    assert type(result) is type(tree)
    assert getattr(result, "default_factory", list) is list
    arrays = []
    flatten(result, is_array, arrays)
    assert [list(array) for array in arrays] == [[1, 2], [3, 4]]
    assert not any(array is a or array is b for array in arrays)
    text = tj.format(result, active=Bool(False, True))
    assert 0 < text.index("[2]") < text.index("[4]") and "no field" not in text


@pytest.mark.parametrize("make", [collections.deque, lambda items: type("C", (), {"a": items})()])
def test_any_other_object_is_a_leaf(make):
    leaf = make([Float(1, 2)])
    for walk in (tj.copy, through_interop, through_a_loop):
        assert walk((leaf, Float(1)))[0] is leaf
    assert tj.format(leaf) == repr(leaf)


@dataclasses.dataclass
class Disk:
    radius: Float

    def __post_init__(self):
        self.square = self.radius * self.radius


@pytest.mark.parametrize("walk", WALKS)
def test_derived_arrays_are_there_after_every_walk(walk):
    assert list(WALKS[walk](Disk(Float(2, 3))).square) == [4, 9]


def test_a_derived_array_follows_the_derivative_of_its_field():
    disk = Disk(Float(2, 3))
    tj.enable_grad(disk)
    tj.backward(tj.gather(Disk, disk, UInt32(1)).square)
    assert list(disk.radius.grad) == [0, 6]
