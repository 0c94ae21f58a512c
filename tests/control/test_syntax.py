"""@syntax. Most functions are checked against themselves, run by plain Python for each lane."""

import functools
import inspect
import traceback

import pytest
from derivatives import close, leaf

import tracejit as tj

calls = 0


def collatz(n, zero):
    steps = zero + 0
    while n != 1:
        if n % 2 == 0:
            n = n // 2
        else:
            n = 3 * n + 1
        steps += 1
    return steps


def elif_chain(n, zero):
    if n < 3:
        y = zero + 1
    elif n < 6:
        t = n * n
        y: int = t + 1
    else:
        y = n
    return y


def break_and_continue(n, zero):
    total, i = zero + 0, zero + 0
    while i < 10:
        i += 1
        if i % 3 == 0:
            continue
        if i > n:
            break
        total += i
    else:
        total += 1000
    return total * 100 + i


def endless_until_break(n, zero):
    while True:
        square = n * n
        if square > 50:
            break
        n = n + 2
    return square


def nested_breaks(n, zero):
    total, i = zero + 0, zero + 0
    while i < n:
        j = zero + 0
        while j < 100:
            j += 1
            if j > i:
                break
            total += j
        if total > 30:
            break
        i += 1
    return total


def jumps_in_a_for_loop(n, zero):
    total = zero + 0
    for k in range(6):
        if k == 1:
            continue
        weight = k * 2
        if n == k:
            continue
        if n < k:
            break
        total = total + weight
    else:
        total = total + 100
    return total


def bound_only_where_the_loop_goes_on(n, zero):
    total = zero + 0
    while n > 0:
        n = n - 1
        if n % 2 == 0:
            if n == 4:
                continue
            t = n * 2
        else:
            t = n
        total += t
    return total


def temporaries_change_type(n, zero):
    t = "text"
    total = zero + len(t)
    while total < n:
        t = total + 1
        for k in range(2):
            t = t + k
        total = t
    if n > 5:
        for k in range(3):
            total = total + k
    return total


def assignment_in_the_condition(n, zero):
    total = zero + 0
    while (n := n // 2) > 0:
        total += n
    return total


def helper_changes_a_variable(n, zero):
    total = zero + 0

    def add(amount):
        nonlocal total
        total = total + amount

    while n > 0:
        add(n)
        n = n - 1
    return total


def jump_inside_try(n, zero):
    total = zero + 0
    while total < 50:
        try:
            if total > n:
                break
        except KeyError:
            pass
        else:
            total = total + 3
        finally:
            total = total + 1
    return total


@pytest.mark.parametrize("symbolic", [True, False])
@pytest.mark.parametrize(
    "f",
    [
        collatz,
        elif_chain,
        break_and_continue,
        endless_until_break,
        nested_breaks,
        jumps_in_a_for_loop,
        bound_only_where_the_loop_goes_on,
        temporaries_change_type,
        assignment_in_the_condition,
        helper_changes_a_variable,
        jump_inside_try,
    ],
)
def test_each_lane_does_what_python_does(T, f, symbolic):
    values = range(1, 13)
    expected = [f(n, 0) for n in values]
    assert [tj.syntax(f)(n, 0) for n in values] == expected
    with (
        tj.scoped_set_flag(tj.JitFlag.SymbolicLoops, symbolic),
        tj.scoped_set_flag(tj.JitFlag.SymbolicConditionals, symbolic),
    ):
        close(tj.syntax(f)(T.Int32(list(values)), T.Int32(0)), expected)


def test_closures_globals_defaults_and_metadata_are_kept(T):
    limit, Float = 4, T.Float

    @tj.syntax
    def f(x, step=1, *, scale=2):
        """Text
        of two lines."""
        global calls
        calls += 1
        y: Float = x
        while y < limit:
            y = y + step
        return y * scale

    before, limit = calls, 5
    close(f(Float(0.5, 9)), [11, 18])
    assert calls == before + 1
    assert f.__doc__ == "Text\n        of two lines."
    assert str(inspect.signature(f)) == "(x, step=1, *, scale=2)"


def test_methods_keep_super_and_private_names(T):
    class Base:
        def step(self, x):
            return x + 1

    class Derived(Base):
        __limit = 3

        @tj.syntax
        def step(self, x):
            while x < self.__limit:
                x = super().step(x)
            return x

    close(Derived().step(T.Float(0.5, 7)), [3.5, 7])


def test_recursion_other_decorators_and_inner_functions(T):
    @tj.syntax
    def factorial(n):
        if n == 0:
            return 1
        return n * factorial(n - 1)

    def doubled(f):
        return functools.wraps(f)(lambda x: f(x) * 2)

    @tj.syntax(recursive=True)
    @doubled
    def outer(x):
        def magnitude(x):
            if x < 0:
                x = -x
            return x

        return magnitude(x)

    assert factorial(5) == 120
    close(outer(T.Float(-1, 2)), [2, 4])


def test_tracebacks_have_the_original_lines(T):
    @tj.syntax
    def f(x):
        while x < 3:
            if x > 1:
                raise KeyError("this line")
        return x

    with pytest.raises(KeyError) as raised:
        f(T.Float(1, 2))
    frame = traceback.extract_tb(raised.tb)[-1]
    assert (frame.filename, frame.line) == (__file__, 'raise KeyError("this line")')
    assert inspect.getsource(f).lstrip().startswith("@tj.syntax")


def test_hints(T):
    @tj.syntax
    def f(x):
        seen, count = [], 0
        while tj.hint(x < 3, mode="evaluated", exclude=[seen], strict=False, label="count"):
            seen.append(x[0])
            count += 1
            x = x + 1
        if tj.hint(tj.all(x == 3), mode="scalar"):
            return seen, count

    assert f(T.Float(0, 2)) == ([0, 1, 2], 3)
    assert tj.hint(5, mode="scalar") == 5


def test_objects_are_changed_in_place_in_their_own_lanes(T):
    @tj.syntax
    def f(x, rng, v, bins):
        if x > 0:
            rng.next_uint32()
            v.y += x
            tj.scatter_add(bins, 1, T.UInt32(x))

    rng, reference, v, bins = T.PCG32(2), T.PCG32(2), T.Array2f(1, 1), tj.zeros(T.Float, 3)
    f(T.Float(-1, 2), rng, v, bins)
    first, second = reference.next_uint32(), reference.next_uint32()
    assert list(rng.next_uint32()) == [first[0], second[1]]
    close(v.y, [1, 3])
    close(bins, [0, 0, 1])


def test_a_condition_may_draw_random_numbers(T):
    @tj.syntax
    def f(rng):
        count = T.UInt32(0)
        while rng.next_float32() < 0.7:
            count += 1
        return count

    reference = T.PCG32(8)
    draws = [reference.next_float32().numpy() for _ in range(40)]
    close(f(T.PCG32(8)), [[d[lane] < 0.7 for d in draws].index(False) for lane in range(8)])


def test_replacing_part_of_a_captured_object_is_refused_and_undone(T):
    totals, bins = {"a": T.Float(4)}, tj.zeros(T.Float, 2)

    @tj.syntax
    def adds(i):
        while i < 2:
            totals["a"] = totals["a"] + 1
            i += 1

    @tj.syntax
    def scatters(i):
        while i < 2:
            bins[i] = 7
            i += 1

    with pytest.raises(RuntimeError, match="replaces 'totals"):
        adds(T.UInt32(0, 1))
    close(totals["a"], [4])
    scatters(T.UInt32(1, 5))
    close(bins, [0, 7])


def test_derivatives_through_break(T):
    @tj.syntax
    def f(x):
        y, i = T.Float(1), T.UInt32(0)
        while i < 5:
            y *= x
            if y > 7:
                break
            i += 1
        return y

    x = leaf(T.Float, 1, 2, 3)
    tj.backward(f(x))
    close(x.grad, [5, 12, 6])
    close(tj.hvp(f, x, 1), [20, 12, 2])


def test_path_replay(T):
    @tj.syntax
    def replay(q, i):
        while i < 3:
            tj.backward(2 * tj.gather(T.Float, q, i))
            i += 1

    p = leaf(T.Float, 1, 2, 3)
    replay(p * p, T.UInt32(0, 1, 2))
    close(p.grad, [4, 16, 36])


def test_errors_name_the_variable_or_the_keyword(T):
    @tj.syntax
    def counts_in_python(x):
        count = 0
        while x < 3:
            x += 1
            count += 1

    @tj.syntax
    def half_bound(x):
        if x > 1:
            y = x
        return y

    @tj.syntax
    def returns(x):
        if x > 1:
            return x

    with pytest.raises(RuntimeError, match="'count' is 0, but 1"):
        counts_in_python(T.Float(1, 2))
    with pytest.raises(UnboundLocalError, match="'y'"):
        half_bound(T.Float(1, 2))
    with pytest.raises(SyntaxError, match="'return'"):
        returns(T.Float(1, 2))
    namespace = {}
    exec("def hidden(): pass", namespace)
    with pytest.raises(RuntimeError, match="source of hidden"):
        tj.syntax(namespace["hidden"])


def test_the_rewritten_code_can_be_printed(capsys):
    tj.syntax(collatz, print_code=True, print_ast=True)
    output = capsys.readouterr().out
    assert "while n != 1:" in output and "runtime.loop(" in output and "FunctionDef(" in output
