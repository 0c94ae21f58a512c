#include "ad/sweep/term_sum.h"

#include <utility>

#include "ad/rules/memory.h"
#include "ad/tape/ops.h"

namespace tracejit::ad {
namespace {

Value AddWide(Value a, Value b) {
  if (!a || !b) return a ? std::move(a) : std::move(b);
  const bool has_half = a.type() == Type::kFloat16 || b.type() == Type::kFloat16;
  if (!has_half || a.var().length() != 0) return AddTerms(a, b);
  return Cast(a, Type::kFloat32) + Cast(b, Type::kFloat32);
}

}  // namespace

void TermSum::Add(Value term) {
  if (!term) return;
  if (++count_ % kBlock == 0) {
    earlier_blocks_ = AddWide(std::move(earlier_blocks_), std::exchange(block_, {}));
  }
  block_ = AddWide(std::move(block_), std::move(term));
}

bool TermSum::AddScaled(const Value& seed, const Value& factor) {
  if (!block_ || block_.type() != seed.type() || (count_ + 1) % kBlock == 0) return false;
  ++count_;
  block_ = Apply(Op::kScaleAdd, seed, factor, block_);
  return true;
}

Value TermSum::Take() {
  count_ = 0;
  return AddWide(std::exchange(earlier_blocks_, {}), std::exchange(block_, {}));
}

Value TermSum::Take(Type type) {
  Value sum = Take();
  if (!sum || sum.type() == type) return sum;
  return Cast(sum, type);
}

}  // namespace tracejit::ad
