"""Views of matrices in flat arrays, and their products with cooperative vectors."""

import operator
from typing import Any, Self

import tracejit as tj

from .. import _core
from .._arrays.stateful import TreeNode
from .._core import ArrayBase
from .._errors import naming
from ._vector import CoopVec, as_vector

ROW_MAJOR = "row_major"


class MatrixView(TreeNode):
    """A matrix, or a vector as one column, within a flat array. `view` and `pack` make them.

    Indexing a row-major view with integers or slices gives a view of a block, and
    `TensorXf(view)` gives its elements. `view @ x` is `matvec(view, x)`.

    Attributes:
        buffer: The flat array, which other views may share.
        shape: The rows and columns as they are stored, whatever `transpose` says.
        offset: The position of the first element in the buffer.
        stride: The distance between rows, in elements.
        size: The distance from the first element to just past the last.
        dtype: The `VarType` of the elements.
        layout: "row_major", or for a packed matrix "inference" or "training".
        transpose: Whether the view stands for the transpose of what is stored.
    """

    _children = ("buffer",)
    _required = ("buffer", "shape", "offset", "stride", "size", "dtype", "layout", "transpose")

    def __init__(self) -> None:
        self.buffer: Any = None
        self.shape = (0, 0)
        self.offset = self.stride = self.size = 0
        self.dtype = tj.VarType.Void
        self.layout = ROW_MAJOR
        self.transpose = False

    def _with(self, **changes: Any) -> Self:
        other = self._tree_rebuild([self.buffer])
        vars(other).update(changes)
        other.size = (other.shape[0] - 1) * other.stride + other.shape[1]
        return other

    def _tree_rebuild(self, children: Any) -> Self:
        other = super()._tree_rebuild(children)
        other.dtype = tj.type_v(other.buffer)
        return other

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state)
        self.buffer = state[1]["buffer"]  # It stays shared with the other views.

    @property
    def T(self) -> Self:  # noqa: N802
        """The transpose, in the same buffer."""
        return self._with(transpose=not self.transpose)

    @property
    def grad(self) -> Self:
        """The same view of the buffer's gradient."""
        return self._with(buffer=tj.grad(self.buffer))

    def __getitem__(self, arg: int | slice | tuple[int | slice, int | slice]) -> Self:
        self._require_row_major("sliced")
        keys = arg if isinstance(arg, tuple) else (arg, slice(None))
        if len(keys) != 2:
            raise IndexError(f"tracejit.nn: a MatrixView has 2 axes, not {len(keys)}.")
        rows, columns = map(_selection, keys[::-1] if self.transpose else keys, self.shape)
        if not rows or not columns or rows.step < 0 or (columns.step != 1 and len(columns) > 1):
            raise RuntimeError(
                f"tracejit.nn: the index {arg} selects no block of a MatrixView. It needs at least "
                "one element, stored rows in rising order, and neighbouring stored columns."
            )
        return self._with(
            shape=(len(rows), len(columns)),
            offset=self.offset + rows.start * self.stride + columns.start,
            stride=self.stride * rows.step,
        )

    def __matmul__(self, arg: CoopVec, /) -> Any:
        return matvec(self, arg) if isinstance(arg, CoopVec) else NotImplemented

    def _require_row_major(self, action: str, error: type[Exception] = RuntimeError) -> None:
        if self.layout != ROW_MAJOR:
            raise error(
                f"tracejit.nn: a MatrixView in the {self.layout!r} layout cannot be {action}. Call "
                "nn.unpack() first."
            )

    def _as_tensor(self) -> Any:
        """What the constructors of arrays take in place of the view."""
        self._require_row_major("converted", TypeError)
        return _core.view_tensor(self)

    def __repr__(self) -> str:
        names = ("dtype", "layout", "shape", "stride", "offset", "size", "transpose")
        return f"MatrixView[{', '.join(f'{name}={getattr(self, name)!r}' for name in names)}]"


def _selection(key: int | slice, size: int) -> range:
    if isinstance(key, slice):
        return range(size)[key]
    if not -size <= operator.index(key) < size:
        raise IndexError(f"tracejit.nn: index {key} is out of range for an axis of {size}.")
    return range(key % size, key % size + 1)


def view(arg: ArrayBase, /) -> MatrixView:
    """Returns a row-major view of a tensor of rank 1 or 2, or of a flat array, without a copy."""
    if not isinstance(arg, ArrayBase) or not tj.is_jit_v(arg):
        raise TypeError(f"tracejit.nn.view(): needs a traced array, not a {type(arg).__name__}.")
    is_tensor = tj.is_tensor_v(arg)
    if len(arg.shape) not in ((1, 2) if is_tensor else (1,)) or 0 in arg.shape:
        raise RuntimeError(
            f"tracejit.nn.view(): a {type(arg).__name__} of shape {arg.shape} is no matrix. Give a "
            "tensor of rank 1 or 2, or a flat array, that is not empty."
        )
    shape = (*arg.shape, 1)[:2]
    result = MatrixView()
    result.buffer = arg.array if is_tensor else arg
    return result._with(shape=shape, stride=shape[1])


def multiply(matrix: MatrixView, x: CoopVec, bias: MatrixView | None) -> Any:
    """Does what `matvec` does. Its messages name no call."""
    return as_vector(_core.view_matvec(matrix, x, bias))


def matvec(
    A: MatrixView,  # noqa: N803
    x: CoopVec,
    b: MatrixView | None = None,
    /,
    transpose: bool = False,
) -> Any:
    """Returns `A @ x + b` for each lane, or with `transpose` the same for `A.T`.

    All three must have one precision. Float16 is summed in Float32 and rounded once. The result is
    differentiable by all three, to any order and in any layout.
    """
    if not (
        isinstance(A, MatrixView) and isinstance(x, CoopVec) and isinstance(b, MatrixView | None)
    ):
        raise TypeError(
            "tracejit.nn.matvec(): needs a MatrixView, a CoopVec and a MatrixView or None, not "
            f"({', '.join(type(arg).__name__ for arg in (A, x, b))}). nn.pack() and nn.view() make "
            "views."
        )
    with naming("tracejit.nn.matvec()"):
        return multiply(A.T if transpose else A, x, b)
