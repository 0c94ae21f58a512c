// Finds the gathers and scatters that reach neighbouring elements, such as the components of a
// vector or the channels of a texel, so that each lane needs one wide access for them all.

#ifndef BACKENDS_CPU_COMPILER_ACCESS_RUNS_H_
#define BACKENDS_CPU_COMPILER_ACCESS_RUNS_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "backends/cpu/compiler/pieces.h"
#include "backends/cpu/compiler/row_indices.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

// One to four accesses of one kind and buffer, whose indices are consecutive. Their masks differ at
// most by range checks of those indices, so hardly ever.
struct AccessRun {
  absl::InlinedVector<ValueId, 4> members;  // By rising index.
  bool has_one_mask = true;
  // The member that stands for them all: the earliest of gathers with one mask, or else the latest.
  // No result is used before it.
  uint32_t place = 0;
  // Runs with one mask and the same family have the same mask, and indices that differ by
  // constants: `offset` is that of the first member. Each runs only after those before it.
  uint32_t family = 0;
  uint32_t offset = 0;
  uint32_t loop_depth = 0;
  std::optional<RowAccess> rows;  // Of a single access that goes along rows.
  bool is_inline = true;          // Or else its code is kept small, and may call a helper.
};

// Each access with a varying index is in one run. They come in the order of their places, and none
// crosses the end of a piece. Wide scatters change the order of updates, and need `may_reorder`.
std::vector<AccessRun> FindAccessRuns(const Kernel& body, std::span<const Piece> pieces,
                                      const Handovers& handovers, bool may_reorder);

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_COMPILER_ACCESS_RUNS_H_
