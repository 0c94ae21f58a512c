#include "backends/cpu/compiler/access_runs.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "backends/cpu/compiler/blocks.h"

namespace tracejit::cpu {
namespace {

// Further apart, the members of a run would hold registers for too long.
constexpr ValueId kFarthest = 200;
constexpr size_t kMostMembers = 64;
constexpr size_t kMostCandidates = 16;
constexpr size_t kWidestBytes = 16;

bool IsAccess(const Instruction& in) { return in.op == Op::kGather || in.op == Op::kScatter; }
ValueId IndexOf(const Instruction& in) { return in.operands[in.op == Op::kGather ? 0 : 1]; }
ValueId MaskOf(const Instruction& in) { return in.operands[in.op == Op::kGather ? 1 : 2]; }

// For an op of two operands: if one is a constant, the other and the constant. Otherwise kNoValue.
std::pair<ValueId, uint32_t> SplitConstant(const Kernel& body, const Instruction& in) {
  for (const size_t i : {1, 0}) {
    ValueId constant = in.operands[i];
    if (SourceOf(body, constant) != kNoValue) continue;
    if (body.code[constant].op == Op::kSplat) constant = body.code[constant].operands[0];
    return {in.operands[1 - i], static_cast<uint32_t>(body.code[constant].imm)};
  }
  return {kNoValue, 0};
}

bool IsRangeTest(const Kernel& body, ValueId mask, ValueId index) {
  const Instruction* in = &body.code[mask];
  const bool is_negated = in->op == Op::kNot;
  if (is_negated) in = &body.code[in->operands[0]];
  return in->op == (is_negated ? Op::kLe : Op::kLt) && in->operands[is_negated ? 1 : 0] == index &&
         body.code[in->operands[is_negated ? 0 : 1]].op == Op::kSplat;
}

// The masks that a range test of `index` was combined with, or else `mask` itself.
using Conditions = std::array<ValueId, 2>;
Conditions WithoutRangeTest(const Kernel& body, ValueId mask, ValueId index) {
  Conditions conditions = {kNoValue, kNoValue};
  ValueId rest = mask;
  for (ValueId& condition : conditions) {
    const Instruction& in = body.code[rest];
    if (in.op != Op::kAnd) break;
    condition = in.operands[0];
    rest = in.operands[1];
  }
  return IsRangeTest(body, rest, index) ? conditions : Conditions{mask, kNoValue};
}

// An index, as a constant added to something else.
struct Address {
  ValueId root = kNoValue;
  uint32_t offset = 0;
  Conditions conditions;
};

Address AddressOf(const Kernel& body, const Instruction& in) {
  Address address = {IndexOf(in), 0, WithoutRangeTest(body, MaskOf(in), IndexOf(in))};
  while (body.code[address.root].op == Op::kAdd) {
    const auto [variable, constant] = SplitConstant(body, body.code[address.root]);
    if (variable == kNoValue) break;
    address.root = variable;
    address.offset += constant;
  }
  return address;
}

class RunFinder {
 public:
  RunFinder(const Kernel& body, const Handovers& handovers, bool may_reorder)
      : body_(body), handovers_(handovers), may_reorder_(may_reorder) {}

  std::vector<AccessRun> Find(std::span<const Piece> pieces) && {
    auto piece = pieces.begin();
    for (ValueId id = 0; id < body_.code.size(); ++id) {
      for (; piece != pieces.end() && piece->end <= id; ++piece) CloseFrom(0);
      if (id == body_.body_start) CloseFrom(0);
      const Instruction& in = body_.code[id];
      if (!open_.empty()) NoteEffects(in);
      if (IsAccess(in) && !body_.code[IndexOf(in)].uniform) Add(id);
      if (in.op == Op::kBreakUnless || ClosesBlock(in.op)) CloseFrom(depth_);
      depth_ += OpensBlock(in.op) ? 1 : ClosesBlock(in.op) ? -1 : 0;
      loop_depth_ += LoopStep(in.op);
    }
    CloseFrom(0);
    std::ranges::sort(runs_, {}, [](const AccessRun& run) { return run.members[run.place]; });
    return std::move(runs_);
  }

 private:
  struct Member {
    auto operator<=>(const Member&) const = default;

    uint32_t offset;
    ValueId id;
    uint32_t family;
  };

  // Accesses that may yet form runs.
  struct Candidate {
    Address address;
    std::vector<Member> members;
    int depth = 0;
    uint32_t loop_depth = 0;
    bool has_one_mask = true;
    bool is_used = false;  // The result of a gather.
  };

  const Instruction& FirstOf(const Candidate& candidate) const {
    return body_.code[candidate.members[0].id];
  }

  bool IsUpdated(const Instruction& in) const {
    return body_.buffers[in.imm].access == BufferUse::Access::kUpdate;
  }

  bool CanWiden(const Instruction& in, const Address& address) const {
    if (in.type == Type::kBool) return false;
    if ((in.mode & kStructured) != 0) {
      // Where neighbouring lanes have neighbouring indices, each access is one vector already.
      const Instruction& root = body_.code[address.root];
      if (root.op != Op::kMul || SplitConstant(body_, root).second < 2) return false;
    }
    if (in.op == Op::kGather) return !IsUpdated(in);
    return may_reorder_ && in.type != Type::kFloat16;
  }

  bool Fits(const Candidate& candidate, const Instruction& in) const {
    const Instruction& first = FirstOf(candidate);
    if (in.op != first.op || in.imm != first.imm || in.mode != first.mode ||
        candidate.depth != depth_ || candidate.members.size() == kMostMembers) {
      return false;
    }
    const Address address = AddressOf(body_, in);
    const bool fits_mask =
        (candidate.has_one_mask && MaskOf(in) == MaskOf(first)) ||
        (!candidate.is_used && address.conditions == candidate.address.conditions);
    return fits_mask && address.root == candidate.address.root &&
           std::ranges::count(candidate.members, address.offset, &Member::offset) == 0;
  }

  // What keeps the open accesses from being put off past `in`.
  void NoteEffects(const Instruction& in) {
    if (in.op == Op::kCall || Has(in.op, kControls) ||
        ((IsAccess(in) || in.op == Op::kAtomic || IsProduct(in.op)) && IsUpdated(in))) {
      CloseIf([&](const Candidate& each) { return IsUpdated(FirstOf(each)) && !Fits(each, in); });
    }
    for (const ValueId operand : in.operands) {
      if (operand == kNoValue || body_.code[operand].op != Op::kGather) continue;
      for (Candidate& each : open_) {
        each.is_used |= std::ranges::count(each.members, operand, &Member::id) != 0;
      }
    }
  }

  void Add(ValueId id) {
    const Instruction& in = body_.code[id];
    const Address address = AddressOf(body_, in);
    families_.resize(std::max<size_t>(families_.size(), depth_ + 1));
    const auto [family, is_new] =
        families_[depth_].try_emplace({address.root, MaskOf(in)}, family_count_);
    family_count_ += is_new ? 1 : 0;
    const Member member = {address.offset, id, family->second};
    const bool is_handed_over = !handovers_.homes.empty() && handovers_.homes[id] != kNoValue;

    CloseIf([&](const Candidate& each) { return each.members.back().id + kFarthest < id; });
    const auto open = std::ranges::find_if(open_, [&](const Candidate& c) { return Fits(c, in); });
    if (open != open_.end()) {
      open->members.push_back(member);
      open->has_one_mask &= MaskOf(in) == MaskOf(FirstOf(*open));
      open->is_used |= is_handed_over;
      return;
    }
    Candidate candidate = {address, {member}, depth_, loop_depth_, true, is_handed_over};
    if (!CanWiden(in, address)) return Close(candidate);
    if (open_.size() == kMostCandidates) {
      Close(open_.front());
      open_.erase(open_.begin());
    }
    open_.push_back(std::move(candidate));
  }

  template <typename Predicate>
  void CloseIf(Predicate predicate) {
    std::erase_if(open_, [&](Candidate& candidate) {
      const bool closes = predicate(candidate);
      if (closes) Close(candidate);
      return closes;
    });
  }

  // Code from here on does not always follow what came in the blocks from that depth on.
  void CloseFrom(int depth) {
    CloseIf([&](const Candidate& candidate) { return candidate.depth >= depth; });
    families_.resize(std::min<size_t>(families_.size(), depth));
  }

  void Close(Candidate& candidate) {
    const Instruction& in = FirstOf(candidate);
    const size_t widest = std::min<size_t>(4, kWidestBytes / SizeOf(in.type));
    std::ranges::sort(candidate.members);
    for (auto next = candidate.members.begin(); next != candidate.members.end();) {
      AccessRun& run = runs_.emplace_back();
      run.family = next->family;
      run.offset = next->offset;
      run.loop_depth = candidate.loop_depth;
      do {
        run.has_one_mask &= next->family == run.family;
        run.members.push_back(next++->id);
      } while (next != candidate.members.end() && run.members.size() < widest &&
               next->offset == run.offset + run.members.size());
      const auto [earliest, latest] = std::ranges::minmax_element(run.members);
      run.place =
          (in.op == Op::kGather && run.has_one_mask ? earliest : latest) - run.members.begin();
    }
  }

  const Kernel& body_;
  const Handovers& handovers_;
  const bool may_reorder_;
  int depth_ = 0;
  uint32_t loop_depth_ = 0;
  std::vector<Candidate> open_;
  // For each open block, by root and mask.
  std::vector<absl::flat_hash_map<std::pair<ValueId, ValueId>, uint32_t>> families_;
  uint32_t family_count_ = 0;
  std::vector<AccessRun> runs_;
};

}  // namespace

std::vector<AccessRun> FindAccessRuns(const Kernel& body, std::span<const Piece> pieces,
                                      const Handovers& handovers, bool may_reorder) {
  return RunFinder(body, handovers, may_reorder).Find(pieces);
}

}  // namespace tracejit::cpu
