#include "array/control/loop_calls.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "ir/base/error.h"

namespace tracejit::array {

LoopCalls::LoopCalls(const Arrays& state, const LoopCondition& condition, const LoopBody& body,
                     const WhileOptions& options)
    : state_(state), condition_(condition), body_(body), options_(options), names_(options.names) {
  for (size_t i = 0; i < state.size(); ++i) {
    if (i >= names_.size()) names_.push_back(absl::StrCat("state[", i, "]"));
    variables_.push_back({state[i], i});
  }
}

void LoopCalls::FailReplaced(size_t position) const {
  Fail(ErrorKind::kRuntime, kWhileLoop, ": the body replaces '", names_[position],
       "', and changes it in place under another name too. Use one name for it in the loop.");
}

void LoopCalls::Call(Arrays& values, absl::FunctionRef<void(Arrays&)> function) {
  Arrays all = state_;
  for (size_t i = 0; i < size(); ++i) all[variables_[i].position] = values[i];
  const Arrays before = CopyAll(values);
  function(all);
  if (all.size() != state_.size()) {
    Fail(ErrorKind::kRuntime, kWhileLoop, ": the state had ", state_.size(),
         " entries, but now has ", all.size(), ". Its size must stay the same.");
  }
  for (size_t i = 0; i < size(); ++i) {
    Variable& variable = variables_[i];
    ArrayRef& next = all[variable.position];
    variable.is_kept &= next.get() == values[i].get();
    if (!SameValues(*before[i], *values[i])) {
      variable.is_changed = true;
      variable.is_written |= WasScatteredTo(*values[i]);
    }
    values[i] = std::exchange(next, variable.original);
  }
  for (size_t position = 0; position < all.size(); ++position) {
    if (all[position].get() != state_[position].get()) FailReplaced(position);
  }
}

Condition LoopCalls::Test(Arrays& values) {
  std::optional<Condition> result;
  Call(values, [&](Arrays& all) { result.emplace(kWhileLoop, *condition_(all)); });
  return *std::move(result);
}

void LoopCalls::Step(Arrays& values) { Call(values, body_); }

bool LoopCalls::FindAliases(const ad::Region& region) {
  // A table that is in the state twice must show each name what was scattered under the other.
  absl::flat_hash_map<const Array*, int> names;
  for (const Variable& variable : variables_) {
    if (variable.is_kept && variable.is_written) names[variable.original.get()] = 0;
  }
  for (const Variable& variable : variables_) {
    const auto table = names.find(variable.original.get());
    if (table != names.end() && variable.is_kept) ++table->second;
  }
  const auto is_alias = [&](const Variable& variable) {
    bool is_rebound = false;
    bool is_written = false;
    ForEachLeaf(*variable.original, [&](Array& leaf) {
      const ad::Region::Change* change = region.Find(leaf);
      is_rebound |= change != nullptr && change->is_rebound;
      is_written |= change != nullptr && change->is_written;
    });
    if (!variable.is_kept && variable.is_changed && is_rebound) FailReplaced(variable.position);
    const auto table = names.find(variable.original.get());
    return variable.is_kept &&
           (is_rebound || is_written || (table != names.end() && table->second > 1));
  };
  return std::erase_if(variables_, is_alias) != 0;
}

Arrays LoopCalls::Settle(const Arrays& initial, const Arrays& finals) const {
  Arrays results = state_;
  for (size_t i = 0; i < size(); ++i) {
    Array& original = *variables_[i].original;
    if (variables_[i].is_kept && SameValues(*initial[i], *finals[i])) continue;
    if (variables_[i].is_kept && SameValues(*initial[i], original)) {
      Assign(original, *finals[i]);
    } else if (variables_[i].is_kept && WasScatteredTo(*finals[i])) {
      Fail(
          ErrorKind::kRuntime, kWhileLoop, ": the body writes to elements of '", name(i),
          "', and changes the same array under another name too. Use one name for it in the loop.");
    } else {
      results[variables_[i].position] = finals[i];
    }
  }
  return results;
}

}  // namespace tracejit::array
