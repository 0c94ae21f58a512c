#include "array/control/targets.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "ad/function/call.h"
#include "ad/rules/memory.h"
#include "ad/tape/ops.h"
#include "ad/tape/recording.h"
#include "array/control/outlining.h"
#include "backends/runtime/transfer.h"
#include "ir/registry/graph.h"
#include "ir/registry/scope.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"
#include "ir/transform/lift.h"

namespace tracejit::array {
namespace {

using Group = std::vector<size_t>;

// Origins do not count: a profile must find the calls that there would be without it.
bool HaveSameSteps(const Program& a, const Program& b) {
  return a.backend == b.backend && a.size() == b.size() && a.operand_lists == b.operand_lists &&
         a.functions == b.functions &&
         std::memcmp(a.steps.data(), b.steps.data(), a.size() * sizeof(Step)) == 0;
}

bool HaveSameCode(const Target& a, const Target& b) {
  const FunctionCode& first = a.outline->primal.code;
  const FunctionCode& second = b.outline->primal.code;
  const auto has_same_place = [&](const Step& step) {
    return step.op != Op::kCheck || first.constants[step.index] == second.constants[step.index];
  };
  return a.kind == b.kind && a.outline->primal.width == b.outline->primal.width &&
         HaveSameSteps(first.body, second.body) && a.outline->tape == b.outline->tape &&
         std::ranges::all_of(first.body.steps, has_same_place);
}

// Whether the lanes of one call can have different values for an argument.
bool CanVary(const Var& argument, Use use) {
  if (use != Use::kLane &&
      (use != Use::kNone || argument.free_width() != 1 || argument.scope() != nullptr))
    return false;
  const Graph graph;
  return argument.node()->op != Op::kArgument || argument.node()->mode != kHoldsWidth;
}

// What the targets of one call must have in common, besides their code.
std::vector<uint64_t> ArraysOf(const ad::Outline& outline) {
  std::vector<uint64_t> ids;
  for (const Step& step : outline.primal.code.body.steps) {
    if (step.op != Op::kParameter || step.home != kNoStep) continue;
    const Var& argument = outline.primal.arguments[step.index];
    ids.push_back(CanVary(argument, static_cast<Use>(step.mode)) ? 0 : argument.id());
  }
  for (size_t i = 0; i < outline.inputs.size(); ++i) {
    const ad::TapeNode* node = outline.inputs[i].tape();
    ids.push_back(outline.tape.inputs[i] == Use::kLane || node == nullptr ? 0 : node->id());
  }
  return ids;
}

class Caller {
 public:
  Caller(absl::Span<const Target> targets, const Var& index, uint32_t count, const Var& lanes)
      : targets_(targets), index_(index), count_(count), lanes_(lanes) {}

  std::vector<TargetCall> Run() && {
    const std::vector<Group> groups = GroupByCode();
    const auto gains = [&](const Group& group) {
      const Target& first = targets_[group[0]];
      return group.size() > 1 || first.indices.size() > 2 || IsWorthCalling(*first.outline);
    };
    if (std::ranges::none_of(groups, gains)) return {};

    std::vector<size_t> first_calls;
    for (const Group& group : groups) {
      first_calls.push_back(calls_.size());
      absl::flat_hash_map<std::vector<uint64_t>, size_t> numbers;
      for (const size_t k : group) {
        const auto [entry, is_new] =
            numbers.try_emplace(ArraysOf(*targets_[k].outline), calls_.size());
        if (is_new) calls_.emplace_back();
        calls_[entry->second].targets.push_back(k);
      }
    }
    first_calls.push_back(calls_.size());
    AssignLanes();
    for (size_t i = 0; i < groups.size(); ++i) {
      CallGroup(groups[i], absl::MakeSpan(calls_).subspan(first_calls[i],
                                                          first_calls[i + 1] - first_calls[i]));
    }
    return std::move(calls_);
  }

 private:
  std::vector<Group> GroupByCode() const {
    std::vector<Group> groups;
    absl::flat_hash_map<size_t, std::vector<size_t>> by_hash;
    for (size_t k = 0; k < targets_.size(); ++k) {
      std::vector<size_t>& candidates = by_hash[HashOf(targets_[k].outline->primal.code.body)];
      const auto same = std::ranges::find_if(
          candidates, [&](size_t i) { return HaveSameCode(targets_[groups[i][0]], targets_[k]); });
      if (same != candidates.end()) {
        groups[*same].push_back(k);
        continue;
      }
      candidates.push_back(groups.size());
      groups.push_back({k});
    }
    return groups;
  }

  Var Number(size_t value) const { return trace::Literal(index_.backend(), Type::kUInt32, value); }

  // In each of `lanes`, what `bits_of` gives for its target, if that is in `group`, and else zero.
  Var LookUp(Type type, const Group& group, const Var& lanes,
             absl::FunctionRef<Bits(size_t)> bits_of) const {
    const Var table = runtime::Upload(index_.backend(), type, count_, [&](void* elements) {
      std::memset(elements, 0, count_ * SizeOf(type));
      for (const size_t k : group) {
        const Bits bits = bits_of(k);
        for (const uint32_t i : targets_[k].indices) {
          std::memcpy(static_cast<char*>(elements) + i * SizeOf(type), &bits, SizeOf(type));
        }
      }
    });
    return trace::Gather(table, index_, lanes);
  }

  void AssignLanes() {
    Group all;
    std::vector<Bits> numbers(targets_.size());
    for (size_t i = 0; i < calls_.size(); ++i) {
      for (const size_t k : calls_[i].targets) numbers[all.emplace_back(k)] = i + 1;
    }
    const Var chosen = LookUp(Type::kUInt32, all, lanes_, [&](size_t k) { return numbers[k]; });
    for (size_t i = 0; i < calls_.size(); ++i)
      calls_[i].lanes = trace::Apply(Op::kEq, chosen, Number(i + 1));
  }

  // In each lane of `call`, what `value_of` gives for its target. `op` fills the table.
  ad::Value Choose(const TargetCall& call, ReduceOp op,
                   absl::FunctionRef<ad::Value(const ad::Outline&)> value_of) const {
    std::vector<ad::Value> values;
    values.reserve(call.targets.size());
    for (const size_t k : call.targets) values.push_back(value_of(*targets_[k].outline));
    if (std::ranges::count(values, values[0]) == std::ssize(values)) return values[0];

    const auto fits_table = [](const ad::Value& value) {
      return value.free_width() == 1 && value.var().scope() == nullptr &&
             (value.tape() == nullptr || value.tape()->scope() == nullptr);
    };
    if (!std::ranges::all_of(values, fits_table)) {
      ad::Value chosen = values[0];
      for (size_t i = 1; i < values.size(); ++i)
        chosen = ad::Select(targets_[call.targets[i]].lanes, values[i], chosen);
      return chosen;
    }
    ad::Value table = trace::Literal(index_.backend(), values[0].type(), 0, count_);
    for (size_t i = 0; i < values.size(); ++i) {
      for (const uint32_t position : targets_[call.targets[i]].indices) {
        table = ad::ScatterUnchecked(op, table, values[i], Number(position),
                                     trace::True(index_.backend()));
      }
    }
    return ad::GatherUnchecked(table, index_, call.lanes);
  }

  void CallGroup(const Group& group, absl::Span<TargetCall> calls) {
    const ad::Outline& first = *targets_[group[0]].outline;
    std::vector<std::vector<Bits>> variants;
    absl::flat_hash_map<size_t, size_t> variant_of;
    for (const size_t k : group) {
      variant_of[k] = variants.size();
      variants.push_back(targets_[k].outline->primal.code.constants);
    }
    ad::Outline shared;
    shared.primal.code = first.primal.code;
    shared.tape = first.tape;
    const std::vector<transform::LiftedLiteral> literals =
        transform::LiftLiterals(shared.primal.code, variants);
    const auto function = ad::TakeFunction(shared);

    for (TargetCall& call : calls) {
      std::vector<Var> arguments;
      arguments.reserve(function->primal()->parameters().size());
      for (size_t i = 0; i < first.primal.arguments.size(); ++i) {
        arguments.push_back(Choose(call, ReduceOp::kNone, [&](const ad::Outline& each) {
                              return each.primal.arguments[i];
                            }).var());
      }
      for (const transform::LiftedLiteral& literal : literals) {
        const auto bits_of = [&](size_t k) { return literal.values[variant_of[k]]; };
        arguments.push_back(
            call.targets.size() == 1
                ? trace::Literal(index_.backend(), literal.type, bits_of(call.targets[0]))
                : LookUp(literal.type, call.targets, call.lanes, bits_of));
      }
      arguments.insert(arguments.end(), shared.primal.arguments.begin(),
                       shared.primal.arguments.end());
      std::vector<ad::Value> inputs;
      inputs.reserve(first.inputs.size());
      for (size_t i = 0; i < first.inputs.size(); ++i) {
        const auto input_of = [&](const ad::Outline& each) { return each.inputs[i]; };
        inputs.push_back(first.tape.inputs[i] == Use::kLane
                             ? Choose(call, ReduceOp::kAdd, input_of)
                             : input_of(*targets_[call.targets[0]].outline));
      }
      call.results = ad::Call(function, ad::GuardFor(first, call.lanes), arguments, inputs);
    }
  }

  absl::Span<const Target> targets_;
  const Var& index_;
  uint32_t count_;
  const Var& lanes_;
  std::vector<TargetCall> calls_;
};

}  // namespace

std::vector<TargetCall> CallTargets(absl::Span<const Target> targets, const Var& index,
                                    uint32_t count, const Var& lanes) {
  const auto context = ScopedContext::NotStrict();
  const ad::RecordingScope recording(ad::RecordingScope::Kind::kResume);
  return Caller(targets, index, count, lanes).Run();
}

}  // namespace tracejit::array
