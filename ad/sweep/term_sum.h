// Sums any number of terms of an adjoint, with the error of a blocked sum.

#ifndef AD_SWEEP_TERM_SUM_H_
#define AD_SWEEP_TERM_SUM_H_

#include <cstdint>

#include "ad/tape/value.h"
#include "ir/base/type.h"

namespace tracejit::ad {

// The type in which terms of `type` are summed.
inline Type SumType(Type type) { return type == Type::kFloat16 ? Type::kFloat32 : type; }

// The terms have one type, or Float16 and Float32. Local arrays are summed in their own type.
class TermSum {
 public:
  explicit operator bool() const { return count_ != 0; }
  // Of the newest term, or wider. There must be one.
  uint32_t free_width() const { return block_.free_width(); }

  // The values that it is made of so far. The second may be empty.
  const Value& newest() const { return block_; }
  const Value& earlier() const { return earlier_blocks_; }

  template <typename Visit>
  void ForEachPart(Visit& visit) {
    visit(block_);
    visit(earlier_blocks_);
  }

  // For code that adds terms to the parts by itself, which it may do only within one block.
  uint32_t count() const { return count_; }
  void set_count(uint32_t count) { count_ = count; }
  static bool IsOneBlock(uint32_t first_count, uint32_t last_count) {
    return first_count / kBlock == last_count / kBlock;
  }

  // An empty term is zero.
  void Add(Value term);
  // Adds `seed` scaled by `factor` with one rounding. Does nothing, and gives false, unless the
  // current block has a sum of their type.
  bool AddScaled(const Value& seed, const Value& factor);
  // Gives up the sum, which is empty if there are no terms. A single term is as it came.
  Value Take();
  // The same, as a `type`.
  Value Take(Type type);

 private:
  static constexpr uint32_t kBlock = 256;

  Value block_;
  Value earlier_blocks_;
  uint32_t count_ = 0;
};

}  // namespace tracejit::ad

#endif  // AD_SWEEP_TERM_SUM_H_
