"""Every function and its derivatives at zeros, bounds, ties, poles and tails, in both modes and in
all precisions: against mpmath where it is smooth, and against PyTorch and the manual where not."""

import itertools
import re
from pathlib import Path

import numpy as np
import pytest
from expressions import Traced, exact, in_pytorch
from numpy import inf, nan
from numpy.testing import assert_allclose

TYPES = [np.float16, np.float32, np.float64]
MODES = ["forward", "reverse"]
# Enough for differences at the smallest numbers of each type.
BITS = {np.float16: 300, np.float32: 900, np.float64: 2600}


def sizes(info):
    """From a denormal to near the largest number, with those whose squares just do not fit."""
    tiny, huge = float(info.tiny), float(info.max)
    return [tiny / 8, tiny * 3, tiny**0.5 / 50, 0.3, 1.7, huge**0.5 * 9, huge / 5]


def signed(values):
    return [sign * x for x in values for sign in (1, -1)]


def line(values):
    return lambda info: [[x] for x in values(info)]


def rays(*directions, which=range(7)):
    return lambda info: [np.multiply(d, sizes(info)[k]) for d in directions for k in which]


def tails(info):
    """Up to where exp overflows."""
    return signed(np.log(float(info.max)) * np.array([0.02, 0.06, 0.12, 0.3, 0.45, 0.9]))


POSITIVE = line(lambda info: [*sizes(info), 1])
NONZERO = line(lambda info: signed([*sizes(info), 1]))
REAL = line(lambda info: [0, *signed([*sizes(info), 1]), *tails(info)])
TAILS = line(lambda info: [0, *signed(sizes(info)[:5]), *tails(info)])
UNIT = line(lambda info: [0, *signed([*sizes(info)[:4], 0.99, 1 - float(info.eps)])])
FRACTIONS = line(lambda info: [float(info.tiny), 0.002, 0.03, 0.5, 0.99])
PLANE = rays((0.6, 0.8), (-1, 0.01), (1, 0), (0, -1))
OFF_AXES = rays((0.6, 0.8), (-1, 0.25), (0.25, -1))
# Without the sizes where the derivative of a quaternion's direction, which the test does not see,
# overflows or dwarfs the others.
OFF_AXES_WITH_DIRECTION = rays((0.6, 0.8), (-1, 0.25), (0.25, -1), which=[2, 3, 4, 6])
SPACE = rays((1, -0.5, 0.25), (0, 0, 1), (1, 1, 0))


def near_origin(info):
    return [np.multiply(d, size) for d in [(0.6, 0.8), (-1, 0.25)] for size in sizes(info)[1:5]]


def pairs(info):
    """Two numbers of any sizes."""
    return list(itertools.product(sizes(info), signed(sizes(info)[::2])))


def whole_powers(info):
    """Among them, those where the square of x**-2 is out of range but its slope is not."""
    return [*sizes(info)[:5], float(info.max) ** -0.3, float(info.max) ** 0.3, sizes(info)[-1]]


def powers(info):
    return [*itertools.product(sizes(info)[1:], [-1.5, 0, 0.5, 1, 2]), (1, 100), (0.5, 9.5)]


# Each expression, the points where it is smooth, and its error in units of the type's epsilon. The
# larger errors are those of an intermediate result, times the function's condition number.
SMOOTH = [
    *((f"{f}(x)", REAL, 8) for f in "sin cos tan atan asinh tanh".split()),
    *((f"{f}(x)", TAILS, 8) for f in "exp exp2 sinh cosh".split()),
    *((f"{f}(x)", POSITIVE, 8) for f in "sqrt rsqrt log log2".split()),
    *((f"{f}(x)", NONZERO, 8) for f in "abs rcp cbrt".split()),
    *((f"{f}(x)", UNIT, 8) for f in "asin acos atanh safe_asin safe_acos".split()),
    *((f"{f}(x)", FRACTIONS, 16) for f in "linear_to_srgb srgb_to_linear".split()),
    *((f"x**{n}", line(lambda info: signed(whole_powers(info))), 8) for n in (-3, -2, 3)),
    ("acosh(x)", line(lambda info: [1 + float(info.eps), 1.01, *sizes(info)[4:]]), 8),
    ("erf(x)", line(lambda info: [0, *signed([*sizes(info)[:5], 3, 9, 26])]), 8),
    ("erfinv(x)", line(lambda info: [0, *signed([1e-4, 0.3, 0.99, 1 - float(info.eps)])]), 64),
    ("lgamma(x)", line(lambda info: [1e-4, 0.5, 3, 1000, -0.001, -0.99, -4.25]), 16),
    *((f"{f}(x)", TAILS, 8) for f in "expm1 sigmoid softplus".split()),
    ("log1p(x)", line(lambda info: [0, *sizes(info), -sizes(info)[2], -0.3, -0.99]), 8),
    ("erfc(x)", line(lambda info: [0, *signed([*sizes(info)[:5], 3, 9, 26])]), 8),
    ("digamma(x)", line(lambda info: [0.01, 0.5, 1.4616, 3, 1000, -0.01, -0.99, -4.25]), 8),
    ("logaddexp(x, y)", lambda info: [(t, y) for t in tails(info) for y in (0, t)], 8),
    ("safe_sqrt(x)", line(lambda info: sizes(info)[3:]), 8),
    ("x / y", pairs, 8),
    ("atan2(y, x)", OFF_AXES, 8),
    ("atan2(y, x)", pairs, 8),
    ("hypot(x, y)", PLANE, 8),
    ("hypot(x, y)", pairs, 8),
    ("power(x, y)", powers, 8),
    ("lerp(x, y, z)", lambda info: [(s, -s / 2, t) for s in sizes(info) for t in (0, 0.25, 1)], 8),
    # What a slope is multiplied by may be as extreme as the slope.
    ("asinh(exp(x))", TAILS, 16),
    *((f"{f}(exp(x))", line(lambda info: tails(info)[:-2]), 16) for f in "atan rcp rsqrt".split()),
    ("acosh(exp(x))", line(lambda info: np.abs(tails(info))[2:]), 16),
    ("log(1 / (1 + exp(x)))", line(lambda info: np.abs(tails(info))), 16),
    ("norm(vector(x, y, z))", SPACE, 8),
    ("norm([x, y, z])", SPACE, 8),
    ("norm(stack(x, y, z), axis=0)", SPACE, 8),
    ("normalize(vector(x, y, z))", SPACE, 8),
    ("std(vector(x, y, z))", SPACE, 8),
    ("std(stack(x, y, z), axis=0)", SPACE, 8),
    ("var(stack(x, y, z), axis=0)", SPACE, 8),
    ("prod(stack(x, y, z), axis=0)", lambda info: [(0, 2, 3), (0, 0, 3), (0.5, -4, 3)], 8),
    (
        "unit_angle(vector(cos(x), sin(x)), vector(1, 0))",
        line(lambda info: [float(info.tiny) * 8, float(info.eps), 0.3, 2, 3.1]),
        8,
    ),
    ("rcp(matrix(x, y, z, w))", lambda info: [(300, 1, -2, 400), (0.003, 0, 0.001, 0.004)], 8),
    ("polar_decomp(matrix(x, y, z, w))[0]", lambda info: [(1, 0, 0, 1), (2, 1, 3, -1)], 32),
    *(
        (f"{f}({kind}(x, y))", points, 16)
        for kind, off_axes in [("complex", OFF_AXES), ("quaternion", OFF_AXES_WITH_DIRECTION)]
        for functions, points in [
            ("abs rcp normalize", PLANE),
            ("sqrt rsqrt log asinh atan atanh", off_axes),
            ("exp sin cos tan sinh cosh tanh asin acos acosh", near_origin),
        ]
        for f in functions.split()
    ),
    *((f"{kind}(y, 2 * x) / {kind}(x, y)", PLANE, 16) for kind in ("complex", "quaternion")),
    ("complex(x, y) ** complex(0.5, 1)", near_origin, 1024),
]


def assert_accurate(actual, expected, usable, info, error):
    """Compares at each point, beside the largest entry there, unless that overflows."""
    largest = np.abs(expected).reshape(-1, expected.shape[-1]).max(axis=0)
    usable = usable & (largest < info.max)
    assert usable.any()
    bound = error * (float(info.eps) * largest + float(info.smallest_subnormal))
    with np.errstate(invalid="ignore"):
        is_wrong = usable & ~(np.abs(actual - expected) <= bound)
    at = np.unique(np.nonzero(is_wrong)[-1])
    assert not at.size, f"at points {at}: {actual[..., at]} instead of {expected[..., at]}"


def bits_for(expression, dtype):
    # These take long in mpmath, and are not asked at the smallest numbers.
    return 400 if re.match("lgamma|digamma|erfinv|polar", expression) else BITS[dtype]


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(("expression", "where", "error"), SMOOTH, ids=[row[0] for row in SMOOTH])
def test_values_and_slopes_are_accurate_wherever_they_fit(T, expression, where, error, dtype):
    info = np.finfo(dtype)
    points = np.array(where(info), dtype).T
    values, slopes = exact(expression, points, 1, bits_for(expression, dtype))
    traced = Traced(T, expression, points)
    fits = np.abs(values).max(axis=0) < info.max
    assert_accurate(traced(), values, fits, info, error)
    for mode in MODES:
        assert_accurate(traced(mode), slopes, fits, info, error)


@pytest.mark.parametrize(("expression", "where", "error"), SMOOTH, ids=[row[0] for row in SMOOTH])
def test_second_derivatives_are_accurate_in_every_pair_of_modes(T, expression, where, error):
    """Double precision at the points of half precision, where no second derivative is extreme."""
    points = np.array(where(np.finfo(np.float16)), np.float16).astype(float).T
    _, slopes, curvatures = exact(expression, points, 2, 400)
    traced = Traced(T, expression, points)
    size = np.abs(curvatures).max(axis=(0, 1, 2)) + np.abs(slopes).max(axis=(0, 1)) * 1e-4 + 1e-30
    for modes in itertools.product(MODES, repeat=2):
        assert_allclose(traced(*modes) / size, curvatures / size, atol=1e-6, err_msg=str(modes))


SPECIAL = [0, 1, -1, 2, inf, -inf]
FINITE = [0, 1, -1, 2]
LIKE_PYTORCH = [
    *(
        (f"{f}(x)", SPECIAL)
        for f in """abs sqrt rsqrt rcp exp exp2 log log2 sin cos tan asin acos atan sinh cosh tanh
        asinh acosh atanh erf erfc erfinv expm1 log1p sigmoid floor ceil round trunc""".split()
    ),
    *((f"x**{n}", SPECIAL) for n in (-2, -1, 0.5, 1, 2, 2.5)),
    *((f"{f}(x, y)", SPECIAL) for f in "atan2 hypot logaddexp".split()),
    *((f"{f}(x, y)", FINITE) for f in "power copysign".split()),
    ("lgamma(x)", [0, 1, 2, inf]),
    ("x / y", SPECIAL),
    ("clip(x, 0, 1)", SPECIAL),
    ("lerp(x, y, z)", FINITE),
    *((f"{f}(vector(x, y, z))", FINITE) for f in "norm normalize std var prod".split()),
    *((f"{f}(stack(x, y, z), axis=0)", FINITE) for f in "norm std var prod min max".split()),
    ("unit_angle(vector(x, y), vector(z, w))", [0, 1, -1]),
    ("abs(quaternion(x, y))", FINITE),
    *((f"{f}(complex(x, y))", FINITE) for f in "abs rcp exp sin cos tan tanh sqrt log".split()),
    ("complex(x, y) / complex(z, w)", FINITE),
    ("complex(x, y) ** complex(z, w)", [0, 1, 2]),
]


@pytest.mark.parametrize(("expression", "values"), LIKE_PYTORCH, ids=[r[0] for r in LIKE_PYTORCH])
def test_special_points_give_pytorchs_numbers(T, expression, values):
    count = len(set(re.findall(r"\b[xyzw]\b", expression)))
    points = np.array(list(itertools.product(values, repeat=count)), float).T
    their_values, their_slopes = in_pytorch(expression, points)
    is_defined = ~np.isnan(their_values).any(axis=0)
    for dtype in TYPES:
        traced = Traced(T, expression, points.astype(dtype))
        tolerance = dict.fromkeys(["rtol", "atol"], 16 * float(np.finfo(dtype).eps))
        assert_allclose(traced()[:, is_defined], their_values[:, is_defined], **tolerance)
        # An infinite complex slope has no particular parts.
        is_complex = "complex" in expression
        known = (
            np.isfinite(their_slopes).all(axis=(0, 1)) if is_complex else ~np.isnan(their_slopes)
        )
        known = np.broadcast_to(known & is_defined, their_slopes.shape)
        for mode in MODES:
            assert_allclose(traced(mode)[known], their_slopes[known], **tolerance, err_msg=mode)


def rows_of_the_manual():
    page = (Path(__file__).parents[2] / "docs" / "accuracy.md").read_text()
    section = page.partition("## Derivatives at special points")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| (`.*`) \| (.*?) \| (.*?) \|.*\|$", section, re.MULTILINE)
    return [(code, *row[1:]) for row in rows for code in re.findall("`(.*?)`", row[0])]


def numbers(cell):
    return np.array(
        [eval(x.replace("∞", "inf"), {"inf": inf, "NaN": nan}) for x in cell.split(";")]
    )


def test_the_manual_has_its_table():
    assert len(rows_of_the_manual()) > 30


@pytest.mark.parametrize(("expression", "at", "derivative"), rows_of_the_manual())
def test_the_manual_gives_the_derivatives_at_special_points(T, expression, at, derivative):
    points = numbers(at).reshape(at.count(";") + 1, -1).T
    expected = np.broadcast_to(numbers(derivative).T, points.shape)
    for dtype, mode in itertools.product(TYPES, MODES):
        slopes = Traced(T, expression, points.astype(dtype))(mode)[0]
        assert_allclose(slopes, expected, rtol=2e-3, err_msg=f"{dtype.__name__}, {mode}")
