// A function of one lane: immutable code with explicit parameters, results and effects.
//
// Its body is a Program without widths, since each lane has all values to itself. It refers to
// nothing outside, so what the user's code captured is a parameter too, and equal code is one
// Function wherever it came from. Outside of its loops the body has these special steps:
//
//   kParameter           Number `index`. Its `mode` is a Use.
//   kLiteral             With the mode kGuard: true in the lanes that the function is called for.
//   kReturn(results...)  The last step.
//
// No lane sees what another writes, and the order of lanes does not matter: an array is either read
// or written, and is written by one commutative operation, or by a single scatter. Each version of
// it is used once. Local arrays do not cross the boundary. Steps that no
// result needs are there for derivatives.

#ifndef IR_FUNCTION_FUNCTION_H_
#define IR_FUNCTION_FUNCTION_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/types/span.h"
#include "ir/base/op.h"
#include "ir/function/effects.h"
#include "ir/function/program.h"
#include "ir/function/use.h"
#include "ir/registry/node.h"

namespace tracejit {

inline constexpr uint8_t kGuard = 1;

struct FunctionCode {
  bool operator==(const FunctionCode&) const = default;

  Program body;
  std::vector<Bits> constants;  // By Step::index, as in Bindings.
};

class Function {
 public:
  struct Parameter {
    StepId step = kNoStep;
    Use use = Use::kLane;
    ReduceOp op = ReduceOp::kNone;  // By which it is written.
  };

  // The range checks that give one message, but for its numbers.
  struct Check {
    bool operator==(const Check&) const = default;

    Access access = Access::kGather;
    uint64_t location = 0;
  };

  // The one function with this code. Throws an internal error if it is malformed.
  static std::shared_ptr<const Function> Get(FunctionCode code);

  bool operator==(const FunctionCode& code) const { return code_ == code; }

  const Program& body() const { return code_.body; }
  absl::Span<const Bits> constants() const { return code_.constants; }
  size_t size() const { return body().size(); }
  absl::Span<const Parameter> parameters() const { return parameters_; }
  absl::Span<const StepId> results() const { return body().operands(size() - 1); }

  // The parameter of which a result is the last version, or kNoParameter.
  uint32_t written(size_t result) const { return written_[result]; }
  // The parameters that a result may depend on.
  absl::Span<const uint32_t> needs(size_t result) const { return needs_[result]; }

  // A rough count of its own instructions.
  uint32_t cost() const { return cost_; }
  // These three cover the functions that it calls.
  absl::Span<const Check> checks() const { return checks_; }
  bool has_loops() const { return has_loops_; }
  bool is_deterministic() const { return is_deterministic_; }

 private:
  explicit Function(FunctionCode code);

  void AddCheck(Check check);
  void FindEffects();
  std::vector<uint32_t> FindNeeds(size_t result) const;

  FunctionCode code_;
  std::vector<Parameter> parameters_;
  std::vector<uint32_t> written_;
  std::vector<std::vector<uint32_t>> needs_;
  std::vector<Check> checks_;
  uint32_t cost_ = 0;
  bool has_loops_ = false;
  bool is_deterministic_ = false;
};

// The function of a kCall step.
inline const Function& CalleeOf(const Program& program, StepId call) {
  return *program.functions[program[call].index];
}

// The use of operand number `position` by an op other than kLoop. `callee` is that of a kCall.
inline Use UseOf(Op op, size_t position, const Function* callee) {
  if (op == Op::kCall) return position == 0 ? Use::kLane : callee->parameters()[position - 1].use;
  if (op == Op::kRoutine || op == Op::kIterate || (position == 0 && Has(op, kReadsArray)))
    return Use::kRead;
  return position == 0 && Has(op, kWritesArray) ? Use::kWrite : Use::kLane;
}

// Whether it is a scatter that was traced with Flag::kDeterministic.
inline bool IsOrderedScatter(const Step& step) {
  return IsScatter(step.op) && (step.index & 1) != 0;
}

// For a version of an array that is a scatter or a result, the version that it was made from.
StepId PreviousVersion(const Program& program, StepId version);

// A rough count of the instructions that a step takes.
uint32_t CostOf(const Step& step);
// The same for the body of a function, without the functions that it calls.
uint32_t CostOf(const Program& body);

size_t HashOf(const Program& program);

}  // namespace tracejit

#endif  // IR_FUNCTION_FUNCTION_H_
