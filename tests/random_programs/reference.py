"""Runs a program one lane at a time, with Python's control flow and derivatives by calculus."""

import math
from functools import reduce

import numpy as np

from .generator import CROWD, CROWD_RADIUS, FLOATS, LOCAL_SIZE, MODULUS, ROUNDS, STAIR_EDGES


class Jet:
    """A value with its gradient, and the derivatives of both along the program's direction."""

    __slots__ = ("gradient", "hessian_vector", "tangent", "value")

    def __init__(self, value, tangent=0.0, gradient=0.0, hessian_vector=0.0):
        self.value, self.tangent = value, tangent
        self.gradient, self.hessian_vector = gradient, hessian_vector

    def chain(self, value, first, second):
        curvature = first * self.hessian_vector + (second * self.tangent) * self.gradient
        return Jet(value, first * self.tangent, first * self.gradient, curvature)

    def affine(self, scale, offset=0.0):
        return self.chain(scale * self.value + offset, scale, 0.0)

    def __add__(self, other):
        return Jet(
            self.value + other.value,
            self.tangent + other.tangent,
            self.gradient + other.gradient,
            self.hessian_vector + other.hessian_vector,
        )

    def __mul__(self, other):
        a, b = self, other
        cross = a.tangent * b.gradient + b.tangent * a.gradient
        return Jet(
            a.value * b.value,
            a.tangent * b.value + a.value * b.tangent,
            a.gradient * b.value + a.value * b.gradient,
            a.hessian_vector * b.value + a.value * b.hessian_vector + cross,
        )


def sin(x):
    return x.chain(math.sin(x.value), math.cos(x.value), -math.sin(x.value))


def tanh(x):
    t = math.tanh(x.value)
    return x.chain(t, 1 - t * t, -2 * t * (1 - t * t))


def exp(x):
    return x.chain(*[math.exp(x.value)] * 3)


def power(x, p):
    v = x.value
    return x.chain(v**p, p * v ** (p - 1), p * (p - 1) * v ** (p - 2))


def larger(a, b):
    return a if a.value > b.value else b


UNARY = {
    "sin": lambda x: sin(x.affine(2)),
    "tanh": tanh,
    "bump": lambda x: exp((x * x).affine(-1)),
    "soft_abs": lambda x: power((x * x).affine(1, 0.25), 0.5).affine(1, -1),
    "neg": lambda x: x.affine(-1),
    "root_if_positive": lambda x: power(x, 0.5) if x.value > 0.1234 else x.affine(0.5),
}
BINARY = {
    "mean": lambda a, b: (a + b).affine(0.5),
    "sub": lambda a, b: (a + b.affine(-1)).affine(0.6),
    "mul": lambda a, b: sin(a * b),
    "ratio": lambda a, b: a * power((b * b).affine(1, 1), -1),
    "min": lambda a, b: a if a.value <= b.value else b,
    "max": larger,
}
COMBINE = {
    "add": Jet.__add__,
    "sum": Jet.__add__,
    "prod": Jet.__mul__,
    "set": lambda old, new: new,
    "max": larger,
}


class Lane:
    def __init__(self, floats, integer):
        self.floats, self.integer = floats, integer
        self.local = [floats[0]] * LOCAL_SIZE
        self.memo = Jet(0.25)

    def position(self, index, size):
        return (index[0] * self.integer + index[1]) % size


class Reference:
    def __init__(self, program):
        self.program = program
        basis = iter(np.eye(sum(program.widths)))
        inputs = [
            [Jet(x, u, next(basis)) for x, u in zip(xs, us, strict=True)]
            for xs, us in zip(program.inputs, program.direction, strict=True)
        ]
        self.groups = [
            [Lane([x, sin(x * inputs[0][0]), inputs[0][0]], k) for k, x in enumerate(xs)]
            for xs in inputs
        ]
        self.sink = [Jet(0.0)] * program.widths[2]
        self.tables = {}

    def array(self, name):
        return [lane.floats[name[1]] for lane in self.groups[name[0]]]

    def holds(self, lane, condition):
        match condition:
            case None:
                return True
            case "integer", divisor:
                return lane.integer % divisor == 0
        return self.value(lane, condition[1]).value < condition[2]

    def value(self, lane, expression):
        match expression:
            case "var", k:
                return lane.floats[k]
            case "const", c:
                return Jet(c)
            case "scalar", k:
                return self.tables[0, k][0]
            case "gather", name, index, active:
                table = self.tables[name]
                return (
                    table[lane.position(index, len(table))]
                    if self.holds(lane, active)
                    else Jet(0.0)
                )
            case "neighbours", name, index, active, count, _:
                table = self.tables[name]
                count = min(count, len(table))
                first = count * lane.position(index, len(table) // count)
                row = table[first : first + count] if self.holds(lane, active) else []
                return sum(row, Jet(0.0)).affine(1 / count)
            case "layer", name, transposed, has_bias, a, b:
                table, x, y = self.tables[name], self.value(lane, a), self.value(lane, b)
                rows, total = min(len(table) // 2, 3), Jet(0.0)
                for i in range(rows):
                    first, second = table[i::rows][:2] if transposed else table[2 * i : 2 * i + 2]
                    total += sin(first * x + second * y + (table[i] if has_bias else Jet(0.0)))
                return total.affine(1 / rows)
            case ("memo",):
                return lane.memo
            case "local", index:
                return lane.local[lane.position(index, LOCAL_SIZE)]
            case "stair", a:
                x = tanh(self.value(lane, a))
                return x.affine(sum(edge < x.value for edge in STAIR_EDGES) / 4)
            case "crowd", a:
                x = self.value(lane, a)
                offsets = [x.affine(-1 / CROWD_RADIUS, point / CROWD_RADIUS) for point in CROWD]
                terms = [power((r * r).affine(-1, 1), 3) for r in offsets if abs(r.value) < 1]
                return sum(terms, Jet(0.0)).affine(0.25)
            case "unary", name, a:
                return UNARY[name](self.value(lane, a))
            case "binary", name, a, b:
                return BINARY[name](self.value(lane, a), self.value(lane, b))
        _, condition, a, b = expression
        return self.value(lane, a if self.holds(lane, condition) else b)

    def run_block(self, lane, block):
        for statement in block:
            match statement:
                case "set", k, expression:
                    lane.floats[k] = self.value(lane, expression)
                case "stir", k, expression, c:
                    v, u = lane.floats[k], self.value(lane, expression)
                    for _ in range(ROUNDS):
                        v = v.affine(0.5) + sin((v + u).affine(1, c)).affine(0.4)
                    lane.floats[k] = v
                case "call", k:
                    self.run_block(lane, self.program.functions[k])
                case "count", step:
                    lane.integer = (lane.integer * 3 + step) % MODULUS
                case "add", expression, index, active if self.holds(lane, active):
                    self.sink[lane.position(index, len(self.sink))] += self.value(lane, expression)
                case "write", expression, index, active if self.holds(lane, active):
                    lane.local[lane.position(index, LOCAL_SIZE)] = self.value(lane, expression)
                case "remember", expression:
                    lane.memo = self.value(lane, expression)
                case "loop", _, least, spread, condition, body:
                    for _ in range(least + lane.integer % spread):
                        if not self.holds(lane, condition):
                            break
                        self.run_block(lane, body)
                case "branch", _, condition, then, otherwise:
                    self.run_block(lane, then if self.holds(lane, condition) else otherwise)
                case "switch", _, targets:
                    self.run_block(lane, targets[lane.integer % len(targets)])

    def run_step(self, step):
        match step:
            case "lanes", group, block:
                self.tables = {(g, k): self.array((g, k)) for g in range(3) for k in range(FLOATS)}
                for lane in self.groups[group]:
                    self.run_block(lane, block)
            case "reduce", op, source, k:
                self.groups[0][0].floats[k] = sin(reduce(COMBINE[op], self.array(source)))
            case "scatter", op, source, (group, k), index:
                target = self.groups[group]
                for lane, value in zip(self.groups[source[0]], self.array(source), strict=True):
                    floats = target[lane.position(index, len(target))].floats
                    floats[k] = COMBINE[op](floats[k], value)
            case "repeat", _, count, _, steps:
                for inner in count * steps:
                    self.run_step(inner)
            case "drain", k:
                for lane, value in zip(self.groups[2], self.sink, strict=True):
                    lane.floats[k] = sin(value)

    def run(self):
        """Returns the values of all arrays, and a Jet of their weighted sum."""
        for step in self.program.steps:
            self.run_step(step)
        arrays = [self.sink]
        for lanes in self.groups:
            arrays += [[lane.floats[k] for lane in lanes] for k in range(FLOATS)]
            arrays.append([lane.memo for lane in lanes])
            arrays.append([lane.local[lane.integer % LOCAL_SIZE] for lane in lanes])
        loss = Jet(0.0)
        for number, array in enumerate(arrays):
            for k, x in enumerate(array):
                loss += sin(x.affine(1, self.program.weight_seed + number + 0.7 * k))
        return [[x.value for x in array] for array in arrays], loss
