"""Evaluates and differentiates one expression of x, y, z and w in tracejit, mpmath and PyTorch.

An expression gives a number, a vector, a complex number or a matrix, whose parts are its outputs.
Points are arrays with a row for each variable. Values have the axes (output, point), and each order
of derivative adds an axis of variables before the last.
"""

import math

import numpy as np
import pytest

import tracejit as tj

VARIABLES = "xyzw"
SUFFIXES = {np.float16: "16", np.float32: "", np.float64: "64"}


def _call(expression, names, arguments):
    return eval(expression, {**names, **dict(zip(VARIABLES, arguments, strict=False))})


def _parts(value):
    if tj.is_tensor_v(value):
        return [value.array]
    if tj.is_quaternion_v(value):
        return [value.w, value.y]
    return [value] if tj.depth_v(value) == 1 else [leaf for x in value for leaf in _parts(x)]


class Traced:
    """An expression in the types of the module `T`."""

    def __init__(self, T, expression, points):
        suffix = SUFFIXES[points.dtype.type]
        self.flat, self.count = getattr(T, f"Float{suffix}"), points.shape[1]
        self.arguments = tuple(self.flat(np.ascontiguousarray(row)) for row in points)

        def make(name, *entries):
            return tj.replace_type_t(getattr(T, f"{name}f"), tj.type_v(self.flat))(*entries)

        names = vars(tj) | {
            "vector": lambda *x: make(f"Array{len(x)}", *x),
            "stack": lambda *x: make("TensorX", make(f"Array{len(x)}", *x)),
            "complex": lambda re, im: make("Complex2", re, im),
            # The quaternions re + im j are a copy of the complex numbers.
            "quaternion": lambda re, im: make("Quaternion4", 0, im, 0, re),
            "matrix": lambda *x: make("Matrix2", *x),
        }
        self.function = lambda *x: _parts(_call(expression, names, x))

    def derivative(self, function, mode):
        """Returns the function that gives the derivative of each output by each variable."""

        def units(size):
            return [[1 if i == k else None for i in range(size)] for k in range(size)]

        def forward(*x):
            columns = [tj.jvp(function, x, tuple(unit))[1] for unit in units(len(x))]
            return [entry for row in zip(*columns, strict=True) for entry in row]

        def reverse(*x):
            y, pullback = tj.vjp(function, *x)
            return [entry for unit in units(len(y)) for entry in pullback(unit)]

        return {"forward": forward, "reverse": reverse}[mode]

    def __call__(self, *modes):
        """Returns the values, after differentiating in each of `modes`."""
        function = self.function
        for mode in modes:
            function = self.derivative(function, mode)
        outputs = function(*self.arguments)
        tj.eval(outputs)
        rows = [np.broadcast_to(y.numpy(), self.count) for y in outputs]
        return np.array(rows, float).reshape(-1, *[len(self.arguments)] * len(modes), self.count)


def _exact_names(mp):
    def norm(v, axis=0):
        return mp.norm(v)

    def var(v, axis=0):
        return mp.norm(v - sum(v) / len(v)) ** 2 / len(v)

    def polar_decomp(a):
        p = mp.sqrtm(a.T * a)
        return a * p**-1, p

    def to_srgb(x):
        return 12.92 * x if x <= 0.0031308 else 1.055 * x ** (1 / mp.mpf(2.4)) - 0.055

    return vars(mp) | {
        "cbrt": lambda x: mp.sign(x) * mp.cbrt(abs(x)),
        "complex": mp.mpc,
        "exp2": lambda x: mp.exp(x * mp.ln2),
        "lerp": lambda a, b, t: a + (b - a) * t,
        "lgamma": lambda x: mp.loggamma(x).real,
        "linear_to_srgb": to_srgb,
        "log2": lambda x: mp.log(x) / mp.ln2,
        "logaddexp": lambda a, b: mp.log(mp.exp(a) + mp.exp(b)),
        "matrix": lambda *x: mp.matrix([x[:2], x[2:]]),
        "norm": norm,
        "normalize": lambda v: v / (mp.norm(v) if isinstance(v, mp.matrix) else abs(v)),
        "polar_decomp": polar_decomp,
        "prod": lambda v, axis=0: mp.fprod(v),
        "quaternion": mp.mpc,
        "rcp": lambda x: x**-1,
        "rsqrt": lambda x: 1 / mp.sqrt(x),
        "safe_acos": mp.acos,
        "safe_asin": mp.asin,
        "safe_sqrt": mp.sqrt,
        "softplus": lambda x: mp.log1p(mp.exp(x)),
        "srgb_to_linear": lambda x: x / 12.92 if x <= 0.04045 else ((x + 0.055) / 1.055) ** 2.4,
        "stack": lambda *x: mp.matrix(x),
        "std": lambda v, axis=0: mp.sqrt(var(v)),
        "unit_angle": lambda a, b: mp.acos(mp.fdot(a, b)),
        "var": var,
        "vector": lambda *x: mp.matrix(x),
    }


def exact(expression, points, order, bits):
    """Returns the values and the derivatives up to `order`, from differences of `bits` bits."""
    mp = pytest.importorskip("mpmath")
    names = _exact_names(mp)

    def values(x):
        y = _call(expression, names, x)
        parts = (
            [y.real, y.imag] if isinstance(y, mp.mpc) else y if isinstance(y, mp.matrix) else [y]
        )
        return np.array([mp.re(part) for part in parts], object)

    def derivative(function):
        def differences(x):
            columns = []
            for i, at in enumerate(x):
                step = mp.ldexp(min(abs(at) or min(filter(None, map(abs, x)), default=1), 1), -80)
                above, below = ([*x[:i], at + h, *x[i + 1 :]] for h in (step, -step))
                columns.append((function(above) - function(below)) / (2 * step))
            return np.stack(columns, axis=-1)

        return differences

    def rounded(y):
        return float(y) if abs(y) < 2**1024 else math.copysign(math.inf, mp.sign(y))

    results, function = [], values
    with mp.workprec(bits):
        for _ in range(order + 1):
            columns = [function([mp.mpf(float(x)) for x in point]) for point in points.T]
            results.append(np.frompyfunc(rounded, 1, 1)(np.stack(columns, axis=-1)).astype(float))
            function = derivative(function)
    return results


def in_pytorch(expression, points):
    """Returns the values and the first derivatives, in double precision."""
    torch = pytest.importorskip("torch")

    def stack(*x):
        return torch.stack(torch.broadcast_tensors(*map(torch.as_tensor, x)))

    def norm(v, axis=0):
        return torch.linalg.vector_norm(v, dim=0)

    names = vars(torch) | {
        "max": lambda v, axis: v.amax(0),
        "min": lambda v, axis: v.amin(0),
        "norm": norm,
        "normalize": lambda v: v / norm(v),
        "power": torch.pow,
        "prod": lambda v, axis=0: v.prod(0),
        "quaternion": torch.complex,
        "rcp": torch.reciprocal,
        "stack": stack,
        "std": lambda v, axis=0: v.std(0, correction=0),
        "unit_angle": lambda a, b: 2 * torch.atan2(norm(a - b), norm(a + b)),
        "var": lambda v, axis=0: v.var(0, correction=0),
        "vector": stack,
    }
    x = [torch.tensor(row, dtype=torch.float64, requires_grad=True) for row in points]
    y = _call(expression, names, x)
    parts = [y.real, y.imag] if y.is_complex() else list(y.reshape(-1, points.shape[1]))
    slopes = [torch.autograd.grad(part.sum(), x, retain_graph=True) for part in parts]
    return torch.stack(parts).detach().numpy(), np.array([[g.numpy() for g in s] for s in slopes])
