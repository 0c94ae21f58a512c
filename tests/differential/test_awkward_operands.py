"""Swizzles, NaN, operands of mixed kinds and suspended derivatives give what they do in Dr.Jit.

The cases are expressions as in test_every_function.py. docs/migrating.md lists the exceptions.
"""

import itertools
import re

import numpy as np
import pytest
from test_every_function import CASES, compare, families_of, flatten

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def data(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape) / 2 + 0.25


def assigned(target, name, value):
    setattr(target, name, value)
    return target


def with_nan(dr, array, position):
    values = np.array(dr.detach(array))
    values.flat[position] = np.nan
    return type(array)(values)


def tracking_when_suspended(dr, function):
    with dr.suspend_grad():
        results = flatten(function())
    return [dr.grad_enabled(result) for result in results]


def traced(result):
    """Raises for a result of NumPy's, to which Dr.Jit leaves the operations that it lacks."""
    if isinstance(result, np.ndarray | np.generic):
        raise TypeError
    return result


def accepted(expression, families):
    """Returns the families that Dr.Jit accepts, after checking that tracejit agrees on them."""
    helpers = (data, assigned, with_nan, tracking_when_suspended, traced)
    names = {helper.__name__: helper for helper in helpers}
    return [family for family in families if compare(expression, family, **names)]


def cases_without(pattern):
    return [case for case in CASES if not re.search(pattern, case)]


VECTORS = "vector int_vector mask_vector nested quaternion scalar_vector scalar_quaternion".split()


@pytest.mark.parametrize(
    "expression",
    [
        *(f"x.{letters}" for letters in "xy yx xx zyx xxx wzyx xxyy xyzw xxyyx".split()),
        "x.wzyx * y.xyzw, dr.conj(x.yxwz)",
        "assigned(dr.copy(x), 'yx', x.xy)",
        "assigned(dr.copy(x), 'wzyx', y)",
        "assigned(dr.copy(x), 'xy', 3)",
        "assigned(x.xy, 'x', 1), x",
        "x.real, x.imag",
    ],
)
def test_swizzles(expression):
    assert accepted(expression, VECTORS)


# These differ, but for the extremes of components, which have a test of their own. What `eval`
# returns depends on how an operand was made.
DIFFER_ON_NAN = r"dr\.(arg|argmin|atan2?|erf|eval|m(in|ax)(_nested)?)\(|!=|ReduceOp.Max|grad|ward"


@pytest.mark.parametrize("expression", cases_without(DIFFER_ON_NAN))
def test_nan_operands(expression):
    families = {"float", "vector", "tensor", "scalar_vector"} & set(families_of(expression))
    accepted(f"(lambda x, y: ({expression}))(with_nan(dr, x, 0), with_nan(dr, y, -1))", families)


@pytest.mark.parametrize("name", ["min", "max"])
@pytest.mark.parametrize("position", [0, 1, -1])
def test_nan_among_components(name, position):
    families = ["vector", "dynamic", "nested", "quaternion", "scalar_vector", "scalar_dynamic"]
    spoiled = f"with_nan(dr, x, {position})"
    expression = f"dr.{name}({spoiled}), dr.{name}([{spoiled}, dr.detach(y)])"
    assert accepted(expression, families) == families


LISTS = ["data(shape[0]).tolist()", "data(*shape).tolist()", "[2.0]", "[m.Float(2)] * shape[0]"]
NDARRAYS = ["data(shape[0])", "data(shape[-1])", "data(*shape)", "data(1)", "np.array(2.0)"]
NDARRAYS += ["np.arange(shape[0]) + 1", "data(shape[-1]) > 0.5", "np.float64(2)"]
ARRAYS = ["m.Array3f(1, 2, 3)", "m.Matrix4f(data(4, 4))", "dr.scalar.Array3f(1, 2, 3)", "y[0]"]
FORMS = ["x + {}", "x * {}", "x @ {}", "dr.select(x == x, {}, x)", "X({})"]
MIXED = "float vector nested matrix nested_matrix complex quaternion tensor scalar_vector".split()


@pytest.mark.parametrize(("form", "other"), [*itertools.product(FORMS, LISTS + NDARRAYS + ARRAYS)])
def test_operands_of_mixed_kinds(form, other):
    accepted(f"traced({form.format(f'({other})')})", MIXED)


@pytest.mark.parametrize(
    "expression", ["x & (data(shape[0]) > 0.5).tolist()", "dr.select([True] * shape[0], x, y)"]
)
def test_lists_of_booleans(expression):
    assert accepted(expression, ["float", "uint", "vector", "nested", "complex", "scalar_vector"])


# Dr.Jit ends the process on `ravel` of a quaternion there.
DIFFER_WHEN_SUSPENDED = r"dr\.(func|replace_grad|reorder_threads|reshape|squeeze|(un)?ravel)\("


@pytest.mark.parametrize("expression", [*cases_without(DIFFER_WHEN_SUSPENDED), "x.yx", "x[:]"])
def test_calls_while_suspended(expression):
    families = {"float", "vector", "tensor", "quaternion"} & set(families_of(expression))
    accepted(f"tracking_when_suspended(dr, lambda: ({expression})), dr.grad_enabled(x)", families)
