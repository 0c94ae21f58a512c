#include "backends/cpu/interpreter/interpreter.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "backends/cpu/interpreter/assemble.h"
#include "backends/cpu/interpreter/bytecode.h"
#include "backends/cpu/kernel_call.h"
#include "backends/cpu/simd/instruction_set.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu {
namespace {

using interpreter::Bytecode;
using interpreter::Frame;
using interpreter::kMaxBlock;
using interpreter::kTile;

// Any block's value of Op::kValid is a window on this.
alignas(64) constexpr auto kTrueThenFalse = [] {
  std::array<std::byte, kMaxBlock + kTile> bytes = {};
  std::fill_n(bytes.begin(), kMaxBlock, std::byte{1});
  return bytes;
}();

// No command writes through the result.
std::byte* ReadOnlyBase(const void* data) {
  return static_cast<std::byte*>(const_cast<void*>(data));
}

}  // namespace

Interpreter::Interpreter(const Kernel& kernel, InstructionSet instructions)
    : bytecode_(std::make_unique<Bytecode>(interpreter::Assemble(kernel, instructions))) {}

Interpreter::~Interpreter() = default;

size_t Interpreter::scratch_bytes() const { return bytecode_->scratch_bytes; }

bool Interpreter::Run(const KernelCall& call) const noexcept {
  const Bytecode& bytecode = *bytecode_;
  auto** bases = reinterpret_cast<std::byte**>(call.scratch);
  bases[interpreter::kVaryingRegisters] = call.scratch + bytecode.varying_offset;
  bases[interpreter::kUniformRegisters] = call.scratch + bytecode.uniform_offset;
  bases[interpreter::kConstants] = ReadOnlyBase(bytecode.constants.data());
  Frame frame = {
      .bytecode = bytecode, .call = call, .bases = bases, .row = bytecode.slot_table.data()};
  frame.Run(&bytecode.commands[bytecode.prologue_start]);

  const uint32_t block_lanes =
      call.ordered && bytecode.order_depends_on_block ? kOrderedPacket : bytecode.block_lanes;
  for (uint32_t lane = call.begin; lane < call.end && !frame.abandoned; lane += block_lanes) {
    const uint32_t lanes = std::min(block_lanes, call.end - lane);
    frame.first_lane = lane;
    frame.tiles = (lanes + kTile - 1) / kTile;
    bases[interpreter::kValidLanes] = ReadOnlyBase(&kTrueThenFalse[kMaxBlock - lanes]);
    for (const Bytecode::Stream& stream : bytecode.streams) {
      void* buffer = (stream.is_input ? call.lane_buffers : call.buffers)[stream.slot];
      bases[interpreter::kFirstBuffer + stream.slot] =
          static_cast<std::byte*>(buffer) + size_t{lane} * stream.element_size;
    }
    frame.Run(&bytecode.commands[bytecode.body_start]);
  }
  return !frame.abandoned;
}

}  // namespace tracejit::cpu
