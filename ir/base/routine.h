// Whole-array operations that a backend runs with code of its own, outside of any fused kernel.

#ifndef IR_BASE_ROUTINE_H_
#define IR_BASE_ROUTINE_H_

#include <cstdint>

#include "ir/base/op.h"
#include "ir/base/type.h"

namespace tracejit {

// Inputs and outputs are in row-major order. Results do not depend on the number of threads.
struct Routine {
  enum class Kind : uint8_t {
    kReduce,    // (outer, length, inner) to (outer, inner), by `op`.
    kScan,      // (outer, length, inner) to its running `op` along the middle axis.
    kArgsort,   // (outer, length, inner) to the UInt32 positions along the middle axis that sort
                // it. It is stable, with `reverse` too, and NaN counts as the largest value.
    kCompress,  // Bool (length) to UInt32 (length + 1): the true positions, zeros, their count.
    kMatmul,    // (batch, outer, length) and (batch, length, inner) to (batch, outer, inner).

    // The rest take `batch` matrices A of (outer, length) Float32 or Float64 elements. All results
    // of one matrix lie together, in the order given. With k = min(outer, length):
    kLu,        // L below the diagonal and U in one square, the row of A for each row of L U, and
                // the sign of that permutation.
    kCholesky,  // L, from the lower triangle. NaN unless A is positive definite.
    kQr,        // Q (outer, k) and R (k, length).
    kEigh,      // Ascending eigenvalues, and the vectors as columns, from the lower triangle.
    kSvd,       // k descending singular values, U (outer, k) and the transpose of V (k, length).
    kSolveTriangular,  // X with A X = B, for a second input B of (batch, outer, inner).
  };

  Kind kind = Kind::kReduce;
  Type type = Type::kFloat32;  // Of the inputs. Float16 accumulates in Float32.
  ReduceOp op = ReduceOp::kNone;
  bool exclusive = false;      // kScan leaves out each position's own element.
  bool reverse = false;        // kScan starts at the end; kArgsort descends.
  bool transpose_a = false;    // kMatmul's first input is (batch, length, outer).
  bool transpose_b = false;    // kMatmul's second input is (batch, inner, length).
  bool lower = false;          // kSolveTriangular reads that triangle, and heeds `transpose_a`.
  bool unit_diagonal = false;  // kSolveTriangular takes the diagonal to be ones.
  bool full = false;           // The orthogonal factors of kQr and kSvd are square.
  bool values_only = false;    // kEigh and kSvd give no vectors.
  uint32_t batch = 1;
  uint32_t outer = 1;
  uint32_t length = 1;
  uint32_t inner = 1;

  bool operator==(const Routine&) const = default;

  Type output_type() const {
    return kind == Kind::kArgsort || kind == Kind::kCompress ? Type::kUInt32 : type;
  }

  bool is_linalg() const {
    return kind == Kind::kLu || kind == Kind::kCholesky || kind == Kind::kQr ||
           kind == Kind::kEigh || kind == Kind::kSvd || kind == Kind::kSolveTriangular;
  }

  // If is_linalg(): how many elements the output has for each matrix.
  uint64_t results_per_matrix() const {
    const uint64_t m = outer;
    const uint64_t n = length;
    const uint64_t k = m < n ? m : n;
    switch (kind) {
      case Kind::kLu: return m * m + m + 1;
      case Kind::kCholesky: return m * m;
      case Kind::kQr: return (full ? m : k) * (m + n);
      case Kind::kEigh: return values_only ? m : m + m * m;
      case Kind::kSvd: return values_only ? k : k + (full ? m * m + n * n : k * (m + n));
      default: return m * inner;
    }
  }

  uint64_t output_width() const {
    if (is_linalg()) return batch * results_per_matrix();
    if (kind == Kind::kCompress) return uint64_t{length} + 1;
    const uint64_t lines = uint64_t{outer} * inner;
    if (kind == Kind::kReduce) return lines;
    return lines * (kind == Kind::kMatmul ? batch : length);
  }
};

}  // namespace tracejit

#endif  // IR_BASE_ROUTINE_H_
