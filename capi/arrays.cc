// Making, copying, converting and reading arrays.

#include <cstdint>
#include <string>

#include "ad/function/region.h"
#include "ad/tape/ops.h"
#include "array/core/array.h"
#include "array/core/convert.h"
#include "array/core/create.h"
#include "array/core/layout.h"
#include "array/core/text.h"
#include "backends/runtime/transfer.h"
#include "capi/subjects.h"
#include "capi/table.h"
#include "ir/base/error.h"
#include "ir/base/scalar.h"
#include "ir/registry/scope.h"
#include "ir/trace/builder.h"

namespace tracejit::capi {
namespace {

const ad::Value& ElementsOf(const ArrayRef& array) {
  return (array->type().is_tensor() ? array->storage() : *array).value;
}

ArrayRef Convert(Call call, const ArrayType& type, const Value& source) {
  if (source.tag == Value::Tag::kNumber) return MakeLeaf(type, ReadLanes(call, source, type));
  return array::Convert(*ReadArray(source), type);
}

ArrayRef Upload(Call call, const ArrayType& type, const ArrayType& host, const void* elements,
                int64_t count) {
  if (elements == nullptr && count != 0) Fail(ErrorKind::kValue, call, ": the pointer is null.");
  const Var var =
      runtime::Upload(type.backend(), host.element(), trace::CheckedWidth(count), elements);
  return MakeLeaf(type, trace::Cast(var, type.element()));
}

void Download(Call, const ArrayRef& array, const ArrayType& host, void* elements, int64_t count) {
  const Var var = array->value.var();
  if (var.width() != count) FailMismatch("a buffer has another size");
  if (count != 0) runtime::Download(trace::Cast(var, host.element()), elements);
}

Owned Read(Call call, const ArrayRef& array, int64_t lane) {
  const ad::Value value = array->value;
  if (lane >= value.width()) {
    Fail(ErrorKind::kIndex, call, ": lane ", lane, " is out of range for an array of size ",
         value.width(), ".");
  }
  return Owned::Number(static_cast<Element>(value.type()),
                       array::ReadElement(value, static_cast<uint32_t>(lane)));
}

Owned Item(Call call, const ArrayType& type, const ArrayRef& array) {
  const ad::Value value = ElementsOf(array);
  if (value.width() != 1) {
    Fail(ErrorKind::kRuntime, call, ": the array has ", value.width(),
         " elements, and no single value. Reduce it, as with sum() or any(), or branch for each "
         "lane "
         "with select() or if_stmt().");
  }
  const Bits bits = array::ReadElement(value, 0);
  return Owned::Number(static_cast<Element>(type.element()),
                       value.type() == type.element()
                           ? bits
                           : ApplyPrimitive(Op::kCast, value.type(), type.element(), bits));
}

ArrayRef Full(Call call, const ArrayType& type, const Value& number, int64_t width) {
  return array::Full(type, ReadLanes(call, number, type).var().literal(), {width});
}

ArrayRef MakeTensor(Call, const ArrayRef& elements, const Integers& shape) {
  const ad::Value& value = elements->value;
  return array::MakeTensor(
      elements->type().tensor(), array::Shape(shape.begin(), shape.end()),
      value.width() == 1 ? ad::Broadcast(value, array::ElementCount(shape)) : value);
}

int64_t CommonWidth(Call call, const Arrays& arrays) {
  uint32_t width = 1;
  for (const ArrayRef& array : arrays)
    width = trace::CommonWidth(call, width, ElementsOf(array).width());
  return width;
}

}  // namespace

void DefineArrays() {
  Define("copy", [](Call, const ArrayRef& array) { return Copy(*array); });
  Define("assign",
         [](Call, const ArrayRef& target, const ArrayRef& source) { Assign(*target, *source); });
  Define("is_watched", [](Call, const ArrayRef& array) {
    const ad::Region* region = ad::Region::Current();
    return region != nullptr && region->IsOlder(*array);
  });
  Define("varies_by_step", [](Call, const ArrayRef& array) {
    const Var& var = array->value.var();
    return var.is_abstract() || Scope::BodyOf(var.scope()) != nullptr;
  });
  Define<Convert>("convert");
  Define("reinterpret_array", [](Call, const ArrayType& type, const ArrayRef& array) {
    return Reinterpret(*array, type);
  });

  Define<Upload>("upload");
  Define<Full>("full");
  Define<MakeTensor>("tensor");
  Define("arange", [](Call, const ArrayType& type, int64_t start, int64_t stop, int64_t step) {
    return Arange(type, start, stop, step);
  });
  Define("linspace", [](Call, const ArrayType& type, double start, double stop, int64_t count,
                        bool endpoint) { return Linspace(type, start, stop, count, endpoint); });

  Define<Download>("download");
  Define<Read>("read");
  Define<Item>("item");
  Define<CommonWidth>("common_width");
  Define("width", [](Call, const ArrayRef& array) -> int64_t { return array->value.width(); });
  Define("shape", [](Call, const ArrayRef& array) {
    return Integers(array->shape.begin(), array->shape.end());
  });
  Define("to_string", [](Call, const ArrayRef& array) { return ToString(*array); });
}

}  // namespace tracejit::capi
