// Running reductions, reductions of blocks, and stream compaction.

#ifndef ARRAY_TENSOR_SCAN_H_
#define ARRAY_TENSOR_SCAN_H_

#include <cstdint>

#include "absl/strings/string_view.h"
#include "ad/tape/value.h"
#include "array/core/array.h"
#include "ir/base/op.h"
#include "ir/registry/var.h"

namespace tracejit::array {

struct PrefixOptions {
  ReduceOp op = ReduceOp::kAdd;
  bool exclusive = false;  // Each position leaves out its own element.
  bool reverse = false;    // It starts at the end.
};

// Along one axis of any array; see array/tensor/reduce.h for the axes of nested ones.
ArrayRef Scan(absl::string_view call, const Array& array, int64_t axis,
              const PrefixOptions& options);

// These treat each run of `block_size` lanes on its own; the last may be shorter. A tensor counts
// as its storage, and BlockReduce gives it rank 1.
ArrayRef BlockScan(absl::string_view call, const Array& array, int64_t block_size,
                   const PrefixOptions& options);
ArrayRef BlockReduce(absl::string_view call, ReduceOp op, const Array& array, int64_t block_size);

// The positions of the true lanes, as UInt32. It evaluates `mask`.
Var Compress(const Var& mask);

}  // namespace tracejit::array

#endif  // ARRAY_TENSOR_SCAN_H_
