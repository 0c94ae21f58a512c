// The part of Arms that turns them into calls.

#include <algorithm>
#include <utility>
#include <vector>

#include "ad/function/call.h"
#include "array/control/arms.h"
#include "array/control/outlining.h"
#include "array/control/targets.h"

namespace tracejit::array {
namespace {

// A packet skips the arm of an if statement whether or not it is a call, and most such arms occur
// once. So only one that is this many times larger than a small function becomes a call.
constexpr size_t kIfFactor = 4;
// Fewer nodes than these are never worth that, which saves looking at them.
constexpr uint64_t kFewestNodes = 16;

}  // namespace

void Arms::Outline(Traced& arm, const ad::TracedCode& code) {
  const bool is_target = !arm.indices.empty();
  if (!is_target && code.NodesSince() < kFewestNodes) return;
  RegionOutputs outputs(arm.region, arm.results);
  const bool may_wait = is_target && !outputs.has_changes();
  std::optional<ad::Outline> outline = ad::MakeOutline(
      code, outputs.values(), may_wait ? ad::Outputs::kAllLanes : ad::Outputs::kComputed);
  if (!outline) return;
  // What was evaluated in the arm looks like an argument, but may belong to a branch that has
  // ended.
  const auto is_usable = [](const Var& argument) { return ad::IsUsable(argument); };
  if (!std::ranges::all_of(outline->primal.arguments, is_usable)) return;

  // Each leaf that the statement merges must be a result, and none an array that was written.
  bool waits = may_wait;
  size_t position = 0;
  for (size_t i = 0; i < arm.results.size() && waits; ++i) {
    for (const Array* leaf : LeavesOf(*arm.results[i])) {
      const bool is_result = outline->positions[position++] != ad::kNoResult;
      waits &= is_result == arm.condition.Governs(*leaf) && !leaf->value.var().node()->is_version;
    }
  }
  if (waits) {
    arm.outline = std::move(outline);
    return;
  }
  if (may_wait) outline = ad::MakeOutline(code, outputs.values(), ad::Outputs::kComputed);
  if (!outline || !IsWorthCalling(*outline, is_target ? 1 : kIfFactor)) return;
  const auto function = ad::TakeFunction(*outline);
  outputs.Replace(outline->positions, ad::Call(function, ad::GuardFor(*outline, code.primal.mask),
                                               outline->primal.arguments, outline->inputs));
}

void Arms::ShareCalls(const Choice& choice, absl::Span<const Output> outputs) {
  std::vector<Target> targets;
  std::vector<Traced*> owners;
  for (size_t k = 0; k < arms_.size(); ++k) {
    Traced& arm = arms_[k];
    if (!arm.outline) continue;
    std::vector<size_t> kind(arm.outline->positions.begin(), arm.outline->positions.end());
    for (const Output& output : outputs)
      kind.push_back(output.positions.at(k).value_or(~size_t{0}));
    targets.push_back({&*arm.outline, arm.region.mask(), arm.indices, std::move(kind)});
    owners.push_back(&arm);
  }

  for (const TargetCall& call : CallTargets(targets, choice.index, choice.count, choice.lanes)) {
    for (const size_t k : call.targets) owners[k]->is_spoken_for = k != call.targets[0];
    Traced& first = *owners[call.targets[0]];
    first.shared_lanes = call.lanes;
    RegionOutputs(first.region, first.results)
        .Replace(targets[call.targets[0]].outline->positions, call.results);
  }
}

}  // namespace tracejit::array
