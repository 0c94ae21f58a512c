#include "backends/cpu/cpu_backend.h"

#include <xmmintrin.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <numeric>
#include <vector>

#include "backends/cpu/testing/sample_kernels.h"
#include "gtest/gtest.h"
#include "ir/base/scalar.h"

namespace tracejit::cpu {
namespace {

const std::atomic<uint8_t> kNever = 0;

class CpuBackendTest : public testing::Test {
 protected:
  static void SetUpTestSuite() { setenv("TRACEJIT_CACHE_DIR", "", /*overwrite=*/1); }

  Ref<Buffer> ToBuffer(const std::vector<float>& values) {
    Ref<Buffer> buffer = backend_.Allocate(Type::kFloat32, values.size());
    backend_.Upload(*buffer, 0, values.data(), buffer->size());
    return buffer;
  }

  std::vector<float> ToVector(const Buffer& buffer) {
    std::vector<float> values(buffer.size() / sizeof(float));
    backend_.Download(values.data(), buffer, 0, buffer.size());
    return values;
  }

  Backend& backend_ = GetCpuBackend();
};

TEST_F(CpuBackendTest, FillsAndCopiesBuffersOfAnySize) {
  for (const size_t count : {0, 3, 1000001}) {
    std::vector<float> values(count);
    std::iota(values.begin(), values.end(), 0.0F);
    const Ref<Buffer> target = backend_.Allocate(Type::kFloat32, count);
    backend_.Initialize({.target = target.get(), .source = ToBuffer(values).get()});
    EXPECT_EQ(ToVector(*target), values);
    for (const float fill : {0.0F, 2.5F}) {
      backend_.Initialize({.target = target.get(),
                           .type = Type::kFloat32,
                           .fill = FromDouble(Type::kFloat32, fill)});
      EXPECT_EQ(ToVector(*target), std::vector<float>(count, fill));
    }
  }
}

TEST_F(CpuBackendTest, SetupsRunBeforeTheKernelEvenWithoutLanes) {
  const auto histogram = backend_.Load(samples::Histogram(2));
  const Ref<Buffer> x = ToBuffer({0.25, 0.75, 0.125});
  const Ref<Buffer> bins = backend_.Allocate(Type::kFloat32, 2);
  const std::vector<Buffer*> buffers = {x.get(), bins.get()};
  const BufferSetup setup = {
      .target = bins.get(), .type = Type::kFloat32, .fill = FromDouble(Type::kFloat32, 1)};
  histogram->Run({.width = 3, .buffers = buffers, .setups = {&setup, 1}, .interrupt = &kNever});
  EXPECT_EQ(ToVector(*bins), (std::vector<float>{1.375, 1.75}));
  histogram->Run({.width = 0, .buffers = buffers, .setups = {&setup, 1}, .interrupt = &kNever});
  EXPECT_EQ(ToVector(*bins), (std::vector<float>{1, 1}));
}

TEST_F(CpuBackendTest, KeepsDenormalsWhenTheProgramFlushesThem) {
  const Ref<Buffer> x = ToBuffer({0x1p-140F});
  const Ref<Buffer> y = ToBuffer({0});
  for (const Tier tier : {Tier::kInterpreter, Tier::kCompiled}) {
    const Ref<Buffer> result = ToBuffer({1});
    const std::vector<Buffer*> buffers = {x.get(), y.get(), result.get()};
    const unsigned normal = _mm_getcsr();
    const unsigned flushing = normal | 0x8040;
    _mm_setcsr(flushing);
    backend_.Load(samples::Axpy())
        ->Run({.width = 1, .buffers = buffers, .tier = tier, .interrupt = &kNever});
    EXPECT_EQ(_mm_getcsr() & 0x8040, 0x8040);
    _mm_setcsr(normal);
    EXPECT_EQ(ToVector(*result)[0], 0x2.8p-140F);
  }
}

TEST_F(CpuBackendTest, AThreadCountOfZeroMeansOne) {
  const int before = ThreadCount();
  SetThreadCount(0);
  EXPECT_EQ(ThreadCount(), 1);
  SetThreadCount(before);
  EXPECT_EQ(ThreadCount(), before);
}

}  // namespace
}  // namespace tracejit::cpu
