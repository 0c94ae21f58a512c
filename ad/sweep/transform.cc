#include "ad/sweep/transform.h"

#include <algorithm>
#include <utility>

#include "ad/sweep/sweep.h"
#include "ad/sweep/traversal.h"
#include "ad/tape/ops.h"
#include "ad/tape/record.h"
#include "ad/tape/slice.h"
#include "ir/base/error.h"
#include "ir/trace/builder.h"

namespace tracejit::ad {
namespace {

// The part of the tape between some variables and what was computed from them.
class Between {
 public:
  Between(absl::Span<const Value> watched, absl::Span<const Value> outputs)
      : slice_(Collect(watched, outputs)), follows_(slice_.size()) {
    for (const Value& value : watched) {
      const EntryId id = slice_.Find(value.tape());
      if (id == kNoEntry) continue;
      follows_[id] = true;
      // Its own operand lies outside, whatever else leads there.
      has_outer_ |= !slice_[id].operation->operands.empty();
      slice_[id].sources.clear();
    }
    slice_.SpreadForward(follows_);
    for (EntryId id = 0; id < slice_.size(); ++id) {
      has_outer_ |= !follows_[id];
      per_lane_ |= follows_[id] && slice_[id].node().body() != nullptr;
    }
  }

  Slice& slice() { return slice_; }
  const std::vector<bool>& follows() const { return follows_; }
  bool has_outer() const { return has_outer_; }

  SweepOptions Options(absl::Span<const Value> seeds) const {
    const auto is_per_lane = [](const Value& seed) {
      return seed && Scope::BodyOf(seed.var().scope());
    };
    // Under suspend_grad() a derivative is an operation like any other.
    return {
        .differentiable = (has_outer_ && !RecordingScope::AllSuspended()) || NeedsRecording(seeds),
        .per_lane = per_lane_ || std::any_of(seeds.begin(), seeds.end(), is_per_lane),
        .may_skip = true};
  }

 private:
  static Slice Collect(absl::Span<const Value> watched, absl::Span<const Value> outputs) {
    uint64_t first = ~uint64_t{0};
    for (const Value& value : watched) {
      if (value.tape() != nullptr) first = std::min(first, value.tape()->id());
    }
    return {NodesOf(outputs),
            {},
            [&](const TapeNode& node) { return node.id() < first; },
            Slice::Holding::kBorrow};
  }

  Slice slice_;
  std::vector<bool> follows_;
  bool has_outer_ = false;
  bool per_lane_ = false;
};

Value AsSeed(const char* call, const Value& seed, const Value& of, const SweepOptions& options) {
  if (seed.backend() != of.backend() ||
      (!options.per_lane && seed.free_width() != of.free_width() && seed.free_width() != 1)) {
    Fail(ErrorKind::kRuntime, "tracejit.", call, "(): a seed of size ", seed.free_width(),
         " on the ", Name(seed.backend()), " backend does not fit a value of size ",
         of.free_width(), " on ", Name(of.backend()), ".");
  }
  return Cast(options.differentiable ? seed : Value(seed.var()), of.type());
}

Value AsResult(const Value& derivative, const Value& of) {
  return derivative ? OutsideEndedBranches(derivative) : Value(trace::ZerosLike(of.var()));
}

// Results that were made while all was recorded join the scope that the caller is in.
std::vector<Value> Admitted(std::vector<Value> results) {
  for (const Value& result : results) {
    if (result.tape() != nullptr) RecordingScope::Admit(result.tape());
  }
  return results;
}

}  // namespace

Value Watch(const Value& x) {
  return IsFloat(x.type()) ? NewVariable(x, nullptr, /*is_watched=*/true) : x;
}

bool HasOuterDerivative(absl::Span<const Value> outputs, absl::Span<const Value> watched) {
  return Between(watched, outputs).has_outer();
}

std::vector<Value> Pushforward(absl::Span<const Value> watched, absl::Span<const Value> outputs,
                               absl::Span<const Value> tangents) {
  Between between(watched, outputs);
  WarnOfLostEdges(between.slice());
  const SweepOptions options = between.Options(tangents);
  std::vector<Value> results;
  {
    const SweepContext context;
    std::vector<Value> derivatives(between.slice().size());
    for (size_t i = 0; i < watched.size(); ++i) {
      const EntryId id = between.slice().Find(watched[i].tape());
      if (id != kNoEntry && tangents[i])
        derivatives[id] = AsSeed("jvp", tangents[i], watched[i], options);
    }
    std::vector<bool> is_output(derivatives.size());
    for (const Value& output : outputs) {
      if (const EntryId id = between.slice().Find(output.tape()); id != kNoEntry)
        is_output[id] = true;
    }
    SweepForward(between.slice(), options, derivatives,
                 [&](EntryId id) -> bool { return is_output[id]; });
    for (const Value& output : outputs) {
      const EntryId id = between.slice().Find(output.tape());
      results.push_back(AsResult(id == kNoEntry ? Value() : derivatives[id], output));
    }
  }
  return Admitted(std::move(results));
}

std::vector<Value> Pullback(absl::Span<const Value> watched, absl::Span<const Value> outputs,
                            absl::Span<const Value> cotangents) {
  Between between(watched, outputs);
  Slice& slice = between.slice();
  WarnOfLostEdges(slice);
  const SweepOptions options = between.Options(cotangents);
  const auto new_accumulator = [&](EntryId id) {
    if (options.per_lane) {
      Fail(ErrorKind::kRuntime,
           "tracejit.vjp(): inside a symbolic loop each lane has its own derivatives, so there is "
           "none by an array that is gathered from. Differentiate the whole loop instead.");
    }
    return BackwardSweep::Zeros(slice[id].node());
  };
  std::vector<Value> results;
  {
    const SweepContext context;
    BackwardSweep sweep(slice, options, between.follows(), new_accumulator);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const EntryId id = slice.Find(outputs[i].tape());
      if (id != kNoEntry && cotangents[i])
        sweep.Seed(id, AsSeed("vjp", cotangents[i], outputs[i], options));
    }
    sweep.Run();
    for (const Value& value : watched) {
      const EntryId id = slice.Find(value.tape());
      const Value adjoint = id == kNoEntry ? Value() : sweep.Take(id);
      // It stays in place for a variable that is listed twice.
      if (adjoint) sweep.adjoint(id).dense.Add(adjoint);
      results.push_back(AsResult(adjoint, value));
    }
  }
  return Admitted(std::move(results));
}

}  // namespace tracejit::ad
