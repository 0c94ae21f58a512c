#include "ir/schedule/worklist.h"

#include <gtest/gtest.h>

#include <cstdint>
#include <random>
#include <set>

namespace tracejit::schedule {
namespace {

TEST(WorklistTest, BehavesAsAnOrderedSet) {
  std::mt19937 random(1);
  for (const uint32_t size : {1, 63, 64, 65, 4095, 4096, 4097, 300000}) {
    Worklist list(size);
    std::set<uint32_t, std::greater<>> expected;
    for (int round = 0; round < 2000 || !expected.empty(); ++round) {
      ASSERT_EQ(list.empty(), expected.empty());
      if (round < 2000 && (expected.empty() || random() % 3 != 0)) {
        const uint32_t index = round == 0 ? size - 1 : random() % size;
        list.Add(index);
        expected.insert(index);
      } else {
        ASSERT_EQ(list.TakeLargest(), expected.extract(expected.begin()).value());
      }
    }
    EXPECT_TRUE(list.empty());
  }
}

}  // namespace
}  // namespace tracejit::schedule
