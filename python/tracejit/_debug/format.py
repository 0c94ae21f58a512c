"""Format strings whose fields may be arrays and PyTrees."""

import builtins
import math
from collections.abc import Callable, Iterator
from typing import Any

import tracejit as tj

from .. import _core
from .._core import ArrayBase

__all__ = ["format"]

_MAX_DEPTH = 200

# Without a format string, a call shows its keyword argument `value`.
NO_FORMAT = "{value}"


class Message:
    """A format string, split into text and the values that its fields name."""

    def __init__(
        self, call: str, fmt: Any, args: tuple[Any, ...], lookup: Callable[[str], Any]
    ) -> None:
        if not isinstance(fmt, str):
            if args:
                raise TypeError(f"{call}: several values need a format string, as in '{{}} {{}}'.")
            fmt, args = "{}", (fmt,)
        import string  # Slow to import, and seldom needed.

        try:
            parts = list(string.Formatter().parse(fmt))
        except ValueError as error:
            raise RuntimeError(f"{call}: {error}: {fmt!r}. Double a brace to show it.") from None

        # One more text than values: they alternate.
        self._texts = [""]
        self._specs: list[str] = []
        self.values: list[Any] = []
        positions: Iterator[int] = iter(range(len(parts)))
        numbering = set()
        for text, field, spec, conversion in parts:
            self._texts[-1] += text
            if field is None:
                continue
            name = field.removesuffix("=")
            if name == "" or name.isdecimal():
                numbering.add(name == "")
            if conversion is not None or len(numbering) > 1:
                problem = f"has '!{conversion}'" if conversion else "mixes '{}' with '{0}'"
                raise RuntimeError(f"{call}: the format string {fmt!r} {problem}, which it cannot.")
            try:
                is_positional = name == "" or name.isdecimal()
                value = args[int(name or next(positions))] if is_positional else lookup(name)
            except (LookupError, ValueError):
                raise RuntimeError(
                    f"{call}: no argument was given for the field '{{{field}}}' of {fmt!r}."
                ) from None
            self._texts[-1] += field if field != name else ""
            self._texts.append("")
            self._specs.append(spec or "")
            self.values.append(value)

    def render(self, values: list[Any], limit: int) -> str:
        """Returns the text, with `values` in the place of the message's own."""
        tj.schedule(*values)
        pieces = [self._texts[0]]
        for value, spec, text in zip(values, self._specs, self._texts[1:], strict=True):
            pieces += [_field_text(value, spec, limit), text]
        return "".join(pieces)


def _field_text(value: Any, spec: str, limit: int) -> str:
    if not spec:
        return value if isinstance(value, str) else _tree_text(value, limit, 0)
    try:
        return builtins.format(value, spec)
    except (TypeError, ValueError) as error:
        if isinstance(value, ArrayBase):
            raise RuntimeError(str(error)) from None
        raise RuntimeError(
            f"tracejit: the format ':{spec}' does not suit a {type(value).__name__}: {error}."
        ) from None


def _format_array(self: Any, spec: str) -> str:
    if not spec:
        return str(self)
    if math.prod(self.shape) != 1:
        raise TypeError(
            f"tracejit: the format ':{spec}' needs an array of one element, not of shape "
            f"{self.shape}. Index or reduce it first."
        )
    return builtins.format(self.item(), spec)


ArrayBase.__format__ = _format_array  # type: ignore[method-assign]


def _tree_text(value: Any, limit: int, depth: int) -> str:
    if isinstance(value, ArrayBase):
        return _core.array_text(value, limit).replace("\n", "\n" + "  " * depth)
    if depth > _MAX_DEPTH:
        raise RecursionError("tracejit: cannot format a PyTree that contains itself.")
    cls = type(value)
    form, fields, _ = _core.tree_layout(cls)
    if form == "dict":
        opening, closing, items = "{", "}", [(f"{key!r}: ", x) for key, x in value.items()]
    elif form in ("list", "tuple"):
        opening, closing = ("[", "]") if form == "list" else ("(", ")")
        items = [("", x) for x in value]
    elif form == "struct" or fields:
        opening, closing = f"{cls.__name__}[", "]"
        items = [(f"{name}=", getattr(value, name)) for name in fields]
        if not tj.is_struct_v(cls):  # A dataclass takes one line, as in its own repr().
            texts = (label + _tree_text(x, limit, depth + 1) for label, x in items)
            return f"{cls.__name__}({', '.join(texts)})"
    else:
        return repr(value)
    if not items:
        return opening + closing
    indent = "\n" + "  " * depth
    lines = (f"{indent}  {label}{_tree_text(x, limit, depth + 1)}" for label, x in items)
    return f"{opening}{','.join(lines)}{indent}{closing}"


def map_arrays(function: Callable[[Any], Any], tree: Any) -> Any:
    """Returns a PyTree with `function` of each flat array that can be traced, tensors flattened."""

    def visit(array: Any) -> Any:
        if not tj.is_jit_v(array):
            return array
        if tj.is_tensor_v(array):
            return function(array.array)
        if tj.depth_v(array) == 1:
            return function(array)
        result = type(array)(array)
        for i in range(len(array)):
            result[i] = visit(array[i])
        return result

    return _core._map_arrays("tracejit.print()", tree, visit)


def select_lanes(values: list[Any], active: Any) -> list[Any] | None:
    """Returns `values` with only the lanes in `active`, or None if there are no such lanes."""
    if not tj.is_jit_v(active):
        return values if active else None
    if len(active) == 1:
        return values if active[0] else None
    lanes = tj.compress(active)
    if len(lanes) == 0:
        return None

    def pick(array: Any) -> Any:
        if len(array) not in (1, len(active)):
            raise RuntimeError(
                f"tracejit: cannot show an array of width {len(array)} under a mask of width "
                f"{len(active)}."
            )
        return tj.gather(type(array), tj.detach(array), lanes)

    return _core.call_unmasked(lambda: map_arrays(pick, values))


def as_mask(active: Any) -> Any:
    """Returns a bool, or a flat Bool array with one entry for each lane or tensor element."""
    if tj.is_tensor_v(active):
        active = active.array
    while tj.is_array_v(active) and tj.depth_v(active) > tj.is_jit_v(active):
        active = tj.any(active, axis=0)
    return tj.mask_t(active)(active) if tj.is_array_v(active) else bool(active)


def format(fmt: Any = NO_FORMAT, *args: Any, limit: int = 20, **kwargs: Any) -> str:
    """Returns `fmt` with its fields replaced by arrays, PyTrees or other values.

    `{}` and `{0}` stand for `args`, `{name}` for `kwargs`, and `{name=}` shows the name too.
    `format(value)` is `format("{}", value)`. Arrays are evaluated, so none may be symbolic: use
    `print` with a `file` for those.

    Args:
        fmt: The format string.
        *args: Values for the numbered fields.
        limit: An axis with more entries than this is shown by its ends.
        **kwargs: Values for the named fields. A mask under the name `active` selects lanes.
    """
    message = Message("tracejit.format()", fmt, args, kwargs.__getitem__)
    values = select_lanes(message.values, as_mask(kwargs.get("active", True)))
    return "" if values is None else message.render(values, limit)
