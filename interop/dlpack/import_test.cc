#include "interop/dlpack/import.h"

#include <gtest/gtest.h>

#include <bit>
#include <cstdlib>
#include <functional>
#include <limits>
#include <thread>
#include <vector>

#include "interop/dlpack/test_producer.h"
#include "ir/base/error.h"
#include "ir/trace/builder.h"
#include "ir/trace/memory.h"

namespace tracejit::interop {
namespace {

using Floats = std::vector<float>;

Floats Contents(TestProducer& producer) {
  return ReadFloats(Import(producer.Lend()).tensor.value.var());
}

TEST(ImportTest, ContiguousMemoryIsReadInPlace) {
  TestProducer producer({1, 2, 3, 4, 5, 6}, {2, 1, 3}, {3, 77, 1});
  const Imported imported = Import(producer.Lend());
  EXPECT_EQ(imported.tensor.shape, array::Shape({2, 1, 3}));
  EXPECT_EQ(runtime::BufferOf(imported.tensor.value.var())->data(), producer.elements.data());
}

TEST(ImportTest, StridesMayBePermutedZeroOrNegative) {
  TestProducer transposed({1, 2, 3, 4, 5, 6}, {3, 2}, {1, 3});
  EXPECT_EQ(Contents(transposed), Floats({1, 4, 2, 5, 3, 6}));
  TestProducer expanded({1, 2}, {2, 3}, {1, 0});
  EXPECT_EQ(Contents(expanded), Floats({1, 1, 1, 2, 2, 2}));
  TestProducer reversed({1, 2, 3, 4, 5, 6}, {2, 2}, {3, -2});
  reversed.managed.dl_tensor.byte_offset = 2 * sizeof(float);
  EXPECT_EQ(Contents(reversed), Floats({3, 1, 6, 4}));
}

TEST(ImportTest, AnEmptyTensorNeedsNoDataAndOneOfRankZeroNoShape) {
  TestProducer empty({}, {3, 0});
  EXPECT_EQ(Contents(empty), Floats());
  TestProducer single({7}, {});
  EXPECT_EQ(Contents(single), Floats({7}));
}

TEST(ImportTest, OtherEncodingsAreDecoded) {
  TestProducer complex({1, 2, 3, 4}, {2});
  complex.managed.dl_tensor.dtype = {kDLComplex, 64, 1};
  EXPECT_EQ(Contents(complex), Floats({1, 3, 2, 4}));

  TestProducer bfloat({std::bit_cast<float>(0xc0403fc0U)}, {2});
  bfloat.managed.dl_tensor.dtype = {kDLBfloat, 16, 1};
  EXPECT_EQ(Contents(bfloat), Floats({1.5, -3}));

  TestProducer bools({std::bit_cast<float>(0x0001fe00U)}, {3});
  bools.managed.dl_tensor.dtype = {kDLBool, 8, 1};
  const Var mask = Import(bools.Lend()).tensor.value.var();
  EXPECT_EQ(ReadFloats(trace::Cast(mask, Type::kFloat32)), Floats({0, 1, 1}));
}

TEST(ImportTest, AScatterLeavesTheProducersMemory) {
  TestProducer producer({1, 2}, {2});
  const Var written =
      trace::Scatter(ReduceOp::kNone, Import(producer.Lend()).tensor.value.var(),
                     trace::Literal(BackendId::kCpu, Type::kFloat32, 0),
                     trace::Lanes(BackendId::kCpu, 1), trace::True(BackendId::kCpu));
  EXPECT_EQ(ReadFloats(written), Floats({0, 2}));
  EXPECT_EQ(producer.elements, Floats({1, 2}));
}

TEST(ImportTest, TheLastReaderReleasesTheTensorOnItsOwnThread) {
  TestProducer producer({1, 2}, {2});
  Var pending = trace::Apply(Op::kNeg, Import(producer.Lend()).tensor.value.var());
  EXPECT_EQ(producer.releases, 0);
  std::thread([&] { pending = {}; }).join();
  EXPECT_EQ(producer.releases, 1);
}

TEST(ImportTest, ACopyReleasesTheTensorAtOnce) {
  for (const int64_t stride : {0, 1, 2}) {
    TestProducer producer({1, 2, 3}, {2}, {stride});
    const Imported copy = ImportCopy(producer.Lend());
    EXPECT_EQ(producer.releases, 1);
    producer.elements[0] = 0;
    EXPECT_EQ(ReadFloats(copy.tensor.value.var()), Floats({1, 1.0F + stride}));
  }
}

TEST(ImportTest, AMalformedTensorIsRefusedAndReleased) {
  constexpr int64_t kHuge = std::numeric_limits<int64_t>::max();
  using Managed = DLManagedTensorVersioned;
  const std::vector<std::function<void(Managed&)>> faults = {
      [](Managed& m) { m.version.major = 2; },
      [](Managed& m) { m.dl_tensor.data = nullptr; },
      [](Managed& m) { m.dl_tensor.device.device_type = kDLVulkan; },
      [](Managed& m) { m.dl_tensor.ndim = -1; },
      [](Managed& m) { m.dl_tensor.ndim = 1 << 30; },
      [](Managed& m) { m.dl_tensor.dtype.lanes = 4; },
      [](Managed& m) { m.dl_tensor.dtype.bits = 0; },
      [](Managed& m) { m.dl_tensor.dtype.code = 200; },
      [](Managed& m) { m.dl_tensor.shape = nullptr; },
      [](Managed& m) { m.dl_tensor.shape[0] = -2; },
      [](Managed& m) { m.dl_tensor.shape[0] = kHuge; },
      [](Managed& m) { m.dl_tensor.shape[0] = m.dl_tensor.shape[1] = int64_t{1} << 32; },
      [](Managed& m) { m.dl_tensor.strides[0] = kHuge; },
      [](Managed& m) { m.dl_tensor.strides[1] = -kHuge - 1; },
      [](Managed& m) { m.dl_tensor.byte_offset = ~uint64_t{0} - 3; },
  };
  for (size_t i = 0; i < faults.size(); ++i) {
    TestProducer producer({1, 2, 3, 4}, {2, 2}, {2, 1});
    faults[i](producer.managed);
    EXPECT_THROW(Import(producer.Lend()), Error) << "fault " << i;
    EXPECT_EQ(producer.releases, 1) << "fault " << i;
  }
}

TEST(ImportTest, ATensorMayHaveNoDeleter) {
  TestProducer producer({1}, {1});
  producer.managed.deleter = nullptr;
  EXPECT_EQ(Contents(producer), Floats({1}));
}

TEST(ImportDeathTest, NoDeleterRunsDuringShutdown) {
  const auto releases_after_stop = [] {
    TestProducer producer({1}, {1});
    StopReleasingForeignTensors();
    Import(producer.Lend());
    return producer.releases.load();
  };
  EXPECT_EXIT(std::_Exit(releases_after_stop()), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace tracejit::interop
