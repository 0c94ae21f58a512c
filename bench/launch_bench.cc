// The cost of a launch on the CPU, and the speed of compiled kernels.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <atomic>
#include <random>
#include <vector>

#include "backends/cpu/cpu_executable.h"
#include "backends/cpu/memory/allocator.h"
#include "backends/cpu/testing/sample_kernels.h"

namespace tracejit::cpu {
namespace {

// The size of the buffers that are indexed.
constexpr uint32_t kTableSize = 1 << 18;

// Items are lanes, and the benchmark's argument is their number.
void Run(benchmark::State& state, const samples::Sample& kernel, Tier tier = Tier::kCompiled) {
  using Access = BufferUse::Access;
  const auto width = static_cast<uint32_t>(state.range(0));
  ThreadPool pool;
  std::minstd_rand random(1);
  std::vector<Ref<Buffer>> owners;
  std::vector<Buffer*> buffers;
  for (const BufferUse& use : kernel->buffers) {
    const size_t count = use.access == Access::kLanes || use.access == Access::kStore ? width
                         : use.access == Access::kReduce                              ? 1
                                                                                      : kTableSize;
    buffers.push_back(owners.emplace_back(Allocator::Get().Allocate(use.type, count)).get());
    std::generate_n(static_cast<float*>(buffers.back()->data()), count,
                    [&] { return static_cast<float>(random() >> 7) * 0x1p-24F; });
  }
  std::vector<uint64_t> faults(kernel->site_count, kNoFault);
  const std::atomic<uint8_t> interrupt = 0;
  const Launch launch = {.width = width,
                         .buffers = buffers,
                         .faults = absl::MakeSpan(faults),
                         .tier = tier,
                         .interrupt = &interrupt};
  const std::shared_ptr<Executable> executable = MakeExecutable(kernel, pool, /*cache=*/nullptr);
  executable->Run(launch);
  for (auto _ : state) executable->Run(launch);
  state.SetItemsProcessed(state.iterations() * width);
}

BENCHMARK_CAPTURE(Run, overhead_compiled, samples::Polynomial(10))->Arg(64);
BENCHMARK_CAPTURE(Run, overhead_interpreted, samples::Polynomial(10), Tier::kInterpreter)->Arg(64);
BENCHMARK_CAPTURE(Run, overhead_reduction, samples::SquaredDistance())->Arg(64);

#define THROUGHPUT(name, kernel) \
  BENCHMARK_CAPTURE(Run, name, kernel)->UseRealTime()->Unit(benchmark::kMicrosecond)

THROUGHPUT(axpy, samples::Axpy())->Arg(1 << 16)->Arg(1 << 22)->Arg(1 << 24);
THROUGHPUT(reduction, samples::SquaredDistance())->Arg(1 << 16)->Arg(1 << 24);
THROUGHPUT(polynomial, samples::Polynomial(100))->Arg(1 << 18);
THROUGHPUT(functions32, samples::Functions(Type::kFloat32))->Arg(1 << 18);
THROUGHPUT(functions64, samples::Functions(Type::kFloat64))->Arg(1 << 18);
THROUGHPUT(spectrum, samples::Spectrum(8))->Arg(1 << 18);
THROUGHPUT(random_walk, samples::RandomWalk())->Arg(1 << 18);
THROUGHPUT(formula, samples::Formula(10000))->Arg(1 << 12);
THROUGHPUT(small_histogram, samples::Histogram(256))->Arg(1 << 23);
THROUGHPUT(large_histogram, samples::Histogram(kTableSize))->Arg(1 << 23);
THROUGHPUT(small_lookup, samples::Lookup(256, 4))->Arg(1 << 21);
THROUGHPUT(large_lookup, samples::Lookup(kTableSize, 4))->Arg(1 << 21);
THROUGHPUT(mandelbrot, samples::Mandelbrot())->Arg(1 << 20);
THROUGHPUT(pendulum, samples::Pendulum(256))->Arg(1 << 15);

}  // namespace
}  // namespace tracejit::cpu
