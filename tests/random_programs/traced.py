"""Runs a program with tracejit."""

import functools
import operator

import tracejit as dr

from .generator import CROWD, CROWD_RADIUS, FLOATS, LOCAL_SIZE, MODULUS, ROUNDS, STAIR_EDGES

UNARY = {
    "sin": lambda x: dr.sin(2 * x),
    "tanh": dr.tanh,
    "bump": lambda x: dr.exp(-x * x),
    "soft_abs": lambda x: dr.sqrt(x * x + 0.25) - 1,
    "neg": lambda x: -x,
    "root_if_positive": lambda x: dr.select(x > 0.1234, dr.sqrt(x), 0.5 * x),
}
BINARY = {
    "mean": lambda a, b: (a + b) / 2,
    "sub": lambda a, b: (a - b) * 0.6,
    "mul": lambda a, b: dr.sin(a * b),
    "ratio": lambda a, b: a / dr.fma(b, b, 1),
    "min": dr.minimum,
    "max": dr.maximum,
}


@functools.cache
def stairs(types):
    """Each step is a triangle that reaches from one edge far to the right, and is one higher."""
    corners = [
        (x, y, k) for k, edge in enumerate(STAIR_EDGES) for x, y in [(edge, -1), (9, 0), (edge, 1)]
    ]
    return dr.geometry.Mesh(
        types.TensorXf(corners), [[k, k + 1, k + 2] for k in range(0, len(corners), 3)]
    )


class Group:
    """A state is the group's floats and then its integer. Floats may have width 1."""

    def __init__(self, types, x, scalar):
        self.width = len(x)
        self.lane = dr.arange(types.UInt32, self.width)
        self.state = (x, dr.sin(x * scalar), scalar, self.lane)
        self.local = dr.alloc_local(types.Float64, LOCAL_SIZE, value=x)
        self.memo = dr.full(types.Float64, 0.25, self.width)

    def assign(self, k, value):
        self.state = (*self.state[:k], value, *self.state[k + 1 :])


class Traced:
    def __init__(self, types, program, inputs):
        self.types, self.program = types, program
        self.Float = types.Float64
        self.groups = [Group(types, x, inputs[0]) for x in inputs]
        self.sink = dr.zeros(self.Float, program.widths[2])
        self.group, self.tables = None, {}
        self.stairs = stairs(types)
        self.crowd = dr.geometry.Grid(types.Array1f64(self.Float(CROWD)), CROWD_RADIUS)
        self.functions = [dr.func(self.function(block)) for block in program.functions]

    def array(self, name):
        group = self.groups[name[0]]
        value = group.state[name[1]]
        return (
            self.Float(value)
            if len(value) == group.width
            else value + dr.zeros(self.Float, group.width)
        )

    def position(self, state, index, size, wide=False):
        if index[0] == 0 and not wide:
            return self.types.UInt32(index[1] % size)
        return (index[0] * state[-1] + index[1]) % size

    def holds(self, state, condition):
        match condition:
            case None:
                return True
            case "integer", divisor:
                return state[-1] % divisor == 0
        return self.value(state, condition[1]) < condition[2]

    def value(self, state, expression):
        match expression:
            case "var", k:
                return state[k]
            case "const", c:
                return self.Float(c)
            case "scalar", k:
                return self.tables[0, k]
            case "gather", name, index, active:
                table = self.tables[name]
                position = self.position(state, index, len(table))
                return dr.gather(self.Float, table, position, self.holds(state, active))
            case "neighbours", name, index, active, count, packed:
                table, mask = self.tables[name], self.holds(state, active)
                count = min(count, len(table))
                row = self.position(state, index, len(table) // count)
                if packed:
                    values = dr.gather(getattr(self.types, f"Array{count}f64"), table, row, mask)
                else:
                    first = count * row
                    values = [dr.gather(self.Float, table, first + k, mask) for k in range(count)]
                return sum(values) / count
            case "layer", name, transposed, has_bias, a, b:
                column = dr.nn.view(self.tables[name])
                rows = min(column.shape[0] // 2, 3)
                matrix = column[:]
                matrix.shape = (2, rows) if transposed else (rows, 2)
                matrix.stride = matrix.shape[1]
                x = dr.nn.CoopVec(self.value(state, a), self.value(state, b))
                y = dr.nn.matvec(matrix, x, column[:rows] if has_bias else None, transposed)
                return sum(dr.sin(y)) / rows
            case ("memo",):
                return dr.gather(self.Float, self.group.memo, self.group.lane)
            case "local", index:
                return self.group.local.read(self.position(state, index, LOCAL_SIZE))
            case "stair", a:
                x = dr.tanh(self.value(state, a))
                hit = self.stairs.intersect(self.types.Array3f(x, 0, 9), (0, 0, -1))
                return x * self.Float(dr.select(hit.valid, hit.face + 1, 0)) / 4
            case "crowd", a:
                p = self.types.Array1f64(self.value(state, a))
                return (
                    self.crowd.sum(self.Float, lambda _, r: (1 - (r.x / CROWD_RADIUS) ** 2) ** 3, p)
                    / 4
                )
            case "unary", name, a:
                return UNARY[name](self.value(state, a))
            case "binary", name, a, b:
                return BINARY[name](self.value(state, a), self.value(state, b))
        _, condition, a, b = expression
        return dr.select(self.holds(state, condition), self.value(state, a), self.value(state, b))

    def function(self, block):
        return lambda *state: self.run_block(state, block)

    def run_loop(self, state, mode, least, spread, condition, body):
        trips = least + state[-1] % spread if spread > 1 else self.types.UInt32(least)
        _, *state = dr.while_loop(
            (self.types.UInt32(0), *state),
            lambda i, *state: (i < trips) & self.holds(state, condition),
            lambda i, *state: (i + 1, *self.run_block(state, body)),
            mode=mode,
        )
        return state

    def run_block(self, state, block):
        state = list(state)
        for statement in block:
            match statement:
                case "set", k, expression:
                    state[k] = self.Float(self.value(state, expression))
                case "stir", k, expression, c:
                    u = self.value(state, expression)
                    for _ in range(ROUNDS):
                        state[k] = state[k] * 0.5 + dr.sin(state[k] + u + c) * 0.4
                case "call", k:
                    state = list(self.functions[k](*self.copies(state)))
                case "count", step:
                    state[-1] = (state[-1] * 3 + step) % MODULUS
                case "add", expression, index, active:
                    position = self.position(state, index, len(self.sink), wide=True)
                    dr.scatter_add(
                        self.sink,
                        self.value(state, expression),
                        position,
                        self.holds(state, active),
                    )
                case "write", expression, index, active:
                    position = self.position(state, index, LOCAL_SIZE)
                    self.group.local.write(
                        self.value(state, expression), position, self.holds(state, active)
                    )
                case "remember", expression:
                    dr.scatter(self.group.memo, self.value(state, expression), self.group.lane)
                case "loop", *arguments:
                    state = self.run_loop(self.copies(state), *arguments)
                case "branch", mode, condition, then, otherwise:
                    arms = self.function(then), self.function(otherwise)
                    state = list(
                        dr.if_stmt(
                            self.copies(state), self.holds(state, condition), *arms, mode=mode
                        )
                    )
                case "switch", mode, targets:
                    distinct = {id(target): self.function(target) for target in targets}
                    functions = [distinct[id(target)] for target in targets]
                    index, arguments = state[-1] % len(targets), self.copies(state)
                    if len(targets) % 2:
                        state = list(dr.switch(index, functions, *arguments, mode=mode))
                    else:
                        objects = dr.ObjectArray(functions, index)
                        state = list(dr.dispatch(objects, operator.call, *arguments, mode=mode))
        return tuple(state)

    @staticmethod
    def copies(state):
        """Closures refer to the same objects, and must go on seeing their values."""
        return tuple(type(x)(x) for x in state)

    def run_repeated(self, kind, count, budget, steps):
        """The states are passed as arguments, and the sink is captured."""

        def exchange(states):
            for group, state in zip(self.groups, states, strict=True):
                group.state = state

        def body(states):
            before = [group.state for group in self.groups], self.group, self.tables
            exchange(states)
            for step in steps:
                self.run_step(step)
            states = [group.state for group in self.groups]
            exchange(before[0])
            self.group, self.tables = before[1:]
            return states

        def same_widths(states):
            """A carry may widen, but not narrow."""
            return [
                tuple(
                    new + dr.zeros(type(new), len(old)) if len(new) < len(old) else new
                    for old, new in zip(*pair, strict=True)
                )
                for pair in zip(states, body(states), strict=True)
            ]

        states = [self.copies(group.state) for group in self.groups]
        if kind == "checkpoint":
            states = dr.checkpoint(body)(states)
        elif kind == "scan":
            states, _ = dr.scan(
                lambda s, _: (same_widths(s), None), states, None, count, memory_budget=budget
            )
        else:
            first = self.types.UInt32(0), states
            _, states = dr.iterate(
                lambda s: s[0] < count,
                lambda s: (s[0] + 1, same_widths(s[1])),
                first,
                max_iterations=5,
            )
        exchange(states)

    def run_step(self, step):
        match step:
            case "lanes", group, block:
                self.tables = {(g, k): self.array((g, k)) for g in range(3) for k in range(FLOATS)}
                self.group = self.groups[group]
                self.group.state = self.run_block(self.group.state, block)
            case "reduce", op, source, k:
                self.groups[0].assign(k, dr.sin(getattr(dr, op)(self.array(source))))
            case "scatter", op, source, name, index:
                target = self.array(name)
                position = self.position(self.groups[source[0]].state, index, len(target))
                code = {"add": dr.ReduceOp.Add, "max": dr.ReduceOp.Max, "set": dr.ReduceOp.Identity}
                # The reference lets the highest lane win, which a GPU promises only under the flag.
                ordered = op == "set" and dr.backend_v(target) == dr.JitBackend.CUDA
                with dr.scoped_set_flag(dr.JitFlag.Deterministic, ordered):
                    dr.scatter_reduce(code[op], target, self.array(source), position)
                self.groups[name[0]].assign(name[1], target)
            case "repeat", *arguments:
                self.run_repeated(*arguments)
            case "drain", k:
                self.groups[2].assign(k, dr.sin(self.sink))
            case "eval", source:
                dr.eval(self.groups[source[0]].state[source[1]])

    def run(self):
        """Returns all arrays, and their weighted sum."""
        for step in self.program.steps:
            self.run_step(step)
        arrays = [self.sink]
        for g, group in enumerate(self.groups):
            arrays += [self.array((g, k)) for k in range(FLOATS)]
            arrays += [group.memo, group.local.read(group.state[-1] % LOCAL_SIZE)]
        loss = self.Float(0)
        for number, x in enumerate(arrays):
            phase = self.program.weight_seed + number + 0.7 * dr.arange(self.Float, len(x))
            loss += dr.sum(dr.sin(x + phase))
        return arrays, loss
