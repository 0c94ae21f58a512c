#include "ir/kernel/slot_table.h"

#include <cstdint>
#include <vector>

#include "gtest/gtest.h"
#include "ir/kernel/kernel.h"

namespace tracejit {
namespace {

// A kernel that calls the last of `depth` functions. Each calls the one before it twice: with its
// two buffers as they are, and swapped.
Kernel Swaps(uint32_t depth) {
  Kernel kernel = {.buffers = {{}, {}, {}}, .site_count = 2, .calls = {{depth - 1, {2, 0}, {1}}}};
  for (uint32_t i = 0; i < depth; ++i) {
    kernel.functions.push_back({.buffers = {{}, {}}, .site_count = 1});
    if (i > 0) kernel.functions[i].calls = {{i - 1, {0, 1}, {0}}, {i - 1, {1, 0}, {0}}};
  }
  return kernel;
}

TEST(SlotTableTest, NestedCallsCompose) {
  const Kernel kernel = Swaps(2);
  const std::vector<uint32_t> table = MakeSlotTable(kernel);
  const uint32_t outer = table[CallColumn(kernel, 0)];
  const uint32_t inner = table[outer + CallColumn(kernel.functions[1], 1)];
  EXPECT_EQ(table[inner], 0);
  EXPECT_EQ(table[inner + 1], 2);
  EXPECT_EQ(table[inner + SiteColumn(kernel.functions[0], 0)], 1);
}

TEST(SlotTableTest, PathsThatEndInTheSameSlotsShareARow) {
  // Two rows of five words for each function, though the first is reached in 2^39 ways.
  EXPECT_LE(MakeSlotTable(Swaps(40)).size(), 40 * 2 * 5);
}

}  // namespace
}  // namespace tracejit
