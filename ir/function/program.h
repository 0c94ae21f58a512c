// Code as plain data: the body of a function, or the structure of a pending graph, on which a plan
// depends, apart from its contents.

#ifndef IR_FUNCTION_PROGRAM_H_
#define IR_FUNCTION_PROGRAM_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <type_traits>
#include <vector>

#include "absl/types/span.h"
#include "ir/base/buffer.h"
#include "ir/base/op.h"
#include "ir/base/routine.h"
#include "ir/base/type.h"
#include "ir/registry/node.h"

namespace tracejit {

class Function;

using StepId = uint32_t;
inline constexpr StepId kNoStep = ~StepId{0};

// The class of width 1, and of all that is inside a loop.
inline constexpr uint32_t kUnitWidth = 0;

// A node, as ir/registry/node.h describes it.
struct Step {
  static constexpr uint8_t kStored = 1;   // Its contents are wanted in a buffer.
  static constexpr uint8_t kDonated = 2;  // A kData that nothing will read afterwards.
  static constexpr uint8_t kVersion = 4;

  bool is_stored() const { return (flags & kStored) != 0; }
  bool is_local() const { return length != 0; }
  // A whole array that is being written.
  bool is_array() const { return (flags & kVersion) != 0 && !is_local(); }

  Op op = Op::kLiteral;
  Type type = Type::kBool;
  uint8_t mode = 0;
  uint8_t flags = 0;
  uint32_t width_class = kUnitWidth;  // Steps have equal classes if they have equal widths.
  uint32_t length = 0;
  // The number of a kResult, or that of a kCall's function. Otherwise the place in Bindings: of the
  // constant of a kLiteral, kArgument or kCheck, of the buffer of a kData, or of a kRoutine or
  // kIterate. It is 1 in a kScatter that was traced with Flag::kDeterministic. A kMatVec or a
  // kOuterAdd has its `bits` here.
  uint32_t index = 0;
  StepId home = kNoStep;  // The mask parameter of the loop that it is in.
  uint32_t first_operand = 0;
  uint32_t operand_count = 0;
};
static_assert(std::has_unique_object_representations_v<Step>);

// Steps come after their operands.
struct Program {
  size_t size() const { return steps.size(); }
  const Step& operator[](StepId id) const { return steps[id]; }
  absl::Span<const StepId> operands(StepId id) const {
    return {operand_lists.data() + steps[id].first_operand, steps[id].operand_count};
  }

  bool operator==(const Program& other) const {
    return backend == other.backend && size() == other.size() &&
           operand_lists == other.operand_lists && functions == other.functions &&
           origins == other.origins &&
           std::memcmp(steps.data(), other.steps.data(), size() * sizeof(Step)) == 0;
  }

  BackendId backend = BackendId::kCpu;
  std::vector<Step> steps;
  std::vector<StepId> operand_lists;
  std::vector<std::shared_ptr<const Function>> functions;
  std::vector<uint32_t> origins;  // Empty, or under a profile the Node::origin of each step.
};

// The operands of a kLoop step, by role.
class LoopView {
 public:
  LoopView(const Program& program, StepId loop)
      : operands_(program.operands(loop)), layout_(operands_.size()) {}

  uint32_t states() const { return layout_.states; }
  StepId entry() const { return operands_[LoopLayout::kEntry]; }
  StepId mask() const { return operands_[LoopLayout::kMask]; }
  StepId condition() const { return operands_[layout_.condition()]; }
  StepId parameter(uint32_t i) const { return operands_[layout_.parameter(i)]; }
  StepId initial(uint32_t i) const { return operands_[layout_.initial(i)]; }
  StepId next(uint32_t i) const { return operands_[layout_.next(i)]; }

 private:
  absl::Span<const StepId> operands_;
  LoopLayout layout_;
};

// What one run of a program works on.
struct Bindings {
  std::vector<uint32_t> widths;  // By class.
  std::vector<Bits> constants;
  std::vector<Buffer*> buffers;
  std::vector<Routine> routines;
  std::vector<std::shared_ptr<const Iteration>> iterations;
};

}  // namespace tracejit

#endif  // IR_FUNCTION_PROGRAM_H_
