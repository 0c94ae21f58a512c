"""Mathematical constants, and the limits of the floating-point types."""

import math

from .._arrays.traits import is_array_v, is_float_v, itemsize_v

__all__ = [
    "e", "epsilon", "four_pi", "inf", "inv_four_pi", "inv_log_two", "inv_pi", "inv_sqrt_four_pi",
    "inv_sqrt_pi", "inv_sqrt_two", "inv_sqrt_two_pi", "inv_two_pi", "largest", "log_two", "nan",
    "newaxis", "one_minus_epsilon", "pi", "recip_overflow", "smallest", "sqrt_four_pi", "sqrt_pi",
    "sqrt_two", "sqrt_two_pi", "two_pi",
]  # fmt: skip

e = math.e
inf = math.inf
nan = math.nan
newaxis = None
pi = math.pi
two_pi = 2 * pi
four_pi = 4 * pi
inv_pi = 1 / pi
inv_two_pi = inv_pi / 2
inv_four_pi = inv_pi / 4
log_two = math.log(2)
inv_log_two = 1 / log_two
sqrt_two = math.sqrt(2)
inv_sqrt_two = sqrt_two / 2
# Written out, since a root of the rounded pi is off in the last place.
sqrt_pi = 1.7724538509055160273
sqrt_two_pi = 2.5066282746310005024
sqrt_four_pi = 2 * sqrt_pi
inv_sqrt_pi = 0.56418958354775628695
inv_sqrt_two_pi = 0.39894228040143267794
inv_sqrt_four_pi = inv_sqrt_pi / 2

# By size in bytes: the bits of precision, and the exponent of the first power of two out of range.
_FORMATS = {2: (11, 16), 4: (24, 128), 8: (53, 1024)}


def _format(call: str, arg: object) -> tuple[int, int]:
    if not is_float_v(arg):
        name = (arg if isinstance(arg, type) else type(arg)).__name__
        raise TypeError(f"tracejit.{call}(): needs a floating-point type, not {name}.")
    return _FORMATS[itemsize_v(arg) if is_array_v(arg) else 8]


def epsilon(arg: object, /) -> float:
    """Returns the largest relative error of rounding to a float type: half of NumPy's `eps`."""
    return math.ldexp(1, -_format("epsilon", arg)[0])


def one_minus_epsilon(arg: object, /) -> float:
    """Returns the largest value of a float type that is below one."""
    return 1 - math.ldexp(1, -_format("one_minus_epsilon", arg)[0])


def recip_overflow(arg: object, /) -> float:
    """Returns the largest value of a float type whose reciprocal is infinite."""
    return math.ldexp(1, -_format("recip_overflow", arg)[1])


def smallest(arg: object, /) -> float:
    """Returns the smallest positive value of a float type that is not denormal."""
    return math.ldexp(1, 2 - _format("smallest", arg)[1])


def largest(arg: object, /) -> float:
    """Returns the largest finite value of a float type."""
    exponent = _format("largest", arg)[1]
    return math.ldexp(one_minus_epsilon(arg), exponent)
