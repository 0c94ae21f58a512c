# Written by tools/generate_stubs.py. Do not edit.
# fmt: off
# ruff: noqa

from typing import Any

__all__ = [
    "abs",
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "brev",
    "cbrt",
    "ceil",
    "copysign",
    "cos",
    "cosh",
    "digamma",
    "erf",
    "erfc",
    "erfinv",
    "exp",
    "exp2",
    "expm1",
    "floor",
    "fmax",
    "fmin",
    "lgamma",
    "log",
    "log1p",
    "log2",
    "logaddexp",
    "lzcnt",
    "maximum",
    "minimum",
    "mul_hi",
    "popcnt",
    "rcp",
    "round",
    "rsqrt",
    "sigmoid",
    "sin",
    "sinh",
    "softplus",
    "sqrt",
    "tan",
    "tanh",
    "trunc",
    "tzcnt",
]

def abs(arg: Any, /) -> Any: """Returns, for each element, the absolute value, or the magnitude of a complex number or quaternion."""
def acos(arg: Any, /) -> Any: """Returns, for each element, the inverse cosine, which is NaN for real numbers outside [-1, 1]."""
def acosh(arg: Any, /) -> Any: """Returns, for each element, the inverse hyperbolic cosine."""
def asin(arg: Any, /) -> Any: """Returns, for each element, the inverse sine, which is NaN for real numbers outside [-1, 1]."""
def asinh(arg: Any, /) -> Any: """Returns, for each element, the inverse hyperbolic sine."""
def atan(arg: Any, /) -> Any: """Returns, for each element, the inverse tangent."""
def atan2(arg0: Any, arg1: Any, /) -> Any: """Returns, for each element, the angle of the point (x, y) = (arg1, arg0), between -pi and pi."""
def atanh(arg: Any, /) -> Any: """Returns, for each element, the inverse hyperbolic tangent."""
def brev(arg: Any, /) -> Any: """Returns, for each element, the bits in reverse order. A Python integer counts as a UInt32."""
def cbrt(arg: Any, /) -> Any: """Returns, for each element, the cube root."""
def ceil(arg: Any, /) -> Any: """Returns, for each element, the nearest whole number that is not smaller, as a float."""
def copysign(arg0: Any, arg1: Any, /) -> Any: """Returns, for each element, the magnitude of `arg0` with the sign of `arg1`."""
def cos(arg: Any, /) -> Any: """Returns, for each element, the cosine of an angle in radians."""
def cosh(arg: Any, /) -> Any: """Returns, for each element, the hyperbolic cosine."""
def digamma(arg: Any, /) -> Any: """Returns, for each element, the derivative of `lgamma`."""
def erf(arg: Any, /) -> Any: """Returns, for each element, the error function."""
def erfc(arg: Any, /) -> Any: """Returns, for each element, `1 - erf(arg)`, accurately also where that is tiny."""
def erfinv(arg: Any, /) -> Any: """Returns, for each element, the inverse of the error function."""
def exp(arg: Any, /) -> Any: """Returns, for each element, e to the power of `arg`."""
def exp2(arg: Any, /) -> Any: """Returns, for each element, two to the power of `arg`."""
def expm1(arg: Any, /) -> Any: """Returns, for each element, `exp(arg) - 1`, accurately also near zero."""
def floor(arg: Any, /) -> Any: """Returns, for each element, the nearest whole number that is not larger, as a float."""
def fmax(arg0: Any, arg1: Any, /) -> Any: """Returns, for each element, the larger argument, passing over a NaN."""
def fmin(arg0: Any, arg1: Any, /) -> Any: """Returns, for each element, the smaller argument, passing over a NaN."""
def lgamma(arg: Any, /) -> Any: """Returns, for each element, the logarithm of the magnitude of the gamma function."""
def log(arg: Any, /) -> Any: """Returns, for each element, the natural logarithm."""
def log1p(arg: Any, /) -> Any: """Returns, for each element, `log(1 + arg)`, accurately also near zero."""
def log2(arg: Any, /) -> Any: """Returns, for each element, the logarithm to base two."""
def logaddexp(arg0: Any, arg1: Any, /) -> Any: """Returns, for each element, `log(exp(arg0) + exp(arg1))`, without overflow or underflow."""
def lzcnt(arg: Any, /) -> Any: """Returns, for each element, the number of leading zero bits. A Python integer counts as a UInt32."""
def maximum(arg0: Any, arg1: Any, /) -> Any: """Returns, for each element, the larger argument, or NaN if either is NaN."""
def minimum(arg0: Any, arg1: Any, /) -> Any: """Returns, for each element, the smaller argument, or NaN if either is NaN."""
def mul_hi(arg0: Any, arg1: Any, /) -> Any: """Returns, for each element, the upper half of the full product of two integers."""
def popcnt(arg: Any, /) -> Any: """Returns, for each element, the number of set bits. A Python integer counts as a UInt32."""
def rcp(arg: Any, /) -> Any: """Returns, for each element, the reciprocal, or the inverse of a matrix."""
def round(arg: Any, /) -> Any: """Returns, for each element, the nearest whole number as a float, with ties going to even."""
def rsqrt(arg: Any, /) -> Any: """Returns, for each element, one over the square root."""
def sigmoid(arg: Any, /) -> Any: """Returns, for each element, the logistic function `1 / (1 + exp(-arg))`."""
def sin(arg: Any, /) -> Any: """Returns, for each element, the sine of an angle in radians."""
def sinh(arg: Any, /) -> Any: """Returns, for each element, the hyperbolic sine."""
def softplus(arg: Any, /) -> Any: """Returns, for each element, `log(1 + exp(arg))`, without overflow and accurately in both tails."""
def sqrt(arg: Any, /) -> Any: """Returns, for each element, the square root."""
def tan(arg: Any, /) -> Any: """Returns, for each element, the tangent of an angle in radians."""
def tanh(arg: Any, /) -> Any: """Returns, for each element, the hyperbolic tangent."""
def trunc(arg: Any, /) -> Any: """Returns, for each element, the nearest whole number towards zero, as a float."""
def tzcnt(arg: Any, /) -> Any: """Returns, for each element, the number of trailing zero bits. A Python integer counts as a UInt32."""
