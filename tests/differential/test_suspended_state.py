"""What is made, read or changed under `suspend_grad` has the same gradient afterwards as in Dr.Jit.

A case is a statement that runs while derivatives are suspended, and an expression of its results
that is differentiated by `x` once they are not.
"""

import importlib

import numpy as np
import pytest

CASES = [
    ("texture.tensor()", "texture.tensor().array"),
    ("texture.value()", "texture.value()"),
    ("texture.value()", "texture.eval(position)[0]"),
    ("texture.eval(position)", "texture.eval(position)[0]"),
    ("texture.eval_cubic(position)", "texture.eval_cubic(position)[0]"),
    ("z = texture.eval(position)[0]", "z"),
    ("z = texture.tensor()", "z.array"),
    ("texture.set_tensor(t)", "texture.eval(position)[0]"),
    ("texture.set_value(x)", "texture.eval(position)[0]"),
    ("z = m.Texture1f(t)", "z.eval(position)[0]"),
    ("dr.eval(texture)", "texture.eval(position)[0]"),
    ("z = t.array", "z"),
    ("z = m.TensorXf(x, (4, 1))", "z.array"),
    ("z = m.Array2f(x, x)", "z.x"),
    ("z = v.yx", "z.x"),
    ("z = v.x", "z"),
    ("v.x = x", "v.x + v.y"),
    ("v[0] = x", "v.x + v.y"),
    ("v[:] = v.yx", "v.x + v.y"),
    ("t[1] = 0", "t.array"),
    ("v.yx = v.xy", "v.x + v.y"),
    ("v[0] += 1", "v.x + v.y"),
    ("t += 1", "t.array"),
    ("repr(v), v.numpy(), repr(t), dr.eval(v, t), dr.make_opaque(v, t)", "v.x + t.array"),
    ("square(x)", "square(x)"),
    ("frozen(x)", "frozen(x) + x"),
    ("z = dr.copy(x)", "z"),
    ("z = dr.opaque(x)", "z"),
    ("z = copy.copy(v)", "z.x"),
]


def run(library, statement, expression):
    dr, m = importlib.import_module(library), importlib.import_module(f"{library}.llvm.ad")
    x = m.Float(1, 2, 4, 8)
    dr.enable_grad(x)
    t = m.TensorXf(x, (4, 1))
    scope = {
        "dr": dr, "m": m, "x": x, "t": t, "v": m.Array2f(x, 2 * x), "texture": m.Texture1f(t),
        "position": m.Array1f(m.Float(0.3)), "square": dr.func(lambda x: x * x),
        "frozen": dr.freeze(lambda x: dr.detach(x) * 2), "copy": importlib.import_module("copy"),
    }  # fmt: skip
    with dr.suspend_grad():
        exec(statement, scope)
    result = eval(expression, scope)
    tracked = dr.grad_enabled(result)
    dr.backward(result * 1, dr.ADFlag.Default | dr.ADFlag.AllowNoGrad)
    return tracked, np.array(result), np.array(dr.grad(x))


@pytest.mark.parametrize(("statement", "expression"), CASES)
def test_the_gradient_afterwards_agrees(statement, expression):
    expected, actual = (run(name, statement, expression) for name in ("drjit", "tracejit"))
    assert actual[0] == expected[0]
    np.testing.assert_allclose(np.hstack(actual[1:]), np.hstack(expected[1:]), 1e-5)
