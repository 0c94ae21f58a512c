"""Array types, their operators, traits and mathematical functions give what Dr.Jit's do.

Each case is an expression of the library `dr`, a type module `m`, a type `X` and its instances `x`
and `y`. Types, shapes, values and gradients are compared.
"""

import enum
import importlib
import re

import numpy as np
import pytest

LIBRARIES = ("drjit", "tracejit")

# Each input: the module, the type and the shape.
FLAT = [("llvm.ad", "Float", (5,)), ("llvm.ad", "Float64", (5,))]
VECTORS = [("llvm.ad", "Array3f", (3, 5)), ("scalar", "Array3f", (3,))]
DYNAMIC = [("llvm.ad", "ArrayXf", (2, 5)), ("scalar", "ArrayXf64", (5,))]
TENSORS = [("llvm.ad", "TensorXf", (2, 3)), ("scalar", "TensorXf", (2, 3))]
PLAIN = FLAT + VECTORS + DYNAMIC + TENSORS + [("llvm.ad", "Array22f", (2, 2, 5))]
HALVES = [("llvm.ad", "Float16", (5,))]
# Whole packets, since Dr.Jit divides by the zeros that pad the last one.
INTEGERS = [("llvm.ad", name, (16,)) for name in ("Int32", "UInt32", "Int64", "UInt64")]
INTEGERS += [
    ("llvm", "Array2u", (2, 16)),
    ("llvm", "TensorXi", (2, 8)),
    ("scalar", "Array3i", (3,)),
]
COMPLEX = [("llvm.ad", "Complex2f", (2, 5)), ("scalar", "Complex2f64", (2,))]
QUATERNIONS = [("llvm.ad", "Quaternion4f", (4, 30)), ("scalar", "Quaternion4f64", (4,))]
MATRICES = [("llvm.ad", f"Matrix{n}f64", (n, n, 5)) for n in (2, 3, 4)]
MATRICES += [("scalar", "Matrix4f64", (4, 4))]
SPECIAL = COMPLEX + QUATERNIONS + MATRICES
EVERYTHING = PLAIN + HALVES + INTEGERS + SPECIAL


def calls(names, arguments="x"):
    return "\n".join(f"dr.{name}({arguments})" for name in names.split())


CASES = [
    (
        EVERYTHING,
        """
        x + y, x - y + 1, x * y, 2 * x, +x, x == x, x != y
        x.shape, x.ndim, len(x), dr.shape(x), dr.width(x), x.array
        repr(X(x) * 0 + 2), dr.copy(x), dr.square(x), dr.fma(x, y, x), dr.conj(x), dr.real(x)
        dr.zeros(X, x.shape), dr.ones(X, x.shape), dr.full(X, 3, x.shape), dr.empty(X, 3).shape
        dr.zeros_like(x), dr.ones_like(x), dr.empty_like(x).shape, dr.identity(X, 3), X(2)
        dr.opaque(X, 2, 3), dr.opaque(x), dr.select(False, x, y)
        """,
    ),
    (PLAIN + HALVES + SPECIAL, "-x, x / y, 1 / x, x / 3, dr.rcp(x), dr.lerp(x, y, 0.25)"),
    (
        PLAIN + HALVES + INTEGERS,
        """
        x < y, x <= 1, 2 > x, x >= y, abs(x), x**2, x**1, x * 0.5, dr.clip(x, 1, 3)
        dr.minimum(x, y), dr.maximum(x, 2), dr.fmin(x, y), dr.fmax(x, y), dr.mulsign(x, y)
        dr.select(x > y, y, x), dr.select(x > y, 1.5, x), x & (x > y), dr.isnan(x)
        (x < y) | (x > 1), (x < y) & True, (x < y) ^ (x > 1), ~(x < y)
        assign(X(x), x < y, y)
        """,
    ),
    (
        PLAIN + COMPLEX + QUATERNIONS,
        calls("sqrt rsqrt exp exp2 log log2") + "\n x**3, x**-2, x**0.3",
    ),
    (PLAIN + COMPLEX, calls("sin cos tan sinh cosh tanh asinh sincos sincosh") + "\n x**y"),
    (FLAT + VECTORS + TENSORS + COMPLEX, calls("asin acos atanh", "x / 3") + "\n dr.acosh(x + 1)"),
    (FLAT[:1] + VECTORS + COMPLEX, "dr.arg(x - 1)"),
    (COMPLEX + QUATERNIONS, "abs(x), dr.imag(x), dr.normalize(x), dr.isnan(x)"),
    (PLAIN, calls("atan cbrt erf deg2rad rad2deg isinf isfinite")),
    (PLAIN, calls("floor ceil round trunc sign", "dr.detach(x) * 3 - 2")),
    (PLAIN, calls("lgamma erfinv", "dr.detach(x) / 2")),
    (PLAIN, calls("safe_sqrt safe_asin safe_acos", "x * 2 - 1.5")),
    (PLAIN, calls("atan2 hypot copysign power", "x, y - 1")),
    (FLAT + TENSORS + INTEGERS[:6], "dr.step(x, y), dr.select(x > y, 1, 2), X(x < y), x**0"),
    (INTEGERS, "x // y, x % y, x << 2, x >> 1, x & y, x | 5, x ^ y, ~x, 100 // x"),
    (INTEGERS[:2] + INTEGERS[4:5], calls("mul_hi mul_wide", "x << 24, y << 10")),
    ([INTEGERS[1], *INTEGERS[3:5]], calls("popcnt lzcnt tzcnt brev log2i")),
    (PLAIN[:7], "dr.reinterpret_array(dr.uint_array_t(X), dr.detach(x))"),
    (
        FLAT + HALVES + INTEGERS[:4] + TENSORS + DYNAMIC[1:],
        "dr.arange(X, 4), dr.arange(X, 2, 9, 3), list(x)[1]",
    ),
    (FLAT + TENSORS, "dr.linspace(X, -1, 2, 7), dr.linspace(X, 0, 1, 4, endpoint=False)"),
    (
        VECTORS,
        """
        x.x, x.zy, x.xxyz, x[-1], x[1:], list(x), x * y.x, x + [1, 2, 3], x @ y
        dr.cross(x, y), dr.normalize(x), dr.unit_angle(dr.normalize(x), dr.normalize(y))
        dr.diag(x), dr.euler_to_quat(x), dr.rotate(m.Quaternion4f, dr.normalize(x), y.x)
        dr.sh_eval(dr.normalize(x), 9)
        dr.linear_srgb_to_oklab(x), dr.oklab_to_linear_srgb(x)
        m.TensorXf(x), X(m.TensorXf(x)), m.ArrayXf(x), m.Array3f64(x), m.Array33f(x)
        """,
    ),
    (FLAT, "dr.sphdir(x, y), dr.opaque_width(x), m.Array2f(x), m.Matrix2f(x), m.Complex2f(x)"),
    (TENSORS[:1], "dr.linear_srgb_to_oklab(x), dr.oklab_to_linear_srgb(x), x.T, x.mT"),
    (PLAIN, calls("linear_to_srgb srgb_to_linear", "x - 0.5")),
    (PLAIN, calls("linear_to_srgb srgb_to_linear", "x - 0.5, clip=False")),
    (
        QUATERNIONS,
        """
        dr.slerp(dr.normalize(x - 4), dr.normalize(y), 0.3), dr.quat_to_euler(dr.normalize(x))
        dr.quat_apply(x, dr.imag(y))
        dr.quat_to_matrix(dr.matrix_t(x.array), x)
        dr.matrix_to_quat(dr.quat_to_matrix(dr.matrix_t(x.array), dr.normalize(X(x.array - 1))))
        """,
    ),
    (
        MATRICES,
        """
        x @ y, x @ y[0], y[0] @ x, x * y[1], x.T, x[0, 1], dr.matmul(x, y), m.Matrix3f64(x)
        dr.det(x), dr.diag(x), dr.trace(x), dr.frob(x), dr.polar_decomp(dr.detach(x))
        """,
    ),
    (MATRICES[2:], "(parts := dr.transform_decompose(dr.detach(x))), dr.transform_compose(*parts)"),
]


def assign(target, key, value):
    target[key] = value
    return target


def describe(dr, result):
    """Returns the types in `result` and its numbers, as two flat lists."""
    if isinstance(result, tuple | list):
        parts = [describe(dr, item) for item in result]
        return [n for names, _ in parts for n in names], [v for _, values in parts for v in values]
    if isinstance(result, str | type | enum.Enum) or result is None:
        return [re.sub("drjit|tracejit", "", str(result))], []
    return describe(dr, type(result))[0], [result]


def run(library, source, expression):
    dr = importlib.import_module(library)
    m = importlib.import_module(f"{library}.{source[0]}")
    cls = getattr(m, source[1])
    values = np.random.default_rng(0).uniform(0.2, 1.7, (2, *source[2]))
    if dr.is_complex_v(cls):
        values = [np.array(real + 1j * imaginary) for real, imaginary in values]
    x, y = (cls(np.ceil(v * 9) if dr.is_integral_v(cls) else v) for v in values)
    dr.enable_grad(x, y)
    names, results = describe(dr, eval(expression, {**locals(), "X": cls, "assign": assign}))
    # By rows, since Dr.Jit exports the padding of a scalar Matrix3f64.
    numbers = [
        np.array(list(r) if dr.is_matrix_v(r) and not dr.is_jit_v(r) else r) for r in results
    ]
    for result in filter(dr.grad_enabled, results):
        dr.set_grad(result, dr.detach(result))
        dr.enqueue(dr.ADMode.Backward, result)
        dr.traverse(dr.ADMode.Backward, dr.ADFlag.ClearVertices)
        numbers += [np.array(dr.grad(x)), np.array(dr.grad(y))]
        dr.clear_grad((x, y))
    return names, numbers


@pytest.mark.parametrize(
    ("source", "expression"),
    [
        pytest.param(source, line.strip(), id=f"{source[0]}.{source[1]}: {line.strip()}")
        for sources, lines in CASES
        for source in sources
        for line in lines.strip().splitlines()
    ],
)
def test_expression(source, expression):
    (names, expected), (our_names, actual) = (run(name, source, expression) for name in LIBRARIES)
    assert our_names == names
    tolerance = 2e-2 if "16" in source[1] else 2e-4
    for i, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), i
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance, err_msg=str(i))


@pytest.mark.parametrize("module", ["scalar", "llvm", "llvm.ad"])
def test_every_trait_of_every_type(module):
    theirs, ours = map(importlib.import_module, LIBRARIES)
    traits = [name for name in dir(theirs) if name.endswith(("_t", "_v"))]
    traits += "epsilon one_minus_epsilon recip_overflow smallest largest".split()
    types, our_types = (importlib.import_module(f"{name}.{module}") for name in LIBRARIES)
    differences = []
    for name in dir(types):
        if name.startswith("_") or not theirs.is_array_v(getattr(types, name)):
            continue
        for trait in traits:
            try:
                expected = describe(theirs, getattr(theirs, trait)(getattr(types, name)))
            except (TypeError, RuntimeError):
                continue  # Dr.Jit has no such type, or the trait takes more arguments.
            actual = describe(ours, getattr(ours, trait)(getattr(our_types, name)))
            if actual != expected:
                differences.append((trait, name, actual, expected))
    assert not differences


def test_constants():
    theirs, ours = map(importlib.import_module, LIBRARIES)
    for name, value in vars(theirs).items():
        if isinstance(value, float):
            np.testing.assert_equal(getattr(ours, name), value, name)
