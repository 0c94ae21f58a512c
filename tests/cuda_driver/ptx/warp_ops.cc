#include "tests/cuda_driver/ptx/warp_ops.h"

#include <algorithm>
#include <cstdint>

#include "tests/cuda_driver/fault.h"
#include "tests/cuda_driver/ptx/warp.h"

namespace cuda_stand_in {
namespace {

using In = const Instruction&;

void Shuffle(In in, Row* rows, int lane, LaneMask members, const Row& values) {
  enum { kUp, kDown, kButterfly, kIndex };
  const int step = static_cast<int>(rows[in.sources[1]][lane] & 31);
  const int control = static_cast<int>(rows[in.sources[2]][lane]);
  const int segment = control >> 8 & 31;
  const int bound = (lane & segment) | (control & 31 & ~segment);
  int source = 0;
  switch (in.mode) {
    case kUp: source = lane - step; break;
    case kDown: source = lane + step; break;
    case kButterfly: source = lane ^ step; break;
    default: source = (lane & segment) | (step & ~segment);
  }
  const bool in_range = in.mode == kUp ? source >= bound : source <= bound;
  if (!in_range) source = lane;
  const bool defined = (members & LaneBit(source)) != 0;
  rows[in.destinations[0]][lane] = defined ? values[source] : kPoison & in.result_mask;
  rows[in.destinations[1]][lane] = in_range;
}

LaneMask LanesEqualTo(uint64_t value, LaneMask members, const Row& values) {
  LaneMask equal = 0;
  for (const int lane : Lanes(members)) equal |= LaneMask{values[lane] == value} << lane;
  return equal;
}

enum VoteMode : uint8_t { kAll, kAny, kUniform, kBallot };

void Vote(In in, Row* rows, int lane, LaneMask members, const Row& values) {
  const LaneMask ballot = LanesEqualTo(1, members, values);
  uint64_t& result = rows[in.destinations[0]][lane];
  switch (in.mode) {
    case kAll: result = ballot == members; break;
    case kAny: result = ballot != 0; break;
    case kUniform: result = ballot == 0 || ballot == members; break;
    default: result = ballot;
  }
}

void Match(In in, Row* rows, int lane, LaneMask members, const Row& values) {
  const LaneMask equal = LanesEqualTo(values[lane], members, values);
  rows[in.destinations[0]][lane] = in.mode == kAny || equal == members ? equal : 0;
  rows[in.destinations[1]][lane] = equal == members;
}

enum ReduceMode : uint8_t { kAdd, kMin, kMax, kAnd, kOr, kXor };

void Reduce(In in, Row* rows, int lane, LaneMask members, const Row& values) {
  auto total = static_cast<int64_t>(in.type.Extend(values[lane]));
  for (const int other : Lanes(members & ~LaneBit(lane))) {
    const auto value = static_cast<int64_t>(in.type.Extend(values[other]));
    switch (in.mode) {
      case kAdd: total += value; break;
      case kMin: total = std::min(total, value); break;
      case kMax: total = std::max(total, value); break;
      case kAnd: total &= value; break;
      case kOr: total |= value; break;
      default: total ^= value;
    }
  }
  rows[in.destinations[0]][lane] = total & in.result_mask;
}

// The member mask is the last operand.
void MakeCollective(Decoder& d, size_t operands, Combine combine) {
  d.TakeOne({"sync"});
  d.ExpectOperands(operands);
  d.SetSource(kMemberMaskSource, d.operand(operands - 1), kU32);
  d.out().flow = Flow::kCollective;
  d.out().combine = combine;
}

void DecodeShuffle(Decoder& d) {
  MakeCollective(d, 5, Shuffle);
  d.out().mode = d.TakeOne({"up", "down", "bfly", "idx"});
  d.SetDestinationPair(d.TakeType("b32"));
  for (int slot = 0; slot < 3; ++slot) d.SetSource(slot, d.operand(slot + 1), {'b', 32});
}

void DecodeVote(Decoder& d) {
  MakeCollective(d, 3, Vote);
  d.out().mode = d.TakeOne({"all", "any", "uni", "ballot"});
  d.SetDestination(0, d.operand(0), d.TakeType(d.out().mode == kBallot ? "b32" : "pred"));
  d.SetCondition(0, d.operand(1));
}

void DecodeMatch(Decoder& d) {
  MakeCollective(d, 3, Match);
  d.out().mode = d.TakeOne({"all", "any"});
  d.SetDestinationPair(kU32);
  d.SetSource(0, d.operand(1), d.out().type = d.TakeType("b32 b64"));
}

void DecodeReduce(Decoder& d) {
  d.RequireTarget(80, 70);
  MakeCollective(d, 3, Reduce);
  d.out().mode = d.TakeOne({"add", "min", "max", "and", "or", "xor"});
  d.out().type = d.TakeType(d.out().mode < kAnd ? "s32 u32" : "b32");
  d.SetDestination(0, d.operand(0), kU32);
  d.SetSource(0, d.operand(1), kU32);
}

// The first source is the barrier's number, and the second the predicate of a reduction.
void DecodeBarrier(Decoder& d) {
  Instruction& in = d.out();
  if (d.opcode() == "bar" && d.Take("warp")) return MakeCollective(d, 1, nullptr);
  if (d.Take("cta")) d.RequireTarget(70, 78);
  in.flow = Flow::kBarrier;
  in.aligned = d.opcode() == "bar" || d.Take("aligned");
  if (d.TakeOne({"sync", "red"}) == 0) {
    d.ExpectOperands(1);
    d.SetSource(0, d.operand(0), kU32);
    return;
  }
  constexpr BarrierMode kModes[] = {BarrierMode::kCount, BarrierMode::kAll, BarrierMode::kAny};
  const BarrierMode mode = kModes[d.TakeOne({"popc", "and", "or"})];
  in.mode = static_cast<uint8_t>(mode);
  d.ExpectOperands(3);
  d.SetDestination(0, d.operand(0), d.TakeType(mode == BarrierMode::kCount ? "u32" : "pred"));
  d.SetSource(0, d.operand(1), kU32);
  d.SetCondition(1, d.operand(2));
}

void DecodeActiveMask(Decoder& d) {
  d.RequireTarget(70, 62);
  d.SetOperands(d.TakeType("b32"), {});
  d.out().execute = [](In in, Warp& warp, LaneMask lanes) {
    for (const int lane : Lanes(lanes)) warp.rows[in.destinations[0]][lane] = lanes;
  };
}

void DecodeSleep(Decoder& d) {
  d.RequireTarget(70, 63);
  d.ExpectOperands(1);
  d.SetSource(0, d.operand(0), d.TakeType("u32"));
  d.out().execute = [](In, Warp&, LaneMask) {};
}

void DecodeTrap(Decoder& d) {
  d.ExpectOperands(0);
  d.out().execute = [](In, Warp&, LaneMask) { Fail(CUDA_ERROR_LAUNCH_FAILED, "trap"); };
}

}  // namespace

Rules WarpRules() {
  return {
      {"shfl", DecodeShuffle},          {"vote", DecodeVote},       {"match", DecodeMatch},
      {"redux", DecodeReduce},          {"bar", DecodeBarrier},     {"barrier", DecodeBarrier},
      {"activemask", DecodeActiveMask}, {"nanosleep", DecodeSleep}, {"trap", DecodeTrap},
  };
}

}  // namespace cuda_stand_in
