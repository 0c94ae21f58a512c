// Records operations that cross lanes or address memory.
//
// These trust their indices, which are UInt32, and know nothing of the thread's mask. CheckRange
// and RunningLanes make a mask that is safe for a user's index.

#ifndef IR_TRACE_MEMORY_H_
#define IR_TRACE_MEMORY_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "ir/base/op.h"
#include "ir/base/routine.h"
#include "ir/registry/graph.h"
#include "ir/registry/node.h"
#include "ir/registry/var.h"

namespace tracejit::trace {

inline constexpr uint32_t kMaxLocalLength = 1 << 16;

Var True(BackendId backend);

// `mask`, without the lanes that the thread's loops and branches have turned off.
Var RunningLanes(const Var& mask);

// `operand` as the array that an op named `call` addresses, which may also be carried by a loop.
// Adds its scope to `spec`.
Var AddressedArray(const char* call, const Var& operand, NodeSpec& spec, bool writes);

Var Gather(const Var& array, const Var& index, const Var& mask);

// The next version of `array`. `disjoint` promises that the scatter which made `array` and this one
// write different elements, so that they can share a kernel.
Var Scatter(ReduceOp op, const Var& array, const Var& value, const Var& index, const Var& mask,
            bool disjoint = false);

struct AtomicResult {
  Var array;
  Var old;
};
// `expected` is for kCompareExchange alone.
AtomicResult Atomic(AtomicOp op, const Var& array, const Var& value, const Var& index,
                    const Var& mask, const Var& expected = {});

Var Reduce(ReduceOp op, const Var& x);
Var RunRoutine(const Routine& routine, absl::Span<const Var> inputs);

Var LocalFill(const Var& value, uint32_t length);
Var LocalRead(const Var& local, const Var& index, const Var& mask);
Var LocalWrite(const Var& local, const Var& value, const Var& index, const Var& mask);
Var LocalAdd(const Var& a, const Var& b);

// Notes that a user's array went from `previous` to `version`. TakeWrites returns, and forgets, the
// newest pending versions that this thread has noted.
void NoteWrite(const Var& version, const Var& previous);
std::vector<Var> TakeWrites();

}  // namespace tracejit::trace

#endif  // IR_TRACE_MEMORY_H_
