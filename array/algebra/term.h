// Arrays and numbers with operators, so that a formula reads as it does in Python, and means the
// same.
//
// A number has no type of its own: it takes that of the arrays it meets, and widens integers to
// Float32 if it is a double. Among themselves, numbers are computed in double precision by the C
// library. A float or a Boolean that is taken from an array of the scalar backend becomes such a
// number.
//
// Every operation gives new slots, and throws Error for operands that do not suit it.

#ifndef ARRAY_ALGEBRA_TERM_H_
#define ARRAY_ALGEBRA_TERM_H_

#include <cstddef>

#include "absl/types/span.h"
#include "array/core/array.h"
#include "array/core/array_type.h"
#include "ir/base/op.h"
#include "ir/base/type.h"

namespace tracejit::array {

class Term {
 public:
  Term(ArrayRef array);
  Term(double number, TypeClass number_class = kFloats) : number_(number), class_(number_class) {}
  Term(int number) : Term(number, kInts) {}

  // Null for a number.
  const ArrayRef& array() const { return array_; }
  double number() const { return number_; }
  // kBools, kInts or kFloats.
  TypeClass number_class() const { return class_; }

  // An entry of a nested array.
  Term operator[](size_t i) const { return array_->entries[i]; }

  // As Convert gives it.
  ArrayRef As(const ArrayType& type) const;

 private:
  ArrayRef array_;
  double number_ = 0;
  TypeClass class_ = kBools;
};

// A nested array, from one term for each entry.
ArrayRef Assemble(const ArrayType& type, absl::Span<const Term> entries);

// The C library's version of a unary op, or null.
using HostFunction = double (*)(double);
HostFunction HostFunctionOf(Op op);

// Elementwise ops as arithmetic.h defines them, so kMul of two matrices is their product.
Term Apply(Op op, const Term& a);
Term Apply(Op op, const Term& a, const Term& b);
Term Fma(const Term& a, const Term& b, const Term& c);
Term Select(const Term& mask, const Term& a, const Term& b);

inline Term operator-(const Term& a) { return Apply(Op::kNeg, a); }
inline Term operator+(const Term& a, const Term& b) { return Apply(Op::kAdd, a, b); }
inline Term operator-(const Term& a, const Term& b) { return Apply(Op::kSub, a, b); }
inline Term operator*(const Term& a, const Term& b) { return Apply(Op::kMul, a, b); }
inline Term operator/(const Term& a, const Term& b) { return Apply(Op::kDiv, a, b); }
inline Term operator&(const Term& a, const Term& b) { return Apply(Op::kAnd, a, b); }
inline Term operator|(const Term& a, const Term& b) { return Apply(Op::kOr, a, b); }
inline Term operator<(const Term& a, const Term& b) { return Apply(Op::kLt, a, b); }
inline Term operator>(const Term& a, const Term& b) { return Apply(Op::kLt, b, a); }
inline Term operator>=(const Term& a, const Term& b) { return Apply(Op::kLe, b, a); }
inline Term Equal(const Term& a, const Term& b) { return Apply(Op::kEq, a, b); }

// Of arrays: along the first axis, or for the norm of a tensor along all.
Term Dot(const Term& a, const Term& b);
Term Norm(const Term& a);
Term Normalize(const Term& a);

// sqrt(a * a + b * b), also where the squares would overflow or underflow. A complex number or a
// quaternion counts with its magnitude.
Term Hypot(const Term& a, const Term& b);

// `value` in the type of `like`.
Term Like(const Term& like, const Term& value);
// A matrix, complex number or quaternion as a plain array, and anything else as it is.
Term Components(const Term& a);
// The largest relative error of rounding to the floating-point type of `a`.
double Epsilon(const Term& a);

// Whether `a` has a derivative, or is the state of a loop and may get one in a later iteration.
bool IsRecorded(const Term& a);
Term Detach(const Term& a);
// The contents of the array `primal` with the derivative of `source`, which has the same type.
Term ReplaceGrad(const Term& primal, const Term& source);

}  // namespace tracejit::array

#endif  // ARRAY_ALGEBRA_TERM_H_
