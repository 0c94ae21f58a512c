#include "ir/transform/offset_arrays.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "ir/base/error.h"

namespace tracejit::transform {
namespace {

using Key = std::pair<const Function*, std::vector<bool>>;
using Known = std::map<Key, std::shared_ptr<const Function>>;

std::shared_ptr<const Function> Offset(const std::shared_ptr<const Function>& function,
                                       const std::vector<bool>& chosen, Known& known);

class Rewriter {
 public:
  Rewriter(const Function& function, const std::vector<bool>& chosen, Known& known)
      : old_(function.body()),
        known_(known),
        numbers_(old_.size()),
        earlier_(old_.size(), kNoStep) {
    code_.body.backend = old_.backend;
    code_.constants.assign(function.constants().begin(), function.constants().end());
    auto count = static_cast<uint32_t>(function.parameters().size());
    for (size_t i = 0; i < chosen.size(); ++i) {
      if (!chosen[i]) continue;
      offsets_[function.parameters()[i].step] =
          Append({.op = Op::kParameter, .type = Type::kUInt32, .index = count++}, {}, 0);
    }
    for (StepId id = 0; id < old_.size(); ++id) {
      if (old_[id].is_array() && old_[id].op != Op::kParameter)
        earlier_[id] = PreviousVersion(old_, id);
      if (old_[id].op != Op::kLoop) continue;
      const LoopView loop(old_, id);
      for (uint32_t i = 0; i < loop.states(); ++i) earlier_[loop.parameter(i)] = loop.initial(i);
    }
  }

  FunctionCode Run() && {
    for (StepId id = 0; id < old_.size(); ++id) Rewrite(id);
    return std::move(code_);
  }

 private:
  StepId Append(Step step, absl::Span<const StepId> operands, uint32_t origin) {
    Program& body = code_.body;
    step.first_operand = static_cast<uint32_t>(body.operand_lists.size());
    step.operand_count = static_cast<uint32_t>(operands.size());
    body.operand_lists.insert(body.operand_lists.end(), operands.begin(), operands.end());
    body.steps.push_back(step);
    if (!old_.origins.empty()) body.origins.push_back(origin);
    return static_cast<StepId>(body.size() - 1);
  }

  // The new parameter for the array of which `array` is a version, if there is one.
  StepId OffsetOf(StepId array) {
    StepId first = array;
    while (earlier_[first] != kNoStep) first = earlier_[first];
    if (first != array) earlier_[array] = first;
    const auto found = offsets_.find(first);
    return found == offsets_.end() ? kNoStep : found->second;
  }

  // Appends the offsets that the callee needs to `operands`, and returns its new number.
  uint32_t RewriteCallee(StepId call, std::vector<StepId>& operands) {
    const std::shared_ptr<const Function>& callee = old_.functions[old_[call].index];
    std::vector<bool> chosen;
    for (const Function::Parameter& parameter : callee->parameters()) {
      const bool is_array = parameter.use == Use::kRead || parameter.use == Use::kWrite;
      const StepId offset = is_array ? OffsetOf(old_.operands(call)[1 + chosen.size()]) : kNoStep;
      chosen.push_back(offset != kNoStep);
      if (chosen.back()) operands.push_back(offset);
    }
    auto& functions = code_.body.functions;
    const std::shared_ptr<const Function> rewritten = Offset(callee, chosen, known_);
    const size_t number = std::ranges::find(functions, rewritten) - functions.begin();
    if (number == functions.size()) functions.push_back(rewritten);
    return static_cast<uint32_t>(number);
  }

  void Rewrite(StepId id) {
    Step step = old_[id];
    const uint32_t origin = old_.origins.empty() ? 0 : old_.origins[id];
    // The mask of a loop is its own home.
    numbers_[id] = static_cast<StepId>(code_.body.size());
    if (step.home != kNoStep) step.home = numbers_[step.home];
    std::vector<StepId> operands;
    for (const StepId operand : old_.operands(id)) operands.push_back(numbers_[operand]);
    if (step.op == Op::kCall) {
      step.index = RewriteCallee(id, operands);
    } else if (Has(step.op, kReadsArray | kWritesArray)) {
      if (const StepId offset = OffsetOf(old_.operands(id)[0]); offset != kNoStep) {
        StepId& index = operands[IndexPosition(step.op)];
        index = Append({.op = Op::kAdd, .type = Type::kUInt32, .home = step.home}, {index, offset},
                       origin);
      }
    }
    numbers_[id] = Append(step, operands, origin);
  }

  const Program& old_;
  Known& known_;
  FunctionCode code_;
  std::vector<StepId> numbers_;  // The new one of each old step.
  std::vector<StepId> earlier_;  // For a version of an array, one that it was made from.
  absl::flat_hash_map<StepId, StepId> offsets_;  // From old parameters to new ones.
};

std::shared_ptr<const Function> Offset(const std::shared_ptr<const Function>& function,
                                       const std::vector<bool>& chosen, Known& known) {
  if (std::ranges::count(chosen, true) == 0) return function;
  std::shared_ptr<const Function>& result = known[{function.get(), chosen}];
  if (result == nullptr) result = Function::Get(Rewriter(*function, chosen, known).Run());
  return result;
}

}  // namespace

std::shared_ptr<const Function> OffsetArrays(const std::shared_ptr<const Function>& function,
                                             const std::vector<bool>& chosen) {
  Known known;
  return Offset(function, chosen, known);
}

size_t IndexPosition(Op op) {
  if (op == Op::kExternal) {
    Fail(ErrorKind::kRuntime,
         "tracejit.vmap(): a query needs one scene for the whole batch. Build the scene outside of "
         "the function.");
  }
  return Has(op, kWritesArray) ? 2 : 1;
}

}  // namespace tracejit::transform
