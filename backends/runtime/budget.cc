#include "backends/runtime/budget.h"

#include <array>
#include <bit>
#include <cstddef>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "backends/registry.h"
#include "backends/runtime/eval.h"
#include "backends/runtime/plan_cache.h"
#include "ir/registry/graph.h"
#include "ir/registry/scope.h"

namespace tracejit::runtime {
namespace {

constexpr size_t kMostNodes = size_t{1} << 18;
constexpr size_t kMostPinnedBuffers = 512;
constexpr size_t kMostPinnedBytes = size_t{256} << 20;
// Between two measurements, this many nodes are traced for each one that the first visited.
constexpr uint64_t kPatience = 2;
constexpr uint64_t kLeastPause = 256;

// The id at which the pause ends, for each power of two of the depth. With a single pause, the
// terms of a running total could take every measurement, and the total get none.
std::array<std::atomic<uint64_t>, 33> next_measurements = {};

struct Measurement {
  size_t nodes = 0;
  size_t pinned_buffers = 0;  // Those that nothing but the graph keeps alive.
  size_t pinned_bytes = 0;
};

Measurement Measure(const Var& var) {
  Measurement measurement;
  absl::flat_hash_map<const Node*, uint32_t> uses;
  std::vector<const Node*> work = {var.node()};
  const Graph graph;
  while (!work.empty() && measurement.nodes <= kMostNodes) {
    const Node* node = work.back();
    work.pop_back();
    ++measurement.nodes;
    for (const Node* operand : node->operands()) {
      const uint32_t count = operand->uses == 1 ? 1 : ++uses[operand];
      if (count == 1) work.push_back(operand);
      if (operand->op == Op::kData && count == operand->uses && operand->handles.load() == 0) {
        ++measurement.pinned_buffers;
        measurement.pinned_bytes += operand->buffer->size();
      }
    }
  }
  return measurement;
}

}  // namespace

void EvalIfOverBudget(const Var& var) {
  std::atomic<uint64_t>& next_measurement =
      next_measurements[std::bit_width(var.node()->depth.load(std::memory_order_relaxed))];
  if (var.id() < next_measurement.load(std::memory_order_relaxed) || var.scope() != nullptr ||
      trace_context.scope != nullptr) {
    return;
  }
  // No graph can be over the budget while all of them together are within it.
  const Backend::MemoryUse memory = GetBackend(var.backend()).memory_use();
  if (memory.buffers <= kMostPinnedBuffers && memory.live_bytes <= kMostPinnedBytes &&
      Graph().live_count() <= kMostNodes) {
    next_measurement.store(var.id() + kLeastPause, std::memory_order_relaxed);
    return;
  }
  const Measurement measurement = Measure(var);
  const bool is_over = measurement.nodes > kMostNodes ||
                       measurement.pinned_buffers > kMostPinnedBuffers ||
                       measurement.pinned_bytes > kMostPinnedBytes;
  next_measurement.store(var.id() + (is_over ? 0 : kPatience * measurement.nodes),
                         std::memory_order_relaxed);
  if (!is_over) return;
  const IncidentalPlans incidental;
  Eval({var});
}

}  // namespace tracejit::runtime
