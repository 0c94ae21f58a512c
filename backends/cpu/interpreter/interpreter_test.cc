#include "backends/cpu/interpreter/interpreter.h"

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <thread>
#include <vector>

#include "backends/cpu/kernel_call.h"
#include "backends/cpu/memory/allocator.h"
#include "backends/cpu/testing/sketch.h"
#include "gtest/gtest.h"
#include "ir/base/op.h"
#include "ir/base/scalar.h"
#include "ir/base/type.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu {
namespace {

using Access = BufferUse::Access;

constexpr Type kIndex = Type::kUInt32;
constexpr uint32_t kWidth = 1500;

// Consecutive, then equal, then scattered.
uint32_t IndexOf(uint32_t lane) { return lane < 100 ? lane : lane < 200 ? 5 : lane * 37 % 101; }
bool IsActive(uint32_t lane) { return lane < 700 || lane % 3 == 0; }

ValueId Mask(Sketch& sketch) {
  return sketch.Apply(Op::kAnd, sketch.Load(Type::kBool, IsActive), sketch.Valid());
}

// Inactive lanes point far outside of any buffer.
ValueId Index(Sketch& sketch) {
  return sketch.Load(kIndex, [](uint32_t i) { return IsActive(i) ? IndexOf(i) : ~uint32_t{0}; });
}

TEST(InterpreterTest, GathersActiveLanesOnly) {
  for (const Type type : {Type::kInt8, Type::kFloat16, Type::kFloat32, Type::kInt64}) {
    for (const uint8_t mode : {uint8_t{0}, kStructured}) {
      Sketch sketch(kWidth);
      sketch.Load(type, [&](uint32_t i) { return FromInt(type, i + 1); });
      const uint32_t varying = sketch.Store(
          sketch.Emit(Op::kGather, type, false, {Index(sketch), Mask(sketch)}, 0, mode));
      const uint32_t uniform = sketch.Store(sketch.Emit(
          Op::kGather, type, true, {sketch.Literal(kIndex, 8), sketch.Literal(Type::kBool, 1)}));
      sketch.Run();
      for (uint32_t i = 0; i < kWidth; ++i) {
        ASSERT_EQ(sketch.At(varying, i), IsActive(i) ? FromInt(type, IndexOf(i) + 1) : 0);
        ASSERT_EQ(sketch.At(uniform, i), FromInt(type, 9));
      }
    }
  }
}

TEST(InterpreterTest, ScattersAsASequentialLoopWould) {
  for (int variant = 0; variant < 8 * kTypeCount * 7; ++variant) {
    const auto op = static_cast<ReduceOp>(variant % 7);
    const auto type = static_cast<Type>(variant / 7 % kTypeCount);
    const int flags = variant / 7 / kTypeCount;
    if (op != ReduceOp::kNone && !IsIn(type, Info(CombiningOp(op)).types)) continue;
    const bool one_element = (flags & 1) != 0;
    Sketch sketch(kWidth);
    const uint32_t target = sketch.AddBuffer({type, Access::kUpdate}, 101);
    sketch.shared[target] = flags & 2;
    const auto value = [&](uint32_t i) { return FromInt(type, i % 89 == 0 ? -1 : i % 4 + 1); };
    const ValueId index = one_element ? sketch.Literal(kIndex, 3) : Index(sketch);
    sketch.Emit(Op::kScatter, type, false, {sketch.Load(type, value), index, Mask(sketch)}, target,
                static_cast<uint8_t>(op) | ((flags & 4) != 0 ? kStructured : 0));
    sketch.call.ordered = op == ReduceOp::kMul && IsFloat(type);
    sketch.Run();
    std::vector<Bits> expected(101);
    for (uint32_t i = 0; i < kWidth; ++i) {
      if (!IsActive(i)) continue;
      Bits& element = expected[one_element ? 3 : IndexOf(i)];
      element = op == ReduceOp::kNone
                    ? value(i)
                    : ApplyPrimitive(CombiningOp(op), type, type, element, value(i));
    }
    for (size_t i = 0; i < 101; ++i) ASSERT_EQ(sketch.At(target, i), expected[i]) << variant;
  }
}

TEST(InterpreterTest, OrderedCallsInterleaveWritesBySixteenLanes) {
  Sketch sketch(40);
  const uint32_t counter = sketch.AddBuffer({kIndex, Access::kUpdate}, 1);
  const auto draw = [&] {
    return sketch.Store(sketch.Emit(
        Op::kAtomic, kIndex, false,
        {sketch.Constant(kIndex, 1), sketch.Literal(kIndex, 0), sketch.Valid()}, counter));
  };
  const uint32_t first = draw();
  const uint32_t second = draw();
  sketch.call.ordered = true;
  sketch.Run();
  for (uint32_t i = 0; i < 40; ++i) {
    EXPECT_EQ(sketch.At(first, i), i / 16 * 32 + i % 16);
    EXPECT_EQ(sketch.At(second, i), sketch.At(first, i) + (i < 32 ? 16 : 8));
  }
}

TEST(InterpreterTest, AtomicsGiveOldValuesInLaneOrder) {
  for (const AtomicOp op : {AtomicOp::kAdd, AtomicOp::kExchange, AtomicOp::kCompareExchange}) {
    for (const Type type : {Type::kInt8, Type::kFloat16, Type::kInt32, Type::kFloat64}) {
      Sketch sketch(kWidth);
      const uint32_t target = sketch.AddBuffer({type, Access::kUpdate}, 101);
      sketch.shared[target] = SizeOf(type) % 4;
      const auto value = [&](uint32_t i) { return FromInt(type, i % 3); };
      const auto guess = [&](uint32_t i) { return FromInt(type, i % 2); };
      const ValueId fourth = op == AtomicOp::kCompareExchange ? sketch.Load(type, guess) : kNoValue;
      const uint32_t old = sketch.Store(sketch.Emit(
          Op::kAtomic, type, false, {sketch.Load(type, value), Index(sketch), Mask(sketch), fourth},
          target, static_cast<uint8_t>(op)));
      sketch.Run();
      std::vector<Bits> expected(101);
      for (uint32_t i = 0; i < kWidth; ++i) {
        Bits& element = expected[IndexOf(i)];
        ASSERT_EQ(sketch.At(old, i), IsActive(i) ? element : 0);
        if (!IsActive(i) || (op == AtomicOp::kCompareExchange && element != guess(i))) continue;
        element = op == AtomicOp::kAdd ? ApplyPrimitive(Op::kAdd, type, type, element, value(i))
                                       : value(i);
      }
    }
  }
}

TEST(InterpreterTest, ThreadsLoseNoUpdatesToASharedBuffer) {
  Sketch sketch(1 << 16);
  const uint32_t bins = sketch.AddBuffer({Type::kFloat32, Access::kCombine, ReduceOp::kAdd}, 2);
  sketch.shared[bins] = 1;
  const ValueId index = sketch.Apply(Op::kAnd, sketch.Lane(), sketch.Constant(kIndex, 1));
  sketch.Emit(Op::kScatter, Type::kFloat32, false,
              {sketch.Constant(Type::kFloat32, 1), index, sketch.Valid()}, bins,
              static_cast<uint8_t>(ReduceOp::kAdd));
  const std::unique_ptr<Interpreter> interpreter = sketch.Prepare();
  const Ref<Buffer> scratch = Allocator::Get().AllocateBytes(interpreter->scratch_bytes());
  KernelCall other = sketch.call;
  other.scratch = static_cast<std::byte*>(scratch->data());
  other.begin = sketch.call.end = 1 << 15;
  std::thread thread([&] { interpreter->Run(other); });
  interpreter->Run(sketch.call);
  thread.join();
  EXPECT_EQ(sketch.Data<float>(bins)[0], 1 << 15);
  EXPECT_EQ(sketch.Data<float>(bins)[1], 1 << 15);
}

TEST(InterpreterTest, ReportsTheLowestActiveIndex) {
  Sketch sketch(kWidth);
  sketch.kernel.site_count = 2;
  const ValueId index = sketch.Apply(Op::kSub, sketch.Constant(kIndex, 5000), sketch.Lane());
  sketch.Emit(Op::kReport, kIndex, false, {index, sketch.Literal(Type::kBool, 0)}, 0);
  sketch.Emit(Op::kReport, kIndex, false, {index, Mask(sketch)}, 1);
  sketch.Run();
  EXPECT_EQ(sketch.faults, (std::vector<uint64_t>{~uint64_t{0}, 5000 - 1497}));
}

TEST(InterpreterTest, LanesLeaveALoopOneByOne) {
  Sketch sketch(kWidth);
  const ValueId one = sketch.Constant(kIndex, 1);
  sketch.StartBody();
  const ValueId rest = sketch.Variable(sketch.Lane());
  const ValueId steps = sketch.Variable(sketch.Constant(kIndex, 0));
  sketch.Control(Op::kRepeat);
  const ValueId active = sketch.Convert(Type::kBool, sketch.Get(rest));
  sketch.Control(Op::kBreakUnless, {sketch.Emit(Op::kAny, Type::kBool, true, {active})});
  sketch.Set(rest, sketch.Apply(Op::kShr, sketch.Get(rest), one));
  const ValueId before = sketch.Get(steps);
  sketch.Set(steps, sketch.Apply(Op::kSelect, active, sketch.Apply(Op::kAdd, before, one), before));
  sketch.Control(Op::kEndRepeat);
  const uint32_t out = sketch.Store(sketch.Get(steps));
  sketch.Run();
  for (uint32_t i = 0; i < kWidth; ++i) ASSERT_EQ(sketch.At(out, i), std::bit_width(i));
}

TEST(InterpreterTest, AnEndlessLoopCanBeAbandonedOrInterrupted) {
  Sketch sketch(kWidth);
  sketch.Control(Op::kRepeat);
  sketch.Control(Op::kBreakUnless, {sketch.Literal(Type::kBool, 1)});
  sketch.Control(Op::kEndRepeat);
  sketch.call.should_abandon = [](void*) { return true; };
  EXPECT_FALSE(sketch.Run());
  sketch.call.context = &sketch;
  sketch.call.should_abandon = [](void* context) {
    static_cast<Sketch*>(context)->interrupt = 1;
    return false;
  };
  EXPECT_TRUE(sketch.Run());
}

TEST(InterpreterTest, AScalarKernelHasEachEffectOnce) {
  constexpr Type kFloat = Type::kFloat64;
  Sketch sketch(1);
  sketch.kernel.scalar = true;
  sketch.kernel.scratch = {{kFloat, 3}};
  const uint32_t target = sketch.AddBuffer({kFloat, Access::kUpdate}, 1);
  const ValueId value = sketch.Load(kFloat, [](uint32_t) { return FromDouble(kFloat, 1.5); });
  const std::initializer_list<ValueId> update = {value, sketch.Lane(), sketch.Valid()};
  sketch.Emit(Op::kScatter, kFloat, true, update, target, static_cast<uint8_t>(ReduceOp::kAdd));
  const ValueId old = sketch.Emit(Op::kAtomic, kFloat, true, update, target);
  const ValueId row = sketch.Literal(kIndex, 2);
  sketch.Emit(Op::kScratchStore, kFloat, true, {old, row});
  const ValueId loaded = sketch.Emit(Op::kScratchLoad, kFloat, true, {row});
  const uint32_t out = sketch.Store(sketch.Apply(Op::kMul, loaded, value));
  sketch.Reduce(ReduceOp::kAdd, loaded);
  sketch.Run();
  EXPECT_EQ(sketch.Data<double>(target)[0], 3);
  EXPECT_EQ(sketch.Data<double>(out)[0], 2.25);
  EXPECT_EQ(sketch.partials[0], FromDouble(kFloat, 1.5));
}

TEST(InterpreterTest, LoadsLanesFromTheirStandIn) {
  Sketch sketch(3);
  const uint32_t out = sketch.Store(sketch.Load(kIndex, [](uint32_t) { return 1; }));
  const std::unique_ptr<Interpreter> interpreter = sketch.Prepare();
  std::vector<uint32_t> padded(64, 2);
  const std::vector<void*> lane_buffers = {padded.data(), nullptr};
  sketch.call.lane_buffers = lane_buffers.data();
  interpreter->Run(sketch.call);
  EXPECT_EQ(sketch.At(out, 2), 2);
}

TEST(InterpreterTest, ScratchGrowsWithNeitherLengthNorBlock) {
  Sketch chain(1);
  ValueId value = chain.Lane();
  for (int i = 0; i < 20'000; ++i) value = chain.Apply(Op::kMul, value, value);
  chain.Store(value);
  EXPECT_LE(chain.Prepare()->scratch_bytes(), 8 << 10);
  chain.kernel.scratch = {{Type::kFloat32, 16 << 10}};
  EXPECT_LE(chain.Prepare()->scratch_bytes(), 17 * (64 << 10));
}

}  // namespace
}  // namespace tracejit::cpu
