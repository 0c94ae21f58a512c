// Assembles a Kernel. It merges equal instructions, inserts splats, moves what is the same for all
// packets ahead of the body, and drops what has no effect.

#ifndef IR_SCHEDULE_KERNEL_BUILDER_H_
#define IR_SCHEDULE_KERNEL_BUILDER_H_

#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "ir/base/op.h"
#include "ir/base/type.h"
#include "ir/kernel/kernel.h"
#include "ir/math/emitter.h"

namespace tracejit::schedule {

// In a scalar kernel every value is uniform, whatever is asked for.
class KernelBuilder : private math::Emitter {
 public:
  explicit KernelBuilder(bool scalar) : scalar_(scalar), blocks_(1) {}

  bool is_scalar() const { return scalar_; }
  Type type(ValueId id) const { return code_[id].type; }
  bool is_uniform(ValueId id) const { return code_[id].uniform; }

  ValueId Literal(Type type, Bits bits);
  ValueId Index(uint32_t value) { return Literal(Type::kUInt32, value); }
  ValueId Parameter(Type type, bool uniform, size_t position);
  ValueId Lane();
  ValueId Valid();
  ValueId Varying(ValueId value);
  ValueId Any(ValueId mask);
  ValueId LaneMax(ValueId value);

  // Any elementwise op. The first form is for those whose result's type is implied.
  ValueId Apply(Op op, std::initializer_list<ValueId> operands);
  ValueId Apply(Op op, Type type, absl::Span<const ValueId> operands);

  // An instruction whose value depends on its operands alone, and one that must stay where it is.
  // Their operands must be as uniform as ir/kernel/kernel.h asks.
  ValueId Pure(Instruction instruction);
  ValueId Effect(Instruction instruction);

  ValueId Variable(ValueId initial, bool uniform);
  ValueId Get(ValueId variable);
  void Set(ValueId variable, ValueId value);

  // Gives what `body` returns if the uniform `condition` holds. Otherwise gives `defaults`, or if
  // there are none, arbitrary values.
  std::vector<ValueId> If(ValueId condition, absl::FunctionRef<std::vector<ValueId>()> body,
                          absl::Span<const ValueId> defaults = {});
  void When(ValueId condition, absl::FunctionRef<void()> body);
  void Repeat(absl::FunctionRef<void()> body);
  void BreakUnless(ValueId condition);
  // Runs `body` for each uniform index below `count`.
  void For(uint32_t count, absl::FunctionRef<void(ValueId)> body);

  // Fills in the code of `kernel`.
  void Finish(Kernel& kernel) &&;

 private:
  struct InstructionHash {
    size_t operator()(const Instruction& instruction) const;
  };
  // The instructions of the body or of an open kIf or kRepeat.
  struct Block {
    std::vector<ValueId> items;
    std::vector<ValueId> numbered;
    std::vector<std::vector<ValueId>> rare_keys;
  };

  math::Term Constant(Type type, Bits bits) override;
  math::Term Primitive(Op op, Type type, absl::Span<const math::Term> operands) override;
  std::vector<math::Term> Rarely(math::Term condition, absl::Span<const math::Term> usual,
                                 absl::FunctionRef<std::vector<math::Term>()> slow) override;

  const Instruction* AsLiteral(ValueId id) const;
  ValueId Simplify(const Instruction& instruction);
  // Where `instruction` is numbered. If it holds kNoValue, the caller puts the value there.
  ValueId& NumberOf(const Instruction& instruction);
  ValueId Append(const Instruction& instruction, bool to_prologue);
  std::vector<ValueId> CloseBlock();
  void HoistIfInvariant(size_t first_item, ValueId first_value);

  bool scalar_;
  int rare_depth_ = 0;
  std::vector<Instruction> code_;  // In the order of creation.
  std::vector<bool> in_prologue_;
  std::vector<ValueId> prologue_;
  std::vector<Block> blocks_;
  // An instruction is numbered at its newest operand if it is the first there, as most are, and
  // otherwise in the table. That keeps the table of a large kernel small.
  std::vector<ValueId> first_users_;
  absl::flat_hash_map<Instruction, ValueId, InstructionHash> numbers_;
  absl::flat_hash_map<std::vector<ValueId>, std::vector<math::Term>> rare_results_;
};

}  // namespace tracejit::schedule

#endif  // IR_SCHEDULE_KERNEL_BUILDER_H_
