#include "tests/cuda_driver/ptx/decoder.h"

#include <algorithm>
#include <bit>
#include <cfenv>

#include "tests/cuda_driver/fault.h"

namespace cuda_stand_in {
namespace {

bool ContainsWord(std::string_view words, std::string_view word) {
  for (size_t at = words.find(word); at != std::string_view::npos; at = words.find(word, at + 1)) {
    const size_t end = at + word.size();
    if (end == words.size() || words[end] == ' ') return true;
  }
  return false;
}

}  // namespace

Type ParseType(std::string_view name) {
  if (name == "pred") return kPredicate;
  if (name == "f16x2") return {'f', 32, true};
  if (name.empty() || std::string_view("busf").find(name[0]) == std::string_view::npos) return {};
  const std::string_view size = name.substr(1);
  const int bits = size == "32" ? 32 : size == "64" ? 64 : size == "16" ? 16 : size == "8" ? 8 : 0;
  return {name[0], static_cast<uint8_t>(bits)};
}

Decoder::Decoder(std::string_view mnemonic, const std::vector<Operand>& operands,
                 const Program& program, Function& function,
                 std::unordered_map<uint64_t, uint32_t>& constants, Instruction& out)
    : mnemonic_(mnemonic),
      operands_(operands),
      program_(program),
      function_(function),
      constants_(constants),
      out_(out) {
  size_t dot = mnemonic.find('.');
  opcode_ = mnemonic.substr(0, dot);
  modifiers_.reserve(6);
  while (dot != std::string_view::npos) {
    mnemonic.remove_prefix(dot + 1);
    dot = mnemonic.find('.');
    modifiers_.push_back(mnemonic.substr(0, dot));
  }
}

bool Decoder::Take(std::string_view modifier) {
  const auto found = std::find(modifiers_.begin(), modifiers_.end(), modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

int Decoder::TakeAny(std::initializer_list<std::string_view> choices) {
  for (const std::string_view& choice : choices) {
    if (Take(choice)) return static_cast<int>(&choice - choices.begin());
  }
  return -1;
}

int Decoder::TakeOne(std::initializer_list<std::string_view> choices) {
  const int index = TakeAny(choices);
  if (index < 0) Reject(absl::StrCat("needs a modifier such as .", *choices.begin()));
  return index;
}

Type Decoder::TakeType(std::string_view allowed) {
  for (const std::string_view modifier : modifiers_) {
    const Type type = ParseType(modifier);
    if (type.bits == 0) continue;
    if (!ContainsWord(allowed, modifier)) break;
    Take(modifier);
    return type;
  }
  Reject(absl::StrCat("needs one of the types ", allowed));
}

bool Decoder::TakeRounding(bool to_integer) {
  constexpr int kModes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  const int index =
      to_integer ? TakeAny({"rni", "rzi", "rmi", "rpi"}) : TakeAny({"rn", "rz", "rm", "rp"});
  if (index >= 0) out_.rounding = kModes[index];
  return index >= 0;
}

bool Decoder::HasFloatType() const {
  return !modifiers_.empty() && ParseType(modifiers_.back()).is_float();
}

void Decoder::RequireTarget(int target, int version) const {
  if (program_.target < target || program_.version < version) {
    Reject(absl::StrCat("needs sm_", target, " and PTX ", version / 10, ".", version % 10));
  }
}

void Decoder::ExpectOperands(size_t count) const {
  if (operands_.size() != count) Reject(absl::StrCat("takes ", count, " operands"));
}

const Operand& Decoder::operand(size_t index) const {
  if (index >= operands_.size()) Reject("has too few operands");
  return operands_[index];
}

void Decoder::CheckRegister(const Operand& operand, Type type, bool or_wider) const {
  if (operand.kind != Operand::Kind::kRegister) {
    Reject(absl::StrCat("operand '", operand.name, "' is not a declared register"));
  }
  if (operand.bits != type.bits && !(or_wider && operand.bits > type.bits)) {
    Reject(absl::StrCat(operand.name, " has ", operand.bits, " bits, not ", int{type.bits}));
  }
}

void Decoder::SetDestination(int slot, const Operand& operand, Type type, bool or_wider) {
  if (operand.name == "_") return;
  if (operand.negated) Reject("a destination cannot be negated");
  CheckRegister(operand, type, or_wider);
  out_.destinations[slot] = operand.row;
  out_.result_mask |= ~uint64_t{0} >> (64 - operand.bits);
}

uint32_t Decoder::SourceRow(const Operand& operand, Type type, bool or_wider) {
  if (operand.kind != Operand::Kind::kImmediate) {
    CheckRegister(operand, type, or_wider);
    return operand.row;
  }
  uint64_t value = operand.value;
  if (type.is_float() && type.bits == 32 && operand.bits == 64) {
    value = std::bit_cast<uint32_t>(static_cast<float>(std::bit_cast<double>(value)));
  } else if (type.is_float() && type.bits == 64 && operand.bits == 32) {
    value = std::bit_cast<uint64_t>(double{std::bit_cast<float>(static_cast<uint32_t>(value))});
  } else if ((type.is_float() || operand.bits != 0) && operand.bits != type.bits) {
    Reject("an immediate does not suit the type");
  }
  value = type.kind == 'p' ? value != 0 : value & type.mask();
  const auto [entry, is_new] = constants_.try_emplace(value, function_.row_count);
  if (is_new) function_.constants.emplace_back(function_.row_count++, value);
  return entry->second;
}

void Decoder::SetSource(int slot, const Operand& operand, Type type, bool or_wider) {
  if (operand.negated) Reject("this operand cannot be negated");
  out_.sources[slot] = SourceRow(operand, type, or_wider);
}

void Decoder::SetCondition(int slot, const Operand& operand) {
  out_.sources[slot] = SourceRow(operand, kPredicate, false);
  out_.source_negated = operand.negated;
}

void Decoder::SetDestinationPair(Type type) {
  const Operand& first = operand(0);
  const bool is_pair = first.kind == Operand::Kind::kPair;
  SetDestination(0, is_pair ? first.parts[0] : first, type);
  if (is_pair) SetDestination(1, first.parts[1], kPredicate);
}

void Decoder::SetOperands(Type result, std::initializer_list<Type> sources) {
  ExpectOperands(sources.size() + 1);
  SetDestination(0, operands_[0], result);
  int slot = 0;
  for (const Type type : sources) {
    SetSource(slot, operands_[slot + 1], type);
    ++slot;
  }
}

void Decoder::Finish() const {
  if (!modifiers_.empty()) Reject(absl::StrCat("unknown modifier .", modifiers_[0]));
}

void Decoder::Reject(const std::string& reason) const {
  Fail(CUDA_ERROR_INVALID_PTX, "line ", out_.line, ": ", mnemonic_, ": ", reason);
}

}  // namespace cuda_stand_in
