"""The profiler, names for perf, and reports that stay small for many launches."""

import copy
import gc
import inspect
import io
import json
import os
import pickle
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tracejit as tj
from tracejit._execution.listing import Listing
from tracejit._profiler import record, rows
from tracejit.llvm.ad import Float, UInt32


@pytest.fixture(params=["ForceInterpreter", "ForceCompiler"])
def tier(request):
    with tj.scoped_set_flag(tj.JitFlag[request.param]):
        yield


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return first + next(i for i, line in enumerate(lines) if text in line)


def places(table):
    return {(row.name, row.line, row.derivative) for row in table if row.file == __file__}


def waves(x):
    for _ in range(8):
        x = tj.sin(x * 0.9 + 0.1)
    return x


def count_up(trips):
    state = tj.zeros(UInt32, len(trips)), Float(0.5)
    return tj.while_loop(state, lambda i, x: i < trips, lambda i, x: (i + 1, tj.cos(x)))[1]


def test_phases_add_up_and_launches_are_counted(T):
    x = T.Float(np.arange(1000))
    with tj.profile() as p:
        for _ in range(3):
            tj.eval(waves(x))
        tj.eval(tj.prefix_sum(x))
    times = p.times
    assert min(times.values()) >= 0
    assert sum(times.values()) == pytest.approx(2 * times["total"])
    assert times["running"] == pytest.approx(sum(kernel.time for kernel in p.kernels))
    scan, kernel = sorted(p.kernels, key=lambda kernel: kernel.launches)
    assert (kernel.launches, kernel.lanes, scan.name) == (3, 3000, "prefix reduction")
    here = line_of(test_phases_add_up_and_launches_are_counted, "tj.eval(waves")
    assert kernel.evaluated_at == f"test_profile.py:{here}"
    assert bool(kernel.lines) == (kernel.backend == "llvm")


def test_a_loop_counts_the_lanes_of_each_iteration(tier):
    # Every packet has each trip count equally often.
    trips = np.arange(4096) % 8
    with tj.profile() as p:
        tj.eval(count_up(UInt32(trips)))
    (loop,) = p.kernels[0].blocks()
    assert (loop.kind, loop.name, loop.line) == ("loop", "count_up", line_of(count_up, "while_"))
    assert (loop.lanes, loop.active_lanes, loop.active) == (7 * 4096, trips.sum(), 0.5)


def test_a_kernel_of_one_lane_counts_one(tier):
    with tj.profile() as p:
        tj.eval(count_up(tj.opaque(UInt32, 5)))
    assert [(loop.lanes, loop.active_lanes) for loop in p.kernels[0].blocks()] == [(5, 5)]


def test_each_target_of_a_switch_counts_its_own_lanes(tier):
    def first(x):
        return waves(x) + 1

    def second(x):
        return waves(x * x) * x

    index, x = UInt32(np.arange(4096) % 4 == 0), Float(np.arange(4096))
    with tj.profile() as p:
        tj.eval(tj.switch(index, [first, second], x))
    calls = {row.name.split()[0]: row for row in p.kernels[0].blocks() if row.kind == "call"}
    assert {name: row.active_lanes for name, row in calls.items()} == {
        "first": 3072,
        "second": 1024,
    }
    assert ("waves", line_of(waves, "tj.sin"), False) in places(p.lines)


def test_statements_under_syntax_keep_their_function_and_lines(tier):
    @tj.syntax
    def halve(n, x):
        while n > 0:
            if (n & 1) == 1:
                x = tj.exp(tj.sin(x)) * tj.cos(x)
            n >>= 1
        return x

    n = np.arange(4096) % 8
    with tj.profile() as p:
        tj.eval(halve(UInt32(n), Float(n)))
    loop, branch = p.kernels[0].blocks()
    assert (loop.name, loop.line, loop.depth) == ("halve", line_of(halve, "while"), 0)
    assert (branch.kind, branch.line, branch.depth) == ("branch", line_of(halve, "if ("), 1)
    assert branch.active_lanes == sum(int(k).bit_count() for k in n)
    assert ("halve", line_of(halve, "tj.exp"), False) in places(p.lines)


@pytest.mark.parametrize("shared", [lambda f: f, tj.func])
@pytest.mark.parametrize("mode", [tj.backward, tj.forward])
def test_derivatives_belong_to_the_lines_that_they_differentiate(shared, mode):
    step = shared(waves)

    def derivative():
        x = Float(np.linspace(0, 1, 64))
        tj.enable_grad(x)
        y = tj.while_loop((UInt32(0), Float(x)), lambda i, y: i < 3, lambda i, y: (i + 1, step(y)))[
            1
        ]
        mode(y if mode is tj.backward else x)
        return tj.grad(x if mode is tj.backward else y).numpy()

    expected = derivative()
    with tj.profile() as p:
        assert_array_equal(derivative(), expected)
    assert ("waves", line_of(waves, "tj.sin"), True) in places(p.lines)
    assert any(row.derivative for kernel in p.kernels for row in kernel.blocks())


def test_the_rule_of_a_custom_op_has_lines_of_its_own():
    class Op(tj.CustomOp):
        def eval(self, x):
            return x * 2

        def backward(self):
            self.set_grad_in("x", waves(self.grad_out()))

    x = Float(1, 2, 3)
    tj.enable_grad(x)
    with tj.profile() as p:
        tj.backward_from(tj.custom(Op, x) * x)
        tj.eval(tj.grad(x))
    assert ("waves", line_of(waves, "tj.sin"), True) in places(p.lines)


def test_a_profile_changes_neither_values_nor_code(tier):
    targets = [
        lambda x: waves(x * 2),
        lambda x: waves(x * 3),  # The same code from another line.
        tj.func(lambda x: waves(x) * x),
    ]

    def second_derivative():
        x = Float(np.linspace(0, 1, 300))
        index = UInt32(np.arange(300) % 3)

        def f(x):
            body = lambda i, y: (i + 1, tj.switch(index, targets, y))  # noqa: E731
            return tj.sum(tj.while_loop((UInt32(index), Float(x)), lambda i, y: i < 4, body)[1])

        return tj.hvp(f, x, Float(np.ones(300))).numpy()

    results, sizes = [], []
    for lines in (False, True):
        with tj.profile(lines=lines) as p:
            results.append(second_derivative())
        sizes.append(sorted(kernel.instructions for kernel in p.kernels))
    assert_array_equal(results[0], results[1])
    assert_array_equal(results[0], second_derivative())
    assert_allclose(sizes[1], sizes[0], rtol=0.01)


def launches(action):
    tj.kernel_history_clear()
    with tj.scoped_set_flag(tj.JitFlag.KernelHistory):
        action()
    return tj.kernel_history()


@pytest.mark.parametrize("decorate", [tj.func, tj.freeze])
def test_what_was_cached_is_seen_by_line_and_is_still_cached_afterwards(decorate):
    f, x = decorate(waves), Float(np.arange(100))
    expected = f(x).numpy()
    (before,) = launches(lambda: tj.eval(f(x)))
    for _ in range(2):
        with tj.profile() as p:
            assert_array_equal(f(x), expected)
        assert ("waves", line_of(waves, "tj.sin"), False) in places(p.lines)
    with tj.profile(lines=False) as p:
        tj.eval(f(x))
    assert (p.kernels[0].hash, p.lines) == (before["hash"], [])
    (after,) = launches(lambda: tj.eval(f(x)))
    assert (after["hash"], after["cache_hit"]) == (before["hash"], True)


def test_work_may_cross_either_end_of_a_profile(tier):
    shared, frozen, x = tj.func(waves), tj.freeze(waves), Float(np.linspace(0, 1, 50))
    tj.enable_grad(x)
    tj.backward(waves(x) + waves(x * 2) + waves(x * 3))
    expected = tj.grad(x).numpy()
    tj.clear_grad(x)

    early = shared(x * 3)
    with tj.profile() as p:
        tj.eval(early)
        frozen(x)
        total = frozen(x) + shared(x * 2) + early
    assert "(traced before the profile)" in {row.name for row in p.lines}
    tj.backward(total)  # It replays kernels that have marks.
    assert_allclose(tj.grad(x), expected, rtol=1e-5)


def test_samples_find_the_line_that_does_nearly_all_the_work():
    x = Float(np.linspace(0, 1, 1 << 16))

    def heavy(i, y):
        return i + 1, waves(y)

    samples = found = 0
    while samples < 200:
        with tj.profile() as p:
            tj.eval(tj.while_loop((UInt32(0), x + 1), lambda i, y: i < 50, heavy)[1])
        (kernel,) = p.kernels
        assert sum(row.time for row in kernel.lines) == pytest.approx(kernel.time)
        samples += kernel.samples
        found += (
            kernel.samples * sum(r.time for r in p.functions if r.name == "waves") / kernel.time
        )
    assert found > samples / 2


def test_a_function_is_shared_among_its_calls_by_their_lanes(monkeypatch):
    monkeypatch.setattr(rows, "place_of", lambda line: record.Place("a.py", f"g{line}", line))
    sections = [
        record.Section(kind, line, False, parent, 0, samples, lanes, active)
        for kind, line, parent, samples, lanes, active in [
            ("kernel", 0, None, 0, 0, 0),
            ("call", 1, 0, 0, 10, 10),
            ("function", 2, None, 0, 40, 25),
            ("line", 2, 2, 8, 0, 0),
            ("loop", 3, 0, 1, 30, 15),
            ("call", 4, 4, 0, 30, 15),
            ("line", 4, 4, 1, 0, 0),
        ]
    ]
    kernel = rows.Kernel(record.Total("JIT", "ab", False, 0, 9, 1, 0, 10, 100, 0, 0, sections))
    assert [(r.kind, r.line, r.depth, r.time, r.self_time, r.active) for r in kernel.blocks()] == [
        ("loop", 3, 0, 80, 20, 0.5),
        ("call", 4, 1, 60, 60, 0.5),
        ("call", 1, 0, 20, 20, 1.0),
    ]
    assert [row.line for row in kernel.blocks(0.5)] == [3, 4]
    assert (kernel.lines[0].line, kernel.lines[0].time, kernel.lines[0].active) == (2, 80, 25 / 40)


def sampled_profile():
    # The work grows, since repeating a short launch would wait for one that stalls in one place.
    trips = UInt32(np.arange(1 << 14) % 512)
    while True:
        with tj.profile() as p:
            tj.eval(count_up(trips))
        if p.kernels[0].samples > 100:
            return p
        trips = tj.tile(trips, 2)


def test_text_and_html_show_the_same_cells():
    p = sampled_profile()
    cells = []
    parser = HTMLParser()
    parser.handle_data = cells.append
    parser.feed(p._repr_html_())
    assert "".join(cells).replace(" ", "").replace("\n", "") == "".join(str(p).split())
    for text in ("tracing", "compiling", "loop in count_up", "count_up.<lambda>", "tj.while_loop("):
        assert text in str(p)
    assert len(p.report(0)) >= len(p.report()) > len(p.report(1))


def test_the_chrome_trace_has_nested_spans_that_match_the_totals(tmp_path):
    x = Float(np.arange(1000))
    tj.flush_kernel_cache()
    with tj.scoped_set_flag(tj.JitFlag.ForceCompiler), tj.profile() as p:
        for _ in range(3):
            tj.eval(x / tj.sum(x))
    p.export_chrome_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    spans = [event for event in events if event["ph"] == "X"]
    assert sum(span["cat"] == "running" for span in spans) == 6
    for phase in ("tracing", "compiling", "running"):
        total = sum(span["dur"] for span in spans if span["cat"] == phase) / 1000
        assert 0 < total == pytest.approx(p.times[phase], abs=1e-3)
    ends = []
    for span in spans:
        start, end = round(span["ts"] * 1000), round((span["ts"] + span["dur"]) * 1000)
        ends = [outer for outer in ends if outer > start]
        assert all(end <= outer for outer in ends)
        ends.append(end)


def test_misuse_is_refused_and_leaves_the_thread_as_it_was():
    with pytest.raises(TypeError, match="`lines` is 1"):
        tj.profile(lines=1)
    with pytest.raises(IndexError), tj.profile() as p:
        with pytest.raises(RuntimeError, match="in a profile already"), tj.profile():
            pass
        with pytest.raises(RuntimeError, match="open already"), p:
            pass
        with pytest.raises(RuntimeError, match="once its `with` block ends"):
            p.report()
        with ThreadPoolExecutor(1) as pool, pytest.raises(RuntimeError, match="another thread"):
            pool.submit(p.__exit__).result()
        tj.gather(Float, Float(1, 2), UInt32(0, 7)).numpy()
    assert p.kernels[0].launches == 1
    with pytest.raises(ValueError, match="from 0 to 1"):
        p.report(5)
    with p:
        waves(Float(1, 2))
    assert "no launch" in str(p)


def test_each_thread_has_a_profile_of_its_own():
    def work(count):
        x = Float(np.arange(1000))
        with tj.profile() as p:
            for _ in range(count):
                tj.eval(waves(x))
        return p.kernels[0].launches

    with tj.profile() as p, ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, [5, 20, 11])) == [5, 20, 11]
    assert p.kernels == []


def run(code, **environment):
    result = subprocess.run(
        [sys.executable, "-c", "import os, tracejit as tj\nfrom tracejit.llvm import *\n" + code],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


def test_collections_and_forks_are_safe_in_a_profile():
    code = """
import gc
gc.set_threshold(1)
def step(x):
    cycle = [x + 1]
    cycle.append(cycle)
    return tj.sin(x)
with tj.profile() as p:
    x = Float(1, 2)
    for _ in range(300):
        x = step(x)
    tj.eval(x)
    child = os.fork()
    tj.eval(x * 2)
if child == 0:
    os._exit(len(p.kernels))
print(os.waitstatus_to_exitcode(os.wait()[1]), len(p.kernels), gc.isenabled())
"""
    assert run(code) == ["1", "2", "True"]


@pytest.mark.parametrize("setting", ["0", "1"])
def test_compiled_code_is_named_for_perf_on_request(setting):
    code = """
tj.set_flag(tj.JitFlag.ForceCompiler, True)
tj.set_flag(tj.JitFlag.KernelHistory, True)
f = tj.func(lambda x: tj.sin(tj.cos(tj.exp(tj.tan(tj.log(x))))))
tj.eval(f(f(Float(1, 2, 3))))
print(os.getpid(), tj.kernel_history()[-1]["hash"])
"""
    process, kernel = run(code, TRACEJIT_PERF_MAP=setting)
    path = Path(f"/tmp/perf-{process}.map")
    assert path.exists() == (setting == "1")
    if setting == "1":
        entries = [line.split() for line in path.read_text().splitlines()]
        path.unlink()
        assert all(int(start, 16) > 0 and int(size, 16) > 0 for start, size, _ in entries)
        names = {name for *_, name in entries}
        assert {f"tracejit::{kernel[:16]}::kernel", f"tracejit::{kernel[:16]}::f0"} <= names


def test_explain_lists_a_repeated_launch_once(T):
    def iterate(x):
        for _ in range(50):
            x = x / tj.sum(x) + 1
            tj.eval(x)
        return x

    title, *lines = tj.explain(iterate, T.Float(1, 2, 3)).splitlines()
    assert "made 100 launches" in title
    assert [line.split()[0] for line in lines] == ["1.", "2.", "49", "3.", "48"]
    assert lines[2].endswith("49 more times, as launches 4, 6, 8, ..., 100")


def test_a_long_history_holds_one_listing_for_each_kernel():
    x = Float(1, 2, 3)
    with tj.scoped_set_flag(tj.JitFlag.KernelHistory):
        tj.kernel_history_clear()
        for _ in range(300):
            tj.eval(waves(x))
    tracemalloc.start()
    history = tj.kernel_history()
    tj.flush_kernel_cache()
    gc.collect()
    sizes = [len(launch["ir"].read()) for launch in history]
    pickled = pickle.dumps([launch["ir"] for launch in launches(lambda: tj.eval(waves(x)))])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < sum(sizes) / 10
    assert type(history[0]) is dict
    assert pickle.loads(pickled)[0].read() == history[0]["ir"].getvalue() != ""


ACTIONS = [
    lambda f: f.read(),
    lambda f: f.read(3),
    lambda f: f.getvalue(),
    lambda f: f.readline(),
    lambda f: f.readlines(),
    lambda f: list(f),
    lambda f: f.tell(),
    lambda f: f.seek(0),
    lambda f: f.write("x"),
    lambda f: f.writelines(["y", "z"]),
    lambda f: f.truncate(2),
    lambda f: f.close(),
    lambda f: pickle.loads(pickle.dumps(f)).read(),
    lambda f: copy.deepcopy(f).read(),
]


def test_a_listing_is_made_late_and_behaves_as_a_string_io():
    def outcomes(file, actions):
        results = []
        for action in actions:
            try:
                results.append(action(file))
            except ValueError:
                results.append("closed")
        return results

    with Listing(pytest.fail) as unread:
        assert isinstance(unread, io.StringIO)
        assert repr(unread)
    text = "one\ntwo\nthree"
    for actions in ((a, b, c) for a in ACTIONS for b in ACTIONS for c in ACTIONS):
        assert outcomes(Listing(lambda: text), actions) == outcomes(io.StringIO(text), actions)
