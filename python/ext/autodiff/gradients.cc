#include "python/ext/autodiff/gradients.h"

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "ad/sweep/gradient.h"
#include "ad/tape/recording.h"
#include "array/core/array.h"
#include "array/core/gradient.h"
#include "ir/base/error.h"
#include "python/ext/array_object.h"
#include "python/ext/coerce.h"
#include "python/ext/function.h"
#include "python/ext/pytree.h"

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

Object SetEnabled(absl::string_view call, Leaves trees, bool enabled) {
  if (enabled && ad::RecordingScope::AllSuspended()) return None();
  for (PyObject* tree : trees) {
    VisitSlots(call, tree, [&](Array& slot) {
      if (slot.differentiable) slot.value = enabled ? ad::EnableGrad(slot.value) : slot.value.var();
    });
  }
  return None();
}

Object MapKeepingType(PyObject* object, bool preserve_type,
                      absl::FunctionRef<ad::Value(Array&)> map) {
  const Array& array = Unwrap(object);
  const ArrayType& type =
      preserve_type ? array.type() : array.type().WithBackend(array.type().backend(), false);
  return WrapLike(object, array::MapLeaves(array, type, map));
}

Object GradOf(absl::string_view call, PyObject* tree, bool preserve_type) {
  return MapZipped(call, {tree}, [&](Leaves leaves) {
    if (!IsArray(leaves[0])) return PyLong_Check(leaves[0]) != 0 ? NewInt(0) : NewFloat(0);
    return MapKeepingType(leaves[0], preserve_type, [](Array& slot) {
      const ad::Value value = slot.value;
      return ad::Grad(value);
    });
  });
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
Object StoreGrad(absl::string_view call, PyObject* target, PyObject* source,
                 void (*store)(const ad::Value&, const ad::Value&)) {
  const auto pairs = PairUp(call, target, source);
  // A variable that occurs twice, as in Array2f(x, x), gets the sum of its gradients.
  absl::flat_hash_set<const ad::TapeNode*> stored;
  for (const auto& [leaf, gradient] : pairs) {
    const ad::Value value = leaf->value;
    const bool is_first = pairs.size() == 1 || stored.insert(value.tape()).second;
    (is_first ? store : &ad::AccumGrad)(value, gradient);
  }
  return None();
}

Object ReplaceGrad(const Arguments& args) {
  return MapZipped(args.call, {args[0], args[1]}, [&](Leaves leaves) {
    if (!IsArray(leaves[0]) && !IsArray(leaves[1])) return Borrow(leaves[0]);
    const ArrayType& type = CommonType(args.call, leaves);
    return WrapLike(leaves[0], array::ReplaceGrad(args.call, *Coerce(type, leaves[0]),
                                                  *Coerce(type, leaves[1])));
  });
}

uint32_t FlagsOf(const Arguments& args, size_t position) {
  constexpr int64_t kAll = ad::kDefaultTraversal | ad::kAllowNoGrad | ad::kCreateGraph;
  const int64_t flags = args.Int(position, ad::kDefaultTraversal);
  if ((flags & ~kAll) != 0) {
    Fail(ErrorKind::kValue, args.call, ": `flags` is ", flags, ", which ADFlag cannot express.");
  }
  return static_cast<uint32_t>(flags);
}

ad::Mode ModeOf(const Arguments& args) {
  const Object modes = Import("tracejit._enums", "ADMode");
  if (args[0] == GetAttr(modes.get(), "Forward").get()) return ad::Mode::kForward;
  if (args[0] == GetAttr(modes.get(), "Backward").get()) return ad::Mode::kBackward;
  Fail(PyObject_TypeCheck(args[0], reinterpret_cast<PyTypeObject*>(modes.get())) != 0
           ? ErrorKind::kRuntime
           : ErrorKind::kType,
       args.call, ": the mode is ", Repr(args[0]), ". Give ADMode.Forward or ADMode.Backward.");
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
       ": the argument does not depend on any variable that is being differentiated. Call "
       "enable_grad() on the inputs before computing it, or add ADFlag.AllowNoGrad to `flags`.");
}

Function PropagateFrom(ad::Mode mode, bool keep_seeds) {
  return [=](const Arguments& args) {
    const uint32_t flags = FlagsOf(args, 1);
    array::Propagate(mode, Endpoints(args.call, {args[0]}, flags), flags, keep_seeds);
    return None();
  };
}

Function PropagateTo(ad::Mode mode) {
  return [=](const Arguments& args) {
    Leaves trees = args.Given(1) && args.rest.empty() ? Leaves(args.named + 1, 1) : args.rest;
    PyObject* flag_argument = args[0];
    if (flag_argument == nullptr && trees.size() == 2 && PyLong_Check(trees[1]) != 0) {
      flag_argument = trees[1];
      trees.remove_suffix(1);
    }
    const uint32_t flags = FlagsOf({&flag_argument, {}, nullptr, args.call}, 0);
    std::vector<ad::Value> gradients =
        ad::PropagateTo(mode, Endpoints(args.call, trees, flags), flags);
    size_t next = 0;
    std::vector<Object> results;
    for (PyObject* tree : trees) {
      results.push_back(MapSlots(args.call, tree, [&](Array&) { return gradients.at(next++); }));
    }
    return results.size() == 1 ? results[0] : NewTuple(results);
  };
}

void BindTracking(PyObject* module) {
  Define(module, "enable_grad(*args)",
         "Starts to differentiate by the floating-point arrays of the `.ad` modules in the PyTrees "
         "`args`. Everything else in them is ignored. It does nothing inside a suspend_grad() "
         "without arguments.",
         [](const Arguments& args) { return SetEnabled(args.call, args.rest, true); });
  Define(module, "disable_grad(*args)", "Detaches the arrays in the PyTrees `args`, in place.",
         [](const Arguments& args) { return SetEnabled(args.call, args.rest, false); });
  Define(module, "set_grad_enabled(arg, value, /)",
         "Calls enable_grad if `value` is true, and otherwise disable_grad.",
         [](const Arguments& args) { return SetEnabled(args.call, {args[0]}, AsBool(args[1])); });
  Define(module, "grad_enabled(*args)",
         "Returns whether derivatives are tracked for any array in the PyTrees `args`.",
         [](const Arguments& args) {
           return NewBool(absl::c_any_of(ValuesOf(args.call, args.rest), ad::GradEnabled));
         });
  Define(module, "detach(arg, preserve_type=True)",
         "Returns a copy of a PyTree without derivatives. Unless `preserve_type`, its arrays have "
         "the types from outside the `.ad` modules.",
         [](const Arguments& args) {
           const bool preserve_type = args.Bool(1, true);
           return MapArrays(args.call, args[0], [&](PyObject* object) {
             return MapKeepingType(object, preserve_type,
                                   [](Array& slot) -> ad::Value { return slot.value.var(); });
           });
         });
  Define(module, "replace_grad(primal, source, /)",
         "Returns the value of `primal` with the derivative of `source`. The two are promoted and "
         "broadcast, and may be PyTrees.",
         ReplaceGrad);
}

void BindStorage(PyObject* module) {
  Define(module, "grad(arg, preserve_type=True)",
         "Returns the gradients stored for a PyTree, and zeros where there are none. Unless "
         "`preserve_type`, they have the types from outside the `.ad` modules.",
         [](const Arguments& args) { return GradOf(args.call, args[0], args.Bool(1, true)); });
  Define(module, "set_grad(target, source)",
         "Stores `source` as the gradient of the PyTree `target`. It is converted and broadcast, "
         "and summed for an array of width 1. Arrays that track no derivative are skipped.",
         [](const Arguments& args) { return StoreGrad(args.call, args[0], args[1], ad::SetGrad); });
  Define(
      module, "accum_grad(target, source)", "Like set_grad, but adds to the stored gradient.",
      [](const Arguments& args) { return StoreGrad(args.call, args[0], args[1], ad::AccumGrad); });
  Define(module, "pair_with_gradient(target, source)",
         "Returns each flat array of `target` with the gradient that set_grad would give it.",
         [](const Arguments& args) {
           std::vector<Object> pairs;
           for (const auto& [leaf, gradient] : PairUp("tracejit.custom()", args[0], args[1])) {
             pairs.push_back(NewTuple({Wrap(leaf), WrapLeaf(leaf->type(), gradient)}));
           }
           return NewList(pairs);
         });
  Define(module, "clear_grad(arg, /)", "Drops the gradients stored for a PyTree.",
         [](const Arguments& args) {
           for (const ad::Value& value : ValuesOf(args.call, {args[0]})) ad::ClearGrad(value);
           return None();
         });
  DefineProperty(
      ArrayBase(), "grad", "The stored gradient, as grad() gives it and set_grad() takes it.",
      [](const Arguments& args) { return GradOf(args.call, args[0], true); },
      [](const Arguments& args) { return StoreGrad(args.call, args[0], args[1], ad::SetGrad); });
}

void BindTraversals(PyObject* module) {
  constexpr absl::string_view kFlags = " `flags` combines members of ADFlag.";
  Define(module, "enqueue(mode, *args, arg=None)",
         "Adds to this thread's next traverse() all that follows the arrays in `args` or `arg` "
         "(ADMode.Forward), or all that precedes them (ADMode.Backward).",
         [](const Arguments& args) {
           const ad::Mode mode = ModeOf(args);
           for (const ad::Value& value : ValuesOf(args.call, args.rest)) ad::Enqueue(mode, value);
           if (args.Given(1)) {
             for (const ad::Value& value : ValuesOf(args.call, {args[1]})) ad::Enqueue(mode, value);
           }
           return None();
         });
  Define(module, "traverse(mode, flags=7)",
         absl::StrCat("Propagates stored gradients through what was enqueued.", kFlags),
         [](const Arguments& args) {
           ad::Traverse(ModeOf(args), FlagsOf(args, 1));
           return None();
         });
  struct Direction {
    ad::Mode mode;
    absl::string_view name;
    absl::string_view reach;
  };
  for (const auto& [mode, name, reach] :
       {Direction{ad::Mode::kForward, "forward", "to all that was computed from it."},
        Direction{ad::Mode::kBackward, "backward", "to all that it was computed from."}}) {
    Define(module, absl::StrCat(name, "(arg, flags=7)"),
           absl::StrCat("Sets the gradient of every element of `arg` to 1, and propagates it ",
                        reach, kFlags),
           PropagateFrom(mode, /*keep_seeds=*/false));
    Define(module, absl::StrCat(name, "_from(arg, flags=7)"),
           absl::StrCat("Propagates the gradient stored for `arg`, or ones if there is none, ",
                        reach, kFlags),
           PropagateFrom(mode, /*keep_seeds=*/true));
    Define(module, absl::StrCat(name, "_to(*args, flags=7, arg=None)"),
           absl::StrCat("Propagates stored gradients ", name,
                        " as far as `args`, and returns theirs: a tuple unless there is one "
                        "argument.",
                        kFlags),
           PropagateTo(mode));
  }
}

}  // namespace

void BindGradients(PyObject* module) {
  BindTracking(module);
  BindStorage(module);
  BindTraversals(module);
}

}  // namespace tracejit::python
