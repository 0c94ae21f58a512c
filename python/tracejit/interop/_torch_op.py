"""A wrapped function as an operator in the graphs that `torch.compile` and `make_fx` record."""

import ctypes
import dataclasses
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import guard_scalar

from ._from_torch import Derivative, Root, admit, call_eagerly, is_tensor, run, wrapped
from ._invocation import Invocation, Spec, declared_results
from ._torch_private import in_dual_level, in_transform, is_tracing
from ._tree import Structure, flatten, layout_of, spread, unflatten
from ._versions import release_of

_CAN_COMPILE = release_of(torch.__version__) >= (2, 8)

# Dynamo cannot trace into the extension, and calls this instead.
torch.compiler.assume_constant_result(layout_of)

# Inductor leaves an operator with this tag out of its CUDA graphs.
_NOT_IN_GRAPHS: dict[str, Any] = {"tags": [torch.Tag.cudagraph_unsafe]} if _CAN_COMPILE else {}


@dataclasses.dataclass
class _Site:
    """One call in a graph. `outputs` has the dtype, rank and device of each result."""

    invocation: Invocation
    watched: Sequence[bool]
    outputs: Sequence[tuple[torch.dtype, int, torch.device]]

    def shapes(self, sizes: Sequence[int]) -> list[tuple[int, ...]]:
        remaining = iter(sizes)
        return [tuple(next(remaining) for _ in range(rank)) for _, rank, _ in self.outputs]


# Each belongs to its wrapped function.
_sites: "weakref.WeakValueDictionary[str, _Site]" = weakref.WeakValueDictionary()


def _freeze(leaf: Any) -> tuple[bool, Any]:
    """Returns a constant that stands for `leaf`, and makes the compiled code specific to it."""
    if isinstance(leaf, (bool, int, float, torch.SymInt, torch.SymFloat)):
        return False, guard_scalar(leaf)
    if leaf is None or isinstance(leaf, (str, bytes, type, torch.dtype, torch.device)):
        return False, leaf
    return True, id(leaf)


def _thaw(structure: Structure) -> Structure:
    if structure is None:
        return None
    if len(structure) == 2:
        return structure[0], tuple(map(_thaw, structure[1]))
    is_address, value = structure[0]
    # Dynamo passes no other object to a constant function. The frame being traced keeps it alive.
    return (ctypes.cast(value, ctypes.py_object).value if is_address else value,)


class _Classes:
    """Has the classes of results as its attributes.

    Dynamo can use a class only if it can guard it, which it cannot in a constant function's result.
    """


_classes = _Classes()


def _map_classes(structure: Structure, function: Callable[[Any], Any]) -> Structure:
    if structure is None or len(structure) == 1:
        return structure
    (kind, cls, keys, parameters), parts = structure
    form = kind, None if cls is None else function(cls), keys, parameters
    return form, tuple([_map_classes(part, function) for part in parts])


def _name_class(cls: type) -> str:
    name = f"class_{id(cls)}"
    setattr(_classes, name, cls)
    return name


def _named_class(name: str) -> type:
    return getattr(_classes, name)


@torch.compiler.assume_constant_result
def _register(
    name: str, arguments: Structure, watched: Any, device: torch.device, inputs: Any, declared: Any
) -> tuple[str, Structure, tuple[int, ...]]:
    """Makes a site, with the `declared` dtypes and ranks or else with the results for `inputs`.

    Returns its key, and the structure and sizes of the results if they were inferred. The
    structure has names for its classes.
    """
    wrapper = wrapped[name]
    invocation = Invocation(wrapper.__wrapped__, _thaw(arguments))
    specs = []
    if declared is None:
        specs = invocation.infer(
            [Spec(str(dtype).removeprefix("torch."), shape, cuda) for dtype, shape, cuda in inputs]
        )
        outputs = [
            (getattr(torch, dtype), len(shape), torch.device("cuda" if cuda else "cpu"))
            for dtype, shape, cuda in specs
        ]
    else:
        outputs = [(dtype, rank, device) for dtype, rank in declared]
    owned = vars(wrapper).setdefault("_sites", [])
    owned.append(_Site(invocation, watched, outputs))
    # PyTorch caches compiled graphs on disk, so the key holds all that shapes them.
    key = f"{name}.{len(owned)} {list(watched)} {outputs}"
    _sites[key] = owned[-1]
    results = _map_classes(invocation.results, _name_class)
    return key, results, tuple(size for spec in specs for size in spec.shape)


@torch.compiler.disable
def _wrapped_function_under_torch_func_or_forward_mode(name: str, args: Any, kwargs: Any) -> Any:
    """Breaks the graph. Its name is the reason that PyTorch gives for that."""
    if is_tracing():
        raise RuntimeError(
            "tracejit.wrap(): a graph cannot hold a wrapped function under torch.func or forward "
            "mode. Apply the transform without recording a graph."
        )
    return call_eagerly(wrapped[name].__wrapped__, args, kwargs)


@torch.compiler.disable
def _wrapped_function_before_pytorch_2_8(name: str, args: Any, kwargs: Any) -> Any:
    """Breaks the graph, since an older Dynamo cannot follow `trace`."""
    return call_eagerly(wrapped[name].__wrapped__, args, kwargs)


def trace(name: str, out_shapes: Any, args: Any, kwargs: Any) -> Any:
    """Records a call of the wrapped function `name`. Dynamo traces this."""
    if not _CAN_COMPILE and torch.compiler.is_dynamo_compiling():
        return _wrapped_function_before_pytorch_2_8(name, args, kwargs)
    # A custom operator has no forward mode, and would silently drop the tangents.
    if in_dual_level() or in_transform():
        return _wrapped_function_under_torch_func_or_forward_mode(name, args, kwargs)
    tensors: list[Tensor] = []
    arguments = flatten((args, kwargs), is_tensor, tensors, _freeze)
    tensors = [admit(x) for x in tensors]
    watched = tuple([x.requires_grad and torch.is_grad_enabled() for x in tensors])
    device = tensors[0].device if tensors else torch.device("cpu")
    sizes: Sequence[int]
    if out_shapes is None:
        inputs = tuple(
            [(x.dtype, tuple([guard_scalar(n) for n in x.shape]), x.is_cuda) for x in tensors]
        )
        key, results, sizes = _register(name, arguments, watched, device, inputs, None)
        results = _map_classes(results, _named_class)
    else:
        floating = [x.dtype for x in tensors if x.is_floating_point()] + [torch.float32]
        results, outputs = declared_results(out_shapes, args, kwargs, floating[0])
        declared = tuple([(dtype, len(shape)) for dtype, shape in outputs])
        key = _register(name, arguments, watched, device, None, declared)[0]
        sizes = [size for _, shape in outputs for size in shape]
    return unflatten(results, iter(torch.ops.tracejit.call(key, tensors, list(sizes))))


def _root(site: _Site) -> Root:
    return Root(Invocation(site.invocation.function, site.invocation.arguments), site.watched)


@torch.library.custom_op(
    "tracejit::call",
    mutates_args=(),
    schema="(str key, Tensor[] inputs, SymInt[] sizes) -> Tensor[]",
    **_NOT_IN_GRAPHS,
)
def _call(key: str, inputs: list[Tensor], sizes: list[int]) -> list[Tensor]:
    site = _sites[key]
    if any(site.watched):
        # The tape outlives the call, and a compiler reuses memory without changing its version.
        inputs = [x.clone() for x in inputs]
    outputs = run(_root(site), 0, None, inputs)
    dtypes = [dtype for dtype, _, _ in site.outputs]
    site.invocation.check(outputs[:-1], list(zip(dtypes, site.shapes(sizes), strict=True)))
    return list(outputs)


@_call.register_fake
def _call_shapes(key: str, inputs: list[Tensor], sizes: list[int]) -> list[Tensor]:
    site = _sites[key]
    outputs = [
        torch.empty(shape, dtype=dtype, device=device)
        for (dtype, _, device), shape in zip(site.outputs, site.shapes(sizes), strict=True)
    ]
    return [*outputs, torch.empty((), dtype=torch.int64, device="cpu")]


@torch.library.custom_op(
    "tracejit::pullback",
    mutates_args=(),
    schema="(str key, Tensor ticket, Tensor[] inputs, Tensor[] seeds) -> Tensor[]",
    **_NOT_IN_GRAPHS,
)
def _pullback(key: str, ticket: Tensor, inputs: list[Tensor], seeds: list[Tensor]) -> list[Tensor]:
    site = _sites[key]
    seeded = [dtype.is_floating_point for dtype, _, _ in site.outputs]
    return list(run(Derivative(_root(site), False, seeded, False), 0, ticket, inputs + seeds)[:-1])


@_pullback.register_fake
def _pullback_shapes(
    key: str, ticket: Tensor, inputs: list[Tensor], seeds: list[Tensor]
) -> list[Tensor]:
    pairs = zip(inputs, _sites[key].watched, strict=True)
    return [x.new_empty(x.shape) for x, is_watched in pairs if is_watched]


def _save(ctx: Any, inputs: tuple[str, list[Tensor], list[int]], output: list[Tensor]) -> None:
    ctx.key, tensors, sizes = inputs
    ctx.no_sizes = None if sizes else []  # PyTorch takes an empty list for one of tensors.
    ctx.save_for_backward(output[-1], *tensors)


def _backward(ctx: Any, cotangents: list[Tensor]) -> tuple[Any, ...]:
    site = _sites[ctx.key]
    ticket, *inputs = ctx.saved_tensors
    pairs = zip(cotangents[:-1], site.outputs, strict=True)
    seeds = [cotangent for cotangent, (dtype, _, _) in pairs if dtype.is_floating_point]
    return None, spread(_pullback(ctx.key, ticket, inputs, seeds), site.watched), ctx.no_sizes


_call.register_autograd(_backward, setup_context=_save)
