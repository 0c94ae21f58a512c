#include "ir/transform/batch_sums.h"

#include <algorithm>

namespace tracejit::transform {
namespace {

using trace::NodeCopy;

std::vector<Var> VaryingPlaceholders(const MemberIteration& body) {
  std::vector<Var> placeholders;
  for (size_t i = 0; i < body.states.size(); ++i) {
    if (body.state_varies[i]) placeholders.push_back(body.states[i]);
  }
  for (const auto& [placeholder, operand] : body.operands) placeholders.push_back(placeholder);
  return placeholders;
}

}  // namespace

IterationPlan::IterationPlan(MemberIteration member, std::vector<bool> candidates)
    : body(std::move(member)),
      graph(VaryingPlaceholders(body), body.next),
      is_pooled(std::move(candidates)) {
  for (bool changed = true; std::exchange(changed, false);) {
    std::vector<Var> stacked;
    std::vector<Var> summed;
    std::vector<Var> pooled;
    for (size_t i = 0; i < is_pooled.size(); ++i) {
      is_pooled[i] = is_pooled[i] && body.state_varies[i] && !body.is_masked;
      (is_pooled[i] ? summed : stacked).push_back(body.next[i]);
      if (is_pooled[i]) pooled.push_back(body.states[i]);
    }
    sums.emplace(graph, stacked, summed, pooled);
    for (size_t i = 0; i < is_pooled.size(); ++i) {
      if (!is_pooled[i] || !sums->IsStacked(body.states[i])) continue;
      is_pooled[i] = false;
      changed = true;
    }
  }
}

SumPlan::SumPlan(const MemberGraph& graph, absl::Span<const Var> stacked,
                 absl::Span<const Var> summed, absl::Span<const Var> known_sums)
    : graph_(graph) {
  for (const Var& var : known_sums) gaining_.insert(var.id());
  for (const Var& var : stacked) stacked_.insert(var.id());
  for (const Var& var : summed) summed_.insert(var.id());
  for (const NodeCopy* node : graph.nodes()) {
    if (!summed.empty() && Gains(*node)) gaining_.insert(node->var.id());
  }
  for (size_t i = graph.nodes().size(); i-- > 0;) Plan(*graph.nodes()[i]);
}

std::optional<SumPlan::Positions> SumPlan::LinearOperands(const NodeCopy& node) const {
  if (!IsFloat(node.var.type()) || node.var.length() != 0) return std::nullopt;
  const auto varies = [&](size_t i) { return graph_.Varies(node.operands[i]); };
  const auto only_if = [](bool condition, Positions positions) {
    return condition ? std::optional(std::move(positions)) : std::nullopt;
  };
  // Of a product, unless both factors vary.
  const auto factor = [&] {
    return varies(0) && varies(1) ? Positions{} : Positions{varies(1) ? 1U : 0U};
  };
  switch (node.op) {
    case Op::kNeg:
    case Op::kCopy: return Positions{0};
    case Op::kCast: {
      const Type source = node.operands[0].type();
      return only_if(IsFloat(source) && SizeOf(source) >= SizeOf(node.var.type()), {0});
    }
    case Op::kAdd:
    case Op::kSub: return Positions{0, 1};
    case Op::kMul:
    case Op::kScale: return only_if(!factor().empty(), factor());
    case Op::kFma:
    case Op::kScaleAdd: {
      Positions positions = factor();
      positions.push_back(2);
      return positions;
    }
    case Op::kSelect:
    case Op::kMerge: return only_if(!varies(0), {1, 2});
    case Op::kGather: return only_if(!varies(1) && !varies(2), {0});
    case Op::kScatter:
    case Op::kOuterAdd: return only_if(trace::WritingOp(node, 0) == ReduceOp::kAdd, {0});
    case Op::kReduce:
    case Op::kRoutine: {
      const Routine routine = RoutineOf(node);
      if (routine.kind == Routine::Kind::kMatmul) return factor();
      return only_if(routine.op == ReduceOp::kAdd, {0});
    }
    default: return std::nullopt;
  }
}

// `versions` has those of the array so far, and gets those in the loop.
bool SumPlan::OnlyAddsTo(const NodeCopy& loop, absl::flat_hash_set<uint64_t>& versions) const {
  const auto is_version = [&](const Var& var) { return versions.contains(var.id()); };
  for (const NodeCopy* node : graph_.BodyOf(loop)) {
    if (node->op == Op::kLoop) {
      const LoopLayout layout(node->operands.size());
      for (uint32_t i = 0; i < layout.states; ++i) {
        if (is_version(node->operands[layout.initial(i)]))
          versions.insert(node->operands[layout.parameter(i)].id());
      }
      if (!OnlyAddsTo(*node, versions)) return false;
    } else if (node->op == Op::kResult) {
      if (IsWrittenArray(node->var) &&
          is_version(trace::PreviousVersion(graph_[node->operands[0]], node->bits))) {
        versions.insert(node->var.id());
      }
    } else {
      for (size_t i = 0; i < node->operands.size(); ++i) {
        if (!is_version(node->operands[i])) continue;
        if (node->op == Op::kAtomic || UseOf(node->op, i, node->function.get()) != Use::kWrite ||
            trace::WritingOp(*node, i) != ReduceOp::kAdd) {
          return false;
        }
        if (IsScatter(node->op)) versions.insert(node->var.id());
      }
    }
  }
  return true;
}

bool SumPlan::OnlyAddsTo(const NodeCopy& owner, uint32_t result) const {
  if (owner.op == Op::kCall)
    return trace::WritingOp(owner, PositionOfPrevious(owner, result)) == ReduceOp::kAdd;
  if (owner.op != Op::kLoop) return false;
  absl::flat_hash_set<uint64_t> versions = {
      owner.operands[LoopLayout(owner.operands.size()).parameter(result)].id()};
  return OnlyAddsTo(owner, versions);
}

bool SumPlan::Gains(const NodeCopy& node) const {
  if (node.op == Op::kResult) {
    if (graph_[node.operands[0]].op == Op::kIterate) return IsFloat(node.var.type());
    return IsWrittenArray(node.var) && IsFloat(node.var.type()) &&
           OnlyAddsTo(graph_[node.operands[0]], node.bits);
  }
  const std::optional<Positions> positions = LinearOperands(node);
  if (!positions) return false;
  return IsScatter(node.op) || positions->empty() || std::ranges::any_of(*positions, [&](size_t i) {
           return gaining_.contains(node.operands[i].id());
         });
}

void SumPlan::StackAllIn(const NodeCopy& loop) {
  for (const NodeCopy* node : graph_.BodyOf(loop)) {
    if (node->op == Op::kLoop) StackAllIn(*node);
    for (const Var& operand : node->operands) {
      if (!IsInLoop(operand)) stacked_.insert(operand.id());
    }
  }
}

void SumPlan::PlanIteration(const NodeCopy& node) {
  const uint64_t id = node.var.id();
  std::vector<bool> varies;
  for (const Var& operand : node.operands) varies.push_back(graph_.Varies(operand));
  const Iteration& iteration = IterationOf(node);
  std::vector<bool> candidates;
  candidates.reserve(iteration.states());
  for (uint32_t i = 0; i < iteration.states(); ++i) {
    candidates.push_back(summed_results_.contains(std::pair(id, i)) &&
                         !stacked_results_.contains(std::pair(id, i)));
  }
  const auto& plan = iterations_[id] =
      std::make_shared<IterationPlan>(MemberIteration(node, varies), std::move(candidates));
  for (size_t i = 0; i < iteration.states() - iteration.blank; ++i) {
    if (plan->is_pooled[i]) sums_taken_.emplace(id, i);
  }
}

// All users of the node have been planned.
void SumPlan::Plan(const NodeCopy& node) {
  const uint64_t id = node.var.id();
  if (!gaining_.contains(id)) stacked_.insert(id);
  if (node.op == Op::kIterate) {
    PlanIteration(node);
  } else if (node.op == Op::kResult && graph_[node.operands[0]].op == Op::kIterate) {
    (stacked_.contains(id) ? stacked_results_ : summed_results_)
        .emplace(node.operands[0].id(), node.bits);
  } else if (!stacked_.contains(id) && node.op == Op::kResult) {
    const NodeCopy& owner = graph_[node.operands[0]];
    sums_taken_.emplace(owner.var.id(), PositionOfPrevious(owner, node.bits));
  } else if (!stacked_.contains(id)) {
    for (const size_t i : LinearOperands(node).value_or(Positions())) sums_taken_.emplace(id, i);
  }
  if (node.op == Op::kLoop) StackAllIn(node);
  for (size_t i = 0; i < node.operands.size(); ++i)
    (TakesSum(node, i) ? summed_ : stacked_).insert(node.operands[i].id());
}

}  // namespace tracejit::transform
