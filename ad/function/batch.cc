#include "ad/function/batch.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "ad/function/varying_slice.h"
#include "ad/sweep/sweep.h"
#include "ad/tape/ops.h"
#include "ad/tape/record.h"
#include "ad/tape/recording.h"
#include "ad/tape/references.h"
#include "ad/tape/rule.h"
#include "ad/tape/slice.h"
#include "ir/base/error.h"
#include "ir/trace/builder.h"
#include "ir/transform/batch.h"

namespace tracejit::ad {
namespace {

// A function of one member. The nodes of the tape that it uses besides its own are its captures.
struct Member {
  std::vector<Edge> parameters;
  std::vector<Edge> results;
  std::vector<bool> is_summed;  // For each result.
  std::vector<TapeSpan> spans;  // Its own nodes.
};

std::vector<Value> Map(Member member, uint32_t size, absl::Span<const Value> arguments);

Slice SliceOf(const Member& member) {
  std::vector<TapeNode*> ends;
  ends.reserve(member.results.size());
  for (const Edge& result : member.results) ends.push_back(result.node());
  return VaryingSlice(ends, [&](const TapeNode& node) {
    return std::ranges::any_of(member.spans,
                               [&](TapeSpan span) { return span.Contains(node.id()); });
  });
}

// Inputs: the arguments, and then the captures.
class BatchRule : public Rule, public ReferenceHolder {
 public:
  BatchRule(Member member, uint32_t size)
      : member_(std::move(member)), size_(size), slice_(SliceOf(member_)) {
    std::vector<bool> is_parameter(slice_.size());
    for (const Edge& parameter : member_.parameters) {
      inputs_.push_back(slice_.Find(parameter.node()));
      if (inputs_.back() != kNoEntry) is_parameter[inputs_.back()] = true;
    }
    for (EntryId id = 0; id < slice_.size(); ++id) {
      if (slice_[id].is_boundary && !is_parameter[id]) inputs_.push_back(id);
    }
    for (const Edge& result : member_.results) results_.push_back(slice_.Find(result.node()));
  }

  std::string name() const override { return "vmap"; }

  void VisitReferences(ReferenceVisitor& visitor) const override {
    for (const Edge& parameter : member_.parameters) visitor.VisitNode(parameter.node());
    for (const Edge& result : member_.results) visitor.VisitNode(result.node());
    for (EntryId id = 0; id < slice_.size(); ++id) {
      visitor.VisitNode(slice_[id].self.node());
      visitor.VisitOperation(*slice_[id].operation);
    }
  }

  std::vector<Value> Inputs(absl::Span<const Value> arguments) const {
    std::vector<Value> inputs(arguments.begin(), arguments.end());
    for (size_t i = inputs.size(); i < inputs_.size(); ++i) {
      TapeNode& capture = slice_[inputs_[i]].node();
      inputs.emplace_back(capture.Zeros(), &capture);
    }
    return inputs;
  }

  // `outputs`, with empty ones for those that no recorded input reaches.
  std::vector<Var> Reached(absl::Span<const Value> inputs, std::vector<Var> outputs) const {
    const std::vector<bool> reached =
        Following([&](size_t i) { return RecordingScope::Records(inputs[i].tape()); });
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (results_[i] == kNoEntry || !reached[results_[i]]) outputs[i] = Var();
    }
    return outputs;
  }

  std::vector<Value> Forward(const RuleCall& call) override {
    Derivative derivative(*this, call);
    std::vector<Value> tangents(slice_.size());
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (!call.seeds[i] || inputs_[i] == kNoEntry) continue;
      tangents[inputs_[i]] = derivative.Seed(call.seeds[i], inputs_[i], !IsCapture(i));
    }
    derivative.Begin();
    SweepForward(slice_, {call.differentiable}, tangents);
    std::vector<Value> results;
    results.reserve(results_.size());
    for (const EntryId id : results_) results.push_back(id == kNoEntry ? Value() : tangents[id]);
    return std::move(derivative).Finish(std::move(results), member_.is_summed);
  }

  void Backward(const RuleCall& call, Adjoints& adjoints) override {
    Derivative derivative(*this, call);
    const std::vector<bool> wanted = Following([&](size_t i) { return adjoints.Wants(i); });
    std::vector<std::pair<EntryId, Value>> seeds;
    for (size_t i = 0; i < results_.size(); ++i) {
      const EntryId id = results_[i];
      if (call.seeds[i] && id != kNoEntry && wanted[id])
        seeds.emplace_back(id, derivative.Seed(call.seeds[i], id, !member_.is_summed[i]));
    }
    derivative.Begin();
    const auto zeros = [&](EntryId id) { return BackwardSweep::Zeros(slice_[id].node()); };
    BackwardSweep sweep(slice_, {call.differentiable}, wanted, zeros);
    for (auto& [id, seed] : seeds) sweep.Seed(id, std::move(seed));
    sweep.Run();
    std::vector<Value> terms;
    std::vector<bool> is_summed;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      terms.push_back(inputs_[i] == kNoEntry ? Value() : sweep.Take(inputs_[i]));
      is_summed.push_back(IsCapture(i));
    }
    terms = std::move(derivative).Finish(std::move(terms), is_summed);
    for (size_t i = 0; i < terms.size(); ++i) adjoints.Add(i, std::move(terms[i]));
  }

 private:
  // The member's derivative while it is traced. It has the same parameters, and then the seeds.
  class Derivative {
   public:
    Derivative(const BatchRule& rule, const RuleCall& call)
        : size_(rule.size_),
          rule_(rule),
          differentiable_(call.differentiable),
          member_{rule.member_.parameters, {}, {}, rule.member_.spans},
          arguments_(call.inputs.begin(), call.inputs.begin() + std::ssize(member_.parameters)) {
      const auto is_in_loop = [](const Value& x) { return x && Scope::BodyOf(x.var().scope()); };
      if (std::ranges::any_of(call.seeds, is_in_loop)) {
        Fail(ErrorKind::kRuntime,
             "tracejit: each lane of a symbolic loop has its own derivatives, which cannot pass "
             "through vmap(). Use mode=\"evaluated\".");
      }
    }

    // One member's part of `seed`, which is for the entry `id`.
    Value Seed(const Value& seed, EntryId id, bool is_stacked) {
      if (!is_stacked || seed.free_width() == 1) return seed;
      if (seed.var().is_literal() && seed.tape() == nullptr)
        return trace::Literal(seed.backend(), seed.type(), seed.var().literal());
      arguments_.push_back(seed);
      Value parameter = MemberParameter(seed, rule_.slice_[id].node().width());
      member_.parameters.emplace_back(parameter);
      return parameter;
    }

    void Begin() { member_.spans.push_back({TapeNode::NextId()}); }

    // The same for the batch. Empty `derivatives` stay so.
    std::vector<Value> Finish(std::vector<Value> derivatives,
                              const std::vector<bool>& is_summed) && {
      member_.spans.back().end = TapeNode::NextId();
      for (size_t i = 0; i < derivatives.size(); ++i) {
        if (!derivatives[i]) continue;
        member_.results.emplace_back(differentiable_ ? derivatives[i] : derivatives[i].var());
        member_.is_summed.push_back(is_summed[i]);
      }
      std::vector<Value> results = Map(std::move(member_), rule_.size_, arguments_);
      auto next = results.begin();
      for (Value& derivative : derivatives) {
        if (derivative) derivative = std::move(*next++);
      }
      return derivatives;
    }

   private:
    SweepContext sweeping_;
    ScopedContext outside_regions_{nullptr, Var(), /*strict=*/false};
    trace::ScopedBatchSize size_;
    const BatchRule& rule_;
    bool differentiable_;
    Member member_;
    std::vector<Value> arguments_;
  };

  bool IsCapture(size_t input) const { return input >= member_.parameters.size(); }

  // The entries of the `chosen` inputs, and all that follow them.
  std::vector<bool> Following(absl::FunctionRef<bool(size_t)> chosen) const {
    std::vector<bool> entries(slice_.size());
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i] != kNoEntry && chosen(i)) entries[inputs_[i]] = true;
    }
    slice_.SpreadForward(entries);
    return entries;
  }

  Member member_;
  uint32_t size_;
  Slice slice_;
  std::vector<EntryId> inputs_;
  std::vector<EntryId> results_;
};

std::vector<Value> Map(Member member, uint32_t size, absl::Span<const Value> arguments) {
  std::vector<transform::BatchInput> bindings;
  bindings.reserve(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i)
    bindings.push_back({member.parameters[i].var, arguments[i].var()});
  std::vector<transform::BatchOutput> wanted;
  wanted.reserve(member.results.size());
  for (size_t i = 0; i < member.results.size(); ++i)
    wanted.push_back({member.results[i].var, member.is_summed[i]});
  const std::vector<Var> outputs = transform::Batch(size, bindings, wanted);

  const Ref<BatchRule> rule = MakeRef<BatchRule>(std::move(member), size);
  const std::vector<Value> inputs = rule->Inputs(arguments);
  std::vector<Value> results =
      Attach(Ref<Rule>(rule.get()), inputs, rule->Reached(inputs, outputs));
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!results[i]) results[i] = outputs[i];
  }
  return results;
}

}  // namespace

Value MemberParameter(const Value& members, uint32_t width) {
  const Var placeholder = trace::Placeholder(members.backend(), members.type(), width);
  return RecordingScope::Records(members.tape()) ? NewVariable(placeholder, nullptr) : placeholder;
}

const char* MemberScope::Objection() {
  const auto is_changed = [](const Region::Change& change) {
    return change.is_written || change.is_rebound;
  };
  if (std::ranges::any_of(region_.changes(), is_changed) || !region_.layouts().empty())
    return "changes an array from outside, such as a generator's state";
  return isolation_.held().empty() ? nullptr : "propagates gradients to an array from outside";
}

bool MemberScope::HasRead() const { return trace::RefusedEvaluations() != refusals_; }

std::vector<Value> MapMembers(absl::Span<const Value> parameters, absl::Span<const Value> results,
                              TapeSpan span, uint32_t size, absl::Span<const Value> arguments) {
  Member member = {.is_summed = std::vector<bool>(results.size()), .spans = {span}};
  for (const Value& parameter : parameters) member.parameters.emplace_back(parameter);
  for (const Value& result : results) {
    CheckUsable(result);
    member.results.emplace_back(result);
  }
  std::vector<Value> stacked;
  stacked.reserve(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    const uint32_t total = trace::CheckedWidth(uint64_t{size} * parameters[i].width());
    stacked.push_back(Broadcast(arguments[i], total));
  }
  return Map(std::move(member), size, stacked);
}

}  // namespace tracejit::ad
