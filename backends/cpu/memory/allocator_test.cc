#include "backends/cpu/memory/allocator.h"

#include <sys/resource.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <random>
#include <set>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "ir/base/error.h"

namespace tracejit::cpu {
namespace {

constexpr size_t kMiB = size_t{1} << 20;

class AllocatorTest : public testing::Test {
 protected:
  void SetUp() override { allocator_.Trim(); }

  Allocator& allocator_ = Allocator::Get();
};

TEST_F(AllocatorTest, GivesAlignedPaddedMemoryOfItsOwn) {
  std::vector<Ref<Buffer>> buffers;
  const auto padded = [](size_t count) { return (count + 63) / 64 * 64 * sizeof(float); };
  for (size_t count = 0; count < 2'000'000; count += count / 3 + 1) {
    const size_t before = allocator_.memory_use().live_bytes;
    const Ref<Buffer>& buffer = buffers.emplace_back(allocator_.Allocate(Type::kFloat32, count));
    EXPECT_EQ(buffer->size(), count * 4);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(buffer->data()) % 64, 0);
    const size_t capacity = allocator_.memory_use().live_bytes - before;
    EXPECT_GE(capacity, padded(count));
    EXPECT_LE(capacity, padded(count + 1) * 9 / 8);
    std::memset(buffer->data(), static_cast<int>(buffers.size()), padded(count));
  }
  for (size_t i = 1; i < buffers.size(); ++i) {
    const auto* bytes = static_cast<const uint8_t*>(buffers[i]->data());
    EXPECT_EQ(bytes[0], i + 1);
    EXPECT_EQ(bytes[padded(buffers[i]->size() / 4) - 1], i + 1);
  }
}

TEST_F(AllocatorTest, ReusesAndCountsBlocks) {
  for (const size_t size : {size_t{256}, 8 * kMiB}) {
    Ref<Buffer> buffer = allocator_.AllocateBytes(size);
    const void* address = buffer->data();
    EXPECT_EQ(allocator_.memory_use().buffers, 1);
    EXPECT_EQ(allocator_.memory_use().live_bytes, size);
    buffer = nullptr;
    EXPECT_EQ(allocator_.memory_use().buffers, 0);
    EXPECT_EQ(allocator_.memory_use().cached_bytes, size);
    EXPECT_EQ(allocator_.AllocateBytes(size)->data(), address);
    allocator_.Trim();
    EXPECT_EQ(allocator_.memory_use().cached_bytes, 0);
  }
}

TEST_F(AllocatorTest, StaggersLargeBuffersWithinAPage) {
  std::vector<Ref<Buffer>> buffers;
  std::set<uintptr_t> offsets;
  for (int i = 0; i < 12; ++i) {
    buffers.push_back(allocator_.AllocateBytes(4 * kMiB));
    offsets.insert(reinterpret_cast<uintptr_t>(buffers.back()->data()) % 4096);
  }
  EXPECT_EQ(offsets.size(), 12);
}

TEST_F(AllocatorTest, StaysBoundedAsSizesChange) {
  std::mt19937 random(1);
  for (int step = 0; step < 5000; ++step) {
    const size_t size = random() % (32 * kMiB) >> random() % 12;
    const Ref<Buffer> a = allocator_.AllocateBytes(size);
    const Ref<Buffer> b = allocator_.AllocateBytes(size);
    ASSERT_LE(allocator_.memory_use().cached_bytes, 3 * 64 * kMiB);
  }
}

TEST_F(AllocatorTest, GrowingSizesLeaveNoTrail) {
  for (size_t size = kMiB; size <= 64 * kMiB; size += kMiB / 16) allocator_.AllocateBytes(size);
  EXPECT_EQ(allocator_.memory_use().cached_bytes, 64 * kMiB);
}

TEST_F(AllocatorTest, RefusesSizesThatOverflow) {
  try {
    allocator_.Allocate(Type::kFloat64, size_t{1} << 61);
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::kMemory);
  }
}

TEST_F(AllocatorTest, ThreadsShareIt) {
  const auto churn = [&](int value) {
    for (size_t i = 0; i < 5000; ++i) {
      const Ref<Buffer> buffer = allocator_.Allocate(Type::kInt32, size_t{1} << i % 18);
      auto* data = static_cast<volatile int*>(buffer->data());
      *data = value;
      allocator_.AllocateBytes(i);
      if (i % 1000 == 0) allocator_.Trim();
      ASSERT_EQ(*data, value);
    }
  };
  {
    const std::jthread a(churn, 1);
    const std::jthread b(churn, 2);
  }
  EXPECT_EQ(allocator_.memory_use().live_bytes, 0);
}

// The sanitizers' own allocators survive neither of these.
#if !defined(__SANITIZE_THREAD__) && !defined(__SANITIZE_ADDRESS__)
TEST_F(AllocatorTest, TrimsBeforeGivingUp) {
  const auto child = [&] {
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    const rlimit limit = {pages * 4096 + 300 * kMiB, RLIM_INFINITY};
    setrlimit(RLIMIT_AS, &limit);
    allocator_.AllocateBytes(128 * kMiB);
    const Ref<Buffer> kept = allocator_.AllocateBytes(256 * kMiB);
    try {
      allocator_.AllocateBytes(128 * kMiB);
    } catch (const Error& error) {
      std::_Exit(error.kind() == ErrorKind::kMemory ? 0 : 1);
    }
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "");
}

TEST_F(AllocatorTest, WorksInAChildForkedDuringUse) {
  const std::jthread user([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) allocator_.AllocateBytes(100);
  });
  const auto child = [&] { std::_Exit(static_cast<int>(allocator_.AllocateBytes(100)->size())); };
  for (int i = 0; i < 20; ++i) EXPECT_EXIT(child(), testing::ExitedWithCode(100), "");
}
#endif

}  // namespace
}  // namespace tracejit::cpu
