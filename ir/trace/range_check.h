// Range checks of the indices that users give.

#ifndef IR_TRACE_RANGE_CHECK_H_
#define IR_TRACE_RANGE_CHECK_H_

#include <cstdint>
#include <string>

#include "ir/registry/node.h"
#include "ir/registry/var.h"

namespace tracejit::trace {

// An index of any integer type as a UInt32. One that does not fit stays out of every range.
Var ToIndex(const Var& index);

// The call that a check's message names, where its Access does not tell.
enum class Caller : uint8_t {
  kPlain,
  kSubscript,
  kScatterAdd,
  kScatterReduce,
  kScatterInc,
  kScatterExch,
  kScatterCas
};

// `mask`, without the lanes whose index is `size` or more. With Flag::kRangeChecks such a lane also
// makes whatever depends on the result raise an IndexError when it is read, or raises at once if it
// is certain.
Var CheckRange(Access access, const Var& index, Extent size, const Var& mask,
               Caller caller = Caller::kPlain);

// A kCheck node, with nothing folded.
Var RecordCheck(Access access, const Var& index, const Var& size, const Var& mask,
                uint64_t location);

// The message for a failed kCheck, whose `bits` are `location`.
std::string DescribeFault(Access access, uint32_t index, uint32_t size, uint64_t location);

// With Flag::kDebug, checks ask this function where the user's program is, as in "main.py:12".
using LocationProvider = std::string (*)();
void SetLocationProvider(LocationProvider provider);

}  // namespace tracejit::trace

#endif  // IR_TRACE_RANGE_CHECK_H_
