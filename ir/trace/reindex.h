// Looks into index arithmetic, chiefly to compute elements of a pending array without storing it.

#ifndef IR_TRACE_REINDEX_H_
#define IR_TRACE_REINDEX_H_

#include "ir/registry/var.h"

namespace tracejit::trace {

// The elements of `array` at `index`, if `array` is a short formula of the lane index, such as a
// range or a grid. Otherwise empty.
Var FormulaAt(const Var& array, const Var& index);

struct View {
  Var source;
  Var index;
};
// The operands of `array`, if it is a gather without a mask, as slices and transposes are.
// Otherwise empty.
View AsView(const Var& array);

struct Multiple {
  Var array;
  Var factor;
};
// The operands of `array`, if it is a product with a finite literal, or a negation. Otherwise
// empty.
Multiple AsMultiple(const Var& array);

// Whether the lanes of `index` are sure to differ: it is a multiple of the lane index, plus an
// offset.
bool IsOneToOne(const Var& index);

// The step, if `next` is the integer `parameter` plus a value from outside its scope. Otherwise
// empty.
Var IncrementOf(const Var& next, const Var& parameter);

}  // namespace tracejit::trace

#endif  // IR_TRACE_REINDEX_H_
