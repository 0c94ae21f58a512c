"""The arguments that bad_input.py draws from, as source text, so that a failure can be pasted."""

import dataclasses
import io

import numpy as np

import tracejit as tj
from tracejit import llvm, scalar
from tracejit.llvm import ad


def leaf(array):
    tj.enable_grad(array)
    return array


def tensor(*shape, dtype=ad.TensorXf):
    return dtype(np.arange(np.prod(shape, dtype=int)).reshape(shape))


def torn_tensor():
    """A tensor whose storage no longer has the size that its shape says."""
    result = tensor(2, 3)
    result.array.__init__(1, 2, 3, 4)
    return result


def ragged():
    result = ad.Array3f()
    result.x, result.y, result.z = ad.Float(1, 2), ad.Float(1, 2, 3), ad.Float()
    return result


def cycle():
    result = [ad.Float(1, 2, 3)]
    result.append(result)
    return result


def nest(depth):
    result = ad.Float(1, 2, 3)
    for _ in range(depth):
        result = [result]
    return result


def escaped():
    """A value from the body of a loop that has ended."""
    kept = []
    tj.while_loop((ad.Float(1, 2, 3),), lambda x: x < 9, lambda x: (kept.append(x * x) or x + 1,))
    return kept[-1]


def faulty():
    return tj.gather(ad.Float, ad.Float(1, 2), ad.UInt32(0, 1, 7))


_states = []


def state(dtype=ad.Float):
    """The state of the region that the call is in, if it is in one."""
    return dtype(_states[-1] if _states else ad.Float(0, 1, 2))


def _step(x, call):
    _states.append(x)
    try:
        result = call()
    finally:
        _states.pop()
    return x * result if type(result) in (ad.Float, ad.UInt32, ad.Bool) else x * x


def in_loop(call):
    start = ad.UInt32(0, 1, 2), leaf(ad.Float(0, 1, 2))
    return tj.while_loop(start, lambda i, x: i < 2, lambda i, x: (i + 1, _step(x, call)))


def in_branch(call):
    x = leaf(ad.Float(0, 1, 2))
    return tj.if_stmt((x,), x > 0, lambda x: _step(x, call), lambda x: x)


def in_hessian(call):
    return tj.hvp(lambda x: tj.sum(_step(x, call)), ad.Float(0, 1, 2), ad.Float(1, 1, 1))


def in_frozen(call):
    function = tj.freeze(lambda x: _step(x, call))
    return [function(leaf(ad.Float(0, 1, value))) for value in (2, 3)]


def brief(function):
    """Ends the endless loops that random conditions make."""
    calls = iter(range(20))
    return lambda *args: (next(calls), function(*args))[1]


@dataclasses.dataclass
class Pair:
    a: ad.Float = None
    b: ad.Array2u = None


class Unruly:
    """Offers every protocol, and lies in each."""

    __index__ = __float__ = __bool__ = __iter__ = __dlpack__ = __array__ = lambda *_, **__: "no"
    DRJIT_STRUCT = {"missing": 3}

    def __len__(self):
        return 3

    def __getitem__(self, index):
        raise KeyError(index)


class Saboteur:
    """A number that empties the list it is in when it is read."""

    def __init__(self, *items):
        self.list = [*items, self, *items]

    def __index__(self):
        self.list.clear()
        return 1


NAMESPACE = dict(globals(), io=io, llvm=llvm, scalar=scalar)
NAMESPACE.update((name, getattr(ad, name)) for name in dir(ad) if name[0] != "_")


def _split(text):
    return [item.strip() for item in text.replace("\n", ";").split(";") if item.strip()]


INTEGERS = _split("""
    0; 1; 2; 3; 4; 6; -1; -2; -7; 33; 65; 2**16 + 1; 2**32; 2**32 + 2; -2**31; 2**62; 2**63 - 1
    -2**63; 2**64; 10**30; True
""")
FLOATS = _split("0.0; 0.5; -1.5; 2.0; 1e300; 1e-320; tj.inf; -tj.inf; tj.nan")
SHAPES = _split("""
    (); (0,); (1,); (6,); (2, 3); (3, 2); (0, 1); (1, 0); (-1, 2); (-1, -1); (0, -1); (1, 1); [2, 2]
    (2, 3, 4); (2**32, 2**32); (2**16, 2**16); (2**62, 4); (0, 2**40); (2**31, 0, 2**31, 2**31)
    (1,) * 32; (1,) * 33; (1.5, 2); (None,); (-2**63, -1); (3, 2**63 - 1); Saboteur(2).list
""")
INDICES = _split("""
    UInt32(0, 2, 1); UInt32(1); UInt32(); UInt32(0, 9, 2**32 - 1); Int32(-1, 0, -2**31)
    UInt32(1, 0); UInt64(2**40, 1, 0); llvm.UInt32(0, 0, 0); tj.opaque(UInt32, 2**31)
    Array2u(UInt32(0, 9), 1); tensor(2, 2, dtype=TensorXi); TensorXu(1); state(UInt32); state(Int32)
    Int8(-128, 127, 0); [1, 0]
""")
SLICES = _split("""
    slice(None); slice(1, None, -1); slice(0, 0); slice(0, 2, 0); slice(-2**63, 2**63, 2**63 - 1)
    slice(None, None, -2**63); slice('a'); ...; (..., ...); (None, 0); (0, slice(None))
    (None,) * 40; (UInt32(0, 1), UInt32(0, 1, 2)); (..., Bool(True, False, True))
    (slice(None), UInt32(5))
""")
MASKS = _split("""
    True; False; Bool(True, False, True); Bool(False); Bool(); Bool(True, False); Array3b(True)
    tensor(2, 3) > 2; TensorXb(True); state() > 1
""")
ARRAYS = _split("""
    Float(); Float(2); Float(1, 2); Float(1, 2, 3); leaf(Float(1, 2, 3)); leaf(Float(0, 1, 2)) * 2
    leaf(Float()); leaf(tj.arange(Float, 6)); Float(tj.nan, tj.inf, -0.0); Float16(1, 65504, 0)
    Float64(1e308, 0, -1); Int32(-2**31, -1, 0); Int64(-2**63, -1, 64); UInt8(255, 0, 9)
    llvm.Float(1, 2, 3); tj.zeros(Float, 3); tj.empty(Float, 0); tj.ones(UInt32, 4); Array0f()
    Array1f(2); Array2f(1, 2); Array3f(); leaf(Array3f(Float(1, 2, 3), 2, 3)); Array3i(1, 2, 3)
    Array4f(0); ArrayXf(); ArrayXf(1, Float(1, 2, 3)); ragged(); Matrix2f(0); Matrix3f(2)
    Matrix4f(1); Matrix34f(1); Array33f(1); Complex2f(1, 2); Quaternion4f(1, 2, 3, 4)
    scalar.Array3f(1, 2, 3); scalar.ArrayXf(1, 2, 3); scalar.ArrayXu(); scalar.Matrix3f(1)
    tensor(2, 3, dtype=scalar.TensorXf); TensorXf(); TensorXf(2); tensor(3); tensor(2, 3)
    leaf(tensor(2, 3)); tensor(3, 3); tensor(0, 3); tensor(2, 0); leaf(tensor(2, 3, 4))
    tensor(*(1,) * 32); tensor(3, 2, dtype=TensorXi); tensor(2, 2, 1, dtype=TensorXf16)
    torn_tensor(); escaped(); faulty(); Float.__new__(Float); TensorXf.__new__(TensorXf)
    Array3f.__new__(Array3f); state(); state() * 2; state(Array3f); state(TensorXf); state(Matrix2f)
    state(Float64); state(ArrayXf)
""")
TREES = _split("""
    []; {}; [Float(1, 2, 3), Float(4, 5, 6)]; (tensor(2, 3), tensor(2, 3))
    (tensor(2, 3), tensor(3)); (tensor(0, 3), tensor(2, 3)); {'a': leaf(Float(1, 2, 3))}
    (leaf(Float(1, 2, 3)),); [1.0, 2.0]; [Float(1, 2), None]; Pair(Float(1, 2, 3), Array2u(1))
    Pair(); cycle(); nest(3000); [[1, 2], [3]]; [Array3f(1), Array3f(2)]
    (UInt32(0, 1, 2), Float(1)); PCG32(3); Saboteur(1.5, 2).list
""")
TYPES = _split("""
    Float; Float16; Float64; UInt32; Int32; Int64; UInt8; Bool; llvm.Float; Array0f; Array2u
    Array3f; ArrayXf; Matrix3f; Matrix4f; Complex2f; Quaternion4f; TensorXf; TensorXu; TensorXb
    Pair; float; scalar.Array3f; scalar.ArrayXf; scalar.TensorXf; int; str; tj.ArrayBase
    tj.cuda.Float; PCG32
""")
FUNCTIONS = _split("""
    brief(lambda *a: a); brief(lambda *a: a[0]); brief(lambda *a: None); brief(lambda *a: True)
    brief(lambda *a: a[0] < 2); brief(lambda *a: a[0] * a[0]); brief(lambda *a: 1 / 0)
    brief(lambda *a: tuple(x + 1 for x in a)); brief(lambda *a: Float(1, 2))
    brief(lambda *a: a[0][0]); [brief(lambda *a: a), brief(lambda *a: a[::-1])]
""")
NETWORK_PARTS = _split("""
    tj.nn.view(leaf(tensor(2, 3))); tj.nn.view(tensor(3, 3)).T; tj.nn.pack(Float(1, 2))
    tj.nn.view(tensor(2, 3))[:, 1:]; tj.nn.MatrixView(); tj.nn.view(escaped()); tj.nn.view(state())
    tj.nn.CoopVec(state(), 2, 3); tj.nn.CoopVec(leaf(Array3f(1))); tj.nn.CoopVec(Array3f(Float()))
    tj.nn.CoopVec(UInt32(1, 2), 2, 3); tj.nn.CoopVec(Float16(1), 2); tj.nn.Linear(3).alloc(TensorXf)
""")
WORDS = _split("""
    None; ''; 'symbolic'; 'evaluated'; 'scalar'; 'C'; 'F'; 'A'; 'ij'; 'box'; 'lanczos'; 'wrap'
    'zero'; '{} {}'; '{'; '\\ud800'; '\\0'; b'\\xff'
""")
OPERATIONS = [f"tj.ReduceOp.{member.name}" for member in tj.ReduceOp]
OTHERS = _split("""
    None; object(); Unruly(); 1j; range(3); iter([1, 2]); {1, 2}; np.zeros((2, 3)); np.zeros(0)
    np.float32(2); np.int64(-1); np.array(['a']); np.array([None]); np.arange(6)[::-2]; bytearray(3)
    np.zeros(3, '>f4'); np.zeros(3, complex); np.zeros((1,) * 40); np.broadcast_to(1.0, (3, 2))
    tj.ADMode.Backward; tj.ADMode.Forward; tj.ADFlag.ClearNone; tj.ReduceMode.Local; tj.VarType.Void
    tj.JitBackend.LLVM; tj.VarType.Float32; tj.WrapMode.Mirror; io.StringIO()
""")
KINDS = [INTEGERS, FLOATS, SHAPES, INDICES, SLICES, MASKS, ARRAYS, ARRAYS, ARRAYS, TREES, TYPES]
KINDS += [FUNCTIONS, WORDS, OPERATIONS, OTHERS]

# What a parameter is likely to accept, so that calls get past the first check.
LIKELY = {
    name: values
    for names, values in [
        ("axis axes shape reps source destination sections", INTEGERS + SHAPES),
        ("size num start stop step end block_size repeats axis1 axis2 limit order", INTEGERS),
        ("max_iterations channels count ddof seed indices_or_sections", INTEGERS),
        ("index key indices", INDICES + INTEGERS + SLICES),
        ("active keepdims exclusive reverse descending", MASKS),
        ("cond", MASKS + FUNCTIONS),
        ("dtype", TYPES),
        ("f body pred true_fn false_fn targets", FUNCTIONS),
        ("arrays arr state primals tangents params", TREES),
        ("mode fmt filter boundary label indexing", WORDS),
        ("lr filter_radius scale_factor", FLOATS),
        ("op", OPERATIONS),
    ]
    for name in names.split()
}
LIKELY.update(dict.fromkeys(("A", "x", "b", "arg"), ARRAYS + NETWORK_PARTS * 3))
LIKELY["source"] = LIKELY["source"] + ARRAYS * 2
