"""`@syntax` on the generic functions, classes and aliases of Python 3.12."""

import runpy
import sys
import typing

import pytest

pytestmark = pytest.mark.skipif(sys.version_info < (3, 12), reason="needs type parameters")

SOURCE = """
import tracejit as tj

@tj.syntax
def halve[T: float, *Ts, **P](x: T, limit: T = 1) -> T:
    while x > limit:
        x /= 2
    return x

@tj.syntax
def name_parameter[T](x: T):
    name = None
    if len(x) > 0:
        name = T.__name__
    if x > 2:
        x = x + len(T.__name__)
    return x, name

class Base[T]:
    def step(self, x):
        return x - 1

class Counter[T](Base[T]):
    __floor = 1

    @tj.syntax
    def lower[U](self, x: U) -> tuple[T, U]:
        while x > self.__floor:
            x = super().step(x)
        return x, T, U

    @staticmethod
    @tj.syntax
    def negate[U](x: U):
        if x > 2:
            x = -x
        return x

def make[T](gain):
    @tj.syntax(recursive=True)
    def outer[U](x):
        type Pair[V] = tuple[V, U, T]

        def inner[W](y: W):
            if y > 2:
                y = y * gain
            return y

        if len(x) > 0:
            type Single[V] = list[V]
        return inner(x), Pair, Single

    return outer
"""


@pytest.fixture
def generic(tmp_path):
    (tmp_path / "generic.py").write_text(SOURCE)
    return runpy.run_path(str(tmp_path / "generic.py"))


def test_a_generic_function_keeps_its_parameters_and_annotations(T, generic):
    halve = generic["halve"]
    assert list(halve(T.Float(1, 6))) == [1, 0.75]
    assert [p.__name__ for p in halve.__type_params__] == ["T", "Ts", "P"]
    assert typing.get_type_hints(halve)["x"] is halve.__type_params__[0]
    x, name = generic["name_parameter"](T.Float(1, 6))
    assert (list(x), name) == ([1, 7], "T")


def test_generic_methods_of_a_generic_class(T, generic):
    counter = generic["Counter"]()
    x, first, second = counter.lower(T.Float(0, 6))
    assert (list(x), first.__name__, second.__name__) == ([0, 1], "T", "U")
    assert list(counter.negate(T.Float(1, 6))) == [1, -6]


def test_generic_definitions_and_aliases_inside_a_function(T, generic):
    x, pair, single = generic["make"](10)(T.Float(1, 6))
    assert list(x) == [1, 60] and single.__name__ == "Single"
    assert [p.__name__ for p in typing.get_args(pair.__value__)] == ["V", "U", "T"]
