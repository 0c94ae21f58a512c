// The kernels that start a log of ir/kernel/scatter_log.h, and apply its terms to their target.
//
// `order` lists the entries of the log, sorted stably by key. So the terms of an element are a
// **run** of it, in the order of their lanes.

#ifndef IR_KERNEL_LOG_REPLAY_H_
#define IR_KERNEL_LOG_REPLAY_H_

#include <cstdint>

#include "ir/base/op.h"
#include "ir/base/type.h"
#include "ir/kernel/kernel.h"

namespace tracejit {

// The key of an entry that has no term.
inline constexpr uint32_t kNoKey = ~uint32_t{0};
// A block is this many entries of `order`, from a multiple of it on.
inline constexpr uint32_t kReplayBlock = 1024;

// Has a lane for each cursor, and stores them in buffer 0. Its arguments are the capacity and the
// number of the first term to log. Each lane's first term is either read from buffer 1, at the
// place of its cursor, or follows from a third argument: the terms of a lane.
Kernel CursorKernel(bool is_counted);

// Has a lane for each whole block, which it combines by `op` if it lies within one run. Its buffers
// are keys, values, order, and those totals.
Kernel BlockKernel(Type type, ReduceOp op);

// Has a lane for each entry, whose number is its argument. Its buffers are keys, values, order, the
// totals of blocks, and the target. One lane applies each run, term by term or block by block.
Kernel ReplayKernel(Type type, ReduceOp op);

}  // namespace tracejit

#endif  // IR_KERNEL_LOG_REPLAY_H_
