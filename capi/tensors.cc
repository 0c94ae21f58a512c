// Reductions, shapes, subscripts and products.

#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "array/tensor/assemble.h"
#include "array/tensor/einsum.h"
#include "array/tensor/index.h"
#include "array/tensor/matmul.h"
#include "array/tensor/reduce.h"
#include "array/tensor/reshape.h"
#include "array/tensor/scan.h"
#include "array/tensor/softmax.h"
#include "array/tensor/sort.h"
#include "array/tensor/view.h"
#include "capi/subjects.h"
#include "capi/table.h"
#include "ir/base/error.h"

namespace tracejit::capi {
namespace {

using array::Dense;

array::AxisSet AxesOf(Call call, const ArrayRef& array, const Integers& axes) {
  return axes.empty() ? DefaultAxes(*array) : NamedAxes(call, *array, axes);
}

std::vector<Dense> AllDense(const Arrays& arrays) {
  std::vector<Dense> dense;
  dense.reserve(arrays.size());
  for (const ArrayRef& array : arrays) dense.push_back(DenseOf(*array));
  return dense;
}

std::vector<array::Subscript> ReadKey(Call call, const Value& list, BackendId backend) {
  std::vector<array::Subscript> key;
  for (const Value& item :
       absl::Span<const Value>(Expect(list, Value::Tag::kList).items, list.size)) {
    if (item.tag == Value::Tag::kNumber) {
      key.emplace_back(ReadInteger(item));
    } else if (item.tag == Value::Tag::kList) {
      const Integers slice = ReadIntegers(item);
      if (slice.at(2) == 0)
        Fail(ErrorKind::kValue, call, ": the step of a slice must not be zero.");
      key.emplace_back(array::Slice{slice[0], slice[1], slice[2]});
    } else {
      const ArrayRef array = ReadArray(item);
      if (array->type().is_nested() || array->type().backend() != backend) {
        Fail(ErrorKind::kType, call, ": a ", array->type().FullName(),
             " is no subscript of this tensor.");
      }
      key.emplace_back(DenseOf(*array));
    }
  }
  return key;
}

void DefineReductions() {
  constexpr std::pair<const char*, ReduceOp> kReductions[] = {
      {"sum", ReduceOp::kAdd}, {"prod", ReduceOp::kMul}, {"min", ReduceOp::kMin},
      {"max", ReduceOp::kMax}, {"all", ReduceOp::kAnd},  {"any", ReduceOp::kOr}};
  for (const auto& [name, op] : kReductions) {
    Define(name, [op](Call call, const ArrayRef& array, const Integers& axes, bool keepdims) {
      return Reduce(call, op, *array, AxesOf(call, array, axes), keepdims);
    });
  }
  Define("mean", [](Call call, const ArrayRef& array, const Integers& axes, bool keepdims) {
    return Mean(call, *array, AxesOf(call, array, axes), keepdims);
  });
  Define("logsumexp", [](Call call, const ArrayRef& array, const Integers& axes, bool keepdims) {
    return LogSumExp(call, *array, AxesOf(call, array, axes), keepdims);
  });
  Define("softmax", [](Call call, const ArrayRef& array, int64_t axis) {
    return Softmax(call, *array, NamedAxes(call, *array, {axis}));
  });
  Define("cumsum", [](Call call, const ArrayRef& array, int64_t axis, bool exclusive) {
    return Scan(call, *array, axis, {.exclusive = exclusive});
  });
  Define("block_sum", [](Call call, const ArrayRef& array, int64_t size) {
    return BlockReduce(call, ReduceOp::kAdd, *array, size);
  });
  Define("sort", [](Call call, const ArrayRef& array, int64_t axis, bool descending) {
    return MakeDense(array->type(), Sort(call, DenseOf(*array), axis, descending));
  });
  Define("argsort", [](Call call, const ArrayRef& array, int64_t axis, bool descending) {
    return MakeDense(array->type().WithElement(Type::kUInt32),
                     Argsort(call, DenseOf(*array), axis, descending));
  });
  Define("compress", [](Call, const ArrayRef& mask) {
    return MakeFlat(array::Compress(Var(mask->value.var())));
  });
}

void DefineShapes() {
  Define("ravel",
         [](Call, const ArrayRef& array) { return Ravel(*array, array::Order::kNatural); });
  Define("unravel", [](Call call, const ArrayType& type, const ArrayRef& flat) {
    return Unravel(call, type, *flat, array::Order::kNatural);
  });
  Define("reshape", [](Call call, const ArrayRef& tensor, const Integers& shape) {
    return Reshape(call, tensor->type(), *tensor, array::Shape(shape.begin(), shape.end()),
                   array::Order::kNatural);
  });
  Define("transpose", [](Call call, const ArrayRef& tensor, const Integers& axes) {
    return axes.empty() ? ReverseAxes(*tensor)
                        : MakeDense(tensor->type(), Permute(call, DenseOf(*tensor), axes));
  });
  Define("concat", [](Call call, const Arrays& parts, int64_t axis) {
    if (parts.empty()) Fail(ErrorKind::kValue, call, ": there is nothing to join.");
    return MakeDense(parts[0]->type(), Concatenate(call, AllDense(parts), axis));
  });
  Define("get_items", [](Call, const ArrayRef& tensor, const Value& key) {
    constexpr Call kCall = "tracejit::Tensor::operator()";
    return GetItems(kCall, *tensor, ReadKey(kCall, key, tensor->type().backend()));
  });
  Define("set_items", [](Call, const ArrayRef& tensor, const Value& key, const ArrayRef& value) {
    constexpr Call kCall = "tracejit::Tensor::set()";
    SetItems(kCall, *tensor, ReadKey(kCall, key, tensor->type().backend()), DenseOf(*value));
  });
}

void DefineProducts() {
  Define("matmul", [](Call call, const ArrayRef& a, const ArrayRef& b) {
    return MakeDense(a->type(), MatrixProduct(call, DenseOf(*a), DenseOf(*b)));
  });
  Define("einsum", [](Call call, absl::string_view subscripts, const Arrays& operands) {
    return MakeDense(operands.at(0)->type(), Einsum(call, subscripts, AllDense(operands)));
  });
}

}  // namespace

void DefineTensors() {
  DefineReductions();
  DefineShapes();
  DefineProducts();
}

}  // namespace tracejit::capi
