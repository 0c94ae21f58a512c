"""Calls from JAX into tracejit.

A function and each of its derivatives is a `_Program`, and one primitive applies them all. JAX
takes functions to be pure, so a derivative traces the user's function again.
"""

import contextlib
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from .. import _core
from .._autodiff.members import Untraceable, trace_once
from ._exchange import CUDA_DEVICE, capsule_of
from ._invocation import (
    FlatFunction,
    Invocation,
    Spec,
    batch_positions,
    declared_results,
    finish_batch,
    name_of,
)
from ._jax_memory import (
    Output,
    Upload,
    can_use_gpu,
    eager_inputs,
    fill_buffers,
    indexable,
    prefers_gpu,
    stack,
)
from ._tree import flatten, spread, unflatten

# The dtype and shape of an array, without its batch axes.
_Signature = tuple[Any, tuple[int, ...]]


def _is_floating(dtype: Any) -> bool:
    return bool(jnp.issubdtype(dtype, jnp.floating))


def _signatures(arrays: Sequence[Any], rank: int) -> list[_Signature]:
    return [(array.dtype, tuple(array.shape[rank:])) for array in arrays]


class _Program:
    """The user's function. `outputs` is None until it has been declared, inferred or seen."""

    def __init__(self, invocation: Invocation, outputs: list[_Signature] | None) -> None:
        self.invocation = invocation
        self.function: FlatFunction = invocation
        self.outputs = outputs
        self.flags = _core.thread_flags()

    def __repr__(self) -> str:
        return name_of(self.invocation.function)

    def infer(self, inputs: list[_Signature]) -> list[_Signature]:
        if self.outputs is None:
            specs = self._infer_where_it_runs(inputs)
            self.outputs = [(self.require_dtype(spec.dtype), spec.shape) for spec in specs]
        return self.outputs

    def _infer_where_it_runs(self, inputs: list[_Signature]) -> list[Spec]:
        def infer(cuda: bool) -> list[Spec]:
            return self.invocation.infer([Spec(dtype.name, shape, cuda) for dtype, shape in inputs])

        if not prefers_gpu():
            return infer(False)
        try:
            return infer(True)
        except (RuntimeError, TypeError):
            # JAX does not tell the device yet. The function may be one for arrays on the CPU.
            with contextlib.suppress(RuntimeError, TypeError):
                return infer(False)
            raise

    def require_dtype(self, name: Any) -> Any:
        dtype = np.dtype(name)
        if jax.dtypes.canonicalize_dtype(dtype) != dtype:
            raise TypeError(
                f"tracejit.wrap(): {self} gives {dtype} elements, which JAX would narrow. Convert "
                "them, or set jax_enable_x64."
            )
        return dtype


class _Derivative(_Program):
    """A derivative of a program. Its inputs are those of `parent`, and then the seeds.

    Attributes:
        watched: For each input of `parent`, whether it has a tangent or gets a cotangent.
        floating: The same for its outputs: all that are floats do.
    """

    def __init__(
        self,
        parent: _Program,
        forward: bool,
        watched: Sequence[bool],
        floating: Sequence[bool],
        outputs: list[_Signature],
    ) -> None:
        super().__init__(parent.invocation, outputs)
        self.parent, self.forward, self.watched, self.floating = parent, forward, watched, floating
        self.flags = flags = parent.flags

        def derivative(tensors: list[Any]) -> list[Any]:
            call = _core.record_foreign_call(
                parent.function, tensors[: len(watched)], watched, flags
            )
            seeds = spread(tensors[len(watched) :], watched if forward else floating)
            return call.derive(forward, seeds, False).outputs()

        self.function = derivative

    def __repr__(self) -> str:
        return f"{'jvp' if self.forward else 'vjp'}({self.parent})"


def _run_batch(program: _Program, batch: tuple[int, ...], inputs: list[Any]) -> list[Output]:
    """Returns the outputs for a batch from one trace."""
    members = [
        _core.abstract_tensor(
            x.dtype.name, tuple(x.shape[len(batch) :]), x.__dlpack_device__()[0] == CUDA_DEVICE
        )
        for x in inputs
    ]
    call, _ = trace_once(
        lambda: _core.record_foreign_call(program.function, members, (), program.flags),
        math.prod(batch),
        [program.invocation.function],
    )
    capsules = call.finish_batch(batch, [*zip(members, map(capsule_of, inputs), strict=True)])
    return [*map(Output.of, capsules)]


def _run_each(program: _Program, batch: tuple[int, ...], inputs: list[Any]) -> list[Output]:
    """Returns the same from a call for each member."""
    members = [inputs]
    if batch:
        inputs = [*map(indexable, inputs)]
        members = [[x[(*at, ...)] for x in inputs] for at in batch_positions(batch)]
    calls = [
        _core.record_foreign_call(program.function, [*map(capsule_of, member)], (), program.flags)
        for member in members
    ]
    columns = [[*map(Output.of, capsules)] for capsules in finish_batch(calls)]
    return [stack(column, batch) if batch else column[0] for column in columns]


def _run(inputs: list[Any], *, program: _Program, rank: int) -> list[Output]:
    """Applies `program` to arrays that have `rank` leading batch axes, where they are."""
    batch = tuple(inputs[0].shape[:rank]) if rank else ()
    if math.prod(batch) == 0:
        signatures = program.infer(_signatures(inputs, rank))
        return [Output.of(np.empty((*batch, *shape), t).__dlpack__()) for t, shape in signatures]
    try:
        outputs = _run_batch(program, batch, inputs) if rank else _run_each(program, batch, inputs)
    except Untraceable:
        outputs = _run_each(program, batch, inputs)
    samples = [Spec(output.dtype, output.shape[rank:], output.cuda) for output in outputs]
    if program.outputs is None:
        program.outputs = [(program.require_dtype(x.dtype), x.shape) for x in samples]
    program.invocation.check(samples, program.outputs)
    return outputs


_call = Primitive("tracejit")
_call.multiple_results = True


@_call.def_impl
def _evaluate(*arrays: Any, program: _Program, rank: int) -> list[Any]:
    inputs, on_gpu = eager_inputs(arrays)
    return [output.jax(on_gpu) for output in _run(inputs, program=program, rank=rank)]


@_call.def_abstract_eval
def _shapes(*arrays: Any, program: _Program, rank: int) -> list[Any]:
    batch = arrays[0].shape[:rank] if rank else ()
    signatures = program.infer(_signatures(arrays, rank))
    return [jax.core.ShapedArray((*batch, *shape), dtype) for dtype, shape in signatures]


def _host_callback(*arrays: Any, program: _Program, rank: int, upload: bool = False) -> Any:
    def callback(*values: Any) -> list[Any]:
        inputs = [Upload(np.asarray(x)) if upload else np.asarray(x) for x in values]
        outputs = _run(inputs, program=program, rank=rank)
        return [output.numpy() for output in outputs]

    return jax.pure_callback(callback, _shapes(*arrays, program=program, rank=rank), *arrays)


def _gpu_callback(*arrays: Any, program: _Program, rank: int) -> Any:
    run = functools.partial(_run, program=program, rank=rank)

    def callback(context: Any, targets: list[Any], *inputs: Any) -> None:
        fill_buffers(run, context.stream, targets, *inputs)

    return buffer_callback(callback, _shapes(*arrays, program=program, rank=rank))(*arrays)


def _lower_for_cuda(context: Any, *arrays: Any, **parameters: Any) -> Any:
    module = context.module_context
    has_one_device = getattr(module.axis_context, "num_devices", None) == 1
    callback: Callable[..., Any] = functools.partial(_host_callback, upload=can_use_gpu())
    if can_use_gpu() and has_one_device and len(module.platforms) == 1:
        callback = _gpu_callback
    return mlir.lower_fun(callback, multiple_results=True)(context, *arrays, **parameters)


def _jvp(
    primals: Sequence[Any], tangents: Sequence[Any], *, program: _Program, rank: int
) -> tuple[list[Any], list[Any]]:
    outputs = _call.bind(*primals, program=program, rank=rank)
    watched = [
        not isinstance(tangent, ad.Zero) and _is_floating(primal.dtype)
        for primal, tangent in zip(primals, tangents, strict=True)
    ]
    floating = [_is_floating(output.dtype) for output in outputs]
    signatures = [each for each in _signatures(outputs, rank) if _is_floating(each[0])]
    derivative = _Derivative(program, True, watched, floating, signatures)
    seeds = [tangent for tangent, is_watched in zip(tangents, watched, strict=True) if is_watched]
    results = spread(_call.bind(*primals, *seeds, program=derivative, rank=rank), floating)
    return outputs, [
        ad.Zero(jax.typeof(output).to_tangent_aval()) if result is None else result
        for output, result in zip(outputs, results, strict=True)
    ]


def _transpose(cotangents: Sequence[Any], *arrays: Any, program: _Program, rank: int) -> list[Any]:
    """A derivative is linear in its seeds, and its transpose is the one in the other mode."""
    if not isinstance(program, _Derivative) or any(
        map(ad.is_undefined_primal, arrays[: len(program.watched)])
    ):
        raise NotImplementedError(
            f"tracejit.wrap(): {program} is not known to be linear, so it has no transpose. Use "
            "jax.vjp()."
        )
    primals, seeds = arrays[: len(program.watched)], arrays[len(program.watched) :]
    linear = [ad.is_undefined_primal(seed) for seed in seeds]
    outputs = _signatures([x.aval if ad.is_undefined_primal(x) else x for x in seeds], rank)
    transposed = _Derivative(
        program.parent, not program.forward, program.watched, program.floating, outputs
    )
    cotangents = [ad.instantiate_zeros(cotangent) for cotangent in cotangents]
    results = _call.bind(*primals, *cotangents, program=transposed, rank=rank)
    return [None] * len(primals) + [
        result if is_linear else None for result, is_linear in zip(results, linear, strict=True)
    ]


def _batch(
    arrays: Sequence[Any], axes: Sequence[int | None], *, program: _Program, rank: int
) -> tuple[list[Any], list[int]]:
    pairs = list(zip(arrays, axes, strict=True))
    size = next(array.shape[axis] for array, axis in pairs if axis is not None)
    inputs = [
        jnp.broadcast_to(array, (size, *array.shape))
        if axis is None
        else jnp.moveaxis(array, axis, 0)
        for array, axis in pairs
    ]
    outputs = _call.bind(*inputs, program=program, rank=rank + 1)
    return outputs, [0] * len(outputs)


mlir.register_lowering(_call, mlir.lower_fun(_host_callback, multiple_results=True))
mlir.register_lowering(_call, _lower_for_cuda, platform="cuda")
ad.primitive_jvps[_call] = _jvp
ad.primitive_transposes[_call] = _transpose
batching.primitive_batchers[_call] = _batch


def is_jax_array(value: Any) -> bool:
    """Returns whether `value` is one of JAX's arrays or tracers."""
    return isinstance(value, jax.Array)


def _is_argument(value: Any) -> bool:
    """NumPy's arrays count, as they do for JAX's own functions."""
    return isinstance(value, (jax.Array, np.ndarray))


def _admit(array: Any) -> Any:
    """Returns `array` with elements that tracejit has, and the same values."""
    if isinstance(array.dtype, np.dtype) and array.dtype.type.__module__ == "numpy":
        if array.dtype.kind in "biuf":
            return array
    elif _is_floating(array.dtype):
        return array.astype(jnp.float32)  # bfloat16 and the 8-bit formats.
    raise TypeError(
        f"tracejit.wrap(): no tensor holds elements of the type {array.dtype}. Convert the "
        "argument first."
    )


def wrap(function: Callable[..., Any], out_shapes: Any) -> Callable[..., Any]:
    """Returns `function`, which is written in tracejit, as a function of JAX's arrays."""

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        arrays: list[Any] = []
        invocation = Invocation(function, flatten((args, kwargs), _is_argument, arrays))
        arrays = [_admit(jnp.asarray(array)) for array in arrays]
        program = _Program(invocation, None)
        if out_shapes is not None:
            floating = [x.dtype for x in arrays if _is_floating(x.dtype)] + [jnp.float32]
            invocation.results, declared = declared_results(out_shapes, args, kwargs, floating[0])
            program.outputs = [(program.require_dtype(dtype), shape) for dtype, shape in declared]
        outputs = _call.bind(*arrays, program=program, rank=0)
        return unflatten(invocation.results, iter(outputs))

    return wrapper
