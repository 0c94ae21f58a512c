"""Conversions between sRGB, linear sRGB and Oklab."""

from collections.abc import Callable, Sequence
from typing import Any

from .._arrays.creation import shape
from .._arrays.traits import is_array_v, is_tensor_v, size_v
from .._tensors.shapes import stack
from . import math as _math
from .elementwise import abs, cbrt, maximum
from .math import fma, mulsign, power, select

__all__ = ["linear_srgb_to_oklab", "linear_to_srgb", "oklab_to_linear_srgb", "srgb_to_linear"]

_Matrix = Sequence[Sequence[float]]

# Oklab is defined by two matrices, with cone responses (LMS) and their cube roots in between.
_RGB_TO_LMS = (
    (0.4122214708, 0.5363325363, 0.0514459929),
    (0.2119034982, 0.6806995451, 0.1073969566),
    (0.0883024619, 0.2817188376, 0.6299787005),
)
_ROOTS_TO_LAB = (
    (0.2104542553, 0.7936177850, -0.0040720468),
    (1.9779984951, -2.4285922050, 0.4505937099),
    (0.0259040371, 0.7827717662, -0.8086757660),
)
_LAB_TO_ROOTS = (
    (1.0, 0.3963377774, 0.2158037573),
    (1.0, -0.1055613458, -0.0638541728),
    (1.0, -0.0894841775, -1.2914855480),
)
_LMS_TO_RGB = (
    (4.0767416621, -3.3077115913, 0.2309699292),
    (-1.2684380046, 2.6097574011, -0.3413193965),
    (-0.0041960863, -0.7034186147, 1.7076147010),
)


def _transfer(x: Any, clip: bool, knee: float, slope: float, curve: Callable[[Any], Any]) -> Any:
    """Applies an odd function that is a line up to `knee`, and `curve` from there."""
    x = _math.clip(x, 0.0, 1.0) if clip else x
    magnitude = abs(x)
    return select(magnitude <= knee, x * slope, mulsign(curve(maximum(magnitude, knee)), x))


def linear_to_srgb(x: Any, clip: bool = True) -> Any:
    """Encodes linear intensities as sRGB. Without `clip`, values outside [0, 1] are kept."""
    return _transfer(x, clip, 0.0031308, 12.92, lambda v: fma(power(v, 1 / 2.4), 1.055, -0.055))


def srgb_to_linear(x: Any, clip: bool = True) -> Any:
    """Decodes sRGB values to linear intensities. Without `clip`, values outside [0, 1] are kept."""
    return _transfer(x, clip, 0.04045, 1 / 12.92, lambda v: power((v + 0.055) / 1.055, 2.4))


def _times(matrix: _Matrix, vector: Sequence[Any]) -> list[Any]:
    x, y, z = vector
    return [fma(x, a, fma(y, b, z * c)) for a, b, c in matrix]


def _convert(
    call: str, value: Any, first: _Matrix, middle: Callable[[Any], Any], last: _Matrix
) -> Any:
    is_tensor = is_tensor_v(value)
    count = value.shape[-1] if is_tensor and value.ndim else size_v(value)
    if not is_array_v(value) or count not in (3, 4):
        raise TypeError(
            f"tracejit.{call}(): needs 3 or 4 channels, as the entries of a vector or the last "
            f"axis of a tensor, but got a {type(value).__name__} of shape {shape(value)}."
        )
    channels = [value[..., i] for i in range(count)] if is_tensor else list(value)
    channels[:3] = _times(last, [middle(part) for part in _times(first, channels[:3])])
    return stack(channels, axis=-1) if is_tensor else type(value)(channels)


def _root(x: Any) -> Any:
    """The cube root. At 0 it has the slope that it has at 2**-12, so that black can be trained."""
    return select(x == 0, x * (256 / 3), cbrt(x))


def linear_srgb_to_oklab(value: Any) -> Any:
    """Converts linear sRGB to Oklab. A fourth channel is kept as it is.

    The channels are the entries of a vector, or the last axis of a tensor.
    """
    return _convert("linear_srgb_to_oklab", value, _RGB_TO_LMS, _root, _ROOTS_TO_LAB)


def oklab_to_linear_srgb(value: Any) -> Any:
    """The inverse of `linear_srgb_to_oklab`."""
    return _convert("oklab_to_linear_srgb", value, _LAB_TO_ROOTS, lambda x: x * x * x, _LMS_TO_RGB)
