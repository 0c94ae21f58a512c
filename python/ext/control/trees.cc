#include "python/ext/control/trees.h"

#include <cstddef>
#include <optional>
#include <vector>

#include "array/control/state.h"
#include "array/core/array.h"
#include "ir/base/error.h"
#include "python/ext/array_object.h"
#include "python/ext/casters.h"
#include "python/ext/pytree.h"

namespace tracejit::python {
namespace {

using array::Array;

const char* NameOf(TreeForm form) {
  switch (form) {
    case TreeForm::kTuple: return "tuple";
    case TreeForm::kList: return "list";
    case TreeForm::kDict: return "dict";
    case TreeForm::kStruct: return "struct";
    case TreeForm::kExtension: return "extension";
    case TreeForm::kLeaf: break;
  }
  return "leaf";
}

Object OpenTree(PyObject* tree) {
  const std::optional<Branch> branch = Branch::OpenWithDerived(tree);
  if (!branch) return None();
  Object children = Own(PyDict_New());
  for (size_t i = 0; i < branch->size(); ++i) {
    Object step = NewString(branch->Step(i));
    // Two keys of a dict may print alike.
    if (Check(PyDict_Contains(children.get(), step.get())) != 0) {
      step = NewString(absl::StrCat(branch->Step(i), "#", i));
    }
    Check(PyDict_SetItem(children.get(), step.get(), (*branch)[i]));
  }
  return children;
}

Branch BranchOfSize(PyObject* object, size_t size) {
  std::optional<Branch> branch = Branch::OpenWithDerived(object);
  if (!branch || branch->size() != size) {
    Fail(ErrorKind::kRuntime, "tracejit: the size of a ", TypeName(object),
         " was changed inside a loop or branch, where it must be the same for all lanes.");
  }
  return *std::move(branch);
}

Object RebuildTree(PyObject* like, PyObject* children) {
  const std::vector<Object> items = Items(children);
  return BranchOfSize(like, items.size()).CopyWith(items);
}

Object DescribeLayout(const py::type& cls) {
  const auto [form, fields, parameters] = LayoutOf(reinterpret_cast<PyTypeObject*>(cls.ptr()));
  return NewTuple({NewString(NameOf(form)), NewTuple(fields), NewTuple(parameters)});
}

bool StoreChild(PyObject* tree, size_t size, size_t position, PyObject* child) {
  Branch branch = BranchOfSize(tree, size);
  if (position >= size) FailInternal("no such child");
  if (branch.Replace(position, child)) return true;
  // An extension class shares the slots of its children.
  Array* target = UnwrapOrNull(branch[position]);
  const Array* value = UnwrapOrNull(child);
  if (PyTuple_Check(tree) != 0 || target == nullptr || value == nullptr ||
      target->type() != value->type()) {
    return false;
  }
  array::Assign(*target, *value);
  return true;
}

void RequireOneType(const Array& a, const Array& b) {
  if (a.type() != b.type()) FailInternal("two arrays should have had one type");
}

}  // namespace

void BindTrees(PyObject* handle) {
  py::module_ module = AsModule(handle);
  module.def("tree_layout", &DescribeLayout, py::arg("cls"),
             "Returns the form of a class's instances in a PyTree, their fields, and those of them "
             "that the constructor takes.");
  module.def(
      "tree_children", &OpenTree, py::arg("tree"),
      "Returns the children of a container by their steps, such as '[0]', or None for a leaf.");
  module.def("tree_rebuild", &RebuildTree, py::arg("like"), py::arg("children"),
             "Returns a container with other children.");
  module.def("tree_store", &StoreChild, py::arg("tree"), Integer("size"), Integer("position"),
             py::arg("child"),
             "Replaces a child in place, and returns whether the container allows that.");

  module.def(
      "is_traced", [](PyObject* value) { return IsArray(value) && Unwrap(value).type().is_jit(); },
      py::arg("value"), "Returns whether it is an array of a compiled backend.");
  module.def(
      "copy_array",
      [](PyObject* source) {
        return WrapLike(source, array::Copy(RequireArray("copy_array", source)));
      },
      py::arg("array"), "Returns the same values in new slots.");
  module.def(
      "same_array",
      [](PyObject* a, PyObject* b) { return IsArray(a) && UnwrapOrNull(a) == UnwrapOrNull(b); },
      py::arg("a"), py::arg("b"), "Returns whether both are arrays with the same slots.");
  module.def(
      "was_scattered_to", [](Array& target) { return array::WasScatteredTo(target); },
      py::arg("array"), "Returns whether a scatter gave it its value.");
  module.def(
      "assign_array",
      [](Array& target, Array& source) {
        RequireOneType(target, source);
        array::Assign(target, source);
      },
      py::arg("target"), py::arg("source"), "Rebinds the slots of `target`.");
  module.def(
      "same_values",
      [](Array& a, Array& b) {
        RequireOneType(a, b);
        return array::SameValues(a, b);
      },
      py::arg("a"), py::arg("b"), "Returns whether both hold the very same values.");
}

}  // namespace tracejit::python
