#include "backends/cpu/compiler/blocks.h"

#include <algorithm>

namespace tracejit::cpu {

size_t CodeSize(const Instruction& in) {
  switch (in.op) {
    case Op::kLiteral:
    case Op::kSplat:
    case Op::kMark:
    case Op::kVariable: return 0;
    case Op::kGather:
    case Op::kScatter:
    case Op::kAtomic:
    case Op::kMatVec:
    case Op::kOuterAdd:
    case Op::kReduce: return 6;
    case Op::kReport: return in.operands[2] == kNoValue ? 6 : 16;
    case Op::kCall: return 2;
    case Op::kIf:
    case Op::kBreakUnless: return 4;
    case Op::kDiv:
    case Op::kMod: return IsFloat(in.type) ? 1 : 10;
    default: return 1;
  }
}

size_t CodeSize(const Kernel& body) {
  size_t size = 0;
  for (const Instruction& in : body.code) size += CodeSize(in);
  return size;
}

bool IsRare(const Instruction& in) { return in.op == Op::kIf && in.mode == kRare; }

std::vector<ValueId> MatchBlocks(const Kernel& body) {
  std::vector<ValueId> last(body.code.size());
  std::vector<ValueId> open;
  for (ValueId id = 0; id < body.code.size(); ++id) {
    last[id] = id;
    if (OpensBlock(body.code[id].op)) open.push_back(id);
    if (ClosesBlock(body.code[id].op)) {
      last[open.back()] = id;
      open.pop_back();
    }
  }
  return last;
}

ValueId SourceOf(const Kernel& body, ValueId operand) {
  if (operand == kNoValue) return kNoValue;
  if (body.code[operand].op == Op::kSplat) operand = body.code[operand].operands[0];
  return body.code[operand].op == Op::kLiteral ? kNoValue : operand;
}

std::vector<ValueId> FindLastUses(const Kernel& body) {
  const std::vector<ValueId> last = MatchBlocks(body);
  std::vector<ValueId> last_uses(body.code.size());
  std::vector<ValueId> loops;
  for (ValueId id = 0; id < body.code.size(); ++id) {
    const Instruction& in = body.code[id];
    if (in.op == Op::kRepeat) loops.push_back(id);
    if (in.op == Op::kEndRepeat) loops.pop_back();
    for (const ValueId operand : in.operands) {
      const ValueId source = SourceOf(body, operand);
      if (source == kNoValue) continue;
      const auto loop = std::ranges::upper_bound(loops, source);
      last_uses[source] = std::max(last_uses[source], loop != loops.end() ? last[*loop] : id);
    }
  }
  return last_uses;
}

}  // namespace tracejit::cpu
