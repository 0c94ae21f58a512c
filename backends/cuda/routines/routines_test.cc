// Compares with the CPU's routines, on inputs for which the order of operations does not matter.

#include <dlfcn.h>

#include <array>
#include <cstring>
#include <random>
#include <tuple>
#include <vector>

#include "backends/cpu/cpu_backend.h"
#include "backends/cuda/cuda_backend.h"
#include "backends/cuda/testing/harness.h"
#include "gtest/gtest.h"
#include "ir/base/scalar.h"

namespace tracejit::cuda {
namespace {

using Kind = Routine::Kind;
using Values = std::vector<Bits>;
using Shape = std::array<uint32_t, 3>;
using enum Type;

Routine Shaped(Routine routine, Shape shape) {
  std::tie(routine.outer, routine.length, routine.inner) = std::tuple_cat(shape);
  return routine;
}

void ExpectSameAsCpu(const Routine& routine, const std::vector<Values>& inputs) {
  Backend& host = cpu::GetCpuBackend();
  std::vector<Ref<Buffer>> owners;
  std::vector<const Buffer*> on_host;
  std::vector<const Buffer*> on_device;
  for (const Values& input : inputs) {
    const Ref<Buffer> borrowed = Borrowed(routine.type, input, /*offset=*/1);
    const Ref<Buffer> copy = host.Allocate(routine.type, input.size());
    GetCudaBackend().Download(copy->data(), *borrowed, 0, copy->size());
    owners.insert(owners.end(), {borrowed, copy});
    on_device.push_back(borrowed.get());
    on_host.push_back(copy.get());
  }
  const Type type = routine.output_type();
  const Ref<Buffer> expected = host.Allocate(type, routine.output_width());
  host.Run(routine, on_host, *expected);
  const Ref<Buffer> output = Borrowed(type, Values(routine.output_width(), 1));
  GetCudaBackend().Run(routine, on_device, *output);
  const Values actual = Read(type, *output);
  for (size_t i = 0; i < actual.size(); ++i) {
    Bits wanted = 0;
    std::memcpy(&wanted, static_cast<char*>(expected->data()) + i * SizeOf(type), SizeOf(type));
    if (IsFloat(type) && ToDouble(type, actual[i]) == ToDouble(type, wanted)) continue;
    ASSERT_EQ(actual[i], wanted) << "at " << i << " of routine " << static_cast<int>(routine.kind)
                                 << " by " << Name(CombiningOp(routine.op)) << " on "
                                 << Name(routine.type) << " (" << routine.outer << ", "
                                 << routine.length << ", " << routine.inner << ")";
  }
}

class RoutinesTest : public testing::Test {
 protected:
  Values Terms(Type type, size_t count, int64_t largest) {
    if (!IsFloat(type)) return cpu::RandomValues(type, count, random_);
    Values values(count);
    for (Bits& value : values) {
      const auto magnitude = static_cast<int64_t>(1 + random_() % largest);
      value = FromInt(type, random_() % 2 == 0 ? magnitude : -magnitude);
    }
    return values;
  }

  void CheckCombining(Routine routine, Shape shape) {
    const Values input = Terms(routine.type, size_t{shape[0]} * shape[1] * shape[2],
                               routine.op == ReduceOp::kMul ? 1 : 100);
    for (const Kind kind : {Kind::kReduce, Kind::kScan}) {
      routine.kind = kind;
      ExpectSameAsCpu(Shaped(routine, shape), {input});
    }
  }

  void CheckMatmul(Routine routine, Shape shape) {
    const auto [m, k, n] = shape;
    routine.kind = Kind::kMatmul;
    ExpectSameAsCpu(Shaped(routine, shape),
                    {Terms(routine.type, size_t{routine.batch} * m * k, 3),
                     Terms(routine.type, size_t{routine.batch} * k * n, 3)});
  }

  void CheckEveryLayout(Type type, Shape shape) {
    for (const bool a : {false, true}) {
      for (const bool b : {false, true}) {
        CheckMatmul({.type = type, .transpose_a = a, .transpose_b = b, .batch = 2}, shape);
      }
    }
  }

  std::mt19937_64 random_{1};
};

TEST_F(RoutinesTest, ReducesAndScansEveryKindOfTypeByEveryOp) {
  for (const Type type : {kBool, kInt8, kUInt16, kInt32, kUInt64, kFloat16, kFloat32, kFloat64}) {
    for (const ReduceOp op : cpu::kCombiningOps) {
      if (!IsIn(type, Info(CombiningOp(op)).types)) continue;
      CheckCombining({.type = type, .op = op}, {2, 1100, 1});
    }
  }
}

TEST_F(RoutinesTest, ReducesAndScansAnyShapeInAnyDirection) {
  const std::vector<Shape> shapes = {{2, 0, 3},    {3, 0, 1},    {0, 4, 2},     {70, 1, 1},
                                     {9, 32, 1},   {9, 33, 1},   {2, 9, 75},    {2, 70, 3},
                                     {1, 1100, 2}, {3, 1024, 1}, {1, 35'000, 1}};
  for (const Shape shape : shapes) {
    for (const bool exclusive : {false, true}) {
      for (const bool reverse : {false, true}) {
        CheckCombining({Kind::kScan, kInt32, ReduceOp::kAdd, exclusive, reverse}, shape);
      }
    }
    CheckCombining({.type = kFloat16, .op = ReduceOp::kAdd}, shape);
  }
}

TEST_F(RoutinesTest, ArgsortIsStableAndPutsNanLast) {
  for (int type = 0; type < kTypeCount; ++type) {
    for (const Shape shape : {Shape{2, 0, 2}, {3, 1, 1}, {2, 50, 3}, {2, 257, 2}, {1, 2100, 1}}) {
      Routine routine = Shaped({Kind::kArgsort, static_cast<Type>(type)}, shape);
      const Values input = cpu::RandomValues(routine.type, routine.output_width(), random_);
      for (const bool reverse : {false, true}) {
        routine.reverse = reverse;
        ExpectSameAsCpu(routine, {input});
      }
    }
  }
}

TEST_F(RoutinesTest, CompressListsTruePositionsThenZerosThenTheirCount) {
  for (const uint32_t length : {0, 1, 33, 1024, 5001}) {
    for (const uint64_t percent : {0, 3, 50, 100}) {
      Values mask(length);
      for (Bits& bit : mask) bit = random_() % 100 < percent ? 1 : 0;
      ExpectSameAsCpu(Shaped({Kind::kCompress, kBool}, {1, length, 1}), {mask});
    }
  }
}

TEST_F(RoutinesTest, MultipliesMatricesOfAnyShapeAndLayout) {
  const std::vector<Shape> shapes = {{0, 3, 3},   {3, 0, 3},    {3, 3, 3},    {1, 700, 1},
                                     {9, 301, 2}, {65, 17, 70}, {16, 260, 17}};
  for (const Shape shape : shapes) CheckEveryLayout(kInt32, shape);
  for (const Type type : {kInt8, kUInt16, kInt64, kFloat16, kFloat32, kFloat64}) {
    for (const Shape shape : {Shape{5, 2, 4}, {2, 300, 2}, {17, 20, 33}}) {
      CheckMatmul({.type = type}, shape);
    }
  }
}

TEST_F(RoutinesTest, MultipliesThinMatricesWithAWarpForEachSum) {
  for (const Shape shape : {Shape{37, 45, 1}, {1, 32, 40}, {3, 70, 19}, {1, 9000, 2}}) {
    CheckEveryLayout(kInt32, shape);
  }
}

TEST_F(RoutinesTest, GivesFloatProductsToCublasThoughTheyAreThin) {
  const std::vector<Shape> shapes = {{17, 20, 33}, {300, 20, 1}, {1, 70, 64}, {2, 1500, 3}};
  for (const Shape shape : shapes) CheckEveryLayout(kFloat32, shape);
  void* library = dlopen("libcublas.so.11", RTLD_NOW | RTLD_NOLOAD);
  void* count = library != nullptr ? dlsym(library, "FakeCublasProductCount") : nullptr;
  if (count == nullptr) GTEST_SKIP() << "only the stand-in for cuBLAS counts its products";
  EXPECT_GE(reinterpret_cast<int (*)()>(count)(), 4 * shapes.size());
}

}  // namespace
}  // namespace tracejit::cuda
