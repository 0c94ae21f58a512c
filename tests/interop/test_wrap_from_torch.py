"""A wrapped tracejit function behaves as an operation of PyTorch's own."""

import collections
import dataclasses
import gc
import traceback
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tracejit as dr

torch = pytest.importorskip("torch")
from torch.autograd import forward_ad, gradcheck, gradgradcheck  # noqa: E402
from torch.testing import assert_close  # noqa: E402

wrap = dr.wrap(source="torch", target="tracejit")


@wrap
def shade(x, y):
    return dr.sin(x * y) + dr.sum(x * x, axis=None)


def reference(x, y):
    return torch.sin(x * y) + (x * x).sum()


def sample(*shape, seed=0, grad=True):
    generator = torch.Generator().manual_seed(seed)
    return torch.rand(shape, dtype=torch.float64, generator=generator).requires_grad_(grad)


def launches(action):
    dr.kernel_history()
    with dr.scoped_set_flag(dr.JitFlag.KernelHistory, True):
        action()
    return dr.kernel_history()


def address(array):
    return np.from_dlpack(array).ctypes.data


def looping(T, x):
    def step(i, y):
        return i + 1, dr.sin(y) * x.array + y * y * 0.25

    count = dr.arange(T.UInt32, len(x)) + 1
    return dr.while_loop((T.UInt32(0), T.Float64(x.array)), lambda i, y: i < count, step)[1]


def switching(T, x):
    targets = [lambda v: v * v * v, dr.exp, lambda v: dr.sin(v) * v]
    return dr.switch(dr.arange(T.UInt32, len(x)) % 3, targets, x.array)


def gathering(T, x):
    picked = dr.gather(T.Float64, x.array * x.array, T.UInt32(3, 0, 0, 2, 1))
    total = dr.zeros(T.Float64, 2)
    dr.scatter_add(total, dr.sin(picked), T.UInt32(0, 1, 0, 1, 1))
    return total * total


@pytest.mark.parametrize("function", [looping, switching, gathering])
def test_first_and_second_derivatives_match_finite_differences(T, function):
    wrapped = wrap(lambda x: function(T, x))
    options = {"check_batched_grad": True}
    x = sample(4)
    assert gradcheck(wrapped, x, check_forward_ad=True, check_batched_forward_grad=True, **options)
    assert gradgradcheck(wrapped, x, check_fwd_over_rev=True, **options)


def test_broadcast_arguments_pass_gradcheck():
    inputs = sample(2, 3), sample(3, seed=1)
    assert gradcheck(shade, inputs, check_forward_ad=True)
    assert gradgradcheck(shade, inputs, check_fwd_over_rev=True)


def test_fourth_derivative_of_sine_is_sine():
    x = sample(3)
    y = wrap(dr.sin)(x)
    for _ in range(4):
        (y,) = torch.autograd.grad(y.sum(), x, create_graph=True)
    assert_close(y, x.sin())


def test_backward_repeats_with_retain_graph_and_is_refused_without():
    x = torch.tensor([2.0, -1.0], requires_grad=True)
    y = wrap(lambda v: v * v * v)(x)
    rows = [torch.autograd.grad(y[k], x, retain_graph=True)[0] for k in range(2)]
    assert_close(torch.stack(rows), torch.tensor([[12.0, 0], [0, 3]]))
    y.sum().backward()
    with pytest.raises(RuntimeError, match="second time"):
        y.sum().backward()


TRANSFORMS = {
    "grad": lambda f: torch.func.grad(lambda *a: f(*a).sum(), (0, 1)),
    "jacrev": lambda f: torch.func.jacrev(f, (0, 1)),
    "jacfwd": lambda f: torch.func.jacfwd(f, (0, 1)),
    "hessian": lambda f: torch.func.hessian(f, (0, 1)),
    "jacfwd of jacfwd": lambda f: torch.func.jacfwd(torch.func.jacfwd(f)),
    "jacrev of jacfwd": lambda f: torch.func.jacrev(torch.func.jacfwd(f)),
    "vmap": lambda f: torch.func.vmap(f, (1, None), 1),
    "vmap of vmap": lambda f: torch.func.vmap(torch.func.vmap(f), (0, None)),
    "vmap of grad": lambda f: torch.func.vmap(TRANSFORMS["grad"](f), (0, None)),
    "grad of vmap": lambda f: TRANSFORMS["grad"](torch.func.vmap(f, (0, None))),
    "vectorised": lambda f: lambda *a: torch.autograd.functional.jacobian(f, a, vectorize=True),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_function_transforms_agree_with_pytorch(name):
    inputs = sample(2, 2, grad=False), sample(2, seed=1, grad=False)
    assert_close(TRANSFORMS[name](shade)(*inputs), TRANSFORMS[name](reference)(*inputs))


def test_backward_passes_through_vmap():
    x, y = sample(3, 2), sample(2, seed=1)
    grads = [
        torch.autograd.grad(torch.vmap(f, (0, None))(x, y).square().sum(), (x, y))
        for f in (shade, reference)
    ]
    assert_close(*grads)


def test_launches_do_not_grow_with_the_batch():
    per_sample = torch.vmap(torch.func.grad(lambda x: shade(x, x).sum()))
    counts = [len(launches(lambda n=n: per_sample(sample(n, 5, grad=False)))) for n in (2, 12)]
    assert 0 < counts[1] <= counts[0]


@pytest.mark.parametrize(
    "name", ["vmap", "vmap of vmap", "vmap of grad", "grad of vmap", "hessian"]
)
def test_the_function_is_traced_once_for_a_whole_batch(name):
    traces = []
    counted = wrap(lambda x, y: traces.append(None) or shade.__wrapped__(x, y))
    x, y = sample(4, 4, grad=False), sample(4, grad=False)
    assert_close(TRANSFORMS[name](counted)(x, y), TRANSFORMS[name](reference)(x, y))
    assert len(traces) == 1


def test_a_batch_of_seeds_passes_a_rule_that_reads_them():
    class Twice(dr.CustomOp):
        def eval(self, x):
            return 2 * x

        def backward(self):
            self.set_grad_in("x", 2 * self.grad_out().numpy())

    twice = wrap(lambda x: dr.custom(Twice, x))
    assert_close(
        torch.vmap(torch.func.jacrev(twice))(torch.ones(3, 2)), 2 * torch.eye(2).expand(3, 2, 2)
    )


def test_vmap_loops_over_a_function_that_reads_values():
    clip = wrap(lambda x: x * 2 if x.array[0] > 0 else -x)
    assert_close(torch.vmap(clip)(torch.tensor([[1.0], [-3.0]])), torch.tensor([[2.0], [3.0]]))


def test_vmap_takes_an_empty_batch():
    assert torch.vmap(shade)(torch.ones(0, 3), torch.ones(0, 3)).shape == (0, 3)


def test_gradient_belongs_to_the_random_numbers_that_forward_drew(T):
    generator = T.PCG32(size=4)
    noisy = wrap(lambda x: x.array * generator.next_float32())
    x = torch.ones(4, requires_grad=True)
    y = noisy(x)
    noisy(x)
    y.sum().backward()
    assert_close(x.grad, y.detach())
    per_sample = torch.vmap(torch.func.grad_and_value(lambda v: noisy(v).sum()))
    grads, values = per_sample(torch.ones(3, 4))
    assert_close(grads.sum(1), values)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_nothing_is_recorded_when_pytorch_records_nothing(mode):
    x = sample(3)
    with mode():
        y, tracked = wrap(lambda v: (v * 2, dr.grad_enabled(v)))(x)
    assert not y.requires_grad and not tracked
    assert_close(y, 2 * x.detach())


def test_only_inputs_that_require_a_gradient_are_tracked():
    tracked = wrap(lambda *a: [dr.grad_enabled(x) for x in a])
    assert tracked(sample(2), sample(2, grad=False), torch.arange(2)) == [True, False, False]


def test_bfloat16_from_autocast_is_widened_and_gets_its_gradient():
    layer, x = torch.nn.Linear(3, 2), torch.ones(4, 3)
    grads = []
    for f in (wrap(dr.sin), lambda v: v.float().sin()):
        with torch.autocast("cpu", torch.bfloat16):
            y = f(layer(x))
        assert y.dtype == torch.float32
        grads.append(torch.autograd.grad(y.sum(), layer.weight))
    assert_close(*grads)


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_gives_the_same_gradient(reentrant):
    from torch.utils.checkpoint import checkpoint

    x = sample(3)
    checkpoint(lambda v: shade(v * 2, v).exp(), x, use_reentrant=reentrant).sum().backward()
    assert_close(x.grad, torch.autograd.grad(reference(x * 2, x).exp().sum(), x)[0])


def test_saved_tensors_may_be_replaced_by_copies():
    x = sample(3)
    with torch.autograd.graph.saved_tensors_hooks(torch.clone, lambda saved: saved):
        y = shade(x, x)
    assert_close(*[torch.autograd.grad(z.sum(), x) for z in (y, reference(x, x))])


Pair = collections.namedtuple("Pair", "first second")


@dataclasses.dataclass(frozen=True)
class Ray:
    origin: object
    label: str


def test_trees_keywords_and_other_leaves_pass_through():
    token, log = object(), []

    @wrap
    def function(pair, *, ray, options, log):
        log.append(options["token"])
        return {"ray": Ray(ray.origin * pair.second, ray.label), "rest": [pair, None]}

    x = sample(2)
    result = function(Pair(x, 3), ray=Ray(x, "up"), options={"token": token}, log=log)
    assert log == [token] and result["ray"].label == "up" and result["rest"][1] is None
    assert isinstance(result["rest"][0], Pair) and result["rest"][0].second == 3
    (result["ray"].origin + result["rest"][0].first).sum().backward()
    assert_close(x.grad, torch.full_like(x, 4))


def test_flat_and_nested_results_become_tensors(T):
    x = sample(2)
    flat, nested = wrap(lambda v: (v.array, T.Array2f64(v.array, 5)))(x)
    assert_close(flat, x)
    assert_close(nested, torch.stack([x, torch.full_like(x, 5)]))


def test_integer_and_boolean_results_are_not_differentiable(T):
    function = wrap(lambda v: (T.TensorXi(v * 10), v > 0.5, v * v))
    x = sample(3)
    assert [y.requires_grad for y in function(x)] == [False, False, True]
    assert_close(function(x)[:2], ((x * 10).int(), x > 0.5))
    assert gradcheck(lambda v: function(v)[2], x, check_forward_ad=True)


def test_unused_repeated_and_returned_tensors_pass_gradcheck(T):
    function = wrap(lambda a, b, unused: (a * b, a, a, T.Float64(1, 2)))
    inputs = sample(2), sample(2, seed=1)
    assert gradcheck(lambda x, y: function(x, x, y), inputs, check_forward_ad=True)
    assert gradgradcheck(lambda x, y: function(x, x, y)[:3], inputs)


def test_changing_an_argument_in_place_leaves_the_callers_tensor(T):
    @wrap
    def function(x):
        dr.scatter(x.array, 7, T.UInt32(0))
        x *= 2
        return x

    x = torch.tensor([1.0, 2.0], requires_grad=True)
    y = function(x)
    y.sum().backward()
    assert (x.tolist(), y.tolist(), x.grad.tolist()) == ([1, 2], [14, 4], [0, 2])


@pytest.mark.parametrize("evaluate", [False, True])
def test_writing_to_an_output_changes_nothing_else(T, evaluate):
    kept = T.Float64(1, 2)

    @wrap
    def function(x):
        y = dr.exp(x)
        if evaluate:
            dr.eval(y)
        return y, y, x, kept

    x = sample(2)
    before = x.detach().clone()
    first, second, same, constant = function(x)
    with torch.no_grad():
        for output in (first, same, constant):
            output.zero_()
    second.sum().backward()
    assert_close((x.detach(), second.detach(), x.grad), (before, before.exp(), before.exp()))
    assert list(kept) == [1, 2]


def test_writing_to_a_gradient_leaves_the_cotangent():
    x, seed = sample(2), torch.ones(2, dtype=torch.float64)
    torch.autograd.grad(wrap(lambda v: v)(x), x, seed)[0].zero_()
    assert seed.tolist() == [1, 1]


def test_changing_any_input_before_backward_is_an_error():
    x, y = sample(2), sample(2, grad=False)
    z = shade(x, y)
    y.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        z.sum().backward()


@pytest.mark.parametrize("grad", [False, True])
@pytest.mark.parametrize("kind", ["argument", "intermediate", "result", "unrelated"])
def test_a_value_that_the_function_keeps_outlasts_changes_to_the_tensor(grad, kind):
    kept = []

    @wrap
    def function(x):
        double = x * 2
        values = {"argument": x, "intermediate": double, "result": double * x, "unrelated": x + 1}
        kept.append(values[kind])
        return values["result"]

    x = torch.tensor([3.0, 4.0], requires_grad=grad)
    y = function(x)
    x.data.zero_()
    expected = {"argument": [3, 4], "intermediate": [6, 8], "result": [18, 32], "unrelated": [4, 5]}
    assert list(kept[0].array) == expected[kind] and y.tolist() == [18, 32]


def test_a_captured_array_is_a_constant_and_keeps_its_own_derivative(T):
    p = T.Float(3)
    dr.enable_grad(p)
    square = p * p
    x = torch.ones(2, requires_grad=True)
    wrap(lambda v: v.array * square)(x).sum().backward()
    assert x.grad.tolist() == [9, 9] and p.grad[0] == 0
    dr.backward(square)
    assert p.grad[0] == 6


def test_the_function_may_differentiate_privately(T):
    @wrap
    def slope(x):
        probe = T.Float(x.array)
        dr.enable_grad(probe)
        dr.backward(probe * probe)
        return probe.grad

    with dr.suspend_grad():
        assert slope(torch.tensor([1.0, 4.0])).tolist() == [2, 8]


@pytest.mark.parametrize("grad", [False, True])
@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="it is given copies")
def test_contiguous_tensors_cross_without_a_copy(grad):
    x = sample(100, grad=grad)
    assert wrap(address)(x) == x.data_ptr()
    function = wrap(lambda v: dr.exp(v * v))
    assert len(launches(lambda: function(x))) == 1


def test_the_tape_reads_the_tensor_itself():
    x = torch.ones(3, requires_grad=True)
    y = wrap(lambda v: dr.sin(v * v))(x)
    x.data.zero_()  # Unseen by the version check, for PyTorch's operations too.
    y.sum().backward()
    assert x.grad.tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.permute(2, 0, 1),
        lambda x: x[1:, ::2, 1],
        lambda x: x[0, :, :1].expand(2, 3, 5),
        lambda x: x[1, 1, 1].expand(3),
        lambda x: x[1, 2, 3],
        lambda x: x[:, :0],
        lambda x: torch.complex(x, x).conj().imag,
    ],
)
def test_any_layout_gives_the_values_and_gradients_of_pytorch(view):
    x = sample(2, 3, 4)
    results = [f(view(x)) for f in (wrap(dr.sin), torch.sin)]
    assert_close(*results)
    assert_close(*[torch.autograd.grad(y.square().sum(), x) for y in results])


@pytest.mark.parametrize(
    "name", "bool int8 uint8 int16 int32 uint32 int64 uint64 float16 float32 float64".split()
)
def test_elements_keep_their_type(name):
    x = torch.tensor([0, 1, 100]).to(getattr(torch, name))
    y = wrap(lambda v: v)(x)
    assert y.dtype == x.dtype and y.tolist() == x.tolist()


def test_missing_types_are_widened_or_refused_by_name():
    identity = wrap(lambda v: v)
    assert identity(torch.tensor([0.375]).to(torch.float8_e4m3fn)).tolist() == [0.375]
    with pytest.raises(TypeError, match="complex64"):
        identity(torch.tensor([1j]))
    with pytest.raises(TypeError, match="sparse"):
        identity(torch.eye(2).to_sparse())


def test_backward_runs_on_many_threads_at_once():
    x = sample(50)
    shared = shade(x, x)
    expected = torch.autograd.grad(reference(x, x).sum(), x)[0]
    own = [shade(x, x) for _ in range(8)]

    def work(k):
        total = shared.sum() * k + own[k].sum()
        return torch.autograd.grad(total, x, retain_graph=True)[0]

    with ThreadPoolExecutor(4) as pool:
        assert_close(list(pool.map(work, range(8))), [expected * (k + 1) for k in range(8)])


def test_threads_keep_the_structures_of_their_own_results():
    function = wrap(lambda x, n: {n: [x * n] * n})

    def work(n):
        x = torch.ones(2, requires_grad=True)
        sum(function(x, n)[n]).sum().backward()
        return x.grad[0].item()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, [1, 2, 3, 4] * 10)) == [1, 4, 9, 16] * 10


def test_backward_has_the_flags_of_its_forward_call():
    x = sample(3)
    with dr.scoped_set_flag(dr.JitFlag.KernelHistory, True):
        y = shade(x, x)
    dr.kernel_history()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(y.sum().backward).result()
    assert dr.kernel_history() and not dr.flag(dr.JitFlag.KernelHistory)


def test_an_exception_keeps_its_type_and_traceback():
    class Broken(Exception):
        pass

    def fail(x):
        raise Broken("no")

    with pytest.raises(Broken) as caught:
        wrap(fail)(sample(2))
    assert traceback.extract_tb(caught.tb)[-1].name == "fail"


def test_an_index_out_of_range_is_an_index_error(T):
    function = wrap(lambda x, i: dr.gather(T.Float, x.array, i.array))
    with pytest.raises(IndexError, match="7"):
        function(torch.ones(3), torch.tensor([0, 7], dtype=torch.int32))


def test_backward_frees_the_inputs_while_the_result_lives():
    memory = np.ones(4)
    alive = weakref.ref(memory)
    y = shade(sample(4), torch.from_numpy(memory))
    del memory
    gc.collect()
    assert alive() is not None
    y.sum().backward()
    assert alive() is None


def test_dual_numbers_give_the_tangent():
    x, y = sample(3, grad=False), sample(3, seed=1, grad=False)
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x, y)
        assert_close(*[forward_ad.unpack_dual(f(dual, y)).tangent for f in (shade, reference)])


def test_libraries_are_named_by_string_or_module():
    for target in ("drjit", dr):
        assert dr.wrap(torch, target)(lambda x: x + 1)(torch.ones(1)).tolist() == [2]
    with pytest.raises(ValueError, match="numpy"):
        dr.wrap("numpy", "tracejit")
    with pytest.raises(ValueError, match="One of them"):
        dr.wrap("torch", "jax")


def test_training_steps_leave_nothing_behind(T):
    generator, running = T.PCG32(size=1), [T.Float(0)]

    @wrap
    def loss(x, rate):
        value = dr.sum(dr.square(x.array - generator.next_float32()) * rate)
        running[0] = 0.9 * running[0] + dr.detach(value)
        return value

    def train(pool):
        inputs = []
        for step in range(300):
            memory = np.ones(5 + step % 7, np.float32)
            inputs.append(weakref.ref(memory))
            y = loss(torch.from_numpy(memory).requires_grad_(), 1 + step / 100)
            pool.submit(y.backward).result()
        return sum(alive() is not None for alive in inputs[:-1])

    gc.disable()
    try:
        with ThreadPoolExecutor(2) as pool:
            assert train(pool) == 0
    finally:
        gc.enable()
