"""When memory is shared, when it is copied, and that a view keeps its contents."""

import ctypes
import sys
import types

import numpy as np
import pytest

import tracejit as dr
from tracejit.llvm import ad as cpu


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


VIEWS = {
    "asarray": np.asarray,
    "memoryview": memoryview,
    "flat": lambda x: np.asarray(x.array),
    "reshaped": lambda x: np.asarray(dr.reshape(type(x), x, (2, 2))).ravel(),
    "tensor": lambda x: dr.from_dlpack(x).array,
}


@pytest.mark.parametrize("tracked", [False, True])
@pytest.mark.parametrize("view", VIEWS)
def test_a_view_kept_from_a_wrapped_call_keeps_its_contents(torch, view, tracked):
    history = []

    @dr.wrap(source="torch", target="tracejit")
    def square(x):
        history.append(VIEWS[view](x))
        return x * x

    weights = torch.arange(4.0, requires_grad=tracked)
    y = square(weights)
    assert y.tolist() == [0, 1, 4, 9]
    if tracked:
        y.sum().backward()
        assert weights.grad.tolist() == [0, 2, 4, 6]
    weights.detach().zero_()
    assert list(history[0]) == [0, 1, 2, 3]


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="it is given copies")
@pytest.mark.filterwarnings("error")
def test_keeping_the_callers_memory_through_dlpack_warns(torch):
    wrap, kept, x = dr.wrap(source="torch", target="tracejit"), [], torch.ones(2)
    assert wrap(lambda v: float(np.from_dlpack(v).sum()))(x) == 2
    wrap(lambda v: kept.append(np.from_dlpack(v, copy=True)))(x)
    with pytest.warns(RuntimeWarning, match="kept a DLPack view.*np.asarray"):
        wrap(lambda v: kept.append(np.from_dlpack(v)))(x)
    x.zero_()
    assert kept[0].tolist() == [1, 1]


def test_a_view_of_a_cotangent_keeps_its_contents(torch):
    history = []

    class Spy(dr.CustomOp):
        def eval(self, x):
            return x

        def backward(self):
            history.append(np.asarray(self.grad_out()))
            self.set_grad_in("x", self.grad_out())

    seed = torch.tensor([2.0, 3.0])
    spy = dr.wrap(source="torch", target="tracejit")(lambda x: dr.custom(Spy, x))
    spy(torch.ones(2, requires_grad=True)).backward(seed)
    seed.zero_()
    assert history[0].tolist() == [2, 3]


def test_an_import_without_a_copy_reads_the_source_or_is_refused():
    source = np.zeros((2, 3))
    views = [dr.from_dlpack(view, copy=False) for view in (source, source.T, source[:, ::2])]
    source += 1
    assert all(view.numpy().all() for view in views)
    misaligned = np.frombuffer(bytearray(17), np.float64, offset=1)
    for needs_copy in (misaligned, cpu.Array2f([1, 2], 3)):
        with pytest.raises(BufferError, match="copy=None"):
            dr.from_dlpack(needs_copy, copy=False)


def test_a_pytorch_tensor_that_needs_a_copy_is_refused_without_one(torch):
    negated = torch.tensor([1j, 2j]).conj().imag
    for tensor, values in ((negated, [-1, -2]), (torch.ones(2).bfloat16(), [1, 1])):
        with pytest.raises(BufferError, match="copy=None"):
            dr.from_dlpack(tensor, copy=False)
        assert list(dr.from_dlpack(tensor).array) == values


def test_the_array_method_shares_or_refuses_if_it_must_not_copy():
    x = cpu.Float(1, 2)
    assert np.shares_memory(x.__array__(copy=False), x.__array__(np.float32, copy=False))
    assert not np.shares_memory(x.__array__(copy=False), x.__array__())
    assert x.__array__(np.float64).dtype == np.float64
    for array, dtype in ((x, np.float64), (cpu.Array2f(x, x), None), (cpu.Complex2f(x, x), None)):
        with pytest.raises(ValueError, match="copy=None"):
            array.__array__(dtype, copy=False)


def address_of(capsule):
    unwrap = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    tensor = unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    return ctypes.c_uint64.from_address(tensor + 32).value  # After the version, owner and flags.


def is_shared_with(consumer, array, **options):
    """Whether code in the module `consumer` is given the array's own memory."""
    scope = {"__name__": consumer, "array": array, "options": options}
    capsule = eval("array.__dlpack__(max_version=(1, 0), **options)", scope)
    own = array.__dlpack__(max_version=(1, 0), copy=False)
    return address_of(capsule) == address_of(own)


def test_consumers_that_ignore_the_read_only_mark_get_a_copy(T, monkeypatch):
    x = T.Float(1, 2)
    assert is_shared_with("program", x)
    for consumer in ("torch.utils.dlpack", "cupy._core.dlpack"):
        assert not is_shared_with(consumer, x)
        assert is_shared_with(consumer, x, copy=False)
    # CuPy's compiled code shows no frame of its own.
    monkeypatch.setitem(sys.modules, "cupy", types.ModuleType("cupy"))
    assert is_shared_with("program", x) == (dr.backend_v(x) != dr.JitBackend.CUDA)
