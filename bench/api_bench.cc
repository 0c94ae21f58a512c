// The cost of tracing from C++, through the public headers and the shared library. Each operation
// makes a new node, which is dropped again. bench/calls.py times the same from Python.

#include <benchmark/benchmark.h>
#include <tracejit/tracejit.h>

#include <memory>
#include <tuple>
#include <vector>

namespace {

using tracejit::Array3f, tracejit::Bool, tracejit::Float, tracejit::UInt32;

struct Operands {
  Float x = {1, 2};
  Float y = {3, 4};
  Bool mask = x < y;
  UInt32 index = {1, 0};
  Array3f u = {x, y, x* y};
  Array3f v = {y, x + y, x};
};

template <typename Operation>
void Trace(benchmark::State& state, Operation operation, bool has_derivative = false) {
  Operands operands;
  if (has_derivative) enable_grad(operands.x);
  for (auto _ : state) benchmark::DoNotOptimize(operation(operands));
}

BENCHMARK_CAPTURE(Trace, copy, [](const Operands& a) { return a.x; });
BENCHMARK_CAPTURE(Trace, add, [](const Operands& a) { return a.x + a.y; });
BENCHMARK_CAPTURE(Trace, add_with_derivative, [](const Operands& a) { return a.x + a.y; }, true);
BENCHMARK_CAPTURE(Trace, add_number, [](const Operands& a) { return a.x + 1.5F; });
BENCHMARK_CAPTURE(Trace, fma, [](const Operands& a) { return fma(a.x, a.y, a.x); });
BENCHMARK_CAPTURE(Trace, select, [](const Operands& a) { return select(a.mask, a.x, a.y); });
BENCHMARK_CAPTURE(Trace, gather, [](const Operands& a) { return gather<Float>(a.x, a.index); });
BENCHMARK_CAPTURE(Trace, add_vectors, [](const Operands& a) { return a.u + a.v; });
BENCHMARK_CAPTURE(Trace, dot, [](const Operands& a) { return dot(a.u, a.v); });
BENCHMARK_CAPTURE(Trace, if_stmt, [](const Operands& a) {
  return if_stmt(a.mask, [&] { return a.x + a.y; }, [&] { return a.x * a.y; });
});
BENCHMARK_CAPTURE(Trace, while_loop, [](const Operands& a) {
  return while_loop(a.x, [&](const Float& x) { return x < a.y; }, [](Float& x) { x += x; });
});

struct Scale {
  Float Apply(const Float& x) const { return sin(x * factor); }
  TRACEJIT_METHODS(Apply)

  Float factor;
};

void VirtualCall(benchmark::State& state) {
  std::vector<std::shared_ptr<Scale>> objects(state.range(0));
  float factor = 1;
  for (auto& object : objects) object = std::make_shared<Scale>(Scale{++factor});
  const tracejit::PointerArray<Scale> pointers(objects);
  const auto x = tracejit::arange<Float>(state.range(0));
  for (auto _ : state) benchmark::DoNotOptimize(pointers->Apply(x));
}
BENCHMARK(VirtualCall)->Arg(4)->Arg(64);

}  // namespace
