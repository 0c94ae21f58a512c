"""Small neural networks that run inside kernels, one evaluation for each lane."""

from .. import hashgrid as hashgrid
from ..hashgrid import HashGridEncoding, PermutoEncoding
from ._activations import (
    ELU,
    GELU,
    Cast,
    Exp,
    Exp2,
    LeakyReLU,
    ReLU,
    ScaleAdd,
    Sigmoid,
    SiLU,
    Softplus,
    Tanh,
)
from ._encodings import HashEncodingLayer, SinEncode, TriEncode
from ._from_torch import from_torch
from ._layers import Linear, Sequential, TensorOrViewOrNone
from ._module import Module
from ._packing import pack, unpack
from ._vector import CoopVec, cast
from ._view import MatrixView, matvec, view

__all__ = [
    "ELU", "GELU", "Cast", "CoopVec", "Exp", "Exp2", "HashEncodingLayer", "HashGridEncoding",
    "LeakyReLU", "Linear", "MatrixView", "Module", "PermutoEncoding", "ReLU", "ScaleAdd",
    "Sequential", "SiLU", "Sigmoid", "SinEncode", "Softplus", "Tanh", "TensorOrViewOrNone",
    "TriEncode", "cast", "from_torch", "matvec", "pack", "unpack", "view",
]  # fmt: skip
