#include "backends/cpu/compiler/pieces.h"

#include <algorithm>

#include "backends/cpu/compiler/blocks.h"

namespace tracejit::cpu {
namespace {

constexpr size_t kPieceSize = 400;
// A piece may run over by a half, so as not to end this soon after an indexed access, whose
// neighbours often follow.
constexpr ValueId kAccessDistance = 12;

// For each instruction, whether it lies between pieces.
std::vector<bool> FindCuts(const Kernel& body, std::span<const Regrouping> regroupings,
                           const std::vector<bool>& is_cut,
                           const std::vector<size_t>& size_before) {
  struct OpenBlock {
    ValueId begin;
    ValueId test;
    bool is_cut = false;
  };
  std::vector<bool> cuts(body.code.size());
  for (const Regrouping& regrouping : regroupings) cuts[regrouping.begin] = true;
  std::vector<OpenBlock> open = {{0, 0}};
  for (ValueId id = 0; id < body.code.size(); ++id) {
    const Instruction& in = body.code[id];
    if (OpensBlock(in.op)) {
      open.push_back({id, id, cuts[id]});
    } else if (in.op == Op::kBreakUnless) {
      open.back().test = id;
    } else if (in.op == Op::kCall && is_cut[body.calls[in.imm].function]) {
      cuts[id] = open.back().is_cut = true;
    } else if (ClosesBlock(in.op)) {
      const OpenBlock block = open.back();
      open.pop_back();
      if (!block.is_cut && size_before[id] - size_before[block.begin] <= kLargestUncut) continue;
      cuts[block.begin] = cuts[block.test] = cuts[id] = open.back().is_cut = true;
    }
  }
  return cuts;
}

}  // namespace

std::vector<Piece> CutIntoPieces(const Kernel& body, std::span<const Regrouping> regroupings,
                                 const std::vector<bool>& is_cut) {
  std::vector<size_t> size_before = {0};
  for (const Instruction& in : body.code) size_before.push_back(size_before.back() + CodeSize(in));
  const std::vector<bool> cuts = FindCuts(body, regroupings, is_cut, size_before);
  if (size_before.back() <= kLargestUncut && std::ranges::count(cuts, true) == 0) return {};

  const std::vector<ValueId> last = MatchBlocks(body);
  std::vector<Piece> pieces;
  if (!body.parameters.empty()) pieces.emplace_back();
  ValueId last_access = 0;
  for (ValueId id = 0; id < body.code.size();) {
    if (cuts[id]) {
      ++id;
      continue;
    }
    const Op op = body.code[id].op;
    const ValueId end = last[id] + 1;
    const auto is_full = [&] {
      const bool is_in_call = op == Op::kResult || body.code[id - 1].op == Op::kPass ||
                              op == Op::kVectorOut || body.code[id - 1].op == Op::kVectorIn;
      const size_t limit = kPieceSize + (id < last_access + kAccessDistance ? kPieceSize / 2 : 0);
      return !is_in_call && size_before[end] - size_before[pieces.back().begin] > limit;
    };
    if (id == 0 || id == body.body_start || cuts[id - 1] || is_full()) pieces.push_back({id, id});
    if (op == Op::kGather || op == Op::kScatter) last_access = id;
    pieces.back().end = id = end;
  }
  return pieces;
}

Handovers FindHandovers(const Kernel& body, std::span<const Piece> pieces) {
  const auto count = static_cast<ValueId>(body.code.size());
  Handovers handovers = {std::vector(count, kNoValue), FindLastUses(body)};
  auto& [homes, last_uses] = handovers;
  auto piece = pieces.begin();
  for (ValueId id = 0; id < count; ++id) {
    while (piece != pieces.end() && piece->end <= id) ++piece;
    const bool in_piece = piece != pieces.end() && piece->Contains(id);
    for (const ValueId operand : body.code[id].operands) {
      const ValueId source = SourceOf(body, operand);
      if (IsImported(body, in_piece ? *piece : Piece{}, source)) homes[source] = source;
    }
  }

  std::vector<ValueId> next_set(count, count);
  for (ValueId id = count; id-- > 0;) {
    const Instruction& in = body.code[id];
    const ValueId variable = in.operands[0];
    if (in.op == Op::kSet) next_set[variable] = id;
    if (in.op != Op::kGet || homes[id] == kNoValue || next_set[variable] < last_uses[id]) continue;
    homes[id] = homes[variable] = variable;
    last_uses[variable] = std::max(last_uses[variable], last_uses[id]);
  }
  return handovers;
}

}  // namespace tracejit::cpu
