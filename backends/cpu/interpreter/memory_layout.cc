#include "backends/cpu/interpreter/memory_layout.h"

#include <cstddef>
#include <cstdint>
#include <utility>

#include "backends/cpu/kernel_call.h"
#include "backends/cpu/products/stage.h"

namespace tracejit::cpu::interpreter {
namespace {

// A block shrinks to keep its registers in the first-level cache, though not so far that dispatch
// takes over. Past that, it shrinks only to keep all its memory in the second level.
constexpr size_t kFirstLevelBytes = size_t{24} << 10;
constexpr size_t kSecondLevelBytes = size_t{512} << 10;
constexpr uint32_t kEfficientBlock = 256;
// All lanes of a block wait for the one that loops longest.
constexpr uint32_t kDivergentBlock = 128;
// The vectors of products take many registers, and their work hides the dispatch.
constexpr uint32_t kProductBlock = 64;

uint32_t ChooseBlock(const MemoryNeeds& needs, size_t stage_bytes) {
  size_t lane_bytes = needs.registers.lane_bytes();
  uint32_t lanes = needs.has_divergent_loop ? kDivergentBlock : kMaxBlock;
  while (lanes > kEfficientBlock && lanes * lane_bytes > kFirstLevelBytes) lanes /= 2;
  if (stage_bytes != 0) lanes = kProductBlock;
  lane_bytes += needs.array_bytes + stage_bytes / kTile;
  while (lanes > kTile && lanes * lane_bytes > kSecondLevelBytes) lanes /= 2;
  return lanes;
}

}  // namespace

void LayOutMemory(const Kernel& kernel, const MemoryNeeds& needs, Bytecode& bytecode) {
  bytecode.stage_bytes = StageBytes(kernel);
  const uint32_t lanes = kernel.scalar ? kTile : ChooseBlock(needs, bytecode.stage_bytes);
  const auto scale = [lanes](Operand& operand) {
    operand.offset *= operand.base == kVaryingRegisters ? lanes : 1;
  };
  for (Command& command : bytecode.commands) {
    scale(command.out);
    for (Operand& operand : command.in) scale(operand);
  }
  bytecode.block_lanes = lanes;
  bytecode.row_lanes = kernel.scalar ? 1 : lanes;
  bytecode.chunk_lanes = ChunkLanes(kernel);

  const auto reserve = [&end = bytecode.scratch_bytes](size_t bytes) {
    return std::exchange(end, end + WholeLines(bytes));
  };
  reserve((kFirstBuffer + kernel.buffers.size()) * sizeof(std::byte*));
  bytecode.uniform_offset = reserve(needs.registers.uniform_bytes());
  bytecode.varying_offset = reserve(needs.registers.lane_bytes() * lanes);
  bytecode.stages_offset = reserve(bytecode.stage_bytes * (lanes / kTile));
  const size_t arrays = reserve(needs.array_bytes * bytecode.row_lanes);
  for (size_t& offset : bytecode.array_offsets) offset = arrays + offset * bytecode.row_lanes;
}

}  // namespace tracejit::cpu::interpreter
