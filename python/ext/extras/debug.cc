#include "python/ext/extras/debug.h"

#include <cstddef>
#include <optional>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "array/inspect/listing.h"
#include "array/inspect/snapshot.h"
#include "ir/trace/builder.h"
#include "python/ext/array_object.h"
#include "python/ext/pytree.h"

namespace tracejit::python {
namespace {

using array::Array;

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

}  // namespace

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

void SetLabel(PyObject* tree, PyObject* label) {
  LabelTree(tree, std::string(AsString(label)), nullptr);
}

Object LabelOf(const Array& array) {
  const Array& leaf = array.type().is_tensor() ? array.storage() : array;
  const std::string label = leaf.type().is_leaf() ? trace::LabelOf(leaf.value.var()) : "";
  return label.empty() ? None() : NewString(label);
}

}  // namespace tracejit::python
