// Turns the arguments of an operator or a function into arrays that array/ can promote.

#ifndef PYTHON_EXT_TYPES_OPERANDS_H_
#define PYTHON_EXT_TYPES_OPERANDS_H_

#include <array>
#include <cstddef>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "ad/tape/value.h"
#include "array/core/array.h"
#include "array/core/array_type.h"
#include "array/core/layout.h"
#include "ir/base/op.h"
#include "ir/base/scalar.h"
#include "ir/trace/builder.h"
#include "python/ext/array_object.h"
#include "python/ext/object.h"

namespace tracejit::python {

// `object` as an operand of an operation in `type`. Arrays stay as they are, and a number becomes
// one value, which scales a special type.
array::ArrayRef ToOperand(absl::string_view call, const array::ArrayType& type, PyObject* object);

// Wraps `result`, as the user's subclass if one of `operands` has one for that type.
Object WrapResult(absl::Span<PyObject* const> operands, array::ArrayRef result);

// If `operand` is a cooperative vector, its method that checks and converts another operand.
// Otherwise null.
Object OperandAdapter(PyObject* operand);

// The type of `object` if it is a traced flat array and no subclass, and otherwise null.
inline const array::ArrayType* PlainFlatType(PyObject* object) {
  PyTypeObject* cls = Py_TYPE(object);
  if (Py_TYPE(cls) != internal::array_metaclass) return nullptr;
  const array::ArrayType& type = Unwrap(object).type();
  return type.binding == cls && type.is_flat() && type.is_jit() ? &type : nullptr;
}

// Points to the value of `object`, if it is an array of the flat `type` or a Python number that
// obviously fits, whose literal goes into `storage`. Otherwise null.
inline const ad::Value* PlainValue(const array::ArrayType& type, PyObject* object,
                                   ad::Value& storage) {
  if (Py_TYPE(object) == type.binding) {
    return Unwrap(object).type() == type ? &Unwrap(object).value : nullptr;
  }
  const Type element = type.element();
  Bits bits = 0;
  if (PyFloat_CheckExact(object) && IsFloat(element)) {
    bits = FromDouble(element, PyFloat_AS_DOUBLE(object));
  } else if (PyLong_CheckExact(object) && element >= Type::kInt32) {
    int overflow = 0;
    const int64_t value = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (value != static_cast<int32_t>(value) || overflow != 0) return nullptr;
    if (value < 0 && IsUnsignedInt(element)) return nullptr;
    bits = FromInt(element, value);
  } else {
    return nullptr;
  }
  storage = trace::Literal(type.backend(), element, bits);
  return &storage;
}

// The array of `object` if it is a traced tensor and no subclass, and otherwise null.
inline const array::Array* PlainTensor(PyObject* object) {
  if (Py_TYPE(Py_TYPE(object)) != internal::array_metaclass) return nullptr;
  const array::Array& array = Unwrap(object);
  const array::ArrayType& type = array.type();
  return type.binding == Py_TYPE(object) && type.is_tensor() && type.is_jit() ? &array : nullptr;
}

// PlainValue for a tensor with the type and shape of `like`, or a number.
inline const ad::Value* PlainElements(const array::Array& like, PyObject* object,
                                      ad::Value& storage) {
  if (Py_TYPE(object) != like.type().binding)
    return IsArray(object) ? nullptr : PlainValue(like.type().child(), object, storage);
  const array::Array& tensor = Unwrap(object);
  if (tensor.type() != like.type() || tensor.shape != like.shape) return nullptr;
  array::CheckStorage(tensor);
  return &tensor.storage().value;
}

// The operands of the common case, which skips promotion: flat arrays of one type, and numbers.
template <size_t kCount>
class PlainOperands {
 public:
  [[gnu::always_inline]] PlainOperands(PyObject* const* objects, TypeClass accepted) {
    for (size_t i = 0; i < kCount && type_ == nullptr; ++i) type_ = PlainFlatType(objects[i]);
    if (type_ != nullptr && !IsIn(type_->element(), accepted)) type_ = nullptr;
    for (size_t i = 0; i < kCount && type_ != nullptr; ++i) {
      values_[i] = PlainValue(*type_, objects[i], literals_[i]);
      if (values_[i] == nullptr) type_ = nullptr;
    }
  }

  explicit operator bool() const { return type_ != nullptr; }
  const array::ArrayType& type() const { return *type_; }
  const ad::Value& operator[](size_t i) const { return *values_[i]; }

 private:
  const array::ArrayType* type_ = nullptr;
  std::array<const ad::Value*, kCount> values_ = {};
  std::array<ad::Value, kCount> literals_;
};

}  // namespace tracejit::python

#endif  // PYTHON_EXT_TYPES_OPERANDS_H_
