// Finds the accesses of slices and stencils: their index rises by one from lane to lane, but for a
// jump at the start of each row of a grid, and their mask is a box of that grid.

#ifndef BACKENDS_CPU_COMPILER_ROW_INDICES_H_
#define BACKENDS_CPU_COMPILER_ROW_INDICES_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu {

struct RowAccess {
  // The lanes whose number modulo `row`, or for 0 whose number, is in [begin, begin + extent).
  struct Span {
    uint32_t row = 0;
    uint32_t begin = 0;
    uint32_t extent = 0;
  };

  // The index jumps at its multiples, which is at most once in a vector. 0 if never within one
  // that starts at a multiple of its size.
  uint32_t row = 0;
  uint32_t any_row = 0;  // The same for a vector that starts anywhere.
  // If so, the mask is true in the valid lanes that lie in all `spans`.
  bool has_box = false;
  absl::InlinedVector<Span, 2> spans = {};
};

// The lanes of a vector must be neighbours in the launch.
class RowFinder {
 public:
  RowFinder(const Kernel& body, uint32_t lanes);

  std::optional<RowAccess> Find(ValueId index, ValueId mask) const;
  // Where a comparison is true, if that is a span.
  std::optional<RowAccess::Span> SpanOf(ValueId mask) const;

 private:
  // The value minus slope * lane changes only at multiples of `row`, or never if that is 0.
  struct Form {
    uint32_t slope = 0;
    uint32_t row = 0;
    // If there is one, the value is this plus the lane modulo `row`, or for 0 plus the lane.
    std::optional<uint32_t> offset = std::nullopt;
  };

  std::optional<uint32_t> ConstantOf(ValueId id) const;
  std::optional<Form> FormOf(const Instruction& in) const;
  std::optional<Form> Digit(const Instruction& in, const Form& x) const;
  bool AddSpans(ValueId mask, RowAccess& access) const;

  const Kernel& body_;
  uint32_t lanes_;
  std::vector<std::optional<Form>> forms_;
};

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_COMPILER_ROW_INDICES_H_
