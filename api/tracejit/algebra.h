// Vectors, small matrices and rotations, in each lane.

#ifndef TRACEJIT_ALGEBRA_H_
#define TRACEJIT_ALGEBRA_H_

#include <tracejit/array.h>
#include <tracejit/detail/call.h>
#include <tracejit/math.h>
#include <tracejit/operators.h>
#include <tracejit/reduce.h>
#include <tracejit/traits.h>

#include <cmath>
#include <cstddef>
#include <limits>

namespace tracejit::inline v0 {

template <Numeric A, Numeric B>
auto dot(const A& a, const B& b) {
  using Type = detail::Common<A, B>;
  static_assert(detail::kDepth<A> == detail::kDepth<B>,
                "tracejit: dot() needs arrays of one shape.");
  if constexpr (Traced<Type>) {
    return detail::ApplyWhole<"dot", detail::Reduced<Type>, Type>(a, b);
  } else {
    return sum(detail::Apply<"mul">([](auto x, auto y) { return x * y; }, a, b));
  }
}

template <Numeric T>
detail::Reduced<T> squared_norm(const T& a) {
  if constexpr (detail::IsTensor<T>) {
    return sum(a * a);
  } else {
    return dot(a, a);
  }
}

// No square overflows on the way, and the derivative at the zero vector is zero.
template <Floating T>
detail::Reduced<T> norm(const T& a) {
  if constexpr (Plain<T> && detail::kDepth<T> <= 1) {
    const scalar_t<T> square = dot(a, a);
    if (std::isnormal(square)) return std::sqrt(square);
  }
  return detail::Call<detail::Reduced<T>, "norm">(a);
}

template <Floating T>
T normalize(const T& a) {
  if constexpr (Plain<T> && detail::kDepth<T> <= 1) {
    const scalar_t<T> square = dot(a, a);
    if (std::isnormal(square)) return a / std::sqrt(square);
  }
  return detail::Call<T, "normalize">(a);
}

template <typename A, typename B>
auto cross(const Array<A, 3>& a, const Array<B, 3>& b) {
  using Type = detail::Common<Array<A, 3>, Array<B, 3>>;
  if constexpr (Traced<Type>) {
    return detail::ApplyWhole<"cross", Type, Type>(a, b);
  } else {
    return Type((a.y() * b.z()) - (a.z() * b.y()), (a.z() * b.x()) - (a.x() * b.z()),
                (a.x() * b.y()) - (a.y() * b.x()));
  }
}

// The angle between two unit vectors, accurately also near 0 and pi.
template <typename T, size_t N>
T unit_angle(const Array<T, N>& a, const Array<T, N>& b) {
  return detail::ApplyWhole<"unit_angle", T, T>(a, b);
}

template <typename T, size_t N>
Matrix<T, N> transpose(const Matrix<T, N>& matrix) {
  return Matrix<T, N>::generate([&](size_t row) {
    return Array<T, N>::generate([&](size_t column) { return matrix[column][row]; });
  });
}

template <typename T, size_t N>
Array<T, N> diag(const Matrix<T, N>& matrix) {
  return Array<T, N>::generate([&](size_t i) { return matrix[i][i]; });
}

template <typename T, size_t N>
Matrix<T, N> diag(const Array<T, N>& diagonal) {
  Matrix<T, N> matrix;
  for (size_t i = 0; i < N; ++i) matrix[i][i] = diagonal[i];
  return matrix;
}

template <typename T, size_t N>
T trace(const Matrix<T, N>& matrix) {
  return sum(diag(matrix));
}

template <typename T, size_t N>
T det(const Matrix<T, N>& matrix) {
  return detail::Call<T, "det">(matrix);
}

template <typename T, size_t N>
Matrix<T, N> inverse(const Matrix<T, N>& matrix) {
  return rcp(matrix);
}

// The x for which `matrix * x` is `b`.
template <typename T, size_t N>
Array<T, N> solve(const Matrix<T, N>& matrix, const Array<T, N>& b) {
  return detail::Call<Array<T, N>, "solve">(matrix, b);
}

template <detail::IsHypercomplex T>
T conj(const T& a) {
  constexpr size_t kReal = T::kSize == 2 ? 0 : 3;
  return T::generate([&](size_t i) { return i == kReal ? a[i] : -a[i]; });
}

// The quaternion that turns by `angle` about the unit vector `axis`.
template <typename T>
Quaternion<T> rotate(const Array<T, 3>& axis, const std::type_identity_t<T>& angle) {
  return detail::Call<Quaternion<T>, "rotate">(detail::TypeOf<Quaternion<T>>(), axis, angle);
}

template <typename T>
Array<T, 3> quat_apply(const Quaternion<T>& rotation, const Array<T, 3>& vector) {
  return detail::Call<Array<T, 3>, "quat_apply">(rotation, vector);
}

// Matrices have 3 or 4 rows.
template <size_t N = 3, typename T>
Matrix<T, N> quat_to_matrix(const Quaternion<T>& rotation) {
  return detail::Call<Matrix<T, N>, "quat_to_matrix">(detail::TypeOf<Matrix<T, N>>(), rotation);
}
template <typename T, size_t N>
Quaternion<T> matrix_to_quat(const Matrix<T, N>& matrix) {
  return detail::Call<Quaternion<T>, "matrix_to_quat">(matrix);
}

// From one unit quaternion to another at constant speed, the short way round.
template <typename T>
Quaternion<T> slerp(const Quaternion<T>& a, const Quaternion<T>& b,
                    const std::type_identity_t<T>& t) {
  return detail::ApplyWhole<"slerp", Quaternion<T>, T>(a, b, t);
}

}  // namespace tracejit::inline v0

#endif  // TRACEJIT_ALGEBRA_H_
