// All that a call did to its inputs and made from them, in a form that can be done again.

#ifndef FREEZE_RECORDING_H_
#define FREEZE_RECORDING_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "array/core/array.h"
#include "array/core/array_type.h"
#include "freeze/derivative.h"
#include "freeze/inputs.h"
#include "freeze/script.h"

namespace tracejit::freeze {

// It is immutable. Values, variables and arrays are numbered with those of the Inputs first. The
// other values are the results of the script, whose first registers are the inputs' items.
struct Recording {
  // The new state of an array.
  struct Contents {
    uint32_t array = 0;
    const array::ArrayType* type = nullptr;
    uint32_t value = kAbsent;  // Of a leaf.
    uint32_t variable = kAbsent;
    std::vector<uint32_t> entries;
    array::Shape shape;
  };
  // New variables that depend directly on the same others, which may be outputs of earlier groups.
  // So a traversal of a replay passes the variables that it would pass in a trace, and no more.
  struct Group {
    std::vector<uint32_t> inputs;
    std::vector<uint32_t> outputs;
    std::shared_ptr<const Derivative> derivative;
  };
  struct Gradient {
    uint32_t variable = 0;
    uint32_t value = kAbsent;
  };

  Script script;
  std::vector<uint32_t> widths;  // Those of the inputs.
  std::vector<uint32_t> pinned;  // In rising order.

  std::vector<uint32_t> new_variables;  // The value of each.
  std::vector<uint32_t> new_leaves;     // The variables that are in no group.
  std::vector<Group> groups;
  std::vector<Gradient> gradients;
  std::vector<uint32_t> starts;       // The inputs from which a traversal went forward.
  std::vector<uint32_t> saved_items;  // Those that derivatives read.

  uint32_t array_count = 0;
  std::vector<Contents> contents;
  std::vector<uint32_t> results;  // Arrays.
};

// Whether a recording that was made under the same key holds for `inputs`: for their widths, and
// for what the caller has computed from them.
bool Fits(const Recording& recording, const Inputs& inputs);

// Changes the inputs as the call did, and returns its results. If it throws, nothing has changed.
std::vector<array::ArrayRef> Replay(const Recording& recording, const Inputs& inputs);

}  // namespace tracejit::freeze

#endif  // FREEZE_RECORDING_H_
