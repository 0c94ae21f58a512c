"""Calls between tracejit and Mitsuba, whose arrays are Dr.Jit's.

The two libraries have one API, so one class serves both directions. The call is a `CustomOp` of the
caller's library, whose derivatives traverse the other's tape.
"""

import functools
import importlib
import itertools
from collections.abc import Callable, Sequence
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
        self._types = importlib.import_module(f"{library.__name__}.{backend}.ad")

    def convert(self, other: "_Side", array: Any) -> Any:
        """Returns a copy of the other side's `array`, without its derivatives."""
        name = _class_name(other.library, array)
        cls = getattr(self._types, name, None)
        if cls is None:
            raise TypeError(
                f"{_CALL}: {self._types.__name__} has no {name}. Pass a tensor instead."
            )
        if other.library.depth_v(array) > 1 and not other.library.is_tensor_v(array):
            return cls(*(self.convert(other, entry) for entry in array))
        return cls(other.library.detach(array).numpy().copy())

    def convert_all(self, other: "_Side", arrays: Sequence[Any]) -> list[Any]:
        other.library.eval(*arrays)
        return [self.convert(other, array) for array in arrays]


def _is_array(library: Any, value: Any) -> bool:
    return isinstance(value, library.ArrayBase) and library.is_jit_v(value)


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


class _Crossing:
    """One call, with the piece of the inner library's tape from `_leaves` to `_outputs`.

    Mitsuba keeps parameters in the scene, and its derivatives render the scene as it is by then. So
    if another call into Mitsuba has come in between, the function runs again first.
    """

    _numbers = itertools.count()
    _latest = -1

    def __init__(
        self, outer: _Side, inner: _Side, invocation: Invocation, watched: list[bool]
    ) -> None:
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
            self._leaves = [type(x)(x) for x in self._inputs]
            library.enable_grad(*itertools.compress(self._leaves, self._watched))
            # The function may change its arguments, and its results may be or depend on each other.
            outputs = function([type(x)(x) for x in self._leaves])
            self._outputs = [-(-y) if library.grad_enabled(y) else type(y)(y) for y in outputs]  # noqa: B002

    def derive(self, is_forward: bool, seeds: Sequence[Any]) -> list[Any]:
        """Returns the gradients of all outputs or of all inputs, for those of the others."""
        library = self._inner.library
        if library is drjit and _Crossing._latest != self._number:
            self._run(self._invocation.repeat)
        sources, targets = self._leaves, self._outputs
        if not is_forward:
            sources, targets = targets, sources
        mode = library.ADMode.Forward if is_forward else library.ADMode.Backward
        with library.resume_grad():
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
        def eval(self, crossing: _Crossing, arrays: list[Any]) -> list[Any]:
            self.crossing, self.classes = crossing, [type(array) for array in arrays]
            return crossing.evaluate(arrays)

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
        arrays: list[Any] = []
        arguments = flatten((args, kwargs), functools.partial(_is_array, outer), arrays)
        invocation = Invocation(function, arguments, functools.partial(_is_array, inner))
        watched = [outer.grad_enabled(array) for array in arrays]
        here = _backend(outer, arrays, "llvm")
        there = _mitsubas_backend(here, any(watched)) if inner is drjit else here
        crossing = _Crossing(_Side(outer, here), _Side(inner, there), invocation, watched)
        results = outer.custom(_operation(outer), crossing, arrays)
        return unflatten(invocation.results, iter(results))

    return wrapper
