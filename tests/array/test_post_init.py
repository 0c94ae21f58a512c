"""Dataclasses with a `__post_init__` in the functions that make new PyTrees."""

import dataclasses

import pytest

import tracejit as tj
from tracejit.llvm.ad import Bool, Float, UInt32


def twice_frozen(tree):
    frozen = tj.freeze(lambda tree: tree)
    frozen(tree)
    return frozen(tree)


WALKS = {
    "copy": tj.copy,
    "detach": tj.detach,
    "gather": lambda tree: tj.gather(type(tree), tree, UInt32(0, 1)),
    "select": lambda tree: tj.select(Bool(True, False), tree, tree),
    "func": tj.func(lambda tree: tree),
    "branch": lambda tree: tj.if_stmt((tree,), Bool(True, False), lambda t: t, lambda t: t),
    "loop": lambda tree: tj.while_loop(
        (UInt32(0, 0), tree), lambda i, _: i < 1, lambda i, t: (i + 1, t)
    )[1],
    "freeze": twice_frozen,
}
RUNS = []


@dataclasses.dataclass
class Doubled:
    value: Float

    def __post_init__(self):
        RUNS.append(None)
        self.value *= 2


@dataclasses.dataclass
class DoubledAndSquared(Doubled):
    def __post_init__(self):
        self.value *= 2
        self.square = self.value * self.value


@dataclasses.dataclass
class Scaled:
    value: Float
    scale: dataclasses.InitVar[float] = 1

    def __post_init__(self, scale):
        self.scaled = self.value * scale


@pytest.mark.parametrize("walk", WALKS)
def test_post_init_does_not_run_again(walk):
    tree = Doubled(Float(1, 2))
    runs = len(RUNS)
    result = WALKS[walk](tree)
    assert list(result.value) == list(tree.value) == [2, 4] and len(RUNS) == runs


@pytest.mark.parametrize("walk", WALKS)
def test_derived_arrays_are_carried_if_they_cannot_be_derived_again(walk):
    result = WALKS[walk](DoubledAndSquared(Float(1, 2)))
    assert (list(result.value), list(result.square)) == ([2, 4], [4, 16])
    assert list(WALKS[walk](Scaled(Float(1, 2), 5)).scaled) == [5, 10]


def test_carried_arrays_follow_the_lanes_of_their_fields():
    a, b = DoubledAndSquared(Float(1, 2)), DoubledAndSquared(Float(3, 4))
    assert list(tj.gather(DoubledAndSquared, a, UInt32(1, 1, 0)).square) == [16, 16, 4]
    assert list(tj.select(Bool(True, False), a, b).square) == [4, 64]
