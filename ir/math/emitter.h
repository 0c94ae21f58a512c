// The receiver of an expansion. One expansion serves the constant folder, which computes each op
// at once, and the kernel builder, which records it.

#ifndef IR_MATH_EMITTER_H_
#define IR_MATH_EMITTER_H_

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "ir/base/op.h"
#include "ir/base/type.h"

namespace tracejit::math {

// A value of an Emitter, which alone knows what `id` means.
struct Term {
  uint64_t id = 0;
  Type type = Type::kBool;
};

class Emitter {
 public:
  virtual ~Emitter() = default;

  virtual Term Constant(Type type, Bits bits) = 0;

  // Applies a primitive op with a result of `type`. Float16 appears only in kSelect, kBitcast and
  // kCast to or from Float32. A recording emitter merges equal ops, so that sin and cos of one
  // argument share their range reduction.
  virtual Term Primitive(Op op, Type type, absl::Span<const Term> operands) = 0;

  // Gives `slow()` in the lanes where `condition` holds and `usual` elsewhere, without running
  // `slow` when no lane needs it. Terms made inside `slow` must leave it only as its results.
  // Calls with equal `condition` and `usual` are taken to be the same call, and merged.
  virtual std::vector<Term> Rarely(Term condition, absl::Span<const Term> usual,
                                   absl::FunctionRef<std::vector<Term>()> slow) = 0;
};

}  // namespace tracejit::math

#endif  // IR_MATH_EMITTER_H_
