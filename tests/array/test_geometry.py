"""Rotations, decompositions, spherical harmonics and colours obey their definitions."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tracejit as tj
from tracejit import scalar

RNG = np.random.default_rng(0)


def unit_vectors(size, count=50):
    vectors = RNG.normal(size=(size, count))
    return vectors / np.linalg.norm(vectors, axis=0)


def rodrigues(axis, angle, v):
    along = axis * (axis * v).sum(0) * (1 - np.cos(angle))
    return v * np.cos(angle) + np.cross(axis, v, axis=0) * np.sin(angle) + along


def test_quaternions_and_their_matrices_rotate_as_rodrigues_formula(T):
    axis, v, angle = unit_vectors(3), unit_vectors(3), RNG.uniform(-6, 6, 50)
    q = tj.rotate(T.Quaternion4f64, T.Array3f64(axis), T.Float64(angle))
    matrix = tj.quat_to_matrix(T.Matrix3f64, q)
    assert_allclose(tj.quat_apply(q, T.Array3f64(v)).numpy(), rodrigues(axis, angle, v))
    assert_allclose((matrix @ T.Array3f64(v)).numpy(), rodrigues(axis, angle, v))
    assert_allclose(abs((tj.matrix_to_quat(matrix).numpy() * q.numpy()).sum(0)), 1)


@pytest.mark.parametrize("pitch", [0.3, np.pi / 2, -np.pi / 2])
def test_euler_angles_turn_about_x_then_y_then_z(pitch):
    angles = [0.4, pitch, -2.0]
    expected = v = np.array([1.0, 2.0, 3.0])
    for axis, angle in zip(np.eye(3), angles, strict=True):
        expected = rodrigues(axis, angle, expected)
    q = tj.euler_to_quat(scalar.Array3f64(angles))
    for rotation in (q, tj.euler_to_quat(tj.quat_to_euler(q))):
        assert_allclose(tj.quat_apply(rotation, scalar.Array3f64(v)).numpy(), expected)


@pytest.mark.parametrize("angle", [0.0, 1e-5, 2.0, 5.0])
def test_slerp_turns_at_constant_speed_the_short_way(angle):
    def turn(by):
        return tj.rotate(scalar.Quaternion4f64, scalar.Array3f64(0, 0.6, 0.8), by)

    shortest = angle if angle < np.pi else angle - 2 * np.pi
    assert_allclose(tj.slerp(turn(0), turn(angle), 0.25).numpy(), turn(shortest / 4).numpy())


def test_decomposition_gives_a_symmetric_scale_and_composes_back():
    for _ in range(4):
        matrix = np.vstack([RNG.normal(size=(3, 4)), [0, 0, 0, 1]])
        scale, rotation, translation = tj.transform_decompose(scalar.Matrix4f64(matrix))
        assert_allclose(scale.numpy(), scale.numpy().T)
        assert_allclose(tj.transform_compose(scale, rotation, translation).numpy(), matrix)
        u, _, v = np.linalg.svd(matrix)
        assert_allclose(tj.polar_decomp(scalar.Matrix4f64(matrix))[0].numpy(), u @ v)


def test_polar_decomposition_has_the_gradient_of_finite_differences(T):
    def corner(matrix):
        u, _, v = np.linalg.svd(matrix)
        return (u @ v)[0, 1]

    matrix, steps = RNG.normal(size=(3, 3)), np.eye(9).reshape(9, 3, 3) * 1e-6
    x = T.Matrix3f64(matrix)
    tj.enable_grad(x)
    tj.backward(tj.polar_decomp(x)[0][0, 1])
    expected = [(corner(matrix + step) - corner(matrix - step)) / 2e-6 for step in steps]
    assert_allclose(x.grad.numpy().ravel(), expected, atol=1e-7)


def test_spherical_harmonics_are_orthonormal(T):
    z, weights = np.polynomial.legendre.leggauss(12)
    theta, phi = np.meshgrid(np.arccos(z), np.arange(24) * np.pi / 12)
    d = tj.sphdir(T.Float64(theta.ravel()), T.Float64(phi.ravel()))
    basis = T.ArrayXf64(tj.sh_eval(d, 10)).numpy()
    assert_allclose(basis * np.tile(weights, 24) @ basis.T * np.pi / 12, np.eye(121), atol=1e-12)
    assert_allclose(basis[1:4], (d.yzx * [-1, 1, -1]).numpy() * np.sqrt(0.75 / np.pi))


def test_vector_functions_are_numpys(T):
    a, b = unit_vectors(3), unit_vectors(3)
    x, y = T.Array3f64(a), T.Array3f64(b)
    assert_allclose(tj.cross(x, y).numpy(), np.cross(a, b, axis=0))
    assert_allclose(tj.normalize(x * 3).numpy(), a)
    assert_allclose(tj.unit_angle(x, y).numpy(), np.arccos((a * b).sum(0)))


def test_srgb_has_its_known_points_and_an_inverse(T):
    assert_allclose(
        tj.linear_to_srgb(T.Float(-1, 0.001, 0.21404114, 2)), [0, 0.01292, 0.5, 1], 1e-6
    )
    x = np.linspace(-2, 2, 41)
    encoded = tj.linear_to_srgb(T.Float64(x), clip=False)
    assert_allclose(tj.srgb_to_linear(encoded, clip=False).numpy(), x)


def test_oklab_has_white_on_its_axis_and_an_inverse(T):
    assert_allclose(tj.linear_srgb_to_oklab(scalar.Array3f(1)).numpy(), [1, 0, 0], atol=1e-6)
    image = RNG.uniform(size=(2, 5, 4))
    lab = tj.linear_srgb_to_oklab(T.TensorXf64(image))
    assert_allclose(lab.numpy()[..., 3], image[..., 3])
    assert_allclose(tj.oklab_to_linear_srgb(lab).numpy(), image, atol=1e-6)


def test_formulas_keep_the_kinds_of_their_operands(T):
    class Point(T.Array3f):
        pass

    p = Point(3, 0, 4)
    for result in (tj.normalize(p), tj.cross(T.Array3f(1), p), tj.lerp(0.0, p, 0.5), tj.sign(p)):
        assert type(result) is Point
    assert tj.clip(10**30, 0, 10**25) == 10**25
    assert type(tj.sign(-3)) is int
    assert_allclose(tj.lerp([0, 2, 4], p, 0.5).numpy().ravel(), [1.5, 1, 4])
    unit = tj.normalize(np.array([3.0, 4.0]))
    assert type(unit) is np.ndarray
    assert_allclose(unit, [0.6, 0.8])


@pytest.mark.parametrize("function", [tj.clip, tj.lerp, tj.hypot, tj.mulsign, tj.safe_acos])
def test_a_subclass_gets_the_same_values_and_derivatives(T, function):
    class Derived(T.Array2f):
        pass

    count = len(inspect.signature(function).parameters)
    values = RNG.normal(size=(count, 2, 20))
    outcomes = []
    for cls in (T.Array2f, Derived):
        operands = [cls(row) for row in values]
        tj.enable_grad(operands)
        result = function(*operands)
        tj.backward(result)
        outcomes.append([x.numpy() for x in (result, *tj.grad(operands))])
    np.testing.assert_array_equal(*outcomes)


def test_entries_of_scalar_arrays_are_combined_in_double_precision():
    assert tj.trace(scalar.Matrix2f(2**30, 0, 0, 1)) == 2**30 + 1
