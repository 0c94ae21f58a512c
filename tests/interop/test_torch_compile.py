"""Wrapped functions under torch.compile, and tracejit as its backend."""

import collections
import dataclasses
import importlib.metadata
import tomllib
import typing
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import tracejit as dr

torch = pytest.importorskip("torch")
F = torch.nn.functional
assert_close = torch.testing.assert_close
wrap = dr.wrap(source="torch", target="tracejit")
in_one_graph = pytest.mark.skipif(torch.__version__ < "2.8", reason="the graph breaks before 2.8")


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()
    torch.manual_seed(0)


def sample(*shape):
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


def outcome(function, *inputs):
    """Returns the result, and the gradients of a weighted sum of it."""
    y = function(*inputs)
    weights = torch.linspace(1, 2, y.numel(), dtype=y.dtype).view(y.shape)
    return y, torch.autograd.grad(y, [x for x in inputs if x.requires_grad], weights)


Pair = collections.namedtuple("Pair", "first second")


@dataclasses.dataclass
class Surface:
    height: object
    name: str


class Settings:
    gain = 3.0


@wrap
def shade(surface, *, light, power, settings):
    y = dr.sin(surface.height * light) ** power * settings.gain
    return {"surface": Surface(y, surface.name), "lit": y > 1, "total": dr.sum(y, axis=None)}


@pytest.mark.parametrize(
    "backend", ["aot_eager", "tracejit", pytest.param("inductor", marks=pytest.mark.slow)]
)
@in_one_graph
def test_a_wrapped_function_compiles_into_one_graph(backend):
    settings = Settings()

    def model(x, light):
        result = shade(Surface(x * 2, "wall"), light=light, power=2, settings=settings)
        assert result["surface"].name == "wall"
        return (result["surface"].height * result["lit"] + result["total"]).cos()

    compiled = torch.compile(model, backend=backend, fullgraph=True)
    for size in (3, 5):
        inputs = sample(2, size), sample(size).detach()
        assert_close(outcome(compiled, *inputs), outcome(model, *inputs))


@dataclasses.dataclass
class Doubled:
    value: object

    def __post_init__(self):
        self.value = self.value * 2


class Struct:
    DRJIT_STRUCT: typing.ClassVar = {"value": object}


@in_one_graph
def test_every_kind_of_tree_passes_through_one_graph():
    @wrap
    def f(doubled, struct, ordered, default):
        total = doubled.value + struct.value + ordered["x"] + default["x"]
        return collections.OrderedDict(total=total), Doubled(total)

    def model(x):
        struct = Struct()
        struct.value = x
        default = collections.defaultdict(list)
        default["x"] = x
        ordered, doubled = f(Doubled(x), struct, collections.OrderedDict(x=x), default)
        return ordered["total"] + doubled.value

    x = sample(3)
    assert_close(model(x), 15 * x)
    assert_close(torch.compile(model, backend="aot_eager", fullgraph=True)(x), 15 * x)


@in_one_graph
def test_wrapped_functions_and_methods_share_a_graph():
    pair = wrap(lambda x: Pair(dr.sum(x, axis=None), x * x))

    class Model(torch.nn.Module):
        gain = 3

        @wrap
        def amplify(self, x):
            return x * self.gain

        def forward(self, x):
            total, square = pair(self.amplify(x))
            return self.amplify(square[1:]) * total

    x, model = sample(3), Model()
    compiled = torch.compile(model, backend="aot_eager", fullgraph=True)
    assert_close(outcome(compiled, x), outcome(lambda x: 81 * x[1:] ** 2 * x.sum(), x))


@in_one_graph
def test_many_wrapped_functions_compile_each_to_its_own_code():
    x = torch.ones(2)
    for k in range(10):
        compiled = torch.compile(wrap(lambda v, k=k: v * k), backend="eager", fullgraph=True)
        assert compiled(x).tolist() == [k, k]


@in_one_graph
def test_a_compiled_gradient_belongs_to_the_random_numbers_that_forward_drew(T):
    generator = T.PCG32(size=4)
    noisy = wrap(lambda x: x.array * generator.next_float32())
    x = torch.ones(4, requires_grad=True)
    y = torch.compile(noisy, backend="aot_eager", fullgraph=True)(x)
    y.sum().backward()
    assert_close(x.grad, y.detach())


def test_transforms_and_forward_mode_break_the_graph_and_stay_right():
    from torch.autograd import forward_ad

    square, x = wrap(lambda v: v * v), torch.tensor([1.0, 3.0])
    for transformed in (
        lambda v: torch.func.jvp(square, (v,), (torch.ones(2),))[1],
        torch.func.grad(lambda v: square(v).sum()),
        lambda v: 2 * torch.vmap(square)(v).sqrt(),
    ):
        assert torch.compile(transformed, backend="aot_eager")(x).tolist() == [2, 6]
    for function in (square, lambda v: v * v):
        compiled = torch.compile(function, backend="tracejit")
        compiled(x)
        with forward_ad.dual_level():
            dual = compiled(forward_ad.make_dual(x, torch.ones(2)))
            assert forward_ad.unpack_dual(dual).tangent.tolist() == [2, 6]


@in_one_graph
def test_a_function_that_reads_values_needs_out_shapes():
    def flip(x):
        return x if x.array[0] > 0 else -x

    with pytest.raises(Exception, match="flip reads.*out_shapes"):
        torch.compile(wrap(flip), backend="eager", fullgraph=True)(torch.ones(2))

    declared = dr.wrap("torch", dr, out_shapes=lambda x: x)(flip)
    compiled = torch.compile(declared, backend="aot_eager", fullgraph=True, dynamic=True)
    for size in range(2, 14):  # More sizes than PyTorch would compile for.
        x = torch.full((size,), -2.0, requires_grad=True)
        assert_close(outcome(compiled, x), outcome(torch.neg, x))


def test_a_recorded_graph_calls_the_function_and_holds_no_stale_result():
    from torch.fx.experimental.proxy_tensor import make_fx

    square = wrap(lambda x: x * x)
    graph = make_fx(lambda x: square(x) + 1)(torch.ones(2))
    assert graph(torch.tensor([2.0, 3.0])).tolist() == [5, 10]


def test_the_backend_is_an_entry_point():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    found = importlib.metadata.entry_points(group="torch_dynamo_backends")["tracejit"]
    assert found.value == project["entry-points"]["torch_dynamo_backends"]["tracejit"]


ROWS = torch.tensor([2, 0, 2, 1])


def elementwise(x, y):
    z = torch.where(x > y, x.sigmoid(), 2 - y.tanh()).clamp(-0.5, 1.5) + x.abs().log1p()
    return torch.add(F.gelu(z) ** 3, F.silu(x) / (y * y + 1).rsqrt(), alpha=2) + x.expm1().relu()


def reductions(x, y):
    normalised = F.layer_norm(x, [6], y, y).softmax(0) * x.amax(1, keepdim=True)
    return normalised + x.var(0) + x.mean() + x.logsumexp((0, 1))


def views(x, y):
    z = (x * y).t()[1::2].flip(0).reshape(2, 6) + x.view(2, 2, 6)[:, 1]
    return torch.cat([z, y[None].expand(3, -1), torch.stack([x[0], x[-1]])]).sin().t() * 2


def indexing(x, y):
    picked = x[ROWS - 3] * y + F.embedding(ROWS, x) + x.index_select(1, ROWS)[:, :1]
    spread = x.index_add(0, ROWS, picked) + x[ROWS, ROWS + 1][:, None]
    return spread * F.cross_entropy(picked, ROWS) + x.gather(1, ROWS[:, None])


def pytorch_operations(action):
    with torch.profiler.profile() as profile:
        action()
    return {event.name.removeprefix("aten::") for event in profile.events()}


@pytest.mark.parametrize("function", [elementwise, reductions, views, indexing])
def test_the_backend_fuses_forward_and_backward(function):
    inputs = sample(4, 6), sample(6)
    compiled = torch.compile(function, backend="tracejit", fullgraph=True)
    assert_close(outcome(compiled, *inputs), outcome(function, *inputs))
    left = pytorch_operations(lambda: outcome(compiled, *inputs))
    assert not left & set("add mul div sum where exp cat index gather scatter index_put".split())


def test_a_chain_of_elementwise_operations_is_one_launch():
    inputs = sample(4, 6).detach(), sample(6).detach()
    compiled = torch.compile(elementwise, backend="tracejit")
    dr.kernel_history()
    with dr.scoped_set_flag(dr.JitFlag.KernelHistory, True):
        compiled(*inputs)
    assert len(dr.kernel_history()) == 1


def test_other_operations_are_left_to_pytorch_with_the_strides_that_it_expects():
    def model(x, w):
        h = (x.t() * 2).t().view(-1).cumsum(0).view(x.shape)
        return (torch.relu(h @ w).sort(1).values + 1).half().double()

    compiled = torch.compile(model, backend="tracejit", fullgraph=True, dynamic=True)
    for rows in (4, 7, 0):
        inputs = sample(rows, 3), sample(3, 5)
        assert_close(outcome(compiled, *inputs), outcome(model, *inputs))


def test_a_compiled_function_runs_on_other_threads():
    compiled = torch.compile(lambda x: (x * x).sum(1), backend="tracejit")
    inputs = [sample(3, 4) for _ in range(8)]
    outcome(compiled, inputs[0])
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: outcome(compiled, x), inputs))
    assert_close(results, [outcome(lambda x: (x * x).sum(1), x) for x in inputs])


def test_the_backend_keeps_special_values_mutation_and_index_errors():
    def function(x, index):
        x.add_(1)
        return x[index] * 0, x.sum(0)[index] / 0

    compiled = torch.compile(function, backend="tracejit", fullgraph=True)
    x = torch.tensor([[torch.nan, 1], [torch.inf, -3]])
    copy, index = x.clone(), torch.tensor([1, -2])
    assert_close((compiled(x, index), x), (function(copy, index), copy), equal_nan=True)
    with pytest.raises(IndexError):
        compiled(x, torch.tensor([0, 2]))


@pytest.mark.slow
def test_every_elementwise_formula_agrees_with_pytorch():
    from torch.fx.experimental.proxy_tensor import make_fx

    from tracejit.interop.compiler import _elementwise as tables
    from tracejit.interop.compiler._partition import fuse

    special = [0, 1, -1, 0.3, -0.7, 2.5, -3.5, 1e-9, 40, torch.inf, -torch.inf, torch.nan]
    floats = torch.cartesian_prod(*[torch.tensor(special, dtype=torch.float64)] * 2).unbind(1)
    integers = torch.cartesian_prod(*[torch.tensor([0, 1, -1, 6, -7])] * 2).unbind(1)
    binary = "atan2 div pow maximum minimum mul add sub rsub clamp_max clamp_min eq ge gt le lt ne"
    cases = [(name, floats) for name in tables.FLOATING | tables.NUMERIC | tables.COMPARISONS]
    cases += [(name, integers) for name in tables.NUMERIC | tables.GENERAL | tables.COMPARISONS]
    for name, inputs in cases:
        both = name in binary.split() or name.endswith(("backward", "_and", "_or", "_xor", "clamp"))
        extra = [0] if name == "threshold_backward" else []
        function, inputs = getattr(torch.ops.aten, name), [*inputs[: 1 + both], *extra]
        fused = fuse(make_fx(lambda *args: function(*args))(*inputs))  # noqa: B023
        assert "fused" in fused.code, name
        assert_close(fused(*inputs), function(*inputs), equal_nan=True, msg=name)


class Hit(typing.NamedTuple):
    distance: object
    inner: object

    def twice(self):
        return self.distance * 2


@dataclasses.dataclass(frozen=True)
class Disk:
    radius: object

    def __post_init__(self):
        object.__setattr__(self, "square", self.radius * self.radius)

    @property
    def diameter(self):
        return self.radius * 2


@in_one_graph
def test_results_of_several_classes_have_their_methods_in_one_graph():
    hit = wrap(lambda x: Hit(x * x, [Pair(x + 1, "name")]))
    grow = wrap(lambda disk: Disk(disk.square))

    def model(x):
        first = hit(x)
        disk = grow(Disk(first.inner[0].first))
        return first.twice() + disk.diameter + disk.square, first

    x = sample(3)
    for function in (model, torch.compile(model, backend="aot_eager", fullgraph=True)):
        y, first = function(x)
        assert_close(y, 2 * x**2 + 2 * (x + 1) ** 2 + (x + 1) ** 4)
        assert (type(first), type(first.inner[0]), first.inner[0].second) == (Hit, Pair, "name")


def test_a_wrapped_function_works_under_compile_in_every_release():
    square, x = wrap(lambda v: v * v), sample(3)
    compiled = torch.compile(lambda v: square(v + 1).sin(), backend="tracejit")
    assert_close(outcome(compiled, x), outcome(lambda v: ((v + 1) ** 2).sin(), x))
