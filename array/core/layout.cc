#include "array/core/layout.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "ad/function/access.h"
#include "ad/function/region.h"
#include "ad/rules/memory.h"
#include "ad/tape/ops.h"
#include "backends/runtime/eval.h"
#include "backends/runtime/transfer.h"
#include "ir/base/error.h"
#include "ir/trace/builder.h"

namespace tracejit::array {
namespace {

ad::Value Lanes(BackendId backend, uint32_t count) { return trace::Lanes(backend, count); }

// Appends the leaves of `array`, repeating entries of dynamic levels that broadcast to `shape`.
void CollectLeaves(const Array& array, absl::Span<const int64_t> shape,
                   std::vector<ad::Value>& leaves) {
  if (array.type().is_tensor()) {
    CheckStorage(array);
    leaves.push_back(array.storage().value);
  } else if (array.type().is_leaf()) {
    leaves.push_back(array.value);
  } else {
    for (int64_t i = 0; i < shape[0]; ++i) {
      CollectLeaves(array[array.size() == 1 ? 0 : i], shape.subspan(1), leaves);
    }
  }
}

uint32_t LeafWidth(const ArrayType& type, absl::Span<const int64_t> shape) {
  return ElementCount(shape.subspan(type.dims().size()));
}

bool Suits(const ArrayType& type, absl::Span<const int64_t> shape) {
  const absl::Span<const int> dims = type.dims();
  if (shape.size() != dims.size() && shape.size() != static_cast<size_t>(type.depth()))
    return false;
  return std::equal(dims.begin(), dims.end(), shape.begin(),
                    [](int size, int64_t given) { return size == kDynamic || size == given; });
}

const char* CureForShape(const ArrayType& type, absl::Span<const int64_t> shape) {
  Shape lanes_last(shape.begin(), shape.end());
  if (!shape.empty()) std::ranges::rotate(lanes_last, lanes_last.begin() + 1);
  if (!Suits(type, lanes_last)) return "Reshape it, or use a tensor type.";
  // With more axes, reversing them all would also transpose each matrix.
  return shape.size() == 2 ? "Transpose it, or pass flip_axes=True."
                           : "Put its first axis last, with moveaxis(input, 0, -1).";
}

[[noreturn]] void FailShape(const ArrayType& type, absl::Span<const int64_t> shape) {
  std::string wanted;
  for (const int size : type.dims()) {
    absl::StrAppend(&wanted, size == kDynamic ? "M" : absl::StrCat(size), ", ");
  }
  wanted = type.leaf().is_flat() ? wanted + "N" : wanted.substr(0, wanted.size() - 2);
  Fail(ErrorKind::kType, type.FullName(), "(): the input has the shape ", ShapeText(shape),
       ", but this type needs (", wanted, type.depth() == 1 ? ",). " : "). ",
       CureForShape(type, shape));
}

ArrayRef Split(const ArrayType& type, absl::Span<const int64_t> shape, uint32_t offset,
               ElementRun run) {
  if (type.is_leaf()) return MakeLeaf(type, run(offset, ElementCount(shape)));
  const uint32_t stride = ElementCount(shape.subspan(1));
  return Generate(type, shape[0], [&](size_t i) {
    return Split(type.child(), shape.subspan(1), offset + static_cast<uint32_t>(i) * stride, run);
  });
}

}  // namespace

ad::Value JoinValues(const ArrayType& type, absl::Span<const ad::Value> parts) {
  if (parts.size() == 1) return parts[0];
  const BackendId backend = type.backend();
  uint64_t total = 0;
  bool single_constants = true;
  for (const ad::Value& part : parts) {
    total += part.width();
    single_constants &= part.var().is_literal() && part.tape() == nullptr && part.width() == 1;
  }
  const uint32_t width = trace::CheckedWidth(total);
  ad::Value result = trace::Literal(backend, type.element(), 0, width);
  if (width == 0) return result;

  if (single_constants) {
    return runtime::Upload(backend, type.element(), width, [&](void* elements) {
      const size_t size = SizeOf(type.element());
      for (size_t i = 0; i < parts.size(); ++i) {
        const Bits bits = parts[i].var().literal();
        std::memcpy(static_cast<char*>(elements) + i * size, &bits, size);
      }
    });
  }
  const Var all = trace::Literal(backend, Type::kBool, 1);
  uint32_t offset = 0;
  for (const ad::Value& part : parts) {
    if (part.width() == 0) continue;
    const ad::Value index = Lanes(backend, part.width()) + offset;
    result = ad::ScatterUnchecked(ReduceOp::kNone, result, part, index.var(), all, offset != 0);
    offset += part.width();
  }
  return result;
}

ad::Value SliceValue(const ad::Value& value, uint32_t offset, uint32_t count) {
  if (count == value.width()) return value;
  if (count == 0) return trace::Literal(value.backend(), value.type(), 0, 0);
  return ad::GatherUnchecked(value, (Lanes(value.backend(), count) + offset).var());
}

ad::Value Flatten(const Array& array) {
  const Shape shape = ShapeOf(array);
  std::vector<ad::Value> leaves;
  CollectLeaves(array, shape, leaves);
  for (ad::Value& leaf : leaves) leaf = ad::Broadcast(leaf, LeafWidth(array.type(), shape));
  return JoinValues(array.type(), leaves);
}

ArrayRef Unflatten(const ArrayType& type, absl::Span<const int64_t> shape, ElementRun run) {
  const uint32_t count = ElementCount(shape);
  if (type.is_tensor()) return MakeTensor(type, Shape(shape.begin(), shape.end()), run(0, count));
  if (!Suits(type, shape)) FailShape(type, shape);
  return Split(type, shape, 0, run);
}

void HideValue(Array& leaf) {
  const ad::Value value = leaf.value;
  leaf.value = ad::Value(runtime::Opaque(value.var()), value.tape());
}

void Evaluate(const Array& array) {
  absl::InlinedVector<Var, 4> vars;
  ForEachLeaf(array, [&](const Array& leaf) {
    if (!leaf.value.var().is_literal()) vars.push_back(leaf.value.var());
  });
  if (!vars.empty()) runtime::Eval(vars);
}

void Download(const Array& array, absl::Span<const int64_t> shape, void* elements) {
  std::vector<ad::Value> leaves;
  CollectLeaves(array, shape, leaves);
  const uint32_t width = LeafWidth(array.type(), shape);
  if (width == 0) return;
  if (leaves.size() > 1) Evaluate(array);
  const size_t size = SizeOf(array.type().element());
  auto* target = static_cast<char*>(elements);
  for (const ad::Value& leaf : leaves) {
    const Var& var = leaf.var();
    if (width == 1) {
      const Bits bits = ReadElement(leaf, 0);
      std::memcpy(target, &bits, size);
    } else if (var.width() == 1) {
      runtime::Download(trace::Literal(var.backend(), var.type(), ReadElement(leaf, 0), width),
                        target);
    } else {
      runtime::Download(trace::Broadcast(var, width), target);
    }
    target += width * size;
  }
}

Bits ReadElement(const ad::Value& value, uint32_t index) {
  // A copy, since the slot may be rebound while this thread waits.
  const Var var = value.var();  // NOLINT(performance-unnecessary-copy-initialization)
  return var.is_literal() ? var.literal() : runtime::ReadElement(var, index);
}

void WriteElement(Array& flat, uint32_t index, const ad::Value& element) {
  if (flat.value.width() == 1) return ad::Rebind(flat, element);
  const BackendId backend = flat.type().backend();
  ad::Scatter(ReduceOp::kNone, flat, element, trace::Literal(backend, Type::kUInt32, index),
              trace::Literal(backend, Type::kBool, 1));
}

void CheckStorage(const Array& tensor) {
  if (tensor.storage().value.width() != ElementCount(tensor.shape)) {
    Fail(ErrorKind::kRuntime, "tracejit: a tensor of shape ", ShapeText(tensor.shape),
         " has storage of size ", tensor.storage().value.width(),
         ", because its `array` was resized. Make a new tensor from that array and a shape.");
  }
}

}  // namespace tracejit::array
