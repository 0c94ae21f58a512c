#include "backends/cpu/compiler/layout.h"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <map>
#include <queue>
#include <tuple>

#include "backends/cpu/kernel_call.h"
#include "ir/base/error.h"

namespace tracejit::cpu {
namespace {

// Sizes are in the units of CodeSize().
constexpr size_t kLargestOptimized = 30000;
constexpr size_t kLargestInterleaved = 1000;  // All parts together.
constexpr size_t kLargestInlineAccesses = 2000;
// Code that runs several times for a packet repays its compilation that much sooner, so the first
// two limits grow with the reuse, up to these factors.
constexpr double kMostOptimizedReuse = 4;
constexpr double kMostInterleavedReuse = 32;

constexpr size_t kMostRegisterReductions = 32;
// Checkpoints are visited in order and only in part, so the last level of cache serves them well.
constexpr size_t kScratchThatFitsCache = size_t{4} << 20;

// What the indexed accesses of one part add to the code unless they call helpers.
size_t InlineAccessSize(const Kernel& kernel, InstructionSet instructions) {
  size_t size = 0;
  for (const Instruction& in : kernel.code) {
    if (in.uniform) continue;
    if (in.op == Op::kScatter || in.op == Op::kAtomic) size += 80;
    if (in.op != Op::kGather) continue;
    if (!HasGatherInstruction(instructions, in.type)) size += 60;
    if ((in.mode & kStructured) != 0) size += 25;
  }
  return size;
}

// Of a kernel with all its functions.
struct Totals {
  size_t size = 0;
  size_t inline_access_size = 0;
  double executed_size = 0;  // With a function counted at each call.
  size_t scratch_bytes = 0;  // For each lane, along the calls that need most.
  std::array<size_t, kOpCount> op_counts = {};

  size_t Count(Op op) const { return op_counts[static_cast<size_t>(op)]; }
  // How often the average instruction runs for a packet, loops aside.
  double Reuse(double limit) const {
    return std::clamp(executed_size / static_cast<double>(std::max<size_t>(size, 1)), 1.0, limit);
  }
};

Totals AddUp(const Kernel& kernel, InstructionSet instructions) {
  Totals totals;
  std::vector<double> executed_sizes;
  std::vector<size_t> scratch_bytes;
  const auto add = [&](const Kernel& body) {
    const size_t size = CodeSize(body);
    totals.size += size;
    totals.inline_access_size += InlineAccessSize(body, instructions);
    auto executed = static_cast<double>(size);
    size_t scratch = 0;
    for (const Instruction& in : body.code) {
      ++totals.op_counts[static_cast<size_t>(in.op)];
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

// A loop's iterations wait for each other, and so do the steps of a long formula, which is more
// than the processor can look past. Further parts fill the gaps, at the price of registers, of code
// and, in a loop, of waiting for the slowest lane.
uint32_t ChooseParts(const Totals& totals, const CodeLayout& layout) {
  if (layout.options.ordered) return kOrderedPacket / layout.lanes;
  const bool loops = totals.Count(Op::kRepeat) > 0;
  // The processor itself overlaps the packets of a short formula, or of one that waits for memory.
  const bool overlaps =
      totals.executed_size < 40 || totals.Count(Op::kGather) + totals.Count(Op::kScatter) > 2;
  const bool many_registers = layout.options.instructions == InstructionSet::kAvx512;
  uint32_t parts = loops ? 4 : overlaps ? 1 : many_registers ? 4 : 2;
  const auto largest =
      static_cast<size_t>(kLargestInterleaved * totals.Reuse(kMostInterleavedReuse));
  while (parts > 1 && (totals.size + totals.inline_access_size) * parts > largest) parts /= 2;
  while (parts > 1 && totals.scratch_bytes * layout.lanes * parts > kScratchThatFitsCache)
    parts /= 2;
  // Accumulators stay in registers only if a packet updates all of them.
  if (totals.size <= kLargestUncut / 2 && totals.Count(Op::kReduce) > 0) {
    parts = std::max(parts, kAccumulators / layout.lanes);
  }
  return parts;
}

// Everything but the pieces and the frame.
CodeLayout ChooseShape(const Kernel& kernel, CodeOptions options, const Totals& totals) {
  CodeLayout layout;
  layout.options = options;
  layout.lanes = kernel.scalar ? 1 : options.instructions == InstructionSet::kAvx512 ? 16 : 8;
  layout.parts = kernel.scalar ? 1 : ChooseParts(totals, layout);
  layout.optimize =
      totals.size <= static_cast<size_t>(kLargestOptimized * totals.Reuse(kMostOptimizedReuse));
  layout.compact = totals.inline_access_size * layout.parts > kLargestInlineAccesses;
  layout.can_stream = !kernel.scalar && totals.executed_size <= 200 &&
                      totals.Count(Op::kRepeat) == 0 && totals.Count(Op::kStore) <= 8;
  return layout;
}

// Gives the offset of that many bytes past `end`, and moves `end` on.
size_t Allocate(size_t& end, size_t bytes) {
  const size_t alignment = std::min<size_t>(std::bit_ceil(bytes), 64);
  const size_t offset = (end + alignment - 1) / alignment * alignment;
  end = offset + bytes;
  return offset;
}

// Values reuse the slots of dead ones, so that the frame stays in the cache.
void AssignSlots(const Kernel& body, uint32_t packet, BodyLayout& layout) {
  const std::vector<ValueId> needed_until = FindLastImports(body, layout.pieces);
  using UsedSlot = std::tuple<ValueId, size_t, size_t>;  // Until when, its size and its offset.
  std::priority_queue<UsedSlot, std::vector<UsedSlot>, std::greater<>> used;
  std::map<size_t, std::vector<size_t>> free;
  layout.slots.assign(body.code.size(), kNoSlot);
  for (ValueId id = 0; id < body.code.size(); ++id) {
    if (needed_until[id] == 0) continue;
    for (; !used.empty() && std::get<0>(used.top()) < id; used.pop()) {
      free[std::get<1>(used.top())].push_back(std::get<2>(used.top()));
    }
    const Instruction& in = body.code[id];
    const size_t bytes = in.uniform ? 8 : std::max<size_t>(SizeOf(in.type), 4) * packet;
    std::vector<size_t>& offsets = free[bytes];
    // A piece writes its variables back at its end, and parameters are stored before all pieces.
    if (offsets.empty() || in.op == Op::kVariable || in.op == Op::kParameter) {
      offsets.push_back(Allocate(layout.frame_end, bytes));
    }
    layout.slots[id] = offsets.back();
    offsets.pop_back();
    used.emplace(needed_until[id], bytes, layout.slots[id]);
  }
}

// `whole` has the layouts of the callees. The frame is free from `start` on.
BodyLayout LayOutBody(const Kernel& body, const CodeLayout& whole, size_t start) {
  BodyLayout layout = {.frame_end = start};
  for (const CallSite& call : body.calls) {
    layout.frame_end = std::max(layout.frame_end, whole.functions[call.function].frame_end);
  }
  if (CodeSize(body) > kLargestUncut) {
    layout.pieces = CutIntoPieces(body);
    AssignSlots(body, whole.packet(), layout);
  }
  for (const ScratchArray& array : body.scratch) {
    const uint64_t elements = uint64_t{std::max(array.length, 1U)} * whole.packet();
    if (elements > kMaxWidth) {
      Fail(ErrorKind::kMemory, "tracejit: a local array of ", array.length,
           " elements for each lane is too large to compile. Use a shorter one.");
    }
    layout.scratch_arrays.push_back(Allocate(layout.frame_end, elements * SizeOf(array.type)));
  }
  return layout;
}

}  // namespace

bool HasGatherInstruction(InstructionSet instructions, Type type) {
  return instructions != InstructionSet::kBaseline && SizeOf(type) >= 4;
}

CodeLayout LayOutCode(const Kernel& kernel, CodeOptions options) {
  const Totals totals = AddUp(kernel, options.instructions);
  CodeLayout layout = ChooseShape(kernel, options, totals);
  size_t most_ports = 0;
  for (const Kernel& function : kernel.functions) {
    most_ports = std::max({most_ports, function.parameters.size(), function.results.size()});
  }
  const size_t start = most_ports * layout.parts * layout.port_cell_bytes();
  for (const Kernel& function : kernel.functions) {
    layout.functions.push_back(LayOutBody(function, layout, start));
  }
  layout.body = LayOutBody(kernel, layout, start);

  layout.frame_bytes = layout.body.frame_end;
  layout.reports = Allocate(layout.frame_bytes, kernel.site_count * layout.report_bytes());
  const bool in_registers = layout.body.pieces.empty() &&
                            (kernel.scalar || layout.packet() >= kAccumulators) &&
                            totals.Count(Op::kReduce) <= kMostRegisterReductions;
  for (const BufferUse& use : kernel.buffers) {
    const bool in_frame = use.access == BufferUse::Access::kReduce && !in_registers;
    layout.accumulators.push_back(
        in_frame ? Allocate(layout.frame_bytes, kAccumulators * SizeOf(use.type)) : kNoSlot);
  }
  return layout;
}

double EstimateCompileNanoseconds(const Kernel& kernel, CodeOptions options) {
  const Totals totals = AddUp(kernel, options.instructions);
  const CodeLayout layout = ChooseShape(kernel, options, totals);
  const size_t size = totals.size + (layout.compact ? 0 : totals.inline_access_size);
  return 3e6 + (layout.optimize ? 22e3 : 8e3) * static_cast<double>(size * layout.parts);
}

}  // namespace tracejit::cpu
