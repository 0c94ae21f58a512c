#include "ir/kernel/packed_access.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

namespace tracejit {
namespace {

// Further apart, the members would hold registers for too long.
constexpr ValueId kFarthest = 256;
constexpr size_t kMostMembers = 8;
constexpr int kMostZeros = 8;

std::optional<Bits> LiteralOf(const Kernel& body, ValueId id) {
  if (body.code[id].op == Op::kSplat) id = body.code[id].operands[0];
  return body.code[id].op == Op::kLiteral ? std::optional(body.code[id].imm) : std::nullopt;
}

// For each integer value, how many of its lowest bits are known to be zero.
std::vector<int> TrailingZeros(const Kernel& body) {
  std::vector<int> zeros(body.code.size());
  for (ValueId id = 0; id < body.code.size(); ++id) {
    const Instruction& in = body.code[id];
    if (!IsInteger(in.type)) continue;
    const auto of = [&](size_t i) { return zeros[in.operands[i]]; };
    const auto infer = [&] {
      switch (in.op) {
        case Op::kLiteral: return std::countr_zero(in.imm);
        case Op::kSplat:
        case Op::kCast:
        case Op::kBitcast: return of(0);
        case Op::kAdd:
        case Op::kSub:
        case Op::kOr:
        case Op::kMin:
        case Op::kMax: return std::min(of(0), of(1));
        case Op::kSelect: return std::min(of(1), of(2));
        case Op::kAnd: return std::max(of(0), of(1));
        case Op::kMul: return of(0) + of(1);
        case Op::kShl:
          return of(0) + static_cast<int>(std::min<Bits>(
                             LiteralOf(body, in.operands[1]).value_or(0), kMostZeros));
        default: return 0;
      }
    };
    zeros[id] = std::min(infer(), kMostZeros);
  }
  return zeros;
}

// An index as a constant that is added to another value.
std::pair<ValueId, int32_t> SplitIndex(const Kernel& body, ValueId index) {
  uint32_t offset = 0;
  while (body.code[index].op == Op::kAdd) {
    const auto& operands = body.code[index].operands;
    const size_t fixed = LiteralOf(body, operands[0]) ? 0 : 1;
    const std::optional<Bits> literal = LiteralOf(body, operands[fixed]);
    if (!literal) break;
    offset += static_cast<uint32_t>(*literal);
    index = operands[1 - fixed];
  }
  return {index, static_cast<int32_t>(offset)};
}

class Finder {
 public:
  Finder(const Kernel& body, const std::vector<BufferUse>& buffers)
      : body_(body), buffers_(buffers), zeros_(TrailingZeros(body)), blocks_(1) {}

  std::vector<PackedAccess> Find() && {
    for (ValueId id = 0; id < body_.code.size(); ++id) {
      const Op op = body_.code[id].op;
      if (op == Op::kGather || op == Op::kScatter) Add(id);
      if (op == Op::kAtomic || op == Op::kCall || Has(op, kControls)) CloseWrites();
      if (op == Op::kBreakUnless || op == Op::kEndIf || op == Op::kEndRepeat) CloseBlock();
      if (op == Op::kBreakUnless || op == Op::kIf || op == Op::kRepeat) blocks_.emplace_back();
    }
    CloseWrites();
    CloseBlock();
    return std::move(found_);
  }

 private:
  // The op, its mode, the buffer, the mask, and what the indices add their constants to.
  using Key = std::tuple<Op, uint8_t, uint64_t, ValueId, ValueId>;
  // Accesses that may yet be packed.
  struct Group {
    ValueId first = kNoValue;
    std::map<int64_t, ValueId> by_offset;
  };

  void Add(ValueId id) {
    const Instruction& in = body_.code[id];
    const bool reads = in.op == Op::kGather;
    const ValueId index = in.operands[reads ? 0 : 1];
    const auto [root, offset] = SplitIndex(body_, index);
    const Key key = {in.op, in.mode, in.imm, in.operands[reads ? 1 : 2], root};
    // Where a lane sees its own writes, they pass no other access.
    const bool is_ordered = buffers_[in.imm].access == BufferUse::Access::kUpdate;
    if (is_ordered && key != writes_key_) CloseWrites();
    if (body_.code[index].uniform || (is_ordered && reads)) return;
    if (is_ordered) writes_key_ = key;
    Group& group = is_ordered ? writes_ : blocks_.back()[key];
    if (group.by_offset.contains(offset) || id - group.first > kFarthest) Close(group);
    if (group.by_offset.empty()) group.first = id;
    group.by_offset[offset] = id;
  }

  void CloseWrites() { Close(writes_); }

  void CloseBlock() {
    for (auto& [key, group] : blocks_.back()) Close(group);
    blocks_.pop_back();
  }

  void Close(Group& group) {
    for (auto next = group.by_offset.begin(); next != group.by_offset.end();) {
      PackedAccess access;
      const int64_t start = next->first;
      do {
        access.members.push_back(next++->second);
      } while (next != group.by_offset.end() && access.members.size() < kMostMembers &&
               next->first == start + std::ssize(access.members));
      if (access.members.size() == 1) continue;
      const Instruction& first = body_.code[access.members[0]];
      const bool reads = first.op == Op::kGather;
      const auto [earliest, latest] = std::ranges::minmax_element(access.members);
      access.place = (reads ? earliest : latest) - access.members.begin();
      access.alignment = 1U << zeros_[first.operands[reads ? 0 : 1]];
      found_.push_back(std::move(access));
    }
    group.by_offset.clear();
  }

  const Kernel& body_;
  const std::vector<BufferUse>& buffers_;
  std::vector<int> zeros_;
  std::vector<std::map<Key, Group>> blocks_;  // Of each open block, since its last exit.
  Key writes_key_;
  Group writes_;
  std::vector<PackedAccess> found_;
};

}  // namespace

std::vector<PackedAccess> FindPackedAccesses(const Kernel& body,
                                             const std::vector<BufferUse>& buffers) {
  return Finder(body, buffers).Find();
}

}  // namespace tracejit
