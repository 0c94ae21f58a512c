#include "ir/base/origin.h"

#include <gtest/gtest.h>

#include <cstdint>
#include <thread>

namespace tracejit {
namespace {

constexpr uint32_t kHostLine = 7;

class OriginTest : public testing::Test {
 protected:
  OriginTest() {
    SetLineProvider([]() noexcept { return kHostLine; });
  }
  ~OriginTest() override { SetLineProvider(nullptr); }
};

TEST_F(OriginTest, ACopyHasTheLineOfItsOriginal) {
  EXPECT_EQ(CurrentOrigin(), kHostLine);
  {
    const ScopedOrigin copy(3);
    EXPECT_EQ(CurrentOrigin(), 3);
  }
  EXPECT_EQ(CurrentOrigin(), kHostLine);
}

TEST_F(OriginTest, AllThatADerivativeMakesIsADerivative) {
  const ScopedOrigin derivative(3 | kDerivative);
  const ScopedOrigin copy(4);
  EXPECT_EQ(CurrentOrigin(), 4 | kDerivative);
  const ScopedOrigin unknown(0);
  EXPECT_EQ(CurrentOrigin(), kHostLine | kDerivative);
}

TEST_F(OriginTest, OtherThreadsNoteNothing) {
  std::thread([] {
    const ScopedOrigin copy(3);
    EXPECT_EQ(CurrentOrigin(), 0);
  }).join();
}

}  // namespace
}  // namespace tracejit
