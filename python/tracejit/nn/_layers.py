"""Affine layers, and chains of modules."""

import math
import operator
from typing import Any, ClassVar, Self

import tracejit as tj

from .._core import ArrayBase
from .._errors import naming
from ._messages import layer_name, place_layer
from ._module import Module
from ._vector import CoopVec
from ._view import MatrixView, multiply

TensorOrViewOrNone = ArrayBase | MatrixView | None


class Sequential(Module):
    """Applies modules one after another. `prefix` and a dot start each key of its mapping."""

    DRJIT_STRUCT: ClassVar[dict[str, Any]] = {"layers": tuple, "prefix": str}
    _required = ("layers", "prefix")

    def __init__(self, *args: Module, prefix: str = "") -> None:
        for i, layer in enumerate(args):
            if not isinstance(layer, Module):
                raise TypeError(
                    f"tracejit.nn.Sequential(): layers.{i} is {layer!r}, and no instance of "
                    "nn.Module."
                )
        self.layers = args
        self.prefix = prefix

    def __call__(self, arg: Any, /) -> Any:
        """Evaluates the layers."""
        for i, layer in enumerate(self.layers):
            try:
                arg = layer(arg)
            except Exception as error:
                place_layer(error, layer, f"layers.{i}")
                raise
        return arg

    def _alloc(self, dtype: Any, size: int, rng: Any, /) -> tuple[Self, int]:
        layers = []
        for i, layer in enumerate(self.layers):
            try:
                allocated, size = layer._alloc(dtype, size, rng)
            except Exception as error:
                place_layer(error, layer, f"layers.{i}")
                raise
            layers.append(allocated)
        return self._with(layers=tuple(layers)), size

    def __repr__(self) -> str:
        lines = ",\n".join(map(repr, self.layers)).replace("\n", "\n    ")
        return f"Sequential(\n    {lines}\n)"


class Linear(Module):
    """Computes `weights @ x + bias`.

    `alloc` draws the weights uniformly within `1 / sqrt(out_features)` of zero, and sets the bias
    to zero. A cooperative vector needs packed weights, and a tensor unpacked ones.

    Args:
        in_features: The number of inputs. With -1, `alloc` takes it from the layer before.
        out_features: The number of outputs. With -1, that of the inputs.
        bias: Whether there is a bias.
    """

    DRJIT_STRUCT: ClassVar[dict[str, Any]] = {
        "config": tuple[int, int, bool],
        "weights": TensorOrViewOrNone,
        "bias": TensorOrViewOrNone,
    }
    _required = ("config", "weights", "bias")

    def __init__(self, in_features: int = -1, out_features: int = -1, bias: bool = True) -> None:
        self.config = (operator.index(in_features), operator.index(out_features), bool(bias))
        self.weights: Any = None
        self.bias: Any = None

    def _alloc(self, dtype: Any, size: int, rng: Any, /) -> tuple[Self, int]:
        if not (isinstance(dtype, type) and tj.is_tensor_v(dtype) and tj.is_float_v(dtype)):
            raise TypeError(
                f"{layer_name(self)}: its weights need a tensor type of floats such as TensorXf, "
                f"not {dtype!r}."
            )
        inputs, outputs, has_bias = self.config
        inputs = size if inputs < 0 else inputs
        outputs = inputs if outputs < 0 else outputs
        if inputs < 1 or outputs < 1:
            raise RuntimeError(
                f"{layer_name(self)}: would have {inputs} inputs and {outputs} outputs. Give "
                "positive numbers, or the network's number of inputs as alloc(dtype, size)."
            )
        bound = 1 / math.sqrt(outputs)
        wide = tj.float32_array_t(dtype) if tj.is_half_v(dtype) else dtype
        layer = self._with(
            config=(inputs, outputs, has_bias),
            weights=dtype(rng.uniform(wide, (outputs, inputs), -bound, bound)),
            bias=tj.zeros(dtype, outputs) if has_bias else None,
        )
        return layer, outputs

    def __call__(self, arg: Any, /) -> Any:
        """Evaluates the layer."""
        self._check_input(arg)
        name = layer_name(self)
        if self.weights is None:
            raise RuntimeError(
                f"{name}: has no weights yet. Use `net = net.alloc(TensorXf, size)`."
            )
        with naming(name):
            return self._of_vector(arg) if isinstance(arg, CoopVec) else self._of_tensor(arg)

    def _of_vector(self, x: CoopVec) -> Any:
        if not isinstance(self.weights, MatrixView) or not isinstance(self.bias, MatrixView | None):
            raise RuntimeError(
                "tracejit: a CoopVec needs packed weights. Use `net = nn.pack(net)`."
            )
        return multiply(self.weights, x, self.bias)

    def _of_tensor(self, x: Any) -> Any:
        weights, bias = map(_as_tensor, (self.weights, self.bias))
        if tj.type_v(x) != tj.type_v(weights):
            raise TypeError(
                f"tracejit: the weights are a {type(weights).__name__} and the input a "
                f"{type(x).__name__}. Convert one of them, as nn.Cast does."
            )
        if x.ndim not in (1, 2) or weights.ndim != 2 or len(x) != weights.shape[1]:
            raise RuntimeError(
                f"tracejit: weights of shape {weights.shape} cannot take a tensor of shape "
                f"{x.shape}. Its first axis has the features, and its second the samples."
            )
        y = weights @ x
        if bias is None:
            return y
        if len(bias.array) != len(y):
            raise RuntimeError(f"tracejit: the bias has {len(bias.array)} elements, not {len(y)}.")
        return y + type(bias)(bias.array, (len(y), 1)[: x.ndim])

    def __repr__(self) -> str:
        inputs, outputs, has_bias = self.config
        option = "" if has_bias else ", bias=False"
        return f"Linear(in_features={inputs}, out_features={outputs}{option})"


def _as_tensor(value: Any) -> Any:
    if not isinstance(value, MatrixView):
        return value
    if value.layout != "row_major":
        raise RuntimeError(
            "tracejit: a tensor needs unpacked weights. Use nn.unpack(net), or give a CoopVec."
        )
    return value._as_tensor()
