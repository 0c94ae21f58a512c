// Gathers and scatters.

#include <cstddef>
#include <utility>

#include "ad/function/access.h"
#include "array/core/create.h"
#include "array/tensor/access.h"
#include "capi/subjects.h"
#include "capi/table.h"
#include "ir/base/error.h"
#include "ir/trace/builder.h"

namespace tracejit::capi {
namespace {

// A plain number moves to the backend, and keeps its type, so that no bad index wraps into range.
Var OnBackend(Call call, const Value& value, BackendId backend) {
  if (value.tag == Value::Tag::kNumber) {
    return trace::Literal(backend, static_cast<Type>(value.element), value.bits);
  }
  const ArrayRef array = ReadArray(value);
  const ArrayType& type = array->type();
  if (type.backend() != backend) {
    Fail(ErrorKind::kType, call, ": the index and the mask must be arrays of the ", Name(backend),
         " backend, not a ", type.FullName(), ".");
  }
  return array->value.var();
}

array::Address ReadAddress(Call call, const array::Array& array, const Value& index,
                           const Value& active) {
  const BackendId backend = array.type().backend();
  return {OnBackend(call, index, backend), OnBackend(call, active, backend)};
}

ArrayRef Gather(Call call, const ArrayType& type, const ArrayRef& source, const Value& index,
                const Value& active) {
  return array::Gather(call, type, *source, ReadAddress(call, *source, index, active));
}

// Checks all before it writes any.
void Scatter(Call call, ReduceOp op, const Arrays& targets, const Arrays& values,
             const Value& index, const Value& active) {
  if (targets.empty()) return;
  const array::Address address = ReadAddress(call, *targets[0], index, active);
  for (size_t i = 0; i < targets.size(); ++i)
    CheckScatter(call, op, *targets[i], *values.at(i), address);
  for (size_t i = 0; i < targets.size(); ++i)
    array::Scatter(call, op, *targets[i], *values[i], address);
}

ArrayRef ScatterInc(Call call, const ArrayRef& target, const Value& index, const Value& active) {
  const array::Address address = ReadAddress(call, *target, index, active);
  const ArrayRef one = Constant(target->type(), 1);
  return MakeFlat(ad::Atomic(AtomicOp::kAdd, *target, one->value, address.index, address.mask).old);
}

}  // namespace

void DefineMemory() {
  Define<Gather>("gather");
  Define<ScatterInc>("scatter_inc");
  constexpr std::pair<const char*, ReduceOp> kScatters[] = {
      {"scatter", ReduceOp::kNone},    {"scatter_add", ReduceOp::kAdd},
      {"scatter_min", ReduceOp::kMin}, {"scatter_max", ReduceOp::kMax},
      {"scatter_and", ReduceOp::kAnd}, {"scatter_or", ReduceOp::kOr}};
  for (const auto& [name, op] : kScatters) {
    Define(name, [op](Call call, const Arrays& targets, const Arrays& values, const Value& index,
                      const Value& active) { Scatter(call, op, targets, values, index, active); });
  }
}

}  // namespace tracejit::capi
