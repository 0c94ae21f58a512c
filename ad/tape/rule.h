// Operations that bring their own derivatives.

#ifndef AD_TAPE_RULE_H_
#define AD_TAPE_RULE_H_

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "ad/tape/tape.h"
#include "ad/tape/value.h"
#include "ir/base/ref.h"
#include "ir/base/routine.h"
#include "ir/function/use.h"
#include "ir/registry/var.h"

namespace tracejit::ad {

// A sum of scatter-adds into the adjoint of an array.
struct Accumulator {
  Value sum;
  size_t origin = 0;  // Belongs to the sweep.
};

// Receives the adjoints of a rule's inputs.
class Adjoints {
 public:
  virtual bool Wants(size_t input) const = 0;
  // `term` has the input's width, or is summed if that is 1. Terms for unwanted inputs are dropped.
  virtual void Add(size_t input, Value term) = 0;
  // A wanted input lends out an accumulator to scatter into, and gets it back.
  virtual Accumulator Borrow(size_t input) = 0;
  virtual void Return(size_t input, Accumulator accumulator) = 0;

 protected:
  ~Adjoints() = default;
};

// What a rule is told when it is applied. An empty Value is a zero.
struct RuleCall {
  // They are on the tape only if the derivative is to be differentiable: then so must its terms be.
  absl::Span<const Value> inputs;
  absl::Span<const Value> seeds;  // Tangents of the inputs, or cotangents of the outputs.
  bool differentiable = false;
  bool per_lane = false;  // As in SweepOptions.
};

// A second way to a rule's derivative. Its last inputs, one for each of `outputs`, have the same
// derivatives as those outputs by all that precedes the links. A sweep passes terms straight
// through them, unless it seeds or reads a link, or the link of a rule before it.
struct Shortcut {
  size_t first_link = 0;  // Among the inputs.
  size_t link_count = 0;
  std::vector<uint32_t> outputs = {};
};

// A rule is called with no lock held, on any thread and any number of times. It may throw. It holds
// no Value that is on the tape, which could close a reference cycle.
class Rule : public RuleBase {
 public:
  // Returns the tangent of each output.
  virtual std::vector<Value> Forward(const RuleCall& call) = 0;
  virtual void Backward(const RuleCall& call, Adjoints& adjoints) = 0;

  // A rule can be a part of a function if it works lane by lane and holds no values. It then gives
  // a number, and rules with the same name and number do the same.
  virtual std::optional<uint64_t> variant() const { return std::nullopt; }
  // For such a rule: how it uses an input, and whether an output is the next version of an array.
  virtual Use use_of(size_t /*input*/) const { return Use::kLane; }
  virtual bool writes(size_t /*output*/) const { return false; }

  // A rule on whole arrays may hold nothing but a routine. Rules with the same name and routine do
  // the same.
  virtual const Routine* routine() const { return nullptr; }
  // Or it may hold nothing but a number, which then serves as that of variant() does.
  virtual std::optional<uint64_t> whole_variant() const { return variant(); }

  virtual const Shortcut* shortcut() const { return nullptr; }
};

// Null for an operation that has none, such as an elementwise one.
inline Rule* RuleOf(const Operation& operation) { return static_cast<Rule*>(operation.rule.get()); }

// Whether an operation on `inputs` has to be recorded.
bool NeedsRecording(absl::Span<const Value> inputs);

// Puts `outputs` on the tape as the results of `rule`, if it needs recording. Outputs that are
// empty or are no floats stay off it. The rule will see the contents of the inputs whose bit is set
// in `kept` (or that come after the 64th), and zeros in place of the others, which saves memory.
std::vector<Value> Attach(Ref<Rule> rule, absl::Span<const Value> inputs,
                          absl::Span<const Var> outputs, uint64_t kept = ~uint64_t{0});

// The same for one output.
Value AttachOne(Ref<Rule> rule, absl::Span<const Value> inputs, const Var& output,
                uint64_t kept = ~uint64_t{0});

// A rule that throws `message`: what cannot be differentiated is an error, and never zero.
Ref<Rule> Refusal(std::string message);

}  // namespace tracejit::ad

#endif  // AD_TAPE_RULE_H_
