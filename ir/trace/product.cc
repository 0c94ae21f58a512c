#include "ir/trace/product.h"

#include <initializer_list>

#include "ir/base/error.h"
#include "ir/base/flags.h"
#include "ir/registry/graph.h"
#include "ir/registry/scope.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"

namespace tracejit::trace {
namespace {

constexpr const char* kCall = "nn.matvec";

void CheckShape(const MatrixShape& shape, size_t rows, size_t columns) {
  const auto fits = [](uint32_t side) { return side >= 1 && side <= MatrixShape::kLongestSide; };
  if (!fits(shape.rows) || !fits(shape.columns) || shape.stride > MatrixShape::kLargestStride ||
      shape.rows != rows || shape.columns != columns) {
    FailInternal("a product has the shape ", shape.rows, " x ", shape.columns, " with the stride ",
                 shape.stride, ", and vectors of ", rows, " and ", columns);
  }
}

// Checks the operands that belong to lanes.
NodeSpec SpecOf(Op op, const Var& array, const Var& offset, const Var& mask,
                std::initializer_list<absl::Span<const Var>> vectors) {
  const Type type = ProductType(array.type());
  std::vector<const Var*> lanes = {&offset, &mask};
  bool fits = IsFloat(type) && offset.type() == Type::kUInt32 && mask.type() == Type::kBool;
  for (const absl::Span<const Var> vector : vectors) {
    for (const Var& element : vector) {
      fits &= element.type() == type;
      lanes.push_back(&element);
    }
  }
  if (!fits) FailInternal("an operand of ", Name(op), " has the wrong type");
  NodeSpec spec = LaneSpec(kCall, lanes);
  spec.op = op;
  spec.type = type;
  return spec;
}

void AppendNodes(absl::Span<const Var> vars, std::vector<Node*>& nodes) {
  for (const Var& var : vars) nodes.push_back(var.node());
}

}  // namespace

std::vector<Var> MatVec(const Var& array, const MatrixShape& shape, const Var& offset,
                        const Var& mask, absl::Span<const Var> x) {
  CheckShape(shape, shape.rows, x.size());
  NodeSpec spec = SpecOf(Op::kMatVec, array, offset, mask, {x});
  const Var source = AddressedArray(kCall, array, spec, /*writes=*/false);
  std::vector<Var> results(shape.rows);
  if (mask.Is(0) || spec.width == 0) {
    results.assign(shape.rows, Literal(spec.backend, spec.type, 0, Extent::Free(spec.width)));
    return results;
  }
  // In a function such an array is a single number, which has no elements to read.
  if (source.is_literal()) {
    const Var weight = Cast(Literal(spec.backend, source.type(), source.literal()), spec.type);
    const Var zero = LiteralLike(weight, 0);
    Var sum = zero;
    for (const Var& element : x) sum = Apply(Op::kFma, weight, element, sum);
    results.assign(shape.rows,
                   Broadcast(Apply(Op::kSelect, mask, sum, zero), Extent::Free(spec.width)));
    return results;
  }
  std::vector<Node*> operands = {source.node(), offset.node(), mask.node()};
  AppendNodes(x, operands);
  spec.bits = static_cast<uint32_t>(shape.Pack());
  spec.result_count = shape.rows;

  Var product;
  Graph graph;
  product = graph.Add(spec, operands);
  spec.op = Op::kResult;
  for (spec.bits = 0; spec.bits < shape.rows; ++spec.bits) {
    results[spec.bits] = graph.Add(spec, {product.node()});
  }
  return results;
}

Var OuterAdd(const Var& array, const MatrixShape& shape, const Var& offset, const Var& mask,
             absl::Span<const Var> a, absl::Span<const Var> b) {
  if (shape.transposed) return OuterAdd(array, shape.Transposed(), offset, mask, b, a);
  CheckShape(shape, a.size(), b.size());
  NodeSpec spec = SpecOf(Op::kOuterAdd, array, offset, mask, {a, b});
  // In a loop, it is the write that tells an array from the state of a lane.
  if ((mask.Is(0) || spec.width == 0) && Scope::BodyOf(Expose(array).scope()) == nullptr) {
    return Expose(array);
  }
  const Var target = AddressedArray(kCall, array, spec, /*writes=*/true);
  spec.type = target.type();
  spec.mode = static_cast<uint8_t>(ReduceOp::kAdd);
  spec.bits = static_cast<uint32_t>(shape.Pack()) | (HasFlag(Flag::kDeterministic) ? 1 : 0);
  spec.width = target.free_width();
  spec.is_version = true;
  spec.scope = Scope::BodyOf(spec.scope);
  std::vector<Node*> operands = {target.node(), a[0].node(), offset.node(), mask.node()};
  AppendNodes(a.subspan(1), operands);
  AppendNodes(b, operands);
  return Graph().Add(spec, operands);
}

std::vector<Var> RecordProductAgain(Op op, Bits bits, absl::Span<const Var> x) {
  const MatrixShape shape = MatrixShape::OfNode(op, bits, x.size());
  if (op == Op::kMatVec) return MatVec(x[0], shape, x[1], x[2], x.last(shape.columns));
  std::vector<Var> a = {x[1]};
  a.insert(a.end(), x.begin() + 4, x.end() - shape.columns);
  return {OuterAdd(x[0], shape, x[2], x[3], a, x.last(shape.columns))};
}

}  // namespace tracejit::trace
