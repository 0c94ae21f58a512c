// Maps a differentiable function over a batch: ir/transform/batch.h, with the tape.
//
// The function is traced once, for one member, and its part of the tape is kept. The derivative of
// the batch is the batch of the member's derivatives, which are such functions too. So every rule
// sees only a single member, and any order takes one sweep.

#ifndef AD_FUNCTION_BATCH_H_
#define AD_FUNCTION_BATCH_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "ad/function/region.h"
#include "ad/sweep/isolation.h"
#include "ad/tape/tape.h"
#include "ad/tape/value.h"
#include "ir/trace/placeholder.h"

namespace tracejit::ad {

// What stands for one of `members`, with `width` lanes, while the function is traced.
Value MemberParameter(const Value& members, uint32_t width);

// The tape nodes that were made while some code ran.
struct TapeSpan {
  bool Contains(uint64_t id) const { return first <= id && id < end; }

  uint64_t first = 0;
  uint64_t end = 0;
};

// Lives while the function is traced, after its parameters were made. One trace stands for all
// members only if it changes nothing outside of it, so any such change is undone at the end.
class MemberScope {
 public:
  explicit MemberScope(uint32_t size) : size_(size) {}

  // Why the trace cannot stand for all members, or null.
  const char* Objection();
  // Whether the function has tried to read an abstract value.
  bool HasRead() const;
  TapeSpan span() const { return {first_tape_node_, TapeNode::NextId()}; }

 private:
  trace::ScopedBatchSize size_;
  uint64_t first_tape_node_ = TapeNode::NextId();
  uint64_t refusals_ = trace::RefusedEvaluations();
  Region region_{Region::Lineage::kDropped};
  Isolation isolation_;
};

// The `results` of each of `size` members, one after another. `arguments` have the contents of
// `parameters` in the same form. Derivatives also flow to all that the function captured.
std::vector<Value> MapMembers(absl::Span<const Value> parameters, absl::Span<const Value> results,
                              TapeSpan span, uint32_t size, absl::Span<const Value> arguments);

}  // namespace tracejit::ad

#endif  // AD_FUNCTION_BATCH_H_
