// The decisions about a kernel's code that come before any of it is emitted.

#ifndef BACKENDS_CPU_COMPILER_LAYOUT_H_
#define BACKENDS_CPU_COMPILER_LAYOUT_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "backends/cpu/compiler/pieces.h"
#include "backends/cpu/simd/instruction_set.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

struct CodeOptions {
  InstructionSet instructions = HostInstructionSet();
  bool ordered = false;  // The code serves calls with KernelCall::ordered.
};

// An offset into the frame, which is KernelCall::scratch, is in bytes. This one stands for none.
inline constexpr size_t kNoSlot = ~size_t{0};

// Of the kernel's own code, or of a function. No function is recursive, so each has a fixed part of
// the frame, after those of its callees.
struct BodyLayout {
  std::vector<Piece> pieces;  // None if it is small enough.
  // If there are pieces: for each value or variable, where it is handed from one to another. A
  // constant has no slot.
  std::vector<size_t> slots;
  // For each scratch array. Element i of a packet's lane j is at position i * packet() + j.
  std::vector<size_t> scratch_arrays;
  size_t frame_end = 0;
};

struct CodeLayout {
  CodeOptions options;
  // A packet is `parts` vectors of `lanes`. The parts' instructions alternate, which hides latency.
  // The kernel and its functions all have the same packet.
  uint32_t lanes = 1;
  uint32_t parts = 1;
  // Memory accesses are so many that they call shared helpers, to keep the code small.
  bool compact = false;
  // Stores may bypass the cache when the launch asks for it.
  bool can_stream = false;
  bool optimize = true;

  BodyLayout body;
  std::vector<BodyLayout> functions;

  // For each kReduce buffer's slot, where its accumulators are, or kNoSlot if in registers.
  std::vector<size_t> accumulators;
  // Each site has a record here, of 32-bit words that start as all ones: the lowest index that each
  // of a vector's lanes has reported, and then a word that any report clears. Functions
  // report straight to the launch.
  size_t reports = 0;
  size_t frame_bytes = 0;

  uint32_t packet() const { return lanes * parts; }
  // The frame starts with the cells through which calls pass what does not fit in registers.
  size_t port_cell_bytes() const { return lanes * sizeof(Bits); }
  size_t report_bytes() const { return (lanes + 1) * sizeof(uint32_t); }
};

// Takes time linear in the size of the kernel.
CodeLayout LayOutCode(const Kernel& kernel, CodeOptions options);

bool HasGatherInstruction(InstructionSet instructions, Type type);

// Roughly how long it takes to compile the kernel.
double EstimateCompileNanoseconds(const Kernel& kernel, CodeOptions options);

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_COMPILER_LAYOUT_H_
