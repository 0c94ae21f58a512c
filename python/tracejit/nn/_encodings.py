"""Modules that turn a few coordinates into many features."""

import math
import operator
from typing import Any, ClassVar, Self

import tracejit as tj

from .._errors import naming
from ..hashgrid import HashEncoding
from ._messages import layer_name
from ._module import Module
from ._vector import CoopVec, as_vector


def _check_tensor(layer: Module, tensor: Any) -> None:
    if tensor.ndim != 2:
        raise ValueError(
            f"{layer_name(layer)}: needs a tensor of shape (features, samples), not {tensor.shape}."
        )


class _FrequencyEncoding(Module):
    DRJIT_STRUCT: ClassVar[dict[str, Any]] = {"octaves": int, "shift": float, "channels": int}

    def __init__(self, octaves: int = 0, shift: float = 0) -> None:
        self.octaves = operator.index(octaves)
        self.shift = shift
        self.channels = -1

    def _alloc(self, dtype: Any, size: int, rng: Any, /) -> tuple[Self, int]:
        return self._with(channels=size), self._outputs(size)

    def _outputs(self, inputs: int) -> int:
        return -1 if inputs < 0 else 2 * self.octaves * inputs

    def __call__(self, arg: Any, /) -> Any:
        """Returns, for each input in turn and each of its octaves, a sine and a cosine."""
        self._check_input(arg)
        if self.octaves < 1:
            raise RuntimeError(f"{layer_name(self)}: needs at least one octave.")
        if isinstance(arg, CoopVec):
            return CoopVec([self._waves(component) for component in arg])
        _check_tensor(self, arg)
        stacked = tj.stack(self._waves(arg), axis=1)
        return type(arg)(stacked.array, (self._outputs(len(arg)), arg.shape[1]))

    def _waves(self, x: Any) -> list[Any]:
        # Float16 would lose the shift at the higher octaves.
        wide = tj.float32_array_t(type(x))(x) if tj.is_half_v(x) else x
        phases = (tj.fma(wide, 2.0**i, i * self.shift) for i in range(self.octaves))
        return [type(x)(wave) for phase in phases for wave in self._pair(phase)]

    def _pair(self, phase: Any) -> tuple[Any, Any]:
        """Returns the sine and the cosine of a phase in periods."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(octaves={self.octaves}, shift={self.shift}, "
            f"in_channels={self.channels}, out_features={self._outputs(self.channels)})"
        )


def _centered(phase: Any) -> Any:
    return phase - tj.round(phase)


class SinEncode(_FrequencyEncoding):
    """Gives the sine and cosine of `2 pi (2**i x + i shift)` for each input x and octave i."""

    def _pair(self, phase: Any) -> tuple[Any, Any]:
        sine, cosine = tj.sincos(_centered(phase) * (2 * math.pi))
        return sine, cosine


class TriEncode(_FrequencyEncoding):
    """Like `SinEncode`, with the cheaper triangle waves that have the same peaks and zeros."""

    def _pair(self, phase: Any) -> tuple[Any, Any]:
        return 1 - 4 * abs(_centered(phase - 0.25)), 1 - 4 * abs(_centered(phase))


class HashEncodingLayer(Module):
    """Applies a `HashGridEncoding` or a `PermutoEncoding`.

    Its table is not packed, and is no key of the mapping: train `encoding.params` beside the
    network's weights.
    """

    DRJIT_STRUCT: ClassVar[dict[str, Any]] = {"encoding": HashEncoding}
    _required = ("encoding",)

    def __init__(self, encoding: HashEncoding) -> None:
        if not isinstance(encoding, HashEncoding):
            raise TypeError(
                f"tracejit.nn.HashEncodingLayer(): needs a hash encoding, not {encoding!r}."
            )
        self.encoding = encoding

    @property
    def data(self) -> Any:
        """The parameters of the encoding."""
        return self.encoding.params

    def _alloc(self, dtype: Any, size: int, rng: Any, /) -> tuple[Self, int]:
        return self, self.encoding.n_output_features

    def __call__(self, arg: Any, /) -> Any:
        """Returns the features at the position."""
        self._check_input(arg)
        if not isinstance(arg, CoopVec):
            _check_tensor(self, arg)
        with naming(layer_name(self)):
            if isinstance(arg, CoopVec):
                return as_vector(self.encoding(arg))
            features = self.encoding(CoopVec(arg))
            return tj.tensor_t(type(features))(features)

    def __repr__(self) -> str:
        return f"HashEncodingLayer({self.encoding!r})"
