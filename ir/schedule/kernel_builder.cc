#include "ir/schedule/kernel_builder.h"

#include <algorithm>
#include <array>

#include "ir/base/error.h"
#include "ir/base/scalar.h"
#include "ir/math/expand.h"
#include "ir/schedule/prune.h"
#include "ir/schedule/switch_results.h"

namespace tracejit::schedule {
namespace {

Instruction Make(Op op, Type type, bool uniform, ValueId a = kNoValue, ValueId b = kNoValue) {
  return {.op = op, .type = type, .uniform = uniform, .operands = {a, b, kNoValue, kNoValue}};
}

// In first_users_: the user's block has closed, and later users may be in the table.
constexpr ValueId kRetired = kNoValue - 1;

ValueId NewestOperand(const Instruction& instruction) {
  ValueId end = 0;
  for (const ValueId operand : instruction.operands) end = std::max(end, operand + 1);
  return end - 1;  // Both steps wrap around for kNoValue.
}

}  // namespace

size_t KernelBuilder::InstructionHash::operator()(const Instruction& instruction) const {
  const auto& operands = instruction.operands;
  uint64_t hash = static_cast<uint64_t>(instruction.op) << 8 | static_cast<int>(instruction.type);
  for (const uint64_t word :
       {uint64_t{operands[0]} << 32 | operands[1], uint64_t{operands[2]}, instruction.imm}) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    hash ^= hash >> 32;
  }
  return hash;
}

ValueId KernelBuilder::Append(const Instruction& instruction, bool to_prologue) {
  const auto id = static_cast<ValueId>(code_.size());
  code_.push_back(instruction);
  first_users_.push_back(kNoValue);
  in_prologue_.push_back(to_prologue);
  (to_prologue ? prologue_ : blocks_.back().items).push_back(id);
  return id;
}

ValueId& KernelBuilder::NumberOf(const Instruction& instruction) {
  if (const ValueId newest = NewestOperand(instruction); newest != kNoValue) {
    ValueId& first = first_users_[newest];
    if (first == kNoValue || (first != kRetired && code_[first] == instruction)) return first;
  }
  return numbers_.try_emplace(instruction, kNoValue).first->second;
}

ValueId KernelBuilder::Pure(Instruction instruction) {
  instruction.uniform |= scalar_;
  ValueId& number = NumberOf(instruction);
  if (number != kNoValue) return number;
  number = static_cast<ValueId>(code_.size());

  // A rare path stays under its condition, and a scalar kernel has only one packet anyway.
  bool hoist = instruction.op == Op::kLiteral || instruction.op == Op::kSplat ||
               (instruction.uniform && rare_depth_ == 0 && !scalar_);
  for (const ValueId operand : instruction.operands) {
    hoist &= operand == kNoValue || in_prologue_[operand];
  }
  const ValueId id = Append(instruction, hoist);
  if (!hoist && blocks_.size() > 1) blocks_.back().numbered.push_back(id);
  return id;
}

ValueId KernelBuilder::Effect(Instruction instruction) {
  instruction.uniform |= scalar_;
  return Append(instruction, /*to_prologue=*/false);
}

ValueId KernelBuilder::Literal(Type type, Bits bits) {
  return Pure({.op = Op::kLiteral, .type = type, .uniform = true, .imm = bits});
}

ValueId KernelBuilder::Parameter(Type type, bool uniform, size_t position) {
  return Append(
      {.op = Op::kParameter, .type = type, .uniform = uniform || scalar_, .imm = position},
      /*to_prologue=*/true);
}

ValueId KernelBuilder::Lane() {
  return scalar_ ? Index(0) : Pure(Make(Op::kLane, Type::kUInt32, false));
}

ValueId KernelBuilder::Valid() {
  return scalar_ ? Literal(Type::kBool, 1) : Pure(Make(Op::kValid, Type::kBool, false));
}

ValueId KernelBuilder::Varying(ValueId value) {
  if (scalar_ || !is_uniform(value)) return value;
  return Pure(Make(Op::kSplat, type(value), false, value));
}

ValueId KernelBuilder::Any(ValueId mask) {
  return is_uniform(mask) ? mask : Pure(Make(Op::kAny, Type::kBool, true, mask));
}

ValueId KernelBuilder::LaneMax(ValueId value) {
  return is_uniform(value) ? value : Pure(Make(Op::kLaneMax, type(value), true, value));
}

const Instruction* KernelBuilder::AsLiteral(ValueId id) const {
  return code_[id].op == Op::kLiteral ? &code_[id] : nullptr;
}

// Literals that the tracer could not see: a loop's mask, and those inside expansions.
ValueId KernelBuilder::Simplify(const Instruction& instruction) {
  const auto& operands = instruction.operands;
  const Instruction* first = AsLiteral(operands[0]);
  if (instruction.op == Op::kSelect) {
    return first == nullptr ? kNoValue : operands[first->imm != 0 ? 1 : 2];
  }
  if (instruction.op == Op::kAnd && instruction.type == Type::kBool) {
    if (operands[0] == operands[1]) return operands[0];
    if (first != nullptr) return operands[first->imm != 0 ? 1 : 0];
    if (const Instruction* second = AsLiteral(operands[1]))
      return operands[second->imm != 0 ? 0 : 1];
  }
  std::array<Bits, 3> bits = {};
  for (size_t i = 0; i < Info(instruction.op).arity; ++i) {
    if (AsLiteral(operands[i]) == nullptr) return kNoValue;
    bits[i] = code_[operands[i]].imm;
  }
  return Literal(instruction.type, ApplyPrimitive(instruction.op, first->type, instruction.type,
                                                  bits[0], bits[1], bits[2]));
}

math::Term KernelBuilder::Constant(Type type, Bits bits) { return {Literal(type, bits), type}; }

math::Term KernelBuilder::Primitive(Op op, Type type, absl::Span<const math::Term> operands) {
  Instruction instruction = Make(op, type, true);
  for (size_t i = 0; i < operands.size(); ++i) {
    instruction.operands[i] = static_cast<ValueId>(operands[i].id);
    instruction.uniform &= is_uniform(instruction.operands[i]);
  }
  if (const ValueId simpler = Simplify(instruction); simpler != kNoValue) return {simpler, type};
  for (size_t i = op == Op::kSelect ? 1 : 0; i < operands.size() && !instruction.uniform; ++i) {
    instruction.operands[i] = Varying(instruction.operands[i]);
  }
  return {Pure(instruction), type};
}

ValueId KernelBuilder::Apply(Op op, Type type, absl::Span<const ValueId> operands) {
  std::array<math::Term, 3> terms;
  for (size_t i = 0; i < operands.size(); ++i) terms[i] = {operands[i], this->type(operands[i])};
  return static_cast<ValueId>(math::Expand(*this, op, type, {terms.data(), operands.size()}).id);
}

ValueId KernelBuilder::Apply(Op op, std::initializer_list<ValueId> operands) {
  return Apply(op, IsComparison(op) ? Type::kBool : type(*(operands.end() - 1)), operands);
}

std::vector<math::Term> KernelBuilder::Rarely(math::Term condition,
                                              absl::Span<const math::Term> usual,
                                              absl::FunctionRef<std::vector<math::Term>()> slow) {
  const auto mask = static_cast<ValueId>(condition.id);
  if (const Instruction* known = AsLiteral(mask)) {
    return known->imm != 0 ? slow() : std::vector(usual.begin(), usual.end());
  }
  std::vector<ValueId> key;
  for (const math::Term& term : usual) key.push_back(static_cast<ValueId>(term.id));
  key.push_back(mask);
  if (const auto known = rare_results_.find(key); known != rare_results_.end())
    return known->second;

  const absl::Span<const ValueId> defaults(key.data(), usual.size());
  const ValueId is_needed = Any(mask);
  const size_t first_item = blocks_.back().items.size();
  const auto first_value = static_cast<ValueId>(code_.size());
  ++rare_depth_;
  const std::vector<ValueId> values = If(
      is_needed,
      [&] {
        std::vector<ValueId> merged;
        for (const math::Term& term : slow()) {
          merged.push_back(
              Apply(Op::kSelect, {mask, static_cast<ValueId>(term.id), defaults[merged.size()]}));
        }
        return merged;
      },
      defaults);
  if (--rare_depth_ == 0 && !scalar_) HoistIfInvariant(first_item, first_value);

  std::vector<math::Term> results;
  results.reserve(values.size());
  for (const ValueId value : values) results.push_back({value, type(value)});
  blocks_.back().rare_keys.push_back(key);
  return rare_results_[key] = results;
}

// Moves the current block's items from `first_item` on, which are the values from `first_value` on,
// into the prologue if they need nothing from the body.
void KernelBuilder::HoistIfInvariant(size_t first_item, ValueId first_value) {
  std::vector<ValueId>& items = blocks_.back().items;
  for (size_t i = first_item; i < items.size(); ++i) {
    if (!is_uniform(items[i])) return;
    for (const ValueId operand : code_[items[i]].operands) {
      if (operand < first_value && !in_prologue_[operand]) return;
    }
  }
  for (size_t i = first_item; i < items.size(); ++i) {
    in_prologue_[items[i]] = true;
    prologue_.push_back(items[i]);
  }
  items.resize(first_item);
}

ValueId KernelBuilder::Variable(ValueId initial, bool uniform) {
  const ValueId variable = Effect(Make(Op::kVariable, type(initial), uniform));
  Set(variable, initial);
  return variable;
}

ValueId KernelBuilder::Get(ValueId variable) {
  return Effect(Make(Op::kGet, type(variable), is_uniform(variable), variable));
}

void KernelBuilder::Set(ValueId variable, ValueId value) {
  if (is_uniform(variable) && !is_uniform(value)) FailInternal("a uniform variable is to vary");
  if (!is_uniform(variable)) value = Varying(value);
  Effect(Make(Op::kSet, type(variable), is_uniform(variable), variable, value));
}

std::vector<ValueId> KernelBuilder::CloseBlock() {
  Block block = std::move(blocks_.back());
  blocks_.pop_back();
  for (const ValueId id : block.numbered) {
    if (numbers_.erase(code_[id]) == 0) first_users_[NewestOperand(code_[id])] = kRetired;
  }
  for (const std::vector<ValueId>& key : block.rare_keys) rare_results_.erase(key);
  return std::move(block.items);
}

std::vector<ValueId> KernelBuilder::If(ValueId condition,
                                       absl::FunctionRef<std::vector<ValueId>()> body,
                                       absl::Span<const ValueId> defaults) {
  const auto first_value = static_cast<ValueId>(code_.size());
  blocks_.emplace_back();
  std::vector<ValueId> results = body();
  std::vector<ValueId> items = CloseBlock();

  // The variables go before the kIf, but only now is it known which of them are uniform.
  std::vector<ValueId> variables(results.size(), kNoValue);
  for (size_t i = 0; i < results.size(); ++i) {
    const ValueId result = results[i];
    if (defaults.empty() && (result < first_value || in_prologue_[result])) continue;
    const ValueId otherwise = defaults.empty() ? Literal(type(result), 0) : defaults[i];
    variables[i] = Variable(otherwise, is_uniform(result) && is_uniform(otherwise));
  }
  Instruction test = Make(Op::kIf, Type::kBool, true, condition);
  if (rare_depth_ > 0) test.mode = kRare;
  Effect(test);
  blocks_.push_back({std::move(items), {}, {}});
  for (size_t i = 0; i < results.size(); ++i) {
    if (variables[i] != kNoValue) Set(variables[i], results[i]);
  }
  items = CloseBlock();
  blocks_.back().items.insert(blocks_.back().items.end(), items.begin(), items.end());
  Effect(Make(Op::kEndIf, Type::kBool, true));
  for (size_t i = 0; i < results.size(); ++i) {
    if (variables[i] != kNoValue) results[i] = Get(variables[i]);
  }
  return results;
}

void KernelBuilder::When(ValueId condition, absl::FunctionRef<void()> body) {
  If(condition, [&] {
    body();
    return std::vector<ValueId>();
  });
}

void KernelBuilder::Repeat(absl::FunctionRef<void()> body) {
  Effect(Make(Op::kRepeat, Type::kBool, true));
  blocks_.emplace_back();
  body();
  const std::vector<ValueId> items = CloseBlock();
  blocks_.back().items.insert(blocks_.back().items.end(), items.begin(), items.end());
  Effect(Make(Op::kEndRepeat, Type::kBool, true));
}

void KernelBuilder::BreakUnless(ValueId condition) {
  Effect(Make(Op::kBreakUnless, Type::kBool, true, condition));
}

void KernelBuilder::For(uint32_t count, absl::FunctionRef<void(ValueId)> body) {
  const ValueId counter = Variable(Index(0), /*uniform=*/true);
  Repeat([&] {
    const ValueId index = Get(counter);
    BreakUnless(Apply(Op::kLt, {index, Index(count)}));
    body(index);
    Set(counter, Apply(Op::kAdd, {index, Index(1)}));
  });
}

void KernelBuilder::Finish(Kernel& kernel) && {
  std::vector<ValueId> positions(code_.size());
  kernel.scalar = scalar_;
  kernel.body_start = static_cast<uint32_t>(prologue_.size());
  kernel.code.reserve(code_.size());
  for (const std::vector<ValueId>* part : {&prologue_, &blocks_[0].items}) {
    for (const ValueId id : *part) {
      positions[id] = static_cast<ValueId>(kernel.code.size());
      for (ValueId& operand : kernel.code.emplace_back(code_[id]).operands) {
        if (operand != kNoValue) operand = positions[operand];
      }
    }
  }
  Prune(kernel);
  if (ShareSwitchResults(kernel)) Prune(kernel);
}

}  // namespace tracejit::schedule
