#include "python/ext/types/operands.h"

#include <utility>

#include "ir/base/error.h"
#include "python/ext/coerce.h"

namespace tracejit::python {

array::ArrayRef ToOperand(absl::string_view call, const array::ArrayType& type, PyObject* object) {
  if (IsArray(object)) return array::ArrayRef(&Unwrap(object));
  try {
    if (!IsNumber(object)) return Construct(type, object);
    const bool traced = type.is_jit() && !type.is_tensor();
    return Construct(traced ? type.leaf() : array::ArrayType::Number(type.element()), object);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kType) throw;
    Fail(ErrorKind::kRuntime, array::CallText(call), ": an operand does not suit the type ",
         type.name(), ". ", error.what());
  }
}

Object WrapResult(absl::Span<PyObject* const> operands, array::ArrayRef result) {
  const array::ArrayType& type = result->type();
  for (PyObject* operand : operands) {
    if (Py_TYPE(operand) != type.binding && IsArray(operand) && Unwrap(operand).type() == type) {
      return WrapLike(operand, std::move(result));
    }
  }
  return Wrap(std::move(result));
}

Object OperandAdapter(PyObject* operand) {
  if (!IsArray(operand) || Py_TYPE(operand) == Unwrap(operand).type().binding) return {};
  return GetAttrOrNull(operand, "_cooperative_operand");
}

}  // namespace tracejit::python
