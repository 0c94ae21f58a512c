"""Modules that work on each component by itself."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import tracejit as tj

from .._core import ArrayBase
from .._errors import naming
from ._messages import layer_name
from ._module import Module
from ._vector import CoopVec, as_vector, cast


class _Elementwise(Module):
    def __call__(self, arg: Any, /) -> Any:
        """Applies the function to each component."""
        with naming(layer_name(self)):
            result = self._apply(arg)
        return as_vector(result) if isinstance(arg, CoopVec) else result

    def _apply(self, x: Any) -> Any:
        raise NotImplementedError


def _like(x: Any, constant: Any) -> Any:
    """Returns a number as it is, and an array in the precision of `x`."""
    if not isinstance(constant, ArrayBase):
        return constant
    return tj.replace_type_t(type(constant), tj.type_v(x))(constant)


def _widened(f: Callable[[Any], Any], x: Any) -> Any:
    """Returns `f(x)`, computed in at least single precision."""
    if tj.type_v(x) != tj.VarType.Float16:
        return f(x)
    wide = tj.replace_type_t(type(x), tj.VarType.Float32)
    return tj.replace_type_t(wide, tj.VarType.Float16)(f(wide(x)))


class ReLU(_Elementwise):
    """Computes `max(x, 0)`."""

    def _apply(self, x: Any) -> Any:
        return tj.maximum(x, 0)


class LeakyReLU(_Elementwise):
    """Computes `x` where that is not negative, and `negative_slope * x` elsewhere."""

    DRJIT_STRUCT: ClassVar[dict[str, Any]] = {"negative_slope": float | ArrayBase}
    _has_constants = True

    def __init__(self, negative_slope: float | ArrayBase = 1e-2) -> None:
        self.negative_slope = negative_slope

    def _apply(self, x: Any) -> Any:
        return tj.select(x >= 0, x, x * _like(x, self.negative_slope))


class Exp(_Elementwise):
    """Computes e to the power of `x`."""

    def _apply(self, x: Any) -> Any:
        return tj.exp(x)


class Exp2(_Elementwise):
    """Computes two to the power of `x`."""

    def _apply(self, x: Any) -> Any:
        return tj.exp2(x)


class Tanh(_Elementwise):
    """Computes the hyperbolic tangent."""

    def _apply(self, x: Any) -> Any:
        return tj.tanh(x)


class Sigmoid(_Elementwise):
    """Computes `1 / (1 + exp(-x))`."""

    def _apply(self, x: Any) -> Any:
        return tj.sigmoid(x)


class SiLU(_Elementwise):
    """Computes `x * sigmoid(x)`."""

    def _apply(self, x: Any) -> Any:
        return x * tj.sigmoid(x)


class Softplus(_Elementwise):
    """Computes `log(1 + exp(beta * x)) / beta`, a ReLU whose second derivative is not zero."""

    def __init__(self, beta: float = 1.0) -> None:
        self.beta = beta

    def _apply(self, x: Any) -> Any:
        return _widened(lambda x: tj.softplus(x * self.beta) * (1 / self.beta), x)


class ELU(_Elementwise):
    """Computes `x` where that is positive, and `alpha * (exp(x) - 1)` elsewhere."""

    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = alpha

    def _apply(self, x: Any) -> Any:
        return tj.select(x > 0, x, self.alpha * tj.expm1(x))


class GELU(_Elementwise):
    """Computes `x` times the normal distribution at `x`, or with "tanh" the usual approximation."""

    def __init__(self, approximate: str = "none") -> None:
        if approximate not in ("none", "tanh"):
            raise ValueError(
                f'tracejit.nn.GELU(): `approximate` must be "none" or "tanh", not {approximate!r}.'
            )
        self.approximate = approximate

    def _apply(self, x: Any) -> Any:
        if self.approximate == "none":
            return 0.5 * x * tj.erfc(x * -math.sqrt(0.5))
        return _widened(
            lambda x: x * tj.sigmoid(math.sqrt(8 / math.pi) * x * (1 + 0.044715 * x * x)), x
        )


class ScaleAdd(_Elementwise):
    """Computes `x * scale + offset`, with numbers or arrays that `pack` leaves as they are."""

    DRJIT_STRUCT: ClassVar[dict[str, Any]] = {
        "scale": float | int | ArrayBase | None,
        "offset": float | int | ArrayBase | None,
    }
    _has_constants = True

    def __init__(
        self, scale: float | ArrayBase | None = None, offset: float | ArrayBase | None = None
    ) -> None:
        self.scale = scale
        self.offset = offset

    def _apply(self, x: Any) -> Any:
        if self.scale is None or self.offset is None:
            raise RuntimeError("tracejit: needs both a scale and an offset.")
        return tj.fma(x, _like(x, self.scale), _like(x, self.offset))


class Cast(_Elementwise):
    """Converts to the element type of `dtype`, such as `Float32`."""

    DRJIT_STRUCT: ClassVar[dict[str, Any]] = {"dtype": type | None}

    def __init__(self, dtype: type | None = None) -> None:
        self.dtype = dtype

    def _apply(self, x: Any) -> Any:
        if self.dtype is None or not tj.is_array_v(self.dtype):
            raise TypeError("tracejit: needs an array type, as in nn.Cast(Float16).")
        if isinstance(x, CoopVec):
            return cast(x, self.dtype)
        return tj.replace_type_t(type(x), tj.type_v(self.dtype))(x)

    def __repr__(self) -> str:
        return f"Cast(dtype={getattr(self.dtype, '__name__', self.dtype)})"
