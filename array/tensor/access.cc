#include "array/tensor/access.h"

#include <cstddef>
#include <limits>
#include <vector>

#include "ad/function/access.h"
#include "array/tensor/components.h"
#include "array/tensor/reduce.h"
#include "array/tensor/view.h"
#include "ir/base/error.h"
#include "ir/trace/builder.h"
#include "ir/trace/range_check.h"

namespace tracejit::array {
namespace {

// The position of the first leaf of a packed element.
Var FirstLeaf(const Var& index, size_t leaves) {
  Var position = trace::ToIndex(index);
  if (leaves <= 1) return position;
  // An index so large that the product would wrap into range has to stay out of it.
  const auto count = static_cast<int64_t>(leaves);
  const int64_t limit = (std::numeric_limits<uint32_t>::max() - count + 1) / count;
  position = trace::Apply(Op::kMin, position, IndexLiteral(index.backend(), limit));
  return trace::Apply(Op::kMul, position, IndexLiteral(index.backend(), count));
}

void RequireLanes(absl::string_view call, const ArrayType& type) {
  if (type.is_tensor()) {
    Fail(ErrorKind::kRuntime, call,
         ": a tensor has no lanes to address. Index it with [], or pass its `.array`.");
  }
  if (!type.leaf().is_flat()) {
    Fail(ErrorKind::kType, call, ": ", type.FullName(),
         " has no lanes to address. Use a dynamically sized array.");
  }
}

Shape PackedLevels(absl::string_view call, const ArrayType& type, absl::Span<const int64_t> shape) {
  Shape levels(type.dims().begin(), type.dims().end());
  for (size_t level = 0; level < levels.size(); ++level) {
    if (levels[level] != kDynamic) continue;
    if (shape.size() != static_cast<size_t>(type.depth())) {
      Fail(ErrorKind::kRuntime, call, ": the size of ", type.FullName(), " is not fixed. Give its ",
           type.depth(), " sizes as `shape=`.");
    }
    levels[level] = shape[level];
  }
  return levels;
}

}  // namespace

ArrayRef Gather(absl::string_view call, const ArrayType& type, Array& source,
                const Address& address, absl::Span<const int64_t> shape) {
  const ArrayType& from = source.type();
  if (type != from) RequireLanes(call, type);
  RequireLanes(call, from);
  if (from.element() != type.element() || from.backend() != type.backend() ||
      (from.differentiable() && !type.differentiable()) ||
      (!from.is_flat() && from.dims() != type.dims())) {
    Fail(ErrorKind::kType, call, ": ", type.FullName(), " cannot be gathered from ",
         from.FullName(), ". The source must have that type, or be a ", type.leaf().FullName(),
         ".");
  }
  if (from.dims() == type.dims()) {
    return MapLeaves(source, type,
                     [&](Array& leaf) { return ad::Gather(leaf, address.index, address.mask); });
  }
  const Shape levels = PackedLevels(call, type, shape);
  const size_t count = ElementCount(levels);
  const std::vector<ad::Value> leaves =
      ad::GatherNeighbours(source, FirstLeaf(address.index, count), count, address.mask);
  return FromComponents(type, levels, [&](size_t i) { return leaves[i]; });
}

void CheckStorable(absl::string_view call, const ArrayType& target, const Array& value) {
  bool loses_derivative = false;
  if (!target.differentiable()) {
    ForEachLeaf(value,
                [&](const Array& leaf) { loses_derivative |= leaf.value.tape() != nullptr; });
  }
  if (value.type().element() != target.element() || value.type().backend() != target.backend() ||
      loses_derivative) {
    Fail(ErrorKind::kType, call, ": a ", value.type().FullName(), " cannot be stored in a ",
         target.FullName(), ". Convert the value first.");
  }
}

void CheckScatter(absl::string_view call, ReduceOp op, const Array& target, const Array& value,
                  const Address& address) {
  RequireLanes(call, target.type());
  RequireLanes(call, value.type());
  if (op != ReduceOp::kNone) CheckReducible(call, op, target.type());
  CheckStorable(call, target.type(), value);
  if (!target.type().is_flat() && LevelsOf(target) != LevelsOf(value)) {
    Fail(ErrorKind::kType, call, ": the target, a ", target.type().FullName(), " with the entries ",
         ShapeText(LevelsOf(target)), ", must be flat or have those of the ",
         value.type().FullName(), " value, ", ShapeText(LevelsOf(value)), ".");
  }
  const uint32_t width =
      trace::CommonWidth(call, address.index.free_width(), address.mask.free_width());
  ForEachLeaf(value,
              [&](const Array& leaf) { trace::CommonWidth(call, leaf.value.free_width(), width); });
}

void Scatter(absl::string_view call, ReduceOp op, Array& target, const Array& value,
             const Address& address) {
  CheckScatter(call, op, target, value, address);
  const Components components = ComponentsOf(value);
  if (target.type().is_flat()) {
    return ad::ScatterNeighbours(op, target, components,
                                 FirstLeaf(address.index, components.size()), address.mask);
  }
  size_t next = 0;
  ForEachLeaf(target, [&](Array& leaf) {
    ad::Scatter(op, leaf, components[next++], address.index, address.mask);
  });
}

}  // namespace tracejit::array
