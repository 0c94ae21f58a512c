"""The ways in which a program can keep a value, and what a piece of its code can see of them."""

import dataclasses
from dataclasses import dataclass

LOCAL_SIZE = 3


@dataclass(frozen=True)
class Names:
    """Expressions, by what code may do with them."""

    floats: tuple[str, ...] = ()  # Read and assign.
    integers: tuple[str, ...] = ()
    components: tuple[str, ...] = ()  # The same, but the array that is read must be copied.
    fixed_floats: tuple[str, ...] = ()  # Only read.
    fixed_integers: tuple[str, ...] = ()
    masks: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()  # Python floats, which only unconditional code assigns.
    positions: tuple[str, ...] = ()  # Python integers.
    tables: tuple[str, ...] = ()  # Gather from.
    sinks: tuple[str, ...] = ()  # Add into.
    generators: tuple[str, ...] = ()  # Call for a random number.
    locals: tuple[str, ...] = ()  # Index.
    actions: tuple[str, ...] = ()  # Call with a float, for the effect.

    def __add__(self, other):
        return Names(**{name: mine + getattr(other, name) for name, mine in vars(self).items()})

    def plus(self, **more):
        return dataclasses.replace(self, **{k: (*getattr(self, k), v) for k, v in more.items()})


@dataclass(frozen=True)
class Holder:
    """Variables that are either globals, or locals of `main` which its closures capture.

    In `setup`, each F, I and C stands for a new float array, integer array and Python float.
    """

    setup: str
    names: Names
    classes: str = ""
    hidden: tuple[str, ...] = ()  # Results beyond the names.


# Generated methods are added to this class.
THING = """\
class Thing:
    def __init__(self, value, hidden):
        self.value, self.__hidden, self.gain = value, hidden, 0.25
    def push(self, amount):
        self.__hidden = self.__hidden * 0.5 + amount
    def peek(self):
        return Float(self.__hidden)
"""
INSIDE_THING = Names(
    floats=("self.value", "self.__hidden"), settings=("self.gain",), actions=("self.push",)
)

HOLDERS = {
    "variable": Holder("g = F", Names(floats=("g",))),
    "integer": Holder("n = I", Names(integers=("n",))),
    "setting": Holder("scale = C", Names(settings=("scale",))),
    "list": Holder("items = [F, F]", Names(floats=("items[0]", "items[-1]"))),
    "dict": Holder(
        "entries = {'f': F, 'i': I, 'c': C}",
        Names(floats=("entries['f']",), integers=("entries['i']",), settings=("entries['c']",)),
    ),
    "nest": Holder("nest = ({'k': [F]},)", Names(floats=("nest[0]['k'][0]",))),
    "vector": Holder("vector = Vector(F, F)", Names(components=("vector.x", "vector[1]"))),
    "thing": Holder(
        "thing = Thing(F, F)",
        Names(
            floats=("thing.value",),
            fixed_floats=("thing.peek()",),
            settings=("thing.gain",),
            actions=("thing.push",),
        ),
        hidden=("thing.peek()",),
    ),
    "property": Holder(
        "gauge = Gauge(F)",
        Names(floats=("gauge.level",)),
        """\
class Gauge:
    __slots__ = ('_half',)
    def __init__(self, half):
        self._half = half
    @property
    def level(self):
        return self._half * 2
    @level.setter
    def level(self, value):
        self._half = value * 0.5
""",
    ),
    "dataclass": Holder(
        "record = Record(F, I)",
        Names(floats=("record.u",), integers=("record.v",), actions=("record.blend",)),
        """\
class Record:
    DRJIT_STRUCT = {'u': Float, 'v': UInt32}
    def __init__(self, u=None, v=None):
        self.u, self.v = u, v
    def blend(self, other):
        self.u = (self.u + other) * 0.5
""",
    ),
    "class": Holder("Shared.value = F", Names(floats=("Shared.value",)), "class Shared: pass\n"),
    "namespace": Holder(
        "box = Box(inner=Box(value=F), bins=tj.zeros(Float, 3))",
        Names(floats=("box.inner.value",), sinks=("box.bins",)),
    ),
    "cell": Holder(
        "store, load = make_cell(F)",
        Names(fixed_floats=("load()",), actions=("store",)),
        """\
def make_cell(kept):
    def store(value):
        nonlocal kept
        kept = kept * 0.5 - value
    return store, lambda: Float(kept)
""",
        hidden=("load()",),
    ),
    "generator": Holder("rng = seeded(1)", Names(generators=("rng.next_float64",))),
    "sampler": Holder(
        "sampler = Sampler()",
        Names(generators=("sampler.draw",)),
        """\
class Sampler:
    def __init__(self):
        self.__rng = seeded(2)
    def draw(self):
        return self.__rng.next_float64()
""",
    ),
    "captured generator": Holder(
        "draw = (lambda rng: lambda: rng.next_float64())(seeded(3))", Names(generators=("draw",))
    ),
    "local": Holder(
        f"scratch = tj.alloc_local(Float, {LOCAL_SIZE}, F)", Names(locals=("scratch",))
    ),
    "sink": Holder("bins = tj.zeros(Float, 3)", Names(sinks=("bins",))),
    "table": Holder("lookup = tj.sin(table)", Names(tables=("lookup",))),
}

# The inputs. `x` and `lane` have an element for each lane, and `w` has one for all.
INPUTS = Names(
    fixed_floats=("x", "w"), fixed_integers=("lane",), tables=("table", "other"), sinks=("sink",)
)
