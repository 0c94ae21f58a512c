#include "ir/function/print.h"

#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ir/base/matrix_shape.h"
#include "ir/base/scalar.h"
#include "ir/function/function.h"

namespace tracejit {
namespace {

class Printer {
 public:
  std::string Run(const Program& program, absl::Span<const Bits> constants) && {
    Append(program, constants);
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows.
    for (size_t i = 0; i < functions_.size(); ++i) {
      absl::StrAppend(&text_, "function f", i, ":\n");
      Append(functions_[i]->body(), functions_[i]->constants());
    }
    return std::move(text_);
  }

 private:
  size_t NumberOf(const Function* function) {
    const size_t number = std::ranges::find(functions_, function) - functions_.begin();
    if (number == functions_.size()) functions_.push_back(function);
    return number;
  }

  std::string Attribute(const Program& program, absl::Span<const Bits> constants,
                        const Step& step) {
    constexpr std::array kUses = {"", ", read", ", write", ", unused"};
    if (step.op == Op::kLiteral && step.mode == kGuard) return "[guard]";
    if (Has(step.op, kIsConstant) && step.op != Op::kData && step.index < constants.size()) {
      return absl::StrCat("[", ToDouble(step.type, constants[step.index]), "]");
    }
    if (step.op == Op::kParameter && step.home == kNoStep) {
      return absl::StrCat("[", step.index, kUses[step.mode % kUses.size()], "]");
    }
    if (step.op == Op::kCall && step.index < program.functions.size()) {
      return absl::StrCat("[f", NumberOf(program.functions[step.index].get()), "]");
    }
    if (step.op == Op::kResult) return absl::StrCat("[", step.index, "]");
    if (IsElementwise(step.op) && step.mode == kApproximate) return "[approximate]";
    if (IsProduct(step.op)) {
      const MatrixShape shape = MatrixShape::OfNode(step.op, step.index, step.operand_count);
      return absl::StrCat("[", shape.rows, " x ", shape.columns, ", stride ", shape.stride,
                          shape.transposed ? ", transposed]" : "]");
    }
    const auto op = static_cast<ReduceOp>(step.mode & ~kDisjoint);
    const bool combines =
        (step.op == Op::kScatter || step.op == Op::kReduce) && op != ReduceOp::kNone;
    return combines ? absl::StrCat("[", Name(CombiningOp(op)), "]") : "";
  }

  void Append(const Program& program, absl::Span<const Bits> constants) {
    for (StepId id = 0; id < program.size(); ++id) {
      const Step& step = program[id];
      absl::StrAppend(&text_, "  %", id, " = ", Name(step.op), Attribute(program, constants, step));
      if (step.first_operand + size_t{step.operand_count} <= program.operand_lists.size()) {
        for (const StepId operand : program.operands(id)) absl::StrAppend(&text_, " %", operand);
      }
      if (!Has(step.op, kRunsCode) && step.op != Op::kReturn)
        absl::StrAppend(&text_, " : ", Name(step.type));
      if (step.is_local()) absl::StrAppend(&text_, "[", step.length, "]");
      if (step.width_class != kUnitWidth) absl::StrAppend(&text_, " x w", step.width_class);
      if (step.home != kNoStep) absl::StrAppend(&text_, " in %", step.home);
      text_ += step.is_stored() ? " stored\n" : "\n";
    }
  }

  std::string text_;
  std::vector<const Function*> functions_;
};

}  // namespace

std::string ToString(const Program& program, absl::Span<const Bits> constants) {
  return Printer().Run(program, constants);
}

}  // namespace tracejit
