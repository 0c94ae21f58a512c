// The decisions about a kernel's code that come before any of it is emitted.

#ifndef BACKENDS_CPU_COMPILER_LAYOUT_H_
#define BACKENDS_CPU_COMPILER_LAYOUT_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "backends/cpu/simd/instruction_set.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

struct CodeOptions {
  InstructionSet instructions = HostInstructionSet();
  bool ordered = false;  // The code serves calls with KernelCall::ordered.
};

// The instructions [begin, end), which hold whole blocks and get a function of their own.
struct Piece {
  ValueId begin = 0;
  ValueId end = 0;

  bool Contains(ValueId id) const { return id >= begin && id < end; }
};

// The frame is KernelCall::scratch, and offsets into it are in bytes.
struct Layout {
  static constexpr size_t kNoSlot = ~size_t{0};

  CodeOptions options;
  // A packet is `parts` vectors of `lanes`. The parts' instructions alternate, which hides latency.
  uint32_t lanes = 1;
  uint32_t parts = 1;
  // Memory accesses are so many that they call shared helpers, to keep the code small.
  bool compact = false;
  // Stores may bypass the cache when the launch asks for it.
  bool can_stream = false;
  bool optimize = true;

  // LLVM takes more than linear time for a function, so a large kernel is cut into pieces. They
  // hold everything but the control flow of blocks that are too large themselves.
  std::vector<Piece> pieces;
  // If there are pieces: for each value or variable, where it is handed from one to another. A
  // constant has no slot.
  std::vector<size_t> slots;

  // For each scratch array. Element i of a packet's lane j is at position i * packet() + j.
  std::vector<size_t> scratch_arrays;
  // For each kReduce buffer's slot, where its accumulators are, or kNoSlot if in registers.
  std::vector<size_t> accumulators;
  // Each site has a record here, of 32-bit words that start as all ones: the lowest index that each
  // of a vector's lanes has reported, and then a word that any report clears.
  size_t reports = 0;
  size_t frame_bytes = 0;

  uint32_t packet() const { return lanes * parts; }
  size_t report_bytes() const { return (lanes + 1) * sizeof(uint32_t); }
};

// Takes time linear in the size of the kernel.
Layout PlanLayout(const Kernel& kernel, CodeOptions options);

// Whether a value is a literal or the splat of one.
bool IsConstant(const Kernel& kernel, ValueId id);

bool HasGatherInstruction(InstructionSet instructions, Type type);

// Roughly how long it takes to compile the kernel.
double EstimateCompileNanoseconds(const Kernel& kernel, CodeOptions options);

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_COMPILER_LAYOUT_H_
