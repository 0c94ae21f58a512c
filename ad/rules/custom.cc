#include "ad/rules/custom.h"

#include <algorithm>
#include <utility>

#include "ad/rules/memory.h"
#include "ad/sweep/gradient_flags.h"
#include "ad/sweep/isolation.h"
#include "ad/sweep/traversal.h"
#include "ad/tape/rule.h"
#include "ir/base/error.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"

namespace tracejit::ad {
namespace {

// Lends the stored gradients of inputs to a callback.
class GradientLoan {
 public:
  GradientLoan(absl::Span<const Edge> nodes, absl::Span<const Value> gradients) : nodes_(nodes) {
    for (size_t i = 0; i < nodes.size(); ++i) {
      const Value lent = gradients.empty() ? Value() : gradients[i].var();
      saved_.push_back(nodes[i].node() != nullptr ? nodes[i].node()->ExchangeGradient(lent)
                                                  : Value());
    }
  }
  GradientLoan(const GradientLoan&) = delete;
  GradientLoan& operator=(const GradientLoan&) = delete;
  ~GradientLoan() {
    for (size_t i = saved_.size(); i-- > 0;) {
      if (nodes_[i].node() != nullptr) nodes_[i].node()->ExchangeGradient(saved_[i]);
    }
  }

 private:
  absl::Span<const Edge> nodes_;
  std::vector<Value> saved_;
};

// Inputs: the explicit ones, the implicit ones, and the mask of the lanes that ran it.
class CustomRule : public Rule, public ReferenceHolder {
 public:
  CustomRule(Ref<CustomCallbacks> callbacks, size_t explicit_count, std::vector<Edge> nodes,
             absl::Span<const Var> outputs)
      : callbacks_(std::move(callbacks)),
        explicit_count_(explicit_count),
        nodes_(std::move(nodes)),
        implicit_(absl::MakeConstSpan(nodes_).subspan(explicit_count)) {
    for (const Var& output : outputs) output_zeros_.push_back(trace::ZerosLike(output));
  }

  std::string name() const override { return callbacks_->name(); }

  void VisitReferences(ReferenceVisitor& visitor) const override {
    for (const Edge& input : nodes_) visitor.VisitNode(input.node());
    if (callbacks_->use_count() == 1) callbacks_->VisitReferences(visitor);
  }

  std::vector<Value> Forward(const RuleCall& call) override {
    std::vector<Value> seeds;
    seeds.reserve(explicit_count_);
    for (size_t i = 0; i < explicit_count_; ++i) {
      seeds.emplace_back(call.seeds[i] ? call.seeds[i].var() : call.inputs[i].var());
    }
    std::vector<Value> tangents;
    {
      const GradientLoan loan(nodes_, call.seeds);
      Isolation isolation;
      isolation.BeginTangentsAt(nodes_);
      const ScopedContext context = LanesOf(call);
      tangents = callbacks_->Forward(seeds);
    }
    tangents.resize(output_zeros_.size());
    for (size_t i = 0; i < tangents.size(); ++i)
      CheckFits("forward", tangents[i], output_zeros_[i]);
    return Sealed(tangents, call);
  }

  void Backward(const RuleCall& call, Adjoints& adjoints) override {
    std::vector<Value> seeds;
    seeds.reserve(output_zeros_.size());
    for (size_t i = 0; i < output_zeros_.size(); ++i) {
      seeds.emplace_back(call.seeds[i] ? call.seeds[i].var() : output_zeros_[i]);
    }
    std::vector<Value> terms;
    {
      const GradientLoan loan(implicit_, {});
      Isolation isolation;
      {
        const ScopedContext context = LanesOf(call);
        terms = callbacks_->Backward(seeds);
      }
      terms.resize(explicit_count_ + implicit_.size());
      Collect(isolation.Release(), absl::MakeSpan(terms).subspan(explicit_count_));
    }
    for (size_t i = 0; i < terms.size(); ++i) CheckFits("backward", terms[i], call.inputs[i].var());
    terms = Sealed(terms, call);
    for (size_t i = 0; i < terms.size(); ++i) adjoints.Add(i, std::move(terms[i]));
  }

 private:
  static ScopedContext LanesOf(const RuleCall& call) {
    const Var& mask = call.inputs.back().var();
    return {trace_state.scope, mask.Is(1) ? Var() : mask, /*strict=*/false};
  }

  // What a traversal in the callback left at other nodes than implicit inputs goes on from there.
  void Collect(std::vector<Isolation::Arrival> arrivals, absl::Span<Value> terms) const {
    Traversal rest;
    rest.flags = kClearInput | kClearInterior;
    rest.resumes = true;
    for (Isolation::Arrival& arrival : arrivals) {
      const auto found = std::find(implicit_.begin(), implicit_.end(), arrival.node);
      if (found != implicit_.end()) {
        terms[found - implicit_.begin()] = arrival.gradient;
        continue;
      }
      if (Scope::BodyOf(arrival.gradient.var().scope()) != nullptr) {
        Fail(ErrorKind::kRuntime, "tracejit.custom(): in a symbolic loop, backward() of ", name(),
             " reaches a variable that is not its input. Declare it with add_input().");
      }
      rest.ends.push_back(arrival.node.node());
      rest.seeds.push_back({std::move(arrival.node), std::move(arrival.gradient)});
    }
    if (!rest.seeds.empty()) RunTraversal(rest);
    for (size_t i = 0; i < implicit_.size(); ++i) {
      terms[i] = AddTerms(terms[i], implicit_[i].node()->ExchangeGradient({}));
    }
  }

  void CheckFits(const char* method, const Value& derivative, const Var& of) const {
    if (!derivative) return;
    if (derivative.backend() == of.backend() &&
        (derivative.free_width() == of.free_width() || derivative.free_width() == 1 ||
         of.free_width() == 1)) {
      return;
    }
    Fail(ErrorKind::kRuntime, "tracejit.custom(): ", method, "() of ", name(),
         " gives a derivative of size ", derivative.free_width(), " for a value of size ",
         of.free_width(), ".");
  }

  // Takes derivatives off the tape, and if they must be on it, makes differentiating them an error.
  std::vector<Value> Sealed(absl::Span<const Value> derivatives, const RuleCall& call) const {
    std::vector<Var> vars;
    for (const Value& derivative : derivatives) vars.push_back(derivative.var());
    if (!call.differentiable) return {vars.begin(), vars.end()};
    std::vector<Value> inputs(call.inputs.begin(), call.inputs.end());
    inputs.insert(inputs.end(), call.seeds.begin(), call.seeds.end());
    return Attach(
        Refusal(absl::StrCat("tracejit.custom(): ", name(),
                             " gives first derivatives only, and a higher one is asked for. "
                             "Write the function with tracejit's own operations, or give it a "
                             "rule with custom_jvp().")),
        inputs, vars, 0);
  }

  Ref<CustomCallbacks> callbacks_;
  size_t explicit_count_;
  std::vector<Edge> nodes_;  // Of all inputs but the mask. An explicit one may have none.
  absl::Span<const Edge> implicit_;
  std::vector<Var> output_zeros_;
};

}  // namespace

std::vector<Value> AttachCustom(Ref<CustomCallbacks> callbacks, absl::Span<const Value> inputs,
                                absl::Span<const Value> implicit_inputs,
                                absl::Span<const Var> outputs) {
  if (outputs.empty()) return {};
  std::vector<Value> all;
  std::vector<Edge> nodes;
  const auto add = [&](const Value& input) {
    nodes.emplace_back(Var(), input.tape());
    all.emplace_back(trace::ZerosLike(input.var()), input.tape());
  };
  for (const Value& input : inputs) add(input);
  for (const Value& input : implicit_inputs) {
    const Edge edge(Var(), input.tape());
    if (input.tape() == nullptr ||
        std::find(nodes.begin() + std::ssize(inputs), nodes.end(), edge) != nodes.end())
      continue;
    add(input);
  }
  all.emplace_back(trace::RunningLanes(trace::True(outputs[0].backend())));
  return Attach(MakeRef<CustomRule>(std::move(callbacks), inputs.size(), std::move(nodes), outputs),
                all, outputs);
}

}  // namespace tracejit::ad
