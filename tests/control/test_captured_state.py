"""Loops and branches carry the arrays that they change, wherever the program keeps them."""

import dataclasses
import threading

import numpy as np
import pytest

import tracejit as tj


def sums_of_draws(T, counts):
    """Returns, for each lane, the sum of its first draws and the draw after them."""
    rng = T.PCG32(len(counts))
    draws = np.array([rng.next_float32().numpy() for _ in range(max(counts) + 1)]).T
    pairs = list(zip(draws, counts, strict=True))
    return [row[:n].sum() for row, n in pairs], [row[n] for row, n in pairs]


def close(actual, expected):
    np.testing.assert_allclose(actual.numpy(), expected, rtol=1e-6)


def test_a_captured_generator_draws_new_numbers(T):
    rng = T.PCG32(3)
    _, total = tj.while_loop(
        (T.UInt32(0, 2, 3), T.Float(0)),
        lambda n, total: n > 0,
        lambda n, total: (n - 1, total + rng.next_float32()),
    )
    sums, following = sums_of_draws(T, [0, 2, 3])
    close(total, sums)
    close(rng.next_float32(), following)


def test_a_captured_generator_may_decide_when_to_stop(T):
    rng, reference = T.PCG32(8), T.PCG32(8)
    (count,) = tj.while_loop((T.UInt32(0),), lambda n: rng.next_float32() < 0.7, lambda n: (n + 1,))
    draws = np.array([reference.next_float32().numpy() for _ in range(40)])
    close(count, np.argmax(draws >= 0.7, axis=0))


def test_nested_loops_change_a_captured_array_differentiably(T):
    x = T.Float(2, 3)
    tj.enable_grad(x)
    power = T.Array2f(1, 1)

    def inner(k):
        power.x *= x
        return (k + 1,)

    def outer(n):
        tj.while_loop((T.UInt32(0, 0),), lambda k: k < 2, inner)
        return (n - 1,)

    tj.while_loop((T.UInt32(1, 2),), lambda n: n > 0, outer)
    tj.backward(power.x)
    close(power.x, [2**2, 3**4])
    close(x.grad, [2 * 2, 4 * 3**3])


def test_a_body_may_return_the_captured_array(T):
    total = T.Float(0)

    def body(n, _):
        nonlocal total
        total += 5
        return n - 1, total

    _, last = tj.while_loop((T.UInt32(1, 2), T.Float(0)), lambda n, _: n > 0, body)
    close(last, [5, 10])
    close(total, [5, 10])


def test_an_exception_leaves_a_captured_array_as_it_was(T):
    v = T.Array2f(1, 2)

    def body(n):
        v.x += T.Float(n)
        raise KeyError

    with pytest.raises(KeyError):
        tj.while_loop((T.UInt32(1, 2),), lambda n: n > 0, body)
    close(v.x, [1])


def test_a_loop_on_another_thread_changes_arrays_from_this_one(T):
    for _ in range(3):
        tj.while_loop((T.UInt32(1, 2),), lambda n: n > 0, lambda n: (n - 1,))
    bins, v = tj.zeros(T.Float, 3), T.Array2f(0)

    def body(n):
        tj.scatter_add(bins, 1, n)
        v.x += 1
        return (n - 1,)

    thread = threading.Thread(target=tj.while_loop, args=((T.UInt32(1, 2),), lambda n: n > 0, body))
    thread.start()
    thread.join()
    close(bins, [0, 2, 1])
    close(v.x, [1, 2])


@pytest.mark.parametrize("mode", ["symbolic", "evaluated"])
def test_attributes_of_a_plain_object_are_variables(T, mode):
    class Walker:
        def __init__(self):
            self.rng, self.total, self.parity = T.PCG32(3), T.Float(0), T.UInt32(0)

        @tj.syntax
        def run(self, n, mode):
            while tj.hint(n > 0, mode=mode):
                self.total = self.total + self.rng.next_float32()
                if n % 2 == 1:
                    self.parity += 1
                n -= 1

    walker = Walker()
    walker.run(T.UInt32(0, 2, 3), mode)
    sums, following = sums_of_draws(T, [0, 2, 3])
    close(walker.total, sums)
    close(walker.parity, [0, 1, 2])
    close(walker.rng.next_float32(), following)


def test_a_method_may_draw_from_a_generator_that_it_hides(T):
    class Sampler:
        def __init__(self):
            self._rng = T.PCG32(3)

        def draw(self):
            return self._rng.next_float32()

    @tj.syntax
    def add_up(sampler, n):
        total = T.Float(0)
        while n > 0:
            total += sampler.draw()
            n -= 1
        return total

    close(add_up(Sampler(), T.UInt32(1, 2, 3)), sums_of_draws(T, [1, 2, 3])[0])


def test_a_branch_advances_a_captured_generator_in_its_own_lanes(T):
    rng = T.PCG32(2)

    @tj.syntax
    def skip(wanted):
        if wanted:
            rng.next_float32()

    skip(T.Bool(False, True))
    close(rng.next_float32(), sums_of_draws(T, [0, 1])[1])


def test_a_generator_may_be_both_state_and_captured(T):
    rng = T.PCG32(2)

    def body(n, total, alias):
        return n - 1, total + alias.next_float32() + rng.next_float32(), alias

    _, total, final = tj.while_loop((T.UInt32(1, 2), T.Float(0), rng), lambda n, *_: n > 0, body)
    close(total, sums_of_draws(T, [2, 4])[0])
    assert final is rng


def test_a_generator_twice_in_the_state_is_refused(T):
    def body(n, a, b):
        a.next_float32(), b.next_float32()
        return n - 1, a, b

    rng = T.PCG32(2)
    with pytest.raises(RuntimeError, match="in the state twice"):
        tj.while_loop((T.UInt32(1, 2), rng, rng), lambda n, *_: n > 0, body)


def test_what_a_dataclass_derives_from_its_fields_is_carried_too(T):
    @dataclasses.dataclass
    class Ray:
        d: T.Float

        def __post_init__(self):
            self.inverse = 1 / self.d

    _, ray, total = tj.while_loop(
        (T.UInt32(1, 2), Ray(T.Float(1)), T.Float(0)),
        lambda n, *_: n > 0,
        lambda n, ray, total: (n - 1, Ray(ray.d * 2), total + ray.inverse),
    )
    close(total, [1, 1.5])
    close(ray.inverse, [0.5, 0.25])
    chosen = tj.if_stmt((ray,), T.Bool(True, False), lambda r: Ray(r.d * 4), lambda r: r)
    close(chosen.inverse, [0.125, 0.25])


def test_an_argument_of_the_body_cannot_be_used_after_the_loop(T):
    kept = []
    tj.while_loop((T.UInt32(1, 2),), lambda n: n > 0, lambda n: (kept.append(n) or n - 1,))
    with pytest.raises(RuntimeError, match="symbolic"):
        tj.eval(kept[0] + 1)
