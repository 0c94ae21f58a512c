"""Makes random statements, as lists of lines.

No result depends on the order of lanes: they share only tables that they read and sinks that they
add into. Every scatter has an operand with an element for each lane, so that each lane makes it.
"""

import itertools
import re
from dataclasses import dataclass, replace

from .expressions import MODULUS, Expressions
from .state import INPUTS, LOCAL_SIZE, Names

# Enough for @syntax to flatten a chain of `elif` or a run of jumps.
LONG = 14


@dataclass(frozen=True)
class Context:
    names: Names
    home: str  # "main" in that function and its closures, and otherwise "module".
    depth: int  # How many more statements may nest.
    may_evaluate: bool = True  # It may not inside a symbolic loop.
    may_jump: bool = False

    def plus(self, **more):
        return replace(self, names=self.names.plus(**more))

    def inner(self, **changes):
        return replace(self, depth=self.depth - 1, **changes)


def indent(lines):
    return ["    " + line for line in lines]


def own_variables(names):
    """Returns the names without the values of lanes that are kept outside the function."""
    floats, integers = (
        tuple(name for name in group if re.fullmatch(r"[abpij]|t\d+", name))
        for group in (names.floats, names.integers)
    )
    kept = Names(floats, integers, masks=names.masks, settings=names.settings)
    return kept + INPUTS


class Statements(Expressions):
    """A subclass supplies what depends on the module: `call`, `switch` and `in_symbolic_loop`."""

    def __init__(self, rng):
        super().__init__(rng)
        self.budget = rng.randrange(2, 7)  # Of compound statements, which take most of the time.
        self._numbers = itertools.count()

    def fresh(self, prefix):
        return f"{prefix}{next(self._numbers)}"

    def block(self, context, most=3):
        lines = []
        for _ in range(self.rng.randint(1, most)):
            more, context = self.statement(context)
            lines += more
        return lines

    def statement(self, context):
        """Returns its lines, and the context that follows it."""
        compound = 1 if context.depth > 0 and self.budget > 0 else 0
        kind = self.pick(
            simple=6,
            bind=1,
            jump=2 * context.may_jump,
            branch=3 * compound,
            chain=0.5 * compound,
            while_loop=2.5 * compound,
            for_loop=1.2 * compound,
            call=2 * compound,
            switch=1 * compound,
            call_again=1.5,
        )
        self.budget -= kind not in ("simple", "bind", "jump", "call_again")
        result = getattr(self, kind)(context)
        return result if isinstance(result, tuple) else (result, context)

    def simple(self, context):
        names = context.names
        kind = self.pick(
            float=5,
            integer=1.5,
            swap=0.3,
            add=2,
            count=0.4,
            remember=0.4 + 2 * self.reads_memo,
            write=3 * bool(names.locals),
            act=3 * bool(names.actions),
            draw=0.7 * bool(names.generators),
        )
        augments = self.in_place and self.chance(0.6)
        match kind:
            case "float":
                target = self.rng.choice(names.floats + names.components)
                if augments:
                    return [f"{target} {self.rng.choice('+-*')}= tj.sin({self.new_float(names)})"]
                return [f"{target} = {self.new_float(names, self.rng.choice([0, 1, 1, 2]))}"]
            case "integer":
                target = self.rng.choice(names.integers)
                if augments:
                    return [f"{target} += {self.rng.randrange(1, 5)}", f"{target} %= {MODULUS}"]
                return [f"{target} = {self.new_integer(names)}"]
            case "swap":
                a, b = self.rng.choice(names.floats), self.rng.choice(names.floats)
                if self.in_place and "p" in (a, b):  # The caller may have a name for it too.
                    return [f"{a}, {b} = Float({b}), Float({a})"]
                return [f"{a}, {b} = {b}, {a}"]
            case "add":
                value, index = self.float(names), f"({self.integer(names)} + lane) % 3"
                if self.chance(0.3):
                    value, index = f"{value} * x", f"UInt32({self.rng.randrange(3)})"
                sink = self.rng.choice(names.sinks)
                return [f"tj.scatter_add({sink}, {value}, {index}{self.active(names)})"]
            case "count":
                return [f"tj.scatter_add(counts, UInt32(1), lane % 3{self.active(names)})"]
            case "remember":
                return [f"tj.scatter(memo, {self.float(names)}, lane{self.active(names)})"]
            case "write":
                local, index = self.rng.choice(names.locals), self.index(names, LOCAL_SIZE)
                if self.chance(0.5):
                    return [f"{local}[{index}] = {self.float(names)}"]
                return [f"{local}.write({self.float(names)}, {index}{self.active(names)})"]
            case "act":
                return [f"{self.rng.choice(names.actions)}({self.float(names)})"]
        return [f"{self.rng.choice(names.generators)}()"]

    def bind(self, context):
        """Binds a new variable for the rest of the block."""
        if self.chance(0.5):
            name = self.fresh("m")
            return [f"{name} = {self.mask(context.names)}"], context.plus(masks=name)
        name = self.fresh("t")
        return [f"{name} = {self.new_float(context.names)}"], context.plus(floats=name)

    def jump(self, context):
        lines = []
        for _ in range(LONG if self.chance(0.01) else 1):
            before = self.simple(context) if self.chance(0.3) else []
            jump = self.rng.choice(["break", "continue"])
            test = f"{self.integer(context.names)} == 7" if lines else self.condition(context.names)
            lines += [f"if {test}:", *indent([*before, jump])]
        return lines

    def branch(self, context):
        test = self.condition(context.names)
        if self.chance(0.15):
            test = f"tj.hint({test}, mode={self.rng.choice(['symbolic', 'evaluated'])!r})"
        return self._arms(context, [test], lambda inner: self.block(inner))

    def chain(self, context):
        names = context.names
        if self.chance(0.9):
            tests = [self.condition(names) for _ in range(self.rng.randrange(2, 4))]
            return self._arms(context, tests, lambda inner: self.block(inner, 1))
        index = self.integer(names)
        keys = self.rng.sample(range(LONG), LONG)
        tests = [self.condition(names) if self.chance(0.1) else f"{index} == {k}" for k in keys]
        return self._arms(context, tests, self.simple)

    def _arms(self, context, tests, make_block):
        heads = [f"{'elif' if k else 'if'} {test}:" for k, test in enumerate(tests)]
        heads += ["else:"] * self.chance(0.5)
        # A variable that each arm binds.
        name = self.fresh("t") if heads[-1] == "else:" and self.chance(0.3) else None
        lines = []
        for head in heads:
            body = [f"{name} = {self.new_float(context.names)}"] if name else []
            body += make_block(context.inner())
            if context.may_jump and self.chance(0.15):
                body.append(self.rng.choice(["break", "continue"]))
            lines += [head, *indent(body)]
        return lines, context.plus(floats=name) if name else context

    def while_loop(self, context):
        """A loop of at most three iterations."""
        names, counter = context.names, self.fresh("k")
        allowed = context.may_evaluate
        mode = self.pick(default=5, symbolic=1, evaluated=1.5 * allowed, compress=1.5 * allowed)
        # Lanes are dropped only if all arrays with an element for each are variables of the loop.
        is_contained = mode == "compress" and self.chance(0.6)
        if is_contained:
            names = own_variables(names)
        may_evaluate = mode in ("evaluated", "compress")
        if not may_evaluate:
            names = self.in_symbolic_loop(names)
        inner = context.inner(names=names, may_evaluate=may_evaluate, may_jump=True)
        limit = self.index(names, 4) if self.chance(0.8) else self.rng.randrange(4)
        test = f"({counter} < {limit})"
        if self.chance(0.25):
            test += f" & {self.mask(names)}"
        step = [f"{counter} += 1" if self.in_place else f"{counter} = {counter} + 1"]
        if mode == "default" and self.chance(0.1):
            test, step = "True", [f"if {counter} >= {limit}:", "    break", *step]
        elif mode == "compress":
            test = f"tj.hint({test}, mode='evaluated', compress=True)"
        elif mode != "default":
            test = f"tj.hint({test}, mode={mode!r})"
        body = step + self.block(inner.plus(fixed_integers=counter))
        lines = [f"{counter} = UInt32(0)", f"while {test}:", *indent(body)]
        if is_contained:
            lines = [re.sub(r"\b(x|lane)\b", rf"\1_{counter}", line) for line in lines]
            lines.insert(0, f"x_{counter}, lane_{counter} = Float(x), UInt32(lane)")
        return lines + self._else(context), context.plus(fixed_integers=counter)

    def for_loop(self, context):
        position, item, second = self.fresh("r"), self.fresh("t"), self.fresh("t")
        count = self.rng.randrange(1, 4)

        def items():
            return f"[{', '.join(self.new_float(context.names, 0) for _ in range(count))}]"

        inner, after = context.inner(may_jump=True), context.plus(floats=item)
        match self.pick(range=1, list=1, enumerate=1, zip=1):
            case "range":
                head = f"{position} in range({count})"
                inner, after = inner.plus(positions=position), context
            case "list":
                head, inner = f"{item} in {items()}", inner.plus(floats=item)
            case "enumerate":
                head = f"{position}, {item} in enumerate({items()})"
                inner = inner.plus(positions=position, floats=item)
            case "zip":
                head = f"{item}, {second} in zip({items()}, {items()})"
                inner = inner.plus(floats=item).plus(floats=second)
        body = self.block(inner, 2)
        if self.chance(0.5):
            body += [f"if {self.mask(inner.names)}:", "    break"]
        lines = [f"for {head}:", *indent(body), *self._else(context)]
        if after is not context and self.chance(0.6):
            target = self.rng.choice(context.names.floats)
            lines.append(f"{target} = ({target} + {item}) * 0.5")
        return lines, after

    def _else(self, context):
        return ["else:", *indent(self.block(context.inner(), 1))] if self.chance(0.15) else []
