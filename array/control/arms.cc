#include "array/control/arms.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "ad/tape/ops.h"
#include "ir/base/error.h"

namespace tracejit::array {
namespace {

using ad::MaskedRegion;

bool Contains(const Array& array, const ad::Slot* part) {
  return &array == part || std::ranges::any_of(array.entries, [&](const ArrayRef& entry) {
    return Contains(*entry, part);
  });
}

}  // namespace

void RevertArguments(const ad::Region& region, const Arrays& arguments,
                     absl::Span<ad::Region::Change> changes) {
  for (const ad::Region::Layout& layout : region.layouts()) {
    const auto has_it = [&](const ArrayRef& array) { return Contains(*array, layout.slot.get()); };
    if (std::ranges::any_of(arguments, has_it)) layout.restore(*layout.slot, *layout.before);
  }
  for (ad::Region::Change& change : changes) ad::Region::Revert(change);
}

Arms::Arms(absl::string_view call, const Arrays& arguments, const BranchOptions& options, Kind kind)
    : call_(call),
      arguments_(arguments),
      options_(options),
      kind_(kind),
      statement_(ad::Region::Lineage::kDropped) {}

void Arms::Trace(const Condition& condition, const Arm& function,
                 absl::Span<const uint32_t> indices) {
  ad::TracedCode code = ad::TracedCode::Begin();
  Traced& arm = arms_.emplace_back(condition, kind_.is_symbolic ? MaskedRegion::Kind::kSymbolic
                                                                : MaskedRegion::Kind::kEvaluated);
  MaskedRegion& region = arm.region;
  code.primal.mask = *trace_state.mask;
  arm.indices.assign(indices.begin(), indices.end());
  const auto enter = [&](const Arrays& arrays) {
    for (const ArrayRef& array : arrays) {
      ForEachLeaf(*array, [&](Array& leaf) {
        region.Track(leaf);
        if (condition.Governs(leaf)) region.Enter(leaf);
      });
    }
  };
  enter(arguments_);
  const size_t argument_slots = region.changes().size();
  enter(options_.references);

  arm.returned = function(arguments_);

  for (const ArrayRef& result : arm.returned) {
    arm.results.push_back(Copy(*result));
    ForEachLeaf(*arm.results.back(), [&](Array& leaf) {
      ad::CheckUsable(leaf.value);
      leaf.value = region.Leave(leaf.value);
    });
  }
  RevertArguments(region, arguments_, region.changes().first(argument_slots));
  if (kind_.is_symbolic && !code.primal.mask.is_literal()) Outline(arm, code);
  arm.captures = TakeCaptures(region, {call_, condition, options_.describe, argument_slots});
  // All that the arm has done is now in its results, its captures and the versions that it wrote.
  region.Commit();
}

std::vector<Output> Arms::Outputs() const {
  if (options_.match) return options_.match();
  const size_t count = arms_[0].results.size();
  for (const Traced& arm : arms_) {
    if (arm.results.size() == count) continue;
    Fail(ErrorKind::kRuntime, call_, ": one arm gives ", count, " results and another ",
         arm.results.size(), ". They must give equally many.");
  }
  std::vector<Output> outputs;
  outputs.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    outputs.push_back(
        {absl::StrCat("result[", i, "]"), std::vector<std::optional<size_t>>(arms_.size(), i)});
  }
  return outputs;
}

Arrays Arms::Finish(const std::optional<Choice>& choice) {
  const std::vector<Output> outputs = Outputs();
  if (choice) ShareCalls(*choice, outputs);
  MergeCaptures();
  Arrays results(outputs.size());
  // Those that start from an array come last, since it may be an argument that is updated.
  for (const bool has_otherwise : {false, true}) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (static_cast<bool>(outputs[i].otherwise) != has_otherwise) continue;
      results[i] = MergeOutput(outputs[i]);
    }
  }
  isolation_.Finish();
  statement_.Commit();
  for (const auto& [version, source] : versions_) ad::NoteVersion(version, source);
  return results;
}

void Arms::MergeCaptures() {
  std::vector<std::pair<const Capture*, std::vector<Part>>> variables;
  absl::flat_hash_map<const Array*, size_t> positions;
  for (const Traced& arm : arms_) {
    for (const Capture& capture : arm.captures) {
      const auto [position, is_new] = positions.try_emplace(capture.array.get(), variables.size());
      if (is_new) variables.emplace_back(&capture, std::vector<Part>());
      variables[position->second].second.push_back({&arm, capture.after});
    }
  }
  for (auto& [capture, parts] : variables) {
    Assign(*capture->array, *Merge(capture->name, std::move(parts), capture->array));
  }
}

ArrayRef Arms::MergeOutput(const Output& output) {
  std::vector<Part> parts;
  Array* same = nullptr;
  bool in_place = kind_.is_exhaustive && !output.otherwise;
  for (size_t k = 0; k < arms_.size(); ++k) {
    const std::optional<size_t> position = output.positions.at(k);
    in_place &= position.has_value();
    if (!position) continue;
    parts.push_back({&arms_[k], arms_[k].results.at(*position)});
    if (same == nullptr) same = arms_[k].returned[*position].get();
    in_place &= same == arms_[k].returned[*position].get();
  }
  if (parts.empty() && output.otherwise) return Copy(*output.otherwise);
  if (parts.empty()) FailInternal("no arm has a result");
  ArrayRef merged = Merge(output.name, std::move(parts), output.otherwise);
  const auto has_it = [&](const Arrays& arrays) {
    return std::ranges::any_of(arrays, [&](const ArrayRef& array) { return array.get() == same; });
  };
  if (!in_place || !(has_it(arguments_) || has_it(options_.references))) return merged;
  Assign(*same, *merged);
  return ArrayRef(same);
}

ArrayRef Arms::Merge(absl::string_view name, std::vector<Part> parts, ArrayRef otherwise) {
  const Condition& condition = arms_[0].condition;
  bool is_complete = kind_.is_exhaustive && parts.size() == arms_.size();
  if (!is_complete && otherwise) {
    parts.push_back({nullptr, std::move(otherwise)});
    is_complete = true;
  }
  Array* layout = parts[0].array.get();
  std::vector<std::vector<Array*>> leaves;
  leaves.reserve(parts.size());
  for (const Part& part : parts) {
    if (!leaves.empty()) {
      layout = &CommonLayout(call_, name, "in another branch", condition, *layout, *part.array);
    }
    leaves.push_back(LeavesOf(*part.array));
  }
  std::vector<ad::Value> values;
  std::vector<LeafPart> column;
  for (size_t j = 0; j < leaves[0].size(); ++j) {
    column.clear();
    for (size_t k = 0; k < parts.size(); ++k) {
      const Traced* arm = parts[k].arm;
      if (arm == nullptr || !arm->is_spoken_for) column.push_back({arm, leaves[k][j]->value});
    }
    values.push_back(condition.Governs(*leaves[0][j]) ? MergeLeaf(name, column, is_complete)
                                                      : column[0].value);
  }
  return condition.Assemble(*layout, values);
}

ad::Value Arms::MergeLeaf(absl::string_view name, absl::Span<const LeafPart> parts,
                          bool is_complete) {
  uint32_t lanes = arms_[0].condition.mask().free_width();

  // Writes are masked already, so one array that the arms only scattered to in turn needs no merge.
  const auto source_of = [](const LeafPart& part) {
    return part.arm != nullptr ? part.arm->region.SourceOf(part.value) : ad::IdOf(part.value);
  };
  const ad::ValueId first = source_of(parts[0]);
  const ad::Value* newest = &parts[0].value;
  for (const LeafPart& part : parts.subspan(1)) {
    if (source_of(part) == ad::IdOf(*newest)) {
      newest = &part.value;
    } else if (ad::IdOf(part.value) != first) {
      newest = nullptr;
      break;
    }
  }
  const auto is_shared = [](const LeafPart& part) {
    return part.arm != nullptr && part.arm->shared_lanes;
  };
  if (newest != nullptr && ad::IsUsable(*newest) && std::ranges::none_of(parts, is_shared)) {
    const bool is_written = ad::IdOf(*newest) != first;
    const bool is_table = newest->free_width() != lanes && newest->free_width() != 1;
    if (is_written) versions_.emplace_back(*newest, first);
    if (is_complete || is_table || is_written) return *newest;
  }
  for (const LeafPart& part : parts) lanes = JoinLanes(call_, name, lanes, part.value);

  // An arm that hands on a value from outside needs no merge of its own.
  size_t base = parts.size();
  for (size_t k = 0; is_complete && k < parts.size(); ++k) {
    if (parts[k].arm == nullptr || (parts.back().arm != nullptr && ad::IsUsable(parts[k].value))) {
      base = k;
    }
  }
  const auto context = ScopedContext::NotStrict();
  ad::Value merged = base < parts.size() ? parts[base].value : ad::Like(parts[0].value, 0);
  for (size_t k = 0; k < parts.size(); ++k) {
    if (k == base) continue;
    const Traced& arm = *parts[k].arm;
    merged = is_shared(parts[k]) ? ad::Apply(Op::kMerge, arm.shared_lanes, parts[k].value, merged)
                                 : arm.region.Merge(parts[k].value, merged);
  }
  return merged.free_width() == 1 ? ad::Broadcast(merged, Extent::Free(lanes)) : merged;
}

}  // namespace tracejit::array
