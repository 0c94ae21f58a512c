// Turns one parsed statement into an Instruction. Each family of opcodes supplies its own rules.

#ifndef TESTS_CUDA_DRIVER_PTX_DECODER_H_
#define TESTS_CUDA_DRIVER_PTX_DECODER_H_

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tests/cuda_driver/ptx/program.h"

namespace cuda_stand_in {

struct Operand {
  enum class Kind : uint8_t {
    kRegister,
    kImmediate,  // A number, or the address of a variable.
    kName,       // A special register, or `_`.
    kVector,     // {a, b}
    kPair,       // a|b
    kAddress,    // [a+value]
  };
  Kind kind = Kind::kName;
  uint32_t row = 0;
  int bits = 0;  // Of a register, or of a floating-point immediate.
  uint64_t value = 0;
  Space space = Space::kGeneric;  // Of a variable.
  bool negated = false;
  std::string_view name;
  std::vector<Operand> parts;
};

// The type that PTX spells `name` (without the dot), or one of zero bits.
Type ParseType(std::string_view name);

// A statement being decoded. A rule takes the modifiers that it knows; one left over is an error.
// Every failure is a Fault with CUDA_ERROR_INVALID_PTX.
class Decoder {
 public:
  // `constants` maps the values that already have a row in `function` to that row.
  Decoder(std::string_view mnemonic, const std::vector<Operand>& operands, const Program& program,
          Function& function, std::unordered_map<uint64_t, uint32_t>& constants, Instruction& out);

  std::string_view opcode() const { return opcode_; }
  Instruction& out() { return out_; }
  Function& function() { return function_; }

  bool Take(std::string_view modifier);
  // The index of the choice taken, or -1.
  int TakeAny(std::initializer_list<std::string_view> choices);
  int TakeOne(std::initializer_list<std::string_view> choices);
  // Takes the first modifier that is a type, which must be in the space-separated `allowed`.
  Type TakeType(std::string_view allowed);
  // Takes .rn, .rz, .rm or .rp (.rni and so on if `to_integer`) into the instruction.
  bool TakeRounding(bool to_integer = false);
  bool HasFloatType() const;
  void RequireTarget(int target, int version) const;

  size_t operand_count() const { return operands_.size(); }
  void ExpectOperands(size_t count) const;
  const Operand& operand(size_t index) const;

  // With `or_wider`, a register may be wider than the type, as in ld, st and cvt.
  void SetDestination(int slot, const Operand& operand, Type type, bool or_wider = false);
  void SetSource(int slot, const Operand& operand, Type type, bool or_wider = false);
  // A predicate source, which may be negated.
  void SetCondition(int slot, const Operand& operand);
  // The first operand, `d` or `d|p`.
  void SetDestinationPair(Type type);
  // Decodes all operands as one result followed by its sources.
  void SetOperands(Type result, std::initializer_list<Type> sources);

  void Finish() const;
  [[noreturn]] void Reject(const std::string& reason) const;

 private:
  void CheckRegister(const Operand& operand, Type type, bool or_wider) const;
  uint32_t SourceRow(const Operand& operand, Type type, bool or_wider);

  std::string_view mnemonic_;
  std::string_view opcode_;
  std::vector<std::string_view> modifiers_;
  const std::vector<Operand>& operands_;
  const Program& program_;
  Function& function_;
  std::unordered_map<uint64_t, uint32_t>& constants_;
  Instruction& out_;
};

using Rule = void (*)(Decoder&);
using Rules = std::unordered_map<std::string_view, Rule>;

}  // namespace cuda_stand_in

#endif  // TESTS_CUDA_DRIVER_PTX_DECODER_H_
