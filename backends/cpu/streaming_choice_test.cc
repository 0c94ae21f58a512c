#include "backends/cpu/streaming_choice.h"

#include <vector>

#include "gtest/gtest.h"

namespace tracejit::cpu {
namespace {

// How many of 256 launches stream. The first three are slow, as if they wrote fresh pages.
int CountStreaming(StreamingChoice& choice, double plain_ns, double streaming_ns) {
  int count = 0;
  for (int launch = 0; launch < 256; ++launch) {
    const bool streaming = choice.Next();
    choice.Record(streaming, (streaming ? streaming_ns : plain_ns) + (launch < 3 ? 9 : 0));
    count += streaming ? 1 : 0;
  }
  return count;
}

TEST(StreamingChoiceTest, FollowsTheFasterKindAsThatChanges) {
  StreamingChoice choice;
  EXPECT_EQ(CountStreaming(choice, 1.3, 1), 252);
  EXPECT_EQ(CountStreaming(choice, 2, 2.2), 4);
  EXPECT_EQ(CountStreaming(choice, 4, 3), 252);
}

TEST(StreamingChoiceTest, OnlyLargeOutputsStreamOrTakeATurn) {
  StreamingChoice choice;
  std::vector<bool> seen;
  for (const size_t mebibytes : {1, 64, 1, 64, 64}) {
    choice.Run(mebibytes << 20, [&](bool streaming) { seen.push_back(streaming); });
  }
  EXPECT_EQ(seen, (std::vector<bool>{false, true, false, false, true}));
}

}  // namespace
}  // namespace tracejit::cpu
