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
  };

  Kind kind = Kind::kReduce;
  Type type = Type::kFloat32;  // Of the inputs. Float16 accumulates in Float32.
  ReduceOp op = ReduceOp::kNone;
  bool exclusive = false;    // kScan leaves out each position's own element.
  bool reverse = false;      // kScan starts at the end; kArgsort descends.
  bool transpose_a = false;  // kMatmul's first input is (batch, length, outer).
  bool transpose_b = false;  // kMatmul's second input is (batch, inner, length).
  uint32_t batch = 1;
  uint32_t outer = 1;
  uint32_t length = 1;
  uint32_t inner = 1;

  Type output_type() const {
    return kind == Kind::kArgsort || kind == Kind::kCompress ? Type::kUInt32 : type;
  }

  uint64_t output_width() const {
    if (kind == Kind::kCompress) return uint64_t{length} + 1;
    const uint64_t lines = uint64_t{outer} * inner;
    if (kind == Kind::kReduce) return lines;
    return lines * (kind == Kind::kMatmul ? batch : length);
  }
};

}  // namespace tracejit

#endif  // IR_BASE_ROUTINE_H_
