#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <random>
#include <vector>

#include "backends/cpu/kernel_call.h"
#include "backends/cpu/simd/instruction_set.h"
#include "backends/cpu/testing/sketch.h"
#include "gtest/gtest.h"
#include "ir/base/op.h"
#include "ir/base/scalar.h"
#include "ir/base/type.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu {
namespace {

constexpr uint32_t kWidth = 2500;

class VectorHandlersTest : public testing::TestWithParam<InstructionSet> {
 protected:
  void SetUp() override {
    if (GetParam() > HostInstructionSet()) GTEST_SKIP() << "The processor lacks the instructions.";
  }

  // Edge cases, small numbers and arbitrary bits.
  Bits Sample(Type type) {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    constexpr std::array kEdges = {0.0,    -0.0,   1.0,     -1.0,      0.5,        2.5,
                                   0x1p31, 0x1p32, -0x1p31, 0x1p63,    0x1p64,     -0x1p63,
                                   1e-40,  1e-310, 65520.0, kInfinity, -kInfinity, double{NAN}};
    if (type == Type::kBool) return random_() & 1;
    switch (random_() % 3) {
      case 0: return FromDouble(type, kEdges[random_() % kEdges.size()]);
      case 1: return FromInt(type, static_cast<int64_t>(random_() % 80) - 10);
      default: return random_() >> (64 - 8 * SizeOf(type));
    }
  }

  // Runs the op on loads, with the operand at `constant`, if any, a splat instead.
  void Check(Op op, Type type, Type result, int constant) {
    Sketch sketch(kWidth);
    std::array<ValueId, 3> ids = {kNoValue, kNoValue, kNoValue};
    std::vector<std::array<Bits, 3>> values(kWidth);
    for (int i = 0; i < Info(op).arity; ++i) {
      const Type own = op == Op::kSelect && i == 0 ? Type::kBool : type;
      const Bits fixed = Sample(own);
      for (auto& lane : values) lane[i] = i == constant ? fixed : Sample(own);
      ids[i] = i == constant ? sketch.Varying(sketch.Literal(own, fixed))
                             : sketch.Load(own, [&](uint32_t lane) { return values[lane][i]; });
    }
    const uint32_t out = sketch.Store(sketch.Emit(op, result, false, {ids[0], ids[1], ids[2]}));
    sketch.Run(GetParam());
    for (uint32_t lane = 0; lane < kWidth; ++lane) {
      const auto [a, b, c] = values[lane];
      const Bits expected = ApplyPrimitive(op, type, result, a, b, c);
      const Bits actual = sketch.At(out, lane);
      if (std::isnan(ToDouble(result, expected)) && std::isnan(ToDouble(result, actual))) continue;
      ASSERT_EQ(actual, expected) << Name(op) << " from " << Name(type) << " to " << Name(result)
                                  << " of " << a << ", " << b << ", " << c;
    }
  }

  // The partial of lanes [begin, end) in slot 0, as kernel_call.h words it.
  static Bits Partial(const Sketch& sketch, ReduceOp op, uint32_t begin, uint32_t end) {
    const Type type = sketch.kernel.buffers[0].type;
    std::array<Bits, kAccumulators> totals;
    totals.fill(Identity(op, type));
    const auto add = [&](Bits& total, Bits value) {
      total = ApplyPrimitive(CombiningOp(op), type, type, total, value);
    };
    for (uint32_t i = begin; i < end; ++i) add(totals[i % kAccumulators], sketch.At(0, i));
    for (size_t step = kAccumulators / 2; step > 0; step /= 2) {
      for (size_t i = 0; i < step; ++i) add(totals[i], totals[i + step]);
    }
    return totals[0];
  }

  std::mt19937_64 random_{1};
};

std::vector<Type> TypesIn(TypeClass set) {
  std::vector<Type> types;
  for (int i = 0; i < kTypeCount; ++i) {
    if (IsIn(static_cast<Type>(i), set)) types.push_back(static_cast<Type>(i));
  }
  return types;
}

TEST_P(VectorHandlersTest, PrimitivesMatchTheirScalarDefinition) {
  for (int i = 0; i < kOpCount; ++i) {
    const auto op = static_cast<Op>(i);
    if (Info(op).kind != OpKind::kPrimitive || IsConversion(op)) continue;
    for (const Type type : TypesIn(Info(op).types)) {
      if (type == Type::kFloat16 && op != Op::kSelect) continue;
      for (int constant = -1; constant < Info(op).arity; ++constant) {
        Check(op, type, IsComparison(op) ? Type::kBool : type, constant);
      }
    }
  }
}

TEST_P(VectorHandlersTest, ConversionsMatchTheirScalarDefinition) {
  for (const Type from : TypesIn(kAllTypes)) {
    for (const Type to : TypesIn(kAllTypes)) {
      if ((from != Type::kFloat16 && to != Type::kFloat16) || from == Type::kFloat32 ||
          to == Type::kFloat32) {
        Check(Op::kCast, from, to, -1);
      }
      if (SizeOf(from) == SizeOf(to) && from != Type::kBool && to != Type::kBool) {
        Check(Op::kBitcast, from, to, -1);
      }
    }
  }
}

TEST_P(VectorHandlersTest, ReductionsKeepTheirOrderForAnyBlockAndChunk) {
  for (const ReduceOp op : {ReduceOp::kAdd, ReduceOp::kMul, ReduceOp::kMin, ReduceOp::kMax,
                            ReduceOp::kAnd, ReduceOp::kOr}) {
    for (const Type type : TypesIn(Info(CombiningOp(op)).types)) {
      if (type == Type::kFloat16) continue;
      for (int variant = 0; variant < 3; ++variant) {
        Sketch sketch(kWidth);
        const ValueId value = sketch.Load(type, [&](uint32_t) {
          const double near_one = std::uniform_real_distribution(0.5, 1.7)(random_);
          return IsFloat(type) ? FromDouble(type, near_one) : Sample(type);
        });
        sketch.Reduce(ReduceOp::kOr, sketch.Valid());
        sketch.Reduce(op, value);
        if (variant == 1) sketch.kernel.scratch.push_back({Type::kFloat32, 10'000});
        if (variant == 2) {
          sketch.Control(Op::kRepeat);
          sketch.Control(Op::kBreakUnless, {sketch.Literal(Type::kBool, 0)});
          sketch.Control(Op::kEndRepeat);
        }
        const uint32_t chunk = sketch.call.begin = ChunkLanes(sketch.kernel);
        sketch.Run(GetParam());
        for (uint32_t begin = chunk, c = 0; begin < kWidth; begin += chunk, ++c) {
          ASSERT_EQ(sketch.partials[size_t{2} * c], 1);
          ASSERT_EQ(sketch.partials[size_t{2} * c + 1],
                    Partial(sketch, op, begin, std::min(begin + chunk, kWidth)))
              << Name(CombiningOp(op)) << " of " << Name(type) << ", variant " << variant;
        }
      }
    }
  }
}

TEST_P(VectorHandlersTest, ArgumentsUniformLoadsAndLaneMaximaReachEveryLane) {
  for (const Type type : TypesIn(kInts)) {
    Sketch sketch(48);
    const ValueId value = sketch.Load(type, [&](uint32_t i) { return FromInt(type, 90 - i % 47); });
    sketch.kernel.argument_count = 2;
    sketch.arguments = {0, 7};
    const ValueId argument = sketch.Emit(Op::kArgument, type, true, {}, 1);
    const ValueId first = sketch.Emit(Op::kLoad, type, true, {}, 0);
    const ValueId shifted = sketch.Apply(Op::kAdd, value, sketch.Convert(type, sketch.Lane()));
    const uint32_t sum = sketch.Store(sketch.Apply(Op::kAdd, argument, first));
    sketch.Run(GetParam());
    for (uint32_t i = 0; i < 48; ++i) EXPECT_EQ(sketch.At(sum, i), 97);
    const ValueId less = sketch.Apply(Op::kSub, shifted, sketch.Constant(type, 80));
    const uint32_t largest = sketch.Store(sketch.Emit(Op::kLaneMax, type, true, {less}));
    sketch.Run(GetParam());
    for (uint32_t i = 0; i < 48; ++i) EXPECT_EQ(sketch.At(largest, i), 57);
  }
}

TEST_P(VectorHandlersTest, EachLaneHasItsOwnScratchArray) {
  for (const Type type : TypesIn(kNumbers)) {
    Sketch sketch(kWidth);
    sketch.kernel.scratch = {{Type::kInt8, 3}, {type, 4}};
    const auto number = [&](uint32_t i, int row) { return FromInt(type, i % 50 + row); };
    const auto store = [&](int row, ValueId index, ValueId mask) {
      const ValueId value = sketch.Load(type, [&](uint32_t i) { return number(i, row); });
      sketch.Emit(Op::kScratchStore, type, false, {value, index, mask}, 1);
    };
    const auto load = [&](ValueId index, ValueId mask) {
      return sketch.Store(sketch.Emit(Op::kScratchLoad, type, false, {index, mask}, 1));
    };
    const ValueId mask = sketch.Load(Type::kBool, [](uint32_t i) { return i % 3 == 0; });
    const ValueId active = sketch.Apply(Op::kAnd, mask, sketch.Valid());
    const ValueId index = sketch.Apply(Op::kMod, sketch.Lane(), sketch.Constant(Type::kUInt32, 4));
    for (int row = 0; row < 4; ++row) store(row, sketch.Literal(Type::kUInt32, row), kNoValue);
    store(10, sketch.Literal(Type::kUInt32, 2), active);
    const uint32_t by_lane = load(index, kNoValue);
    store(20, index, active);
    const uint32_t by_row = load(sketch.Literal(Type::kUInt32, 1), active);
    const uint32_t masked = load(index, active);
    sketch.Run(GetParam());
    for (uint32_t i = 0; i < kWidth; ++i) {
      ASSERT_EQ(sketch.At(by_lane, i), number(i, i % 12 == 6 ? 10 : i % 4));
      ASSERT_EQ(sketch.At(by_row, i), i % 3 != 0 ? 0 : number(i, i % 4 == 1 ? 20 : 1));
      ASSERT_EQ(sketch.At(masked, i), i % 3 != 0 ? 0 : number(i, 20));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(All, VectorHandlersTest,
                         testing::Values(InstructionSet::kBaseline, InstructionSet::kAvx2,
                                         InstructionSet::kAvx512));

}  // namespace
}  // namespace tracejit::cpu
