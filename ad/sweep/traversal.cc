#include "ad/sweep/traversal.h"

#include <algorithm>
#include <utility>

#include "ad/function/loop_region.h"
#include "ad/rules/memory.h"
#include "ad/sweep/gradient_flags.h"
#include "ad/sweep/isolation.h"
#include "ad/sweep/sweep.h"
#include "ad/tape/ops.h"
#include "backends/runtime/budget.h"
#include "ir/base/error.h"
#include "ir/base/log.h"
#include "ir/base/prefetch.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"

namespace tracejit::ad {
namespace {

// Scatters each lane's `term` into the gradient that the open loops defer for `node`.
void AddDeferred(LoopRegion& region, TapeNode& node, const Value& term, uint32_t flags) {
  if (node.length() != 0) {
    Fail(ErrorKind::kRuntime,
         "tracejit.backward(): from inside a symbolic loop, a gradient cannot reach a local array "
         "that was filled outside it. Use mode=\"evaluated\".");
  }
  const Ref<Slot> sum = region.DeferGradient(node, 0, flags);
  const Var index = trace::Lanes(node.backend(), Extent::Free(node.free_width()));
  const Var mask = trace::RunningLanes(trace::True(node.backend()));
  Write(*sum, trace::Scatter(ReduceOp::kAdd, Read(*sum).var(), term.var(), index, mask));
}

void BoundGradient(const TapeNode& node) {
  if (const Value gradient = node.gradient()) runtime::EnforceBudget(gradient.var());
}

class Traverser {
 public:
  explicit Traverser(const Traversal& traversal)
      : traversal_(traversal),
        region_(LoopRegion::Current()),
        isolation_(Isolation::Current()),
        options_{.differentiable = Has(kCreateGraph),
                 .per_lane = Scope::BodyOf(trace_state.scope) != nullptr,
                 .may_skip = true},
        slice_(
            traversal.ends, traversal.starts,
            [this](const TapeNode& node) { return IsBoundary(node); }, Slice::Holding::kBorrow),
        wanted_(slice_.size()),
        has_users_(slice_.size()),
        keeps_(slice_.size()),
        seeds_(slice_.size()),
        results_(slice_.size()) {}

  void Run() {
    WarnOfLostEdges(slice_);
    for (EntryId id = 0; id < slice_.size(); ++id) {
      if (slice_[id].has_gradient) BoundGradient(slice_[id].node());
      wanted_[id] = !slice_[id].is_tentative;
      for (EntryId& source : slice_[id].sources) {
        if (source != kNoEntry && !wanted_[source]) source = kNoEntry;
        if (source != kNoEntry) has_users_[source] = true;
      }
    }
    const SweepContext context;
    for (const TapeNode* target : traversal_.targets) {
      if (const EntryId id = slice_.Find(target); id != kNoEntry) keeps_[id] = true;
    }
    CollectSeeds();
    traversal_.is_backward ? SweepBackward() : SweepForward();
    TraversalObserver* observer = trace_state.traversal_observer;
    for (EntryId id = 0; id < slice_.size(); ++id) {
      PrefetchFor(id);
      slice_.EndLoan(id);
      Store(id);
      // The node dies with the edges of its users, while it is still in the cache.
      if (observer == nullptr) slice_[id].self = {};
    }
    if (observer != nullptr) observer->OnTraversal(traversal_, slice_);
  }

 private:
  bool Has(uint32_t flag) const { return (traversal_.flags & flag) != 0; }
  bool IsOwed(const TapeNode& node) const { return region_ != nullptr && node.body() == nullptr; }

  bool IsOutside(const TapeNode& node) const {
    if (region_ != nullptr && node.kind() == Operation::Kind::kParameter) return false;
    // An output stands for its hub, which has no gradient of its own.
    if (node.kind() == Operation::Kind::kHub) return false;
    return IsOwed(node) || (isolation_ != nullptr && isolation_->Excludes(node));
  }

  bool IsBoundary(const TapeNode& node) const {
    if (traversal_.is_backward) return IsOutside(node);
    return isolation_ != nullptr && isolation_->HasCompleteTangent(node);
  }

  // Whether derivatives end at the entry, and whether they begin there.
  bool IsOutput(EntryId id) const {
    return traversal_.is_backward ? !slice_[id].has_sources() : !has_users_[id];
  }
  bool IsInput(EntryId id) const {
    return traversal_.is_backward ? !has_users_[id] : !slice_[id].has_sources();
  }

  // What a loop or branch starts counts once for each lane that runs.
  Value Masked(const Value& seed) const {
    const Var* mask = trace_state.mask;
    if (mask == nullptr || !traversal_.is_backward || seed.var().length() != 0 ||
        mask->backend() != seed.backend() ||
        (seed.free_width() != 1 && mask->free_width() != 1 &&
         seed.free_width() != mask->free_width())) {
      return seed;
    }
    return Select(*mask, seed, Like(seed, 0));
  }

  void CollectSeeds() {
    const auto usable = [&](const Value& seed) {
      return options_.differentiable ? seed : Value(seed.var());
    };
    for (EntryId id = 0; id < slice_.size(); ++id) {
      if (slice_[id].has_gradient && !IsOutput(id))
        seeds_[id] = usable(slice_[id].node().gradient());
    }
    for (TapeNode* end : traversal_.ends) {
      // The user has set the gradient of a result that happens not to depend on the loop.
      const EntryId id = slice_.Find(end);
      if (id != kNoEntry && slice_[id].is_boundary && end->kind() != Operation::Kind::kLeaf &&
          traversal_.seeds.empty() && traversal_.is_backward) {
        seeds_[id] = usable(end->gradient());
        consumed_.push_back(end);
      }
    }
    for (Value& seed : seeds_) {
      if (seed && !traversal_.resumes) seed = Masked(seed);
    }
    for (const Traversal::Seed& seed : traversal_.seeds) {
      const EntryId id = slice_.Find(seed.node.node());
      const Value gradient = usable(seed.gradient);
      seeds_[id] = traversal_.resumes ? AddTerms(seeds_[id], gradient) : Masked(gradient);
      if (!traversal_.resumes && !slice_[id].is_boundary) consumed_.push_back(seed.node.node());
    }
  }

  void SweepForward() {
    results_ = std::move(seeds_);
    ad::SweepForward(slice_, options_, results_, [this](EntryId id) { return IsKept(id); });
    for (TapeNode* node : consumed_) node->ExchangeGradient({});
  }

  void SweepBackward() {
    std::vector<Ref<Slot>> deferred;
    std::vector<size_t> deferred_counts(region_ == nullptr ? 0 : slice_.size());
    const auto new_accumulator = [&](EntryId id) -> Accumulator {
      TapeNode& node = slice_[id].node();
      if (!options_.per_lane) return BackwardSweep::Zeros(node);
      if (!IsOwed(node)) {
        Fail(ErrorKind::kRuntime,
             "tracejit.backward(): inside a symbolic loop, the gradient of a gather can go only to "
             "an array from before the loop. Use mode=\"evaluated\".");
      }
      deferred.push_back(region_->DeferGradient(node, deferred_counts[id]++, traversal_.flags));
      return {Read(*deferred.back()), deferred.size() - 1};
    };
    if (region_ != nullptr && options_.differentiable) {
      Fail(ErrorKind::kRuntime,
           "tracejit.backward(): ADFlag.CreateGraph does not work inside a symbolic loop. "
           "Differentiate the whole loop, or use mode=\"evaluated\".");
    }

    BackwardSweep sweep(slice_, options_, wanted_, new_accumulator);
    for (EntryId id = 0; id < slice_.size(); ++id) {
      if (seeds_[id]) sweep.Seed(id, std::move(seeds_[id]));
    }
    sweep.Run([this](EntryId id) { return IsKept(id); }, results_);
    for (EntryId id = 0; id < slice_.size(); ++id) {
      if (IsOutput(id) && !IsOwed(slice_[id].node())) results_[id] = sweep.Take(id);
    }

    for (TapeNode* node : consumed_) node->ExchangeGradient({});
    for (EntryId id = 0; id < slice_.size() && region_ != nullptr; ++id) {
      if (!IsOwed(slice_[id].node())) continue;
      Adjoint& adjoint = sweep.adjoint(id);
      for (const Accumulator& array : adjoint.accumulators)
        Write(*deferred[array.origin], array.sum);
      TapeNode& node = slice_[id].node();
      if (adjoint.dense)
        AddDeferred(*region_, node, adjoint.dense.Take(node.type()), traversal_.flags);
    }
  }

  bool IsKept(EntryId id) const {
    return keeps_[id] || !Has(IsInput(id) ? kClearInput : kClearInterior);
  }

  // What Store will soon let go of.
  void PrefetchFor(EntryId id) const {
    if (id + 2 * kLookAhead >= slice_.size()) return;
    Prefetch(&slice_[id + 2 * kLookAhead].node());
    for (const Edge& operand : slice_[id + kLookAhead].operation->operands) {
      if (!operand.var) continue;
      Prefetch(operand.var.node());
      Prefetch(operand.var.node(), 20 * kLookAhead);  // Values that only other values hold.
    }
  }

  void Store(EntryId id) {
    const Entry& entry = slice_[id];
    TapeNode& node = entry.node();
    if (node.kind() == Operation::Kind::kParameter &&
        (traversal_.is_backward || has_users_[id] || keeps_[id])) {
      node.was_traversed.store(true, std::memory_order_relaxed);
    }
    const Value result = OutsideEndedBranches(results_[id]);
    if (entry.is_boundary) {
      if (result && traversal_.is_backward)
        isolation_->Hold({entry.self, result}, traversal_.flags);
      return;
    }
    // Later iterations need what lies outside again.
    const bool is_shared =
        IsOutside(node) || node.body() != Scope::BodyOf(trace_state.scope) ||
        (node.kind() == Operation::Kind::kHub && isolation_ && isolation_->Excludes(node));
    if (is_shared && !keeps_[id]) return;

    if (IsOutput(id)) {
      const auto add = [&](const Value& old) { return is_shared ? result : AddTerms(old, result); };
      if (result) node.UpdateGradient(add);
    } else if (IsKept(id)) {
      node.ExchangeGradient(result);
    } else if (entry.has_gradient) {
      node.ExchangeGradient({});
    }
    // A hub keeps its edges for those of its outputs that this traversal did not reach.
    if (Has(kClearEdges) && !options_.differentiable && !is_shared && entry.has_sources() &&
        node.kind() != Operation::Kind::kParameter &&
        node.kind() !=
            (traversal_.is_backward ? Operation::Kind::kHub : Operation::Kind::kOutput)) {
      node.CutEdges([&](size_t i) { return entry.sources[i] != kNoEntry; });
    }
  }

  const Traversal& traversal_;
  LoopRegion* region_;
  Isolation* isolation_;
  SweepOptions options_;
  Slice slice_;
  std::vector<bool> wanted_;
  std::vector<bool> has_users_;
  std::vector<bool> keeps_;
  std::vector<Value> seeds_;
  std::vector<Value> results_;
  std::vector<TapeNode*> consumed_;  // Their stored gradients go, once the sweep has succeeded.
};

}  // namespace

void RunTraversal(const Traversal& traversal) { Traverser(traversal).Run(); }

void Isolation::Finish() {
  Traversal traversal;
  traversal.flags = flags_;
  traversal.resumes = true;
  for (Arrival& arrival : Release()) {
    traversal.ends.push_back(arrival.node.node());
    traversal.seeds.push_back({std::move(arrival.node), OutsideEndedBranches(arrival.gradient)});
  }
  if (!traversal.seeds.empty()) RunTraversal(traversal);
}

void AddToGradient(TapeNode& node, const Value& gradient) {
  LoopRegion* region = LoopRegion::Current();
  TapeNode* outside = &node;
  if (region != nullptr) {
    const TapeLock lock;
    while (outside->kind() == Operation::Kind::kParameter &&
           !outside->operation(lock).operands.empty()) {
      outside->was_traversed.store(true, std::memory_order_relaxed);
      outside = outside->operation(lock).operands[0].node();
    }
  }
  if (region != nullptr && outside->body() == nullptr &&
      outside->kind() == Operation::Kind::kLeaf) {
    return AddDeferred(*region, *outside, gradient, kDefaultTraversal);
  }
  BoundGradient(node);
  const SweepContext context;
  node.UpdateGradient([&](const Value& old) { return AddTerms(old, gradient); });
}

void WarnOfLostEdges(const Slice& slice) {
  bool any_lost = false;
  for (EntryId id = 0; id < slice.size(); ++id) {
    // A node that has lost only the edges of a forward traversal is met on every later one.
    const Entry& entry = slice[id];
    if (!entry.is_boundary && entry.sources.empty() && entry.operation->operands.empty()) {
      any_lost |= entry.node().TakeLostEdges();
    }
  }
  if (!any_lost) return;
  Log(LogLevel::kWarn,
      "tracejit: this derivative stops at a value whose history an earlier traversal has cleared, "
      "so the inputs of that value get nothing from it. Compute the value again, or leave "
      "ADFlag.ClearEdges out of the earlier traversal's flags.");
}

}  // namespace tracejit::ad
