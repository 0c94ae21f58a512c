#include "backends/cpu/routines/routines.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <random>
#include <vector>

#include "backends/cpu/simd/combine.h"
#include "backends/cpu/simd/instruction_set.h"
#include "backends/cpu/threads/thread_pool.h"
#include "gtest/gtest.h"
#include "ir/base/buffer.h"
#include "ir/base/error.h"
#include "ir/base/op.h"
#include "ir/base/routine.h"
#include "ir/base/scalar.h"
#include "ir/base/type.h"

namespace tracejit::cpu {
namespace {

using Kind = Routine::Kind;
using Values = std::vector<Bits>;
using Shape = std::array<uint32_t, 3>;

// Ends at a page that cannot be touched.
class GuardedBuffer : public Buffer {
 public:
  explicit GuardedBuffer(size_t size) : Buffer(Map(size), size, Origin::kBorrowed) {}
  ~GuardedBuffer() override { munmap(bytes() + size() - Pages(size()), Pages(size()) + kPage); }
  char* bytes() const { return static_cast<char*>(data()); }

 private:
  static constexpr size_t kPage = 4096;
  static size_t Pages(size_t size) { return (size + kPage - 1) / kPage * kPage; }
  static char* Map(size_t size) {
    auto* start = static_cast<char*>(mmap(nullptr, Pages(size) + kPage, PROT_READ | PROT_WRITE,
                                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    std::memset(start, 0x5a, Pages(size));
    mprotect(start + Pages(size), kPage, PROT_NONE);
    return start + Pages(size) - size;
  }
};

Routine Make(Kind kind, Type type, Shape shape, ReduceOp op = ReduceOp::kNone) {
  return {.kind = kind,
          .type = type,
          .op = op,
          .outer = shape[0],
          .length = shape[1],
          .inner = shape[2]};
}

class RoutinesTest : public testing::Test {
 protected:
  Values Compute(const Routine& routine, const Values& a, const Values& b = {},
                 InstructionSet instructions = HostInstructionSet()) {
    const size_t size = SizeOf(routine.type);
    GuardedBuffer first(a.size() * size);
    GuardedBuffer second(b.size() * size);
    for (size_t i = 0; i < a.size(); ++i) std::memcpy(first.bytes() + i * size, &a[i], size);
    for (size_t i = 0; i < b.size(); ++i) std::memcpy(second.bytes() + i * size, &b[i], size);
    const size_t out_size = SizeOf(routine.output_type());
    Values result(routine.output_width());
    GuardedBuffer output(result.size() * out_size);
    const std::array<const Buffer*, 2> inputs = {&first, &second};
    RunRoutine(routine, {inputs.data(), routine.kind == Kind::kMatmul ? 2U : 1U}, output, pool_,
               std::min(instructions, HostInstructionSet()));
    for (size_t i = 0; i < result.size(); ++i) {
      std::memcpy(&result[i], output.bytes() + i * out_size, out_size);
    }
    return result;
  }

  // Integers whose sums, and products if `units`, are exact in any order.
  Values Exact(Type type, size_t count, bool units = false) {
    const std::array<Bits, 4> choices = {FromInt(type, 1), FromInt(type, -1),
                                         FromInt(type, units ? 1 : 0),
                                         FromInt(type, units ? 1 : 2)};
    Values values(count);
    for (Bits& value : values) value = choices[random_() % 4];
    return values;
  }

  Values Fractions(size_t count) {
    Values values(count);
    for (Bits& value : values) {
      value = FromDouble(Type::kFloat32, std::uniform_real_distribution()(random_));
    }
    return values;
  }

  // Checks a reduction and the four scans against a sequential loop.
  void CheckCombining(Type type, ReduceOp op, Shape shape) {
    SCOPED_TRACE(testing::Message() << Name(CombiningOp(op)) << " of " << Name(type) << " "
                                    << testing::PrintToString(shape));
    const auto [outer, length, inner] = shape;
    Values input = Exact(type, size_t{outer} * length * inner, op == ReduceOp::kMul);
    if (op == ReduceOp::kMin || op == ReduceOp::kMax) {
      for (Bits& value : input) value = FromInt(type, static_cast<int16_t>(random_()));
    }
    const Type wide = type == Type::kFloat16 ? Type::kFloat32 : type;
    const auto cast = [](Type from, Type to, Bits x) {
      return ApplyPrimitive(Op::kCast, from, to, x);
    };
    Values totals(size_t{outer} * inner);
    for (const bool reverse : {false, true}) {
      std::array<Values, 2> scans = {input, input};
      for (size_t line = 0; line < totals.size(); ++line) {
        Bits total = Identity(op, wide);
        for (size_t l = 0; l < length; ++l) {
          const size_t i =
              (line / inner * length + (reverse ? length - 1 - l : l)) * inner + line % inner;
          scans[1][i] = cast(wide, type, total);
          total = ApplyPrimitive(CombiningOp(op), wide, wide, total, cast(type, wide, input[i]));
          scans[0][i] = cast(wide, type, total);
        }
        totals[line] = cast(wide, type, total);
      }
      Routine scan = Make(Kind::kScan, type, shape, op);
      scan.reverse = reverse;
      EXPECT_TRUE(Compute(scan, input) == scans[0]) << "reverse: " << reverse;
      scan.exclusive = true;
      EXPECT_TRUE(Compute(scan, input) == scans[1]) << "exclusive, reverse: " << reverse;
    }
    for (const InstructionSet instructions : kInstructionSets) {
      EXPECT_TRUE(Compute(Make(Kind::kReduce, type, shape, op), input, {}, instructions) == totals);
    }
  }

  void CheckArgsort(Type type, Shape shape) {
    const auto [outer, length, inner] = shape;
    const std::array kEdges = {0.0, -0.0, double{NAN}, -double{NAN}, HUGE_VAL, -HUGE_VAL, 1.0};
    Values input(size_t{outer} * length * inner);
    for (Bits& value : input) {
      value = type == Type::kBool || random_() % 4 == 0
                  ? FromDouble(type, kEdges[random_() % kEdges.size()])
                  : random_() >> (64 - 8 * SizeOf(type));
    }
    const auto less = [&](Bits a, Bits b) {
      if (type == Type::kBool) return a < b;
      if (std::isnan(ToDouble(type, b))) return !std::isnan(ToDouble(type, a));
      return ApplyPrimitive(Op::kLt, type, Type::kBool, a, b) != 0;
    };
    Routine routine = Make(Kind::kArgsort, type, shape);
    for (const bool reverse : {false, true}) {
      routine.reverse = reverse;
      const Values result = Compute(routine, input);
      for (size_t line = 0; line < size_t{outer} * inner; ++line) {
        const auto at = [&](size_t l) {
          return (line / inner * length + l) * inner + line % inner;
        };
        // Positions in range that rise strictly in (value, position) are the stable order.
        for (size_t l = 0; l < length; ++l) ASSERT_LT(result[at(l)], length);
        for (size_t l = 1; l < length; ++l) {
          const Bits p = result[at(l - 1)];
          const Bits q = result[at(l)];
          const Bits low = input[at(reverse ? q : p)];
          const Bits high = input[at(reverse ? p : q)];
          ASSERT_TRUE(less(low, high) || (!less(high, low) && p < q))
              << Name(type) << " " << testing::PrintToString(shape) << " at " << l;
        }
      }
    }
  }

  void CheckMatmul(Type type, uint32_t batch, Shape shape) {
    const auto [m, k, n] = shape;
    const Values a = Exact(Type::kInt64, size_t{batch} * m * k);
    const Values b = Exact(Type::kInt64, size_t{batch} * k * n);
    const auto convert = [&](Values values) {
      for (Bits& value : values) value = FromInt(type, static_cast<int64_t>(value));
      return values;
    };
    Routine routine = Make(Kind::kMatmul, type, shape);
    routine.batch = batch;
    for (int layout = 0; layout < 4; ++layout) {
      routine.transpose_a = layout % 2 != 0;
      routine.transpose_b = layout / 2 != 0;
      Values c(routine.output_width());
      for (size_t index = 0; index < c.size(); ++index) {
        const size_t p = index / n / m;
        const size_t i = index / n % m;
        const size_t j = index % n;
        for (size_t l = 0; l < k; ++l) {
          c[index] += a[p * m * k + (routine.transpose_a ? l * m + i : i * k + l)] *
                      b[p * k * n + (routine.transpose_b ? j * k + l : l * n + j)];
        }
      }
      for (const InstructionSet instructions : kInstructionSets) {
        ASSERT_TRUE(Compute(routine, convert(a), convert(b), instructions) == convert(c))
            << Name(type) << " " << testing::PrintToString(shape) << ", layout " << layout;
      }
    }
  }

  static constexpr std::array kInstructionSets = {InstructionSet::kBaseline, InstructionSet::kAvx2,
                                                  InstructionSet::kAvx512};
  ThreadPool pool_{3};
  std::mt19937_64 random_{1};
};

TEST_F(RoutinesTest, ReducesAndScansEveryTypeByEveryOp) {
  for (int i = 0; i < kTypeCount * kReduceOpCount; ++i) {
    const auto type = static_cast<Type>(i % kTypeCount);
    const auto op = static_cast<ReduceOp>(i / kTypeCount);
    if (!CanCombine(op, type)) continue;
    for (const Shape shape : {Shape{2, 0, 3},
                              {3, 0, 1},
                              {0, 4, 2},
                              {2, 4, 0},
                              {5, 1, 1},
                              {37, 2, 1},
                              {37, 3, 1},
                              {37, 4, 1},
                              {3, 21, 1},
                              {2, 203, 1},
                              {3, 5, 3},
                              {2, 70, 3},
                              {2, 9, 75}}) {
      CheckCombining(type, op, shape);
    }
  }
}

TEST_F(RoutinesTest, ReducesAndScansLargeArraysOfAnyShape) {
  for (const Shape shape : {Shape{1, 200'001, 1},
                            {3, 40'000, 1},
                            {40'000, 3, 1},
                            {2, 30'001, 3},
                            {1, 2100, 63},
                            {1, 300, 1025},
                            {40, 130, 64}}) {
    CheckCombining(Type::kFloat32, ReduceOp::kAdd, shape);
    CheckCombining(Type::kInt16, ReduceOp::kMax, shape);
  }
}

TEST_F(RoutinesTest, ANanWinsAMinimum) {
  Values input = Fractions(1000);
  input[777] = FromDouble(Type::kFloat32, NAN);
  for (const Kind kind : {Kind::kReduce, Kind::kScan}) {
    const Values result = Compute(Make(kind, Type::kFloat32, {1, 1000, 1}, ReduceOp::kMin), input);
    EXPECT_TRUE(std::isnan(ToDouble(Type::kFloat32, result.back())));
  }
}

TEST_F(RoutinesTest, LongFloatSumsStayAccurate) {
  constexpr uint32_t kCount = 1 << 22;
  const Values tenths(kCount, FromDouble(Type::kFloat32, 0.1));
  for (const Kind kind : {Kind::kReduce, Kind::kScan}) {
    for (const uint32_t inner : {1, 2, 64}) {
      const uint32_t length = kCount / inner;
      const Values sums =
          Compute(Make(kind, Type::kFloat32, {1, length, inner}, ReduceOp::kAdd), tenths);
      EXPECT_NEAR(ToDouble(Type::kFloat32, sums.back()) / length, 0.1, 3e-7);
    }
  }
}

TEST_F(RoutinesTest, FloatResultsDoNotDependOnTheThreads) {
  const Values a = Fractions(300'000);
  const Values b = Fractions(300'000);
  for (const Kind kind : {Kind::kReduce, Kind::kScan, Kind::kMatmul}) {
    for (const Shape shape :
         {Shape{1, 300'000, 1}, {3, 20'000, 5}, {500, 20, 30}, {1, 300, 1000}}) {
      const Routine routine = Make(kind, Type::kFloat32, shape, ReduceOp::kAdd);
      pool_.Resize(1);
      const Values alone = Compute(routine, a, b);
      pool_.Resize(4);
      EXPECT_TRUE(Compute(routine, a, b) == alone);
    }
  }
}

TEST_F(RoutinesTest, ArgsortIsStableAndPutsNanLast) {
  for (int type = 0; type < kTypeCount; ++type) {
    for (const Shape shape :
         {Shape{2, 0, 2}, {3, 1, 1}, {4, 50, 3}, {2, 80, 1}, {2, 500, 2}, {1, 9000, 1}}) {
      CheckArgsort(static_cast<Type>(type), shape);
    }
  }
  CheckArgsort(Type::kFloat32, {1, 100'003, 2});
  CheckArgsort(Type::kInt64, {1, 100'003, 1});
  CheckArgsort(Type::kFloat64, {1000, 20, 1});
}

TEST_F(RoutinesTest, CompressListsTruePositionsThenZerosThenTheirCount) {
  for (const uint32_t length : {0, 1, 63, 64, 1000, 300'001}) {
    for (const uint64_t percent : {0, 3, 50, 100}) {
      Values mask(length);
      Values expected;
      for (uint32_t i = 0; i < length; ++i) {
        mask[i] = random_() % 100 < percent ? 1 : 0;
        if (mask[i] != 0) expected.push_back(i);
      }
      const size_t count = expected.size();
      expected.resize(length);
      expected.push_back(count);
      EXPECT_TRUE(Compute(Make(Kind::kCompress, Type::kBool, {1, length, 1}), mask) == expected);
    }
  }
}

TEST_F(RoutinesTest, MultipliesMatricesOfEveryNumericType) {
  for (int type = 1; type < kTypeCount; ++type) {
    for (const Shape shape : {Shape{0, 3, 3},
                              {3, 0, 3},
                              {3, 3, 0},
                              {1, 1, 1},
                              {3, 3, 3},
                              {5, 2, 4},
                              {2, 5, 2},
                              {7, 3, 1},
                              {1, 3, 7},
                              {9, 301, 1},
                              {1, 301, 9},
                              {7, 20, 3},
                              {8, 1, 8},
                              {13, 17, 91}}) {
      CheckMatmul(static_cast<Type>(type), 2, shape);
    }
  }
}

TEST_F(RoutinesTest, MultipliesAtEveryNumberOfColumns) {
  for (uint32_t n = 2; n <= 100; ++n) {
    for (const Type type : {Type::kFloat32, Type::kFloat64})
      CheckMatmul(type, 1, {n % 13 + 2, 19, n});
  }
  // Sums that are added to in a second pass, where a panel's last vectors overlap.
  for (const uint32_t n : {5, 20, 131}) CheckMatmul(Type::kFloat32, 1, {17'000 / n, 390, n});
}

TEST_F(RoutinesTest, MultipliesTallMatricesByAFewColumns) {
  for (const Type type : {Type::kFloat32, Type::kFloat64, Type::kInt32, Type::kUInt8}) {
    for (uint32_t k = 15; k <= 130; k += k < 35 ? 1 : 31)
      CheckMatmul(type, 2, {k + 1, k, k % 4 + 1});
  }
  CheckMatmul(Type::kFloat32, 1, {5003, 40, 2});
  CheckMatmul(Type::kFloat32, 1, {3, 5003, 130});
}

// A worker may get the short last piece of the rows, which does not copy b, before any other.
TEST_F(RoutinesTest, MultipliesWhicheverPiecesAWorkerGets) {
  for (int round = 0; round < 40; ++round) {
    for (const Shape shape : {Shape{16, 128, 256}, {27, 256, 128}})
      CheckMatmul(Type::kFloat32, 1, shape);
  }
}

TEST_F(RoutinesTest, MultipliesAcrossBlocksAndThreads) {
  for (const Type type : {Type::kFloat32, Type::kFloat64}) {
    for (const Shape shape : {Shape{101, 400, 290},
                              {1, 70'000, 1},
                              {3, 10'000, 5},
                              {1100, 130, 1},
                              {1, 130, 1100},
                              {30'000, 3, 3},
                              {1, 7000, 3}}) {
      CheckMatmul(type, 1, shape);
    }
    CheckMatmul(type, 3000, {4, 4, 4});
    CheckMatmul(type, 300, {8, 8, 8});
    CheckMatmul(type, 3, {2, 7000, 2});
  }
}

TEST_F(RoutinesTest, RefusesWhatDoesNotFit) {
  const Values four(4);
  EXPECT_THROW(Compute(Make(Kind::kReduce, Type::kFloat32, {1, 5, 1}, ReduceOp::kAdd), four),
               Error);
  EXPECT_THROW(Compute(Make(Kind::kScan, Type::kFloat32, {1, 4, 1}, ReduceOp::kOr), four), Error);
  EXPECT_THROW(Compute(Make(Kind::kMatmul, Type::kBool, {2, 2, 2}), four, four), Error);
}

}  // namespace
}  // namespace tracejit::cpu
