#include "backends/cpu/compiler/row_indices.h"

#include <bit>
#include <numeric>

namespace tracejit::cpu {
namespace {

constexpr size_t kMostSpans = 4;

}  // namespace

RowFinder::RowFinder(const Kernel& body, uint32_t lanes) : body_(body), lanes_(lanes) {
  forms_.reserve(body.code.size());
  for (const Instruction& in : body.code) forms_.push_back(FormOf(in));
}

std::optional<uint32_t> RowFinder::ConstantOf(ValueId id) const {
  if (body_.code[id].op == Op::kSplat) id = body_.code[id].operands[0];
  if (body_.code[id].op != Op::kLiteral) return std::nullopt;
  return static_cast<uint32_t>(body_.code[id].imm);
}

// The quotient or the remainder of a position in a row.
std::optional<RowFinder::Form> RowFinder::Digit(const Instruction& in, const Form& x) const {
  std::optional<uint32_t> divisor = ConstantOf(in.operands[1]);
  if (!divisor || x.offset != 0 || in.type != Type::kUInt32) return std::nullopt;
  if (in.op == Op::kShr) divisor = *divisor < 32 ? 1U << *divisor : 0;
  if (in.op == Op::kAnd) divisor = std::has_single_bit(*divisor + 1) ? *divisor + 1 : 0;
  if (*divisor == 0 || x.row % *divisor != 0) return std::nullopt;
  return in.op == Op::kMod || in.op == Op::kAnd ? Form{1, *divisor, 0} : Form{0, *divisor};
}

std::optional<RowFinder::Form> RowFinder::FormOf(const Instruction& in) const {
  if (in.uniform || in.op == Op::kSplat) return Form();
  if (in.op == Op::kLane) return Form{1, 0, 0};
  if (!IsElementwise(in.op)) return std::nullopt;
  uint32_t row = 0;
  bool has_slope = false;
  for (size_t i = 0; i < Info(in.op).arity; ++i) {
    const std::optional<Form>& operand = forms_[in.operands[i]];
    if (!operand) return std::nullopt;
    row = std::gcd(row, operand->row);
    has_slope |= operand->slope != 0;
  }
  if (!has_slope) return Form{0, row};
  if (in.type != Type::kUInt32 && in.type != Type::kInt32) return std::nullopt;
  const Form& x = *forms_[in.operands[0]];
  switch (in.op) {
    case Op::kAdd: return Form{x.slope + forms_[in.operands[1]]->slope, row};
    case Op::kSub: {
      const std::optional<uint32_t> constant = ConstantOf(in.operands[1]);
      if (constant && x.offset) return Form{1, row, *x.offset - *constant};
      return Form{x.slope - forms_[in.operands[1]]->slope, row};
    }
    case Op::kCast:
    case Op::kBitcast: return Form{x.slope, row};
    case Op::kDiv:
    case Op::kMod:
    case Op::kShr:
    case Op::kAnd: return Digit(in, x);
    default: return std::nullopt;
  }
}

// It knows the masks of ir/trace/stencil.h.
bool RowFinder::AddSpans(ValueId mask, RowAccess& access) const {
  const Instruction& in = body_.code[mask];
  if (in.op == Op::kValid || ConstantOf(mask) == 1U) return true;
  if (access.spans.size() == kMostSpans) return false;
  if (in.op == Op::kAnd)
    return AddSpans(in.operands[0], access) && AddSpans(in.operands[1], access);
  const std::optional<RowAccess::Span> span = SpanOf(mask);
  if (span) access.spans.push_back(*span);
  return span.has_value();
}

std::optional<RowAccess::Span> RowFinder::SpanOf(ValueId mask) const {
  const Instruction& in = body_.code[mask];
  if (in.op != Op::kLt || body_.code[in.operands[0]].type != Type::kUInt32) return std::nullopt;
  const std::optional<Form>& x = forms_[in.operands[0]];
  const std::optional<uint32_t> extent = ConstantOf(in.operands[1]);
  if (!x || !x->offset || !extent) return std::nullopt;
  const RowAccess::Span span = {x->row, 0 - *x->offset, *extent};
  if (uint64_t{span.begin} + span.extent > (span.row == 0 ? kMaxWidth : span.row))
    return std::nullopt;
  return span;
}

std::optional<RowAccess> RowFinder::Find(ValueId index, ValueId mask) const {
  const std::optional<Form>& form = forms_[index];
  if (!form || form->slope != 1 || (form->row % lanes_ != 0 && form->row < lanes_))
    return std::nullopt;
  RowAccess access = {.row = form->row % lanes_ == 0 ? 0 : form->row, .any_row = form->row};
  access.has_box = AddSpans(mask, access);
  return access;
}

}  // namespace tracejit::cpu
