#include "backends/cpu/compiler/layout.h"

#include <algorithm>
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
constexpr size_t kLargestFunction = 1500;
constexpr size_t kPieceSize = 400;
constexpr size_t kLargestOptimized = 30000;
constexpr size_t kLargestInterleaved = 1000;  // All parts together.
constexpr size_t kLargestInlineAccesses = 2000;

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

// About the number of machine instructions.
size_t CodeSize(const Instruction& in) {
  switch (in.op) {
    case Op::kLiteral:
    case Op::kSplat:
    case Op::kVariable: return 0;
    case Op::kGather:
    case Op::kScatter:
    case Op::kAtomic:
    case Op::kReport:
    case Op::kReduce: return 6;
    case Op::kIf:
    case Op::kBreakUnless: return 4;
    case Op::kDiv:
    case Op::kMod: return IsFloat(in.type) ? 1 : 10;
    default: return 1;
  }
}

size_t CodeSize(const Kernel& kernel) {
  size_t size = 0;
  for (const Instruction& in : kernel.code) size += CodeSize(in);
  return size;
}

size_t Count(const Kernel& kernel, Op op) {
  return std::ranges::count(kernel.code, op, &Instruction::op);
}

// A loop's iterations wait for each other, and so do the steps of a long formula, which is more
// than the processor can look past. Further parts fill the gaps, at the price of registers, of code
// and, in a loop, of waiting for the slowest lane.
uint32_t ChooseParts(const Kernel& kernel, const Layout& layout, size_t size) {
  if (kernel.scalar) return 1;
  if (layout.options.ordered) return kOrderedPacket / layout.lanes;
  const bool loops = Count(kernel, Op::kRepeat) > 0;
  // The processor itself overlaps the packets of a short formula, or of one that waits for memory.
  const bool overlaps = size < 40 || Count(kernel, Op::kGather) + Count(kernel, Op::kScatter) > 2;
  const bool many_registers = layout.options.instructions == InstructionSet::kAvx512;
  uint32_t parts = loops ? 4 : overlaps ? 1 : many_registers ? 4 : 2;
  const size_t inline_size = size + InlineAccessSize(kernel, layout.options.instructions);
  while (parts > 1 && inline_size * parts > kLargestInterleaved) parts /= 2;
  size_t lane_bytes = 0;
  for (const ScratchArray& array : kernel.scratch) lane_bytes += SizeOf(array.type) * array.length;
  while (parts > 1 && lane_bytes * layout.lanes * parts > kScratchThatFitsCache) parts /= 2;
  // Accumulators stay in registers only if a packet updates all of them.
  if (size <= kLargestFunction / 2 && Count(kernel, Op::kReduce) > 0) {
    parts = std::max(parts, kAccumulators / layout.lanes);
  }
  return parts;
}

// Everything but the pieces and the frame.
Layout ChooseShape(const Kernel& kernel, CodeOptions options, size_t size) {
  Layout layout;
  layout.options = options;
  layout.lanes = kernel.scalar ? 1 : options.instructions == InstructionSet::kAvx512 ? 16 : 8;
  layout.parts = ChooseParts(kernel, layout, size);
  layout.optimize = size <= kLargestOptimized;
  layout.compact =
      InlineAccessSize(kernel, options.instructions) * layout.parts > kLargestInlineAccesses;
  layout.can_stream = !kernel.scalar && size <= 200 && Count(kernel, Op::kRepeat) == 0 &&
                      Count(kernel, Op::kStore) <= 8;
  return layout;
}

size_t Reserve(Layout& layout, size_t bytes) {
  const size_t alignment = std::min<size_t>(std::bit_ceil(bytes), 64);
  const size_t offset = (layout.frame_bytes + alignment - 1) / alignment * alignment;
  layout.frame_bytes = offset + bytes;
  return offset;
}

// For each instruction, the last one of the block that it opens, or else itself.
std::vector<ValueId> MatchBlocks(const Kernel& kernel) {
  std::vector<ValueId> last(kernel.code.size());
  std::vector<ValueId> open;
  for (ValueId id = 0; id < kernel.code.size(); ++id) {
    const Op op = kernel.code[id].op;
    last[id] = id;
    if (op == Op::kIf || op == Op::kRepeat) open.push_back(id);
    if (op == Op::kEndIf || op == Op::kEndRepeat) {
      last[open.back()] = id;
      open.pop_back();
    }
  }
  return last;
}

std::vector<Piece> CutIntoPieces(const Kernel& kernel, const std::vector<ValueId>& last) {
  std::vector<size_t> size_before = {0};
  for (const Instruction& in : kernel.code)
    size_before.push_back(size_before.back() + CodeSize(in));
  std::vector<Piece> pieces;
  for (ValueId id = 0; id < kernel.code.size();) {
    const Op op = kernel.code[id].op;
    const ValueId end = last[id] + 1;
    if (op == Op::kEndIf || op == Op::kEndRepeat || op == Op::kBreakUnless ||
        size_before[end] - size_before[id] > kLargestFunction) {
      ++id;
      continue;
    }
    if (pieces.empty() || pieces.back().end != id || id == kernel.body_start ||
        size_before[end] - size_before[pieces.back().begin] > kPieceSize) {
      pieces.push_back({.begin = id});
    }
    pieces.back().end = id = end;
  }
  return pieces;
}

// For each value, the last instruction at which another piece may still need it, or 0.
std::vector<ValueId> FindCrossings(const Kernel& kernel, const std::vector<ValueId>& last,
                                   const std::vector<Piece>& pieces) {
  const auto count = static_cast<ValueId>(kernel.code.size());
  std::vector<ValueId> needed_until(count);
  std::vector<ValueId> loops;
  auto piece = pieces.begin();
  for (ValueId id = 0; id < count; ++id) {
    const Instruction& in = kernel.code[id];
    if (piece != pieces.end() && piece->end == id) ++piece;
    if (in.op == Op::kRepeat) loops.push_back(id);
    if (in.op == Op::kEndRepeat) loops.pop_back();
    const bool in_piece = piece != pieces.end() && piece->Contains(id);
    for (const ValueId operand : in.operands) {
      if (operand == kNoValue || IsConstant(kernel, operand)) continue;
      if (in_piece && piece->Contains(operand)) continue;
      ValueId until = id;
      if (const auto loop = std::ranges::upper_bound(loops, operand); loop != loops.end()) {
        until = last[*loop];
      }
      if (operand < kernel.body_start || kernel.code[operand].op == Op::kVariable) until = count;
      needed_until[operand] = std::max(needed_until[operand], until);
    }
  }
  return needed_until;
}

// Values reuse the slots of dead ones, so that the frame stays in the cache.
void AssignSlots(const Kernel& kernel, const std::vector<ValueId>& needed_until, Layout& layout) {
  using Tenant = std::tuple<ValueId, size_t, size_t>;  // Until when, its size and its offset.
  std::priority_queue<Tenant, std::vector<Tenant>, std::greater<>> tenants;
  std::map<size_t, std::vector<size_t>> vacant;
  layout.slots.assign(kernel.code.size(), Layout::kNoSlot);
  for (ValueId id = 0; id < kernel.code.size(); ++id) {
    if (needed_until[id] == 0) continue;
    for (; !tenants.empty() && std::get<0>(tenants.top()) < id; tenants.pop()) {
      vacant[std::get<1>(tenants.top())].push_back(std::get<2>(tenants.top()));
    }
    const Instruction& in = kernel.code[id];
    const size_t bytes = in.uniform ? 8 : std::max<size_t>(SizeOf(in.type), 4) * layout.packet();
    std::vector<size_t>& offsets = vacant[bytes];
    // A piece writes its variables back at its end, so they cannot share.
    if (offsets.empty() || in.op == Op::kVariable) offsets.push_back(Reserve(layout, bytes));
    layout.slots[id] = offsets.back();
    offsets.pop_back();
    tenants.emplace(needed_until[id], bytes, layout.slots[id]);
  }
}

void ReserveArrays(const Kernel& kernel, Layout& layout) {
  for (const ScratchArray& array : kernel.scratch) {
    const uint64_t elements = uint64_t{std::max(array.length, 1U)} * layout.packet();
    if (elements > kMaxWidth) {
      Fail(ErrorKind::kMemory, "tracejit: a local array of ", array.length,
           " elements for each lane is too large to compile. Use a shorter one.");
    }
    layout.scratch_arrays.push_back(Reserve(layout, elements * SizeOf(array.type)));
  }
  layout.reports = Reserve(layout, kernel.site_count * layout.report_bytes());
  const bool in_registers = layout.pieces.empty() &&
                            (kernel.scalar || layout.packet() >= kAccumulators) &&
                            Count(kernel, Op::kReduce) <= kMostRegisterReductions;
  for (const BufferUse& use : kernel.buffers) {
    const bool in_frame = use.access == BufferUse::Access::kReduce && !in_registers;
    layout.accumulators.push_back(in_frame ? Reserve(layout, kAccumulators * SizeOf(use.type))
                                           : Layout::kNoSlot);
  }
}

}  // namespace

bool IsConstant(const Kernel& kernel, ValueId id) {
  const Instruction& in = kernel.code[id];
  return (in.op == Op::kSplat ? kernel.code[in.operands[0]].op : in.op) == Op::kLiteral;
}

bool HasGatherInstruction(InstructionSet instructions, Type type) {
  return instructions != InstructionSet::kBaseline && SizeOf(type) >= 4;
}

Layout PlanLayout(const Kernel& kernel, CodeOptions options) {
  const size_t size = CodeSize(kernel);
  Layout layout = ChooseShape(kernel, options, size);
  if (size > kLargestFunction) {
    const std::vector<ValueId> last = MatchBlocks(kernel);
    layout.pieces = CutIntoPieces(kernel, last);
    AssignSlots(kernel, FindCrossings(kernel, last, layout.pieces), layout);
  }
  ReserveArrays(kernel, layout);
  return layout;
}

double EstimateCompileNanoseconds(const Kernel& kernel, CodeOptions options) {
  size_t size = CodeSize(kernel);
  const Layout layout = ChooseShape(kernel, options, size);
  if (!layout.compact) size += InlineAccessSize(kernel, options.instructions);
  return 3e6 + (layout.optimize ? 22e3 : 8e3) * static_cast<double>(size * layout.parts);
}

}  // namespace tracejit::cpu
