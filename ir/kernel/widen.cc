#include "ir/kernel/widen.h"

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "ir/kernel/widened_term.h"

namespace tracejit {
namespace {

using Access = BufferUse::Access;
// For each slot of a kernel or a function.
using Slots = std::vector<bool>;

Type Wider(Type type) { return type == Type::kFloat16 ? Type::kFloat32 : Type::kFloat64; }

Slots SumsOf(const Kernel& body, bool float32_too) {
  Slots sums;
  for (const BufferUse& use : body.buffers) {
    sums.push_back(use.access == Access::kCombine && use.op == ReduceOp::kAdd &&
                   (use.type == Type::kFloat16 || (float32_too && use.type == Type::kFloat32)));
  }
  return sums;
}

// Drops the slots that a call binds to one that is not chosen. Gives whether there were any.
bool MatchCalls(const Kernel& caller, Slots& chosen, std::vector<Slots>& functions) {
  bool changed = false;
  for (const CallSite& call : caller.calls) {
    Slots& callee = functions[call.function];
    for (size_t slot = 0; slot < call.buffers.size(); ++slot) {
      if (callee[slot] == chosen[call.buffers[slot]]) continue;
      callee[slot] = false;
      chosen[call.buffers[slot]] = false;
      changed = true;
    }
  }
  return changed;
}

void Widen(Kernel& body, const Slots& chosen) {
  std::vector<Instruction> code;
  std::vector<ValueId> new_ids;
  for (Instruction in : body.code) {
    for (ValueId& operand : in.operands) {
      if (operand != kNoValue) operand = new_ids[operand];
    }
    if (in.op == Op::kOuterAdd && chosen[in.imm]) in.type = Wider(in.type);
    if (in.op == Op::kScatter && chosen[in.imm]) {
      in.type = Wider(in.type);
      code.push_back({.op = Op::kCast,
                      .type = in.type,
                      .uniform = in.uniform,
                      .mode = kWidenedTerm,
                      .operands = {in.operands[0], kNoValue, kNoValue, kNoValue}});
      in.operands[0] = static_cast<ValueId>(code.size() - 1);
    }
    new_ids.push_back(static_cast<ValueId>(code.size()));
    code.push_back(in);
  }
  body.code = std::move(code);  // No scatter comes before `body_start`.
  for (size_t slot = 0; slot < chosen.size(); ++slot) {
    if (chosen[slot]) body.buffers[slot].type = Wider(body.buffers[slot].type);
  }
}

// Whether `index` is the lane's own, scaled and shifted.
bool DiffersByLane(const Kernel& kernel, ValueId index) {
  while (kernel.code[index].op == Op::kAdd || kernel.code[index].op == Op::kMul) {
    const Instruction& in = kernel.code[index];
    const size_t fixed = kernel.code[in.operands[0]].op == Op::kSplat ? 0 : 1;
    const Instruction& splat = kernel.code[in.operands[fixed]];
    if (splat.op != Op::kSplat) return false;
    const Instruction& number = kernel.code[splat.operands[0]];
    if (in.op == Op::kMul && (number.op != Op::kLiteral || number.imm == 0)) return false;
    index = in.operands[1 - fixed];
  }
  return kernel.code[index].op == Op::kLane;
}

// Whether one scatter may add twice to an element of the buffer.
bool MayCollide(const Kernel& kernel, uint32_t slot) {
  for (const CallSite& call : kernel.calls) {
    if (std::ranges::count(call.buffers, slot) != 0) return true;
  }
  int loops = 0;
  for (const Instruction& in : kernel.code) {
    if (in.op == Op::kRepeat) ++loops;
    if (in.op == Op::kEndRepeat) --loops;
    if (in.op != Op::kScatter || in.imm != slot) continue;
    if (loops != 0 || !DiffersByLane(kernel, in.operands[1])) return true;
  }
  return false;
}

}  // namespace

std::optional<Kernel> WidenSums(const Kernel& kernel, bool float32_too) {
  Slots chosen = SumsOf(kernel, float32_too);
  const auto is_empty = [&] { return std::ranges::count(chosen, true) == 0; };
  for (uint32_t slot = 0; slot < chosen.size(); ++slot) {
    if (chosen[slot] && kernel.buffers[slot].type == Type::kFloat32) {
      chosen[slot] = MayCollide(kernel, slot);
    }
  }
  for (const Instruction& in : kernel.code) {
    if (in.op == Op::kAtomic) chosen[in.imm] = false;  // It is summed in blocks.
  }
  if (is_empty()) return std::nullopt;

  std::vector<Slots> functions;
  functions.reserve(kernel.functions.size());
  for (const Kernel& function : kernel.functions)
    functions.push_back(SumsOf(function, float32_too));
  for (bool changed = true; changed;) {
    changed = MatchCalls(kernel, chosen, functions);
    for (size_t i = 0; i < functions.size(); ++i) {
      changed |= MatchCalls(kernel.functions[i], functions[i], functions);
    }
  }
  if (is_empty()) return std::nullopt;

  Kernel wide = kernel;
  Widen(wide, chosen);
  for (size_t i = 0; i < functions.size(); ++i) Widen(wide.functions[i], functions[i]);
  Verify(wide);
  return wide;
}

Kernel NarrowingKernel(Type narrow, Type wide) {
  Kernel kernel = {.buffers = {{narrow, Access::kUpdate}, {wide, Access::kLanes}}};
  const auto emit = [&](Op op, Type type, ValueId a = kNoValue, ValueId b = kNoValue,
                        ValueId c = kNoValue) {
    const bool is_indexed = op == Op::kGather || op == Op::kScatter;
    kernel.code.push_back({.op = op,
                           .type = type,
                           .mode = is_indexed ? kStructured : uint8_t{0},
                           .operands = {a, b, c, kNoValue},
                           .imm = op == Op::kLoad ? 1U : 0U});
    return static_cast<ValueId>(kernel.code.size() - 1);
  };
  const ValueId lane = emit(Op::kLane, Type::kUInt32);
  const ValueId valid = emit(Op::kValid, Type::kBool);
  const ValueId old = emit(Op::kCast, wide, emit(Op::kGather, narrow, lane, valid));
  const ValueId sum = emit(Op::kAdd, wide, old, emit(Op::kLoad, wide));
  emit(Op::kScatter, narrow, emit(Op::kCast, narrow, sum), lane, valid);
  Verify(kernel);
  return kernel;
}

}  // namespace tracejit
