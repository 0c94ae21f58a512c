// What an index and its mask are in each lane, if they are formulas of the lane's number.
//
// The problem: a stencil may be written with slices, with roll(), or with divisions, remainders and
// clamps of arange(). All of them only shift blocks of a grid, which the nodes do not show.
//
// The method: the divisors in a formula lay the lanes out as a grid. Each node is then affine in
// the grid's coordinates on each of a few boxes. A comparison, a clamp or a remainder that wraps
// cuts a box in two. The result is exact, and takes no time that depends on the width.

#ifndef IR_TRACE_INDEX_MAP_H_
#define IR_TRACE_INDEX_MAP_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "ir/registry/var.h"

namespace tracejit::trace {

inline constexpr size_t kMostAxes = 5;

// In the lanes whose coordinates c lie in a box, the value is offset + the sum of c * stride.
struct Patch {
  struct Axis {
    bool operator==(const Axis&) const = default;
    int64_t extent() const { return end - begin; }

    int64_t begin = 0;
    int64_t end = 1;
    int64_t stride = 0;
  };

  int64_t lanes() const;
  int64_t least() const;
  int64_t greatest() const;

  std::array<Axis, kMostAxes> axes =
      {};  // The outermost first. Those beyond the grid's are unused.
  int64_t offset = 0;
};

struct IndexMap {
  // For each axis, the lanes from one coordinate to the next. Each divides the one before it, and
  // the last is 1.
  absl::InlinedVector<int64_t, kMostAxes> steps;
  uint32_t width = 0;
  int64_t id = 0;              // No other map has it.
  std::vector<Patch> patches;  // They cover the active lanes once.
};

// Null if they are no such formulas, or need many patches. The caller pins the width if it uses it.
std::shared_ptr<const IndexMap> MapIndex(const Var& index, const Var& mask);
// The same for the elements of `indices` at `index`.
std::shared_ptr<const IndexMap> MapIndexAt(const Var& indices, const Var& index, const Var& mask);

}  // namespace tracejit::trace

#endif  // IR_TRACE_INDEX_MAP_H_
