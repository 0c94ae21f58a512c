"""Functions whose derivative the user gives as a formula."""

import functools
import inspect
import numbers
import operator
import types
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from .. import _core
from .._control.places import has_arrays, tree_of
from .._control.snapshot import Snapshot
from .._control.trees import Node

__all__ = ["custom_jvp"]

_CALL = "tracejit.custom_jvp()"


class _Captures:
    """The numbers and arrays that a rule can reach at a call. It runs later, in a sweep."""

    def __init__(self, rule: Any) -> None:
        self._snapshot = Snapshot([rule])
        self._arrays = [(array, _core.copy_array(array)) for array in self._snapshot.arrays()]

    @contextmanager
    def restored(self) -> Iterator[None]:
        places = [c for c in self._snapshot.changes() if _is_data(c.before)]
        changed = [pair for pair in self._arrays if not _core.same_values(*pair)]
        present = [_core.copy_array(array) for array, _ in changed]
        try:
            for change in places:
                change.set(change.before)
            for array, old in changed:
                _core.assign_array(array, old)
            yield
        finally:
            for (array, _), value in zip(changed, present, strict=True):
                _core.assign_array(array, value)
            for change in places:
                values = change.before, change.get(), change.after
                is_tally = all(type(value) is int for value in values)
                change.set(values[2] + values[1] - values[0] if is_tally else change.after)


def _is_data(value: object) -> bool:
    return isinstance(value, numbers.Number) or has_arrays(tree_of(value))


class custom_jvp:
    """A decorator for a function whose derivative is a rule of your own, as in JAX.

    The rule is written in ordinary operations and is linear in the tangents. It then serves both
    modes and every order, also in loops:

        @tracejit.custom_jvp
        def softplus(x):
            return tracejit.log(1 + tracejit.exp(x))

        @softplus.defjvp
        def _(primals, tangents):
            (x,), (dx,) = primals, tangents
            return softplus(x), dx / (1 + tracejit.exp(-x))

    The function gets its arguments without their derivatives, and so may compute in any way. It is
    an error to differentiate by an array that it captures. Where the rule applies the function
    itself to a tangent, reverse mode transposes the function's body.

    Args:
        fun: A function of PyTrees that returns a PyTree.
        nondiff_argnums: The positions of arguments that have no tangent. The rule gets them first.
    """

    def __init__(self, fun: Callable[..., Any], nondiff_argnums: Sequence[int] = ()) -> None:
        if not callable(fun):
            raise TypeError(f"{_CALL}: expected a function, but got {type(fun).__name__}.")
        functools.update_wrapper(self, fun)
        self._function = fun
        self._name = getattr(fun, "__qualname__", type(fun).__qualname__)
        self._static = tuple(sorted(set(map(operator.index, nondiff_argnums))))
        self._rule: Callable[..., Any] | None = None

    def defjvp(self, jvp: Callable[..., Any]) -> Callable[..., Any]:
        """Sets the rule, and returns it. `jvp(primals, tangents)` gives `(result, tangent)`.

        Its arguments are tuples, with zeros for the tangent of what is not being varied.
        """
        if not callable(jvp):
            raise TypeError(f"{_CALL}: a rule must be a function, not {type(jvp).__name__}.")
        self._rule = jvp
        return jvp

    def defjvps(self, *jvps: Callable[..., Any] | None) -> None:
        """Sets a rule for each argument: `jvp(tangent, result, *primals)` gives its term.

        None stands for a term of zero.
        """
        if self._static:
            raise TypeError(f"{_CALL}: with `nondiff_argnums`, use defjvp().")

        def rule(primals: Any, tangents: Any) -> tuple[Any, Any]:
            if len(jvps) != len(primals):
                raise TypeError(
                    f"{_CALL}: {self._name} has {len(jvps)} rules for {len(primals)} arguments."
                )
            result = self(*primals)
            pairs = zip(jvps, tangents, strict=True)
            terms = [jvp(tangent, result, *primals) for jvp, tangent in pairs if jvp is not None]
            return result, functools.reduce(_add, terms) if terms else None

        self.defjvp(rule)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        args = self._positional(args, kwargs)
        if not all(0 <= i < len(args) for i in self._static):
            raise TypeError(
                f"{_CALL}: `nondiff_argnums` is {self._static}, but {self._name} has "
                f"{len(args)} arguments."
            )
        if _core.is_transposing(self._name, args):
            return self._by_its_parts(args)
        result = self._function(*_core.detach(args))
        primals = tuple(_core.detach(x) if i in self._static else x for i, x in enumerate(args))
        tangent = functools.partial(self._tangent, _Captures(self._rule))
        return _core.attach_jvp(self._name, tangent, primals, result)

    def _by_its_parts(self, args: tuple[Any, ...]) -> Any:
        result = self._function(*_core.copy(args))
        if not _core.grad_enabled(result):
            raise RuntimeError(
                f"{_CALL}: the rule of {self._name} applies it to a tangent, so reverse mode needs "
                "its body to be differentiable. Otherwise use a CustomOp."
            )
        return result

    def _positional(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        """Returns all arguments by position, with their defaults, as the rule expects them."""
        if not kwargs and not getattr(self._function, "__defaults__", None):
            return args
        bound = inspect.signature(self._function).bind(*args, **kwargs)
        bound.apply_defaults()
        if unplaced := sorted(kwargs.keys() & bound.kwargs.keys()):
            raise TypeError(f"{_CALL}: {unplaced} of {self._name} must be positional parameters.")
        return bound.args

    def _tangent(
        self, captures: _Captures, primals: tuple[Any, ...], tangents: tuple[Any, ...]
    ) -> Any:
        if self._rule is None:
            raise RuntimeError(f"{_CALL}: {self._name} has no rule. Give it one with defjvp().")
        varied = [i for i in range(len(primals)) if i not in self._static]
        with captures.restored():
            pair = self._rule(
                *(primals[i] for i in self._static),
                tuple(primals[i] for i in varied),
                tuple(tangents[i] for i in varied),
            )
            pair = _core.copy(pair)
        if not isinstance(pair, (tuple, list)) or len(pair) != 2:
            raise TypeError(
                f"{_CALL}: the rule of {self._name} must return a pair of the result and its "
                f"tangent, but gives a {type(pair).__name__}."
            )
        return pair[1]


def _add(a: Any, b: Any) -> Any:
    first, second = Node(a, "tangent"), Node(b, "tangent")
    return first.rebuild(x + y for x, y in zip(first.arrays(), second.arrays(), strict=True))
