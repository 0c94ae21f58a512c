#include "backends/cpu/compiler/pieces.h"

#include <algorithm>

namespace tracejit::cpu {
namespace {

constexpr size_t kPieceSize = 400;

size_t CodeSize(const Instruction& in) {
  switch (in.op) {
    case Op::kLiteral:
    case Op::kSplat:
    case Op::kMark:
    case Op::kVariable: return 0;
    case Op::kGather:
    case Op::kScatter:
    case Op::kAtomic:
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

bool IsConstant(const Kernel& body, ValueId id) {
  const Instruction& in = body.code[id];
  return (in.op == Op::kSplat ? body.code[in.operands[0]].op : in.op) == Op::kLiteral;
}

// For each instruction, the last one of the block or of the call that it opens, or else itself.
std::vector<ValueId> MatchBlocks(const Kernel& body) {
  std::vector<ValueId> last(body.code.size());
  std::vector<ValueId> open;
  for (ValueId id = 0; id < body.code.size(); ++id) {
    const Op op = body.code[id].op;
    last[id] = id;
    if (op == Op::kIf || op == Op::kRepeat) open.push_back(id);
    if (op == Op::kEndIf || op == Op::kEndRepeat) {
      last[open.back()] = id;
      open.pop_back();
    }
  }
  for (ValueId next = body.code.size(); next-- > 1;) {
    if (body.code[next - 1].op == Op::kPass || body.code[next].op == Op::kResult) {
      last[next - 1] = last[next];
    }
  }
  return last;
}

}  // namespace

size_t CodeSize(const Kernel& body) {
  size_t size = 0;
  for (const Instruction& in : body.code) size += CodeSize(in);
  return size;
}

std::vector<Piece> CutIntoPieces(const Kernel& body) {
  const std::vector<ValueId> last = MatchBlocks(body);
  std::vector<size_t> size_before = {0};
  for (const Instruction& in : body.code) size_before.push_back(size_before.back() + CodeSize(in));
  std::vector<Piece> pieces;
  for (ValueId id = 0; id < body.code.size();) {
    const Op op = body.code[id].op;
    const ValueId end = last[id] + 1;
    const bool opens_small_block =
        end > id + 1 && size_before[end] - size_before[id] <= kLargestUncut;
    if (op == Op::kReturn || (Has(op, kControls) && !opens_small_block)) {
      ++id;
      continue;
    }
    if (pieces.empty() || pieces.back().end != id || id == body.body_start ||
        size_before[end] - size_before[pieces.back().begin] > kPieceSize) {
      pieces.push_back({.begin = id});
    }
    pieces.back().end = id = end;
  }
  return pieces;
}

bool IsImported(const Kernel& body, const Piece& piece, ValueId operand) {
  if (operand == kNoValue || IsConstant(body, operand)) return false;
  return !piece.Contains(operand) || body.code[operand].op == Op::kParameter;
}

std::vector<ValueId> FindLastImports(const Kernel& body, const std::vector<Piece>& pieces) {
  const std::vector<ValueId> last = MatchBlocks(body);
  const auto count = static_cast<ValueId>(body.code.size());
  std::vector<ValueId> needed_until(count);
  std::vector<ValueId> loops;
  auto piece = pieces.begin();
  for (ValueId id = 0; id < count; ++id) {
    const Instruction& in = body.code[id];
    if (piece != pieces.end() && piece->end == id) ++piece;
    if (in.op == Op::kRepeat) loops.push_back(id);
    if (in.op == Op::kEndRepeat) loops.pop_back();
    const bool in_piece = piece != pieces.end() && piece->Contains(id);
    for (const ValueId operand : in.operands) {
      if (!IsImported(body, in_piece ? *piece : Piece{}, operand)) continue;
      ValueId until = id;
      if (const auto loop = std::ranges::upper_bound(loops, operand); loop != loops.end()) {
        until = last[*loop];
      }
      if (operand < body.body_start || body.code[operand].op == Op::kVariable) until = count;
      needed_until[operand] = std::max(needed_until[operand], until);
    }
  }
  return needed_until;
}

}  // namespace tracejit::cpu
