#include "array/geometry/embree_memory.h"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <vector>

namespace {

std::span<char> Allocate(size_t alignment, size_t size) {
  void* block = nullptr;
  EXPECT_EQ(EmbreeAllocate(&block, alignment, size), 0);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(block) % alignment, 0);
  return {static_cast<char*>(block), size};
}

TEST(EmbreeMemoryTest, BlocksOfAnySizeKeepTheirContentsWhileOthersAreFreed) {
  std::vector<std::span<char>> blocks;
  for (size_t i = 0; i < 64; ++i) {
    blocks.push_back(Allocate(size_t{16} << i % 12, 1 + i * 40'001));
    std::ranges::fill(blocks[i], static_cast<char>(i));
  }
  for (const size_t parity : {0, 1}) {
    for (size_t i = parity; i < blocks.size(); i += 2) {
      EXPECT_EQ(std::ranges::count(blocks[i], static_cast<char>(i)), blocks[i].size());
      EmbreeFree(blocks[i].data());
    }
  }
  EmbreeFree(nullptr);
  EmbreeFree(std::aligned_alloc(4096, 4096));
}

TEST(EmbreeMemoryTest, AFreedBlockGoesBackToTheSystem) {
  const std::span<char> block = Allocate(64, 600'000);
  const auto is_mapped = [&] { return madvise(block.data(), block.size(), MADV_NORMAL) == 0; };
  EXPECT_TRUE(is_mapped());
  EmbreeFree(block.data());
  EXPECT_FALSE(is_mapped());
}

}  // namespace
