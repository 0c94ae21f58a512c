#include "backends/probe.h"

#include <gtest/gtest.h>

#include <vector>

namespace tracejit {
namespace {

TEST(ProbeTest, ASampleIsSharedAmongTheWorkersThatAreInTheKernel) {
  Probe probe(3);
  EXPECT_FALSE(probe.Sample());
  {
    const Probe::Visit first(&probe);
    first.words()[Probe::kSectionWord] = 2;
    EXPECT_TRUE(probe.Sample());
    const Probe::Visit second(&probe);
    second.words()[Probe::kSectionWord] = 1;
    EXPECT_TRUE(probe.Sample());
  }
  EXPECT_FALSE(probe.Sample());
  const std::vector<Probe::Counts> counts = probe.Read();
  EXPECT_EQ(counts[0].samples, 0);
  EXPECT_EQ(counts[1].samples, 0.5);
  EXPECT_EQ(counts[2].samples, 1.5);
}

TEST(ProbeTest, CountsAddUpOverWorkersAndLaunches) {
  Probe probe(2);
  for (int launch = 0; launch < 3; ++launch) {
    const Probe::Visit first(&probe);
    const Probe::Visit second(&probe);
    for (uint64_t* words : {first.words(), second.words()}) {
      EXPECT_EQ(words[Probe::kSectionWord], 0);
      words[Probe::kSectionWord] = 1;
      words[Probe::LanesWord(1)] += 16;
      words[Probe::ActiveWord(1)] += 5;
    }
  }
  EXPECT_EQ(probe.Read()[1].lanes, 6 * 16);
  EXPECT_EQ(probe.Read()[1].active_lanes, 6 * 5);
}

}  // namespace
}  // namespace tracejit
