#include "ad/function/body.h"

#include <algorithm>
#include <string>
#include <utility>

#include "ad/sweep/sweep.h"
#include "ir/base/error.h"
#include "ir/trace/builder.h"
#include "ir/trace/copy_body.h"
#include "ir/trace/memory.h"

namespace tracejit::ad {
namespace {

Slice SliceOf(const TapedBody& function) {
  std::vector<TapeNode*> ends;
  ends.reserve(function.results.size());
  for (const Edge& result : function.results) ends.push_back(result.node());
  return {ends, {}, [&](const TapeNode& node) {
            return node.body() != function.scope.get() ||
                   node.kind() == Operation::Kind::kParameter;
          }};
}

}  // namespace

Value TapedBody::AddParameter(const Var& like, bool differentiable) {
  Value parameter = trace::Parameter(scope.get(), like);
  if (differentiable && IsFloat(like.type())) {
    Operation operation;
    operation.kind = Operation::Kind::kParameter;
    parameter = TapeNode::Make(parameter.var(), scope.get(), std::move(operation), false);
  }
  parameters.emplace_back(parameter);
  return parameter;
}

TapedBody TapedBody::Detached() const {
  TapedBody detached = {scope, mask, {}, {}};
  for (const Edge& parameter : parameters) detached.parameters.emplace_back(parameter.var, nullptr);
  for (const Edge& result : results) detached.results.emplace_back(result.var, nullptr);
  return detached;
}

trace::Body TapedBody::Primal() const {
  trace::Body primal = {scope, mask, {}, {}};
  for (const Edge& parameter : parameters) primal.parameters.push_back(parameter.var);
  for (const Edge& result : results) {
    if (result.var) primal.results.push_back(result.var);
  }
  return primal;
}

TapedBody NewBody(BackendId backend) {
  TapedBody function;
  function.scope = Scope::Body(trace_state.scope);
  function.mask = trace::Parameter(function.scope.get(), trace::True(backend));
  return function;
}

BodyFlow::BodyFlow(const TapedBody& function) : function_(function), slice_(SliceOf(function)) {
  for (const Edge& parameter : function.parameters)
    inputs_.push_back(slice_.Find(parameter.node()));
  for (EntryId id = 0; id < slice_.size(); ++id) {
    if (slice_[id].node().body() != function.scope.get()) inputs_.push_back(id);
  }
  for (const Edge& result : function.results) results_.push_back(slice_.Find(result.node()));
}

BodyFlow::BodyFlow(const TapedBody& function, absl::Span<const Edge> captures)
    : BodyFlow(function) {
  inputs_.resize(function.parameters.size());
  for (const Edge& capture : captures) inputs_.push_back(slice_.Find(capture.node()));
}

std::vector<Value> BodyFlow::Captures() const {
  std::vector<Value> captures;
  for (size_t i = function_.parameters.size(); i < inputs_.size(); ++i) {
    captures.emplace_back(InputLike(i), &slice_[inputs_[i]].node());
  }
  return captures;
}

void TapedBody::VisitReferences(ReferenceVisitor& visitor) const {
  for (const Edge& parameter : parameters) visitor.VisitNode(parameter.node());
  for (const Edge& result : results) visitor.VisitNode(result.node());
}

void BodyFlow::VisitReferences(ReferenceVisitor& visitor) const {
  function_.VisitReferences(visitor);
  for (EntryId id = 0; id < slice_.size(); ++id) {
    visitor.VisitNode(slice_[id].self.node());
    visitor.VisitOperation(*slice_[id].operation);
  }
}

Var BodyFlow::InputLike(size_t input) const {
  return input < function_.parameters.size() ? function_.parameters[input].var
                                             : slice_[inputs_[input]].node().Zeros();
}

std::vector<bool> BodyFlow::EntriesOf(const std::vector<EntryId>& ids,
                                      const std::vector<bool>& chosen) const {
  std::vector<bool> entries(slice_.size());
  for (size_t i = 0; i < chosen.size(); ++i) {
    if (chosen[i] && ids[i] != kNoEntry) entries[ids[i]] = true;
  }
  return entries;
}

std::vector<bool> BodyFlow::ResultsOf(const std::vector<bool>& inputs) const {
  std::vector<bool> entries = EntriesOf(inputs_, inputs);
  slice_.SpreadForward(entries);
  std::vector<bool> results;
  results.reserve(results_.size());
  for (const EntryId id : results_) results.push_back(id != kNoEntry && entries[id]);
  return results;
}

std::vector<bool> BodyFlow::InputsOf(const std::vector<bool>& results) const {
  std::vector<bool> entries = EntriesOf(results_, results);
  slice_.SpreadBackward(entries);
  std::vector<bool> inputs;
  inputs.reserve(inputs_.size());
  for (const EntryId id : inputs_) inputs.push_back(id != kNoEntry && entries[id]);
  return inputs;
}

std::vector<Var> BodyFlow::PrimalsOf(const std::vector<bool>& results) const {
  std::vector<bool> entries = EntriesOf(results_, results);
  slice_.SpreadBackward(entries);
  std::vector<Var> primals;
  for (EntryId id = 0; id < slice_.size(); ++id) {
    if (!entries[id]) continue;
    const Operation& operation = *slice_[id].operation;
    if (operation.result) primals.push_back(operation.result);
    for (const Edge& operand : operation.operands) {
      if (operand.var) primals.push_back(operand.var);
    }
  }
  return primals;
}

BodyFlow::Linearized BodyFlow::Linearize(const std::vector<bool>& inputs,
                                         bool differentiable) const {
  const ScopedContext context(function_.scope.get(), function_.mask, /*strict=*/false);
  Linearized linear = {differentiable ? function_ : function_.Detached(), {}};
  std::vector<Value> tangents(slice_.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i]) continue;
    Value tangent = linear.function.AddParameter(InputLike(i), differentiable);
    if (inputs_[i] != kNoEntry) tangents[inputs_[i]] = std::move(tangent);
  }
  SweepForward(slice_, {differentiable, /*per_lane=*/true}, tangents);
  for (const EntryId id : results_)
    linear.tangents.emplace_back(id == kNoEntry ? Value() : tangents[id]);
  return linear;
}

BodyFlow::Transposed BodyFlow::Transpose(const std::vector<bool>& results,
                                         const std::vector<bool>& wanted_inputs,
                                         bool differentiable) const {
  const ScopedContext context(function_.scope.get(), function_.mask, /*strict=*/false);
  Transposed transposed = {differentiable ? function_ : function_.Detached(), {}, {}};
  std::vector<bool> wanted = EntriesOf(inputs_, wanted_inputs);
  slice_.SpreadForward(wanted);
  const auto new_accumulator = [&](EntryId id) {
    const size_t input = std::find(inputs_.begin(), inputs_.end(), id) - inputs_.begin();
    if (input == inputs_.size()) {
      Fail(ErrorKind::kRuntime,
           "tracejit: a symbolic loop gathers from an array whose derivative is defined inside the "
           "loop. Move enable_grad() or replace_grad() out of it, or use mode=\"evaluated\".");
    }
    transposed.arrays.push_back({input, {}});
    return Accumulator{transposed.function.AddParameter(InputLike(input), differentiable),
                       transposed.arrays.size() - 1};
  };

  BackwardSweep sweep(slice_, {differentiable, /*per_lane=*/true}, wanted, new_accumulator);
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i]) continue;
    Value seed = transposed.function.AddParameter(function_.results[i].var, differentiable);
    if (results_[i] != kNoEntry && wanted[results_[i]]) sweep.Seed(results_[i], std::move(seed));
  }
  sweep.Run();

  for (const EntryId id : inputs_) {
    transposed.terms.emplace_back(
        id == kNoEntry ? Value() : sweep.adjoint(id).dense.Take(slice_[id].node().type()));
    if (id == kNoEntry) continue;
    for (const Accumulator& accumulator : sweep.adjoint(id).accumulators) {
      transposed.arrays[accumulator.origin].sum = Edge(accumulator.sum);
    }
  }
  return transposed;
}

}  // namespace tracejit::ad
