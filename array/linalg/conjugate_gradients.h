// Solves a symmetric positive definite system that is given as a function.
//
// The function is traced once, as a step of a scan is. The solution has derivatives of any order by
// the right side and by all that the function captures, and none by the start or the
// preconditioner.

#ifndef ARRAY_LINALG_CONJUGATE_GRADIENTS_H_
#define ARRAY_LINALG_CONJUGATE_GRADIENTS_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "array/control/state.h"
#include "array/core/array.h"

namespace tracejit::array::linalg {

// It gives arrays with the types and sizes of its arguments, and changes no others.
using LinearMap = std::function<Arrays(const Arrays&)>;

struct CgOptions {
  Arrays start = {};              // Like the right side, or empty for zeros.
  LinearMap preconditioner = {};  // Near the inverse, and positive definite too.
  // It stops at a residual of either size. The solves of derivatives go by the relative one.
  double relative_tolerance = 1e-5;
  double absolute_tolerance = 0;
  std::optional<int64_t> max_iterations = {};  // By default, ten for each unknown.
  std::vector<std::string> names = {};         // Of the right side's arrays, for messages.
};

struct CgResult {
  Arrays x;
  // One Int32: 0 if it converged, and the number of iterations if it did not. If it met a direction
  // without positive curvature, or a value that is not finite, it is -1 and `x` is NaN.
  ArrayRef status;
};

// The arrays of `b` together are one vector, of floats on one backend.
CgResult ConjugateGradients(const LinearMap& matrix, const Arrays& b, const CgOptions& options);

}  // namespace tracejit::array::linalg

#endif  // ARRAY_LINALG_CONJUGATE_GRADIENTS_H_
