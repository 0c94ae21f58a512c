// Defines and walks PyTrees: tuples, named tuples, lists, dicts, dataclasses, classes with a
// DRJIT_STRUCT, and registered extension classes, nested in any way. Any other object is a leaf, as
// is an array. Python code asks LayoutOf or Branch, and has no rules of its own.
//
// A dataclass's __post_init__ may derive more arrays from its fields. The walks below construct
// their results, and so derive these anew, which keeps their derivatives by the fields. Control
// flow cannot, and carries them as further children.
//
// A cycle, or nesting deeper than kMaxTreeDepth, raises RecursionError. `call` is for messages.

#ifndef PYTHON_EXT_PYTREE_H_
#define PYTHON_EXT_PYTREE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "ad/tape/value.h"
#include "array/core/array.h"
#include "python/ext/object.h"

namespace tracejit::python {

inline constexpr int kMaxTreeDepth = 200;

// Visits each array object, or each slot of each array, in order. Other leaves are skipped.
void VisitArrays(absl::string_view call, PyObject* tree, absl::FunctionRef<void(PyObject*)> visit);
void VisitSlots(absl::string_view call, PyObject* tree,
                absl::FunctionRef<void(array::Array&)> visit);

// A new tree, in which each array object, or the value of each slot, is what `map` gives. Other
// leaves are shared.
Object MapArrays(absl::string_view call, PyObject* tree, absl::FunctionRef<Object(PyObject*)> map);
Object MapSlots(absl::string_view call, PyObject* tree,
                absl::FunctionRef<ad::Value(array::Array&)> map);

// Walk trees in step, down to the leaves of the first, arrays or not. Where the first has a branch,
// another must have one of the same class and keys, or the error names the place; with `broadcast`
// it may have a leaf instead, which then stands for all below.
using Leaves = absl::Span<PyObject* const>;
void VisitZipped(absl::string_view call, Leaves trees, absl::FunctionRef<void(Leaves)> visit,
                 bool broadcast = false);
Object MapZipped(absl::string_view call, Leaves trees, absl::FunctionRef<Object(Leaves)> map,
                 bool broadcast = false);

// How an extension class takes part. `children` gives objects that share the instance's own slots
// (see Wrap), and `rebuild` makes a new instance like `self` from such objects.
struct TreeClass {
  std::vector<Object> (*children)(PyObject* self);
  Object (*rebuild)(PyObject* self, absl::Span<const Object> children);
};
// Subclasses of `type` are covered, and this takes precedence over a DRJIT_STRUCT.
void RegisterTreeClass(PyTypeObject* type, TreeClass tree_class);

enum class TreeForm : uint8_t { kLeaf, kTuple, kList, kDict, kStruct, kExtension };

// What a class says about its instances.
struct TreeLayout {
  TreeForm form;
  // The names of a struct's fields, or of those that an extension class declares, and which of them
  // the constructor takes.
  std::vector<Object> fields;
  std::vector<Object> parameters;
};
TreeLayout LayoutOf(PyTypeObject* cls);

// One level of a tree, for walks of your own.
class Branch {
 public:
  // Nothing if `object` is a leaf.
  static std::optional<Branch> Open(PyObject* object);
  // The same, with a dataclass's derived arrays after its fields, by name.
  static std::optional<Branch> OpenWithDerived(PyObject* object);

  size_t size() const { return children_.size(); }
  PyObject* operator[](size_t i) const { return children_[i].get(); }
  // The dict key or field name of a child, or null if it has only a position.
  PyObject* key(size_t i) const { return keys_.empty() ? nullptr : keys_[i].get(); }
  // The step to a child, as in "[0]", "['name']" or ".name".
  std::string Step(size_t i) const;

  // A new object of the same class, with other children.
  Object Rebuild(absl::Span<const Object> children) const;
  // The same, but a struct is copied and not constructed, and so keeps its other attributes.
  Object CopyWith(absl::Span<const Object> children) const;
  // Replaces a child in the object itself. Returns false for tuples and extension classes.
  bool Replace(size_t i, PyObject* child);

 private:
  Branch(TreeForm form, PyObject* object) : form_(form), object_(Borrow(object)) {}

  TreeForm form_;
  Object object_;
  absl::InlinedVector<Object, 8> children_;
  std::vector<Object> keys_;
  size_t derived_count_ = 0;
};

// Guards one level of a recursive walk against cycles and depth. `parent` is null at the root.
class TreeLevel {
 public:
  TreeLevel(absl::string_view call, PyObject* object, const TreeLevel* parent);

 private:
  PyObject* object_;
  const TreeLevel* parent_;
  int depth_;
};

// The fields of a dataclass or of a class with a DRJIT_STRUCT; nothing for any other object.
struct Field {
  Object name;
  Object type;
};
std::optional<std::vector<Field>> FieldsOf(PyObject* cls);
// An instance of such a class, from one value for each of its fields.
Object BuildStruct(PyObject* cls, absl::Span<const Object> values);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_PYTREE_H_
