"""@syntax on long chains of `elif`, runs of jumps and expressions, against plain Python."""

import runpy
import sys

import pytest
from derivatives import close, leaf

import tracejit as tj


@pytest.fixture
def define(tmp_path):
    def define(*lines):
        path = tmp_path / f"source{len(list(tmp_path.iterdir()))}.py"
        path.write_text("\n".join(["from tracejit import hint", *lines, ""]))
        return runpy.run_path(str(path))["f"]

    return define


def chain(count, test, body, indent="    "):
    return "\n".join(
        f"{indent}{'elif' if k else 'if'} {test.format(k=k)}: {body.format(k=k)}"
        for k in range(count)
    )


def agrees_with_python(T, f, values):
    expected, rewritten = [f(n) for n in values], tj.syntax(f)
    assert [rewritten(n) for n in values] == expected
    assert list(rewritten(T.Int32(values))) == expected


def test_a_thousand_arms_and_their_gradients(T, define):
    f = define("def f(x, m):", chain(1000, "m <= {k}", "x = x * {k}"), "    return x")
    x = leaf(T.Float, 1, 2, 3, 4, 5)
    y = tj.syntax(f)(x, T.UInt32(0, 3, 500, 999, 1000))
    close(y, [0, 6, 1500, 3996, 5])
    tj.backward(y)
    close(x.grad, [0, 3, 500, 999, 1])


def test_all_arms_may_bind_a_variable_or_give_it_a_new_type(T, define):
    f = define(
        "def f(n):",
        "    y, scale = None, 1",
        chain(40, "n < {k}", "y = n + {k}; z = n * {k}; scale = 2; t = 'only here {k}'"),
        "    else: y = z = -n; scale = 2",
        "    return (y + 100 * z) * scale",
    )
    agrees_with_python(T, f, list(range(-1, 42)))


def test_a_variable_that_an_arm_leaves_unbound_is_unbound(T, define):
    f = define("def f(n):", chain(40, "n == {k}", "y = n"), "    return y")
    with pytest.raises(UnboundLocalError, match="'y'"):
        tj.syntax(f)(T.Int32(1, 50))


def test_a_test_runs_only_in_the_lanes_that_reach_it(T, define):
    f = define(
        "def f(n, test):", chain(40, "(t := test(n, {k})) == 0", "n = t + 2 * {k}"), "    return n"
    )
    counts = tj.zeros(T.UInt32, 4)

    def test(n, k):
        tj.scatter_add(counts, 1, tj.arange(T.UInt32, 4))
        return n - k

    close(tj.syntax(f)(T.Int32(0, 7, 39, 50), test), [0, 14, 78, 50])
    close(counts, [1, 8, 40, 40])


def test_python_conditions_skip_tests_and_arms_even_after_an_array(T, define):
    f = define("def f(n, test, arm):", chain(40, "test({k})", "n = arm({k})"), "    return n")
    n, tested, traced = T.Int32(3, 9, 4), [], []

    def test(k):
        tested.append(k)
        return n == k if k in (3, 9) else [k] * (k == 20)

    def arm(k):
        traced.append(k)
        return T.Int32(100 + k)

    close(tj.syntax(f)(n, test, arm), [103, 109, 120])
    assert (sorted(set(tested)), sorted(set(traced))) == (list(range(21)), [3, 9, 20])


def test_arms_may_return_as_long_as_their_tests_are_no_arrays(T, define):
    f = tj.syntax(
        define(
            "def f(kind, n):",
            chain(500, "kind == {k}", "return {k}"),
            "    el" + chain(30, "n == {k}", "n = n * 2").lstrip(),
            "    return n",
        )
    )
    assert [f(kind, T.Int32(1)) for kind in (0, 250, 499)] == [0, 250, 499]
    close(f(-1, T.Int32(1, 29, 30)), [2, 58, 30])
    with pytest.raises(SyntaxError, match="'return'"):
        f(T.Int32(1, 2), 0)


def test_a_test_that_is_no_mask_is_refused(T, define):
    f = define("def f(n):", chain(40, "n == {k} if {k} != 20 else n", "pass"))
    with pytest.raises((TypeError, RuntimeError), match="condition"):
        tj.syntax(f)(T.Int32(1, 2))


def test_arms_may_jump(T, define):
    f = define(
        "def f(n):",
        "    total = n * 0",
        "    while n > 0:",
        "        n = n - 7",
        "        try:",
        chain(30, "n == {k}", "total = total + {k}; continue", " " * 12),
        "            elif n == 33: break",
        "        finally: total = total + 1",
        "        total = total + 100",
        "    return total",
    )
    agrees_with_python(T, f, list(range(0, 60, 3)) + [40, 47])


@pytest.mark.parametrize("loop, count", [("while i < 3", 300), ("for _ in range(3)", 40)])
def test_a_long_run_of_jumps(T, define, loop, count):
    jumps = [
        f"        if n + i == {k}: {'continue' if k % 3 else 'break'}\n"
        f"        step += 1; t = t + step"
        for k in range(count)
    ]
    f = define(
        "def f(n):",
        "    total, i, t = n * 0, n * 0, 'text'",
        f"    {loop}:",
        "        i = i + 1; step = 0; t = n * 0",
        *jumps,
        "        total = total + t",
        "    return total * 10 + i",
    )
    agrees_with_python(T, f, [-5, -2, 0, 1, 2, 14, 25, count - 3, count - 2, count])


def test_long_expressions(T, define):
    terms = " + ".join(["n"] * 2000)
    f = define(
        "def f(n):",
        f"    while {terms} < 9000:",
        f"        if {terms} == 4000: break",
        f"        n = ({terms}) // 2000 + 1",
        "    return n",
    )
    limit = sys.getrecursionlimit()
    agrees_with_python(T, f, [0, 2, 3, 7])
    assert sys.getrecursionlimit() == limit
