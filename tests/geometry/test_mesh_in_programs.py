"""A mesh's queries under derivatives, control flow and freezing."""

import meshes
import numpy as np
import pytest
from meshes import SQUARE, blob, points
from numpy.testing import assert_allclose, assert_array_equal

import tracejit as tj
from tracejit.geometry import Mesh

VERTICES, FACES = blob(levels=1)
ORIGIN, DIRECTION = points(20, 1, 0.3), points(20, 2)
DOWN = (0, 0, -1)


def hit_loss(T, vertices, origin, direction):
    hit = Mesh(vertices, FACES).intersect(origin, direction)
    return tj.sum(tj.sin(hit.t) + hit.u * hit.v + 2 * hit.u)


def expected_hit_loss(vertices, origin, direction):
    t, _, u, v = meshes.intersect(vertices, FACES, origin, direction)
    return np.sum(np.sin(t) + u * v + 2 * u)


def nearest_loss(T, vertices, origin, direction):
    found = Mesh(vertices, FACES).closest_point(origin + direction)
    return tj.sum(tj.sin(found.distance) + tj.dot(found.point, direction))


def expected_nearest_loss(vertices, origin, direction):
    point = meshes.nearest(vertices, FACES, origin + direction)
    distance = np.linalg.norm(point - origin - direction, axis=1)
    return np.sin(distance).sum() + (point * direction).sum()


def bounce(T, mesh, origin, direction, mode="symbolic"):
    """Each lane goes most of the way to the surface, a few times, and turns."""

    def step(i, origin, direction):
        origin = origin + 0.6 * mesh.intersect(origin, direction).t * direction
        return i + 1, origin, T.Array3f(direction.y, -direction.z, direction.x)

    trips = 1 + tj.arange(T.UInt32, len(ORIGIN)) % 3
    state = T.UInt32(0), origin, direction
    return tj.while_loop(state, lambda i, *_: i < trips, step, mode=mode)[1]


def expected_bounce(vertices, origin, direction):
    for i in range(3):
        t = meshes.intersect(vertices, FACES, origin, direction)[0] * (
            i <= np.arange(len(origin)) % 3
        )
        origin, direction = (
            origin + 0.6 * t[:, None] * direction,
            direction[:, [1, 2, 0]] * [1, -1, 1],
        )
    return origin


def loop_loss(T, vertices, origin, direction):
    return tj.sum(tj.sin(bounce(T, Mesh(vertices, FACES), origin, direction)), axis=None)


def scan_loss(T, vertices, origin, direction):
    mesh = Mesh(vertices, FACES)

    def step(ray, i):
        origin, direction = ray
        hit = mesh.intersect(origin, direction, active=i <= tj.arange(T.UInt32, len(ORIGIN)) % 3)
        origin = origin + 0.6 * tj.select(hit.valid, hit.t, 0) * direction
        return (origin, T.Array3f(direction.y, -direction.z, direction.x)), None

    (end, _), _ = tj.scan(step, (origin, direction), tj.arange(T.UInt32, 3))
    return tj.sum(tj.sin(end), axis=None)


def expected_loop_loss(*inputs):
    return np.sin(expected_bounce(*inputs)).sum()


@pytest.mark.parametrize(
    "loss, expected",
    [
        (hit_loss, expected_hit_loss),
        (nearest_loss, expected_nearest_loss),
        (loop_loss, expected_loop_loss),
        (scan_loss, expected_loop_loss),
    ],
    ids=["hit", "nearest", "loop", "scan"],
)
@pytest.mark.parametrize("as_rows", [False, True], ids=["vector", "tensor"])
def test_two_orders_of_derivatives_match_finite_differences(T, loss, expected, as_rows):
    inputs = [np.float64(x) for x in (VERTICES, ORIGIN, DIRECTION)]
    steps = [points(len(x), 3 + i, 1) for i, x in enumerate(inputs)]
    h = 1e-5
    before, now, after = (
        expected(*(x + k * h * np.float64(step) for x, step in zip(inputs, steps, strict=True)))
        for k in (-1, 0, 1)
    )
    slope, curvature = (after - before) / (2 * h), (after - 2 * now + before) / h**2

    def arrays(vertices, *ray):
        first = T.TensorXf(vertices) if as_rows else T.Array3f(vertices.T)
        return [first, *(T.Array3f(x.T) for x in ray)]

    def along(gradients):
        pairs = zip(gradients, arrays(*steps), strict=True)
        return sum((g.numpy() * step.numpy()).sum() for g, step in pairs)

    def f(xs):
        return loss(T, *xs)

    def gradient(xs):
        return tj.vjp(f, xs)[1](T.Float(1))[0]

    value, tangent = tj.jvp(f, (arrays(*inputs),), (arrays(*steps),))
    assert (value[0], tangent[0]) == pytest.approx((now, slope), rel=1e-3)
    first, second = tj.jvp(gradient, (arrays(*inputs),), (arrays(*steps),))
    assert (along(first), along(second)) == pytest.approx((slope, curvature), rel=2e-3)


def test_a_third_derivative_is_that_of_calculus(T):
    mesh = Mesh(T.TensorXf(SQUARE[0]), SQUARE[1])

    def derive(f):
        return lambda x: tj.jvp(f, (x,), (T.Float(1),))[1]

    third = derive(derive(derive(lambda s: mesh.intersect((0.7, 0.2, 3), T.Array3f(0, 0, -s)).t)))
    assert third(T.Float(2))[0] == pytest.approx(-6 * 3 / 2**4)


@pytest.mark.parametrize("make", [lambda T, x: T.TensorXf(x), lambda T, x: T.Array3f(x.T)])
def test_misses_add_nothing_to_gradients_and_one_mesh_serves_many_traversals(T, make):
    vertices, origin = make(T, np.float32(SQUARE[0])), T.Array3f([0.5, 5, np.nan], 0.25, [2, 2, 2])
    tj.enable_grad(vertices, origin)
    mesh = Mesh(vertices, SQUARE[1])
    for _ in range(2):
        hit, found = mesh.intersect(origin, DOWN), mesh.closest_point(origin, 3)
        tj.backward(tj.select(hit.valid, hit.t + found.distance, 0))
    assert_allclose(origin.grad, [[0, 0, 0], [0, 0, 0], [4, 0, 0]], atol=1e-6)
    expected = make(T, np.outer([-2, -1, -1, 0], [0, 0, 1]))
    assert_allclose(vertices.grad, expected, atol=1e-6)


def test_a_plain_mesh_gives_derivatives_by_tracked_rays(T):
    mesh = Mesh(tj.detach(T.TensorXf(SQUARE[0]), preserve_type=False), SQUARE[1])
    height = T.Float(3)
    tj.enable_grad(height)
    tj.backward(mesh.intersect(T.Array3f(0.7, 0.2, height), (0, 0, -2)).t)
    assert height.grad[0] == pytest.approx(0.5)


def test_coordinates_in_a_tuple_keep_their_derivatives(T):
    z = T.Float(3)
    tj.enable_grad(z)
    x, y, _ = np.transpose(SQUARE[0])
    plain = Mesh(tj.detach(T.TensorXf(SQUARE[0]), preserve_type=False), SQUARE[1])
    raised = Mesh((T.Float(x), T.Float(y), z), SQUARE[1])
    total = plain.intersect((0.7, 0.2, z), DOWN).t + 10 * plain.closest_point([0, 0, z]).distance
    tj.backward(total + 100 * raised.intersect((0.7, 0.2, 0), (0, 0, 1)).t)
    assert z.grad[0] == pytest.approx(111)


@pytest.mark.parametrize("is_tilted", [False, True])
def test_the_edges_within_a_plane_do_not_show_in_derivatives(T, is_tilted):
    y, x = np.mgrid[:5, :5].reshape(2, -1)
    a = np.flatnonzero((x < 4) & (y < 4))
    # Its entries are exact in single precision, and its rows are orthogonal, with the length 3.
    frame = np.array([[1, 2, 2], [2, 1, -2], [-2, 2, -1]]) if is_tilted else 3 * np.eye(3)
    faces = np.r_[np.c_[a, a + 1, a + 5], np.c_[a + 1, a + 6, a + 5]]
    mesh = Mesh(T.TensorXf(np.c_[x, y, 0 * x] @ frame), faces)
    y, x = np.mgrid[2:7, 2:7].reshape(2, -1) / 2
    # Right above edges and vertices, and then so near that the distances round to the same.
    x, y = np.r_[x, x + 2e-4, x - 3e-4], np.r_[y, y + 5e-4, y + 1e-4]
    p = T.Array3f((np.c_[x, y, 2 + 0 * x] @ frame).T)
    along = T.Array3f(*(frame[0] + 2 * frame[1])) + tj.zeros(T.Float, len(x))
    moved = tj.jvp(lambda p: mesh.closest_point(p).point, (p,), (along,))[1]
    assert_allclose(moved, along, atol=1e-4)
    assert_allclose(
        tj.hvp(lambda p: tj.sum(mesh.closest_point(p).distance), p, along), 0, atol=1e-4
    )


def test_on_the_surface_the_signed_distance_and_the_square_have_their_derivatives(T):
    mesh = Mesh(T.TensorXf(SQUARE[0]), SQUARE[1])
    p, up = T.Array3f([0.7, 0.5, 0.7], [0.2, 0.5, 0.2], [0, 0, -1]), T.Array3f(0, 0, [1, 1, 1])

    def signed(p):
        found = mesh.closest_point(p)
        return found.side * found.distance

    assert_allclose(tj.vjp(signed, p)[1](T.Float(1))[0], up, atol=1e-6)
    assert_allclose(tj.hvp(lambda p: tj.sum(signed(p) ** 2), p, up), 2 * up, atol=1e-6)


def test_a_gradient_after_updates_is_that_of_the_vertices_that_a_loop_saw(T):
    z = T.Float(1)
    tj.enable_grad(z)
    x, y, _ = np.transpose(SQUARE[0])
    mesh = Mesh(T.Array3f(x, y, z), SQUARE[1])

    def step(i, product):
        return i + 1, product * mesh.intersect((0.7, 0.2, T.Float(i) + 5), DOWN).t

    product = tj.while_loop((T.UInt32(0), T.Float(1)), lambda i, _: i < 2, step)[1]
    assert product[0] == pytest.approx((5 - 1) * (6 - 1))
    for height in (2, 3, 4):
        mesh.update(T.Array3f(x, y, height))
    tj.backward(product)
    assert z.grad[0] == pytest.approx(2 * 1 - 11)


@pytest.mark.parametrize("tier", ["ForceInterpreter", "ForceCompiler"])
@pytest.mark.parametrize("mode", ["symbolic", "evaluated", "compressed"])
def test_queries_run_in_loops(T, tier, mode):
    mesh = Mesh(T.TensorXf(VERTICES), FACES)
    with (
        tj.scoped_set_flag(getattr(tj.JitFlag, tier), True),
        tj.scoped_set_flag(tj.JitFlag.CompressLoops, mode == "compressed"),
    ):
        mode = "symbolic" if mode == "symbolic" else "evaluated"
        end = bounce(T, mesh, T.Array3f(ORIGIN.T), T.Array3f(DIRECTION.T), mode).numpy()
    assert_allclose(end.T, expected_bounce(VERTICES, ORIGIN, DIRECTION), atol=1e-5)


@pytest.mark.parametrize("tier", ["ForceInterpreter", "ForceCompiler"])
def test_a_switch_chooses_between_meshes_and_queries(T, tier):
    heights = T.Float(0, 1, 2)
    tj.enable_grad(heights)
    x, y, _ = np.transpose(SQUARE[0])
    floors = [
        Mesh(T.Array3f(x, y, tj.gather(T.Float, heights, T.UInt32(k))), SQUARE[1]) for k in range(3)
    ]
    targets = [lambda p, mesh=mesh: mesh.intersect(p, DOWN).t for mesh in floors]
    targets.append(lambda p: (found := floors[1].closest_point(p)).side * found.distance * 10)
    targets.append(lambda p: T.Float(floors[2].occluded(p, DOWN, t_max=3.5)))
    with tj.scoped_set_flag(getattr(tj.JitFlag, tier), True):
        result = tj.switch(tj.arange(T.UInt32, 40) % 5, targets, T.Array3f(0.7, 0.2, 5))
        tj.backward(result)
        assert_allclose(result, [5, 4, 3, 40, 1] * 8, rtol=1e-6)
        assert_allclose(heights.grad, [-8, -88, -8], rtol=1e-5)


def test_a_loop_of_queries_in_a_function_has_second_derivatives(T):
    mesh = Mesh(T.TensorXf(SQUARE[0]), SQUARE[1])

    @tj.func
    def power(z):
        def step(i, x):
            return i + 1, x * mesh.intersect(T.Array3f(0.7, 0.2, z), DOWN).t

        return tj.while_loop((T.UInt32(0), T.Float(1)), lambda i, _: i < 3, step)[1]

    def slope(z):
        return tj.vjp(power, z)[1](T.Float(1))[0]

    first, second = tj.jvp(slope, (T.Float(1, 2),), (T.Float(1, 1),))
    assert_allclose([first, second], [[3, 12], [6, 12]], rtol=1e-5)


@pytest.mark.parametrize("decorator", [tj.func, tj.freeze])
@pytest.mark.filterwarnings("error")
def test_a_recorded_function_follows_its_mesh(T, decorator):
    mesh = Mesh(T.TensorXf(VERTICES), FACES)

    @decorator
    def query(origin, direction):
        return mesh.intersect(origin, direction).t, mesh.closest_point(origin).point

    for seed in range(4):
        vertices, origin = blob(1, seed=seed)[0], points(20 + seed, seed, 0.3)
        direction = points(len(origin), 9)
        mesh.update(vertices)
        t, point = query(T.Array3f(origin.T), T.Array3f(direction.T))
        assert_allclose(t, meshes.intersect(vertices, FACES, origin, direction)[0], rtol=1e-4)
        assert_allclose(point.numpy().T, meshes.nearest(vertices, FACES, origin), atol=1e-4)
    assert decorator is tj.func or query.n_recordings == 1


@pytest.mark.filterwarnings("error")
def test_a_frozen_function_takes_any_mesh_and_gives_its_gradient(T):
    @tj.freeze
    def step(mesh, origin):
        tj.backward(tj.sum(tj.square(mesh.intersect(origin, DOWN).t)))

    for height in (1, 2, 3):
        vertices = T.TensorXf(np.float32(SQUARE[0]) + [0, 0, height])
        tj.enable_grad(vertices)
        step(Mesh(vertices, SQUARE[1]), T.Array3f([0.5] * 5, 0.25, 5))
        assert_allclose(
            vertices.grad.numpy()[:, 2], np.multiply([-5, -2.5, -2.5, 0], 5 - height), 1e-5
        )
    assert step.n_recordings == 1


def test_every_query_runs_in_a_scan_in_a_frozen_function(T):
    def descend(mesh, p):
        def step(p, _):
            found = mesh.closest_point(p)
            p = p - T.Array3f(0, 0, found.side * found.distance / 2)
            return p, mesh.occluded(p, DOWN, t_max=0.6)

        p, is_close = tj.scan(step, p, length=3)
        return mesh.intersect(p, DOWN).t, is_close

    frozen = tj.freeze(descend)
    for height in (0, 1, 2):
        mesh = Mesh(T.TensorXf(np.float32(SQUARE[0]) + [0, 0, height]), SQUARE[1])
        t, is_close = frozen(mesh, T.Array3f(0.7, 0.2, T.Float(2, 4) + height))
        assert_allclose(t, [0.25, 0.5], rtol=1e-5)
        assert_array_equal(is_close, [[0, 0], [1, 0], [1, 1]])
    assert frozen.n_recordings == 1


def test_queries_are_batched_by_vmap(T):
    mesh = Mesh(T.TensorXf(SQUARE[0]), SQUARE[1])

    @tj.vmap
    def query(z):
        p = T.Array3f(0.7, 0.2, z.array)
        return mesh.intersect(p, DOWN).t, mesh.closest_point(p + T.Array3f(1, 0, 0)).side

    t, side = query(T.TensorXf([[4, -6], [10, 3]]))
    assert_allclose(t, [[4, np.inf], [10, 3]], rtol=1e-6)
    assert_array_equal(side, [[1, -1], [1, 1]])


def test_a_scan_cannot_update_a_mesh(T):
    mesh = Mesh(T.TensorXf(SQUARE[0]), SQUARE[1])

    def step(vertices, _):
        mesh.update(vertices)
        return vertices + 1, None

    with pytest.raises(RuntimeError):
        tj.scan(step, mesh.vertices + 1, length=3)
    assert mesh.intersect((0.7, 0.2, 1), DOWN).t[0] == pytest.approx(1)


def test_a_function_that_updates_a_mesh_is_not_replayed(T):
    mesh = Mesh(T.TensorXf(SQUARE[0]), SQUARE[1])

    @tj.freeze
    def lift(mesh, height):
        mesh.update(mesh.vertices + T.Array3f(0, 0, height))
        return mesh.intersect((0.7, 0.2, 10), DOWN).t

    with pytest.warns(RuntimeWarning, match="traced on every such call"):
        assert_array_equal([round(lift(mesh, T.Float(k))[0]) for k in (1, 2, 3)], [9, 7, 4])
