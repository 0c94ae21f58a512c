#include "array/control/captures.h"

#include <cstdint>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "ad/function/loop_region.h"
#include "ir/base/error.h"

namespace tracejit::array {
namespace {

using ad::Region;

Array& AsArray(const Ref<ad::Slot>& slot) { return static_cast<Array&>(*slot); }

std::string NameOf(Array& array, const CaptureRules& rules, bool is_needed) {
  std::string name = is_needed && rules.describe ? rules.describe(array) : "";
  return name.empty() ? "a captured array" : name;
}

// Whether a tensor of the one shape can be merged with one of the other.
bool Broadcasts(const Shape& a, const Shape& b) {
  return a == b || ElementCount(a) == 1 || ElementCount(b) == 1;
}

void CheckLayout(const Region::Layout& layout, const CaptureRules& rules) {
  Array& array = AsArray(layout.slot);
  const Array& before = AsArray(layout.before);
  if (!array.type().is_jit() || rules.allows_other_sizes) return;
  if (!array.type().is_tensor()) {
    if (before.size() == 0 || before.size() == array.size()) return;
    Fail(ErrorKind::kRuntime, rules.call, ": the size of '", NameOf(array, rules, true),
         "' is changed from ", before.size(), " to ", array.size(),
         ", but must be the same for all lanes.");
  }
  if (ElementCount(before.shape) == 0 || Broadcasts(before.shape, array.shape)) return;
  Fail(ErrorKind::kRuntime, rules.call, ": the shape of '", NameOf(array, rules, true),
       "' is changed from ", ShapeText(before.shape), " to ", ShapeText(array.shape),
       ", but must be the same for all lanes.");
}

bool FitsLanes(uint32_t lanes, const ad::Value& before, const ad::Value& after) {
  for (const uint32_t width : {before.free_width(), after.free_width()}) {
    if (lanes == 1) lanes = width;
    if (width == 0 || (width != 1 && width != lanes)) return false;
  }
  return true;
}

}  // namespace

std::vector<Capture> TakeCaptures(Region& region, const CaptureRules& rules) {
  absl::flat_hash_map<const ad::Slot*, const Region::Layout*> tensors;  // By their storage.
  for (const Region::Layout& layout : region.layouts()) {
    const Array& array = AsArray(layout.slot);
    if (array.type().is_tensor()) {
      const Region::Change* change = region.Find(array.storage());
      if (change != nullptr &&
          (change < region.changes().data() + rules.skipped || !ad::IsUsable(change->before))) {
        continue;
      }
      tensors[&array.storage()] = &layout;
    }
    CheckLayout(layout, rules);
  }

  const Var& mask = rules.condition.mask();
  std::vector<Capture> captures;
  // By index, since `describe` may run any code.
  for (size_t i = rules.skipped; i < region.changes().size(); ++i) {
    Region::Change& change = region.changes()[i];
    auto* leaf = change.is_rebound ? dynamic_cast<Array*>(change.slot.get()) : nullptr;
    if (leaf == nullptr || !leaf->type().is_jit() || change.before.free_width() == 0 ||
        !ad::IsUsable(change.before)) {
      continue;
    }
    const auto tensor = tensors.find(leaf);
    const Region::Layout* layout = tensor == tensors.end() ? nullptr : tensor->second;
    Array& array = layout == nullptr ? *leaf : AsArray(layout->slot);
    const bool fits = leaf->type().backend() == mask.backend() &&
                      FitsLanes(mask.free_width(), change.written, leaf->value) &&
                      (layout == nullptr || Broadcasts(AsArray(layout->before).shape, array.shape));
    if (!fits && rules.allows_other_sizes) continue;
    ad::CheckUsable(leaf->value);
    ArrayRef after =
        MapLeaves(array, array.type(), [&](Array& slot) { return region.Leave(slot.value); });
    Region::Revert(change);
    if (layout != nullptr) layout->restore(array, *layout->before);
    captures.push_back({ArrayRef(&array), std::move(after), NameOf(array, rules, !fits)});
  }
  return captures;
}

ArrayRef StandIn(const Array& array) {
  const Region* region = Region::Current();
  if (region == nullptr) return Copy(array);
  const Array* layout = &array;
  for (const Region::Layout& changed : region->layouts()) {
    if (changed.slot.get() == &array) layout = &AsArray(changed.before);
  }
  const Region::Change* change = region->Find(array);
  ArrayRef copy = MakeRef<Array>(array.type(), change != nullptr ? change->before : array.value);
  region->Predate(*copy);
  for (const ArrayRef& entry : layout->entries) copy->entries.push_back(StandIn(*entry));
  copy->shape = layout->shape;
  // In a symbolic loop it is left at the value before, from which the next recording starts.
  if (change != nullptr && change->is_written && ad::LoopRegion::Current() == nullptr) {
    ad::Write(*copy, change->written);
  }
  return copy;
}

}  // namespace tracejit::array
