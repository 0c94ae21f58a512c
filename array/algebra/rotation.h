// Rotations as unit quaternions, matrices and Euler angles, and the affine transforms that hold
// them. Each function throws Error for an array of the wrong kind.

#ifndef ARRAY_ALGEBRA_ROTATION_H_
#define ARRAY_ALGEBRA_ROTATION_H_

#include <cstdint>

#include "array/algebra/term.h"
#include "array/core/array.h"
#include "array/core/array_type.h"

namespace tracejit::array {

// The quaternion of `type` that turns by `angle` about the unit vector `axis`.
ArrayRef Rotation(const ArrayType& type, const ArrayRef& axis, const Term& angle);

ArrayRef Rotate(const ArrayRef& quaternion, const ArrayRef& vector);

// Matrices have 3 or 4 rows.
ArrayRef QuaternionToMatrix(const ArrayType& type, const ArrayRef& quaternion);
ArrayRef MatrixToQuaternion(const ArrayRef& matrix);

// The angles are about the fixed x, y and z axes, in that order. At a right angle about y, the
// angle about z is given as zero.
ArrayRef EulerToQuaternion(const ArrayRef& angles);
ArrayRef QuaternionToEuler(const ArrayRef& quaternion);

// The parts of an affine 4x4 matrix, in the order in which they apply.
struct AffineParts {
  ArrayRef scale;        // A symmetric 3x3 matrix, which takes over a reflection.
  ArrayRef rotation;     // A unit quaternion.
  ArrayRef translation;  // A 3D vector.
};
// `steps` is as for PolarDecomposition.
AffineParts DecomposeAffine(const ArrayRef& matrix, int64_t steps);
ArrayRef ComposeAffine(const AffineParts& parts);

}  // namespace tracejit::array

#endif  // ARRAY_ALGEBRA_ROTATION_H_
