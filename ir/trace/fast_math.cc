#include "ir/trace/fast_math.h"

#include <cmath>

#include "ir/base/op.h"
#include "ir/base/scalar.h"

namespace tracejit::trace {
namespace {

// Enough for `x - float(int(x))`, and for `x` less its maximum along an axis.
constexpr int kLongestChain = 3;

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

Var LiteralLike(Graph& graph, const Node& like, double value) {
  NodeSpec spec = SpecLike(Op::kLiteral, like);
  spec.bits = FromDouble(like.type, value);
  return graph.FindOrAdd(spec, {});
}

Var Negated(Graph& graph, Node* x) {
  return x->is_literal ? LiteralLike(graph, *x, -ToDouble(x->type, x->bits))
                       : Add(graph, SpecLike(Op::kNeg, *x), {x});
}

// Whether `x` comes from `source` alone, as its floor or its maximum does. Their difference must
// not see more digits of `source` than `x` did.
bool ComesFrom(const Node* x, const Node* source) {
  for (int i = 0; i < kLongestChain && x != source; ++i) {
    if (x->operands().empty() || Info(x->op).arity > 1) return false;
    x = x->operands()[0];
  }
  return x == source;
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
Var Quotient(NodeSpec spec, Node* dividend, Node* divisor) {
  Var reciprocal;
  Graph graph;
  if (divisor->is_literal) {
    const double value = 1 / ToDouble(spec.type, divisor->bits);
    if (!std::isnormal(static_cast<float>(value))) return {};
    reciprocal = LiteralLike(graph, *divisor, value);
  } else {
    NodeSpec inverse = SpecLike(Op::kRcp, *divisor);
    inverse.mode = kApproximate;
    reciprocal = Add(graph, inverse, {divisor});
  }
  const bool is_one = dividend->is_literal && dividend->bits == FromInt(spec.type, 1);
  if (is_one && !divisor->is_literal && divisor->width == spec.width &&
      divisor->scope == spec.scope)
    return reciprocal;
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
