"""A change under a condition reaches the running lanes only, however it is spelled.

Expected values come from running the same code in plain Python, one lane at a time.
"""

import collections
import dataclasses
import enum
import functools
import types

import numpy as np
import pytest
from derivatives import close, leaf

import tracejit as tj
from tracejit.opt import Adam

COUNTS = [0, 1, 3]
total = None


@pytest.fixture(params=["symbolic", "evaluated"])
def mode(request):
    return request.param


@dataclasses.dataclass
class Pair:
    a: object
    b: object


class Particle:
    def __init__(self, value):
        self.position = value
        self.__hidden = value + 0

    def move(self):
        self.position = self.position * 2 + 1

    def move_hidden(self):
        self.__hidden = self.__hidden * 2 + 1

    def hidden(self):
        return self.__hidden

    @property
    def place(self):
        return self.position

    @place.setter
    def place(self, value):
        self.position = value


# Each of these keeps a value somewhere, and gives functions that change it and read it.
def by_method(value):
    p = Particle(value)
    return p.move, lambda: p.position


def by_private_name(value):
    p = Particle(value)
    return p.move_hidden, p.hidden


def by_property(value):
    p = Particle(value)
    return lambda: setattr(p, "place", p.place * 2 + 1), lambda: p.place


def in_place(value):
    p = Particle(value)

    def change():
        p.position *= 2
        p.position += 1

    return change, lambda: p.position


def in_place_and_then_replaced(value):
    p = Particle(value)

    def change():
        p.position *= 2
        p.position = p.position + 1

    return change, lambda: p.position


def in_a_list(value):
    items = [None, [value]]

    def change():
        items[1][0] = items[1][0] * 2 + 1

    return change, lambda: items[1][0]


def in_a_dict(value):
    table = {"x": value}
    return lambda: table.update(x=table["x"] * 2 + 1), lambda: table["x"]


def in_a_closure(value):
    def change():
        nonlocal value
        value = value * 2 + 1

    return change, lambda: value


def in_a_global(value):
    global total
    total = value

    def change():
        global total
        total = total * 2 + 1

    return change, lambda: total


def swapped(value):
    box = types.SimpleNamespace(a=value, b=value + 10)

    def change():
        box.a, box.b = box.b, box.a

    return change, lambda: box.a * 100 + box.b


def as_a_whole_tree(value):
    box = types.SimpleNamespace(pair=Pair(value, value + 1))

    def change():
        box.pair.a = box.pair.a + 1
        box.pair = Pair(box.pair.b, box.pair.a * 2)

    return change, lambda: box.pair.a * 100 + box.pair.b


def over_a_default_of_the_class(value):
    class Ray:
        depth = value

    ray = Ray()
    return lambda: setattr(ray, "depth", ray.depth * 2 + 1), lambda: ray.depth * 100 + Ray.depth


def over_an_attribute_of_a_base(value):
    class Base:
        depth = value

    class Ray(Base):
        pass

    return lambda: setattr(Ray, "depth", Ray.depth * 2 + 1), lambda: Ray.depth * 100 + Base.depth


def over_the_default_of_a_dict(value):
    totals = collections.defaultdict(lambda: value + 0)

    def change():
        totals["x"] *= 2
        totals["x"] += 1

    return change, lambda: totals["x"]


SPELLINGS = [
    by_method,
    by_private_name,
    by_property,
    in_place,
    in_place_and_then_replaced,
    in_a_list,
    in_a_dict,
    in_a_closure,
    in_a_global,
    swapped,
    as_a_whole_tree,
    over_a_default_of_the_class,
    over_an_attribute_of_a_base,
    over_the_default_of_a_dict,
]


def explicit_if(n, change, mode):
    tj.if_stmt((), n > 0, change, lambda: None, mode=mode)


def explicit_switch(n, change, mode):
    twice = lambda: (change(), change())[0]  # noqa: E731
    tj.switch(n, [lambda: None, change, change, twice], mode=mode)


def explicit_loop(n, change, mode):
    tj.while_loop((n,), lambda n: n > 0, lambda n: (change(), n - 1)[1:], mode=mode)


def compressed_loop(n, change, mode):
    body = lambda n: (change(), n - 1)[1:]  # noqa: E731
    tj.while_loop((n,), lambda n: n > 0, body, mode=mode, compress=True)


def in_the_condition(n, change, mode):
    tj.while_loop((n,), lambda n: (change(), n > 0)[1], lambda n: (n - 1,), mode=mode)


@tj.syntax
def both_arms(n, change, mode):
    if tj.hint(n > 1, mode=mode):
        change()
        change()
    else:
        change()


@tj.syntax
def nested(n, change, mode):
    if n > 0:
        while tj.hint(n > 0, mode=mode):
            k = n + 0
            while k > 0:
                if k == 2:
                    break
                change()
                k = k - 1
            n = n - 1


STATEMENTS = [
    explicit_if,
    explicit_switch,
    explicit_loop,
    compressed_loop,
    in_the_condition,
    both_arms,
    nested,
]


def run(statement, spelling, n, value, mode):
    change, read = spelling(value)
    statement(n, change, mode)
    return read()


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("statement", STATEMENTS)
def test_each_lane_sees_its_own_changes(T, statement, spelling, mode):
    def plain(value):
        return np.array([run(statement, spelling, n, value, mode) for n in COUNTS])

    close(run(statement, spelling, T.UInt32(COUNTS), T.Float(1), mode), plain(1.0))
    x = leaf(T.Float, 1, 1, 1)
    y = run(statement, spelling, T.UInt32(COUNTS), T.Float(x), mode)
    close(y, plain(1.0))
    tj.backward(y)
    close(x.grad, plain(2.0) - plain(1.0))  # Every change is linear.


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("statement", STATEMENTS[:3])
def test_an_exception_undoes_the_changes(T, statement, spelling, mode):
    change, read = spelling(T.Float(1, 2, 3))
    before, bins = read().numpy(), tj.zeros(T.Float, 2)

    def fail():
        change()
        tj.scatter_add(bins, 1, T.UInt32(0, 1, 1))
        raise KeyError

    with pytest.raises(KeyError):
        statement(T.UInt32(COUNTS), fail, mode)
    close(read(), before)
    close(bins, [0, 0])


@pytest.mark.parametrize("statement", STATEMENTS[:4])
def test_a_captured_generator_advances_in_running_lanes(T, statement, mode):
    rng, reference, draws = T.PCG32(3), T.PCG32(3), []
    statement(T.UInt32(COUNTS), lambda: (rng.next_float32(), None)[1], mode)
    for n in COUNTS:
        calls = []
        statement(n, lambda calls=calls: calls.append(1), mode)
        draws.append(len(calls))
    for k in range(max(draws)):
        reference.next_float32(T.UInt32(draws) > k)
    assert list(rng.state) == list(reference.state)


@pytest.mark.parametrize("statement", STATEMENTS[:3])
def test_a_captured_tensor_keeps_a_shape_that_fits(T, statement, mode):
    box = types.SimpleNamespace(t=T.TensorXf(1))

    def change():
        box.t += 1

    statement(T.UInt32(0, 1, 1), change, mode)
    assert box.t.shape == (3,)
    close(box.t, [1, 2, 2])


def test_one_arm_changes_a_part_and_the_other_the_whole(T, mode):
    box = types.SimpleNamespace(pair=Pair(T.Float(1), T.Float(2)))

    def whole():
        box.pair = Pair(T.Float(10), T.Float(20))

    def part():
        box.pair.b = box.pair.b + 1

    tj.if_stmt((), T.Bool(True, False), whole, part, mode=mode)
    close(box.pair.a, [10, 1])
    close(box.pair.b, [20, 3])


def test_a_value_taken_from_a_place_is_the_old_one(T, mode):
    p = Particle(T.Float(1))

    def body(n, _):
        old = p.position
        p.move()
        return n - 1, old

    _, old = tj.while_loop((T.UInt32(COUNTS), T.Float(0)), lambda n, _: n > 0, body, mode=mode)
    close(old, [0, 1, 7])
    close(p.position, [1, 3, 15])


def test_two_names_of_one_object_see_each_others_changes(T, mode):
    @tj.syntax
    def f(n, pair, same):
        box = types.SimpleNamespace(pair=pair)
        while tj.hint(n > 0, mode=mode):
            pair.a = pair.a + 1
            same.b = same.b + box.pair.a
            n = n - 1

    pair = Pair(T.Float(0), T.Float(0))
    f(T.UInt32(COUNTS), pair, pair)
    close(pair.a, COUNTS)
    close(pair.b, [0, 1, 6])


def test_an_object_keeps_its_change_when_the_variable_moves_on(T, mode):
    @tj.syntax
    def f(mask, pair, other):
        if tj.hint(mask, mode=mode):
            pair.a = pair.a + 1
            pair.b += 1
            pair = other
        return pair

    pair = Pair(T.Float(0), T.Float(0))
    close(f(T.Bool(False, True), pair, Pair(T.Float(5), T.Float(6))).b, [0, 6])
    close(pair.a + pair.b, [0, 2])


def test_state_that_is_captured_too_is_one_array(T, mode):
    counts, x = tj.zeros(T.Float, 3), T.Float(0)

    def body(n, table, y, seen):
        nonlocal x
        tj.scatter_add(counts, 1, lane)
        tj.scatter_add(table, 10, lane)
        x += 1
        y += 10
        return n - 1, table, y, seen + y

    lane = tj.arange(T.UInt32, 3)
    state = (T.UInt32(COUNTS), counts, x, T.Float(0))
    _, table, y, seen = tj.while_loop(state, lambda n, *_: n > 0, body, mode=mode)
    assert table is counts and y is x
    close(counts, [0, 11, 33])
    close(seen, [0, 11, 66])


@pytest.mark.parametrize("statement", STATEMENTS[:3])
@pytest.mark.parametrize("bad", ["type", "number", "tree", "deleted"])
def test_what_cannot_be_carried_is_named(T, statement, bad, mode):
    p = Particle(T.Float(1))
    values = {"type": T.UInt32(1), "number": 2.0, "tree": [T.Float(1)]}

    def change():
        p.position = values.get(bad)
        if bad == "deleted":
            del p.position

    with pytest.raises(RuntimeError, match=r"p\.position"):
        statement(T.UInt32(COUNTS), change, mode)
    close(p.position, [1])


@pytest.mark.parametrize("statement", STATEMENTS[:3])
def test_a_table_that_is_rebound_is_named(T, statement):
    p = Particle(tj.zeros(T.Float, 5))

    def change():
        p.position += 1

    with pytest.raises(RuntimeError, match=r"p\.position"):
        statement(T.UInt32(COUNTS), change, "symbolic")
    close(p.position, [0] * 5)


@pytest.mark.parametrize("statement", [both_arms, nested])
def test_python_state_under_syntax_is_an_error_and_a_tally_is_not(T, statement, mode):
    box, n = types.SimpleNamespace(count=0, items=[], calls=[]), T.UInt32(COUNTS)

    def count():
        box.count += 1

    with pytest.raises(RuntimeError, match=r"box\.count"):
        statement(n, count, mode)
    with pytest.raises(RuntimeError, match=r"box\.items"):
        statement(n, lambda: box.items.append(n + 1), mode)
    assert box.count == 0 and box.items == []
    statement(n, lambda: box.calls.append(1), mode)
    assert box.calls


def test_attributes_that_both_arms_set_need_no_earlier_value(T, mode):
    @tj.syntax
    def both(x, box):
        if tj.hint(x > 1, mode=mode):
            box.new, box.best, box.kind = x * 2, x, "set"
        else:
            box.new, box.best, box.kind = -x, x * 3, "set"

    @tj.syntax
    def one(x, box):
        if tj.hint(x > 1, mode=mode):
            box.best = x

    box = types.SimpleNamespace(best=None, kind="unset")
    with pytest.raises(RuntimeError, match=r"'box\.best' is None"):
        one(T.Float(1, 2), box)
    both(T.Float(1, 2), box)
    close(box.new, [-1, 4])
    close(box.best, [3, 2])
    assert box.kind == "set"


def test_scratch_attributes_and_memoised_tables_are_allowed(T):
    class Shader:
        table = None

        def __call__(self, i):
            if self.table is None:
                self.table = tj.arange(T.Float, 5) * 2
            self.scratch = tj.gather(T.Float, self.table, i)
            return self.scratch

    @tj.syntax
    def f(n, shader):
        y = T.Float(0)
        while n > 0:
            y += shader(n)
            n = n - 1
        return y

    shader = Shader()
    for _ in range(2):
        close(f(T.UInt32(COUNTS), shader), [0, 2, 12])
    with pytest.raises(RuntimeError, match=r"shader\.scratch"):
        shader.scratch + 1


@pytest.mark.parametrize("spelling", [by_method, in_place])
def test_a_nest_is_not_traced_exponentially_often(T, spelling):
    (change, read), calls = spelling(T.Float(0)), []

    def nest(depth):
        if depth == 0:
            calls.append(1)
            return change()
        tj.while_loop((T.UInt32(0, 1),), lambda i: i < 1, lambda i: (nest(depth - 1), i + 1)[1:])

    nest(10)
    assert len(calls) <= 11
    close(read(), [1, 0])


def test_a_gradient_scope_left_open_in_a_body_ends_with_it(T):
    def scope():
        with tj.suspend_grad():
            yield

    x, generator = leaf(T.Float, 1, 2), scope()
    tj.if_stmt((), x > 1, lambda: next(generator), lambda: None)
    generator.close()
    assert tj.grad_enabled(x * 2)


def test_an_attribute_of_a_class_from_exec_changes_in_the_running_lanes(T):
    scope = {}
    exec("class Shared: pass", scope)
    shared = scope["Shared"]
    shared.value = T.Float(1, 2)
    tj.if_stmt((), T.Bool(False, True), lambda: setattr(shared, "value", T.Float(5)), lambda: None)
    assert list(shared.value) == [1, 5]


@pytest.mark.parametrize("statement", STATEMENTS[:3])
def test_an_object_or_a_list_whose_arrays_would_be_lost_is_named(T, statement, mode):
    box = types.SimpleNamespace(current=Particle(T.Float(1)), items=[T.Float(1)])
    first = box.current
    with pytest.raises(RuntimeError, match=r"box\.current"):
        statement(T.UInt32(COUNTS), lambda: setattr(box, "current", Particle(T.Float(2))), mode)
    with pytest.raises(RuntimeError, match=r"box\.items"):
        statement(T.UInt32(COUNTS), lambda: box.items.insert(0, T.Float(2)), mode)
    assert box.current is first and len(box.items) == 1


@pytest.mark.parametrize("bind", [lambda x: lambda: x, lambda x: functools.partial(abs, x)])
@pytest.mark.parametrize("statement", STATEMENTS[:3])
def test_a_function_whose_arrays_would_be_lost_is_named(T, statement, bind, mode):
    box = types.SimpleNamespace(read=bind(T.Float(1)))
    with pytest.raises(RuntimeError, match=r"box\.read"):
        statement(T.UInt32(COUNTS), lambda: setattr(box, "read", bind(box.read() + 1)), mode)
    close(box.read(), [1])


def test_a_python_generator_or_an_enum_under_syntax_is_named(T, mode):
    def doubles(x):
        while True:
            yield x
            x = x * 2

    Side = enum.Enum("Side", "INSIDE OUTSIDE")
    box = types.SimpleNamespace(steps=doubles(T.Float(1)), side=Side.OUTSIDE)
    with pytest.raises(RuntimeError, match=r"box\.steps"):
        both_arms(T.UInt32(COUNTS), lambda: next(box.steps), mode)
    with pytest.raises(RuntimeError, match=r"box\.side"):
        nested(T.UInt32(COUNTS), lambda: setattr(box, "side", Side.INSIDE), mode)


def test_an_evaluated_loop_whose_lanes_agree_may_change_anything(T):
    optimizer, history = Adam(lr=0.1, params={"x": T.Float(1, 2, 3)}), [T.Float(0)]

    def step(i):
        nonlocal history
        tj.set_grad(optimizer["x"], 1)
        optimizer.step()
        history = [*history, T.Float(i)]
        return (i + 1,)

    tj.while_loop((T.UInt32(0),), lambda i: i < 3, step, mode="evaluated")
    np.testing.assert_allclose(optimizer["x"].numpy(), [0.7, 1.7, 2.7], rtol=1e-5)
    assert len(history) == 4


def test_changes_are_masked_once_the_lanes_of_a_loop_part(T, mode):
    change, read = by_method(T.Float(0))
    body = lambda go, n: (change(), n > 1, n - 1)[1:]  # noqa: E731
    tj.while_loop((T.Bool(True), T.UInt32(1, 2, 3)), lambda go, _: go, body, mode=mode)
    close(read(), [1, 3, 7])


def test_a_counter_based_generator_draws_any_size_after_a_loop(T, mode):
    rng, reference = tj.rng(T.UInt64(1)), tj.rng(T.UInt64(1))
    explicit_loop(T.UInt32(COUNTS), lambda: rng.random(T.Float, 3), mode)
    for _ in range(max(COUNTS)):
        reference.random(T.Float, 3)
    assert list(rng.random(T.Float, 5)) == list(reference.random(T.Float, 5))
