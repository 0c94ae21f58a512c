// Operations whose derivative is given as a formula for their tangents.
//
// The formula is written in differentiable operations, and is linear in the tangents. Reverse mode
// transposes it, and the next order differentiates it, so one formula gives every derivative.

#ifndef AD_RULES_CUSTOM_JVP_H_
#define AD_RULES_CUSTOM_JVP_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "ad/tape/references.h"
#include "ad/tape/value.h"
#include "ir/base/ref.h"
#include "ir/registry/var.h"

namespace tracejit::ad {

struct JvpCall {
  // On the tape if a further derivative is to be taken.
  absl::Span<const Value> inputs;
  absl::Span<const Value> outputs;
  // One for each input, with its type and never empty: a missing one is a literal zero.
  absl::Span<const Value> tangents;
};

// It is called as a Rule is, and like one it holds no Value that is on the tape.
class JvpFormula : public RefCounted<JvpFormula> {
 public:
  virtual ~JvpFormula() = default;

  virtual std::string name() const = 0;
  // The tangent of each output. An empty one is zero.
  virtual std::vector<Value> Tangents(const JvpCall& call) = 0;
  // As Rule::variant: a formula that works lane by lane and holds no values gives a number below
  // 2^48, so that it can be a part of a function.
  virtual std::optional<uint64_t> variant() const { return std::nullopt; }
  virtual void VisitReferences(ReferenceVisitor& /*visitor*/) const {}
};

// Whether a formula of this name is being transposed, and `inputs` depend on the tangents. A linear
// operation that is its own formula must then be recorded by its parts, or that would never end.
bool IsTransposing(absl::string_view name, absl::Span<const Value> inputs);

// Puts `outputs`, which were computed from the contents of `inputs`, on the tape if an input is
// recorded. None of the values may be empty; those that are no floats just pass. Throws if
// IsTransposing.
std::vector<Value> AttachJvp(Ref<JvpFormula> formula, absl::Span<const Value> inputs,
                             absl::Span<const Var> outputs);

}  // namespace tracejit::ad

#endif  // AD_RULES_CUSTOM_JVP_H_
