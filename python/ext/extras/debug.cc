#include "python/ext/extras/debug.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "array/core/array.h"
#include "array/core/create.h"
#include "array/core/text.h"
#include "array/inspect/listing.h"
#include "array/inspect/snapshot.h"
#include "ir/base/log.h"
#include "ir/registry/scope.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"
#include "ir/trace/range_check.h"
#include "python/ext/array_object.h"
#include "python/ext/coerce.h"
#include "python/ext/function.h"
#include "python/ext/pytree.h"

namespace tracejit::python {
namespace {

using array::Array;

// The innermost Python line outside this package.
std::string UserLocation() {
  if (PyGILState_Check() == 0) return "";
  Object frame = Borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  for (; frame && frame.get() != Py_None; frame = GetAttr(frame.get(), "f_back")) {
    const Object globals = GetAttr(frame.get(), "f_globals");
    PyObject* module = PyDict_GetItemString(globals.get(), "__name__");
    if (module != nullptr && PyUnicode_Check(module) != 0 &&
        absl::StartsWith(AsString(module), "tracejit.")) {
      continue;
    }
    const Object file = GetAttr(GetAttr(frame.get(), "f_code").get(), "co_filename");
    const Object bytes = Own(PyUnicode_AsEncodedString(file.get(), "utf-8", "replace"));
    return absl::StrCat(PyBytes_AsString(bytes.get()), ":",
                        PyFrame_GetLineNumber(reinterpret_cast<PyFrameObject*>(frame.get())));
  }
  return "";
}

void LabelArray(const Array& array, const std::string& label) {
  if (!array.type().is_jit()) return;
  if (array.type().is_leaf()) return array::SetLabel(array.value, label);
  if (array.type().is_tensor()) return LabelArray(array.storage(), label);
  for (size_t i = 0; i < array.size(); ++i) LabelArray(array[i], absl::StrCat(label, "_", i));
}

void LabelTree(PyObject* tree, const std::string& label, const TreeLevel* parent) {
  if (IsArray(tree)) return LabelArray(Unwrap(tree), label);
  const std::optional<Branch> branch = Branch::Open(tree);
  if (!branch) return;
  const TreeLevel level("tracejit.set_label()", tree, parent);
  for (size_t i = 0; i < branch->size(); ++i) {
    const Object key =
        branch->key(i) != nullptr ? Own(PyObject_Str(branch->key(i))) : NewString(absl::StrCat(i));
    LabelTree((*branch)[i], absl::StrCat(label, "_", AsString(key.get())), &level);
  }
}

Object SetLabel(const Arguments& args) {
  LabelTree(args[0], std::string(AsString(args[1])), nullptr);
  return None();
}

Object GetLabel(const Arguments& args) {
  const Array& array = RequireArray(args.call, args[0]);
  const Array& leaf = array.type().is_tensor() ? array.storage() : array;
  const std::string label = leaf.type().is_leaf() ? trace::LabelOf(leaf.value.var()) : "";
  return label.empty() ? None() : NewString(label);
}

Object RunningLanes(const Arguments& args) {
  const array::ArrayType* type = nullptr;
  if (args.Given(1)) {
    type = &RequireArray(args.call, args[1]).type().flat().mask();
  } else if (trace_state.mask != nullptr) {
    type = &array::ArrayType::Flat(trace_state.mask->backend(), false, Type::kBool);
  } else {
    return Borrow(args[0]);
  }
  return WrapLeaf(*type, trace::RunningLanes(CoerceValue(*type, args[0]).var()));
}

Object OuterZeros(const Arguments& args) {
  array::ArrayRef zeros = array::Zeros(RequireType(args.call, args[0]), AsInt(args[1]));
  zeros->birth = 0;
  return Wrap(std::move(zeros));
}

Object ArrayText(const Arguments& args) {
  const int64_t limit = AsInt(args[1]);
  return NewString(array::ToString(RequireArray(args.call, args[0]),
                                   limit < 0 ? std::numeric_limits<int64_t>::max() : limit));
}

void BindListings(PyObject* module) {
  Define(module, "list_variables()", "Returns a table of the live variables.",
         [](const Arguments&) { return NewString(array::Table(array::ListVariables())); });
  Define(module, "draw_variables()", "Returns the live variables as DOT source.",
         [](const Arguments&) { return NewString(array::Diagram(array::ListVariables())); });
  Define(module, "list_tape()", "Returns a table of the tape's nodes.",
         [](const Arguments&) { return NewString(array::Table(array::ListTape())); });
  Define(module, "draw_tape()", "Returns the tape as DOT source.",
         [](const Arguments&) { return NewString(array::Diagram(array::ListTape())); });
}

}  // namespace

void BindDebug(PyObject* module) {
  trace::SetLocationProvider(UserLocation);
  BindListings(module);
  Define(module, "set_label(tree, label, /)", "Labels the arrays of a PyTree.", SetLabel);
  DefineProperty(ArrayBase(), "label", "The name that `set_label` gave the value, or None.",
                 GetLabel, SetLabel);
  Define(module, "log_level()", "Returns the log level as a number.",
         [](const Arguments&) { return NewInt(static_cast<int>(GetLogLevel())); });
  Define(module, "set_log_level(level, /)", "Sets the log level.", [](const Arguments& args) {
    const auto most = static_cast<int64_t>(LogLevel::kTrace);
    SetLogLevel(static_cast<LogLevel>(std::clamp<int64_t>(AsInt(args[0]), 0, most)));
    return None();
  });
  Define(module, "running_lanes(mask, like, /)",
         "Returns `mask` without the lanes that loops and branches have turned off. It becomes an "
         "array if there are any, or if `like` is one.",
         RunningLanes);
  Define(module, "call_unmasked(function, /)",
         "Calls `function` as if no loop or branch had turned off any lanes.",
         [](const Arguments& args) {
           const ScopedContext all_lanes(trace_state.scope, Var(), trace_state.strict);
           return Call(args[0]);
         });
  Define(module, "outer_zeros(dtype, width, /)",
         "Returns a flat array that open loops carry as if it had been made before them.",
         OuterZeros);
  Define(module, "common_type(call, a, b, /)", "Returns the class that `a` and `b` promote to.",
         [](const Arguments& args) {
           const array::ArrayType& type = CommonType(AsString(args[0]), {args[1], args[2]});
           return Borrow(reinterpret_cast<PyObject*>(ClassOf(type)));
         });
  Define(module, "array_text(array, limit, /)",
         "Returns repr(array), with only the ends of axes that are longer than `limit`.",
         ArrayText);
}

}  // namespace tracejit::python
