#include "ir/kernel/kernel.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "ir/base/op.h"
#include "ir/base/scalar.h"
#include "ir/base/type.h"

namespace tracejit {
namespace {

// A sponge with a 256-bit state, stirred by add-rotate-xor rounds. The stirring is a permutation,
// so no input can erase what came before it. Abseil's hash differs between processes.
class Digest {
 public:
  void Add(uint64_t word) {
    a_ ^= word;
    Stir();
    Stir();
    d_ ^= word;
  }

  std::array<uint64_t, 2> Finish() {
    c_ = ~c_;
    for (int i = 0; i < 6; ++i) Stir();
    return {a_ ^ c_, b_ ^ d_};
  }

 private:
  void Stir() {
    a_ += b_;
    c_ += d_;
    b_ = std::rotl(b_, 23) ^ a_;
    d_ = std::rotl(d_, 41) ^ c_;
    a_ = std::rotl(a_, 32) + d_;
    c_ += b_;
    d_ = std::rotl(d_, 11) ^ a_;
    b_ = std::rotl(b_, 37) ^ c_;
    // Odd, so the product loses nothing.
    c_ = std::rotl(c_ * 0x9e3779b97f4a7c15, 29);
  }

  // The first digits of pi.
  uint64_t a_ = 0x243f6a8885a308d3;
  uint64_t b_ = 0x13198a2e03707344;
  uint64_t c_ = 0xa4093822299f31d0;
  uint64_t d_ = 0x082efa98ec4e6c89;
};

template <typename... Fields>
uint64_t PackBytes(Fields... fields) {
  uint64_t word = 0;
  ((word = word << 8 | static_cast<uint8_t>(fields)), ...);
  return word;
}

uint64_t PackWords(uint64_t high, uint32_t low) { return high << 32 | low; }

// Tolerates any index, since Verify lists broken kernels too.
template <size_t size>
const char* NameAt(const std::array<const char*, size>& names, size_t index) {
  return index < size ? names[index] : "?";
}

const char* ReduceOpName(size_t op) {
  return NameAt(std::array{"none", "add", "mul", "min", "max", "and", "or"}, op);
}

std::string LiteralText(Type type, Bits bits) {
  if (IsFloat(type)) {
    return absl::StrFormat("%.*g", type == Type::kFloat64 ? 17 : 9, ToDouble(type, bits));
  }
  return IsSignedInt(type) ? absl::StrCat(ToInt(type, bits)) : absl::StrCat(bits);
}

// The immediate and the mode, where the op has them.
std::string Attributes(const Instruction& instruction) {
  const uint64_t imm = instruction.imm;
  const int mode = instruction.mode & ~kStructured;
  const char* structured = (instruction.mode & kStructured) != 0 ? ", structured" : "";
  switch (instruction.op) {
    case Op::kLiteral: return absl::StrCat("[", LiteralText(instruction.type, imm), "]");
    case Op::kArgument:
    case Op::kParameter:
    case Op::kReturn:
    case Op::kMark:
    case Op::kVectorIn:
    case Op::kVectorOut:
    case Op::kReport: return absl::StrCat("[", imm, "]");
    case Op::kCall: return absl::StrCat("[c", imm, "]");
    case Op::kPass:
    case Op::kResult: return absl::StrCat("[c", CallOf(imm), ", ", PositionOf(imm), "]");
    case Op::kExternal:
    case Op::kScratchLoad:
    case Op::kScratchStore: return absl::StrCat("[s", imm, "]");
    case Op::kLoad:
    case Op::kStore:
    case Op::kMatVec:
    case Op::kOuterAdd:
    case Op::kGather: return absl::StrCat("[b", imm, structured, "]");
    case Op::kScatter:
    case Op::kReduce: return absl::StrCat("[b", imm, ", ", ReduceOpName(mode), structured, "]");
    case Op::kAtomic:
      return absl::StrCat("[b", imm, ", ",
                          NameAt(std::array{"add", "exchange", "compare_exchange"}, mode), "]");
    default: return HasApproximation(instruction.op) && mode == kApproximate ? "[approximate]" : "";
  }
}

std::string PortsText(const std::vector<Port>& ports) {
  return absl::StrJoin(ports, ", ", [](std::string* text, const Port& port) {
    absl::StrAppend(text, port.uniform ? "uniform " : "", Name(port.type));
  });
}

void AppendDeclarations(const Kernel& kernel, std::string& text) {
  constexpr std::array kAccesses = {"lanes", "read", "store", "reduce", "combine", "update"};
  for (size_t i = 0; i < kernel.buffers.size(); ++i) {
    const BufferUse& use = kernel.buffers[i];
    absl::StrAppend(&text, "b", i, ": ", Name(use.type), " ",
                    NameAt(kAccesses, static_cast<size_t>(use.access)));
    if (use.op != ReduceOp::kNone) {
      absl::StrAppend(&text, " ", ReduceOpName(static_cast<size_t>(use.op)));
    }
    text += '\n';
  }
  for (size_t i = 0; i < kernel.scratch.size(); ++i) {
    const ScratchArray& array = kernel.scratch[i];
    absl::StrAppend(&text, "s", i, ": ", Name(array.type), "[", array.length, "]\n");
  }
  for (size_t i = 0; i < kernel.calls.size(); ++i) {
    const CallSite& call = kernel.calls[i];
    absl::StrAppend(&text, "c", i, ": f", call.function, ", buffers [",
                    absl::StrJoin(call.buffers, ", "), "], sites [",
                    absl::StrJoin(call.sites, ", "), "]\n");
  }
}

void AppendBody(const Kernel& kernel, std::string& text) {
  AppendDeclarations(kernel, text);
  size_t depth = 1;
  for (size_t i = 0; i < kernel.code.size(); ++i) {
    const Instruction& instruction = kernel.code[i];
    const Op op = instruction.op;
    if (i == kernel.body_start) text += "body:\n";
    if ((op == Op::kEndIf || op == Op::kEndRepeat) && depth > 1) --depth;
    absl::StrAppend(&text, std::string(2 * depth, ' '), "%", i, " = ", Name(op),
                    Attributes(instruction));
    for (const ValueId operand : instruction.operands) {
      if (operand != kNoValue) absl::StrAppend(&text, " %", operand);
    }
    absl::StrAppend(&text, " : ", instruction.uniform ? "uniform " : "", Name(instruction.type),
                    "\n");
    if (op == Op::kIf || op == Op::kRepeat) ++depth;
  }
}

// All but the functions.
void AddBody(const Kernel& kernel, Digest& digest) {
  digest.Add(PackWords(kernel.code.size(), kernel.body_start));
  digest.Add(PackWords(kernel.buffers.size(), kernel.argument_count));
  digest.Add(PackWords(kernel.scratch.size(), kernel.site_count));
  digest.Add(PackBytes(kernel.scalar));
  for (const BufferUse& use : kernel.buffers) digest.Add(PackBytes(use.type, use.access, use.op));
  for (const ScratchArray& array : kernel.scratch) {
    digest.Add(PackWords(PackBytes(array.type), array.length));
  }
  for (const Instruction& instruction : kernel.code) {
    const auto& [op, type, uniform, mode, operands, imm] = instruction;
    // Most instructions fit two words. A flag in the first says when more follow.
    const bool long_form = imm != 0 || operands[3] != kNoValue;
    digest.Add(PackWords(PackBytes(op, type, 2 * long_form + uniform, mode), operands[0]));
    digest.Add(PackWords(operands[1], operands[2]));
    if (long_form) {
      digest.Add(operands[3]);
      digest.Add(imm);
    }
  }
  digest.Add(PackWords(kernel.calls.size(), kernel.functions.size()));
  for (const CallSite& call : kernel.calls) {
    digest.Add(call.function);
    digest.Add(PackWords(call.buffers.size(), call.sites.size()));
    for (const uint32_t slot : call.buffers) digest.Add(slot);
    for (const uint32_t site : call.sites) digest.Add(site);
  }
  digest.Add(PackWords(kernel.parameters.size(), kernel.results.size()));
  for (const Port& port : kernel.parameters) digest.Add(PackBytes(port.type, port.uniform));
  for (const Port& port : kernel.results) digest.Add(PackBytes(port.type, port.uniform));
}

}  // namespace

bool Contains(const Kernel& kernel, Op op) {
  const auto has_it = [op](const Kernel& each) {
    return std::ranges::find(each.code, op, &Instruction::op) != each.code.end();
  };
  return has_it(kernel) || std::ranges::any_of(kernel.functions, has_it);
}

size_t InstructionCount(const Kernel& kernel) {
  size_t count = kernel.code.size();
  for (const Kernel& function : kernel.functions) count += function.code.size();
  return count;
}

std::array<uint64_t, 2> Fingerprint(const Kernel& kernel) {
  Digest digest;
  AddBody(kernel, digest);
  for (const Kernel& function : kernel.functions) AddBody(function, digest);
  return digest.Finish();
}

std::string ToString(const Kernel& kernel) {
  std::string text = absl::StrCat(kernel.scalar ? "scalar " : "", "kernel: ", kernel.argument_count,
                                  " arguments, ", kernel.site_count, " sites\n");
  AppendBody(kernel, text);
  for (size_t i = 0; i < kernel.functions.size(); ++i) {
    const Kernel& function = kernel.functions[i];
    absl::StrAppend(&text, "\nfunction f", i, "(", PortsText(function.parameters), ") -> (",
                    PortsText(function.results), "): ", function.site_count, " sites\n");
    AppendBody(function, text);
  }
  return text;
}

}  // namespace tracejit
