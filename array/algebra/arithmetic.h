// Arithmetic as the user's operators and functions mean it: elementwise, except where a matrix, a
// complex number or a quaternion has its own definition. Operands are promoted.

#ifndef ARRAY_ALGEBRA_ARITHMETIC_H_
#define ARRAY_ALGEBRA_ARITHMETIC_H_

#include <cstdint>

#include "absl/strings/string_view.h"
#include "array/core/array.h"
#include "ir/base/op.h"

namespace tracejit::array {

// Any unary elementwise op but the conversions. kRcp inverts a matrix.
ArrayRef Unary(Op op, const Array& a);

// A binary elementwise op in the operands' common `type`. kFMin, kFMax and kCopySign take integers
// too.
ArrayRef Binary(absl::string_view call, Op op, const ArrayType& type, const Array& a,
                const Array& b);

ArrayRef Multiply(const Array& a, const Array& b);
ArrayRef MultiplyAdd(const Array& a, const Array& b, const Array& c);
// Floats only.
ArrayRef Divide(const Array& a, const Array& b);

// Integers only. Traced arrays round the quotient towards zero, and scalar ones down, as Python.
ArrayRef Quotient(const Array& a, const Array& b);
ArrayRef Remainder(const Array& a, const Array& b);

// With a mask as `b`, it zeroes the elements of any `a` where the mask is false.
ArrayRef And(const Array& a, const Array& b);

// kLt or kLe, for masks too.
ArrayRef Order(Op op, const Array& a, const Array& b);

ArrayRef Power(const Array& base, const Array& exponent);
ArrayRef IntegerPower(const Array& base, int64_t exponent);

}  // namespace tracejit::array

#endif  // ARRAY_ALGEBRA_ARITHMETIC_H_
