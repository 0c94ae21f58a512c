"""DLPack in both directions, and the methods of arrays that build on it."""

import atexit
import sys
from typing import Any

from .. import _core
from .._core import ArrayBase
from ._lost_gradients import note_export, note_import

_VERSION = (1, 3)
_CPU = (1, 0)
CUDA_DEVICE = 2
_CUDA_DEVICE_TYPES = (2, 13)
LEGACY_STREAM = 1
# These take DLPack 1.0, and write to a tensor that it marks read-only all the same.
_WRITING_CONSUMERS = ("torch", "cupy")
# These may read a tensor later, when a wrapped call has given its memory back.
_LAZY_CONSUMERS = ("jax", "tracejit")

atexit.register(_core.stop_releasing_tensors)


class _WritableAlias:
    """The memory of a read-only array, which NumPy before 2.1 would refuse to export."""

    def __init__(self, array: Any) -> None:
        self.array = array
        interface = array.__array_interface__
        self.__array_interface__ = interface | {"data": (interface["data"][0], False)}


def capsule_of(source: Any, may_copy: bool = True) -> object:
    """Returns a DLPack capsule for `source`, ready for use on the backend of its device."""
    if type(source).__name__ == "PyCapsule":
        return source
    if not hasattr(source, "__dlpack__"):
        raise TypeError(
            f"tracejit.from_dlpack(): {type(source).__name__} has no __dlpack__ method. "
            "Construct an array from it instead."
        )
    note_import(source)
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(source, torch.Tensor) and source.layout == torch.strided:
        from ._torch_exchange import is_lazy, lend_torch

        if not may_copy and is_lazy(source):
            raise BufferError(
                "tracejit.from_dlpack(): the tensor is negated, conjugated or zero only by a flag, "
                "so it needs a copy. Pass copy=None."
            )
        return lend_torch(source)
    on_cuda = source.__dlpack_device__()[0] in _CUDA_DEVICE_TYPES
    options = {"stream": LEGACY_STREAM} if on_cuda else {}
    try:
        return source.__dlpack__(
            max_version=_VERSION, **options, **({} if may_copy else {"copy": False})
        )
    except TypeError:
        pass  # A producer from before DLPack 1.0.
    numpy = sys.modules.get("numpy")
    if numpy is not None and isinstance(source, numpy.ndarray) and not source.flags.writeable:
        source = numpy.asarray(_WritableAlias(source))
    return source.__dlpack__(**options)


def finish_copy(source: Any) -> None:
    """Keeps later writes to `source` behind the copy of it that has just been launched."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(source, torch.Tensor):
        from ._torch_exchange import follow_tracejit

        follow_tracejit(source)


def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> Any:
    """Returns a tensor with the elements of `x`, which has `__dlpack__` or is a DLPack capsule.

    The result belongs to `tracejit.llvm.ad` or `tracejit.cuda.ad`, and tracks no derivative.

    Args:
        x: Any strides are allowed. bfloat16 becomes Float32.
        device: "cpu" or "cuda", or None for the device of `x`.
        copy: Unless this is true, the result and whatever is computed from it read the memory of
            `x` when they are evaluated, so `x` must keep its contents until then. They never write
            to it. False raises BufferError where None would copy: for a move to another device,
            bfloat16, misaligned elements, or a producer that cannot share its memory.
    """
    if device not in (None, "cpu", "cuda"):
        raise ValueError(f'tracejit.from_dlpack(): device is {device!r}. Pass "cpu" or "cuda".')
    tensor = _core.import_dlpack(capsule_of(x, copy is None or bool(copy)), copy)
    if copy and _core.is_on_cuda(tensor):
        finish_copy(x)
    if device is None or _core.is_on_cuda(tensor) == (device == "cuda"):
        return tensor
    if copy is not None and not copy:
        raise BufferError(f"tracejit.from_dlpack(): a move to {device} needs a copy. Allow one.")
    from ..cuda import ad as cuda
    from ..llvm import ad as llvm

    return getattr(cuda if device == "cuda" else llvm, type(tensor).__name__)(tensor)


def _dlpack_device(self: ArrayBase) -> tuple[int, int]:
    """Returns the DLPack type and number of the device that holds the array."""
    return (CUDA_DEVICE, _core.current_device()) if _core.is_on_cuda(self) else _CPU


def _may_be_written(array: ArrayBase, consumer: str) -> bool:
    """Returns whether the package that is asking for `array` may ignore a read-only mark."""
    # CuPy asks from compiled code, which has no frame, so on its device anybody might be CuPy.
    may_be_cupy = _core.is_on_cuda(array) and "cupy" in sys.modules and consumer != "tracejit"
    return may_be_cupy or consumer in _WRITING_CONSUMERS


def _dlpack(
    self: ArrayBase,
    /,
    stream: int | None = None,
    *,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> object:
    """Evaluates the array and returns it as a DLPack capsule, as the array API specifies.

    A flat array or a tensor is shared and marked read-only. A consumer gets a copy, which it may
    write, if it asks for one, or cannot be told not to write: that is so before DLPack 1.0, and
    for PyTorch and CuPy, which ignore the mark. Nested arrays are always copied.

    Args:
        stream: The CUDA stream that will use the data; None on the CPU.
        max_version: The newest DLPack version that the consumer knows.
        dl_device: The array's own device, or the CPU.
        copy: True always copies, and False raises BufferError rather than copy.
    """
    moved = dl_device is not None and tuple(dl_device) != _dlpack_device(self)
    if moved and dl_device is not None and tuple(dl_device) != _CPU:
        raise BufferError(
            f"__dlpack__(): cannot export to the device {dl_device}. Ask for the CPU."
        )
    versioned = max_version is not None and max_version[0] >= _VERSION[0]
    shareable = versioned and not moved and _core.can_share(self)
    caller = sys._getframe().f_back
    consumer = "" if caller is None else str(caller.f_globals.get("__name__")).partition(".")[0]
    if copy is None:
        copy = not shareable or _may_be_written(self, consumer)
    elif not copy and not shareable:
        raise BufferError(
            "__dlpack__(): only a flat array or a tensor can be shared, on its own device, with a "
            "consumer of DLPack 1.0 or later. Pass copy=None."
        )
    if consumer not in (*_WRITING_CONSUMERS, *_LAZY_CONSUMERS):
        note_export(self)
    may_show_loan = consumer not in _LAZY_CONSUMERS
    return _core.export_dlpack(self, versioned, copy, moved, stream, may_show_loan)


class _Writable:
    """Offers an array to a consumer as a copy of its own."""

    def __init__(self, array: ArrayBase) -> None:
        self.array = array

    def __dlpack_device__(self) -> tuple[int, int]:
        return _dlpack_device(self.array)

    def __dlpack__(self, **options: Any) -> object:
        return _dlpack(self.array, **(options | {"copy": True}))


def _torch(self: ArrayBase) -> Any:
    """Returns a copy of the array as a PyTorch tensor. For derivatives to cross, use `wrap`."""
    import torch

    return torch.from_dlpack(_Writable(self))


def _jax(self: ArrayBase) -> Any:
    """Returns a copy of the array as a JAX array. For derivatives to cross, use `wrap`.

    JAX narrows 64-bit elements unless its option `jax_enable_x64` is set.
    """
    import jax

    return jax.dlpack.from_dlpack(_Writable(self))


def _array(self: Any, dtype: Any = None, copy: bool | None = None) -> Any:
    """Returns a NumPy array with a copy of the contents, or if `copy` is False a read-only view."""
    import numpy as np

    if copy is None or copy:
        return np.asarray(self.numpy(), dtype)
    if _core.can_share(self) and not _core.is_on_cuda(self):
        view = np.asarray(memoryview(self))
        if dtype is None or view.dtype == dtype:
            return view
    raise ValueError(
        "__array__(): only a flat array or a tensor on the CPU can be shared, with its own element "
        "type. Pass copy=None."
    )


def _memview(self: Any) -> memoryview:
    """Returns a read-only view of the array's present contents, in host memory."""
    return memoryview(self)


for _name, _method in {
    "__array__": _array,
    "__dlpack__": _dlpack,
    "__dlpack_device__": _dlpack_device,
    "jax": _jax,
    "memview": _memview,
    "torch": _torch,
}.items():
    _method.__name__ = _name
    _method.__qualname__ = f"ArrayBase.{_name}"
    setattr(ArrayBase, _name, _method)
