// Divergence, collectives, barriers and calls, and the faults that kernels can commit.

#include <functional>
#include <string>

#include "tests/cuda_driver/fixture.h"

namespace cuda_stand_in {
namespace {

class ThreadsTest : public StandInTest {
 protected:
  // `body` leaves its result in %r0.
  static void Check(const std::string& body, unsigned threads,
                    const std::function<uint32_t(uint32_t)>& expected,
                    const std::string& declarations = "") {
    const std::vector<uint64_t> results =
        Results(body + "cvt.u64.u32 %d0, %r0;", threads, declarations);
    for (uint32_t t = 0; t < threads; ++t) ASSERT_EQ(results[t], expected(t)) << t << ": " << body;
  }
};

// Each thread writes its slot of a shared array, and after `barrier` reads that of thread t ^
// `flip`.
std::string Exchange(const std::string& barrier, int flip) {
  return absl::StrCat(
      ".shared .align 4 .b8 s[256]; mov.b64 %d1, s;",
      "mad.wide.u32 %d2, %t, 4, %d1; st.shared.b32 [%d2], %t;", barrier, "xor.b32 %r1, %t, ", flip,
      "; mad.wide.u32 %d2, %r1, 4, %d1; cvta.shared.u64 %d3, %d2; ld.b32 %r0, [%d3];");
}

TEST_F(ThreadsTest, LanesLoopSeparatelyAndReconverge) {
  const std::string loop = R"(mov.b32 %r0, 0; mov.b32 %r1, 0;
      top: add.u32 %r0, %r0, %r1; add.u32 %r1, %r1, 1; setp.le.u32 %p0, %r1, %t; @%p0 bra top;)";
  Check(loop, 70, [](uint32_t t) { return t * (t + 1) / 2; });
  Check(loop + "activemask.b32 %r0;", 40, [](uint32_t t) { return t < 32 ? ~0u : 0xff; });
}

TEST_F(ThreadsTest, IndexedBranchesAndCallsTakeEachLaneItsOwnWay) {
  Check(
      R"(and.b32 %r1, %t, 1; list: .branchtargets even, odd; brx.idx %r1, list;
      even: { .param .b32 a; .param .b32 r; st.param.b32 [a], %t; call (r), square, (a);
              ld.param.b32 %r0, [r]; } bra done;
      odd: { .param .b32 a; .param .b32 r; st.param.b32 [a], 3; call (r), square, (a);
             ld.param.b32 %r0, [r]; }
      done:)",
      33, [](uint32_t t) { return t % 2 == 0 ? t * t : 9; },
      R"(.func (.param .b32 y) square(.param .b32 x) { .reg .b32 %r<2>; ld.param.b32 %r0, [x];
             mul.lo.u32 %r1, %r0, %r0; st.param.b32 [y], %r1; ret; })");
}

TEST_F(ThreadsTest, LocalMemoryIsPrivateAndConstantsAreInitialised) {
  Check(
      R"(.local .align 4 .b8 l[8]; st.local.b32 [l+4], %t; bar.sync 0; ld.local.b32 %r1, [l+4];
           ld.const.u8 %r2, [table+1]; add.u32 %r0, %r1, %r2;)",
      64, [](uint32_t t) { return t + 7; }, ".const .align 1 .b8 table[3] = {5, 7};");
}

TEST_F(ThreadsTest, ShufflesStayInTheirSegment) {
  Check("shfl.sync.down.b32 %r0, %t, 3, 31, -1;", 32,
        [](uint32_t t) { return t < 29 ? t + 3 : t; });
  Check("shfl.sync.up.b32 %r0, %t, 3, 0x1800, -1;", 32,
        [](uint32_t t) { return t % 8 < 3 ? t : t - 3; });
  Check("shfl.sync.idx.b32 %r0, %t, 2, 0x181f, -1;", 64, [](uint32_t t) { return t / 8 * 8 + 2; });
  Check("mov.b32 %r0, %t; shfl.sync.bfly.b32 %r0, %r0, 5, 31, -1;", 32,
        [](uint32_t t) { return t ^ 5; });
  Check("shfl.sync.up.b32 %r1|%p0, %t, 1, 0, -1; selp.b32 %r0, 1, 0, %p0;", 32,
        [](uint32_t t) { return t > 0; });
}

TEST_F(ThreadsTest, ShufflingFromAnAbsentLaneGivesPoison) {
  Check("shfl.sync.down.b32 %r0, %t, 1, 31, -1;", 4,
        [](uint32_t t) { return t < 3 ? t + 1 : static_cast<uint32_t>(kPoison); });
}

TEST_F(ThreadsTest, VotesMatchesAndReductionsSeeTheirMembers) {
  Check("setp.lt.u32 %p0, %t, 5; vote.sync.ballot.b32 %r0, !%p0, -1;", 8,
        [](uint32_t) { return 0xe0; });
  Check("setp.lt.u32 %p0, %t, 40; vote.sync.all.pred %p1, %p0, -1; selp.b32 %r0, 1, 0, %p1;", 64,
        [](uint32_t t) { return t < 32; });
  Check("and.b32 %r1, %t, 3; match.any.sync.b32 %r2, %r1, -1; redux.sync.add.u32 %r0, %t, %r2;", 32,
        [](uint32_t t) { return 112 + 8 * (t % 4); });
  Check("match.all.sync.b32 %r0, %t, -1;", 33, [](uint32_t t) { return t == 32; });
}

TEST_F(ThreadsTest, ACollectiveJoinsLanesFromDifferentBranches) {
  Check(R"(setp.lt.u32 %p0, %t, 16; @%p0 bra low; shfl.sync.bfly.b32 %r0, %t, 16, 31, -1; bra done;
           low: add.u32 %r1, %t, 100; shfl.sync.bfly.b32 %r0, %r1, 16, 31, -1; done:)",
        32, [](uint32_t t) { return t < 16 ? t + 16 : t + 84; });
}

TEST_F(ThreadsTest, BarriersOrderSharedMemoryAndCount) {
  Check(Exchange("bar.sync 0;", 63), 64, [](uint32_t t) { return 63 - t; });
  Check(Exchange("bar.warp.sync -1;", 1), 64, [](uint32_t t) { return t ^ 1; });
  Check("setp.lt.u32 %p0, %t, 45; bar.red.popc.u32 %r0, 0, %p0;", 100, [](uint32_t) { return 45; });
}

TEST_F(ThreadsTest, ThreadsThatSpinLetOthersRun) {
  for (const char* ascending : {"0", "1"}) {
    Set("ASCENDING", ascending);
    // Thread 33 sets a flag, in code that lies after the loop in which all others wait for it.
    Check(R"(.shared .b32 flag; st.shared.b32 [flag], 0; bar.sync 0;
        setp.eq.u32 %p0, %t, 33; @%p0 bra set;
        spin: ld.volatile.shared.b32 %r0, [flag]; setp.eq.u32 %p1, %r0, 0; @%p1 bra spin; bra done;
        set: mov.b32 %r0, 7; st.volatile.shared.b32 [flag], %r0; done:)",
          96, [](uint32_t) { return 7; });
  }
}

TEST_F(ThreadsTest, EveryThreadOfAThreeDimensionalGridRunsOnce) {
  CUdeviceptr out = Allocate(1);
  EXPECT_CUDA(cuMemsetD8Async(out, 0, 8, nullptr));
  CUfunction kernel = Load(KernelWith(R"(mov.u32 %r1, %tid.z; mov.u32 %r2, %ctaid.y;
      mad.lo.u32 %r0, %r2, 1000, %r1; red.add.u32 [%out], %r0; exit;)"));
  void* arguments[] = {&out};
  EXPECT_CUDA(cuLaunchKernel(kernel, 2, 3, 2, 5, 2, 4, 0, nullptr, arguments, nullptr));
  EXPECT_EQ(Read(out, 1)[0], 480 * 1000 + 480 * 3 / 2);  // 480 threads, with means of 1 and 3/2.
}

TEST_F(ThreadsTest, BlocksRunLastToFirstUnlessAsked) {
  const CUdeviceptr out = Allocate(1);
  CUfunction kernel = Load(KernelWith("mov.u32 %r0, %ctaid.x; cvt.u64.u32 %d0, %r0;"));
  EXPECT_CUDA(Launch(kernel, out, 1, 5));
  EXPECT_EQ(Read(out, 1)[0], 0);
  Set("ASCENDING", "1");
  EXPECT_CUDA(Launch(kernel, out, 1, 5));
  EXPECT_EQ(Read(out, 1)[0], 4);
}

TEST_F(ThreadsTest, UnwrittenMemoryHoldsPoison) {
  EXPECT_EQ(Results(".shared .b64 s; ld.shared.b64 %d0, [s];", 1)[0], kPoison);
  EXPECT_EQ(Results(".local .b64 l; ld.local.b64 %d0, [l];", 1)[0], kPoison);
  EXPECT_EQ(Read(Allocate(1), 1)[0], kPoison);
}

TEST_F(ThreadsTest, AMissingBarrierIsARace) {
  EXPECT_EQ(Outcome(Exchange("", 1), 32), CUDA_ERROR_LAUNCH_FAILED);
  EXPECT_EQ(Outcome(Exchange("bar.warp.sync -1;", 63), 64), CUDA_ERROR_LAUNCH_FAILED);
  EXPECT_EQ(
      Outcome(Exchange("bar.sync 0;", 63) + "st.b32 [%d3], 99;" + "ld.shared.b32 %r0, [s];", 64),
      CUDA_ERROR_LAUNCH_FAILED);
}

TEST_F(ThreadsTest, BadMasksAndDivergentBarriersFail) {
  EXPECT_EQ(Outcome("bar.warp.sync 1;", 2), CUDA_ERROR_ILLEGAL_INSTRUCTION);
  EXPECT_EQ(Outcome("setp.eq.u32 %p0, %t, 0; @%p0 bar.warp.sync 3; bar.sync 0;", 2),
            CUDA_ERROR_LAUNCH_TIMEOUT);
  EXPECT_EQ(Outcome("setp.eq.u32 %p0, %t, 0; @%p0 bar.sync 0; @!%p0 bar.sync 0;", 2),
            CUDA_ERROR_LAUNCH_TIMEOUT);
  EXPECT_CUDA(Outcome("setp.eq.u32 %p0, %t, 0; @%p0 exit; bar.warp.sync 3; bar.sync 0;", 2));
}

TEST_F(ThreadsTest, BadAccessesFail) {
  EXPECT_EQ(Outcome("ld.global.b32 %r0, [%out+2];"), CUDA_ERROR_MISALIGNED_ADDRESS);
  EXPECT_EQ(Outcome("ld.v2.b64 {%d0, %d1}, [%out+8];", 4), CUDA_ERROR_MISALIGNED_ADDRESS);
  EXPECT_EQ(Outcome(".shared .align 4 .b8 s[8]; ld.shared.b64 %d0, [s];"),
            CUDA_ERROR_MISALIGNED_ADDRESS);
  for (const char* body : {
           "ld.global.b8 %r0, [%out+8];",
           "st.global.b8 [%out+-1], 0;",
           "ld.v2.b64 {%d0, %d1}, [%out];",
           ".shared .b32 s[2]; .shared .b32 next; st.shared.b32 [next], 0; st.shared.b32 [s+8], 0;",
           ".local .b32 l[2]; ld.local.b32 %r0, [l+8];",
           ".shared .b32 s; mov.b64 %d1, s; ld.b32 %r0, [%d1];",
           ".shared .b32 s; cvta.shared.u64 %d1, s; ld.global.b32 %r0, [%d1];",
       }) {
    EXPECT_EQ(Outcome(body), CUDA_ERROR_ILLEGAL_ADDRESS) << body;
  }
  EXPECT_EQ(Outcome(".local .b32 l; cvta.local.u64 %d1, l; red.add.u32 [%d1], 1;"),
            CUDA_ERROR_INVALID_ADDRESS_SPACE);
}

TEST_F(ThreadsTest, AReadOnlyLoadMayNotSeeTheKernelsOwnStores) {
  EXPECT_EQ(Outcome("st.b32 [%out], 1; ld.global.nc.b32 %r0, [%out];"), CUDA_ERROR_LAUNCH_FAILED);
  EXPECT_CUDA(Outcome("st.b32 [%out], 1; ld.global.nc.b32 %r0, [%out+4];"));
}

TEST_F(ThreadsTest, TrapsAndEndlessLoopsFail) {
  Set("LOOP_LIMIT", "10000");
  EXPECT_EQ(Outcome("trap;"), CUDA_ERROR_LAUNCH_FAILED);
  EXPECT_EQ(Outcome("top: bra top;"), CUDA_ERROR_LAUNCH_TIMEOUT);
}

}  // namespace
}  // namespace cuda_stand_in
