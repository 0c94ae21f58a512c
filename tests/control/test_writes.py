"""Scatters survive any nesting of loops and branches, with gradients enabled or not."""

import pytest
from derivatives import close

import tracejit as tj


@pytest.fixture(params=[False, True], ids=["plain", "tracked"])
def parameter(request, T):
    def make(*values):
        x = T.Float(*values)
        tj.set_grad_enabled(x, request.param)
        return x

    return make


@pytest.mark.parametrize("size", [3, 4])
@pytest.mark.parametrize("mode", ["symbolic", "evaluated"])
def test_scatters_of_a_loop_in_a_branch_are_kept(T, parameter, mode, size):
    @tj.syntax
    def f(image, p, n):
        if n > 0:
            k = T.UInt32(0)
            while tj.hint(k < n, mode=mode):
                tj.scatter(image, p * 2, k)
                k += 1
        return image

    image = T.Float([0] * size)
    close(f(image, parameter(1, 1, 1), T.UInt32(0, 1, 2)), [2, 2, 0, 0][:size])


def test_a_parameter_read_by_a_loop_in_a_branch_gets_its_gradient(T):
    lane = tj.arange(T.UInt32, 3)

    @tj.syntax
    def f(p, n, out):
        if n > 0:
            k = T.UInt32(0)
            while k < n:
                tj.scatter(out, tj.square(p), lane)
                k += 1
        return out

    p = T.Float(1, 2, 3)
    tj.enable_grad(p)
    tj.backward(f(p, T.UInt32(0, 1, 2), tj.zeros(T.Float, 3)))
    close(p.grad, [0, 4, 6])


def test_a_dead_scatter_does_not_undo_a_live_one(T, parameter):
    @tj.syntax
    def f(total, v, i, hit, first):
        if hit:
            tj.scatter_add(total, v, i)
            if not_first := ~first:
                tj.scatter_add(total, v, i, not_first)
        return total

    total = tj.zeros(T.Float, 3)
    close(f(total, parameter(1, 1, 1), T.UInt32(2), T.Bool(1, 1, 0), T.Bool(True)), [0, 0, 2])


def test_an_array_that_is_written_is_no_version_of_an_equal_one(T, parameter):
    @tj.syntax
    def f(v, outer, inner):
        a, b = tj.zeros(T.Float, 3), tj.zeros(T.Float, 3)
        if outer:
            tj.scatter(a, v, tj.arange(T.UInt32, 3))
            if inner:
                b = a
        return b

    close(f(parameter(1, 2, 3), T.Bool(1, 1, 0), T.Bool(0, 1, 1)), [0, 2, 0])


@pytest.mark.parametrize("limit", [0, 2])
def test_a_gradient_changes_neither_widths_nor_the_number_of_effects(T, parameter, limit):
    out, hits, lane = tj.zeros(T.Float, 3), tj.zeros(T.UInt32, 1), tj.arange(T.UInt32, 3)
    p = parameter(1, 2, 3)

    def body(i):
        tj.scatter(out, p * 2, lane)
        tj.scatter_add(hits, 1, 0)
        return (i + 1,)

    (i,) = tj.while_loop((T.UInt32(0),), lambda i: i < limit, body)
    assert list(i) == [limit] * 3
    assert list(hits) == [3 * limit]


@pytest.mark.parametrize("counts", [(1, 2), (1, 3, 2, 3)])
@pytest.mark.parametrize("passed", [False, True])
def test_compression_keeps_operands_in_line(T, parameter, counts, passed):
    weights = [10**k for k in range(len(counts))]
    captured, widths = parameter(weights), []

    @tj.syntax
    def f(n, weight, total):
        while tj.hint(n > 0, mode="evaluated", compress=True):
            widths.append(tj.width(n))
            tj.scatter_add(total, weight * 2 if passed else captured * 2, T.UInt32(0))
            n -= 1
        return total

    expected = 2 * sum(n * weight for n, weight in zip(counts, weights, strict=True))
    close(f(T.UInt32(counts), captured, tj.zeros(T.Float, 5)), [expected, 0, 0, 0, 0])
    assert (widths[-1] < len(counts)) == passed


@pytest.mark.parametrize("kind", ["lanes", "constant", "evaluated"])
def test_compression_is_skipped_for_wide_arrays_made_in_the_body(T, kind):
    total, weight = tj.zeros(T.Float, 4), T.Float(0, 1, 2)

    def body(n):
        values = {"lanes": tj.arange(T.Float, 3), "constant": T.Float(0, 1, 2), "evaluated": weight}
        tj.scatter_add(total, values[kind], n * 0 if kind == "lanes" else T.UInt32(0))
        if kind == "evaluated":
            tj.eval(total)
        return (n - 1,)

    tj.while_loop((T.UInt32(1, 2, 3),), lambda n: n > 0, body, mode="evaluated", compress=True)
    close(total, [8, 0, 0, 0])


@pytest.mark.parametrize("counts", [(1, 2, 3), (1, 1, 3)])
def test_compression_is_given_up_for_an_operand_that_was_folded_away(T, counts):
    zeros, total = tj.zeros(T.UInt32, 3), tj.zeros(T.UInt32, 4)

    def body(n):
        tj.scatter_add(total, n + zeros, 0)
        return (n - 1,)

    tj.while_loop((T.UInt32(counts),), lambda n: n > 0, body, mode="evaluated", compress=True)
    close(total, [sum(n * (n + 1) // 2 for n in counts), 0, 0, 0])
