#include "python/ext/types/bind.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "array/core/array_type.h"
#include "ir/base/error.h"
#include "python/ext/array_object.h"
#include "python/ext/coerce.h"
#include "python/ext/function.h"
#include "python/ext/types/attributes.h"
#include "python/ext/types/creation.h"
#include "python/ext/types/items.h"
#include "python/ext/types/mathematics.h"
#include "python/ext/types/operators.h"

namespace tracejit::python {
namespace {

using array::ArrayType;

// In the order of array::Kind.
constexpr const char* kKindNames[] = {"number",     "flat",   "array", "complex",
                                      "quaternion", "matrix", "tensor"};

template <typename Enum>
Enum Parse(PyObject* object, int count, const char* (*name_of)(Enum)) {
  for (int i = 0; i < count; ++i) {
    if (AsString(object) == name_of(static_cast<Enum>(i))) return static_cast<Enum>(i);
  }
  Fail(ErrorKind::kType, "tracejit: no array type is described by ", Repr(object), ".");
}

const char* KindName(array::Kind kind) { return kKindNames[static_cast<int>(kind)]; }
BackendId ParseBackend(PyObject* name) { return Parse<BackendId>(name, kBackendCount, &Name); }
Object ClassObject(const ArrayType& type) {
  return Borrow(reinterpret_cast<PyObject*>(ClassOf(type)));
}

Object Describe(const Arguments& args) {
  const ArrayType* type = TypeOfClass(args[0]);
  if (type == nullptr) return None();
  const array::Shape dims(type->dims().begin(), type->dims().end());
  return NewTuple({NewString(Name(type->backend())), NewBool(type->differentiable()),
                   NewString(Name(type->element())), NewString(KindName(type->kind())),
                   NewIntTuple(dims)});
}

Object ClassFromDescription(const Arguments& args) {
  std::vector<int> dims;
  for (const int64_t size : ToShape(args.call, args[4])) {
    dims.push_back(static_cast<int>(std::clamp<int64_t>(size, INT32_MIN, INT32_MAX)));
  }
  return ClassObject(ArrayType::Get(ParseBackend(args[0]), AsBool(args[1]),
                                    Parse<Type>(args[2], kTypeCount, &Name),
                                    Parse(args[3], std::size(kKindNames), &KindName), dims));
}

void BindTypeTable(PyObject* module) {
  Define(module, "describe_class(cls, /)",
         "Returns the arguments of array_class() for an array class, and otherwise None.",
         &Describe);
  Define(module, "array_class(backend, differentiable, element, kind, dims, /)",
         "Returns the array class with these properties.", &ClassFromDescription);
  Define(module, "listed_class(backend, differentiable, name, /)",
         "Returns the array class that a type module lists under `name`, or None.",
         [](const Arguments& args) {
           const ArrayType* type =
               ArrayType::Find(ParseBackend(args[0]), AsBool(args[1]), AsString(args[2]));
           return type != nullptr ? ClassObject(*type) : None();
         });
  Define(module, "listed_names(backend, /)", "Returns the names of a type module's array classes.",
         [](const Arguments& args) {
           std::vector<Object> names;
           for (const std::string& name : ArrayType::Names(ParseBackend(args[0]))) {
             names.push_back(NewString(name));
           }
           return NewList(names);
         });
  Define(module, "common_class(*operands)",
         "Returns the class in which an operation on `operands` is done.",
         [](const Arguments& args) { return ClassObject(CommonType("expr_t", args.rest)); });
}

}  // namespace

void BindArrayTypes(PyObject* module) {
  CreateArrayBase([](PyTypeObject& type) {
    FillConstructorSlots(type);
    FillOperatorSlots(type);
    FillItemSlots(type);
    FillAttributeSlots(type);
  });
  DefineAttributes(ArrayBase());
  Check(PyModule_AddObjectRef(module, "ArrayBase", reinterpret_cast<PyObject*>(ArrayBase())));
  BindTypeTable(module);
  BindCreation(module);
  BindMathematics(module);
}

}  // namespace tracejit::python
