// The user's indexed reads and writes: range-checked, masked by the loops and branches around
// them, and carried through symbolic loops.
//
// An index may have any integer type. `mask` is a Bool, and values have the array's type.

#ifndef AD_FUNCTION_ACCESS_H_
#define AD_FUNCTION_ACCESS_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "ad/tape/slot.h"
#include "ad/tape/value.h"
#include "ir/base/op.h"
#include "ir/registry/var.h"

namespace tracejit::ad {

// Zero in inactive lanes. A source of width 1 broadcasts, whatever the index.
Value Gather(Slot& source, const Var& index, const Var& mask);

enum class Bounds : uint8_t { kChecked, kTrusted };

// The same for the elements from the UInt32 `first` on, with one range check, of the last. That
// index must not wrap around.
std::vector<Value> GatherNeighbours(Slot& source, const Var& first, size_t count, const Var& mask,
                                    Bounds bounds = Bounds::kChecked);
void ScatterNeighbours(ReduceOp op, Slot& target, absl::Span<const Value> values, const Var& first,
                       const Var& mask);

// `disjoint` promises that this scatter and the one just before it write different elements.
void Scatter(ReduceOp op, Slot& target, const Value& value, const Var& index, const Var& mask,
             bool disjoint = false);

struct AtomicOutcome {
  Value old;      // Zero in inactive lanes.
  Var succeeded;  // The active lanes; for kCompareExchange, those of them that wrote.
};
AtomicOutcome Atomic(AtomicOp op, Slot& target, const Value& value, const Var& index,
                     const Var& mask, const Var& expected = {});

// `local` holds a value made by LocalFill.
Value LocalRead(Slot& local, const Var& index, const Var& mask);
void LocalWrite(Slot& local, const Value& value, const Var& index, const Var& mask);

}  // namespace tracejit::ad

#endif  // AD_FUNCTION_ACCESS_H_
