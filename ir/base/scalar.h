// What each primitive op computes on one element: the definition that every backend must match.

#ifndef IR_BASE_SCALAR_H_
#define IR_BASE_SCALAR_H_

#include <cstdint>

#include "ir/base/op.h"
#include "ir/base/type.h"

namespace tracejit {

// Applies a primitive op. `type` is that of the operands (of the last two for kSelect), and
// `result` matters to conversions only. Any type that the op table accepts works, Float16 too.
Bits ApplyPrimitive(Op op, Type type, Type result, Bits a, Bits b = 0, Bits c = 0);

// Conversions with the meaning of Op::kCast.
Bits FromDouble(Type type, double value);
Bits FromInt(Type type, int64_t value);
double ToDouble(Type type, Bits bits);
int64_t ToInt(Type type, Bits bits);

// The element that leaves any other unchanged under `op`; positive zero for kAdd and kNone.
Bits Identity(ReduceOp op, Type type);

}  // namespace tracejit

#endif  // IR_BASE_SCALAR_H_
