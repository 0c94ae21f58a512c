"""DLPack, the buffer protocol and conversions to and from PyTorch."""

import gc
import io
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tracejit as dr

DTYPES = "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 float32 float64".split()
needs_dlpack_1 = pytest.mark.skipif(
    np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="an older NumPy is given copies"
)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_element_type_makes_a_round_trip(dtype):
    source = np.arange(6).reshape(2, 3).astype(dtype)
    tensor = dr.from_dlpack(source)
    assert_array_equal(np.from_dlpack(tensor), source, strict=True)
    assert_array_equal(np.asarray(memoryview(tensor)), source, strict=True)


@pytest.mark.parametrize(
    "view",
    [
        lambda a: a.T,
        lambda a: a[::-1, 1:, ::-2],
        lambda a: a[1, 2, 3, ...],
        lambda a: a[:, :0],
        lambda a: np.broadcast_to(a[:, :1], (3, 2, 5, 4)),
        lambda a: np.lib.stride_tricks.sliding_window_view(a.ravel(), 3),
        lambda a: np.frombuffer(b"\0" + a.tobytes(), a.dtype, offset=1),
    ],
)
@pytest.mark.parametrize("copy", [None, True])
def test_any_layout_is_imported(view, copy):
    source = view(np.arange(24.0).reshape(2, 3, 4))
    assert_array_equal(dr.from_dlpack(source, copy=copy).numpy(), source, strict=True)


@needs_dlpack_1
def test_an_import_shares_memory_unless_told_to_copy_and_never_writes_it(T):
    source = np.zeros(4, np.float32)
    shared, copied = dr.from_dlpack(source), dr.from_dlpack(source, copy=True)
    assert np.shares_memory(np.from_dlpack(shared), source)
    dr.scatter(shared.array, 1, T.UInt32(2))
    assert list(shared.array) == [0, 0, 1, 0] and not source.any()
    source[:] = 5
    assert list(copied.array) == [0, 0, 0, 0]


def test_the_producer_is_released_by_the_last_reader_on_any_thread():
    source = np.ones(4)
    alive = weakref.ref(source)
    pending = [dr.from_dlpack(source) * 2]
    del source
    gc.collect()
    assert alive() is not None
    with ThreadPoolExecutor(1) as pool:
        pool.submit(pending.clear).result()
    assert alive() is None


def test_a_capsule_is_used_once(T):
    capsule = T.Float(1, 2).__dlpack__()
    assert list(dr.from_dlpack(capsule).array) == [1, 2]
    with pytest.raises(TypeError, match="only once"):
        dr.from_dlpack(capsule)
    with pytest.raises(TypeError, match="__dlpack__"):
        dr.from_dlpack([1, 2])


@needs_dlpack_1
def test_export_follows_the_array_api(T):
    x = T.Float(1, 2, 3)
    assert x.__dlpack_device__() == (1, 0)
    assert '"dltensor"' in repr(x.__dlpack__(stream=None))
    assert '"dltensor"' in repr(x.__dlpack__(max_version=(0, 8)))
    assert '"dltensor_versioned"' in repr(x.__dlpack__(max_version=(2, 0), dl_device=(1, 0)))
    shared, copied = np.from_dlpack(x, copy=False), np.from_dlpack(x, copy=True)
    assert np.shares_memory(shared, np.from_dlpack(x)) and not shared.flags.writeable
    assert not np.shares_memory(shared, copied) and copied.flags.writeable
    with pytest.raises(BufferError):
        x.__dlpack__(copy=False)
    with pytest.raises(BufferError):
        np.from_dlpack(T.Array2f(x, x), copy=False)
    with pytest.raises(BufferError):
        x.__dlpack__(dl_device=(2, 0))
    with pytest.raises(ValueError, match="stream"):
        x.__dlpack__(stream=5)


@pytest.mark.parametrize("export", [np.from_dlpack, memoryview])
def test_a_view_keeps_its_contents_when_the_array_changes_or_goes(T, export):
    x = T.Float(1, 2, 3)
    view = export(x)
    dr.scatter(x, 9, T.UInt32(0))
    assert list(x) == [9, 2, 3]
    del x
    assert view.tolist() == [1, 2, 3]


def test_buffers_are_read_only_and_have_the_arrays_shape(T):
    view = T.Array2f([1, 2, 3], 4).memview()
    assert view.readonly and view.format == "f" and view.tolist() == [[1, 2, 3], [4, 4, 4]]
    assert_array_equal(np.asarray(memoryview(T.Complex2f([1, 2], 3))), [1 + 3j, 2 + 3j])
    with pytest.raises(TypeError):
        io.BytesIO(bytes(8)).readinto(T.Float(1, 2))


def test_a_bad_access_is_not_exported(T):
    with pytest.raises(IndexError):
        np.from_dlpack(dr.gather(T.Float, T.Float(1, 2), T.UInt32(0, 5)))


@pytest.mark.filterwarnings("ignore:The given buffer is not writable")
def test_writing_to_a_pytorch_tensor_changes_no_array(T, torch):
    stored = T.Float(1, 2)
    for x in (stored, stored + 0.5, dr.ones(T.Float, 2)):
        for export in (torch.from_dlpack, torch.asarray, T.Float.torch):
            export(x).zero_()
        assert x[0] >= 1


def test_nested_and_complex_arrays_cross_with_pytorch(T, torch):
    assert T.Matrix2f(1, 2, 3, 4).torch().tolist() == [[[1], [2]], [[3], [4]]]
    assert dr.scalar.Array3f(1, 2, 3).torch().tolist() == [1, 2, 3]
    z = torch.tensor([1 + 2j, 3j, 4])
    assert T.Complex2f(z.conj()).torch().tolist() == [1 - 2j, -3j, 4]
    with pytest.raises(TypeError, match="complex"):
        T.TensorXf(z)


def test_a_constructor_copies_and_casts_a_pytorch_tensor(T, torch):
    source = torch.tensor([[1.0, 2, 3], [4, 5, 6]], requires_grad=True)
    vectors, tensor = T.Array2f64(source), T.TensorXf(source)
    source.data.zero_()
    assert list(vectors.y) == [4, 5, 6] and list(tensor.array) == [1, 2, 3, 4, 5, 6]
    assert list(T.Float(torch.tensor([1.5, -3]).bfloat16())) == [1.5, -3]
    with pytest.raises(TypeError, match="(?i)transpose"):
        T.Array2f64(source.T)
    # An older PyTorch refuses to export them.
    with pytest.raises(TypeError if torch.__version__ >= "2.9" else RuntimeError, match="float8"):
        T.Float(torch.ones(2).to(torch.float8_e5m2))


def test_exit_is_quiet_while_buffers_are_lent_and_threads_release_them():
    program = """
import sys, threading, numpy as np, tracejit as dr
assert not {"torch", "jax"} & set(sys.modules)
lent = dr.from_dlpack(np.ones(4))
chain = np.from_dlpack(dr.from_dlpack(np.from_dlpack(lent)))
started = threading.Event()
def churn():
    while True:
        dr.eval(dr.from_dlpack(np.ones(100_000)) * 2)
        started.set()
threading.Thread(target=churn, daemon=True).start()
started.wait()
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    assert (run.returncode, run.stderr) == (0, b"")
