#include "tests/reliability/workload.h"

#include "ad/function/control_flow.h"
#include "ad/rules/memory.h"
#include "ad/rules/reduce.h"
#include "ad/tape/ops.h"
#include "backends/runtime/transfer.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"

namespace tracejit::testing {
namespace {

using ad::Value;

constexpr BackendId kCpu = BackendId::kCpu;

Var Cycle(uint32_t period, uint32_t lanes) {
  return (Value(trace::Lanes(kCpu, lanes)) % period).var();
}

}  // namespace

Value Array(const std::vector<double>& values) {
  return runtime::Upload(kCpu, Type::kFloat64, values.size(), values.data());
}

std::vector<double> Read(const Value& x) {
  std::vector<double> values(x.width());
  runtime::Download(x.var(), values.data());
  return values;
}

Value Loss(const Value& table, const Value& x, uint32_t lanes) {
  const auto i = MakeRef<ad::Slot>(Like(x, 0), false);
  const auto y = MakeRef<ad::Slot>(GatherUnchecked(table, Cycle(table.width(), lanes)), true);
  ad::LoopRecorder loop(kCpu, {i, y}, {"i", "y"});
  return Reduce(ReduceOp::kAdd,
                (*loop.Finish((i->value < 2).var(), {i->value + 1, y->value * x}))[1]);
}

Value Increment(const Value& target, uint32_t times) {
  return ScatterUnchecked(ReduceOp::kAdd, target, Like(target, 1),
                          Cycle(target.width(), target.width() * times), trace::True(kCpu));
}

}  // namespace tracejit::testing
