"""`nn`, `hashgrid` and `dda` give Dr.Jit's values and gradients."""

import importlib

import numpy as np
import pytest
from test_extras import compare

NOISE = np.random.default_rng(0)
POINTS = NOISE.uniform(0.02, 0.9, (3, 11)).astype(np.float32)
MATRIX = NOISE.uniform(-1, 1, (5, 3)).astype(np.float32)
PRECISIONS = pytest.mark.parametrize("bits", ["", "16"])


def part(dr, name="nn"):
    return importlib.import_module(f"{dr.__name__}.{name}")


def with_gradients(dr, outputs, *inputs):
    # Dr.Jit gives a bias the term of only one lane if all lanes have the same constant.
    weights = 1 + dr.arange(type(outputs[0]), dr.width(outputs)) / 16
    dr.backward(sum(y * weights * (1 + k % 3) for k, y in enumerate(outputs)))
    return [*outputs, *(dr.grad(x) for x in inputs)]


def facts(view):
    return [
        *view.shape,
        view.offset,
        view.stride,
        view.size,
        view.transpose,
        view.layout,
        view.dtype.name,
    ]


@PRECISIONS
@pytest.mark.parametrize(
    "formula",
    [
        "a + b", "a - b", "a * b", "2 - a", "0.5 * a + s", "dr.minimum(a, b)", "dr.maximum(a, 0.5)",
        "dr.fma(a, b, 2)", "dr.step(a, 0.5) * b", "dr.exp2(a)", "dr.log2(a)", "dr.tanh(a)",
        "abs(a - 0.5)", "dr.lerp(a, b, 0.25)", "dr.clip(a, 0.3, 0.6)", "dr.square(a)",
        "nn.cast(a, m.Float) * 3",
    ],
)  # fmt: skip
def test_arithmetic_of_vectors(formula, bits):
    def case(dr, m):
        nn, x = part(dr), getattr(m, f"Array3f{bits}")(POINTS)
        dr.enable_grad(x)
        names = {"a": nn.CoopVec(x.x, x.y), "b": nn.CoopVec(x.z, 0.75), "s": x.z}
        result = eval(formula, {"dr": dr, "nn": nn, "m": m}, names)
        assert isinstance(result, nn.CoopVec)
        return with_gradients(dr, list(result), x)

    compare(case)


def test_views_and_packing():
    def case(dr, m):
        nn = part(dr)
        whole, bias = nn.view(m.TensorXf(MATRIX)), m.Float(1, 2)
        views = [whole, whole.T, whole[1], whole[1:5:2, 1:], nn.view(bias)]
        packed = nn.pack(views[3], bias, whole, layout="training")
        unpacked = nn.unpack(*packed)
        described = [facts(view) for view in (*views, *packed, *unpacked, nn.pack(whole))]
        return [described, packed[0].buffer, [m.TensorXf(view) for view in unpacked]]

    compare(case)


@PRECISIONS
@pytest.mark.parametrize("transpose", [False, True])
def test_matvec(transpose, bits):
    def case(dr, m):
        nn, tensor = part(dr), getattr(m, f"TensorXf{bits}")
        w, b = tensor(MATRIX.T.copy() if transpose else MATRIX), tensor(MATRIX[:, 0].copy())
        x = getattr(m, f"Array3f{bits}")(POINTS)
        matrix, bias = nn.pack(w, b, layout="training")
        dr.enable_grad(matrix.buffer, x)
        y = nn.matvec(matrix, nn.CoopVec(x), bias, transpose=transpose)
        return [*with_gradients(dr, list(y), x), tensor(nn.unpack(matrix.grad))]

    compare(case)


@PRECISIONS
@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    "layer",
    [
        "ReLU()", "LeakyReLU(0.3)", "Exp()", "Exp2()", "Tanh()", "ScaleAdd(2, -1)", "Cast(flat)",
        "SinEncode(2, 0.1)", "TriEncode(2, 0.1)", "Linear()", "Sequential(nn.Linear(-1, 2))",
    ],
)  # fmt: skip
def test_modules(layer, packed, bits):
    def case(dr, m):
        nn, tensor = part(dr), getattr(m, f"TensorXf{bits}")
        middle = eval(f"nn.{layer}", {"nn": nn, "flat": dr.array_t(tensor)})
        net = nn.Sequential(nn.Linear(-1, 4), middle, nn.Linear(-1, 2, bias=False), prefix="net")
        net = net.alloc(tensor, 3)
        net = nn.pack(net, layout="training") if packed else net
        optimizer = part(dr, "opt").SGD(lr=0.01)
        optimizer.update(net)
        net.update(optimizer)
        x = (getattr(m, f"Array3f{bits}") if packed else tensor)(POINTS)
        dr.enable_grad(x)
        results = with_gradients(dr, list(net(nn.CoopVec(x))) if packed else [net(x).array], x)
        gradients = [type(net[key])(dr.grad(optimizer.state[key][0])) for key in net]
        return [list(net), results, gradients]

    compare(case)


@pytest.mark.filterwarnings("ignore:The number of features")
@pytest.mark.parametrize("name", ["HashGridEncoding", "PermutoEncoding"])
@pytest.mark.parametrize(
    ("axes", "options"),
    [
        (1, {"n_features_per_level": 1}),
        (2, {"align_corners": True, "base_resolution": 5, "per_level_scale": 1.5}),
        (2, {"align_corners": True, "torchngp_compat": True, "base_resolution": 7}),
        (3, {"torchngp_compat": True, "base_resolution": 3, "per_level_scale": 1.75}),
        (3, {"n_features_per_level": 4, "base_resolution": 5, "hashmap_size": 1000}),
        (3, {"smooth_weight_gradients": True, "smooth_weight_lambda": 0.5, "base_resolution": 4}),
    ],
)
def test_hash_encodings(name, axes, options):
    def case(dr, m):
        settings = {"n_levels": 3, "hashmap_size": 256, "init_scale": 1} | options
        encoding = getattr(part(dr, "hashgrid"), name)(m.Float, axes, **settings)
        table, x = m.Float(encoding.params), m.ArrayXf(POINTS[:axes])
        dr.enable_grad(table, x)
        encoding.set_params(table)
        features = encoding(x, dr.arange(m.UInt32, 11) != 4)
        key = m.ArrayXu(*range(3, 3 + axes))
        indices = [encoding.hash(key), *(encoding.indexing_function(key, i) for i in range(3))]
        return [encoding.n_params, indices, with_gradients(dr, list(features), table, x)]

    compare(case)


@pytest.mark.parametrize("scale", [1.1, 1.25, 1.3819, 1.5, 2, 2**0.5, 2 ** (1 / 3)])
def test_sizes_of_levels(scale):
    def case(dr, m):
        grid = part(dr).HashGridEncoding(m.Float, 1, n_levels=9, per_level_scale=scale)
        return [grid.level_offset(i) for i in range(10)]

    compare(case)


@PRECISIONS
def test_a_hash_encoding_as_a_layer(bits):
    def case(dr, m):
        nn, tensor = part(dr), getattr(m, f"TensorXf{bits}")
        grid = nn.HashGridEncoding(
            tensor, 3, n_levels=2, base_resolution=2, init_scale=1, rng=dr.rng(5)
        )
        net = nn.Sequential(nn.HashEncodingLayer(grid), nn.Linear(-1, 2)).alloc(tensor, 3)
        net = nn.pack(net, layout="training")
        dr.enable_grad(grid.params, net["weights"])
        y = net(nn.CoopVec(m.Array3f(POINTS)))
        return [list(net), with_gradients(dr, list(y), grid.params, net["weights"])]

    compare(case)


def rays(m, axes):
    vector = getattr(m, f"Array{axes}f")
    origin = vector(3 * POINTS[:axes] - 1)
    return origin, vector(POINTS[:axes, ::-1].copy()) - origin, vector


@pytest.mark.parametrize("axes", [2, 3])
def test_dda(axes):
    def case(dr, m):
        origin, direction, vector = rays(m, axes)
        density = dr.linspace(m.Float, 1, 2, 5)
        dr.enable_grad(density)

        def visit(state, index, entry, exit, active):
            order, total = state
            value = dr.gather(m.Float, density, index[0], active) * dr.sum(entry + 2 * exit)
            order = dr.select(active, order * 31 + index[0] + 5 * index[1], order)
            return (order, total + value), index[1] != 2

        resolution = getattr(m, f"Array{axes}u")(*(5, 3, 4)[:axes])
        bounds, state = (vector(0), vector(*(1, 2, 1.5)[:axes])), (m.UInt32(1), m.Float(0))
        order, total = part(dr, "dda").dda(
            origin,
            direction,
            m.Float(1.5),
            resolution,
            *bounds,
            visit,
            state,
            m.Bool(True),
            "evaluated",
        )
        return [order, with_gradients(dr, [total], density)]

    compare(case)


@pytest.mark.parametrize("axes", [2, 3])
def test_integrate(axes):
    def case(dr, m):
        origin, direction, vector = rays(m, axes)
        volume = m.TensorXf(np.random.default_rng(0).uniform(0, 1, (3, 4, 5)[:axes]))
        dr.enable_grad(volume)
        bounds = vector(0), vector(*(1, 2, 1.5)[:axes])
        total = part(dr, "dda").integrate(origin, direction, m.Float(np.inf), *bounds, volume)
        return with_gradients(dr, [total], volume)

    compare(case)
