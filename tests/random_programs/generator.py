"""Makes random programs, as nested tuples.

A program has three groups of lanes, of widths 1, n and m. Each group has `FLOATS` variables, one
integer, a local array, and a `memo` array with an element for each lane. All groups add into one
`sink` of size m. Blocks of statements run on the lanes of one group; between them, whole arrays are
reduced and scattered. Values stay bounded and are compared only with random constants, so rounding
cannot change the path that a lane takes. A block may also be a function, which any group calls.
Steps may be repeated by a scan.
"""

import random
from dataclasses import dataclass

FLOATS = 3
LOCAL_SIZE = 3
MODULUS = 11
# The rounds of a `stir`: enough operations to make a real call of the arm or function around it.
ROUNDS = 9

# A `stair` multiplies a value by the number of these edges below it, as a ray finds them.
STAIR_EDGES = [-0.6171875, -0.2109375, 0.1640625, 0.5546875]
# A `crowd` adds up a smooth kernel over those of these points that a grid finds within the radius.
CROWD, CROWD_RADIUS = [-0.8, -0.45, -0.3, 0.05, 0.1, 0.6, 0.95], 0.5

UNARY = ["sin", "tanh", "bump", "soft_abs", "neg", "root_if_positive"]
BINARY = ["mean", "sub", "mul", "ratio", "min", "max"]


@dataclass
class Program:
    widths: list[int]
    inputs: list[list[float]]
    direction: list[list[float]]
    functions: list[list[tuple]]
    steps: list[tuple]
    weight_seed: float


class Generator:
    def __init__(self, seed, wide):
        self.rng = random.Random(seed)
        self.wide = wide
        # Most programs leave these out, since a loop that reads what it writes is not symbolic.
        self.uses_memo = self.rng.random() < 0.2
        self.uses_local = self.rng.random() < 0.4
        self.uses_layers = seed % 4 == 1
        self.functions = []

    def pick(self, **weights):
        return self.rng.choices(list(weights), list(weights.values()))[0]

    def constant(self):
        return self.rng.uniform(-0.9, 0.9)

    def variable(self):
        return self.rng.randrange(FLOATS)

    def index(self):
        """(a, b) stands for (a * integer + b) modulo the size, and a = 0 for a uniform index."""
        return self.rng.randrange(3), self.rng.randrange(5)

    def condition(self, depth=1):
        kind = self.pick(less=3, integer=2, scalar=1)
        if kind == "integer":
            return kind, self.rng.randrange(2, 4)
        if kind == "scalar":
            return "less", ("scalar", self.variable()), self.constant()
        return kind, self.expression(depth), self.constant()

    def maybe_condition(self):
        return self.condition(0) if self.rng.random() < 0.3 else None

    def expression(self, depth):
        deeper = 4 if depth > 0 else 0
        kind = self.pick(
            var=4,
            const=0.5,
            scalar=1,
            gather=1.5,
            neighbours=1.5 * self.wide,
            memo=self.uses_memo,
            local=self.uses_local,
            unary=deeper,
            binary=2 * deeper,
            select=deeper / 3,
            stair=deeper / 20,
            crowd=deeper / 40,
            layer=deeper * self.uses_layers,
        )
        match kind:
            case "var" | "scalar":
                return kind, self.variable()
            case "const":
                return kind, self.constant()
            case "gather":
                source = self.rng.randrange(3), self.variable()
                return kind, source, self.index(), self.maybe_condition()
            case "neighbours":
                # The mean of up to four elements in a row, which have one range check if packed.
                source = self.rng.randrange(1, 3), self.variable()
                count, packed = self.rng.randrange(2, 5), self.rng.random() < 0.5
                return kind, source, self.index(), self.maybe_condition(), count, packed
            case "layer":
                # A matrix and perhaps a bias from the start of an array, applied to two values.
                source = self.rng.randrange(1, 3), self.variable()
                transposed, has_bias = (self.rng.random() < 0.5 for _ in "ab")
                operands = self.expression(depth - 1), self.expression(depth - 1)
                return kind, source, transposed, has_bias, *operands
            case "memo":
                return (kind,)
            case "local":
                return kind, self.index()
            case "stair" | "crowd":
                return kind, self.expression(depth - 1)
            case "unary":
                return kind, self.rng.choice(UNARY), self.expression(depth - 1)
            case "binary":
                operands = self.expression(depth - 1), self.expression(depth - 1)
                return kind, self.rng.choice(BINARY), *operands
        return kind, self.condition(0), self.expression(depth - 1), self.expression(depth - 1)

    def statement(self, depth, in_symbolic):
        nested = 1.5 if depth > 0 else 0
        kind = self.pick(
            set=5,
            count=1,
            add=1,
            remember=self.uses_memo,
            write=1.5 * self.uses_local,
            loop=1.3 * nested,
            branch=nested,
            switch=nested / 2,
            stir=1.5 if self.wide else 0.2,
            call=1.5 * bool(self.functions),
        )
        mode = "symbolic" if in_symbolic or self.rng.random() < 0.8 else "evaluated"

        def block():
            return self.block(depth - 1, mode == "symbolic")

        match kind:
            case "set":
                return kind, self.variable(), self.expression(2)
            case "stir":
                return self.stir()
            case "call":
                return kind, self.rng.randrange(len(self.functions))
            case "count":
                return kind, self.rng.randrange(1, 5)
            case "add" | "write":
                return kind, self.expression(1), self.index(), self.maybe_condition()
            case "remember":
                return kind, self.expression(1)
            case "loop":
                # It runs `least` times, and up to `spread - 1` more by the lane's integer.
                least, spread = self.rng.randrange(3), self.rng.randrange(1, 4)
                return kind, mode, least, spread, self.maybe_condition(), block()
            case "branch":
                return kind, mode, self.condition(), block(), block()
        targets = [self.perhaps_large(block())]
        for _ in range(self.rng.randrange(1, 5 if self.wide else 3)):
            match self.pick(new=2, same=1, similar=2):
                case "new":
                    targets.append(self.perhaps_large(block()))
                case "same":
                    targets.append(targets[0])
                case "similar":
                    targets.append(self.similar(targets[-1]))
        return kind, mode, targets

    def stir(self):
        return "stir", self.variable(), self.expression(0), self.constant()

    def perhaps_large(self, block):
        return [*block, self.stir()] if self.rng.random() < 0.5 else block

    def similar(self, code):
        """The same code with other constants, and at times other tables."""
        match code:
            case float():
                return self.constant()
            case "gather", (group, _), *rest if self.rng.random() < 0.5:
                return "gather", (group, self.variable()), *self.similar(rest)
            case tuple() | list():
                return type(code)(map(self.similar, code))
        return code

    def define(self):
        """Adds a function, which may call the earlier ones."""
        self.functions.append(self.perhaps_large(self.block(self.rng.randrange(2), True)))

    def block(self, depth, in_symbolic):
        return [self.statement(depth, in_symbolic) for _ in range(self.rng.randrange(1, 4))]

    def step(self, in_symbolic=False):
        kind = self.pick(lanes=5, reduce=1.5, scatter=1.5, drain=0.7, eval=0.7)
        source = self.rng.randrange(1, 3), self.variable()
        match kind:
            case "lanes":
                group = self.rng.choice([0, 1, 1, 2, 2])
                return kind, group, self.block(self.rng.choice([1, 2, 2, 3]), in_symbolic)
            case "reduce":
                return kind, self.rng.choice(["sum", "prod", "max"]), source, self.variable()
            case "scatter":
                target = self.rng.randrange(3), self.variable()
                return kind, self.rng.choice(["add", "set", "max"]), source, target, self.index()
            case "drain":
                return kind, self.variable()
        return kind, source

    def repeat(self, depth):
        """Steps on whole arrays, as a scan with a memory budget, an iteration or a checkpoint."""
        steps = [self.step(in_symbolic=True) for _ in range(self.rng.randrange(1, 3))]
        if depth > 0 and self.rng.random() < 0.4:
            steps.insert(self.rng.randrange(len(steps) + 1), self.repeat(depth - 1))
        kind = self.pick(scan=4, iterate=1, checkpoint=2)
        count = 1 if kind == "checkpoint" else self.rng.randrange(4 if depth else 3)
        return "repeat", kind, count, self.rng.choice([None, 0]), steps


def generate(seed, wide=False):
    """A wide program has several packets and heavy blocks, so that compiled code regroups lanes."""
    generator = Generator(seed, wide)
    rng = generator.rng
    widths = [1, rng.choice([2, 3, 5, 5, 18]), rng.choice([2, 3, 4])]
    if wide:
        # No more than one thread takes, so that the highest lane wins a plain scatter.
        widths[1] = rng.choice([50, 64])
    inputs, direction = ([[generator.constant() for _ in range(w)] for w in widths] for _ in "ab")
    for _ in range(rng.choice([0, 0, 1, 2])):
        generator.define()
    steps = [generator.step() for _ in range(rng.randrange(2, 5))]
    weight_seed = rng.random()
    # A step of a scan cannot read values, as a loop that is not symbolic does, or carry a local.
    if seed % 3 == 0 and not generator.uses_memo and not generator.uses_local:
        steps.insert(rng.randrange(len(steps) + 1), generator.repeat(1))
    return Program(widths, inputs, direction, generator.functions, steps, weight_seed)
