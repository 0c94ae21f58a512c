// The arrays from outside a loop or branch that its code has rebound, which it must carry or merge.

#ifndef ARRAY_CONTROL_CAPTURES_H_
#define ARRAY_CONTROL_CAPTURES_H_

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "ad/function/region.h"
#include "array/control/state.h"
#include "array/core/array.h"

namespace tracejit::array {

// Gives the name of a captured array, or nothing. It is called only if an error is likely.
using Describe = std::function<std::string(Array&)>;

struct Capture {
  ArrayRef array;  // A flat array or a tensor.
  ArrayRef after;  // What the region had made of it, in new slots.
  std::string name;
};

struct CaptureRules {
  absl::string_view call;
  const Condition& condition;
  const Describe& describe;
  // The number of the region's changes, from the first on, that its statement sees to itself.
  size_t skipped = 0;
  // Whether an array whose size does not suit the lanes simply keeps its new value. An iteration of
  // an evaluated loop may work on arrays that have nothing to do with its lanes.
  bool allows_other_sizes = false;
};

// Takes back the rebinding of captured arrays in `region`, which is still open, and returns it.
//
// Some keep their new values, as Python objects would: arrays of plain numbers, and scratch space,
// which was empty or held a value of a region that has ended. Throws if the size of another
// changed.
std::vector<Capture> TakeCaptures(ad::Region& region, const CaptureRules& rules);

// New slots with the values that `array` had before the innermost region, apart from writes, which
// count as made before it. Assigning to them tells the region of a variable that the code has
// pointed to another array.
ArrayRef StandIn(const Array& array);

}  // namespace tracejit::array

#endif  // ARRAY_CONTROL_CAPTURES_H_
