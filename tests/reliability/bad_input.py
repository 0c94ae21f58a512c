"""Calls everything public with wrong types, shapes and extreme values.

Usage: bad_input.py SEED CALLS [PATTERN]. Makes CALLS calls to each function, class, method and
operator whose name matches, and prints those that crash, hang or report an internal error.
"""

import contextlib
import enum
import functools
import inspect
import mmap
import os
import random
import re
import resource
import signal
import sys
import warnings

import hostile_values as values

import tracejit as tj

CPU_SECONDS = 3
MEMORY_BYTES = 1 << 30
# With these, a huge number asks for a huge amount of work, and rightly gets it.
ITERATION_COUNTS = {"it", "iterations", "ns_steps"}
CONTEXTS = ["in_loop", "in_branch", "in_hessian", "in_frozen"]
OBJECTS = [
    "PCG32(3)",
    "scalar.PCG32()",
    "Philox4x32(1, UInt32(1, 2, 3))",
    "tj.rng(1)",
    "Texture1f((4,), 2, writable=True)",
    "Texture2f(leaf(tensor(2, 3, 4)))",
    "tj.alloc_local(Float, 3, Float(0))",
    "tj.alloc_local(Array2u, 2)",
    "tj.opt.Adam(0.1, {'C': leaf(Float(1, 2, 3))})",
    "tj.opt.GradScaler()",
    "tj.CustomOp()",
    "Event()",
    "tj.nn.view(leaf(tensor(2, 3)))",
    "tj.nn.CoopVec(state(), 2, 3)",
    "tj.nn.pack(tj.nn.Sequential(tj.nn.TriEncode(1), tj.nn.Linear()).alloc(TensorXf, 3))",
    "tj.nn.HashGridEncoding(Float, 3, n_levels=2, hashmap_size=8)",
    "tj.geometry.Mesh(leaf(Array3f([0, 1, 0], [0, 0, 1], 0)), [[0, 1, 2]])",
    "tj.geometry.Grid(leaf(Array3f([0, 1, 0], [0, 0, 1], 0)), 1.5)",
    "tj.ObjectArray([Pair(Float(1), Array2u(1)), None], UInt32(0, 1, 0))",
]
CLASSES = [name for name in values.TYPES if name not in ("float", "int", "str", "Pair")]
CLASSES += ["Philox4x32", "Texture1f", "Texture2f16", "Texture3f8u"]
NOT_METHODS = {"__class__", "__init_subclass__", "__subclasshook__", "__dir__", "__new__"}
NOT_METHODS |= {"torch", "jax"}  # They import for seconds, and go through __dlpack__.


@functools.cache
def compiled(source):
    return compile(source, "<argument>", "eval")


def make(source):
    return eval(compiled(source), values.NAMESPACE)


def targets():
    """Yields the attribute to use, and the sources of the objects that may own it."""
    for module in ("tj", "tj.detail", "tj.linalg", "tj.opt", "tj.nn", "tj.dda", "tj.geometry"):
        for name, member in vars(make(module)).items():
            if name[0] != "_" and callable(member) and not isinstance(member, enum.EnumType):
                yield name, [module]
    for name in CLASSES:
        yield "", [name]
    for owners in [values.ARRAYS + values.INDICES[:-1] + values.MASKS[2:], *zip(OBJECTS)]:
        cls = type(make(owners[0]))
        for name in dir(cls):
            is_public = name[0] != "_" or name.endswith("__")
            is_inherited = getattr(cls, name, None) is getattr(object, name, NotImplemented)
            if is_public and not is_inherited and name not in NOT_METHODS:
                yield name, owners


def parameters_of(function, rng):
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        kind = inspect.Parameter.POSITIONAL_ONLY
        return [inspect.Parameter(name, kind) for name in ("value", "shape")[: rng.randint(1, 2)]]


def draw(name, rng):
    if name in ITERATION_COUNTS:
        return rng.choice(["0", "2", "-1", "1.5", "None", "Float(1)"])
    likely = values.LIKELY.get(name, values.ARRAYS)
    return rng.choice(likely if rng.random() < 0.7 else rng.choice(values.KINDS))


def draw_arguments(function, rng):
    """Returns a list of (keyword or "", parameter's name, source)."""
    arguments, by_name = [], False
    for parameter in parameters_of(function, rng):
        name = parameter.name
        if parameter.kind == parameter.VAR_KEYWORD:
            continue
        if parameter.kind == parameter.VAR_POSITIONAL:
            arguments += [("", name, draw(name, rng)) for _ in range(rng.randint(0, 3))]
        elif parameter.default is not parameter.empty and rng.random() < 0.6:
            by_name = True
        elif by_name or parameter.kind == parameter.KEYWORD_ONLY:
            arguments.append((f"{name}=", name, draw(name, rng)))
        else:
            arguments.append(("", name, draw(name, rng)))
    return arguments


def is_internal(error):
    return isinstance(error, SystemError) or any(
        isinstance(text, str) and "internal error" in text for text in error.args
    )


def use(result):
    """Most work is lazy, so a bad call may do its harm only when its result is read."""
    if isinstance(result, tuple | list):
        for item in result[:4]:
            use(item)
    elif hasattr(result, "__enter__"):
        with result:
            pass
    elif tj.is_array_v(result) and tj.width(result) < 1 << 17 and len(result.shape) < 9:
        if max(result.shape, default=0) < 1 << 17:
            result.numpy()
            if tj.grad_enabled(result):
                tj.backward(result)


def exercise(name, owners, rng, calls, announce):
    """Yields the calls that report an internal error. Those that succeed are varied further."""
    accepted = []
    for _ in range(calls):
        owner = rng.choice(owners)
        path = f"({owner}).{name}" if name else owner
        member = getattr(type(make(owner)), name, None) if owner[:2] != "tj" or "(" in owner else 0
        if inspect.isdatadescriptor(member) or not (member == 0 or callable(member) or not name):
            arguments = []
            call = rng.choice([path, f"setattr({owner}, {name!r}, {draw(name, rng)})"])
        else:
            if accepted and rng.random() < 0.6:
                arguments = list(rng.choice(accepted))
                position = rng.randrange(len(arguments))
                keyword, parameter, _ = arguments[position]
                arguments[position] = keyword, parameter, draw(parameter, rng)
            else:
                arguments = draw_arguments(make(path), rng)
            call = f"{path}({', '.join(keyword + source for keyword, _, source in arguments)})"
        if rng.random() < 0.4:
            call = f"{rng.choice(CONTEXTS)}(lambda: {call})"
        announce(call)
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        try:
            result = eval(call, values.NAMESPACE)
            if arguments:
                accepted.append(arguments)
            use(result)
            tj.eval()
        except Exception as error:
            if is_internal(error):
                yield f"{call}: {error!r}"


def run_isolated(name, owners, seed, calls):
    """Exercises one target in a child, and prints its failures. Returns whether it had none."""
    with mmap.mmap(-1, 4096) as current:

        def announce(call):
            current[:] = call.encode().ljust(len(current))

        if (child := os.fork()) == 0:
            rng = random.Random(f"{seed} {name} {owners[0]}")
            with open(os.devnull, "w", errors="replace") as null, contextlib.redirect_stdout(null):
                with contextlib.redirect_stderr(null):
                    failures = list(exercise(name, owners, rng, calls, announce))
            print(*failures[:3], sep="\n", end="\n" if failures else "", flush=True)
            os._exit(1 if failures else 0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status < 0:
            cause = "hangs" if -status == signal.SIGPROF else signal.Signals(-status).name
            print(f"{current[:].decode().strip()}: {cause}", flush=True)
    return status == 0


def main(seed, calls, pattern=""):
    warnings.simplefilter("ignore")
    with open("/proc/self/statm") as statm:
        limit = int(statm.read().split()[0]) * mmap.PAGESIZE + MEMORY_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    chosen = [(n, owners) for n, owners in targets() if re.search(pattern, f"{owners[0]}.{n}")]
    passed = sum([run_isolated(name, owners, seed, int(calls)) for name, owners in chosen])
    print(f"{passed} of {len(chosen)} targets passed {calls} calls each")
    return passed != len(chosen)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
