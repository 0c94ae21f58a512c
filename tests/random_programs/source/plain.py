"""Runs a program as plain Python, once for each lane, on dual numbers. It uses no tracejit."""

import math
from types import SimpleNamespace


class Dual:
    """A value, and its derivative along the program's direction."""

    __slots__ = ("tangent", "value")

    def __init__(self, value, tangent=0.0):
        self.value, self.tangent = value, tangent

    def __add__(self, other):
        other = dual(other)
        return Dual(self.value + other.value, self.tangent + other.tangent)

    __radd__ = __add__

    def __neg__(self):
        return Dual(-self.value, -self.tangent)

    def __sub__(self, other):
        return self + -other

    def __mul__(self, other):
        a, b = self, dual(other)
        return Dual(a.value * b.value, a.tangent * b.value + a.value * b.tangent)

    def __truediv__(self, other):
        return self * Dual(1 / other.value, -other.tangent / other.value**2)

    def __lt__(self, other):
        return self.value < other


def dual(value):
    return value if isinstance(value, Dual) else Dual(float(value))


def elementwise(function, derivative):
    def apply(x):
        if isinstance(x, list):
            return [apply(element) for element in x]
        return Dual(function(x.value), derivative(x.value) * x.tangent)

    return apply


class Vector(list):
    def __init__(self, *components):
        super().__init__(components)

    x = property(lambda self: self[0], lambda self, value: self.__setitem__(0, value))


class Local(list):
    def write(self, value, index, active=True):
        scatter(self, value, index, active)


class PCG32:
    """The generator of O'Neill (2014), with 32 random bits in each float."""

    def __init__(self, state, sequence):
        self.state, self.increment = 0, 2 * sequence + 1
        self.next_uint32()
        self.state += state
        self.next_uint32()

    def next_uint32(self):
        old = self.state
        self.state = (old * 6364136223846793005 + self.increment) % 2**64
        bits, rotation = ((old >> 18 ^ old) >> 27) % 2**32, old >> 59
        return (bits >> rotation | bits << 32 - rotation) % 2**32

    def next_float64(self):
        return Dual(self.next_uint32() / 2**32)


def scatter(target, value, index, active=True):
    if active:
        target[index] = value


def scatter_add(target, value, index, active=True):
    scatter(target, target[index] + value, index, active)


def switch(index, targets, *args, active=True, mode=None):
    return targets[index](*args) if active else (Dual(0.0), 0)


exp = elementwise(math.exp, math.exp)
log = elementwise(math.log, lambda x: 1 / x)
sqrt = elementwise(math.sqrt, lambda x: 0.5 / math.sqrt(x))


def solve(matrix, vector):
    (a, b, c, d), (x, y) = matrix, vector
    return Vector((d * x - b * y) / (a * d - b * c), (a * y - c * x) / (a * d - b * c))


def polar(matrix):
    """The rotation alone."""
    a, b, c, d = matrix
    length = sqrt((a + d) * (a + d) + (c - b) * (c - b))
    cosine, sine = (a + d) / length, (c - b) / length
    return [[[cosine, -sine], [sine, cosine]]]


LIBRARY = SimpleNamespace(
    linalg=SimpleNamespace(solve=solve, polar=polar),
    logaddexp=lambda a, b: log(exp(a) + exp(b)),
    syntax=lambda f=None, recursive=False: f or (lambda f: f),
    hint=lambda condition, **options: condition,
    func=lambda f: f,
    switch=switch,
    sin=elementwise(math.sin, math.cos),
    cos=elementwise(math.cos, lambda x: -math.sin(x)),
    sqrt=sqrt,
    square=lambda x: x * x,
    select=lambda mask, a, b: a if mask else b,
    zeros=lambda kind, size: [kind(0)] * size,
    gather=lambda kind, source, index, active=True: source[index] if active else kind(0),
    scatter=scatter,
    scatter_add=scatter_add,
    alloc_local=lambda kind, size, value: Local([value] * size),
)


def namespace(program, lane):
    """Returns the globals with which the module starts."""
    inputs = {
        name: list(map(Dual, values, program.direction.get(name, [0.0] * len(values))))
        for name, values in program.inputs.items()
    }
    return inputs | {
        "tj": LIBRARY,
        "Float": dual,
        "UInt32": int,
        "Bool": bool,
        "Vector": Vector,
        "Matrix": lambda *entries: list(map(dual, entries)),
        "Box": SimpleNamespace,
        "seeded": lambda seed: PCG32(seed + lane, 7 + lane),
        "x": inputs["x"][lane],
        "w": inputs["w"][0],
        "lane": lane,
        "sink": [Dual(0.0)] * 3,
        "counts": [0] * 3,
        "memo": [Dual(0.25)] * program.width,
    }


def run(program, code):
    """Returns the elements of each array: the results, `memo`, the sinks and `counts`."""
    own, shared = [], []
    for lane in range(program.width):
        scope = namespace(program, lane)
        exec(code, scope)
        results, sinks = scope["main"]()
        own.append([*results, scope["memo"][lane]])
        shared.append([*sinks, scope["counts"]])
    arrays = [[dual(x) for x in lanes] for lanes in zip(*own, strict=True)]
    for copies in zip(*shared, strict=True):
        arrays.append([sum(terms, Dual(0.0)) for terms in zip(*copies, strict=True)])
    return arrays
