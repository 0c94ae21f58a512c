// The CPU has microkernels for products in Float32, which need a packet of lanes. On a GPU, in a
// scalar kernel and in Float64, a product becomes a loop over the rows of its matrix instead, which
// keeps the other vector in registers. Both give the same results of a kMatVec.

#include <algorithm>
#include <vector>

#include "ir/base/matrix_shape.h"
#include "ir/schedule/lowering.h"

namespace tracejit::schedule {
namespace {

// A turn of the loop takes several rows, whose sums do not wait for each other, unless its code
// would have more terms than this.
constexpr uint32_t kMostRowsAtOnce = 4;
constexpr uint32_t kMostTermsAtOnce = 128;

struct Matrix {
  uint32_t slot;
  Type type;  // Of the buffer.
  MatrixShape shape;
  ValueId offset;
  ValueId lanes;
};

bool HasMicrokernel(const Program& program, const KernelBuilder& b, const Matrix& matrix) {
  return program.backend == BackendId::kCpu && !b.is_scalar() && matrix.type != Type::kFloat64;
}

void EmitMicrokernel(KernelBuilder& b, Op op, const Matrix& matrix, std::vector<ValueId> elements) {
  const Instruction product = {
      .op = op,
      .type = matrix.type,
      .operands = {b.Literal(Type::kUInt64, matrix.shape.Pack()), b.Varying(matrix.offset),
                   b.Varying(matrix.lanes), kNoValue},
      .imm = matrix.slot};
  for (ValueId& element : elements) element = b.Varying(element);
  for (size_t i = 0; i < elements.size(); ++i) {
    b.Effect({.op = Op::kVectorIn,
              .type = Type::kFloat32,
              .operands = {elements[i], kNoValue, kNoValue, kNoValue},
              .imm = i});
  }
  b.Effect(product);
}

ValueId Plus(KernelBuilder& b, ValueId index, uint32_t distance) {
  return distance == 0 ? index : b.Apply(Op::kAdd, {index, b.Index(distance)});
}

ValueId StartOfRow(KernelBuilder& b, const Matrix& matrix, ValueId row) {
  return b.Apply(Op::kAdd,
                 {matrix.offset, b.Apply(Op::kMul, {row, b.Index(matrix.shape.row_step())})});
}

ValueId Converted(KernelBuilder& b, ValueId value, Type type) {
  return b.type(value) == type ? value : b.Apply(Op::kCast, type, {value});
}

// The products of `count` rows, from `first` on.
std::vector<ValueId> MultiplyRows(KernelBuilder& b, const Matrix& matrix, ValueId first,
                                  uint32_t count, absl::Span<const ValueId> x) {
  const Type type = b.type(x[0]);
  const ValueId start = StartOfRow(b, matrix, first);
  const bool uniform = b.is_uniform(start);
  const ValueId mask = uniform ? b.Any(matrix.lanes) : b.Varying(matrix.lanes);
  std::vector<ValueId> sums(count, b.Literal(type, 0));
  for (uint32_t j = 0; j < x.size(); ++j) {
    for (uint32_t i = 0; i < count; ++i) {
      const ValueId index =
          Plus(b, start, i * matrix.shape.row_step() + j * matrix.shape.column_step());
      const ValueId weight = b.Effect({.op = Op::kGather,
                                       .type = matrix.type,
                                       .uniform = uniform,
                                       .operands = {index, mask, kNoValue, kNoValue},
                                       .imm = matrix.slot});
      sums[i] = b.Apply(Op::kFma, {Converted(b, weight, type), x[j], sums[i]});
    }
  }
  return sums;
}

void AddToRow(KernelBuilder& b, const Matrix& matrix, ValueId row, ValueId factor,
              absl::Span<const ValueId> vector) {
  const ValueId start = StartOfRow(b, matrix, row);
  for (uint32_t j = 0; j < vector.size(); ++j) {
    const ValueId term = Converted(b, b.Apply(Op::kScale2, {factor, vector[j]}), matrix.type);
    b.Effect({.op = Op::kScatter,
              .type = matrix.type,
              .mode = static_cast<uint8_t>(ReduceOp::kAdd),
              .operands = {b.Varying(term), Plus(b, start, j), b.Varying(matrix.lanes), kNoValue},
              .imm = matrix.slot});
  }
}

}  // namespace

void Lowering::LowerMatVec(StepId id) {
  KernelBuilder& b = *builder_;
  const Step& step = program_[id];
  const absl::Span<const StepId> operands = program_.operands(id);
  const MatrixShape shape = MatrixShape::OfNode(step.op, step.index, operands.size());
  const Matrix matrix = {ReadSlot(operands[0]), program_[operands[0]].type, shape, Operand(id, 1),
                         Running(Operand(id, 2))};
  std::vector<ValueId> x;
  for (const StepId element : operands.last(shape.columns)) x.push_back(values_[element]);

  if (HasMicrokernel(program_, b, matrix)) {
    EmitMicrokernel(b, Op::kMatVec, matrix, x);
    for (uint32_t i = 0; i < shape.rows; ++i) {
      results_[ResultKey(id, i)] =
          b.Effect({.op = Op::kVectorOut, .type = step.type, .imm = shape.columns + i});
    }
    return;
  }

  const uint32_t sums = NewScratch(step.type, shape.rows);
  const auto multiply = [&](ValueId first, uint32_t count) {
    const std::vector<ValueId> values = MultiplyRows(b, matrix, first, count, x);
    for (uint32_t i = 0; i < count; ++i) ScratchStore(sums, values[i], Plus(b, first, i));
  };
  const uint32_t block = std::clamp(kMostTermsAtOnce / shape.columns, 1U, kMostRowsAtOnce);
  const uint32_t rest = shape.rows % block;
  if (shape.rows >= block) {
    b.For(shape.rows / block,
          [&](ValueId turn) { multiply(b.Apply(Op::kMul, {turn, b.Index(block)}), block); });
  }
  if (rest != 0) multiply(b.Index(shape.rows - rest), rest);
  for (uint32_t i = 0; i < shape.rows; ++i) {
    results_[ResultKey(id, i)] = ScratchLoad(sums, b.Index(i), matrix.lanes);
  }
}

void Lowering::LowerOuterAdd(StepId id) {
  KernelBuilder& b = *builder_;
  const Step& step = program_[id];
  const absl::Span<const StepId> operands = program_.operands(id);
  const MatrixShape shape = MatrixShape::OfNode(step.op, step.index, operands.size());
  const Matrix matrix = {Slot(arrays_[id], BufferUse::Access::kCombine, ReduceOp::kAdd), step.type,
                         shape, Operand(id, 2), Running(Operand(id, 3))};
  std::vector<ValueId> elements = {Operand(id, 1)};
  for (const StepId element : operands.subspan(4)) elements.push_back(values_[element]);
  if (HasMicrokernel(program_, b, matrix)) return EmitMicrokernel(b, step.op, matrix, elements);

  const uint32_t factors = NewScratch(b.type(elements[0]), shape.rows);
  for (uint32_t i = 0; i < shape.rows; ++i) ScratchStore(factors, elements[i], b.Index(i));
  b.For(shape.rows, [&](ValueId row) {
    AddToRow(b, matrix, row, ScratchLoad(factors, row),
             absl::MakeConstSpan(elements).last(shape.columns));
  });
}

}  // namespace tracejit::schedule
