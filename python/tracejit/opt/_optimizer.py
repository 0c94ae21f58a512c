"""The mapping of parameters, and the parts of a step that all update rules share."""

import math
from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any, ClassVar, Generic, TypeVar

import tracejit as tj

from .._arrays.stateful import TreeNode
from .._core import ArrayBase, start_eval, stored_grad

LearningRate = float | ArrayBase
Extra = TypeVar("Extra")


class Scalars:
    """Turns the numbers of one step into kernel arguments, so that new ones compile nothing."""

    def __init__(self) -> None:
        self._made: dict[tuple[Any, ...], Any] = {}
        # For an update rule's own values, which it would otherwise work out for each parameter.
        self.known: dict[tuple[Any, ...], Any] = {}
        self._arrays: list[Any] = []  # So that no other gets the id of one.
        self.is_freezing = tj.flag(tj.JitFlag.FreezingScope)

    def key(self, factor: Any) -> Any:
        """Returns something hashable that stands for a number or an array during this step."""
        if not isinstance(factor, ArrayBase):
            return float(factor)
        self._arrays.append(factor)
        return (id(factor),)

    def product(self, dtype: Any, *factors: Any) -> Any:
        """Returns the product of numbers and arrays, for use with arrays of type `dtype`."""
        leaf = tj.leaf_t(dtype)
        key = (leaf, *map(self.key, factors))
        result = self._made.get(key)
        if result is None:
            result = tj.opaque(leaf, math.prod(float(x) for x in factors if not tj.is_array_v(x)))
            for array in filter(tj.is_array_v, factors):
                result = result * tj.replace_type_t(plain(array), tj.type_v(leaf))(plain(array))
            self._made[key] = result
        return result


def plain(array: Any) -> Any:
    """Returns the entries of `array`, without its derivative, tensor shape or special algebra."""
    if tj.is_tensor_v(array):
        return tj.detach(array.array)
    return tj.array_t(array)(tj.detach(array))


def _value_and_grad(parameter: Any) -> tuple[Any, Any]:
    """Returns both as `plain` gives them."""
    if not tj.is_tensor_v(parameter):
        return plain(parameter), plain(tj.grad(parameter))
    entries = parameter.array
    return tj.detach(entries), tj.detach(stored_grad(entries, True))


def require(condition: bool, name: str, value: object, wanted: str) -> None:
    """Refuses a bad hyperparameter."""
    if not condition:
        raise RuntimeError(f"tracejit.opt: `{name}` must be {wanted}, but is {value}.")


class Optimizer(TreeNode, MutableMapping[str, Any], Generic[Extra]):
    """The base of the optimizers: a mapping from names to differentiable arrays or tensors.

    Assignment stores a copy with gradients enabled. It keeps the state of a known parameter, such
    as its momentum, unless the shape changes. Matrices, complex numbers and quaternions are
    optimized entry by entry. An optimizer is a PyTree, and pickles with all its state.

    Args:
        lr: The learning rate, a number or an array.
        params: The first parameters.
        mask_updates: Leaves entries whose gradient is zero, and their state, as they are.
        promote_fp16: Keeps half-precision parameters in single precision, where small steps are
            not rounded away. Reading one still gives half precision.

    Attributes:
        state: For each name, the value, whether it was promoted, its own learning rate or None,
            and the update rule's state.
    """

    _children = ("lr", "state")
    _options: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls._required = (*cls._children, "mask_updates", "promote_fp16", *cls._options)

    def __init__(
        self,
        lr: LearningRate,
        params: Mapping[str, Any] | None = None,
        *,
        mask_updates: bool = False,
        promote_fp16: bool = True,
    ) -> None:
        self.lr = _checked_rate(lr)
        self.mask_updates = mask_updates
        self.promote_fp16 = promote_fp16
        self.state: dict[str, tuple[Any, bool, LearningRate | None, Extra]] = {}
        self.update(params)

    def __contains__(self, key: object, /) -> bool:
        return key in self.state

    def __len__(self) -> int:
        return len(self.state)

    def __iter__(self) -> Iterator[str]:
        return iter(self.state)

    def __delitem__(self, key: str, /) -> None:
        del self.state[key]

    def __getitem__(self, key: str, /) -> Any:
        value, promoted, _, _ = self.state[key]
        return tj.float16_array_t(value)(value) if promoted else value

    def __setitem__(self, key: str, value: Any, /) -> None:
        if not (isinstance(value, ArrayBase) and tj.is_diff_v(value) and tj.is_float_v(value)):
            raise TypeError(
                f"tracejit.opt: parameter {key!r} is a {type(value).__module__}."
                f"{type(value).__name__}. Use a floating-point type of a module such as "
                "tracejit.llvm.ad."
            )
        if 0 in value.shape:
            raise RuntimeError(f"tracejit.opt: parameter {key!r} has no entries.")
        promoted = self.promote_fp16 and tj.is_half_v(value)
        value = _new_leaf(tj.float32_array_t(value)(value) if promoted else value)
        # A constant would be built into the first step's kernels.
        tj.make_opaque(value)
        old, _, lr, extra = self.state.get(key, (None, False, None, None))
        if old is not None and type(old) is type(value) and old.shape == value.shape:
            self.state[key] = (value, promoted, lr, extra)  # type: ignore[assignment]
        else:
            self._restart(key, value, promoted, lr)

    def update(self, params: Any = None, **args: Any) -> None:  # type: ignore[override]
        """Assigns all of the mapping `params`, and the keyword arguments."""
        for key, value in self._filter(dict(params or {}, **args)).items():
            self[key] = value

    def learning_rate(self, key: str | None = None) -> LearningRate | None:
        """Returns the common learning rate, or that of one parameter: None if it has none."""
        return self.lr if key is None else self.state[key][2]

    def set_learning_rate(
        self,
        value: LearningRate | Mapping[str, LearningRate | None] | None = None,
        /,
        **kwargs: LearningRate | None,
    ) -> None:
        """Sets the common learning rate, or those of parameters by a mapping or by keywords.

        A parameter's own rate takes precedence until it is set to None.
        """
        rates = {**value, **kwargs} if isinstance(value, Mapping) else kwargs
        changed = {
            key: (*self.state[key][:2], lr if lr is None else _checked_rate(lr), self.state[key][3])
            for key, lr in rates.items()
        }
        if value is not None and not isinstance(value, Mapping):
            self.lr = _checked_rate(value)
        self.state.update(changed)

    def reset(self, key: str | None = None) -> None:
        """Forgets the momentum and other state of one parameter, or of all."""
        for name in list(self.state) if key is None else [key]:
            self._restart(name, *self.state[name][:3])

    def _restart(self, key: str, value: Any, promoted: bool, lr: LearningRate | None) -> None:
        self._reset(key, value, promoted)
        self.state[key] = (value, promoted, lr, self.state[key][3])

    def step(
        self, *, eval: bool = True, grad_scale: LearningRate | None = None, active: Any = None
    ) -> None:
        """Updates each parameter from its gradient. The new values have no gradient yet.

        Args:
            eval: Whether to start computing the new state now, or to leave it for later kernels.
            grad_scale: A factor for all gradients.
            active: A Bool of width 1. Where it is false, the step is skipped and changes no state.
        """
        scalars = Scalars()
        state = {}
        for key, (parameter, promoted, own_lr, extra) in self.state.items():
            value, grad = _value_and_grad(parameter)
            if grad_scale is not None:
                wide = tj.float32_array_t(grad) if tj.is_half_v(grad) else type(grad)
                grad = type(grad)(wide(grad) * scalars.product(wide, grad_scale))
            lr = self.lr if own_lr is None else own_lr
            new_value, new_extra = self._step(scalars, value, grad, lr, extra)

            mask = active
            if self.mask_updates:
                mask = grad != 0 if active is None else (grad != 0) & active
            if mask is not None:
                new_value = tj.select(mask, new_value, value)
                new_extra = self._select(mask, extra, new_extra)
            if active is not None:
                new_extra = self._uncount(active, extra, new_extra)
            state[key] = (parameter_like(key, parameter, new_value), promoted, own_lr, new_extra)
        # A frozen function evaluates the state at its end, in the kernels of its other results.
        if scalars.is_freezing and eval:
            eval = any(old[0].state != tj.VarState.Evaluated for old in self.state.values())
        self.state.update(state)
        if eval:
            start_eval(state)

    def _step(
        self, scalars: Scalars, value: Any, grad: Any, lr: LearningRate, extra: Extra, /
    ) -> tuple[Any, Extra]:
        """Returns the next value and state of one parameter. The arrays are as `plain` gives."""
        raise NotImplementedError(f"{type(self).__name__} has no update rule. Use SGD, say.")

    def _reset(self, key: str, value: Any, promoted: bool, /) -> None:
        """Stores a parameter, with the state that the rule starts from."""
        self.state[key] = (value, promoted, None, self._initial_state(key, value))

    def _initial_state(self, key: str, value: Any) -> Any:
        return None

    def _select(self, mask: Any, extra: Any, new_extra: Any, /) -> Any:
        """Returns the arrays of `new_extra` where `mask` holds, and elsewhere those of `extra`."""
        if isinstance(new_extra, tuple):
            return tuple(self._select(mask, *pair) for pair in zip(extra, new_extra, strict=True))
        return tj.select(mask, new_extra, extra) if tj.is_array_v(new_extra) else new_extra

    def _uncount(self, active: Any, extra: Any, new_extra: Any, /) -> Any:
        """Returns `new_extra`, with the number of steps of `extra` if the step was skipped."""
        return new_extra

    def _filter(self, params: Mapping[str, Any], /) -> Mapping[str, Any]:
        """Returns those of `params` that `update` should take."""
        return params

    def __setstate__(self, state: tuple[int, dict[str, Any]]) -> None:
        super().__setstate__(state)
        try:
            self.state = {key: (_new_leaf(x), *rest) for key, (x, *rest) in self.state.items()}
        except (AttributeError, TypeError) as error:
            raise ValueError(
                f"tracejit: cannot restore this {type(self).__name__}: its state is damaged."
            ) from error

    def __repr__(self) -> str:
        rates = {key: lr for key, (_, _, lr, _) in self.state.items() if lr is not None}
        fields = {
            "parameters": list(self.state),
            "total_count": sum(math.prod(entry[0].shape) for entry in self.state.values()),
            "lr": {"default": self.lr, **rates},
            **{name: getattr(self, name) for name in self._options},
        }
        lines = ",\n".join(f"  {name} = {value}" for name, value in fields.items())
        return f"{type(self).__name__}[\n{lines}\n]"


def _checked_rate(lr: Any) -> LearningRate:
    if not isinstance(lr, ArrayBase) and not hasattr(lr, "__float__"):
        raise TypeError(f"tracejit.opt: a learning rate must be a number or an array, not {lr!r}.")
    return lr


def _new_leaf(value: Any) -> Any:
    return _tracked(type(value)(tj.detach(value)))


def _tracked(value: Any) -> Any:
    """Enables the gradient of `value`, even where the caller has suspended recording."""
    tj.enable_grad(value)
    if not tj.grad_enabled(value):
        with tj.resume_grad():
            tj.enable_grad(value)
    return value


def parameter_like(key: str, parameter: Any, entries: Any) -> Any:
    """Returns `entries` as a new parameter with the type and shape of `parameter`."""
    shape = parameter.shape
    if tj.is_tensor_v(parameter):
        if entries.ndim == 1 and len(entries) == math.prod(shape):
            return _tracked(type(parameter)(entries, shape))
    elif entries.shape == shape:
        return _tracked(type(parameter)(entries))
    raise RuntimeError(
        f"tracejit.opt: the step would give parameter {key!r} of shape {shape} the "
        f"shape {entries.shape}. Check the shapes of `lr`, `grad_scale` and `active`."
    )


def zeros_for(value: Any) -> Any:
    """Returns zeros with the type and shape of `plain(value)`."""
    entries = plain(value)
    return tj.zeros(type(entries), entries.shape)
