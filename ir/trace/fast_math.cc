#include "ir/trace/fast_math.h"

#include <cstddef>

#include "absl/container/inlined_vector.h"
#include "ir/base/op.h"
#include "ir/base/scalar.h"

namespace tracejit::trace {
namespace {

// How many nodes are searched for a product among what its addend is computed from.
constexpr size_t kMostSearched = 32;

Var Add(Graph& graph, const NodeSpec& spec, absl::Span<Node* const> operands) {
  return HasFlag(Flag::kValueNumbering) ? graph.FindOrAdd(spec, operands)
                                        : graph.Add(spec, operands);
}

NodeSpec SpecLike(Op op, const Node& like) {
  return {.op = op,
          .type = like.type,
          .backend = like.backend,
          .width = like.width,
          .scope = like.scope};
}

Var Negated(Graph& graph, Node* x) {
  if (!x->is_literal) return Add(graph, SpecLike(Op::kNeg, *x), {x});
  NodeSpec spec = SpecLike(Op::kLiteral, *x);
  spec.bits = FromDouble(x->type, -ToDouble(x->type, x->bits));
  return graph.FindOrAdd(spec, {});
}

// Whether `x` is plainly computed from `source`, as its floor, its maximum or its clipped value is.
// Their difference must not see more digits of `source` than `x` did. Fusing would save nothing.
bool ComesFrom(const Node* x, const Node* source) {
  absl::InlinedVector<const Node*, kMostSearched> found = {x};
  for (size_t i = 0; i < found.size(); ++i) {
    if (found[i] == source) return true;
    for (const Node* operand : found[i]->operands()) {
      if (operand == source) return true;
      if (operand->id > source->id && found.size() < kMostSearched) found.push_back(operand);
    }
  }
  return false;
}

Var Fused(NodeSpec spec, absl::Span<Node* const> operands) {
  const bool subtracts = spec.op == Op::kSub;
  Var negated;
  Graph graph;
  // Rounded alike, the two sides of a cross product or a determinant cancel where they should.
  if (subtracts && operands[0]->op == Op::kMul && operands[1]->op == Op::kMul) return {};
  for (const int i : {1, 0}) {
    const Node* product = operands[i];
    Node* addend = operands[1 - i];
    // A product from outside of a loop, or of width 1, is computed less often than the sum.
    if (product->op != Op::kMul || product->scope != spec.scope || product->width != spec.width ||
        ComesFrom(addend, product)) {
      continue;
    }
    Node* a = product->operands()[0];
    Node* b = product->operands()[1];
    if (subtracts) {
      Node*& changed = i == 0 ? addend : a->is_literal ? a : b;
      negated = Negated(graph, changed);
      changed = negated.node();
    }
    spec.op = Op::kFma;
    return Add(graph, spec, {a, b, addend});
  }
  return {};
}

// Quotients by one divisor share its reciprocal, which also leaves any loop that it can.
// Those by a literal stay exact, since programs count cells and steps with them.
Var Quotient(NodeSpec spec, Node* dividend, Node* divisor) {
  if (divisor->is_literal) return {};
  NodeSpec inverse = SpecLike(Op::kRcp, *divisor);
  inverse.mode = kApproximate;
  Var reciprocal;
  Graph graph;
  reciprocal = Add(graph, inverse, {divisor});
  const bool is_one = dividend->is_literal && dividend->bits == FromInt(spec.type, 1);
  if (is_one && divisor->width == spec.width && divisor->scope == spec.scope) return reciprocal;
  spec.op = Op::kMul;
  return Add(graph, spec, {dividend, reciprocal.node()});
}

}  // namespace

Var RecordFaster(NodeSpec spec, absl::Span<Node* const> operands) {
  if (spec.type != Type::kFloat32 && spec.type != Type::kFloat64) return {};
  if (spec.op == Op::kAdd || spec.op == Op::kSub) return Fused(spec, operands);
  if (spec.type != Type::kFloat32) return {};
  if (spec.op == Op::kDiv) return Quotient(spec, operands[0], operands[1]);
  if (!HasApproximation(spec.op)) return {};
  spec.mode = kApproximate;
  Graph graph;
  return Add(graph, spec, operands);
}

}  // namespace tracejit::trace
