"""What calls from tracejit into PyTorch and into JAX have in common."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from .. import _core
from .._arrays.traits import tensor_t
from ._exchange import from_dlpack
from ._invocation import Invocation, is_array
from ._tree import flatten, spread, unflatten


class Recording(Protocol):
    """A call that the other library has made and can differentiate.

    Attributes:
        outputs: Its tensors, with None for a derivative that is zero.
    """

    outputs: Sequence[Any]

    def derive(self, forward: bool, seeds: Sequence[Any], differentiable: bool) -> "Recording":
        """Returns a derivative for `seeds`, which are tracejit's tensors or None.

        If `differentiable`, its inputs are those of this call and then the seeds that are there.
        """


class Outcall:
    """The arguments of a call, split into tracejit's arrays, as evaluated tensors, and the rest.

    Attributes:
        invocation: The function on the other library's tensors. A recording may keep this, but
            not `arrays`, which would close a cycle through the tape.
        watched: For each of `arrays`, whether it tracks derivatives.
    """

    def __init__(
        self, function: Callable[..., Any], args: Any, kwargs: Any, is_result: Callable[[Any], bool]
    ) -> None:
        arrays: list[Any] = []
        arguments = flatten((args, kwargs), is_array, arrays)
        self.arrays = [tensor_t(array)(array) for array in arrays]
        _core.eval(self.arrays)
        self.invocation = Invocation(function, arguments, is_result)
        self.watched = [_core.grad_enabled(array) for array in self.arrays]

    def results(self, recording: Recording) -> Any:
        """Returns the function's results, with the outputs of `recording` for its tensors."""
        inputs = [x for x, watched in zip(self.arrays, self.watched, strict=True) if watched]
        return unflatten(self.invocation.results, iter(_attach(recording, inputs)))


def _attach(recording: Recording, inputs: Sequence[Any]) -> list[Any]:
    present = [output is not None for output in recording.outputs]
    # Copies, since the other library may still hold its tensors, and write to them.
    outputs = [from_dlpack(x, copy=True) for x in recording.outputs if x is not None]
    if inputs:
        outputs = _core.attach_rule(functools.partial(_derive, recording, present), inputs, outputs)
    return spread(outputs, present)


def _derive(
    recording: Recording, present: list[bool], forward: bool, seeds: list[Any], inputs: Any
) -> list[Any]:
    derivative = recording.derive(
        forward, seeds if forward else spread(seeds, present), inputs is not None
    )
    sources = [] if inputs is None else inputs + [seed for seed in seeds if seed is not None]
    results = _attach(derivative, sources)
    if forward:
        return [result for result, kept in zip(results, present, strict=True) if kept]
    return results
