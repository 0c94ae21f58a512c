"""Calls between tracejit and Mitsuba, whose arrays are Dr.Jit's.

The two libraries have one API, so one class serves both directions. The call is a `CustomOp` of the
caller's library, whose derivatives traverse the other's tape.
"""

import contextlib
import functools
import importlib
import itertools
import warnings
import weakref
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any

import drjit
import mitsuba

import tracejit

from ._invocation import Invocation
from ._tree import flatten, unflatten

_CALL = "tracejit.wrap()"
_SUFFIXES = {
    "Bool": "b", "Int8": "i8", "UInt8": "u8", "Int32": "i", "UInt32": "u", "Int64": "i64",
    "UInt64": "u64", "Float16": "f16", "Float32": "f", "Float64": "f64",
}  # fmt: skip


def _class_name(library: ModuleType, array: Any) -> str:
    """Returns what both libraries call the type of `array`. Mitsuba's Point3f is an Array3f."""
    element = library.type_v(array).name
    if library.is_tensor_v(array):
        return f"TensorX{_SUFFIXES[element]}"
    cls, sizes = type(array), []
    while library.depth_v(cls) > 1:
        sizes.append("X" if library.size_v(cls) == library.Dynamic else str(library.size_v(cls)))
        cls = library.value_t(cls)
    if not sizes:
        return str(element)
    for kind in ("Matrix", "Complex", "Quaternion"):
        if getattr(library, f"is_{kind.lower()}_v")(array):
            return f"{kind}{sizes[0]}{_SUFFIXES[element]}"
    return f"Array{''.join(sizes)}{_SUFFIXES[element]}"


class _Side:
    """One of the two libraries, and the backend on which it makes arrays."""

    def __init__(self, library: Any, backend: str) -> None:
        self.library = library
        self.types = importlib.import_module(f"{library.__name__}.{backend}.ad")

    def convert(self, other: "_Side", array: Any) -> Any:
        """Returns a copy of the other side's `array`, without its derivatives."""
        name = _class_name(other.library, array)
        cls = getattr(self.types, name, None)
        if cls is None:
            raise TypeError(f"{_CALL}: {self.types.__name__} has no {name}. Pass a tensor instead.")
        if other.library.depth_v(array) > 1 and not other.library.is_tensor_v(array):
            return cls(*(self.convert(other, entry) for entry in array))
        return cls(other.library.detach(array).numpy().copy())

    def convert_all(self, other: "_Side", arrays: Sequence[Any]) -> list[Any]:
        other.library.eval(*arrays)
        return [self.convert(other, array) for array in arrays]


def _is_array(library: Any, value: Any) -> bool:
    return isinstance(value, library.ArrayBase) and library.is_jit_v(value)


def _crosses(library: Any, value: Any) -> bool:
    """Returns whether `value` is an array to convert. Raises for one that cannot be."""
    cls = type(value)
    if library is drjit and cls.__module__.partition(".")[0] == "mitsuba":
        fields = getattr(cls, "DRJIT_STRUCT", ())
        if any(_is_array(drjit, getattr(value, name)) for name in fields):
            raise TypeError(
                f"{_CALL}: a mitsuba.{cls.__name__} can hold only Dr.Jit's arrays. Pass the fields "
                f"that are needed, such as `{next(iter(fields))}`, by themselves."
            )
    return _is_array(library, value)


def _refuse_recording() -> None:
    if drjit.flag(drjit.JitFlag.FreezingScope) or drjit.flag(drjit.JitFlag.SymbolicScope):
        raise RuntimeError(
            f"{_CALL}: Dr.Jit cannot record a call into tracejit. Make it outside of Dr.Jit's "
            "frozen functions, symbolic loops and plugin methods."
        )


def _backend(library: Any, arrays: Sequence[Any], default: str) -> str:
    return library.backend_v(arrays[0]).name.lower() if arrays else default


def _mitsubas_backend(default: str, is_tracked: bool) -> str:
    variant = mitsuba.variant()
    if variant is not None and is_tracked and "_ad_" not in variant:
        raise RuntimeError(
            f"{_CALL}: Mitsuba's variant {variant} has no derivatives. Choose another, as with "
            'mitsuba.set_variant("llvm_ad_rgb").'
        )
    backend = (variant or "").partition("_")[0]
    return backend if backend in ("llvm", "cuda") else default


# For each wrapped function, the tracked arguments of its last call, which a scene may still hold.
_last_arguments: weakref.WeakKeyDictionary[Any, list[Any]] = weakref.WeakKeyDictionary()


@contextlib.contextmanager
def _watch_other_calls(owner: Any) -> Iterator[None]:
    """Warns if a traversal leaves a gradient at the arguments of another function than `owner`."""
    others = [x for key, arrays in _last_arguments.items() if key is not owner for x in arrays]
    drjit.clear_grad(others)
    yield
    if any(drjit.grad(x).numpy().any() for x in others):
        warnings.warn(
            f"{_CALL}: the result depends on what another wrapped function left in Mitsuba, and "
            "its derivative by that is dropped. Set the parameters and render in one function, or "
            "detach() what is meant to be constant.",
            RuntimeWarning,
            stacklevel=1,
        )


class _Probe:
    """Tells whether traversals can still reach what was put on a library's tape after it.

    They cannot under `isolate_grad`, and so in the derivative of a `CustomOp`.
    """

    def __init__(self, side: _Side) -> None:
        self._library = side.library
        self._leaf = side.types.Float(0)
        self._library.enable_grad(self._leaf)
        self._result = -self._leaf

    def is_reached(self) -> bool:
        self._library.clear_grad(self._leaf)
        self._library.backward(self._result, flags=self._library.ADFlag.ClearVertices)
        return bool(self._library.grad(self._leaf)[0])


class _Crossing:
    """One call, with the piece of the inner library's tape from `_leaves` to `_outputs`.

    Mitsuba keeps parameters in the scene, and its derivatives render the scene as it is by then. So
    if another call into Mitsuba has come in between, the function runs again first. So it does if
    that piece of tape is out of reach.
    """

    _numbers = itertools.count()
    _latest = -1

    def __init__(
        self, owner: Any, outer: _Side, inner: _Side, invocation: Invocation, watched: list[bool]
    ) -> None:
        self._owner = owner
        self._outer, self._inner = outer, inner
        self._invocation = invocation
        self._watched = watched
        self._number = next(self._numbers)

    def evaluate(self, arrays: Sequence[Any]) -> list[Any]:
        self._inputs = self._inner.convert_all(self._outer, arrays)
        self._run(self._invocation)
        return self._outer.convert_all(self._inner, self._outputs)

    def _run(self, function: Callable[[list[Any]], list[Any]]) -> None:
        library = self._inner.library
        if library is drjit:
            _Crossing._latest = self._number
        with library.resume_grad():
            self._probe = _Probe(self._inner)
            self._leaves = [type(x)(x) for x in self._inputs]
            library.enable_grad(*itertools.compress(self._leaves, self._watched))
            # The function may change its arguments, and its results may be or depend on each other.
            outputs = function([type(x)(x) for x in self._leaves])
            self._outputs = [-(-y) if library.grad_enabled(y) else type(y)(y) for y in outputs]  # noqa: B002
        if library is drjit:
            _last_arguments[self._owner] = list(itertools.compress(self._leaves, self._watched))

    def derive(self, is_forward: bool, seeds: Sequence[Any]) -> list[Any]:
        """Returns the gradients of all outputs or of all inputs, for those of the others."""
        library = self._inner.library
        with library.resume_grad():
            is_reached = self._probe.is_reached()
        if not is_reached or (library is drjit and _Crossing._latest != self._number):
            self._run(self._invocation.repeat)
        sources, targets = self._leaves, self._outputs
        if not is_forward:
            sources, targets = targets, sources
        mode = library.ADMode.Forward if is_forward else library.ADMode.Backward
        is_shared = library is drjit and not is_forward
        watch = _watch_other_calls(self._owner) if is_shared else contextlib.nullcontext()
        with library.resume_grad(), watch:
            library.clear_grad(targets)
            for source, seed in zip(sources, seeds, strict=True):
                if library.grad_enabled(source):
                    library.set_grad(source, type(source)(self._inner.convert(self._outer, seed)))
                    library.enqueue(mode, source)
            library.traverse(mode, library.ADFlag.ClearVertices)
            return self._outer.convert_all(self._inner, [library.grad(x) for x in targets])


@functools.cache
def _operation(library: Any) -> type:
    class Wrap(library.CustomOp):
        def eval(self, crossing: _Crossing, arrays: list[Any], results: list[Any]) -> list[Any]:
            self.crossing, self.classes = crossing, [type(array) for array in arrays]
            return results

        def forward(self) -> None:
            self.set_grad_out(self.crossing.derive(True, self.grad_in("arrays")))

        def backward(self) -> None:
            # Dr.Jit would drop an Array3f that is given as the gradient of a Point3f.
            pairs = zip(self.classes, self.crossing.derive(False, self.grad_out()), strict=True)
            self.set_grad_in("arrays", [cls(gradient) for cls, gradient in pairs])

        def name(self) -> str:
            return _CALL

    return Wrap


def wrap(function: Callable[..., Any], source: str) -> Callable[..., Any]:
    """Returns `function` for a caller in `source`, which is "tracejit" or "mitsuba"."""
    outer, inner = (tracejit, drjit) if source == "tracejit" else (drjit, tracejit)

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if outer is drjit:
            _refuse_recording()
        arrays: list[Any] = []
        arguments = flatten((args, kwargs), functools.partial(_crosses, outer), arrays)
        invocation = Invocation(function, arguments, functools.partial(_crosses, inner))
        watched = [outer.grad_enabled(array) for array in arrays]
        here = _backend(outer, arrays, "llvm")
        there = _mitsubas_backend(here, any(watched)) if inner is drjit else here
        crossing = _Crossing(wrapper, _Side(outer, here), _Side(inner, there), invocation, watched)
        results = outer.custom(_operation(outer), crossing, arrays, crossing.evaluate(arrays))
        return unflatten(invocation.results, iter(results))

    return wrapper
