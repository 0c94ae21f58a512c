"""Operations whose derivatives the user writes."""

import copy
import functools
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .. import _core
from .._control.trees import Node

__all__ = ["CustomOp", "custom"]


class CustomOp:
    """The base class of an operation with its own derivatives, for `custom`.

    Define `eval`, and `forward`, `backward` or both. Each call makes a new instance, in which
    `eval` may keep what the other two need.
    """

    _tracejit_call: "_Call | None" = None

    def eval(self, *args: Any, **kwargs: Any) -> Any:
        """Returns the result, a PyTree, from detached copies of the arguments."""
        raise NotImplementedError(f"tracejit.custom(): {self.name()} does not define eval().")

    def forward(self) -> None:
        """Reads tangents with `grad_in`, and passes the result's to `set_grad_out`."""
        raise NotImplementedError(
            f"tracejit.custom(): {self.name()} does not define forward(), which forward-mode "
            "differentiation needs."
        )

    def backward(self) -> None:
        """Reads a gradient with `grad_out`, and passes those of the arguments to `set_grad_in`."""
        raise NotImplementedError(
            f"tracejit.custom(): {self.name()} does not define backward(), which reverse-mode "
            "differentiation needs."
        )

    def name(self) -> str:
        """Returns the name of the operation in messages and graphs."""
        return f"{type(self).__module__}.{type(self).__name__}"

    def grad_in(self, key: str | int, /) -> Any:
        """Returns the gradient of the argument with that name or position."""
        call = _running(self, "grad_in", "derivative")
        return call.input_gradients.read(call.argument(key, "grad_in"))

    def set_grad_in(self, key: str | int, value: Any, /) -> None:
        """Adds `value` to the gradient of the argument with that name or position."""
        call = _running(self, "set_grad_in", "derivative")
        call.input_gradients.add(call.argument(key, "set_grad_in"), value)

    def grad_out(self) -> Any:
        """Returns the gradient of the result."""
        return _running(self, "grad_out", "derivative").output_gradients.read(lambda tree: tree)

    def set_grad_out(self, value: Any, /) -> None:
        """Adds `value` to the gradient of the result."""
        _running(self, "set_grad_out", "derivative").output_gradients.add(lambda tree: tree, value)

    def add_input(self, value: Any, /) -> None:
        """Declares, in `eval`, that the result depends on a PyTree that is no argument.

        `forward` can then read its tangent with `grad`. What `backward` adds to its gradient, with
        `accum_grad` or by a traversal, is propagated further.
        """
        leaves = _core.differentiable_leaves(value)
        _running(self, "add_input", "eval").implicit_inputs += map(_core.copy_array, leaves)

    def add_output(self, value: Any, /) -> None:
        """Declares, in `eval`, a PyTree of results that are not returned.

        `forward` gives them tangents with `set_grad`, and `backward` reads theirs with `grad`.
        """
        _running(self, "add_output", "eval").implicit_outputs += Node(value, "value").arrays()


def _running(op: CustomOp, method: str, stage: str) -> "_Call":
    call = op._tracejit_call
    if call is None or call.stage != stage:
        place = "eval()" if stage == "eval" else "forward() or backward()"
        raise RuntimeError(f"tracejit.CustomOp.{method}(): it can only be called in {place}.")
    return call


class _Gradients:
    """The gradients of the arguments or of the result, while a callback runs."""

    def __init__(self, zeros: Any, seeds: list[Any] | None) -> None:
        self._tree = _core.detach(zeros)
        self._leaves = _core.differentiable_leaves(self._tree)
        self._sums: list[Any] = seeds or [None] * len(self._leaves)

    def collected(self) -> list[Any]:
        """Returns a flat array, or None for zeros, for each leaf."""
        return self._sums

    def read(self, select: Callable[[Any], Any]) -> Any:
        """Returns those of the part of the tree that `select` picks."""
        tree = _core.detach(self._tree)
        for leaf, total in zip(_core.differentiable_leaves(tree), self._sums, strict=True):
            if total is not None:
                _core.assign_array(leaf, total)
        return select(tree)

    def add(self, select: Callable[[Any], Any], value: Any) -> None:
        """Adds to those of the part of the tree that `select` picks."""
        for leaf, term in _core.pair_with_gradient(select(self._tree), value):
            i = next(i for i, own in enumerate(self._leaves) if _core.same_array(own, leaf))
            self._sums[i] = term if self._sums[i] is None else self._sums[i] + term


@functools.lru_cache(maxsize=256)
def _parameters(function: Callable[..., Any]) -> tuple[list[str], str | None, str | None]:
    """Returns the names of the positional parameters after `self`, of `*args` and of `**kwargs`."""
    import inspect

    spec = inspect.getfullargspec(inspect.unwrap(function))
    return spec.args[1:], spec.varargs, spec.varkw


class _Call:
    """One call of an operation. The tape holds it, so it must hold nothing that is on the tape."""

    input_gradients: _Gradients
    output_gradients: _Gradients

    def __init__(self, op: CustomOp, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.stage = "eval"
        self.implicit_inputs: list[Any] = []
        self.implicit_outputs: list[Any] = []
        self._op = op
        self._input_zeros = _zeros_like((args, kwargs))
        self._output_zeros: Any = None
        # For each implicit output: the user's array, and zeros like it.
        self._published: list[tuple[weakref.ref[Any], Any]] = []

    def name(self) -> str:
        return str(self._op.name())

    @contextmanager
    def _in_progress(self) -> Iterator[None]:
        outer, self._op._tracejit_call = self._op._tracejit_call, self
        try:
            yield
        finally:
            self._op._tracejit_call = outer

    def evaluate(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Returns the result of the operation, on the tape."""
        inputs = [_core.copy_array(leaf) for leaf in _core.differentiable_leaves((args, kwargs))]
        with self._in_progress():
            result = _core.detach(self._op.eval(*_core.detach(args), **_core.detach(kwargs)))
        self.stage = "derivative"
        implicit_inputs, self.implicit_inputs = self.implicit_inputs, []
        published, self.implicit_outputs = self.implicit_outputs, []
        self._output_zeros = _zeros_like(result)
        self._published = [(weakref.ref(array), _zeros_like(array)) for array in published]
        outputs = _core.differentiable_leaves((result, published))
        _core.attach_custom(self, inputs, implicit_inputs, outputs)
        return result

    def argument(self, key: str | int, method: str) -> Callable[[Any], Any]:
        """Returns what picks an argument from a tree like `(args, kwargs)`."""
        args, kwargs = self._input_zeros
        names, rest, keywords = _parameters(type(self._op).eval)
        position = names.index(key) if key in names else key
        if key in kwargs:
            return lambda tree: tree[1][key]
        if isinstance(position, int) and 0 <= position < len(args):
            return lambda tree: tree[0][position]
        if key == rest:
            return lambda tree: tree[0][len(names) :]
        if key == keywords:
            return lambda tree: {k: v for k, v in tree[1].items() if k not in names}
        raise RuntimeError(
            f"tracejit.CustomOp.{method}(): {self.name()} was not given an argument {key!r}. It "
            f"has {', '.join([*names[: len(args)], *kwargs]) or 'none by name'}."
        )

    def forward(self, tangents: list[Any]) -> list[Any]:
        call = copy.copy(self)  # Traversals may nest.
        call.input_gradients = _Gradients(self._input_zeros, tangents)
        call.output_gradients = _Gradients(self._output_zeros, None)
        published = call._run(self._op.forward, None)
        return call.output_gradients.collected() + published

    def backward(self, cotangents: list[Any]) -> list[Any]:
        count = len(_core.differentiable_leaves(self._output_zeros))
        call = copy.copy(self)
        call.input_gradients = _Gradients(self._input_zeros, None)
        call.output_gradients = _Gradients(self._output_zeros, cotangents[:count])
        call._run(self._op.backward, cotangents[count:])
        return call.input_gradients.collected()

    def _run(self, callback: Callable[[], None], seeds: list[Any] | None) -> list[Any]:
        """Runs a callback, for which the implicit outputs are new variables with these gradients.

        Returns the gradients that it leaves in them.
        """
        arrays = [zeros if (live := ref()) is None else live for ref, zeros in self._published]
        leaves = _core.differentiable_leaves(arrays)
        saved = [_core.copy_array(leaf) for leaf in leaves]
        try:
            _core.disable_grad(leaves)
            _core.enable_grad(leaves)
            _core.set_grad(leaves, seeds or 0)
            with self._in_progress():
                callback()
            return _core.stored_grad(leaves)
        finally:
            for leaf, value in zip(leaves, saved, strict=True):
                _core.assign_array(leaf, value)


def _zeros_like(tree: Any) -> Any:
    return _core.stored_grad(_core.detach(tree))


def custom(op_type: type[CustomOp], /, *args: Any, **kwargs: Any) -> Any:
    """Returns `op_type().eval(*args, **kwargs)`, with the derivatives that the class defines.

    An exception in its callbacks reaches the caller of the traversal. They give first derivatives
    only: asking for a higher one is an error.
    """
    if not (isinstance(op_type, type) and issubclass(op_type, CustomOp)):
        raise TypeError(f"tracejit.custom(): expected a subclass of CustomOp, not {op_type!r}.")
    return _Call(op_type(), args, kwargs).evaluate(args, kwargs)
