// How long a kernel takes to become PTX. The driver's own compilation comes on top.

#include <benchmark/benchmark.h>

#include "backends/cpu/testing/sample_kernels.h"
#include "backends/cuda/codegen/kernel_code.h"
#include "backends/cuda/codegen/ptx.h"

namespace tracejit::cuda {
namespace {

namespace samples = cpu::samples;

// Items are the kernel's instructions.
void Ptx(benchmark::State& state, const samples::Sample& kernel) {
  for (auto _ : state) {
    const LaunchLayout layout = LayOutLaunch(*kernel);
    benchmark::DoNotOptimize(EmitPtx(
        {.sm = 75}, [&](Gpu& gpu) { EmitKernel(gpu, *kernel, layout, Variant::kAligned); }));
  }
  state.SetItemsProcessed(state.iterations() * static_cast<int64_t>(kernel->code.size()));
}
BENCHMARK_CAPTURE(Ptx, axpy, samples::Axpy())->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(Ptx, reduction, samples::SquaredDistance())->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(Ptx, histogram, samples::Histogram(256))->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(Ptx, mandelbrot, samples::Mandelbrot())->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(Ptx, lookups, samples::Lookup(4096, 40))->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(Ptx, formula_1000, samples::Formula(1000))->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(Ptx, formula_10000, samples::Formula(10000))->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace tracejit::cuda
