"""Fits the polynomials of ir/math and writes ir/math/coefficients.h. Needs mpmath and NumPy.

Usage: python tools/fit_polynomials.py && ./dev format ir/math/coefficients.h

Each fit minimises the largest weighted error. Coefficients are rounded to the target type one at a
time, lowest power first, and the others are fitted again to absorb the rounding.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import mpmath as mp
import numpy as np

mp.mp.dps = 60
Function = Callable[[Any], Any]


class Fit(NamedTuple):
    """A polynomial P close to `target`. Its error times `weight` is the result's relative error."""

    name: str
    comment: str
    target: Function
    weight: Function
    intervals: list[tuple[float, float]]  # For both types, or for Float32 and Float64.
    terms: tuple[int, int]


def minimax(basis: Any, values: Any) -> Any:
    """Returns the combination of the columns closest to `values`, by Lawson's reweighting."""
    weights = np.ones(len(values))
    for _ in range(60):
        root = np.sqrt(weights)
        solution = np.linalg.lstsq(basis * root[:, None], values * root, rcond=None)[0]
        weights *= np.abs(values - basis @ solution) + 1e-40
        weights /= weights.max()
    return solution


def solve(fit: Fit, wide: bool) -> tuple[list[float], float]:
    """Returns the coefficients, lowest power first, and the error in units of half an epsilon."""
    low, high = map(mp.mpf, fit.intervals[-1 if wide else 0])
    count, terms = 300, fit.terms[wide]
    xs = [low + (high - low) * mp.sinpi((i + 0.5) / (2 * count)) ** 2 for i in range(count)]
    weights = np.array([fit.weight(x) for x in xs])
    residual = weights * [fit.target(x) for x in xs]
    # Orthonormal columns, highest power first, so that fixing a coefficient drops the last one.
    columns = [weights * [x**power for x in xs] for power in reversed(range(terms))]
    basis: list[Any] = []
    for column in columns:
        for other in basis:
            column = column - other * mp.fdot(column, other)
        basis.append(column / mp.norm(list(column)))
    coefficients = []
    while basis:
        # Least squares in high precision leaves a remainder that doubles can handle.
        projections = [mp.fdot(residual, column) for column in basis]
        remainder = residual - sum(q * p for p, q in zip(projections, basis, strict=True))
        correction = minimax(np.array(basis, dtype=float).T, remainder.astype(float))
        column = columns.pop()
        exact = (projections[-1] + correction[-1]) / mp.fdot(column, basis.pop())
        coefficients.append(float(exact) if wide else float(np.float32(exact)))
        residual = residual - column * coefficients[-1]
    return coefficients, float(max(abs(residual)) * 2 ** (53 if wide else 24))


def odd(name: str, comment: str, f: Function, end: float, terms: tuple[int, int]) -> Fit:
    """Describes f(x) = x + x^3 P(x^2) for |x| <= end."""
    return Fit(
        name,
        f"{comment} = x + x^3 P(x^2)",
        lambda z: (f(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / f(mp.sqrt(z)),
        [(0, end**2)],
        terms,
    )


def erfinv_ratio(w: Any) -> Any:
    """Returns erfinv(x) / x for w = -log(1 - x^2)."""
    x = mp.sqrt(-mp.expm1(-w))
    return mp.erfinv(x) / x


def relative(
    name: str, comment: str, f: Function, spans: list[tuple[float, float]], terms: tuple[int, int]
) -> Fit:
    """Describes P = f, with the smallest relative error."""
    return Fit(name, comment, f, lambda x: 1 / f(x), spans, terms)


def log_series(u: Any) -> Any:
    """Returns log(1 + f) for u = 2f / (2 + f)."""
    return 2 * mp.atanh(u / 2)


def scaled_erfc(t: Any) -> Any:
    """Returns erfc(x) exp(x^2) (1 + 2x) for t = x / (x + 3)."""
    x = 3 * t / (1 - t)
    return mp.erfc(x) * mp.exp(x * x) * (1 + 2 * x)


DIGAMMA_ZERO = mp.findroot(mp.digamma, 1.46)
HALF_LN2 = [(-0.3467, 0.3467)]
MANTISSA = [(-0.2929, 0.4143)]
FITS = [
    Fit(
        "Exp",
        "exp(x) = 1 + x + x^2 P(x)",
        lambda x: (mp.expm1(x) - x) / x**2,
        lambda x: x**2 / mp.exp(x),
        HALF_LN2,
        (5, 10),
    ),
    Fit(
        "Expm1",
        "exp(x) - 1 = x + x^2 P(x)",
        lambda x: (mp.expm1(x) - x) / x**2,
        lambda x: x**2 / abs(mp.expm1(x)),
        HALF_LN2,
        (5, 10),
    ),
    Fit(
        "Exp2",
        "2^x = 1 + x P(x)",
        lambda x: (2**x - 1) / x,
        lambda x: abs(x) / 2**x,
        [(-0.5, 0.5)],
        (6, 11),
    ),
    Fit(
        "Log",
        "log(1 + x) = x + x^2 P(x)",
        lambda x: (mp.log1p(x) - x) / x**2,
        lambda x: x**2 / abs(mp.log1p(x)),
        MANTISSA,
        (8, 0),
    ),
    odd("LogSeries", "atanh(x)", mp.atanh, 0.1716, (0, 7)),
    Fit(
        "PowLog",
        "2 atanh(x / 2) = x + x^3 (T + P(x^2)), where T is 1/12 rounded to Float32",
        lambda z: (log_series(mp.sqrt(z)) / mp.sqrt(z) - 1) / z - float(np.float32(1 / 12)),
        lambda z: z,
        [(0, 0.3432**2)],
        (4, 8),
    ),
    relative("Cbrt", "cbrt(1 + x) = P(x)", lambda x: mp.cbrt(1 + x), MANTISSA, (5, 5)),
    odd("Sin", "sin(x)", mp.sin, 0.792, (3, 6)),
    Fit(
        "Cos",
        "cos(x) = 1 + x^2 P(x^2)",
        lambda z: (mp.cos(mp.sqrt(z)) - 1) / z,
        lambda z: z / mp.cos(mp.sqrt(z)),
        [(0, 0.792**2)],
        (4, 7),
    ),
    odd("Tan", "tan(x)", mp.tan, 0.792, (6, 14)),
    odd("Asin", "asin(x)", mp.asin, 0.5, (5, 12)),
    odd("Atan", "atan(x)", mp.atan, 1, (8, 19)),
    odd("Sinh", "sinh(x)", mp.sinh, 1, (3, 7)),
    Fit(
        "Erf",
        "-log(1 - erf(x)) = x + x P(x)",
        lambda x: -mp.log(mp.erfc(x)) / x - 1,
        lambda x: x * mp.erfc(x) / mp.erf(x),
        [(0, 4), (0, 6)],
        (8, 23),
    ),
    relative(
        "ErfinvCentre",
        "erfinv(y) = y P(w - 2), where w = -log(1 - y^2)",
        lambda x: erfinv_ratio(x + 2),
        [(-2, 4)],
        (11, 24),
    ),
    relative(
        "ErfinvTail",
        "erfinv(y) = y P(sqrt(w) - 3)",
        lambda x: erfinv_ratio((x + 3) ** 2),
        [(-0.56, 1)],
        (9, 21),
    ),
    relative(
        "ErfinvFarTail",
        "erfinv(y) = y P(sqrt(w) - 5)",
        lambda x: erfinv_ratio((x + 5) ** 2),
        [(-1, 1.01)],
        (0, 18),
    ),
    relative(
        "Lgamma",
        "lgamma(2 + x) = x P(x)",
        lambda x: mp.loggamma(2 + x) / x,
        [(-0.75, 0.25)],
        (10, 20),
    ),
    Fit(
        "Stirling",
        "lgamma(y) = (y - 1/2) (log(y) - 1) + (log(2 pi) - 1) / 2 + P(1 / y^2) / y",
        lambda z: (
            (mp.loggamma(y := z**-0.5) - (y - 0.5) * mp.log(y) + y - mp.log(2 * mp.pi) / 2) * y
        ),
        lambda z: mp.sqrt(z) / mp.loggamma(z**-0.5),
        [(0, 7.25**-2)],
        (2, 5),
    ),
    Fit(
        "Erfc",
        "erfc(y) exp(y^2) (1 + 2y) = 1 + t P(t - 1/2), where t = y / (y + 3)",
        lambda x: (scaled_erfc(x + 0.5) - 1) / (x + 0.5),
        lambda x: (x + 0.5) / scaled_erfc(x + 0.5),
        [(-0.5, 0.278), (-0.5, 0.402)],
        (10, 22),
    ),
    relative(
        "Digamma",
        "digamma(y) = (y - z) P(y - 3/2), where z is its positive zero",
        lambda x: mp.digamma(x + 1.5) / (x + 1.5 - DIGAMMA_ZERO),
        [(-0.5, 0.5)],
        (11, 22),
    ),
    Fit(
        "DigammaSeries",
        "digamma(y) = log(y) - 1 / (2y) + P(1 / y^2) / y^2",
        lambda z: (mp.digamma(y := z**-0.5) - mp.log(y) + 0.5 / y) / z,
        lambda z: z / mp.digamma(z**-0.5),
        [(0, 8**-2)],
        (2, 5),
    ),
]

HEADER = """\
// Generated by tools/fit_polynomials.py. Coefficients start at the lowest power. Each error is that
// of the approximation alone, relative to the result, in units of half an epsilon.

#ifndef IR_MATH_COEFFICIENTS_H_
#define IR_MATH_COEFFICIENTS_H_

namespace tracejit::math {
"""


def main() -> None:
    """Writes the header."""
    lines = [HEADER]
    for fit in FITS:
        lines.append(f"// {fit.comment}")
        for wide in (False, True):
            if fit.terms[wide]:
                coefficients, error = solve(fit, wide)
                name = f"k{fit.name}{64 if wide else 32}"
                low, high = fit.intervals[-1 if wide else 0]
                values = ", ".join(map(repr, coefficients))
                lines.append(f"// P on [{low:.4g}, {high:.4g}], error {error:.2g}.")
                lines.append(f"inline constexpr double {name}[] = {{{values}}};")
                print(f"{name}: {len(coefficients)} terms, error {error:.2g}")
        lines.append("")
    lines.append("}  // namespace tracejit::math\n\n#endif  // IR_MATH_COEFFICIENTS_H_\n")
    (Path(__file__).parent.parent / "ir/math/coefficients.h").write_text("\n".join(lines))


if __name__ == "__main__":
    main()
