#include "ir/transform/one_hot.h"

#include <cstdint>

#include "ir/base/flags.h"
#include "ir/registry/graph.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"

namespace tracejit::transform {
namespace {

constexpr int kMostFactors = 8;

bool IsLanes(const Var& var) {
  const Graph graph;
  return var.node()->op == Op::kLane;
}

Var Search(const MemberGraph& graph, const Var& vector, int depth) {
  if (depth > kMostFactors || !graph.Varies(vector)) return {};
  const trace::NodeCopy& node = graph[vector];
  const trace::VarList& x = node.operands;
  const auto of = [&](size_t i) {
    return x[i].width() == vector.width() ? Search(graph, x[i], depth + 1) : Var();
  };
  switch (node.op) {
    case Op::kEq:
      for (size_t i = 0; i < 2; ++i) {
        if (IsLanes(x[i]) && x[1 - i].width() == 1) return x[1 - i];
      }
      return {};
    case Op::kCast:
    case Op::kCopy:
    case Op::kNeg:
    case Op::kDiv: return of(0);
    case Op::kMul:
    case Op::kScale:
    case Op::kScale2: return graph.Varies(x[0]) ? of(0) : of(1);
    default: return {};
  }
}

}  // namespace

Var HotLaneOf(const MemberGraph& graph, const Var& vector) {
  return HasFlag(Flag::kFastMath) ? Search(graph, vector, 0) : Var();
}

Var ScaledRows(const BatchLayout& layout, const Routine& product, size_t position,
               const Var& vectors, const Var& hot_lanes, const Var& matrix) {
  const auto with = [](Op op, const Var& a, uint32_t b) {
    return trace::Apply(op, a, trace::LiteralLike(a, b));
  };
  const BackendId backend = matrix.backend();
  const uint32_t width = position == 0 ? product.inner : product.outer;
  const Var start = with(Op::kMul, layout.Members(backend, 1), product.length);
  const Var factors = trace::Gather(vectors, trace::Apply(Op::kAdd, start, hot_lanes),
                                    with(Op::kLt, hot_lanes, product.length));

  const Var hot = layout.Spread(with(Op::kMin, hot_lanes, product.length - 1), width);
  const Var column = layout.Tiled(trace::Lanes(backend, width));
  const bool by_rows = position == 0 ? !product.transpose_b : product.transpose_a;
  const Var index = by_rows ? trace::Apply(Op::kAdd, with(Op::kMul, hot, width), column)
                            : trace::Apply(Op::kAdd, with(Op::kMul, column, product.length), hot);
  return trace::Apply(Op::kMul, layout.Spread(trace::Broadcast(factors, layout.size()), width),
                      trace::Gather(matrix, index, trace::True(backend)));
}

}  // namespace tracejit::transform
