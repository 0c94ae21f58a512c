// The cost of exchanging tensors through DLPack. The argument is the number of elements.

#include <benchmark/benchmark.h>

#include <utility>
#include <vector>

#include "ad/tape/ops.h"
#include "interop/call/call.h"
#include "interop/dlpack/export.h"
#include "interop/dlpack/import.h"
#include "interop/dlpack/test_producer.h"
#include "ir/base/flags.h"

namespace tracejit::interop {
namespace {

TestProducer Vector(const benchmark::State& state) {
  return {std::vector<float>(state.range(0), 1), {state.range(0)}};
}

void Borrow(benchmark::State& state) {
  TestProducer producer = Vector(state);
  for (auto _ : state) benchmark::DoNotOptimize(Import(producer.Lend()));
}

void Copy(benchmark::State& state) {
  TestProducer producer = Vector(state);
  for (auto _ : state) benchmark::DoNotOptimize(ImportCopy(producer.Lend()));
}

void CopyTransposed(benchmark::State& state) {
  TestProducer producer(std::vector<float>(state.range(0), 1), {state.range(0) / 8, 8},
                        {1, state.range(0) / 8});
  for (auto _ : state) benchmark::DoNotOptimize(ImportCopy(producer.Lend()));
}

void Share(benchmark::State& state) {
  TestProducer producer = Vector(state);
  const Tensor tensor = ImportCopy(producer.Lend()).tensor;
  for (auto _ : state) {
    DLManagedTensorVersioned* managed = ToVersioned(ExportShared(tensor));
    managed->deleter(managed);
  }
}

// A square and its gradient, as a wrapped function computes them.
void CallAndPullback(benchmark::State& state) {
  TestProducer producer = Vector(state);
  for (auto _ : state) {
    std::vector<Call::Input> inputs;
    inputs.push_back({Import(producer.Lend()), /*watched=*/true});
    Call call(trace_state.flags, std::move(inputs), [](absl::Span<const Tensor> x) {
      return std::vector<Tensor>{{x[0].value * x[0].value, x[0].shape}};
    });
    benchmark::DoNotOptimize(Call::Finish({&call}));
    Call pullback = call.Derive(ad::Mode::kBackward, {Import(producer.Lend())}, false);
    benchmark::DoNotOptimize(Call::Finish({&pullback}));
  }
}

BENCHMARK(Borrow)->Arg(64)->Arg(1 << 20);
BENCHMARK(Copy)->Arg(64)->Arg(1 << 20);
BENCHMARK(CopyTransposed)->Arg(64)->Arg(1 << 20);
BENCHMARK(Share)->Arg(64)->Arg(1 << 20);
BENCHMARK(CallAndPullback)->Arg(64)->Arg(1 << 20);

}  // namespace
}  // namespace tracejit::interop
