"""Calls from PyTorch into tracejit.

A function and each of its derivatives is a `Program`, and one autograd operation applies them all.
A derivative sweeps the tape that its parent recorded, so the user's function runs once. The tape is
named, and kept alive, by a *ticket*: an integer tensor that the operation returns and saves. So it
is batched by `vmap`, dropped and made again by checkpointing, and freed with the saved tensors.

Under `vmap` a program is traced for one member, on abstract tensors, and its tape serves them all.
Each derivative gets the whole batch again, as its first inputs.
"""

import contextlib
import itertools
import math
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd import forward_ad

from .. import _core
from .._autodiff.members import Untraceable, trace_once
from . import _torch_private as private
from ._invocation import Invocation, batch_positions, finish_batch, is_array, name_of
from ._torch_exchange import adopt_in_torch, lend_torch
from ._tree import flatten, spread, unflatten

Tensors = Sequence[Tensor]

_NATIVE = frozenset(
    getattr(torch, name)
    for name in "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 half float double".split()
)


class _Tape(NamedTuple):
    """A call. If it stands for a batch, it has the abstract tensor, or None, of each input."""

    call: _core.ForeignCall
    members: Sequence[Any] | None = None


_serials = itertools.count()
_tapes: dict[int, _Tape] = {}
# The wrapped functions, by a name that a compiled graph can hold.
wrapped: "weakref.WeakValueDictionary[str, Any]" = weakref.WeakValueDictionary()


class _Numbers(np.ndarray):
    """The memory of a ticket."""

    numbers: Sequence[int] = ()

    def __del__(self, tapes: dict[int, _Tape] = _tapes) -> None:
        for number in self.numbers:
            tapes.pop(number, None)


def _issue_ticket(tapes: list[_Tape], batch: Sequence[int]) -> Tensor:
    """There is one tape for all of the batch, or one for each member."""
    memory = _Numbers(batch, np.int64)
    memory.numbers = [next(_serials) for _ in tapes]
    memory.flat[:] = memory.numbers
    _tapes.update(zip(memory.numbers, tapes, strict=True))
    return torch.from_numpy(memory)


def _lend(value: Any) -> object:
    return value if is_array(value) else lend_torch(value)


def _own_call(tape: _Tape | None) -> _core.ForeignCall | None:
    """Returns the call of `tape` if that was made with the contents of a single member."""
    return tape.call if tape is not None and tape.members is None else None


class Root:
    """The user's function.

    Attributes:
        watched: For each input, whether a derivative with respect to it may be asked for.
    """

    __slots__ = ("flags", "function", "watched")

    def __init__(self, function: Invocation, watched: Sequence[bool]) -> None:
        self.function = function
        self.watched = watched
        self.flags = _core.thread_flags()

    def trace(self, inputs: Tensors, parent: Any = None) -> _core.ForeignCall:
        """Returns the call for `inputs`, which it borrows."""
        return _core.record_foreign_call(
            self.function, map(_lend, inputs), self.watched, self.flags
        )


class Derivative:
    """A derivative of a program. Its inputs are those of `parent`, and then the seeds."""

    __slots__ = ("differentiable", "forward", "parent", "seeded", "watched")

    def __init__(
        self, parent: "Program", forward: bool, seeded: Sequence[bool], differentiable: bool
    ) -> None:
        self.parent = parent
        self.forward = forward
        self.seeded = seeded
        self.differentiable = differentiable
        self.watched: Sequence[bool] = [*parent.watched, *[True] * sum(seeded)]

    def trace(self, inputs: Tensors, parent: Any = None) -> _core.ForeignCall:
        """Returns the call for `inputs`. `parent` is the parent's call, if it is still there."""
        count = len(self.parent.watched)
        if parent is None:  # A hook on saved tensors replaced the ticket by a copy.
            parent = self.parent.trace(inputs[:count])
        seeds = spread(map(_lend, inputs[count:]), self.seeded)
        return parent.derive(self.forward, seeds, self.differentiable)


Program = Root | Derivative


def _run_batch(
    program: Program, rank: int, parent: _Tape | None, inputs: Tensors
) -> tuple[Tensor, ...]:
    """`run` with one trace, for members that all have the same `parent`."""
    batch = inputs[0].shape[:rank]
    members: list[Any] = []
    if parent is not None and isinstance(program, Derivative):
        members += parent.members or [None] * len(program.parent.watched)
    for x in inputs[len(members) :]:
        is_shared = not any(x.stride(axis) for axis in range(rank) if batch[axis] > 1)
        dtype = str(x.dtype).removeprefix("torch.")
        members.append(
            None if is_shared else _core.abstract_tensor(dtype, x.shape[rank:], x.is_cuda)
        )
    pairs = list(zip(members, inputs, strict=True))
    arguments = [x[(0,) * rank] if member is None else member for member, x in pairs]
    roots = [program.function.function] if isinstance(program, Root) else []
    call, _ = trace_once(
        lambda: program.trace(arguments, parent and parent.call), math.prod(batch), roots
    )
    capsules = call.finish_batch(batch, [(m, lend_torch(x)) for m, x in pairs if m is not None])
    return *map(adopt_in_torch, capsules), _issue_ticket([_Tape(call, members)], batch)


def _trace(program: Program, ticket: Tensor | None, inputs: Tensors) -> _core.ForeignCall:
    return program.trace(inputs, None if ticket is None else _own_call(_tapes.get(ticket.item())))


def run(program: Program, rank: int, ticket: Tensor | None, inputs: Tensors) -> tuple[Tensor, ...]:
    """Returns the outputs of `program` and then their ticket, without any autograd.

    All tensors, the parent's `ticket` too, have `rank` leading batch axes.
    """
    if rank == 0:
        calls = [_trace(program, ticket, inputs)]
        return *map(adopt_in_torch, _core.finish_calls(calls)), _issue_ticket([_Tape(calls[0])], ())

    batch = inputs[0].shape[:rank]
    if math.prod(batch) == 0:
        samples = run(program, 0, None, [x.new_zeros(x.shape[rank:]) for x in inputs])
        return tuple(sample.new_empty((*batch, *sample.shape)) for sample in samples)
    numbers = [] if ticket is None else np.unique(ticket.numpy()).tolist()
    if len(numbers) <= 1:
        with contextlib.suppress(Untraceable):
            return _run_batch(program, rank, _tapes.get(numbers[0]) if numbers else None, inputs)
    calls = [
        _trace(program, None if ticket is None else ticket[at], [x[at] for x in inputs])
        for at in batch_positions(batch)
    ]
    outputs = []
    for capsules in finish_batch(calls):
        parts = [adopt_in_torch(capsule) for capsule in capsules]
        output = parts[0].new_empty((*batch, *parts[0].shape))
        torch.stack(parts, out=output.view(len(parts), *parts[0].shape))
        outputs.append(output)
    return *outputs, _issue_ticket([*map(_Tape, calls)], batch)


def _is_watched(tensor: Tensor) -> bool:
    """Returns whether any mode of PyTorch's may ask for a derivative with respect to `tensor`."""
    if tensor.requires_grad and torch.is_grad_enabled():
        return True
    if not tensor.is_floating_point():
        return False
    if (batch := private.without_batching(tensor)) is not None:
        return _is_watched(batch)
    if private.is_tracked_by_transform(tensor):
        return True
    return private.in_dual_level() and forward_ad.unpack_dual(tensor).tangent is not None


def _apply(program: Program, rank: int, ticket: Tensor | None, inputs: Tensors) -> Tensors:
    transformed = private.in_transform()
    return (_Transformable if transformed else WrappedFunction).apply(
        program, rank, ticket, *inputs
    )


def _apply_batched(
    program: Program, rank: int, size: int, axes: Sequence[int | None], tensors: Sequence[Any]
) -> Tensors:
    """Applies `program` to a ticket and inputs that have one more batch axis, or lack it."""

    def to_front(tensor: Tensor | None, axis: int | None) -> Any:
        if tensor is None:
            return None
        return tensor.expand(size, *tensor.shape) if axis is None else tensor.movedim(axis, 0)

    ticket, *inputs = map(to_front, tensors, axes)
    return _apply(program, rank + 1, ticket, inputs)


def _derive_legacy_batch(
    ctx: Any, forward: bool, seeds: Sequence[Any], ticket: Tensor, primals: Tensors
) -> Tensors:
    """For `is_grads_batched` and `vectorize`, whose batching knows nothing of `vmap` methods."""
    present = [seed for seed in seeds if seed is not None]
    batched = [private.is_legacy_batch(seed) for seed in present]
    present = [
        private.show_legacy_batch(seed) if is_batched else seed
        for seed, is_batched in zip(present, batched, strict=True)
    ]
    tensors = [ticket, *primals, *present]
    axes = [None] * (1 + len(primals)) + [0 if is_batched else None for is_batched in batched]
    program = Derivative(
        ctx.program, forward, [seed is not None for seed in seeds], any(map(_is_watched, tensors))
    )
    size = len(present[batched.index(True)])
    results = _apply_batched(program, ctx.rank, size, axes, tensors)
    return [private.hide_legacy_batch(result) for result in results[:-1]]


def _derive(ctx: Any, forward: bool, seeds: Sequence[Any]) -> Tensors:
    """Returns the tangents of the floating-point outputs, or the cotangents of watched inputs."""
    ticket, *primals = ctx.saved_tensors
    present = [seed for seed in seeds if seed is not None]
    if any(map(private.is_legacy_batch, present)):
        return _derive_legacy_batch(ctx, forward, seeds, ticket, primals)
    inputs = primals + present
    differentiable = any(map(_is_watched, inputs))
    program = Derivative(ctx.program, forward, [seed is not None for seed in seeds], differentiable)
    if forward or differentiable or ctx.rank or private.in_transform():
        return _apply(program, ctx.rank, ticket, inputs)[:-1]

    # On its last use the tape goes first, so that no value is stored for its sake.
    retained = private.is_graph_retained()
    take = _tapes.get if retained else _tapes.pop
    call = program.trace(inputs, _own_call(take(ticket.item(), None)))
    return [adopt_in_torch(capsule) for capsule in _core.finish_calls([call])]


def _save(ctx: Any, program: Program, rank: int, inputs: Tensors, outputs: Tensors) -> None:
    ctx.program = program
    ctx.rank = rank
    ctx.floating = [*map(Tensor.is_floating_point, outputs)]
    ctx.set_materialize_grads(False)
    ctx.mark_non_differentiable(*[output for output in outputs if not output.is_floating_point()])
    if any(program.watched):
        # The tape reads the memory of all inputs, and saving them has their versions checked.
        ctx.save_for_backward(outputs[-1], *inputs)
        ctx.save_for_forward(outputs[-1], *inputs)


class WrappedFunction(torch.autograd.Function):
    """Applies a program: `apply(program, rank, ticket, *inputs)` is a differentiable `run`."""

    @staticmethod
    def forward(ctx: Any, program: Program, rank: int, ticket: Any, *inputs: Tensor) -> Tensors:
        outputs = run(program, rank, ticket, inputs)
        _save(ctx, program, rank, inputs, outputs)
        return outputs

    @staticmethod
    @private.never_compile
    def backward(ctx: Any, *cotangents: Tensor | None) -> tuple[Tensor | None, ...]:
        watched = ctx.program.watched
        if all(cotangent is None for cotangent in cotangents):
            return (None,) * (3 + len(watched))
        return None, None, None, *spread(_derive(ctx, False, cotangents[:-1]), watched)

    @staticmethod
    @private.never_compile
    def jvp(ctx: Any, *tangents: Tensor | None) -> tuple[Tensor | None, ...]:
        return tuple(spread(_derive(ctx, True, tangents[3:]), ctx.floating))


class _Transformable(WrappedFunction):
    """The same in the form that `torch.func` needs, which is slower to call."""

    @staticmethod
    def forward(*arguments: Any) -> Tensors:
        program, rank, ticket, *inputs = arguments
        return run(program, rank, ticket, inputs)

    @staticmethod
    def setup_context(ctx: Any, arguments: tuple[Any, ...], outputs: Tensors) -> None:
        program, rank, _, *inputs = arguments
        _save(ctx, program, rank, inputs, outputs)

    @staticmethod
    def vmap(
        info: Any, axes: Sequence[int | None], program: Program, rank: int, *tensors: Any
    ) -> tuple[Tensors, int]:
        return _apply_batched(program, rank, info.batch_size, axes[2:], tensors), 0


def is_tensor(value: Any) -> bool:
    """Returns whether `value` is one of PyTorch's tensors."""
    return isinstance(value, Tensor)


def admit(tensor: Tensor) -> Tensor:
    """Returns `tensor` with elements that tracejit has, and the same values."""
    if tensor.layout != torch.strided or tensor.is_nested:
        kind = "nested" if tensor.is_nested else tensor.layout
        raise TypeError(f"tracejit.wrap(): an argument is {kind}. Make it dense first.")
    if tensor.dtype in _NATIVE:
        return tensor
    if tensor.is_floating_point():
        return tensor.float()  # bfloat16 and the 8-bit formats.
    raise TypeError(
        f"tracejit.wrap(): no tensor holds elements of the type {tensor.dtype}. Convert the "
        "argument first, as with torch.view_as_real()."
    )


@private.never_compile
def call_eagerly(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Calls `function`, which is written in tracejit, on PyTorch's tensors."""
    tensors: list[Tensor] = []
    invocation = Invocation(function, flatten((args, kwargs), is_tensor, tensors))
    tensors = [admit(tensor) for tensor in tensors]
    outputs = _apply(Root(invocation, [_is_watched(x) for x in tensors]), 0, None, tensors)
    return unflatten(invocation.results, iter(outputs))


def wrap(function: Callable[..., Any], out_shapes: Any) -> Callable[..., Any]:
    """Returns `function`, which is written in tracejit, as a function of PyTorch's tensors."""
    name = f"{name_of(function)}#{next(_serials)}"

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_dynamo_compiling() or private.is_tracing():
            from . import _torch_op

            return _torch_op.trace(name, out_shapes, args, kwargs)
        return call_eagerly(function, args, kwargs)

    # torch.compile limits the number of compilations for each code object.
    wrapper.__code__ = wrapper.__code__.replace()
    wrapped[name] = wrapper
    return wrapper
