#include "backends/runtime/profile.h"

#include <gtest/gtest.h>

#include <cstdint>
#include <thread>
#include <vector>

#include "backends/runtime/eval.h"
#include "ir/base/error.h"
#include "ir/trace/builder.h"

namespace tracejit::runtime {
namespace {

using schedule::Section;

uint32_t line = 0;
uint32_t Line() noexcept { return line; }

// Computes on the lines 1 and 2, and evaluates on line 3.
void Launch(uint32_t width) {
  const Var lanes = trace::Lanes(BackendId::kCpu, width);
  line = 1;
  const Var square = trace::Apply(Op::kMul, lanes, lanes);
  line = 2;
  const Var sum = trace::Apply(Op::kAdd, square, lanes);
  line = 3;
  Eval({sum});
  Eval({sum});
}

TEST(ProfileTest, LaunchesOfAKernelAddUpUnderItsLines) {
  const Profile profile(Line, /*by_line=*/true);
  Launch(100);
  Launch(200);
  ASSERT_EQ(profile.totals().size(), 1);
  const Profile::Total& total = *profile.totals()[0];
  EXPECT_EQ(total.launches, 2);
  EXPECT_EQ(total.lanes, 300);
  EXPECT_EQ(total.line, 3);
  const std::vector<Section> sections = {
      {}, {Section::Kind::kLine, 1, 0}, {Section::Kind::kLine, 2, 0}};
  EXPECT_EQ(total.sections, sections);
  EXPECT_EQ(profile.events().size(), 4);  // Each launch, and its evaluation.
}

TEST(ProfileTest, MarksAreAllThatLinesAddToAKernel) {
  const auto instructions = [](bool by_line) {
    const Profile profile(Line, by_line);
    Launch(100);
    EXPECT_EQ(profile.totals()[0]->sections.empty(), !by_line);
    return profile.totals()[0]->first.operation_count;
  };
  EXPECT_EQ(instructions(true), instructions(false));
}

TEST(ProfileTest, AThreadHasOneProfileAndOthersAreLeftOut) {
  const Profile profile(Line, /*by_line=*/true);
  EXPECT_THROW(Profile(Line, false), Error);
  EXPECT_TRUE(NotesOrigins());
  std::thread(Launch, 100).join();
  EXPECT_TRUE(profile.totals().empty());
}

TEST(SamplerTest, ItSamplesAWorkerThatStaysInASection) {
  Probe probe(2);
  Sampler sampler;
  {
    const Probe::Visit visit(&probe);
    visit.words()[Probe::kSectionWord] = 1;
    sampler.Start(probe);
    while (probe.Read()[1].samples < 3) std::this_thread::yield();
    EXPECT_EQ(sampler.Stop(), 0);
  }
  EXPECT_EQ(probe.Read()[0].samples, 0);
}

}  // namespace
}  // namespace tracejit::runtime
