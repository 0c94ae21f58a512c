"""Formatting, printing, assertions, comparisons, labels and listings."""

import dataclasses
import inspect
import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tracejit as tj


@pytest.fixture
def debug():
    with tj.scoped_set_flag(tj.JitFlag.Debug):
        yield


def count_up(T, bounds, action, mode="symbolic"):
    def body(i):
        action(i)
        return (i + 1,)

    return tj.while_loop((T.Int32(0),), lambda i: i < T.Int32(bounds), body, mode=mode)[0]


def test_format_fills_fields(T):
    assert tj.format("{} {a} {a=} {{}} {:.1f}", T.Int32(1, 2), 0.25, a="s") == "[1, 2] s a=s {} 0.2"
    assert tj.format("{1}{0}", 1, 2) == "21"


def test_format_indents_pytrees(T):
    point = dataclasses.make_dataclass("Point", ["x"])(T.Int32(1))
    assert tj.format({"a": ["s", point]}) == "{\n  'a': [\n    's',\n    Point(x=[1])\n  ]\n}"


def test_limit_decides_what_is_abbreviated(T):
    x = tj.arange(T.Int32, 30)
    assert tj.format(x) == "[0, 1, 2, .. 24 skipped .., 27, 28, 29]"
    assert tj.format(x, limit=30) == str(list(range(30)))


@pytest.mark.parametrize(
    "fmt", ["{", "}", "{} {}", "{} {0}", "{missing}", "{0!r}", "{" + "9" * 5000 + "}"]
)
def test_a_bad_format_string_is_refused(fmt):
    with pytest.raises(RuntimeError, match="format"):
        tj.format(fmt, 1)


def test_print_shows_only_active_lanes(T, capsys):
    x = T.Int32(5, 6, 7)
    tj.print("{thread_id} {} {}", x, T.Int32(9), active=x > 5, end="!")
    tj.print("never", active=x > 7)
    assert capsys.readouterr().out == "[1, 2] [6, 7] [9, 9]!"


def test_symbolic_print_lists_each_lanes_iterations_once_at_the_next_eval(T, capsys):
    result = count_up(T, [2, 3], lambda i: tj.print("{thread_id=} {i=}", i=i))
    assert capsys.readouterr().out == ""
    tj.eval()
    tj.eval()
    assert list(result) == [2, 3]
    assert capsys.readouterr().out == "thread_id=[0, 0, 1, 1, 1] i=[0, 1, 0, 1, 2]\n"


def test_evaluated_loops_print_their_running_lanes_at_once(T, capsys):
    count_up(T, [1, 2], lambda i: tj.print(i), mode="evaluated")
    assert capsys.readouterr().out == "[0, 0]\n[1]\n"


def test_branches_print_in_order_and_untaken_ones_are_silent(T):
    file = io.StringIO()
    arms = [lambda x, k=k: tj.print("{}: {}", k, {"x": x}["x"], file=file) for k in range(3)]
    tj.switch(T.UInt32(2, 0, 2), arms, T.Array2f([1, 2, 3], 4))
    tj.sync_thread()
    assert file.getvalue() == "0: [[2, 4]]\n2: [[1, 4],\n [3, 4]]\n"


def test_a_statement_without_lanes_is_silent(T, capsys):
    tj.print(T.Float(), mode="symbolic")
    tj.eval()
    assert capsys.readouterr().out == ""


def test_a_threads_output_waits_until_it_evaluates_or_ends(T, capsys):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(tj.print, T.Int32(1), mode="symbolic").result()
        tj.print(T.Int32(2), mode="symbolic")
        tj.eval()
        assert capsys.readouterr().out == "[2]\n"
    tj.eval()
    assert capsys.readouterr().out == "[1]\n"


def test_a_full_buffer_warns(T, capsys):
    count_up(T, [9], lambda i: tj.print(i, limit=4))
    with pytest.warns(RuntimeWarning, match="4 of 9"):
        tj.eval()
    assert capsys.readouterr().out == "[0, 1, 2, 3]\n"


def test_a_differentiated_loop_prints_once(T, capsys):
    x = T.Float(2)
    tj.enable_grad(x)

    def body(i, y):
        tj.print(y)
        return i + 1, y * x

    _, y = tj.while_loop((T.Int32(0), T.Float(1)), lambda i, _: i < 3, body)
    tj.backward(y)
    tj.eval(x.grad)
    assert (x.grad[0], capsys.readouterr().out) == (12, "[1, 2, 4]\n")


def test_delayed_output_is_written_at_exit():
    code = "import tracejit as tj, tracejit.llvm as T; tj.print(T.Int32(1, 2), mode='symbolic')"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("[1, 2]\n", "")


def test_assertions_need_debug_mode(T):
    assert tj.assert_true(T.Bool(False)) is None


def test_assertions_name_the_failing_lanes(T, debug):
    x = T.Int32(1, -4, -2)
    tj.assert_true(x < 5)
    with pytest.raises(AssertionError, match=r"negative: \[-4, -2\]$"):
        tj.assert_true(x >= 0, "negative: {}", x)
    with pytest.raises(AssertionError, match=r"\[1\]$"):
        tj.assert_false(x >= 0, "{x}", x=x)
    with pytest.raises(AssertionError):
        tj.assert_equal(T.Array2i(x, 1), T.Array2i(x, 2))


def test_symbolic_assertions_report_their_line_on_stderr(T, debug, capsys):
    line = inspect.currentframe().f_lineno + 1
    count_up(T, [2, 4], lambda i: tj.assert_true(i < 3, "i is {}", i))
    count_up(T, [2, 3], lambda i: tj.assert_true(i < 3, "never"))
    tj.eval()
    report = capsys.readouterr().err
    assert report.startswith("Assertion failure: i is [3]\n") and "never" not in report
    assert f'test_debugging.py", line {line}' in report


def test_debug_mode_names_the_line_of_a_bad_gather(T, debug):
    line = inspect.currentframe().f_lineno + 1
    value = tj.gather(T.Float, T.Float(1, 2), T.UInt32(0, 7))
    with pytest.raises(IndexError, match=f"test_debugging.py:{line}: index 7"):
        value.numpy()


@pytest.mark.parametrize("equal_nan", [False, True])
def test_allclose_agrees_with_numpy(T, equal_nan):
    values = [0.0, 1e-9, 1.0, 1.000001, 1.1, np.inf, -np.inf, np.nan]
    for a in values:
        for b in values:
            expected = np.allclose(a, b, equal_nan=equal_nan)
            assert tj.allclose(T.Float64(a), b, equal_nan=equal_nan)[0] is expected
            assert tj.allclose([a], np.array([b]), equal_nan=equal_nan) is expected


def test_allclose_tolerance_follows_precision_and_integers_do_not_wrap(T):
    assert tj.allclose(T.Array2f([1, 2], 3), [[1.0005, 2], [3, 3]])
    assert not tj.allclose(T.Float64(1), 1.0005)
    assert tj.allclose(T.UInt32(1), T.UInt32(2), atol=1.5)


def test_assert_allclose_describes_the_mismatch(T):
    with pytest.raises(AssertionError, match=r"(?s)^mine.*2 of the entries.* is 3\."):
        tj.assert_allclose(T.TensorXf([1, 2, 3]), [1, 5, 4], err_msg="mine")


def test_labels_reach_the_parts_of_a_pytree_and_the_listings(T):
    x = T.Float(1, 2)
    tj.enable_grad(x)
    tree = {"v": [T.Array2f(x + 1, x * x)]}
    tj.set_label(scene=tree)
    assert (tree["v"][0].y.label, x.label) == ("scene_v_0_1", None)
    for listing in (tj.whos, tj.whos_ad, tj.graphviz, tj.graphviz_ad):
        assert "scene_v_0_1" in listing(as_string=True)


def test_a_label_stays_text(T):
    x = T.Float(1, 2) + 1
    x.label = 'é"];\n}\\'
    assert 'label="é\\"];\\n}\\\\\\n' in tj.graphviz(as_string=True)
    assert list(x) == [2, 3]


def test_info_level_reports_launches(T, capsys):
    tj.set_log_level(tj.LogLevel.Info)
    try:
        assert tj.log_level() is tj.LogLevel.Info
        tj.eval(tj.arange(T.Float, 4321) + 1)
    finally:
        tj.set_log_level(tj.LogLevel.Warn)
    assert "4321" in capsys.readouterr().out


def test_hints_leave_values_as_they_are(T):
    x = T.Float(1, 2)
    with tj.profile_enable(), tj.profile_range("range"):
        tj.profile_mark("mark")
        assert tj.reorder_threads(T.UInt32(1, 0), 1, x) is x
    with pytest.raises(RuntimeError, match="UInt32"):
        tj.reorder_threads(x, 1, x)


def test_the_old_name_of_wrap_warns_and_works():
    torch = pytest.importorskip("torch")
    with pytest.warns(DeprecationWarning, match="wrap"):
        double = tj.wrap_ad(source="torch", target="drjit")(lambda x: x * 2)
    assert double(torch.ones(2)).tolist() == [2, 2]
