#include "backends/cpu/compiler/layout.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "backends/cpu/compiler/blocks.h"
#include "backends/cpu/compiler/frame.h"
#include "backends/cpu/compiler/row_indices.h"
#include "backends/cpu/kernel_call.h"
#include "backends/cpu/products/stage.h"
#include "backends/cpu/regroup.h"
#include "ir/base/external.h"

namespace tracejit::cpu {
namespace {

// What a compile may spend, in the units of CodeSize().
struct Budget {
  size_t largest_optimized;    // Of the deepest loops.
  size_t always_optimized;     // With the loops further out.
  size_t largest_interleaved;  // All parts together.
  size_t inline_accesses;
};
constexpr Budget kQuick = {30'000, 3000, 1000, 2000};
constexpr Budget kThorough = {SIZE_MAX, SIZE_MAX, 32'000, 50'000};
// Code that runs several times for a packet repays its compilation that much sooner, so the limits
// for optimising and for interleaving grow with the reuse, up to these factors.
constexpr double kMostOptimizedReuse = 4;
constexpr double kMostInterleavedReuse = 32;

// Checkpoints are visited in order and only in part, so the last level of cache serves them well.
constexpr size_t kScratchThatFitsCache = size_t{4} << 20;

// The sizes of a group and of its frame: where lanes regroup, and where it only saves on fetching
// instructions.
struct GroupLimits {
  size_t lanes;
  size_t bytes;
};
constexpr GroupLimits kRegroupingLimits = {256, size_t{1} << 20};
constexpr GroupLimits kPlainLimits = {128, size_t{128} << 10};
constexpr uint32_t kFewestRegroupedPackets = 4;
// Longer code tends to have more branches, whose few lanes would not fill a wide packet.
constexpr uint32_t kWidestRegroupedPacket = 16;

// What a run adds to the code of one part, unless it is kept small.
size_t InlineSize(const Instruction& in, size_t members, const CodeLayout& layout) {
  if (in.op != Op::kGather) return 80;
  const bool is_one_instruction = members == 1 &&
                                  HasGatherInstruction(layout.options.instructions, in.type) &&
                                  !layout.options.has_slow_gathers;
  return (is_one_instruction ? 0 : 3 * layout.lanes) + (members == 1 ? 20 : 0);
}

// Of a kernel with all its functions.
struct Totals {
  size_t size = 0;
  double executed_size = 0;  // With a function counted at each call.
  size_t scratch_bytes = 0;  // For each lane, along the calls that need most.
  size_t access_size = 0;    // Roughly, if all are inline.
  bool diverges = false;     // A loop waits for its slowest lane.
  std::array<size_t, kOpCount> op_counts = {};

  size_t Count(Op op) const { return op_counts[static_cast<size_t>(op)]; }
  bool has_products() const { return Count(Op::kMatVec) + Count(Op::kOuterAdd) != 0; }
  // How often the average instruction runs for a packet, loops aside.
  double Reuse(double limit) const {
    return std::clamp(executed_size / static_cast<double>(std::max<size_t>(size, 1)), 1.0, limit);
  }
};

Totals AddUp(const Kernel& kernel) {
  Totals totals;
  std::vector<double> executed_sizes;
  std::vector<size_t> scratch_bytes;
  const auto add = [&](const Kernel& body) {
    const size_t size = CodeSize(body);
    totals.size += size;
    auto executed = static_cast<double>(size);
    size_t scratch = 0;
    for (const Instruction& in : body.code) {
      ++totals.op_counts[static_cast<size_t>(in.op)];
      if (!in.uniform && in.op == Op::kGather) totals.access_size += 25;
      if (!in.uniform && (in.op == Op::kScatter || in.op == Op::kAtomic)) totals.access_size += 80;
      totals.diverges |= in.op == Op::kBreakUnless && body.code[in.operands[0]].op == Op::kAny;
      if (in.op != Op::kCall) continue;
      executed += executed_sizes[body.calls[in.imm].function];
      scratch = std::max(scratch, scratch_bytes[body.calls[in.imm].function]);
    }
    for (const ScratchArray& array : body.scratch) scratch += SizeOf(array.type) * array.length;
    executed_sizes.push_back(executed);
    scratch_bytes.push_back(scratch);
  };
  for (const Kernel& function : kernel.functions) add(function);
  add(kernel);
  totals.executed_size = executed_sizes.back();
  totals.scratch_bytes = scratch_bytes.back();
  return totals;
}

const Budget& BudgetOf(CodeOptions options) { return options.thorough ? kThorough : kQuick; }

// A loop's iterations wait for each other, and so do the steps of a long formula, which is more
// than the processor can look past. Further parts fill the gaps, at the price of registers, of code
// and, in a loop, of waiting for the slowest lane.
uint32_t ChooseParts(const Totals& totals, const CodeLayout& layout) {
  if (layout.options.ordered) return kOrderedPacket / layout.lanes;
  if (totals.has_products()) return kStageLanes / layout.lanes;
  const Budget& budget = BudgetOf(layout.options);
  const bool loops = totals.Count(Op::kRepeat) > 0;
  const bool thorough = layout.options.thorough;
  // With few registers, four parts pay only for long chains with little else to keep.
  const bool suits_four =
      layout.options.instructions == InstructionSet::kAvx512 ||
      (loops ? !totals.diverges && totals.executed_size >= 100
             : thorough && totals.Count(Op::kReduce) <= 4 && totals.Count(Op::kLoad) < 8);
  uint32_t parts = suits_four ? 4 : 2;
  // The processor itself overlaps the packets of a short formula, and mostly those of one that
  // waits for memory.
  if (!loops && totals.Count(Op::kGather) + totals.Count(Op::kScatter) > 2) {
    parts = thorough && totals.Count(Op::kScatter) == 0 ? 2 : 1;
  }
  // It does not load past a scatter whose addresses it has yet to compute.
  if (!loops && totals.executed_size < 40)
    parts = thorough && totals.Count(Op::kScatter) > 0 ? 2 : 1;
  if (totals.Count(Op::kExternal) > 0) parts = External::kPreferredLanes / layout.lanes;
  const double largest =
      static_cast<double>(budget.largest_interleaved) * totals.Reuse(kMostInterleavedReuse);
  while (parts > 1 && static_cast<double>((totals.size + totals.access_size) * parts) > largest)
    parts /= 2;
  while (parts > 1 && totals.scratch_bytes * layout.lanes * parts > kScratchThatFitsCache)
    parts /= 2;
  // Accumulators stay in registers only if a packet updates all of them.
  if (totals.size <= kLargestUncut / 2 && totals.Count(Op::kReduce) > 0) {
    parts = std::max(parts, kAccumulators / layout.lanes);
  }
  return parts;
}

// All that follows from the totals.
CodeLayout ChooseShape(const Kernel& kernel, CodeOptions options, const Totals& totals) {
  CodeLayout layout;
  layout.options = options;
  layout.lanes = kernel.scalar ? 1 : options.instructions == InstructionSet::kAvx512 ? 16 : 8;
  layout.parts = kernel.scalar ? 1 : ChooseParts(totals, layout);
  layout.can_stream = !kernel.scalar && totals.executed_size <= 200 &&
                      totals.Count(Op::kRepeat) == 0 && totals.Count(Op::kStore) <= 8;
  layout.chunk_lanes = ChunkLanes(kernel);
  return layout;
}

// The functions, and then the kernel's own code.
template <typename Visitor>
void ForEachBody(const Kernel& kernel, CodeLayout& layout, Visitor visit) {
  for (size_t i = 0; i < kernel.functions.size(); ++i) {
    visit(kernel.functions[i], layout.functions[i]);
  }
  visit(kernel, layout.body);
}

// Gives whether any block regroups.
bool CutBodies(const Kernel& kernel, bool may_regroup, CodeLayout& layout) {
  layout.functions.assign(kernel.functions.size(), {});
  layout.body = {};
  std::vector<Regroupings> choices;
  std::vector<bool> is_cut;
  bool regroups = false;
  ForEachBody(kernel, layout, [&](const Kernel& body, BodyLayout& body_layout) {
    if (may_regroup) {
      choices.push_back(ChooseRegroupings(body, choices));
      body_layout.regroupings = std::move(choices.back().blocks);
      regroups |= !body_layout.regroupings.empty();
    }
    body_layout.pieces = CutIntoPieces(body, body_layout.regroupings, is_cut);
    is_cut.push_back(body_layout.is_cut());
    if (is_cut.back()) body_layout.handovers = FindHandovers(body, body_layout.pieces);
  });
  return regroups;
}

// The largest group within the limits, and its frame.
void ChooseGroup(const Kernel& kernel, GroupLimits limits, CodeLayout& layout) {
  layout.group_packets = 1;
  LayOutFrame(kernel, layout);
  if (!layout.body.is_cut() || kernel.scalar || layout.options.ordered) return;
  const size_t packets = std::min({size_t{kMostGroupPackets}, limits.lanes / layout.packet(),
                                   limits.bytes / std::max<size_t>(layout.spare_distance, 1)});
  if (packets <= 1) return;
  layout.group_packets = std::bit_floor(packets);
  LayOutFrame(kernel, layout);
}

// For each function, the most loops around a call of it.
std::vector<uint32_t> FindCallDepths(const Kernel& kernel) {
  std::vector<uint32_t> depths(kernel.functions.size());
  const auto add = [&](const Kernel& body, uint32_t depth) {
    for (const Instruction& in : body.code) {
      depth += LoopStep(in.op);
      if (in.op != Op::kCall) continue;
      uint32_t& deepest = depths[body.calls[in.imm].function];
      deepest = std::max(deepest, depth);
    }
  };
  add(kernel, 0);
  for (size_t i = kernel.functions.size(); i-- > 0;) add(kernel.functions[i], depths[i]);
  depths.push_back(0);  // The kernel's own code.
  return depths;
}

// `sizes` has that of the code in each number of loops.
uint32_t ChooseOptimizedDepth(const std::vector<size_t>& sizes, const Totals& totals,
                              CodeOptions options) {
  const Budget& budget = BudgetOf(options);
  auto depth = static_cast<uint32_t>(sizes.size());
  size_t total = sizes.back();
  if (static_cast<double>(total) >
      static_cast<double>(budget.largest_optimized) * totals.Reuse(kMostOptimizedReuse)) {
    return depth;
  }
  for (--depth; depth > 0 && total + sizes[depth - 1] <= budget.always_optimized; --depth) {
    total += sizes[depth - 1];
  }
  return depth;
}

void PlanOptimizing(const Kernel& kernel, const Totals& totals, CodeLayout& layout) {
  const std::vector<uint32_t> call_depths = FindCallDepths(kernel);
  auto call_depth = call_depths.begin();
  std::vector<size_t> sizes = {0};
  ForEachBody(kernel, layout, [&](const Kernel& body, BodyLayout& body_layout) {
    const std::vector<Piece> whole = {{0, static_cast<ValueId>(body.code.size())}};
    uint32_t depth = *call_depth++;
    ValueId id = 0;
    for (const Piece& piece : body_layout.is_cut() ? body_layout.pieces : whole) {
      for (; id < piece.begin; ++id) depth += LoopStep(body.code[id].op);
      uint32_t deepest = depth;
      size_t size = 0;
      for (; id < piece.end; ++id) {
        depth += LoopStep(body.code[id].op);
        deepest = std::max(deepest, depth);
        size += CodeSize(body.code[id]);
      }
      body_layout.loop_depths.push_back(deepest);
      sizes.resize(std::max<size_t>(sizes.size(), deepest + 1));
      sizes[deepest] += size;
    }
  });
  layout.optimized_depth = ChooseOptimizedDepth(sizes, totals, layout.options);
  for (uint32_t depth = 0; depth < sizes.size(); ++depth) {
    layout.sizes[depth >= layout.optimized_depth ? 1 : 0] += sizes[depth] * layout.parts;
  }
}

std::optional<RowAccess> RowsOf(const RowFinder& finder, const Instruction& in) {
  if (in.op == Op::kGather) return finder.Find(in.operands[0], in.operands[1]);
  std::optional<RowAccess> rows = finder.Find(in.operands[1], in.operands[2]);
  const bool overwrites = static_cast<ReduceOp>(in.mode & ~kStructured) == ReduceOp::kNone;
  return overwrites && rows && rows->has_box ? rows : std::nullopt;
}

// Thorough code looks whether its table is short.
bool HasUnstructuredGather(const Kernel& body) {
  const auto is_one = [](const Instruction& in) {
    return in.op == Op::kGather && !in.uniform && (in.mode & kStructured) == 0;
  };
  return std::ranges::any_of(body.code, is_one) ||
         std::ranges::any_of(body.functions, HasUnstructuredGather);
}

// The accesses in the deepest loops are inline, as far as the budget goes. Gives whether all are.
bool PlanAccesses(const Kernel& kernel, CodeLayout& layout) {
  struct Candidate {
    uint32_t loop_depth;
    size_t size;
    AccessRun* run;
  };
  std::vector<Candidate> candidates;
  const std::vector<uint32_t> call_depths = FindCallDepths(kernel);
  auto call_depth = call_depths.begin();
  ForEachBody(kernel, layout, [&](const Kernel& body, BodyLayout& body_layout) {
    body_layout.runs =
        FindAccessRuns(body, body_layout.pieces, body_layout.handovers, !layout.options.ordered);
    const RowFinder finder(body, layout.lanes);
    for (AccessRun& run : body_layout.runs) {
      const Instruction& first = body.code[run.members[0]];
      if (run.members.size() == 1 && body_layout.regroupings.empty() &&
          HasGatherInstruction(layout.options.instructions, first.type)) {
        run.rows = RowsOf(finder, first);
      }
      const size_t size = InlineSize(body.code[run.members[0]], run.members.size(), layout);
      candidates.push_back({*call_depth + run.loop_depth, size * layout.parts, &run});
    }
    ++call_depth;
  });
  std::ranges::stable_sort(candidates, std::greater<>(), &Candidate::loop_depth);
  size_t spent = 0;
  for (const Candidate& candidate : candidates) {
    candidate.run->is_inline = candidate.loop_depth >= layout.optimized_depth &&
                               spent + candidate.size <= BudgetOf(layout.options).inline_accesses;
    if (candidate.run->is_inline) spent += candidate.size;
  }
  layout.sizes[1] += spent;
  return std::ranges::all_of(candidates, [](const Candidate& each) { return each.run->is_inline; });
}

}  // namespace

bool HasGatherInstruction(InstructionSet instructions, Type type) {
  return instructions != InstructionSet::kBaseline && SizeOf(type) >= 4;
}

CodeLayout LayOutCode(const Kernel& kernel, CodeOptions options) {
  const Totals totals = AddUp(kernel);
  CodeLayout layout = ChooseShape(kernel, options, totals);
  const uint32_t parts = layout.parts;
  uint32_t most_parts = totals.size <= kLargestUncut ? kWidestRegroupedPacket / layout.lanes : 1;
  if (totals.has_products()) most_parts = parts;
  const bool may_regroup = !kernel.scalar && !options.ordered && totals.Count(Op::kAny) > 0;
  const bool regroups = CutBodies(kernel, may_regroup, layout);
  if (regroups) {
    layout.parts = options.thorough || totals.has_products() ? std::min(parts, most_parts) : 1;
    ChooseGroup(kernel, kRegroupingLimits, layout);
  }
  if (layout.group_packets < kFewestRegroupedPackets) {
    if (regroups) CutBodies(kernel, /*may_regroup=*/false, layout);
    layout.parts = parts;
    most_parts = UINT32_MAX;
    ChooseGroup(kernel, kPlainLimits, layout);
  }
  layout.can_stream &= !layout.body.is_cut();
  layout.compact = totals.access_size * layout.parts > BudgetOf(options).inline_accesses;
  PlanOptimizing(kernel, totals, layout);
  const bool all_inline = PlanAccesses(kernel, layout);

  std::optional<Interior> interior;
  if (!kernel.scalar && !layout.body.is_cut() && totals.Count(Op::kRepeat) == 0) {
    interior =
        FindInterior(kernel, layout.body.runs, RowFinder(kernel, layout.lanes), layout.packet());
  }
  const bool has_interior = interior.has_value();
  if (options.thorough) layout.interior = std::move(interior);
  // Stores that bypass the cache must be aligned.
  if (layout.interior && layout.interior->columns)
    layout.can_stream &= layout.interior->columns->row % layout.packet() == 0;

  const bool is_thorough = std::exchange(options.thorough, true);
  const uint32_t best_parts = std::min(ChooseShape(kernel, options, totals).parts, most_parts);
  layout.is_best = is_thorough ||
                   (layout.optimized_depth == 0 && !layout.compact && all_inline &&
                    layout.parts == best_parts && !has_interior && !HasUnstructuredGather(kernel));
  return layout;
}

double CompileNanoseconds(size_t size, bool optimized) {
  return size == 0 ? 0 : 3e6 + (optimized ? 22e3 : 8e3) * static_cast<double>(size);
}

double EstimateCompileNanoseconds(const Kernel& kernel, CodeOptions options) {
  const Totals totals = AddUp(kernel);
  const CodeLayout layout = ChooseShape(kernel, options, totals);
  const size_t size = totals.size * layout.parts + std::min(totals.access_size * layout.parts,
                                                            BudgetOf(options).inline_accesses);
  return CompileNanoseconds(size + 1, totals.size <= BudgetOf(options).largest_optimized);
}

size_t ShardCount(double compile_ns, int threads) {
  // Each module costs some milliseconds by itself, and repeats the helpers.
  constexpr double kShortestShardNs = 12e6;
  return static_cast<size_t>(std::clamp<double>(compile_ns / kShortestShardNs, 1, threads));
}

}  // namespace tracejit::cpu
