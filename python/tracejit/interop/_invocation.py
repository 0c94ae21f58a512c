"""A wrapped function on flat lists of tensors, and what compilers and `vmap` need to call it."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .. import _core
from ._tree import Structure, flatten, leaves_like, unflatten

FlatFunction = Callable[[list[Any]], list[Any]]


def is_array(value: Any) -> bool:
    """Returns whether `value` is one of tracejit's arrays."""
    return isinstance(value, _core.ArrayBase)


def name_of(function: Callable[..., Any]) -> str:
    """Returns what messages call `function`."""
    return getattr(function, "__qualname__", type(function).__qualname__)


class Spec(NamedTuple):
    """A tensor without its contents."""

    dtype: str
    shape: tuple[int, ...]
    cuda: bool


class Invocation:
    """A function with all its arguments but the tensors, as a `FlatFunction`.

    Attributes:
        results: The structure of the results, once it has been called.
    """

    __slots__ = ("arguments", "function", "is_result", "results")

    def __init__(
        self,
        function: Callable[..., Any],
        arguments: Structure,
        is_result: Callable[[Any], bool] = is_array,
    ) -> None:
        self.is_result = is_result
        self.function = function
        self.arguments = arguments
        self.results: Structure = None

    def __call__(self, tensors: list[Any]) -> list[Any]:
        args, kwargs = unflatten(self.arguments, iter(tensors))
        arrays: list[Any] = []
        self.results = flatten(self.function(*args, **kwargs), self.is_result, arrays)
        return arrays

    def repeat(self, tensors: list[Any]) -> list[Any]:
        """Calls the function again, and returns what it gives in place of its earlier tensors.

        Which results are tensors can depend on the transform that it runs under.
        """
        args, kwargs = unflatten(self.arguments, iter(tensors))
        results = self.function(*args, **kwargs)
        try:
            return leaves_like(self.results, results)
        except LookupError:
            raise RuntimeError(
                f"tracejit.wrap(): {name_of(self.function)} ran again for a derivative, and gave "
                "results of another structure. Keep that independent of changing state."
            ) from None

    def infer(self, inputs: Sequence[Spec]) -> list[Spec]:
        """Returns the results for such inputs, from a call on placeholders."""
        try:
            placeholders = [_core.placeholder(*spec) for spec in inputs]
            call = _core.record_foreign_call(self, placeholders, (), _core.thread_flags())
        except IndexError as error:
            # The message starts with the call that read the value.
            if not str(error).endswith(_core.PLACEHOLDER_READ.removeprefix("tracejit: ")):
                raise
            raise RuntimeError(
                f"tracejit.wrap(): {name_of(self.function)} reads the values of its arguments, so "
                "the shapes of its results cannot be inferred. Give them with out_shapes=."
            ) from error
        return [Spec(*_core.describe_tensor(output)) for output in call.outputs()]

    def check(self, outputs: Sequence[Any], expected: Sequence[tuple[Any, Any]]) -> None:
        """Raises unless `outputs` have the dtypes and shapes that a compiler was promised."""
        actual = [(output.dtype, tuple(output.shape)) for output in outputs]
        if actual != list(expected):
            raise RuntimeError(
                f"tracejit.wrap(): {name_of(self.function)} gave the results {actual}, and was "
                f"compiled for {list(expected)}. Correct out_shapes=, and keep the shapes "
                "independent of values and of changing state."
            )


def _is_declaration(value: Any) -> bool:
    if isinstance(value, tuple):
        return not any(
            isinstance(size, (tuple, list, dict)) or hasattr(size, "shape") for size in value
        )
    return hasattr(value, "shape") and hasattr(value, "dtype")


def declared_results(
    out_shapes: Any, args: Any, kwargs: Any, default_dtype: Any
) -> tuple[Structure, list[tuple[Any, tuple[Any, ...]]]]:
    """Returns the structure of the results that `out_shapes` declares, and each dtype and shape."""
    leaves: list[Any] = []
    tree = out_shapes(*args, **kwargs) if callable(out_shapes) else out_shapes
    structure = flatten(tree, _is_declaration, leaves)
    return structure, [
        (default_dtype, tuple(leaf)) if isinstance(leaf, tuple) else (leaf.dtype, tuple(leaf.shape))
        for leaf in leaves
    ]


def batch_positions(batch: Sequence[int]) -> list[tuple[int, ...]]:
    """Returns the indices into the leading axes `batch`, in row-major order."""
    return list(itertools.product(*map(range, batch)))


def finish_batch(calls: list[_core.ForeignCall]) -> list[list[object]]:
    """Evaluates like calls in shared launches. Returns, for each output, its capsule from each."""
    capsules = _core.finish_calls(calls)
    count = len(capsules) // len(calls)
    return [capsules[i::count] for i in range(count)]
