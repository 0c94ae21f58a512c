"""Makes the source of a module whose `main()` returns a list of arrays.

The module's statements are spread over `main`, its closures, methods and global functions, which
it calls directly, through `@func` or through `switch`. Each takes and returns a float and an
integer. The names that the module does not define are in `plain.namespace`.
"""

import random
import re
from dataclasses import dataclass, replace

from .expressions import STIR, TABLE_SIZE
from .state import HOLDERS, INPUTS, INSIDE_THING, LOCAL_SIZE, THING, Names
from .statements import Context, Statements, indent

FLAGS = ["SymbolicLoops", "SymbolicConditionals", "SymbolicCalls", "CompressLoops"]


@dataclass(frozen=True)
class Program:
    """Attributes:
    inputs: The elements of each float input.
    direction: The same for the direction of the derivative. It lacks inputs without gradients.
    flipped: The flags that do not have their default.
    """

    seed: int
    source: str
    inputs: dict[str, list[float]]
    direction: dict[str, list[float]]
    flipped: list[str]

    @property
    def width(self):
        return len(self.inputs["x"])


@dataclass(frozen=True)
class Function:
    name: str
    home: str
    may_evaluate: bool


class Generator(Statements):
    def __init__(self, rng):
        super().__init__(rng)
        kinds = rng.sample(sorted(HOLDERS), rng.randrange(1, 5))
        self.homes = {kind: rng.choice(["module", "main"]) for kind in kinds}
        self.visible = {"module": INPUTS, "main": INPUTS}
        for kind, home in self.homes.items():
            for viewer in {home, "main"}:
                self.visible[viewer] += HOLDERS[kind].names
        self.definitions = {"module": [], "main": [], "class": []}
        self.functions = []

    def define(self, name, context, home, decorator=None, extra=None):
        """Returns the lines of a new function, which `context` may call."""
        names = self.visible["module" if home == "class" else home]
        names += Names(floats=("p",), integers=("j",)) + (extra or Names())
        scope = "main" if home == "main" else "module"
        inner = Context(names, scope, context.depth - 1, context.may_evaluate)
        # Many functions of real programs change nothing.
        body = self.block(inner, 2) if self.chance(0.75) else []
        result = self.new_float(names, 2, heavy=0)
        if self.chance(0.5):
            result = f"stir({result} + p, {self.number(names)})"
        body.append(f"return {result}, {self.new_integer(names)}")
        head = [decorator] if decorator else []
        # Those in `main` are rewritten with it.
        if home != "main" and any(line.endswith(":") for line in body):
            head.append("@tj.syntax")
        head.append(f"def {name}({'self, ' * (home == 'class')}p, j, active=True):")
        return head + indent(self.declarations(body, home) + body)

    def declarations(self, body, viewer):
        """Returns the `global` and `nonlocal` statements that `body` needs."""
        text, lines = "\n".join(body), []
        for kind, home in self.homes.items():
            name = HOLDERS[kind].setup.split()[0]
            is_variable = kind in ("variable", "integer", "setting", "table")
            if is_variable and re.search(rf"^[^=(\n]*\b{name}\b[^=(\n]*= ", text, re.MULTILINE):
                if home == "module":
                    lines.append(f"global {name}")
                elif viewer == "main":
                    lines.append(f"nonlocal {name}")
        return lines

    def in_symbolic_loop(self, names):
        """Such a loop is refused if it assigns by name to an entry of another scope's dict."""
        is_local = self.homes.get("dict") == "main" and "a" in names.floats
        if is_local or "entries['f']" not in names.floats:
            return names
        return replace(
            names.plus(fixed_floats="entries['f']", fixed_integers="entries['i']"),
            floats=tuple(name for name in names.floats if name != "entries['f']"),
            integers=tuple(name for name in names.integers if name != "entries['i']"),
        )

    def some_home(self, context):
        return self.rng.choice(["module", context.home])

    def invoke(self, context, callee, by_value, last=""):
        names = context.names
        arguments = f"{self.new_float(names, heavy=0)}, {self.new_integer(names)}"
        if by_value and "a" in names.floats and self.chance(0.4):
            arguments = "a, i"  # What the callee does to these in place is discarded.
        call = f"{callee}{arguments}{last})"
        target, integer = self.rng.choice(names.floats), self.rng.choice(names.integers)
        forms = [f"{target}, {integer} = {call}", f"{target} = {call}[0]", call]
        return self.rng.choices(forms, [4, 4, 1])

    def call(self, context):
        name, home = self.fresh("f"), self.some_home(context)
        has_thing = "thing.value" in context.names.floats
        if has_thing and self.chance(0.6):
            lines = self.define(name, context, "class", extra=INSIDE_THING)
            self.definitions["class"] += lines
            name, home = f"thing.{name}", self.homes["thing"]
        elif self.chance(0.75):
            name = self.fresh("shared")
            lines = self.define(name, context, home, "@tj.func")
            self.definitions[home] += lines
        else:
            lines = self.define(name, context, home)
            self.definitions[home] += lines
        self.functions.append(Function(name, home, context.may_evaluate))
        return self.invoke(context, f"{name}(", name.startswith("shared"))

    def call_again(self, context):
        known = [
            f.name
            for f in self.functions
            if f.home in ("module", context.home) and f.may_evaluate <= context.may_evaluate
        ]
        if not known:
            return self.simple(context)
        name = self.rng.choice(known)
        return self.invoke(context, f"{name}(", name.startswith("shared"))

    def switch(self, context):
        home, targets = self.some_home(context), []
        for _ in range(self.rng.randrange(1, 3)):
            lines, more = self.targets(context, home)
            self.definitions[home] += lines
            targets += more
        targets += self.rng.choices(targets, k=self.rng.randrange(2))
        self.rng.shuffle(targets)
        last = f", active={self.mask(context.names)}" if self.chance(0.2) else ""
        if context.may_evaluate and self.chance(0.15):
            last += ", mode='evaluated'"
        index = self.index(context.names, len(targets))
        return self.invoke(context, f"tj.switch({index}, [{', '.join(targets)}], ", True, last)

    def targets(self, context, home):
        """Returns definitions, and the targets that they give, which differ in little."""
        name = self.fresh("f")
        kind = self.pick(single=1, literals=1, captures=1)
        if kind == "captures":
            captured = Names(fixed_floats=("value",) * 3, settings=("c",), tables=("own",) * 4)
            lines = self.define(name, context, home, extra=captured)
            lines = [f"def make_{name}(value, c, own):", *indent([*lines, f"return {name}"])]
            names = [f"{name}_{k}" for k in range(self.rng.randrange(2, 4))]
            for target in names:
                value = self.rng.choice(["x", "w", "w * 0.5", f"Float({self.constant()})"])
                table = self.rng.choice(["table", "other", "tj.cos(other)"])
                lines.append(f"{target} = make_{name}({value}, {self.constant()}, {table})")
            return lines, names
        lines = self.define(name, context, home)
        if kind == "single":
            return lines, [name]
        twin = [re.sub(r"-?0\.\d{6}", lambda _: self.constant(), line) for line in lines]
        twin = [line.replace(f"def {name}(", f"def {name}_twin(") for line in twin]
        return lines + twin, [name, f"{name}_twin"]

    def change_for_all_lanes(self, names):
        """Changes what no condition may, so that functions see something new at their next call."""
        lines = [f"{name} = {self.constant()}" for name in names.settings if self.chance(0.5)]
        if "lookup" in names.tables:
            position = self.rng.randrange(TABLE_SIZE)
            changes = ["lookup = tj.cos(lookup)", f"tj.scatter(lookup, w, UInt32({position}))"]
            lines.append(self.rng.choice(changes))
        return lines

    def initial(self, match):
        if match[0] == "C":
            return self.constant()
        if match[0] == "I":
            return self.rng.choice(["UInt32(lane)", "lane * 3 % 5", "lane + 1", "UInt32(2)"])
        values = ["Float(x)", "tj.sin(x * 3)", "x * w", "Float(w)", f"Float({self.constant()})"]
        return self.rng.choice(values)

    def setup(self, *texts):
        return [re.sub(r"\b[FIC]\b", self.initial, text) for text in texts]

    def module(self):
        names = self.visible["main"] + Names(floats=("a", "b"), integers=("i",))
        context, body = Context(names, "main", 3), []
        for _ in range(6):
            lines, context = self.statement(context)
            body += lines
            if self.functions and self.chance(0.5):
                body += self.change_for_all_lanes(names) + self.call_again(context)
            if self.budget <= 0:
                break

        holders = [HOLDERS[kind] for kind in self.homes]
        results = [*names.floats, *names.components, *names.integers]
        results += [result for holder in holders for result in holder.hidden]
        results += [f"{draw}()" for draw in names.generators]
        results += [f"{name}[UInt32({k})]" for name in names.locals for k in range(LOCAL_SIZE)]
        body.append(f"return [{', '.join(results)}], [{', '.join(names.sinks)}]")

        def setup(home):
            return self.setup(*(HOLDERS[k].setup for k, at in self.homes.items() if at == home))

        own = [*setup("main"), *self.setup("a, b, i = F, F, I"), *self.definitions["main"]]
        main = self.declarations(body, "module") + own + body
        lines = [line for holder in holders for line in holder.classes.splitlines()]
        if "thing" in self.homes:
            lines += THING.splitlines() + indent(self.definitions["class"])
        lines += [*setup("module"), *self.definitions["module"]]
        lines += ["@tj.syntax(recursive=True)", "def main():", *indent(main), ""]
        source = "\n".join(lines)
        return STIR * ("stir(" in source) + source


def generate(seed):
    rng = random.Random(seed)
    source = Generator(rng).module()
    width = rng.choices([1, 2, 3, 5, 18], [1, 5, 10, 10, 1])[0]
    sizes = {"x": width, "w": 1, "table": TABLE_SIZE, "other": TABLE_SIZE}
    inputs, direction = (
        {name: [round(rng.uniform(-0.9, 0.9), 8) for _ in range(n)] for name, n in sizes.items()}
        for _ in "ab"
    )
    if rng.random() < 0.4:
        direction = {name: direction[name] for name in rng.sample(sorted(sizes), 2)}
    flipped = [flag for flag in FLAGS if rng.random() < 0.08]
    return Program(seed, source, inputs, direction, flipped)
