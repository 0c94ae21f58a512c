#include "array/nn/hash_encoding.h"

#include <gtest/gtest.h>

#include <vector>

#include "backends/runtime/transfer.h"
#include "ir/base/error.h"
#include "ir/trace/builder.h"

namespace tracejit::array {
namespace {

HashEncodingOptions Options() {
  return {.dimension = 2,
          .levels = 5,
          .features = 2,
          .table_size = 4000,
          .base_resolution = 16,
          .growth = 1.5};
}

Bits IndexOf(const HashEncoding& encoding, uint32_t x, uint32_t y, int64_t level) {
  const auto literal = [](uint32_t i) { return trace::Literal(BackendId::kCpu, Type::kUInt32, i); };
  return runtime::ReadElement(encoding.Index({literal(x), literal(y)}, level).var(), 0);
}

TEST(HashEncodingTest, LevelsHoldAllTheirVerticesUntilTheTableIsFull) {
  const HashEncoding encoding(Options());
  uint32_t end = 0;
  std::vector<uint32_t> expected = {0};
  for (const uint32_t size : {16 * 16, 24 * 24, 36 * 36, 54 * 54, 4000})
    expected.push_back(end += size);
  EXPECT_EQ(encoding.LevelOffsets(), expected);
  EXPECT_EQ(IndexOf(encoding, 3, 2, 1), 16 * 16 + 2 * 24 + 3);
  EXPECT_EQ(IndexOf(encoding, 3, 1, 4), expected[4] + (3 ^ 2654435761U) % 4000);
}

TEST(HashEncodingTest, ParametersThatNoIndexReachesAreRefused) {
  HashEncodingOptions options = Options();
  options.table_size = int64_t{1} << 30;
  options.base_resolution = 1 << 20;
  EXPECT_THROW(HashEncoding{options}, Error);
}

}  // namespace
}  // namespace tracejit::array
