"""The target of a `for` loop that lanes leave at different items, against plain Python."""

# ruff: noqa: B007

import dataclasses
import types

import pytest
from derivatives import close, leaf

import tracejit as tj


def one_name(x, levels):
    for level in levels:
        if x < level:
            break
    return level + 0 * x


def pairs(x, levels):
    for low, high in zip(levels, levels[1:], strict=False):
        if x < high:
            break
    return low * 10 + high + 0 * x


def enumerated(x, levels):
    weights, total = [1, 10, 100, 1000], 0 * x
    for k, level in enumerate(levels):
        total = total + weights[k]
        if x < level:
            break
    return total + level


def starred(x, levels):
    for first, *others in [levels, levels[::-1], levels[1:] + levels[:1]]:
        if x < first:
            break
    return others[0] * 10 + others[2] + 0 * x


def nested(x, levels):
    for outer in levels:
        for inner in levels:
            if x < outer + inner:
                break
        if inner < 3:
            break
    return outer * 10 + inner + 0 * x


def with_else(x, levels):
    total = 0 * x
    for k, level in enumerate(levels):
        if x < level:
            break
    else:
        total = total + k
        level = level * 100
    return total + level


def reassigned(x, levels):
    for level in levels:
        level = level * 2
        if x == 4:
            continue
        if x < level:
            break
        level = level + 1
    return level + 0 * x


def attribute_and_item(x, levels):
    box, row = types.SimpleNamespace(level=0 * x), [0 * x]
    for box.level, row[0] in zip(levels, levels[::-1], strict=True):
        if x < box.level:
            break
    return box.level * 10 + row[0]


def read_by_a_closure(x, levels):
    def result():
        return level + 0 * x

    for level in levels:
        if x < result():
            break
    return result()


def inside_while(x, levels):
    total = 0 * x
    while x > 0:
        for level in levels:
            if x < level:
                break
        total = total + level
        x = x - 2
    return total


def python_target_that_nothing_reads_afterwards(x, levels):
    total = 0 * x
    try:
        for k in range(3):
            if x < levels[k]:
                break
            total = total + sum(k * j for j in range(3))
    finally:
        total = total + 1
    for j in range(3):
        if x < levels[j]:
            break
        total = total + j
    return total + sum([j for j in range(3)]) + (lambda j: j)(1)


@pytest.mark.parametrize(
    "f",
    [
        one_name,
        pairs,
        enumerated,
        starred,
        nested,
        with_else,
        reassigned,
        attribute_and_item,
        read_by_a_closure,
        inside_while,
        python_target_that_nothing_reads_afterwards,
    ],
)
def test_each_lane_keeps_the_item_at_which_it_left(T, f):
    xs, levels = list(range(10)), [1, 3, 5, 7]
    expected = [f(x, levels) for x in xs]
    assert [tj.syntax(f)(x, levels) for x in xs] == expected
    arrays = [T.Int32(level) for level in levels]
    close(tj.syntax(f)(T.Int32(xs), arrays), expected)
    assert [list(array) for array in arrays] == [[level] for level in levels]


def test_an_item_may_be_a_pytree_and_gets_the_gradients_of_its_lanes(T):
    @dataclasses.dataclass
    class Layer:
        top: T.Float
        density: T.Float

    @tj.syntax
    def density(x, layers):
        for layer in layers:
            if x < layer.top:
                break
        return layer.density * x

    layers = [Layer(T.Float(k), leaf(T.Float, 10 * k)) for k in (1, 2, 3)]
    y = density(T.Float(0.5, 1.5, 1.25, 4), layers)
    close(y, [5, 30, 25, 120])
    tj.backward(y)
    assert [layer.density.grad[0] for layer in layers] == [0.5, 2.75, 4]


def test_a_python_target_that_differs_between_lanes_is_an_error_that_names_it(T):
    @tj.syntax
    def directly(x):
        for position in range(3):
            if x < position:
                break
        return position

    @tj.syntax
    def by_a_closure(x):
        def result():
            return position

        for position in range(3):
            if x < position:
                break
        return result()

    assert directly(0.5) == by_a_closure(0.5) == 1
    with pytest.raises(RuntimeError, match="'position'"):
        directly(T.Float(0.5, 1.5))
    with pytest.raises(NameError, match="'position'"):
        by_a_closure(T.Float(0.5, 1.5))
