#include "backends/cuda/codegen/layout.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "backends/cuda/codegen/gpu.h"

namespace tracejit::cuda {
namespace {

constexpr size_t kMostParameters = 4096 / sizeof(uint64_t);
// The driver sets local memory aside for every thread that the device could hold, and keeps it.
constexpr uint64_t kMostLocalBytes = 512;
constexpr uint64_t kPoolBytes = uint64_t{256} << 20;
// Longer kernels are not bound by memory, and would pay for vectors in registers.
constexpr size_t kLongestVectorKernel = 96;
constexpr uint32_t kVectorLanes = 4;
// Fills the largest devices twice over.
constexpr uint64_t kMostReducingBlocks = 2048;

constexpr size_t kMostReductionsInRegisters = 32;
// The final pass has one block to read a reduction's columns.
constexpr uint64_t kMostThreadColumns = uint64_t{1} << 16;

bool GainsFromVectors(const Kernel& kernel) {
  if (kernel.scalar || !kernel.scratch.empty() || !kernel.functions.empty()) return false;
  if (kernel.code.size() - kernel.body_start > kLongestVectorKernel) return false;
  bool streams = false;
  for (const Instruction& in : kernel.code) {
    if (in.op == Op::kRepeat || in.op == Op::kScatter || in.op == Op::kAtomic) return false;
    // Neighbouring threads would no longer gather neighbouring elements.
    if (in.op == Op::kGather && !in.uniform) return false;
    streams |= (in.op == Op::kLoad || in.op == Op::kStore) && !in.uniform;
  }
  return streams;
}

bool DependsOnOrder(const BufferUse& use) {
  return use.access == BufferUse::Access::kUpdate ||
         (use.access == BufferUse::Access::kCombine && IsFloat(use.type));
}

BodyLayout LayOutBody(const Kernel& body, const std::vector<BodyLayout>& functions) {
  BodyLayout layout = {.buffers = body.buffers};
  for (const CallSite& call : body.calls) {
    layout.scratch_end = std::max(layout.scratch_end, functions[call.function].scratch_end);
  }
  for (const ScratchArray& array : body.scratch) {
    layout.scratch_offsets.push_back(layout.scratch_end);
    layout.scratch_end += (array.length * SizeOf(array.type) + 7) / 8 * 8;
  }
  return layout;
}

void PassOnUpdates(const Kernel& caller, const BodyLayout& layout,
                   std::vector<BodyLayout>& functions) {
  for (const CallSite& call : caller.calls) {
    for (size_t slot = 0; slot < call.buffers.size(); ++slot) {
      const BufferUse& use = layout.buffers[call.buffers[slot]];
      if (use.access == BufferUse::Access::kUpdate) functions[call.function].buffers[slot] = use;
    }
  }
}

}  // namespace

LaunchLayout LayOutLaunch(const Kernel& kernel) {
  LaunchLayout layout;
  layout.word_count = LaunchLayout::kFirstBuffer + kernel.buffers.size() + kernel.argument_count;
  layout.has_table = layout.word_count > kMostParameters;
  layout.packet = GainsFromVectors(kernel) ? kVectorLanes : 1;
  layout.depends_on_order = std::ranges::any_of(kernel.buffers, DependsOnOrder);
  for (uint32_t slot = 0; slot < kernel.buffers.size(); ++slot) {
    if (kernel.buffers[slot].access == BufferUse::Access::kReduce)
      layout.reductions.push_back(slot);
  }
  std::ranges::stable_sort(layout.reductions, {}, [&](uint32_t slot) {
    return std::pair(kernel.buffers[slot].type, kernel.buffers[slot].op);
  });
  layout.has_thread_totals = layout.reductions.size() > kMostReductionsInRegisters;
  for (const Kernel& function : kernel.functions) {
    layout.functions.push_back(LayOutBody(function, layout.functions));
  }
  layout.body = LayOutBody(kernel, layout.functions);
  PassOnUpdates(kernel, layout.body, layout.functions);
  for (size_t i = kernel.functions.size(); i-- > 0;) {
    PassOnUpdates(kernel.functions[i], layout.functions[i], layout.functions);
  }
  layout.has_vectors = layout.packet > 1;
  const auto pack = [&](const Kernel& body, BodyLayout& packed) {
    packed.packed_accesses = FindPackedAccesses(body, packed.buffers);
    for (const PackedAccess& access : packed.packed_accesses)
      layout.has_vectors |= access.alignment > 1;
  };
  pack(kernel, layout.body);
  for (size_t i = 0; i < kernel.functions.size(); ++i)
    pack(kernel.functions[i], layout.functions[i]);
  layout.scratch_bytes = layout.body.scratch_end;
  layout.has_scratch_pool = layout.scratch_bytes > kMostLocalBytes;
  return layout;
}

Grid PlanGrid(const LaunchLayout& layout, uint32_t width, Occupancy occupancy) {
  uint64_t threads = std::max<uint64_t>((uint64_t{width} + layout.packet - 1) / layout.packet, 1);
  const auto fit_in_pool = [&](uint64_t bytes) {
    threads = std::min(threads, std::max<uint64_t>(std::bit_floor(kPoolBytes / bytes), kWarpSize));
  };
  if (layout.has_scratch_pool) fit_in_pool(layout.scratch_bytes);
  if (layout.has_thread_totals) {
    fit_in_pool(layout.reductions.size() * sizeof(uint64_t));
    threads = std::min(threads, kMostThreadColumns);
  }
  const uint64_t warps = (threads + kWarpSize - 1) / kWarpSize;
  const bool reduces = !layout.reductions.empty();
  // Blocks shrink until there is one for each multiprocessor.
  const uint64_t block_warps =
      reduces ? std::min<uint64_t>(warps, kBlockSize / kWarpSize)
              : std::clamp<uint64_t>(warps / occupancy.multiprocessors, 1,
                                     std::max(occupancy.block_size / kWarpSize, 1U));
  const uint64_t blocks = (warps + block_warps - 1) / block_warps;
  return {static_cast<uint32_t>(reduces ? std::min(blocks, kMostReducingBlocks) : blocks),
          static_cast<uint32_t>(block_warps * kWarpSize)};
}

}  // namespace tracejit::cuda
