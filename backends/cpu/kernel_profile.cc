#include "backends/cpu/kernel_profile.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "backends/cpu/compiler/row_indices.h"
#include "backends/cpu/kernel_call.h"
#include "backends/cpu/products/stage.h"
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
    case Op::kScatter: return (in.mode & kStructured) != 0 ? 0.2 : kScatterNs;
    case Op::kAtomic: return 1;
    case Op::kExternal: return 100;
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

// What compiled code is spared by gathers along the rows of a grid, which are loads that need no
// index and no mask, and mostly hit what a neighbour has fetched.
enum class Saving : uint8_t { kNone, kIsNearLoad, kIsUnused };

std::vector<Saving> FindSavings(const Kernel& body) {
  std::vector<Saving> savings(body.code.size(), Saving::kIsUnused);
  std::vector<bool> is_read(body.buffers.size());
  const RowFinder finder(body, /*lanes=*/8);
  for (ValueId id = body.code.size(); id-- > 0;) {
    const Instruction& in = body.code[id];
    const auto rows = in.op == Op::kGather && !in.uniform
                          ? finder.Find(in.operands[0], in.operands[1])
                          : std::nullopt;
    if (rows && rows->has_box) {
      savings[id] = is_read[in.imm] ? Saving::kIsNearLoad : Saving::kNone;
      is_read[in.imm] = true;
    } else if (!IsElementwise(in.op) || savings[id] == Saving::kNone) {
      savings[id] = Saving::kNone;
      for (const ValueId operand : in.operands) {
        if (operand != kNoValue) savings[operand] = Saving::kNone;
      }
    }
  }
  return savings;
}

// A function's, for each number of loops around its call.
using CostByDepth = std::array<KernelCost, kDeepestCountedLoop + 1>;

void AddCall(const CallSite& call, const KernelCost& callee, KernelCost& cost) {
  cost.compiled_lane_ns += callee.compiled_lane_ns;
  cost.interpreted_lane_ns += callee.interpreted_lane_ns;
  cost.interpreted_call_ns += callee.interpreted_call_ns;
  for (size_t i = 0; i < call.buffers.size(); ++i)
    cost.updates[call.buffers[i]] += callee.updates[i];
}

// Of a kernel or a function that is inside `depth` loops, with all their iterations.
KernelCost CostOf(const Kernel& body, const std::vector<Saving>& savings, int depth,
                  const std::vector<CostByDepth>& functions) {
  KernelCost cost = {.updates = std::vector<double>(body.buffers.size())};
  const double slowdown = VectorSlowdown();
  const auto counted_depth = [&] { return std::min(depth, kDeepestCountedLoop); };
  double repeats = std::pow(kIterations, counted_depth());
  for (ValueId id = 0; id < body.code.size(); ++id) {
    const Instruction& in = body.code[id];
    if (in.op == Op::kRepeat || in.op == Op::kEndRepeat) {
      depth += in.op == Op::kRepeat ? 1 : -1;
      repeats = std::pow(kIterations, counted_depth());
    } else if (in.op == Op::kCall) {
      const CallSite& call = body.calls[in.imm];
      AddCall(call, functions[call.function][counted_depth()], cost);
    } else if (IsProduct(in.op)) {
      const double terms = repeats * ShapeOf(body, in).size();
      cost.compiled_lane_ns += terms * slowdown * kCompiledOpNs;
      cost.interpreted_lane_ns += terms * slowdown * kCompiledOpNs;
      if (in.op == Op::kOuterAdd) cost.updates[in.imm] += terms / kStageLanes;
    }
    if (in.op == Op::kLiteral || in.op == Op::kSplat || in.op == Op::kMark) continue;
    cost.interpreted_call_ns += repeats * kDispatchNs;
    if (in.uniform) continue;
    const double ops = slowdown * (SizeOf(in.type) == 8 ? 2 : 1);
    if (savings[id] != Saving::kIsUnused && in.op != Op::kBitcast) {
      const double extra_ns = savings[id] == Saving::kIsNearLoad ? 0 : ExtraLaneNs(in);
      cost.compiled_lane_ns += repeats * (extra_ns + ops * kCompiledOpNs);
    }
    cost.interpreted_lane_ns += repeats * (ExtraLaneNs(in) + ops * kInterpretedOpNs);
    const bool combines = static_cast<ReduceOp>(in.mode & ~kStructured) != ReduceOp::kNone;
    if ((in.op == Op::kScatter && combines) || in.op == Op::kAtomic) {
      // A uniform index takes one update for a vector, but all threads contend for its element.
      cost.updates[in.imm] += body.code[in.operands[1]].uniform ? repeats / 2 : repeats;
    }
  }
  return cost;
}

}  // namespace

KernelProfile::KernelProfile(const Kernel& kernel)
    : chunk_lanes(ChunkLanes(kernel)), has_loops(Contains(kernel, Op::kRepeat)) {
  using Access = BufferUse::Access;
  for (uint32_t slot = 0; slot < kernel.buffers.size(); ++slot) {
    const auto [type, access, op] = kernel.buffers[slot];
    if (access == Access::kReduce) reductions.push_back(slot);
    if (access == Access::kCombine || access == Access::kUpdate) targets.push_back(slot);
    if (access == Access::kUpdate ? TermSampler::Watches(ReduceOp::kAdd, type)
                                  : access == Access::kCombine && TermSampler::Watches(op, type)) {
      sums.push_back(slot);
    }
    if (access == Access::kStore) stored_bytes += SizeOf(type);
    order_matters |= access == Access::kUpdate || (access == Access::kCombine && IsFloat(type));
  }

  std::vector<CostByDepth> functions(kernel.functions.size());
  for (size_t i = 0; i < functions.size(); ++i) {
    const std::vector<Saving> savings = FindSavings(kernel.functions[i]);
    for (int depth = 0; depth <= kDeepestCountedLoop; ++depth) {
      functions[i][depth] = CostOf(kernel.functions[i], savings, depth, functions);
    }
  }
  cost = CostOf(kernel, FindSavings(kernel), 0, functions);
}

}  // namespace tracejit::cpu
