"""Stored gradients, traversals and their scopes. Expected values come from calculus."""

import dataclasses

import numpy as np
import pytest
from derivatives import close, leaf

import tracejit as tj


@pytest.mark.parametrize("name", ["Array4f", "Quaternion4f", "Matrix2f"])
def test_every_component_is_seeded_with_one(T, name):
    x = leaf(getattr(T, name), 1, 2, 3, 4)
    tj.backward(x + x)
    close(tj.ravel(x.grad), [2] * 4)
    y = x + x + x
    tj.forward(x)
    close(tj.ravel(y.grad), [3] * 4)


def test_a_value_that_is_twice_in_the_result_counts_twice(T):
    x = leaf(T.Float, 1, 2)
    y = x * 3
    tj.backward(T.Array2f(y, y))
    close(x.grad, [6, 6])


@pytest.mark.parametrize(("seed", "expected"), [(None, 2), (5, 10), (0, 0)])
def test_backward_from_uses_a_stored_gradient(T, seed, expected):
    x = leaf(T.Float, 1, 2)
    y = x * 2
    if seed is not None:
        y.grad = seed
    tj.backward_from(y)
    close(x.grad, [expected] * 2)


def test_backward_replaces_a_stored_gradient(T):
    x = leaf(T.Float, 1, 2)
    y = x * 2
    y.grad = 5
    tj.backward(y)
    close(x.grad, [2, 2])


def test_gradients_of_pytrees(T):
    @dataclasses.dataclass
    class Pair:
        a: object
        b: object

    tree = Pair(T.Float(1, 2), {"t": T.TensorXf([[1, 2], [3, 4]]), "i": T.UInt32(7)})
    tj.enable_grad(tree)
    tj.set_grad(tree, 2)
    tj.accum_grad(tree, Pair([1, 3], {"t": T.TensorXf([[0, 1], [2, 3]]), "i": 1}))
    gradient = tj.grad(tree)
    close(gradient.a, [3, 5])
    close(gradient.b["t"], [[2, 3], [4, 5]])
    close(gradient.b["i"], [0])
    tj.clear_grad(tree)
    close(tree.a.grad, [0, 0])
    assert tj.grad_enabled(tree) and not tj.grad_enabled(tj.detach(tree))
    tj.disable_grad(tree)
    assert not tj.grad_enabled(tree)


def test_types_can_lose_their_derivatives(T):
    x = leaf(T.Array2f, 1, 2)
    assert type(tj.detach(x, False)) is type(tj.grad(x, False)) is tj.detached_t(T.Array2f)


def test_a_gradient_of_the_wrong_size_changes_nothing(T):
    a, b = leaf(T.Float, 1, 2), leaf(T.Float, 1, 2)
    with pytest.raises(RuntimeError, match="size 3 .* size 2"):
        tj.set_grad((a, b), (T.Float(5), T.Float(1, 2, 3)))
    close(a.grad, [0, 0])


def test_the_to_forms_return_gradients(T):
    x = leaf(T.Float, 3)
    y, z = x * x, x * 5
    x.grad = 1
    dy, dz = tj.forward_to(y, z)
    close(dy, [6])
    close(dz, [5])
    a, b = leaf(T.Float, 2), leaf(T.Float, 7)
    product = a * b
    product.grad = 10
    close(tj.backward_to(a), [70])


def test_enqueue_and_traverse_may_keep_the_graph(T):
    x = leaf(T.Float, 3)
    y = x * x
    for total in (6, 12):
        y.grad = 1
        tj.enqueue(tj.ADMode.Backward, y)
        tj.traverse(tj.ADMode.Backward, tj.ADFlag.ClearVertices)
        close(x.grad, [total])


def test_a_detached_argument_is_an_error_unless_allowed(T):
    with pytest.raises(RuntimeError, match="enable_grad"):
        tj.backward(T.Float(1))
    with pytest.raises(TypeError, match="float"):
        tj.backward(1.0)
    tj.backward(T.Float(1), tj.ADFlag.Default | tj.ADFlag.AllowNoGrad)


def test_reaching_a_cleared_graph_warns(T):
    x = leaf(T.Float, 3)
    y = x * x
    tj.backward(y * 2)
    with pytest.warns(RuntimeWarning, match="ClearEdges"):
        tj.backward(y * 3)


def test_replace_grad_and_relative_grad(T):
    x = leaf(T.Float, 0, 2, 4)
    y = tj.replace_grad(T.Array2f(7, 8), x * x)
    close(y, [[7] * 3, [8] * 3])
    tj.backward(y)
    close(x.grad, [0, 8, 16])
    ones = tj.relative_grad(x)
    tj.forward(x)
    close(ones, [1, 1, 1])
    close(ones.grad, [0, 0.5, 0.25])


def test_create_graph_gives_second_derivatives(T):
    x = leaf(T.Float, 0.5, 2)
    tj.backward(tj.sin(x) * x, tj.ADFlag.Default | tj.ADFlag.CreateGraph)
    first = x.grad
    tj.clear_grad(x)
    tj.backward(first)
    at = np.array([0.5, 2])
    close(x.grad, 2 * np.cos(at) - at * np.sin(at))


def test_suspend_and_resume(T):
    x, y = leaf(T.Float, 2), leaf(T.Float, 3)
    with tj.suspend_grad(x):
        a = x * y
    with tj.suspend_grad():
        assert not tj.grad_enabled(x * y)
        copies = T.Float(x), T.Array2f(x, y), T.TensorXf(x)
        with tj.resume_grad(x):
            b = x * y * 10
        with tj.resume_grad(T.Float(1)):
            assert not tj.grad_enabled(x)
    with tj.suspend_grad(when=False), tj.suspend_grad(T.Float(1)):
        assert tj.grad_enabled(x)
    assert not tj.grad_enabled(copies)
    tj.backward(a + b)
    close(x.grad, [30])
    close(y.grad, [2])


def test_scopes_that_end_out_of_order_leave_none_open(T):
    def suspended():
        with tj.suspend_grad():
            yield

    x, generator = leaf(T.Float, 1), suspended()
    with tj.resume_grad():
        next(generator)
    generator.close()
    assert tj.grad_enabled(x * 2)


def test_isolation_postpones_the_older_graph(T):
    x = leaf(T.Float, 3)
    y = x * x
    with tj.isolate_grad():
        tj.backward(y * 2)
        tj.backward(y * 5)
        close(x.grad, [0])
    close(x.grad, [42])
