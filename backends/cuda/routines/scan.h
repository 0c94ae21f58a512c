// Running reductions along an axis, and the positions of a mask's true elements.

#ifndef BACKENDS_CUDA_ROUTINES_SCAN_H_
#define BACKENDS_CUDA_ROUTINES_SCAN_H_

#include <cstdint>

#include "backends/cuda/routines/device_state.h"
#include "ir/base/op.h"

namespace tracejit::cuda {

struct ScanOptions {
  ReduceOp op = ReduceOp::kAdd;
  bool exclusive = false;
  bool reverse = false;
};

// The input is not empty. The order of operations depends on its shape alone.
void Scan(DeviceState& state, ScanOptions options, Lines input, uint64_t output);

// As Routine::Kind::kCompress.
void Compress(DeviceState& state, uint64_t mask, uint64_t length, uint64_t output);

}  // namespace tracejit::cuda

#endif  // BACKENDS_CUDA_ROUTINES_SCAN_H_
