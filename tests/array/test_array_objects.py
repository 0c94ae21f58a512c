"""Items, components, slots, subclasses, text, and the modules that hold the types."""

import abc
import collections
import dataclasses
import inspect
import pickle
import pydoc
import runpy
import weakref
from pathlib import Path

import numpy as np
import pytest

import tracejit as tj
from tracejit import scalar

CUBE = np.arange(36, dtype="f4").reshape(3, 3, 4)
KEYS = [1, np.s_[1, 2], np.s_[-1, 0, 3], np.s_[:2], np.s_[::-1], np.s_[:, 1], np.s_[:2, 1:]]
KEYS += [np.s_[..., 2], np.s_[1, :, 2], np.s_[:, :, 1:3], np.s_[0, 1, ::2], ()]


@pytest.mark.parametrize("key", KEYS, ids=str)
def test_nested_items_are_numpys(T, key):
    np.testing.assert_array_equal(np.array(T.Matrix3f(CUBE)[key]), CUBE[key])
    np.testing.assert_array_equal(np.array(scalar.Array334f(CUBE)[key]), CUBE[key])


@pytest.mark.parametrize("key", KEYS, ids=str)
def test_nested_assignment_is_numpys(T, key):
    expected = CUBE.copy()
    expected[key] *= -2
    for x in (T.Array33f(CUBE), scalar.Array334f(CUBE)):
        x[key] *= -2
        np.testing.assert_array_equal(x.numpy(), expected)


def test_a_nested_array_gets_no_new_axis(T):
    with pytest.raises(TypeError, match="tensor"):
        T.Array3f(1)[:, None]


def test_a_failed_assignment_changes_nothing(T):
    v = T.Array3f(1, 2, 3)
    with pytest.raises(TypeError):
        v[:] = [4, 5, "six"]
    with pytest.raises(IndexError, match="3"):
        v[3] = 0
    with pytest.raises(TypeError):
        del v[0]
    assert v.numpy().tolist() == [[1], [2], [3]]


def test_masked_assignment_changes_the_masked_lanes(T):
    x = T.Float(1, 2, 3)
    x[x > 1] += 10
    assert list(x) == [1, 12, 13]
    v = T.Array2f([1, 2], [3, 4])
    v[v.x == 2] = T.Array2f(8, 9)
    v[v < 2] = 0
    assert v.numpy().tolist() == [[0, 8], [3, 9]]


def test_entries_are_the_parents_own_slots_and_copies_are_not(T):
    v = T.Array2f(1, 2)
    entry, copy = v.x, T.Float(v.x)
    entry += 10
    v *= 2
    assert (v.x[0], entry[0], copy[0]) == (22, 22, 1)
    tensor = T.TensorXf([[1, 2]])
    storage = tensor.array
    storage += 1
    assert tensor.numpy().tolist() == [[2, 3]]


def test_an_in_place_operator_that_changes_the_type_leaves_the_object(T):
    x = alias = T.Int32(1)
    x += 0.5
    assert (x[0], alias[0]) == (1.5, 1)


def test_swizzles_read_before_they_write():
    v = scalar.Array3f(1, 2, 3)
    assert list(v.zzyx) == [3, 3, 2, 1]
    v.xy = v.yx
    assert list(v) == [2, 1, 3]
    assert not hasattr(v, "xw")


def test_a_subclass_survives_operations_and_keeps_its_attributes(T):
    class Meta(type(T.Float), abc.ABCMeta):
        pass

    class Color(T.Array3f, metaclass=Meta):
        def __init__(self, *args):
            super().__init__(*args)
            self.space = "sRGB"

        def __neg__(self):
            return 1 - self

    color = Color(0.25, 0.5, 1)
    for result in (color * 2, T.Float(2) * color, tj.sqrt(color), tj.zeros(Color), -color):
        assert type(result) is Color
    assert (color.space, (-color).x[0], len(list(color))) == ("sRGB", 0.75, 3)


def test_a_dead_array_leaves_no_weak_reference_behind(T):
    x = T.Float(1, 2)
    references = [weakref.ref(x + k) for k in range(200)]
    assert not any(reference() is not None for reference in references)


def test_only_a_single_mask_has_a_truth_value(T):
    assert T.Float(2) > 1
    with pytest.raises(RuntimeError, match="any"):
        bool(T.Bool(True, True))
    with pytest.raises(TypeError):
        bool(T.Float(1))


def test_the_bytes_of_an_array_are_never_parsed_as_a_number(T):
    for convert in (int, float):
        with pytest.raises(TypeError, match="item"):
            convert(T.UInt8(ord("7")))


def test_text_shows_one_vector_in_each_line(T):
    assert repr(T.Array2f([1, 2.5], 3)) == "[[1, 3],\n [2.5, 3]]"
    assert repr(tj.arange(T.UInt32, 100)) == "[0, 1, 2, .. 94 skipped .., 97, 98, 99]"
    assert repr(scalar.Quaternion4f(1, -2, 0, 4)) == "1i-2j+4"
    assert repr(T.Array2f([1, 2], [1, 2, 3])) == "[ragged array]"


def test_a_resized_storage_is_an_error_and_not_an_overrun(T):
    tensor = T.TensorXf([1])
    storage = tensor.array
    storage += T.Float(1, 2, 3)
    for use in (tensor.numpy, lambda: tensor + 1, lambda: repr(tensor)):
        with pytest.raises(RuntimeError, match="resized"):
            use()


def test_pytrees_keep_their_classes(T):
    @dataclasses.dataclass(frozen=True)
    class Point:
        position: object
        name: str = dataclasses.field(default="p", init=False)

    Pair = collections.namedtuple("Pair", "left right")
    x = T.Float(1, 2)
    result = tj.copy(collections.defaultdict(list, key=Pair([x], Point(x))))
    x += 1
    assert list(result["key"].left[0]) == list(result["key"].right.position) == [1, 2]
    assert result["missing"] == []


def test_cyclic_deep_and_unlike_pytrees_are_refused(T):
    cycle, deep = {}, []
    cycle["self"] = [cycle]
    for _ in range(10_000):
        deep = [deep]
    with pytest.raises(RecursionError, match="cycle"):
        tj.width(cycle)
    with pytest.raises(RecursionError, match="levels deep"):
        tj.copy(deep)
    with pytest.raises(RuntimeError, match=r"at \['a'\]: one has 1 entries and another 2"):
        tj.select(T.Bool(True), {"a": [1]}, {"a": [1, 2]})


def test_traits_lead_from_type_to_type(T):
    assert tj.value_t(T.Matrix4f) is T.Array4f
    assert tj.mask_t(T.Matrix4f) is T.Array44b
    assert tj.uint_array_t(T.Array3f64) is T.Array3u64
    assert tj.array_t(scalar.TensorXf) is scalar.ArrayXf
    assert tj.diff_array_t(tj.detached_t(T.TensorXf)) is T.TensorXf
    assert tj.expr_t(T.Int32, scalar.Array3f, 1.0) is T.Array3f
    assert [tj.depth_v(x) for x in (1, T.Float, scalar.Array3f, T.Array3f)] == [0, 1, 1, 2]


@pytest.mark.parametrize(("name", "dtype"), [("Float16", "f2"), ("Float", "f4"), ("Float64", "f8")])
def test_limits_are_numpys(T, name, dtype):
    cls, info = getattr(T, name), np.finfo(dtype)
    assert (tj.epsilon(cls), tj.smallest(cls), tj.largest(cls)) == (
        info.epsneg,
        info.tiny,
        info.max,
    )


def test_auto_follows_the_chosen_backend(monkeypatch):
    monkeypatch.setattr(tj._modules, "_auto_backend", None)
    tj.set_backend("scalar")
    assert tj.auto.ad.Array3f is scalar.Array3f
    tj.set_backend(tj.JitBackend.LLVM)
    assert (tj.auto.Float, tj.auto.ad.Array3f) == (tj.llvm.Float, tj.llvm.ad.Array3f)


def test_events_measure_time_once_recorded(T):
    start, end = T.Event(), T.Event()
    start.record()
    with pytest.raises(RuntimeError, match="record"):
        start.elapsed_time(end)
    end.record()
    assert start.elapsed_time(end) == -end.elapsed_time(start)


def test_compiled_functions_have_signatures_and_check_them(T):
    assert str(inspect.signature(tj.zeros)) == "(dtype, shape=1)"
    assert len(tj.zeros(shape=3, dtype=T.Float)) == 3
    for call in (tj.zeros, lambda: tj.zeros(T.Float, size=1), lambda: tj.sin(1, 2)):
        with pytest.raises(TypeError, match="tracejit"):
            call()


@pytest.mark.parametrize("function", [tj.zeros, tj.sort, tj.backward_to, tj.sin, tj.lerp])
def test_compiled_functions_look_like_plain_ones(function):
    assert function.__qualname__ == function.__name__
    assert "pybind11" not in pydoc.render_doc(function)
    assert pickle.dumps(function, 0).startswith(f"ctracejit._core\n{function.__name__}\n".encode())


def test_a_bad_call_names_its_cause_and_evaluates_nothing(T):
    x = tj.arange(T.Float, 3) * 2
    with pytest.raises(TypeError, match=r"tracejit.sort\(\).*'axes'.*axis=-1"):
        tj.sort(x, axes=0)
    with pytest.raises(TypeError, match=r"tracejit.block_sum\(\).*block_size=numpy.float32"):
        tj.block_sum(x, block_size=np.float32(2.5))
    assert x.state == tj.VarState.Unevaluated
    assert tj.detach(NotImplemented) is NotImplemented


def test_none_stands_for_a_default_that_is_true(T):
    assert list(tj.linspace(T.Float, 0, 1, 3, endpoint=None)) == [0, 0.5, 1]
    assert type(tj.detach(T.Float(1), None)) is T.Float


def test_the_stubs_match_the_type_table():
    tool = runpy.run_path(str(Path(__file__).parents[2] / "tools/generate_stubs.py"))
    for path, text in tool["stubs"]().items():
        assert path.read_text() == text, "Run ./dev python tools/generate_stubs.py"
