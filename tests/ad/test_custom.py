"""CustomOp and custom. Expected values come from calculus."""

import gc
import traceback
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from derivatives import close, leaf

import tracejit as tj


class Product(tj.CustomOp):
    def eval(self, a, b):
        self.a, self.b = a, b
        return a * b

    def forward(self):
        self.set_grad_out(self.grad_in("a") * self.b)
        self.set_grad_out(self.a * self.grad_in(1))

    def backward(self):
        self.set_grad_in("a", self.grad_out() * self.b)
        self.set_grad_in(1, self.grad_out() * self.a)


def product(a, b):
    return tj.custom(Product, a, b)


def test_both_modes_with_broadcasting(T):
    a, b = leaf(T.Float, 1, 2), leaf(T.Float, 5)
    tj.backward(product(a, b))
    close(a.grad, [5, 5])
    close(b.grad, [3])
    close(tj.jvp(product, (a, b), (1, 10))[1], [15, 25])
    tj.check_grads(product, (T.TensorXf([[1, 2], [3, 4]]), T.TensorXf([[5, 6], [7, 8]])))


def test_pytrees_keywords_and_outputs_without_derivatives(T):
    class Op(tj.CustomOp):
        def eval(self, p, *rest, text, **more):
            assert not tj.grad_enabled(p, rest, more)
            return {"sum": p["v"].x + rest[0] + more["z"], "n": T.UInt32(7), "text": text}

        def backward(self):
            g = self.grad_out()["sum"]
            self.set_grad_in("p", {"v": T.Array2f(g, 0)})
            self.set_grad_in("rest", (g * 2,))
            self.set_grad_in("z", g)
            self.set_grad_in("more", {"text": None, "z": g * 2})

    v, y, z = leaf(T.Array2f, 1, 2), leaf(T.Float, 3), leaf(T.Float, 4)
    result = tj.custom(Op, {"v": v}, y, text="hello", z=z)
    assert result["text"] == "hello" and not tj.grad_enabled(result["n"])
    tj.backward(result["sum"])
    close(v.grad, [[1], [0]])
    close(y.grad, [2])
    close(z.grad, [3])


def test_an_input_may_be_changed_in_place_and_returned(T):
    class Op(tj.CustomOp):
        def eval(self, x, same):
            x += 1
            return x, same

        def backward(self):
            self.set_grad_in("x", self.grad_out()[0] * 7)
            self.set_grad_in("same", self.grad_out()[1] * 100)

    x = leaf(T.Float, 1, 2)
    y, same = tj.custom(Op, x, x)
    close(x, [1, 2])
    close(y + same, [3, 5])
    tj.backward(y + same + x)
    close(x.grad, [108, 108])


@pytest.mark.parametrize("by_traversal", [False, True])
def test_implicit_inputs(T, by_traversal):
    p = leaf(T.Float, 3)
    q = p * p

    class Op(tj.CustomOp):
        def eval(self, x):
            self.add_input(q)
            self.x = x
            return x * q

        def forward(self):
            self.set_grad_out(self.x * tj.grad(q))

        def backward(self):
            if by_traversal:
                tj.backward(q * self.x * self.grad_out())
            else:
                tj.accum_grad(q, self.x * self.grad_out())

    y = tj.custom(Op, T.Float(1, 2))
    tj.forward(p, tj.ADFlag.ClearVertices)
    close(y.grad, [6, 12])
    tj.backward(y)
    close(p.grad, [18])


def test_implicit_outputs(T):
    published = T.Float(0)

    class Op(tj.CustomOp):
        def eval(self, x):
            nonlocal published
            published = x * 5
            self.add_output(published)

        def forward(self):
            tj.set_grad(published, self.grad_in("x") * 5)

        def backward(self):
            self.set_grad_in("x", tj.grad(published) * 5)

    x = leaf(T.Float, 1, 2)
    tj.custom(Op, x)
    y = published * 2
    tj.forward(x, tj.ADFlag.ClearVertices)
    close(y.grad, [10, 10])
    tj.backward(y)
    close(x.grad, [10, 10])


@pytest.mark.parametrize("mode", ["symbolic", "evaluated"])
def test_inside_control_flow(T, mode):
    class Sine(tj.CustomOp):
        def eval(self, x):
            self.x = x
            return tj.sin(x)

        def forward(self):
            self.set_grad_out(self.grad_in("x") * tj.cos(self.x))

        def backward(self):
            self.set_grad_in("x", self.grad_out() * tj.cos(self.x))

    def run(sine):
        def f(x):
            def body(i, y):
                return i + 1, tj.if_stmt((y,), i != 1, sine, lambda y: y * 2, mode=mode)

            return tj.while_loop((T.UInt32(0, 1), x), lambda i, _: i < 3, body, mode=mode)[1]

        x = T.Float(0.3, 0.5)
        return tj.jvp(f, (x,), (1,))[1], tj.vjp(f, x)[1](1)[0]

    expected = run(tj.sin)[0].numpy()
    for derivative in run(lambda x: tj.custom(Sine, x)):
        close(derivative, expected)


@pytest.mark.parametrize("on_thread", [False, True])
def test_an_exception_keeps_its_type_and_traceback_and_the_graph(T, on_thread):
    class Flaky(Product):
        failures = 1

        def backward(self):
            if self.failures:
                self.failures -= 1
                raise KeyError("mine")
            super().backward()

    x = leaf(T.Float, 3)
    y = tj.custom(Flaky, x * 2, x)
    with pytest.raises(KeyError, match="mine") as raised, ThreadPoolExecutor(1) as pool:
        pool.submit(tj.backward, y).result() if on_thread else tj.backward(y)
    assert traceback.extract_tb(raised.tb)[-1].name == "backward"
    tj.backward(y)
    close(x.grad, [12])


def test_a_derivative_that_an_operation_cannot_give_is_an_error(T):
    class Primal(tj.CustomOp):
        def eval(self, x):
            return x * 2

    x = leaf(T.Float, 3)
    with pytest.raises(RuntimeError, match="Primal does not define backward"):
        tj.backward(tj.custom(Primal, x))
    with pytest.raises(RuntimeError, match="Primal does not define forward"):
        tj.jvp(lambda x: tj.custom(Primal, x), (x,), (1,))
    with pytest.raises(RuntimeError, match="first derivatives only"):
        tj.hvp(lambda x: product(x, x), x, 1)


def test_misuse_is_named(T):
    class Op(Product):
        def backward(self):
            self.set_grad_in("c", 1)

    with pytest.raises(RuntimeError, match="'c'. It has a, b"):
        tj.backward(tj.custom(Op, leaf(T.Float, 1), 2))
    with pytest.raises(RuntimeError, match="only be called in forward"):
        Product().grad_out()
    with pytest.raises(TypeError, match="subclass of CustomOp"):
        tj.custom(Product(), 1, 2)


def test_an_operation_dies_with_its_result(T):
    instances = []

    class Op(Product):
        def eval(self, a, b):
            instances.append(weakref.ref(self))
            return super().eval(a, b)

    x = leaf(T.Float, 3)
    y = tj.custom(Op, x, x)
    gc.collect()
    assert instances[0]() is not None
    del y
    assert instances[0]() is None
