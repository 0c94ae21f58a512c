#include "backends/cpu/compiler/row_indices.h"

#include <bit>
#include <numeric>
#include <optional>

namespace tracejit::cpu {
namespace {

// The value minus slope * lane changes only at multiples of `row`, or never if that is 0.
struct Form {
  uint32_t slope = 0;
  uint64_t row = 0;
  bool is_position = false;  // It is the lane modulo `row`, or for 0 the lane itself.
};

std::optional<uint64_t> ConstantOf(const Kernel& body, ValueId id) {
  if (body.code[id].op == Op::kSplat) id = body.code[id].operands[0];
  return body.code[id].op == Op::kLiteral ? std::optional(body.code[id].imm) : std::nullopt;
}

// The quotient or the remainder of a position.
std::optional<Form> Digit(const Kernel& body, const Instruction& in, const Form& x) {
  std::optional<uint64_t> divisor = ConstantOf(body, in.operands[1]);
  if (!divisor || !x.is_position || in.type != Type::kUInt32) return std::nullopt;
  if (in.op == Op::kShr) divisor = *divisor < 32 ? uint64_t{1} << *divisor : 0;
  if (in.op == Op::kAnd) divisor = std::has_single_bit(*divisor + 1) ? *divisor + 1 : 0;
  if (*divisor == 0 || x.row % *divisor != 0) return std::nullopt;
  const bool is_remainder = in.op == Op::kMod || in.op == Op::kAnd;
  return Form{is_remainder ? 1U : 0U, *divisor, is_remainder};
}

std::optional<Form> FormOf(const Kernel& body, const Instruction& in,
                           const std::vector<std::optional<Form>>& forms) {
  if (in.uniform || in.op == Op::kSplat) return Form();
  if (in.op == Op::kLane) return Form{1, 0, true};
  if (!IsElementwise(in.op)) return std::nullopt;
  uint64_t row = 0;
  bool has_slope = false;
  for (size_t i = 0; i < Info(in.op).arity; ++i) {
    const std::optional<Form>& operand = forms[in.operands[i]];
    if (!operand) return std::nullopt;
    row = std::gcd(row, operand->row);
    has_slope |= operand->slope != 0;
  }
  if (!has_slope) return Form{0, row};
  if (in.type != Type::kUInt32 && in.type != Type::kInt32) return std::nullopt;
  const Form& x = *forms[in.operands[0]];
  switch (in.op) {
    case Op::kAdd: return Form{x.slope + forms[in.operands[1]]->slope, row};
    case Op::kSub: return Form{x.slope - forms[in.operands[1]]->slope, row};
    case Op::kCast:
    case Op::kBitcast: return Form{x.slope, row};
    case Op::kDiv:
    case Op::kMod:
    case Op::kShr:
    case Op::kAnd: return Digit(body, in, x);
    default: return std::nullopt;
  }
}

}  // namespace

std::vector<uint8_t> CountRowParts(const Kernel& body, uint32_t lanes) {
  std::vector<std::optional<Form>> forms;
  forms.reserve(body.code.size());
  std::vector<uint8_t> parts(body.code.size());
  for (const Instruction& in : body.code) {
    const std::optional<Form> form = FormOf(body, in, forms);
    if (form && form->slope == 1) {
      parts[forms.size()] = form->row % lanes == 0 ? 1 : form->row > lanes ? 2 : 0;
    }
    forms.push_back(form);
  }
  return parts;
}

}  // namespace tracejit::cpu
