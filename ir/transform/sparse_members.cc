#include "ir/transform/sparse_members.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "ir/base/flags.h"
#include "ir/base/routine.h"
#include "ir/registry/graph.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"
#include "ir/trace/stencil.h"

namespace tracejit::transform {
namespace {

using trace::Apply;
using trace::NodeCopy;

constexpr uint32_t kMostTerms = 32;
// A term costs about as much as so many lanes of a kernel, or so many rows of a dense product.
constexpr uint32_t kLanesPerTerm = 8;
constexpr uint32_t kRowsPerTerm = 64;

Var With(Op op, const Var& a, uint32_t b) { return Apply(op, a, trace::LiteralLike(a, b)); }

Var OrZero(const Var& mask, const Var& x) {
  return Apply(Op::kSelect, mask, x, trace::LiteralLike(x, 0));
}

// The lane in which `index` has the value `wanted`, if it counts the lanes up or down from some
// number. Otherwise empty.
Var LaneWith(Var index, Var wanted) {
  for (;;) {
    const std::vector<NodeCopy> nodes = trace::CopySubgraph({index}, [&](const Node& node) {
                                          return &node == index.node();
                                        }).value();
    const NodeCopy& node = nodes.front();
    if (node.op == Op::kLane) return wanted;
    if (node.op != Op::kAdd && node.op != Op::kMul) return {};
    const size_t wide = node.operands[0].is_literal() ? 1 : 0;
    const Var& number = node.operands[1 - wide];
    if (!number.is_literal() || (node.op == Op::kMul && !number.Is(~uint32_t{0}))) return {};
    wanted = With(node.op == Op::kAdd ? Op::kSub : Op::kMul, wanted, number.literal());
    index = node.operands[wide];
  }
}

// For each of `size` elements, one more than the active lane that has its index, or else 0. Empty
// unless there is at most one such lane.
Var Readers(const Var& index, const Var& mask, uint32_t size) {
  if (index.width() < 2 || !trace::IsKnownOneToOne(index, mask)) return {};
  const Var lanes = trace::Lanes(index.backend(), index.width());
  return trace::Scatter(ReduceOp::kNone, trace::Literal(index.backend(), Type::kUInt32, 0, size),
                        With(Op::kAdd, lanes, 1), index, mask);
}

}  // namespace

auto SparseMembers::TermsOf(const Var& var, uint32_t width) const -> std::optional<Terms> {
  if (var.Is(0)) return Terms();
  const auto found = vectors_.find(var.id());
  if (found == vectors_.end() || var.width() != width) return std::nullopt;
  return found->second.terms;
}

auto SparseMembers::Added(std::optional<Terms> a, const std::optional<Terms>& b)
    -> std::optional<Terms> {
  if (!a || !b) return std::nullopt;
  for (const Term& term : *b) {
    const auto same = std::ranges::find_if(*a, [&](const Term& other) {
      return other.position == term.position && other.is_present == term.is_present;
    });
    if (same == a->end()) {
      a->push_back(term);
    } else {
      same->value = Apply(Op::kAdd, same->value, term.value);
    }
  }
  return a;
}

auto SparseMembers::OneHot(const NodeCopy& cast, Stacker stacked) const -> std::optional<Terms> {
  const NodeCopy& mask = graph_[cast.operands[0]];
  for (size_t i = 0; i < 2 && mask.op == Op::kEq && HasFlag(Flag::kFastMath); ++i) {
    const Var& index = mask.operands[1 - i];
    if (index.type() != Type::kUInt32 || graph_.Varies(index) || mask.operands[i].width() != 1)
      continue;
    const Var position = LaneWith(index, stacked(mask.operands[i]));
    if (!position) continue;
    return Terms{
        {position, trace::LiteralLike(cast.var, 1), With(Op::kLt, position, cast.var.width())}};
  }
  return std::nullopt;
}

// Of the first two operands, by `op`.
auto SparseMembers::Product(Op op, const NodeCopy& node, Stacker stacked) const
    -> std::optional<Terms> {
  for (size_t i = 0; i < (op == Op::kDiv ? 1 : 2); ++i) {
    const Var& other = node.operands[1 - i];
    std::optional<Terms> terms = TermsOf(node.operands[i], node.var.width());
    if (!terms || (graph_.Varies(other) && other.width() != 1)) continue;
    for (Term& term : *terms) {
      const Var factor = graph_.Varies(other) ? stacked(other)
                         : other.width() == 1
                             ? other
                             : trace::Gather(other, term.position, term.is_present);
      term.value = i == 0 ? Apply(op, term.value, factor) : Apply(op, factor, term.value);
    }
    return terms;
  }
  return std::nullopt;
}

// A derivative divides as `x == 0 ? 0 : x / y`.
auto SparseMembers::GuardedQuotient(const NodeCopy& select) const -> std::optional<Terms> {
  const trace::VarList& x = select.operands;
  std::optional<Terms> terms = TermsOf(x[2], select.var.width());
  if (!terms || !x[1].Is(0) || !graph_.Varies(x[2])) return std::nullopt;
  const NodeCopy& test = graph_[x[0]];
  const NodeCopy& quotient = graph_[x[2]];
  if (test.op != Op::kEq || quotient.op != Op::kDiv || !test.operands[1].Is(0) ||
      test.operands[0] != quotient.operands[0]) {
    return std::nullopt;
  }
  const Terms dividends = TermsOf(test.operands[0], select.var.width()).value();
  for (size_t k = 0; k < dividends.size(); ++k) {
    Var& value = (*terms)[k].value;
    value = OrZero(With(Op::kNe, dividends[k].value, 0), value);
  }
  return terms;
}

auto SparseMembers::Selected(const NodeCopy& node) const -> std::optional<Terms> {
  const Var& mask = node.operands[0];
  if (graph_.Varies(mask)) return GuardedQuotient(node);
  const auto side = [&](size_t i) {
    std::optional<Terms> terms = TermsOf(node.operands[i], node.var.width());
    for (size_t k = 0; terms && k < terms->size(); ++k) {
      Term& term = (*terms)[k];
      const Var holds = trace::Gather(mask, term.position, term.is_present);
      term.is_present = i == 1 ? holds : Apply(Op::kXor, term.is_present, holds);
    }
    return terms;
  };
  return Added(side(1), side(2));
}

auto SparseMembers::Gathered(const NodeCopy& node) const -> std::optional<Terms> {
  const trace::VarList& x = node.operands;
  std::optional<Terms> terms = TermsOf(x[0], x[0].width());
  if (!terms || graph_.Varies(x[1]) || graph_.Varies(x[2])) return std::nullopt;
  const Var readers = Readers(x[1], x[2], x[0].width());
  if (!readers) return std::nullopt;
  for (Term& term : *terms) {
    const Var reader = trace::Gather(readers, term.position, term.is_present);
    term.position = With(Op::kSub, reader, 1);
    term.is_present = With(Op::kNe, reader, 0);
  }
  return terms;
}

auto SparseMembers::Scattered(const NodeCopy& node, Stacker stacked) const -> std::optional<Terms> {
  const trace::VarList& x = node.operands;
  const ReduceOp op = trace::WritingOp(node, 0);
  const uint32_t lanes = trace::LaneSpec("scatter", {&x[1], &x[2], &x[3]}).width;
  std::optional<Terms> kept = TermsOf(x[0], x[0].width());
  std::optional<Terms> written = TermsOf(x[1], lanes);
  if (!written && lanes == 1 && graph_.Varies(x[1]))
    written = Terms{{trace::LiteralLike(x[2], 0), stacked(x[1]), trace::True(x[1].backend())}};
  if (!kept || !written || graph_.Varies(x[2]) || graph_.Varies(x[3])) return std::nullopt;
  if (op != ReduceOp::kAdd) {
    const Var writers = op == ReduceOp::kNone ? Readers(x[2], x[3], x[0].width()) : Var();
    if (!writers) return std::nullopt;
    for (Term& term : *kept) {
      const Var writer = trace::Gather(writers, term.position, term.is_present);
      term.is_present = Apply(Op::kAnd, term.is_present, With(Op::kEq, writer, 0));
    }
  }
  for (Term& term : *written) {
    term.is_present = trace::Gather(x[3], term.position, term.is_present);
    term.position = trace::Gather(x[2], term.position, term.is_present);
  }
  return Added(std::move(kept), written);
}

auto SparseMembers::Follow(const NodeCopy& node, Stacker stacked) const -> std::optional<Terms> {
  const auto operand = [&](size_t i) { return TermsOf(node.operands[i], node.var.width()); };
  const auto mapped = [&](size_t i, Op op) {
    std::optional<Terms> terms = operand(i);
    for (size_t k = 0; terms && k < terms->size(); ++k) {
      Var& value = (*terms)[k].value;
      value = trace::RecordAgain({op, node.var.type()}, {value});
    }
    return terms;
  };
  if (node.op == Op::kCast && node.operands[0].type() == Type::kBool) return OneHot(node, stacked);
  if (vectors_.empty()) return std::nullopt;
  switch (node.op) {
    case Op::kCast:
    case Op::kCopy:
    case Op::kNeg: return mapped(0, node.op);
    case Op::kAdd: return Added(operand(0), operand(1));
    case Op::kSub: return Added(operand(0), mapped(1, Op::kNeg));
    case Op::kMul:
    case Op::kDiv:
    case Op::kScale:
    case Op::kScale2: return Product(node.op, node, stacked);
    case Op::kFma: return Added(Product(Op::kMul, node, stacked), operand(2));
    case Op::kScaleAdd: return Added(Product(Op::kScale, node, stacked), operand(2));
    case Op::kSelect:
    case Op::kMerge: return Selected(node);
    case Op::kGather: return Gathered(node);
    case Op::kScatter: return Scattered(node, stacked);
    default: return std::nullopt;
  }
}

Var SparseMembers::Dense(const Terms& terms, const Var& like) const {
  const Var start = With(Op::kMul, layout_.Members(like.backend(), 1), like.width());
  Var dense = trace::Literal(like.backend(), like.type(), 0, layout_.Total(like.width()));
  for (const auto& [position, value, is_present] : terms)
    dense =
        trace::Scatter(ReduceOp::kAdd, dense, value, Apply(Op::kAdd, start, position), is_present);
  return dense;
}

Var SparseMembers::Sum(const Var& vector) const {
  const std::optional<Terms> terms = TermsOf(vector, vector.width());
  if (!terms) return {};
  Var sum = trace::LiteralLike(vector, 0);
  for (const Term& term : *terms) sum = Apply(Op::kAdd, sum, OrZero(term.is_present, term.value));
  return sum;
}

// Of one shared matrix with one vector.
Var SparseMembers::MatrixProduct(const NodeCopy& node) const {
  const Routine product = RoutineOf(node);
  const bool is_left = graph_.Varies(node.operands[0]);
  const Var& matrix = node.operands[is_left ? 1 : 0];
  const std::optional<Terms> terms = TermsOf(node.operands[is_left ? 0 : 1], product.length);
  if (!terms || graph_.Varies(matrix) || terms->size() > 1 + product.length / kRowsPerTerm)
    return {};

  const uint32_t width = node.var.width();
  const bool by_rows = is_left ? !product.transpose_b : product.transpose_a;
  const Var column = layout_.Tiled(trace::Lanes(matrix.backend(), width));
  Var sum = trace::LiteralLike(matrix, 0);
  for (const Term& term : *terms) {
    const auto spread = [&](const Var& x) {
      return layout_.Spread(trace::Broadcast(OrZero(term.is_present, x), layout_.size()), width);
    };
    const Var row = spread(term.position);
    const Var index = by_rows ? Apply(Op::kAdd, With(Op::kMul, row, width), column)
                              : Apply(Op::kAdd, With(Op::kMul, column, product.length), row);
    sum = Apply(Op::kScaleAdd, spread(term.value),
                trace::Gather(matrix, index, trace::True(matrix.backend())), sum);
  }
  return sum;
}

Var SparseMembers::Visit(const NodeCopy& node, Stacker stacked) {
  if (HasSeveralResults(node.op) || !IsFloat(node.var.type()) || node.var.length() != 0) return {};
  if (node.op == Op::kReduce)
    return RoutineOf(node).op == ReduceOp::kAdd ? Sum(node.operands[0]) : Var();
  if (node.op == Op::kRoutine)
    return RoutineOf(node).kind == Routine::Kind::kMatmul ? MatrixProduct(node) : Var();

  std::optional<Terms> terms = Follow(node, stacked);
  if (!terms || terms->size() > std::clamp(node.var.width() / kLanesPerTerm, 1U, kMostTerms))
    return {};
  const bool has_moved = Has(node.op, kReadsArray | kWritesArray) ||
                         std::ranges::any_of(node.operands, [&](const Var& x) {
                           const auto found = vectors_.find(x.id());
                           return found != vectors_.end() && found->second.has_moved;
                         });
  const Var dense = has_moved ? Dense(*terms, node.var) : Var();
  vectors_[node.var.id()] = {*std::move(terms), has_moved};
  return dense;
}

}  // namespace tracejit::transform
