// What one core spends on a term of a scatter-add, for each way to share its target. The costs in
// backends/cpu/work_split.cc come from here. Nothing contends for the target.

#include <benchmark/benchmark.h>

#include <cstdint>
#include <cstring>
#include <memory>
#include <random>
#include <vector>

#include "backends/cpu/memory/allocator.h"
#include "backends/cpu/scatter/atomic_target.h"
#include "backends/cpu/scatter/binned_target.h"
#include "backends/cpu/scatter/ordered_target.h"
#include "backends/cpu/scatter/term_loops.h"

namespace tracejit::cpu {
namespace {

constexpr BufferUse kSum = {Type::kFloat32, BufferUse::Access::kCombine, ReduceOp::kAdd};
constexpr size_t kTerms = 1 << 21;
constexpr size_t kTaskTerms = 1 << 15;
constexpr uint32_t kLanes = 16;

// Random terms for a target with the benchmark's argument as its size.
struct Terms {
  explicit Terms(const benchmark::State& state)
      : target(Allocator::Get().Allocate(kSum.type, state.range(0))) {
    std::memset(target->data(), 0, target->size());
    std::mt19937 random(1);
    for (uint32_t& index : indices) index = random() % state.range(0);
    for (float& value : values) value = std::uniform_real_distribution(-1.F, 1.F)(random);
  }

  Ref<Buffer> target;
  std::vector<uint32_t> indices = std::vector<uint32_t>(kTerms);
  std::vector<float> values = std::vector<float>(kTerms);
};

void ReportTermTime(benchmark::State& state) {
  state.counters["term"] = {
      kTerms, benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
}

// As on one thread or in a private copy, and as a log is replayed.
void Direct(benchmark::State& state) {
  const Terms terms(state);
  for (auto _ : state) {
    TermLoopsFor(kSum.op, kSum.type)
        .combine(terms.target->data(), terms.indices.data(), terms.values.data(), kTerms);
  }
  ReportTermTime(state);
}

void Shared(benchmark::State& state, std::unique_ptr<SharedTarget> (*make)(void* elements)) {
  const Terms terms(state);
  ThreadPool pool(1);
  for (auto _ : state) {
    const std::unique_ptr<SharedTarget> target = make(terms.target->data());
    ScatterSink* sink = target->SinkOf(0);
    for (size_t start = 0; start < kTerms; start += kTaskTerms) {
      target->BeginTask(start / kTaskTerms, 0);
      for (size_t i = start; i < start + kTaskTerms; i += kLanes) {
        sink->take(sink, static_cast<uint32_t>(kSum.op), &terms.indices[i], &terms.values[i],
                   (1 << kLanes) - 1, kLanes);
      }
      target->EndTask(0);
      target->CatchUp();
      target->EndRound(pool);
    }
    target->Finish(pool);
  }
  ReportTermTime(state);
}

void Sizes(benchmark::Benchmark* each) {
  each->Arg(1 << 16)->Arg(1 << 24)->Unit(benchmark::kMillisecond);
}

BENCHMARK(Direct)->Apply(Sizes);
BENCHMARK_CAPTURE(Shared, atomics, [](void* elements) {
  return MakeAtomicTarget(kSum, elements, 1);
})->Apply(Sizes);
BENCHMARK_CAPTURE(Shared, 8_bins, [](void* elements) {
  return MakeBinnedTarget(kSum, elements, 1, 8, 512 << 10);
})->Apply(Sizes);
BENCHMARK_CAPTURE(Shared, 256_bins, [](void* elements) {
  return MakeBinnedTarget(kSum, elements, 1, 256, 512 << 10);
})->Apply(Sizes);
BENCHMARK_CAPTURE(Shared, logs, [](void* elements) {
  return MakeOrderedTarget(kSum, elements, 1, 2, 1 << 20);
})->Apply(Sizes);
BENCHMARK_CAPTURE(Shared, logs_with_64_bins, [](void* elements) {
  return MakeOrderedTarget(kSum, elements, 1, 2, 1 << 20, 64);
})->Apply(Sizes);

}  // namespace
}  // namespace tracejit::cpu
