"""`wrap` to and from Mitsuba, and meshes in the same process as Mitsuba's own Embree."""

import dataclasses
import subprocess
import sys
import warnings

import drjit as dr
import mitsuba as mi
import numpy as np
import pytest
import torch
import trimesh
from numpy.testing import assert_allclose, assert_array_equal

import tracejit as tj
from tracejit.interop import _lost_gradients
from tracejit.llvm import ad as T

mi.set_variant("llvm_ad_rgb")
WALL = "red.reflectance.value"
# The caller's library, its types and its name, and then those of the function.
DIRECTIONS = [(tj, T, "tracejit", dr, mi, "mitsuba"), (dr, mi, "mitsuba", tj, T, "tracejit")]
both_ways = pytest.mark.parametrize(
    "outer, Outer, source, inner, Inner, target", DIRECTIONS, ids=["into", "out of"]
)


@pytest.fixture
def render():
    """The Cornell box, as a function of one wall's colour."""
    description = mi.cornell_box()
    description["sensor"]["film"] |= {"width": 16, "height": 16}
    description["integrator"] = {"type": "prb", "max_depth": 3}
    scene = mi.load_dict(description)
    parameters = mi.traverse(scene)

    @tj.wrap(source="tracejit", target="mitsuba")
    def render(colour, seed=0, spp=8):
        parameters[WALL] = colour
        parameters.update()
        return mi.render(scene, parameters, seed=seed, spp=spp)

    return render


def test_a_tracejit_parameter_is_optimized_through_a_render(render):
    truth = [0.1, 0.3, 0.7]
    target = render(T.Array3f(truth), spp=256)
    optimizer = tj.opt.Adam(lr=0.05, params={"root": T.Array3f(0.7)})
    for step in range(60):
        image = render(tj.square(optimizer["root"]), seed=step, spp=16)
        assert type(image) is T.TensorXf
        tj.backward(tj.mean(tj.square(image - target), axis=None))
        optimizer.set_learning_rate(0.05 * 0.1 ** (step / 60))
        optimizer.step()
    assert_allclose(tj.square(optimizer["root"]).numpy().ravel(), truth, atol=0.05)


def test_each_of_two_renders_has_its_own_derivative_in_both_modes(render):
    def brightness(colour):
        return tj.sum(render(T.Array3f(colour), spp=128), axis=None).array

    slope = ((brightness(0.6) - brightness(0.4)) / 0.2)[0]
    a, b = T.Float(0.5), T.Float(0.5)
    tj.enable_grad(a, b)
    tj.backward(brightness(a) + 3 * brightness(b))
    assert (a.grad[0], b.grad[0]) == pytest.approx((slope, 3 * slope), rel=0.1)
    assert tj.jvp(brightness, (T.Float(0.5),), (T.Float(2),))[1][0] == pytest.approx(2 * slope, 0.1)


@both_ways
def test_both_modes_cross_repeatedly(outer, Outer, source, inner, Inner, target):
    @tj.wrap(source, target)
    def f(x, *, scale, constant):
        assert type(x) is Inner.Float and not inner.grad_enabled(constant)
        y = inner.sin(x) * scale
        return {"y": y, "again": y, "square": y * y + constant, "x": x, "sign": x > 0, "name": "f"}

    values = np.float32([0.3, -1, 2])
    x, scale = Outer.Float(values), Outer.Float(2)
    outer.enable_grad(x, scale)
    out = f(x * 1.5, scale=scale, constant=Outer.Float(1))
    assert (type(out["sign"]), out["name"]) == (Outer.Bool, "f")
    total = out["y"] + 2 * out["again"] + out["square"] + out["x"]
    sin, cos = np.sin(1.5 * values), np.cos(1.5 * values)
    assert_allclose(total.numpy(), 6 * sin + 4 * sin**2 + 1 + 1.5 * values, rtol=1e-5)
    slope = 1.5 * (6 * cos + 8 * sin * cos + 1)
    for _ in range(2):
        outer.clear_grad((x, scale))
        outer.backward(total, flags=outer.ADFlag.ClearVertices)
        assert_allclose(x.grad.numpy(), slope, rtol=1e-5)
        assert_allclose(scale.grad.numpy(), np.sum(3 * sin + 4 * sin**2), rtol=1e-5)
    outer.clear_grad((x, scale))
    outer.forward(x)
    assert_allclose(total.grad.numpy(), slope, rtol=1e-5)


@both_ways
def test_calls_nest_in_the_opposite_direction(outer, Outer, source, inner, Inner, target):
    square = tj.wrap(target, source)(lambda y: y * y)
    f = tj.wrap(source, target)(lambda x: square(3 * x) * x)
    x = Outer.Float(2)
    outer.enable_grad(x)
    y = f(x)
    outer.backward(y, flags=outer.ADFlag.ClearVertices)
    assert x.grad[0] == 27 * 2**2
    outer.forward(x)
    assert y.grad[0] == 27 * 2**2


@both_ways
def test_derivatives_cross_while_the_other_tape_is_isolated(
    outer, Outer, source, inner, Inner, target
):
    x = Outer.Float(3)
    outer.enable_grad(x)
    y = tj.wrap(source, target)(lambda x: x * x)(x)
    with inner.isolate_grad():
        outer.backward(y, flags=outer.ADFlag.ClearVertices)
    assert x.grad[0] == 6
    with inner.isolate_grad():
        outer.forward(x)
    assert y.grad[0] == 6


@both_ways
def test_an_exception_of_the_function_is_the_callers(outer, Outer, source, inner, Inner, target):
    with pytest.raises(KeyError, match="absent"):
        tj.wrap(source, target)(lambda x: {}["absent"])(Outer.Float(1))


def test_a_derivative_by_what_another_call_left_behind_is_not_dropped_silently():
    state = {}
    store = tj.wrap("tracejit", "mitsuba")(lambda x: state.update(x=x))
    scale = tj.wrap("tracejit", "mitsuba")(lambda y: y * state["x"])
    x, y = T.Float(2), T.Float(3)
    tj.enable_grad(x, y)
    store(x)
    with pytest.warns(RuntimeWarning, match="another wrapped function left in Mitsuba"):
        tj.backward(scale(y))
    store(tj.detach(x))
    with warnings.catch_warnings(action="error"):
        tj.backward(scale(y))
    assert y.grad[0] == 4


def test_mitsubas_own_records_are_refused_instead_of_losing_their_derivatives():
    ray = mi.Ray3f(mi.Point3f(1, 2, 3), mi.Vector3f(0, 0, 1))
    with pytest.raises(TypeError, match="mitsuba.Ray3f can hold only"):
        tj.wrap("mitsuba", "tracejit")(lambda ray: ray.o.x)(ray)
    with pytest.raises(TypeError, match="mitsuba.Ray3f can hold only"):
        tj.wrap("tracejit", "mitsuba")(lambda: ray)()
    assert tj.wrap("tracejit", "mitsuba")(lambda ray, t: ray(t).z)(ray, T.Float(2))[0] == 5


def test_a_frozen_function_of_drjit_raises_instead_of_ending_the_process():
    with pytest.raises(RuntimeError) as caught:
        dr.freeze(lambda x: tj.wrap("mitsuba", "tracejit")(abs)(x) + 1)(mi.Float(1, 2))
    assert "cannot record a call into tracejit" in str(caught.value.__cause__)


def test_mitsubas_vectors_are_not_taken_for_rows():
    tj.set_backend("llvm")
    mesh = tj.geometry.Mesh(mi.Point3f([0, 4, 0], [0, 0, 4], 1), mi.Vector3u(0, 1, 2))
    hit = mesh.intersect(mi.Point3f(1, 1, [2, 3, 4]), (0, 0, -1))
    assert_allclose(hit.t, [1, 2, 3], rtol=1e-6)


@dataclasses.dataclass
class Pair:
    first: object
    second: object


@both_ways
def test_arrays_keep_their_types_and_are_copied(outer, Outer, source, inner, Inner, target):
    names = (
        "Float Float64 UInt32 Int64 Bool Array3f Array2u Matrix4f Complex2f Quaternion4f".split()
    )
    module = sys.modules[f"{outer.__name__}.llvm.ad"]
    arrays = [outer.ones(getattr(module, name), 5) for name in names]
    arrays += [module.TensorXf(np.ones((2, 3), np.float32)), module.ArrayXf([1, 2], [3, 4])]

    @tj.wrap(source, target)
    def echo(pair, scratch):
        assert all(isinstance(x, inner.ArrayBase) for x in pair.first)
        inner.scatter(scratch, 7, Inner.UInt32(0))
        return pair

    scratch = Outer.Float(1, 2)
    result = echo(Pair(arrays, 3), scratch)
    assert result.second == 3 and list(scratch) == [1, 2]
    for given, returned in zip(arrays, result.first, strict=True):
        assert type(returned) is type(given)
        assert_array_equal(returned.numpy(), given.numpy())


def test_mitsubas_vectors_arrive_as_plain_ones_with_their_derivatives():
    @tj.wrap("mitsuba", "tracejit")
    def reach(p, colour):
        assert type(p) is type(colour) is T.Array3f
        return tj.norm(p) * colour

    p = mi.Point3f([3, 0], [4, 0], [0, 2])
    dr.enable_grad(p)
    dr.backward(mi.Color3f(reach(p, mi.Color3f(1, 2, 3))))
    assert_allclose(p.grad.numpy(), [[3.6, 0], [4.8, 0], [0, 6]], rtol=1e-6)


def test_a_second_derivative_and_a_variant_without_any_are_errors():
    cube = tj.wrap("tracejit", "mitsuba")(lambda x: x**3)
    with pytest.raises(RuntimeError, match="wrap"):
        tj.hvp(cube, T.Float(2), T.Float(1))
    x = T.Float(2)
    tj.enable_grad(x)
    with mi.variant_context("scalar_rgb"), pytest.raises(RuntimeError, match="has no derivatives"):
        cube(x)


@pytest.mark.parametrize(
    "library, Source, convert",
    [
        (tj, T.Float, lambda x: mi.Float(x)),
        (tj, T.Array3f, lambda x: mi.Point3f(x)),
        (tj, T.Float, lambda x: mi.Float(2) * x),
        (dr, mi.Float, lambda x: T.Float(x)),
        (dr, mi.TensorXf, lambda x: tj.from_dlpack(x)),
        (dr, mi.Float, lambda x: T.Float(2) * x),
    ],
)
def test_converting_a_tracked_array_warns_once(library, Source, convert, monkeypatch):
    monkeypatch.setattr(_lost_gradients, "_warned", set())
    x = Source([1, 2, 3])
    library.enable_grad(x)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        convert(library.detach(x))
        np.from_dlpack(x), torch.from_dlpack(x)
        source, target = ("tracejit", "mitsuba") if library is tj else ("mitsuba", "tracejit")
        library.backward(tj.wrap(source, target)(lambda x: x * 2)(x))
        assert not caught
        convert(x), convert(x)
    assert [(w.filename, "tracejit.wrap(" in str(w.message)) for w in caught] == [(__file__, True)]


def test_mitsuba_is_imported_only_for_its_own_bridge():
    program = """if True:
        import sys, tracejit as tj
        tj.wrap("drjit", "tracejit")(abs)
        assert not {"mitsuba", "drjit"} & set(sys.modules)
        tj.wrap("drjit", "mitsuba")(abs)
        assert "mitsuba" in sys.modules
    """
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_trimesh_gives_the_hits_of_mitsubas_own_embree(tmp_path):
    shape = trimesh.creation.torus(1, 0.4)
    shape.export(tmp_path / "torus.ply")
    scene = mi.load_dict(
        {"type": "scene", "it": {"type": "ply", "filename": f"{tmp_path}/torus.ply"}}
    )
    origin, direction = np.random.default_rng(0).normal(size=(2, 3, 500)).astype(np.float32)
    theirs = scene.ray_intersect_preliminary(mi.Ray3f(mi.Point3f(origin), mi.Vector3f(direction)))
    tj.set_backend("llvm")
    tensors = torch.tensor(shape.vertices), torch.tensor(shape.faces)
    for mesh in (tj.geometry.Mesh(shape), tj.geometry.Mesh(*tensors)):
        hit = mesh.intersect(T.Array3f(origin), T.Array3f(direction))
        valid = hit.valid.numpy()
        assert_allclose(hit.t, theirs.t.numpy(), atol=1e-4)
        assert_array_equal(hit.face.numpy()[valid], theirs.prim_index.numpy()[valid])
        assert_allclose(hit.u.numpy()[valid], theirs.prim_uv.x.numpy()[valid], atol=1e-3)
    assert valid.sum() > 50
