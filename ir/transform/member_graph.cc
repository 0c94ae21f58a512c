#include "ir/transform/member_graph.h"

#include <algorithm>

#include "ir/transform/member_iteration.h"

namespace tracejit::transform {
namespace {

using trace::NodeCopy;

uint32_t WidestStep(const Procedure& procedure) {
  uint32_t widest = 0;
  for (const Step& step : procedure.body.steps) {
    if (step.op != Op::kData)
      widest = std::max(widest, procedure.bindings.widths[step.width_class]);
  }
  for (const auto& inner : procedure.bindings.iterations)
    widest = std::max(widest, WidestStep(inner->procedure));
  return widest;
}

}  // namespace

MemberGraph::MemberGraph(absl::Span<const Var> placeholders, absl::Span<const Var> roots) {
  uint64_t first = ~uint64_t{0};
  for (const Var& placeholder : placeholders) {
    varying_.insert(placeholder.id());
    first = std::min(first, placeholder.id());
  }
  copies_ = *trace::CopySubgraph(roots, [&](const Node& node) {
    return (node.is_abstract && node.id >= first) || Scope::BodyOf(node.scope) != nullptr;
  });
  for (const NodeCopy& node : copies_) {
    if (std::ranges::any_of(node.operands, [&](const Var& x) { return Varies(x); }))
      varying_.insert(node.var.id());
    if (IsInLoop(node.var) || Varies(node.var))
      bodies_[Scope::BodyOf(node.var.scope())].push_back(&node);
  }
}

absl::Span<const NodeCopy* const> MemberGraph::BodyOf(const Scope* scope) const {
  const auto found = bodies_.find(scope);
  if (found == bodies_.end()) return {};
  return found->second;
}

const NodeCopy& MemberGraph::operator[](const Var& var) const {
  return *std::ranges::partition_point(
      copies_, [&](const NodeCopy& node) { return node.var.id() < var.id(); });
}

uint32_t MemberGraph::Widest() const {
  uint32_t widest = 0;
  for (const NodeCopy* node : nodes()) {
    widest = std::max(widest, node->var.width());
    if (node->op == Op::kIterate)
      widest = std::max(widest, WidestStep(IterationOf(*node).procedure));
    if (!IsScatter(node->op)) continue;
    for (const Var& operand : node->operands) widest = std::max(widest, operand.width());
  }
  return widest;
}

Routine RoutineOf(const NodeCopy& node) {
  // An abstract node is never evaluated, so this needs no lock.
  if (node.op == Op::kRoutine) return node.var.node()->extra->routine;
  return {.kind = Routine::Kind::kReduce,
          .type = node.var.type(),
          .op = static_cast<ReduceOp>(node.mode),
          .length = node.operands[0].width()};
}

}  // namespace tracejit::transform
