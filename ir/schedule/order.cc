// The problem: a traced branch is only masks and merges, so every packet would run both sides, and
// so would the branch's derivative. Keeping branches as regions would need a derivative rule for
// them, and would keep small ones from being blended.
//
// The method, in three parts:
//  1. Guards. Going from users to operands, each step gets the masks under which all of its users
//     need it: the common ancestor of their guards, in a tree whose edges are masks. The taken side
//     of a merge lies one edge deeper than the merge.
//  2. Edges. A step waits for its inputs and its guard's masks, and a write for the reads of the
//     version that it replaces.
//  3. List scheduling in the order of tracing, which stays with one guard as long as it can. Each
//     stretch becomes a Run, and loses its guard if testing would cost more than running it.

#include "ir/schedule/order.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <queue>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "ir/base/error.h"

namespace tracejit::schedule {
namespace {

// A test and a jump cost about this many instructions, with the odd misprediction.
constexpr uint32_t kWorthSkipping = 16;

// A position in the list of steps that is being ordered.
using Item = uint32_t;
constexpr Item kOutside = ~Item{0};

using GuardId = uint32_t;
constexpr GuardId kUnguarded = 0;
constexpr GuardId kUnknown = ~GuardId{0};

class Orderer {
 public:
  Orderer(const Dataflow& flow, absl::Span<const StepId> steps,
          absl::Span<const uint64_t> trace_order)
      : flow_(flow), program_(flow.program()), steps_(steps), by_rank_(steps.size()) {
    std::iota(by_rank_.begin(), by_rank_.end(), 0);
    std::sort(by_rank_.begin(), by_rank_.end(),
              [&](Item a, Item b) { return trace_order[steps[a]] < trace_order[steps[b]]; });
  }

  Ordering Order(absl::Span<const StepId> roots, StepId first) {
    Ordering ordering;
    if (first == kNoStep && std::none_of(steps_.begin(), steps_.end(),
                                         [&](StepId id) { return GuardingMask(id) != kNoStep; })) {
      schedule::Run& run = ordering.rest.emplace_back();
      for (const Item item : by_rank_) run.steps.push_back(steps_[item]);
      return ordering;
    }
    AssignGuards(roots);
    AddEdges();
    const std::vector<bool> in_head = AncestorsOf(ItemOf(first));
    ordering.head = ListRuns(in_head, true);
    ordering.rest = ListRuns(in_head, false);
    return ordering;
  }

 private:
  struct Guard {
    StepId mask = kNoStep;
    GuardId parent = kUnguarded;
    uint32_t depth = 0;
    uint32_t size = 0;
  };
  using RankQueue = std::priority_queue<uint32_t, std::vector<uint32_t>, std::greater<>>;

  Item ItemOf(StepId id) const {
    const auto* position = std::lower_bound(steps_.begin(), steps_.end(), id);
    return position != steps_.end() && *position == id ? position - steps_.begin() : kOutside;
  }

  bool IsTrivial(StepId mask) const {
    return program_[mask].op == Op::kLiteral || flow_.is_loop_mask(mask);
  }

  // The mask of a merge, or that of a scatter before its range check.
  StepId GuardingMask(StepId id) const {
    const Op op = program_[id].op;
    if (op != Op::kMerge && !IsScatter(op)) return kNoStep;
    StepId mask = program_.operands(id)[op == Op::kMerge ? 0 : 3];
    if (program_[mask].op == Op::kCheck && ItemOf(mask) != kOutside)
      mask = program_.operands(mask)[2];
    return IsTrivial(mask) ? kNoStep : mask;
  }

  // A read of such an array comes before the next write, which might be before a mask is known.
  bool IsWrittenInLoop(StepId id) const {
    return program_[id].is_array() && flow_.parent(id) != kNoStep;
  }

  bool MustAlwaysRun(StepId id) const {
    const Step& step = program_[id];
    const absl::Span<const StepId> operands = program_.operands(id);
    switch (step.op) {
      case Op::kParameter:
      case Op::kAtomic:
      case Op::kReduce: return true;
      case Op::kCheck:  // Whether it reports must not depend on the other lanes of a packet.
        return IsTrivial(operands[2]);
      case Op::kMatVec:
      case Op::kGather: return IsWrittenInLoop(operands[0]);
      case Op::kCall:  // It has a guard of its own.
        return flow_.writes(id) ||
               std::ranges::any_of(operands, [&](StepId each) { return IsWrittenInLoop(each); });
      case Op::kLoop: {
        const LoopView loop(program_, id);
        bool has_memory = static_cast<LoopHint>(step.mode) == LoopHint::kSeek;
        for (uint32_t i = 0; i < loop.states(); ++i) {
          has_memory |= (program_[loop.parameter(i)].flags & Step::kVersion) != 0;
        }
        return has_memory;
      }
      default: return (step.flags & Step::kVersion) != 0;
    }
  }

  void Meet(StepId id, GuardId other) {
    const Item item = ItemOf(id);
    if (item == kOutside) return;
    GuardId guard = guard_of_[item] == kUnknown ? other : guard_of_[item];
    while (guard != other) {
      GuardId& deeper = guards_[guard].depth >= guards_[other].depth ? guard : other;
      deeper = guards_[deeper].parent;
    }
    guard_of_[item] = guard;
  }

  GuardId Narrow(GuardId parent, StepId mask) {
    if (mask == kNoStep) return parent;
    for (GuardId outer = parent; outer != kUnguarded; outer = guards_[outer].parent) {
      if (guards_[outer].mask == mask) return parent;
    }
    Meet(mask, parent);
    const auto [entry, is_new] = guard_ids_.try_emplace(std::pair(parent, mask), guards_.size());
    if (is_new) guards_.push_back({mask, parent, guards_[parent].depth + 1});
    return entry->second;
  }

  void AssignGuards(absl::Span<const StepId> roots) {
    guard_of_.assign(steps_.size(), kUnknown);
    for (const StepId root : roots) Meet(root, kUnguarded);
    for (Item item = steps_.size(); item-- > 0;) {
      const StepId id = steps_[item];
      const Op op = program_[id].op;
      if (guard_of_[item] == kUnknown || MustAlwaysRun(id)) guard_of_[item] = kUnguarded;
      if (IsScatter(op)) guard_of_[item] = Narrow(kUnguarded, GuardingMask(id));
      const GuardId guard = guard_of_[item];
      ++guards_[guard].size;
      if (op == Op::kMerge) {
        const absl::Span<const StepId> operands = program_.operands(id);
        Meet(operands[0], guard);
        Meet(operands[1], Narrow(guard, IsTrivial(operands[0]) ? kNoStep : operands[0]));
        Meet(operands[2], guard);
        continue;
      }
      for (const Input& input : flow_.inputs(id)) Meet(input.value, guard);
    }
    // A result is defined where its loop or call runs.
    for (Item item = 0; item < steps_.size(); ++item) {
      if (program_[steps_[item]].op != Op::kResult) continue;
      guard_of_[item] = guard_of_[ItemOf(program_.operands(steps_[item])[0])];
    }
  }

  void AddEdges() {
    before_.resize(steps_.size());
    absl::flat_hash_map<StepId, Item> writers;
    for (Item item = 0; item < steps_.size(); ++item) {
      const auto depend = [&](StepId id) {
        if (const Item other = ItemOf(id); other != kOutside) before_[item].push_back(other);
      };
      for (const Input& input : flow_.inputs(steps_[item])) {
        depend(input.value);
        // Outside loops, a write goes to a copy if the old version is still to be read.
        if (input.use == Use::kWrite && flow_.parent(input.value) != kNoStep) {
          writers[input.value] = item;
        }
      }
      for (GuardId g = guard_of_[item]; g != kUnguarded; g = guards_[g].parent)
        depend(guards_[g].mask);
    }
    after_.resize(steps_.size());
    for (Item item = 0; item < steps_.size() && !writers.empty(); ++item) {
      for (const Input& input : flow_.inputs(steps_[item])) {
        const auto writer = writers.find(input.value);
        if (writer != writers.end() && writer->second != item)
          before_[writer->second].push_back(item);
      }
    }
    for (Item item = 0; item < steps_.size(); ++item) {
      for (const Item other : before_[item]) after_[other].push_back(item);
    }
  }

  std::vector<bool> AncestorsOf(Item first) const {
    std::vector<bool> reached(steps_.size());
    std::vector<Item> work;
    if (first != kOutside) work.push_back(first);
    while (!work.empty()) {
      const Item item = work.back();
      work.pop_back();
      if (reached[item]) continue;
      reached[item] = true;
      work.insert(work.end(), before_[item].begin(), before_[item].end());
      // A loop's results stay in its run.
      for (const Item user : after_[item]) {
        if (program_[steps_[user]].op == Op::kResult) work.push_back(user);
      }
    }
    return reached;
  }

  // List scheduling, which stays with one guard for as long as it can.
  std::vector<schedule::Run> ListRuns(const std::vector<bool>& in_head, bool head) const {
    std::vector<uint32_t> ranks(steps_.size());
    std::vector<uint32_t> waiting(steps_.size());
    std::vector<bool> done(steps_.size());
    std::vector<RankQueue> ready(guards_.size());
    RankQueue all_ready;
    const auto release = [&](Item item) {
      ready[guard_of_[item]].push(ranks[item]);
      all_ready.push(ranks[item]);
    };
    size_t remaining = 0;
    for (uint32_t rank = 0; rank < steps_.size(); ++rank) {
      const Item item = by_rank_[rank];
      ranks[item] = rank;
      if (in_head[item] != head) continue;
      ++remaining;
      for (const Item other : before_[item]) waiting[item] += in_head[other] == head ? 1 : 0;
      if (waiting[item] == 0) release(item);
    }

    std::vector<schedule::Run> runs;
    for (GuardId current = kUnknown; remaining > 0; --remaining) {
      if (current == kUnknown || current == kUnguarded || ready[current].empty()) {
        while (!all_ready.empty() && done[by_rank_[all_ready.top()]]) all_ready.pop();
        if (all_ready.empty()) FailInternal("the steps of a kernel form a cycle");
        GuardId next = guard_of_[by_rank_[all_ready.top()]];
        // What the guarded steps may need goes first, so that it does not cut their run in two.
        const RankQueue& plain = ready[kUnguarded];
        if (!plain.empty() && plain.top() < all_ready.top() + 2 * guards_[next].size)
          next = kUnguarded;
        if (next != current) runs.push_back({MasksOf(next), {}});
        current = next;
      }
      const Item item = by_rank_[ready[current].top()];
      ready[current].pop();
      done[item] = true;
      runs.back().steps.push_back(steps_[item]);
      for (const Item other : after_[item]) {
        if (in_head[other] == head && --waiting[other] == 0) release(other);
      }
    }
    for (schedule::Run& run : runs) {
      if (!IsWorthSkipping(run)) run.masks.clear();
    }
    return runs;
  }

  std::vector<StepId> MasksOf(GuardId guard) const {
    std::vector<StepId> masks;
    for (; guard != kUnguarded; guard = guards_[guard].parent) masks.push_back(guards_[guard].mask);
    return masks;
  }

  // Skipped steps give zeros, which must not reach an index or a loop. So those keep their guard.
  bool IsWorthSkipping(const schedule::Run& run) const {
    uint32_t cost = 0;
    for (const StepId id : run.steps) {
      const Op op = program_[id].op;
      cost += IsElementwise(op) || op == Op::kMerge || op == Op::kCopy || op == Op::kResult
                  ? CostOf(program_[id])
                  : kWorthSkipping;
    }
    return cost >= kWorthSkipping;
  }

  const Dataflow& flow_;
  const Program& program_;
  absl::Span<const StepId> steps_;
  std::vector<Item> by_rank_;
  std::vector<Guard> guards_ = {Guard()};
  absl::flat_hash_map<std::pair<GuardId, StepId>, GuardId> guard_ids_;
  std::vector<GuardId> guard_of_;
  std::vector<absl::InlinedVector<Item, 4>> before_;
  std::vector<absl::InlinedVector<Item, 4>> after_;
};

}  // namespace

Ordering OrderSteps(const Dataflow& flow, absl::Span<const StepId> steps,
                    absl::Span<const StepId> roots, StepId first,
                    absl::Span<const uint64_t> trace_order) {
  return Orderer(flow, steps, trace_order).Order(roots, first);
}

}  // namespace tracejit::schedule
