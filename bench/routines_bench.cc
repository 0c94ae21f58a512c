// The CPU's whole-array routines on Float32, and the thread pool and allocator beneath them.

#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

#include "backends/cpu/memory/allocator.h"
#include "backends/cpu/routines/routines.h"
#include "backends/cpu/threads/thread_pool.h"
#include "benchmark/benchmark.h"
#include "ir/base/buffer.h"
#include "ir/base/op.h"
#include "ir/base/ref.h"
#include "ir/base/routine.h"
#include "ir/base/type.h"

namespace tracejit::cpu {
namespace {

using Kind = Routine::Kind;

Ref<Buffer> Random(Type type, size_t count) {
  Ref<Buffer> buffer = Allocator::Get().Allocate(type, count);
  std::minstd_rand random(1);
  for (size_t i = 0; i < count; ++i) {
    const float value = std::uniform_real_distribution<float>(-1, 1)(random);
    if (type == Type::kBool) static_cast<bool*>(buffer->data())[i] = value > 0;
    if (type == Type::kFloat32) static_cast<float*>(buffer->data())[i] = value;
    if (type == Type::kFloat64) static_cast<double*>(buffer->data())[i] = value;
  }
  return buffer;
}

// The first three arguments are the extents.
Routine Shaped(const benchmark::State& state, Routine routine) {
  routine.outer = state.range(0);
  routine.length = state.range(1);
  routine.inner = state.range(2);
  return routine;
}

void Measure(benchmark::State& state, const Routine& routine,
             const std::vector<const Buffer*>& inputs) {
  ThreadPool pool;
  const Ref<Buffer> output = Random(routine.output_type(), routine.output_width());
  RunRoutine(routine, inputs, *output, pool);
  for (auto _ : state) RunRoutine(routine, inputs, *output, pool);
  state.SetItemsProcessed(state.iterations() * routine.batch * routine.outer * routine.length *
                          routine.inner);
}

void AlongAxis(benchmark::State& state, Kind kind) {
  const Type type = kind == Kind::kCompress ? Type::kBool : Type::kFloat32;
  const Routine routine = Shaped(state, {.kind = kind, .type = type, .op = ReduceOp::kAdd});
  Measure(state, routine,
          {Random(type, size_t{routine.outer} * routine.length * routine.inner).get()});
}

void Shapes(benchmark::Benchmark* benchmark) {
  benchmark->ArgNames({"outer", "length", "inner"})->UseRealTime()->Unit(benchmark::kMicrosecond);
  benchmark->Args({1, 1 << 22, 1});
}

void ManyShapes(benchmark::Benchmark* benchmark) {
  Shapes(benchmark);
  benchmark->Args({1 << 20, 3, 1})->Args({1 << 17, 32, 1})->Args({2048, 2048, 1});
  benchmark->Args({1, 1 << 20, 3})->Args({1, 2048, 2048});
}

BENCHMARK_CAPTURE(AlongAxis, reduce, Kind::kReduce)->Apply(ManyShapes);
BENCHMARK_CAPTURE(AlongAxis, scan, Kind::kScan)->Apply(ManyShapes);
BENCHMARK_CAPTURE(AlongAxis, argsort, Kind::kArgsort)->Apply(ManyShapes);
BENCHMARK_CAPTURE(AlongAxis, compress, Kind::kCompress)->Apply(Shapes);

// An item is one multiplication and one addition.
void Matmul(benchmark::State& state, Type type, bool transpose_a, bool transpose_b) {
  const Routine routine = Shaped(state, {.kind = Kind::kMatmul,
                                         .type = type,
                                         .transpose_a = transpose_a,
                                         .transpose_b = transpose_b,
                                         .batch = static_cast<uint32_t>(state.range(3))});
  const size_t terms = size_t{routine.batch} * routine.length;
  Measure(state, routine,
          {Random(type, terms * routine.outer).get(), Random(type, terms * routine.inner).get()});
}

void Square(benchmark::Benchmark* benchmark) {
  benchmark->ArgNames({"m", "k", "n", "batch"})->UseRealTime()->Unit(benchmark::kMicrosecond);
  benchmark->Args({1024, 1024, 1024, 1});
}

BENCHMARK_CAPTURE(Matmul, float32, Type::kFloat32, false, false)
    ->Apply(Square)
    ->Args({2048, 2048, 2048, 1})
    ->Args({128, 128, 128, 1})
    ->Args({2048, 2048, 1, 1})
    ->Args({1, 2048, 2048, 1})
    ->Args({1 << 16, 32, 32, 1})
    ->Args({3, 1 << 20, 3, 1})
    ->Args({4, 4, 4, 1 << 16})
    ->Args({8, 8, 8, 1 << 14});
BENCHMARK_CAPTURE(Matmul, float64, Type::kFloat64, false, false)->Apply(Square);
BENCHMARK_CAPTURE(Matmul, transposed_a, Type::kFloat32, true, false)->Apply(Square);
BENCHMARK_CAPTURE(Matmul, transposed_b, Type::kFloat32, false, true)->Apply(Square);

void Dispatch(benchmark::State& state) {
  ThreadPool pool;
  for (auto _ : state)
    pool.ParallelFor(pool.thread_count(), pool.thread_count(), [](size_t, int) {});
}
BENCHMARK(Dispatch)->UseRealTime();

void AllocateAndRelease(benchmark::State& state) {
  Allocator& allocator = Allocator::Get();
  for (auto _ : state) benchmark::DoNotOptimize(allocator.AllocateBytes(state.range(0)));
}
BENCHMARK(AllocateAndRelease)->ArgName("bytes")->Arg(256)->Arg(64 << 20);

}  // namespace
}  // namespace tracejit::cpu
