// What passes between a kernel and its functions, against the reference.

#include <random>
#include <vector>

#include "backends/cpu/testing/comparison.h"
#include "backends/cpu/testing/kernel_builder.h"
#include "backends/cpu/testing/sample_kernels.h"
#include "gtest/gtest.h"

namespace tracejit::cpu {
namespace {

using Access = BufferUse::Access;
using enum Type;

constexpr Type kTypes[] = {kBool, kInt8, kUInt16, kInt32, kUInt64, kFloat16, kFloat32, kFloat64};

// Bits that a careless move would change: a signalling NaN, or a set sign.
Bits FragileBits(Type type) {
  if (type == kFloat32) return 0x7f800001;
  if (type == kFloat64) return 0x7ff0000000000001;
  return type == kBool ? 1 : Bits{0x81} << (8 * SizeOf(type) - 8);
}

TEST(FunctionsTest, ValuesOfEveryTypeKeepTheirBitsThroughACall) {
  std::mt19937_64 random(1);
  for (const uint32_t width : {1, 100}) {
    KernelBuilder k(/*scalar=*/width == 1);
    LaunchData data = {.width = width};
    std::vector<ValueId> results;
    for (const Type type : kTypes) {
      KernelBuilder f(/*scalar=*/width == 1);
      const ValueId varying = f.Parameter(type);
      f.Parameter(type);
      const ValueId uniform = f.Parameter(type, /*uniform=*/true);
      const uint32_t echo = k.AddFunction(
          f.Return({uniform, uniform, uniform, varying, f.Varying(uniform), varying}));
      const ValueId input = k.Input(type);
      data.buffers.push_back(RandomValues(type, width, random));
      data.arguments.push_back(FragileBits(type));
      const std::vector<ValueId> echoed =
          k.Call(k.function(echo), {echo}, {input, input, k.Argument(type)});
      results.insert(results.end(), echoed.begin(), echoed.end());
    }
    for (const ValueId result : results) {
      const Type type = k.TypeOf(result);
      k.Output(IsFloat(type) ? k.Convert(UnsignedLike(type), result, Op::kBitcast) : result);
    }
    ExpectAllMatchReference(k.Finish(), {data});
  }
}

TEST(FunctionsTest, HundredsOfValuesPassEachWay) {
  constexpr uint32_t kCount = 800;
  KernelBuilder f;
  std::vector<ValueId> reversed(kCount);
  for (uint32_t i = 0; i < kCount; ++i) reversed[kCount - 1 - i] = f.Parameter(kUInt32);
  KernelBuilder k;
  const uint32_t reverse = k.AddFunction(f.Return(reversed));
  const ValueId lane = k.Lane();
  std::vector<ValueId> values(kCount);
  for (uint32_t i = 0; i < kCount; ++i) values[i] = k.Apply(Op::kXor, lane, k.UInt(i));
  ValueId hash = lane;
  for (const ValueId value : k.Call(k.function(reverse), {reverse}, values)) {
    hash = k.Apply(Op::kAdd, value, k.Apply(Op::kMul, hash, k.UInt(31)));
  }
  k.Output(hash);
  ExpectAllMatchReference(k.Finish(), {{.width = 40}});
}

TEST(FunctionsTest, ALaneSeesItsOwnWritesOnBothSidesOfACall) {
  KernelBuilder k;
  KernelBuilder reader;
  KernelBuilder adder;
  for (KernelBuilder* f : {&reader, &adder}) {
    const ValueId mask = f->Parameter(kBool);
    const ValueId index = f->Parameter(kUInt32);
    if (f == &reader) {
      k.AddFunction(f->Return({f->Gather(f->AddBuffer(kUInt32, Access::kRead), index, mask)}));
    } else {
      const uint32_t target = f->AddBuffer(kUInt32, Access::kCombine, ReduceOp::kAdd);
      f->Scatter(target, ReduceOp::kAdd, index, index, mask);
      k.AddFunction(f->Return({}));
    }
  }
  const uint32_t array = k.AddBuffer(kUInt32, Access::kUpdate);
  const ValueId valid = k.Valid();
  const ValueId lane = k.Lane();
  k.Scatter(array, ReduceOp::kNone, k.UInt(5), lane, valid);
  k.Output(k.Call(k.function(0), {0, {array}}, {valid, lane})[0]);
  k.Call(k.function(1), {1, {array}}, {valid, lane});
  k.Output(k.Gather(array, lane, valid));
  const auto kernel = k.Finish();
  for (const bool deterministic : {false, true}) {
    ExpectAllMatchReference(kernel, {{3000, {std::vector<Bits>(3000)}}}, deterministic);
  }
}

TEST(FunctionsTest, EachCallReportsToItsOwnSiteWithItsOwnSize) {
  KernelBuilder f;
  const ValueId mask = f.Parameter(kBool);
  const ValueId index = f.Parameter(kUInt32);
  const ValueId size = f.Parameter(kUInt32, /*uniform=*/true);
  f.Report(index, f.Apply(Op::kAnd, mask, f.Apply(Op::kLe, size, index)), size);
  KernelBuilder k;
  const uint32_t check = k.AddFunction(f.Return({}));
  const ValueId valid = k.Valid();
  const ValueId lane = k.Lane();
  for (const uint32_t limit : {100, 99}) {
    k.Call(k.function(check), {check, {}, {k.AddSite()}}, {valid, lane, k.UInt(limit)});
  }
  const auto kernel = k.Finish();
  EXPECT_EQ(RunReference(*kernel, {.width = 100}).faults,
            (std::vector<uint64_t>{~uint64_t{0}, uint64_t{99} << 32 | 99}));
  ExpectAllMatchReference(kernel, {{.width = 100}});
}

TEST(FunctionsTest, OneFunctionServesHundredsOfCalls) {
  ExpectAllMatchReference(samples::SharedFunction(400), {{70, {UnitFloats(70)}}});
}

}  // namespace
}  // namespace tracejit::cpu
