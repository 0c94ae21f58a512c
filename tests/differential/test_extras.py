"""Generators, textures, optimizers and formatting give what Dr.Jit's do.

Each case is a function of the library `dr` and a type module `m`. Types, shapes, values and
gradients are compared; integers exactly.
"""

import contextlib
import importlib
import io

import numpy as np
import pytest

MODULES = ["llvm.ad", "llvm", "scalar"]
FLOATS = [f"float{bits}{kind}" for bits in (16, 32, 64) for kind in ("", "_normal")]


def to_numpy(x):
    # Dr.Jit's numpy() garbles a scalar Matrix3f64, so matrices go row by row.
    if type(x).__name__.startswith("Matrix"):
        return np.array([row.numpy() for row in x])
    return np.asarray(x.numpy() if hasattr(x, "numpy") else x)


def assert_same(ours, theirs):
    assert type(ours).__name__ == type(theirs).__name__
    if isinstance(theirs, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
        return
    a, b = to_numpy(ours), to_numpy(theirs)
    assert (a.shape, a.dtype) == (b.shape, b.dtype)
    if a.dtype.kind in "fc":
        tolerance = 2e-2 if a.dtype == np.float16 else 1e-4
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance * max(1, np.abs(b).max()))
    else:
        np.testing.assert_array_equal(a, b)


def compare(case, module="llvm.ad"):
    results = []
    for library in ("tracejit", "drjit"):
        importlib.import_module(f"{library}.opt")
        results.append(case(*map(importlib.import_module, (library, f"{library}.{module}"))))
    assert_same(*results)


@pytest.mark.parametrize("module", MODULES)
def test_pcg32(module):
    def case(dr, m):
        rng = m.PCG32(5, initseq=7)
        mask = False if module == "scalar" else m.Bool(True, False, True, True, False)
        names = [
            f"{way}_{name}" for way in ("next", "prev") for name in ("uint32", "uint64", *FLOATS)
        ]
        results = [getattr(rng, name)() for name in names]
        # Under a mask, Dr.Jit's normal variates are uniform unless they have 64 bits.
        results += [
            getattr(rng, name)(mask) for name in names if "normal" not in name or "64" in name
        ]
        results += [rng.next_float(m.Float64), rng.prev_float_normal(m.Float32)]
        results += [rng.next_uint32_bounded(2**31 + 1), rng.next_uint64_bounded(2**63 + 1)]
        results += [(rng + 1000 - 3).next_uint32(), rng - m.PCG32(5, initseq=7)]
        rng.seed(3, 4)
        return results, rng.state, rng.inc, m.PCG32().next_uint32()

    compare(case, module)


@pytest.mark.parametrize("module", MODULES)
def test_philox(module):
    def case(dr, m):
        rng = m.Philox4x32(2**40 + 5, 3 if module == "scalar" else dr.arange(m.UInt32, 5), 6, 7, 8)
        names = sorted(name for name in dir(rng) if name.startswith("next_"))
        return (
            names,
            [getattr(rng, name)() for name in names],
            rng.seed,
            rng.counter,
            rng.iterations,
        )

    compare(case, module)


@pytest.mark.parametrize(
    ("module", "name", "shape"),
    [
        *(("llvm.ad", name, 7) for name in ("Float16", "Float", "Float64")),
        *(("llvm", name, (3, 5)) for name in ("Array3f", "Array3f64", "ArrayXf", "TensorXf")),
        ("llvm.ad", "Array33f", (3, 3, 2)),
        ("scalar", "Array3f", 3),
        ("scalar", "ArrayXf", 9),
        ("scalar", "Float", 1),
    ],
)
def test_generator_floats(module, name, shape):
    def case(dr, m):
        rng, dtype = dr.rng(seed=2**35 + 1), getattr(m, name)
        drawn = rng.random(dtype, shape), rng.uniform(dtype, shape, 2, 5)
        return drawn, rng.normal(dtype, shape, 1, 3), rng.clone().random(dtype, shape), repr(rng)

    compare(case, module)


def test_generator_integers_and_permutations():
    def case(dr, m):
        rng = dr.rng(5)
        return [
            rng.integers(m.UInt32, 50, 2**31 + 1),
            rng.integers(m.Int32, 50, -5, 5, endpoint=True),
            rng.integers(m.TensorXu, (3, 4), 16),
            rng.permutation(m.Float, 20),
            rng.permutation(dr.arange(m.Float, 9)),
            rng.permutation(m.TensorXf(np.arange(12.0).reshape(3, 4)), axis=-1),
            dr.rng(m.UInt64(1, 2, 3)).random(m.Float, 3),
        ]

    compare(case)


@pytest.mark.parametrize("module", MODULES)
@pytest.mark.parametrize("axes", [1, 2, 3])
@pytest.mark.parametrize(
    ("suffix", "channels", "wrap", "filter_mode"),
    [
        ("f", 3, "Repeat", "Linear"),
        ("f16", 1, "Clamp", "Nearest"),
        ("f64", 2, "Mirror", "Linear"),
        ("f8u", 5, "Clamp", "Linear"),
    ],
)
def test_textures(module, axes, suffix, channels, wrap, filter_mode):
    rng = np.random.default_rng(0)
    texels = rng.integers(0, 255, (3, 4, 5)[:axes] + (channels,))
    positions = rng.uniform(-1, 2, (axes,) if module == "scalar" else (axes, 9))

    def case(dr, m):
        tensor = getattr(m, "TensorX" + suffix.replace("f8u", "u8"))(texels)
        position = getattr(m, f"Array{axes}f{'64' if suffix == 'f64' else ''}")(positions.tolist())
        dr.enable_grad(tensor, position)
        texture = getattr(m, f"Texture{axes}{suffix}")(
            tensor,
            filter_mode=dr.FilterMode[filter_mode],
            wrap_mode=dr.WrapMode[wrap],
            srgb=suffix == "f8u",
        )
        names = ["eval", "eval_cubic", "eval_cubic_helper", "eval_fetch", "eval_cubic_grad"]
        names += ["eval_cubic_hessian"] * (axes > 1)
        results = [getattr(texture, name)(position) for name in names]
        if module == "llvm.ad":
            dr.backward(dr.sum(results[0] + results[1]))
            results += [dr.grad(position), dr.grad(tensor) if suffix != "f8u" else 0]
        whole = getattr(m, f"Array{axes}i")((positions * 9).astype(int).tolist())
        return results, texture.wrap(whole), texture.shape, texture.tensor(), texture.value()

    compare(case, module)


@pytest.mark.parametrize("name", ["Float", "Float16", "Array2f64", "Complex2f", "TensorXf"])
@pytest.mark.parametrize(
    ("rule", "options"),
    [
        ("SGD", {"momentum": 0.5, "nesterov": True}),
        ("RMSProp", {"epsilon": 0.1, "mask_updates": True}),
        ("Adam", {"epsilon": 0.01, "uniform": True}),
        ("AdamW", {"amsgrad": True, "mask_updates": True, "weight_decay": 0.2}),
        ("Muon", {"weight_decay": 0.2}),
    ],
)
def test_optimizers(name, rule, options):
    if rule == "Muon" and name != "TensorXf":
        pytest.skip("Muon takes matrices only.")
    if "uniform" in options and name in ("Array2f64", "Complex2f"):
        options = {**options, "uniform": False}  # Dr.Jit takes one maximum for each lane.
    shape = (4,) if name.startswith("Float") else (2, 4)
    arrays = np.random.default_rng(1).integers(-2, 3, (6, *shape)).astype(float).tolist()

    def case(dr, m):
        dtype = getattr(m, name)
        plain = m.Array2f if name == "Complex2f" else dtype
        opt = getattr(dr.opt, rule)(0.125, {"x": dtype(arrays[0])}, **options)
        scaler = dr.opt.GradScaler(4, growth_interval=2)
        for weights in arrays[1:]:
            loss = dr.sum(plain(opt["x"]) * plain(weights), axis=None)
            # Dr.Jit's scaler fails on nested arrays.
            if dr.depth_v(dtype) == 2:
                dr.backward(loss)
                opt.step(grad_scale=0.5)
            else:
                dr.backward(scaler.scale(loss))
                scaler.step(opt)
        return opt["x"], scaler.scale_factor, list(opt.keys()), opt.learning_rate()

    compare(case)


def test_formatting_and_printing():
    def case(dr, m):
        x = m.Float(1, 2.5, 3)
        tree = {"b": [1, "s", (x, None)], 3: (), "t": m.UInt32(4)}
        with contextlib.redirect_stdout(io.StringIO()) as output:
            dr.print("{} {y=} {{}}", x, y=m.Array2f(x, 1), active=x > 1, end="|")
            dr.switch(m.UInt32(1, 0, 1), [lambda x: dr.print("a {}", x), lambda x: dr.print(x)], x)
            dr.eval()
        wide = dr.arange(m.Int32, 30)
        return output.getvalue(), dr.format(tree), dr.format(wide), dr.format(wide, limit=30)

    compare(case)


def test_allclose():
    def case(dr, m):
        x = m.Float(1, 2, 3)
        pairs = [(x, x * 1.0005), (x, [1, 2, 3.1]), (m.Float16(1), 1.05), (m.Float64(1), 1.0001)]
        pairs += [(m.Matrix2f(1), 1), (m.Array2f(x, 1), [[1, 2, 3], [1, 1, 1]]), ([1, 2], (1, 2))]
        pairs += [(m.TensorXf([[1, 2], [1, 2]]), [[1, 2], [1, 2]]), (x, np.arange(1, 4))]
        return [bool(dr.allclose(a, b)) for a, b in pairs]

    compare(case)
