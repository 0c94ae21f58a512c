"""Networks as PyTorch computes them, and as mappings, PyTrees and pickles."""

import copy
import pickle
from typing import ClassVar

import numpy as np
import pytest
import torch
from derivatives import leaf
from numpy.testing import assert_allclose, assert_array_equal

import tracejit as tj
from tracejit import nn

POINTS = np.random.default_rng(0).uniform(0, 1, (2, 19)).astype(np.float32)


def close(actual, expected):
    expected = expected.detach().numpy() if torch.is_tensor(expected) else expected
    assert_allclose(actual.numpy(), expected, atol=3e-5 * np.abs(expected).max())


def small(T, **options):
    layers = nn.SinEncode(2), nn.Linear(-1, 6), nn.LeakyReLU(), nn.Linear(-1, 1, bias=False)
    return nn.Sequential(*layers, **options).alloc(T.TensorXf, 2)


def points(T):
    return nn.CoopVec(T.Array2f(POINTS))


def torch_network(*activations):
    torch.manual_seed(0)
    hidden = [layer for each in activations for layer in (each, torch.nn.Linear(7, 7))]
    return torch.nn.Sequential(torch.nn.Linear(2, 7), *hidden, torch.nn.Linear(7, 1, bias=False))


def flat_gradient(model):
    grads = (torch.zeros_like(p) if p.grad is None else p.grad for p in model.parameters())
    return torch.cat([grad.flatten() for grad in grads])


@pytest.mark.parametrize(
    "activation",
    [
        *(getattr(torch.nn, name)() for name in "ReLU Tanh Sigmoid SiLU GELU Identity".split()),
        *(torch.nn.LeakyReLU(0.2), torch.nn.ELU(0.5), torch.nn.Softplus(3), torch.nn.GELU("tanh")),
        torch.nn.Sequential(torch.nn.Dropout().eval(), torch.nn.Tanh()),
    ],
    ids=lambda layer: type(layer).__name__,
)
def test_a_network_from_torch_has_its_values_and_gradients(T, activation):
    model = torch_network(activation)
    expected = model(torch.tensor(POINTS.T)).T
    expected.sum().backward()

    net = nn.from_torch(model, T.TensorXf)
    packed = nn.pack(net)
    tj.enable_grad(net, packed)
    on_tensors, (on_vectors,) = net(T.TensorXf(POINTS)), packed(points(T))
    close(on_tensors, expected)
    close(on_vectors, expected[0])
    tj.backward(on_tensors.array + on_vectors)
    close(tj.grad(packed["weights"]), flat_gradient(model))
    close(nn.pack(tj.grad(net))["weights"], flat_gradient(model))


def test_from_torch_copies_the_weights_in_their_precision_and_names_what_it_cannot_take():
    model = torch_network().half()
    net = nn.from_torch(model)
    before = model[0].weight.detach().numpy().copy()
    model[0].weight.data.zero_()
    assert type(net["layers.0.weights"]) is tj.llvm.ad.TensorXf16
    assert_array_equal(net["layers.0.weights"].numpy(), before)
    with pytest.raises(TypeError, match=r"layers\.1\.layers\.0, a LayerNorm, is not supported"):
        nn.from_torch(torch_network(torch.nn.Sequential(torch.nn.LayerNorm(7))))
    with pytest.raises(TypeError, match=r"layers\.1, a Dropout, is random"):
        nn.from_torch(torch_network(torch.nn.Dropout()))


def test_an_eikonal_loss_has_the_gradient_that_torch_gives(T):
    model = torch_network(torch.nn.Softplus(), torch.nn.Tanh())
    x = torch.tensor(POINTS.T, requires_grad=True)
    (normal,) = torch.autograd.grad(model(x).sum(), x, create_graph=True)
    (normal.norm(dim=1) - 1).square().mean().backward()

    net = nn.pack(nn.from_torch(model, T.TensorXf), layout="training")
    tj.enable_grad(net)
    (normal,) = tj.vjp(lambda p: sum(net(nn.CoopVec(p))), T.Array2f(POINTS))[1](1)
    tj.backward(tj.mean(tj.square(tj.norm(normal) - 1)))
    close(tj.grad(net["weights"]), flat_gradient(model))


@pytest.mark.parametrize("cls", [nn.SinEncode, nn.TriEncode])
def test_frequency_encodings(T, cls):
    octave = np.arange(3)[None, :, None]
    angle = 2 * np.pi * (POINTS[:, None].astype(float) * 2**octave + 0.1 * octave)
    expected = np.stack([np.sin(angle), np.cos(angle)], axis=2).reshape(12, -1)
    if cls is nn.TriEncode:
        expected = np.arcsin(expected) * 2 / np.pi
    close(cls(3, 0.1)(points(T)), expected)
    close(cls(3, 0.1)(T.TensorXf(POINTS)), expected)


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("packed", [False, True])
def test_an_optimizer_trains_as_torch_does(T, packed, frozen):
    model = torch_network(torch.nn.Tanh())
    net = nn.from_torch(model, T.TensorXf)
    net = nn.pack(net, layout="training") if packed else net
    ours, theirs = tj.opt.SGD(lr=0.1), torch.optim.SGD(model.parameters(), lr=0.1)
    ours.update(net, other=T.Float(1))

    def step(net, optimizer, x):
        net.update(optimizer)
        y = sum(net(nn.CoopVec(x))) if packed else net(T.TensorXf(x)).array
        tj.backward(tj.mean(tj.square(y - x[0])))
        optimizer.step()

    step = tj.freeze(step) if frozen else step
    for lanes in (19, 19, 19, 12, 19):
        step(net, ours, T.Array2f(POINTS[:, :lanes]))
        theirs.zero_grad()
        x = torch.tensor(POINTS[:, :lanes])
        (model(x.T)[:, 0] - x[0]).square().mean().backward()
        theirs.step()
    net.update(ours)
    close(nn.pack(net)["weights"], torch.cat([p.flatten() for p in model.parameters()]))
    if frozen:
        assert step.n_recordings < 5


def test_the_mapping_has_dotted_keys_and_checks_what_it_is_given(T):
    net = small(T, prefix="mlp")
    assert list(net) == ["mlp.layers.1.weights", "mlp.layers.1.bias", "mlp.layers.3.weights"]
    assert list(nn.pack(net)) == ["mlp.weights"]
    net["mlp.layers.1.bias"] = tj.ones(T.TensorXf16, 6)
    assert type(net.layers[1].bias) is T.TensorXf
    with pytest.raises(RuntimeError, match=r"'mlp.layers.1.bias' has the shape \(6,\)"):
        net["mlp.layers.1.bias"] = T.TensorXf([1, 2])
    assert_array_equal(net.layers[1].bias.numpy(), np.ones(6))
    with pytest.raises(KeyError):
        net.update({"weights": T.Float(1)})
    with pytest.raises(TypeError, match="cannot be deleted"):
        del net["mlp.layers.1.bias"]


@pytest.mark.parametrize(
    "clone", [lambda x: pickle.loads(pickle.dumps(x)), copy.deepcopy, tj.detach, tj.copy]
)
def test_a_clone_of_a_packed_network_has_one_buffer_of_its_own(T, clone):
    grid = nn.HashGridEncoding(T.Float, 2, n_levels=1, init_scale=1)
    net = nn.pack(nn.Sequential(nn.HashEncodingLayer(grid), small(T), nn.Cast(T.Float)))
    assert net.layers[0].encoding is grid
    expected, other = net(points(T)).numpy(), clone(net)
    assert_array_equal(other(points(T)).numpy(), expected)
    other["weights"] = other["weights"] * 0
    assert not other(points(T)).numpy().any()
    assert_array_equal(net(points(T)).numpy(), expected)


def test_a_network_is_an_argument_of_transforms(T):
    def loss(net):
        return tj.sum(sum(net(points(T))))

    net = nn.pack(small(T))
    (gradient,) = tj.vjp(loss, net)[1](1)
    net["weights"] = weights = leaf(T.Float, net["weights"])
    tj.backward(loss(net))
    close(gradient["weights"], tj.grad(weights).numpy())


class Residual(nn.Module):
    DRJIT_STRUCT: ClassVar = {"inner": nn.Module}

    def __init__(self, inner):
        self.inner = inner

    def _alloc(self, dtype, size, rng):
        return Residual(self.inner._alloc(dtype, size, rng)[0]), size

    def __call__(self, x):
        return x + self.inner(x)


def test_a_module_of_the_users_is_allocated_and_packed(T):
    net = nn.Sequential(Residual(nn.Linear()), nn.ScaleAdd(T.Float(2), 1)).alloc(T.TensorXf, 2)
    expected = 2 * (POINTS + net["layers.0.inner.weights"].numpy() @ POINTS) + 1
    close(nn.pack(net)(points(T)), expected)
    close(nn.unpack(nn.pack(net))(T.TensorXf(POINTS)), expected)


def test_errors_name_the_layer(T):
    net = nn.Sequential(nn.ReLU(), nn.Sequential(nn.Linear(3, 4)))
    allocated = net.alloc(T.TensorXf)
    packed, three = nn.pack(allocated), nn.CoopVec(T.Array3f(1))
    for cause, call in [
        ("has no weights", lambda: net(three)),
        ("needs packed weights", lambda: allocated(three)),
        ("needs unpacked weights", lambda: packed(T.TensorXf(np.ones((3, 2))))),
        ("needs a vector of 3 elements, not 2", lambda: packed(points(T))),
        ("Float16", lambda: packed(nn.cast(three, T.Float16))),
        ("TensorXf16", lambda: allocated(T.TensorXf16(np.ones((3, 2))))),
        (r"shape \(2, 19\)", lambda: allocated(T.TensorXf(POINTS))),
        ("takes a CoopVec or a tensor", lambda: packed(T.Array3f(1))),
        ("tensor type of floats", lambda: net.alloc(T.Float)),
    ]:
        name = r"layer layers\.1\.layers\.0, Linear\(in_features=3, out_features=4\): "
        with pytest.raises((RuntimeError, TypeError), match=f"{name}.*{cause}"):
            call()


def test_tied_weights_are_refused(T):
    layer = nn.Linear(2, 2).alloc(T.TensorXf)
    for use in (dict, nn.pack):
        with pytest.raises(RuntimeError, match="weights of one layer"):
            use(nn.Sequential(layer, nn.Tanh(), layer))
    shared = torch.nn.Linear(2, 2)
    with pytest.raises(TypeError, match="are tied"):
        nn.from_torch(torch.nn.Sequential(shared, shared))


def test_alloc_reaches_the_submodules_of_a_users_module(T):
    class Residual(nn.Module):
        DRJIT_STRUCT: ClassVar = {"inner": nn.Module}

        def __init__(self):
            self.inner = nn.Linear(-1, -1)

        def __call__(self, x):
            return x + self.inner(x)

    net = Residual().alloc(T.TensorXf, 2)
    assert_allclose(
        net(tj.ones(T.TensorXf, (2, 1))).numpy()[:, 0],
        1 + net.inner.weights.numpy().sum(1),
        rtol=1e-5,
    )


def test_a_copy_of_a_packed_network_keeps_its_weights(T):
    net = nn.pack(nn.Linear(2, 2).alloc(T.TensorXf))
    kept, before = copy.copy(net), net["weights"].numpy().copy()
    net["weights"] = net["weights"] + 1
    assert_array_equal(kept["weights"].numpy(), before)


def test_half_precision_survives_operands_on_the_left_and_large_arguments(T):
    v, s = nn.CoopVec(T.Float16(700), T.Float16(1)), T.Float(2)
    for result, first in (
        (s * v, 1400),
        (s - v, -698),
        (tj.select(s < 0, v, s), 2),
        (nn.Softplus(100)(v), 700),
        (nn.GELU("tanh")(v), 700),
    ):
        assert isinstance(result, nn.CoopVec) and result.type is T.Float16
        assert next(iter(result))[0] == first
