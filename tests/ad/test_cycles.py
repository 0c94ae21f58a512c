"""Reference cycles through the tape are collected, and nothing that a gradient needs."""

import gc
import weakref

import pytest
from numpy.testing import assert_array_equal

import tracejit as dr


class Square(dr.CustomOp):
    def eval(self, x, owner):
        self.x, self.owner = x, owner
        return x * x

    def backward(self):
        self.set_grad_in("x", self.grad_out() * self.x * self.owner.two)


class Model:
    two = 2


def variable(T):
    x = T.Float(1, 2)
    dr.enable_grad(x)
    return x


def in_a_loop(T, x, model):
    def body(i, y):
        return i + 1, dr.custom(Square, y, model)

    return dr.while_loop((T.UInt32(0, 0), x), lambda i, _: i < 1, body)[1]


def in_a_branch(T, x, model):
    return dr.if_stmt((x,), x > 0, lambda y: dr.custom(Square, y, model), lambda y: y)


def in_two_arrays(T, x, model):
    y = dr.custom(Square, x, model)
    model.pair = T.Array2f(y, y * 2)
    return dr.gather(T.Float, model.pair.x, T.UInt32(0, 1))


def through_torch(T, x, model):
    pytest.importorskip("torch")
    return dr.wrap(source="tracejit", target="torch")(lambda y: y**model.two)(x).array


SQUARES = {
    "direct": lambda T, x, model: dr.custom(Square, x, model),
    "func": lambda T, x, model: dr.func(lambda y: dr.custom(Square, y, model))(x),
    "frozen": lambda T, x, model: dr.freeze(lambda y: dr.custom(Square, y, model))(x),
    "loop": in_a_loop,
    "branch": in_a_branch,
    "two arrays": in_two_arrays,
    "wrap": pytest.param(through_torch, marks=pytest.mark.slow),
}


@pytest.mark.parametrize("square", SQUARES.values(), ids=SQUARES)
def test_a_cycle_lives_just_as_long_as_an_array_needs_it(T, square):
    x, model = variable(T), Model()
    model.output = square(T, x, model)
    alive, loss = weakref.ref(model), model.output * 3
    del model
    gc.collect()
    dr.backward(loss, flags=dr.ADFlag.ClearVertices)
    assert_array_equal(x.grad, [6, 12])
    del loss
    gc.collect()
    assert alive() is None


def test_an_entry_of_a_vector_keeps_a_cycle_alive(T):
    x, model = variable(T), Model()
    model.output = T.Array2f(dr.custom(Square, x, model), 0)
    entry = model.output.x
    del model
    gc.collect()
    dr.backward(entry)
    assert_array_equal(x.grad, [2, 4])


def test_a_finalizer_may_revive_a_cycle(T):
    revived = []

    class Phoenix(Model):
        def __del__(self):
            revived.append(self)

    x, model = variable(T), Phoenix()
    model.output = dr.custom(Square, x, model)
    del model
    gc.collect()
    dr.backward(revived.pop().output)
    assert_array_equal(x.grad, [2, 4])


def test_cycles_do_not_wait_for_a_full_collection(T):
    x = variable(T)
    gc.collect()
    before = dr.memory_stats()["tape_nodes"]
    for _ in range(500):
        model = Model()
        model.output = dr.custom(Square, x, model)
        gc.collect(0)
    assert dr.memory_stats()["tape_nodes"] - before < 200
