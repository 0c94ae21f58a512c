#include "array/core/elementwise.h"

#include "ad/tape/ops.h"
#include "array/core/convert.h"
#include "array/core/layout.h"
#include "array/tensor/broadcast.h"
#include "ir/base/error.h"

namespace tracejit::array {
namespace {

using Operands = absl::Span<const Array* const>;
using Values = absl::InlinedVector<ad::Value, 3>;

// `source` as an operand of Zip for `type`. A single value stays a leaf, which Zip broadcasts.
class Operand {
 public:
  Operand(const Array& source, const ArrayType& type) : array_(&source) {
    const ArrayType& from = source.type();
    const bool single = from.is_number() || (from.is_flat() && from.is_jit() && !type.is_tensor());
    const ArrayType& wanted = single && !type.is_special() ? type.leaf() : type;
    if (from == wanted) return;
    converted_ = Convert(source, wanted);
    array_ = converted_.get();
  }
  const Array& operator*() const { return *array_; }

 private:
  const Array* array_;
  ArrayRef converted_;
};

// Zip for one op. Where sizes are static it copies no values, which costs as much as tracing does.
template <typename... Arrays>
ArrayRef ZipOp(Op op, const ArrayType& result, const Arrays&... operands) {
  if (result.is_leaf()) return MakeLeaf(result, ad::Apply(op, operands.value...));
  if (result.is_tensor() || result.dims()[0] == kDynamic) {
    return Zip(Name(op), result, {&operands...}, [op](absl::Span<const ad::Value> x) {
      return x.size() == 2 ? ad::Apply(op, x[0], x[1]) : ad::Apply(op, x[0], x[1], x[2]);
    });
  }
  ArrayRef array = MakeRef<Array>(result, ad::Value());
  for (int i = 0; i < result.dims()[0]; ++i) {
    array->entries.push_back(
        ZipOp(op, result.child(), (operands.type().is_leaf() ? operands : operands[i])...));
  }
  return array;
}

ArrayRef ZipTensors(absl::string_view call, const ArrayType& result, Operands operands,
                    LeafFunction function) {
  Shape shape = operands[0]->shape;
  for (const Array* operand : operands) {
    if (!operand->shape.empty() && operand->shape != shape) {
      shape = BroadcastShapes(CallText(call), shape, operand->shape);
    }
  }
  const uint32_t count = ElementCount(shape);
  Values values;
  for (const Array* operand : operands) {
    if (operand->type().is_leaf()) {
      values.push_back(operand->value);
      continue;
    }
    CheckStorage(*operand);
    const ad::Value& storage = operand->storage().value;
    if (storage.width() == count || storage.width() == 1) {
      values.push_back(storage);
    } else {
      values.push_back(BroadcastTensor(*operand, shape));
    }
  }
  return MakeTensor(result, std::move(shape), function(values));
}

}  // namespace

ArrayRef Zip(absl::string_view call, const ArrayType& result, Operands operands,
             LeafFunction function) {
  if (result.is_tensor()) return ZipTensors(call, result, operands, function);
  if (result.is_leaf()) {
    Values values;
    for (const Array* operand : operands) values.push_back(operand->value);
    return MakeLeaf(result, function(values));
  }

  size_t size = result.dims()[0] == kDynamic ? 1 : result.dims()[0];
  for (const Array* operand : operands) {
    if (operand->type().is_leaf() || operand->size() == 1 || operand->size() == size) continue;
    if (size != 1) {
      Fail(ErrorKind::kRuntime, CallText(call), ": the operands have ", size, " and ",
           operand->size(), " entries. Sizes must be equal, or 1.");
    }
    size = operand->size();
  }
  absl::InlinedVector<const Array*, 3> entries(operands.begin(), operands.end());
  return Generate(result, size, [&](size_t i) {
    for (size_t k = 0; k < operands.size(); ++k) {
      const Array& operand = *operands[k];
      if (!operand.type().is_leaf()) entries[k] = &operand[i < operand.size() ? i : 0];
    }
    return Zip(call, result.child(), entries, function);
  });
}

ArrayRef Apply(Op op, const Array& a) {
  return MapLeaves(a, a.type(), [op](Array& leaf) { return ad::Apply(op, leaf.value); });
}

ArrayRef Apply(Op op, const Array& a, const Array& b) {
  const ArrayType& type = Promote(Name(op), a.type(), b.type());
  return ZipOp(op, IsComparison(op) ? type.mask() : type, *Operand(a, type), *Operand(b, type));
}

ArrayRef Apply(Op op, const Array& a, const Array& b, const Array& c) {
  const ArrayType& type = Promote(Name(op), Promote(Name(op), a.type(), b.type()), c.type());
  return ZipOp(op, type, *Operand(a, type), *Operand(b, type), *Operand(c, type));
}

ArrayRef Select(const Array& mask, const Array& a, const Array& b) {
  const ArrayType& values = Promote("select", a.type(), b.type());
  const ArrayType& type = Promote("select", values, mask.type().mask());
  return ZipOp(Op::kSelect, type, *Operand(mask, type.mask()), *Operand(a, type),
               *Operand(b, type));
}

}  // namespace tracejit::array
