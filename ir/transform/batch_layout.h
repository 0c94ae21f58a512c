// How the members of a batch share the lanes of one array.
//
// A value that has `width` lanes in each member is *stacked*: member b has the lanes from
// `b * width` on. One that is the same for all members is *shared*, and keeps its own width.

#ifndef IR_TRANSFORM_BATCH_LAYOUT_H_
#define IR_TRANSFORM_BATCH_LAYOUT_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "ir/base/routine.h"
#include "ir/base/type.h"
#include "ir/registry/var.h"

namespace tracejit::transform {

class BatchLayout {
 public:
  // `size` is 1 or more.
  explicit BatchLayout(uint32_t size) : size_(size) {}

  uint32_t size() const { return size_; }
  // The width of a stacked value. Throws if it is above kMaxWidth.
  uint32_t Total(uint64_t width) const;

  // In each lane of a stacked value of `width`, the number of its member.
  Var Members(BackendId backend, uint32_t width) const;
  // A shared value, stacked.
  Var Tiled(const Var& shared) const;
  // A stacked value of width 1, as one of `width`.
  Var Spread(const Var& stacked, uint32_t width) const;

  // The sum over all members.
  Var SumOfStacked(const Var& stacked) const;
  Var SumOfShared(const Var& shared) const;

  // The stacked result of `routine`, of whose `inputs` at least one is stacked.
  Var RunRoutine(Routine routine, absl::Span<const Var> inputs,
                 const std::vector<bool>& is_stacked) const;
  // The sum over all members of a kMatmul of two stacked inputs, which is one longer product.
  Var SumOfProducts(Routine product, const Var& a, const Var& b) const;

 private:
  Var Joined(const Var& stacked, uint32_t batch, uint32_t rows, uint32_t columns,
             bool by_rows) const;
  Var WithSharedRight(Routine product, const Var& a, const Var& b) const;
  Var WithSharedLeft(Routine routine, const Var& a, const Var& b) const;

  uint32_t size_;
};

}  // namespace tracejit::transform

#endif  // IR_TRANSFORM_BATCH_LAYOUT_H_
