#include "array/random/philox.h"

#include <gtest/gtest.h>

#include "ir/trace/builder.h"

namespace tracejit::array {
namespace {

TEST(PhiloxTest, GivesTheRandom123VectorForAllOnes) {
  const ad::Value ones = trace::Literal(BackendId::kScalar, Type::kUInt32, 0xffffffff);
  const PhiloxBlock block = Philox({ones, ones}, {ones, ones, ones, ones}, 10);
  EXPECT_TRUE(block[0].var().Is(0x408f276d));
  EXPECT_TRUE(block[1].var().Is(0x41c83b0e));
  EXPECT_TRUE(block[2].var().Is(0xa20bc7c6));
  EXPECT_TRUE(block[3].var().Is(0x6d5451fd));
}

}  // namespace
}  // namespace tracejit::array
