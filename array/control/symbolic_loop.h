// Records a loop over whole arrays.

#ifndef ARRAY_CONTROL_SYMBOLIC_LOOP_H_
#define ARRAY_CONTROL_SYMBOLIC_LOOP_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "array/control/loop_calls.h"
#include "array/control/state.h"

namespace tracejit::array {

struct RecordedLoop {
  // Nothing if the loop has to be evaluated; see ad::LoopRecorder::Finish.
  std::optional<Arrays> state;
  // In that case: the loop's lanes, and for each leaf of the variables whether it gets as many.
  uint32_t width = 1;
  std::vector<bool> widens = {};
};

// `entry` is the condition as it is before the loop. `captured` are made state from the start.
RecordedLoop RecordLoop(LoopCalls& calls, const Condition& entry, const Arrays& captured);

}  // namespace tracejit::array

#endif  // ARRAY_CONTROL_SYMBOLIC_LOOP_H_
