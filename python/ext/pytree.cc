#include "python/ext/pytree.h"

#include <algorithm>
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

const TreeClass* FindTreeClass(PyTypeObject* cls) {
  for (const auto& [type, tree_class] : TreeClasses()) {
    if (PyType_IsSubtype(cls, type) != 0) return &tree_class;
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

bool IsDataclass(PyObject* cls) {
  static PyObject* const kName = PyUnicode_InternFromString("__dataclass_fields__");
  return ClassDict(cls, kName) != nullptr;
}

TreeForm FormOf(PyTypeObject* type) {
  auto* cls = reinterpret_cast<PyObject*>(type);
  if (TypeOfClass(cls) != nullptr || type == &PyFloat_Type || type == &PyLong_Type) {
    return TreeForm::kLeaf;
  }
  if (PyType_FastSubclass(type, Py_TPFLAGS_TUPLE_SUBCLASS)) return TreeForm::kTuple;
  if (PyType_FastSubclass(type, Py_TPFLAGS_LIST_SUBCLASS)) return TreeForm::kList;
  if (FindTreeClass(type) != nullptr) return TreeForm::kExtension;
  if (PyType_FastSubclass(type, Py_TPFLAGS_DICT_SUBCLASS)) return TreeForm::kDict;
  return StructDict(cls) != nullptr || IsDataclass(cls) ? TreeForm::kStruct : TreeForm::kLeaf;
}

bool HasPostInit(PyObject* object) {
  static PyObject* const kName = PyUnicode_InternFromString("__post_init__");
  return IsDataclass(ClassObject(object)) && _PyType_Lookup(Py_TYPE(object), kName) != nullptr &&
         FormOf(Py_TYPE(object)) == TreeForm::kStruct;
}

// The dataclasses.Field objects of a dataclass, without its class variables; null for other
// classes.
Object DataclassFields(PyObject* cls) {
  if (!IsDataclass(cls)) return {};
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

bool Contains(absl::Span<const Object> names, PyObject* name) {
  return std::ranges::any_of(names, [&](const Object& other) {
    return Check(PyObject_RichCompareBool(other.get(), name, Py_EQ)) != 0;
  });
}

// The names of the fields that a dataclass's constructor takes.
std::vector<Object> ParameterNames(PyObject* cls) {
  std::vector<Object> names;
  const Object fields = DataclassFields(cls);
  for (const Object& field : fields ? Items(fields.get()) : std::vector<Object>()) {
    if (AsBool(GetAttr(field.get(), "init").get())) names.push_back(GetAttr(field.get(), "name"));
  }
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
    const auto walk_remaining = [&](const Branch& branch) {
      absl::InlinedVector<PyObject*, 4> children(trees.size());
      for (size_t i = results.size(); i < branch.size(); ++i) {
        children[0] = branch[i];
        for (size_t k = 0; k < others.size(); ++k) children[k + 1] = others[k][i].get();
        path_.emplace_back(&branch, i);
        results.push_back(Walk(children, &level));
        path_.pop_back();
      }
    };
    walk_remaining(*first);
    if (!rebuild_) return {};
    if (!HasPostInit(trees[0])) return first->Rebuild(results);

    const Object fields = Own(PyDict_New());
    for (size_t i = 0; i < first->size(); ++i) {
      Check(PyDict_SetItem(fields.get(), first->key(i), results[i].get()));
    }
    Object rebuilt = Call(Import("tracejit._arrays.structs", "rebuild_dataclass").get(),
                          {trees[0], fields.get()});
    if (rebuilt.get() != Py_None) return rebuilt;
    // The derived arrays cannot be computed again, so they are walked like the fields.
    const Branch whole = Branch::OpenWithDerived(trees[0]).value();
    for (size_t k = 0; k < others.size(); ++k) {
      PyObject* tree = trees[k + 1];
      for (size_t i = first->size(); i < whole.size(); ++i) {
        others[k].push_back(HasPostInit(tree) ? Own(PyObject_GetAttr(tree, whole.key(i)))
                                              : Borrow(tree));
      }
    }
    walk_remaining(whole);
    return whole.CopyWith(results);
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

TreeLayout LayoutOf(PyTypeObject* type) {
  auto* cls = reinterpret_cast<PyObject*>(type);
  TreeLayout layout = {FormOf(type)};
  if (layout.form != TreeForm::kStruct && layout.form != TreeForm::kExtension) return layout;
  layout.fields = FieldNames(cls).value_or(std::vector<Object>());
  layout.parameters = ParameterNames(cls);
  std::erase_if(layout.parameters,
                [&](const Object& name) { return !Contains(layout.fields, name.get()); });
  return layout;
}

std::optional<Branch> Branch::Open(PyObject* object) {
  const TreeForm form = FormOf(Py_TYPE(object));
  if (form == TreeForm::kLeaf) return std::nullopt;
  Branch branch(form, object);
  if (form == TreeForm::kTuple || form == TreeForm::kList) {
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(object); ++i) {
      branch.children_.push_back(Borrow(PySequence_Fast_GET_ITEM(object, i)));
    }
  } else if (form == TreeForm::kExtension) {
    for (Object& child : FindTreeClass(Py_TYPE(object))->children(object)) {
      branch.children_.push_back(std::move(child));
    }
  } else {
    const bool is_dict = form == TreeForm::kDict;
    branch.keys_ = is_dict ? Items(object) : FieldNames(ClassObject(object)).value();
    const auto get = is_dict ? &PyObject_GetItem : &PyObject_GetAttr;
    for (const Object& key : branch.keys_) branch.children_.push_back(Own(get(object, key.get())));
  }
  return branch;
}

std::optional<Branch> Branch::OpenWithDerived(PyObject* object) {
  std::optional<Branch> branch = Open(object);
  if (!HasPostInit(object)) return branch;
  const Object attributes = GetAttrOrNull(object, "__dict__");
  if (!attributes) return branch;
  const Object names = Own(PyMapping_Keys(attributes.get()));
  Check(PyList_Sort(names.get()));
  for (Object& name : Items(names.get())) {
    Object value = Own(PyObject_GetItem(attributes.get(), name.get()));
    if (!IsArray(value.get()) || Contains(branch->keys_, name.get())) continue;
    branch->keys_.push_back(std::move(name));
    branch->children_.push_back(std::move(value));
    ++branch->derived_count_;
  }
  return branch;
}

std::string Branch::Step(size_t i) const {
  if (form_ == TreeForm::kStruct) return absl::StrCat(".", AsString(key(i)));
  return absl::StrCat("[", form_ == TreeForm::kDict ? Repr(key(i)) : absl::StrCat(i), "]");
}

Object Branch::Rebuild(absl::Span<const Object> children) const {
  PyObject* object = object_.get();
  PyObject* cls = ClassObject(object);
  switch (form_) {
    case TreeForm::kTuple: {
      Object tuple = NewTuple(children);
      if (PyTuple_CheckExact(object)) return tuple;
      const Object make = GetAttrOrNull(cls, "_make");
      return Call(make ? make.get() : cls, {tuple.get()});
    }
    case TreeForm::kList:
      return PyList_CheckExact(object) ? NewList(children) : Call(cls, {NewList(children).get()});
    case TreeForm::kDict: {
      // A copy keeps what a subclass has besides its items, such as a default factory.
      Object dict = PyDict_CheckExact(object) ? Own(PyDict_New())
                                              : Call(Import("copy", "copy").get(), {object});
      for (size_t i = 0; i < size(); ++i) {
        Check(PyObject_SetItem(dict.get(), key(i), children[i].get()));
      }
      return dict;
    }
    case TreeForm::kStruct: {
      const size_t field_count = size() - derived_count_;
      Object instance = BuildStruct(cls, children.first(field_count));
      for (size_t i = field_count; i < size(); ++i) {
        Check(PyObject_GenericSetAttr(instance.get(), key(i), children[i].get()));
      }
      return instance;
    }
    case TreeForm::kExtension:
    case TreeForm::kLeaf: break;
  }
  return FindTreeClass(Py_TYPE(object))->rebuild(object, children);
}

Object Branch::CopyWith(absl::Span<const Object> children) const {
  if (form_ != TreeForm::kStruct) return Rebuild(children);
  Object copy = Call(Import("copy", "copy").get(), {object_.get()});
  for (size_t i = 0; i < size(); ++i) {
    Check(PyObject_GenericSetAttr(copy.get(), key(i), children[i].get()));
  }
  return copy;
}

bool Branch::Replace(size_t i, PyObject* child) {
  PyObject* object = object_.get();
  if (form_ == TreeForm::kTuple || form_ == TreeForm::kExtension) return false;
  if (form_ == TreeForm::kList)
    Check(PySequence_SetItem(object, static_cast<Py_ssize_t>(i), child));
  if (form_ == TreeForm::kDict) Check(PyObject_SetItem(object, key(i), child));
  // The generic setter gets past a frozen dataclass.
  if (form_ == TreeForm::kStruct) Check(PyObject_GenericSetAttr(object, key(i), child));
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
  const std::vector<Object> parameters = ParameterNames(cls);
  const Object keywords = Own(PyDict_New());
  for (size_t i = 0; i < values.size(); ++i) {
    if (Contains(parameters, (*names)[i].get())) {
      Check(PyDict_SetItem(keywords.get(), (*names)[i].get(), values[i].get()));
    }
  }
  Object instance = Own(PyObject_VectorcallDict(cls, nullptr, 0, keywords.get()));
  // After the constructor too, whose __post_init__ may have changed what it was given.
  const setattrofunc set = IsDataclass(cls) ? &PyObject_GenericSetAttr : &PyObject_SetAttr;
  for (size_t i = 0; i < values.size(); ++i) {
    Check(set(instance.get(), (*names)[i].get(), values[i].get()));
  }
  return instance;
}

}  // namespace tracejit::python
