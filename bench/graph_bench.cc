// The stages that work on graphs: the registry, tracing, the AD sweep, scheduling and evaluation.
// Items are nodes, or operations of the user's.

#include <benchmark/benchmark.h>

#include <vector>

#include "ad/sweep/gradient.h"
#include "ad/tape/ops.h"
#include "backends/runtime/eval.h"
#include "backends/runtime/transfer.h"
#include "ir/registry/graph.h"
#include "ir/schedule/capture.h"
#include "ir/schedule/schedule.h"

namespace tracejit {
namespace {

using ad::Value;

constexpr int kOperationsInAStep = 5;

Value Input() {
  const std::vector<float> values(64, 0.5F);
  return runtime::Upload(BackendId::kCpu, Type::kFloat32, values.size(), values.data());
}

// The benchmark's argument is the number of operations.
Value Formula(const benchmark::State& state, const Value& x) {
  Value y = x;
  for (int64_t i = 0; i < state.range(0); i += kOperationsInAStep) {
    y = ad::Apply(Op::kSqrt, y * y + 0.5) - x * y;
  }
  return y;
}

void CountItems(benchmark::State& state) {
  state.SetItemsProcessed(state.iterations() * state.range(0));
}

void RegistryAddAndFree(benchmark::State& state) {
  const Var x = Input().var();
  for (auto _ : state) {
    Var y = x;
    for (int64_t i = 0; i < state.range(0); ++i) {
      Var next = Graph().FindOrAdd({.op = Op::kAdd, .type = x.type()}, {y.node(), x.node()});
      y = std::move(next);
    }
  }
  CountItems(state);
}
BENCHMARK(RegistryAddAndFree)->Arg(1000)->Arg(100'000);

void RegistryCopyHandle(benchmark::State& state) {
  const Var x = Input().var();
  for (auto _ : state) benchmark::DoNotOptimize(Var(x));
}
BENCHMARK(RegistryCopyHandle);

void Tracing(benchmark::State& state, bool taped) {
  const Value x = taped ? ad::EnableGrad(Input()) : Input();
  for (auto _ : state) benchmark::DoNotOptimize(Formula(state, x));
  CountItems(state);
}
BENCHMARK_CAPTURE(Tracing, plain, false)->Arg(1000)->Arg(100'000);
BENCHMARK_CAPTURE(Tracing, taped, true)->Arg(1000)->Arg(100'000);

void AdSweep(benchmark::State& state, ad::Mode mode) {
  const Value x = ad::EnableGrad(Input());
  const Value y = Formula(state, x);
  for (auto _ : state) {
    ad::PropagateFrom(mode, {mode == ad::Mode::kForward ? x : y},
                      ad::kClearInput | ad::kClearInterior);
    ad::ClearGrad(x);
    ad::ClearGrad(y);
  }
  CountItems(state);
}
BENCHMARK_CAPTURE(AdSweep, forward, ad::Mode::kForward)->Arg(1000)->Arg(100'000);
BENCHMARK_CAPTURE(AdSweep, backward, ad::Mode::kBackward)->Arg(1000)->Arg(100'000);

// Every evaluation captures, and only a new structure is scheduled.
void Scheduling(benchmark::State& state, bool is_cached) {
  const Var y = Formula(state, Input()).var();
  schedule::Capture capture;
  for (auto _ : state) {
    capture.Begin(y.backend(), {y});
    if (!is_cached) {
      const std::vector<Bits>& constants = capture.bindings().constants;
      benchmark::DoNotOptimize(schedule::Schedule(
          capture.program(),
          {constants, std::vector<bool>(constants.size()), capture.TraceOrder()}));
    }
    capture.End({});
  }
  CountItems(state);
}
BENCHMARK_CAPTURE(Scheduling, capture, true)->Arg(1000)->Arg(100'000);
BENCHMARK_CAPTURE(Scheduling, plan, false)->Arg(1000)->Arg(100'000);

void TraceAndEvaluate(benchmark::State& state) {
  const Value x = Input();
  for (auto _ : state) runtime::Eval({Formula(state, x).var()});
  CountItems(state);
}
BENCHMARK(TraceAndEvaluate)->Arg(10)->Arg(1000);

}  // namespace
}  // namespace tracejit
