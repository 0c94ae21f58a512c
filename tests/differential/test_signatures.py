"""Public functions and methods take Dr.Jit's parameters, and have documentation of their own."""

import ast
import enum
import importlib
import inspect
import re

import drjit
import pytest

CLASSES = ["CustomOp", "Local", "random.Generator", "random.Philox4x32Generator"]
CLASSES += [f"opt.{name}" for name in "SGD RMSProp Adam AdamW Muon GradScaler".split()]
CLASSES += [f"llvm.ad.{name}" for name in "Float PCG32 Philox4x32 Texture2f Event".split()]
CLASSES += ["nn", "dda", "nn.Module", "nn.Linear", "nn.MatrixView"]
CLASSES += ["hashgrid.HashGridEncoding", "hashgrid.PermutoEncoding"]

# These choose among Dr.Jit's overloads by their arguments, so their signatures cannot be compared.
OVERLOADED = {"reshape", "set_label", "nn.pack"}


def find(library, path):
    for module in ("opt", "nn", "dda"):
        importlib.import_module(f"{library}.{module}")
    found = importlib.import_module(library)
    for name in path.split("."):
        found = getattr(found, name, None)
    return found


def shared_functions():
    paths = [name for name in dir(drjit) if name[0].islower()]
    for cls in CLASSES:
        paths += [f"{cls}.{name}" for name in dir(find("drjit", cls)) if name[0].islower()]
    # Methods that Dr.Jit's classes inherit from the standard library are not its own.
    return [
        path
        for path in paths
        if callable(find("tracejit", path))
        and "collections" not in str(getattr(find("drjit", path), "__module__", ""))
    ]


def plain(default):
    """Returns the default as a Python constant, or `plain` itself if it is none."""
    if isinstance(default, enum.Enum):
        return default.value if isinstance(default, int) else plain
    return default if isinstance(default, int | float | str | None | type(...)) else plain


def overloads(function):
    """Yields, for each overload of Dr.Jit's, the (position, name, default) of its keywords."""
    if not hasattr(function, "__nb_signature__"):
        parameters = inspect.signature(function).parameters.values()
        yield [
            (k if p.kind == p.POSITIONAL_OR_KEYWORD else None, p.name, plain(p.default))
            for k, p in enumerate(parameters)
            if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
        ]
        return
    for text, _, _ in function.__nb_signature__:
        header = re.sub(r"\\=?\d+", "unknown", text[text.index("def ") :].split(" ->")[0])
        args = ast.parse(f"{header}: pass").body[0].args
        positional = [*args.posonlyargs, *args.args]
        defaults = [None] * (len(positional) - len(args.defaults)) + args.defaults
        rows = [*zip(range(len(positional)), positional, defaults, strict=True)]
        rows = rows[len(args.posonlyargs) :]
        rows += [(None, *pair) for pair in zip(args.kwonlyargs, args.kw_defaults, strict=True)]
        yield [(k, a.arg, d.value if isinstance(d, ast.Constant) else plain) for k, a, d in rows]


@pytest.mark.parametrize("path", sorted(set(shared_functions()) - OVERLOADED))
def test_parameters_have_the_same_names_places_and_defaults(path):
    ours = inspect.signature(find("tracejit", path)).parameters
    takes_any = any(p.kind == p.VAR_KEYWORD for p in ours.values())
    theirs = list(overloads(find("drjit", path)))
    for position, name, default in (row for rows in theirs for row in rows):
        if name == "self" or (takes_any and name not in ours):
            continue
        assert ours[name].kind != ours[name].POSITIONAL_ONLY
        if position is not None and len(theirs) == 1:
            assert list(ours).index(name) == position
        if default is not plain:
            assert ours[name].default == default


def phrases(text):
    words = re.findall(r"[a-z]+", (text or "").lower())
    return {tuple(words[k : k + 10]) for k in range(len(words) - 9)}


@pytest.mark.parametrize("path", shared_functions())
def test_documentation_exists_and_shares_no_long_phrase(path):
    ours = inspect.getdoc(find("tracejit", path))
    assert ours
    assert not phrases(ours) & phrases(find("drjit", path).__doc__)
