// Finds the interior of a stencil's grid: where no index jumps and no mask of a box changes. Runs
// of packets there get code of their own, with plain loads and stores and without any test.
// A short kernel without a grid gains too, as all lanes there are valid.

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
};

// None if it would gain little, as where a row has few packets of `packet` lanes in it.
std::optional<Interior> FindInterior(const Kernel& body, std::span<const AccessRun> runs,
                                     const RowFinder& finder, uint32_t packet);

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_COMPILER_INTERIOR_H_
