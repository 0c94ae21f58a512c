"""A message names the call that the user made, and the right cure."""

import re

import numpy as np
import pytest

import tracejit as tj


def message(source, T, **names):
    scope = {"tj": tj, "np": np, "T": T, "two": T.Float(1, 2), "three": T.Float(1, 2, 3), **names}
    with pytest.raises((TypeError, ValueError, RuntimeError, IndexError)) as error:
        exec(source, scope)
    return str(error.value)


@pytest.mark.parametrize(
    ("source", "start"),
    [
        ("tj.hypot(two, three)", "tracejit.hypot()"),
        ("tj.lerp(two, three, 0.5)", "tracejit.lerp()"),
        ("tj.sum([two, three])", "tracejit.sum()"),
        ("tj.std(two, axis=3)", "tracejit.std()"),
        ("tj.take(T.TensorXf(two), 7)", "tracejit.take()"),
        ("tj.full(T.Float, 'a', 2)", "tracejit.full(): Float()"),
        ("tj.reshape(two)", "tracejit.reshape()"),
        ("two - three", "tracejit: a - b:"),
        ("T.TensorXf(two) * T.TensorXf(three)", "tracejit: a * b: the shapes"),
        ("T.TensorXf(two) ** T.TensorXf(three)", "tracejit: a ** b: the shapes"),
        ("tj.maximum(T.TensorXf(two), T.TensorXf(three))", "tracejit.maximum(): the shapes"),
        ("two @ three", "tracejit: a @ b:"),
        ("two[three > 1] = 0", "tracejit: array[index] = value:"),
        ("two[T.UInt32(0, 7)].numpy()", "tracejit: array[index]: index 7"),
        ("two[T.UInt32(0, 7)] = 1; tj.sum(two).item()", "tracejit: array[index] = value: index 7"),
        ("tj.scatter_add(two, 1, T.UInt32(0, 7)); two.numpy()", "tracejit.scatter_add(): index 7"),
        ("tj.scatter_inc(T.UInt32(0), T.UInt32(0, 7)).numpy()", "tracejit.scatter_inc(): index 7"),
        ("T.Texture1f((2,), 1).eval([two], three > 1)", "tracejit: Texture1f.eval()"),
        ("T.PCG32(3).next_float32(two > 1)", "tracejit: PCG32:"),
    ],
)
def test_the_outermost_call_is_named(T, source, start):
    assert message(source, T).startswith(start)


@pytest.mark.parametrize("name", "sum max mean norm std cumsum sort argmin median".split())
def test_a_call_that_a_loop_cannot_hold_is_named(T, name):
    loop = "tj.while_loop((two,), lambda x: x < 5, lambda x: (x + f(x * x),))"
    assert message(loop, T, f=getattr(tj, name)).startswith(f"tracejit.{name}(): ")


def test_assigning_to_a_slice_is_not_called_a_scatter(T):
    def body(x):
        target[0:2] = x
        return (x + target,)

    target = T.Float(1, 2)
    text = message("tj.while_loop((two,), lambda x: x < 5, body)", T, body=body)
    assert "writes to elements" in text
    assert "scatter" not in text


def test_an_error_of_the_users_keeps_its_message(T):
    def weight(x):
        raise ValueError("mine")

    assert message("tj.resample(two, (3,), weight, 1)", T, weight=weight) == "mine"


@pytest.mark.parametrize(
    "source",
    ["tj.linspace(0, 1, 5)", "tj.gather(two, 0)", "tj.rng().normal((2, 3))", "tj.alloc_local(4)"],
)
def test_a_missing_type_is_called_so(T, source):
    assert "the array type is missing" in message(source, T)


def test_backward_says_why_there_is_no_derivative(T):
    x = T.Float(1, 2)
    tj.enable_grad(x)
    tj.backward(x * x * x)
    assert "CreateGraph" in message("tj.backward(x.grad)", T, x=x)
    assert "`.ad` module" in message("tj.backward(tj.detach(x, False))", T, x=x)
    assert "suspend_grad" in message("with tj.suspend_grad(): tj.backward(x * 2)", T, x=x)


def test_the_cure_for_lanes_in_front_does_not_transpose_matrices(T):
    matrices = np.arange(20.0).reshape(5, 2, 2)
    text = message("T.Matrix2f(matrices)", T, matrices=matrices)
    assert "flip_axes" not in text
    cured = eval(re.search(r"moveaxis\(.*\)", text)[0], vars(np), {"input": matrices})
    assert list(T.Matrix2f(cured)[0, 1]) == list(matrices[:, 0, 1])


def test_an_array_of_one_element_takes_a_number_format(T):
    loss = tj.mean(T.Float(1, 2))
    assert f"{loss:.3f} {T.TensorXf([[2]]):5.1f} {T.UInt32(255):x} {loss}" == "1.500   2.0 ff [1.5]"
    assert tj.format("{:.2e}", loss) == "1.50e+00"
    assert "one element" in message("f'{two:.3f}'", T)
