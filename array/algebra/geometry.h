// Vectors, directions and small matrices. Each function throws Error for an array of the wrong
// kind.

#ifndef ARRAY_ALGEBRA_GEOMETRY_H_
#define ARRAY_ALGEBRA_GEOMETRY_H_

#include <cstdint>
#include <vector>

#include "absl/strings/string_view.h"
#include "array/algebra/term.h"
#include "array/core/array.h"
#include "array/core/array_type.h"

namespace tracejit::array {

// The kinds of argument that this file and rotation.h take.
struct Requirement {
  const char* wanted;
  bool (*holds)(const ArrayType& type);

  // Both throw, naming `call`. Refuse is for what is no array at all.
  void Check(absl::string_view call, const ArrayType& type) const {
    if (!holds(type)) Refuse(call, type.name());
  }
  [[noreturn]] void Refuse(absl::string_view call, absl::string_view given) const;
};
extern const Requirement kVector3, kQuaternion, kMatrix, kMatrix3, kMatrix4, kMatrix3Or4,
    kMatrixOrDiagonal;

ArrayRef Cross(const ArrayRef& a, const ArrayRef& b);
Term AbsDot(const Term& a, const Term& b);

// The unit vector at the angle `theta` from the z axis, and `phi` around it.
ArrayRef SphericalDirection(const Term& theta, const Term& phi);

// The real spherical harmonics at a unit vector, up to `order`, which is at most 10. That of degree
// l and order m is at l * (l + 1) + m, with the Condon-Shortley phase.
std::vector<Term> SphericalHarmonics(const ArrayRef& direction, int64_t order);

// The diagonal of a matrix, or the matrix that has a vector as its diagonal.
ArrayRef Diagonal(const ArrayRef& array);
Term Trace(const ArrayRef& matrix);
Term SquaredFrobeniusNorm(const ArrayRef& matrix);

}  // namespace tracejit::array

#endif  // ARRAY_ALGEBRA_GEOMETRY_H_
