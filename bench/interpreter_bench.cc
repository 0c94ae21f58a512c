// The interpreter: preparing a kernel, and running it on few and on many lanes.

#include <cstdint>
#include <memory>

#include "backends/cpu/interpreter/interpreter.h"
#include "backends/cpu/testing/sketch.h"
#include "benchmark/benchmark.h"
#include "ir/base/op.h"
#include "ir/base/scalar.h"
#include "ir/base/type.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu {
namespace {

constexpr Type kFloat = Type::kFloat32;

ValueId Fractions(Sketch& sketch) {
  return sketch.Load(kFloat, [](uint32_t i) { return FromDouble(kFloat, i * 7919 % 1000 * 1e-3); });
}

// Ten operations for each round.
void Arithmetic(Sketch& sketch, int64_t rounds) {
  const ValueId half = sketch.Constant(kFloat, 0.5);
  const ValueId quarter = sketch.Constant(kFloat, 0.25);
  sketch.StartBody();
  const ValueId x = Fractions(sketch);
  ValueId y = Fractions(sketch);
  for (int64_t i = 0; i < rounds; ++i) {
    const ValueId a = sketch.Apply(Op::kMul, sketch.Apply(Op::kFma, y, y, half), half);
    const ValueId b = sketch.Apply(Op::kMul, sketch.Apply(Op::kMin, x, y), quarter);
    const ValueId c = sketch.Apply(Op::kFma, sketch.Apply(Op::kSub, a, b), x, quarter);
    y = sketch.Apply(Op::kSelect, sketch.Apply(Op::kLt, c, y), c, a);
    y = sketch.Apply(Op::kMul, sketch.Apply(Op::kAdd, y, b), half);
  }
  sketch.Store(y);
}

void Measure(benchmark::State& state, Sketch& sketch) {
  const std::unique_ptr<Interpreter> interpreter = sketch.Prepare();
  for (auto _ : state) interpreter->Run(sketch.call);
  state.SetItemsProcessed(state.iterations() * sketch.call.end);
}

void InterpreterPrepare(benchmark::State& state) {
  Sketch sketch(1);
  Arithmetic(sketch, state.range(0) / 10);
  for (auto _ : state) benchmark::DoNotOptimize(Interpreter(sketch.kernel).scratch_bytes());
  state.SetItemsProcessed(state.iterations() * state.range(0));
}
BENCHMARK(InterpreterPrepare)->ArgName("ops")->Arg(10)->Arg(20'000)->Arg(200'000);

void InterpreterArithmetic(benchmark::State& state) {
  Sketch sketch(state.range(1));
  Arithmetic(sketch, state.range(0) / 10);
  Measure(state, sketch);
}
BENCHMARK(InterpreterArithmetic)
    ->ArgNames({"ops", "lanes"})
    ->ArgsProduct({{10, 100}, {64, 1 << 22}});

void InterpreterSumOfSquares(benchmark::State& state) {
  Sketch sketch(1 << 22);
  const ValueId error = sketch.Apply(Op::kSub, Fractions(sketch), Fractions(sketch));
  sketch.Reduce(ReduceOp::kAdd, sketch.Apply(Op::kMul, error, error));
  Measure(state, sketch);
}
BENCHMARK(InterpreterSumOfSquares);

void InterpreterLookupAndHistogram(benchmark::State& state) {
  Sketch sketch(1 << 22);
  const ValueId scaled = sketch.Apply(Op::kMul, Fractions(sketch), sketch.Constant(kFloat, 256));
  const ValueId index = sketch.Convert(Type::kUInt32, scaled);
  const ValueId weight = sketch.Emit(Op::kGather, kFloat, false, {index, sketch.Valid()}, 0);
  const uint32_t bins = sketch.AddBuffer({kFloat, BufferUse::Access::kUpdate}, 256);
  sketch.Emit(Op::kScatter, kFloat, false, {weight, index, sketch.Valid()}, bins,
              static_cast<uint8_t>(ReduceOp::kAdd));
  Measure(state, sketch);
}
BENCHMARK(InterpreterLookupAndHistogram);

// Each lane grows its number until it passes 1, which takes 0 to 150 iterations.
void InterpreterDivergentLoop(benchmark::State& state) {
  Sketch sketch(1 << 16);
  const ValueId rate = sketch.Constant(kFloat, 1.02);
  const ValueId step = sketch.Constant(kFloat, 1e-3);
  const ValueId one = sketch.Constant(kFloat, 1);
  sketch.StartBody();
  const ValueId variable = sketch.Variable(Fractions(sketch));
  sketch.Control(Op::kRepeat);
  const ValueId x = sketch.Get(variable);
  const ValueId active = sketch.Apply(Op::kLt, x, one);
  sketch.Control(Op::kBreakUnless, {sketch.Emit(Op::kAny, Type::kBool, true, {active})});
  sketch.Set(variable, sketch.Apply(Op::kSelect, active, sketch.Apply(Op::kFma, x, rate, step), x));
  sketch.Control(Op::kEndRepeat);
  sketch.Store(sketch.Get(variable));
  Measure(state, sketch);
}
BENCHMARK(InterpreterDivergentLoop);

}  // namespace
}  // namespace tracejit::cpu
