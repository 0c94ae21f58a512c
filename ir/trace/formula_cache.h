// Finds index formulas that were traced before, since each step of a simulation asks for the same.
//
// Value numbering would find the same nodes, but one by one, and only while they live.

#ifndef IR_TRACE_FORMULA_CACHE_H_
#define IR_TRACE_FORMULA_CACHE_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "ir/base/type.h"
#include "ir/registry/var.h"

namespace tracejit::trace {

enum class FormulaKind : uint8_t { kView, kSpread, kRoll, kPad, kShifts, kInverseShifts };

// All that the formulas of one kind depend on.
using FormulaKey = absl::InlinedVector<int64_t, 12>;
using Formulas = absl::InlinedVector<Var, 8>;

// What `trace` gives, which must be made of literals and the lane's index alone.
Formulas FindOrTrace(FormulaKind kind, BackendId backend, FormulaKey key,
                     absl::FunctionRef<Formulas()> trace);

// To be called after an evaluation. The cache must not keep an array's memory alive, and a formula
// of an evaluated one is no longer seen as a shift.
void ForgetEvaluatedFormulas();
// To be called before nodes are counted or listed.
void ForgetFormulas();

}  // namespace tracejit::trace

#endif  // IR_TRACE_FORMULA_CACHE_H_
