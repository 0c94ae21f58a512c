#include "python/ext/autodiff/gradients.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "ad/tape/recording.h"
#include "array/core/array.h"
#include "array/core/gradient.h"
#include "ir/base/error.h"
#include "python/ext/array_object.h"
#include "python/ext/coerce.h"
#include "python/ext/frames.h"

namespace tracejit::python {
namespace {

using array::Array;
using array::ArrayType;
using Values = absl::InlinedVector<ad::Value, 8>;

Values ValuesOf(absl::string_view call, Leaves trees) {
  Values values;
  for (PyObject* tree : trees) {
    VisitSlots(call, tree, [&](Array& slot) { values.push_back(slot.value); });
  }
  return values;
}

Object MapKeepingType(PyObject* object, bool preserve_type,
                      absl::FunctionRef<ad::Value(Array&)> map) {
  const Array& array = Unwrap(object);
  const ArrayType& type =
      preserve_type ? array.type() : array.type().WithBackend(array.type().backend(), false);
  return WrapLike(object, array::MapLeaves(array, type, map));
}

std::vector<array::LeafGradient> PairUp(absl::string_view call, PyObject* target,
                                        PyObject* source) {
  std::vector<array::LeafGradient> gradients;
  const auto collect = [&](Leaves leaves) {
    Array* array = UnwrapOrNull(leaves[0]);
    if (array == nullptr || !array::HasDerivative(array->type()) || leaves[1] == Py_None) return;
    const Array* given = UnwrapOrNull(leaves[1]);
    const bool as_storage =
        array->type().is_tensor() && given != nullptr && given->type().is_flat();
    const ArrayType& type = as_storage ? array->type().flat() : array->type();
    array::PairWithGradient(call, *array, *Coerce(type, leaves[1]), gradients);
  };
  VisitZipped(call, {target, source}, collect, /*broadcast=*/true);
  return gradients;
}

// Converts everything first, so that bad input changes no gradient.
void StoreGrad(absl::string_view call, PyObject* target, PyObject* source,
               void (*store)(const ad::Value&, const ad::Value&)) {
  const auto pairs = PairUp(call, target, source);
  // A variable that occurs twice, as in Array2f(x, x), gets the sum of its gradients.
  absl::flat_hash_set<const ad::TapeNode*> stored;
  for (const auto& [leaf, gradient] : pairs) {
    const ad::Value value = leaf->value;
    const bool is_first = pairs.size() == 1 || stored.insert(value.tape()).second;
    (is_first ? store : &ad::AccumGrad)(value, gradient);
  }
}

uint32_t FlagsOf(absl::string_view call, PyObject* given) {
  constexpr int64_t kAll = ad::kDefaultTraversal | ad::kAllowNoGrad | ad::kCreateGraph;
  if (given == nullptr || given == Py_None) return ad::kDefaultTraversal;
  const int64_t flags = AsInt(given);
  if ((flags & ~kAll) != 0) {
    Fail(ErrorKind::kValue, call, ": `flags` is ", flags, ", which ADFlag cannot express.");
  }
  return static_cast<uint32_t>(flags);
}

ad::Mode ModeOf(absl::string_view call, PyObject* mode) {
  const Object modes = Import("tracejit._enums", "ADMode");
  if (mode == GetAttr(modes.get(), "Forward").get()) return ad::Mode::kForward;
  if (mode == GetAttr(modes.get(), "Backward").get()) return ad::Mode::kBackward;
  Fail(PyObject_TypeCheck(mode, reinterpret_cast<PyTypeObject*>(modes.get())) != 0
           ? ErrorKind::kRuntime
           : ErrorKind::kType,
       call, ": the mode is ", Repr(mode), ". Give ADMode.Forward or ADMode.Backward.");
}

// What to do about `trees`, which have no derivative.
const char* CureForUntracked(absl::string_view call, Leaves trees) {
  bool can_track = false;
  bool suspended = ad::RecordingScope::AllSuspended();
  for (PyObject* tree : trees) {
    VisitSlots(call, tree, [&](Array& slot) {
      can_track |= array::HasDerivative(slot.type());
      suspended |= slot.value.tape() != nullptr;
    });
  }
  if (!can_track)
    return "Only the floating-point types of an `.ad` module have derivatives: use those";
  if (suspended)
    return "Derivatives are suspended here: leave suspend_grad(), or use resume_grad()";
  return "Call enable_grad() on the inputs before computing it. If it comes from a gradient, add "
         "ADFlag.CreateGraph to the flags of the pass that gave that gradient";
}

// The values that a traversal starts from or ends at.
Values Endpoints(absl::string_view call, Leaves trees, uint32_t flags) {
  Values values = ValuesOf(call, trees);
  if ((flags & ad::kAllowNoGrad) != 0 || absl::c_any_of(values, ad::GradEnabled)) return values;
  if (values.empty() && !trees.empty()) {
    Fail(ErrorKind::kType, call, ": expected an array or a PyTree of arrays, not ",
         TypeName(trees[0]), ".");
  }
  Fail(ErrorKind::kRuntime, call,
       ": the argument does not depend on any variable that is being differentiated. ",
       CureForUntracked(call, trees), ". ADFlag.AllowNoGrad in `flags` accepts such an argument.");
}

}  // namespace

void SetGradEnabled(absl::string_view call, Leaves trees, bool enabled) {
  if (enabled && ad::RecordingScope::AllSuspended()) return;
  for (PyObject* tree : trees) {
    VisitSlots(call, tree, [&](Array& slot) {
      if (slot.differentiable) slot.value = enabled ? ad::EnableGrad(slot.value) : slot.value.var();
    });
  }
}

bool GradEnabled(Leaves trees) {
  return absl::c_any_of(ValuesOf("tracejit.grad_enabled()", trees), ad::GradEnabled);
}

bool HasGrad(PyObject* tree) {
  return absl::c_any_of(ValuesOf("tracejit.grad()", {tree}), ad::HasGrad);
}

Object Detach(PyObject* tree, bool preserve_type) {
  return MapArrays("tracejit.detach()", tree, [&](PyObject* object) {
    return MapKeepingType(object, preserve_type,
                          [](Array& slot) -> ad::Value { return slot.value.var(); });
  });
}

Object ReplaceGrad(PyObject* primal, PyObject* source) {
  constexpr absl::string_view kCall = "tracejit.replace_grad()";
  return MapZipped(kCall, {primal, source}, [&](Leaves leaves) {
    if (!IsArray(leaves[0]) && !IsArray(leaves[1])) return Borrow(leaves[0]);
    const ArrayType& type = CommonType(kCall, leaves);
    return WrapLike(leaves[0],
                    array::ReplaceGrad(kCall, *Coerce(type, leaves[0]), *Coerce(type, leaves[1])));
  });
}

Object OpenRecordingScope(bool resume, Leaves trees) {
  Values values = ValuesOf("tracejit.open_recording_scope()", trees);
  values.erase(std::remove_if(values.begin(), values.end(),
                              [](const ad::Value& value) { return value.tape() == nullptr; }),
               values.end());
  // To the library no values means all, but a user who lists arrays means only those.
  if (values.empty() && !trees.empty()) return None();
  using Kind = ad::RecordingScope::Kind;
  return OpenFrame<ad::RecordingScope>(resume ? Kind::kResume : Kind::kSuspend, values);
}

Object GradOf(PyObject* tree, bool preserve_type) {
  return MapZipped("tracejit.grad()", {tree}, [&](Leaves leaves) {
    if (!IsArray(leaves[0])) return PyLong_Check(leaves[0]) != 0 ? NewInt(0) : NewFloat(0);
    return MapKeepingType(leaves[0], preserve_type, [](Array& slot) {
      const ad::Value value = slot.value;
      return ad::Grad(value);
    });
  });
}

void SetGrad(PyObject* target, PyObject* source) {
  StoreGrad("tracejit.set_grad()", target, source, ad::SetGrad);
}

void AccumGrad(PyObject* target, PyObject* source) {
  StoreGrad("tracejit.accum_grad()", target, source, ad::AccumGrad);
}

void ClearGrad(PyObject* tree) {
  for (const ad::Value& value : ValuesOf("tracejit.clear_grad()", {tree})) ad::ClearGrad(value);
}

Object PairWithGradient(PyObject* target, PyObject* source) {
  std::vector<Object> pairs;
  for (const auto& [leaf, gradient] : PairUp("tracejit.custom()", target, source)) {
    pairs.push_back(NewTuple({Wrap(leaf), WrapLeaf(leaf->type(), gradient)}));
  }
  return NewList(pairs);
}

void Enqueue(PyObject* mode, Leaves trees) {
  constexpr absl::string_view kCall = "tracejit.enqueue()";
  const ad::Mode direction = ModeOf(kCall, mode);
  for (const ad::Value& value : ValuesOf(kCall, trees)) ad::Enqueue(direction, value);
}

void Traverse(PyObject* mode, PyObject* flags) {
  constexpr absl::string_view kCall = "tracejit.traverse()";
  ad::Traverse(ModeOf(kCall, mode), FlagsOf(kCall, flags));
}

void PropagateFrom(absl::string_view call, ad::Mode mode, PyObject* tree, PyObject* flags,
                   bool keep_seeds) {
  const uint32_t bits = FlagsOf(call, flags);
  array::Propagate(mode, Endpoints(call, {tree}, bits), bits, keep_seeds);
}

Object PropagateTo(absl::string_view call, ad::Mode mode, Leaves trees, PyObject* flags) {
  if (flags == nullptr && trees.size() == 2 && PyLong_Check(trees[1]) != 0) {
    flags = trees[1];
    trees.remove_suffix(1);
  }
  const uint32_t bits = FlagsOf(call, flags);
  std::vector<ad::Value> gradients = ad::PropagateTo(mode, Endpoints(call, trees, bits), bits);
  size_t next = 0;
  std::vector<Object> results;
  for (PyObject* tree : trees) {
    results.push_back(MapSlots(call, tree, [&](Array&) { return gradients.at(next++); }));
  }
  return results.size() == 1 ? results[0] : NewTuple(results);
}

}  // namespace tracejit::python
