#include "python/ext/pytree.h"

#include <utility>

#include "ir/base/error.h"
#include "python/ext/array_object.h"

namespace tracejit::python {
namespace {

using Objects = absl::InlinedVector<Object, 8>;

PyObject* ClassObject(PyObject* object) { return reinterpret_cast<PyObject*>(Py_TYPE(object)); }

std::vector<std::pair<PyTypeObject*, TreeClass>>& TreeClasses() {
  static auto* const kClasses = new std::vector<std::pair<PyTypeObject*, TreeClass>>;
  return *kClasses;
}

const TreeClass* FindTreeClass(PyObject* object) {
  for (const auto& [type, tree_class] : TreeClasses()) {
    if (PyObject_TypeCheck(object, type)) return &tree_class;
  }
  return nullptr;
}

// Through the interpreter's cache, and without an exception for a miss.
PyObject* ClassDict(PyObject* cls, PyObject* name) {
  PyObject* found = _PyType_Lookup(reinterpret_cast<PyTypeObject*>(cls), name);
  return found != nullptr && PyDict_Check(found) ? found : nullptr;
}

PyObject* StructDict(PyObject* cls) {
  static PyObject* const kName = PyUnicode_InternFromString("DRJIT_STRUCT");
  return ClassDict(cls, kName);
}

// The dataclasses.Field objects of a dataclass, without its class variables; null for other
// classes.
Object DataclassFields(PyObject* cls) {
  static PyObject* const kName = PyUnicode_InternFromString("__dataclass_fields__");
  if (ClassDict(cls, kName) == nullptr) return {};
  return Call(Import("dataclasses", "fields").get(), {cls});
}

std::optional<std::vector<Object>> FieldNames(PyObject* cls) {
  if (PyObject* fields = StructDict(cls)) return Items(fields);
  const Object fields = DataclassFields(cls);
  if (!fields) return std::nullopt;
  std::vector<Object> names = Items(fields.get());
  for (Object& name : names) name = GetAttr(name.get(), "name");
  return names;
}

void VisitAt(absl::string_view call, PyObject* tree, absl::FunctionRef<void(PyObject*)> visit,
             const TreeLevel* parent) {
  if (IsArray(tree)) return visit(tree);
  const std::optional<Branch> branch = Branch::Open(tree);
  if (!branch) return;
  const TreeLevel level(call, tree, parent);
  for (size_t i = 0; i < branch->size(); ++i) VisitAt(call, (*branch)[i], visit, &level);
}

// Walks trees in step, and rebuilds the first if `leaf` gives objects.
class Zipper {
 public:
  Zipper(absl::string_view call, absl::FunctionRef<Object(Leaves)> leaf, bool rebuild,
         bool broadcast)
      : call_(call), leaf_(leaf), rebuild_(rebuild), broadcast_(broadcast) {}

  Object Walk(Leaves trees, const TreeLevel* parent) {
    const std::optional<Branch> first = Branch::Open(trees[0]);
    if (!first) return leaf_(trees);
    const TreeLevel level(call_, trees[0], parent);
    std::vector<Objects> others;
    for (PyObject* tree : trees.subspan(1)) others.push_back(Match(trees[0], *first, tree));

    Objects results;
    absl::InlinedVector<PyObject*, 4> children(trees.size());
    for (size_t i = 0; i < first->size(); ++i) {
      children[0] = (*first)[i];
      for (size_t k = 0; k < others.size(); ++k) children[k + 1] = others[k][i].get();
      path_.emplace_back(&*first, i);
      results.push_back(Walk(children, &level));
      path_.pop_back();
    }
    return rebuild_ ? first->Rebuild(results) : Object();
  }

 private:
  // The children of `tree`, in the order of those of `model`.
  Objects Match(PyObject* model, const Branch& branch, PyObject* tree) const {
    const std::optional<Branch> other = Branch::Open(tree);
    if (!other && broadcast_) return Objects(branch.size(), Borrow(tree));
    if (!other || Py_TYPE(tree) != Py_TYPE(model)) {
      Refuse(absl::StrCat("one has a ", TypeName(model), " and another a ", TypeName(tree)));
    }
    if (other->size() != branch.size()) {
      Refuse(absl::StrCat("one has ", branch.size(), " entries and another ", other->size()));
    }
    Objects children;
    for (size_t i = 0; i < branch.size(); ++i) {
      PyObject* child = PyDict_Check(tree) ? PyDict_GetItem(tree, branch.key(i)) : (*other)[i];
      if (child == nullptr) Refuse(absl::StrCat("only one has the key ", Repr(branch.key(i))));
      children.push_back(Borrow(child));
    }
    return children;
  }

  [[noreturn]] void Refuse(const std::string& cause) const {
    std::string place;
    for (const auto& [branch, i] : path_) place += branch->Step(i);
    Fail(ErrorKind::kRuntime, array::CallText(call_), ": the arguments differ in structure",
         place.empty() ? "" : " at ", place, ": ", cause, ".");
  }

  absl::string_view call_;
  absl::FunctionRef<Object(Leaves)> leaf_;
  bool rebuild_;
  bool broadcast_;
  absl::InlinedVector<std::pair<const Branch*, size_t>, 8> path_;
};

}  // namespace

void VisitArrays(absl::string_view call, PyObject* tree, absl::FunctionRef<void(PyObject*)> visit) {
  VisitAt(call, tree, visit, nullptr);
}

void VisitSlots(absl::string_view call, PyObject* tree,
                absl::FunctionRef<void(array::Array&)> visit) {
  VisitArrays(call, tree, [&](PyObject* object) { array::ForEachLeaf(Unwrap(object), visit); });
}

Object MapArrays(absl::string_view call, PyObject* tree, absl::FunctionRef<Object(PyObject*)> map) {
  if (IsArray(tree)) return map(tree);
  return MapZipped(call, {tree},
                   [&](Leaves leaf) { return IsArray(leaf[0]) ? map(leaf[0]) : Borrow(leaf[0]); });
}

Object MapSlots(absl::string_view call, PyObject* tree,
                absl::FunctionRef<ad::Value(array::Array&)> map) {
  return MapArrays(call, tree, [&](PyObject* object) {
    const array::Array& array = Unwrap(object);
    return WrapLike(object, array::MapLeaves(array, array.type(), map));
  });
}

void VisitZipped(absl::string_view call, Leaves trees, absl::FunctionRef<void(Leaves)> visit,
                 bool broadcast) {
  const auto leaf = [&](Leaves leaves) {
    visit(leaves);
    return Object();
  };
  Zipper(call, leaf, false, broadcast).Walk(trees, nullptr);
}

Object MapZipped(absl::string_view call, Leaves trees, absl::FunctionRef<Object(Leaves)> map,
                 bool broadcast) {
  return Zipper(call, map, true, broadcast).Walk(trees, nullptr);
}

void RegisterTreeClass(PyTypeObject* type, TreeClass tree_class) {
  Py_INCREF(type);
  TreeClasses().emplace_back(type, tree_class);
}

std::optional<Branch> Branch::Open(PyObject* object) {
  if (IsArray(object) || PyFloat_CheckExact(object) || PyLong_CheckExact(object))
    return std::nullopt;
  if (PyTuple_Check(object) || PyList_Check(object)) {
    Branch branch(PyTuple_Check(object) ? Form::kTuple : Form::kList, object);
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(object); ++i) {
      branch.children_.push_back(Borrow(PySequence_Fast_GET_ITEM(object, i)));
    }
    return branch;
  }
  if (const TreeClass* tree_class = FindTreeClass(object)) {
    Branch branch(Form::kExtension, object);
    for (Object& child : tree_class->children(object)) branch.children_.push_back(std::move(child));
    return branch;
  }
  if (PyDict_Check(object)) {
    Branch branch(Form::kDict, object);
    branch.keys_ = Items(object);
    for (const Object& key : branch.keys_) {
      branch.children_.push_back(Own(PyObject_GetItem(object, key.get())));
    }
    return branch;
  }
  std::optional<std::vector<Object>> names = FieldNames(ClassObject(object));
  if (!names) return std::nullopt;
  Branch branch(Form::kStruct, object);
  branch.keys_ = *std::move(names);
  for (const Object& name : branch.keys_) {
    branch.children_.push_back(Own(PyObject_GetAttr(object, name.get())));
  }
  return branch;
}

std::string Branch::Step(size_t i) const {
  if (form_ == Form::kStruct) return absl::StrCat(".", AsString(key(i)));
  return absl::StrCat("[", form_ == Form::kDict ? Repr(key(i)) : absl::StrCat(i), "]");
}

Object Branch::Rebuild(absl::Span<const Object> children) const {
  PyObject* object = object_.get();
  PyObject* cls = ClassObject(object);
  switch (form_) {
    case Form::kTuple: {
      Object tuple = NewTuple(children);
      if (PyTuple_CheckExact(object)) return tuple;
      const Object make = GetAttrOrNull(cls, "_make");
      return Call(make ? make.get() : cls, {tuple.get()});
    }
    case Form::kList:
      return PyList_CheckExact(object) ? NewList(children) : Call(cls, {NewList(children).get()});
    case Form::kDict: {
      // A copy keeps what a subclass has besides its items, such as a default factory.
      Object dict = PyDict_CheckExact(object) ? Own(PyDict_New())
                                              : Call(Import("copy", "copy").get(), {object});
      for (size_t i = 0; i < size(); ++i) {
        Check(PyObject_SetItem(dict.get(), key(i), children[i].get()));
      }
      return dict;
    }
    case Form::kStruct: return BuildStruct(cls, children);
    case Form::kExtension: break;
  }
  return FindTreeClass(object)->rebuild(object, children);
}

bool Branch::Replace(size_t i, PyObject* child) {
  PyObject* object = object_.get();
  if (form_ == Form::kTuple || form_ == Form::kExtension) return false;
  if (form_ == Form::kList) Check(PySequence_SetItem(object, static_cast<Py_ssize_t>(i), child));
  if (form_ == Form::kDict) Check(PyObject_SetItem(object, key(i), child));
  // The generic setter gets past a frozen dataclass.
  if (form_ == Form::kStruct) Check(PyObject_GenericSetAttr(object, key(i), child));
  children_[i] = Borrow(child);
  return true;
}

TreeLevel::TreeLevel(absl::string_view call, PyObject* object, const TreeLevel* parent)
    : object_(object), parent_(parent), depth_(parent == nullptr ? 1 : parent->depth_ + 1) {
  for (const TreeLevel* level = parent; level != nullptr; level = level->parent_) {
    if (level->object_ == object) {
      Raise(PyExc_RecursionError, array::CallText(call), ": the argument has a cycle: a ",
            TypeName(object), " contains itself. Pass the arrays in a structure without cycles.");
    }
  }
  if (depth_ > kMaxTreeDepth) {
    Raise(PyExc_RecursionError, array::CallText(call), ": the argument is nested more than ",
          kMaxTreeDepth, " levels deep. Flatten it.");
  }
}

std::optional<std::vector<Field>> FieldsOf(PyObject* cls) {
  if (!PyType_Check(cls)) return std::nullopt;
  const std::optional<std::vector<Object>> names = FieldNames(cls);
  if (!names) return std::nullopt;
  Object types = Borrow(StructDict(cls));
  if (!types) {
    types = Own(PyDict_New());
    bool quoted = false;
    for (const Object& field : Items(DataclassFields(cls).get())) {
      const Object type = GetAttr(field.get(), "type");
      quoted |= PyUnicode_Check(type.get());
      Check(PyDict_SetItem(types.get(), GetAttr(field.get(), "name").get(), type.get()));
    }
    if (quoted) types = Call(Import("typing", "get_type_hints").get(), {cls});
  }
  std::vector<Field> fields;
  for (const Object& name : *names) {
    fields.push_back({name, Own(PyObject_GetItem(types.get(), name.get()))});
  }
  return fields;
}

Object BuildStruct(PyObject* cls, absl::Span<const Object> values) {
  const std::optional<std::vector<Object>> names = FieldNames(cls);
  if (!names || names->size() != values.size()) {
    Fail(ErrorKind::kRuntime, "tracejit: the fields of ", TypeName(cls), " changed during a call.");
  }
  const Object fields = DataclassFields(cls);
  const Object keywords = Own(PyDict_New());
  for (const Object& field : fields ? Items(fields.get()) : std::vector<Object>()) {
    const Object name = GetAttr(field.get(), "name");
    for (size_t i = 0; i < values.size(); ++i) {
      if (PyUnicode_Compare(name.get(), (*names)[i].get()) == 0 &&
          AsBool(GetAttr(field.get(), "init").get())) {
        Check(PyDict_SetItem(keywords.get(), name.get(), values[i].get()));
      }
    }
  }
  Object instance = Own(PyObject_VectorcallDict(cls, nullptr, 0, keywords.get()));
  // After the constructor too, whose __post_init__ may have changed what it was given.
  const setattrofunc set = fields ? &PyObject_GenericSetAttr : &PyObject_SetAttr;
  for (size_t i = 0; i < values.size(); ++i) {
    Check(set(instance.get(), (*names)[i].get(), values[i].get()));
  }
  return instance;
}

}  // namespace tracejit::python
