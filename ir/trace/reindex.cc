#include "ir/trace/reindex.h"

#include <atomic>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "ir/base/origin.h"
#include "ir/base/scalar.h"
#include "ir/registry/graph.h"
#include "ir/registry/scope.h"
#include "ir/trace/builder.h"
#include "ir/trace/subgraph.h"

namespace tracejit::trace {
namespace {

// Each gather repeats the formula, so a long one is better stored.
constexpr size_t kLongestFormula = 32;

}  // namespace

Var FormulaAt(const Var& array, const Var& index) {
  if (array.node()->depth.load(std::memory_order_relaxed) > kLongestFormula) return {};
  bool is_formula = true;
  const auto nodes = CopySubgraph(
      {array},
      [&](const Node& node) {
        if (node.width == 1 || node.is_literal) return false;
        is_formula &= node.op == Op::kLane || (node.op == Op::kCopy && node.mode < kOpaque) ||
                      Info(node.op).kind == OpKind::kPrimitive;
        return is_formula;
      },
      kLongestFormula);
  if (!nodes || !is_formula) return {};

  absl::flat_hash_map<uint64_t, Var> moved;
  const auto at_index = [&](const Var& var) {
    if (var.is_literal()) return Literal(var.backend(), var.type(), var.literal());
    return var.free_width() == 1 ? var : moved.at(var.id());
  };
  for (const NodeCopy& node : *nodes) {
    const ScopedOrigin origin(node.var.node()->origin);
    VarList operands;
    for (const Var& operand : node.operands) operands.push_back(at_index(operand));
    moved[node.var.id()] = node.op == Op::kLane ? index : RecordAgain(FormulaOf(node), operands);
  }
  return Broadcast(at_index(array), Extent::Free(index.free_width()));
}

View AsView(const Var& array) {
  View view;
  Graph graph;
  const Node& node = *array.node();
  if (node.op == Op::kGather && node.operands()[2]->is_literal && node.operands()[2]->bits == 1) {
    view.source = graph.Share(node.operands()[0]);
    view.index = graph.Share(node.operands()[1]);
  }
  return view;
}

Multiple AsMultiple(const Var& array) {
  Multiple multiple;
  {
    Graph graph;
    const Node& node = *array.node();
    if (node.op == Op::kNeg) multiple.array = graph.Share(node.operands()[0]);
    for (size_t i = 0; node.op == Op::kMul && i < 2 && !multiple.array; ++i) {
      Node* factor = node.operands()[i];
      if (!factor->is_literal || !std::isfinite(ToDouble(node.type, factor->bits)) ||
          factor->width != 1) {
        continue;
      }
      multiple.array = graph.Share(node.operands()[1 - i]);
      multiple.factor = graph.Share(factor);
    }
  }
  if (multiple.array && !multiple.factor) multiple.factor = LiteralLike(array, -1);
  return multiple;
}

bool IsOneToOne(const Var& index) {
  const Graph graph;
  uint64_t stride = 1;
  for (const Node* node = index.node(); stride == 1 || stride * index.width() <= kMaxWidth;) {
    if (node->op == Op::kLane) return true;
    if (node->op == Op::kCast && SizeOf(node->type) >= 4 && IsInteger(node->operands()[0]->type)) {
      node = node->operands()[0];
      continue;
    }
    if (node->op != Op::kAdd && node->op != Op::kSub && node->op != Op::kMul) return false;
    const size_t wide = node->operands()[0]->width == 1 ? 1 : 0;
    const Node* other = node->operands()[1 - wide];
    if (other->width != 1) return false;
    if (node->op == Op::kMul) {
      if (!other->is_literal || other->bits == 0 || other->bits > kMaxWidth / stride) return false;
      stride *= other->bits;
    }
    node = node->operands()[wide];
  }
  return false;
}

Var IncrementOf(const Var& next, const Var& parameter) {
  Graph graph;
  const Node& node = *next.node();
  if (node.op != Op::kAdd || !IsInteger(node.type)) return {};
  for (size_t i = 0; i < 2; ++i) {
    Node* step = node.operands()[1 - i];
    if (node.operands()[i] == parameter.node() && !Scope::Within(step->scope, parameter.scope())) {
      return graph.Share(step);
    }
  }
  return {};
}

}  // namespace tracejit::trace
