#include "ir/schedule/prune.h"

#include <vector>

#include "ir/schedule/worklist.h"

namespace tracejit::schedule {
namespace {

std::vector<bool> FindLive(const std::vector<Instruction>& code) {
  // An instruction needs its operands and the block around it. Some also bring others along: a
  // variable its kSets, and a block its end and its exit. These form a linked list.
  std::vector<ValueId> block_of(code.size());
  std::vector<ValueId> companion(code.size(), kNoValue);
  std::vector<ValueId> open = {kNoValue};
  Worklist work(code.size());
  std::vector<bool> live(code.size());
  const auto need = [&](ValueId id) {
    if (id == kNoValue || live[id]) return;
    live[id] = true;
    work.Add(id);
  };
  const auto accompany = [&](ValueId owner, ValueId id) {
    companion[id] = companion[owner];
    companion[owner] = id;
  };

  for (ValueId id = 0; id < code.size(); ++id) {
    const Op op = code[id].op;
    block_of[id] = open.back();
    if (op == Op::kSet) accompany(code[id].operands[0], id);
    if (op == Op::kBreakUnless || op == Op::kEndIf || op == Op::kEndRepeat)
      accompany(open.back(), id);
    if (op == Op::kIf || op == Op::kRepeat) open.push_back(id);
    if (op == Op::kEndIf || op == Op::kEndRepeat) open.pop_back();
    if (op == Op::kMark && open.back() != kNoValue) {
      accompany(open.back(), id);  // It keeps no block alive.
    } else if (Has(op, kWritesMemory)) {
      need(id);
    }
  }
  while (!work.empty()) {
    const ValueId id = work.TakeLargest();
    for (const ValueId operand : code[id].operands) need(operand);
    need(block_of[id]);
    need(companion[id]);
  }
  return live;
}

}  // namespace

void Prune(Kernel& kernel) {
  const std::vector<bool> live = FindLive(kernel.code);
  std::vector<ValueId> positions(kernel.code.size());
  ValueId size = 0;
  uint32_t body_start = 0;
  for (ValueId id = 0; id < kernel.code.size(); ++id) {
    if (!live[id]) continue;
    Instruction instruction = kernel.code[id];
    for (ValueId& operand : instruction.operands) {
      if (operand != kNoValue) operand = positions[operand];
    }
    positions[id] = size;
    kernel.code[size++] = instruction;
    if (id < kernel.body_start) body_start = size;
  }
  kernel.code.resize(size);
  if (size < kernel.code.capacity() / 4 * 3) kernel.code.shrink_to_fit();
  kernel.body_start = body_start;
}

}  // namespace tracejit::schedule
