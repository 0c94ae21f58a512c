"""Makes the text of random expressions, whose only effect is to draw random numbers.

Floats stay small and are compared only with random constants, so rounding cannot change the path
that a lane takes. Integers stay small and are never negative.
"""

from .state import LOCAL_SIZE

TABLE_SIZE = 4
MODULUS = 11

UNARY = ["tj.sin({})", "tj.cos({})", "(-{})", "tj.sqrt(tj.square({}) + 0.25)"]
BINARY = ["(({} + {}) * 0.5)", "(({} - {}) * 0.6)", "tj.sin({} * {})", "({} / (tj.square({}) + 1))"]
# With linear algebra, whose derivatives are rules of their own.
RARE_BINARY = [
    "(tj.logaddexp({}, {}) * 0.5)",
    "tj.linalg.solve(Matrix(2, tj.sin({}), 0.5, -2), Vector({}, 1)).x",
    "tj.linalg.polar(Matrix(2, {}, -0.5, 2 + tj.sin({})))[0][1][0]",
]

# Enough operations to make a call of the arm or function around it.
STIR = """\
def stir(v, c):
    for _ in range(9):
        v = v * 0.5 + tj.sin(v + c) * 0.4
    return v
"""


class Expressions:
    """Attributes:
    in_place: Whether the program has augmented assignments. On arrays these reach every name
        of the object, so only programs without them give an array several names.
    reads_memo: Whether it reads back the array in which each lane has an element to write.
    """

    def __init__(self, rng):
        self.rng = rng
        self.in_place = rng.random() < 0.5
        self.reads_memo = rng.random() < 0.1

    def pick(self, **weights):
        return self.rng.choices(list(weights), list(weights.values()))[0]

    def chance(self, probability):
        return self.rng.random() < probability

    def constant(self):
        return f"{self.rng.uniform(-0.9, 0.9):.6f}"

    def number(self, names):
        """A Python float."""
        if names.positions and self.chance(0.3):
            return f"({self.rng.choice(names.positions)} * {self.constant()})"
        if names.settings and self.chance(0.7):
            return self.rng.choice(names.settings)
        return self.constant()

    def integer(self, names):
        a, b = (self.rng.choice(2 * names.integers + names.fixed_integers) for _ in "ab")
        match self.pick(name=3, affine=3, sum=1, const=0.7):
            case "name":
                return a
            case "affine":
                return f"(({a} * {self.rng.randrange(1, 5)} + {self.rng.randrange(5)}) % {MODULUS})"
            case "sum":
                return f"(({a} + {b}) % {MODULUS})"
        return f"UInt32({self.rng.randrange(4)})"

    def index(self, names, size):
        return f"{self.integer(names)} % {size}"

    def mask(self, names, depth=1):
        kind = self.pick(
            less=3,
            integer=4,
            name=4 * bool(names.masks),
            both=depth,
            folds=1.2 * depth,
            uniform=0.4,
        )
        match kind:
            case "less":
                return f"({self.float(names, depth)} < {self.constant()})"
            case "integer":
                test = self.rng.choice(["% 2 == 0", "% 2 == 1", "% 3 != 0", "> 1"])
                return f"({self.integer(names)} {test})"
            case "name":
                return self.rng.choice(names.masks)
            case "both":
                return f"({self.mask(names, 0)} {self.rng.choice('&|^')} {self.mask(names, 0)})"
            case "folds":
                forms = ["Bool(True)", "Bool(False)", "({} & False)", "({} | True)"]
                forms += ["(lane != lane)", "(UInt32(1) < 2)"]
                return self.rng.choice(forms).format(self.mask(names, 0))
        return f"(w < {self.constant()})"

    def condition(self, names):
        """A mask, or at times a Python bool."""
        if names.positions and self.chance(0.2):
            return f"{self.rng.choice(names.positions)} == 1"
        return (
            f"{self.number(names)} < {self.constant()}" if self.chance(0.06) else self.mask(names)
        )

    def active(self, names):
        """Perhaps a last argument that turns lanes off."""
        return f", {self.mask(names)}" if self.chance(0.3) else ""

    def float(self, names, depth=1):
        deeper = 3 if depth > 0 else 0
        kind = self.pick(
            name=5,
            const=0.4,
            integer=0.3,
            gather=1.2,
            memo=1.5 * self.reads_memo,
            draw=2 * bool(names.generators),
            local=2 * bool(names.locals),
            unary=deeper,
            binary=2 * deeper,
            scaled=deeper,
            select=deeper / 4,
        )

        def operand():
            return self.float(names, depth - 1)

        match kind:
            case "name":
                copies = tuple(f"Float({name})" for name in names.components)
                return self.rng.choice(2 * (names.floats + copies) + names.fixed_floats)
            case "const":
                return f"Float({self.number(names)})"
            case "integer":
                return f"(Float({self.integer(names)}) * 0.1)"
            case "gather":
                table, index = self.rng.choice(names.tables), self.index(names, TABLE_SIZE)
                return f"tj.gather(Float, {table}, {index}{self.active(names) if depth else ''})"
            case "memo":
                return "tj.gather(Float, memo, lane)"
            case "draw":
                return f"{self.rng.choice(names.generators)}()"
            case "local":
                return f"{self.rng.choice(names.locals)}[{self.index(names, LOCAL_SIZE)}]"
            case "unary":
                return self.rng.choice(UNARY).format(operand())
            case "binary":
                forms = RARE_BINARY if self.chance(0.03) else BINARY
                return self.rng.choice(forms).format(operand(), operand())
            case "scaled":
                return f"({operand()} * {self.number(names)} + {self.constant()})"
        return f"tj.select({self.mask(names, 0)}, {operand()}, {operand()})"

    def new_float(self, names, depth=1, heavy=0.08):
        """A float that may be given a name."""
        value = self.float(names, depth)
        if self.chance(heavy):
            return f"stir({value}, {self.number(names)})"
        is_name = value in names.floats + names.fixed_floats
        return f"Float({value})" if is_name and self.in_place else value

    def new_integer(self, names):
        value = self.integer(names)
        is_name = value in names.integers + names.fixed_integers
        return f"UInt32({value})" if is_name and self.in_place else value
