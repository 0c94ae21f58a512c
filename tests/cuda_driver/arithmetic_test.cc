// Single instructions. Expected values are worked out from the PTX ISA's definitions and IEEE 754.

#include <xmmintrin.h>

#include <initializer_list>
#include <string>
#include <utility>

#include "tests/cuda_driver/fixture.h"

namespace cuda_stand_in {
namespace {

class ArithmeticTest : public StandInTest {
 protected:
  // Each case leaves its result in one of %p0, %h0, %r0 and %d0.
  static void Check(std::initializer_list<std::pair<const char*, uint64_t>> cases) {
    for (const auto& [code, expected] : cases) {
      const std::string body = code;
      const auto writes = [&](const char* name) { return body.find(name) != std::string::npos; };
      const char* widen = writes("%p0")   ? "; selp.b64 %d0, 1, 0, %p0;"
                          : writes("%h0") ? "; cvt.u64.u16 %d0, %h0;"
                          : writes("%r0") ? "; cvt.u64.u32 %d0, %r0;"
                                          : ";";
      EXPECT_EQ(Hex(Results(body + widen, 1)[0]), Hex(expected)) << body;
    }
  }
};

TEST_F(ArithmeticTest, IntegersWrapAndRespectTheirSign) {
  Check({{"add.s16 %h0, 32767, 2", 0x8001},
         {"sub.u32 %r0, 1, 2", 0xffffffff},
         {"add.sat.s32 %r0, 2147483647, 5", 0x7fffffff},
         {"mul.lo.s32 %r0, 65537, 65537", 0x20001},
         {"mul.hi.s32 %r0, -2, 3", 0xffffffff},
         {"mul.hi.u32 %r0, -2, 3", 2},
         {"mul.hi.u64 %d0, -1, -1", 0xfffffffffffffffe},
         {"mul.hi.s64 %d0, -1, -1", 0},
         {"mad.wide.s32 %d0, -2, 3, 1", 0xfffffffffffffffb},
         {"mul.wide.u16 %r0, 65535, 65535", 0xfffe0001},
         {"div.s32 %r0, -7, 2", 0xfffffffd},
         {"rem.s32 %r0, -7, 2", 0xffffffff},
         {"div.u32 %r0, -7, 2", 0x7ffffffc},
         {"div.s64 %d0, 0x8000000000000000, -1", 0x8000000000000000},
         {"min.s16 %h0, -1, 1", 0xffff},
         {"min.u16 %h0, 65535, 1", 1},
         {"abs.s32 %r0, -5", 5},
         {"add.cc.u64 %d1, -1, 1; addc.u64 %d0, 2, 3", 6},
         {"sub.cc.u32 %r1, 0, 1; subc.u32 %r0, 9, 3", 5},
         {"mad.lo.cc.u32 %r1, -1, 1, 1; madc.hi.u32 %r0, -1, 4, 10", 14}});
}

TEST_F(ArithmeticTest, ShiftsClampAndBitFieldsExtend) {
  Check({{"shl.b32 %r0, 1, 32", 0},
         {"shr.s32 %r0, -8, 100", 0xffffffff},
         {"shr.u64 %d0, -8, 64", 0},
         {"shr.s16 %h0, -8, 1", 0xfffc},
         {"shf.l.wrap.b32 %r0, 0x80000000, 1, 33", 3},
         {"shf.r.clamp.b32 %r0, 5, 7, 40", 7},
         {"bfe.s32 %r0, 0xf0, 4, 4", 0xffffffff},
         {"bfe.u32 %r0, 0xabcd, 4, 8", 0xbc},
         {"bfe.s32 %r0, 0x80000000, 28, 8", 0xfffffff8},
         {"bfi.b32 %r0, 0xf5, 0xabcd, 4, 4", 0xab5d},
         {"szext.wrap.s32 %r0, 0x18, 4", 0xfffffff8},
         {"prmt.b32 %r0, 0x33221180, 0x77665544, 0x8740", 0xff774480},
         {"lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0x96", 0x96},
         {"clz.b32 %r0, 0", 32},
         {"clz.b64 %r0, 256", 55},
         {"popc.b64 %r0, -2", 63},
         {"brev.b32 %r0, 6", 0x60000000},
         {"bfind.s32 %r0, -5", 2},
         {"bfind.shiftamt.u32 %r0, 1", 31},
         {"mov.b32 %r1, 0x12345678; mov.b32 {_, %h0}, %r1", 0x1234},
         {"mov.b32 %r1, 1; mov.b32 %r2, 2; mov.b64 %d0, {%r1, %r2}", 0x200000001}});
}

TEST_F(ArithmeticTest, FloatsRoundOnceInTheNamedMode) {
  Check({{"add.rn.f32 %r0, 0f3F800000, 0f33800000", 0x3f800000},  // 1 + 2^-24, a tie.
         {"add.rp.f32 %r0, 0f3F800000, 0f00000001", 0x3f800001},
         {"sub.rz.f32 %r0, 0f3F800000, 0f00000001", 0x3f7fffff},
         {"sub.rm.f32 %r0, 0f3F800000, 0f3F800000", 0x80000000},
         {"div.rn.f32 %r0, 0f3F800000, 0f40400000", 0x3eaaaaab},
         {"div.rz.f32 %r0, 0f3F800000, 0f40400000", 0x3eaaaaaa},
         {"rcp.rp.f64 %d0, 0d4008000000000000", 0x3fd5555555555556},
         {"sqrt.rn.f32 %r0, 0f40000000", 0x3fb504f3},
         {"sqrt.rp.f32 %r0, 0f40000000", 0x3fb504f4},
         {"mul.rz.f32 %r0, 0f7F000000, 0f7F000000", 0x7f7fffff},
         // (1 + 2^-12)^2 is a tie, which only an unrounded product lets 2^-149 break.
         {"fma.rn.f32 %r0, 0f3F800800, 0f3F800800, 0f00000001", 0x3f801001},
         {"mul.rn.f32 %r0, 0f00800000, 0f3F000000", 0x00400000},
         {"mul.rn.ftz.f32 %r0, 0f80800000, 0f3F000000", 0x80000000},
         {"add.sat.f32 %r0, 0f3F800000, 0f3F800000", 0x3f800000},
         {"ex2.approx.f32 %r0, 0f40400000", 0x41000000}});
}

TEST_F(ArithmeticTest, NansAndZerosFollowPtx) {
  Check({{"sqrt.rn.f32 %r0, 0fBF800000", 0x7fffffff},
         {"min.f32 %r0, 0f7FC00000, 0f3F800000", 0x3f800000},
         {"min.NaN.f32 %r0, 0f7FC00000, 0f3F800000", 0x7fffffff},
         {"min.f32 %r0, 0f00000000, 0f80000000", 0x80000000},
         {"max.f32 %r0, 0f80000000, 0f00000000", 0},
         {"copysign.f32 %r0, 0f80000000, 0f3F800000", 0xbf800000},
         {"setp.ne.f32 %p0, 0f7FC00000, 0f00000000", 0},
         {"setp.neu.f32 %p0, 0f7FC00000, 0f00000000", 1},
         {"setp.eq.f32 %p0, 0f80000000, 0f00000000", 1},
         {"setp.lt.s32 %p0, -1, 0", 1},
         {"setp.lt.u32 %p1|%p0, -1, 0", 1},
         {"setp.eq.b32 %p1, 1, 1; setp.lt.and.s32 %p0, 0, 1, !%p1", 0},
         {"testp.subnormal.f32 %p0, 0f00000001", 1}});
}

TEST_F(ArithmeticTest, HalvesComputeAloneAndInPairs) {
  Check(
      {{"mov.b16 %h1, 0x6800; mov.b16 %h2, 0x4200; add.rn.f16 %h0, %h1, %h2", 0x6802},  // 2048 + 3
       {"mov.b32 %r1, 0x42004000; mul.rn.f16x2 %r0, %r1, %r1", 0x48804400},
       {"mov.b16 %h1, 0x4000; fma.rn.f16 %h0, %h1, %h1, %h1", 0x4600},
       {"cvt.rn.f16.f32 %h0, 0f477FF000", 0x7c00},  // 65520
       {"cvt.rz.f16.f32 %h0, 0f477FF000", 0x7bff},
       {"cvt.rn.f16.f64 %h0, 0d3FF0020000000001", 0x3c01},
       {"mov.b16 %h1, 1; cvt.f32.f16 %r0, %h1", 0x33800000},
       {"cvt.rn.f16x2.f32 %r0, 0f3F800000, 0f40000000", 0x3c004000}});
}

TEST_F(ArithmeticTest, ConversionsRoundAndSaturate) {
  Check({{"cvt.rni.s32.f32 %r0, 0f40200000", 2},  // 2.5
         {"cvt.rmi.s32.f32 %r0, 0fC0200000", 0xfffffffd},
         {"cvt.rpi.f32.f32 %r0, 0fBF000000", 0x80000000},
         {"cvt.rzi.s32.f32 %r0, 0f7F800000", 0x7fffffff},
         {"cvt.rzi.s16.f32 %h0, 0fFF800000", 0x8000},
         {"cvt.rzi.u32.f32 %r0, 0fC0200000", 0},
         {"cvt.rzi.u64.f32 %d0, 0f5F800000", 0xffffffffffffffff},
         {"cvt.rzi.s32.f32 %r0, 0f7FC00000", 0},
         {"cvt.rzi.s64.f32 %d0, 0f7FC00000", 0x8000000000000000},
         {"cvt.rn.f32.u64 %r0, 0x8000008000000001", 0x5f000001},
         {"cvt.rz.f32.s32 %r0, 2147483647", 0x4effffff},
         {"cvt.rn.f32.s32 %r0, -1", 0xbf800000},
         {"mov.b32 %r1, 0x180; cvt.s32.s8 %r0, %r1", 0xffffff80},
         {"cvt.s8.s32 %h0, 0x180", 0xff80},
         {"cvt.sat.u8.s32 %h0, 300", 255}});
}

TEST_F(ArithmeticTest, LoadsExtendAndAtomicsUpdate) {
  Check({{"st.global.b8 [%out], 0x80; ld.global.s8 %r0, [%out]", 0xffffff80},
         {"st.v2.b32 [%out], {0x20001, 3}; ld.v4.b16 {%h1, %h0, %h2, %h3}, [%out]", 2},
         {"st.b32 [%out], 5; atom.min.s32 %r1, [%out], -1; ld.b32 %r0, [%out]", 0xffffffff},
         {"st.b32 [%out], 5; red.min.u32 [%out], -1; ld.b32 %r0, [%out]", 5},
         {"st.b32 [%out], 5; atom.inc.u32 %r1, [%out], 5; ld.b32 %r0, [%out]", 0},
         {"st.b64 [%out], 5; atom.cas.b64 %d1, [%out], 4, 9; ld.b64 %d0, [%out]", 5},
         {"st.b64 [%out], 5; atom.cas.b64 %d1, [%out], 5, 9; ld.b64 %d0, [%out]", 9},
         {"st.b32 [%out], 1; red.global.add.f32 [%out], 0f00000001; ld.b32 %r0, [%out]", 0}});
}

TEST_F(ArithmeticTest, TheCallersFloatingPointModeNeitherAppliesNorChanges) {
  const unsigned saved = _mm_getcsr();
  _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
  Check({{"mul.rn.f32 %r0, 0f00800000, 0f3F000000", 0x00400000}});
  EXPECT_EQ(_MM_GET_FLUSH_ZERO_MODE(), _MM_FLUSH_ZERO_ON);
  _mm_setcsr(saved);
}

}  // namespace
}  // namespace cuda_stand_in
