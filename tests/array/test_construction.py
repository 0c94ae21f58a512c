"""Arrays are made from input as users have it, and give it back."""

import array
import dataclasses
import fractions

import numpy as np
import pytest

import tracejit as tj
from tracejit import scalar

DTYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "g"]
FLAT_TYPES = {"Bool": "?", "UInt8": "u1", "Int32": "i4", "UInt64": "u8", "Float16": "f2"}
FLAT_TYPES |= {"Float32": "f4", "Float64": "f8"}


def unaligned(values):
    memory = np.zeros(values.nbytes + 1, np.uint8)[1:].view(values.dtype).reshape(values.shape)
    memory[...] = values
    return memory


def read_only(values):
    values = values.copy()
    values.flags.writeable = False
    return values


LAYOUTS = {
    "fortran": np.asfortranarray,
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "strided": lambda a: np.repeat(a, 3, axis=-1)[..., ::3],
    "big-endian": lambda a: a.astype(a.dtype.newbyteorder(">")),
    "unaligned": unaligned,
    "read-only": read_only,
    "objects": lambda a: a.astype(object),
    "lists": lambda a: a.tolist(),
    "rows": list,
}


@pytest.mark.parametrize("dtype", DTYPES)
def test_any_dtype_is_cast_as_numpy_does(T, dtype):
    values = np.array([0, 1, 7, 100]).astype(dtype)
    for name, target in FLAT_TYPES.items():
        result = getattr(T, name)(values).numpy()
        np.testing.assert_array_equal(result, values.astype(target), strict=True)
    assert list(T.Float([values[1], values[2]])) == [values[1], values[2]]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["f4", "f8", "i2"])
def test_any_layout_gives_the_same_as_a_clean_copy(T, layout, dtype):
    cases = [(T.Float, (5,)), (T.Array3f, (3, 5)), (T.Matrix2f, (2, 2, 3)), (scalar.Array3f, (3,))]
    for cls, shape in [*cases, (T.TensorXf, (2, 3, 4)), (scalar.Matrix2f, (2, 2))]:
        values = np.arange(np.prod(shape), dtype=dtype).reshape(shape)
        result = cls(LAYOUTS[layout](values)).numpy()
        np.testing.assert_array_equal(result, values.astype("f4"), strict=True)


def test_broadcast_and_empty_input(T):
    assert T.TensorXf(np.broadcast_to([[1], [2]], (2, 3))).numpy().tolist() == [[1] * 3, [2] * 3]
    assert T.TensorXf(np.zeros((2, 0, 3))).numpy().shape == (2, 0, 3)
    assert T.TensorXf([[], []]).shape == (2, 0)
    assert T.Array3f(np.zeros((3, 0))).shape == (3, 0)
    assert len(T.Float([])) == len(T.Float(np.zeros(0))) == len(T.Float()) == 0


def test_ranges_generators_and_other_buffers(T):
    for source in (range(1, 4), iter([1, 2, 3]), array.array("h", [1, 2, 3]), (1, 2.0, np.int8(3))):
        assert list(T.Float(source)) == [1, 2, 3]


def test_items_that_convert_to_floats_are_numbers(T):
    assert list(T.Float([fractions.Fraction(1, 2), np.array(2)])) == [0.5, 2]


def test_arrays_and_their_numpy_copies_are_independent(T):
    values = np.ones(4, np.float32)
    x = T.Float(values)
    values[0] = 5
    x.numpy()[1] = 7
    assert list(x) == [1, 1, 1, 1]


def test_bytes_of_a_bool_array_other_than_one_are_true(T):
    mask = T.Bool(np.array([0, 2, 255], np.uint8).view(bool))
    assert list(T.UInt32(mask)) == [0, 1, 1]


def test_a_shape_the_wrong_way_round_says_to_transpose(T):
    points = np.arange(10.0).reshape(5, 2)
    for source in (points, T.TensorXf64(points)):
        with pytest.raises(TypeError, match=r"\(5, 2\).*Transpose"):
            T.Array2f64(source)
        np.testing.assert_array_equal(T.Array2f64(source, flip_axes=True).numpy(), points.T)


def test_bad_input_names_the_cause(T):
    cycle = []
    cycle.append(cycle)
    for make, cause in [
        (lambda: T.TensorXf([[1, 2], [3]]), "ragged"),
        (lambda: T.TensorXf([[], [3]]), "ragged"),
        (lambda: T.TensorXf([1, [3]]), "ragged"),
        (lambda: T.TensorXf(cycle), "contains itself"),
        (lambda: T.TensorXf([1, 2, 3], (2, 2)), r"3.*\(2, 2\)"),
        (lambda: T.Array3f(1, 2), "3 entries"),
        (lambda: T.Float("1"), "str"),
        (lambda: T.Float(np.array(["a"])), "str"),
        (lambda: T.Float(np.ones(2, complex)), "complex"),
        (lambda: T.UInt32(-1), "-1"),
        (lambda: T.Int32([1, 2**31]), str(2**31)),
    ]:
        with pytest.raises(TypeError, match=cause):
            make()


def test_sizes_past_the_limits_are_refused(T):
    for make in [
        lambda: tj.zeros(T.Float, 2**32),
        lambda: tj.zeros(T.Float, -1),
        lambda: tj.zeros(T.ArrayXf, (2**31, 1)),
        lambda: tj.zeros(T.TensorXf, (2**32, 2**32, 0)),
        lambda: tj.zeros(T.TensorXf, (1,) * 33),
        lambda: tj.arange(T.Int64, -(2**63), 2**63 - 1),
        lambda: tj.arange(T.Int32, 0, 3, 0),
    ]:
        with pytest.raises(ValueError, match="tracejit"):
            make()


def test_tensors_and_vectors_convert_into_each_other_with_their_gradients(T):
    values = np.arange(6.0, dtype="f4").reshape(3, 2)
    tensor = T.TensorXf(values)
    tj.enable_grad(tensor)
    vector = T.Array3f(tensor)
    flipped = T.TensorXf(vector * vector, flip_axes=True)
    np.testing.assert_array_equal(flipped.numpy(), (values * values).T)
    tj.backward(flipped)
    np.testing.assert_array_equal(tensor.grad.numpy(), 2 * values)


def test_a_number_is_a_multiple_of_the_unit_of_a_special_type(T):
    np.testing.assert_array_equal(scalar.Matrix3f(2).numpy(), 2 * np.eye(3))
    assert list(scalar.Complex2f(2)) == [2, 0]
    assert list(scalar.Quaternion4f(2)) == [0, 0, 0, 2]
    np.testing.assert_array_equal(tj.identity(T.Matrix2f, 3).numpy().T, [np.eye(2)] * 3)


def test_complex_arrays_go_to_and_from_numpy(T):
    values = np.array([1 + 2j, -3j], np.complex64)
    np.testing.assert_array_equal(T.Complex2f(values).numpy(), values, strict=True)


@pytest.mark.parametrize("bounds", [(5,), (2, 9, 3), (5, -4, -2), (3, 1), (2**24, 2**24 + 9)])
def test_arange_is_pythons_range(T, bounds):
    assert list(tj.arange(T.Int32, *bounds)) == list(range(*bounds))
    assert list(tj.arange(T.Float, *bounds)) == list(np.array(range(*bounds), "f4"))


@pytest.mark.parametrize("count", [0, 1, 2, 41])
@pytest.mark.parametrize("endpoint", [False, True])
def test_linspace_is_numpys(T, count, endpoint):
    result = tj.linspace(T.Float, 0.1, 1, count, endpoint=endpoint).numpy()
    np.testing.assert_allclose(result, np.linspace(0.1, 1, count, endpoint=endpoint), rtol=3e-7)
    assert not endpoint or count < 2 or result[-1] == 1


def test_structures_are_filled_field_by_field(T):
    @dataclasses.dataclass
    class Ray:
        origin: T.Array3f
        depth: int

    class Hit:
        DRJIT_STRUCT = {"ray": Ray, "valid": T.Bool}

    hit = tj.ones(Hit, 4)
    assert (hit.ray.origin.shape, hit.ray.depth, list(hit.valid)) == ((3, 4), 1, [True] * 4)


def test_opaque_values_are_not_literals(T):
    assert T.Float(2).state == tj.VarState.Literal
    for x in (tj.opaque(T.Float, 2), tj.opaque(T.Array2f, 2, 3), tj.opaque([T.Float(2)])[0]):
        assert x.state == tj.VarState.Evaluated
        assert (x.numpy() == 2).all()
