"""A frozen function's guards, results and effects on Python objects."""

import copy
import dataclasses
import gc
import types
import weakref
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tracejit as dr

pytestmark = pytest.mark.filterwarnings("error:tracejit.freeze")

GAIN = 2.0
Pair = namedtuple("Pair", "a b")


def amplify(x):
    return x * GAIN


def traced_each_time(reason):
    return pytest.warns(RuntimeWarning, match=f"traced on every such call.*{reason}")


def test_later_calls_replay_and_say_so_in_the_history(T):
    f = dr.freeze(lambda x, y: x * y + 1)
    modes = []
    for k in range(3):
        x, y = T.Float(k, 2, 3), T.Float(4, 5, k)
        with dr.scoped_set_flag(dr.JitFlag.KernelHistory):
            dr.kernel_history_clear()
            z = f(x, y)
            modes += [launch["recording_mode"].name for launch in dr.kernel_history()]
        assert z.state == dr.VarState.Evaluated
        assert_array_equal(z, [4 * k + 1, 11, 3 * k + 1])
    assert modes == ["Recorded", "Replayed", "Replayed"]
    assert (f.n_recordings, f.n_cached_recordings) == (1, 1)
    f.clear()
    assert (f.n_recordings, f.n_cached_recordings) == (0, 0)


def test_python_values_are_compared_exactly(T):
    f = dr.freeze(lambda x, c: (dr.copysign(x, c), type(c)), warn_after=99)
    for c in (0.0, -0.0, 1, 1.0, -1, -2, 0.0, -0.0):
        y, kind = f(T.Float(1, 2), c)
        assert_array_equal(y, np.copysign([1, 2], c))
        assert kind is type(c)
    assert f.n_recordings == 6


def test_closures_and_the_globals_of_helpers_are_guarded(T, monkeypatch):
    offset, table = 1.0, T.Float(1, 2)
    f = dr.freeze(lambda x: amplify(x) + offset + table)
    x = T.Float(10, 20)
    assert_array_equal(f(x), [22, 43])
    table = T.Float(3, 4)
    assert_array_equal(f(x), [24, 45])
    assert f.n_recordings == 1
    offset = 0.0
    assert_array_equal(f(x), [23, 44])
    monkeypatch.setitem(globals(), "GAIN", 3.0)
    assert_array_equal(f(x), [33, 64])


def test_numpy_arrays_are_guarded_by_their_contents(T):
    weights = np.array([1, 2], np.float32)
    f = dr.freeze(lambda x: x * T.Float(weights))
    for k in (1, 1, 5):
        weights[0] = k
        assert_array_equal(f(T.Float(3, 4)), [3 * k, 8])
    assert f.n_recordings == 2


def test_methods_follow_the_attributes_that_they_name(T):
    class Model:
        power = 1

        def __init__(self):
            self.weights, self.log = T.Float(1, 2), []

        @property
        def scaled(self):
            return self.weights * self.power

        @dr.freeze
        def apply(self, x):
            self.last = x * self.scaled
            return self.last

    model = Model()
    for k in range(1, 5):
        model.weights = T.Float(k, 2)
        model.log.append(k)
        assert model.apply(T.Float(3, 4)) is model.last
        assert_array_equal(model.last, [3 * k, 8])
    assert model.apply.n_recordings == Model.apply.n_recordings == 2  # Without and with `last`.
    Model.power = 2
    assert_array_equal(model.apply(T.Float(3, 4)), [24, 16])
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None


def test_state_fn_adds_inputs(T, monkeypatch):
    import os

    f = dr.freeze(lambda x: x * float(os.getenv("GAIN")), state_fn=lambda x: os.getenv("GAIN"))
    for gain in (2, 3, 2):
        monkeypatch.setenv("GAIN", str(gain))
        assert_array_equal(f(T.Float(1, 2)), [gain, 2 * gain])
    assert f.n_recordings == 2


def test_an_array_that_no_input_leads_to_is_never_stale(T, monkeypatch):
    import string

    f = dr.freeze(lambda x: x + string.hidden)
    x = T.Float(1, 2)
    monkeypatch.setattr(string, "hidden", x, raising=False)
    string.hidden = T.Float(x)
    with traced_each_time("not reachable"):
        assert_array_equal(f(x), [2, 4])
    assert_array_equal(f(T.Float(5, 5)), [6, 7])


def test_results_are_new_trees_that_keep_their_sharing(T):
    @dataclasses.dataclass
    class Hit:
        t: object
        name: str

    @dr.freeze
    def f(v):
        w = v * 2
        return {"w": w, "x": w.x, "same": v, "hit": Hit(v.y + 1, "a"), "pair": Pair([w], None)}

    results = []
    for k in range(3):
        v = T.Array2f([k, 1], [2, 3])
        result = f(v)
        assert result["same"] is v and result["pair"].a[0] is result["w"]
        assert_array_equal(result["hit"].t, [3, 4])
        result["x"] += 1
        results.append(result)
    assert [result["w"].x[0] for result in results] == [1, 3, 5]
    assert f.n_recordings == 1


def test_changes_to_inputs_are_repeated(T):
    @dr.freeze
    def f(x, box, space):
        x += 1
        dr.scatter_add(box["bins"], 1, T.UInt32(x))
        box["sum"] = dr.sum(x)
        space.items.append(x * 2)

    for k in range(3):
        x, box = T.Float(k, 0), {"bins": T.Float(0, 0, 0, 0, 9)}
        before, space = T.Float(box["bins"]), types.SimpleNamespace(items=[])
        f(x, box, space)
        assert_array_equal(x, [k + 1, 1])
        assert_array_equal(box["bins"], np.bincount([k + 1, 1], minlength=5) + before.numpy())
        assert_array_equal(before, [0, 0, 0, 0, 9])
        assert box["sum"][0] == k + 2
        assert_array_equal(space.items[0], [2 * k + 2, 2])


def test_rebinding_a_cell_is_repeated(T):
    total = T.Float(0, 1)

    @dr.freeze
    def add(x):
        nonlocal total
        total = total + x

    for _ in range(4):
        add(T.Float(1, 2))
    assert_array_equal(total, [4, 9])
    assert add.n_recordings == 1


def test_aliased_inputs_are_told_from_equal_ones(T):
    @dr.freeze
    def f(a, b):
        a += 1
        return dr.select(a > 2, a, b)

    for _ in range(2):
        x = T.Float(1, 2)
        assert_array_equal(f(x, x), [2, 3])
        x = T.Float(1, 2)
        assert_array_equal(f(x, T.Float(x)), [1, 3])
        assert_array_equal(f(T.Float(1, 2), T.Float(7, 8)), [7, 3])
        v = T.Array2f([1, 2], [0, 0])
        assert_array_equal(f(v.x, v.x), [2, 3])
    assert f.n_recordings == 3


@pytest.mark.parametrize(("auto_opaque", "recordings"), [(True, 2), (False, 1)])
def test_constants_that_change_become_inputs(T, auto_opaque, recordings):
    f = dr.freeze(lambda x, c: x * c, auto_opaque=auto_opaque)
    for k in range(6):
        c = T.Float(k)
        assert_array_equal(f(T.Float(1, 2), c), [k, 2 * k])
        assert c.state == dr.VarState.Literal
    assert f.n_recordings == recordings


READERS = {
    "item": lambda T, x: x * x[1],
    "bool": lambda T, x: x * (5 if dr.any(x > 4) else 2),
    "numpy": lambda T, x: x * float(x.numpy()[1]),
    "dlpack": lambda T, x: x * float(np.from_dlpack(x + 0.5)[1] - 0.5),
    "compress": lambda T, x: x * (2 + 3 * len(dr.compress(x > 4))),
    "loop": lambda T, x: dr.while_loop(
        (T.Float(1), T.Float(x)),
        lambda i, _: i < dr.max(x),
        lambda i, y: (i + 1, y + x),
        mode="evaluated",
    )[1],
}


@pytest.mark.parametrize("name", READERS)
def test_reading_a_value_forces_tracing(T, name):
    f = dr.freeze(READERS[name])
    with traced_each_time("reads the contents"):
        assert_array_equal(f(T, T.Float(1, 2)), [2, 4])
    assert_array_equal(f(T, T.Float(1, 5)), [5, 25])
    assert f.n_cached_recordings == 0


def test_reading_a_constant_is_harmless(T):
    f = dr.freeze(lambda x: x * dr.sum(T.Float(1, 2, 3))[0])
    for k in range(2):
        assert_array_equal(f(T.Float(k, 1)), [6 * k, 6])
    assert f.n_recordings == 1


def test_prints_appear_on_every_call(T, capsys):
    f = dr.freeze(lambda x: dr.print("{}", x, mode="symbolic"))
    with traced_each_time("prints"):
        f(T.Int(1, 2))
    f(T.Int(3, 4))
    dr.eval()
    assert capsys.readouterr().out == "[1, 2]\n[3, 4]\n"


def test_generators_advance(T):
    def draw(pcg, rng, x):
        return x + pcg.next_float32() + rng.normal(T.Float, 3)

    frozen = dr.freeze(draw)
    ours, theirs = (T.PCG32(3), dr.rng(7)), (T.PCG32(3), dr.rng(7))
    for _ in range(5):
        assert_array_equal(frozen(*ours, T.Float(1, 2, 3)), draw(*theirs, T.Float(1, 2, 3)))
    assert frozen.n_recordings == 1


def test_textures_are_inputs(T):
    texture = T.Texture1f([2], 1)
    f = dr.freeze(lambda p: texture.eval(T.Array1f(p))[0])
    for k in range(3):
        texture.set_tensor(T.TensorXf([k, 4], (2, 1)))
        assert_allclose(f(T.Float([0.25, 0.5, *[0.75] * (k + 1)]))[:3], [k, k / 2 + 2, 4])
    assert f.n_recordings == 1


def test_faults_reach_the_results_of_a_replay(T):
    f = dr.freeze(lambda x, i: dr.gather(T.Float, x, i))
    assert_array_equal(f(T.Float(1, 2, 3, 4, 5), T.UInt32(4, 0)), [5, 1])
    with pytest.raises(IndexError, match="index 4 is out of range for an array of size 3"):
        f(T.Float(1, 2, 3), T.UInt32(4, 0)).numpy()
    assert f.n_recordings == 1


def test_an_exception_leaves_no_recording_and_no_stand_ins(T):
    @dr.freeze
    def f(x):
        raise KeyError("inside")

    x = T.Float(1, 2)
    index = x.index
    with pytest.raises(KeyError):
        f(x)
    assert (x.index, f.n_recordings) == (index, 0)
    assert not dr.flag(dr.JitFlag.FreezingScope)


def test_nested_and_symbolic_calls_are_traced_in_place(T):
    inner = dr.freeze(lambda x: x * 2)
    outer = dr.freeze(lambda x: inner(x) + 1)
    for k in range(2):
        assert_array_equal(outer(T.Float(k, 2)), [2 * k + 1, 5])
    _, y = dr.while_loop(
        (T.Int(0, 1), T.Float(1, 1)), lambda i, _: i < 3, lambda i, y: (i + 1, inner(y))
    )
    assert_array_equal(y, [8, 4])
    assert (outer.n_recordings, inner.n_recordings) == (1, 0)


def test_flags_are_part_of_the_key_and_can_switch_freezing_off(T):
    f = dr.freeze(lambda x: x * 0)
    x = T.Float(np.inf, 1)
    assert_array_equal(f(x), [0, 0])
    with dr.scoped_set_flag(dr.JitFlag.FastMath, False):
        assert_array_equal(f(x), [np.nan, 0])
    with dr.scoped_set_flag(dr.JitFlag.KernelFreezing, False):
        f(T.Int(1, 2))
    f.enabled = False
    f(T.Int(1, 2))
    assert f.n_recordings == 2


def test_limit_drops_the_recording_used_longest_ago(T):
    f = dr.freeze(lambda x, k: x + k, limit=2)
    for k, recordings in [(1, 1), (2, 2), (1, 2), (3, 3), (1, 3), (2, 4)]:
        assert_array_equal(f(T.Int(0, 1), k), [k, k + 1])
        assert f.n_recordings == recordings
    assert f.n_cached_recordings == 2


def test_too_many_recordings_warn_and_name_the_cause(T):
    f = dr.freeze(lambda x, step: x + step, warn_after=2)
    f(T.Int(0, 1), step=1), f(T.Int(0, 1), step=2)
    with pytest.warns(RuntimeWarning, match=r"3 times.*kwargs\['step'\]` was 2 and is 3"):
        f(T.Int(0, 1), step=3)


def test_bad_options_are_refused():
    with pytest.raises(ValueError, match="limit"):
        dr.freeze(limit=0)
    with pytest.raises(TypeError, match="state_fn"):
        dr.freeze(state_fn=3)


def test_objects_with_frozen_methods_can_be_copied(T):
    class Holder:
        @dr.freeze
        def twice(self):
            return self.x * 2

    a = Holder()
    a.x = T.Float(1, 2)
    a.twice()
    b = copy.deepcopy(a)
    b.x += 1
    assert_array_equal(b.twice(), [4, 6])


def test_many_threads_share_a_function_while_caches_are_reset(T):
    table = T.Float(10, 20, 30)
    f = dr.freeze(lambda x: dr.gather(T.Float, table, T.UInt32(x) % 3) + dr.sum(x), warn_after=9999)

    def work(seed):
        for k in range(60):
            data = np.arange(seed, seed + 4 + k % 5, dtype=np.float32)
            assert_array_equal(f(T.Float(data)), 10 + data % 3 * 10 + data.sum())
            if seed == 0 and k % 10 == 0:
                dr.reset()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))
    assert f.n_recordings <= 7
    dr.reset()
    assert f.n_cached_recordings == 0


def test_explain_names_boundaries_and_causes(T):
    def normalize(x):
        return x / dr.sum(x)

    report = dr.explain(normalize, T.Float(1, 2, 3))
    assert "made 2 launches" in report and "reduction over all lanes of launch 1" in report

    f = dr.freeze(lambda x, gain: x * gain * len(x))
    assert "no recording" in dr.explain(f, T.Float(1, 2), 2)
    assert "(replayed)" in dr.explain(f, T.Float(3, 4), 2)
    assert "`args[1]` was 2 and is 3" in dr.explain(f, T.Float(3, 4), 3)
    assert "was of width 2 and is of width 3" in dr.explain(f, T.Float(3, 4, 5), 3)
