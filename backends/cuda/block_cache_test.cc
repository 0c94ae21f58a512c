#include "backends/cuda/block_cache.h"

#include <cstdint>
#include <set>

#include "gtest/gtest.h"

namespace tracejit::cuda {
namespace {

TEST(BlockCacheTest, GivesTheLowestBlockOfTheSize) {
  BlockCache cache;
  for (const uint64_t address : {0x3000, 0x1000, 0x2000}) EXPECT_TRUE(cache.Put(address, 256));
  EXPECT_EQ(cache.Take(128), 0);
  for (const uint64_t address : {0x1000, 0x2000, 0x3000, 0}) EXPECT_EQ(cache.Take(256), address);
  EXPECT_EQ(cache.bytes(), 0);
}

TEST(BlockCacheTest, RefusesLargeBlocksAndGivesUpTheOthersWhenFull) {
  BlockCache cache;
  EXPECT_FALSE(cache.Put(1, BlockCache::kLargestBlock + 1));
  std::set<uint64_t> kept;
  while (!cache.is_full()) {
    ASSERT_TRUE(cache.Put(*kept.insert(kept.size() + 1).first, BlockCache::kLargestBlock));
  }
  EXPECT_EQ(cache.bytes(), BlockCache::kMostBytes);
  std::set<uint64_t> released;
  cache.Empty([&](uint64_t address) { released.insert(address); });
  EXPECT_EQ(released, kept);
  EXPECT_EQ(cache.Take(BlockCache::kLargestBlock), 0);
}

}  // namespace
}  // namespace tracejit::cuda
