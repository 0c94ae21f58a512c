"""Groups the operations of a graph into segments, and runs those in tracejit."""

import functools
import inspect
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node, map_arg

from ... import JitFlag, _core
from .._torch_exchange import lend_torch
from .._torch_private import in_dual_level, is_operator, size_hint
from . import _elementwise as formulas
from ._call_list import CallList
from ._lazy_tensor import ARRAY_TYPES, UnsupportedError, from_memory, span_of
from ._lowering import LOWERINGS, VIEWS, Result, permute

# Lowering recurses along the chains within a segment.
_MAX_OPERATIONS = 100
_CACHED_SHAPES = 64


def _example(node: Node) -> Any:
    return node.meta.get("val")


def _name(node: Node) -> str | None:
    """Returns the key of the node's lowering."""
    if not is_operator(node.target):
        return None
    names = str(node.target), str(node.target.overloadpacket)
    return next((name for name in names if name in LOWERINGS), None)


def _hints(sizes: Sequence[Any]) -> list[Any]:
    return [size_hint(size) for size in sizes]


def _axis_order(example: torch.Tensor) -> list[int] | None:
    """Returns the axes from the outermost in memory, or None if the elements leave gaps."""
    shape, strides = _hints(example.shape), _hints(example.stride())
    if None in shape or None in strides or _hints([example.storage_offset()]) != [0]:
        return None
    order = sorted(range(len(shape)), key=lambda axis: -strides[axis])
    expected = 1
    for axis in reversed(order):
        if shape[axis] != 1 and strides[axis] != expected:
            return None
        expected *= shape[axis]
    return order


def _is_supported(example: Any) -> bool:
    if isinstance(example, torch.Tensor):
        return example.is_cpu and example.layout == torch.strided and example.dtype in ARRAY_TYPES
    return isinstance(example, (int, float, torch.SymInt, torch.SymFloat))


def _can_lower(node: Node) -> bool:
    name, example = _name(node), _example(node)
    if name is None or not isinstance(example, torch.Tensor):
        return False
    if not all(_is_supported(_example(each)) for each in (node, *node.all_input_nodes)):
        return False
    short = name.split(".")[1]
    if short in formulas.FLOATING and not example.is_floating_point():
        return False
    if short in formulas.NUMERIC and example.dtype == torch.bool:
        return False
    try:
        inspect.signature(LOWERINGS[name]).bind(None, *node.args, **node.kwargs)
    except TypeError:
        return False  # An option that the lowering does not have.
    return name in VIEWS or _axis_order(example) is not None


class _Segment:
    """Runs a graph whose operations all have lowerings."""

    def __init__(self, graph: Graph) -> None:
        self.__name__ = "fused"
        self._eager = GraphModule({}, graph)
        *nodes, output = graph.nodes
        self._inputs = [node for node in nodes if node.op == "placeholder"]
        self._operations = [
            (node, LOWERINGS[str(_name(node))], _example(node).dtype)
            for node in nodes[len(self._inputs) :]
        ]
        self._dtypes = [getattr(_example(node), "dtype", None) for node in self._inputs]
        # Later operations rely on the strides that PyTorch would have given.
        self._outputs = [(node, _axis_order(_example(node)) or []) for node in output.args[0]]
        self._plan = functools.lru_cache(_CACHED_SHAPES)(self._lower)

    def _lower(self, layouts: tuple[Any, ...]) -> Any:
        """Returns the flat function for inputs with these shapes and strides, or numbers."""
        calls = CallList(len(self._inputs) - self._dtypes.count(None))
        tensors = iter(calls.inputs)
        values: dict[Node, Any] = {}
        try:
            for node, dtype, layout in zip(self._inputs, self._dtypes, layouts, strict=True):
                if dtype is None:
                    values[node] = layout
                    continue
                array = calls.call(getattr, next(tensors), "array")
                values[node] = from_memory(calls, array, layout[0], dtype, layout[1])
            for node, lowering, dtype in self._operations:
                args, kwargs = map_arg((node.args, node.kwargs), values.__getitem__)
                values[node] = lowering(Result(calls, dtype), *args, **kwargs)
            outputs = [permute(values[node], order).tensor() for node, order in self._outputs]
        except (UnsupportedError, RecursionError):
            return None
        return functools.partial(calls.run, outputs)

    def __call__(self, *inputs: Any) -> Sequence[torch.Tensor]:
        function = self._plan(
            tuple((x.shape, x.stride()) if isinstance(x, torch.Tensor) else x for x in inputs)
        )
        if function is None or in_dual_level():
            return self._eager.forward(*inputs)
        flags = _core.thread_flags() & ~JitFlag.FastMath.value | JitFlag.RangeChecks.value
        if torch.are_deterministic_algorithms_enabled():
            flags |= JitFlag.Deterministic.value
        memory = [
            x if x.is_contiguous() else x.as_strided([span_of(x.shape, x.stride())], [1])
            for x in inputs
            if isinstance(x, torch.Tensor)
        ]
        call = _core.record_foreign_call(function, map(lend_torch, memory), (), flags)
        results = []
        for capsule, (_, order) in zip(_core.finish_calls([call]), self._outputs, strict=True):
            result = torch.from_dlpack(capsule)
            if order != sorted(order):
                result = result.movedim(sorted(order), order).detach()
            results.append(result)
        return results


class _Fuser:
    """Copies a graph, and holds each fusable operation back until PyTorch needs its result.

    A view belongs to neither side: it is repeated wherever it is used, so that PyTorch sees the
    aliases and strides that it expects.
    """

    def __init__(self, source: Graph) -> None:
        self.graph = Graph()
        self._copies: dict[Node, Node] = {}
        self._pending: dict[Node, None] = {}
        lowered = {node for node in source.nodes if _can_lower(node)}
        self._views = {node for node in lowered if _name(node) in VIEWS}
        for node in source.nodes:
            if node in self._views:
                continue
            if node in lowered:
                self._pending[node] = None
                if len(self._pending) == _MAX_OPERATIONS:
                    self._flush()
                continue
            if any(self._base(each) in self._pending for each in node.all_input_nodes):
                self._flush()
            self._copies[node] = self.graph.node_copy(node, self._copy_of)

    def _base(self, node: Node) -> Node:
        while node in self._views:
            node = node.args[0]
        return node

    def _users(self, node: Node) -> Iterator[Node]:
        for user in node.users:
            yield from self._users(user) if user in self._views else [user]

    def _copy_of(self, node: Node) -> Node:
        if node not in self._copies:
            self._copies[node] = self.graph.node_copy(node, self._copy_of)
        return self._copies[node]

    def _flush(self) -> None:
        members, self._pending = self._pending, {}
        segment = Graph()
        inner: dict[Node, Node] = {}
        inputs: list[Node] = []

        def find_inputs(node: Node) -> None:
            for source in node.all_input_nodes:
                if source in self._views:
                    find_inputs(source)
                elif source not in members and source not in inner:
                    inputs.append(source)
                    inner[source] = segment.placeholder(source.name)
                    inner[source].meta = source.meta

        def inner_copy(node: Node) -> Node:
            if node not in inner:
                inner[node] = segment.node_copy(node, inner_copy)
            return inner[node]

        for node in members:
            find_inputs(node)
        for node in members:
            inner_copy(node)
        outputs = [node for node in members if any(u not in members for u in self._users(node))]
        segment.output([inner[node] for node in outputs])
        call = self.graph.call_function(_Segment(segment), tuple(map(self._copy_of, inputs)))
        for i, node in enumerate(outputs):
            self._copies[node] = self.graph.call_function(operator.getitem, (call, i))


def fuse(module: GraphModule) -> GraphModule:
    """Returns `module`, a graph without mutation, with calls to tracejit for what can be fused."""
    return GraphModule(module, _Fuser(module.graph).graph)
