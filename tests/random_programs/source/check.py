"""Compares a program under tracejit with the same source run by plain Python."""

import contextlib
import linecache
import math
from types import SimpleNamespace

import numpy as np

import tracejit as tj

from . import plain
from .generator import generate


def describe(program):
    return (
        f"Seed {program.seed}, with the flags {program.flipped} flipped and gradients of "
        f"{list(program.direction)}.\nThe inputs are {program.inputs}.\n\n{program.source}"
    )


@contextlib.contextmanager
def loaded(program):
    """Gives the program's code, while its flags are set and @syntax can read its source."""
    name = f"<program {program.seed}>"
    linecache.cache[name] = (0, None, program.source.splitlines(keepends=True), name)
    with contextlib.ExitStack() as stack:
        stack.callback(linecache.cache.pop, name, None)
        for flag in (getattr(tj.JitFlag, flag) for flag in program.flipped):
            stack.enter_context(tj.scoped_set_flag(flag, not tj.flag(flag)))
        yield compile(program.source, name, "exec")


def run(types, program, code, inputs):
    """Returns the arrays that `plain.run` does. Some may have one element for all lanes."""
    scope = inputs | {
        "tj": tj,
        "Float": types.Float64,
        "UInt32": types.UInt32,
        "Bool": types.Bool,
        "Vector": types.Array2f64,
        "Matrix": types.Matrix2f64,
        "Box": SimpleNamespace,
        "seeded": lambda seed: types.PCG32(program.width, seed, 7),
        "lane": tj.arange(types.UInt32, program.width),
        "sink": tj.zeros(types.Float64, 3),
        "counts": tj.zeros(types.UInt32, 3),
        "memo": tj.full(types.Float64, 0.25, program.width),
    }
    exec(code, scope)
    results, sinks = scope["main"]()
    return [*results, scope["memo"], *sinks, scope["counts"]]


def agree(what, actual, expected):
    tolerance = 1e-9 * (1 + max(map(abs, expected)))
    actual = list(actual) * (len(expected) if len(actual) == 1 else 1)
    if not all(abs(a - b) <= tolerance for a, b in zip(actual, expected, strict=True)):
        raise AssertionError(f"{what}: {actual}, but plain Python gives {expected}")


def compare(types, program):
    with loaded(program) as code:
        expected = plain.run(program, code)
        for with_gradients in (False, True):
            inputs = {name: types.Float64(values) for name, values in program.inputs.items()}
            enabled = [inputs[name] for name in program.direction]
            if with_gradients:
                tj.enable_grad(enabled)
            arrays = run(types, program, code, inputs)
            tj.eval(arrays)
            for k, (array, wanted) in enumerate(zip(arrays, expected, strict=True)):
                what = f"Values {'with' if with_gradients else 'without'} gradients, array {k}"
                agree(what, array, [x.value for x in wanted])
        compare_derivatives(types, program, enabled, arrays, expected)


def compare_derivatives(types, program, enabled, arrays, expected):
    """Checks the derivative of a sum of all elements, each with its own weight."""
    loss, slope = types.Float64(0), 0.0
    for k, (array, wanted) in enumerate(zip(arrays, expected, strict=True)):
        weights = [math.sin(1 + k + 0.37 * lane) for lane in range(len(wanted))]
        slope += sum(weight * x.tangent for weight, x in zip(weights, wanted, strict=True))
        if tj.grad_enabled(array):
            loss += tj.dot(array, types.Float64(weights))
    if not tj.grad_enabled(loss):
        return agree("No result has a derivative", [0.0], [slope])
    direction = list(program.direction.values())
    if program.seed % 3 == 0:
        tj.set_grad(enabled, [types.Float64(u) for u in direction])
        flags = tj.ADFlag.ClearVertices | tj.ADFlag.AllowNoGrad
        agree("Forward derivative", tj.forward_to(loss, flags=flags), [slope])
        tj.clear_grad([enabled, loss])
    tj.backward(loss)
    tj.eval(gradients := tj.grad(enabled))
    along = sum(np.dot(g.numpy(), u) for g, u in zip(gradients, direction, strict=True))
    agree("Backward derivative", [along], [slope])


def check(types, seed):
    program = generate(seed)
    try:
        compare(types, program)
    except Exception as error:
        error.add_note(describe(program))
        raise
