#include "ir/schedule/switch_results.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

namespace tracejit::schedule {
namespace {

constexpr size_t kFewestTargets = 3;

// A mask that compares a selector with a constant. Those of one selector exclude each other.
struct Case {
  ValueId selector;
  uint64_t constant;
};

// A select that takes, in the lanes of a case, what a block has left in a variable.
struct Target {
  ValueId select;
  ValueId set;
};

class Rewriter {
 public:
  explicit Rewriter(Kernel& kernel)
      : kernel_(kernel),
        code_(kernel.code),
        size_(static_cast<ValueId>(code_.size())),
        uses_(size_),
        block_of_(size_),
        last_set_(size_),
        is_in_chain_(size_) {
    std::vector<ValueId> open = {kNoValue};
    for (ValueId id = 0; id < size_; ++id) {
      const Instruction& in = code_[id];
      if (in.op == Op::kEndIf || in.op == Op::kEndRepeat) open.pop_back();
      block_of_[id] = open.back();
      if (in.op == Op::kIf || in.op == Op::kRepeat) open.push_back(id);
      if (in.op == Op::kSet) last_set_[in.operands[0]] = id;
      for (const ValueId operand : in.operands) {
        if (operand != kNoValue) ++uses_[operand];
      }
    }
  }

  bool Run() {
    for (ValueId id = size_; id-- > 0;) {
      if (!is_in_chain_[id] && CaseOf(id)) RewriteChain(id);
    }
    if (inserted_.empty()) return false;
    Renumber();
    return true;
  }

 private:
  // Of a select's mask.
  std::optional<Case> CaseOf(ValueId select) const {
    if (code_[select].op != Op::kSelect) return std::nullopt;
    const Instruction& mask = code_[code_[select].operands[0]];
    if (mask.op != Op::kEq || mask.uniform) return std::nullopt;
    const Instruction& splat = code_[mask.operands[1]];
    if (splat.op != Op::kSplat || !IsInteger(splat.type)) return std::nullopt;
    const Instruction& constant = code_[splat.operands[0]];
    if (constant.op != Op::kLiteral) return std::nullopt;
    return Case{mask.operands[0], constant.imm};
  }

  // The lanes for which a kIf runs, or kNoValue.
  ValueId LanesOf(ValueId block) const {
    if (block == kNoValue || code_[block].op != Op::kIf || code_[block].mode == kRare)
      return kNoValue;
    const Instruction& condition = code_[code_[block].operands[0]];
    return condition.op == Op::kAny ? condition.operands[0] : kNoValue;
  }

  // The lowering narrows the running lanes by the masks of a block, the innermost first.
  bool Implies(ValueId lanes, ValueId mask) const {
    if (lanes == mask) return true;
    if (code_[lanes].op != Op::kAnd) return false;
    ValueId masks = code_[lanes].operands[1];
    while (masks != mask && code_[masks].op == Op::kAnd) masks = code_[masks].operands[0];
    return masks == mask;
  }

  // The variable is set to a constant, once more in the block, and read only by this select. So its
  // lanes outside of the block's may hold anything: a packet without those would have skipped it.
  std::optional<Target> TargetOf(ValueId select) const {
    const ValueId get = code_[select].operands[1];
    if (code_[get].op != Op::kGet || code_[get].uniform || uses_[get] != 1) return std::nullopt;
    const ValueId variable = code_[get].operands[0];
    const Instruction& first = code_[variable + 1];
    const ValueId set = last_set_[variable];
    const ValueId block = block_of_[set];
    const ValueId lanes = LanesOf(block);
    if (uses_[variable] != 3 || first.op != Op::kSet || first.operands[0] != variable ||
        code_[first.operands[1]].op != Op::kSplat || set == variable + 1 || lanes == kNoValue ||
        set > get || block_of_[block] != block_of_[variable] ||
        block_of_[get] != block_of_[variable] || !Implies(lanes, code_[select].operands[0])) {
      return std::nullopt;
    }
    return Target{select, set};
  }

  ValueId InsertBefore(ValueId place, Op op, Type type, std::array<ValueId, 4> operands) {
    inserted_[place].push_back(static_cast<ValueId>(code_.size()));
    code_.push_back({.op = op, .type = type, .operands = operands});
    return inserted_[place].back();
  }

  void RewriteChain(ValueId last) {
    std::vector<Target> targets;
    std::vector<ValueId> others;
    absl::flat_hash_set<uint64_t> constants;
    const ValueId selector = CaseOf(last)->selector;
    ValueId rest = last;
    for (; rest == last || uses_[rest] == 1; rest = code_[rest].operands[2]) {
      const std::optional<Case> each = CaseOf(rest);
      if (!each || each->selector != selector || block_of_[rest] != block_of_[last] ||
          !constants.insert(each->constant).second) {
        break;
      }
      is_in_chain_[rest] = true;
      const std::optional<Target> target = TargetOf(rest);
      if (target && (targets.empty() || Outside(*target) == Outside(targets[0]))) {
        targets.push_back(*target);
      } else {
        others.push_back(rest);
      }
    }
    if (targets.size() < kFewestTargets) return;

    const Type type = code_[last].type;
    const ValueId variable = code_[std::ranges::min(targets, {}, &Target::set).set].operands[0];
    ValueId cases = kNoValue;
    for (const auto [select, set] : targets) {
      const ValueId old =
          InsertBefore(set, Op::kGet, type, {variable, kNoValue, kNoValue, kNoValue});
      const ValueId merged = InsertBefore(
          set, Op::kSelect, type, {LanesOf(block_of_[set]), code_[set].operands[1], old, kNoValue});
      code_[set].operands = {variable, merged, kNoValue, kNoValue};
      cases = Either(cases, code_[select].operands[0], last);
    }
    for (const ValueId other : others) {
      const Instruction select = code_[other];
      rest = InsertBefore(last, Op::kSelect, type,
                          {select.operands[0], select.operands[1], rest, kNoValue});
    }
    const ValueId result =
        InsertBefore(last, Op::kGet, type, {variable, kNoValue, kNoValue, kNoValue});
    code_[last].operands = {cases, result, rest, kNoValue};
  }

  ValueId Outside(const Target& target) const { return block_of_[block_of_[target.set]]; }

  // The results of one switch share their union of cases. Chains come from the last to the first,
  // so it moves up to the earliest of them.
  ValueId Either(ValueId some, ValueId mask, ValueId place) {
    if (some == kNoValue) return mask;
    const auto [entry, is_new] = unions_.try_emplace({some, mask, block_of_[place]}, code_.size());
    if (is_new) code_.push_back({.op = Op::kOr, .operands = {some, mask, kNoValue, kNoValue}});
    inserted_[place].push_back(entry->second);
    return entry->second;
  }

  // An instruction that was inserted in several places stands in the first.
  void Renumber() {
    std::vector<Instruction> code;
    std::vector<ValueId> positions(code_.size(), kNoValue);
    const auto append = [&](ValueId id) {
      if (positions[id] != kNoValue) return;
      positions[id] = static_cast<ValueId>(code.size());
      for (ValueId& operand : code.emplace_back(code_[id]).operands) {
        if (operand != kNoValue) operand = positions[operand];
      }
    };
    for (ValueId id = 0; id < size_; ++id) {
      if (const auto extra = inserted_.find(id); extra != inserted_.end()) {
        std::ranges::for_each(extra->second, append);
      }
      append(id);
    }
    kernel_.code = std::move(code);
  }

  Kernel& kernel_;
  std::vector<Instruction>& code_;  // The new instructions follow the old.
  const ValueId size_;
  std::vector<uint32_t> uses_;
  std::vector<ValueId> block_of_;
  std::vector<ValueId> last_set_;
  std::vector<bool> is_in_chain_;
  absl::flat_hash_map<ValueId, std::vector<ValueId>> inserted_;  // Before an old instruction.
  absl::flat_hash_map<std::array<ValueId, 3>, ValueId> unions_;  // By their operands and block.
};

}  // namespace

bool ShareSwitchResults(Kernel& kernel) {
  const auto blocks = std::ranges::count_if(
      kernel.code, [](const Instruction& in) { return in.op == Op::kIf && in.mode != kRare; });
  return blocks >= static_cast<ptrdiff_t>(kFewestTargets) && Rewriter(kernel).Run();
}

}  // namespace tracejit::schedule
