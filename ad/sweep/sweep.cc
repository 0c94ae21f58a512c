#include "ad/sweep/sweep.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "ad/rules/memory.h"
#include "ad/rules/reduce.h"
#include "ad/sweep/repeated_pieces.h"
#include "ad/sweep/tape_cuts.h"
#include "ad/sweep/twins.h"
#include "ad/tape/ops.h"
#include "ad/tape/partials.h"
#include "backends/runtime/budget.h"
#include "ir/base/error.h"
#include "ir/base/origin.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"

namespace tracejit::ad {
namespace {

using Kind = Operation::Kind;

Value AsInput(const Var& var, TapeNode* node, const SweepOptions& options) {
  return var && options.differentiable ? Value(var, node) : Value(var);
}

Primals PrimalsOf(const Entry& entry, const SweepOptions& options) {
  Primals primals;
  const auto& operands = entry.operation->operands;
  for (size_t i = 0; i < operands.size(); ++i) {
    primals.operands[i] = AsInput(operands[i].var, operands[i].node(), options);
  }
  primals.result = AsInput(entry.operation->result, &entry.node(), options);
  return primals;
}

absl::InlinedVector<Value, 4> InputsOf(const Entry& entry, const SweepOptions& options) {
  absl::InlinedVector<Value, 4> inputs;
  for (const Edge& operand : entry.operation->operands) {
    inputs.push_back(AsInput(operand.var, operand.node(), options));
  }
  return inputs;
}

// Decides for each rule with a Shortcut whether to take it. Entries must be asked for in order.
class Shortcuts {
 public:
  explicit Shortcuts(const Slice& slice) : slice_(slice) {}

  // `is_exposed` tells whether the sweep seeds or reads an entry.
  const Shortcut* Choose(EntryId hub, absl::FunctionRef<bool(EntryId)> is_exposed) {
    const Entry& entry = slice_[hub];
    const Shortcut* shortcut = entry.kind == Kind::kHub && entry.has_sources()
                                   ? RuleOf(*entry.operation)->shortcut()
                                   : nullptr;
    if (shortcut == nullptr) return nullptr;
    const auto is_passed = [&](EntryId link) {
      return link != kNoEntry && slice_[link].has_sources() && !is_exposed(link) &&
             !declined_.contains(slice_[link].sources[0]);
    };
    const auto sources = absl::MakeConstSpan(entry.sources);
    if (std::ranges::all_of(sources.subspan(shortcut->first_link, shortcut->link_count),
                            is_passed) &&
        std::ranges::count(sources.last(shortcut->outputs.size()), kNoEntry) == 0) {
      return shortcut;
    }
    declined_.insert(hub);
    return nullptr;
  }

 private:
  const Slice& slice_;
  absl::flat_hash_set<EntryId> declined_;
};

Value SumLanes(const Value& term) {
  const uint32_t length = term.var().length();
  if (length == 0) return Reduce(ReduceOp::kAdd, term);
  const Var all = trace::True(term.backend());
  Value sum = LocalFill(Like(term, 0), length);
  for (uint32_t i = 0; i < length; ++i) {
    const Var index = trace::Literal(term.backend(), Type::kUInt32, i);
    sum = LocalWriteUnchecked(sum, SumLanes(LocalReadUnchecked(term, index, all)), index, all);
  }
  return sum;
}

}  // namespace

void SweepForward(const Slice& slice, SweepOptions options, std::vector<Value>& tangents,
                  absl::FunctionRef<bool(EntryId)> is_kept) {
  absl::flat_hash_map<EntryId, std::vector<Value>> hub_tangents;
  // Between elementwise ops a Float16 tangent stays in Float32, as it often outgrows its value.
  absl::flat_hash_map<EntryId, Value> unrounded;
  Shortcuts shortcuts(slice);
  runtime::SweepBudget budget;
  Var newest;
  std::vector<bool> is_seeded(slice.size());
  std::vector<EntryId> last_user(slice.size(), kNoEntry);
  for (EntryId id = 0; id < slice.size(); ++id) {
    for (const EntryId source : slice[id].sources) {
      if (source != kNoEntry) last_user[source] = id;
    }
  }
  for (EntryId id = 0; id < slice.size(); ++id) {
    is_seeded[id] = static_cast<bool>(tangents[id]);
    const Entry& entry = slice[id];
    const Operation& operation = *entry.operation;
    const ScopedOrigin origin(entry.node().origin | kDerivative);
    absl::InlinedVector<Value, 4> seeds;
    bool any_seed = false;
    for (const EntryId source : entry.sources) {
      seeds.push_back(source == kNoEntry ? Value() : tangents[source]);
      any_seed |= static_cast<bool>(seeds.back());
    }

    Value sum;
    if (operation.kind == Kind::kOutput && entry.has_sources()) {
      const auto hub = hub_tangents.find(entry.sources[0]);
      if (hub != hub_tangents.end()) sum = hub->second[operation.number];
    } else if (const Shortcut* shortcut =
                   shortcuts.Choose(id, [&](EntryId link) -> bool { return is_seeded[link]; })) {
      std::vector<Value>& outputs = hub_tangents[id] = std::vector<Value>(operation.number);
      size_t input = seeds.size() - shortcut->outputs.size();
      for (const uint32_t output : shortcut->outputs) outputs[output] = seeds[input++];
    } else if (any_seed && operation.rule) {
      std::vector<Value> outputs = RuleOf(*entry.operation)
                                       ->Forward({InputsOf(entry, options), seeds,
                                                  options.differentiable, options.per_lane});
      if (operation.kind == Kind::kRule) sum = std::move(outputs[0]);
      if (operation.kind == Kind::kHub) hub_tangents[id] = std::move(outputs);
    } else if (any_seed) {
      const Primals primals = PrimalsOf(entry, options);
      const bool is_half = entry.node().type() == Type::kFloat16 && entry.node().length() == 0;
      for (size_t i = 0; i < seeds.size(); ++i) {
        if (!seeds[i]) continue;
        if (const auto wide = unrounded.find(entry.sources[i]); wide != unrounded.end())
          seeds[i] = wide->second;
        if (is_half) seeds[i] = Cast(seeds[i], Type::kFloat32);
        const Value* factor = sum ? FactorOf(operation.op, i, primals, seeds[i]) : nullptr;
        sum = factor != nullptr ? Apply(Op::kScaleAdd, seeds[i], *factor, sum)
                                : AddTerms(sum, ChainTangent(operation.op, i, primals, seeds[i]));
      }
      if (is_half && !tangents[id]) unrounded[id] = sum;
    }
    if (sum) sum = Cast(sum, entry.node().type());
    sum = AddTerms(tangents[id], sum);
    const bool is_lane = sum && options.per_lane && Scope::BodyOf(sum.var().scope()) != nullptr;
    if (sum && !is_lane && sum.free_width() == 1)
      sum = Broadcast(sum, Extent::Free(entry.node().free_width()));
    seeds.clear();
    for (const EntryId source : entry.sources) {
      if (source != kNoEntry && last_user[source] == id && !is_kept(source)) tangents[source] = {};
    }
    if (sum && !options.per_lane) budget.Enforce(newest = sum.var());
    tangents[id] = std::move(sum);
  }
  if (newest) budget.Finish(newest);
}

BackwardSweep::BackwardSweep(const Slice& slice, SweepOptions options,
                             const std::vector<bool>& wanted,
                             absl::FunctionRef<Accumulator(EntryId)> new_accumulator)
    : slice_(slice),
      options_(options),
      wanted_(wanted),
      new_accumulator_(new_accumulator),
      adjoints_(slice.size()) {}

Accumulator BackwardSweep::Zeros(const TapeNode& node) { return {node.Zeros()}; }

void BackwardSweep::Seed(EntryId id, Value term) {
  const TapeNode& node = slice_[id].node();
  Adjoint& adjoint = Change(id);
  if (term.type() != node.type()) term = Cast(term, SumType(node.type()));
  if (!options_.per_lane && term.free_width() != node.free_width()) {
    if (node.free_width() == 1) {
      for (TermSum& sum : adjoint.unreduced) {
        if (sum.free_width() == term.free_width()) return sum.Add(std::move(term));
      }
      return adjoint.unreduced.emplace_back().Add(std::move(term));
    }
    term = Broadcast(term, Extent::Free(node.free_width()));
  }
  adjoint.dense.Add(std::move(term));
}

Value BackwardSweep::Take(EntryId id) {
  Adjoint& adjoint = adjoints_[id];
  const TapeNode& node = slice_[id].node();
  const Type wide = node.length() == 0 ? SumType(node.type()) : node.type();
  for (TermSum& sum : adjoint.unreduced) adjoint.dense.Add(SumLanes(sum.Take(wide)));
  for (Accumulator& accumulator : adjoint.accumulators)
    adjoint.dense.Add(std::move(accumulator.sum));
  adjoint.unreduced.clear();
  adjoint.accumulators.clear();
  return adjoint.dense.Take(node.type());
}

bool BackwardSweep::Wants(size_t input) const {
  const EntryId source = current_->sources[input];
  return source != kNoEntry && wanted_[source];
}

void BackwardSweep::Add(size_t input, Value term) {
  if (term && Wants(input)) Seed(current_->sources[input], std::move(term));
}

// A loop's parameter stands for the array that it was given.
EntryId BackwardSweep::ArrayOf(size_t input) const {
  EntryId id = current_->sources[input];
  while (slice_[id].kind == Kind::kParameter && slice_[id].has_sources()) {
    id = slice_[id].sources[0];
  }
  return id;
}

Accumulator BackwardSweep::Borrow(size_t input) {
  const EntryId id = ArrayOf(input);
  const TapeNode& node = slice_[id].node();
  Adjoint& adjoint = adjoints_[id];
  if (node.length() != 0) {
    // A local array is a value of each lane, so its dense term can be written to directly.
    const bool is_reusable = adjoint.dense && (options_.per_lane || node.free_width() != 1);
    return is_reusable ? Accumulator{adjoint.dense.Take()} : Zeros(node);
  }
  if (adjoint.accumulators.empty()) {
    // What a scatter has just made can be added to in place, so that a row costs a row.
    const Value& dense = adjoint.dense.newest();
    if (!options_.per_lane && dense && dense.var().node()->is_version &&
        dense.var().scope() == nullptr && dense.type() == node.type() && !adjoint.dense.earlier()) {
      return {adjoint.dense.Take()};
    }
    return new_accumulator_(id);
  }
  Accumulator accumulator = std::move(adjoint.accumulators.back());
  adjoint.accumulators.pop_back();
  return accumulator;
}

void BackwardSweep::Return(size_t input, Accumulator accumulator) {
  const EntryId id = ArrayOf(input);
  if (slice_[id].node().length() != 0) return Seed(id, std::move(accumulator.sum));
  Change(id).accumulators.push_back(std::move(accumulator));
}

void BackwardSweep::PropagateElementwise(const Value& seed) {
  const Entry& entry = *current_;
  const Primals primals = PrimalsOf(entry, options_);
  const Scope* scope = entry.node().scope();
  for (size_t i = 0; i < entry.sources.size(); ++i) {
    if (!Wants(i)) continue;
    const TapeNode& source = slice_[entry.sources[i]].node();
    const bool leaves_branch =
        scope != nullptr && scope->is_branch() && !Scope::Within(source.scope(), scope);
    if (const Value* factor = FactorOf(entry.operation->op, i, primals, seed);
        factor != nullptr && !leaves_branch &&
        (options_.per_lane || source.free_width() == entry.node().free_width()) &&
        Change(entry.sources[i]).dense.AddScaled(seed, *factor)) {
      continue;
    }
    Value term = Chain(entry.operation->op, i, primals, seed);
    // A term that leaves a branch is zero in the other lanes. Saying so lets packets skip its work.
    if (leaves_branch && term.var().length() == 0) {
      const Var& mask = scope->branch_mask();
      if (options_.per_lane || mask.free_width() == term.free_width() || mask.free_width() == 1) {
        term = Apply(Op::kMerge, mask, term, Like(term, 0));
      }
    }
    Seed(entry.sources[i], std::move(term));
  }
}

Adjoint& BackwardSweep::Change(EntryId id) {
  Adjoint& adjoint = adjoints_[id];
  if (!std::exchange(adjoint.has_changed, true)) changed_.push_back(id);
  return adjoint;
}

std::vector<Var> BackwardSweep::TakeChanged() {
  std::vector<Var> terms;
  const auto add = [&](const Value& term) {
    if (term) terms.push_back(term.var());
  };
  for (const EntryId id : changed_) {
    Adjoint& adjoint = adjoints_[id];
    adjoint.has_changed = false;
    adjoint.ForEachPart(add);
  }
  changed_.clear();
  for (const auto& [hub, seeds] : hub_seeds_) std::ranges::for_each(seeds, add);
  return terms;
}

void BackwardSweep::Run(absl::FunctionRef<bool(EntryId)> is_kept, std::vector<Value>& kept) {
  Shortcuts shortcuts(slice_);
  absl::flat_hash_map<EntryId, const Shortcut*> taken;
  for (EntryId id = 0; id < slice_.size(); ++id) {
    if (const Shortcut* shortcut = shortcuts.Choose(id, is_kept)) taken[id] = shortcut;
  }

  const runtime::SweepBudget budget;
  std::optional<std::vector<EntryId>> cuts;
  RepeatedPieces repeated(slice_, wanted_, adjoints_);
  Twins twins(slice_, wanted_, is_kept);
  const bool may_skip = options_.may_skip && !options_.differentiable;
  for (EntryId id = slice_.size(); id-- > 0;) {
    if (cuts && !cuts->empty() && cuts->back() > id) {
      cuts->pop_back();
      repeated.Learn();
      budget.EvalPiece(TakeChanged());
      if (may_skip && !cuts->empty() && repeated.Replay(cuts->back(), id + 1, is_kept)) {
        for (const EntryId touched : repeated.touched()) Change(touched);
        id = cuts->back();
        continue;
      }
    }
    const Entry& entry = slice_[id];
    const Operation& operation = *entry.operation;
    current_ = &entry;
    if (!entry.has_source_in(wanted_)) continue;

    const ScopedOrigin origin(entry.node().origin | kDerivative);
    if (operation.kind == Kind::kHub) {
      const auto seeds = hub_seeds_.extract(id);
      if (!seeds) continue;
      if (const auto shortcut = taken.find(id); shortcut != taken.end()) {
        size_t input = entry.sources.size() - shortcut->second->outputs.size();
        for (const uint32_t output : shortcut->second->outputs)
          Add(input++, seeds.mapped()[output]);
        continue;
      }
      RuleOf(*entry.operation)
          ->Backward({InputsOf(entry, options_), seeds.mapped(), options_.differentiable,
                      options_.per_lane},
                     *this);
      continue;
    }
    const Value seed = Take(id);
    if (!seed) continue;
    if (!cuts && !options_.per_lane && budget.IsLong(seed.var())) {
      cuts = FindCuts(slice_);
      std::erase_if(*cuts, [&](EntryId cut) { return cut > id; });
    }
    // Not once the sweep is cut: a piece is replayed by its own key, which shows no twins.
    if (may_skip && !cuts && !options_.per_lane) {
      if (const EntryId first = twins.FirstOf(id); first != id) {
        Seed(first, seed);
        continue;
      }
    }
    if (is_kept(id)) kept[id] = seed;
    if (operation.kind == Kind::kOutput) {
      std::vector<Value>& seeds = hub_seeds_[entry.sources[0]];
      seeds.resize(slice_[entry.sources[0]].operation->number);
      seeds[operation.number] = seed;
    } else if (operation.kind == Kind::kRule) {
      RuleOf(*entry.operation)
          ->Backward(
              {InputsOf(entry, options_), {&seed, 1}, options_.differentiable, options_.per_lane},
              *this);
    } else {
      PropagateElementwise(seed);
    }
  }
}

void BackwardSweep::Run() {
  std::vector<Value> none;
  Run([](EntryId) { return false; }, none);
}

Value OutsideEndedBranches(const Value& derivative) {
  if (!derivative || derivative.var().scope() == nullptr) return derivative;
  const auto context = ScopedContext::NotStrict();
  return {trace::MoveTo(derivative.var(), UsableScope(derivative.var().scope())),
          derivative.tape()};
}

}  // namespace tracejit::ad
