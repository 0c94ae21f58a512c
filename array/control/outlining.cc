#include "array/control/outlining.h"

#include <algorithm>

#include "ad/function/call.h"
#include "ir/trace/memory.h"
#include "ir/transform/inline.h"

namespace tracejit::array {

RegionOutputs::RegionOutputs(ad::Region& region, const Arrays& results) : region_(region) {
  for (const ArrayRef& result : results)
    ForEachLeaf(*result, [&](Array& leaf) { Add(leaf.value); });
  has_changes_ |= !region.layouts().empty();
  for (ad::Region::Change& change : region.changes()) {
    if (change.is_written) Add(change.written);
    if (change.is_written || change.is_rebound) {
      has_changes_ = true;
      // A nested array holds no value of its own.
      if (change.slot->value) Add(change.slot->value);
    }
  }
}

void RegionOutputs::Add(ad::Value& place) {
  const size_t position = place.var().node()->is_version
                              ? std::ranges::find(values_, place) - values_.begin()
                              : values_.size();
  has_changes_ |= position != values_.size();
  if (position == values_.size()) values_.push_back(place);
  places_.emplace_back(&place, position);
}

void RegionOutputs::Replace(absl::Span<const uint32_t> positions,
                            absl::Span<const ad::Value> results) {
  for (size_t i = 0; i < values_.size(); ++i) {
    if (positions[i] == ad::kNoResult) continue;
    const ad::Value& result = results[positions[i]];
    ad::RecordLike(values_[i], result);
    if (!values_[i].var().node()->is_version) continue;
    ad::NoteVersion(result, region_.SourceOf(values_[i]));
    trace::NoteWrite(result.var(), values_[i].var());
  }
  for (const auto& [place, i] : places_) {
    if (positions[i] != ad::kNoResult) *place = results[positions[i]];
  }
}

bool IsWorthCalling(const ad::Outline& outline, size_t factor) {
  const Program& body = outline.primal.code.body;
  return !transform::IsSmall(CostOf(body) / factor,
                             outline.primal.arguments.size() + body.steps.back().operand_count);
}

}  // namespace tracejit::array
