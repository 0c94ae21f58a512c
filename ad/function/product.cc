#include "ad/function/product.h"

#include "ad/function/loop_region.h"
#include "ad/function/region.h"
#include "ad/rules/product.h"
#include "ad/tape/ops.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"
#include "ir/trace/product.h"

namespace tracejit::ad {
namespace {

Value ArrayOf(const SlotMatrix& matrix) {
  Value array = Read(*matrix.slot);
  if (const Region* region = Region::Current()) region->NoteRead(array.var());
  return array;
}

// Evaluated code may work on arrays that have nothing to do with the lanes of its loop or branch,
// and needs no mask: its results are merged afterwards.
Var ActiveLanes(BackendId backend) {
  const Var all = trace::True(backend);
  return trace_state.scope == nullptr ? all : trace::RunningLanes(all);
}

}  // namespace

std::vector<Value> MatVec(const SlotMatrix& matrix, absl::Span<const Value> x,
                          const SlotMatrix* bias) {
  const Value array = ArrayOf(matrix);
  const Var mask = ActiveLanes(array.backend());
  const auto place_of = [&](const SlotMatrix& each) {
    return MatrixPlace{each.shape, trace::Literal(array.backend(), Type::kUInt32, each.offset),
                       mask};
  };
  std::vector<Value> values(x.begin(), x.end());
  for (Value& value : values) value = Cast(value, trace::ProductType(array.type()));
  values = MatVecUnchecked(array, place_of(matrix), values);
  if (bias != nullptr) values = AddColumnUnchecked(ArrayOf(*bias), place_of(*bias), values);
  for (Value& value : values) value = Cast(value, array.type());
  return values;
}

}  // namespace tracejit::ad
