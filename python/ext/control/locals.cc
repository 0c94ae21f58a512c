#include "python/ext/control/locals.h"

#include <cstddef>
#include <cstdint>
#include <vector>

#include "ad/function/access.h"
#include "ad/rules/memory.h"
#include "array/control/state.h"
#include "array/core/array.h"
#include "ir/base/error.h"
#include "ir/trace/memory.h"
#include "python/ext/array_object.h"
#include "python/ext/coerce.h"

namespace tracejit::python {
namespace {

using array::Array;
using array::ArrayType;

struct Address {
  Var index;
  Var mask;
};

Address AddressOf(absl::string_view call, const Array& local, PyObject* index, PyObject* active) {
  const ArrayType& leaf = local.type().leaf();
  const Array* given = UnwrapOrNull(index);
  if (given != nullptr ? !given->type().is_flat() || !IsInteger(given->type().element())
                       : PyIndex_Check(index) == 0) {
    Fail(ErrorKind::kType, call, ": the index is a ", TypeName(index),
         ", but must be an int or a flat array of integers.");
  }
  return {given != nullptr ? given->value.var()
                           : CoerceValue(leaf.WithElement(Type::kInt64), index).var(),
          CoerceValue(leaf.mask(), active).var()};
}

}  // namespace

Object FillLocal(PyObject* object, PyObject* length) {
  constexpr absl::string_view kCall = "tracejit.alloc_local()";
  const Array& value = RequireArray(kCall, object);
  if (value.type().is_tensor() || !value.type().is_jit()) {
    Fail(ErrorKind::kRuntime, kCall, ": a local array cannot hold a ", value.type().FullName(),
         ". Use flat or nested arrays of tracejit.llvm or tracejit.cuda.");
  }
  const int64_t size = AsInt(length);
  if (size < 1 || size > trace::kMaxLocalLength) {
    Fail(ErrorKind::kValue, kCall, ": the size is ", size, ", but must be from 1 to ",
         trace::kMaxLocalLength, ".");
  }
  return WrapLike(object, array::MapLeaves(value, value.type(), [&](Array& leaf) {
                    return ad::LocalFill(leaf.value, static_cast<uint32_t>(size));
                  }));
}

Object ReadLocal(PyObject* object, PyObject* index, PyObject* active) {
  constexpr absl::string_view kCall = "tracejit.Local.read()";
  const Array& local = RequireArray(kCall, object);
  const Address address = AddressOf(kCall, local, index, active);
  return WrapLike(object, array::MapLeaves(local, local.type(), [&](Array& leaf) {
                    return ad::LocalRead(leaf, address.index, address.mask);
                  }));
}

void WriteLocal(PyObject* object, PyObject* element, PyObject* index, PyObject* active) {
  constexpr absl::string_view kCall = "tracejit.Local.write()";
  Array& local = RequireArray(kCall, object);
  const array::ArrayRef value = Coerce(local.type(), element);
  const Address address = AddressOf(kCall, local, index, active);
  const std::vector<Array*> targets = array::LeavesOf(local);
  const std::vector<Array*> sources = array::LeavesOf(*value);
  if (targets.size() != sources.size()) {
    Fail(ErrorKind::kRuntime, kCall, ": the value has ", sources.size(),
         " entries, but the local array was made for ", targets.size(), ".");
  }
  for (size_t i = 0; i < targets.size(); ++i) {
    ad::LocalWrite(*targets[i], sources[i]->value, address.index, address.mask);
  }
}

}  // namespace tracejit::python
