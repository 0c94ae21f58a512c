"""A loop carries an attribute that is no child of its PyTree, or names it in an error."""

import dataclasses

import pytest
from derivatives import close

import tracejit as tj

COUNTS = [0, 1, 3]

pytestmark = pytest.mark.parametrize("mode", ["symbolic", "evaluated"])


@dataclasses.dataclass
class Pair:
    a: object
    b: object


def test_an_attribute_beside_the_fields_of_a_struct_is_carried_or_named(T, mode):
    def step(n, pair):
        pair.extra = pair.extra + 1
        return n - 1, pair

    @tj.syntax
    def f(n, pair):
        while tj.hint(n > 0, mode=mode):
            n, _ = step(n, pair)

    pair = Pair(T.Float(0), T.Float(0))
    pair.extra = T.Float(0)
    with pytest.raises(RuntimeError, match=r"'pair\.extra'"):
        tj.while_loop((T.UInt32(COUNTS), pair), lambda n, _: n > 0, step, ["n", "pair"], mode=mode)
    f(T.UInt32(COUNTS), pair)
    close(pair.extra, COUNTS)


def list_with_an_attribute(zero):
    holder = type("Path", (list,), {})([zero + 0])
    holder.extra = zero
    return holder


def dict_with_an_attribute(zero):
    holder = type("Record", (dict,), {})(a=zero + 0)
    holder.extra = zero
    return holder


def dict_of_attributes(zero):
    holder = type("Record", (dict,), {})(extra=zero)
    holder.__dict__ = holder
    return holder


def struct_with_another_slot(zero):
    holder = type("Hit", (), {"__slots__": ("a", "extra"), "DRJIT_STRUCT": {"a": type(zero)}})()
    holder.a, holder.extra = zero + 0, zero
    return holder


def struct_with_an_array_in_its_class(zero):
    return type("Hit", (Pair,), {"extra": zero})(zero + 0, zero + 0)


@pytest.mark.parametrize(
    "make",
    [
        list_with_an_attribute,
        dict_with_an_attribute,
        dict_of_attributes,
        struct_with_another_slot,
        struct_with_an_array_in_its_class,
    ],
)
def test_any_attribute_beside_the_children_of_a_container_is_carried_or_named(T, mode, make):
    def step(n, holder):
        holder.extra = getattr(holder, "extra", T.Float(0)) + 1
        return n - 1, holder

    @tj.syntax
    def f(n, holder):
        while tj.hint(n > 0, mode=mode):
            n, _ = step(n, holder)
        return holder.extra

    close(f(T.UInt32(COUNTS), make(T.Float(0))), COUNTS)
    state = T.UInt32(COUNTS), make(T.Float(0))
    with pytest.raises(RuntimeError, match=r"'holder\.extra'"):
        tj.while_loop(state, lambda n, _: n > 0, step, ["n", "holder"], mode=mode)
    close(
        tj.while_loop(state, lambda n, _: n > 0, lambda n, h: (n - 1, h), mode=mode)[0], [0, 0, 0]
    )
