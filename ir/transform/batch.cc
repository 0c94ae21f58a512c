#include "ir/transform/batch.h"

#include <cstddef>
#include <map>
#include <memory>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "ir/base/error.h"
#include "ir/base/flags.h"
#include "ir/base/origin.h"
#include "ir/registry/scope.h"
#include "ir/schedule/iterate.h"
#include "ir/trace/builder.h"
#include "ir/trace/call.h"
#include "ir/trace/copy_body.h"
#include "ir/trace/memory.h"
#include "ir/trace/placeholder.h"
#include "ir/transform/batch_layout.h"
#include "ir/transform/batch_sums.h"
#include "ir/transform/member_graph.h"
#include "ir/transform/offset_arrays.h"
#include "ir/transform/sparse_members.h"

namespace tracejit::transform {
namespace {

using trace::NodeCopy;

// An array that is addressed, and how far apart the members' parts lie: 0 if all have the same.
struct Addressed {
  Var var;
  uint32_t stride = 0;
};

class Batcher {
 public:
  Batcher(uint32_t size, const MemberGraph& graph, const SumPlan& plan)
      : layout_(size), graph_(graph), plan_(plan), sparse_(layout_, graph) {}

  void Bind(const BatchInput& input) {
    values_[input.placeholder.id()] = {
        trace::Broadcast(input.members, layout_.Total(input.placeholder.width()))};
  }

  void Run() {
    for (const NodeCopy* node : graph_.nodes()) {
      if (sums_.contains(node->var.id())) continue;
      const ScopedOrigin origin(node->var.node()->origin);
      const bool is_stacked = plan_.IsStacked(node->var);
      if (is_stacked && node->op != Op::kParameter) Stack(*node);
      if (!plan_.IsSummed(node->var)) continue;
      Var sum = is_stacked ? layout_.SumOfStacked(Stacked(node->var)) : Sum(*node);
      sums_[node->var.id()] = trace::Broadcast(sum, node->var.width());
    }
  }

  Var Stacked(const Var& var) {
    if (graph_.Varies(var)) return values_.at(var.id()).var;
    return Remembered(var, var.width(), [&] { return layout_.Tiled(var); });
  }

  Var Summed(const Var& var) const {
    return graph_.Varies(var) ? sums_.at(var.id()) : layout_.SumOfShared(var);
  }

 private:
  template <typename Make>
  Var Remembered(const Var& var, uint32_t lanes, Make make) {
    Var& widened = widened_[{var.id(), lanes}];
    if (!widened) widened = make();
    return widened;
  }

  // `var` for an op that has `lanes` in each member.
  Var Lanes(const Var& var, uint32_t lanes) {
    if (IsInLoop(var)) return values_.at(var.id()).var;
    if (!graph_.Varies(var)) return var.width() == 1 ? var : Stacked(var);
    if (var.width() == lanes) return Stacked(var);
    return Remembered(var, lanes, [&] { return layout_.Spread(Stacked(var), lanes); });
  }

  Addressed Array(const NodeCopy& node, size_t position, bool is_written) {
    const Var& array = node.operands[position];
    if (IsInLoop(array)) return values_.at(array.id());
    if (plan_.TakesSum(node, position)) return {Summed(array)};
    // What a loop writes without carrying it, nobody reads.
    if (!graph_.Varies(array) && (!is_written || IsInLoop(node.var))) return {array};
    return {Stacked(array), array.width()};
  }

  Var OffsetIn(const Addressed& array, uint32_t lanes) const {
    const Var members = layout_.Members(array.var.backend(), lanes);
    return trace::Apply(Op::kMul, members, trace::LiteralLike(members, array.stride));
  }

  // The lanes that a node from outside of loops runs on.
  static uint32_t LaneCount(const NodeCopy& node) {
    if (!IsScatter(node.op)) return node.var.width();
    uint32_t lanes = 1;
    for (size_t i = 1; i < node.operands.size(); ++i)
      lanes = trace::CommonWidth("scatter", lanes, node.operands[i].width());
    return lanes;
  }

  Var RunRoutine(const NodeCopy& node) {
    std::vector<Var> inputs;
    std::vector<bool> is_stacked;
    for (const Var& operand : node.operands) {
      is_stacked.push_back(graph_.Varies(operand));
      inputs.push_back(is_stacked.back() ? Stacked(operand) : operand);
    }
    return layout_.RunRoutine(RoutineOf(node), inputs, is_stacked);
  }

  void Stack(const NodeCopy& node) {
    if (Var quick = sparse_.Visit(node, [&](const Var& x) { return Stacked(x); })) {
      values_[node.var.id()] = {std::move(quick)};
    } else if (node.op == Op::kIterate) {
      RecordIteration(node);
    } else if (node.op == Op::kReduce || node.op == Op::kRoutine) {
      values_[node.var.id()] = {RunRoutine(node)};
    } else {
      Record(node, LaneCount(node));
    }
    if (HasSeveralResults(node.op)) return;
    // Folding may have left a single lane.
    Var& value = values_.at(node.var.id()).var;
    value = trace::Broadcast(value, layout_.Total(node.var.width()));
  }

  // For a node that the sum passes through.
  Var Sum(const NodeCopy& node) {
    const trace::VarList& operands = node.operands;
    if (node.op == Op::kResult) {
      const NodeCopy& owner = graph_[operands[0]];
      const Var& result = results_.at(owner.var.id())[node.bits].var;
      const bool is_pooled = owner.op != Op::kIterate || plan_.PlanOf(owner).is_pooled[node.bits];
      return is_pooled ? result : layout_.SumOfStacked(result);
    }
    if (IsScatter(node.op)) {
      Record(node, LaneCount(node));
      return values_.at(node.var.id()).var;
    }
    const bool is_product = node.op == Op::kRoutine
                                ? operands.size() == 2
                                : node.op == Op::kFma || node.op == Op::kScaleAdd;
    if (is_product && !plan_.TakesSum(node, 0) && !plan_.TakesSum(node, 1))
      return SumOfProduct(node);
    trace::VarList x;
    for (size_t i = 0; i < operands.size(); ++i)
      x.push_back(plan_.TakesSum(node, i) ? Summed(operands[i]) : operands[i]);
    if (node.op == Op::kReduce) return trace::Reduce(ReduceOp::kAdd, x[0]);
    if (node.op == Op::kRoutine) return trace::RunRoutine(RoutineOf(node), x);
    return trace::RecordAnyAgain(trace::FormulaOf(node), x);
  }

  // Both factors vary.
  Var SumOfProduct(const NodeCopy& node) {
    const trace::VarList& x = node.operands;
    if (node.op == Op::kRoutine)
      return layout_.SumOfProducts(RoutineOf(node), Stacked(x[0]), Stacked(x[1]));
    const uint32_t lanes = trace::CommonWidth("fma", x[0].width(), x[1].width());
    const Var product = trace::Apply(node.op == Op::kFma ? Op::kMul : Op::kScale,
                                     Lanes(x[0], lanes), Lanes(x[1], lanes));
    return trace::Apply(Op::kAdd, layout_.SumOfStacked(product), Summed(x[2]));
  }

  void Record(const NodeCopy& node, uint32_t lanes) {
    const uint64_t id = node.var.id();
    if (node.op == Op::kLoop) return RecordLoop(node, lanes);
    if (node.op == Op::kCall) return RecordCall(node, lanes);
    if (node.op == Op::kResult) {
      values_[id] = results_.at(node.operands[0].id())[node.bits];
      return;
    }
    const bool writes = Has(node.op, kWritesArray);
    const Addressed array =
        writes || Has(node.op, kReadsArray) ? Array(node, 0, writes) : Addressed();
    trace::VarList x;
    if (array.var) x.push_back(array.var);
    while (x.size() < node.operands.size()) x.push_back(Lanes(node.operands[x.size()], lanes));
    if (array.stride != 0) {
      Var& index = x[IndexPosition(node.op)];
      index = trace::Apply(Op::kAdd, index, OffsetIn(array, lanes));
    }
    if (writes) x[3] = ForAllMembers(node, x[3], lanes);

    if (HasSeveralResults(node.op)) {
      std::vector<Addressed>& results = results_[id];
      for (Var& result : trace::RecordSeveralAgain(trace::FormulaOf(node), x))
        results.push_back({std::move(result), array.stride});
      return;
    }
    const ScopedFlag order(Flag::kDeterministic, writes && (node.bits & 1) != 0);
    values_[id] = {RecordOne(node, x, array), array.stride};
  }

  // An effect runs once for each lane of its mask.
  Var ForAllMembers(const NodeCopy& node, const Var& mask, uint32_t lanes) const {
    return IsInLoop(node.var) ? mask : trace::Broadcast(mask, layout_.Total(lanes));
  }

  Var RecordOne(const NodeCopy& node, const trace::VarList& x, const Addressed& array) const {
    const bool stays_disjoint = node.op == Op::kScatter && (node.mode & kDisjoint) != 0 &&
                                array.stride != 0 && graph_.Varies(node.operands[0]) &&
                                !sparse_.Follows(node.operands[0]);
    if (!stays_disjoint) return trace::RecordAnyAgain(trace::FormulaOf(node), x);
    return trace::Scatter(trace::WritingOp(node, 0), x[0], x[1], x[2], x[3], /*disjoint=*/true);
  }

  void RecordCall(const NodeCopy& node, uint32_t lanes) {
    const absl::Span<const Function::Parameter> parameters = node.function->parameters();
    std::vector<Var> arguments;
    std::vector<uint32_t> strides;
    for (size_t i = 0; i < parameters.size(); ++i) {
      const Use use = parameters[i].use;
      const Var& operand = node.operands[1 + i];
      Addressed argument = use == Use::kLane   ? Addressed{Lanes(operand, lanes)}
                           : use == Use::kNone ? Addressed{operand}
                                               : Array(node, 1 + i, use == Use::kWrite);
      arguments.push_back(std::move(argument.var));
      strides.push_back(argument.stride);
    }
    std::vector<bool> chosen;
    for (size_t i = 0; i < parameters.size(); ++i) {
      chosen.push_back(strides[i] != 0);
      if (chosen[i]) arguments.push_back(OffsetIn({arguments[i], strides[i]}, lanes));
    }
    std::shared_ptr<const Function>& function = functions_[{node.function.get(), chosen}];
    if (function == nullptr) function = OffsetArrays(node.function, chosen);

    const Var guard = ForAllMembers(node, Lanes(node.operands[0], lanes), lanes);
    std::vector<Addressed>& results = results_[node.var.id()];
    for (Var& result : trace::RecordCall(function, guard, arguments)) {
      const uint32_t written = function->written(results.size());
      results.push_back({std::move(result), written == kNoParameter ? 0 : strides[written]});
    }
  }

  void RecordLoop(const NodeCopy& node, uint32_t lanes) {
    const LoopLayout layout(node.operands.size());
    trace::Body body;
    body.scope = Scope::Body(trace_state.scope);
    body.mask = trace::Parameter(body.scope.get(), trace::True(node.var.backend()));
    values_[node.operands[LoopLayout::kMask].id()] = {body.mask};
    std::vector<Var> initial;
    std::vector<Addressed> results;
    for (uint32_t i = 0; i < layout.states; ++i) {
      const Var& parameter = node.operands[layout.parameter(i)];
      results.push_back(IsWrittenArray(parameter)
                            ? Array(node, layout.initial(i), /*is_written=*/true)
                            : Addressed{Lanes(node.operands[layout.initial(i)], lanes)});
      initial.push_back(results[i].var);
      body.parameters.push_back(trace::Parameter(body.scope.get(), initial[i]));
      values_[parameter.id()] = {body.parameters[i], results[i].stride};
    }
    {
      const ScopedContext context(body.scope.get(), body.mask, /*strict=*/false);
      for (const NodeCopy* member : graph_.BodyOf(node)) {
        const ScopedOrigin origin(member->var.node()->origin);
        if (member->op != Op::kParameter) Record(*member, lanes);
      }
    }
    for (uint32_t i = 0; i < layout.states; ++i)
      body.results.push_back(Lanes(node.operands[layout.next(i)], lanes));
    body.results.push_back(Lanes(node.operands[layout.condition()], lanes));

    const trace::LoopOptions options = {.hint = static_cast<LoopHint>(node.mode),
                                        .width = IsInLoop(node.var) ? 1 : layout_.Total(lanes),
                                        .is_replay = true};
    trace::Loop loop =
        trace::MakeLoop(body, initial, Lanes(node.operands[LoopLayout::kEntry], lanes), options);
    for (uint32_t i = 0; i < layout.states; ++i) results[i].var = std::move(loop.results[i]);
    results_[node.var.id()] = std::move(results);
  }

  // The body of an iteration for the batch. States that do not vary stay as they are.
  schedule::IterationBody BatchBody(const IterationPlan& plan) {
    const MemberIteration& member = plan.body;
    Batcher inner(layout_.size(), plan.graph, plan.sums.value());
    schedule::IterationBody body = {member.number, member.states, member.next, {}};
    for (size_t i = 0; i < body.states.size(); ++i) {
      if (!member.state_varies[i]) continue;
      const Var& state = member.states[i];
      body.states[i] =
          trace::Placeholder(state.backend(), state.type(),
                             plan.is_pooled[i] ? state.width() : layout_.Total(state.width()));
      if (plan.is_pooled[i]) {
        inner.sums_[state.id()] = body.states[i];
      } else {
        inner.Bind({state, body.states[i]});
      }
    }
    for (const auto& [placeholder, operand] : member.operands)
      inner.Bind({placeholder, Stacked(operand)});
    inner.Run();
    for (size_t i = 0; i < body.states.size(); ++i) {
      if (!member.state_varies[i]) continue;
      body.next[i] =
          plan.is_pooled[i] ? inner.Summed(member.next[i]) : inner.Stacked(member.next[i]);
    }
    return body;
  }

  void RecordIteration(const NodeCopy& node) {
    const IterationPlan& plan = plan_.PlanOf(node);
    const Iteration& iteration = plan.body.iteration;
    const std::vector<bool>& varies = plan.body.state_varies;
    schedule::IterationBody body = BatchBody(plan);
    const uint32_t carried = iteration.states() - iteration.blank;
    std::vector<Var> initial;
    for (uint32_t i = 0; i < carried; ++i) {
      const Var& first = node.operands[i];
      initial.push_back(plan.is_pooled[i] ? Summed(first) : varies[i] ? Stacked(first) : first);
    }
    Var count = iteration.has_count ? node.operands.back() : Var();
    if (count && graph_.Varies(count)) count = trace::Reduce(ReduceOp::kMax, Stacked(count));
    Trips trips = iteration.trips;
    const bool needs_any = trips.condition && varies[*trips.condition];
    if (needs_any) {
      // A further state says whether any member goes on.
      const uint32_t own = std::exchange(*trips.condition, carried);
      initial.push_back(trace::Reduce(ReduceOp::kOr, initial[own]));
      body.next.insert(body.next.begin() + carried, trace::Reduce(ReduceOp::kOr, body.next[own]));
      body.states.insert(body.states.begin() + carried,
                         trace::Placeholder(node.var.backend(), Type::kBool, 1));
    }
    std::vector<Var> last = schedule::RecordIteration(body, initial, count, std::move(trips));
    if (needs_any) last.erase(last.begin() + carried);
    std::vector<Addressed>& results = results_[node.var.id()];
    for (size_t i = 0; i < last.size(); ++i)
      results.push_back({varies[i] ? last[i] : layout_.Tiled(last[i])});
  }

  BatchLayout layout_;
  const MemberGraph& graph_;
  const SumPlan& plan_;
  SparseMembers sparse_;
  // These are by the id of the member's node.
  absl::flat_hash_map<uint64_t, Addressed> values_;
  absl::flat_hash_map<uint64_t, std::vector<Addressed>> results_;
  absl::flat_hash_map<uint64_t, Var> sums_;
  absl::node_hash_map<std::pair<uint64_t, uint32_t>, Var> widened_;  // And by the lanes.
  std::map<std::pair<const Function*, std::vector<bool>>, std::shared_ptr<const Function>>
      functions_;
};

}  // namespace

std::vector<Var> Batch(uint32_t size, absl::Span<const BatchInput> inputs,
                       absl::Span<const BatchOutput> outputs) {
  std::vector<Var> results;
  if (size == 0) {
    for (const auto& [value, is_summed] : outputs)
      results.push_back(
          trace::Literal(value.backend(), value.type(), 0, is_summed ? value.width() : 0));
    return results;
  }
  const ScopedContext context(nullptr, Var(), /*strict=*/false);
  std::vector<Var> placeholders;
  for (const BatchInput& input : inputs) placeholders.push_back(input.placeholder);
  std::vector<Var> roots;
  std::vector<Var> stacked;
  std::vector<Var> summed;
  for (const auto& [value, is_summed] : outputs) {
    if (IsInLoop(value)) FailInternal("a value of a loop is batched");
    roots.push_back(value);
    (is_summed ? summed : stacked).push_back(value);
  }
  const MemberGraph graph(placeholders, roots);
  const SumPlan plan(graph, stacked, summed);
  Batcher batcher(size, graph, plan);
  for (const BatchInput& input : inputs) batcher.Bind(input);
  batcher.Run();
  for (const auto& [value, is_summed] : outputs) {
    const Var result = is_summed ? batcher.Summed(value) : batcher.Stacked(value);
    results.push_back(result.scope() == nullptr ? result : trace::MoveTo(result, nullptr));
  }
  return results;
}

}  // namespace tracejit::transform
