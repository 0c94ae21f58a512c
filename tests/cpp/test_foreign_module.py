"""A user's pybind11 module shares the package's graph."""

import gc
import importlib
import sys
from pathlib import Path

import numpy as np
import pytest
from compiling import compile_module

import tracejit as tj
from tracejit.llvm.ad import PCG32, Array3f, Bool, Float, Matrix3f, TensorXf, UInt32


@pytest.fixture(scope="module")
def m(tmp_path_factory):
    folder = tmp_path_factory.mktemp("module")
    compile_module(Path(__file__).with_name("sample_module.cc"), folder)
    sys.path.insert(0, str(folder))
    yield importlib.import_module("sample_module")
    sys.path.remove(str(folder))


def test_errors_become_the_exceptions_that_python_has_for_them(m):
    with pytest.raises(IndexError, match="lane 1"):
        m.fail_first()
    with pytest.raises(IndexError, match="index 7"):
        m.lookup(Float(1, 2), UInt32(0, 7))


def test_derivatives_of_any_order_cross(m, T):
    x = T.Float(1, 2)
    assert type(m.cube(x)) is T.Float
    assert list(tj.grad(tj.grad(m.cube))(x)) == [6, 12]
    assert list(tj.jvp(m.cube, (x,), (1,))[1]) == [3, 12]


def test_either_side_may_start_the_traversal(m):
    x = Float(1, 2)
    tj.enable_grad(x)
    m.backward(2 * m.cube(x + 1))
    assert list(x.grad) == [24, 54]


def test_only_a_reference_changes_pythons_array(m):
    x, v = Float(1, 2), Array3f(1, 2, 3)
    assert list(m.by_value(x)) == list(m.in_a_list([x])) == [2, 3]
    assert list(x) == [1, 2]
    m.by_reference(v)
    assert list(v.z) == [4]
    tj.if_stmt((), x > 1, lambda: m.by_reference(v), lambda: None)
    assert list(v.z) == [4, 5]


def test_a_mutable_reference_refuses_what_it_would_get_a_copy_of(m):
    x = Float(1)
    m.by_pointer(x)
    assert list(x) == [2]
    for function, argument in (
        (m.by_pointer, tj.llvm.Float(1)),
        (m.by_reference, [1, 2, 3]),
        (m.draw, tj.llvm.PCG32(1)),
    ):
        with pytest.raises(TypeError, match="would get a copy"):
            function(argument)


def test_each_kind_of_array_converts(m):
    assert list(m.transform(Matrix3f(2), [1, 2, 3]).z) == [6]
    assert list(m.column_sums(np.ones((3, 2), np.float32)).array) == [3, 3]
    assert type(m.column_sums(TensorXf([[1]]))) is TensorXf
    assert list(m.plain((1, 2, 3))) == [2, 4, 6]
    assert list(m.cube(tj.llvm.UInt32(2))) == list(m.cube(2)) == [8]
    assert "(arg0: Matrix3f, arg1: Array3f) -> Array3f" in m.transform.__doc__


@pytest.mark.parametrize("index", [None, "0", 0.5, Float(0), tj.llvm.Array3u(0), object()])
def test_an_argument_that_would_lose_something_is_refused(m, index):
    with pytest.raises(TypeError, match="incompatible"):
        m.lookup(Float(1), index)


def test_a_generator_advances_on_both_sides(m):
    ours, theirs = PCG32(3), m.generator(3)
    assert type(theirs) is PCG32
    assert list(m.draw(ours)) == list(theirs.next_float32())
    assert list(ours.next_uint32()) == list(theirs.next_uint32())


def test_a_loop_in_cpp_calls_python(m):
    factor = Float(2)
    tj.enable_grad(factor)
    y = m.repeat(lambda x: x * factor, 1, UInt32(1, 3))
    tj.backward(y)
    assert (list(y), list(factor.grad)) == ([2, 8], [13])
    with pytest.raises(ZeroDivisionError):
        m.repeat(lambda x: 1 / 0, 1, UInt32(1, 3))


def test_a_rule_that_throws_is_reported_in_the_other_language(m):
    x = Float(1)
    tj.enable_grad(x)
    with pytest.raises(RuntimeError, match="no rule yet"):
        tj.backward(m.without_rule(x))
    identity = tj.custom_jvp(lambda v: v + 0)
    identity.defjvp(lambda primals, tangents: 1 / 0)
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        m.backward(identity(x))


def test_a_bound_struct_is_a_pytree(m):
    ray = m.Ray(origin=0, length=Float(1, 2))
    tj.enable_grad(ray)
    (moved,) = tj.while_loop((ray,), lambda r: r.origin.x < 3, lambda r: (m.advance(r),))
    assert list(moved.origin.y) == [3, 4]
    tj.backward(moved.origin.y)
    assert list(tj.grad(ray).length) == [3, 2]
    assert tj.width(tj.zeros(m.Ray, 5)) == 5


def test_python_dispatches_on_pointers_from_cpp(m):
    before = m.curve_count()
    lines = m.make_lines([Float(2), Float(3)])
    chosen = tj.gather(type(lines), lines, UInt32(1, 0, 1))
    tj.enable_grad(lines[1].slope)
    y = tj.dispatch(chosen, lambda line, x: line.at(x), Float(1, 2, 3))
    tj.backward(y)
    assert (list(y), list(lines[1].slope.grad)) == ([3, 4, 9], [4])
    assert m.curve_count() == before + 2
    del lines, chosen
    gc.collect()
    assert m.curve_count() == before


def test_cpp_calls_objects_from_python(m):
    class Square(m.Curve):
        def at(self, x):
            return x * x

    curves = tj.ObjectArray([m.Line(2), Square(), None], UInt32(0, 1, 2))
    assert list(m.evaluate(curves, 5)) == [10, 25, 0]
    chosen = m.choose(Bool(True, False, False), curves, type(curves)([curves[1]]))
    assert type(chosen) is type(curves)
    assert list(chosen.at(3)) == [6, 9, 9]
    with pytest.raises(TypeError, match="cannot be mixed"):
        m.choose(True, curves, m.make_lines([1]))
    with pytest.raises(TypeError, match="incompatible"):
        m.evaluate(tj.ObjectArray(["text"], UInt32(0)), 1)


def test_an_override_changes_only_its_mutable_references(m):
    class Noisy(m.Curve):
        def at(self, x):
            x += 1
            return 1.5

        def jitter(self, x, generator):
            x += generator.next_float32()

    x, generator, twin = Float(0), PCG32(1), PCG32(1)
    m.jitter(Noisy(), x, generator)
    assert list(m.evaluate(tj.ObjectArray([Noisy()], UInt32(0)), x)) == [1.5]
    assert list(x) == list(twin.next_float32())
    assert list(generator.state) == list(twin.state)


def test_pointers_in_a_struct_are_scattered_to(m):
    lines = m.make_lines([Float(2), Float(3)])
    choice = m.Choice(lines)
    tj.scatter(choice.curves, type(lines)([lines[1]]), 0)
    before = choice.curves
    assert (list(before.slope), list(lines.slope)) == ([3, 3], [2, 3])
    choice.curves = m.make_lines([Float(7)])
    assert (list(before.slope), list(choice.curves.slope)) == ([3, 3], [7])


def test_objects_keep_their_owners(m):
    gc.collect()
    before = m.curve_count()
    curves = m.Drawing().all
    gc.collect()
    assert m.curve_count() == before + 1
    assert list(curves.at(3)) == [6]
    assert m.holders(m.make_lines([Float(2)])[0]) > 1
    del curves
    gc.collect()
    assert m.curve_count() == before


@pytest.mark.parametrize("is_array", [True, False])
def test_without_a_state_fn_cpp_objects_are_traced_on_every_call(m, is_array):
    lines = m.make_lines([Float(2)])
    frozen = tj.freeze(lambda curve, x: curve.at(x))
    with pytest.warns(RuntimeWarning, match="a Line, whose C.. members"):
        frozen(lines if is_array else lines[0], Float(1, 2))
    for slope in (4, 5):
        lines[0].slope = slope
        tj.enable_grad(lines[0].slope)
        y = frozen(lines if is_array else lines[0], Float(1, 2))
        tj.backward(y)
        assert (list(y), list(lines[0].slope.grad)) == ([slope, 2 * slope], [3])


def freeze_with_slopes(function):
    return tj.freeze(function, state_fn=lambda lines, x: [line.slope for line in lines.objects])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("make", [Float, lambda slope: tj.opaque(Float, slope)])
@pytest.mark.parametrize("decorator", [freeze_with_slopes, tj.func])
def test_a_recording_follows_the_arrays_of_cpp_objects(m, decorator, make):
    lines = m.make_lines([Float(2), Float(3)])
    function = decorator(lambda curves, x: m.evaluate(curves, x))
    for slope in (4, 5, 6):
        lines[0].slope = make(slope)
        assert list(function(lines, Float(1, 2))) == [slope, 6]


def test_a_frozen_call_of_a_bound_function_is_replayed(m):
    frozen = tj.freeze(lambda x: m.cube(x))
    assert [list(frozen(Float(k, 2))) for k in (1, 3)] == [[1, 8], [27, 8]]
    assert frozen.n_recordings == 1


def test_a_module_is_batched_and_trained_by_pytorch(m):
    torch = pytest.importorskip("torch")
    assert list(tj.vmap(m.column_sums)(tj.ones(TensorXf, (2, 3, 1))).array) == [3, 3]
    x = torch.tensor([1.0, 2.0], requires_grad=True)
    tj.wrap(source="torch", target="tracejit")(lambda t: m.cube(t.array))(x).sum().backward()
    assert x.grad.tolist() == [3, 12]
