// A kernel in the form that the interpreter runs: a list of commands, each with its handler.
//
// Lanes come in tiles of 16, and a block is the run of tiles that each command works through before
// the next one starts. A varying value has a tile for each of the block's. A uniform value has one
// tile, with the same element in every lane, and a stride of zero. So a splat costs nothing, and
// one handler serves any mix of uniform and varying operands.
//
// No function is recursive, so each has fixed registers and scratch arrays, placed after those of
// its callees. A caller copies values into the callee's registers, and out of them.

#ifndef BACKENDS_CPU_INTERPRETER_BYTECODE_H_
#define BACKENDS_CPU_INTERPRETER_BYTECODE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "backends/cpu/kernel_call.h"

namespace tracejit::cpu::interpreter {

inline constexpr uint32_t kTile = 16;
inline constexpr uint32_t kMaxBlock = 1024;
static_assert(kTile == kAccumulators && kTile == kOrderedPacket);

// The addresses that operands are relative to.
enum Base : uint8_t {
  kVaryingRegisters,
  kUniformRegisters,
  kConstants,
  kValidLanes,   // The block's value of Op::kValid.
  kFirstBuffer,  // Plus a slot: that buffer's element for the block's first lane.
};

struct Operand {
  bool is_uniform() const { return stride == 0; }
  bool operator==(const Operand&) const = default;

  uint32_t offset = 0;
  uint32_t stride : 8 = 0;  // The bytes from one tile to the next.
  uint32_t base : 24 = kConstants;
};

struct Command;
struct Frame;

// Runs a command and returns the next, or null to stop.
using Handler = const Command* (*)(const Command* command, Frame& frame);

struct Command {
  Handler handler = nullptr;
  // An elementwise command may write over one of its inputs. No other does.
  Operand out;
  std::array<Operand, 3> in;
  int32_t imm = 0;       // A column of the slot table, an array, a call, or the distance of a jump.
  bool uniform = false;  // It runs for one tile, or for one lane if it accesses memory.
  bool structured = false;
};

struct alignas(64) CacheLine {
  std::array<std::byte, 64> bytes;
};

struct Bytecode {
  // A buffer that commands read or write in place.
  struct Stream {
    uint32_t slot = 0;
    uint8_t element_size = 0;
    bool is_input = false;
  };

  struct Call {
    size_t start = 0;  // Of the function's commands.
    size_t length = 0;
    uint32_t column = 0;  // Of the caller's row in the slot table.
  };

  // The functions, the prologue and the body, each ending in a command that stops.
  std::vector<Command> commands;
  size_t prologue_start = 0;
  size_t body_start = 0;
  std::vector<CacheLine> constants;
  std::vector<Stream> streams;
  std::vector<Call> calls;
  std::vector<uint32_t> slot_table;  // See ir/kernel/slot_table.h.

  uint32_t block_lanes = 0;
  uint32_t chunk_lanes = 0;
  uint32_t reduction_count = 0;
  // Whether the order of writes to some buffer depends on the size of a block.
  bool order_depends_on_block = false;

  // The layout of KernelCall::scratch, which starts with the table of bases. A scratch array has a
  // row of `row_lanes` elements for each index.
  size_t uniform_offset = 0;
  size_t varying_offset = 0;
  std::vector<size_t> array_offsets;
  uint32_t row_lanes = 0;
  // Each tile has a stage for products (backends/cpu/products/stage.h).
  size_t stages_offset = 0;
  size_t stage_bytes = 0;
  size_t scratch_bytes = 0;
};

// Walks over the tiles of an operand.
template <typename T>
struct Cursor {
  [[gnu::always_inline]] T& operator[](size_t lane) const { return tile[lane]; }
  [[gnu::always_inline]] void Advance() {
    tile = reinterpret_cast<T*>(reinterpret_cast<std::byte*>(tile) + stride);
  }

  T* tile;
  size_t stride;
};

// The state of one KernelCall.
struct Frame {
  template <typename T>
  [[gnu::always_inline]] Cursor<T> Open(Operand operand) const {
    return {reinterpret_cast<T*>(bases[operand.base] + operand.offset), operand.stride};
  }

  // Calls `body()` with the cursors at each of the command's tiles in turn.
  template <typename Body, typename... Cursors>
  [[gnu::always_inline]] void ForEachTile(const Command* command, Body body,
                                          Cursors&... cursors) const {
    uint32_t count = command->uniform ? 1 : tiles;
    do {
      body();
      (cursors.Advance(), ...);
    } while (--count != 0);
  }

  template <typename T>
  [[gnu::always_inline]] T* ScratchArray(int32_t index) const {
    return reinterpret_cast<T*>(call.scratch + bytecode.array_offsets[index]);
  }

  // Of the buffer that a gather, a scatter or an atomic names.
  template <typename T>
  T* Elements(const Command* command) const {
    return static_cast<T*>(call.buffers[row[command->imm]]);
  }
  bool IsShared(const Command* command) const { return call.shared[row[command->imm]] != 0; }
  ScatterSink* SinkOf(const Command* command) const { return call.sinks[row[command->imm]]; }

  void Run(const Command* command) {
    while (command != nullptr) command = command->handler(command, *this);
  }

  const Bytecode& bytecode;
  const KernelCall& call;
  std::byte** bases = nullptr;
  const uint32_t* row = nullptr;  // The running function's, in the slot table.
  uint32_t first_lane = 0;        // Of the current block.
  uint32_t tiles = 1;
  int64_t work_since_poll = 0;  // In cycles, roughly.
  bool abandoned = false;
};

}  // namespace tracejit::cpu::interpreter

#endif  // BACKENDS_CPU_INTERPRETER_BYTECODE_H_
