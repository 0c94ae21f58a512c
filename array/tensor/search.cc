#include "array/tensor/search.h"

#include "ad/function/access.h"
#include "ad/tape/ops.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"

namespace tracejit::array {
namespace {

using ad::Value;

Value IsLess(const Value& a, const Value& b) {
  if (a.type() == Type::kBool) return ~a & b;
  if (!IsFloat(a.type())) return a < b;
  return ad::Equal(a, a) & ~(b <= a);
}

}  // namespace

// All lanes halve their range in step, so the search needs no loop.
Var SearchSorted(ad::Slot& sorted, const Var& keys, Side side) {
  const BackendId backend = keys.backend();
  const auto precedes = [&](const Value& index) {
    const Var element =
        ad::GatherNeighbours(sorted, index.var(), 1, trace::True(backend), ad::Bounds::kTrusted)[0]
            .var();
    const Value value = trace::Cast(element, keys.type());
    return side == Side::kLeft ? IsLess(value, keys) : ~IsLess(keys, value);
  };
  Value first = trace::Literal(backend, Type::kUInt32, 0, Extent::Free(keys.free_width()));
  for (uint32_t length = sorted.value.width(); length > 0; length /= 2) {
    const uint32_t middle = (length - 1) / 2;
    first = ad::Select(precedes(first + middle), first + (middle + 1), first);
  }
  return first.var();
}

}  // namespace tracejit::array
