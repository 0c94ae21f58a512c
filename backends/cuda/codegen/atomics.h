// Atomic updates of elements of any type, with the bits that ir/base/op.h defines.
//
// `address` is that of an element in one of the library's own buffers, whose padding lets a narrow
// element be updated through the 32-bit word around it.

#ifndef BACKENDS_CUDA_CODEGEN_ATOMICS_H_
#define BACKENDS_CUDA_CODEGEN_ATOMICS_H_

#include <cstdint>
#include <vector>

#include "backends/cuda/codegen/gpu.h"
#include "ir/base/op.h"

namespace tracejit::cuda {

// These give the old element. ReduceOp::kNone exchanges, and comparison is by bits.
Reg AtomicCombine(ReduceOp op, Reg address, Reg value);
Reg AtomicCompareExchange(Reg address, Reg expected, Reg value);

// A lane's terms for consecutive elements.
struct Terms {
  ReduceOp op = ReduceOp::kAdd;
  std::vector<Reg> values;
  uint32_t alignment = 1;  // Of their address, in elements.
  bool may_meet_denormals = true;
};
void AtomicCombine(const Terms& terms, Reg address);

// These issue one atomic for all threads of a warp that arrive together with the same UInt32
// `index`, from which `address` follows. The second needs an integer that is the same in all.
void AggregatedCombine(Terms terms, Reg index, Reg address);
Reg AggregatedIncrement(Reg index, Reg address, Reg step);

// Whether the two have the same bits.
Reg HaveSameBits(Reg a, Reg b);

}  // namespace tracejit::cuda

#endif  // BACKENDS_CUDA_CODEGEN_ATOMICS_H_
