#include "ir/kernel/block_sums.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <utility>

#include "ir/base/scalar.h"
#include "ir/kernel/packed_access.h"
#include "ir/kernel/writer.h"

namespace tracejit {
namespace {

using enum Type;

// A lane's dial is a fraction of 32 bits, which each access turns on. It starts alike in a warp's
// lanes, so that they branch together. The steps are irrational, and so spread it evenly whatever
// the period of the indices.
constexpr uint32_t kWarpBits = 5;
constexpr uint32_t kStepOfWarp = 0xc13fa9a9;
constexpr uint32_t kStepOfAccess = 0x9e3779b9;
constexpr uint32_t kOneIn256 = 1U << 24;

// `scatters` are those of one packed access, as they have been written.
void MoveSumsSometimes(KernelWriter& w, ValueId dial, const std::vector<Instruction>& scatters,
                       uint64_t wide_slot) {
  const ValueId turned = w.Apply(Op::kAdd, w.Get(dial), w.UInt(kStepOfAccess));
  w.Set(dial, turned);
  const ValueId mask = w.And(scatters[0].operands[2], w.Apply(Op::kLt, turned, w.UInt(kOneIn256)));
  const ValueId any = w.Append({Op::kAny, kBool, true, 0, {mask, kNoValue, kNoValue, kNoValue}});
  w.Append({Op::kIf, kBool, true, kRare, {any, kNoValue, kNoValue, kNoValue}});
  const ValueId nothing = w.Literal(kFloat32, FromDouble(kFloat32, -0.0));
  std::vector<Instruction> moves = scatters;
  for (Instruction& move : moves) {
    const ValueId index = move.operands[1];
    const ValueId sum = w.Append({.op = Op::kAtomic,
                                  .type = kFloat32,
                                  .mode = static_cast<uint8_t>(AtomicOp::kExchange),
                                  .operands = {nothing, index, mask, kNoValue},
                                  .imm = move.imm});
    move.type = kFloat64;
    move.operands = {w.Cast(sum, kFloat64), index, mask, kNoValue};
    move.imm = wide_slot;
  }
  for (const Instruction& move : moves) w.Append(move);
  w.Append({Op::kEndIf, kBool, true});
}

}  // namespace

std::vector<uint32_t> SumInBlocks(Kernel& kernel, std::vector<uint32_t> slots) {
  std::map<ValueId, PackedAccess> by_place;
  std::vector<ptrdiff_t> unpacked(kernel.buffers.size());
  for (const Instruction& in : kernel.code) {
    if (in.op == Op::kScatter) ++unpacked[in.imm];
  }
  for (const CallSite& call : kernel.calls) {
    for (const uint32_t slot : call.buffers) ++unpacked[slot];
  }
  for (PackedAccess& access : FindPackedAccesses(kernel, kernel.buffers)) {
    const ValueId place = access.members[access.place];
    if (kernel.code[place].op != Op::kScatter || access.alignment == 1) continue;
    unpacked[kernel.code[place].imm] -= std::ssize(access.members);
    by_place[place] = std::move(access);
  }
  std::erase_if(slots, [&](uint32_t slot) { return unpacked[slot] != 0; });
  if (slots.empty()) return slots;

  std::vector<Instruction> code = std::exchange(kernel.code, {});
  KernelWriter w(kernel);
  std::vector<ValueId> new_ids;
  ValueId dial = kNoValue;
  for (ValueId id = 0; id < code.size(); ++id) {
    if (id == kernel.body_start) {
      const ValueId warp = w.Apply(Op::kShr, w.Lane(), w.UInt(kWarpBits));
      dial = w.Variable(w.Apply(Op::kMul, warp, w.UInt(kStepOfWarp)));
    }
    for (ValueId& operand : code[id].operands) {
      if (operand != kNoValue) operand = new_ids[operand];
    }
    new_ids.push_back(w.Append(code[id]));
    const auto access = by_place.find(id);
    const auto slot = std::ranges::find(slots, code[id].imm);
    if (access == by_place.end() || slot == slots.end()) continue;
    std::vector<Instruction> scatters;
    for (const ValueId member : access->second.members) scatters.push_back(code[member]);
    MoveSumsSometimes(w, dial, scatters, kernel.buffers.size() + (slot - slots.begin()));
  }
  kernel.buffers.insert(kernel.buffers.end(), slots.size(),
                        {kFloat64, BufferUse::Access::kCombine, ReduceOp::kAdd});
  Verify(kernel);
  return slots;
}

}  // namespace tracejit
