// Combines values across a warp or a block, in an order that never varies.

#ifndef BACKENDS_CUDA_CODEGEN_COLLECTIVES_H_
#define BACKENDS_CUDA_CODEGEN_COLLECTIVES_H_

#include <vector>

#include "backends/cuda/codegen/gpu.h"
#include "ir/base/op.h"
#include "ir/base/type.h"

namespace tracejit::cuda {

Reg IdentityOf(Gpu& gpu, ReduceOp op, Type type);

// The whole warp must call these. The first gives its total to lane 0, and the second gives each
// lane the total up to and including its own value.
Reg WarpReduce(ReduceOp op, Reg value);
Reg WarpScan(ReduceOp op, Reg value);

// Gives the lowest lane of each set of `peers` that set's total of each value. All of `members`
// must call.
std::vector<Reg> PeerReduce(ReduceOp op, std::vector<Reg> values, Reg members, Reg peers);

class BlockReducer {
 public:
  explicit BlockReducer(Gpu& gpu);

  // Gives thread 0 the total of a block of whole warps, at most kBlockSize threads, which all call.
  Reg Reduce(ReduceOp op, Reg value) const;

 private:
  Memory totals_;
};

}  // namespace tracejit::cuda

#endif  // BACKENDS_CUDA_CODEGEN_COLLECTIVES_H_
