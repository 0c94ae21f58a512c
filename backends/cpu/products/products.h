// kMatVec and kOuterAdd for one tile of lanes. Both tiers call these, and so give the same bits.
//
// Lanes with the same offset are served together. An outer product is summed over those lanes in
// registers, in the order of the lanes, and each sum then goes to the buffer as one term of a
// scatter-add would. So a worker adds to its own copy of the gradient, unless that is too large.

#ifndef BACKENDS_CPU_PRODUCTS_PRODUCTS_H_
#define BACKENDS_CPU_PRODUCTS_PRODUCTS_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "backends/cpu/kernel_call.h"
#include "ir/base/op.h"
#include "ir/base/type.h"

namespace tracejit::cpu {

// `shape` is a packed MatrixShape, and `lanes` has a bit for each active lane.
using ProductFunction = void (*)(const KernelCall* call, uint32_t slot, uint64_t shape,
                                 uint32_t lanes, std::byte* stage) noexcept;

struct ProductRoutine {
  const char* name;  // By which compiled code imports it.
  ProductFunction run;
};

extern const std::array<ProductRoutine, 4> kProductRoutines;

// `type` is that of the buffer.
inline const ProductRoutine& RoutineOf(Op op, Type type) {
  return kProductRoutines[(op == Op::kOuterAdd ? 2 : 0) + (type == Type::kFloat16 ? 1 : 0)];
}

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_PRODUCTS_PRODUCTS_H_
