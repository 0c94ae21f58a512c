// What the tests that are shared with the CPU leave out: vectors, grids, and lanes that race.

#include "backends/cuda/cuda_executable.h"

#include <algorithm>
#include <numeric>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "backends/cpu/testing/kernel_builder.h"
#include "backends/cpu/testing/sample_kernels.h"
#include "backends/cuda/codegen/layout.h"
#include "backends/cuda/cuda_backend.h"
#include "backends/cuda/testing/harness.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ir/base/scalar.h"

namespace tracejit::cuda {
namespace {

using cpu::ExpectAllMatchReference;
using cpu::KernelBuilder;
using cpu::kTableSize;
using cpu::LaunchData;
using cpu::RandomValues;
using cpu::UnitFloats;
using testing::HasSubstr;
using Access = BufferUse::Access;
using enum Type;

// Whole numbers whose sums, or with kMul products, are exact in any order.
std::vector<Bits> ExactTerms(ReduceOp op, Type type, size_t count, std::mt19937_64& random) {
  if (!IsFloat(type)) return RandomValues(type, count, random);
  std::vector<Bits> terms(count);
  const int64_t range = op == ReduceOp::kMin || op == ReduceOp::kMax ? 1000 : 1;
  for (Bits& term : terms) {
    term = FromInt(type, (random() % 2 == 0 ? -1 : 1) * static_cast<int64_t>(1 + random() % range));
  }
  return terms;
}

class EveryTypeTest : public testing::TestWithParam<Type> {
 protected:
  static std::vector<ReduceOp> Ops() {
    std::vector<ReduceOp> ops;
    for (const ReduceOp op : cpu::kCombiningOps) {
      if (IsIn(GetParam(), Info(CombiningOp(op)).types)) ops.push_back(op);
    }
    return ops;
  }

  std::mt19937_64 random_{1};
  KernelBuilder k_;
};

TEST_P(EveryTypeTest, VectorsStopAtTheEndOfABorrowedBuffer) {
  const ValueId x = k_.Input(GetParam());
  k_.Output(k_.Apply(Op::kSelect, k_.Input(kBool), x, k_.Literal(GetParam(), 1)));
  k_.Output(k_.Lane());
  std::vector<LaunchData> launches;
  for (const uint32_t width : {0, 1, 3, 4, 127, 1030}) {
    launches.push_back(
        {width, {RandomValues(GetParam(), width, random_), RandomValues(kBool, width, random_)}});
  }
  ExpectAllMatchReference(k_.Finish(), launches);
}

TEST_P(EveryTypeTest, ReductionsCoverWarpsBlocksAndGrids) {
  const Type type = GetParam() == kFloat16 ? kFloat32 : GetParam();
  std::vector<ValueId> inputs;
  for (size_t i = 0; i < Ops().size(); ++i) inputs.push_back(k_.Input(type));
  for (size_t i = 0; i < 2 * inputs.size(); ++i) {
    k_.Reduce(Ops()[i % inputs.size()], inputs[i % inputs.size()]);
  }
  std::vector<LaunchData> launches;
  for (const uint32_t width : {0, 1, 33, 300, 1024, 1025, 3333}) {
    launches.push_back({.width = width});
    for (const ReduceOp op : Ops()) {
      launches.back().buffers.push_back(ExactTerms(op, type, width, random_));
    }
  }
  ExpectAllMatchReference(k_.Finish(), launches);
}

TEST_P(EveryTypeTest, RacingScattersLoseNoUpdate) {
  LaunchData data = cpu::IndexedLanes(700, random_);
  const ValueId index = k_.Input(kUInt32);
  const ValueId mask = k_.Input(kBool);
  for (const ReduceOp op : Ops()) {
    const ValueId value = k_.Input(GetParam());
    data.buffers.push_back(ExactTerms(op, GetParam(), data.width, random_));
    for (const Access access : {Access::kCombine, Access::kUpdate}) {
      const uint32_t table = k_.AddBuffer(GetParam(), access, op);
      data.buffers.push_back(ExactTerms(op, GetParam(), kTableSize, random_));
      k_.Scatter(table, op, value, index, mask);
      k_.Scatter(table, op, value, k_.UInt(5), mask);
    }
  }
  ExpectAllMatchReference(k_.Finish(), {data});
}

TEST_P(EveryTypeTest, AtomicsOnNeighbouringElementsDoNotDisturbEachOther) {
  constexpr uint32_t kWidth = 301;
  LaunchData data = {.width = kWidth};
  const auto filled = [&](auto slot) {
    data.buffers.push_back(RandomValues(GetParam(), kWidth, random_));
    return slot;
  };
  const ValueId value = filled(k_.Input(GetParam()));
  const ValueId other = filled(k_.Input(GetParam()));
  const uint32_t table = filled(k_.AddBuffer(GetParam(), Access::kUpdate));
  const ValueId lane = k_.Lane();
  const ValueId all = k_.Valid();
  k_.Output(k_.Atomic(table, AtomicOp::kExchange, value, lane, all));
  k_.Output(k_.Atomic(table, AtomicOp::kCompareExchange, other, lane, all, other));
  k_.Output(k_.Atomic(table, AtomicOp::kCompareExchange, other, lane, all, value));
  if (GetParam() != kBool) k_.Output(k_.Atomic(table, AtomicOp::kAdd, value, lane, all));
  k_.Output(k_.Gather(table, lane, all));
  k_.Scatter(table, ReduceOp::kNone, value, lane, all);
  ExpectAllMatchReference(k_.Finish(), {data});
}

TEST_P(EveryTypeTest, NeighboursMoveTogetherWhateverTheAlignment) {
  constexpr uint32_t kWidth = 70;
  const Type type = GetParam();
  const ReduceOp op = type == kBool ? ReduceOp::kOr : ReduceOp::kAdd;
  const uint32_t source = k_.AddBuffer(type, Access::kRead);
  const uint32_t copy = k_.AddBuffer(type, Access::kUpdate);
  const uint32_t sums = k_.AddBuffer(type, Access::kCombine, op);
  LaunchData data = {.width = kWidth};
  for (int i = 0; i < 3; ++i) data.buffers.push_back(ExactTerms(op, type, 8 * kWidth, random_));
  const ValueId mask = k_.Input(kBool);
  data.buffers.push_back(RandomValues(kBool, kWidth, random_));
  const ValueId own = k_.Apply(Op::kMul, k_.Lane(), k_.UInt(8));
  const ValueId shared = k_.Apply(Op::kAnd, own, k_.UInt(56));
  for (uint32_t i = 0; i < 7; ++i) {
    const ValueId value = k_.Gather(source, k_.Apply(Op::kAdd, own, k_.UInt(i)), mask);
    k_.Scatter(copy, ReduceOp::kNone, value, k_.Apply(Op::kAdd, own, k_.UInt(i)), mask);
    k_.Scatter(sums, op, value, k_.Apply(Op::kAdd, shared, k_.UInt(i)), mask);
  }
  const auto kernel = k_.Finish();
  EXPECT_EQ(LayOutLaunch(*kernel).body.packed_accesses.size(), 3);
  ExpectAllMatchReference(kernel, {data});
}

TEST_P(EveryTypeTest, OneLaunchSetsUpManyTargets) {
  const Type type = GetParam();
  k_.Output(k_.Lane());
  std::vector<Ref<Buffer>> owners;
  std::vector<BufferSetup> setups;
  std::vector<std::vector<Bits>> expected;
  for (size_t i = 0; i < 30; ++i) {
    std::vector<Bits> values = RandomValues(type, i * i * 3, random_);
    const Bits fill = RandomValues(type, 1, random_)[0];
    const Ref<Buffer> source = i % 3 == 0 ? nullptr : Borrowed(type, values, i % 3 - 1);
    if (!source) std::ranges::fill(values, fill);
    owners.insert(owners.end(), {source, GetCudaBackend().Allocate(type, values.size())});
    setups.push_back({owners.back().get(), source.get(), type, fill});
    expected.push_back(values);
  }
  const absl::Span<const BufferSetup> all = setups;
  for (const BufferSetup& setup : all.first(6)) GetCudaBackend().Initialize(setup);
  const Ref<Buffer> output = GetCudaBackend().Allocate(kUInt32, 1);
  MakeExecutable(k_.Finish())
      ->Run({.width = 1, .buffers = {output.get()}, .setups = all.subspan(6)});
  for (size_t i = 0; i < setups.size(); ++i) EXPECT_EQ(Read(type, *setups[i].target), expected[i]);
}

INSTANTIATE_TEST_SUITE_P(Sizes, EveryTypeTest,
                         testing::Values(kBool, kInt8, kUInt16, kInt32, kUInt32, kInt64, kUInt64,
                                         kFloat16, kFloat32, kFloat64),
                         [](const auto& each) { return Name(each.param); });

TEST(CudaExecutableTest, StreamingKernelsMoveSixteenBytesAtOnce) {
  const std::string ptx = MakeExecutable(cpu::samples::Axpy())->Source();
  EXPECT_THAT(ptx, HasSubstr("ld.global.nc.v4."));
  EXPECT_THAT(ptx, HasSubstr("st.global.v4."));
}

TEST(CudaExecutableTest, AFloatSumDoesNotDependOnAlignment) {
  const auto kernel = cpu::samples::SquaredDistance();
  const auto executable = MakeExecutable(kernel);
  const LaunchData data = {5003, {UnitFloats(5003), std::vector<Bits>(5003)}};
  cpu::ExpectSame(*kernel, RunKernel(*executable, *kernel, data, {.offset = 1}),
                  RunKernel(*executable, *kernel, data));
}

TEST(CudaExecutableTest, AReductionWiderThanItsGridVisitsEachLaneOnce) {
  KernelBuilder k;
  k.Reduce(ReduceOp::kAdd, k.Convert(kUInt64, k.Lane()));
  ExpectAllMatchReference(k.Finish(), {{.width = 2048 * 256 + 77}});
}

TEST(CudaExecutableTest, KeepsMoreReductionsThanFitInRegisters) {
  KernelBuilder k;
  const ValueId x = k.Input(kFloat32);
  for (uint32_t i = 0; i < 12; ++i) {
    const ValueId shifted = k.Apply(Op::kAdd, k.Lane(), k.UInt(i));
    k.Reduce(ReduceOp::kAdd, k.Apply(Op::kMul, x, k.Float(i)));
    k.Reduce(ReduceOp::kMin, shifted);
    k.Reduce(ReduceOp::kAdd, k.Convert(kUInt8, shifted));
  }
  std::vector<LaunchData> launches;
  for (const uint32_t width : {0, 2, 1000, 66'000})
    launches.push_back({width, {UnitFloats(width)}});
  ExpectAllMatchReference(k.Finish(), launches);
}

TEST(CudaExecutableTest, FloatAtomicsKeepDenormals) {
  KernelBuilder k;
  const ValueId x = k.Input(kFloat32);
  const uint32_t sums = k.AddBuffer(kFloat32, Access::kCombine, ReduceOp::kAdd);
  k.Scatter(sums, ReduceOp::kAdd, x, k.Lane(), k.Valid());
  const Bits normal = FromDouble(kFloat32, 0x1p-126);
  const Bits negative = FromDouble(kFloat32, -0x1.8p-126);
  ExpectAllMatchReference(k.Finish(), {{4, {{1, 0, normal, normal}, {2, 3, 4, negative}}}});
}

TEST(CudaExecutableTest, CountersHandOutEachNumberOnceInDivergentLoops) {
  constexpr uint32_t kWidth = 999;
  KernelBuilder k;
  const uint32_t counters = k.AddBuffer(kUInt32, Access::kUpdate);
  const uint32_t seen = k.AddBuffer(kUInt32, Access::kCombine, ReduceOp::kAdd);
  const ValueId lane = k.Lane();
  const ValueId one = k.UInt(1);
  const ValueId parity = k.Apply(Op::kAnd, lane, one);
  const ValueId left = k.Variable(k.Apply(Op::kMod, lane, k.UInt(3)));
  k.While([&] { return k.Apply(Op::kNe, k.Get(left), k.UInt(0)); },
          [&](ValueId active) {
            const ValueId even = k.Atomic(counters, AtomicOp::kAdd, k.UInt(2), parity, active);
            k.Scatter(seen, ReduceOp::kAdd, one, even, active);
            k.Set(left, k.Apply(Op::kSub, k.Get(left), one), active);
          });
  ExpectAllMatchReference(k.Finish(), {{kWidth, {{0, 1}, std::vector<Bits>(2 * kWidth)}}});
}

TEST(CudaExecutableTest, LargeScratchArraysAreSharedByTurns) {
  // The longer arrays leave room for fewer threads than there are lanes.
  for (const uint32_t length : {201, 1 << 18}) {
    KernelBuilder k;
    const ValueId lane = k.Lane();
    const ValueId last = k.UInt(length - 1);
    const ValueId row = k.Apply(Op::kMod, lane, k.UInt(7));
    const std::vector<Type> types = {kUInt8, kUInt64};
    for (const Type type : types) {
      const uint32_t array = k.AddScratch(type, length);
      k.ScratchStore(array, k.Convert(type, lane), row);
      k.ScratchStore(array, k.Convert(type, row), last);
    }
    for (uint32_t array = 0; array < types.size(); ++array) {
      k.Output(k.Apply(Op::kSub, k.ScratchLoad(array, row), k.ScratchLoad(array, last)));
    }
    k.Reduce(ReduceOp::kMax, lane);
    ExpectAllMatchReference(k.Finish(), {{.width = 5}, {.width = 150}});
  }
}

TEST(CudaExecutableTest, TakesMoreBuffersThanFitInParameters) {
  KernelBuilder k;
  LaunchData data = {.width = 40, .arguments = {7}};
  ValueId sum = k.Argument(kUInt32);
  for (Bits i = 0; i < 600; ++i) {
    sum = k.Apply(Op::kAdd, sum, k.Input(kUInt32));
    data.buffers.emplace_back(data.width, i);
  }
  k.Output(sum);
  ExpectAllMatchReference(k.Finish(), {data});
}

TEST(CudaExecutableTest, ReportsOneOfTheBadIndices) {
  const auto kernel = cpu::samples::Lookup(100, 1);
  LaunchData data = {500, {std::vector<Bits>(500), UnitFloats(100)}};
  ExpectAllMatchReference(kernel, {data});
  data.buffers[0][77] = FromDouble(kFloat32, 3);
  EXPECT_EQ(RunKernel(*MakeExecutable(kernel), *kernel, data).faults,
            cpu::RunReference(*kernel, data).faults);
}

TEST(CudaExecutableTest, KeepsBorrowedInputsAndItsCodeUntilItHasRun) {
  KernelBuilder k;
  k.Output(k.Input(kUInt32));
  const Ref<Buffer> output = GetCudaBackend().Allocate(kUInt32, 3);
  MakeExecutable(k.Finish())
      ->Run({.width = 3, .buffers = {Borrowed(kUInt32, {4, 5, 6}).get(), output.get()}});
  EXPECT_EQ(Read(kUInt32, *output), (std::vector<Bits>{4, 5, 6}));
}

TEST(CudaExecutableTest, RunsOnSeveralThreadsAtOnce) {
  const auto kernel = cpu::samples::Axpy();
  const auto executable = MakeExecutable(kernel);
  std::vector<std::jthread> threads;
  for (uint32_t i = 1; i <= 4; ++i) {
    threads.emplace_back([&, width = 100 * i] {
      const LaunchData data = {width, {UnitFloats(width), UnitFloats(width)}};
      for (int round = 0; round < 20; ++round) {
        cpu::ExpectSame(*kernel, RunKernel(*executable, *kernel, data),
                        cpu::RunReference(*kernel, data));
      }
    });
  }
}

}  // namespace
}  // namespace tracejit::cuda
