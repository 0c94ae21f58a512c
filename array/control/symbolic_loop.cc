#include "array/control/symbolic_loop.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "absl/algorithm/container.h"
#include "ad/tape/ops.h"
#include "ir/base/error.h"

namespace tracejit::array {
namespace {

constexpr absl::string_view kCall = "tracejit.while_loop()";

}  // namespace

SymbolicLoop::SymbolicLoop(Arrays state, std::vector<std::string> names, const Array& entry)
    : entry_(kCall, entry),
      entry_array_(Copy(entry)),
      state_(std::move(state)),
      initial_(CopyAll(state_)),
      names_(std::move(names)),
      write_count_(ad::WriteCount()) {
  std::vector<Ref<ad::Slot>> slots;
  std::vector<std::string> slot_names;
  for (size_t i = 0; i < state_.size(); ++i) {
    for (Array* leaf : LeavesOf(*state_[i])) {
      if (!entry_.Governs(*leaf)) continue;
      slots.emplace_back(leaf);
      slot_names.push_back(names_.at(i));
    }
  }
  recorder_.emplace(entry_.mask().backend(), std::move(slots), std::move(slot_names));
  symbolic_ = CopyAll(state_);
}

bool SymbolicLoop::Touched() const {
  return ad::WriteCount() != write_count_ ||
         !absl::c_equal(state_, symbolic_,
                        [](const ArrayRef& a, const ArrayRef& b) { return SameValues(*a, *b); });
}

std::optional<Arrays> SymbolicLoop::Finish(const Array& condition, const Arrays& next) {
  if (next.size() != state_.size()) FailInternal("a loop's state has changed its length");
  Arrays layouts;
  std::vector<ad::Value> next_values;
  for (size_t i = 0; i < next.size(); ++i) {
    layouts.push_back(Copy(
        CommonLayout(kCall, names_[i], "after the loop's body", entry_, *initial_[i], *next[i])));
    const std::vector<Array*> before = LeavesOf(*initial_[i]);
    const std::vector<Array*> after = LeavesOf(*next[i]);
    const std::vector<Array*> given = LeavesOf(*symbolic_[i]);
    for (size_t j = 0; j < before.size(); ++j) {
      if (!entry_.Governs(*before[j])) continue;
      const ad::Value& value = next_values.emplace_back(after[j]->value);
      if (value != given[j]->value && !value.var().node()->is_version) {
        lanes_ = std::max({lanes_, value.free_width(), before[j]->value.free_width()});
      }
    }
  }
  const std::optional<std::vector<ad::Value>> finals =
      recorder_->Finish(Condition(kCall, condition).mask(), next_values);
  if (!finals) return std::nullopt;

  Arrays results;
  size_t position = 0;
  for (size_t i = 0; i < next.size(); ++i) {
    std::vector<ad::Value> values;
    for (const Array* leaf : LeavesOf(*initial_[i])) {
      values.push_back(entry_.Governs(*leaf) ? finals->at(position++) : leaf->value);
    }
    results.push_back(entry_.Assemble(*layouts[i], values));
  }
  return results;
}

ArrayRef SymbolicLoop::WideEntry() const {
  if (entry_.mask().free_width() != 1) return entry_array_;
  return entry_.Assemble(*entry_array_, {ad::Broadcast(entry_.mask(), Extent::Free(lanes_))});
}

}  // namespace tracejit::array
