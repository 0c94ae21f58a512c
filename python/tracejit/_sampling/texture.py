"""The texture classes of the type modules, such as `Texture2f`."""

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any, ClassVar, overload

import tracejit as tj

from .. import _core
from .._arrays.stateful import Checkpointed, specialize
from .._enums import Named

__all__ = ["FilterMode", "WrapMode"]


class FilterMode(Named):
    """How `eval` of a texture combines texels: it takes the nearest, or blends those around."""

    Nearest = 0
    Linear = 1


class WrapMode(Named):
    """What lies outside a texture: copies of it, its edge, or its alternating mirror images."""

    Repeat = 0
    Clamp = 1
    Mirror = 2


class Texture(Checkpointed):
    """A grid of texels with any number of channels, for filtered lookups.

    `Texture2f(tensor)` takes a tensor with the channels last, and `Texture2f(shape, channels)`
    starts with zeros. Texels of the `8u` classes are bytes that stand for [0, 1]; with `srgb`, all
    but each fourth channel are decoded from sRGB. `use_accel` and `migrate` concern texture
    hardware, which tracejit does not use, and change nothing.

    A position runs from 0 to 1 along each axis, with texel centers at (i + 0.5) / size. Its first
    coordinate belongs to the last axis before the channels. A lookup gives an array with an entry
    for each channel, in the precision of the position and zero in lanes that are not `active`. It
    is differentiable by the texels and by the position.
    """

    IsTexture = True

    _required = (
        *("_texels", "_shape", "_tensor"),
        *("_use_accel", "_filter_mode", "_wrap_mode", "_writable", "_srgb"),
    )
    _types: ClassVar[Any]
    _axes: ClassVar[int]
    _tensor_type: ClassVar[Any]

    @overload
    def __init__(
        self,
        shape: Sequence[int],
        channels: int,
        use_accel: bool = True,
        filter_mode: FilterMode = FilterMode.Linear,
        wrap_mode: WrapMode = WrapMode.Clamp,
        writable: bool = False,
        srgb: bool = False,
    ) -> None: ...

    @overload
    def __init__(
        self,
        tensor: Any,
        use_accel: bool = True,
        migrate: bool = True,
        filter_mode: FilterMode = FilterMode.Linear,
        wrap_mode: WrapMode = WrapMode.Clamp,
        srgb: bool = False,
    ) -> None: ...

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # What lookups read, and what tensor() hands out. The latter is made on demand.
        self._texels: Any
        self._tensor: Any
        if "channels" in kwargs or (len(args) > 1 and not isinstance(args[1], bool)):
            self._from_shape(*args, **kwargs)
        else:
            self._from_tensor(*args, **kwargs)

    def _from_shape(self, shape: Sequence[int], channels: int, *args: Any, **kwargs: Any) -> None:
        self._configure(*args, **kwargs)
        sizes = tuple(map(operator.index, (*shape, channels)))
        self._check_shape(sizes)
        self.set_tensor(tj.zeros(self._tensor_type, sizes))

    def _from_tensor(
        self,
        tensor: Any,
        use_accel: bool = True,
        migrate: bool = True,
        filter_mode: FilterMode = FilterMode.Linear,
        wrap_mode: WrapMode = WrapMode.Clamp,
        srgb: bool = False,
    ) -> None:
        self._configure(use_accel, filter_mode, wrap_mode, srgb=srgb)
        self.set_tensor(tensor)

    def _configure(
        self,
        use_accel: bool = True,
        filter_mode: FilterMode = FilterMode.Linear,
        wrap_mode: WrapMode = WrapMode.Clamp,
        writable: bool = False,
        srgb: bool = False,
    ) -> None:
        if srgb and tj.is_float_v(self._tensor_type):
            raise RuntimeError(
                f"{type(self).__name__}(): only 8-bit texels can be in sRGB. Use "
                f"Texture{self._axes}f8u, or convert with tracejit.srgb_to_linear()."
            )
        self._use_accel, self._writable, self._srgb = bool(use_accel), bool(writable), bool(srgb)
        self._filter_mode, self._wrap_mode = FilterMode(filter_mode), WrapMode(wrap_mode)

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        if len(shape) != self._axes + 1 or min(shape) < 1:
            raise RuntimeError(
                f"{type(self).__name__}: the shape must have {self._axes + 1} positive sizes, the "
                f"last for the channels, but is {shape}."
            )

    def set_tensor(self, tensor: Any, migrate: bool = False) -> None:
        """Replaces the texels. The resolution and the number of channels may change."""
        tensor = self._tensor_type(tensor)
        self._check_shape(tensor.shape)
        self._shape: tuple[int, ...] = tensor.shape
        self._texels, self._tensor = tensor.array, None

    def set_value(self, value: Any, migrate: bool = False) -> None:
        """Replaces the texels with a flat array, in the row-major order of `shape`."""
        value = type(self._texels)(value)
        if len(value) != math.prod(self._shape):
            raise RuntimeError(
                f"{type(self).__name__}.set_value(): shape {self._shape} takes "
                f"{math.prod(self._shape)} values, not {len(value)}. Resize with set_tensor()."
            )
        self._texels, self._tensor = value, None

    def tensor(self) -> Any:
        """Returns the texels as a tensor. Lookups see changes to it after `update_inplace`."""
        if self._tensor is None:
            # It outlives the scope in which it is first asked for.
            with tj.resume_grad():
                self._tensor = self._tensor_type(type(self._texels)(self._texels), self._shape)
        return self._tensor

    def value(self) -> Any:
        """Returns the flat storage of `tensor()`."""
        return self.tensor().array

    def update_inplace(self, migrate: bool = False) -> None:
        """Applies the changes that were made to `tensor()` or `value()`."""
        tensor = self.tensor()
        with tj.resume_grad():  # Lookups are differentiable exactly if the tensor is.
            self.set_tensor(tensor)
        self._tensor = tensor

    def write(self, pos: Any, value: Sequence[Any], active: Any = True) -> None:
        """Stores one float for each channel at integer coordinates, without their derivatives."""
        if not self._writable:
            raise RuntimeError(
                f"{type(self).__name__}.write(): the texture must be made with writable=True."
            )
        _core.texture_write(self, self._vector(self._axes, "u")(pos), _mask(active), value)
        self._tensor = None

    def eval(self, pos: Any, active: Any = True) -> Any:
        """Looks up `pos` with the texture's filter mode."""
        pos, suffix = self._position(pos)
        linear = self._filter_mode is FilterMode.Linear
        return self._pack(_core.texture_sample(self, pos, _mask(active), linear), suffix)

    def eval_fetch(self, pos: Any, active: Any = True) -> tuple[Any, ...]:
        """Returns the 2, 4 or 8 texels that a linear lookup blends, with x changing fastest."""
        pos, suffix = self._position(pos)
        corners = _core.texture_corners(self, pos, _mask(active))
        return tuple(self._pack(corner, suffix) for corner in corners)

    def eval_cubic(self, pos: Any, active: Any = True, force_nonaccel: bool = False) -> Any:
        """Evaluates the cubic B-spline whose control points are the texels."""
        return self._cubic(pos, active, 0)[0]

    def eval_cubic_helper(self, pos: Any, active: Any = True) -> Any:
        """Does what `eval_cubic` does."""
        return self.eval_cubic(pos, active)

    def eval_cubic_grad(self, pos: Any, active: Any = True) -> tuple[Any, ...]:
        """Returns `eval_cubic`, and a list with each channel's gradient by the position."""
        return self._cubic(pos, active, 1)

    def eval_cubic_hessian(self, pos: Any, active: Any = True) -> tuple[Any, ...]:
        """Returns what `eval_cubic_grad` does, and a list with each channel's Hessian matrix."""
        return self._cubic(pos, active, 2)

    def _cubic(self, pos: Any, active: Any, order: int) -> tuple[Any, ...]:
        pos, suffix = self._position(pos)
        axes, channels = range(self._axes), range(self._shape[-1])
        wanted = [along for n in range(order + 1) for along in itertools.product(axes, repeat=n)]
        rows = dict(zip(wanted, _core.texture_cubic(self, pos, _mask(active), wanted), strict=True))
        results = [self._pack(rows[()], suffix)]
        if order >= 1:
            results.append([self._pack([rows[i,][c] for i in axes], suffix) for c in channels])
        if order == 2 and self._axes == 1:
            results.append([self._pack([rows[0, 0][c]], suffix) for c in channels])
        elif order == 2:
            matrix = getattr(self._types, f"Matrix{self._axes}{suffix}")
            results.append([matrix(*(rows[i, j][c] for i in axes for j in axes)) for c in channels])
        return tuple(results)

    def wrap(self, pos: Any) -> Any:
        """Brings integer texel coordinates into the texture, by its wrap mode."""
        return self._pack(_core.texture_wrap(self, self._vector(self._axes, "i")(pos)), "i")

    def _vector(self, size: int, suffix: str) -> Any:
        return getattr(self._types, f"Array{size if size <= 4 else 'X'}{suffix}")

    def _pack(self, entries: list[Any], suffix: str) -> Any:
        return self._vector(len(entries), suffix)(entries)

    def _position(self, pos: Any) -> tuple[Any, str]:
        """Returns `pos` as a vector, and the suffix of the type names with its precision."""
        bits = 8 * tj.itemsize_v(pos) if tj.is_array_v(pos) and tj.is_float_v(pos) else 32
        suffix = "f" if bits == 32 else f"f{bits}"
        return self._vector(self._axes, suffix)(pos), suffix

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the texels' tensor, with the channels last."""
        return self._shape

    def channel_count(self) -> int:
        """Returns the number of channels."""
        return self._shape[-1]

    def filter_mode(self) -> FilterMode:
        """Returns the filter that `eval` applies."""
        return self._filter_mode

    def wrap_mode(self) -> WrapMode:
        """Returns how the texture continues outside [0, 1]."""
        return self._wrap_mode

    def srgb(self) -> bool:
        """Returns whether the texels are decoded from sRGB."""
        return self._srgb

    def writable(self) -> bool:
        """Returns whether `write` is allowed."""
        return self._writable

    def use_accel(self) -> bool:
        """Returns the constructor's argument of this name."""
        return self._use_accel

    def migrated(self) -> bool:
        """Returns False: the texels are always an ordinary array."""
        return False

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}[shape={self._shape}, filter_mode={self._filter_mode.name}, "
            f"wrap_mode={self._wrap_mode.name}]"
        )


def _mask(active: Any) -> Any:
    return True if active is None else active


def make_class(module: Any, name: str) -> type:
    """Returns the texture class `name` of a type module."""
    axes, suffix = int(name[7]), name[8:].replace("f8u", "u8")
    tensor = getattr(module, f"TensorX{suffix}")
    return specialize(Texture, module, name, _axes=axes, _tensor_type=tensor)
