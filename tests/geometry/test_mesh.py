"""A mesh's queries against brute force, and what it does with awkward input."""

import copy
import pickle
import subprocess
import sys
import types
from concurrent.futures import ThreadPoolExecutor

import meshes
import numpy as np
import pytest
from meshes import SQUARE, blob, points, soup
from numpy.testing import assert_allclose, assert_array_equal

import tracejit as tj
from tracejit.geometry import Mesh

DOWN = (0, 0, -1)


def build(T, vertices, faces):
    return Mesh(T.Array3f(np.transpose(vertices)), T.Array3u(np.transpose(faces)))


@pytest.fixture(params=["ForceInterpreter", "ForceCompiler"])
def tier(request):
    with tj.scoped_set_flag(getattr(tj.JitFlag, request.param), True):
        yield


@pytest.mark.parametrize("shape", [soup(150), blob(), soup(1, seed=3)], ids=["soup", "blob", "one"])
def test_rays_hit_what_testing_every_face_finds(T, tier, shape):
    origin, t_max = points(300, 1), np.tile(np.float32([np.inf, 0.7]), 150)
    direction = shape[0].mean(0) + points(300, 2, 0.6) - origin
    t, face, u, v = meshes.intersect(*shape, origin, direction, t_max)
    assert 0 < np.isfinite(t).sum() < len(t)
    mesh, ray = build(T, *shape), (T.Array3f(origin.T), T.Array3f(direction.T), T.Float(t_max))
    hit = mesh.intersect(*ray)
    assert_array_equal(hit.valid, np.isfinite(t))
    assert_array_equal(mesh.occluded(*ray), np.isfinite(t))
    assert_array_equal(hit.face, face)
    assert_allclose([hit.t, hit.u, hit.v], [t, u, v], atol=2e-4)


@pytest.mark.parametrize("shape", [soup(100), blob()], ids=["soup", "blob"])
def test_closest_points_are_those_of_testing_every_face(T, tier, shape):
    p = points(200, 1, 1.5)
    point = meshes.nearest(*shape, p)
    distance = np.linalg.norm(point - p, axis=1)
    near = distance < 0.3
    found = build(T, *shape).closest_point(T.Array3f(p.T), max_distance=0.3)
    assert_array_equal(found.valid, near)
    assert_allclose(found.distance, np.where(near, distance, np.inf), atol=1e-5)
    assert_allclose(found.point.numpy().T, point * near[:, None], atol=1e-3)
    on_face = meshes.closest(*shape, p)[np.arange(len(p)), found.face.numpy()]
    assert_allclose(on_face[near], point[near], atol=1e-3)


def test_a_limit_includes_the_distance_that_was_returned_and_no_greater_one(T):
    mesh, p = build(T, *blob()), T.Array3f(points(500, 1).T)
    distance = mesh.closest_point(p).distance
    assert_allclose(mesh.closest_point(p, distance).distance, distance, rtol=1e-5)
    assert not tj.any(mesh.closest_point(p, distance * 0.999).valid)
    below = np.nextafter(distance.numpy(), 0)
    found = mesh.closest_point(p, T.Float(below))
    assert (found.distance.numpy() <= below)[found.valid.numpy()].all()


@pytest.mark.parametrize("count", [1, 7, 9, 1000])
def test_both_tiers_give_the_same_bits_on_edges_wherever_a_ray_stands(T, count):
    vertices, faces = blob()
    targets = np.resize(np.r_[vertices, vertices[faces[:, :2]].mean(1)], (count, 3))
    mesh, results = build(T, vertices, faces), []
    for tier, order in (tj.JitFlag.ForceInterpreter, 1), (tj.JitFlag.ForceCompiler, -1):
        with tj.scoped_set_flag(tier, True):
            ray = (0, 0, 0), targets[::order], 1
            hit = mesh.intersect(*ray)
            fields = hit.t, hit.face, hit.u, hit.v, mesh.occluded(*ray)
            results.append([x.numpy()[::order] for x in fields])
    assert_array_equal(*results)
    assert_array_equal(np.isfinite(results[0][0]), results[0][4])


@pytest.mark.parametrize("count", [2, 3, 4])
def test_a_table_has_a_row_for_each_ray_or_point(T, count):
    mesh, heights = build(T, *SQUARE), np.arange(count) + 2
    rows = np.c_[[0.7] * count, [0.2] * count, heights]
    for p in (rows, rows.tolist(), T.TensorXf(rows), tuple(rows.T), T.Array3f(rows.T)):
        assert_allclose(mesh.intersect(p, DOWN).t, heights, rtol=1e-6)
        assert_allclose(mesh.closest_point(p).distance, heights, rtol=1e-6)
    with pytest.raises(ValueError, match=r"Mesh.occluded\(\): .* shape \(3, 5\)"):
        mesh.occluded(np.zeros((3, 5)), DOWN)


def test_the_side_is_right_at_sharp_edges_and_vertices(T):
    shape, p = blob(roughness=0.7), points(1000, 1)
    inside = meshes.is_inside(*shape, p)
    assert 100 < inside.sum() < 900
    assert_array_equal(build(T, *shape).closest_point(T.Array3f(p.T)).side, np.where(inside, -1, 1))


@pytest.mark.parametrize("centre", [0, 100])
@pytest.mark.parametrize("updates", [0, 2])
def test_no_ray_slips_through_an_edge_or_a_vertex(T, centre, updates):
    vertices, faces = blob(roughness=0.1)
    vertices = vertices + np.float32(centre)
    a, b = vertices[faces.ravel()], vertices[np.roll(faces, 1, 1).ravel()]
    targets = np.concatenate([a + np.float32(share) * (b - a) for share in (0, 0.3, 0.5)])
    origin = centre + points(len(targets), 0, 0.2)
    mesh, ray = build(T, vertices, faces), (T.Array3f(origin.T), T.Array3f((targets - origin).T))
    for _ in range(updates):
        mesh.update(vertices)
    assert_allclose(mesh.intersect(*ray).t, 1, atol=1e-3)
    assert tj.all(mesh.occluded(*ray))


@pytest.mark.parametrize("scale, centre", [(1, 0), (1e-9, 0), (1e7, 0), (1, 300)])
def test_skipping_empty_space_around_a_large_mesh_loses_no_hit(T, scale, centre):
    vertices, faces = blob(5, roughness=0.003)
    # Long faces and slivers, inside and out.
    sticks = points(60, 5, 1.5).reshape(-1, 3, 3)
    sticks[:, 2] = sticks[:, 1] + points(20, 6) * np.logspace(-4, -1, 20)[:, None]
    faces = np.r_[faces, len(vertices) + np.arange(60).reshape(-1, 3)]
    vertices = np.r_[vertices, sticks.reshape(-1, 3)] * scale + centre
    direction = points(6000, 1) * (points(6000, 2) > -0.7)  # Some run along an axis.
    target = np.r_[points(4000, 3, 1.6), np.repeat(sticks.mean(1), 100, 0)] * scale + centre
    origin = target - direction * scale * np.tile([0.1, 1, 3, 100, 1000], 1200)[:, None]
    t_max = T.Float(np.tile([np.inf, 1.5, np.inf], 2000) * scale)
    mesh, plain = build(T, vertices, faces), build(T, vertices, faces)
    plain.update(vertices)  # A tree that can be refitted has no grid around it.
    hit, expected = (each.intersect(origin, direction, t_max) for each in (mesh, plain))
    assert 2000 < tj.count(expected.valid)[0] < 5000
    assert_array_equal([hit.valid, mesh.occluded(origin, direction, t_max)], [expected.valid] * 2)
    assert_allclose(hit.t, expected.t, rtol=1e-3, atol=1e-3 * scale)


@pytest.mark.parametrize("squash", [1, 0.05])
def test_no_ray_slips_out_between_small_faces(T, squash):
    vertices, faces = blob(5, roughness=0.003)
    shape = np.diag([1, squash, 1]) @ np.linalg.qr(points(3, 7))[0]
    vertices = np.float32(vertices @ shape)
    targets = np.r_[vertices, vertices[faces[:, :2]].mean(1)]
    origin = np.float32(points(len(targets), 0, 0.5) @ shape)
    mesh = build(T, vertices, faces)
    for _ in range(2):
        assert_allclose(mesh.intersect(origin, targets - origin).t, 1, atol=1e-3)
        assert tj.all(mesh.occluded(origin, targets - origin, 1.001))
        mesh.update(vertices)


@pytest.mark.parametrize("scale", [1e-11, 1, 4e11])
def test_the_unit_of_length_does_not_matter(T, scale):
    vertices, faces = blob(1)
    p, direction = points(30, 1, 0.9), points(30, 2)
    mesh, scaled = build(T, vertices * scale, faces), T.Array3f(p.T * scale)
    found = mesh.closest_point(scaled)
    assert_allclose(found.point.numpy().T / scale, meshes.nearest(vertices, faces, p), atol=1e-4)
    assert_array_equal(found.side < 0, meshes.is_inside(vertices, faces, p))
    t = mesh.intersect(scaled, T.Array3f(direction.T)).t
    assert_allclose(t / scale, meshes.intersect(vertices, faces, p, direction)[0], rtol=1e-4)


def test_a_ray_includes_both_its_ends(T):
    mesh, ray = build(T, *SQUARE), (T.Array3f(0.75, 0.25, [0, 0, 2]), DOWN, T.Float(0, 1, 2))
    assert_allclose(mesh.intersect(*ray).t, [0, 0, 2], rtol=1e-6)
    assert tj.all(mesh.occluded(*ray))


def test_a_message_names_the_query(T):
    with pytest.raises(RuntimeError, match=r"Mesh.intersect\(\): .* sizes, 2 and 3"):
        build(T, *SQUARE).intersect(T.Array3f([1, 2, 3], 0, 0), T.Array3f([1, 2], 0, 0))


def test_rays_along_an_axis_hit_the_edges_and_vertices_of_a_grid(T):
    y, x = np.mgrid[-4:5, -4:5].reshape(2, -1)
    a = np.flatnonzero((x < 4) & (y < 4))
    mesh = build(T, np.c_[x, y, 0 * x], np.r_[np.c_[a, a + 1, a + 9], np.c_[a + 1, a + 10, a + 9]])
    y, x = np.mgrid[-7:8, -7:8].reshape(2, -1) / 2
    assert_allclose(mesh.intersect(T.Array3f(x, y, 2), DOWN).t, 2, rtol=1e-6)


def test_lanes_that_are_inactive_or_not_finite_miss(T, tier):
    mesh, nan, inf = build(T, *SQUARE), np.nan, np.inf
    origin = T.Array3f([0.7, 0.7, nan, inf, 0.7, 0.7, 0.7, 0.7, 0.7], 0.2, 2)
    direction = T.Array3f(0, 0, [-1, -1, -1, -1, nan, -inf, 0, -1, -1])
    t_max = T.Float(inf, inf, inf, inf, inf, inf, inf, nan, -1)
    active, first = tj.arange(T.UInt32, 9) != 1, np.arange(9) == 0
    hit = mesh.intersect(origin, direction, t_max, active)
    assert_array_equal([hit.valid, mesh.occluded(origin, direction, t_max, active)], [first] * 2)
    assert_allclose(
        [hit.t, hit.u, hit.v, hit.face],
        np.c_[[2, 0.5, 0.2, 0], [[inf] * 8, *[[0] * 8] * 3]],
        rtol=1e-6,
    )
    found = mesh.closest_point(origin, t_max, active)
    assert_array_equal(found.side, [1, 0, 0, 0, 1, 1, 1, 0, 0])
    assert_allclose(found.distance, [2, inf, inf, inf, 2, 2, 2, inf, inf])


@pytest.mark.parametrize("faces", [np.zeros((0, 3), int), [[0, 0, 0], [0, 1, 1], [0, 1, 2]]])
def test_a_mesh_without_area_is_never_found(T, faces):
    vertices = T.TensorXf([[0, 0, 0], [1, 1, 0], [3, 3, 0]])
    tj.enable_grad(vertices)
    mesh, origin = Mesh(vertices, faces), T.Array3f([0, 0.5, 2], [0, 0.5, 2], 1)
    mesh.update(vertices)
    hit, found = mesh.intersect(origin, DOWN), mesh.closest_point(origin)
    assert_array_equal([hit.valid, found.valid, mesh.occluded(origin, DOWN)], np.zeros((3, 3)))
    assert_array_equal([hit.t, found.distance], np.full((3, 3), np.inf)[:2])
    tj.backward(hit.u + found.point.x)
    assert_array_equal(vertices.grad, np.zeros((3, 3)))


def test_no_vertices_and_no_rays(T):
    tj.set_backend(tj.backend_v(T.Float))
    for mesh in (Mesh([], []), Mesh(T.Array3f(), T.Array3u())):
        assert_array_equal(mesh.intersect(T.Array3f([0, 1], 0, 1), DOWN).valid, [False, False])
        assert_array_equal(mesh.closest_point(T.Array3f([0, 1], 0, 1)).valid, [False, False])
    assert len(Mesh(*SQUARE).intersect(T.Array3f(), DOWN).t) == 0
    assert len(Mesh(*SQUARE).closest_point(T.Array3f()).side) == 0


def test_one_constructor_takes_every_kind_of_array(T):
    tj.set_backend(tj.backend_v(T.Float))
    vertices, faces = map(np.array, SQUARE)
    sources = [
        SQUARE,
        (np.asfortranarray(vertices, ">f8"), faces.astype(">u2")),
        (T.TensorXf(vertices), T.TensorXi(faces)),
        (T.Array3f64(T.Float64(vertices[:, 0]), vertices[:, 1], 0), T.Array3i(faces.T)),
        (types.SimpleNamespace(vertices=vertices, faces=faces),),
    ]
    for source in sources:
        mesh = Mesh(*source)
        assert repr(mesh) == "Mesh[vertices=4, faces=2]"
        assert_array_equal(mesh.faces.numpy().T, faces)
        assert_array_equal(mesh.vertices.numpy().T, vertices)
        hit = mesh.intersect((0.2, 0.7, 3), DOWN)
        assert (hit.face[0], hit.t[0]) == (1, pytest.approx(3))
        assert_array_equal([x.numpy()[:, 0] for x in mesh.corners(hit.face)], vertices[faces[1]])


@pytest.mark.parametrize(
    "vertices, faces, error, message",
    [
        (SQUARE[0], [[0, 1, 4]], IndexError, "face 0 names vertex 4, but there are 4"),
        (SQUARE[0], [[0, 1, 2], [0, 1, -1]], IndexError, "face 1 names vertex -1"),
        (SQUARE[0], [[0, 1, 2**32 + 2]], IndexError, "names vertex 4294967298"),
        (SQUARE[0], [[0, 1, 2.5]], TypeError, "faces must be integers"),
        (SQUARE[0], [[0, 1, 2, 3]], ValueError, r"faces have the shape \(1, 4\)"),
        (np.zeros((3, 5)), [[0, 1, 2]], ValueError, r"vertices have the shape \(3, 5\)"),
        ([*SQUARE[0], [0, np.nan, 0]], SQUARE[1], ValueError, r"vertex 4 is \(0, nan, 0\)"),
        ([*SQUARE[0], [-np.inf, 0, 0]], SQUARE[1], ValueError, "must be finite"),
        (SQUARE[0], None, TypeError, "has no `vertices` and `faces`"),
    ],
)
def test_a_bad_mesh_is_refused(T, vertices, faces, error, message):
    with pytest.raises(error, match=message):
        Mesh(T.TensorXf(vertices), faces)


def test_an_update_changes_later_queries_and_no_earlier_ones(T):
    origin, direction = points(60, 1, 0.3), points(60, 2)
    ray = T.Array3f(origin.T), T.Array3f(direction.T)
    mesh, faces, waiting = build(T, *blob()), blob()[1], []
    # Of the queries that wait, none, one and several hold older trees.
    for seed, keeps in enumerate([False, False, True, False, True, True, True, False]):
        vertices = blob(seed=seed)[0]
        mesh.update(T.Array3f(vertices.T) if seed % 2 else vertices)
        if not keeps:
            for hit, expected in waiting:
                assert_allclose(hit, expected, rtol=1e-4)
            waiting.clear()
        expected = meshes.intersect(vertices, faces, origin, direction)[0]
        assert_allclose(mesh.intersect(*ray).t, expected, rtol=1e-4)
        if seed > 0:
            waiting.append((mesh.intersect(*ray).t, expected))


def test_an_update_may_collapse_a_face_and_open_it_again(T):
    vertices, faces = np.float32(SQUARE[0]), SQUARE[1]
    mesh, origin = build(T, 0 * vertices, faces), T.Array3f([0.7, 0.2], [0.2, 0.7], 1)
    for scale, expected in (1, [1, 1]), ([[1], [1], [1], [0]], [1, 0]), (0, [0, 0]), (1, [1, 1]):
        mesh.update(vertices * scale)
        assert_array_equal(mesh.occluded(origin, DOWN), expected)
        assert_array_equal(mesh.closest_point(origin, 1.001).valid, expected)


def test_a_refused_update_leaves_the_mesh_as_it_was(T):
    mesh = build(T, *SQUARE)
    with pytest.raises(ValueError, match="has 4 vertices, not 3"):
        mesh.update(np.eye(3))
    with pytest.raises(ValueError, match="vertex 0 is"):
        mesh.update(np.full((4, 3), np.nan))
    with pytest.raises(RuntimeError, match="cannot change inside a loop or a branch"):
        tj.if_stmt((), T.Bool(True, False), lambda: mesh.update(np.eye(4, 3)), lambda: None)
    assert mesh.intersect((0.7, 0.2, 1), DOWN).t[0] == pytest.approx(1)


def test_copies_and_pickles_are_meshes_of_their_own(T):
    mesh = build(T, *SQUARE)
    copies = [copy.copy(mesh), copy.deepcopy(mesh), pickle.loads(pickle.dumps(mesh))]
    mesh.update(mesh.vertices + 5)
    del mesh
    assert_allclose([each.intersect((0.7, 0.2, 1), DOWN).t[0] for each in copies], 1, rtol=1e-6)


def test_threads_build_update_and_query_at_once(T):
    shared = build(T, *blob(roughness=0))

    def work(k):
        own = build(T, *SQUARE)
        own.update(own.vertices + T.Array3f(0, 0, -k))
        origin = T.Array3f(tj.full(T.Float, 0.3, 50), 0.2, 0.1)
        return own.intersect(origin, DOWN).t[49], tj.all(shared.occluded(origin, DOWN))[0]

    with ThreadPoolExecutor(4) as pool:
        assert_allclose(list(pool.map(work, range(12))), [(k + 0.1, 1) for k in range(12)], 1e-6)


def test_embree_is_loaded_at_first_use_and_works_after_a_fork():
    program = """if True:
        import os, sys, numpy as np, tracejit as tj
        tj.set_backend("llvm")
        is_loaded = lambda: "embree" in open("/proc/self/maps").read()
        assert not is_loaded()
        vertices = np.random.default_rng(0).random((60000, 3))
        build = lambda: tj.geometry.Mesh(vertices, np.arange(60000).reshape(-1, 3))
        distance = lambda mesh: mesh.intersect((0.5, 0.5, 2), (0, 0, -1)).t[0]
        mesh = build()
        assert is_loaded() and 1 < distance(mesh) < 2
        if os.fork() == 0:
            sys.exit(distance(build()) != distance(mesh))
        sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)
