#include "backends/runtime/budget.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <deque>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "backends/registry.h"
#include "backends/runtime/eval.h"
#include "backends/runtime/pieces.h"
#include "backends/runtime/plan_cache.h"
#include "ir/base/prefetch.h"
#include "ir/registry/graph.h"
#include "ir/registry/scope.h"

namespace tracejit::runtime {
namespace {

constexpr size_t kMostNodes = size_t{1} << 18;
constexpr size_t kMostPinnedBuffers = 512;
constexpr size_t kMostPinnedBytes = size_t{256} << 20;
// An evaluation must free this many times what it stores, or it would only break up a kernel.
constexpr size_t kLeastGain = 4;
// Between two measurements, this many nodes are traced for each one that the first visited.
constexpr uint64_t kPatience = 2;
constexpr uint64_t kLeastPause = 256;
// Wide values are measured this many times as often: their kernels take far longer than measuring.
constexpr uint64_t kWideFrequency = 128;

// Measuring walks the graph, so after each measurement there is a pause, until node ids reach the
// one stored here. Each power of two of a graph's depth has a pause of its own. In `total += term`,
// a shared pause could always end at a shallow term, and the deep total would never be measured.
std::array<std::atomic<uint64_t>, 33> next_measurements = {};

bool CanEvaluate(const Var& var) {
  return !var.is_abstract() && Scope::BodyOf(var.scope()) == nullptr;
}

struct Measurement {
  size_t nodes = 0;
  size_t pinned_buffers = 0;  // Those that nothing but the graph keeps alive.
  size_t pinned_bytes = 0;
};

// Breadth first, so that a node can be fetched from memory while others are examined.
Measurement Measure(const Var& var) {
  Measurement measurement;
  absl::flat_hash_map<const Node*, uint32_t> buffer_uses;
  // A bit for each id, by runs of 64. That stays in the cache, where a set of nodes would not.
  absl::flat_hash_map<uint64_t, uint64_t> seen;
  const auto is_new = [&](const Node& node) {
    uint64_t& bits = seen[node.id / 64];
    const uint64_t bit = uint64_t{1} << node.id % 64;
    return (std::exchange(bits, bits | bit) & bit) == 0;
  };
  const Graph graph;
  for (std::deque<const Node*> work = {var.node()};
       !work.empty() && measurement.nodes <= kMostNodes; work.pop_front()) {
    const Node& node = *work.front();
    if (node.op == Op::kData && node.handles.load() == 0 &&
        (node.uses == 1 || ++buffer_uses[&node] == node.uses)) {
      ++measurement.pinned_buffers;
      measurement.pinned_bytes += node.buffer->size();
    }
    if (node.uses > 1 && !is_new(node)) continue;
    ++measurement.nodes;
    for (const Node* operand : node.operands()) {
      Prefetch(operand);
      work.push_back(operand);
    }
  }
  return measurement;
}

}  // namespace

void EvalIfOverBudget(const Var& var) {
  std::atomic<uint64_t>& next_measurement =
      next_measurements[std::bit_width(var.node()->depth.load(std::memory_order_relaxed))];
  if (var.id() < next_measurement.load(std::memory_order_relaxed) || var.scope() != nullptr ||
      var.is_abstract())
    return;
  const uint64_t frequency = var.free_width() >= kWide ? kWideFrequency : 1;
  // No graph can be over the budget while all of them together are within it.
  const Backend::MemoryUse memory = GetBackend(var.backend()).memory_use();
  if (memory.buffers <= kMostPinnedBuffers && memory.live_bytes <= kMostPinnedBytes &&
      Graph().live_count() <= kMostNodes) {
    next_measurement.store(var.id() + kLeastPause / frequency, std::memory_order_relaxed);
    return;
  }
  const Measurement measurement = Measure(var);
  const size_t stored_bytes = size_t{var.free_width()} * SizeOf(var.type());
  const bool is_over =
      measurement.nodes > kMostNodes || measurement.pinned_buffers > kMostPinnedBuffers ||
      measurement.pinned_bytes > std::max(kMostPinnedBytes, kLeastGain * stored_bytes);
  next_measurement.store(var.id() + (is_over ? 0 : kPatience * measurement.nodes / frequency),
                         std::memory_order_relaxed);
  if (!is_over) return;
  if (measurement.nodes > kMostNodes) return EvalInPieces({var}, {});
  const IncidentalPlans incidental;
  Eval({var});
}

void FollowLongRun(const Var& var) {
  NoteResult(var);
  if (IsDue(var) && var.scope() == nullptr && !var.is_abstract()) EvalInPieces({var}, {});
}

SweepBudget::SweepBudget() : first_id_(Graph().next_id()), last_eval_id_(first_id_) {}

bool SweepBudget::IsLong(const Var& var) const {
  return (runtime::IsLong(var) || var.id() > first_id_ + kMostNodes) && CanEvaluate(var);
}

void SweepBudget::EvalPiece(std::vector<Var> live) const {
  EvalNextPiece(std::move(live), first_id_);
}

void SweepBudget::Enforce(const Var& var) {
  if ((!IsDue(var) && var.id() <= last_eval_id_ + kMostNodes) || !CanEvaluate(var)) return;
  EvalInPieces({var}, {.first_of_sweep = first_id_});
  last_eval_id_ = Graph().next_id();
}

void SweepBudget::Finish(const Var& var) const {
  if (last_eval_id_ != first_id_)
    EvalInPieces({var}, {.is_complete = true, .first_of_sweep = first_id_});
}

}  // namespace tracejit::runtime
