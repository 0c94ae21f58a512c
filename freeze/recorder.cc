#include "freeze/recorder.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "ad/sweep/gradient.h"
#include "ad/sweep/isolation.h"
#include "ad/sweep/traversal.h"
#include "ad/tape/recording.h"
#include "ad/tape/slice.h"
#include "ad/tape/tape.h"
#include "backends/runtime/eval.h"
#include "freeze/derivative.h"
#include "freeze/script_writer.h"
#include "ir/base/flags.h"
#include "ir/registry/scope.h"

namespace tracejit::freeze {
namespace {

using ad::TapeNode;
using ad::Value;
using array::Array;

// JitFlag.FreezingScope.
constexpr uint32_t kFreezingScope = 1U << 21;

constexpr char kHiddenVariable[] =
    "has a derivative by an array that is not reachable from its arguments, closure, globals or "
    "`state_fn`";

// While it lives, each input holds a stand-in: a new node with the same buffer. So the trace cannot
// depend on which inputs happen to be one node, and any other way to an old node gives itself away.
class Recorder final : private ad::TraversalObserver {
 public:
  explicit Recorder(const Inputs& inputs) : inputs_(inputs), array_numbers_(inputs.array_numbers) {
    for (const Inputs::Item& item : inputs.items) AddStandIn(item);
    for (const array::ArrayRef& array : inputs.arrays) {
      layouts_.emplace_back(array->entries, array->shape);
    }
    for (const Inputs::Variable& variable : inputs.variables) {
      variable_numbers_[variable.value.tape()] = static_cast<uint32_t>(variables_.size());
      variables_.push_back(variable.value);
    }
    recording_->array_count = static_cast<uint32_t>(inputs.arrays.size());
    for (uint32_t i = 0; i < inputs.leaves.size(); ++i) inputs.leaves[i]->value = StandIn(i);
    for (const Inputs::Variable& variable : inputs.variables) {
      variable.value.tape()->ExchangeGradient(StandIn(variable.gradient));
    }
    trace_state.traversal_observer = this;
    trace_state.flags |= kFreezingScope;
    flags_ = trace_state.flags;
  }
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  ~Recorder() {
    trace_state.flags &= ~kFreezingScope;
    trace_state.traversal_observer = nullptr;
    for (uint32_t i = 0; i < inputs_.leaves.size(); ++i) {
      Value& value = inputs_.leaves[i]->value;
      if (value.var() == values_[i]) value = Value(inputs_.items[i].var, value.tape());
    }
    for (const Inputs::Variable& variable : inputs_.variables) {
      TapeNode& node = *variable.value.tape();
      if (variable.gradient == kAbsent || node.gradient() != StandIn(variable.gradient)) continue;
      node.ExchangeGradient(inputs_.items[variable.gradient].var);
    }
  }

  Outcome Finish(const std::vector<array::ArrayRef>& results) {
    if (trace_state.flags != flags_) writer_.Refuse("changes a flag and does not restore it");
    if (ad::HasEnqueued()) writer_.Refuse("enqueues an array and does not traverse");
    AddChanges();
    for (const array::ArrayRef& result : results) recording_->results.push_back(Number(*result));
    AddGradients();
    if (writer_.refusal().empty()) AddScripts();
    if (!writer_.refusal().empty()) return {nullptr, writer_.refusal()};

    recording_->widths = inputs_.widths;
    std::vector<uint32_t>& pinned = recording_->pinned;
    pinned.assign(writer_.pinned().begin(), writer_.pinned().end());
    if (writer_.pins_all())
      pinned.insert(pinned.end(), inputs_.widths.begin(), inputs_.widths.end());
    std::ranges::sort(pinned);
    return {std::move(recording_), ""};
  }

 private:
  void AddStandIn(const Inputs::Item& item) {
    Var var = item.var;
    if (item.buffer) {
      // A borrowed buffer has one node, so that its loan can be ended.
      var = DataLike(var, item.buffer->is_borrowed()
                              ? Duplicate(var.backend(), var.type(), *item.buffer)
                              : item.buffer);
      value_numbers_[var.id()] = static_cast<uint32_t>(values_.size());
    }
    writer_.AddInput(item.buffer ? var : Var());
    values_.push_back(std::move(var));
  }

  Value StandIn(uint32_t item) const {
    if (item == kAbsent) return {};
    const uint32_t variable = inputs_.items[item].variable;
    return {values_[item], variable == kAbsent ? nullptr : variables_[variable].tape()};
  }

  bool IsOld(const TapeNode& node) const { return node.id() < first_tape_id_; }

  void OnTraversal(const ad::Traversal& traversal, const ad::Slice& slice) override {
    for (const TapeNode* start : traversal.starts) {
      const auto found = variable_numbers_.find(start);
      if (found == variable_numbers_.end() || !IsOld(*start)) continue;
      recording_->starts.push_back(found->second);
    }
    for (ad::EntryId id = 0; id < slice.size(); ++id) {
      const TapeNode& node = slice[id].node();
      if (!IsOld(node)) continue;
      const auto found = variable_numbers_.find(&node);
      if (found == variable_numbers_.end() || inputs_.variables[found->second].has_history ||
          is_isolated_) {
        return writer_.Refuse("propagates gradients through operations that ran before the call");
      }
      // It is a result of the call, and costs least in the next kernels that need it.
      const Value gradient = node.gradient();
      if (gradient && gradient.var().scope() == nullptr) runtime::Schedule(gradient.var());
    }
  }

  uint32_t Number(const Var& var) {
    if (!var) return kAbsent;
    if (var.scope() != nullptr || var.length() != 0) {
      writer_.Refuse("hands out a symbolic value or a local array");
    }
    const auto [entry, is_new] = value_numbers_.try_emplace(var.id(), values_.size());
    if (is_new) values_.push_back(var);
    return entry->second;
  }

  uint32_t VariableOf(const Value& value) {
    if (value.tape() == nullptr) return kAbsent;
    const auto [entry, is_new] = variable_numbers_.try_emplace(value.tape(), variables_.size());
    if (!is_new) return entry->second;
    if (IsOld(*value.tape())) writer_.Refuse(kHiddenVariable);
    variables_.push_back(value);
    recording_->new_variables.push_back(Number(value.var()));
    return entry->second;
  }

  uint32_t Number(const Array& array) {
    const auto [entry, is_new] = array_numbers_.try_emplace(&array, recording_->array_count);
    const uint32_t number = entry->second;
    if (is_new) {
      ++recording_->array_count;
      AddContents(number, array);
    }
    return number;
  }

  void AddContents(uint32_t number, const Array& array) {
    Recording::Contents contents;
    contents.array = number;
    contents.type = &array.type();
    contents.shape = array.shape;
    contents.value = Number(array.value.var());
    contents.variable = VariableOf(array.value);
    for (const array::ArrayRef& entry : array.entries) contents.entries.push_back(Number(*entry));
    recording_->contents.push_back(std::move(contents));
  }

  void AddChanges() {
    uint32_t leaf = 0;
    for (uint32_t i = 0; i < inputs_.arrays.size(); ++i) {
      const Array& array = *inputs_.arrays[i];
      const bool is_same = array.type().is_leaf() ? array.value == StandIn(leaf++)
                                                  : array.entries == layouts_[i].first &&
                                                        array.shape == layouts_[i].second;
      if (!is_same) AddContents(i, array);
    }
  }

  void AddGradients() {
    for (uint32_t i = 0; i < variables_.size(); ++i) {
      const Value gradient = variables_[i].tape()->gradient();
      const bool is_input = i < inputs_.variables.size();
      if (gradient == (is_input ? StandIn(inputs_.variables[i].gradient) : Value())) continue;
      if (gradient.tape() != nullptr) writer_.Refuse("stores a gradient that is differentiable");
      recording_->gradients.push_back({i, Number(gradient.var())});
    }
  }

  void AddScripts() {
    const auto results = absl::MakeConstSpan(values_).subspan(inputs_.items.size());
    // Pending writes are included, so that one to an array that no input leads to is noticed.
    runtime::Flush(results);
    recording_->script = writer_.Finish(results);
    AddGroups();

    std::vector<Register> residuals;
    for (Recording::Group& group : recording_->groups) {
      if (!writer_.refusal().empty()) return;
      AddDerivative(group);
      const std::vector<Register>& more = group.derivative->residuals;
      residuals.insert(residuals.end(), more.begin(), more.end());
    }
    if (!writer_.refusal().empty()) return;
    std::ranges::sort(residuals);
    residuals.erase(std::ranges::unique(residuals).begin(), residuals.end());
    PlanReleases(recording_->script, residuals);
    std::erase_if(residuals, [&](Register each) { return each >= inputs_.items.size(); });
    recording_->saved_items = std::move(residuals);
  }

  // Sorts the new variables by the variables that they depend on with no other in between.
  void AddGroups() {
    const auto first_new = static_cast<uint32_t>(inputs_.variables.size());
    const ad::Slice slice(ad::NodesOf(absl::MakeConstSpan(variables_).subspan(first_new)), {},
                          [&](const TapeNode& node) { return IsOld(node); });
    for (ad::EntryId id = 0; id < slice.size(); ++id) {
      if (slice[id].is_boundary && !variable_numbers_.contains(&slice[id].node())) {
        return writer_.Refuse(kHiddenVariable);
      }
    }
    // For each entry, the variables at which the paths from it towards the inputs end.
    std::vector<std::vector<uint32_t>> ends(slice.size());
    std::map<std::vector<uint32_t>, size_t> group_numbers;
    std::vector<Recording::Group>& groups = recording_->groups;
    for (ad::EntryId id = 0; id < slice.size(); ++id) {
      std::vector<uint32_t> sources;
      for (const ad::EntryId source : slice[id].sources) {
        if (source == ad::kNoEntry) continue;
        std::vector<uint32_t> both;
        std::ranges::set_union(sources, ends[source], std::back_inserter(both));
        sources = std::move(both);
      }
      const auto found = variable_numbers_.find(&slice[id].node());
      if (found == variable_numbers_.end()) {
        ends[id] = std::move(sources);
        continue;
      }
      const uint32_t variable = found->second;
      ends[id] = {variable};
      if (variable < first_new) continue;
      if (sources.empty()) {
        recording_->new_leaves.push_back(variable);
        continue;
      }
      const auto [group, is_new] = group_numbers.try_emplace(sources, groups.size());
      if (is_new) groups.push_back({std::move(sources), {}, nullptr});
      groups[group->second].outputs.push_back(variable);
    }
  }

  void AddDerivative(Recording::Group& group) {
    const auto pick = [&](const std::vector<uint32_t>& numbers) {
      std::vector<Value> picked;
      picked.reserve(numbers.size());
      for (const uint32_t number : numbers) picked.push_back(variables_[number]);
      return picked;
    };
    const std::vector<Value> inputs = pick(group.inputs);
    for (const Value& input : inputs) {
      if (!ad::RecordingScope::Records(input.tape())) {
        writer_.Refuse("has a derivative by an array whose gradients the caller has suspended");
      }
    }
    // A custom operation may add to stored gradients, and this is not a derivative that was asked
    // for.
    std::vector<Value> stored;
    stored.reserve(variables_.size());
    for (const Value& variable : variables_) stored.push_back(variable.tape()->gradient());
    group.derivative = RecordDerivative(writer_, inputs, pick(group.outputs));
    for (size_t i = 0; i < stored.size(); ++i) {
      if (variables_[i].tape()->ExchangeGradient(stored[i]) != stored[i]) {
        writer_.Refuse("has a custom derivative that changes stored gradients");
      }
    }
  }

  const Inputs& inputs_;
  ScriptWriter writer_;
  std::shared_ptr<Recording> recording_ = std::make_shared<Recording>();
  uint64_t first_tape_id_ = TapeNode::NextId();
  bool is_isolated_ = ad::Isolation::Current() != nullptr;
  uint32_t flags_ = 0;
  std::vector<std::pair<array::Entries, array::Shape>> layouts_;  // Before the call.

  std::vector<Var> values_;
  std::vector<Value> variables_;
  absl::flat_hash_map<uint64_t, uint32_t> value_numbers_;
  absl::flat_hash_map<const TapeNode*, uint32_t> variable_numbers_;
  absl::flat_hash_map<const Array*, uint32_t> array_numbers_;
};

}  // namespace

Outcome Record(const Inputs& inputs, absl::FunctionRef<std::vector<array::ArrayRef>()> call) {
  // What the caller has queued is no part of the call.
  runtime::Flush();
  Recorder recorder(inputs);
  return recorder.Finish(call());
}

}  // namespace tracejit::freeze
