// Logarithms of Float32 and Float64, and the functions that are built on them.

#ifndef IR_MATH_LOGARITHM_H_
#define IR_MATH_LOGARITHM_H_

#include "ir/math/expression.h"

namespace tracejit::math {

Expression Log(Expression x);
Expression Log2(Expression x);
Expression Log1p(Expression x);
// The same without Rarely, for 0 <= x < 2^60 or NaN.
Expression BoundedLog1p(Expression x);
Expression Asinh(Expression x);
Expression Acosh(Expression x);
Expression Atanh(Expression x);

// The pair (e, f) with x = 2^e (1 + f), where e is whole and sqrt(1/2) <= 1 + f < sqrt(2). If
// log(x) is not finite, e is log(x) and f is some number in that range.
Pair Decompose(Expression x);
// The same without Rarely, for code that is itself rare.
Pair DecomposeBranchless(Expression x);
// The same for positive normal numbers only.
Pair DecomposeNormal(Expression x);

// The logarithm of a decomposed number.
Expression Log(const Pair& parts);

}  // namespace tracejit::math

#endif  // IR_MATH_LOGARITHM_H_
