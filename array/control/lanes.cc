#include "array/control/lanes.h"

#include "array/core/create.h"
#include "ir/base/trace_state.h"
#include "ir/registry/scope.h"

namespace tracejit::array {

bool InRegion() { return trace_state.scope != nullptr || trace_state.mask != nullptr; }

const ArrayType* RegionMaskType() {
  if (trace_state.mask == nullptr) return nullptr;
  return &ArrayType::Flat(trace_state.mask->backend(), false, Type::kBool);
}

ArrayRef OuterZeros(const ArrayType& type, int64_t width) {
  ArrayRef zeros = Zeros(type, width);
  zeros->birth = 0;
  return zeros;
}

}  // namespace tracejit::array
