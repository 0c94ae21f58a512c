// How a kernel is spread over threads, and what its launch passes: all that the code and the host
// must agree on.

#ifndef BACKENDS_CUDA_CODEGEN_LAYOUT_H_
#define BACKENDS_CUDA_CODEGEN_LAYOUT_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "ir/kernel/kernel.h"
#include "ir/kernel/packed_access.h"

namespace tracejit::cuda {

// The entry point that runs the lanes, and the one that then combines the totals of reductions if
// there are several columns of them. The second has a block for each reduction, and takes the
// address of the totals and the number of columns.
inline constexpr char kMainEntry[] = "run";
inline constexpr char kFinishEntry[] = "finish";

enum class Variant : uint8_t {
  kAligned,    // Buffers are aligned to kVectorAlignment.
  kUnaligned,  // Gives the same bits without that.
  kSerial,     // One thread runs all lanes in order.
};
inline constexpr size_t kVectorAlignment = 16;

// Of the kernel's own code, or of a function.
struct BodyLayout {
  // As declared, but kUpdate where a caller's buffer is: the function may then be reading what
  // others write, or writing what its caller reads.
  std::vector<BufferUse> buffers;
  std::vector<PackedAccess> packed_accesses;
  // Within LaunchLayout::scratch_bytes. The arrays come after those of the callees.
  std::vector<uint64_t> scratch_offsets;
  uint64_t scratch_end = 0;
};

struct LaunchLayout {
  // A launch passes 64-bit words: these, then the buffers' addresses, then the arguments.
  enum Word : uint8_t {
    kWidth,
    kFaults,   // The address of a word for each site.
    kTotals,   // Of (columns + 1) words for each reduction: the totals, then where their sum goes.
    kScratch,  // Of scratch_bytes for each thread that has a lane, if has_scratch_pool.
    kFirstBuffer,
  };

  size_t word_count = 0;
  // The words exceed the room for parameters, so the only parameter is their address.
  bool has_table = false;

  // The consecutive lanes that a thread takes at a time, to load and store them as vectors.
  uint32_t packet = 1;
  // Packets or packed accesses gain from Variant::kAligned. Otherwise that needs no alignment.
  bool has_vectors = false;
  // Scatters or atomics make the results depend on the order of lanes.
  bool depends_on_order = false;
  // The slots that are reduced to. Those of the same type and op are neighbours.
  std::vector<uint32_t> reductions;
  // There are too many for registers, so each thread keeps a column of totals in memory. Otherwise
  // each block writes one at its end.
  bool has_thread_totals = false;

  // Large scratch arrays are in global memory, interleaved by thread so that accesses coalesce.
  bool has_scratch_pool = false;
  uint64_t scratch_bytes = 0;

  BodyLayout body;
  std::vector<BodyLayout> functions;
};

LaunchLayout LayOutLaunch(const Kernel& kernel);

// Whether the grid may have too few threads for a packet each, so that they loop.
inline bool LimitsThreads(const LaunchLayout& layout) {
  return !layout.reductions.empty() || layout.has_scratch_pool;
}

struct Grid {
  uint32_t blocks = 1;
  uint32_t threads = 1;  // In a block.
  uint32_t rows = 1;     // The second dimension.
};

inline uint64_t ColumnCount(const LaunchLayout& layout, Grid grid) {
  return uint64_t{grid.blocks} * (layout.has_thread_totals ? grid.threads : 1);
}

// What suits the code on its device.
struct Occupancy {
  uint32_t block_size = 0;
  uint32_t multiprocessors = 0;
};

// For a variant other than kSerial. With reductions the grid depends on the kernel and the width
// alone, since it fixes their order.
Grid PlanGrid(const LaunchLayout& layout, uint32_t width, Occupancy occupancy);

}  // namespace tracejit::cuda

#endif  // BACKENDS_CUDA_CODEGEN_LAYOUT_H_
