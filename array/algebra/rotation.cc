#include "array/algebra/rotation.h"

#include <array>
#include <cstddef>
#include <numbers>

#include "array/algebra/formulas.h"
#include "array/algebra/geometry.h"
#include "array/algebra/matrix.h"
#include "array/algebra/polar.h"
#include "array/core/convert.h"
#include "ir/base/error.h"

namespace tracejit::array {
namespace {

const ArrayType& VectorLike(const ArrayType& type) { return type.WithShape(Kind::kVector, {3}); }
const ArrayType& QuaternionLike(const ArrayType& type) {
  return type.WithShape(Kind::kQuaternion, {4});
}
const ArrayType& MatrixLike(const ArrayType& type, int size) {
  return type.WithShape(Kind::kMatrix, {size, size});
}

std::array<Term, 3> Three(const Term& vector) { return {vector[0], vector[1], vector[2]}; }
std::array<Term, 4> Four(const Term& vector) {
  return {vector[0], vector[1], vector[2], vector[3]};
}

}  // namespace

ArrayRef Rotation(const ArrayType& type, const ArrayRef& axis, const Term& angle) {
  kQuaternion.Check("rotate", type);
  kVector3.Check("rotate", axis->type());
  const Term half = angle * 0.5;
  const Term sine = Apply(Op::kSin, half);
  const Term cosine = Apply(Op::kCos, half);
  const Term scaled = axis * sine;
  if (scaled.array()->size() != 3) {
    Fail(ErrorKind::kType, "tracejit.rotate(): needs one angle in each lane, not a ",
         angle.array()->type().name(), ".");
  }
  return Assemble(type, {scaled[0], scaled[1], scaled[2], cosine});
}

ArrayRef Rotate(const ArrayRef& quaternion, const ArrayRef& vector) {
  kQuaternion.Check("quat_apply", quaternion->type());
  kVector3.Check("quat_apply", vector->type());
  const auto [x, y, z, w] = Four(quaternion);
  const ArrayRef u = Assemble(VectorLike(quaternion->type()), {x, y, z});
  const Term along_vector = vector * (w * w - Dot(u, u));
  const Term in_plane = along_vector + u * (2 * Dot(u, vector));
  return (in_plane + Cross(u, vector) * (2 * w)).array();
}

ArrayRef QuaternionToMatrix(const ArrayType& type, const ArrayRef& quaternion) {
  kMatrix3Or4.Check("quat_to_matrix", type);
  kQuaternion.Check("quat_to_matrix", quaternion->type());
  const auto [x, y, z, w] = Four(quaternion);
  const Term x2 = x + x;
  const Term y2 = y + y;
  const Term z2 = z + z;
  const Term rows[3][3] = {{1 - (y2 * y + z2 * z), x2 * y - z2 * w, x2 * z + y2 * w},
                           {x2 * y + z2 * w, 1 - (x2 * x + z2 * z), y2 * z - x2 * w},
                           {x2 * z - y2 * w, y2 * z + x2 * w, 1 - (x2 * x + y2 * y)}};
  const ArrayType& matrix = MatrixLike(type, 3);
  return Coerce(*Generate(matrix, 3, [&](size_t i) { return Assemble(matrix.child(), rows[i]); }),
                type);
}

ArrayRef MatrixToQuaternion(const ArrayRef& matrix) {
  kMatrix3Or4.Check("matrix_to_quat", matrix->type());
  const ArrayType& type = QuaternionLike(matrix->type());
  const Term rows = Convert(*matrix, MatrixLike(type, 3));
  const auto [a, b, c] = Three(rows[0]);
  const auto [d, e, f] = Three(rows[1]);
  const auto [g, h, i] = Three(rows[2]);
  // The quaternion times each of its own components. The tests find one of at least 1/2.
  const Term by_x = Assemble(type, {1 + a - e - i, b + d, c + g, h - f});
  const Term by_y = Assemble(type, {b + d, 1 - a + e - i, f + h, c - g});
  const Term by_z = Assemble(type, {c + g, f + h, 1 - a - e + i, d - b});
  const Term by_w = Assemble(type, {h - f, c - g, d - b, 1 + a + e + i});
  const Term by_x_or_y = Select(a > e, by_x, by_y);
  return Normalize(Select(i < 0, by_x_or_y, Select(a < -e, by_z, by_w))).array();
}

ArrayRef EulerToQuaternion(const ArrayRef& angles) {
  kVector3.Check("euler_to_quat", angles->type());
  const Term halves = angles * Term(0.5);
  const auto [sx, sy, sz] = Three(Apply(Op::kSin, halves));
  const auto [cx, cy, cz] = Three(Apply(Op::kCos, halves));
  return Assemble(QuaternionLike(angles->type()),
                  {sx * cy * cz - cx * sy * sz, cx * sy * cz + sx * cy * sz,
                   cx * cy * sz - sx * sy * cz, cx * cy * cz + sx * sy * sz});
}

ArrayRef QuaternionToEuler(const ArrayRef& quaternion) {
  kQuaternion.Check("quat_to_euler", quaternion->type());
  const auto [x, y, z, w] = Four(quaternion);
  const Term sine = 2 * (w * y - z * x);
  const Term locked = Apply(Op::kAbs, sine) > 1 - 4 * Epsilon(quaternion);
  const Term about_x = Apply(Op::kAtan2, 2 * (w * x + y * z), 1 - 2 * (x * x + y * y));
  const Term about_z = Apply(Op::kAtan2, 2 * (w * z + x * y), 1 - 2 * (y * y + z * z));
  const Term right_angle = Apply(Op::kCopySign, std::numbers::pi / 2, sine);
  return Assemble(VectorLike(quaternion->type()),
                  {Select(locked, 2 * Apply(Op::kAtan2, x, w), about_x),
                   Select(locked, right_angle, Apply(Op::kAsin, Clip(sine, -1, 1))),
                   Select(locked, 0, about_z)});
}

AffineParts DecomposeAffine(const ArrayRef& matrix, int64_t steps) {
  const ArrayType& type = matrix->type();
  kMatrix4.Check("transform_decompose", type);
  const auto [rotation, scale] = PolarDecomposition(Convert(*matrix, MatrixLike(type, 3)), steps);
  const Term orientation = Determinant(*rotation);
  const Term rows = matrix;
  return {.scale = MulSign(scale, orientation).array(),
          .rotation = MatrixToQuaternion(MulSign(rotation, orientation).array()),
          .translation = Assemble(VectorLike(type), {rows[0][3], rows[1][3], rows[2][3]})};
}

ArrayRef ComposeAffine(const AffineParts& parts) {
  kMatrix3.Check("transform_compose", parts.scale->type());
  kVector3.Check("transform_compose", parts.translation->type());
  kQuaternion.Check("transform_compose", parts.rotation->type());
  // The entries of scalar arrays are numbers, which have no say in the type.
  const ArrayType* leaf = &parts.scale->type().leaf();
  for (const ArrayType* other : {&parts.rotation->type(), &parts.translation->type()}) {
    if (other->is_jit()) leaf = &Promote("transform_compose", *leaf, other->leaf());
  }
  const ArrayRef rotation = QuaternionToMatrix(MatrixLike(*leaf, 3), parts.rotation);
  ArrayRef matrix = Convert(*MatrixProduct(*rotation, *parts.scale), MatrixLike(*leaf, 4));
  for (size_t i = 0; i < 3; ++i) (*matrix)[i].entries[3] = Convert((*parts.translation)[i], *leaf);
  return matrix;
}

}  // namespace tracejit::array
