// Turns any Python object into an array: numbers, sequences, buffers, and other libraries' tensors.

#ifndef PYTHON_EXT_COERCE_H_
#define PYTHON_EXT_COERCE_H_

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "ad/tape/value.h"
#include "array/core/array.h"
#include "array/core/array_type.h"
#include "ir/base/type.h"
#include "python/ext/object.h"

namespace tracejit::python {

// What `type(object)` gives in Python, in new slots. Throws TypeError if there is no such array.
array::ArrayRef Construct(const array::ArrayType& type, PyObject* object);
// What `type(*arguments)` gives.
array::ArrayRef Construct(const array::ArrayType& type, absl::Span<PyObject* const> arguments);

// The object's own array if it has that type, and otherwise Construct.
array::ArrayRef Coerce(const array::ArrayType& type, PyObject* object);
// The value of Coerce, for a leaf type.
ad::Value CoerceValue(const array::ArrayType& type, PyObject* object);

// Whether `object` is a bool, an int, a float or a NumPy scalar of those kinds.
bool IsNumber(PyObject* object);
// Such a number as one element. Throws if an integer type cannot hold it.
Bits ToElement(Type type, PyObject* number);

// The type in which an operation on `operands` is done. A Python number widens the elements only if
// it must. Without any array, floats are Float64, ints are Int64, and sequences are scalar arrays.
// TryCommonType gives null if an operand is nothing like an array, and CommonType throws.
const array::ArrayType* TryCommonType(absl::string_view call, absl::Span<PyObject* const> operands);
const array::ArrayType& CommonType(absl::string_view call, absl::Span<PyObject* const> operands);

// The object's own array, or the object as an array of its CommonType.
array::ArrayRef ToArray(absl::string_view call, PyObject* object);

// A shape, from a sequence of integers or from one integer.
array::Shape ToShape(absl::string_view call, PyObject* object);

}  // namespace tracejit::python

#endif  // PYTHON_EXT_COERCE_H_
