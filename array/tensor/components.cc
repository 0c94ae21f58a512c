#include "array/tensor/components.h"

#include <algorithm>
#include <utility>

#include "backends/runtime/transfer.h"
#include "ir/base/error.h"
#include "ir/trace/builder.h"

namespace tracejit::array {
namespace {

ArrayRef Build(const ArrayType& type, absl::Span<const int64_t> levels,
               absl::FunctionRef<ad::Value(size_t)> component, size_t& next) {
  if (type.is_nested()) {
    return Generate(type, levels[0], [&](size_t /*entry*/) {
      return Build(type.child(), levels.subspan(1), component, next);
    });
  }
  ad::Value value = component(next++);
  if (type.is_number() && !value.var().is_literal()) {
    value = trace::Literal(type.backend(), type.element(), runtime::ReadElement(value.var(), 0));
  }
  return MakeLeaf(type, std::move(value));
}

}  // namespace

Components ComponentsOf(const Array& array) {
  Components components;
  ForEachLeaf(array, [&](const Array& leaf) { components.push_back(leaf.value); });
  if (array.type().dims().size() > 1 && components.size() != ElementCount(LevelsOf(array))) {
    Fail(ErrorKind::kRuntime, "tracejit: the entries of this ", array.type().FullName(),
         " differ in length. Give them all the same.");
  }
  return components;
}

Shape LevelsOf(const Array& array) {
  Shape levels;
  const Array* level = &array;
  for (const int size : array.type().dims()) {
    levels.push_back(level != nullptr ? static_cast<int64_t>(level->size()) : std::max(size, 0));
    level = levels.back() != 0 && level != nullptr ? &(*level)[0] : nullptr;
  }
  return levels;
}

ArrayRef FromComponents(const ArrayType& type, absl::Span<const int64_t> levels,
                        absl::FunctionRef<ad::Value(size_t)> component) {
  size_t next = 0;
  return Build(type, levels, component, next);
}

}  // namespace tracejit::array
