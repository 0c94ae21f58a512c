#include "array/tensor/scan.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "ad/rules/memory.h"
#include "ad/rules/reduce.h"
#include "ad/tape/ops.h"
#include "array/core/convert.h"
#include "array/tensor/components.h"
#include "array/tensor/reduce.h"
#include "array/tensor/view.h"
#include "backends/runtime/transfer.h"
#include "ir/base/error.h"
#include "ir/base/routine.h"
#include "ir/base/scalar.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"

namespace tracejit::array {
namespace {

ad::Value IdentityLike(ReduceOp op, const ad::Value& like, uint32_t width) {
  return trace::Literal(like.backend(), like.type(), Identity(op, like.type()), width);
}

ad::Value ScanAxis(const ad::Value& value, const AxisSplit& split, const PrefixOptions& options) {
  if (value.width() == 0) return value;
  return ad::RunRoutine({.kind = Routine::Kind::kScan,
                         .type = value.type(),
                         .op = options.op,
                         .exclusive = options.exclusive,
                         .reverse = options.reverse,
                         .outer = split.outer,
                         .length = split.length,
                         .inner = split.inner},
                        {value});
}

void ScanLevel(Components& components, const AxisSplit& split, const PrefixOptions& options) {
  for (size_t line = 0; line < size_t{split.outer} * split.inner; ++line) {
    const size_t first = (line / split.inner * split.length * split.inner) + (line % split.inner);
    ad::Value total;
    for (size_t step = 0; step < split.length; ++step) {
      const size_t position = options.reverse ? split.length - 1 - step : step;
      ad::Value& entry = components[first + (position * split.inner)];
      const ad::Value before = total ? total : IdentityLike(options.op, entry, entry.width());
      const Type type = entry.type();
      const ad::Value term = type == Type::kFloat16 ? ad::Cast(entry, Type::kFloat32) : entry;
      total = total ? ad::Apply(CombiningOp(options.op), total, term) : term;
      entry = ad::Cast(options.exclusive ? before : total, type);
    }
  }
}

// Maps the leaves, which have lanes, with those of width 1 broadcast to the others' width.
ArrayRef MapLanes(const Array& array, absl::FunctionRef<ad::Value(const ad::Value&)> map) {
  uint32_t width = 1;
  ForEachLeaf(array, [&](const Array& leaf) {
    if (leaf.value.width() != 1) width = leaf.value.width();
  });
  return MapLeaves(array, array.type(), [&](Array& leaf) {
    return map(leaf.value.width() == 1 ? ad::Broadcast(leaf.value, width) : leaf.value);
  });
}

// `value` as rows of `block_size` lanes, the last one filled up with the identity of `op`.
Dense IntoBlocks(ReduceOp op, const ad::Value& value, int64_t block_size) {
  const int64_t width = value.width();
  const int64_t length = std::max<int64_t>(std::min(block_size, width), 1);
  Shape shape = {(width + length - 1) / length, length};
  if (width % length == 0) return {std::move(shape), value};
  const Var lanes = trace::Lanes(value.backend(), ElementCount(shape));
  const Var inside = trace::Apply(Op::kLt, lanes, IndexLiteral(value.backend(), width));
  return {std::move(shape), ad::Select(inside, ad::GatherUnchecked(value, lanes, inside),
                                       IdentityLike(op, value, 1))};
}

void CheckBlocks(absl::string_view call, ReduceOp op, const ArrayType& type, int64_t block_size) {
  CheckReducible(call, op, type);
  if (block_size < 1) {
    Fail(ErrorKind::kRuntime, call, ": block_size is ", block_size, ", and must be at least 1.");
  }
  if (type.leaf().is_number()) {
    Fail(ErrorKind::kRuntime, call, ": ", type.FullName(),
         " has no lanes to divide into blocks. Use a dynamically sized array.");
  }
}

}  // namespace

ArrayRef Scan(absl::string_view call, const Array& array, int64_t axis,
              const PrefixOptions& options) {
  const ArrayType& type = array.type();
  CheckReducible(call, options.op, type);
  if (type.is_tensor()) {
    const AxisSplit split(array.shape, NormalizeAxis(call, axis, array.shape.size()));
    return MakeTensor(type, array.shape, ScanAxis(DenseOf(array).value, split, options));
  }
  const size_t level = NormalizeAxis(call, axis, type.depth());
  if (level == type.dims().size()) {
    return MapLanes(array, [&](const ad::Value& value) {
      return ScanAxis(value, AxisSplit({value.width()}, 0), options);
    });
  }
  const Shape levels = LevelsOf(array);
  Components components = ComponentsOf(array);
  ScanLevel(components, AxisSplit(levels, level), options);
  return FromComponents(type, levels, [&](size_t i) { return ConvertValue(components[i], type); });
}

ArrayRef BlockScan(absl::string_view call, const Array& array, int64_t block_size,
                   const PrefixOptions& options) {
  CheckBlocks(call, options.op, array.type(), block_size);
  return MapLanes(array, [&](const ad::Value& value) {
    const Dense blocks = IntoBlocks(options.op, value, block_size);
    return Head(ScanAxis(blocks.value, AxisSplit(blocks.shape, 1), options), value.width());
  });
}

ArrayRef BlockReduce(absl::string_view call, ReduceOp op, const Array& array, int64_t block_size) {
  CheckBlocks(call, op, array.type(), block_size);
  if (array.type().is_tensor()) {
    ArrayRef storage = BlockReduce(call, op, array.storage(), block_size);
    Shape shape = {storage->value.width()};
    return MakeTensor(array.type(), std::move(shape), std::move(storage));
  }
  return MapLanes(array, [&](const ad::Value& value) {
    const Dense blocks = IntoBlocks(op, value, block_size);
    return ReduceAxis(op, blocks.value, AxisSplit(blocks.shape, 1));
  });
}

Var Compress(const Var& mask) {
  if (mask.width() == 0) return trace::Literal(mask.backend(), Type::kUInt32, 0, 0);
  const Var positions = trace::RunRoutine(
      {.kind = Routine::Kind::kCompress, .type = Type::kBool, .length = mask.width()}, {mask});
  const Bits count = runtime::ReadElement(positions, mask.width());
  return Head(positions, static_cast<int64_t>(count)).var();
}

}  // namespace tracejit::array
