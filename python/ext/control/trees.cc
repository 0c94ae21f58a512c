#include "python/ext/control/trees.h"

#include <cstddef>
#include <optional>
#include <vector>

#include "array/control/state.h"
#include "array/core/array.h"
#include "ir/base/error.h"
#include "python/ext/array_object.h"
#include "python/ext/function.h"
#include "python/ext/pytree.h"

namespace tracejit::python {
namespace {

using array::Array;

Object OpenTree(const Arguments& args) {
  const std::optional<Branch> branch = Branch::Open(args[0]);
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
  std::optional<Branch> branch = Branch::Open(object);
  if (!branch || branch->size() != size) {
    Fail(ErrorKind::kRuntime, "tracejit: the size of a ", TypeName(object),
         " was changed inside a loop or branch, where it must be the same for all lanes.");
  }
  return *std::move(branch);
}

// A struct is copied and not constructed, so that it keeps its other attributes.
Object RebuildTree(const Arguments& args) {
  const std::vector<Object> children = Items(args[1]);
  const Branch branch = BranchOfSize(args[0], children.size());
  if (PyTuple_Check(args[0]) != 0 || PyList_Check(args[0]) != 0 || PyDict_Check(args[0]) != 0 ||
      !FieldsOf(reinterpret_cast<PyObject*>(Py_TYPE(args[0])))) {
    return branch.Rebuild(children);
  }
  Object copy = Call(Import("copy", "copy").get(), {args[0]});
  Branch fields = BranchOfSize(copy.get(), children.size());
  for (size_t i = 0; i < children.size(); ++i) {
    if (!fields.Replace(i, children[i].get())) return branch.Rebuild(children);
  }
  return copy;
}

Object StoreChild(const Arguments& args) {
  Branch branch = BranchOfSize(args[0], AsInt(args[1]));
  const auto position = static_cast<size_t>(AsInt(args[2]));
  if (position >= branch.size()) FailInternal("no such child");
  if (branch.Replace(position, args[3])) return NewBool(true);
  // An extension class shares the slots of its children.
  Array* child = UnwrapOrNull(branch[position]);
  const Array* value = UnwrapOrNull(args[3]);
  if (PyTuple_Check(args[0]) != 0 || child == nullptr || value == nullptr ||
      child->type() != value->type()) {
    return NewBool(false);
  }
  array::Assign(*child, *value);
  return NewBool(true);
}

// Defines a function of two arrays that have one type.
void DefineOnPair(PyObject* module, absl::string_view signature, absl::string_view doc,
                  Object (*function)(Array&, Array&)) {
  Define(module, signature, doc, [function](const Arguments& args) {
    Array& a = RequireArray(args.call, args[0]);
    Array& b = RequireArray(args.call, args[1]);
    if (a.type() != b.type()) FailInternal(args.call, " got two types");
    return function(a, b);
  });
}

}  // namespace

void BindTrees(PyObject* module) {
  Define(module, "tree_children(tree)",
         "Returns the children of a container by their steps, such as '[0]', or None for a leaf.",
         OpenTree);
  Define(module, "tree_rebuild(like, children)", "Returns a container with other children.",
         RebuildTree);
  Define(module, "tree_store(tree, size, position, child)",
         "Replaces a child in place, and returns whether the container allows that.", StoreChild);

  Define(module, "is_traced(value)", "Returns whether it is an array of a compiled backend.",
         [](const Arguments& args) {
           return NewBool(IsArray(args[0]) && Unwrap(args[0]).type().is_jit());
         });
  Define(module, "copy_array(array)", "Returns the same values in new slots.",
         [](const Arguments& args) {
           return WrapLike(args[0], array::Copy(RequireArray(args.call, args[0])));
         });
  Define(module, "same_array(a, b)", "Returns whether both are arrays with the same slots.",
         [](const Arguments& args) {
           return NewBool(IsArray(args[0]) && UnwrapOrNull(args[0]) == UnwrapOrNull(args[1]));
         });
  Define(module, "was_scattered_to(array)", "Returns whether a scatter gave it its value.",
         [](const Arguments& args) {
           return NewBool(array::WasScatteredTo(RequireArray(args.call, args[0])));
         });
  DefineOnPair(module, "assign_array(target, source)", "Rebinds the slots of `target`.",
               [](Array& target, Array& source) {
                 array::Assign(target, source);
                 return None();
               });
  DefineOnPair(module, "same_values(a, b)", "Returns whether both hold the very same values.",
               [](Array& a, Array& b) { return NewBool(array::SameValues(a, b)); });
}

}  // namespace tracejit::python
