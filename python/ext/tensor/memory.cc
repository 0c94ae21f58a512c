#include "python/ext/tensor/memory.h"

#include <cstddef>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ad/function/access.h"
#include "array/tensor/access.h"
#include "ir/base/error.h"
#include "ir/trace/memory.h"
#include "python/ext/array_object.h"
#include "python/ext/coerce.h"
#include "python/ext/function.h"
#include "python/ext/pytree.h"
#include "python/ext/tensor/arguments.h"

namespace tracejit::python {
namespace {

using array::Array;
using array::ArrayRef;
using array::ArrayType;

constexpr char kAddressDoc[] = R"(

Lanes in which `active` is false touch no memory. An active index that is out of range raises
IndexError when a value that depends on the access is read.)";
constexpr char kScatterDoc[] = R"(

`target` and `value` are arrays or PyTrees of the same structure. A nested `value` with n components
may also go into a flat `target`: component k lands at `index * n + k`. `mode` is a hint that the
scheduler does not need.)";

// The arguments `index` and `active`, which are converted once for each backend that asks.
class Addresses {
 public:
  Addresses(const Arguments& args, size_t first)
      : call_(args.call), index_(args[first]), active_(args[first + 1]) {}

  const array::Address& On(BackendId backend) {
    if (!address_.index || address_.index.backend() != backend) {
      address_ = {Index(backend), active_ == nullptr || active_ == Py_True
                                      ? trace::True(backend)
                                      : Lanes("active", active_, backend, Type::kBool)};
    }
    return address_;
  }

 private:
  Var Index(BackendId backend) const {
    const Array* array = UnwrapOrNull(index_);
    // Anything else goes by way of Int64, so that no bad index wraps or saturates into range.
    Type type = PyLong_Check(index_) ? Type::kUInt32 : Type::kInt64;
    if (array != nullptr && IsInteger(array->type().element())) type = array->type().element();
    return Lanes("index", index_, backend, type);
  }

  Var Lanes(absl::string_view name, PyObject* object, BackendId backend, Type type) const {
    if (const Array* array = UnwrapOrNull(object)) {
      const ArrayType& given = array->type();
      if (given.is_flat() && given.backend() == backend && given.element() == type) {
        return array->value.var();
      }
      if (given.is_jit() && (given.is_nested() || given.backend() != backend)) {
        Fail(ErrorKind::kType, call_, ": `", name, "` must be a flat array of the ", Name(backend),
             " backend, not a ", given.FullName(), ".");
      }
    }
    return CoerceValue(ArrayType::Flat(backend, false, type), object).var();
  }

  absl::string_view call_;
  PyObject* index_;
  PyObject* active_;
  array::Address address_;
};

Object Gather(const Arguments& args) {
  Addresses addresses(args, 2);
  const auto gather = [&](PyObject* like, const ArrayType& type, PyObject* source) {
    Array& array = RequireArray(args.call, source);
    const array::Shape shape = args.Given(5) ? ToShape(args.call, args[5]) : array::Shape();
    return WrapLike(
        like, array::Gather(args.call, type, array, addresses.On(array.type().backend()), shape));
  };
  if (const ArrayType* type = TypeOfClass(args[0])) return gather(args[0], *type, args[1]);
  if (args[0] != reinterpret_cast<PyObject*>(Py_TYPE(args[1]))) {
    Fail(ErrorKind::kType, args.call, ": `dtype` must be an array type or the class of `source`, ",
         TypeName(args[1]), ", not ", Repr(args[0]), ".");
  }
  return MapZipped(args.call, {args[1]}, [&](Leaves leaf) {
    if (leaf[0] == Py_None) return None();
    return gather(leaf[0], RequireArray(args.call, leaf[0]).type(), leaf[0]);
  });
}

// `value` in new slots, so that writing to a target does not change it.
ArrayRef ValueFor(const Array& target, PyObject* value) {
  const Array* array = UnwrapOrNull(value);
  const bool as_it_is = array != nullptr && (array->type().is_jit() || !target.type().is_jit());
  return as_it_is ? array::Copy(*array) : Construct(target.type(), value);
}

// `first` is the position of the argument `target`.
Object Scatter(const Arguments& args, ReduceOp op, size_t first) {
  Addresses addresses(args, first + 2);
  std::vector<std::pair<ArrayRef, ArrayRef>> writes;
  VisitZipped(args.call, {args[first], args[first + 1]}, [&](Leaves pair) {
    if (pair[0] == Py_None && pair[1] == Py_None && args[first] != Py_None) return;
    Array& target = RequireArray(args.call, pair[0]);
    writes.emplace_back(ArrayRef(&target), ValueFor(target, pair[1]));
    array::CheckScatter(args.call, op, target, *writes.back().second,
                        addresses.On(target.type().backend()));
  });
  for (const auto& [target, value] : writes) {
    array::Scatter(args.call, op, *target, *value, addresses.On(target->type().backend()));
  }
  return None();
}

Array& AtomicTarget(const Arguments& args) {
  Array& target = RequireArray(args.call, args[0]);
  if (!target.type().is_flat() || target.type().element() == Type::kBool) {
    Fail(ErrorKind::kRuntime, args.call, ": `target` must be a flat array of numbers, not a ",
         TypeName(args[0]), ".");
  }
  return target;
}

// `first` is the position of the argument `index`.
ad::AtomicOutcome Atomic(const Arguments& args, AtomicOp op, PyObject* value, size_t first,
                         PyObject* expected = nullptr) {
  Array& target = AtomicTarget(args);
  Addresses addresses(args, first);
  const array::Address& address = addresses.On(target.type().backend());
  return ad::Atomic(op, target, CoerceValue(target.type(), value), address.index, address.mask,
                    expected != nullptr ? CoerceValue(target.type(), expected).var() : Var());
}

void BindAtomics(PyObject* module) {
  Define(module, "scatter_inc(target, index, active=True)",
         absl::StrCat("Atomically adds one to `target[index]`, a UInt32 array, and returns what it "
                      "held.\n\nLanes with the same index get different numbers, in no set order.",
                      kAddressDoc),
         [](const Arguments& args) {
           const ArrayType& type = AtomicTarget(args).type();
           if (type.element() != Type::kUInt32) {
             Fail(ErrorKind::kRuntime, args.call, ": `target` must be a UInt32 array, not a ",
                  type.FullName(), ".");
           }
           return WrapLeaf(type, Atomic(args, AtomicOp::kAdd, NewInt(1).get(), 1).old);
         });
  Define(module, "scatter_exch(target, value, index, active=True)",
         absl::StrCat("Atomically writes `value` to `target[index]`, and returns what it held.",
                      kAddressDoc),
         [](const Arguments& args) {
           return WrapLeaf(AtomicTarget(args).type(),
                           Atomic(args, AtomicOp::kExchange, args[1], 2).old);
         });
  Define(
      module, "scatter_cas(target, compare, value, index, active=True)",
      absl::StrCat("Atomically writes `value` to `target[index]` where that equals `compare`.\n\n"
                   "Returns what it held, and a mask of the lanes that wrote.",
                   kAddressDoc),
      [](const Arguments& args) {
        const ArrayType& type = AtomicTarget(args).type();
        ad::AtomicOutcome outcome = Atomic(args, AtomicOp::kCompareExchange, args[2], 3, args[1]);
        return NewTuple({WrapLeaf(type, std::move(outcome.old)),
                         WrapLeaf(type.mask(), std::move(outcome.succeeded))});
      });
}

}  // namespace

void BindMemoryOperations(PyObject* module) {
  Define(module, "gather(dtype, source, index, active=True, mode=None, shape=None)",
         absl::StrCat(R"(Reads `source[index]` in each lane, as a `dtype`; inactive lanes give zero.

`source` is an array or a PyTree of that type. A nested `dtype` with n components may also be read
from a flat `source`: component k comes from `index * n + k`, and `shape` gives the sizes that the
type leaves open. `mode` is a hint that the scheduler does not need.)",
                      kAddressDoc),
         Gather);
  Define(module, "scatter(target, value, index, active=True, mode=None)",
         absl::StrCat("Writes `value` to `target[index]`. Of lanes with the same index, one wins.",
                      kScatterDoc, kAddressDoc),
         [](const Arguments& args) { return Scatter(args, ReduceOp::kNone, 0); });
  Define(module, "scatter_add(target, value, index, active=True, mode=None)",
         absl::StrCat("Adds `value` to `target[index]`. Lanes may share an index.", kScatterDoc,
                      kAddressDoc),
         [](const Arguments& args) { return Scatter(args, ReduceOp::kAdd, 0); });
  Define(module, "scatter_reduce(op, target, value, index, active=True, mode=None)",
         absl::StrCat("Combines `target[index]` with `value` by `op`. Lanes may share an index.",
                      kScatterDoc, kAddressDoc),
         [](const Arguments& args) { return Scatter(args, ToReduceOp(args.call, args[0]), 1); });
  BindAtomics(module);
}

}  // namespace tracejit::python
