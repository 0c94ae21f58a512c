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
#include "python/ext/function.h"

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

Object Fill(const Arguments& args) {
  constexpr absl::string_view kCall = "tracejit.alloc_local()";
  const Array& value = RequireArray(kCall, args[0]);
  if (value.type().is_tensor() || !value.type().is_jit()) {
    Fail(ErrorKind::kRuntime, kCall, ": a local array cannot hold a ", value.type().FullName(),
         ". Use flat or nested arrays of tracejit.llvm or tracejit.cuda.");
  }
  const int64_t size = AsInt(args[1]);
  if (size < 1 || size > trace::kMaxLocalLength) {
    Fail(ErrorKind::kValue, kCall, ": the size is ", size, ", but must be from 1 to ",
         trace::kMaxLocalLength, ".");
  }
  return WrapLike(args[0], array::MapLeaves(value, value.type(), [&](Array& leaf) {
                    return ad::LocalFill(leaf.value, static_cast<uint32_t>(size));
                  }));
}

Object Read(const Arguments& args) {
  const Array& local = RequireArray(args.call, args[0]);
  const Address address = AddressOf("tracejit.Local.read()", local, args[1], args[2]);
  return WrapLike(args[0], array::MapLeaves(local, local.type(), [&](Array& leaf) {
                    return ad::LocalRead(leaf, address.index, address.mask);
                  }));
}

Object Write(const Arguments& args) {
  constexpr absl::string_view kCall = "tracejit.Local.write()";
  Array& local = RequireArray(args.call, args[0]);
  const array::ArrayRef value = Coerce(local.type(), args[1]);
  const Address address = AddressOf(kCall, local, args[2], args[3]);
  const std::vector<Array*> targets = array::LeavesOf(local);
  const std::vector<Array*> sources = array::LeavesOf(*value);
  if (targets.size() != sources.size()) {
    Fail(ErrorKind::kRuntime, kCall, ": the value has ", sources.size(),
         " entries, but the local array was made for ", targets.size(), ".");
  }
  for (size_t i = 0; i < targets.size(); ++i) {
    ad::LocalWrite(*targets[i], sources[i]->value, address.index, address.mask);
  }
  return None();
}

}  // namespace

void BindLocals(PyObject* module) {
  Define(module, "local_fill(value, size)", "Returns `size` copies of `value` for each lane.",
         Fill);
  Define(module, "local_read(local, index, active)", "Returns one element for each lane.", Read);
  Define(module, "local_write(local, value, index, active)", "Replaces one for each lane.", Write);
}

}  // namespace tracejit::python
