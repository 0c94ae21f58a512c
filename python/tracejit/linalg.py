"""Linear algebra with the names and conventions of `numpy.linalg` and `scipy.linalg`.

A matrix is either a `Matrix2f` to `Matrix4f`, which has one in each lane, or the last two axes of a
tensor. Results are of the same kind. One that is singular or not positive definite, where that
matters, gives NaN in all of its results. See docs/linalg.md.
"""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from . import _core
from ._arrays.traits import is_tensor_v, tensor_t
from ._control.trees import Node

__all__ = [
    "EighResult", "QRResult", "SVDResult", "SlogdetResult", "cg", "cholesky", "det", "eigh",
    "eigvalsh", "inv", "lstsq", "pinv", "polar", "qr", "slogdet", "solve", "solve_triangular",
    "svd", "svdvals",
]  # fmt: skip


class EighResult(NamedTuple):
    """What `eigh` returns: `eigenvalues` and `eigenvectors`."""

    eigenvalues: Any
    eigenvectors: Any


class QRResult(NamedTuple):
    """What `qr` returns: `Q` and `R`."""

    Q: Any
    R: Any


class SVDResult(NamedTuple):
    """What `svd` returns: `U`, `S` and `Vh`."""

    U: Any
    S: Any
    Vh: Any


class SlogdetResult(NamedTuple):
    """What `slogdet` returns: `sign` and `logabsdet`."""

    sign: Any
    logabsdet: Any


def _check_choice(call: str, name: str, value: Any, choices: Collection[Any]) -> None:
    if not isinstance(value, int | str) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise ValueError(
            f"tracejit.linalg.{call}(): `{name}` must be one of {listed}, not {value!r}."
        )


def svd(a: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    """Returns `U`, `S` and `Vh` with `a == U @ diag(S) @ Vh`, where `S` descends to 0 or more.

    Args:
        a: Matrices of any shape.
        full_matrices: Whether `U` and `Vh` are square, or have one vector for each of `S`.
        compute_uv: With False, only `S` is returned.
    """
    results = _core._svd("svd", a, compute_uv, full_matrices)
    return SVDResult(*results) if compute_uv else results[0]


def svdvals(a: Any, /) -> Any:
    """Returns the singular values, in descending order."""
    return _core._svd("svdvals", a, False, False)[0]


def eigh(a: Any, UPLO: str = "L") -> EighResult:
    """Returns the ascending eigenvalues of a symmetric matrix, and its eigenvectors as columns.

    It reads only the lower triangle, or with `UPLO="U"` the upper one.
    """
    _check_choice("eigh", "UPLO", UPLO, ("L", "U", "l", "u"))
    return EighResult(*_core._eigh("eigh", a, UPLO in "Uu", True))


def eigvalsh(a: Any, UPLO: str = "L") -> Any:
    """Returns the eigenvalues that `eigh` gives."""
    _check_choice("eigvalsh", "UPLO", UPLO, ("L", "U", "l", "u"))
    return _core._eigh("eigvalsh", a, UPLO in "Uu", False)[0]


def qr(a: Any, mode: str = "reduced") -> Any:
    """Returns `Q` with orthonormal columns and an upper triangular `R`, whose product is `a`.

    With `mode="complete"`, `Q` is square. With `mode="r"`, only `R` is returned.
    """
    _check_choice("qr", "mode", mode, ("reduced", "complete", "r"))
    result = QRResult(*_core._qr("qr", a, mode == "complete"))
    return result.R if mode == "r" else result


def cholesky(a: Any, /, *, upper: bool = False) -> Any:
    """Returns the lower triangular `L` with `L @ L.T == a`, or NaN unless `a` is positive definite.

    It reads only the lower triangle. With `upper`, it reads the upper one and returns `L.T`.
    """
    return _core._cholesky("cholesky", a, upper)[0]


def polar(a: Any, side: str = "right", proper: bool = True) -> tuple[Any, Any]:
    """Returns the rotation `R` nearest to `a`, and the symmetric `P` with `R @ P == a`.

    Args:
        a: Matrices of any shape. If they are not square, `R` has orthonormal columns or rows.
        side: With "left", `P @ R == a`.
        proper: Where the determinant is negative, `P` has one negative eigenvalue. With False,
            `R` is a reflection there instead, as in SciPy.
    """
    _check_choice("polar", "side", side, ("right", "left"))
    rotation, stretch = _core._polar("polar", a, side == "left", proper)
    return rotation, stretch


def solve(a: Any, b: Any) -> Any:
    """Returns `x` with `a @ x == b`, or NaN if `a` is singular.

    `b` is a vector or a matrix. As in NumPy 2, a tensor is a vector only if it has one axis.
    """
    return _core._solve("solve", a, b)[0]


def solve_triangular(
    a: Any, b: Any, trans: int | str = 0, lower: bool = False, unit_diagonal: bool = False
) -> Any:
    """Returns what `solve` does for one triangle of `a`, without reading the other.

    Args:
        a: Square matrices.
        b: A vector or matrices, as in `solve`.
        trans: With 1 or "T", it solves with the transpose of `a`.
        lower: Whether the triangle is the lower one.
        unit_diagonal: Whether to take the diagonal to be ones, without reading it.
    """
    _check_choice("solve_triangular", "trans", trans, (0, 1, 2, "N", "T", "C"))
    transposed = trans not in (0, "N")
    return _core._solve_triangular("solve_triangular", a, b, lower, transposed, unit_diagonal)[0]


def inv(a: Any) -> Any:
    """Returns the inverse, or NaN if `a` is singular. `solve` is faster and more accurate."""
    return _core._inv("inv", a)[0]


def det(a: Any) -> Any:
    """Returns the determinant. It has derivatives at singular matrices too."""
    return _core._det("det", a)[0]


def slogdet(a: Any) -> SlogdetResult:
    """Returns the determinant's sign and the logarithm of its magnitude, or 0 and -inf."""
    return SlogdetResult(*_core._slogdet("slogdet", a))


def pinv(a: Any, rcond: float | None = None) -> Any:
    """Returns the pseudo-inverse. `rcond` is as in `lstsq`."""
    return _core._pinv("pinv", a, rcond)[0]


def lstsq(a: Any, b: Any, rcond: float | None = None) -> tuple[Any, Any, Any, Any]:
    """Finds the shortest `x` for which `a @ x` is nearest to `b`.

    Args:
        a: Matrices of any shape and rank.
        b: A vector or matrices, as in `solve`.
        rcond: Singular values of up to this times the largest count as zero. The default is
            epsilon times the larger size of `a`.

    Returns:
        `x`, the sum of squared residuals for each column of `b`, the rank and the singular values.
        Unlike NumPy's, the residuals are there for every rank.
    """
    x, residuals, rank, values = _core._lstsq("lstsq", a, b, rcond)
    return x, residuals, rank, values


def cg(
    operator: Any,
    b: Any,
    x0: Any = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
) -> tuple[Any, Any]:
    """Solves `operator(x) == b` by conjugate gradients, without a matrix.

    The solution is differentiable by `b` and by all that `operator` captures. Each derivative is
    one more solve, with the same `rtol`, `maxiter` and `M`, and stores no iteration.

    Args:
        operator: A linear function that is symmetric and positive definite, or such a tensor. It
            is traced once, as the step of a `scan` is, and must change no other array.
        b: An array, a tensor or a PyTree of them. All its elements together are one vector.
        x0: A first guess like `b`.
        rtol: It stops once the residual's norm is at most this times that of `b`.
        atol: It also stops at a norm of this size.
        maxiter: The most iterations, by default ten for each element.
        M: A preconditioner, given as `operator` is, which is near its inverse.

    Returns:
        `x`, and `info` as an Int32 of width 1. That is 0 if it converged, and otherwise the number
        of iterations. It is -1, and `x` is NaN, if it found `operator` or `M` not positive definite
        or met a value that is not finite.
    """
    call = "tracejit.linalg.cg()"
    tree = Node(b, "b")
    for node in tree.others():
        if node.children is None and node.value is not None:
            raise TypeError(
                f"{call}: '{node.name}' is a {type(node.value).__name__}. Make it an array."
            )

    def arrays_like_b(value: Any, what: str) -> list[Any]:
        other = Node(value, "b")
        arrays = dict(zip(other.names(), other.arrays(), strict=True))
        if arrays.keys() != set(tree.names()):
            raise TypeError(
                f"{call}: {what} must have the arrays {tree.names()}, but has {other.names()}."
            )
        return [arrays[name] for name in tree.names()]

    def on_arrays(given: Any, name: str) -> Callable[[list[Any]], list[Any]]:
        if is_tensor_v(given) and not isinstance(given, type):
            return lambda arrays: [_times(given, x) for x in arrays]
        if not callable(given):
            raise TypeError(
                f"{call}: `{name}` must be a function or a tensor, not a {type(given).__name__}."
            )
        return lambda x: arrays_like_b(given(tree.rebuild(x)), f"the result of `{name}`")

    matrix, preconditioner = on_arrays(operator, "operator"), None
    if M is not None:
        preconditioner = on_arrays(M, "M")
    start = [] if x0 is None else arrays_like_b(x0, "`x0`")
    x, info = _core._cg(
        matrix, tree.arrays(), tree.names(), start, preconditioner, rtol, atol, maxiter
    )
    return tree.rebuild(x), info


def _times(matrix: Any, x: Any) -> Any:
    return type(x)(matrix @ x if is_tensor_v(x) else matrix @ tensor_t(x)(x))
