// The results and options of factorisations.

#ifndef ARRAY_LINALG_FACTOR_TYPES_H_
#define ARRAY_LINALG_FACTOR_TYPES_H_

#include <cstdint>

#include "array/linalg/matrices.h"

namespace tracejit::array::linalg {

struct LuFactors {
  Matrices lu;     // L below the diagonal, which has ones on it, and U.
  Matrices order;  // A column with the row of the matrix for each row of L U.
  Matrices sign;   // Of that permutation.
};

struct QrFactors {
  Matrices q;
  Matrices r;
};

struct EighFactors {
  Matrices values;   // An ascending column.
  Matrices vectors;  // As columns.
};

struct SvdFactors {
  Matrices u;
  Matrices values;  // A descending column.
  Matrices v;
};

// Which part of a square matrix is the triangle, and whether its transpose is meant.
struct Triangle {
  bool lower = false;
  bool transposed = false;
  bool unit_diagonal = false;
};

// Whether the orthogonal factors are left out, have as many columns as there are values, or are
// square. Those that are left out are zeros.
enum class Vectors : uint8_t { kNone, kThin, kFull };

}  // namespace tracejit::array::linalg

#endif  // ARRAY_LINALG_FACTOR_TYPES_H_
