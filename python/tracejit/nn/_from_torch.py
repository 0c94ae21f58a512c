"""Translates PyTorch's networks."""

import importlib
import sys
from collections.abc import Callable
from typing import Any

import tracejit as tj

from ._activations import ELU, GELU, LeakyReLU, ReLU, Sigmoid, SiLU, Softplus, Tanh
from ._layers import Linear, Sequential
from ._module import Module

_CALL = "tracejit.nn.from_torch()"
# From here on PyTorch's Softplus is linear, which Float32 cannot tell from the formula.
_SOFTPLUS_THRESHOLD = 17

_ACTIVATIONS: dict[str, Callable[[Any], Module]] = {
    "ELU": lambda layer: ELU(layer.alpha),
    "GELU": lambda layer: GELU(layer.approximate),
    "LeakyReLU": lambda layer: LeakyReLU(layer.negative_slope),
    "ReLU": lambda _: ReLU(),
    "SiLU": lambda _: SiLU(),
    "Sigmoid": lambda _: Sigmoid(),
    "Softplus": lambda layer: Softplus(layer.beta),
    "Tanh": lambda _: Tanh(),
    "Identity": lambda _: Sequential(),
    "Dropout": lambda _: Sequential(),
}


def _tensor_type(tensor: Any) -> Any:
    types = importlib.import_module(f"tracejit.{'cuda' if tensor.is_cuda else 'llvm'}.ad")
    suffix = {"torch.float16": "16", "torch.float64": "64"}.get(str(tensor.dtype), "")
    return getattr(types, f"TensorXf{suffix}")


def _linear(layer: Any, dtype: Any) -> Linear:
    result = Linear(layer.in_features, layer.out_features, layer.bias is not None)
    dtype = dtype or _tensor_type(layer.weight)
    result.weights = dtype(layer.weight.detach().clone())
    if layer.bias is not None:
        result.bias = dtype(layer.bias.detach().clone())
    return result


def _obstacle(layer: Any, kind: str | None) -> str | None:
    if kind is None:
        return f"is not supported. These are: Linear, Sequential, {', '.join(_ACTIVATIONS)}"
    if layer._forward_hooks or layer._forward_pre_hooks:
        return "has forward hooks, which would be lost. Remove them first"
    if kind == "Dropout" and layer.training and layer.p != 0:
        return "is random while it is training. Call module.eval() first"
    if kind == "Softplus" and layer.threshold < _SOFTPLUS_THRESHOLD:
        return f"turns linear at {layer.threshold}. Only {_SOFTPLUS_THRESHOLD} or more is supported"
    return None


def _translate(layer: Any, path: str, dtype: Any) -> Module:
    library = sys.modules["torch"].nn
    # A subclass counts as long as it computes the same.
    kinds = (
        name
        for name in ("Sequential", "Linear", *_ACTIVATIONS)
        if isinstance(layer, base := getattr(library, name)) and type(layer).forward is base.forward
    )
    kind = next(kinds, None)
    if (obstacle := _obstacle(layer, kind)) or kind is None:
        raise TypeError(f"{_CALL}: {path or 'the module'}, a {type(layer).__name__}, {obstacle}.")
    if kind == "Sequential":
        start = f"{path}.layers" if path else "layers"
        return Sequential(*(_translate(x, f"{start}.{i}", dtype) for i, x in enumerate(layer)))
    return _linear(layer, dtype) if kind == "Linear" else _ACTIVATIONS[kind](layer)


def from_torch(module: Any, dtype: Any = None) -> Module:
    """Returns a network with the layers of a `torch.nn.Sequential`, and a copy of its weights.

    It takes `Linear`, `ReLU`, `LeakyReLU`, `ELU`, `GELU`, `SiLU`, `Softplus`, `Sigmoid`, `Tanh`,
    `Identity`, `Dropout` in evaluation mode, and further `Sequential`s. The result is allocated and
    not packed. Its tensors have the shape (features, samples), the transpose of PyTorch's.

    Args:
        module: The network, or one such layer.
        dtype: The tensor type of the weights. By default it is the differentiable one for their
            device and precision.
    """
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(module, torch.nn.Module):
        raise TypeError(f"{_CALL}: needs a torch.nn.Module, not a {type(module).__name__}.")
    if dtype is not None and not (isinstance(dtype, type) and tj.is_tensor_v(dtype)):
        raise TypeError(f"{_CALL}: `dtype` must be a tensor type such as TensorXf, not {dtype!r}.")
    names: dict[int, str] = {}
    for name, parameter in module.named_parameters(remove_duplicate=False):
        if (first := names.setdefault(id(parameter), name)) != name:
            raise TypeError(f"{_CALL}: {first} and {name} are tied, and their copies would not be.")
    return _translate(module, "", dtype)
