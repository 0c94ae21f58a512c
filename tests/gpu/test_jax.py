"""Calls from JAX on a GPU. Without one, a stand-in for XLA gives them buffers and a stream."""

import functools
import types

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tracejit as tj
from gpu import driver

jax = pytest.importorskip("jax")
jnp = jax.numpy
from tracejit.interop import _from_jax  # noqa: E402


def run_like_xla(callback, shapes):
    """`buffer_callback` on a stream that waits for nothing, and frees its buffers at once."""

    def run(*arrays):
        with driver.side_stream() as stream:
            inputs = [driver.Buffer(x.shape, x.dtype, stream, np.asarray(x)) for x in arrays]
            targets = [driver.Buffer(x.shape, x.dtype, stream) for x in shapes]
            callback(types.SimpleNamespace(stream=stream.value), targets, *inputs)
            results = [target.start_download() for target in targets]
            for buffer in inputs + targets:
                buffer.free()
            driver.call("cuStreamSynchronize", stream)
        return [jnp.asarray(result) for result in results]

    return run


@pytest.fixture(params=["stand-in", "through the host", "eager", "jit"])
def outer(request, monkeypatch):
    if request.param == "stand-in":
        monkeypatch.setattr(_from_jax, "buffer_callback", run_like_xla)
        monkeypatch.setattr(_from_jax, "prefers_gpu", lambda: True)
        monkeypatch.setattr(_from_jax._call, "impl", _from_jax._gpu_callback)
    elif request.param == "through the host":
        monkeypatch.setattr(_from_jax, "prefers_gpu", lambda: True)
        callback = functools.partial(_from_jax._host_callback, upload=True)
        monkeypatch.setattr(_from_jax._call, "impl", callback)
    elif jax.default_backend() != "gpu":
        pytest.skip("JAX has no GPU")
    return jax.jit if request.param == "jit" else lambda f: f


TRANSFORMS = {
    "call": lambda f: f,
    "grad": lambda f: jax.grad(lambda x: f(x).sum()),
    "jvp": lambda f: lambda x: jax.jvp(f, (x,), (x,))[1],
    "vmap of grad": lambda f: jax.vmap(jax.grad(lambda x: f(x).sum())),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_a_function_may_mix_its_arguments_with_the_gpu_s_arrays(T, outer, name):
    weights = T.TensorXf([2, 3])
    wrapped = tj.wrap(source="jax", target="tracejit")(lambda x: tj.sin(x * weights))
    x = jnp.array([[0.1, 0.7], [-0.4, 0.3], [1, 2]])
    expected = TRANSFORMS[name](lambda x: jnp.sin(x * jnp.array([2, 3])))(x)
    result = outer(TRANSFORMS[name](wrapped))(x)
    assert result.devices() == x.devices()
    assert_allclose(result, expected, atol=1e-5)


def test_a_function_that_reads_values_runs_for_each_member_and_may_keep_them(T, outer):
    kept = []

    @tj.wrap(source="jax", target="tracejit", out_shapes=(2,))
    def scale(x):
        assert type(x) is T.TensorXf
        factor = x.array[0]
        kept.append(x)
        return x * factor

    x = jnp.array([[1.0, 2], [3, 4]])
    assert outer(jax.vmap(scale))(x).tolist() == [[1, 2], [9, 12]]
    assert outer(scale)(x[1]).tolist() == [9, 12]
    assert [list(each.array) for each in kept] == [[1, 2], [3, 4], [3, 4]]


def test_results_on_the_host_and_masks_reach_the_device(T, outer):
    wrapped = tj.wrap(source="jax", target="tracejit")(lambda x: (x > 1, tj.llvm.Int32(4, 5)))
    mask, numbers = outer(wrapped)(jnp.array([1.0, 2.0]))
    assert (mask.tolist(), numbers.tolist()) == ([False, True], [4, 5])


def test_a_call_on_the_host_may_give_the_gpu_s_arrays(T):
    wrapped = tj.wrap(source="jax", target="tracejit")(lambda x: T.TensorXf(x) * 2)
    with jax.default_device(jax.devices("cpu")[0]):
        assert wrapped(jnp.array([1.0, 2.0])).tolist() == [2, 4]


@pytest.mark.parametrize("devices", [1, 2])
def test_only_code_for_one_gpu_asks_xla_for_its_buffers(devices, monkeypatch):
    # Without a GPU, JAX would refuse to lower a host callback for one.
    monkeypatch.setattr(jax, "pure_callback", lambda callback, shapes, *arrays: list(arrays))
    mesh = jax.sharding.AbstractMesh((devices,), ("x",))
    sharding = jax.NamedSharding(mesh, jax.sharding.PartitionSpec("x")) if devices > 1 else None
    wrapped = jax.jit(tj.wrap(source="jax", target="tracejit")(tj.sin))
    traced = wrapped.trace(jax.ShapeDtypeStruct((4,), jnp.float32, sharding=sharding))
    code = traced.lower(lowering_platforms=("cuda",)).as_text()
    assert ("xla_buffer_python_gpu_callback" in code) == (devices == 1)
