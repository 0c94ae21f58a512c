"""Each operation of the torch.compile backend on tensors of rank zero.

PyTorch lets the axes 0 and -1 stand for the missing axis of such a tensor.
"""

import pytest

torch = pytest.importorskip("torch")
aten = torch.ops.aten
prims = torch.ops.prims

ZERO, ZEROS = torch.tensor(0), torch.tensor([0, 0])

# Of a tensor of rank zero `x`, a vector `v`, and the axis `d`.
OPERATIONS = {
    "transpose": lambda x, v, d: x.transpose(0, d),
    "t": lambda x, v, d: x.t(),
    "permute": lambda x, v, d: x.permute(()),
    "squeeze": lambda x, v, d: x.squeeze(d) + x.squeeze() + x.squeeze([d]) + v[:1].squeeze(d),
    "unsqueeze": lambda x, v, d: x.unsqueeze(d),
    "view": lambda x, v, d: x.view(-1) + x.view(()) + x.view(1, 1) + v[:1].view(()),
    "expand": lambda x, v, d: x.expand(()) + x.expand(2, 3),
    "broadcast_in_dim": lambda x, v, d: prims.broadcast_in_dim(x, [2], []),
    "flip": lambda x, v, d: x.flip(d) + x.flip(()),
    "select": lambda x, v, d: v[d],
    "select_scatter": lambda x, v, d: v.select_scatter(x, 0, d),
    "copy": lambda x, v, d: aten.copy(v, x) + aten.copy(x, x + 1),
    "fill": lambda x, v, d: torch.ones_like(x) + x.new_zeros(()) + torch.full((), 2.0),
    "where": lambda x, v, d: torch.where(x > 1, x, -x).float(),
    "sum": lambda x, v, d: x.sum(d) + x.sum([d], keepdim=True) + x.sum(),
    "prod": lambda x, v, d: x.prod(d) + x.prod(d, keepdim=True),
    "extremes": lambda x, v, d: x.amax(d) + x.amin(d, keepdim=True) + x.max() + x.min(),
    "mean": lambda x, v, d: x.mean(d) + x.mean(),
    "var": lambda x, v, d: prims.var(x, [], 0),
    "gather": lambda x, v, d: x.gather(d, ZERO) + x.gather(d, ZEROS) + v.gather(d, ZERO),
    "gather of a scalar": lambda x, v, d: x.gather(d, ZERO),
    "index": lambda x, v, d: aten.index(v, [ZERO]),
    "index_select": lambda x, v, d: x.index_select(d, ZERO),
    "index_select of a vector": lambda x, v, d: v.index_select(d, ZERO),
    "embedding": lambda x, v, d: aten.embedding(v[:, None], ZERO),
    "scatter": lambda x, v, d: x.scatter(d, ZERO, x + 1),
    "scatter of a scalar": lambda x, v, d: v.scatter(d, ZEROS[:1], x) + v.scatter(d, ZERO, 2.0),
    "scatter_add": lambda x, v, d: x.scatter_add(d, ZERO, x) + v.scatter_add(d, ZERO, x),
    "index_put": lambda x, v, d: v.index_put([ZERO], x) + v.index_put([ZEROS], x, True),
    "index_add": lambda x, v, d: x.index_add(d, ZERO, x),
    "index_add to a vector": lambda x, v, d: v.index_add(d, ZERO, v[:1]),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation_takes_rank_zero_as_pytorch_does(name):
    from torch.fx.experimental.proxy_tensor import make_fx

    from tracejit.interop.compiler._partition import fuse

    def function(x, v):
        return [OPERATIONS[name](x * 2, v * 2, axis) * 3 for axis in (0, -1)]

    inputs = torch.tensor(1.5), torch.tensor([0.5, -2.0, 4.0])
    fused = fuse(make_fx(function)(*inputs))
    assert "fused" in fused.code
    torch.testing.assert_close(fused(*inputs), function(*inputs))


def test_a_gradient_passes_through_the_transpose_of_a_sum():
    f = torch.compile(lambda x: (x * 2).sum().transpose(0, -1) * 2, backend="tracejit")
    x = torch.ones(2, requires_grad=True)
    f(x).backward()
    assert x.grad.tolist() == [4, 4]


@pytest.mark.slow
def test_decomposed_operations_and_their_gradients_take_rank_zero():
    F = torch.nn.functional

    def function(x, v):
        y = x * 2
        terms = [y.softmax(0), y.log_softmax(-1), y.logsumexp(0), y.var(0, correction=0)]
        terms += [y.norm(), F.gelu(y), F.mse_loss(y, x), F.cross_entropy(v, ZERO), y.lerp(x, 0.5)]
        terms += [torch.stack([x, y]).sum(), y.flip(0), y.gather(0, ZERO), v[ZERO], y.prod(-1)]
        terms += [y.amax(0), y.squeeze(0), y.index_select(0, ZERO), y.scatter_add(0, ZERO, x)]
        return torch.stack(terms)

    inputs = torch.tensor(1.5).requires_grad_(), torch.tensor([0.5, -2.0]).requires_grad_()
    actual, expected = torch.compile(function, backend="tracejit")(*inputs), function(*inputs)
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), inputs) for y in (actual, expected)))
