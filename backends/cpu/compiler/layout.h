// The decisions about a kernel's code that come before any of it is emitted.

#ifndef BACKENDS_CPU_COMPILER_LAYOUT_H_
#define BACKENDS_CPU_COMPILER_LAYOUT_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "backends/cpu/compiler/access_runs.h"
#include "backends/cpu/compiler/code_options.h"
#include "backends/cpu/compiler/interior.h"
#include "backends/cpu/compiler/pieces.h"
#include "backends/cpu/compiler/regrouping.h"
#include "backends/cpu/simd/instruction_set.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

// An offset into the frame, which is KernelCall::scratch, is in bytes. This one stands for none.
inline constexpr size_t kNoSlot = ~size_t{0};

// Of the kernel's own code, or of a function. No function is recursive, so each has a fixed part of
// the frame, after those of its callees.
struct BodyLayout {
  bool is_cut() const { return !pieces.empty(); }

  std::vector<Regrouping> regroupings;
  std::vector<Piece> pieces;
  std::vector<AccessRun> runs;
  // For each piece, or for the whole: the loops around its deepest code, through calls too.
  std::vector<uint32_t> loop_depths;
  // If it is cut. A slot has a cell for each lane of the group, or if it is uniform for each
  // packet. Those of the prologue have the cells of a single packet, and no copy in the spare
  // frames.
  Handovers handovers;
  std::vector<size_t> slots;  // For each home.
  // For each scratch array. Element i of lane j is at position i * scratch_row + j, where j counts
  // from the start of the group if the body is cut, and else from that of the packet.
  std::vector<size_t> scratch_arrays;
  uint32_t scratch_row = 0;
  size_t frame_end = 0;
};

// In a slot, a mask's lane is a sign, and a uniform Bool is anything but zero if true.
inline size_t CellSize(Type type) { return type == Type::kBool ? 4 : SizeOf(type); }

struct CodeLayout {
  CodeOptions options;
  // A packet is `parts` vectors of `lanes`. The parts' instructions alternate, which hides latency.
  // The kernel and its functions all have the same packet.
  uint32_t lanes = 1;
  uint32_t parts = 1;
  uint32_t group_packets = 1;  // For the bodies that are cut.
  // Stores may bypass the cache when the launch asks for it.
  bool can_stream = false;
  // Code in fewer loops is not optimised, which makes it several times slower and sooner ready.
  uint32_t optimized_depth = 0;
  // Accesses are so many that those outside of AccessRuns call shared helpers.
  bool compact = false;
  bool is_best = true;  // A thorough compile would make the same code.
  // In the units of CodeSize(): of the code that is not optimised, and of the rest.
  std::array<size_t, 2> sizes = {};

  BodyLayout body;
  std::vector<BodyLayout> functions;
  std::optional<Interior> interior;  // In thorough code that is not cut.

  // Through these, calls of functions that are cut pass values: a row for each port.
  size_t group_ports = 0;
  size_t stage = 0;  // For products (backends/cpu/products/stage.h).
  // For each kReduce buffer's slot, where its accumulators are, or kNoSlot if in registers. There
  // is a set of them for each chunk of a group.
  std::vector<size_t> accumulators;
  uint32_t chunk_lanes = 0;
  // Each site has a record here, of 32-bit words that start as all ones: the lowest index that each
  // of a vector's lanes has reported, and then a word that any report clears. Functions
  // report straight to the launch.
  size_t reports = 0;
  // A block that regroups inside n others has its spare frame at n + 1 times this.
  size_t spare_distance = 0;
  size_t frame_bytes = 0;

  uint32_t packet() const { return lanes * parts; }
  bool wide_masks() const { return options.instructions != InstructionSet::kAvx512; }
  uint32_t group() const { return packet() * group_packets; }
  uint32_t accumulator_sets() const { return (group() + chunk_lanes - 1) / chunk_lanes; }
  // The frame starts with the cells through which other calls pass what does not fit in registers.
  size_t port_cell_bytes() const { return lanes * sizeof(Bits); }
  size_t group_port_bytes() const { return (group() + 8) * sizeof(Bits); }
  size_t report_bytes() const { return (lanes + 1) * sizeof(uint32_t); }
};

// Takes time about linear in the size of the kernel.
CodeLayout LayOutCode(const Kernel& kernel, CodeOptions options);

bool HasGatherInstruction(InstructionSet instructions, Type type);

// Roughly how long it takes one thread to compile so much code, and a kernel. The latter is cheaper
// than LayOutCode().
double CompileNanoseconds(size_t size, bool optimized);
double EstimateCompileNanoseconds(const Kernel& kernel, CodeOptions options);
// Into how many modules to split a compile that takes one thread so long, and the time it then
// takes.
size_t ShardCount(double compile_ns, int threads);
inline double ParallelCompileNanoseconds(double compile_ns, int threads) {
  return compile_ns / static_cast<double>(ShardCount(compile_ns, threads));
}

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_COMPILER_LAYOUT_H_
