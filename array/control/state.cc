#include "array/control/state.h"

#include <cstddef>

#include "absl/algorithm/container.h"
#include "ad/tape/ops.h"
#include "ir/base/error.h"
#include "ir/base/trace_state.h"

namespace tracejit::array {
namespace {

bool SameValue(const ad::Value& a, const ad::Value& b) {
  if (a == b) return true;
  if (a.tape() != b.tape() || a.free_width() != b.free_width()) return false;
  return a.free_width() == 0 || (a.var().is_literal() && b.var().Is(a.var().literal()));
}

bool SameSizes(const Array& a, const Array& b) {
  return absl::c_equal(a.entries, b.entries,
                       [](const ArrayRef& x, const ArrayRef& y) { return SameSizes(*x, *y); });
}

}  // namespace

bool HasControlFlag(ControlFlag flag) {
  return (trace_state.flags & static_cast<uint32_t>(flag)) != 0;
}

bool IsSymbolic(Mode mode, ControlFlag flag) {
  if (mode != Mode::kDefault) return mode == Mode::kSymbolic;
  return HasControlFlag(flag) || trace_state.scope != nullptr;
}

Condition::Condition(absl::string_view call, const Array& array) {
  const ArrayType& type = array.type();
  if (type.element() != Type::kBool || !(type.is_flat() || type.is_tensor())) {
    Fail(ErrorKind::kRuntime, call, ": the condition is a ", type.FullName(),
         ", but must be a bool, a flat Bool array or a Boolean tensor. Compare it, or reduce it "
         "with any() or all().");
  }
  mask_ = (type.is_tensor() ? array.storage() : array).value.var();
  if (type.is_tensor()) shape_ = array.shape;
}

bool Condition::Governs(const Array& leaf) const {
  return leaf.type().is_flat() && leaf.type().backend() == mask_.backend() &&
         (leaf.value.free_width() != 0 || mask_.free_width() == 0);
}

ArrayRef Condition::Assemble(const Array& like, absl::Span<const ad::Value> values) const {
  if (!like.type().is_tensor()) {
    size_t next = 0;
    return MapLeaves(like, like.type(), [&](Array&) { return values[next++]; });
  }
  const uint32_t count = ElementCount(like.shape);
  const uint32_t width = values[0].width();
  if (width == count || width == 1) {
    return MakeTensor(like.type(), like.shape, ad::Broadcast(values[0], count));
  }
  const bool follows_mask = width == mask_.free_width() && !shape_.empty();
  return MakeTensor(like.type(), follows_mask ? shape_ : Shape{width}, values[0]);
}

std::vector<Array*> LeavesOf(Array& array) {
  std::vector<Array*> leaves;
  ForEachLeaf(array, [&](Array& leaf) { leaves.push_back(&leaf); });
  return leaves;
}

Arrays CopyAll(const Arrays& arrays) {
  Arrays copies;
  copies.reserve(arrays.size());
  for (const ArrayRef& array : arrays) copies.push_back(Copy(*array));
  return copies;
}

bool SameValues(Array& a, Array& b) {
  return a.shape == b.shape && absl::c_equal(LeavesOf(a), LeavesOf(b), [](Array* x, Array* y) {
           return SameValue(x->value, y->value);
         });
}

bool WasScatteredTo(Array& array) {
  return absl::c_any_of(LeavesOf(array),
                        [](Array* leaf) { return leaf->value.var().node()->is_version; });
}

void CheckSameType(absl::string_view call, absl::string_view name, absl::string_view where,
                   const Array& a, const Array& b) {
  if (a.type() != b.type()) {
    Fail(ErrorKind::kRuntime, call, ": '", name, "' has type ", a.type().FullName(), ", but ",
         b.type().FullName(), " ", where, ". Convert one of them.");
  }
  if (!SameSizes(a, b)) {
    Fail(ErrorKind::kRuntime, call, ": '", name, "' has size ", a.size(), ", but ", b.size(), " ",
         where, ". Its size must stay the same.");
  }
}

Array& CommonLayout(absl::string_view call, absl::string_view name, absl::string_view where,
                    const Condition& condition, Array& a, Array& b) {
  CheckSameType(call, name, where, a, b);
  const std::vector<Array*> first = LeavesOf(a);
  const std::vector<Array*> second = LeavesOf(b);
  for (size_t i = 0; i < first.size(); ++i) {
    if (condition.Governs(*first[i]) && condition.Governs(*second[i])) continue;
    if (SameValue(first[i]->value, second[i]->value)) continue;
    if (a.type().backend() == condition.mask().backend()) {
      Fail(ErrorKind::kRuntime, call, ": '", name, "' has width ", first[i]->value.free_width(),
           ", but ", second[i]->value.free_width(), " ", where,
           ". Give it a value, such as zero, in both.");
    }
    Fail(ErrorKind::kRuntime, call, ": '", name, "' has another value ", where, ", but a ",
         a.type().FullName(), " cannot differ between lanes. Use a type from tracejit.",
         Name(condition.mask().backend()), ".");
  }
  if (a.shape == b.shape || ElementCount(b.shape) == 1) return a;
  if (ElementCount(a.shape) == 1) return b;
  Fail(ErrorKind::kRuntime, call, ": '", name, "' has shape ", ShapeText(a.shape), ", but ",
       ShapeText(b.shape), " ", where, ". Its shape must stay the same.");
}

uint32_t JoinLanes(absl::string_view call, absl::string_view name, uint32_t lanes,
                   const ad::Value& value) {
  if (value.free_width() == 1 || value.free_width() == lanes) return lanes;
  if (lanes == 1) return value.free_width();
  Fail(ErrorKind::kRuntime, call, ": '", name, "' has width ", value.free_width(), " where ", lanes,
       " lanes are running. Only a width of 1 may change.");
}

}  // namespace tracejit::array
