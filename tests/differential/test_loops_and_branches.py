"""Gradients and control flow give the same types, shapes and values as in Dr.Jit."""

import drjit
import drjit.llvm.ad
import numpy as np
import pytest

import tracejit
import tracejit.llvm.ad

FAMILIES = {
    "Float": ([1, 2, 3],),
    "Float64": ([1, 2, 3],),
    "Array2f": ([1, 2, 3], [4, 5, 6]),
    "Complex2f": ([1, 2, 3], [4, 5, 6]),
    "Quaternion4f": ([1, 2, 3], [4, 5, 6], [2, 1, 0], [1, 1, 2]),
    "Matrix2f": ([1, 2, 3], [4, 5, 6], [2, 1, 0], [1, 1, 2]),
    "TensorXf": ([1, 2, 3],),
}
PROGRAMS = []


def program(f):
    PROGRAMS.append(f)
    return f


@program
def backward(dr, T, x, mode):
    dr.backward(x * x)
    return x.grad, dr.grad(x, False), dr.detach(x, False)


@program
def forward(dr, T, x, mode):
    y = x * x
    dr.forward(x)
    return (y.grad,)


@program
def seeded(dr, T, x, mode):
    y = x * x
    dr.set_grad(y, 3)
    dr.accum_grad(y, dr.detach(x))
    dr.backward_from(y, dr.ADFlag.ClearVertices)
    first = x.grad
    dr.forward_from(x, dr.ADFlag.ClearVertices)
    second = y.grad
    dr.clear_grad(x)
    return first, second, dr.backward_to(x)


@program
def queued(dr, T, x, mode):
    y = dr.replace_grad(x + x, x * x)
    x.grad = dr.detach(x)
    dr.enqueue(dr.ADMode.Forward, x)
    dr.traverse(dr.ADMode.Forward)
    return y, y.grad


@program
def scoped(dr, T, x, mode):
    with dr.suspend_grad():
        a, copy = x * x, type(x)(x)
        with dr.resume_grad(x):
            b = x + x
    with dr.isolate_grad():
        dr.backward(a + b + copy)
    return (x.grad,)


@program
def loop(dr, T, x, mode):
    _, y = dr.while_loop(
        (T.UInt32(0, 1, 3), type(x)(x)),
        lambda i, y: i < 2,
        lambda i, y: (i + 1, y * y),
        mode=mode,
        max_iterations=2,
    )
    dr.backward(y)
    return y, x.grad


@program
def branch(dr, T, x, mode):
    y = dr.if_stmt((x,), T.Bool(True, False, True), lambda x: x * x, lambda x: -x, mode=mode)
    dr.backward(y)
    return y, x.grad


@program
def switch(dr, T, x, mode):
    if dr.is_tensor_v(x):
        x = x.array
    if dr is drjit:
        mode = "symbolic"  # Its evaluated mode aborts in this gradient.
    targets = [lambda x, active: x * x, lambda x, active: -x]
    y = dr.switch(T.UInt32(1, 0, 0), targets, x, T.Bool(True, True, False), mode=mode)
    dr.backward(y)
    return y, x.grad


@program
def local(dr, T, x, mode):
    x = dr.detach(x.array if dr.is_tensor_v(x) else x)
    scratch = dr.alloc_local(type(x), 3, x)
    scratch.write(x * x, T.UInt32(0, 1, 2), T.Bool(True, False, True))
    return scratch[T.UInt32(0, 1, 1)], scratch.read(T.UInt32(2), T.Bool(False, True, True))


@program
def custom(dr, T, x, mode):
    class Op(dr.CustomOp):
        def eval(self, a):
            return {"y": a + a}

        def backward(self):
            self.set_grad_in("a", self.grad_out()["y"] * 7)

    y = dr.custom(Op, x)["y"]
    dr.backward(y)
    return y, x.grad


@program
def syntax(dr, T, x, mode):
    @dr.syntax
    def f(i, y, mode):
        while dr.hint(i < 3, mode=mode):
            if i == 1:
                y = y * y
            else:
                y = y + y
            i += 1
        return i, y

    return f(T.UInt32(0, 1, 2), dr.detach(x), mode)


def run(dr, f, family, mode):
    x = getattr(dr.llvm.ad, family)(*FAMILIES[family])
    dr.enable_grad(x)
    return f(dr, dr.llvm.ad, x, mode)


@pytest.mark.parametrize("mode", ["symbolic", "evaluated"])
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("f", PROGRAMS)
def test_agrees_with_drjit(f, family, mode):
    results = zip(run(tracejit, f, family, mode), run(drjit, f, family, mode), strict=True)
    for ours, theirs in results:
        assert type(ours).__name__ == type(theirs).__name__
        assert tracejit.is_diff_v(ours) == drjit.is_diff_v(theirs)
        np.testing.assert_allclose(ours.numpy(), theirs.numpy(), rtol=1e-5, strict=True)


@pytest.mark.parametrize(
    "name", ["ADFlag", "ADMode", "JitBackend", "JitFlag", "KernelRecordingMode", "KernelType"]
)
def test_enumerations_have_the_same_values(name):
    for key, member in getattr(drjit, name).__members__.items():
        extra = tracejit.JitFlag.RangeChecks if (name, key) == ("JitFlag", "Default") else 0
        assert getattr(tracejit, name)[key].value == member.value | extra
