#include "array/control/branches.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "ad/tape/ops.h"
#include "ir/base/error.h"
#include "ir/registry/scope.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"
#include "ir/trace/range_check.h"

namespace tracejit::array {
namespace {

using ad::MaskedRegion;

bool UsableHere(const ad::Value& value) {
  return Scope::Within(trace_state.scope, value.var().scope());
}

// The newest of `values`, if they are one array that the arms at most scattered to.
std::optional<ad::Value> SharedVersion(absl::Span<const ad::Value> values) {
  ad::Value newest = MaskedRegion::Leave(values[0]);
  for (const ad::Value& value : values.subspan(1)) {
    ad::Value left = MaskedRegion::Leave(value);
    if (MaskedRegion::OnlyWritten(left, newest)) {
      newest = std::move(left);
    } else if (!MaskedRegion::OnlyWritten(newest, left)) {
      return std::nullopt;
    }
  }
  return UsableHere(newest) ? std::optional(newest) : std::nullopt;
}

// Undoes the changes to `array` since it was copied to `before`, apart from scatters.
void KeepOnlyWrites(Array& array, Array& before) {
  const std::vector<Array*> now = LeavesOf(array);
  const bool same_layout = array.shape == before.shape && now.size() == LeavesOf(before).size();
  size_t next = 0;
  Assign(array, *MapLeaves(before, before.type(), [&](Array& leaf) {
           if (!same_layout) return leaf.value;
           const ad::Value& value = now[next++]->value;
           return MaskedRegion::OnlyWritten(value, leaf.value) ? MaskedRegion::Leave(value)
                                                               : leaf.value;
         }));
}

}  // namespace

Branches::Branches(std::string call, Arrays arguments, bool symbolic)
    : call_(std::move(call)),
      symbolic_(symbolic),
      arguments_(std::move(arguments)),
      initial_(CopyAll(arguments_)) {}

Branches::~Branches() {
  while (!arms_.empty()) arms_.pop_back();
  if (finished_) return;
  for (size_t i = 0; i < arguments_.size(); ++i) Assign(*arguments_[i], *initial_[i]);
}

void Branches::Begin(const Array& condition) {
  before_arm_ = CopyAll(arguments_);
  const Arm& arm =
      arms_.emplace_back(Condition(call_, condition), symbolic_ ? MaskedRegion::Kind::kSymbolic
                                                                : MaskedRegion::Kind::kEvaluated);
  for (size_t i = 0; i < arguments_.size(); ++i) {
    // From the copies, because a slot may be among the arguments twice.
    const std::vector<Array*> before = LeavesOf(*before_arm_[i]);
    size_t next = 0;
    ForEachLeaf(*arguments_[i], [&](Array& leaf) {
      const Array& source = *before[next++];
      if (arm.condition.Governs(source)) leaf.value = arm.region.Enter(source.value);
    });
  }
}

Arrays Branches::End(const Arrays& results) {
  if (arms_.empty()) FailInternal("no arm to end");
  Arrays copies = CopyAll(results);
  std::vector<ad::Value> values;
  for (const ArrayRef& result : copies) {
    for (const Array* leaf : LeavesOf(*result)) values.push_back(leaf->value);
  }
  arms_.back().region.Finish(values);
  for (size_t i = 0; i < arguments_.size(); ++i) KeepOnlyWrites(*arguments_[i], *before_arm_[i]);
  return copies;
}

ad::Value Branches::Merge(absl::string_view name, absl::Span<const Arm* const> arms,
                          absl::Span<const ad::Value> values, bool exhaustive) const {
  uint32_t lanes = arms_[0].condition.mask().free_width();
  if (const std::optional<ad::Value> shared = SharedVersion(values)) {
    const bool is_table = shared->free_width() != lanes && shared->free_width() != 1;
    if (exhaustive || is_table || shared->var().node()->is_version) return *shared;
  }
  for (const ad::Value& value : values) lanes = JoinLanes(call_, name, lanes, value);

  // An arm that hands on a value from outside needs no merge of its own.
  ad::Value merged = ad::Like(values[0], 0);
  size_t base = values.size();
  for (size_t k = 0; exhaustive && k < values.size(); ++k) {
    if (ad::Value left = MaskedRegion::Leave(values[k]); UsableHere(left)) {
      merged = std::move(left);
      base = k;
    }
  }
  for (size_t k = 0; k < values.size(); ++k) {
    if (k != base) merged = arms[k]->region.Merge(values[k], merged);
  }
  return merged.free_width() == 1 ? ad::Broadcast(merged, Extent::Free(lanes)) : merged;
}

Arrays Branches::Finish(absl::Span<const Arrays> results, absl::Span<const std::string> names,
                        bool exhaustive) {
  if (results.size() != arms_.size()) FailInternal("an arm has no results");
  Arrays merged;
  for (size_t i = 0; i < names.size(); ++i) {
    const Condition& condition = arms_.at(0).condition;
    Array* layout = nullptr;
    std::vector<const Arm*> arms;
    std::vector<std::vector<Array*>> leaves;
    for (size_t k = 0; k < arms_.size(); ++k) {
      Array* result = results[k].at(i).get();
      if (result == nullptr) continue;
      layout = layout == nullptr ? result
                                 : &CommonLayout(call_, names[i], "in another branch", condition,
                                                 *layout, *result);
      arms.push_back(&arms_[k]);
      leaves.push_back(LeavesOf(*result));
    }
    if (layout == nullptr) FailInternal("no arm has a result");
    const bool complete = exhaustive && arms.size() == arms_.size();
    std::vector<ad::Value> values;
    for (size_t j = 0; j < leaves[0].size(); ++j) {
      std::vector<ad::Value> versions;
      versions.reserve(leaves.size());
      for (const std::vector<Array*>& arm : leaves) versions.push_back(arm[j]->value);
      values.push_back(condition.Governs(*leaves[0][j]) ? Merge(names[i], arms, versions, complete)
                                                        : versions[0]);
    }
    merged.push_back(condition.Assemble(*layout, values));
  }
  isolation_.Finish();
  finished_ = true;
  return merged;
}

ArrayRef SwitchLanes(const Array& index, uint32_t count, const Array& active,
                     const Arrays& arguments) {
  constexpr absl::string_view kCall = "tracejit.switch()";
  if (!index.type().is_flat() || !IsInteger(index.type().element())) {
    Fail(ErrorKind::kRuntime, kCall, ": the index is a ", index.type().FullName(),
         ", but must be an int or a flat array of integers.");
  }
  const Var mask = trace::RunningLanes(Condition(kCall, active).mask());
  Var lanes = trace::CheckRange(Access::kSwitch, trace::ToIndex(index.value.var()), count, mask);

  uint32_t width = trace::CommonWidth(kCall, lanes.free_width(), index.value.free_width());
  if (width == 1) {
    bool agree = true;
    for (const ArrayRef& argument : arguments) {
      for (const Array* leaf : LeavesOf(*argument)) {
        if (leaf->value.free_width() <= 1 || leaf->type().backend() != lanes.backend()) continue;
        agree &= width == 1 || width == leaf->value.free_width();
        width = leaf->value.free_width();
      }
    }
    if (!agree) width = 1;
  }
  return MakeLeaf(index.type().mask(), trace::Broadcast(lanes, Extent::Free(width)));
}

}  // namespace tracejit::array
