// Makes a call, and records it on the way.

#ifndef FREEZE_RECORDER_H_
#define FREEZE_RECORDER_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "array/core/array.h"
#include "freeze/inputs.h"
#include "freeze/recording.h"

namespace tracejit::freeze {

struct Outcome {
  std::shared_ptr<const Recording> recording;
  std::string refusal;  // Why there is none. It completes "The function ...".
};

// `call` works on the arrays of `inputs`, and returns all others that outlive it. It has its usual
// effects, whether or not it can be recorded. CanFreezeHere() must hold, and no other thread may
// evaluate what it computes from these arrays meanwhile, or the recording is refused.
Outcome Record(const Inputs& inputs, absl::FunctionRef<std::vector<array::ArrayRef>()> call);

}  // namespace tracejit::freeze

#endif  // FREEZE_RECORDER_H_
