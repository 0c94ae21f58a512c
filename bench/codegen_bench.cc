// How long a kernel takes to become machine code.

#include <benchmark/benchmark.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "backends/cpu/compiler/compiled_kernel.h"
#include "backends/cpu/testing/sample_kernels.h"
#include "backends/disk_cache/disk_cache.h"

namespace tracejit::cpu {
namespace {

// Items are the kernel's instructions.
void Compile(benchmark::State& state, const samples::Sample& kernel) {
  double emit_ms = 0;
  for (auto _ : state) emit_ms += CompiledKernel::Compile(*kernel, {})->origin().codegen_ms;
  state.counters["emit_ms"] = {emit_ms, benchmark::Counter::kAvgIterations};
  state.SetItemsProcessed(state.iterations() * static_cast<int64_t>(kernel->code.size()));
}
BENCHMARK_CAPTURE(Compile, axpy, samples::Axpy())->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(Compile, reduction, samples::SquaredDistance())->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(Compile, histogram, samples::Histogram(256))->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(Compile, mandelbrot, samples::Mandelbrot())->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(Compile, pendulum, samples::Pendulum(256))->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(Compile, functions, samples::Functions(Type::kFloat32))
    ->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(Compile, spectrum, samples::Spectrum(8))->Unit(benchmark::kMillisecond);

void CompileFormula(benchmark::State& state) {
  Compile(state, samples::Formula(static_cast<int>(state.range(0))));
}
BENCHMARK(CompileFormula)->RangeMultiplier(10)->Range(100, 100000)->Unit(benchmark::kMillisecond);

void CompileLookups(benchmark::State& state) {
  Compile(state, samples::Lookup(4096, static_cast<int>(state.range(0))));
}
BENCHMARK(CompileLookups)->Arg(4)->Arg(40)->Arg(400)->Unit(benchmark::kMillisecond);

void LoadFromDisk(benchmark::State& state) {
  std::string folder = std::filesystem::temp_directory_path() / "tracejit-bench-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return state.SkipWithError("no temporary folder");
  DiskCache cache(folder);
  const samples::Sample kernel = samples::Formula(1000);
  CompiledKernel::Compile(*kernel, {}, &cache);
  for (auto _ : state) {
    if (CompiledKernel::Find(*kernel, {}, cache) == nullptr)
      state.SkipWithError("the cache missed");
  }
  std::filesystem::remove_all(folder);
}
BENCHMARK(LoadFromDisk)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace tracejit::cpu
