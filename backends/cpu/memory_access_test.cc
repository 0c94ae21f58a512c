// Reductions, threads and the bounds of buffers, in both tiers.

#include <sys/mman.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "backends/cpu/cpu_executable.h"
#include "backends/cpu/memory/allocator.h"
#include "backends/cpu/testing/harness.h"
#include "backends/cpu/testing/kernel_builder.h"
#include "backends/cpu/testing/sample_kernels.h"
#include "gtest/gtest.h"
#include "ir/base/scalar.h"

namespace tracejit::cpu {
namespace {

using Access = BufferUse::Access;
using enum Type;

TEST(ReductionTest, FollowsTheFixedOrderAtEveryWidth) {
  KernelBuilder k;
  const std::vector<Type> types = {kBool, kInt8, kUInt16, kInt32, kUInt64, kFloat32, kFloat64};
  std::vector<ValueId> inputs;
  inputs.reserve(types.size());
  for (const Type type : types) inputs.push_back(k.Input(type));
  for (const ValueId input : inputs) {
    for (const ReduceOp op : kCombiningOps) {
      if (IsIn(k.TypeOf(input), Info(CombiningOp(op)).types)) k.Reduce(op, input);
    }
  }
  std::mt19937_64 random(4);
  std::vector<LaunchData> launches;
  for (const uint32_t width : {0, 1, 17, 1024, 1025, 7000}) {
    launches.push_back({.width = width});
    for (const Type type : types)
      launches.back().buffers.push_back(RandomValues(type, width, random));
  }
  ExpectAllMatchReference(k.Finish(), launches);
}

TEST(ReductionTest, DoesNotDependOnTheThreadCount) {
  const auto kernel = samples::SquaredDistance();
  const uint32_t width = 700001;
  const LaunchData data = {width, {UnitFloats(width), std::vector<Bits>(width)}};
  const LaunchData expected = RunReference(*kernel, data);
  ThreadPool pool(1);
  for (const InstructionSet instructions : InstructionSets()) {
    const auto executable = MakeExecutable(kernel, pool, nullptr, {instructions});
    for (const int threads : {1, 2, 7}) {
      pool.Resize(threads);
      for (const Tier tier : {Tier::kInterpreter, Tier::kCompiled}) {
        ExpectSame(*kernel, RunKernel(*executable, *kernel, data, {tier}), expected);
      }
    }
  }
}

// The work makes the launch worth several threads even if they must use atomics.
ValueId SlowOne(KernelBuilder& k, ValueId index) {
  ValueId value = k.Convert(kUInt64, index);
  const ValueId divisor = k.Apply(Op::kOr, value, k.Literal(kUInt64, 1));
  for (int i = 0; i < 12; ++i) value = k.Apply(Op::kDiv, value, divisor);
  return k.Convert(kUInt32, k.Apply(Op::kOr, value, k.Literal(kUInt64, 1)));
}

TEST(ThreadsTest, CombiningScattersLoseNoUpdate) {
  std::mt19937_64 random(5);
  // Small targets get private copies, and large ones or those that are also read get atomics.
  for (const Access access : {Access::kCombine, Access::kUpdate}) {
    for (const Type type : {kUInt8, kInt32, kFloat32, kFloat64}) {
      KernelBuilder k;
      const ValueId index = k.Input(kUInt32);
      const ValueId active = k.Input(kBool);
      const ValueId mask = k.Apply(Op::kAnd, active, k.Valid());
      const ValueId one = k.Convert(type, SlowOne(k, index));
      const uint32_t sums = k.AddBuffer(type, access, ReduceOp::kAdd);
      k.Scatter(sums, ReduceOp::kAdd, one, index, mask, type == kFloat32 ? kStructured : 0);
      k.Scatter(sums, ReduceOp::kAdd, one, k.UInt(1), mask);
      k.Scatter(k.AddBuffer(type, access, ReduceOp::kMax), ReduceOp::kMax,
                k.Convert(type, k.Lane()), index, mask);
      LaunchData data = IndexedLanes(40001, random);
      data.buffers.emplace_back(kTableSize + 1, FromDouble(type, -0.0));
      data.buffers.emplace_back(kTableSize + 1, FromDouble(type, 3));
      ExpectAllMatchReference(k.Finish(), {data});
    }
  }
}

TEST(ThreadsTest, ACounterHandsOutEachNumberOnce) {
  const uint32_t width = 50001;
  KernelBuilder k;
  const uint32_t counters = k.AddBuffer(kUInt32, Access::kUpdate);
  const ValueId one = SlowOne(k, k.Lane());
  const ValueId valid = k.Valid();
  k.Output(k.Atomic(counters, AtomicOp::kAdd, one, k.UInt(0), valid));
  k.Output(k.Atomic(counters, AtomicOp::kAdd, one, one, valid));
  const auto kernel = k.Finish();
  std::vector<Bits> numbers(width);
  std::iota(numbers.begin(), numbers.end(), 0);
  const auto executable = MakeExecutable(kernel, TestPool(), nullptr);
  for (const Tier tier : {Tier::kInterpreter, Tier::kCompiled}) {
    LaunchData result = RunKernel(*executable, *kernel, {width, {{0, 0}}}, {tier});
    EXPECT_EQ(result.buffers[0], std::vector<Bits>(2, width));
    for (const int slot : {1, 2}) {
      std::ranges::sort(result.buffers[slot]);
      EXPECT_EQ(result.buffers[slot], numbers);
    }
  }
}

TEST(ThreadsTest, DeterministicFloatScattersAgreeOnEveryTierAndHost) {
  KernelBuilder k;
  const ValueId x = k.Input(kFloat32);
  const uint32_t bins = k.AddBuffer(kFloat32, Access::kCombine, ReduceOp::kAdd);
  const ValueId valid = k.Valid();
  const ValueId lane = k.Lane();
  for (const uint32_t count : {3, 5}) {
    k.Scatter(bins, ReduceOp::kAdd, x, k.Apply(Op::kMod, lane, k.UInt(count)), valid);
  }
  const auto kernel = k.Finish();
  const uint32_t width = 100000;
  LaunchData data = {width, {UnitFloats(width), std::vector<Bits>(5)}};
  // Terms that cancel keep the order of the lanes. blocked_sum_test.cc has those that do not.
  for (Bits& term : data.buffers[0])
    term = FromDouble(kFloat32, ToDouble(kFloat32, term) / 3 - 1.0 / 6);
  LaunchData expected = data;
  for (uint32_t packet = 0; packet < width; packet += 16) {
    for (const uint32_t count : {3, 5}) {
      for (uint32_t i = packet; i < packet + 16; ++i) {
        Bits& bin = expected.buffers[1][i % count];
        bin = ApplyPrimitive(Op::kAdd, kFloat32, kFloat32, bin, data.buffers[0][i]);
      }
    }
  }
  for (const InstructionSet instructions : InstructionSets()) {
    const auto executable = MakeExecutable(kernel, TestPool(), nullptr, {instructions});
    for (const Tier tier : {Tier::kInterpreter, Tier::kCompiled}) {
      ExpectSame(*kernel, RunKernel(*executable, *kernel, data, {tier, true}), expected);
    }
  }
}

TEST(BoundsTest, ASiteKeepsItsLowestBadIndex) {
  std::vector<Bits> x = UnitFloats(5000);
  x[77] = FromDouble(kFloat32, 3);
  x[4999] = FromDouble(kFloat32, 2);
  // Many look-ups go through shared helpers.
  for (const int count : {2, 40}) {
    ExpectAllMatchReference(samples::Lookup(100, count), {{5000, {x, UnitFloats(100)}}});
  }
}

TEST(BoundsTest, AnEmptySourceIsNeverRead) {
  KernelBuilder k;
  const uint32_t source = k.AddBuffer(kFloat32, Access::kRead);
  const ValueId size = k.Argument(kUInt32);
  const ValueId lane = k.Lane();
  k.Output(k.Gather(source, lane, k.Apply(Op::kLt, lane, size)));
  k.Output(k.Gather(source, size, k.Apply(Op::kLt, size, size)));
  ExpectAllMatchReference(k.Finish(), {{.width = 20, .arguments = {0}}});
}

TEST(BoundsTest, ABorrowedBufferIsLoadedAndGatheredUpToItsEnd) {
  KernelBuilder k;
  const ValueId last = k.Argument(kUInt32);
  const ValueId x = k.Input(kFloat32);
  const ValueId mirrored = k.Apply(Op::kSub, last, k.Lane());
  k.Output(k.Apply(Op::kSub, x, k.Gather(0, mirrored, k.Valid())));
  std::vector<LaunchData> launches;
  for (const uint32_t width : {1, 15, 64, 65, 1023, 1024, 1025, 66000}) {
    launches.push_back({width, {UnitFloats(width)}, {width - 1}});
  }
  ExpectAllMatchReference(k.Finish(), launches);
}

TEST(BoundsTest, IndicesPastTwoToTheThirtyFirstAreUnsigned) {
  // Only the pages that are touched take memory.
  const size_t size = size_t{kMaxWidth} * sizeof(uint32_t);
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) GTEST_SKIP() << "no room for 16 GiB of addresses";
  Buffer table(pages, size, Buffer::Origin::kOwn);
  const Ref<Buffer> output = Allocator::Get().Allocate(kUInt32, 64);
  const std::vector<Buffer*> buffers = {&table, output.get()};
  const std::atomic<uint8_t> interrupt = 0;
  for (const uint32_t stride : {1, 3}) {
    KernelBuilder k;
    const uint32_t target = k.AddBuffer(kUInt32, Access::kUpdate);
    const ValueId first = k.Argument(kUInt32);
    const ValueId lane = k.Lane();
    const ValueId index = k.Apply(Op::kAdd, first, k.Apply(Op::kMul, lane, k.UInt(stride)));
    const ValueId valid = k.Valid();
    k.Scatter(target, ReduceOp::kNone, index, index, valid, kStructured);
    k.Output(k.Gather(target, index, valid, kStructured));
    for (const InstructionSet instructions : InstructionSets()) {
      const auto executable = MakeExecutable(k.Finish(), TestPool(), nullptr, {instructions});
      for (const Tier tier : {Tier::kInterpreter, Tier::kCompiled}) {
        for (const Bits start : {(Bits{1} << 31) - 20, Bits{kMaxWidth} - 200}) {
          executable->Run({.width = 64,
                           .buffers = buffers,
                           .arguments = {&start, 1},
                           .tier = tier,
                           .interrupt = &interrupt});
          for (size_t i = 0; i < 64; ++i) {
            const size_t at = start + i * stride;
            ASSERT_EQ(std::exchange(static_cast<uint32_t*>(pages)[at], 0), at);
            ASSERT_EQ(static_cast<uint32_t*>(output->data())[i], at);
          }
        }
      }
    }
  }
  munmap(pages, size);
}

TEST(BoundsTest, TheWidestLaunchVisitsEachLaneOnce) {
  KernelBuilder k;
  const ValueId lane = k.Lane();
  k.Reduce(ReduceOp::kAdd, lane);
  k.Reduce(ReduceOp::kMax, lane);
  const auto kernel = k.Finish();
  const Bits width = kMaxWidth - 1;
  const LaunchData result =
      RunKernel(*MakeExecutable(kernel, TestPool(), nullptr), *kernel, {.width = width});
  EXPECT_EQ(result.buffers[0][0], width * (width - 1) / 2 % (Bits{1} << 32));
  EXPECT_EQ(result.buffers[1][0], width - 1);
}

}  // namespace
}  // namespace tracejit::cpu
