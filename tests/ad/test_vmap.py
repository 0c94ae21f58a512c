"""vmap, against a Python loop over the members and against finite differences."""

import numpy as np
import pytest
from derivatives import close, leaf

import tracejit as tj

pytestmark = pytest.mark.filterwarnings("error")


def sample(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def launches(function):
    tj.kernel_history_clear()
    with tj.scoped_set_flag(tj.JitFlag.KernelHistory):
        tj.eval(function())
    return tj.kernel_history()


def loop(T, x, w):
    def body(i, y):
        y = tj.if_stmt((y,), y > 0, lambda y: y * tj.gather(T.Float64, w.array, i), tj.cos)
        return i + 1, tj.sin(y + tj.gather(T.Float64, x.array, 5 - i))

    return tj.while_loop((tj.arange(T.UInt32, 6) % 3, x.array), lambda i, _: i < 4, body)[1]


def loop_of_one_lane(T, x, w):
    def body(y, n):
        return (y * 1.7 + abs(w[0, 0].array), n + 1)

    y, n = tj.while_loop((abs(x[0, 0].array), T.UInt32(0)), lambda y, _: y < 5, body)
    return x * T.TensorXf64(y / T.Float64(n))


def nested_loops_that_scatter(T, x, w):
    total = T.Float64(w[0].array)

    def inner(j, i, y):
        tj.scatter_add(total, y * y, (i + j) % 3)
        return j + 1, i, tj.sin(y)

    def outer(i, y):
        return i + 1, tj.while_loop((T.UInt32(0), i, y), lambda j, i, _: j <= i, inner)[2]

    y = tj.while_loop((T.UInt32(0), x.array), lambda i, _: i < 2, outer)[1]
    return tj.concat([total, y])


def scatters(T, x, w):
    index = T.UInt32(x.array > 0) + T.UInt32(w.array > 0)
    added, largest, last = (T.Float64(w[1].array) for _ in range(3))
    tj.scatter_add(added, x.array, index)
    tj.scatter_reduce(tj.ReduceOp.Max, largest, x.array, index)
    tj.scatter(last, x[0].array, T.UInt32(2, 0, 1), x[1].array > 0)
    return added * largest + last


def calls(T, x, w):
    total = tj.zeros(T.Float64, 2)

    @tj.func
    def inner(y, i):
        for _ in range(4):
            y = tj.sin(y) * tj.gather(T.Float64, w.array, i) + tj.gather(T.Float64, x.array, 5 - i)
        return y

    @tj.func
    def outer(y, i):
        for _ in range(4):
            y = tj.cos(inner(y, i))
        tj.scatter_add(total, y, i % 2)
        return y

    index = tj.arange(T.UInt32, 6)
    y = tj.switch(index % 2, [outer, inner], outer(x.array, index), index)
    return tj.concat([y, total])


def local_arrays(T, x, w):
    local = tj.alloc_local(T.Float64, 3, w.array)
    local[T.UInt32(x.array > 0)] = x.array * x.array

    def body(i, local, total):
        local[2] = local[i] * total
        return i + 1, local, total + local[2]

    return tj.while_loop((T.UInt32(0), local, x.array), lambda i, *_: i < 2, body)[2]


def network_in_a_loop(T, x, w):
    def layer(matrix, v):
        return tj.tanh(tj.nn.matvec(tj.nn.view(matrix), v))

    def body(i, y):
        hidden = layer(T.TensorXf(w), tj.nn.CoopVec(y, y * y, 1))
        return i + 1, tj.sum(T.Array3f(layer(T.TensorXf(x).T, hidden)))

    return tj.while_loop((T.UInt32(0, 1), T.Float(0.5, -1)), lambda i, _: i < 3, body)[1]


def solvers(T, x, w):
    matrix = w.T @ w + tj.eye(T.TensorXf64, 3)
    lower = tj.linalg.cholesky(matrix)
    column = tj.linalg.solve_triangular(lower, x[0], lower=True, trans=1)
    return tj.linalg.solve(matrix, x.T).T * column + tj.linalg.det(x @ w.T)


def factors(T, x, w):
    stack = tj.stack([x, w])
    r = tj.linalg.qr(stack.mT, "r")
    return (r.mT @ r) * tj.linalg.svdvals(x + w) + tj.linalg.eigvalsh(stack @ stack.mT)


def recurrence(T, x, w, **options):
    def step(carry, row):
        h, time = carry
        h = tj.tanh(w.T @ (w @ h) + row * time + tj.roll(h, 1) * w[0, 0] + w[1, ::-1])
        return (h, time + 0.5), h.sum() * time

    rows = tj.concat([x, w, x * w, x[:1]])
    (h, _), ys = tj.scan(step, (w[0], T.TensorXf64(0.5)), rows, **options)
    return tj.concat([h, ys])


def scan_in_groups(T, x, w):
    return recurrence(T, x, w, reverse=True, memory_budget=1)


def scan_of_lanes(T, x, w):
    def step(y, _):
        y = T.TensorXf64(loop(T, y, w), (2, 3))
        return y + tj.checkpoint(lambda y: tj.sin(y * x).sum())(y), None

    return tj.scan(step, x, length=2)[0]


def uneven_iterations(T, x, w):
    def step(state):
        i, y = state
        # A member that has finished has an index that is out of range.
        factor = T.TensorXf64(tj.gather(T.Float64, w.array, i * 6 // count))
        return i + 1, tj.scan(lambda y, row: (tj.sin(y * factor + row[i % 3]), None), y, w)[0]

    count = 1 + tj.count(x.array > 0)
    return tj.iterate(lambda state: state[0] < count, step, (T.UInt32(0), x))[1]


def even_iterations(T, x, w):
    state = T.UInt32(0), w
    return tj.iterate(lambda s: s[0] < 3, lambda s: (s[0] + 1, tj.sin(s[1] * x)), state)[1]


def assignment(T, x, w):
    y = T.TensorXf64(w)
    y[0, 1:] = x[1, :2]
    y[x > 0.5] = 2
    return tj.concat([y, x, w], axis=1)


FUNCTIONS = {
    "elementwise": lambda T, x, w: tj.sin(x) * w + tj.where(x > 0, x, 2),
    "broadcast": lambda T, x, w: x[:, :, None] * w[0] * x[1, 2] + w[0, 0],
    "sums": lambda T, x, w: x.sum() * (x * w).sum(0) + x.max(1).prod() * w.sum(),
    "norm": lambda T, x, w: x / tj.norm(x + w),
    "running sums": lambda T, x, w: tj.cumsum(x * w, 1) * tj.prefix_sum(x, 0, reverse=True),
    "sort": lambda T, x, w: tj.sort(x + w, 1) * w.reshape(-1)[x.argmax()],
    "slices": lambda T, x, w: tj.roll(x, 1, 1)[:, ::-1] * tj.pad(w, 1, "wrap")[:2, 2:],
    "products": lambda T, x, w: x @ w.T @ x + (w.T @ x @ x.T).T + tj.matmul(w, x, Bt=True) @ w,
    "transposed products": lambda T, x, w: tj.matmul(x, w, At=True) @ tj.matmul(w, x, At=True),
    "vectors": lambda T, x, w: (w @ x[0]) @ x + w.T @ x[:, 0] + (x @ w[1]) @ w * (x[0] @ w[0]),
    "stacks": lambda T, x, w: (x[:, :, None] @ w[:, None]) @ (w[:, :, None] * w[0]),
    "stacks on the right": lambda T, x, w: (w[:, :, None] * w[0]) @ (x[:, :, None] * w[:, None]),
    "gradient": lambda T, x, w: tj.grad(lambda w: tj.sin(x @ w.T).sum() * w[0, 1:].prod())(w),
    "jacobian": lambda T, x, w: tj.jacobian(lambda v: tj.tanh(w @ v), x[0]),
    "vmap": lambda T, x, w: tj.vmap(lambda a, b: tj.sin(a * b).sum() * x[0], 1)(x, w),
    "shared": lambda T, x, w: w * w,
    "empty": lambda T, x, w: x + (x[:0] * w[:0]).sum(0),
    **{
        f.__name__: f
        for f in (loop, loop_of_one_lane, nested_loops_that_scatter, scatters, calls)
        + (local_arrays, assignment, solvers, factors, recurrence, scan_in_groups, scan_of_lanes)
        + (uneven_iterations, even_iterations)
    },
}
SINGLE_PRECISION = {"network_in_a_loop": network_in_a_loop}


def tensor_function(T, name):
    return lambda x, w: T.TensorXf64((FUNCTIONS | SINGLE_PRECISION)[name](T, x, w))


@pytest.mark.parametrize("axes", [(0, None), (None, 0), (0, 0)], ids=str)
@pytest.mark.parametrize("name", [*FUNCTIONS, *SINGLE_PRECISION])
def test_values_and_gradients_are_those_of_a_loop(T, name, axes):
    f, size = tensor_function(T, name), 4
    tolerance = 1e-4 if name in SINGLE_PRECISION else 1e-10
    shapes = [(2, 3) if axis is None else (size, 2, 3) for axis in axes]
    args = [T.TensorXf64(sample(*shape, seed=k)) for k, shape in enumerate(shapes)]

    def looped(*args):
        pairs = list(zip(args, axes, strict=True))
        return tj.stack([f(*(x if a is None else x[i] for x, a in pairs)) for i in range(size)])

    actual, pullback = tj.vjp(tj.vmap(f, axes), *args)
    expected, reference = tj.vjp(looped, *args)
    assert actual.shape == expected.shape
    close(actual, expected.numpy(), tolerance)
    seed = sample(*expected.shape, seed=2)
    for gradient, wanted in zip(pullback(seed), reference(seed), strict=True):
        close(gradient, wanted.numpy(), tolerance)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_derivatives_to_second_order(T, name):
    args = T.TensorXf64(sample(3, 2, 3)), T.TensorXf64(sample(2, 3, seed=1))
    tj.check_grads(tj.vmap(tensor_function(T, name), (0, None)), args, order=2)


@pytest.mark.parametrize("size", [0, 1])
@pytest.mark.parametrize("name", ["sums", "products", "loop", "scatters", "uneven_iterations"])
def test_batches_of_no_member_and_of_one(T, name, size):
    f = tensor_function(T, name)
    x, w = T.TensorXf64(sample(1, 2, 3)), T.TensorXf64(sample(2, 3, seed=1))
    y, pullback = tj.vjp(tj.vmap(f, (0, None)), x[:size], w)
    expected, reference = tj.vjp(f, x[0], w)
    assert y.shape == (size, *expected.shape)
    close(y, expected.numpy()[None][:size])
    close(pullback(1)[1], size * reference(1)[1].numpy())


def test_axes_follow_pytrees(T):
    x, y, z = sample(2, 5, 3), sample(3), sample(3, 5)

    def f(p, scale, *, z):
        return {"sum": p["x"] * p["y"] * scale + z[0], "y": p["y"] * 2, "note": "n"}, p["x"].sum()

    p = {"x": T.TensorXf64(x), "y": T.TensorXf64(y)}
    out_axes = ({"sum": -1, "y": None, "note": None}, 0)
    tree, total = tj.vmap(f, ({"x": 1, "y": None}, 0), out_axes)(p, 3, z=T.TensorXf64(z.T))
    close(tree["sum"], (x * y * 3).transpose(0, 2, 1) + z[0])
    close(tree["y"], 2 * y)
    close(total, x.sum((0, 2)))
    assert tree["note"] == "n"
    close(tj.vmap(lambda: p["y"], axis_size=2)(), [y, y])


def test_the_members_of_other_arrays_are_their_lanes(T):
    v, table = sample(3, 4), T.Float(1, 2)
    lengths, scaled, rows = tj.vmap(lambda v: (tj.sum(v.x * table), v * 2, v * table))(T.Array3f(v))
    assert (type(lengths), type(scaled), type(rows)) == (T.Float, T.Array3f, T.TensorXf)
    close(lengths, 3 * v[0])
    close(scaled, 2 * v)
    close(rows, v.T[:, :, None] * [1, 2])
    close(tj.vmap(tj.norm)(T.Array2f([3, -3], 4)), [5, 5])


def test_the_function_is_traced_once_and_launches_do_not_grow(T):
    traces = []

    def f(x):
        traces.append(None)
        tj.eval(x)
        return tj.cumsum(tj.sin(x) * x.sum())

    per_member = tj.vmap(tj.grad(lambda x: f(x).sum()))
    batches = [T.TensorXf(sample(size, 5)) for size in (2, 300)]
    counts = [len(launches(lambda x=x: per_member(x))) for x in batches]
    assert len(traces) == 2 and 0 < counts[1] <= counts[0]


def test_the_gradient_of_what_is_shared_takes_no_copy_for_each_member(T):
    size, length = 1 << 17, 1 << 16  # Stacked, the table would be above the limit on widths.
    table, weights = leaf(T.Float, np.ones(length)), leaf(T.TensorXf, np.ones((256, 256)))

    def looks_up(index):
        def body(i, total):
            return (i + 1, total + tj.gather(T.Float, table, index + i))

        total = tj.while_loop((T.UInt32(0), T.Float(0)), lambda i, _: i < 2, body)[1]
        return total + tj.gather(T.Float, table, index)

    tj.backward(tj.vmap(looks_up)(tj.arange(T.UInt32, size) % 2))
    close(table.grad[:4], np.array([2, 3, 1, 0]) * size / 2)
    history = launches(
        lambda: tj.grad(lambda w: tj.vmap(lambda x: w @ x)(tj.ones(T.TensorXf, (8, 256))).sum())(
            weights
        )
    )
    assert max(launch["size"] for launch in history) <= 256 * 256


@pytest.mark.parametrize("budget", [None, 1])
def test_a_scan_carries_one_gradient_of_shared_weights(T, budget):
    def loss(w, x):
        return tj.scan(lambda h, _: (tj.tanh(w @ h), None), x, length=5, memory_budget=budget)[
            0
        ].sum()

    w, x = T.TensorXf(sample(16, 16) / 4), T.TensorXf(sample(4, 16))
    history = launches(lambda: tj.grad(lambda w: tj.vmap(loss, (None, 0))(w, x).sum())(w))
    assert 0 < max(launch["size"] for launch in history) < 4 * 16 * 16


@pytest.mark.parametrize("mode", ["forward", "backward"])
def test_jacobian_through_a_scan(T, mode):
    a = sample(4, 4)
    jacobian = tj.jacobian(
        lambda x: tj.scan(lambda h, _: (T.TensorXf64(a) @ h, h), x, length=3)[1],
        T.TensorXf64(sample(4)),
        mode=mode,
    )
    close(jacobian, [np.eye(4), a, a @ a])


@pytest.mark.parametrize("traverse", ["backward", "forward"])
def test_stored_gradients_reach_what_the_function_captures(T, traverse):
    w, x = leaf(T.Float, 2), leaf(T.TensorXf, [[1, 2], [3, 4]])
    y = tj.vmap(lambda x: x * x * T.TensorXf(w * w))(x)
    if traverse == "backward":
        tj.backward(y)
        close(w.grad, [4 * 30])
        close(x.grad, 8 * x.numpy())
    else:
        tj.forward(w)
        close(y.grad, 4 * x.numpy() ** 2)
    with tj.suspend_grad():
        assert not tj.grad_enabled(tj.vmap(lambda x: x * T.TensorXf(w))(x))
    assert not tj.grad_enabled(tj.vmap(lambda x: (tj.detach(x), x))(x)[0])


def test_custom_rules_traversals_and_frozen_functions_inside(T):
    class Cube(tj.CustomOp):
        def eval(self, x):
            self.x = x
            return x * x * x

        def backward(self):
            self.set_grad_in("x", 3 * self.x * self.x * self.grad_out())

    twice = tj.custom_jvp(lambda x: x * 0)
    twice.defjvps(lambda dx, y, x: 2 * dx)

    def slope(x):
        tj.enable_grad(x)
        tj.backward(x * x)
        return x.grad

    x = sample(3, 2)
    f = tj.vmap(lambda x: (tj.custom(Cube, x) + twice(x) + tj.freeze(tj.sin)(x)).sum())
    close(tj.grad(lambda x: f(x).sum())(T.TensorXf64(x)), 3 * x * x + 2 + np.cos(x))
    close(tj.vmap(slope)(T.TensorXf64(x)), 2 * x)


def test_a_rule_may_depend_on_the_member_where_its_value_does_not(T):
    class Weighted(tj.CustomOp):
        def eval(self, w, weight):
            self.weight = weight
            return w

        def backward(self):
            self.set_grad_in("w", self.grad_out() * self.weight)

    w = leaf(T.Float, 2)
    tj.backward(tj.vmap(lambda x: 10 * tj.custom(Weighted, w, x))(T.Float(1, 3)))
    close(w.grad, [40])


@pytest.mark.parametrize("transposed", [False, True])
def test_one_hot_vectors_pick_rows_and_columns(T, transposed):
    a, scale, hot = sample(4, 4), sample(4, seed=1), np.array([2, 0, 9, 3, 2])
    matrix = T.TensorXf64(a.T if transposed else a)

    def f(position):
        v = T.TensorXf64(T.Float64(tj.arange(T.UInt32, 4) == position) * T.Float64(scale))
        return tj.matmul(matrix, v, At=transposed), tj.matmul(v, matrix, Bt=transposed)

    vectors = (np.arange(4) == hot[:, None]) * scale
    columns, rows = tj.vmap(f)(T.UInt32(hot))
    close(columns, vectors @ a.T)
    close(rows, vectors @ a)


def test_a_frozen_function_may_hold_it(T):
    frozen = tj.freeze(tj.vmap(lambda x: x / x.sum()))
    for seed, size in enumerate((3, 3, 4)):
        x = sample(size, 2, seed=seed)
        close(frozen(T.TensorXf64(x)), x / x.sum(1, keepdims=True))
    jacobian = tj.freeze(tj.jacobian(lambda x: x[1:] * x[:-1]))
    for seed, size in enumerate((32, 32, 32, 40)):
        x = sample(size, seed=seed)
        shifted = np.eye(size - 1, size, 1) * x[:-1, None]
        close(jacobian(T.TensorXf64(x)), np.eye(size - 1, size) * x[1:, None] + shifted)


def test_atomics_and_generators_are_each_member_s_own(T):
    def count(mask):
        counter = tj.zeros(T.UInt32, 1)
        slots = tj.scatter_inc(counter, tj.zeros(T.UInt32, 3), mask.array)
        return counter, tj.sum(slots)

    counts, sums = tj.vmap(count)(T.TensorXb([[True, False, True], [True, True, True]]))
    assert (list(counts), list(sums)) == ([2, 3], [1, 3])

    def draw(seed):
        return tj.rng(seed).normal(T.TensorXf, (2, 3))

    close(tj.vmap(draw)(T.UInt64(5, 6)), [draw(5).numpy(), draw(6).numpy()])


def test_ray_queries_share_a_mesh(T):
    from tracejit.geometry import Mesh

    def square(height):
        vertices = T.Array3f([0, 1, 1, 0], [0, 0, 1, 1], height)
        return Mesh(vertices, T.Array3u([0, 0], [1, 2], [2, 3]))

    def distances(mesh, z):
        return mesh.intersect(T.Array3f([0.2, 0.7], 0.5, z), (0, 0, -1)).t

    height, z = leaf(T.Float, 1), leaf(T.Float, 2, 3, 5)
    mesh = square(height)
    t = tj.vmap(lambda z: distances(mesh, z))(z)
    close(t, [[1, 1], [2, 2], [4, 4]])
    tj.backward(t)
    close(z.grad, [2, 2, 2])
    close(height.grad, [-6])
    with pytest.warns(RuntimeWarning, match="reads the contents"):
        close(tj.vmap(lambda h: distances(square(h), 4))(T.Float(1, 3)), [[3, 3], [1, 1]])


def test_an_index_is_checked_against_its_own_member(T):
    f = tj.vmap(lambda x, i: tj.gather(T.Float, x.array, i))
    with pytest.raises(IndexError, match="index 2 is out of range for an array of size 2"):
        f(T.TensorXf([[1, 2], [3, 4]]), T.UInt32(2, 0)).numpy()


def test_what_one_trace_cannot_do_is_done_by_a_loop_with_a_warning(T):
    x = leaf(T.TensorXf, [[1, 2], [-3, 4]])
    with pytest.warns(RuntimeWarning, match="reads the contents"):
        y, first = tj.vmap(lambda x: (x * 2 if x.array[0] > 0 else -x, x.array[:1]), 0, (1, 0))(x)
    close(y, [[2, 3], [4, -4]])
    assert type(first) is T.Float
    tj.backward(y)
    close(x.grad, [[2, 2], [-1, -1]])

    total, generator, twin = tj.zeros(T.Float, 2), tj.rng(1), tj.rng(1)
    with pytest.warns(RuntimeWarning, match="changes an array"):
        tj.vmap(lambda x: tj.scatter_add(total, x.array, T.UInt32(0, 1)))(x)
    close(total, [-2, 6])
    with pytest.warns(RuntimeWarning, match="changes an array"):
        noise = tj.vmap(lambda x: generator.random(T.Float, 3))(x)
    close(noise, [twin.random(T.Float, 3).numpy() for _ in range(2)])

    state = {"product": T.TensorXf(1)}
    with pytest.warns(RuntimeWarning, match="changes an array from outside, .*product"):
        tj.vmap(lambda x: state.update(product=state["product"] * x))(x)
    close(state["product"], [-3, 8])

    w = leaf(T.TensorXf, 1)
    with pytest.warns(RuntimeWarning, match="propagates gradients"):
        tj.vmap(lambda x: tj.backward(x * w))(tj.detach(x))
    close(w.grad, 4)


def test_a_member_that_escapes_cannot_be_read(T):
    kept = []
    tj.vmap(kept.append)(T.Float(1, 2))
    with pytest.raises(RuntimeError, match="no contents to read"):
        print(kept[0] + 1)


def test_bad_arguments_are_refused(T):
    x = tj.ones(T.TensorXf, (2, 3))

    def add(a, b):
        return a + b

    for error, words, call in [
        (ValueError, r"'args\[0\]' has 2, 'args\[1\]' has 3", lambda: tj.vmap(add, (0, 1))(x, x)),
        (ValueError, "no axis 2", lambda: tj.vmap(add, 2)(x, x)),
        (ValueError, "no axis 0", lambda: tj.vmap(tj.sin)(x[0, 0])),
        (ValueError, "no axis 2", lambda: tj.vmap(add, 0, 2)(x, x)),
        (ValueError, "`in_axes` has", lambda: tj.vmap(add, (0,))(x, x)),
        (TypeError, "integers or None", lambda: tj.vmap(add, "x")(x, x)),
        (ValueError, "no array is mapped", lambda: tj.vmap(add, None)(x, x)),
        (ValueError, "depends on the member", lambda: tj.vmap(add, 0, None)(x, x)),
        (TypeError, "cannot be mapped over", lambda: tj.vmap(add)(x, x.numpy())),
        (TypeError, "differs between", lambda: tj.vmap(lambda v: v[0])(T.Float(1, 2))),
        (ValueError, "different shapes", lambda: tj.vmap(tj.compress)(T.Bool(True, False))),
        (ZeroDivisionError, "", lambda: tj.vmap(lambda v: 1 / 0)(x)),
    ]:
        with pytest.raises(error, match=words or None):
            call()


@pytest.mark.parametrize("mode", ["forward", "backward"])
def test_jacobian_traces_its_derivative_once(T, mode):
    rules = []
    sine = tj.custom_jvp(tj.sin)
    sine.defjvps(lambda dx, y, x: rules.append(None) or tj.cos(x) * dx)
    a, x = sample(40, 30), sample(30, seed=1)
    actual = tj.jacobian(lambda x: sine(T.TensorXf64(a) @ x), T.TensorXf64(x), mode=mode)
    close(actual, np.cos(a @ x)[:, None] * a)
    assert len(rules) == 1


@pytest.mark.parametrize("mode", ["forward", "backward"])
@pytest.mark.parametrize(("count", "lanes"), [(3, 1 << 16), (300, 60_000)])
def test_jacobian_of_a_wide_function_runs_in_parts(T, mode, count, lanes):
    def f(x):
        return tj.block_sum(tj.square(tj.repeat(x, lanes // count + 1)), lanes // count + 1)

    x = np.linspace(1, 2, count)
    close(tj.jacobian(f, T.Float(x), mode=mode), np.diag(2 * x * (lanes // count + 1)), 1e-4)


def sparse_step(T, random, x, matrix):
    """One of the operations through which the directions of a Jacobian stay sparse, or nearly."""
    count, shift = len(x), int(random.integers(1, 4))
    index = T.UInt32(random.integers(0, count, count))

    def assigned():
        y = T.TensorXf64(x)
        y[shift::3] = (x * x)[: len(y[shift::3])]
        return y

    def scattered():
        total = T.Float64(x.array)
        tj.scatter_add(total, tj.sin(x).array, index, index % 3 != 0)
        return T.TensorXf64(total)

    return random.choice(
        [
            lambda: tj.sin(x) * tj.roll(x, shift) - x,
            lambda: tj.pad(x[shift:] / (2 + x[:-shift] ** 2), (0, shift)),
            lambda: tj.pad(x[1:-1], 1, "reflect") * x[shift],
            lambda: tj.concat([x[shift:][::-1], tj.cos(x[:shift])]),
            lambda: tj.where(x > 0, x * x, -tj.roll(x, -shift)),
            lambda: T.TensorXf64(tj.if_stmt((x.array,), x.array > 0, tj.sqrt, tj.sin)),
            lambda: x[index] + x.reshape(-1, 4).T.reshape(-1),
            lambda: x * (x * x).sum() / count,
            lambda: x @ matrix + matrix @ x,
            lambda: tj.concat([x[:1], x[:0:-1] / tj.exp(x[1:])]),
            assigned,
            scattered,
        ]
    )()


@pytest.mark.parametrize("seed", range(30))
def test_sparse_jacobians_agree_with_single_derivatives(T, seed):
    count = 128
    x, v = T.TensorXf64(sample(count, seed=seed)), sample(count)
    matrix = T.TensorXf64(sample(count, count) / count)

    def f(x):
        random = np.random.default_rng(seed)
        for _ in range(1 + seed % 4):
            x = sparse_step(T, random, x, matrix)
        return x

    along, across = tj.jvp(f, (x,), (v,))[1].numpy(), tj.vjp(f, x)[1](v)[0].numpy()
    for mode in ("forward", "backward"):
        jacobian = tj.jacobian(f, x, mode=mode).numpy()
        np.testing.assert_allclose([jacobian @ v, v @ jacobian], [along, across], 1e-9, 1e-9)
    hessian = tj.hessian(lambda x: f(x).sum(), x).numpy()
    np.testing.assert_allclose(hessian @ v, tj.hvp(f, x, v).numpy(), 1e-9, 1e-9)


def test_jacobian_through_a_rule_that_reads_its_seed(T):
    class Reverse(tj.CustomOp):
        def eval(self, x):
            return x[::-1]

        def backward(self):
            self.set_grad_in("x", T.Float(self.grad_out().numpy()[::-1].copy()))

    close(tj.jacobian(lambda x: tj.custom(Reverse, x), T.Float(1, 2, 3)), np.eye(3)[::-1])
