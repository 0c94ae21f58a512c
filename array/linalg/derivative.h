// Gives results that were computed without derivatives those of a matrix identity.
//
// An identity's two modes are written in the differentiable algebra of matrices.h and in linalg's
// own functions, so they have derivatives in turn, and no order differentiates an iteration.

#ifndef ARRAY_LINALG_DERIVATIVE_H_
#define ARRAY_LINALG_DERIVATIVE_H_

#include <cstdint>
#include <vector>

#include "array/linalg/matrices.h"

namespace tracejit::array::linalg {

using List = std::vector<Matrices>;

// Where a derivative is taken.
struct Point {
  List inputs;
  List outputs;
  uint8_t options = 0;  // For the identity's own use.
};

struct Derivative {
  using Mode = List (*)(const Point& at, const List& seeds);

  const char* name;  // No two have the same.
  Mode forward;      // From the tangents of the inputs to those of the outputs.
  Mode backward;     // The transpose. It may leave out the last inputs, if those are constants.
};

// The outputs of `point`, on the tape if an input is. A matrix whose seeds are all zero gets zeros
// from both modes, even if it has no derivative.
List WithDerivative(const Derivative& derivative, Point point);

}  // namespace tracejit::array::linalg

#endif  // ARRAY_LINALG_DERIVATIVE_H_
