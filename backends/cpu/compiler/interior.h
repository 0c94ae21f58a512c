// Finds the interior of a stencil's grid: where no index jumps and no mask of a box changes. Runs
// of packets there get code of their own, with plain loads and stores and without any test.
// A short kernel without a grid gains too, as all lanes there are valid.
//
// Where rows are short, most packets would still touch an edge. Such a grid is walked row by row,
// with packets that start where the row does. Its first and its last packet then have code of their
// own too, whose masks are constants. The last overlaps the one before it, so this needs a kernel
// that can run twice for a lane.

#ifndef BACKENDS_CPU_COMPILER_INTERIOR_H_
#define BACKENDS_CPU_COMPILER_INTERIOR_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "backends/cpu/compiler/access_runs.h"
#include "backends/cpu/compiler/row_indices.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

struct Interior {
  // It has the valid lanes that lie in all of these.
  std::vector<RowAccess::Span> spans;
  absl::flat_hash_map<ValueId, bool> masks;  // Those that are the same in all of its lanes.

  // If it is walked row by row: the span along the row, which is then not among `spans`, and the
  // masks that follow from the position in the row.
  std::optional<RowAccess::Span> columns;
  absl::flat_hash_map<ValueId, RowAccess::Span> column_masks;
};

// None if it would gain little, as where a row has few packets of `packet` lanes in it.
std::optional<Interior> FindInterior(const Kernel& body, std::span<const AccessRun> runs,
                                     const RowFinder& finder, uint32_t packet);

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_COMPILER_INTERIOR_H_
