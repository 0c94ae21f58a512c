// Replaces the code that a region has traced by a call of a function.

#ifndef ARRAY_CONTROL_OUTLINING_H_
#define ARRAY_CONTROL_OUTLINING_H_

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "ad/function/outline.h"
#include "ad/function/region.h"
#include "ad/tape/value.h"
#include "array/control/state.h"

namespace tracejit::array {

// All that the code in an open region has left behind: its results, and the slots that it changed.
class RegionOutputs {
 public:
  RegionOutputs(ad::Region& region, const Arrays& results);

  // An array that the code wrote is listed once, however many hold it.
  absl::Span<const ad::Value> values() const { return values_; }
  // If not, `values` are the leaves of the results, in order.
  bool has_changes() const { return has_changes_; }

  // Puts the `results` of a call wherever the code left the outputs that `positions` maps to them.
  void Replace(absl::Span<const uint32_t> positions, absl::Span<const ad::Value> results);

 private:
  void Add(ad::Value& place);

  ad::Region& region_;
  std::vector<ad::Value> values_;
  std::vector<std::pair<ad::Value*, size_t>> places_;
  bool has_changes_ = false;
};

// Whether the code of `outline`, made `factor` times smaller, is still worth a call.
bool IsWorthCalling(const ad::Outline& outline, size_t factor = 1);

}  // namespace tracejit::array

#endif  // ARRAY_CONTROL_OUTLINING_H_
