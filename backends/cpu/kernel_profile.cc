#include "backends/cpu/kernel_profile.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/kernel_call.h"
#include "backends/cpu/simd/instruction_set.h"

namespace tracejit::cpu {
namespace {

constexpr double kIterations = 16;
constexpr int kDeepestCountedLoop = 3;

// For 32-bit lanes with AVX-512.
constexpr double kCompiledOpNs = 0.01;
constexpr double kInterpretedOpNs = 0.035;
constexpr double kDispatchNs = 2;

// What an instruction costs a lane in either tier, beyond the cost of any op.
double ExtraLaneNs(const Instruction& in) {
  switch (in.op) {
    case Op::kLoad:
    case Op::kStore: return 0.02 * static_cast<double>(SizeOf(in.type));
    case Op::kGather: return (in.mode & kStructured) != 0 ? 0.1 : 0.4;
    case Op::kScatter: return (in.mode & kStructured) != 0 ? 0.2 : 0.7;
    case Op::kAtomic: return 1;
    case Op::kSqrt: return 0.06;
    case Op::kDiv:
    case Op::kMod: return IsFloat(in.type) ? 0.05 : SizeOf(in.type) == 8 ? 2 : 0.15;
    default: return 0;
  }
}

double VectorSlowdown() {
  switch (HostInstructionSet()) {
    case InstructionSet::kAvx512: return 1;
    case InstructionSet::kAvx2: return 2;
    default: return 6;
  }
}

}  // namespace

KernelProfile::KernelProfile(const Kernel& kernel)
    : chunk_lanes(ChunkLanes(kernel)), updates(kernel.buffers.size()) {
  using Access = BufferUse::Access;
  for (uint32_t slot = 0; slot < kernel.buffers.size(); ++slot) {
    const auto [type, access, op] = kernel.buffers[slot];
    if (access == Access::kReduce) reductions.push_back(slot);
    if (access == Access::kCombine || access == Access::kUpdate) targets.push_back(slot);
    if (access == Access::kStore) stored_bytes += SizeOf(type);
    order_matters |= access == Access::kUpdate || (access == Access::kCombine && IsFloat(type));
  }

  const double slowdown = VectorSlowdown();
  int depth = 0;
  double repeats = 1;
  for (const Instruction& in : kernel.code) {
    if (in.op == Op::kRepeat || in.op == Op::kEndRepeat) {
      has_loops = true;
      depth += in.op == Op::kRepeat ? 1 : -1;
      repeats = std::pow(kIterations, std::min(depth, kDeepestCountedLoop));
    }
    if (in.op == Op::kLiteral || in.op == Op::kSplat) continue;
    interpreted_call_ns += repeats * kDispatchNs;
    if (in.uniform) continue;
    const double ops = slowdown * (SizeOf(in.type) == 8 ? 2 : 1);
    compiled_lane_ns += repeats * (ExtraLaneNs(in) + ops * kCompiledOpNs);
    interpreted_lane_ns += repeats * (ExtraLaneNs(in) + ops * kInterpretedOpNs);
    const bool combines = static_cast<ReduceOp>(in.mode & ~kStructured) != ReduceOp::kNone;
    if ((in.op == Op::kScatter && combines) || in.op == Op::kAtomic) {
      // A uniform index takes one update for a vector, but all threads contend for its element.
      updates[in.imm] += kernel.code[in.operands[1]].uniform ? repeats / 2 : repeats;
    }
  }
}

}  // namespace tracejit::cpu
