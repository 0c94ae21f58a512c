"""Comparison of arrays within a tolerance."""

from collections.abc import Iterator
from typing import Any

import tracejit as tj

from .. import _core

__all__ = ["allclose", "assert_allclose"]

# (rtol, atol) by the bytes of an element.
_TOLERANCES = {2: (1e-2, 1e-2), 4: (1e-3, 1e-5), 8: (1e-5, 1e-8)}


def _pairs(call: str, a: Any, b: Any) -> Iterator[tuple[Any, Any]]:
    """Yields pairs of arrays of one type, or of numbers, that make up `a` and `b`."""
    if tj.is_array_v(a) or tj.is_array_v(b):
        dtype = _core.common_type(call, a, b)
        if tj.is_special_v(dtype):
            # Here a number stands for every entry, and not for a diagonal or a real part.
            a, b = (dtype(x) if isinstance(x, complex) else x for x in (a, b))
            dtype = tj.array_t(dtype)
        yield dtype(a), dtype(b)
        return
    a, b = (x.tolist() if hasattr(x, "tolist") else x for x in (a, b))
    sizes = [len(x) for x in (a, b) if hasattr(x, "__len__") and not isinstance(x, str)]
    if not sizes:
        yield a, b
    elif isinstance(a, dict) and isinstance(b, dict) and a.keys() == b.keys():
        for key in a:
            yield from _pairs(call, a[key], b[key])
    elif isinstance(a, dict) or isinstance(b, dict) or len(set(sizes) - {1}) > 1:
        raise RuntimeError(f"{call}: the sizes or keys of {a!r:.80} and {b!r:.80} do not match.")
    else:
        for i in range(max(sizes) if min(sizes) else 0):
            yield from _pairs(
                call, *(x[i % len(x)] if hasattr(x, "__len__") else x for x in (a, b))
            )


def _mismatches(
    call: str, a: Any, b: Any, rtol: float | None, atol: float | None, equal_nan: bool
) -> Iterator[tuple[Any, Any, Any]]:
    """Yields, for each part that differs, the mask of its bad entries and both its sides."""
    for x, y in _pairs(call, a, b):
        is_array = tj.is_array_v(x)
        defaults = _TOLERANCES[tj.itemsize_v(x) if is_array and tj.is_float_v(x) else 8]
        relative = defaults[0] if rtol is None else rtol
        absolute = defaults[1] if atol is None else atol
        if is_array:
            x, y = (tj.float64_array_t(x)(tj.detach(side)) for side in (x, y))
        close = (x == y) | ((abs(x - y) <= abs(y) * relative + absolute) & (abs(y) != tj.inf))
        if equal_nan:
            close = close | ((x != x) & (y != y))
        if not (tj.all(close, axis=None) if is_array else close):
            yield ~close if is_array else True, x, y


def allclose(
    a: Any, b: Any, rtol: float | None = None, atol: float | None = None, equal_nan: bool = False
) -> Any:
    """Returns whether `abs(a - b) <= abs(b) * rtol + atol` holds for all entries.

    `a` and `b` are arrays, numbers or sequences of them, and broadcast. The default (rtol, atol) is
    (1e-2, 1e-2) in half precision, (1e-3, 1e-5) in single precision and (1e-5, 1e-8) otherwise.
    An infinity is close only to itself, and a NaN to another only with `equal_nan`.

    The answer is what `all(a == b, axis=None)` would be: a mask with one entry if `a` or `b` is a
    traced array or a tensor, and otherwise a bool.
    """
    call = "tracejit.allclose()"
    close = not any(True for _ in _mismatches(call, a, b, rtol, atol, equal_nan))
    if not any(tj.is_jit_v(x) or tj.is_tensor_v(x) for x in (a, b)):
        return close
    dtype = _core.common_type(call, a, b)
    return tj.mask_t(dtype if tj.is_tensor_v(dtype) else tj.leaf_t(dtype))(close)


def assert_allclose(
    actual: Any,
    desired: Any,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    err_msg: str = "",
) -> None:
    """Raises an AssertionError that starts with `err_msg` unless `allclose` holds."""
    call = "tracejit.assert_allclose()"
    for bad, x, y in _mismatches(call, actual, desired, rtol, atol, equal_nan):
        count, worst = 1, abs(x - y)
        if tj.is_array_v(bad):
            count = _only_entry(tj.count(bad, axis=None))
            worst = _only_entry(tj.max(tj.select(bad, worst, 0), axis=None))
        raise AssertionError(
            f"{err_msg}{chr(10) if err_msg else ''}{call}: {count} of the entries are not close, "
            f"and the largest difference among them is {worst:g}.\nactual: {x}\ndesired: {y}"
        )


def _only_entry(value: Any) -> Any:
    value = value.array if tj.is_tensor_v(value) else value
    return value[0] if tj.is_array_v(value) else value
