// Records a loop over whole arrays.

#ifndef ARRAY_CONTROL_SYMBOLIC_LOOP_H_
#define ARRAY_CONTROL_SYMBOLIC_LOOP_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ad/function/control_flow.h"
#include "array/control/state.h"

namespace tracejit::array {

class SymbolicLoop {
 public:
  // Makes the arrays of `state`, which share no slots, symbolic. `entry` is the condition as it is
  // before the loop.
  SymbolicLoop(Arrays state, std::vector<std::string> names, const Array& entry);

  // Whether the state has been changed, or anything written, since then.
  bool Touched() const;

  // The final state, or nothing if the loop has to be evaluated; see ad::LoopRecorder::Finish.
  std::optional<Arrays> Finish(const Array& condition, const Arrays& next);

  // After Finish: the entry condition with the width of the loop, at which its effects run.
  ArrayRef WideEntry() const;

 private:
  Condition entry_;
  ArrayRef entry_array_;
  uint32_t lanes_ = 1;
  Arrays state_;
  Arrays initial_;
  Arrays symbolic_;
  std::vector<std::string> names_;
  uint64_t write_count_;
  std::optional<ad::LoopRecorder> recorder_;
};

}  // namespace tracejit::array

#endif  // ARRAY_CONTROL_SYMBOLIC_LOOP_H_
