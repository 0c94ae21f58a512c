// tests/reliability/test_host.py has the cases that load an OpenMP runtime.

#include "backends/cpu/threads/affinity.h"

#include <sched.h>

#include <cstdlib>
#include <thread>

#include "gtest/gtest.h"

namespace tracejit::cpu {
namespace {

TEST(AffinityTest, LeavingACoreKeepsTheMask) {
  std::thread([] {
    cpu_set_t before;
    cpu_set_t after;
    ASSERT_EQ(sched_getaffinity(0, sizeof(before), &before), 0);
    LeaveCore(sched_getcpu());
    ASSERT_EQ(sched_getaffinity(0, sizeof(after), &after), 0);
    EXPECT_TRUE(CPU_EQUAL(&before, &after));
  }).join();
}

TEST(AffinityTest, FollowsAMaskThatOpenMpDidNotSet) {
  setenv("OMP_PROC_BIND", "true", 1);
  std::thread([] {
    cpu_set_t mask;
    CPU_ZERO(&mask);
    CPU_SET(sched_getcpu(), &mask);
    ASSERT_EQ(sched_setaffinity(0, sizeof(mask), &mask), 0);
    UndoOpenMpBinding(pthread_self());
    EXPECT_EQ(AffinityCores(), 1);
  }).join();
}

}  // namespace
}  // namespace tracejit::cpu
