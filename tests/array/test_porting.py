"""Details on which programs written for Dr.Jit rely."""

import io
import math
import tomllib
from pathlib import Path

import numpy as np
import pytest

import tracejit as tj


@pytest.mark.parametrize("seeded", ["forward", "forward_to"])
def test_a_custom_op_may_traverse_forward_from_its_own_arguments(T, seeded):
    p = T.Float(1, 2)
    tj.enable_grad(p)
    scene = {"a": 3 * p}

    class Render(tj.CustomOp):
        def eval(self, scene):
            return scene["a"] ** 2

        def forward(self):
            self.set_grad_out(tj.forward_to(scene["a"] ** 2))

    image = tj.custom(Render, scene)
    if seeded == "forward":
        tj.forward(p)
    else:
        tj.set_grad(p, 1)
        tj.forward_to(image)
    assert list(image.grad) == [18, 36]


def test_abs_has_no_slope_at_zero(T):
    x = T.Float(-2, -0.0, 0, 3)
    tj.enable_grad(x)
    tj.backward(abs(x))
    assert list(x.grad) == [-1, 0, 0, 1]


def test_only_a_partial_suspension_admits_new_variables(T):
    x, y, z = T.Float(1), T.Float(2), T.Float(3)
    tj.enable_grad(x)
    with tj.suspend_grad(x):
        tj.enable_grad(y)
    with tj.suspend_grad():
        tj.enable_grad(z)
        optimizer = tj.opt.SGD(0.5, {"a": T.Float(1)})
    assert [tj.grad_enabled(v) for v in (y, z, optimizer["a"])] == [True, False, True]


@pytest.mark.parametrize("read", [repr, list, lambda x: x[0], lambda x: x.numpy()])
def test_reading_a_value_writes_what_a_loop_printed(T, read):
    output = io.StringIO()

    def body(k):
        tj.print("{}", k, file=output)
        return (k + 1,)

    read(*tj.while_loop((T.UInt32(0, 1),), lambda k: k < 2, body))
    assert output.getvalue() == "[0, 1, 1]\n"


def test_allclose_gives_a_mask_for_traced_arrays(T):
    assert type(tj.allclose(T.Array2f(1, 2), [1, 2])) is T.Bool
    assert type(tj.allclose(T.TensorXf([1]), 2)) is T.TensorXb
    assert tj.allclose(tj.scalar.Array2f(1), 1) is True


def test_empty_containers_have_no_width():
    assert [tj.width(tree) for tree in ([], {"a": ()}, [1], None)] == [0, 0, 1, 1]


def test_a_complex_number_is_finite_as_a_whole(T):
    z = T.Complex2f([1, math.inf, 1], [2, 0, math.nan])
    np.testing.assert_array_equal(tj.isfinite(z), np.isfinite(z.numpy()), strict=True)
    np.testing.assert_array_equal(tj.isinf(z), np.isinf(z.numpy()), strict=True)


def test_the_only_argument_may_be_named(T):
    x = T.Float(1, 2)
    tj.enable_grad(x)
    tj.set_grad(x, 1)
    assert list(tj.forward_to(arg=3 * x)) == [3, 3]
    assert list(tj.opaque(arg=x)) == [1, 2]
    assert tj.format(value=x) == "[1, 2]"


def test_members_of_enumerations_show_their_names():
    assert str([tj.ADMode.Forward, tj.ADFlag.Default]) == "[ADMode.Forward, ADFlag.Default]"
    assert f"{tj.JitFlag.Debug}" == "JitFlag.Debug"


def test_functions_of_scalar_vectors_keep_their_type():
    result = tj.sin(tj.scalar.Array3f(0.5, 1, 2.0))
    assert type(result) is tj.scalar.Array3f
    np.testing.assert_allclose(result, np.sin([0.5, 1, 2]), rtol=1e-7)


def test_the_version_is_that_of_the_package():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
    assert tj.__version__ == project["project"]["version"]
